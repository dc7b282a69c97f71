import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectSignalled } from "../faults/support/endings.ts";
import { pidIn } from "../faults/support/processes.ts";
import { TASK } from "../support/sandbox.ts";
import { EVERY_TOOL, filesIn, oneReply, replace, told, use } from "./support.ts";

const shell = (command) => use("bash", { command });

/** Succeeds only if the other of the two runs meanwhile. */
const meeting = (own, other) =>
  `touch ${own}; for i in $(seq 1500); do [ -e ${other} ] && exit 0; sleep 0.02; done; exit 9`;

/** In ripgrep's place, so that a read can take time. */
function scriptedRipgrep(box, script) {
  const program = box.write(join(box.agentDir, "bin/rg"), `#!/bin/bash\n${script}\n`);
  chmodSync(program, 0o755);
}

test("the calls of one reply take effect in the order written, also after one has failed", async () => {
  const box = await oneReply([
    shell("sleep 0.3; echo 1 > built"),
    shell("cat built; exit 3"),
    use("read", { path: "built" }),
    use("grep", { pattern: "slowly" }),
    replace("built", "1", "2"),
    use("write", { path: "run.sh", content: "sleep 0.1; cat built seen; mkdir made" }),
    shell("sh run.sh"),
    use("ls", { path: "made" }),
  ]);
  scriptedRipgrep(box, "sleep 0.3; cp built seen");
  const run = await box.run([...EVERY_TOOL, TASK]);

  const [, cat, read, , , , script, listed] = told(box);
  expect({ cat, read, script, listed }).toEqual({
    cat: "1\n\n\nCommand exited with code 3",
    read: "1\n",
    script: "2\n1\n",
    listed: "(empty directory)",
  });
  expect(run.of("intervention")).toEqual([]);
});

test("reads still run side by side, and an extension's tool beside a command", async () => {
  const calls = [
    use("grep", { pattern: "a" }),
    use("grep", { pattern: "b" }),
    shell(meeting("c", "d")),
    use("meet", {}),
  ];
  const box = await oneReply(calls);
  scriptedRipgrep(box, `if [ "\${@: -2:1}" = a ]; then ${meeting("a", "b")}; else ${meeting("b", "a")}; fi`);
  const extension = box.extension(`pi.registerTool({
    name: "meet", label: "", description: "", parameters: { type: "object", properties: {} },
    execute: async () => ({
      content: [{ type: "text", text: "code " + (await pi.exec("bash", ["-c", ${JSON.stringify(meeting("d", "c"))}])).code }],
    }),
  });`);
  await box.run([...extension, "--tools", "grep,bash,meet", TASK]);

  expect(told(box)).toEqual(["No matches found", "No matches found", "(no output)", "code 0"]);
});

test("commands run side by side under --no-safe-tools", async () => {
  const box = await oneReply([shell(meeting("a", "b")), shell(meeting("b", "a"))]);
  await box.run(["--no-safe-tools", TASK]);

  expect(told(box)).toEqual(["(no output)", "(no output)"]);
});

test("a call that is still waiting when the run is stopped never runs, and has a result", async () => {
  const box = await oneReply([shell("echo $$ > pid; exec sleep 300"), use("write", { path: "late", content: "" })]);
  const { child, done } = box.launch();
  await pidIn(box, "pid");
  child.kill("SIGTERM");
  const run = await done;

  expectSignalled(run, "SIGTERM");
  expect(run.results.map(({ isError }) => isError)).toEqual([true, true]);
  expect(Object.keys(filesIn(box.work))).toEqual(["pid"]);
});
