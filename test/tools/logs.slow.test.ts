import { basename } from "node:path";
import { expect, test } from "vitest";
import { expectCompleted } from "../faults/support/endings.ts";
import { pidIn, until } from "../faults/support/processes.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { filesIn } from "./support.ts";

const KEY = "sk-Zr8Qw3Lm7Xv2Kp9Tn4Hb6Jd1Fs5Gc0Y";
const env = { OPENAI_API_KEY: KEY };

const logsOf = (box) =>
  Object.entries(filesIn(box.tmp))
    .filter(([name]) => name.endsWith(".log"))
    .sort(([a], [b]) => basename(a).localeCompare(basename(b)))
    .map(([, text]) => text);

/** A long output with the key in small pieces, one without it, and a service that prints it after its call. */
const STEPS = [
  bash(`seq 3000; for piece in $(echo $OPENAI_API_KEY | fold -w 4); do printf %s $piece; sleep 0.02; done; echo`),
  bash("seq 3000"),
  bash(`(until [ -e go ]; do sleep 0.02; done; echo "key $OPENAI_API_KEY"; exec sleep 300) & echo $! > service.pid`),
  bash(`touch go; until grep -qs key "$TMPDIR"/pi-*/background-*.log; do sleep 0.02; done`),
];
const NUMBERS = `${Array.from({ length: 3000 }, (_, index) => index + 1).join("\n")}\n`;

test("no key stays in a command's saved output or a service's log, and all else does", async () => {
  const box = await scenario({ script: STEPS });
  const run = await box.run([TASK], { env });
  await pidIn(box, "service.pid");

  expectCompleted(run);
  expect(logsOf(box)).toEqual(["key [redacted]\n", `${NUMBERS}[redacted]\n`, NUMBERS]);
});

test("a run that is killed leaves only the logs that hold no key", async () => {
  const box = await scenario({ script: [...STEPS, bash("sleep 1"), () => {}] });
  const { child, done } = box.launch([TASK], { env });
  await pidIn(box, "service.pid");
  await until(() => box.server.requests.length > STEPS.length + 1);
  expect(logsOf(box)).toEqual([`key ${KEY}\n`, `${NUMBERS}${KEY}\n`, NUMBERS]);
  child.kill("SIGKILL");
  await done;

  await expect.poll(() => logsOf(box), { timeout: 20_000 }).toEqual([NUMBERS]);
});
