"""Walks Harbor's table of providers. --list-models says whether pi can use what the adapter hands it."""

import subprocess

import pytest
from harbor.agents.agent_auth_resolution import PROVIDERS, provider_aliases
from jobs import BUILT, KEY, NODE, from_typescript
from pi_headless_harbor import PiHeadless
from pi_headless_harbor.engines import NEWER, OLDER
from pi_headless_harbor.providers import hosted_model

# No provider of pi's serves these. A new entry in Harbor's table fails the walk until it is mapped or listed here.
NOT_IN_PI = {
    *("ai21", "aleph_alpha", "anyscale", "codestral", "cohere", "dashscope", "databricks", "datarobot", "deepinfra"),
    *("doubao", "featherless_ai", "infinity", "llama", "nebius", "nlp_cloud", "novita", "ollama", "ovhcloud", "palm"),
    *("perplexity", "replicate", "sagemaker", "sambanova", "tetrate", "volcengine", "voyage", "writer"),
}
NOT_IN_OLDER_PI = {"baseten", "meta", "nvidia", "nvidia_nim", "together"}

# What a provider needs besides its key. Harbor's "key" for Vertex AI is the project.
ALSO_NEEDED = {
    "cloudflare": {"CLOUDFLARE_ACCOUNT_ID": "account"},
    "vertex_ai": {"VERTEXAI_LOCATION": "us-east5", "GOOGLE_APPLICATION_CREDENTIALS": __file__},
}
# LiteLLM logs in to GitHub as soon as it parses a name that starts this way.
ALIASES = {alias: name for alias, name in provider_aliases().items() if alias != "github_copilot"}


@pytest.fixture(autouse=True)
def no_keys_of_the_host(monkeypatch):
    for access in PROVIDERS.values():
        for name in (*access.api_key_candidate_names, *access.base_url_candidate_names, *access.extra_env_names):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture
def handed_over(tmp_path):
    def resolve(model_name, env, engine=NEWER, key_name=None):
        agent = PiHeadless(logs_dir=tmp_path, model_name=model_name, extra_env=env)
        return hosted_model(agent.model_connection, engine, agent._get_env, key_name)

    return resolve


def usable_providers(engine, env, home):
    command = [NODE, BUILT, "--engine", engine, "--offline", "--list-models"]
    listing = subprocess.check_output(command, env={"HOME": home, **env}, cwd=home, text=True)
    return {line.split()[0] for line in listing.splitlines()[1:] if line}


@pytest.mark.parametrize("engine", [OLDER, NEWER])
def test_every_key_of_every_provider_reaches_a_provider_of_pis(handed_over, tmp_path, engine):
    left_out = NOT_IN_PI | (NOT_IN_OLDER_PI if engine == OLDER else set())
    models, env = {}, {}
    for name in PROVIDERS.keys() - left_out:
        more = ALSO_NEEDED.get(name, {})
        by_key = [
            handed_over(f"{name}/some-model", {key: KEY, **more}, engine)
            for key in PROVIDERS[name].api_key_candidate_names
        ]
        assert by_key == [by_key[0]] * len(by_key), name
        assert (by_key[0].id, KEY in by_key[0].env.values()) == ("some-model", True), name
        models[name] = by_key[0].provider
        env |= more | by_key[0].env

    usable = usable_providers(engine, env, tmp_path)

    assert {name: provider for name, provider in models.items() if provider not in usable} == {}
    assert usable_providers(engine, {}, tmp_path).isdisjoint(models.values())


def test_the_providers_that_are_left_out_are_not_pis():
    catalogue = "node_modules/@earendil-works/pi-ai/dist/models.generated.js"

    assert NOT_IN_PI.isdisjoint(from_typescript(catalogue, "Object.keys(it.MODELS)"))


@pytest.mark.parametrize(("alias", "name"), ALIASES.items())
def test_an_alias_is_its_provider(handed_over, alias, name):
    env = dict.fromkeys(PROVIDERS[name].api_key_candidate_names, KEY)

    assert handed_over(f"{alias}/some-model", env) == handed_over(f"{name}/some-model", env)


@pytest.mark.parametrize("name", sorted(PROVIDERS.keys() - {"openai", "openai-responses"}))
def test_openais_key_goes_to_no_other_vendor(handed_over, name):
    assert KEY not in handed_over(f"{name}/some-model", {"OPENAI_API_KEY": KEY}).env.values()


def test_a_key_that_is_chosen_by_name_wins(handed_over):
    env = {"GOOGLE_API_KEY": "other", "TEAM_KEY": KEY}

    assert handed_over("gemini/some-model", env, key_name="TEAM_KEY").env == {"GEMINI_API_KEY": KEY}
