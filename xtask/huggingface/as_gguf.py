"""Converts a Llama, Mistral, Qwen2 or Qwen3 to GGUF: `as_gguf.py CHECKPOINT OUT.gguf [WIDTH]`.

A `WIDTH` adds channels and heads of zeros, so that a narrow model's rows become whole blocks.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM

Floats = NDArray[np.float32]
ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "mistral": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}


def add_rope(writer: gguf.GGUFWriter, model: Any, head_width: int) -> None:
    rope = model.config.rope_parameters
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "llama3":
        plain = rope["rope_theta"] ** (-np.arange(0, head_width, 2) / head_width)
        factors = plain / model.model.rotary_emb.inv_freq.numpy()
        writer.add_tensor("rope_freqs.weight", factors.astype("f4"))
    elif rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])


def add_tokenizer(writer: gguf.GGUFWriter, file: Path) -> None:
    """Takes SmolLM2's kind."""
    stored = json.loads(file.read_text())
    ids, added = stored["model"]["vocab"], {token["id"] for token in stored["added_tokens"]}
    merges = stored["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if i in added else kinds.NORMAL for i in range(len(ids))])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_add_bos_token(False)


def paired(values: Floats, head_width: int) -> Floats:
    """llama.cpp's Llama turns neighbours, where transformers turns the halves of a head."""
    by_half = values.reshape(-1, 2, head_width // 2, *values.shape[1:])
    return by_half.swapaxes(1, 2).reshape(values.shape)


def convert(folder: Path, output: Path, dtype: str = "f2", width: int | None = None) -> None:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    config, head_width = model.config, model.model.layers[0].self_attn.head_dim
    growth = (width or config.hidden_size) / config.hidden_size
    architecture = ARCHITECTURES[config.model_type]
    writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(round(config.hidden_size * growth))
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(round(config.num_attention_heads * growth))
    writer.add_head_count_kv(round(config.num_key_value_heads * growth))
    writer.add_key_length(head_width)
    writer.add_value_length(head_width)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps / growth)
    add_rope(writer, model, head_width)
    add_tokenizer(writer, folder / "tokenizer.json")

    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    widened = (config.hidden_size, config.num_key_value_heads * head_width)
    # A tied head is listed once, as the embedding table.
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if architecture == gguf.MODEL_ARCH.LLAMA and ("q_proj" in name or "k_proj" in name):
            values = paired(values, head_width)
        added = [round(n * growth) - n if n in widened else 0 for n in values.shape]
        values = np.pad(values, [(0, count) for count in added])
        if "norm" in name:
            values = values / growth**0.5
        stored = values.astype(dtype if values.ndim == 2 else "f4")
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")) or name, stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]), width=int(sys.argv[3]) if sys.argv[3:] else None)
