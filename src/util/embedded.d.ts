/** Given to every chunk by the built file's loader, scripts/build/loader.ts. */
declare const embedded: {
  /** The built file's own URL. */
  url: string;
  /** Evaluates a chunk once, and returns its exports. */
  load(name: string): Record<string, unknown>;
  /** Stands for `performance.now`. */
  now(): number;
  has(name: string): boolean;
  read(name: string): Buffer;
  /** Node's own `import()`, which chunks cannot reach. */
  import(specifier: string): Promise<unknown>;
};

declare module "text:*" {
  const text: string;
  export default text;
}

declare module "asset:*" {
  const name: string;
  export default name;
}

declare module "worker:*" {
  const script: string;
  export default script;
}

declare module "browser:*" {
  const script: string;
  export default script;
}
