import type { ThinkingContent } from "@mariozechner/pi-ai";

/** Keeps encrypted reasoning as pi keeps Anthropic's: in base64, in the signature's place. */
export function addRedacted(block: ThinkingContent, bytes: Uint8Array): void {
  const before = Buffer.from(block.redacted ? (block.thinkingSignature ?? "") : "", "base64");
  block.thinkingSignature = Buffer.concat([before, bytes]).toString("base64");
  block.thinking ||= "[Reasoning redacted]";
  block.redacted = true;
}
