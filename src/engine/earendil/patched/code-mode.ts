/** Code mode runs in a worker, which pi would read from a file of its own. */

import workerSource from "worker:../../../../node_modules/@earendil-works/pi-coding-agent/dist/extensions/codemode/worker.js";
import wasmName from "asset:quickjs-wasi/quickjs.wasm";

let compiled: Promise<WebAssembly.Module> | undefined;

export function interpreter(): Promise<WebAssembly.Module> {
  compiled ??= WebAssembly.compile(new Uint8Array(embedded.read(wasmName)));
  return compiled;
}

export const workerUrl = (): URL =>
  new URL(`data:text/javascript;base64,${Buffer.from(workerSource).toString("base64")}`);
