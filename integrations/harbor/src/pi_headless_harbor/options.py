"""What `--ak` accepts. Harbor checks it before it starts a job, and prints it with `harbor agent schema`."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from harbor.agents.installed.pi import PiOptions
from harbor.agents.session_id_headers import validate_session_id_headers
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PositiveInt, model_validator

from pi_headless_harbor.engines import engine_named, engine_of_version
from pi_headless_harbor.extensions import extension_source
from pi_headless_harbor.replay import recorded_options, replayable_trial


def _existing_file(path: Path) -> Path:
    if not path.expanduser().is_file():
        raise ValueError(f"{path} is not a file")
    return path.expanduser()


def _split_at_commas(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _parsed(value: object) -> object:
    """Harbor hands over as text what it could not parse, and a job's file may quote its JSON."""
    return json.loads(value) if isinstance(value, str) else value


def _as_written(value: object) -> object:
    """Harbor reads the commands `true` and `false` as booleans."""
    return json.dumps(value) if isinstance(value, bool) else value


def _option(description: str) -> Any:
    return Field(default=None, description=description)


HostFile = Annotated[Path, AfterValidator(_existing_file)]
Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Engine = Annotated[str, AfterValidator(engine_named)]
Extension = Annotated[str, BeforeValidator(extension_source)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_parsed)]
Names = Annotated[list[str], BeforeValidator(_split_at_commas)]
Text = Annotated[str, BeforeValidator(_as_written), Field(min_length=1)]


class RunnerOptions(BaseModel):
    """Each is the flag of the same name. None leaves the runner's default."""

    deadline: Amount | None = _option("Stop after this many seconds, if the time-out is later.")
    time_notice: bool | None = _option("Tell the model how much time it has left.")
    max_repeats: Count | None = _option("Stop after this many rounds of the same calls and results.")
    max_budget_usd: Amount | None = _option("Start no request once this much is spent.")
    max_total_tokens: Count | None = _option("Start no request once this many tokens are used.")
    finish_check: Text | None = _option("Send the model back to work until this command succeeds.")
    max_finish_tries: Count | None = _option("Fail after the model was sent back this often.")
    output_last_message: Text | None = _option("Write the answer to this path in the environment.")
    restartable: bool | None = _option("Go on with a step's job if it is started again.")
    progress: bool | None = _option("Write a line in pi.txt for each turn and each long wait.")
    sampling: JsonObject | None = _option("Fields to add to every request, such as temperature.")
    images: bool | None = _option("Whether the model takes images.")
    tools: Names | None = _option("Offer only these tools, or +name and -name; comma-separated.")
    exclude_tools: Names | None = _option("Never offer these tools; comma-separated.")
    exit_zero: bool | None = _option("Exit 0 after a model error, as pi does.")
    updates: Literal["merged", "all", "none"] | None = _option("Streaming updates in pi.txt.")
    stdin: bool | None = _option("Pass the instruction on stdin, not as an argument.")
    approve: bool | None = _option("Load the work folder's .pi and .agents.")
    mcp: bool | None = _option("Start the task's MCP servers.")
    context_window: Count | None = _option("The model's window in tokens.")
    compact_at_tokens: Count | None = _option("Cut the context past this size; 0 turns pruning off.")
    compact_threshold: Amount | None = _option("Cut the context past this percent of the window.")
    auto_compact: bool | None = _option("Compact at the threshold.")
    compress_tool: bool | None = _option("Offer the model the compress_history tool.")
    window_probe: bool | None = _option("Ask the server for its window.")
    context_guard: bool | None = _option("Cut the context and lower max_tokens to fit.")
    retry_budget: Amount | None = _option("Retry a failing request for this many seconds.")
    stall_timeout: Amount | None = _option("Give up on a reply that is silent for this many seconds.")
    max_nudges: Count | None = _option("Ask again this often after an empty or cut-off reply.")
    strict_calls: bool | None = _option("Refuse tool calls with incomplete arguments.")
    repair_requests: bool | None = _option("Resend without an image or thinking that was rejected.")
    bash_timeout: Amount | None = _option("Return from a command after this many seconds.")
    shutdown_timeout: Amount | None = _option("Wait this many seconds for extensions to shut down.")
    replay_turns: Count | Literal["first-cut"] | None = _option("With replay: the live model follows this turn.")
    safe_tools: bool | None = _option("Keep pi's tools from hanging or damaging files.")


class PiHeadlessOptions(PiOptions, RunnerOptions):
    version: str | None = _option("pi's version. One before 0.74.0 takes the older engine, any other the newer.")
    engine: Engine | None = _option("In place of version: 0.73.1, or latest or any 1.x for the newer pi.")
    max_tokens: PositiveInt | None = _option("The model's reply limit in tokens.")
    price_input: Amount | None = _option("USD for a million input tokens.")
    price_output: Amount | None = _option("USD for a million output tokens.")
    price_cache_read: Amount | None = _option("USD for a million tokens read from the cache.")
    price_cache_write: Amount | None = _option("USD for a million tokens written to the cache.")
    compat: JsonObject | None = _option("The model's compat settings, as in pi's models.json.")
    system_prompt: Text | None = _option("Text that replaces pi's system prompt.")
    append_system_prompt: Text | None = _option("Text to add to the system prompt.")
    output_schema: HostFile | None = _option("A JSON Schema to upload, which the answer must satisfy.")
    extensions: Annotated[list[Extension], BeforeValidator(_split_at_commas)] = Field(
        default_factory=list, description="Files, folders or npm:PACKAGE to upload as pi extensions, comma-separated."
    )
    replay: Annotated[Path, AfterValidator(replayable_trial)] | None = _option(
        "A trial's folder, whose replies are taken and whose commands are run again."
    )
    login_env: bool = Field(default=True, description="Give commands the variables of the image's login shell.")
    session_id_headers: Annotated[Names, AfterValidator(validate_session_id_headers)] | None = _option(
        "Headers that get the trial's id, in place of X-Session-ID; [] sends none."
    )
    trajectory_config: Annotated[dict[Literal["linear_history"], bool], BeforeValidator(_parsed)] | None = _option(
        'With {"linear_history": true}, each stretch between two cuts is a trajectory of its own.'
    )
    collect_rollout_details: bool | None = _option("Collect token ids and log-probabilities from vLLM or SGLang.")
    node_binary: HostFile | None = _option("A Node 20.3+ executable to upload, built for the image.")
    bundle: HostFile | None = _option("A pi-headless.cjs to upload in place of the package's own.")

    @model_validator(mode="before")
    @classmethod
    def _as_recorded(cls, given: Any) -> Any:
        trial = given.get("replay") if isinstance(given, dict) else None
        return recorded_options(Path(str(trial)).expanduser()) | given if trial else given

    @model_validator(mode="after")
    def _prices_are_whole(self) -> Self:
        prices = (self.price_input, self.price_output, self.price_cache_read, self.price_cache_write)
        if any(price is not None for price in prices) and None in (self.price_input, self.price_output):
            raise ValueError("a cost needs both price_input and price_output")
        return self

    @model_validator(mode="after")
    def _engine_is_one(self) -> Self:
        if len(self.engines_asked_for()) > 1:
            raise ValueError("version and engine must name the same pi")
        return self

    @model_validator(mode="after")
    def _replay_is_named(self) -> Self:
        if self.replay_turns is not None and self.replay is None:
            raise ValueError("replay_turns goes with replay")
        return self

    def engines_asked_for(self) -> set[str]:
        return set(filter(None, (self.engine, self.version and engine_of_version(self.version))))


def _flag_value(value: object) -> str:
    if isinstance(value, dict):
        return json.dumps(value)
    if isinstance(value, list):
        return ",".join(value)
    # The runner takes no exponent, and a small budget must not round to 0, which is none.
    return f"{Decimal(str(value)):f}" if isinstance(value, float) else str(value)


def runner_flags(options: PiHeadlessOptions, deadline: float | None) -> list[str]:
    values = options.model_dump(include={*RunnerOptions.model_fields, "max_turns"})
    # Harbor's own command filters the updates out of pi.txt too.
    values |= {
        "deadline": deadline and round(deadline, 3),
        "updates": options.updates or "none",
        "thinking": options.reasoning_effort,
    }
    flags: list[str] = []
    for name, value in values.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            flags += [f"--{flag}", _flag_value(value)]
    return flags
