//! Works out how many axes each tensor has, where the operators' rules tell.

use std::collections::HashMap;

use super::constants::constant_value;
use crate::proto::{GraphProto, NodeProto};

#[derive(Clone, Copy, Debug)]
struct Known {
    rank: usize,
    /// The number of elements, followed for the short lists that become shapes.
    len: Option<usize>,
}

/// The ranks that are known, by the tensor's name.
#[derive(Debug, Default)]
pub(crate) struct Ranks(HashMap<String, Option<Known>>);

impl Ranks {
    /// Those of a graph and its subgraphs. The nodes must be in order.
    pub(crate) fn of(graph: &GraphProto) -> Self {
        let mut ranks = Self::default();
        ranks.learn(graph);
        ranks
    }

    pub(crate) fn get(&self, name: &str) -> Option<usize> {
        Some(self.known(name)?.rank)
    }

    fn known(&self, name: &str) -> Option<Known> {
        *self.0.get(name)?
    }

    /// Sibling subgraphs may use one name for different tensors. It then stands for neither.
    fn insert(&mut self, name: &str, known: Option<Known>) {
        self.0.entry(name.into()).and_modify(|earlier| *earlier = None).or_insert(known);
    }

    fn learn(&mut self, graph: &GraphProto) {
        let described = graph.value_info.iter().chain(&graph.output).chain(&graph.input);
        let mut declared: HashMap<_, _> = described
            .map(|info| (info.name(), info.tensor_type().and_then(|tensor| tensor.shape.as_ref())))
            .map(|(name, shape)| {
                (name, shape.map(|shape| Known { rank: shape.dim.len(), len: None }))
            })
            .collect();
        declared.extend(
            graph.initializer.iter().map(|tensor| (tensor.name(), Some(of_dims(&tensor.dims)))),
        );
        let given = graph.input.iter().map(|input| input.name()).chain(graph.stored());
        for name in given.collect::<std::collections::HashSet<_>>() {
            self.insert(name, declared.get(name).copied().flatten());
        }
        for node in &graph.node {
            node.subgraphs().for_each(|subgraph| self.learn(subgraph));
            for (index, name) in node.output.iter().enumerate() {
                let inferred = self.infer(node).filter(|_| index == 0 || node.is("Split"));
                self.insert(name, inferred.or(declared.get(&**name).copied().flatten()));
            }
        }
    }

    fn infer(&self, node: &NodeProto) -> Option<Known> {
        let input = |index| self.known(node.input_at(index)?);
        let rank = |index| Some(input(index)?.rank);
        let all = || (0..node.input.len()).map(input);
        let axes = || node.ints("axes").map(<[i64]>::len).or_else(|| input(1)?.len);
        let keeps = node.int("keepdims") != Some(0);
        let same_values = |rank| Some(Known { rank, len: input(0)?.len });
        let rank = match node.standard_op() {
            "Constant" => return Some(of_dims(&constant_value(node)?.dims)),
            "Identity" | "Cast" => return input(0),
            "Shape" => {
                return Some(Known { rank: 1, len: rank(0).filter(|_| node.attribute.is_empty()) });
            }
            "Unsqueeze" => return same_values(rank(0)? + axes()?),
            "Squeeze" => {
                return same_values(rank(0)?.checked_sub(axes().filter(|&count| count > 0)?)?);
            }
            "Concat" => {
                let len = all().try_fold(0usize, |sum, each| sum.checked_add(each?.len?));
                return Some(Known { rank: rank(0)?, len });
            }
            "Gather" if rank(0) == Some(1) => return input(1),
            "Gather" => (rank(0)? + rank(1)?).checked_sub(1)?,
            "Reshape" => input(1)?.len?,
            "ConstantOfShape" => input(0)?.len?,
            "Expand" => rank(0)?.max(input(1)?.len?),
            "Flatten" | "Gemm" | "NonZero" => 2,
            "Range" => 1,
            "Size" => 0,
            "MatMul" | "MatMulInteger" => match (rank(0)?, rank(1)?) {
                (1, other) | (other, 1) => other.checked_sub(1)?,
                (a, b) => a.max(b),
            },
            "Conv" | "ConvTranspose" => rank(0).or(rank(1))?,
            "Transpose" => node.ints("perm").map(<[i64]>::len).or(rank(0))?,
            "ArgMax" | "ArgMin" => rank(0)?.checked_sub(usize::from(!keeps))?,
            name if name.starts_with("Reduce") && !keeps => {
                rank(0)?.checked_sub(axes().filter(|&count| count > 0)?)?
            }
            "Add" | "Sub" | "Mul" | "Div" | "Pow" | "Mod" | "Sum" | "Mean" | "Max" | "Min"
            | "Where" | "And" | "Or" | "Xor" | "Equal" | "Less" | "LessOrEqual" | "Greater"
            | "GreaterOrEqual" => all().try_fold(0, |most, each| Some(each?.rank.max(most)))?,
            name if name.starts_with("Reduce")
                || name.ends_with("Pool")
                || name.ends_with("Normalization")
                || KEEP_RANK.split_whitespace().any(|each| each == name) =>
            {
                rank(0)?
            }
            _ => return None,
        };
        // No real tensor has more, and a hostile file could double it at each node.
        (rank <= 64).then_some(Known { rank, len: (rank == 0).then_some(1) })
    }
}

const KEEP_RANK: &str = "Abs Ceil Clip Cos CumSum DepthToSpace DequantizeLinear Dropout Elu Erf Exp \
    Floor Gelu GatherElements HardSigmoid HardSwish Hardmax IsNaN LRN LeakyRelu Log LogSoftmax Neg \
    Not PRelu Pad QuantizeLinear Reciprocal Relu Resize Round ScatterElements ScatterND Selu Sigmoid \
    Sign Sin Slice Softmax Softplus SpaceToDepth Split Sqrt Tanh Tile TopK Trilu Upsample";

fn of_dims(dims: &[i64]) -> Known {
    let len = dims.iter().try_fold(1usize, |len, &dim| len.checked_mul(dim.try_into().ok()?));
    Known { rank: dims.len(), len: len.filter(|&len| len <= 64) }
}
