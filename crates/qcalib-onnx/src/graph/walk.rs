//! Visits everything of one kind in a model, however deeply it is nested.

use crate::error::Result;
use crate::proto::{
    AttributeProto, GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto,
};

type Visitor<'a> = dyn FnMut(&mut TensorProto) -> Result<()> + 'a;

impl GraphProto {
    /// This graph, then all that are nested in it.
    pub(crate) fn graphs(&self) -> Vec<&Self> {
        let (mut graphs, mut next) = (vec![self], 0);
        while let Some(&graph) = graphs.get(next) {
            graphs.extend(graph.node.iter().flat_map(NodeProto::subgraphs));
            next += 1;
        }
        graphs
    }

    /// The nodes of this graph and of all that are nested in it.
    pub(crate) fn all_nodes(&self) -> impl Iterator<Item = &NodeProto> {
        self.graphs().into_iter().flat_map(|graph| &graph.node)
    }

    fn visit_tensors(&mut self, visit: &mut Visitor) -> Result<()> {
        let sparse = self.sparse_initializer.iter_mut().flat_map(SparseTensorProto::parts);
        self.initializer.iter_mut().chain(sparse).try_for_each(&mut *visit)?;
        let mut attributes = self.node.iter_mut().flat_map(|node| &mut node.attribute);
        attributes.try_for_each(|attribute| attribute.visit_tensors(visit))
    }
}

impl SparseTensorProto {
    fn parts(&mut self) -> impl Iterator<Item = &mut TensorProto> {
        self.values.iter_mut().chain(&mut self.indices)
    }
}

impl AttributeProto {
    fn visit_tensors(&mut self, visit: &mut Visitor) -> Result<()> {
        let sparse = self.sparse_tensor.as_deref_mut().into_iter().chain(&mut self.sparse_tensors);
        let dense = self.t.as_deref_mut().into_iter().chain(&mut self.tensors);
        dense.chain(sparse.flat_map(SparseTensorProto::parts)).try_for_each(&mut *visit)?;
        let mut graphs = self.g.as_deref_mut().into_iter().chain(&mut self.graphs);
        graphs.try_for_each(|graph| graph.visit_tensors(visit))
    }
}

impl ModelProto {
    /// The main graph, which reading has made sure of.
    pub(crate) fn main(&self) -> &GraphProto {
        self.graph.as_ref().expect("a model has a graph")
    }

    pub(crate) fn main_mut(&mut self) -> &mut GraphProto {
        self.graph.get_or_insert_default()
    }

    /// The version of ONNX's own operators, if the model uses any.
    pub(crate) fn opset(&self) -> Option<i64> {
        self.opset_import.iter().find(|set| set.is_standard()).map(|set| set.version())
    }

    /// Visits every stored tensor: in initializers, attributes, subgraphs and functions.
    pub(crate) fn visit_tensors(&mut self, visit: &mut Visitor) -> Result<()> {
        let training = self.training_info.iter_mut();
        let training =
            training.flat_map(|info| info.initialization.iter_mut().chain(&mut info.algorithm));
        self.graph.iter_mut().chain(training).try_for_each(|graph| graph.visit_tensors(visit))?;
        self.functions.iter_mut().try_for_each(|function| {
            let of_nodes = function.node.iter_mut().flat_map(|node| &mut node.attribute);
            let mut attributes = of_nodes.chain(&mut function.attribute_proto);
            attributes.try_for_each(|attribute| attribute.visit_tensors(visit))
        })
    }
}
