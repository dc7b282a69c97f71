/** Some providers' SDKs take no fetch of ours, so an attempt hands them its own through the async context. */
import { AsyncLocalStorage } from "node:async_hooks";
import { patientFetch } from "./network.ts";
import type { HistoryCache } from "./request-body.ts";

export interface RequestScope {
  readonly fetch: typeof fetch;
  /** Whether `fetch` takes an EncodedBody. */
  readonly takesEncodedBody?: boolean;
  readonly historyCache?: HistoryCache;
}

const storage = new AsyncLocalStorage<RequestScope | undefined>();

export const currentScope = (): RequestScope | undefined => storage.getStore();

export const inScope = <T>(scope: RequestScope | undefined, work: () => T): T => storage.run(scope, work);

/** The process's global fetch. */
export const scopedFetch: typeof fetch = (input, init) => (currentScope()?.fetch ?? patientFetch)(input, init);

/** Whether a request may have an EncodedBody and PlainHeaders. An extension may have put its own fetch in the place of ours. */
export const takesOurRequests = (): boolean =>
  Boolean(currentScope()?.takesEncodedBody) && globalThis.fetch === scopedFetch;
