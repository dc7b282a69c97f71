/** Within OpenAI's SDK, the build puts these in the place of the globals. */
import { PlainHeaders } from "../../transport/plain-http.ts";
import { takesOurRequests } from "../../transport/scope.ts";

export { PlainResponse as Response } from "../../transport/plain-http.ts";

/** pi uploads nothing. */
export class FormData {}

export const Headers = new Proxy(PlainHeaders, {
  construct: (Plain, [entries]) => (takesOurRequests() ? new Plain(entries) : new globalThis.Headers(entries)),
  get: (Plain, key) =>
    key === Symbol.hasInstance
      ? (value: unknown) => value instanceof Plain || Object(value)[Symbol.toStringTag] === "Headers"
      : Reflect.get(Plain, key),
});
