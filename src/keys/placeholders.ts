/**
 * Keeps keys out of a session file, and puts them back when it is resumed. An entry lists its own placeholders, so text
 * that only looks like one is never touched. Each has a proof that only someone who knew the key could have made for
 * this entry. So a session gets back the keys that its writer had, and cannot ask for any other. The proof also covers
 * the server that the entry was sent to, and no other server is sent its keys.
 */
import { createHash, createHmac, pbkdf2Sync } from "node:crypto";
import type { FileEntry } from "../shapes/types.ts";
import type { Key } from "./finder.ts";
import { onOneLine, parseChanging, parseWithoutKeys, stringify } from "./json-line.ts";
import { secrets } from "./secrets.ts";

const PLACEHOLDER = /\[redacted: [^[\]]*\]/g;
/** Opening a session needs these before any key is known, and a placeholder key may well be its provider's name. */
const ENTRY_NAMES = "type id parentId timestamp cwd parentSession provider modelId firstKeptEntryId".split(" ");
const MESSAGE_NAMES = "role api provider model".split(" ");
/** Makes it slow to guess a weak key from its proof. */
const STRETCHING_ROUNDS = 20_000;

interface Redaction {
  placeholder: string;
  /** The part of the key that stood here. */
  from: number;
  to: number;
  /** The value was a number, and the placeholder has made it a string. */
  inNumber: boolean;
  /** Missing where the writer did not know it. */
  server?: string;
  proof?: string;
}

/** The model that a history is sent to. */
export interface Recipient {
  provider: string;
  id: string;
  baseUrl: string;
  /** What its requests carry as credentials, and so show to its server anyway. */
  credentials?: string[];
}

type Fields = Record<string, unknown>;

const stretched = new WeakMap<Key, Buffer>();
/** What a rewrite of the file must save for an entry that has its keys back. */
const savedLines = new WeakMap<FileEntry, string>();

/** By a session's header. */
const recipients = new WeakMap<object, () => Recipient>();

export const noteRecipient = (header: object, recipient: () => Recipient): void =>
  void recipients.set(header, recipient);

/** With the path, by which a gateway tells its providers apart. A hash, since the path may hold a key. */
function serverOf({ baseUrl, provider }: Recipient): string {
  const address = baseUrl.replace(/\/\/[^/]*@/, "//").replace(/(\/v1)?\/*(\?.*)?$/, "") || provider;
  return createHash("sha256").update(address).digest("base64url").slice(0, 11);
}

/** Without the parent, which changes when a damaged chain is mended. */
const digestOf = (entry: object): Buffer =>
  createHash("sha256")
    .update(JSON.stringify({ ...entry, parentId: undefined, redacted: undefined }))
    .digest();

function prove(key: Key, digest: Buffer, { placeholder, from, to, inNumber, server }: Redaction): string {
  const secret = stretched.get(key) ?? pbkdf2Sync(key.value, "pi-headless session", STRETCHING_ROUNDS, 32, "sha256");
  stretched.set(key, secret);
  const claim = JSON.stringify([placeholder, from, to, inNumber, ...(server ? [server] : [])]);
  return createHmac("sha256", secret).update(digest).update(claim).digest("base64url").slice(0, 22);
}

function copyFields(from: unknown, to: unknown, names: string[]): void {
  for (const name of names) if (from && name in Object(from)) (to as Fields)[name] = (from as Fields)[name];
}

function withPlaceholders(entry: FileEntry, json: string, recipient: Recipient | undefined): string {
  const server = recipient && serverOf(recipient);
  const taken = new Set(json.match(PLACEHOLDER));
  const made = new Map<string, [Key, Redaction]>();
  const hidden = parseWithoutKeys(json, ({ key, start, end, offset }, inNumber) => {
    const part = { from: offset, to: offset + end - start, inNumber };
    const name = JSON.stringify([key.value, part]);
    const known = made.get(name);
    if (known) return known[1].placeholder;
    const source = key.source.replace(/[^\w $./:-]/g, "_");
    let placeholder = `[redacted: ${source}]`;
    for (let number = taken.size + 1; taken.has(placeholder); number++)
      placeholder = `[redacted: ${source} #${number}]`;
    taken.add(placeholder);
    made.set(name, [key, { placeholder, ...part, server }]);
    return placeholder;
  }) as Fields;
  copyFields(entry, hidden, ENTRY_NAMES);
  if (entry.type === "message") copyFields(entry.message, hidden.message, MESSAGE_NAMES);

  const used = new Set(JSON.stringify(hidden).match(PLACEHOLDER));
  const digest = digestOf(hidden);
  const redacted = [...made.values()]
    .filter(([, { placeholder }]) => used.has(placeholder))
    .map(([key, redaction]) => ({ ...redaction, proof: prove(key, digest, redaction) }));
  return JSON.stringify(redacted.length > 0 ? { ...hidden, redacted } : hidden);
}

export const hasPlaceholders = (entry: FileEntry): entry is FileEntry & { redacted: unknown[] } =>
  "redacted" in entry && Array.isArray(entry.redacted);

export function entryLine(entry: FileEntry, header?: object): string {
  const saved = savedLines.get(entry);
  if (saved) return saved;
  const json = stringify(entry);
  if (hasPlaceholders(entry) || !secrets.mayBeIn(json)) return `${onOneLine(json)}\n`;
  return `${onOneLine(withPlaceholders(entry, json, header && recipients.get(header)?.()))}\n`;
}

const UNKNOWN_KEY =
  "the session held keys that this run does not have, so the model gets placeholders; set them again if it needs them";
const OTHER_SERVER =
  "the session held keys that this server was never sent, so the model gets placeholders; " +
  "resume with the earlier server if it needs them";

/** Returns each placeholder that had to stay, without its number. */
function restore(
  entry: FileEntry & { redacted?: unknown[] },
  hasSeen: (key: Key, server: string | undefined) => boolean,
): { name: string; why: string }[] {
  const redactions = (entry.redacted as (Redaction | null)[]).filter(
    (redaction): redaction is Redaction => typeof redaction?.placeholder === "string",
  );
  const digest = digestOf(entry);
  const originals = new Map<string, { text: string; inNumber: boolean }>();
  const left = [];
  for (const redaction of redactions) {
    const { placeholder, from, to, inNumber, server, proof } = redaction;
    const key = secrets.keys.find((known) => prove(known, digest, redaction) === proof);
    if (key && hasSeen(key, server)) originals.set(placeholder, { text: key.value.slice(from, to), inNumber });
    else left.push({ name: placeholder.replace(/ #\d+\]$/, "]"), why: key ? OTHER_SERVER : UNKNOWN_KEY });
  }
  savedLines.set(entry, entryLine(entry));
  delete entry.redacted;
  const restored = parseChanging(JSON.stringify(entry), (leaf) => {
    if (typeof leaf === "number") return leaf;
    let wasNumber = false;
    const text = leaf.replace(PLACEHOLDER, (placeholder) => {
      const original = originals.get(placeholder);
      wasNumber ||= original?.inNumber === true;
      return original?.text ?? placeholder;
    });
    return wasNumber ? Number(text) : text;
  });
  Object.assign(entry, restored);
  return left;
}

/** The model that answered the entry at `position`, or else the last that the session chose. */
function modelAt(entries: FileEntry[], position: number): string | undefined {
  for (let at = position; at < entries.length; at++) {
    const entry = entries[at];
    if (entry?.type !== "message" || entry.message.role !== "assistant") continue;
    return `${entry.message.provider}/${entry.message.model}`;
  }
  const chosen = entries.findLast((entry) => entry.type === "model_change");
  return chosen && `${chosen.provider}/${chosen.modelId}`;
}

/**
 * Changes the entries in place, with the keys that this run knows by now, and returns warnings about the rest.
 * Leave out the recipient only where no model is sent them.
 */
export function restoreKeys(entries: FileEntry[], recipient?: Recipient): string[] {
  const left = entries.flatMap((entry, position) => {
    if (!hasPlaceholders(entry)) return [];
    return restore(entry, (key, server) => {
      if (!recipient || recipient.credentials?.some((sent) => sent.includes(key.value))) return true;
      if (server) return server === serverOf(recipient);
      return modelAt(entries, position) === `${recipient.provider}/${recipient.id}`;
    });
  });
  return [UNKNOWN_KEY, OTHER_SERVER].flatMap((words) => {
    const names = new Set(left.flatMap(({ name, why }) => (why === words ? name : [])));
    return names.size > 0 ? `${words}: ${[...names].join(", ")}` : [];
  });
}
