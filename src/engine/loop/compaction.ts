/** A compaction job as each engine's compaction.patch reads it. pi emits, asks the extensions and saves. */
import type { AgentMessage, FileLists, SessionEntry } from "../../shapes/types.ts";
import type { Compaction, CompactionJob } from "../port.ts";

interface FileOperations {
  read: Set<string>;
  written: Set<string>;
  edited: Set<string>;
}

/** From pi's own compaction. */
export interface FileTracking {
  createFileOps(): FileOperations;
  extractFileOpsFromMessage(message: AgentMessage, operations: FileOperations): void;
  computeFileLists(operations: FileOperations): FileLists;
}

interface Preparation extends Pick<Compaction, "firstKeptEntryId" | "tokensBefore"> {
  fileOps: FileOperations;
}

function fileOperations(files: FileTracking, branch: SessionEntry[], messages: AgentMessage[]): FileOperations {
  const operations = files.createFileOps();
  const earlier = branch.findLast((entry) => entry.type === "compaction");
  const lists = earlier?.fromHook ? undefined : (earlier?.details as Partial<FileLists> | undefined);
  for (const path of lists?.readFiles ?? []) operations.read.add(path);
  for (const path of lists?.modifiedFiles ?? []) operations.edited.add(path);
  for (const message of messages) files.extractFileOpsFromMessage(message, operations);
  return operations;
}

/** `entryIdOf` says where the kept messages start. It is given undefined where none is kept. */
export function jobForPi(
  job: CompactionJob,
  files: FileTracking,
  entryIdOf: (firstKept: AgentMessage | undefined) => string | undefined,
): object {
  return {
    ...job,
    prepare(branch: SessionEntry[], settings: object): object {
      const { messagesToSummarize, previousSummary, firstKept } = job;
      if (messagesToSummarize.length === 0 && job.reason === "manual") {
        throw new Error(previousSummary === undefined ? "Nothing to compact" : "Already compacted");
      }
      return {
        messagesToSummarize,
        previousSummary,
        firstKeptEntryId: entryIdOf(firstKept),
        tokensBefore: job.tokens,
        turnPrefixMessages: [],
        isSplitTurn: false,
        fileOps: fileOperations(files, branch, messagesToSummarize),
        settings,
      };
    },
    async summarise(
      { fileOps, firstKeptEntryId, tokensBefore }: Preparation,
      signal: AbortSignal,
    ): Promise<Compaction> {
      return { ...(await job.summarise(files.computeFileLists(fileOps), signal)), firstKeptEntryId, tokensBefore };
    },
  };
}
