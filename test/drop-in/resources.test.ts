import { describe, expect, test } from "vitest";
import { TASK } from "../support/sandbox.ts";
import { likeStockPi, trusting } from "./oracle.ts";
import { lastRequest, prompts, systemPrompt } from "./requests.ts";

const skill = (name) => `---\nname: ${name}\ndescription: >\n  About ${name}.\n---\nSteps of ${name}.\n`;

function furnish(box) {
  box.config("AGENTS.md", "Rule from home.");
  box.write("../CLAUDE.md", "Rule from the parent folder.");
  box.write("AGENTS.md", "Rule from the project.");
  box.config("skills/home-skill/SKILL.md", skill("home-skill"));
  box.write(".pi/skills/project-skill/SKILL.md", skill("project-skill"));
  box.write(".agents/skills/shared-skill/SKILL.md", skill("shared-skill"));
  box.write("extra/named-skill/SKILL.md", skill("named-skill"));
  box.write(".pi/prompts/review.md", "---\ndescription: Review\n---\nReview $1, then $2. All: $@");
  box.write("extra/greet.md", "Greet $ARGUMENTS");
}

const NAMED = ["--skill", "extra/named-skill", "--prompt-template", "extra/greet.md"];
const PROMPTS = ['/review a.ts "b c.ts"', "/greet the team", "/skill:named-skill now"];

describe("as in stock pi", () => {
  test("context files, skills and prompt templates are found and expanded", async () => {
    const ours = await likeStockPi({ script: [] }, (box) => {
      furnish(box);
      box.write(".pi/APPEND_SYSTEM.md", "Appended by the project.");
      return box.run([...trusting(box), ...NAMED, ...PROMPTS]);
    });

    const system = systemPrompt(lastRequest(ours));
    expect(system.match(/Rule from|Appended by/g)).toHaveLength(4);
    expect(system.match(/About \w+-skill/g)).toHaveLength(4);
    expect(prompts(ours)).toEqual([
      "Review a.ts, then b c.ts. All: a.ts b c.ts",
      "Greet the team",
      expect.stringContaining("Steps of named-skill."),
    ]);
  });

  test("the --no-* flags leave only what the command line names", async () => {
    const ours = await likeStockPi({ script: [] }, (box) => {
      furnish(box);
      box.write(".pi/SYSTEM.md", "The project's own system prompt.");
      box.write(".pi/extensions/unwanted.ts", "throw new Error('loaded');");
      const switches = ["-nc", "-ns", "-np", "-ne", "--no-themes", "--verbose", "--offline"];
      return box.run([...trusting(box), ...switches, ...NAMED, ...PROMPTS]);
    });

    const system = systemPrompt(lastRequest(ours));
    expect(system).toMatch(/^The project's own system prompt\./);
    expect(system.match(/Rule from|About \w+-skill/g)).toEqual(["About named-skill"]);
    expect(prompts(ours).slice(0, 2)).toEqual([PROMPTS[0], "Greet the team"]);
  });

  test("the system prompt flags take text or a file", async () => {
    const ours = await likeStockPi({ script: [] }, (box) => {
      box.write("system.md", "From a file.");
      box.write("more.md", "More from a file.");
      const appended = ["--append-system-prompt", "- As text.", "--append-system-prompt", "more.md"];
      return box.run(["--system-prompt", "system.md", ...appended, TASK]);
    });

    expect(systemPrompt(lastRequest(ours))).toMatch(
      /^From a file\.\n\n(<addendum>\n)?- As text\.\n\nMore from a file\./,
    );
  });
});
