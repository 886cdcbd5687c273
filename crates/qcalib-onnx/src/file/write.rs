//! Encodes a model piece by piece, so that its weights are not held a second time.
//!
//! Protobuf allows a message's fields in any order. Each large one is taken out of its message and
//! written after the rest.

use std::io::{self, BufWriter, Write};
use std::mem::take;

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::proto::ModelProto;

const GRAPH_OF_MODEL: u32 = 7;
const NODE_OF_GRAPH: u32 = 1;
const INITIALIZER_OF_GRAPH: u32 = 5;
const RAW_DATA_OF_TENSOR: u32 = 9;

pub(crate) fn write(mut model: ModelProto, writer: impl Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, writer);
    let mut graph = model.graph.take().unwrap_or_default();
    out.write_all(&model.encode_to_vec())?;
    start_field(&mut out, GRAPH_OF_MODEL, graph.encoded_len())?;
    for node in take(&mut graph.node) {
        start_field(&mut out, NODE_OF_GRAPH, node.encoded_len())?;
        out.write_all(&node.encode_to_vec())?;
    }
    for mut tensor in take(&mut graph.initializer) {
        start_field(&mut out, INITIALIZER_OF_GRAPH, tensor.encoded_len())?;
        let raw_data = tensor.raw_data.take();
        out.write_all(&tensor.encode_to_vec())?;
        if let Some(bytes) = raw_data {
            start_field(&mut out, RAW_DATA_OF_TENSOR, bytes.len())?;
            out.write_all(&bytes)?;
        }
    }
    out.write_all(&graph.encode_to_vec())?;
    out.flush()
}

fn start_field(out: &mut impl Write, tag: u32, len: usize) -> io::Result<()> {
    let mut header = Vec::new();
    encode_key(tag, WireType::LengthDelimited, &mut header);
    encode_varint(len as u64, &mut header);
    out.write_all(&header)
}
