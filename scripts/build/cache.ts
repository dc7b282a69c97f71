/** Packing takes most of a build, and most chunks are libraries that never change. */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export class BuildCache {
  private readonly used = new Set<string>();

  /** `recipe` is all that a result depends on besides its input. */
  constructor(
    private readonly folder: string,
    private readonly recipe: string,
  ) {
    mkdirSync(folder, { recursive: true });
  }

  async remember<Result>(inputs: (string | Uint8Array)[], make: () => Promise<Result>): Promise<Result> {
    const hash = createHash("sha256").update(this.recipe);
    for (const input of inputs) hash.update(input);
    const name = `${hash.digest("hex")}.json`;
    const file = join(this.folder, name);
    this.used.add(name);
    if (existsSync(file)) return JSON.parse(readFileSync(file, "utf8"));
    const result = await make();
    writeFileSync(`${file}.${process.pid}`, JSON.stringify(result));
    renameSync(`${file}.${process.pid}`, file);
    return result;
  }

  dropUnused(): void {
    for (const name of readdirSync(this.folder))
      if (!this.used.has(name)) rmSync(join(this.folder, name), { force: true });
  }
}
