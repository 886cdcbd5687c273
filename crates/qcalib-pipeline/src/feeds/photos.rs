//! Feeds from photos.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_io::{Pixels, Recipe, check_photo};
use qcalib_onnx::{Element, Port, Tensor};

use super::beside::{Fed, file_or_folder};
use super::kinds::{taken_by, takes_photos};
use super::options::{FeedOptions, Preprocess};
use super::runs::{Groups, Inputs, Runs, declared, fixed, is_called, join, rank};
use crate::error::{Context, Error, Result, bail};
use crate::job::Job;
use crate::text::listed;

pub(super) struct PhotoRuns {
    photos: Vec<PathBuf>,
    groups: Groups,
    recipe: Recipe,
    config: Option<PathBuf>,
    port: Port,
    layout: Layout,
}

#[derive(Clone, Copy)]
struct Layout {
    has_batch: bool,
    channels_last: bool,
}

impl Layout {
    /// `None` if the input cannot be a photo.
    fn of(port: &Port) -> Option<Self> {
        let rank = takes_photos(port).then(|| rank(port).unwrap_or(4))?;
        let channels_last = match [rank - 3, rank - 1].map(|axis| fixed(port, axis)) {
            [Some(3), _] => false,
            [_, Some(3)] => true,
            [Some(1), _] => false,
            [_, Some(1)] => true,
            _ => is_called(port, rank - 1, &["channel"]),
        };
        Some(Self { has_batch: rank == 4, channels_last })
    }

    /// The channels, height and width that the input fixes.
    fn extents(self, port: &Port) -> [Option<usize>; 3] {
        let axes = if self.channels_last { [2, 0, 1] } else { [0, 1, 2] };
        axes.map(|axis| fixed(port, axis + usize::from(self.has_batch)))
    }
}

impl PhotoRuns {
    /// Takes the input that the photos feed out of `open`.
    pub(super) fn new(
        job: Job,
        photos: Vec<PathBuf>,
        options: &FeedOptions,
        model: Fed,
        open: &mut Vec<&Port>,
    ) -> Result<Self> {
        let first = photos[0].display();
        let takers =
            Vec::from_iter(open.iter().filter_map(|&port| Some((port, Layout::of(port)?))));
        let [(port, layout)] = takers[..] else {
            let found =
                listed(open.iter().map(|port| format!("{} ({})", port.name, declared(port))));
            match takers.len() {
                0 => bail!(
                    "{first}: photos suit none of the inputs: {found}: {}",
                    taken_by(model.ports)
                ),
                _ => {
                    bail!("{first}: say with --input NAME=FOLDER which input takes photos: {found}")
                }
            }
        };
        open.retain(|other| other.name != port.name);

        let config = match &options.preprocess {
            Some(Preprocess::Config(path)) => Some(file_or_folder(path, &Recipe::FILES)),
            None if port.element != Element::U8 => model.find(job, &Recipe::FILES, "--preprocess"),
            _ => None,
        };
        let mut recipe = match &config {
            Some(path) => Recipe::read(path)?,
            None if options.preprocess.is_some() => Recipe::imagenet(),
            None if port.element == Element::U8 => Recipe::default(),
            None => bail!(
                "{first}: the input {} takes floats, and only you know how it wants photos \
                 normalised: pass `--preprocess preprocessor_config.json` or `--preprocess imagenet`",
                port.name
            ),
        };
        if port.element == Element::U8 {
            recipe = recipe.without_normalising();
        }
        let [channels, height, width] = layout.extents(port);
        if let (Some(height), Some(width)) = (height, width) {
            recipe = recipe.with_size(height, width);
        }
        if channels == Some(1) {
            recipe = recipe.in_grey().at(|| format!("the input {}", port.name))?;
        }
        for path in &photos {
            check_photo(path)?;
            job.check_cancelled()?;
        }
        let size = if layout.has_batch { fixed(port, 0) } else { Some(1) };
        let groups = Groups::new(job, photos.len(), size, options.batch_size).at(|| first)?;
        Ok(Self { photos, groups, recipe, config, port: port.clone(), layout })
    }

    fn read(&self, path: &Path) -> Result<Tensor> {
        let Pixels { shape: [height, width, channels], mut values, .. } =
            self.recipe.apply(path)?;
        let mut shape = [1, height, width, channels];
        if !self.layout.channels_last {
            shape = [1, channels, height, width];
            let plane = |channel| values.iter().skip(channel).step_by(channels).copied();
            values = (0..channels).flat_map(plane).collect();
        }
        let shape = &shape[usize::from(!self.layout.has_batch)..];
        if self.port.element.is_float() {
            return Ok(Tensor::from_floats(shape, values)?);
        }
        let levels = values.into_iter().map(|level| level as i64).collect();
        Ok(Tensor::from_integers(self.port.element, shape, levels)?)
    }
}

impl Runs for PhotoRuns {
    fn len(&self) -> usize {
        self.groups.len()
    }

    fn get(&self, index: usize) -> Result<Inputs> {
        let (photos, port) = (&self.photos[self.groups.samples(index)], &self.port);
        let photos_read = photos.iter().map(|path| self.read(path)).collect::<Result<_>>()?;
        let batch = join(photos_read).at(|| photos[0].display())?;
        if !port.takes_shape(batch.shape()) {
            let (expected, found) = (declared(port), batch.shape());
            let message = format!("the input {} is {expected}, but the photo {found:?}", port.name);
            return Err(Error::Input(message)).at(|| photos[0].display());
        }
        Ok(vec![(port.name.clone(), batch)])
    }

    fn origin(&self, index: usize) -> Arc<Path> {
        self.photos[self.groups.samples(index).start].as_path().into()
    }

    fn settings_files(&self) -> &[PathBuf] {
        self.config.as_slice()
    }
}
