import { readFileSync } from "node:fs";
import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { decodeText } from "../util/text.ts";

function readIfThere(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

/**
 * Reads a JSON object, with comments and trailing commas; undefined for a missing or empty file.
 * Errors give a position and never quote the text, which may hold keys.
 */
export function readConfigFile(path: string): object | undefined {
  const bytes = readIfThere(path);
  const text = bytes ? decodeText(bytes, path) : "";
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  if (error) {
    const lines = text.slice(0, error.offset).split("\n");
    const position = `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
    const problem = printParseErrorCode(error.error).replace(/\B[A-Z]/g, " $&");
    throw new Error(`${path} is not valid JSON at ${position}: ${problem.toLowerCase()}`);
  }
  if (value === undefined) return undefined;
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new Error(`${path} must hold a JSON object`);
  }
  return value;
}
