import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { between, pick, seeded } from "../../scripts/scripted/samples.ts";
import { KeyFinder, replaceFound } from "../../src/keys/finder.ts";
import { hideKeysIn } from "../../src/keys/secrets.ts";
import { call, PI_PACKAGE, ROOT, scenario, TASK } from "../support/sandbox.ts";

const SEEDS = Number(process.env.KEY_SEEDS ?? 150);

/** What people set for a local server or a gateway. */
const WEAK_KEYS = [
  ...["sk-1234", "sk-1234567890", "sk-1234567890abcdef", "sk-xxxxxxxxxxxxxxxx", "sk-20240101", "sk-no-key-required"],
  ...["hunter2", "token-abc123", "supersecretpassword", "myDevelopmentKey2", "000000000000", "123456789012"],
];

const SOURCES = [join(PI_PACKAGE, "dist"), join(PI_PACKAGE, "docs"), join(ROOT, "node_modules/openai")].flatMap(
  (folder) =>
    readdirSync(folder, { recursive: true })
      .filter((name) => /\.(js|ts|md)$/.test(name))
      .map((name) => join(folder, name)),
);

function hiding(...keys) {
  const finder = new KeyFinder();
  for (const value of keys) finder.add({ value, source: "" });
  return (text) => replaceFound(text, finder.find(text), () => "[redacted]");
}

const holds = (text, key) => new RegExp(`(?<![A-Za-z\\d])${key}(?![A-Za-z\\d])`).test(text);

describe("text that holds no key", () => {
  test.for([
    "task-1234, sk-12345 and disk-20240101",
    "hunter22 has token-abc1234",
    'const digits = "1234567890", hex = "1234567890abcdef", mask = "xxxxxxxx";',
    "The password for Development is supersecret",
    "0x0000000000000000 00000000 12345678",
  ])("is left alone: %s", (text) => {
    expect(hiding(...WEAK_KEYS)(text)).toBe(text);
  });

  test("is left alone in real source files, with keys made of their own words too", () => {
    for (let seed = 0; seed < SEEDS; seed++) {
      const random = seeded(seed);
      const path = pick(random, SOURCES);
      const text = readFileSync(path, "utf8");
      const words = text.match(/\b[a-z]{7,12}\b/g)?.filter((word) => !/[^aeiouy]{3}/.test(word)) ?? [];
      const word = () => pick(random, words) ?? "nothing";
      const insides = text.match(/(?<=[a-z])[a-z]{3,8}[-_][a-z]{3,8}\d{0,2}\b/g) ?? [];
      const keys = [...WEAK_KEYS, word() + word(), `sk-${word()}-1`, pick(random, insides) ?? "none"];

      const hide = hiding(...keys.filter((key) => !holds(text, key)));
      expect(hide(text) === text, `${path} with ${keys.slice(-3)}`).toBe(true);
      expect(hideKeysIn({ text }).text === text, path).toBe(true);
    }
  });

  test("reaches the answer, the deltas, the other events and --show-request unchanged", async () => {
    const code = "rows.sort(key=operator.itemgetter(1))  # task-1234, sk-12345\napi_key=settings.provider_api_key\n";
    const source = code + readFileSync(join(PI_PACKAGE, "dist/core/auth-storage.js"), "utf8").slice(0, 30_000);
    const answer = "Done with task-1234 and sk-12345. ".repeat(20).trim();
    const script = [call("read", { path: "source" }), { text: answer }];
    const box = await scenario({ script, provider: { apiKey: WEAK_KEYS[0] } });
    box.write("source", source);
    const env = Object.fromEntries(WEAK_KEYS.map((key, index) => [`KEY_${index}_API_KEY`, key]));
    const run = await box.run(["--updates", "all", "--output-last-message", "answer", TASK], { env });
    const shown = await box.exec(["--report", box.sessions, "--show-request", "2", "--mode", "json"], { env });

    expect([box.read("answer").trim(), run.results[0].text]).toEqual([answer, source]);
    expect(shown.events[0].messages.at(-1).content[0].text).toBe(source);
    expect(run.stdout + shown.stdout + box.read(box.sessionFiles()[0])).not.toContain("[redacted");
  });
});

describe("a key is still hidden", () => {
  const PLACES = ["KEY", "a=KEY&b", '"KEY"', "x_KEY-y", "密钥是KEY。", "a\\nKEY", "Bearer%20KEY", "\\u0022KEY"];

  test.for([...PLACES, "\x1b[01;31m\x1b[KKEY\x1b[m", "\\u001b[31mKEY", "mysql -pKEY"])("in %j", (place) => {
    for (const key of WEAK_KEYS)
      expect(hiding(key)(place.replace("KEY", key))).toBe(place.replace("KEY", "[redacted]"));
  });

  test("anywhere in real source, whole or cut, if it is random", () => {
    const alphabets = ["0123456789abcdef", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"];
    for (let seed = 0; seed < SEEDS; seed++) {
      const random = seeded(seed);
      const alphabet = [...pick(random, alphabets)];
      const secret = Array.from({ length: between(random, 24, 64) }, () => pick(random, alphabet)).join("");
      const key = pick(random, ["", "sk-", "sk-ant-api03-", "hf_"]) + secret;
      const text = readFileSync(pick(random, SOURCES), "utf8").slice(0, 2000);
      const at = between(random, 0, text.length);
      const around = (middle) => text.slice(0, at) + middle + text.slice(at);

      expect(hiding(key)(around(key)), key).toBe(around("[redacted]"));
      expect(hiding(key)(around(` ${key.slice(0, -8)}...`)), key).toBe(around(" [redacted]..."));
    }
  });

  test("in a log of another run, by its shape", () => {
    const random = "Zk7Qm2Yw9Pd4Ub8Vn1Tc6";
    const texts = [`sk-${random}`, `\\nhf_${random}`, `Bearer ${random}`, `MY_API_KEY=${random}`, `/v1?key=${random}`];
    const ordinary = { texts: ["hf_hub_download_with_retries", "sk-learn-compatible-models", `cache key: ${random}`] };

    expect(JSON.stringify(hideKeysIn({ texts }))).not.toContain(random);
    expect(hideKeysIn(ordinary)).toBe(ordinary);
  });
});
