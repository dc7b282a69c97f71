"""What the runner's models.json says about the model, beyond the id that Harbor writes."""

from typing import Any

from harbor.agents.installed.pi import _PI_THINKING_CHOICES

from pi_headless_harbor.options import PiHeadlessOptions


def stated_facts(options: PiHeadlessOptions) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if options.context_window:
        facts["contextWindow"] = options.context_window
    if options.max_tokens:
        facts["maxTokens"] = options.max_tokens
    if options.compat:
        facts["compat"] = options.compat
    if options.price_input is not None:
        facts["cost"] = {
            "input": options.price_input,
            "output": options.price_output,
            "cacheRead": options.price_input if options.price_cache_read is None else options.price_cache_read,
            "cacheWrite": options.price_input if options.price_cache_write is None else options.price_cache_write,
        }
    return facts


def catalogue_ids(listing: str, provider: str) -> set[str]:
    """The provider's models in the table that --list-models prints."""
    rows = (line.split() for line in listing.splitlines())
    return {row[1] for row in rows if len(row) > 1 and row[0] == provider}


def split_thinking_level(model_id: str) -> tuple[str, str | None]:
    """pi reads `id:high` as a model and a level."""
    name, _, level = model_id.rpartition(":")
    return (name, level) if name and level in _PI_THINKING_CHOICES else (model_id, None)


def assumptions(facts: dict[str, Any]) -> list[str]:
    """What the runner has to assume about a model that pi does not know, with the options that would state it."""
    assumed = {
        "contextWindow": "the window of the provider's default model (context_window)",
        "maxTokens": "the reply limit of the provider's default model (max_tokens)",
        "cost": "no prices, and so no cost (price_input, price_output)",
    }
    return [text for fact, text in assumed.items() if fact not in facts]
