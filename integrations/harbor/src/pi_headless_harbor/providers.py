"""Harbor's names for providers and their variables, as pi knows them."""

from collections.abc import Callable
from dataclasses import dataclass

from harbor.agents.agent_auth_resolution import PROVIDERS, ResolvedModelConnection, provider_aliases

from pi_headless_harbor.engines import OLDER

type GetEnv = Callable[..., str | None]

# Where the two differ.
PI_NAMES = {
    "cloudflare": "cloudflare-workers-ai",
    "fireworks_ai": "fireworks",
    "gemini": "google",
    "kimi": "kimi-coding",
    "moonshot": "moonshotai",
    "nvidia_nim": "nvidia",
    "openai-responses": "openai",
    "vercel_ai_gateway": "vercel-ai-gateway",
    "vertex_ai": "google-vertex",
}
OLDER_PI_NAMES = PI_NAMES | {"azure": "azure-openai-responses"}

# The one variable that pi reads a key from, where Harbor takes others too.
KEY_VARIABLES = {
    "azure": "AZURE_OPENAI_API_KEY",
    "fireworks_ai": "FIREWORKS_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "github-copilot": "COPILOT_GITHUB_TOKEN",
    "huggingface": "HF_TOKEN",
    "kimi": "KIMI_API_KEY",
    "meta": "META_API_KEY",
    "nvidia_nim": "NVIDIA_API_KEY",
    "together": "TOGETHER_API_KEY",
    "vercel_ai_gateway": "AI_GATEWAY_API_KEY",
    "vertex_ai": "GOOGLE_CLOUD_API_KEY",
}

# Further variables that pi reads, each with Harbor's other names for it.
SETTINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "amazon-bedrock": {"AWS_REGION": ("AWS_REGION_NAME",), "AWS_PROFILE": ("AWS_PROFILE_NAME",)},
    "anthropic": {"ANTHROPIC_OAUTH_TOKEN": ()},
    "azure": {
        "AZURE_OPENAI_BASE_URL": tuple(PROVIDERS["azure"].base_url_candidate_names),
        "AZURE_OPENAI_RESOURCE_NAME": ("AZURE_RESOURCE_NAME",),
        "AZURE_OPENAI_DEPLOYMENT_NAME_MAP": (),
    },
    "cloudflare": {"CLOUDFLARE_ACCOUNT_ID": ()},
    "vertex_ai": {"GOOGLE_CLOUD_PROJECT": ("VERTEXAI_PROJECT",), "GOOGLE_CLOUD_LOCATION": ("VERTEXAI_LOCATION",)},
}

# Harbor lists it as Vertex AI's key.
NOT_A_KEY = "VERTEXAI_PROJECT"


@dataclass(frozen=True)
class HostedModel:
    provider: str | None
    id: str
    env: dict[str, str]


def hosted_model(
    connection: ResolvedModelConnection, engine: str, get_env: GetEnv, key_name: str | None
) -> HostedModel:
    """A model that pi reaches through a provider of its own. `key_name` is the value of --api-key-name."""
    provider, model_id = _provider_and_id(connection)
    if provider not in PROVIDERS:
        return HostedModel(provider, model_id, dict(connection.env))

    access = PROVIDERS[provider]
    sources: dict[str, tuple[str, ...]] = {name: (name,) for name in access.extra_env_names}
    sources |= {name: (name, *others) for name, others in SETTINGS.get(provider, {}).items()}
    # Harbor's own choice falls back on OPENAI_API_KEY, which must not go to another vendor.
    if key_names := access.api_key_candidate_names:
        variable = KEY_VARIABLES.get(provider, key_names[0])
        sources[variable] = (key_name,) if key_name else (*(name for name in key_names if name != NOT_A_KEY), variable)
    env = {name: value for name, names in sources.items() if (value := get_env(*names))}
    return HostedModel((OLDER_PI_NAMES if engine == OLDER else PI_NAMES).get(provider, provider), model_id, env)


def _provider_and_id(connection: ResolvedModelConnection) -> tuple[str | None, str]:
    """Harbor parses a name with LiteLLM, which lacks some providers of Harbor's table, such as `google` and `kimi`."""
    model_id = connection.model_id or ""
    prefix, _, rest = model_id.partition("/")
    provider = provider_aliases().get(prefix, prefix)
    if connection.provider is None and rest and provider in PROVIDERS:
        return provider, rest
    return connection.provider, model_id
