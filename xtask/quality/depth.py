"""Calibrates made-up models with the blocks of Llama 3 8B, to see what depth costs."""

import tempfile
from pathlib import Path

import gguf
import measure
import numpy as np
import texts
from options import Options
from report import Report

WIDTH, INNER, HEADS, KEY_HEADS = 4096, 14336, 32, 8
DEPTHS, REAL_DEPTH = (1, 2), 32
# Bytes are tokens here.
TOKENS = 8192
MOST_MEMORY_GROWTH = 1.05


def write_model(path: Path, blocks: int) -> None:
    writer, rng = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    writer.add_block_count(blocks)
    writer.add_context_length(texts.WINDOW)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", *(f"<0x{byte:02X}>" for byte in range(256)), "\u2581"])
    keys = WIDTH * KEY_HEADS // HEADS
    in_block = {
        "attn_norm": (WIDTH,),
        "attn_q": (WIDTH, WIDTH),
        "attn_k": (keys, WIDTH),
        "attn_v": (keys, WIDTH),
        "attn_output": (WIDTH, WIDTH),
        "ffn_norm": (WIDTH,),
        "ffn_gate": (INNER, WIDTH),
        "ffn_up": (INNER, WIDTH),
        "ffn_down": (WIDTH, INNER),
    }
    shapes = {f"blk.{n}.{name}": shape for n in range(blocks) for name, shape in in_block.items()}
    for name, shape in (shapes | {"token_embd": (259, WIDTH), "output_norm": (WIDTH,)}).items():
        drawn = rng.standard_normal(shape, dtype="f4")
        values = np.exp(drawn / 2) if len(shape) == 1 else (drawn / shape[-1] ** 0.5).astype("f2")
        writer.add_tensor(f"{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run(options: Options, report: Report) -> None:
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        model, text = Path(scratch, "f16.gguf"), Path(scratch, "text.txt")
        text.write_bytes(texts.news().encode("ascii", "ignore")[:TOKENS])
        for blocks in DEPTHS:
            write_model(model, blocks)
            flags = ["--data", text, "--weights", "q4_k_m", "-o", Path(scratch, "out.gguf")]
            runs.append(measure.run(options.qcalib, "quantize", model, *flags, *options.extra))
    rows = [
        [str(n), f"{r.cpu_seconds:.0f}", f"{r.peak_megabytes:.0f}"]
        for n, r in zip(DEPTHS, runs, strict=True)
    ]
    first, last = runs
    estimate = last.cpu_seconds / DEPTHS[-1] * REAL_DEPTH
    rows.append([f"{REAL_DEPTH}, estimated", f"{estimate:.0f}", ""])
    report.table(f"Width {WIDTH}, {TOKENS} tokens", ["blocks", "CPU s", "peak MB"], rows)
    report.require(last.peak_megabytes <= MOST_MEMORY_GROWTH * first.peak_megabytes, "memory grows")
