//! Feeds that arrive once, kept on disk so that a job can go through them again.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use qcalib_io::{Element, Scratch, safetensors_header};
use qcalib_onnx::Tensor;

use crate::error::{Context, Result, bail};

/// A temporary folder of feeds, which is removed when this is dropped.
///
/// It turns a stream of arrays into something for [`FeedOptions::data`](crate::FeedOptions::data),
/// with one feed in memory at a time.
///
/// ```
/// use qcalib_pipeline::{FeedOptions, Spool, Tensor};
///
/// let mut spool = Spool::new()?;
/// for i in 0..3 {
///     spool.push(&[("x", Tensor::from_floats(&[1, 2], vec![i as f32, 1.0])?)])?;
/// }
/// let feeds = FeedOptions::new([spool.path()]);
/// # Ok::<(), qcalib_pipeline::Error>(())
/// ```
#[derive(Debug)]
pub struct Spool {
    folder: Scratch,
    feeds: usize,
}

impl Spool {
    /// An empty one, in the system's temporary folder.
    pub fn new() -> Result<Self> {
        let folder = Scratch::new().at(|| "cannot make a temporary folder")?;
        Ok(Self { folder, feeds: 0 })
    }

    /// Adds one feed. It is treated as a file that holds these arrays would be.
    pub fn push(&mut self, arrays: &[(impl AsRef<str>, Tensor)]) -> Result<()> {
        let path = self.folder.path().join(format!("feed-{}.safetensors", self.feeds));
        let listed = arrays.iter().map(|(name, tensor)| {
            let element = if tensor.element().is_float() { Element::F32 } else { Element::I64 };
            (name.as_ref(), element, tensor.shape())
        });
        let header = safetensors_header(listed, &BTreeMap::new())?;
        let write = || {
            let mut file = BufWriter::new(File::create(&path)?);
            file.write_all(&header)?;
            for (name, tensor) in arrays {
                match (tensor.as_floats(), tensor.to_integers()) {
                    (Some(floats), _) => file.write_all(bytemuck::cast_slice(floats))?,
                    (_, Some(integers)) => file.write_all(bytemuck::cast_slice(&integers))?,
                    _ => bail!("{} is not a tensor of numbers", name.as_ref()),
                }
            }
            Ok(file.flush()?)
        };
        write().at(|| format!("cannot write {}", path.display()))?;
        self.feeds += 1;
        Ok(())
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
