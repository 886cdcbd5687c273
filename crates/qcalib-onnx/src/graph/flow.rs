//! Which node makes each tensor, and which read it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use crate::error::{Error, Result, describe, ensure};
use crate::proto::{GraphProto, NodeProto};

impl NodeProto {
    /// Its inputs, then what its subgraphs take from outside. A name may come more than once.
    pub(crate) fn reads(&self) -> Vec<&str> {
        let inputs = self.input.iter().map(String::as_str).filter(|name| !name.is_empty());
        inputs.chain(self.subgraphs().flat_map(GraphProto::captures)).collect()
    }
}

impl GraphProto {
    /// The names of the initializers, dense and sparse.
    pub(crate) fn stored(&self) -> impl Iterator<Item = &str> {
        let sparse = self.sparse_initializer.iter().filter_map(|sparse| sparse.values.as_ref());
        self.initializer.iter().chain(sparse).map(|tensor| tensor.name())
    }

    /// The names that this graph itself gives to tensors.
    pub(crate) fn defined(&self) -> impl Iterator<Item = &str> {
        let inputs = self.input.iter().map(|input| input.name());
        inputs.chain(self.stored()).chain(self.node.iter().flat_map(NodeProto::outputs))
    }

    /// What it takes from the graphs around it, each once.
    pub(crate) fn captures(&self) -> Vec<&str> {
        let mut known: HashSet<_> = self.defined().collect();
        let outputs = self.output.iter().map(|output| output.name());
        let read = self.node.iter().flat_map(NodeProto::reads).chain(outputs);
        read.filter(|&name| known.insert(name)).collect()
    }

    /// The index of the node that makes each tensor.
    pub(crate) fn producers(&self) -> HashMap<&str, usize> {
        let nodes = self.node.iter().enumerate();
        nodes.flat_map(|(index, node)| node.outputs().map(move |name| (name, index))).collect()
    }

    /// The indices of the nodes that read each tensor, themselves or in a subgraph: in order, and
    /// each once. Being an output of the graph does not count.
    pub(crate) fn readers(&self) -> HashMap<&str, Vec<usize>> {
        let mut readers: HashMap<_, Vec<_>> = HashMap::new();
        for (index, node) in self.node.iter().enumerate() {
            for name in node.reads() {
                let list = readers.entry(name).or_default();
                if list.last() != Some(&index) {
                    list.push(index);
                }
            }
        }
        readers
    }

    /// Puts each node after those that it reads from, here and in subgraphs. Nodes that are in
    /// such an order already stay where they are.
    pub(crate) fn sort(&mut self) -> Result<()> {
        self.node.iter_mut().flat_map(NodeProto::subgraphs_mut).try_for_each(Self::sort)?;
        let mut made = HashSet::new();
        for name in self.node.iter().flat_map(NodeProto::outputs) {
            ensure!(made.insert(name), "the tensor {name} is the output of two nodes");
        }
        let readers = self.readers();
        let readers_of = |index: usize| {
            self.node[index].outputs().filter_map(|name| readers.get(name)).flatten().copied()
        };
        let mut missing = vec![0; self.node.len()];
        (0..self.node.len()).flat_map(readers_of).for_each(|reader| missing[reader] += 1);
        let ready = (0..self.node.len()).filter(|&index| missing[index] == 0);
        let (mut ready, mut order) = (BinaryHeap::from_iter(ready.map(Reverse)), Vec::new());
        while let Some(Reverse(index)) = ready.pop() {
            order.push(index);
            for reader in readers_of(index) {
                missing[reader] -= 1;
                if missing[reader] == 0 {
                    ready.push(Reverse(reader));
                }
            }
        }
        if let Some(stuck) = missing.iter().position(|&count| count > 0) {
            let node = describe(&self.node[stuck]);
            return Err(Error::Invalid(format!("{node} waits for nodes that form a circle")));
        }
        self.node = order.into_iter().map(|index| std::mem::take(&mut self.node[index])).collect();
        Ok(())
    }
}
