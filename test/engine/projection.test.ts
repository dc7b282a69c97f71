import { expect, test } from "vitest";
import {
  buildSessionProjection,
  SessionManager,
} from "../../node_modules/@earendil-works/pi-coding-agent/dist/core/session-manager.js";
import { pick, seeded } from "../../scripts/scripted/samples.ts";
import { extended } from "../../src/engine/earendil/patched/session-projection.ts";

const user = (content) => ({ role: "user", content, timestamp: 0 });

/** The projection that the patched pi gives, and how often it has had to read the whole log. */
function projecting(manager) {
  const project = () =>
    extended(manager, buildSessionProjection, () => {
      project.wholeReads++;
      return manager.buildSessionProjection();
    });
  project.wholeReads = 0;
  return project;
}

test.each([0, 1, 2, 3, 4])("an extended projection is pi's own, whatever is done to the session (seed %i)", (seed) => {
  const random = seeded(seed);
  const manager = SessionManager.inMemory();
  const project = projecting(manager);
  const anyMessage = () =>
    pick(
      random,
      manager.getBranch().filter(({ type }) => type === "message"),
    ).id;
  const additions = [
    (text) => manager.appendMessage(user(text)),
    (text) => manager.appendMessage({ role: "assistant", content: [], provider: "p", model: text, timestamp: 0 }),
    (text) => manager.appendCustomMessageEntry("note", text, true),
    (text) => manager.appendCustomEntry("state", text),
  ];
  const changes = [
    (text) => manager.appendCompaction(text, anyMessage(), 1),
    (text) => manager.appendContextEdit(anyMessage(), { content: text }),
    (text) => manager.appendModelChange("p", text),
    () => manager.appendThinkingLevelChange(pick(random, ["low", "high"])),
    () => manager.branch(anyMessage()),
  ];
  manager.appendMessage(user("task"));

  for (let step = 0; step < 150; step++) {
    pick(random, random() < 0.8 ? additions : changes)(`step ${step}`);
    if (random() < 0.3) continue;
    const projection = project();
    expect(projection).toEqual(manager.buildSessionProjection());
    projection.messages.push(user("The loop adds to its own list."));
  }
});

test("a session that only grows is read whole once", () => {
  const manager = SessionManager.inMemory();
  const project = projecting(manager);
  for (let turn = 1; turn <= 20; turn++) {
    manager.appendMessage(user(`turn ${turn}`));
    expect(project().messages).toHaveLength(turn);
  }

  expect(project.wholeReads).toBe(1);
});
