/**
 * pi shows the last whole lines of a command's output that fit, so one huge line, such as a progress bar that is
 * redrawn with carriage returns, hides all that came before it. Where there is one, this shortens it instead.
 */
import { stripVTControlCharacters } from "node:util";
import { OutputLog } from "../output/command-log.ts";
import { MEGABYTE } from "../util/text.ts";

/** pi's limits. */
const MOST_BYTES = 50 * 1024;
const MOST_LINES = 2000;

const LONG_LINE = 20 * 1024;
const KEPT = { start: 4 * 1024, end: 12 * 1024 };
const MANY_REDRAWS = 100;
const [NEWLINE, RETURN] = [0x0a, 0x0d];

/** How pi's text ends: where it saved an output that it cut, and how the command failed. */
const CUT_NOTE = /\n\n\[Showing (?:last|lines) [^\n]*?[\d)]\. ([^\n]*)\]((?:\n\nCommand [^\n]*)?)$/;

/** Undefined unless the line is a bar. A file whose lines end in carriage returns has rows of data, or many wordings. */
function lastState(line: Buffer): Buffer | undefined {
  if (line.length < MANY_REDRAWS || line.indexOf(RETURN) === line.lastIndexOf(RETURN)) return undefined;
  const [, text = "", ending] = /^(.*?)(\r?\n)?$/s.exec(line.toString()) ?? [];
  const states = text.split("\r").filter((state) => stripVTControlCharacters(state).trim());
  if (states.length < MANY_REDRAWS) return undefined;
  const last = states.at(-1) ?? "";
  const isRowOfNumbers = /[,;\t]/.test(last) && !/\p{L}/u.test(last);
  const wordings = new Set(states.map((state) => state.replace(/\P{L}/gu, "")));
  const isBar = text.startsWith("\r") || /\d%/.test(last) || (!isRowOfNumbers && wordings.size <= states.length / 10);
  return isBar ? Buffer.from(last + (ending ?? "")) : undefined;
}

function withoutMiddle(line: Buffer): Buffer {
  const start = line.toString("utf8", 0, KEPT.start).replace(/\uFFFD$/, "");
  const end = line.toString("utf8", line.length - KEPT.end).replace(/^\uFFFD{1,3}/, "");
  return Buffer.from(`${start}[... the middle of this long line is left out ...]${end}`);
}

interface Line {
  bytes: Buffer;
  change?: "redrawn" | "long";
}

export class LongLines {
  /** The last lines before `chunks`. */
  private earlier: Line[] = [];
  private chunks: Buffer[] = [];
  private heldBytes = 0;
  private totalBytes = 0;
  private hasDropped = false;

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.heldBytes += chunk.length;
    this.totalBytes += chunk.length;
    if (this.heldBytes < MEGABYTE) return;
    const bytes = Buffer.concat(this.chunks);
    const ended = bytes.lastIndexOf(NEWLINE) + 1;
    // Copies, so that a short line does not keep a megabyte alive.
    this.earlier = this.lastLines(bytes.subarray(0, ended)).map((line) => ({
      ...line,
      bytes: Buffer.from(line.bytes),
    }));
    const open = bytes.subarray(ended);
    this.chunks = open.length > 4 * MOST_BYTES ? [open.subarray(0, MOST_BYTES), open.subarray(-MOST_BYTES)] : [open];
    this.heldBytes = 0;
  }

  /** `text` is what pi made of the same output. It is returned as it is unless a line had to be shortened. */
  shortenIn(text: string): string {
    if (this.totalBytes <= MOST_BYTES && !this.chunks.some((chunk) => chunk.includes(RETURN))) return text;
    const bytes = Buffer.concat(this.chunks);
    const lines = this.lastLines(bytes);
    const isRedrawn = lines.some(({ change }) => change === "redrawn");
    // Of a long line that is all the output, pi shows more.
    const isAlone = !this.hasDropped && lines.filter((line) => line.bytes.toString().trim()).length === 1;
    if (!isRedrawn && (isAlone || !lines.some(({ change }) => change))) return text;

    const whole = new TextDecoder().decode(bytes);
    const isWhole = this.totalBytes <= MOST_BYTES && text.startsWith(whole);
    const [, saved, status] = isWhole ? ["", save(bytes), text.slice(whole.length)] : (CUT_NOTE.exec(text) ?? []);
    if (!saved) return text;
    const note = [
      ...(this.hasDropped ? [`Showing the last ${lines.length} lines.`] : []),
      isRedrawn ? "A line that was redrawn many times shows its last state." : "Long lines are shortened.",
      saved,
    ];
    return `${Buffer.concat(lines.map((line) => line.bytes))}\n\n[${note.join(" ")}]${status}`;
  }

  private shortened(raw: Buffer): Line {
    const state = lastState(raw);
    const bytes = state ?? raw;
    if (bytes.length > LONG_LINE && this.totalBytes > MOST_BYTES) {
      return { bytes: withoutMiddle(bytes), change: state ? "redrawn" : "long" };
    }
    return { bytes, change: state && "redrawn" };
  }

  /** As many as fit pi's limits, of the earlier lines and these. */
  private lastLines(bytes: Buffer): Line[] {
    const lines: Line[] = [];
    for (let [end, index, room] = [bytes.length, this.earlier.length, MOST_BYTES]; end > 0 || index > 0; ) {
      const start = end > 1 ? bytes.lastIndexOf(NEWLINE, end - 2) + 1 : 0;
      const line = end > 0 ? this.shortened(bytes.subarray(start, end)) : (this.earlier[--index] as Line);
      end = start;
      room -= line.bytes.length;
      if (room < 0 || lines.length === MOST_LINES) {
        this.hasDropped = true;
        break;
      }
      lines.push(line);
    }
    return lines.reverse();
  }
}

function save(bytes: Buffer): string {
  const log = new OutputLog("pi-bash");
  log.end(bytes);
  return log.error ? `Could not save the full output: ${log.error}` : `Full output: ${log.path}`;
}
