"""The attributes, older opsets and odd inputs on which the built-in runner meets ONNX Runtime."""

from collections.abc import Iterator

import numpy as np
from case import Case
from family import Fed, Inputs, codes, f32, family, floats, i64

Cases = Iterator[Case]
AUTO_PADS = ["SAME_UPPER", "SAME_LOWER", "VALID"]
AXES = [None, 0, 1, 2, -1]
FLAG = [None, 1]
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
    binary = "Add Sub Mul Div Max Min Sum Mean Equal Less Greater LessOrEqual PRelu BitwiseXor Mod"
    yield from family(binary, [8, 18], pairs)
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
    yield from family(
        "Pad",
        [11, 19],
        [[x, i64(each), f32(2)] for each in pads] + [[x, i64([1, 2]), None, i64([-1])]],
        mode=modes,
    )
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


def products() -> Cases:
    shapes = [
        ((3,), (3,)),
        ((2, 3), (3,)),
        ((3,), (2, 3, 4)),
        ((2, 1, 5, 3), (4, 3, 2)),
        ((2, 5, 3), (3, 4)),
        ((2, 0), (0, 3)),
    ]
    yield from family(
        "MatMul",
        [13],
        [[floats(*a), each] for a, b in shapes for each in (floats(*b), Fed(floats(*b)))],
    )
    biases: list[Inputs] = [
        [floats(3, 3), b, c]
        for b in (floats(3, 3), Fed(floats(3, 3)))
        for c in (None, floats(3, 1), floats(3))
    ]
    yield from family(
        "Gemm", [13], biases, transA=FLAG, transB=FLAG, alpha=[None, 0.5], beta=[None, 0.0, 2.0]
    )
    equations = [
        "bij,bjk->bik",
        "...ij,...kj",
        "bij,bjk->",
        "bii,bjk->bk",
        "bij,bij->ji",
        "abc,dce",
    ]
    yield from family("Einsum", [12], [[floats(2, 3, 3), floats(2, 3, 3)]], equation=equations)
    for rank in (1, 2, 3):
        x, kernel = floats(2, 4, *[7, 6, 5][:rank]), [2, 3, 2][:rank]
        weights: list[Inputs] = [
            [x, floats(4, channels, *kernel), floats(4)] for channels in (1, 2, 4)
        ]
        weights += [[x, floats(4, 4, *[1] * rank)]]
        steps, pads = (
            [None, [2, 3, 1][:rank]],
            [None, [1, 0, 1, 0, 1, 1][: 2 * rank], [3, 2, 0, 8, 1, 0][: 2 * rank]],
        )
        yield from family(
            "Conv ConvTranspose",
            [11],
            weights,
            group=[None, 2, 4],
            strides=steps,
            dilations=steps,
            pads=pads,
        )
        yield from family(
            "Conv ConvTranspose",
            [7, 11],
            weights,
            group=[None, 4],
            strides=steps,
            auto_pad=[*AUTO_PADS],
        )
        yield from family(
            "ConvTranspose",
            [11],
            weights[2:3],
            strides=steps[1:],
            output_padding=[None, [1, 2, 0][:rank]],
            output_shape=[None, [13, 17, 6][:rank]],
            auto_pad=[None, "SAME_UPPER"],
        )
        pools = "MaxPool AveragePool LpPool"
        yield from family(
            pools,
            [19],
            [[x]],
            kernel_shape=[kernel],
            strides=steps,
            dilations=steps,
            pads=pads,
            ceil_mode=FLAG,
            count_include_pad=FLAG,
        )
        yield from family(
            pools,
            [7, 19],
            [[x]],
            kernel_shape=[kernel],
            strides=steps,
            auto_pad=[*AUTO_PADS],
            ceil_mode=FLAG,
            count_include_pad=FLAG,
        )
        yield from family(
            "MaxPool",
            [12],
            [[x], [codes(np.int8, *x.shape)]],
            2,
            kernel_shape=[kernel],
            pads=pads,
            storage_order=FLAG,
        )


def sampling() -> Cases:
    x, none = floats(1, 2, 5, 6), f32([])
    scales = [f32([1, 1, *each]) for each in ((2, 3), (1.5, 2.6), (0.6, 0.5), (1, 2))]
    yield from family("Upsample", [7], [[x]], scales=[[1.0, 1.0, 2.0, 1.5]], mode=[None, "linear"])
    yield from family(
        "Upsample Resize", [9, 10], [[x, each] for each in scales], mode=[None, "linear"]
    )
    targets: list[Inputs] = [[x, none, each] for each in scales]
    targets += [[x, none, none, i64([1, 2, *each])] for each in ((9, 4), (1, 12))]
    transforms = [None, "asymmetric", "align_corners", "pytorch_half_pixel", "tf_half_pixel_for_nn"]
    yield from family(
        "Resize",
        [11],
        targets,
        coordinate_transformation_mode=transforms,
        nearest_mode=[None, "floor", "ceil", "round_prefer_ceil"],
    )
    yield from family(
        "Resize",
        [11],
        targets,
        coordinate_transformation_mode=transforms[:4],
        mode=["linear", "cubic"],
        exclude_outside=FLAG,
        cubic_coeff_a=[None, -0.5],
    )
    yield from family(
        "Resize",
        [19],
        [[x, None, None, i64([3, 4])]],
        axes=[[2, 3]],
        mode=["linear", "cubic"],
        antialias=FLAG,
        keep_aspect_ratio_policy=[None, "not_larger"],
        coordinate_transformation_mode=[None, "half_pixel_symmetric"],
    )
    crop: Inputs = [x, f32([0, 0, 0.2, -0.1, 1, 1, 0.7, 1.3]), None, i64([1, 2, 4, 7])]
    yield from family(
        "Resize",
        [13],
        [crop],
        mode=[None, "linear"],
        coordinate_transformation_mode=["tf_crop_and_resize"],
        extrapolation_value=[9.0],
    )
    yield from family(
        "GridSample",
        [16, 20],
        [[x, floats(1, 3, 4, 2)]],
        mode=[None, "bilinear", "nearest"],
        align_corners=FLAG,
    )
    boxes: Inputs = [abs(floats(2, 12, 4)), floats(2, 3, 12), i64([4]), f32([0.2]), f32([-0.5])]
    yield from family(
        "NonMaxSuppression", [11], [boxes, boxes[:3], boxes[:2]], center_point_box=FLAG
    )


def recurrent() -> Cases:
    for operator, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        for direction, ways in (("forward", 1), ("reverse", 1), ("bidirectional", 2)):
            rows, state = gates * 3, floats(ways, 2, 3)
            base: Inputs = [floats(4, 2, 5), floats(ways, rows, 5), floats(ways, rows, 3)]
            extras = [state, floats(ways, 9)] if operator == "LSTM" else []
            inputs = [base, [*base, floats(ways, 2 * rows), None, state, *extras[:1]]]
            inputs += [[*base, floats(ways, 2 * rows), np.array([4, 2], np.int32), state, *extras]]
            yield from family(
                operator,
                [7, 14],
                inputs,
                3 if extras else 2,
                hidden_size=[3],
                direction=[direction],
                linear_before_reset=FLAG,
                input_forget=FLAG,
                clip=[None, 0.7],
            )


def quantized() -> Cases:
    x, scale = floats(2, 4, 6) * 50, f32(0.5)
    for kind in (np.uint8, np.int8, np.uint16, np.int16):
        for scales in (scale, abs(floats(4)), abs(floats(6)), abs(floats(2, 4, 2))):
            zero = codes(kind, *scales.shape)
            ties = np.round(x * 4) / 4
            yield from family(
                "QuantizeLinear",
                [10, 13, 21],
                [[ties, scales, zero], [x, scales]],
                axis=[None, -1],
                block_size=[None, 4],
            )
            yield from family(
                "DequantizeLinear",
                [10, 13, 21],
                [[codes(kind, *x.shape), scales, zero]],
                axis=[None, -1],
                block_size=[None, 4],
            )
    yield from family(
        "DequantizeLinear",
        [13, 19],
        [[codes(np.int32, 4), abs(floats(4))], [codes(np.int8, 4), scale.astype(np.float16)]],
        axis=[0],
    )
    yield from family("DynamicQuantizeLinear", [11], [[x], [abs(x)], [-abs(x)], [x * 0]], 3)
    # Unsigned weights, on which ONNX Runtime does not saturate.
    for a, b in (((2, 5, 33), (33, 4)), ((1, 33), (33, 4)), ((2, 5, 7), (2, 7, 4))):
        left, right, zero = codes(np.uint8, *a), codes(np.uint8, *b), codes(np.uint8)
        yield from family(
            "MatMulInteger",
            [10],
            [
                [left, right],
                [left, Fed(right), zero, zero],
                [left, right, zero, codes(np.uint8, 4)],
            ],
        )
        yield from family(
            "QLinearMatMul", [10], [[left, scale, zero, right, scale, zero, f32(512), zero]]
        )
    for channels, group in ((4, 1), (1, 4), (32, 1), (32, 2)):
        image, w, zero = (
            codes(np.uint8, 2, channels * group, 5, 4),
            codes(np.uint8, 4, channels, 3, 3),
            codes(np.uint8),
        )
        linear: Inputs = [
            image,
            scale,
            zero,
            w,
            f32([1, 2, 4, 0.5]),
            zero,
            f32(4096),
            zero,
            codes(np.int16, 4).astype(np.int32),
        ]
        yield from family(
            "ConvInteger QLinearConv",
            [10],
            [[image, w], [image, w, zero, zero], linear],
            group=[group],
            pads=[None, [1, 0, 1, 2]],
            strides=[None, [2, 1]],
        )
    for bits in (4, 8):
        blocks: Inputs = [floats(2, 3, 80), codes(np.uint8, 5, 3, 4 * bits), floats(15) / 2**bits]
        inputs = [
            blocks,
            [*blocks, codes(np.uint8, 5 * ((3 * bits + 7) // 8)), None, floats(5)],
            [*blocks, floats(15)],
        ]
        yield from family(
            "com.microsoft:MatMulNBits",
            [21],
            inputs,
            K=[80],
            N=[5],
            bits=[bits],
            block_size=[32],
            accuracy_level=[None, 4],
        )
        table: Inputs = [codes(np.uint8, 6, 8 * bits), i64([[5, 0, -1]]), floats(6, 2)]
        yield from family(
            "com.microsoft:GatherBlockQuantized",
            [21],
            [table, [*table, codes(np.uint8, 6, bits // 4)]],
            bits=[bits],
            block_size=[32],
        )


def variant_cases() -> Cases:
    for group in (elementwise, along_axes, movement, products, sampling, recurrent, quantized):
        yield from group()
