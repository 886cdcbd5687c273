"""llm-compressor's GPTQ at our size: `compressor.py CHECKPOINT TEXT OUTPUT WINDOW default|tuned`.

It runs in an environment of its own.
"""

import sys
from pathlib import Path

from datasets import Dataset
from llmcompressor import oneshot
from llmcompressor.modifiers.quantization import GPTQModifier
from transformers import AutoModelForCausalLM, AutoTokenizer

WEIGHTS = {"num_bits": 4, "type": "int", "symmetric": True, "strategy": "group", "group_size": 32}


def main(source: str, text: str, output: str, length: int, recipe: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(source, dtype="auto")
    tokenizer = AutoTokenizer.from_pretrained(source)
    ids = tokenizer(Path(text).read_text()).input_ids
    windows = [ids[at : at + length] for at in range(0, len(ids) - length + 1, length)]
    dataset = Dataset.from_dict(
        {"input_ids": windows, "attention_mask": [[1] * length] * len(windows)}
    )
    # Tuned, it searches for its scales, and trusts its few tokens less.
    weights = WEIGHTS | {"observer": "mse"} if recipe == "tuned" else WEIGHTS
    damping = {"dampening_frac": 0.1} if recipe == "tuned" else {}
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    oneshot(
        model=model,
        processor=tokenizer,
        dataset=dataset,
        recipe=GPTQModifier(config_groups=groups, ignore=["lm_head"], **damping),
        max_seq_length=length,
        num_calibration_samples=len(windows),
    )
    model.save_pretrained(output, save_compressed=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), sys.argv[5])
