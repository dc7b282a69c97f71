/**
 * What the wire formats share. Each API is an object with:
 * - `path`: what its URL must match; `basePath`: what models.json adds to the server's address;
 * - `prompt(body)`: the parts of a request that count towards the window;
 * - `reply(answer, turn)`: the frames of a reply, as `content` and the `ending` that makes it whole;
 * - `error(status, message)` and `overflow(tokens, window)`: refusals in the provider's own form.
 */
import { createHash } from "node:crypto";

export const namedEvent = (data) => `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;

/** Two deltas are enough to show that they are joined. */
export const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

/** Leaves out the sandbox's name, so that both runners get the same signatures. */
export const digest = (value) =>
  createHash("sha256")
    .update(JSON.stringify(value).replace(/pih-\w+/g, ""))
    .digest("base64")
    .slice(0, 16);

export const finishOf = (answer, { length, calls, stop }) =>
  answer.hitLimit ? length : answer.calls.length > 0 ? calls : stop;
