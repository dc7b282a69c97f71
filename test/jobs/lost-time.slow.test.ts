import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { sse, textOf } from "../../scripts/scripted/chat.ts";
import { expectCompleted, expectFailed, expectLimit, interventions } from "../faults/support/endings.ts";
import { httpError, openStream, repeatUntilClosed } from "../faults/support/replies.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";

const DEADLINE = 8;
const BUSY = httpError(503, "Loading model");
const silence = () => {};
const after = (ms, reply) => sleep(ms, reply);

function thinkForEver(response) {
  openStream(response);
  repeatUntilClosed(response, sse({ choices: [{ index: 0, delta: { reasoning_content: "Hm. " } }] }), 200);
}

/** As Anthropic's stream does where the thinking is not shown. */
function thinkUnseen(response) {
  const event = (type, data) => response.write(`event: ${type}\n${sse({ type, ...data })}`);
  openStream(response);
  event("message_start", { message: { id: "msg_1", content: [], usage: { input_tokens: 900, output_tokens: 1 } } });
  event("content_block_start", { index: 0, content_block: { type: "thinking", thinking: "", signature: "" } });
}

/** Runs wait out their deadline side by side. Each starts once the one before has sent a request, to spare the CPU. */
async function untilDeadline(cases) {
  const runs = {};
  for (const [name, { args = [], ...options }] of Object.entries(cases)) {
    const box = await scenario({ settings: { retry: { baseDelayMs: 200 } }, ...options });
    runs[name] = box.run(["--deadline", `${DEADLINE}`, ...args, TASK]).then((run) => Object.assign(run, { box }));
    await expect.poll(() => box.server.requests.length, { timeout: 60_000 }).toBeGreaterThan(0);
  }
  for (const name of Object.keys(runs)) runs[name] = await runs[name];
  return runs;
}

function expectBlamed(run, failure, cause) {
  expectFailed(run, "provider_error", cause);
  expect(run.settled.failure).toBe(failure);
  expect(run.settled.cause).toMatch(/^the deadline of 8 s was reached, with [\d.]+ s of it lost/);
  expect(run.settled.totals.lostSeconds).toBeGreaterThan(DEADLINE / 10);
  expect(run.settled.totals.lostSeconds).toBeLessThan(DEADLINE);
}

test("a run that lost over a tenth of its deadline fails with the fault that took most", async () => {
  const job = ["--restartable", "--session-id", "job"];
  const runs = await untilDeadline({
    outage: { script: (_request, step) => (step === 0 ? bash("true") : BUSY), args: job },
    silent: { script: (_request, step) => (step === 0 ? bash("true") : silence) },
    midReply: { script: [{ text: "Half", ending: silence }], args: ["--stall-timeout", "600"] },
    recovered: { script: [httpError(429, "Slow down", { "retry-after": "2" }), BUSY, bash("sleep 600")] },
  });

  expectBlamed(runs.outage, "overloaded", /Loading model/);
  expectBlamed(runs.silent, "stalled", /sent nothing/);
  expect(runs.silent.of("auto_retry_start")[0].errorMessage).toBe("the server sent nothing for 4 s");
  expectBlamed(runs.midReply, "stalled", /sent nothing/);
  expect(runs.midReply.settled.totals.retries).toBe(0);
  expectBlamed(runs.recovered, "rate_limit", /Slow down/);
  expect(runs.recovered.settled.totals.lostSeconds).toBeGreaterThan(2);

  const again = await runs.outage.box.run(["--deadline", `${DEADLINE}`, ...job, TASK]);
  expectFailed(again, "provider_error", /of it lost.*Loading model/);
  const { lostSeconds } = runs.outage.settled.totals;
  expect(again.settled).toMatchObject({
    failure: "overloaded",
    totals: { lostSeconds: 0 },
    jobTotals: { lostSeconds },
  });
});

test("a slow server, a model that thinks or errs, and one brief fault still end as a limit", async () => {
  const { brief, ...faultless } = await untilDeadline({
    slow: { script: (_request, step) => (step === 0 ? after(2500, bash("true")) : silence) },
    longPrefill: {
      script: (_request, step) =>
        [after(400, bash("seq 100000 | tail -c 45000 | paste -s")), silence][Math.min(step, 1)],
      args: ["--stall-timeout", "0"],
    },
    thinking: { script: [thinkForEver] },
    unseen: { script: () => thinkUnseen, provider: { api: "anthropic-messages" }, args: ["--stall-timeout", "0"] },
    empty: { script: (_request, step) => (step < 2 ? after(1000, {}) : bash("sleep 600")) },
    brief: { script: [BUSY, bash("sleep 600")], settings: {} },
  });

  for (const [name, run] of Object.entries(faultless)) {
    expectLimit(run, "deadline");
    expect(run.settled.totals.lostSeconds, name).toBeLessThan(0.8);
  }
  expectLimit(brief, "deadline");
  expect(brief.settled.totals.lostSeconds).toBeGreaterThan(0);
});

test("lost time fails no run that finishes, and a healthy run loses none", async () => {
  const box = await scenario({ script: [httpError(429, "Slow down", { "retry-after": "3" }), bash("true")] });
  const [faulty, healthy] = [await box.run(["--deadline", "29", TASK]), await box.run()];

  expectCompleted(faulty);
  expect(faulty.settled.totals.lostSeconds).toBeGreaterThan(2.9);
  expect(healthy.settled.totals.lostSeconds).toBe(0);
});

describe("--time-notice", () => {
  test("tells the time at the start, a half, a quarter and a tenth, and only adds to what the server has", async () => {
    const box = await scenario({ script: (_request, step) => bash(`sleep 0.2; echo ${step}`) });
    const run = await box.run(["--time-notice", "--deadline", "12", TASK]);

    expectLimit(run, "deadline");
    const left = interventions(run, "time_notice").map(({ secondsLeft }) => secondsLeft);
    expect(left).toHaveLength(4);
    for (const [index, most] of [12, 6, 3, 1].entries()) expect(left[index]).toBeLessThanOrEqual(most);
    const histories = box.server.requests.map(({ body }) => body.messages);
    const notes = histories.at(-1).filter((message) => textOf(message).includes("[You have "));
    expect(notes.map(({ role }) => role)).toEqual(["user", "tool", "tool", "tool"]);
    expect(textOf(notes[0])).toMatch(new RegExp(`^${TASK}\\s+\\[You have ${left[0]} seconds for this task`));
    expect(textOf(notes[1])).toContain(`${left[1]} seconds left`);
    for (const history of histories) expect(histories.at(-1).slice(0, history.length)).toEqual(history);
  });

  test("is off by default, leaves the answer alone, and is named where there is no deadline", async () => {
    const box = await scenario({ script: [] });
    await box.run(["--deadline", "900", TASK]);
    const endless = await box.run(["--time-notice", TASK]);
    const timed = await box.run(["--time-notice", "--deadline", "900", "--mode", "text", TASK]);

    const prompts = box.server.requests.map(({ body }) => textOf(body.messages.at(-1)));
    expect(prompts).toEqual([TASK, TASK, expect.stringContaining("You have 14 minutes")]);
    expect(endless.stderr).toBe("pi-headless: warning: --time-notice has no effect without --deadline\n");
    expect(timed.stdout).toBe("done\n");
  });
});
