/** Saves in the session what a request holds besides the messages: once, and again only where it changes. */
import { existsSync, readFileSync, statSync } from "node:fs";
import type { CommandLine } from "../config/command-line.ts";
import { credentialsIn } from "../keys/credentials.ts";
import type { ModelRequest } from "../shapes/attempt.ts";
import { contentText } from "../shapes/content.ts";
import {
  type RunSettings,
  type RunStart,
  type SavedSetup,
  SETUP_ENTRY,
  START_ENTRY,
  savedSetup,
} from "../shapes/saved.ts";
import type { AgentMessage } from "../shapes/types.ts";
import type { TurnParts } from "./parts.ts";
import { type MeasuredRequest, type Preamble, schemasOf } from "./transform/measure.ts";

const AN_IMAGE: AgentMessage = { role: "user", content: [{ type: "image", data: "", mimeType: "" }], timestamp: 0 };

const contentOf = (message: AgentMessage | undefined): string => JSON.stringify({ ...message, timestamp: 0 });

/** `counted` has the original in place of each clone that the hooks left alone. */
const wasChangedByHooks = ({ items, counted }: MeasuredRequest): boolean =>
  counted.length !== items.length + 1 ||
  items.some(({ shown }, at) => shown !== counted[at + 1] && contentOf(shown) !== contentOf(counted[at + 1]));

/** These say where a run's input and output go, and not what it does. */
const PLUMBING = /^(engine|exitZero|modelApi|output.*|progress|replay.*|restartable|rollout|stdin|updates)$/;
export const SAVED_FLAGS = /^(thinking|(append-)?system-prompt|no-(context-files|extensions|prompt-templates|skills))$/;
/** An address, and what runs code or trusts files. */
const UNSAVED = ["baseUrl", "finishCheck", "approve", "extension", "skill"];

export const isSavedOption = (name: string, value: unknown): boolean =>
  !PLUMBING.test(name) && !(UNSAVED.includes(name) && value);

const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile();
/** As pi takes a system prompt. A pipe cannot be read again. */
const textOf = (value: string): string =>
  isFile(value) ? readFileSync(value, "utf8") : existsSync(value) ? "" : value;

/** Some gateways take a key or an address among the fields of a request. */
const withoutAccess = (name: string, value: unknown): unknown =>
  typeof value === "string" && (/^\w+:\/\//.test(value) || credentialsIn(name, value).length > 0) ? undefined : value;

function settingsOf({ flags, options, given }: CommandLine, cwd: string): RunSettings {
  const chosen = [...given].flatMap((name) => (isSavedOption(name, options[name]) ? [[name, options[name]]] : []));
  const [folder, alias] = [cwd, process.env.PWD ?? ""].map((path) => (existsSync(path) ? statSync(path) : undefined));
  const isAlias = process.env.PWD !== cwd && alias && alias.dev === folder?.dev && alias.ino === folder.ino;
  return {
    options: JSON.parse(JSON.stringify(Object.fromEntries(chosen), withoutAccess)),
    flags: {
      ...Object.fromEntries(Object.entries(flags).filter(([name]) => SAVED_FLAGS.test(name))),
      thinking: flags.thinking ?? (flags.model?.endsWith(":off") ? "off" : undefined),
      "system-prompt": flags["system-prompt"] && textOf(flags["system-prompt"]),
      "append-system-prompt": flags["append-system-prompt"]?.map(textOf),
    },
    schema: isFile(options.outputSchema) ? textOf(options.outputSchema) : undefined,
    leftOut: UNSAVED.filter((name) => Reflect.get({ ...options, ...flags }, name)),
    folder: { paths: isAlias ? [cwd, `${process.env.PWD}`] : [cwd], device: folder?.dev, inode: folder?.ino },
  };
}

export class SetupLog {
  /** The latest prompt, before templates and extensions. */
  givenPrompt: string | undefined;
  /** The JSON of each field as the session has it. Undefined before the run's first request. */
  private saved: Map<string, string> | undefined;
  private preamble: Preamble | undefined;
  private hasHookChanges = false;

  constructor(
    private readonly turn: TurnParts,
    private readonly commandLine: CommandLine,
  ) {}

  /** Call it before each transform, so that the mark of a run's start precedes that run's cuts. */
  begin(): void {
    if (this.saved) return;
    const { port, options } = this.turn;
    const entries = port.history.entries();
    this.saved = new Map(Object.entries(savedSetup(entries)).map(([name, value]) => [name, JSON.stringify(value)]));
    const isResumed = entries.some((entry) => entry.type === "message" && entry.message.role === "assistant");
    if (!isResumed && !options.finishCheck) return;
    const { provider, id } = port.setup.model;
    const keeps = !options.contextGuard ? "none" : options.compactAtTokens !== 0 ? "all" : "clips";
    const start: RunStart = { keeps, model: `${provider}/${id}`, checksFinish: Boolean(options.finishCheck) };
    port.recordEntry(START_ENTRY, start);
  }

  noteHooks(measured: MeasuredRequest): void {
    this.hasHookChanges = wasChangedByHooks(measured);
  }

  save({ context }: ModelRequest): void {
    const fields = { ...this.runFields(), ...this.preambleFields(context), ...this.modelFields() };
    const changed = Object.entries(fields).filter(([name, value]) => this.saved?.get(name) !== JSON.stringify(value));
    for (const [name, value] of changed) this.saved?.set(name, JSON.stringify(value));
    if (changed.length > 0) this.turn.port.recordEntry(SETUP_ENTRY, Object.fromEntries(changed));
  }

  /** The settings with the run's first request, and a prompt with its own first. */
  private runFields(): Partial<SavedSetup> {
    const { commandLine, givenPrompt } = this;
    if (this.preamble && givenPrompt === undefined) return {};
    const { config, history } = this.turn.port;
    const sent = history.currentPrompt?.role === "user" ? contentText(history.currentPrompt.content) : undefined;
    this.givenPrompt = undefined;
    return {
      ...(!this.preamble && { settings: settingsOf(commandLine, config.tools.cwd) }),
      ...(givenPrompt !== undefined && { givenPrompt: givenPrompt === sent ? null : givenPrompt }),
    };
  }

  /** None while they are the same objects as in the last request, which spares most turns their JSON. */
  private preambleFields({ systemPrompt = "", tools }: Preamble): Partial<SavedSetup> {
    if (this.preamble?.systemPrompt === systemPrompt && this.preamble.tools === tools) return {};
    this.preamble = { systemPrompt, tools };
    const inSession = this.turn.port.history.savedPreamble();
    const schemas = schemasOf({ tools });
    return {
      systemPrompt: inSession?.systemPrompt === systemPrompt ? null : systemPrompt,
      tools: inSession && JSON.stringify(schemasOf(inSession)) === JSON.stringify(schemas) ? null : schemas,
    };
  }

  /** Not the model's address or headers, which may hold a key. */
  private modelFields(): Partial<SavedSetup> {
    const { port, models } = this.turn;
    const { model } = port.setup;
    const { beliefs } = models.of(model);
    const { value, source, basis } = beliefs.window.working;
    const changes = {
      "context-hook": this.hasHookChanges,
      "payload-hook": port.config.rewritesPayload,
      "blocked-images": port.toLlm([AN_IMAGE])[0] !== AN_IMAGE,
    };
    return {
      model: { provider: model.provider, id: model.id, api: model.api, input: model.input, compat: model.compat ?? {} },
      rules: beliefs.ruleValues,
      window: basis === "stated" ? { value, source } : null,
      replyLimit: beliefs.replyLimit,
      changedBy: (Object.keys(changes) as SavedSetup["changedBy"]).filter((name) => changes[name]),
    };
  }
}
