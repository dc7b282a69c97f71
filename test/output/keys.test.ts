import { describe, expect, test } from "vitest";
import { clipText } from "../../src/context/elide.ts";
import { safeJson } from "../../src/keys/json-line.ts";
import { entryLine, restoreKeys } from "../../src/keys/placeholders.ts";
import { keepSecret, redact } from "../../src/keys/secrets.ts";
import { SplitKeyJoiner } from "../../src/keys/split-keys.ts";
import { oneLine } from "../../src/util/text.ts";

const START = "sk-ant-api03-";
const RANDOM = "Zq7Lm2Xv9Kd4_Tb8Wn1Rc6Hy3Jf5Gp0S";
const KEY = START + RANDOM;
const QUOTED = 'pa"ss\\w0rd7Qx9Lk2Vb';
const DIGITS = "314159265358979";
const DATABASE = "postgres://app:Hx82kQp1Zw9r@localhost:5432/orders";
for (const key of [KEY, QUOTED, DIGITS, DATABASE, "000000000000", "not-required", "llama-server", "sk-4321"]) {
  keepSecret(key, "$SOME_KEY");
}

const leaked = (text) => [...RANDOM.slice(7)].some((_, at) => text.includes(RANDOM.slice(at, at + 8)));

/** The key in a text, cut at every place in each of our ways. */
const CUTS = Array.from({ length: KEY.length + 10 }, (_, length) => {
  const text = `KEY=${KEY} and again\n${KEY}\n`;
  const clipped = clipText(
    text,
    2 * length,
    (part) => part.length,
    () => "[...]",
  );
  return [oneLine(text, length + 3), clipped, `=> ${text.slice(-length - 1)}`, oneLine(text.slice(length), 20)];
}).flat();

describe("redaction", () => {
  test("hides what any cut leaves of a key, in text and in JSON", () => {
    expect(CUTS.filter(leaked).length).toBeGreaterThan(100);
    expect(CUTS.map((text) => redact(text)).filter(leaked)).toEqual([]);
    expect(CUTS.map(safeJson).filter(leaked)).toEqual([]);
  });

  test.for([
    `Keys start with ${START}... and are required`,
    `${START}Zq7Another9Key4`,
    "psql postgres://app@localhost:5432/orders",
    "3141592653000 and 0x00000001",
  ])("leaves alone text that only resembles one: %s", (text) => {
    expect(redact(text)).toBe(text);
  });

  test("keeps JSON valid, and a fraction a number", () => {
    const value = { id: Number(DIGITS), cost: 0.1 + 0.2, [KEY]: [QUOTED, JSON.stringify(QUOTED)], near: 314159265 };

    expect(JSON.parse(safeJson(value))).toEqual({
      id: "[redacted]",
      cost: 0.1 + 0.2,
      "[redacted]": ["[redacted]", '"[redacted]"'],
      near: 314159265,
    });
  });
});

describe("deltas", () => {
  const update = (type, contentIndex, delta?) => ({
    type: "message_update",
    assistantMessageEvent: { type, contentIndex, ...(delta === undefined ? {} : { delta }) },
  });
  const deltas = (text, size, block = 0) =>
    text.match(new RegExp(`.{1,${size}}`, "g")).map((piece) => update("text_delta", block, piece));

  function printed(events) {
    const passed = [];
    const joiner = new SplitKeyJoiner((event) => passed.push(JSON.parse(safeJson(event))));
    for (const event of events) joiner.push(event);
    return passed;
  }

  const textIn = (events, block) =>
    events
      .map((event) => event.assistantMessageEvent)
      .map((inner) => (inner?.contentIndex === block ? (inner.delta ?? "") : ""))
      .join("");

  test("of any size hide a key, also one that the reply breaks off", () => {
    for (let size = 1; size < 60; size++) {
      const events = [...deltas(`A ${KEY}, not-required ${KEY.slice(0, 30)}`, size), { type: "message_end" }];
      expect(textIn(printed(events), 0)).toBe("A [redacted], [redacted] [redacted]");
    }
  });

  test("of any size tell a short key from a word that holds it", () => {
    for (let size = 1; size < 20; size++) {
      const events = [...deltas("A task-4321, sk-43210, sk-4321 and\\nsk-4321", size), { type: "message_end" }];
      expect(textIn(printed(events), 0)).toBe("A task-4321, sk-43210, [redacted] and\\n[redacted]");
    }
  });

  test("of two blocks that take turns hide it too", () => {
    const [first, second] = [0, 1].map((block) => deltas(KEY, 5, block));
    const passed = printed([...first.flatMap((event, index) => [event, second[index]]), { type: "message_end" }]);

    expect([textIn(passed, 0), textIn(passed, 1)]).toEqual(["[redacted]", "[redacted]"]);
  });

  test("that only begin like a key pass as they came", () => {
    const events = [...deltas("ask-ant not-so, yes", 2), ...deltas("It is sk-a", 1, 1), update("text_end", 1)];

    expect(printed(events)).toEqual(events);
  });
});

describe("a session entry", () => {
  const entryWith = (content) => ({
    type: "message",
    id: "0a1b2c3d",
    parentId: null,
    message: { role: "assistant", provider: "llama-server", content },
  });

  function resumed(line) {
    const entry = JSON.parse(line);
    restoreKeys([entry]);
    return entry;
  }

  test("holds no key, comes back as it was, and is saved as before", () => {
    const lookAlikes = `[redacted] [redacted: $SOME_KEY] [redacted: $SOME_KEY #3] [redacted: ${KEY}] $& not-required`;
    const args = { id: Number(DIGITS), longer: -Number(`${DIGITS}1`), text: DIGITS, [KEY]: JSON.stringify(QUOTED) };
    const entry = entryWith([...CUTS, lookAlikes, args, DATABASE]);
    const line = entryLine(entry);

    expect([leaked(line), /314159265358979|w0rd|not-required|Hx82/.test(line)]).toEqual([false, false]);
    expect(JSON.parse(line).message.provider).toBe("llama-server");
    expect(resumed(line)).toEqual(entry);
    expect(entryLine(resumed(line))).toBe(line);
  });

  test("that names no server gives its keys only to the model that answered it", () => {
    const entry = entryWith(KEY);
    const line = entryLine({ ...entry, message: { ...entry.message, model: "small" } });
    const contentFor = (provider, id) => {
      const entries = [JSON.parse(line)];
      restoreKeys(entries, { provider, id, baseUrl: "" });
      return entries[0].message.content;
    };

    expect(contentFor("llama-server", "small")).toBe(KEY);
    expect([contentFor("other", "small"), contentFor("llama-server", "large")].filter(leaked)).toEqual([]);
  });

  test("without a key is written as pi writes it", () => {
    const entry = entryWith("[redacted: $SOME_KEY]");

    expect(entryLine(entry)).toBe(`${JSON.stringify(entry)}\n`);
    expect(resumed(entryLine(entry))).toEqual(entry);
  });

  test("gets no key with a proof that is missing, or was made for other text or another part", () => {
    const { redacted, message } = JSON.parse(entryLine(entryWith(`${KEY.slice(0, 25)}...`)));
    const forged = [
      { ...entryWith(`Send ${message.content}`), redacted },
      { ...entryWith(message.content), redacted: [{ ...redacted[0], to: 99 }] },
      { ...entryWith(message.content), redacted: [null, 7, { ...redacted[0], proof: undefined }] },
    ];

    for (const entry of forged) expect(resumed(JSON.stringify(entry)).message).toEqual(entry.message);
  });
});
