"""The attributes, older opsets and odd inputs on which the built-in runner meets ONNX Runtime."""

import numpy as np
from family import FLAG, Cases, Inputs, codes, f32, family, floats, i64
from fused_variants import fused_operators
from layer_variants import products, quantized, recurrent, sampling

AXES = [None, 0, 1, 2, -1]
REDUCTIONS = """ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare"""
UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu
    HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink
    Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh ThresholdedRelu"""


def elementwise() -> Cases:
    edges = f32([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-6, 20, -20, 80, -80, 1e4, -1e4])
    yield from family(UNARY, [9, 20], [[edges], [floats(2, 0)], [floats()]])
    yield from family("Celu Elu HardSigmoid LeakyRelu Selu", [12], [[edges]], alpha=[0.3, 2.0])
    yield from family("Gelu", [20], [[edges]], approximate=["tanh"])
    yield from family("Exp Relu Sigmoid Tanh Erf", [13], [[f32([np.inf, -np.inf, np.nan])]])
    wide, divisors = i64([[7, -7, 2**40], [0, -(2**35), 5]]), i64([3, -3, 2])
    pairs: list[Inputs] = [[floats(2, 1, 3), floats(4, 1)], [floats(), floats(2, 3)]]
    pairs += [[floats(2, 3), floats(1, 1, 1)], [floats(0, 3), floats(3)], [wide, divisors]]
    pairs += [[codes(kind, 9), codes(kind, 9) | 1] for kind in (np.int8, np.uint8, np.int32)]
    binary = "Add Sub Mul Div Max Min Sum Mean Equal Less Greater LessOrEqual BitwiseXor Mod"
    yield from family(binary, [8, 18], pairs)
    yield from family("PRelu", [7, 16], [[floats(2, 3, 4), floats(3, 1)], [edges, f32(0.2)]])
    yield from family("Mod", [13], pairs, fmod=[1])
    powers: list[Inputs] = [[edges, f32(power)] for power in (0, 2, 3, 0.5, -1)]
    yield from family("Pow", [7, 15], [*powers, [edges, i64(3)], [divisors, i64([2, 3, 40])]])
    yield from family("Clip", [7], [[edges]], min=[None, -1.0, 3.0], max=[None, 2.0])
    yield from family("Clip", [13], [[edges, None, f32(1)], [edges, f32(2), f32(1)]])
    yield from family("Clip", [13], [[wide, i64(-1), i64(2**33)]])
    yield from family("Cast", [9, 19], [[edges[:12]], [divisors]], to=[1, 3, 5, 6, 7, 9, 10, 11])
    yield from family("Cast", [13], [[wide], [edges > 0]], to=[1, 2, 4, 6, 9, 12])
    yield from family("Where", [16], [[floats(2, 1) > 0, wide, divisors]])
    yield from family("Dropout", [7, 10], [[edges]], ratio=[None, 0.2])
    yield from family(
        "Range", [11], [[i64(2**33), i64(0), i64(-(2**32))], [f32(0), f32(1), f32(0.3)]]
    )


def along_axes() -> Cases:
    x, ties = floats(2, 3, 4), np.round(floats(3, 4, 5))
    yield from family("Softmax LogSoftmax Hardmax", [7, 11, 13], [[x], [ties * 50]], axis=AXES)
    yield from family("Softmax", [13], [[f32([[-np.inf, 0, 1], [-3e38, -3e38, -3e38]])]])
    both: list[Inputs] = [[ties], [ties.astype(np.int32)]]
    yield from family(
        "ArgMax ArgMin", [11, 13], both, axis=AXES, keepdims=[None, 0], select_last_index=FLAG
    )
    yield from family(
        REDUCTIONS,
        [11],
        [[x * 40], [ties.astype(np.int64)]],
        axes=[None, [1], [0, -1]],
        keepdims=[None, 0],
    )
    yield from family(
        REDUCTIONS,
        [18],
        [[x], [x, i64([2, 0])], [floats(2, 0), i64([1])]],
        noop_with_empty_axes=FLAG,
    )
    yield from family(
        "CumSum", [14], [[x, i64(1)], [i64([2**40, 1]), i64(-1)]], exclusive=FLAG, reverse=FLAG
    )
    yield from family("TopK", [9], [[ties]], 2, k=[2], axis=AXES)
    yield from family(
        "TopK",
        [11],
        [[ties, i64([3])], [ties.astype(np.int64), i64([1])]],
        2,
        axis=AXES,
        largest=[None, 0],
    )
    yield from family("LpNormalization", [7], [[x], [ties * 0]], axis=AXES, p=[None, 1])
    yield from family(
        "LRN", [7], [[floats(2, 6, 3, 2) * 9]], size=[1, 3, 5], alpha=[None, 0.5], beta=[None, 0.4]
    )
    yield from family(
        "MeanVarianceNormalization", [9, 13], [[floats(2, 3, 4, 2)]], axes=[None, [2, 3]]
    )
    for outputs in (1, 3):
        norms: list[Inputs] = [
            [x, floats(4)],
            [x + 20, floats(4), floats(4)],
            [x, floats(3, 4), floats(3, 4)],
        ]
        yield from family(
            "LayerNormalization", [17], norms, outputs, axis=[None, 1], epsilon=[None, 0.1]
        )
    yield from family(
        "RMSNormalization SimplifiedLayerNormalization", [23], [[x, floats(4)]], epsilon=[None, 0.1]
    )
    for shape in ((2, 3), (2, 3, 4), (1, 3, 2, 2), (2, 3, 2, 2, 2)):
        stats: Inputs = [floats(*shape), floats(3), floats(3), floats(3), abs(floats(3))]
        yield from family(
            "BatchNormalization", [7, 9, 15], [stats], epsilon=[None, 0.1], spatial=FLAG
        )
        yield from family("InstanceNormalization", [7], [stats[:3]])
        yield from family("GlobalAveragePool GlobalMaxPool GlobalLpPool", [7], [stats[:1]])
    groups: list[Inputs] = [[floats(2, 6, 3), floats(count), floats(count)] for count in (2, 6)]
    yield from family("GroupNormalization", [18, 21], groups, num_groups=[2])


def movement() -> Cases:
    x, image, far = floats(2, 3, 4), floats(1, 8, 4, 6), 2**63 - 1
    kinds: list[Inputs] = [[x], [codes(np.int64, 2, 3, 4)], [codes(np.int8, 2, 3, 4)], [x > 0]]
    yield from family("Transpose", [13], kinds, perm=[None, [0, 2, 1], [1, 0, 2], [2, 0, 1]])
    yield from family("Flatten", [9, 13], [[x]], axis=[*AXES, 3])
    yield from family(
        "Squeeze Unsqueeze", [7, 11], [[floats(1, 3, 1)]], axes=[None, [0], [2, 0], [-1]]
    )
    yield from family(
        "Reshape", [7, 14], [[x, i64([0, -1])], [floats(0, 3), i64([3, 0])]], allowzero=FLAG
    )
    yield from family("Slice", [9], kinds, starts=[[1, -3]], ends=[[far, -1]], axes=[None, [2, 1]])
    bounds = [(0, far, 2), (-1, -far, -1), (9, 0, -2), (3, 1, 1), (-9, 9, far), (2, -9, -3)]
    yield from family(
        "Slice", [10, 13], [[x, i64([a]), i64([b]), i64([2]), i64([c])] for a, b, c in bounds]
    )
    yield from family("Split", [7, 11], [[x]], 2, axis=AXES, split=[None, [1, 3]])
    yield from family(
        "Split",
        [13, 18],
        [[floats(7)], [floats(6)], [floats(7), i64([0, 3, 4])]],
        3,
        num_outputs=[None, 3],
    )
    yield from family("Concat", [7, 13], [[x, x], [x, floats(2, 0, 4), floats(2, 1, 4)]], axis=AXES)
    yield from family(
        "Gather",
        [7, 13],
        [[*each, at] for each in kinds for at in (i64(1), i64([[0, -1]]))],
        axis=AXES,
    )
    yield from family("GatherElements", [13], [[x, i64([[[1, -1]], [[0, 1]]])]], axis=AXES)
    yield from family(
        "GatherND", [13], [[x, i64([[1], [-1]])], [x, i64([[[1, 2]], [[0, -1]]])]], batch_dims=FLAG
    )
    updates: list[Inputs] = [[x, i64([[[1, -1]], [[0, 0]]]), floats(2, 1, 2)]]
    yield from family("Scatter", [9], updates, axis=[1])
    yield from family(
        "ScatterElements", [18], updates, axis=[1, 2], reduction=["add", "mul", "max"]
    )
    yield from family(
        "ScatterND",
        [18],
        [[x, i64([[1, -1], [0, 2]]), floats(2, 4)]],
        reduction=[None, "add", "min"],
    )
    yield from family(
        "Expand Tile",
        [8, 13],
        [[floats(2, 1, 3), i64(shape)] for shape in ([1, 4, 1], [2, 2, 1, 3], [2, 0, 3])],
    )
    yield from family(
        "DepthToSpace SpaceToDepth", [7, 13], [[image]], blocksize=[2], mode=[None, "CRD"]
    )
    modes, pads = [None, "reflect", "edge", "wrap"], [[0, 1, 2, 0, 2, 1], [1, -1, 0, 0, 1, -2]]
    yield from family(
        "Pad", [7], [[x], [x.astype(np.float64)]], pads=pads, mode=modes[:3], value=[None, 1.5]
    )
    yield from family("Pad", [11, 19], [[x, i64(each), f32(2)] for each in pads], mode=modes)
    yield from family("Pad", [11, 19], [[x, i64([1, 2]), None, i64([-1])]], mode=modes)
    yield from family("Trilu", [14], [[x], [x, i64(-1)], [x > 0, i64(2)]], upper=[None, 0])
    yield from family("OneHot", [11], [[i64([[0, -1, 7]]), i64(4), f32([2, 5])]], axis=AXES)
    yield from family("EyeLike", [9], [[floats(3, 4)]], k=[None, -1, 2], dtype=[None, 7])
    yield from family("NonZero", [13], [[np.round(x)], [x > 0]])
    yield from family("Compress", [11], [[x, np.array([False, True])]], axis=AXES)
    yield from family(
        "ReverseSequence",
        [10],
        [[floats(3, 3, 2), i64([1, 3, 2])]],
        batch_axis=[0, 1],
        time_axis=[0, 1],
    )


def variant_cases() -> Cases:
    for group in (elementwise, along_axes, movement, products, sampling, recurrent, quantized):
        yield from group()
    yield from fused_operators()
