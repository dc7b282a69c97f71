import { main } from "../src/cli/main.ts";

// An explicit exit, since an extension's timer must not keep a finished run alive.
void main(process.argv.slice(2)).then((exitCode) => process.exit(exitCode));
