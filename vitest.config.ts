import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const piDist = fileURLToPath(new URL("node_modules/@mariozechner/pi-coding-agent/dist", import.meta.url));

/** Suites that need outside programs have a command of their own. */
const suite = (name: string) => ({
  extends: true as const,
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 900_000, hookTimeout: 900_000 },
});

export default defineConfig({
  resolve: { alias: { "pi-dist": piDist } },
  test: {
    maxWorkers: "100%",
    testTimeout: 120_000,
    hookTimeout: 120_000,
    projects: [
      { extends: true, test: { name: "main", include: ["test/**/*.test.ts"], exclude: ["test/{llama,harbor}/**"] } },
      suite("llama"),
      suite("harbor"),
    ],
  },
});
