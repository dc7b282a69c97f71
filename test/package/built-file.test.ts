import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BUILT, ROOT } from "../support/sandbox.ts";

describe("the built file", () => {
  const text = readFileSync(BUILT, "utf8");

  test("is what package.json names, and runs as a program", () => {
    const { bin } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

    expect(join(ROOT, bin["pi-headless"])).toBe(BUILT);
    expect(execFileSync(BUILT, ["--version"], { encoding: "utf8" })).toMatch(/^0\.73\.1\+headless\./);
  });

  test("is under 7 MB", () => {
    expect(statSync(BUILT).size).toBeLessThan(7_000_000);
  });

  test.each([
    "@mariozechner/pi-coding-agent",
    "@earendil-works/pi-coding-agent",
    "openai",
    "@anthropic-ai/sdk",
    "@google/genai",
    "jiti",
    "undici",
    "yargs",
  ])("carries a licence notice for %s", (name) => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "node_modules", name, "package.json"), "utf8"));
    const notices = text.slice(text.indexOf("/*! Third-party licence notices")).split("*/")[0];
    const notice = notices.split(/^(?=--- )/m).find((section) => section.includes(` ${name} ${version}`));

    expect(notice).toMatch(/Permission is hereby granted|Apache License|Licence: MIT/);
  });

  test("names no folder of the machine that built it", () => {
    expect([ROOT, `${homedir()}/`].filter((folder) => text.includes(folder))).toEqual([]);
  });
});
