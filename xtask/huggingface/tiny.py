"""Makes a tiny random model of a family of transformers, from its default configuration."""

import re
from typing import Any, NamedTuple

import torch
import transformers
from transformers.models.auto import modeling_auto

Settings = dict[str, Any]
Limits = list[tuple[str, int | None]]

MOST_PARAMETERS = 40_000_000
WORDS = 256
# A family's model is that of the first of these tasks that it has: the more heads, the more names.
TASKS = [
    "IMAGE_TEXT_TO_TEXT",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "SPEECH_SEQ_2_SEQ",
    "MASKED_LM",
    "CAUSAL_LM",
    "OBJECT_DETECTION",
    "IMAGE_CLASSIFICATION",
]
LAYERS = r"(^|_)(n_?layers?|layers|depth|num_blocks)$"
# The most for each integer setting, by the first pattern in its name. None leaves it alone.
COUNTS: Limits = [
    (r"index_top", None),
    (r"kv_shared_layers|nextn|mtp", 0),
    (r"first_k_dense|dense_layers|n_group$|topk_group", 1),
    (r"per_tok|top_?k|moe_k", 2),
    (r"experts?$|experts_", 4),
    (r"vocab|n_words", WORDS),
    (r"max_.*position|n_positions", 128),
]
DEPTHS: Limits = [(r"^depths$", 1)]
WIDTHS: Limits = [
    (LAYERS, None),
    (r"image|patch|window|chunk|kernel|crop|input_size|mel|num_channels|ratio|token|length", None),
    (r"head_(dim|size)|d_kv|d_head|kv_channels|rotary_dim", 32),
    (r"mamba_n(um)?_heads", 4),
    (r"heads?$|n_groups$", 2),
    (r"intermediate|ffn|d_ff|inner|mlp", 96),
    (r"size|dim|width|channels|^d_|embd|rank|hidden|filters|features", 64),
]
HEADS_AS_THEY_ARE: Limits = [(r"head_dim", None)]
# Settings that some families leave to the checkpoint, and cannot do without.
UNSET: Settings = {
    "head_dim": 32,
    "num_key_value_heads": 2,
    "vocab_size": WORDS,
    "n_routed_experts": 4,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "prediction_length": 4,
    "vocabulary_map": {"<image>": 1},
}
# The families of the parts, for those that have no default ones.
PARTS: dict[str, dict[str, str]] = {
    "encoder-decoder": {"encoder": "bert", "decoder": "bert"},
    "speech-encoder-decoder": {"encoder": "wav2vec2", "decoder": "bert"},
    "vision-encoder-decoder": {"encoder": "vit", "decoder": "trocr"},
    "vision-text-dual-encoder": {"vision_config": "vit", "text_config": "bert"},
}
# What the patterns get wrong.
FIXES: dict[str, Settings] = {
    "falcon_h1": {"mamba_d_ssm": 128, "mamba_d_head": 32},
    "lfm2_moe": {"num_hidden_layers": 2, "layer_types": ["conv", "full_attention"]},
    "mamba2": {"num_heads": 4},
    "mimi": {"upsample_groups": 64},
}


class Attempt(NamedTuple):
    limits: Limits
    drops_layers: bool
    fills_unset: bool


# From the smallest model to the most faithful.
ATTEMPTS = [
    Attempt(COUNTS + DEPTHS + WIDTHS, drops_layers=True, fills_unset=False),
    Attempt(COUNTS + DEPTHS + WIDTHS, drops_layers=True, fills_unset=True),
    Attempt(HEADS_AS_THEY_ARE + COUNTS + WIDTHS, drops_layers=True, fills_unset=False),
    Attempt(COUNTS + WIDTHS, drops_layers=False, fills_unset=False),
    Attempt(HEADS_AS_THEY_ARE + COUNTS + WIDTHS, drops_layers=False, fills_unset=True),
    Attempt(COUNTS + DEPTHS, drops_layers=True, fills_unset=False),
    Attempt([], drops_layers=False, fills_unset=False),
]


def families() -> list[str]:
    return sorted(name for name in transformers.CONFIG_MAPPING if model_class(name))


def model_class(family: str) -> str | None:
    tables = [getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES") for task in TASKS]
    others = [
        table
        for name, table in vars(modeling_auto).items()
        if name.startswith("MODEL_FOR_") and name.endswith("_NAMES")
    ]
    for table in [*tables, modeling_auto.MODEL_MAPPING_NAMES, *others]:
        if family in table:
            names = table[family]
            return names if isinstance(names, str) else names[0]
    return None


def shrunk(name: Any, value: Any, attempt: Attempt) -> Any:
    if isinstance(value, dict):
        small = {key: shrunk(key, each, attempt) for key, each in value.items()}
        return with_few_layers(small) if attempt.drops_layers else small
    if isinstance(value, list | tuple):
        return [shrunk(name, each, attempt) for each in value]
    if value is None and attempt.fills_unset:
        return UNSET.get(name)
    if type(value) is not int or not isinstance(name, str) or not attempt.limits:
        return value
    if re.search(r"_(id|ids|index|idx)$|token$", name):
        return value if value < WORDS else WORDS // 2 + value % (WORDS // 2)
    most = next((most for pattern, most in attempt.limits if re.search(pattern, name)), None)
    return value if most is None else min(value, most)


def with_few_layers(settings: Settings) -> Settings:
    """The first, the last, and one of each kind that the lists with an entry a layer tell."""
    few = dict(settings)
    for name, layers in settings.items():
        if type(layers) is not int or not re.search(LAYERS, str(name)) or layers <= 2:
            continue
        # A short list of that length may be anything.
        lists = [key for key, each in few.items() if type(each) is list and len(each) == layers > 4]
        kinds = [str([few[key][layer] for key in lists]) for layer in range(layers)]
        kept = sorted({0, layers - 1, *sorted({kinds.index(kind) for kind in kinds})[:4]})
        few |= {name: len(kept)} | {key: [few[key][layer] for layer in kept] for key in lists}
    return few


def defaults(family: str) -> Settings:
    parts = {key: defaults(part) for key, part in PARTS.get(family, {}).items()}
    return parts or transformers.CONFIG_MAPPING[family]().to_dict()


def build(family: str, attempt: Attempt) -> transformers.PreTrainedModel:
    kind = getattr(transformers, model_class(family) or "")
    settings = shrunk(family, defaults(family), attempt) | FIXES.get(family, {})
    config = transformers.CONFIG_MAPPING[family].from_dict(settings)
    with torch.device("meta"):
        size = kind(config).num_parameters()
    if size > MOST_PARAMETERS:
        raise ValueError(f"it keeps {size} parameters")
    torch.manual_seed(0)
    return with_noise(kind(config).float().eval())


def make(family: str) -> transformers.PreTrainedModel:
    """If no attempt succeeds, raises what the first one raised."""
    problems = []
    for attempt in ATTEMPTS:
        try:
            return build(family, attempt)
        except Exception as problem:
            problems.append(problem)
    raise problems[0]


def with_noise(model: transformers.PreTrainedModel) -> transformers.PreTrainedModel:
    """A matrix that starts as a constant, or unset, would hide a mix-up."""
    for weight in model.parameters():
        if weight.ndim >= 2 and weight.numel() > 1 and not 1e-8 < weight.std() < 1e3:
            torch.nn.init.normal_(weight, std=0.02)
    return model
