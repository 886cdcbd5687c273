"""The operators that ONNX Runtime's optimizer, quantizer and model builder write."""

from typing import Any

import numpy as np
from case import Array
from family import FLAG, Cases, Fed, Inputs, codes, f32, family, floats


def i32(values: Any) -> Array:
    return np.array(values, np.int32)


def fused(operators: str, inputs: list[Inputs], outputs: int = 1, **choices: list[Any]) -> Cases:
    names = " ".join(f"com.microsoft:{operator}" for operator in operators.split())
    return family(names, [17], inputs, outputs, **choices)


def masks(keys: int) -> list[Array | None]:
    """For 2 samples of 3 queries: none, lengths, ends and starts, by key, and by query and key."""
    by_key = i32(np.arange(keys) != [[1], [2]])
    by_both = i32(np.arange(keys) != np.arange(6).reshape(2, 3, 1))
    return [None, i32([keys, 2]), i32([keys, 2, 1, 0]), by_key, by_both]


def attention() -> Cases:
    x, past = floats(2, 3, 8), floats(2, 2, 2, 4, 4)
    layer: Inputs = [x, floats(8, 24) / 3, floats(24)]
    choices: dict[str, Any] = {"num_heads": [2], "unidirectional": FLAG, "scale": [None, 0.3]}
    plain: list[Inputs] = [[*layer, mask] for mask in masks(3)]
    plain += [[*layer, None, None, floats(*batch, 3, 3)] for batch in ((2, 2), (1, 2), (2, 1))]
    yield from fused("Attention", plain, mask_filter_value=[None, -1e30], **choices)
    yield from fused("Attention", [[*layer, mask, past] for mask in masks(7)], 2, **choices)
    uneven: list[Inputs] = [[x, Fed(floats(8, 20)), floats(20)]]
    yield from fused("Attention", uneven, qkv_hidden_sizes=[[4, 4, 12]], **choices)
    # Seven bits, so that ONNX Runtime's products do not saturate on any CPU.
    for weights in (codes(np.uint8, 8, 24), codes(np.int8, 8, 24) // 2):
        for scales in (f32(0.01), abs(floats(24)) / 100):
            zeros = codes(weights.dtype.type, *scales.shape) // weights.dtype.type(2)
            start: Inputs = [codes(np.uint8, 2, 3, 8), weights, floats(24), f32(0.005), scales]
            ends: Inputs = [np.array(120, np.uint8), np.asarray(zeros)]
            yield from fused("QAttention", [[*start, m, *ends] for m in masks(3)], **choices)
            yield from fused("QAttention", [[*start, None, *ends, past]], 2, **choices)

    own: Inputs = [x, floats(2, 3, 8), floats(2, 3, 8), floats(24)]
    other: list[Inputs] = [[x, floats(2, 5, 8), floats(2, 5, 12), None, m] for m in masks(5)]
    split: Inputs = [x, floats(2, 2, 5, 4), floats(2, 2, 5, 4), floats(24)]
    yield from fused("MultiHeadAttention", [[*own, mask] for mask in masks(3)], **choices)
    yield from fused("MultiHeadAttention", [*other, split], **choices)
    cached: Inputs = [*own, None, floats(1, 2, 3, 7), past[0], past[1]]
    yield from fused("MultiHeadAttention", [cached], 3, **choices)


def grouped_queries() -> Cases:
    angles = floats(16, 8)
    for new, old in ((3, 0), (1, 4), (3, 4)):
        cache: Inputs = [floats(1, 2, old, 16), floats(1, 2, old, 16)]
        rest: Inputs = [
            *cache,
            i32([new + old - 1]),
            i32(new + old),
            np.cos(angles),
            np.sin(angles),
        ]
        apart: Inputs = [floats(1, new, 64), floats(1, new, 32), floats(1, new, 32), *rest]
        yield from fused(
            "GroupQueryAttention",
            [apart, [floats(1, new, 128), None, None, *rest]],
            3,
            num_heads=[4],
            kv_num_heads=[2],
            do_rotary=FLAG,
            rotary_interleaved=[None, 1],
            local_window_size=[None, -1, 2],
            softcap=[None, 0.0, 2.0],
        )
    tables: Inputs = [np.cos(angles), np.sin(angles)]
    turned: list[Inputs] = [
        [x, np.array(positions, np.int64), *tables]
        for x in (floats(2, 3, 32), floats(2, 2, 3, 16))
        for positions in ([4], [[0, 1, 2], [5, 5, 9]])
    ]
    yield from fused("RotaryEmbedding", turned, interleaved=FLAG, num_heads=[None, 0, 2])


def norms() -> Cases:
    x, gamma, beta, epsilon = floats(2, 3, 8), floats(8), floats(8), [None, 1e-2]
    sums: list[Inputs] = [[x, skip, gamma] for skip in (floats(2, 3, 8), floats(1, 3, 8))]
    sums += [[*sums[0], beta], [*sums[0], beta, floats(8)]]
    yield from fused(
        "SkipLayerNormalization SkipSimplifiedLayerNormalization", sums, epsilon=epsilon
    )
    yield from family("SimplifiedLayerNormalization", [17], [[x, gamma]], epsilon=epsilon)
    yield from fused("BiasGelu FastGelu", [[x * 3, beta]])
    yield from fused("FastGelu Gelu QuickGelu", [[x * 3]])
    ids, segments, mask = (
        i32([[4, 0, 2], [1, 1, 3]]),
        i32([[0, 0, 1]] * 2),
        i32([[1, 1, 0], [1] * 3]),
    )
    words, places, kinds = floats(5, 8), floats(6, 8), floats(2, 8)
    embeddings: list[Inputs] = [
        [ids, segments, words, places, kinds, gamma, beta, mask],
        [ids, None, words, places, None, gamma, beta],
        [ids, segments, words, places, kinds, gamma, beta, mask, i32([[5, 3, 1]])],
    ]
    for outputs in (2, 3):
        yield from fused("EmbedLayerNormalization", embeddings, outputs, epsilon=epsilon)


def integer_layers() -> Cases:
    for kind in (np.uint8, np.int8):
        for shape in ((), (5,)):
            b, scale = codes(kind, 6, 5) // kind(2), np.asarray(abs(floats(*shape)) / 100)
            zero, a = np.asarray(codes(kind, *shape) // kind(2)), codes(np.uint8, 2, 3, 6)
            dynamic: Inputs = [floats(2, 3, 6), b, scale]
            yield from fused("DynamicQuantizeMatMul", [dynamic, [*dynamic, zero, floats(5)]])
            fixed: Inputs = [a, b, f32(0.1), scale]
            zeros: Inputs = [np.array(9, np.uint8), zero, floats(5)]
            yield from fused("MatMulIntegerToFloat", [fixed, [*fixed, *zeros]])
        for direction, ways in (("forward", 1), ("reverse", 1), ("bidirectional", 2)):
            for each in ((ways,), (ways, 12)):
                w, r = (codes(kind, ways, rows, 12) // kind(2) for rows in (5, 3))
                grid: Inputs = [abs(floats(*each)) / 100, np.full(each, 64 * (w.min() >= 0), kind)]
                state: Inputs = [floats(ways, 2, 3), floats(ways, 2, 3), None]
                inputs: Inputs = [floats(4, 2, 5), w, r, floats(ways, 24), None, *state, *grid * 2]
                yield from fused(
                    "DynamicQuantizeLSTM", [inputs], 3, hidden_size=[3], direction=[direction]
                )
    square: list[Inputs] = [[floats(2, 4, 4), floats(4, 4)], [floats(4, 4), Fed(floats(3, 4, 4))]]
    yield from fused("FusedMatMul", square, alpha=[None, 0.5], transA=FLAG, transB=FLAG)


def fused_operators() -> Cases:
    for group in (attention, grouped_queries, norms, integer_layers):
        yield from group()
