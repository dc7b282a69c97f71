import { main } from "../src/cli/main.ts";
import { LIBRARY_KEY } from "../src/engine/bundling.ts";

if (Reflect.get(globalThis, LIBRARY_KEY) === null) {
  const opened = import("../src/cli/child.ts").then(({ openAsLibrary }) => openAsLibrary());
  Reflect.set(globalThis, LIBRARY_KEY, opened);
} else {
  // An explicit exit, since an extension's timer must not keep a finished run alive.
  void main(process.argv.slice(2)).then((exitCode) => process.exit(exitCode));
}
