/** The one account of whose failure a run's end was. The last event, the Harbor adapter and the report all follow it. */

/** A trial counts unless the blame is the server's, the set-up's or the runner's. */
export type Blame = "model" | "server" | "setup" | "runner";

/** `retryable` says whether the same run, started again unchanged, can get past the failure. */
export const FAILURES = {
  context_overflow: { blame: "model", retryable: false },
  safety_refusal: { blame: "model", retryable: false },
  broken_reply: { blame: "model", retryable: false },
  unmet_condition: { blame: "model", retryable: false },
  rate_limit: { blame: "server", retryable: true },
  usage_limit: { blame: "server", retryable: true },
  network: { blame: "server", retryable: true },
  connection_closed: { blame: "server", retryable: true },
  stalled: { blame: "server", retryable: true },
  server_error: { blame: "server", retryable: true },
  overloaded: { blame: "server", retryable: true },
  unknown_api_error: { blame: "server", retryable: true },
  unparsed_call: { blame: "server", retryable: true },
  bad_request: { blame: "server", retryable: false },
  authentication: { blame: "setup", retryable: false },
  model_not_found: { blame: "setup", retryable: false },
  unsupported_parameters: { blame: "setup", retryable: false },
  setup: { blame: "setup", retryable: false },
  internal: { blame: "runner", retryable: false },
} as const satisfies Record<string, { blame: Blame; retryable: boolean }>;

export type FailureClass = keyof typeof FAILURES;
