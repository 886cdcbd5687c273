//! Folds the transform of a product's input into the product that makes that input.
//!
//! Between its values and its output, attention only moves and blends whole rows of a head. So what
//! is done to the channels of a head before comes through as it is (QuaRot, Ashkboos et al. 2024).

use std::collections::BTreeMap;

use qcalib::Cpu;
use qcalib_plan::{Result, Site, Transform};

use super::changes::Changes;
use super::prepared::Prepared;
use super::tracer::{Tracer, stride_of};
use crate::check::in_plan;
use crate::proto::NodeProto;
use crate::tensor::transposed;

/// The way from one product's output to another's input.
pub(super) struct Path {
    /// The site at its start.
    maker: usize,
    /// From its end to its start.
    tensors: Vec<String>,
    /// The channels that stay together all the way.
    pub(super) head_width: usize,
}

/// By the site at their end. The model has been surveyed.
pub(super) fn paths(prepared: &Prepared) -> BTreeMap<usize, Path> {
    let (sites, tracer) = (&prepared.network.sites, Tracer::new(prepared));
    let ends = sites.iter().enumerate().filter(|(_, site)| is_free_product(site));
    ends.filter_map(|(index, site)| Some((index, tracer.path_to(site)?))).collect()
}

/// A model with the same outputs and sites, in which these sites get their inputs transformed.
pub(super) fn folded(
    cpu: Cpu,
    prepared: &Prepared,
    transforms: &[(usize, &Transform)],
    idle_inputs: &[String],
) -> Result<Prepared> {
    let _span = tracing::info_span!("fold").entered();
    let (paths, mut changes) = (paths(prepared), Changes::new(prepared, "transformed"));
    for &(site, transform) in transforms {
        let weights = &mut in_plan(changes.weights(site))?.values;
        *weights = transform.weights(cpu, weights, prepared.network.sites[site].axis)?.into();

        let Path { maker, tensors, .. } = &paths[&site];
        let (maker_site, layer) = (&prepared.network.sites[*maker], &prepared.layers[*maker]);
        let weights = &mut in_plan(changes.weights(*maker))?.values;
        *weights = if layer.output_axes.start == 1 {
            transform.rows(cpu, weights)?.into()
        } else {
            let rows = transposed(weights, maker_site.inputs());
            transposed(&transform.rows(cpu, &rows)?, maker_site.outputs())
        };
        if let Some(slot) = layer.bias.filter(|_| !maker_site.bias.is_empty()) {
            let bias = in_plan(changes.constant(slot))?;
            bias.values = transform.rows(cpu, &maker_site.bias)?.into();
            // It may have been one value for all.
            bias.shape.pop();
            bias.shape.push(bias.values.len());
        }
        tensors.iter().for_each(|tensor| changes.rename(tensor));
    }
    in_plan(changes.apply(idle_inputs))
}

fn is_free_product(site: &Site) -> bool {
    site.is_product() && site.owns_its_weights()
}

impl Tracer<'_> {
    fn path_to(&self, site: &Site) -> Option<Path> {
        let (mut tensor, mut tensors, mut adders) = (&*site.input, Vec::new(), Vec::new());
        let maker = loop {
            tensors.push(tensor.to_owned());
            let at = *self.index.producers.get(tensor).filter(|_| self.is_private(tensor))?;
            if let Some(&maker) = self.site_at.get(&at) {
                break maker;
            }
            let node = self.index.nodes[at];
            adders.extend(node.is("Add").then_some(at));
            tensor = self.source(node)?;
        };
        let (maker_site, layer) =
            (&self.prepared.network.sites[maker], &self.prepared.layers[maker]);
        // Its bias is transformed with it, so that must be on the way, and nothing else be added.
        let bias_adder = layer.bias.map(|slot| slot.node).filter(|&node| node != layer.node);
        let fits = is_free_product(maker_site)
            && maker_site.outputs() == site.inputs()
            && adders == bias_adder.as_slice();

        let widths = tensors.iter().map(|tensor| self.shape(tensor)?.last().copied());
        let widths: Vec<usize> = widths.collect::<Option<_>>()?;
        let head_width = widths.iter().copied().min().filter(|&width| width > 0)?;
        let has_whole_heads = widths.iter().all(|width| width.is_multiple_of(head_width));
        let (path, heads) = (Path { maker, tensors, head_width }, site.inputs() / head_width);
        (fits && has_whole_heads && self.keeps_order(&path, heads)?).then_some(path)
    }

    /// Whether only one node sees its values, and only once.
    fn is_private(&self, tensor: &str) -> bool {
        let inputs = self.index.value_readers(tensor).flat_map(|node| &node.input);
        inputs.filter(|input| *input == tensor).count() == 1 && !self.index.is_output(tensor)
    }

    /// The input whose rows the node passes on whole, blends, or adds a constant to.
    fn source<'n>(&self, node: &'n NodeProto) -> Option<&'n str> {
        let slot = match node.standard_op() {
            _ if self.index.is_kept(node) => return None,
            "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Identity" => 0,
            "Transpose" => {
                let order = node.ints("perm")?;
                (*order.last()? + 1 == order.len() as i64).then_some(0)?
            }
            "MatMul" if self.shape(node.input_at(1)?)?.len() >= 2 => 1,
            "Add" => 1 - self.index.constant_operand(node)?.0,
            _ => return None,
        };
        node.input_at(slot)
    }

    /// Whether each of the `heads` ends where it began. It follows the stride from one to the next.
    fn keeps_order(&self, path: &Path, heads: usize) -> Option<bool> {
        let mut stride = path.head_width;
        for pair in path.tensors.windows(2).filter(|_| heads > 1) {
            let node = self.index.producer(&pair[0])?;
            if !node.is("Transpose") && !node.is("MatMul") {
                continue;
            }
            let (to, from) = (self.shape(&pair[0])?, self.shape(&pair[1])?);
            let counts_heads =
                |&axis: &usize| stride_of(to, axis) == stride && to[axis].is_multiple_of(heads);
            let axis = (0..to.len()).find(counts_heads)?;
            let before = match node.ints("perm") {
                Some(order) => usize::try_from(order[axis]).ok()?,
                None if axis + 2 < to.len() => (axis + from.len()).checked_sub(to.len())?,
                None => return None,
            };
            if from[before] != to[axis] {
                return None;
            }
            stride = stride_of(from, before);
        }
        Some(stride == path.head_width)
    }
}
