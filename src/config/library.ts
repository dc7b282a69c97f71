/** Under this global, a process has a function that gives pi's modules by name, or the promise of one. Null asks for it. */
export const LIBRARY_KEY = Symbol.for("pi-headless.library");

/** The part of the built file that lists what each of those modules exports. */
export const MODULE_EXPORTS = "./module-exports.json";
