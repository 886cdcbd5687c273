//! Decodes a model, and says what else the file is if it is not one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use prost::Message;
use prost::bytes::Buf;

use super::stream::Stream;
use crate::error::{Error, Result};
use crate::proto::{IR_VERSION, ModelProto};

pub(crate) fn read(path: &Path) -> Result<ModelProto> {
    // Before opening it, which would wait for ever on a FIFO.
    if !path.metadata()?.is_file() {
        return Err(Error::Damaged("it is not a file".into()));
    }
    let file = File::open(path)?;
    let len = file.metadata()?.len().try_into().unwrap_or(usize::MAX);
    decode(file, len)
}

pub(crate) fn decode(reader: impl Read, len: usize) -> Result<ModelProto> {
    let mut stream = Stream::new(reader, len);
    let stand_in = stand_in(stream.chunk());
    let decoded = ModelProto::decode(&mut stream);
    stream.finish()?;
    let damaged = |cause: &str| Error::Damaged(stand_in.unwrap_or(cause).into());
    let model = decoded.map_err(|error| {
        // prost puts the path of fields, which can be very long, before the cause.
        let message = error.to_string();
        match message.rsplit(": ").next().unwrap_or_default() {
            "recursion limit reached" => Error::Limit(
                "the model is nested past the limit of 100 messages, which is 32 subgraphs".into(),
            ),
            "buffer underflow" => damaged("it is truncated"),
            cause => damaged(cause),
        }
    })?;
    if model.graph.is_none() || model.ir_version.is_none() {
        return Err(damaged("it has no graph, or no IR version"));
    }
    if model.opset_import.is_empty() {
        return Err(damaged("it names no operator set"));
    }
    if model.ir_version() > IR_VERSION {
        return Err(Error::TooNew(model.ir_version()));
    }
    Ok(model)
}

/// What a failed download leaves in the place of a file, judged by its first bytes.
pub(super) fn stand_in(start: &[u8]) -> Option<&'static str> {
    let text = start[..start.len().min(32)].trim_ascii_start().to_ascii_lowercase();
    if start.is_empty() {
        Some("it is an empty file")
    } else if text.starts_with(b"version https://git-lfs") {
        Some("it is a Git LFS pointer, not the data: fetch it with `git lfs pull`")
    } else if text.starts_with(b"<!doctype html") || text.starts_with(b"<html") {
        Some("it is a web page, not the data: download the raw file")
    } else {
        None
    }
}
