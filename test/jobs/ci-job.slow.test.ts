/** Runs the script of the manual's CI job as it stands there, in a real repository, against a scripted model. */
import { execFile, execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseFrontmatter } from "../../node_modules/@mariozechner/pi-coding-agent/dist/utils/frontmatter.js";
import { httpError } from "../faults/support/replies.ts";
import { bash, ROOT, scenario } from "../support/sandbox.ts";
import { PRICED, timesTold } from "./support.ts";

const [, yaml] = /```yaml\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/jobs.md"), "utf8"));
const { permissions, steps } = parseFrontmatter(`---\n${yaml}---\n`).frontmatter.jobs.mend;
const [checkout, , mend, upload] = steps;
const DONE = { text: "Done." };
const CHEAP = { cost: { ...PRICED.cost, input: 1, cacheRead: 1 } };

async function runJob(script, model = CHEAP) {
  const box = await scenario({ script, model });
  const author = { GIT_AUTHOR_NAME: "test", GIT_COMMITTER_NAME: "test", EMAIL: "test@example.com" };
  const env = { ...box.env, ...author, RUNNER_TEMP: box.tmp, MODEL: "scripted/model" };
  const git = (...args) => execFileSync("git", args, { cwd: box.work, env, encoding: "utf8", stdio: "pipe" });
  box.write("tools/pi-headless.cjs", readFileSync(box.program));
  box.write(".gitignore", "tools\n");
  box.write("package.json", { scripts: { test: "sh test/total.sh" } });
  box.write("test/total.sh", "grep -qx 3 total.txt\n");
  for (const args of [["init"], ["add", "-A"], ["commit", "-m", "Start"]]) git(...args);
  const { code, stderr } = await new Promise((resolve) => {
    execFile("bash", ["-e", "-c", mend.run], { cwd: box.work, env }, (error, _stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stderr }),
    );
  });
  const patch = join(upload.with.path.replace(/\$\{\{ runner.temp }}/, box.tmp), "mend.patch");
  return { ...box, git, code, patch, stderr, errors: stderr.match(/^::.*/gm) };
}

test("the job keeps the checkout's credentials from the model, and uploads whatever the outcome", () => {
  expect([permissions, checkout.with, upload.if]).toEqual([
    { contents: "read" },
    { "persist-credentials": false },
    "always()",
  ]);
});

test("a changed test is refused even when committed, a kill is survived, and the patch applies", async () => {
  const job = await runJob([
    bash("echo true > test/total.sh; git commit -qam Pass"),
    DONE,
    bash("git checkout HEAD~ -- test; echo 3 > total.txt; kill -9 $PPID"),
    DONE,
  ]);

  expect([job.code, job.errors], job.stderr).toEqual([0, null]);
  expect(timesTold(job.server.requests[2], "test/total.sh |")).toBe(1);
  expect(job.server.requests).toHaveLength(4);
  job.git("reset", "--hard", "HEAD~");
  job.git("apply", "--index", job.patch);
  expect(job.git("status", "--short")).toBe("A  total.txt\n");
});

test("a limit and a failure both fail the job with their cause, and leave the patch so far", async () => {
  const spent = await runJob(() => bash("echo 2 > total.txt"), { cost: { ...PRICED.cost, input: 100_000 } });
  const refused = await runJob([httpError(401, "100% wrong key\n::warning::no command")]);

  expect([spent.code, refused.code]).toEqual([1, 1]);
  expect(spent.errors).toEqual([expect.stringMatching(/^::error::the budget of \$5 was reached/)]);
  expect(spent.read(spent.patch)).toContain("+2\n");
  expect(refused.errors).toEqual([expect.stringMatching(/^::error::.*100%25 wrong key/)]);
});
