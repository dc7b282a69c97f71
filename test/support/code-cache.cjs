/**
 * Preloaded into the built file under test, where over half of the CPU would go to compiling the same chunks again.
 * TEST_CODE_CACHE names a folder with V8's code for the chunks of one build. A run with TEST_FILLS_CACHE adds to it.
 */
const { existsSync, readFileSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const vm = require("node:vm");

const { TEST_CODE_CACHE: folder, TEST_FILLS_CACHE: fills } = process.env;
// The run and its children must see only what the test gave them.
delete process.env.TEST_CODE_CACHE;
process.execArgv.length = 0;

const { compileFunction } = vm;

vm.compileFunction = (code, names, options) => {
  if (!options?.filename?.startsWith("pi-headless:")) return compileFunction(code, names, options);
  const file = join(folder, options.filename);
  const cachedData = existsSync(file) ? readFileSync(file) : undefined;
  const script = new vm.Script(`(function (${names}) {\n${code}\n})`, { ...options, lineOffset: -1, cachedData });
  // By the exit, V8 has also compiled the functions that ran.
  if (fills && !cachedData) process.on("exit", () => writeFileSync(file, script.createCachedData()));
  return script.runInThisContext();
};
