import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { digest } from "../../src/context/digest.ts";
import { hasSubstance, ownPartOf, summaryInstruction } from "../../src/context/summary-text.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { countTokens, promptText, summaries, talking } from "./support.ts";

const SMALL = { countTokens, window: 16_384, model: { contextWindow: 16_384 } };

const isOnTop = ({ body }) => body.tools !== undefined;
const resultsOf = (run) => run.of("compaction_end").map(({ result }) => result);
const talk = (turns, step = () => bash("true")) =>
  Array.from({ length: turns }, (_, turn) => ({ ...step(turn), text: sample("prose", 8192, turn) }));

describe("the request for a summary", () => {
  test("adds to the live one, also where a user message would cost the cache, and a record goes beside the summary", async () => {
    const first = [call("write", { path: "made.txt", content: "x" }), bash("echo broke; exit 3")];
    const script = talk(9, (turn) => ({ ...(first[turn] ?? bash("seq 100")), thinking: sample("prose", 300, turn) }));
    const box = await scenario({ ...SMALL, script, dropsEarlierThinking: true });
    const run = await box.run();
    const { requests } = box.server;
    const at = requests.findIndex(({ isSummary }) => isSummary);
    const [live, summary, next] = requests.slice(at - 1);
    const parameters = ({ body }) => ({ ...body, messages: 0, max_completion_tokens: 0 });

    expect(parameters(summary)).toEqual(parameters(live));
    expect(summary.body.messages.slice(0, -2)).toEqual(live.body.messages);
    expect(summary.body.messages.at(-1)).toMatchObject({
      role: "tool",
      content: expect.stringMatching(/at most \d+ words/),
    });
    expect(summary.promptTokens - summary.cachedTokens).toBeLessThan(400);
    expect(resultsOf(run)[0].details.method).toBe("summary");
    expect(promptText(next)).toContain(SCRIPTED_SUMMARY);
    expect(promptText(next)).toMatch(/Files changed:\nmade\.txt.*echo broke; exit 3 => FAILED broke .*code 3/s);
    expect(promptText(next)).toContain("99\n100");
    expect(promptText(next)).not.toContain("summarization");
  });

  test("never runs a call in the reply, and is pi's own from then on", async () => {
    const summary = (request) => (isOnTop(request) ? bash("touch ran") : { text: SCRIPTED_SUMMARY });
    const box = await talking({ turns: 16, summary });
    const run = await box.run();

    expect(existsSync(join(box.work, "ran"))).toBe(false);
    expect(summaries(box.server).map(isOnTop), run.stderr).toEqual([true, false, false]);
    expect(resultsOf(run).map(({ details }) => details.method)).toEqual(["summary", "summary"]);
  });

  const tooLarge = { status: 400, body: { error: { message: "the request exceeds the available context size" } } };
  const priced = (cacheRead) => ({
    model: { ...SMALL.model, cost: { input: 1, output: 1, cacheRead, cacheWrite: 0 } },
  });
  const hook = (messages) => `pi.on("context", ({ messages }: any) => ({ messages: ${messages} }));`;
  const hiding = hook(
    'messages.map((m: any, at: number) => (at === 2 ? { ...m, content: [{ type: "text", text: "hidden" }] } : m))',
  );

  test.each([
    ["cached tokens are cheap", priced(0.1), "", [true]],
    ["cached tokens cost as much as new ones", priced(1), "", [false]],
    ["a context hook leaves the history alone", {}, hook("messages"), [true]],
    ["a context hook hides some of the history", {}, hiding, [false]],
    [
      "the server refuses it as too large",
      { summary: (request) => (isOnTop(request) ? tooLarge : { text: SCRIPTED_SUMMARY }) },
      "",
      [true, false],
    ],
  ])("is chosen well where %s", async (_where, options, extension, onTop) => {
    const box = await talking({ turns: 9, ...options });
    const run = await box.run([...(extension ? box.extension(extension) : []), TASK]);

    expect(summaries(box.server).map(isOnTop)).toEqual(onTop);
    expect(resultsOf(run)[0].details.method).toBe("summary");
  });
});

describe("a summary", () => {
  test("with no substance gives way to the digest, and the event shows its text", async () => {
    const box = await talking({ turns: 9, summary: () => ({ text: "## Goal" }) });
    const [result] = resultsOf(await box.run());

    expect(result.details).toMatchObject({ method: "digest", rejectedSummary: "## Goal" });
    expect(result.summary).toContain("read 0.txt");
  });

  const DSML = `<｜｜DSML｜｜invoke name="bash">\n<｜｜DSML｜｜parameter name="command">${sample("prose", 200)}</｜｜DSML｜｜parameter>`;

  test.for([
    ["digest", DSML],
    ["summary", `${SCRIPTED_SUMMARY}\n${DSML}`],
  ])("that ends in a call's markup needs substance before it: %s", async ([method, text]) => {
    const [result] = resultsOf(await (await talking({ turns: 9, summary: () => ({ text }) })).run());

    expect(result.details.method).toBe(method);
  });

  test("loses the thinking that a server left in its text, but not one that it quotes", () => {
    const quoting = `${SCRIPTED_SUMMARY}\nThe template writes:\n<think>\n...\n</think>\nand then the answer.`;

    for (const thought of [
      "<think>\n## Draft\nHm.\n</think>\n",
      "Hm.\n</think>\n\n",
      "<|channel>thought\nHm.<channel|>",
    ]) {
      expect(ownPartOf(thought + SCRIPTED_SUMMARY, false)).toBe(SCRIPTED_SUMMARY);
    }
    expect(ownPartOf(quoting, false)).toBe(quoting);
  });

  test.each(["## Goal", "**Goal**", "Here it is.\n## Goal", "## Progress"])(
    "that begins with %j and quotes a lone end of thinking keeps its start",
    (opening) => {
      const quoting = `${opening}\nMend the parser. Its output ends in:\n</think>\n## Next steps\nStrip that line.`;

      expect(ownPartOf(quoting, false)).toBe(quoting);
      expect(ownPartOf(`Hm.\n</think>\n${quoting}`, false)).toBe(quoting);
    },
  );

  test("loses a draft in its thinking, also where it goes on to quote the tags", () => {
    const summary = "## Goal\nMend the template, which writes:\n<think>\n</think>\n## Next steps\nRun it.";

    expect(ownPartOf(`A draft:\n## Goal\nMend it.\n</think>\n\n${summary}`, false)).toBe(summary);
  });

  test("that is too long is shortened, and keeps its short sections whole", async () => {
    const text = `## Goal\nCount the dates.\n\n## Progress\n${sample("prose", 36_000)}\n## Next steps\nRead 7.txt.`;
    const box = await talking({ turns: 9, summary: () => ({ text }) });
    const [result] = resultsOf(await box.run());

    expect(result.details.method).toBe("summary");
    expect(result.summary).toMatch(/^## Goal\nCount the dates\..*\[\.\.\.\].*## Next steps\nRead 7\.txt\./s);
    expect(result.details.tokensAfter).toBeLessThan(result.details.ceiling * 0.75);
  });

  const instruction = summaryInstruction("Write at most 100 words.", undefined);

  test.each([
    ["## Goal\n\n## Progress\n(none)\n\n## Next steps\n(none)", false],
    ["I will now read the next file.", false],
    [instruction, false],
    [`[Assistant thinking]: ${sample("prose", 200)}\n[Assistant tool calls]: bash(command="ls")`, false],
    [`[Assistant]: ${SCRIPTED_SUMMARY.replace("#", "Here it is.\n#")}`, true],
    [`## Goal\n${"Do the task.\n".repeat(50)}`, false],
    ["## Progress\nFiles 0 to 6 are read; 41 dates so far.", true],
    ["## 进展\n已经读完前七个文件，目前一共找到四十一个日期。", true],
    [
      "Files 0 to 6 are read, with 41 dates so far. The dates in 3.txt are in another format. Next come 7.txt and 8.txt.",
      true,
    ],
  ])("%j has substance: %s", (text, expected) => {
    expect(hasSubstance(text, instruction)).toBe(expected);
  });

  test("loses a last line that was cut off, and its copy of the previous record", () => {
    const reply = "## Goal\nCount.\n## Mechanical record\nFiles read:\nold.txt\n## Next steps\nRead a.txt\nDelete /ho";

    expect(ownPartOf(reply, true)).toBe("## Goal\nCount.\n## Next steps\nRead a.txt");
  });
});

test("the digest keeps the head and the tail of a result", () => {
  const text = `The port is 8421.\n${sample("prose", 400)}All done.`;
  const messages = [
    { role: "assistant", content: [{ type: "toolCall", id: "1", name: "bash", arguments: { command: "start" } }] },
    { role: "toolResult", toolCallId: "1", toolName: "bash", content: [{ type: "text", text }] },
  ];
  const files = { readFiles: [], modifiedFiles: [] };

  expect(digest({ messages, files, tokens: 1000, ofText: countTokens })).toMatch(
    /start => The port is 8421\..* \.\.\. .*All done\./,
  );
});
