/** Calls that suggest that the model missed what a cut had removed. They prove nothing: a replay can. */
import { posix } from "node:path";
import type { Sign } from "../../shapes/report.ts";
import { groupBy } from "../../util/groups.ts";
import { type Call, FILE_TOOLS, type Removal, type Story } from "./story.ts";

interface Seen {
  call: Call;
  turn: number;
}

/** A result as short as this told the model nothing that it could miss. */
const NO_OUTPUT = "(no output)".length;
const ONE_CAT = /^\s*cat\s+([\w./-]+)\s*$/;
const TEXT_NOT_FOUND = /could not find/i;

/** Absolute, for a call that takes one file. */
function fileOf({ tool, subject, cwd }: Call): string | undefined {
  const path = FILE_TOOLS.includes(tool) ? subject : ONE_CAT.exec(subject)?.[1];
  return path && posix.resolve("/", cwd, path);
}

/** Calls with the same key show the same thing. A write shows the file as a read of it would. */
function keyOf({ tool, subject, offset }: Call, file: string | undefined): string | undefined {
  if (tool === "edit") return undefined;
  return file ? `${offset} ${file}` : `${tool}\n${subject}`;
}

/** Whether the removal took what the call showed: a write's content, or any other's result. */
function hides({ kind }: Removal, { tool, result }: Call): boolean {
  if (tool === "write") return kind === "calls" || kind === "arguments";
  return kind !== "arguments" && (result?.chars ?? 0) > NO_OUTPUT;
}

/** What the model has been shown, and which of it is gone. */
class View {
  private readonly gone = new Set<Call>();
  private readonly latest = new Map<string, Seen>();
  private readonly sightsOfFile = new Map<string, Seen[]>();
  /** By folder, of which a run has one. */
  private readonly markers = new Map<string, Map<string, Removal>>();

  constructor(private readonly story: Story) {}

  noteMarker(removal: Removal): void {
    if (!removal.path) return;
    const folder = posix.dirname(removal.path);
    this.markers.set(folder, (this.markers.get(folder) ?? new Map()).set(posix.basename(removal.path), removal));
  }

  remove(removal: Removal): void {
    const call = this.story.turns[(removal.turn ?? 0) - 1]?.calls[removal.call ?? -1];
    if (call && hides(removal, call)) this.gone.add(call);
    this.noteMarker(removal);
  }

  show(seen: Seen, file: string | undefined): void {
    const { result } = seen.call;
    const key = keyOf(seen.call, file);
    if (key === undefined) return;
    this.latest.set(key, seen);
    if (!file || result?.isError) return;
    const sights = this.sightsOfFile.get(file) ?? [];
    sights.push(seen);
    this.sightsOfFile.set(file, sights);
  }

  signIn(call: Call, file: string | undefined): Pick<Sign, "kind" | "removedTurn"> | undefined {
    const marker = this.markerIn(call.subject);
    if (marker) return { kind: "opened marker", removedTurn: marker.turn };
    if (call.tool === "edit") return this.failedEdit(call, file);
    const earlier = call.tool === "write" ? undefined : this.latest.get(keyOf(call, file) as string);
    if (!earlier || !this.gone.has(earlier.call)) return undefined;
    return { kind: file ? "read again" : "ran again", removedTurn: earlier.turn };
  }

  private failedEdit({ result }: Call, file = ""): Pick<Sign, "kind" | "removedTurn"> | undefined {
    if (!result?.isError || !TEXT_NOT_FOUND.test(result.opening)) return undefined;
    const sights = this.sightsOfFile.get(file) ?? [];
    const last = sights.at(-1);
    return last && sights.every(({ call }) => this.gone.has(call))
      ? { kind: "edit failed", removedTurn: last.turn }
      : undefined;
  }

  private markerIn(subject: string): Removal | undefined {
    for (const [folder, byName] of this.markers) {
      for (const rest of subject.split(`${folder}/`).slice(1)) {
        const removal = byName.get(/^[\w-]+\.\w+/.exec(rest)?.[0] ?? "");
        if (removal) return removal;
      }
    }
    return undefined;
  }
}

/** Null where none was found, but the log does not say what some cut removed. */
export function signsIn(story: Story): Sign[] | null {
  const { cuts, turns } = story;
  if (cuts.length === 0) return [];
  if (cuts.every(({ removed }) => removed === null)) return null;
  const cutsAfter = groupBy(cuts, (cut) => cut.afterTurn);
  const view = new View(story);
  for (const removal of story.savedRemovals) view.noteMarker(removal);
  const signs: Sign[] = [];
  for (const [before, { calls }] of turns.entries()) {
    for (const removal of (cutsAfter.get(before) ?? []).flatMap(({ removed }) => removed ?? [])) view.remove(removal);
    for (const [at, call] of calls.entries()) {
      const file = fileOf(call);
      const sign = view.signIn(call, file);
      if (sign) signs.push({ ...sign, turn: before + 1, call: at });
      view.show({ call, turn: before + 1 }, file);
    }
  }
  return signs.length === 0 && cuts.some(({ removed }) => removed === null) ? null : signs;
}
