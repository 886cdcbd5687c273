"""The variants of operators that have weights, windows or grids."""

import numpy as np
from family import FLAG, Cases, Fed, Inputs, codes, f32, family, floats, i64

AUTO_PADS = ["SAME_UPPER", "SAME_LOWER", "VALID"]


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
            auto_pad=AUTO_PADS,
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
            auto_pad=AUTO_PADS,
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
