/** A cast that passes through a type which fits anything hides a change in pi from the compiler. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { ROOT } from "../support/sandbox.ts";

const MOST_UNCHECKED = 15;
const ENGINE = join(ROOT, "src/engine");

/** Each such cast's line, with the line above it. A cast to a type parameter would hide any number of them. */
function uncheckedIn(text) {
  const source = ts.createSourceFile("source.ts", text, ts.ScriptTarget.Latest);
  const lines = text.split("\n");
  const found = lines.flatMap((line, at) => (/@ts-(ignore|expect-error|nocheck)/.test(line) ? at : []));
  const visit = (node, fitsAnything) => {
    if (ts.isAssertionExpression(node) && fitsAnything.includes(node.type.getText(source))) {
      found.push(source.getLineAndCharacterOfPosition(node.type.end).line);
    }
    const own = node.typeParameters?.map(({ name }) => name.text) ?? [];
    node.forEachChild((child) => visit(child, [...fitsAnything, ...own]));
  };
  visit(source, ["any", "unknown", "never"]);
  return found.map((at) => `${lines[at - 1]}\n${lines[at]}`);
}

test.each([
  ["a as never", 1],
  ["a as unknown as B", 1],
  ["<any>a", 1],
  ["const cast = <T>(value: unknown) => value as T", 1],
  ["// @ts-expect-error\nf(1)", 1],
  ["a as B; // as never", 0],
])("%j holds %i unchecked casts", (text, count) => {
  expect(uncheckedIn(text)).toHaveLength(count);
});

test(`the engines have at most ${MOST_UNCHECKED} unchecked casts, each below its reason`, () => {
  const casts = readdirSync(ENGINE, { recursive: true })
    .filter((file) => file.endsWith(".ts"))
    .flatMap((file) => uncheckedIn(readFileSync(join(ENGINE, file), "utf8")));

  expect(casts.length).toBeLessThanOrEqual(MOST_UNCHECKED);
  for (const cast of casts) expect(cast).toMatch(/^\s*\/\/ Unchecked: \w+/);
});
