import { SourceMap } from "node:module";

/** An error's stack, with places in the built file's chunks turned back into places in the source. */
export function sourceStack(error: unknown): string {
  const stack = error instanceof Error ? (error.stack ?? error.message) : String(error);
  return stack.replace(/pi-headless:([\w-]+):(\d+):(\d+)/g, (place, chunk: string, line: string, column: string) => {
    if (!embedded.has(`${chunk}.js.map`)) return place;
    const map = new SourceMap(JSON.parse(embedded.read(`${chunk}.js.map`).toString()));
    const entry = map.findEntry(Number(line) - 1, Number(column) - 1);
    return "originalSource" in entry
      ? `${entry.originalSource}:${entry.originalLine + 1}:${entry.originalColumn + 1}`
      : place;
  });
}
