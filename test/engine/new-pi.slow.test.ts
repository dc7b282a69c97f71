/** The lists of what only the newer pi has are held to both pis' own types. */
import { expect, test } from "vitest";
import { compare } from "../../scripts/take-pi/classified.ts";
import { deriveOnlyNewer } from "../../scripts/take-pi/derive.ts";
import { sortWords } from "../../src/cli/words.ts";
import { newerApiIn, ONLY_NEWER } from "../../src/engine/choice/only-newer.ts";

const derived = deriveOnlyNewer();

test("all that only the newer pi has is classified, and nothing else", () => {
  expect(compare(derived)).toEqual({ unclassified: [], gone: [] });
});

test.each(Object.keys(derived))("one of the %s that is new, or gone, is named", (kind) => {
  const [first, ...rest] = derived[kind];

  expect(compare({ ...derived, [kind]: [...rest, "novel"] })).toEqual({
    unclassified: [`${kind}: novel`],
    gone: [`${kind}: ${first}`],
  });
});

test("the runner takes each of the newer pi's flags", () => {
  for (const flag of derived.flags) expect(sortWords([flag, "value"]).known, flag).not.toEqual([]);
});

test("an extension's use of each event and call is found", () => {
  for (const event of ONLY_NEWER.events) expect(newerApiIn(`pi.on("${event}", handle);`)).toBe(event);
  for (const call of [...ONLY_NEWER.rareCalls, ...ONLY_NEWER.commonCalls]) {
    const [owner, name] = call.split(".");
    expect(newerApiIn(/tool|options/.test(owner) ? `use({ ${name}: true });` : `${call}();`), call).toContain(name);
  }
});

test.each([
  ["api.getMcpServers()", "getMcpServers"],
  ["const { getMcpServers } = pi;", "getMcpServers"],
  ["ctx?.mode", "ctx?.mode"],
  ["function getMcpServers() {}\ngetMcpServers();", undefined],
  ["ctx.model; ctx.modelRegistry.find(); options.mode; config.getSettings(); // less exposure, then", undefined],
  ['pi.on("agent_end", handle); log("agent_settled");', undefined],
])("in %j, that is %s", (source, found) => {
  expect(newerApiIn(source)).toBe(found);
});
