"""Usage: convert.py 135M|granite DOWNLOAD_FOLDER OUT. Writes that model as an 8-bit GGUF, without torch."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  Gives numpy the bfloat16 type in which the weights are stored.
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

# The repository, then llama.cpp's names for the architecture and for the rule that splits text into words.
MODELS = {
    "135M": ("HuggingFaceTB/SmolLM2-135M-Instruct", "llama", "smollm"),
    "granite": ("ibm-granite/granite-4.0-350m", "granite", "dbrx"),
}
# SmolLM2 is too weak to choose its calls. As in Qwen, a call opens with a single token, so that logit_bias can force
# one. It takes the place of an unused one.
CALL_TOKEN = "<tool_call>"
UNUSED_TOKEN = "<repo_name>"


def add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_granite_scales(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict, tokenizer: dict, forced: bool) -> None:
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for token in added:
        types[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    if forced:
        tokens[vocabulary[UNUSED_TOKEN]] = CALL_TOKEN
        types[vocabulary[UNUSED_TOKEN]] = gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def pair_rotary_rows(weight: np.ndarray, head_size: int) -> np.ndarray:
    """Transformers rotates row i of a head with row i + head_size / 2; llama.cpp rotates neighbours."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return weight.reshape(-1, head_size, weight.shape[1])[:, order].reshape(weight.shape)


def with_llama_names(weights: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Granite keeps a layer's gate and up projections in one matrix."""
    for name, weight in weights.items():
        if "shared_mlp.input_linear" in name:
            for part, half in zip(("mlp.gate_proj", "mlp.up_proj"), np.split(weight, 2), strict=True):
                yield name.replace("shared_mlp.input_linear", part), half
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), weight


def add_weights(writer: gguf.GGUFWriter, config: dict, weights: dict[str, np.ndarray]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    kind = gguf.GGMLQuantizationType.Q8_0
    for source, stored in with_llama_names(weights):
        name = names.get_name(source, try_suffixes=(".weight",))
        weight = stored.astype(np.float32)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weight = pair_rotary_rows(weight, config["hidden_size"] // config["num_attention_heads"])
        if weight.ndim == 1:
            writer.add_tensor(name, weight)
        else:
            writer.add_tensor(name, gguf.quantize(weight, kind), raw_dtype=kind)


def convert(name: str, downloads: str, out: str) -> None:
    model, architecture, word_rule = MODELS[name]
    is_granite = architecture == "granite"

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(model, file, local_dir=Path(downloads, name)))

    config = json.loads(fetch("config.json").read_bytes())
    writer = gguf.GGUFWriter(out, architecture)
    writer.add_name(model)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    add_shape(writer, config)
    if is_granite:
        add_granite_scales(writer, config)
    add_tokenizer(writer, config, json.loads(fetch("tokenizer.json").read_bytes()), forced=not is_granite)
    writer.add_tokenizer_pre(word_rule)
    template = fetch("chat_template.jinja") if is_granite else Path(__file__).with_name("chat-template.jinja")
    writer.add_chat_template(template.read_text(encoding="utf-8"))
    add_weights(writer, config, load_file(fetch("model.safetensors")))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*sys.argv[1:])
