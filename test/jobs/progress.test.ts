import { expect, onTestFinished, test, vi } from "vitest";
import { Progress } from "../../src/output/progress.ts";
import { say } from "../../src/output/streams.ts";
import { emptyTotals } from "../../src/shapes/events.ts";
import { httpError } from "../faults/support/replies.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { PRICED } from "./support.ts";

vi.mock("../../src/output/streams.ts");

test("each turn is one line, and the model's text stays text", async () => {
  const key = "sk-0123456789abcdefghij";
  const script = [
    bash("echo fine\n# \u001b]0;title\u0007\r\u009b2J\u202e"),
    httpError(503, "Loading model"),
    bash(`echo ${"x".repeat(55)} ${key}; exit 3`),
    call("read", { path: "missing.txt" }),
    { text: "\u001b[2JThree\ndates." },
  ];
  const box = await scenario({ script, model: { ...PRICED, contextWindow: 32_000 }, provider: { apiKey: key } });
  const run = await box.run(["--progress", "--finish-check", "true", TASK]);

  const lines = run.stderr.trimEnd().split("\n");
  expect(lines.map((line) => line.replace("pi-headless: ", "").split(" | ")[0])).toEqual([
    "turn 1: bash echo fine # ]0;title 2J -> ok",
    expect.stringMatching(/^retry 1 in .*503.*Loading model/),
    expect.stringMatching(/^turn 2: bash echo x+ \[redacted.* -> exited with code 3$/),
    expect.stringMatching(/^turn 3: read missing.txt -> error: .*(ENOENT|not found)/),
    "turn 4: answer: [2JThree dates.",
    "the finish check passed",
  ]);
  const cost = run.settled.totals.cost.toFixed(2);
  expect(lines[4]).toMatch(new RegExp(`context [\\d.]+k/32k \\(\\d%\\) \\| \\$${cost} \\| [\\d.]+s, at [\\dm.]+s$`));
});

test("a long wait is reported, ever more rarely, until it ends", () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const { see } = new Progress(emptyTotals);
  see({ type: "turn_start" });
  vi.advanceTimersByTime(14_000);
  see({ type: "tool_execution_start", toolName: "bash", args: { command: "make" } });
  vi.advanceTimersByTime(750_000);
  see({ type: "turn_end", message: { role: "user" } });
  vi.advanceTimersByTime(750_000);

  const times = ["15.0s", "45.0s", "1m45s", "3m45s", "7m45s", "11m45s"];
  expect(vi.mocked(say).mock.calls.flat()).toEqual(times.map((time) => `waiting for bash make (${time})`));
});
