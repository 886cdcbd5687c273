//! Which kernel computes which operator.

use super::call::Call;
use super::delegate::Delegate;
use super::machine::Machine;
use super::packed::Packed;
use super::value::Value;
use super::{
    arithmetic, attention, cast, conv, growth, indexing, integer_products, layout, movement, pool,
    products, quantize, recurrent, reduce, resize, select, sequence, unary, weight_blocks,
};
use crate::error::{Error, Result, contain};
use crate::proto::NodeProto;
use crate::tensor::Tensor;

#[derive(Clone, Copy)]
enum Kernel {
    One(fn(&mut Call) -> Result<Tensor>),
    Many(fn(&mut Call) -> Result<Vec<Value>>),
}
use Kernel::{Many, One};

/// The kernel, and the attributes that it knows. `None` leaves the node wholly to rten.
#[rustfmt::skip]
fn kernel(node: &NodeProto) -> Option<(Kernel, &'static str)> {
    const WINDOW: &str = "auto_pad dilations group kernel_shape pads strides";
    const POOL: &str = "auto_pad dilations kernel_shape pads strides ceil_mode count_include_pad p storage_order";
    const ATTENTION: &str = "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes \
        rotary_embedding_dim scale unidirectional";
    const GRID: &str = "axis block_size output_dtype precision saturate";
    Some(match (if node.is_standard() { "" } else { node.domain() }, node.op_type()) {
        ("", "Add" | "Sub" | "Mul" | "Div" | "Pow" | "Mod" | "Sum" | "Mean" | "Max" | "Min" | "PRelu"
            | "And" | "Or" | "Xor" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor") => (One(arithmetic::arithmetic), "fmod"),
        ("", "Equal" | "Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual") => (One(arithmetic::compare), ""),
        ("", "Clip") => (One(arithmetic::clip), ""),
        ("", "Where") => (One(arithmetic::choose), ""),
        ("", "Abs" | "Neg" | "Sign" | "Relu" | "Not" | "BitwiseNot" | "Log1p" | "Expm1" | "Softplus" | "Mish"
            | "ThresholdedRelu" | "Celu" | "Selu" | "Shrink" | "IsNaN" | "IsInf") =>
            (One(unary::unary), "alpha gamma bias lambd detect_negative detect_positive"),

        ("", "Cast" | "CastLike") => (One(cast::cast), "to saturate round_mode"),
        ("", "BitCast") => (One(cast::bit_cast), "to"),
        ("", "ConstantOfShape") => (One(cast::constant_of_shape), "value"),
        ("", "Range") => (One(cast::range), "stash_type"),

        ("", "Identity" | "Optional" | "OptionalGetElement") => (Many(layout::identity), "type"),
        ("", "Dropout") => (Many(layout::dropout), "seed"),
        ("", "Shape") => (One(layout::shape), "start end"),
        ("", "Size") => (One(layout::size), ""),
        ("", "Reshape") => (One(layout::reshape), "allowzero shape"),
        ("", "Flatten") => (One(layout::flatten), "axis"),
        ("", "Squeeze") => (One(layout::squeeze), "axes"),
        ("", "Unsqueeze") => (One(layout::unsqueeze), "axes"),

        ("", "Concat") => (One(movement::join), "axis"),
        ("", "Transpose") => (One(movement::transpose), "perm"),
        ("", "Expand") => (One(movement::expand), ""),
        ("", "Tile") => (One(movement::tile), ""),
        ("", "Gather") => (One(movement::gather), "axis"),
        ("", "Compress") => (One(movement::compress), "axis"),
        ("", "Slice") => (One(movement::slice), "starts ends axes"),
        ("", "Split") => (Many(movement::split), "axis split num_outputs"),
        ("", "DepthToSpace" | "SpaceToDepth") => (One(movement::shuffle_blocks), "blocksize mode"),
        ("", "Pad") => (One(movement::pad), "mode"),
        ("", "OneHot") => (Many(indexing::one_hot), "axis"),
        ("", "GridSample") => (Many(indexing::grid_sample), "align_corners mode padding_mode"),
        ("", "ScatterElements") => (One(indexing::scatter_elements), "axis reduction"),

        ("", "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceMax" | "ReduceMean" | "ReduceMin"
            | "ReduceProd" | "ReduceSum" | "ReduceSumSquare") => (One(reduce::reduce), "axes keepdims noop_with_empty_axes"),
        ("", "CumSum" | "CumProd") => (One(reduce::accumulate), "exclusive reverse"),
        ("", "ArgMax" | "ArgMin") => (One(reduce::arg_extreme), "axis keepdims select_last_index"),
        ("", "Hardmax") => (One(reduce::hardmax), "axis"),
        ("", "NonMaxSuppression") => (One(select::non_max_suppression), "center_point_box"),

        ("", "MatMul") => (One(products::matmul), ""),
        ("", "Gemm") => (One(products::gemm), "alpha beta transA transB"),
        ("", "Conv") => (One(conv::conv), WINDOW),
        ("", "ConvTranspose") =>
            (One(conv::conv_transpose), "auto_pad dilations group kernel_shape pads strides output_padding output_shape"),
        ("", "MaxPool") => (Many(pool::max_pool), POOL),
        ("", "AveragePool") => (One(pool::average_pool), POOL),
        ("", "LpPool") => (One(pool::lp_pool), POOL),
        ("", "Resize") => (One(resize::resize),
            "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value \
             keep_aspect_ratio_policy mode nearest_mode"),
        ("", "LSTM" | "GRU" | "RNN") => (Many(recurrent::recurrent),
            "activations activation_alpha activation_beta clip direction hidden_size input_forget layout linear_before_reset"),

        ("" | "com.microsoft", "QuantizeLinear") => (One(quantize::quantize_linear), GRID),
        ("" | "com.microsoft", "DequantizeLinear") => (One(quantize::dequantize_linear), GRID),
        ("", "DynamicQuantizeLinear") => (Many(quantize::dynamic_quantize_linear), ""),
        ("", "MatMulInteger") => (One(integer_products::matmul_integer), ""),
        ("", "QLinearMatMul") => (One(integer_products::q_linear_matmul), ""),
        ("", "ConvInteger") => (One(integer_products::conv_integer), WINDOW),
        ("", "QLinearConv") => (One(integer_products::q_linear_conv), WINDOW),
        ("com.microsoft", "MatMulNBits") =>
            (One(weight_blocks::matmul_n_bits), "K N bits block_size accuracy_level weight_prepacked"),
        ("com.microsoft", "GatherBlockQuantized") =>
            (One(weight_blocks::gather_block_quantized), "bits block_size gather_axis quantize_axis"),
        ("com.microsoft", "DynamicQuantizeLSTM") => (Many(recurrent::dynamic_quantize_lstm),
            "activations activation_alpha activation_beta clip direction hidden_size input_forget"),

        ("com.microsoft", "Attention") => (Many(attention::attention), ATTENTION),
        ("com.microsoft", "QAttention") => (Many(attention::q_attention), ATTENTION),
        ("com.microsoft", "MultiHeadAttention") =>
            (Many(attention::multi_head_attention), "mask_filter_value num_heads scale unidirectional"),

        ("", "OptionalHasElement") => (One(sequence::has_element), ""),
        ("", "SequenceConstruct" | "SequenceEmpty") => (Many(sequence::construct), "dtype"),
        ("", "SplitToSequence") => (Many(sequence::split), "axis keepdims"),
        ("", "SequenceAt" | "SequenceErase" | "SequenceInsert" | "SequenceLength" | "ConcatFromSequence") =>
            (Many(sequence::on_sequence), "axis new_axis"),
        _ => return None,
    })
}

/// A node without subgraphs, ready to be computed. Its opset is 13 or later.
pub(crate) struct Operator {
    node: NodeProto,
    kernel: Kernel,
    delegate: Delegate,
    packed: Option<Packed>,
}

impl Operator {
    /// Refuses what can be seen to be unsupported without the node's inputs.
    pub(crate) fn new(node: NodeProto) -> Result<Self> {
        let delegate = Delegate::default();
        let kernel = match kernel(&node) {
            Some((kernel, known)) => {
                let mut names = node.attribute.iter().map(|attribute| attribute.name());
                if let Some(name) = names.find(|&name| !known.split(' ').any(|known| known == name))
                {
                    return Err(Error::unsupported(&node, format!("the attribute {name}")));
                }
                kernel
            }
            None => delegate.load(&node).map(|_| Many(growth::pass_on_checked))?,
        };
        Ok(Self { node, kernel, delegate, packed: None })
    }

    pub(crate) fn node(&self) -> &NodeProto {
        &self.node
    }

    /// Lays out weights for the kernel, given the inputs that are constant. Returns the indices of
    /// those that it will no longer read.
    pub(crate) fn pack(&mut self, constants: Vec<Value>, machine: Machine) -> &'static [usize] {
        let call = self.call(constants, machine);
        let is_known =
            |index| self.node.input_at(index).is_none() || call.optional(index).is_some();
        let (packed, inputs): (_, &[usize]) = match self.node.op_type() {
            "MatMul" | "Gemm" => (products::pack(&call), &[1]),
            "Attention" if !self.node.is_standard() => (products::pack(&call), &[1]),
            "Conv" if is_known(1) => (Some(Packed::Tiles(Default::default())), &[]),
            "MatMulInteger" | "QAttention" => (integer_products::pack_product(&call, 1), &[1]),
            "QLinearMatMul" => (integer_products::pack_product(&call, 3), &[3]),
            "ConvInteger" => (integer_products::pack_convolution(&call, 1), &[]),
            "QLinearConv" => (integer_products::pack_convolution(&call, 3), &[]),
            "MatMulNBits" if is_known(3) => {
                (weight_blocks::pack(&call).ok().map(Packed::Floats), &[1, 2])
            }
            _ => (None, &[]),
        };
        self.packed = packed;
        if self.packed.is_some() { inputs } else { &[] }
    }

    /// Gives at least as many values as the node has outputs that are not left out.
    pub(crate) fn run(&self, inputs: Vec<Value>, machine: Machine) -> Result<Vec<Value>> {
        let mut call = self.call(inputs, machine);
        let outputs = contain(|| match self.kernel {
            One(kernel) => kernel(&mut call).map(|output| vec![output.into()]),
            Many(kernel) => kernel(&mut call),
        });
        let outputs = outputs.map_err(|error| error.at(&self.node))?;
        match self.node.output.iter().skip(outputs.len()).find(|name| !name.is_empty()) {
            Some(name) => Err(Error::unsupported(&self.node, format!("its output {name}"))),
            None => Ok(outputs),
        }
    }

    fn call<'a>(&'a self, inputs: Vec<Value>, machine: Machine<'a>) -> Call<'a> {
        Call {
            node: &self.node,
            inputs,
            packed: self.packed.as_ref(),
            machine,
            delegate: &self.delegate,
        }
    }
}
