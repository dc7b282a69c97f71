/** Runs pi's `_checkCompaction` on our measurements, cut and summariser. pi emits, asks the extensions and saves. */
import { randomUUID } from "node:crypto";
import type { AgentSession, CompactionResult, SessionEntry } from "@mariozechner/pi-coding-agent";
import type { CompactionPreparation, CompactionSettings } from "pi-dist/core/compaction/compaction.js";
import {
  computeFileLists,
  createFileOps,
  extractFileOpsFromMessage,
  type FileOperations,
} from "pi-dist/core/compaction/utils.js";
import { getLatestCompactionEntry } from "pi-dist/core/session-manager.js";
import type { AgentMessage, FileLists, Usage } from "../shapes/types.ts";
import { internalsOf } from "./internals.ts";

export type Compaction = CompactionResult & { usage?: Usage };
export type Summary = Pick<Compaction, "summary" | "details" | "usage">;

export interface CompactionJob {
  reason: "manual" | "threshold" | "overflow";
  tokens: number;
  ceiling: number;
  instructions: string | undefined;
  /** False passes over the `session_before_compact` handlers, and so over their veto. */
  askExtensions: boolean;
  /** Called once `compaction_start` is out. What it throws fails the compaction. */
  cut(): {
    messagesToSummarize: AgentMessage[];
    previousSummary: string | undefined;
    firstKept: AgentMessage | undefined;
  };
  summarise(files: FileLists, signal: AbortSignal): Promise<Summary>;
}

export const CANCELLED = "Compaction cancelled";

function fileOperations(branch: SessionEntry[], messages: AgentMessage[]): FileOperations {
  const operations = createFileOps();
  const earlier = getLatestCompactionEntry(branch);
  const lists = earlier?.fromHook ? undefined : (earlier?.details as Partial<FileLists> | undefined);
  for (const path of lists?.readFiles ?? []) operations.read.add(path);
  for (const path of lists?.modifiedFiles ?? []) operations.edited.add(path);
  for (const message of messages) extractFileOpsFromMessage(message, operations);
  return operations;
}

/** The job as patches/compaction.patch reads it. */
function forPi(job: CompactionJob, unsaved: Iterable<AgentMessage>): object {
  const entryId = randomUUID().slice(0, 8);
  return {
    ...job,
    entryId,
    unsaved,
    prepare(branch: SessionEntry[], settings: CompactionSettings): CompactionPreparation {
      const { firstKept, ...cut } = job.cut();
      const keptEntry = branch.findLast((entry) => entry.type === "message" && entry.message === firstKept);
      return {
        ...cut,
        // With no message to keep, the entry names itself.
        firstKeptEntryId: keptEntry?.id ?? entryId,
        tokensBefore: job.tokens,
        turnPrefixMessages: [],
        isSplitTurn: false,
        fileOps: fileOperations(branch, cut.messagesToSummarize),
        settings,
      };
    },
    async summarise(
      { fileOps, firstKeptEntryId, tokensBefore }: CompactionPreparation,
      signal: AbortSignal,
    ): Promise<Compaction> {
      return { ...(await job.summarise(computeFileLists(fileOps), signal)), firstKeptEntryId, tokensBefore };
    },
  };
}

/** `unsaved` are the messages that the agent has and the session lacks, which must survive the new history. */
export async function compact(
  session: AgentSession,
  job: CompactionJob,
  unsaved: Iterable<AgentMessage>,
): Promise<Compaction | Error> {
  let outcome: Compaction | Error = new Error(CANCELLED);
  const unsubscribe = session.subscribe((event) => {
    if (event.type !== "compaction_end" || event.aborted) return;
    outcome = event.result ?? new Error(event.errorMessage?.replace("Compaction failed: ", ""));
  });
  await internalsOf(session)._checkCompaction(undefined, false, forPi(job, unsaved));
  unsubscribe();
  return outcome;
}
