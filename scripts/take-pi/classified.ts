/** Where each name that only the newer pi has belongs. Those that choose the engine are in ONLY_NEWER. */
import { ONLY_NEWER, words } from "../../src/engine/choice/only-newer.ts";
import type { Kind, Names } from "./derive.ts";

/** A run that uses one of these may stay on the older pi. */
const NO_BEARING: Names = {
  // Only pi's terminal sends them.
  events: ["ui_prompt_end", "ui_prompt_start"],
  // They describe a tool to what only the newer pi has, such as code mode.
  calls: ["tool.annotations", "tool.namespace", "tool.outputSchema"],
  settings: [
    // The runner reads it itself, on both engines.
    "defaultProjectTrust",
    // For editors, pi's terminal, and its updates, sharing and analytics.
    ...words(`$schema deviceId enableAnalytics extensionChangelogVersions externalEditor fullscreenCopyOnSelect
      fullscreenExitOutput fullscreenScrollbar fullscreenWheelScrollLines markdown.mermaid markdown.showLinkUrls notices
      outputPad radiusIntroShown selfUpdateCommand sessionShareDestination terminal.hyperlinks terminal.images
      terminal.trueColor trackingId tuiMode`),
  ],
  // Short forms, and the flags that the runner takes on both engines.
  flags: words("-a -n -na -xt --approve --no-approve --no-mcp --session-id --tui-mode --use-theme"),
  apis: [],
};

const CHOOSING: Names = {
  events: ONLY_NEWER.events,
  calls: [...ONLY_NEWER.rareCalls, ...ONLY_NEWER.commonCalls],
  settings: [...ONLY_NEWER.settings, ...ONLY_NEWER.essentialSettings],
  flags: ONLY_NEWER.flags.map((name) => `--${name}`),
  apis: ONLY_NEWER.apis,
};

/** Each as "kind: name". `gone` are those that the lists have, and the installed release has not. */
export function compare(derived: Names): { unclassified: string[]; gone: string[] } {
  const labelled = (names: Names): string[] =>
    (Object.keys(names) as Kind[]).flatMap((kind) => names[kind].map((name) => `${kind}: ${name}`));
  const [found, listed] = [labelled(derived), [CHOOSING, NO_BEARING].flatMap(labelled)];
  return {
    unclassified: found.filter((name) => !listed.includes(name)),
    gone: listed.filter((name) => !found.includes(name)),
  };
}
