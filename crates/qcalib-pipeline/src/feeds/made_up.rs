//! Inputs for a model that comes without feeds: random ids, noise, and full masks.

use fastrand::Rng;
use qcalib_onnx::{Element, Extent, Port, Tensor};

use super::implied::{self, is_implied};
use super::runs::Inputs;
use crate::error::Result;

const RUNS: usize = 16;
/// What free axes other than the first are tried with: a sentence, a photo's side, a stretch of sound.
const LENGTHS: [usize; 3] = [32, 224, 4096];
/// An input with more values than this is no guess worth trying.
const MOST_VALUES: usize = 1 << 24;

/// Feeds from fixed seeds, and so the same on every machine.
pub(crate) struct MadeUp {
    ports: Vec<Port>,
    /// For each port, what to give it; `None` if it follows from the others.
    recipes: Vec<Option<Recipe>>,
}

struct Recipe {
    shape: Vec<usize>,
    /// The rows of the table that it is looked up in, if any.
    table_rows: Option<usize>,
}

impl MadeUp {
    /// Feeds to try, one after another. There are none unless each input declares its type and rank.
    pub(crate) fn guesses(ports: &[Port], table_rows: &dyn Fn(&str) -> Option<usize>) -> Vec<Self> {
        let with_length = |length: usize| {
            let recipe = |port: &Port| match is_implied(port) {
                true => Some(None),
                false => Some(Some(Recipe {
                    shape: shape(port, length)?,
                    table_rows: table_rows(&port.name),
                })),
            };
            Some(Self {
                ports: ports.into(),
                recipes: ports.iter().map(recipe).collect::<Option<_>>()?,
            })
        };
        let mut guesses = Vec::from_iter(LENGTHS.into_iter().filter_map(with_length));
        guesses.dedup_by(|a, b| a.shapes().eq(b.shapes()));
        guesses
    }

    fn shapes(&self) -> impl Iterator<Item = &[usize]> {
        self.recipes.iter().flatten().map(|recipe| &recipe.shape[..])
    }

    fn get(&self, run: usize) -> Result<Vec<Tensor>> {
        let mut random = Rng::with_seed(run as u64);
        let mut given = Inputs::new();
        for (port, recipe) in self.ports.iter().zip(&self.recipes) {
            if let Some(recipe) = recipe {
                given.push((port.name.clone(), recipe.draw(port.element, run, &mut random)?));
            }
        }
        implied::complete(&self.ports, &given)
    }
}

/// A free first axis is a batch of one, unless it is the only free one of a list or a matrix.
fn shape(port: &Port, length: usize) -> Option<Vec<usize>> {
    let declared =
        port.shape.as_ref().filter(|_| port.element.is_float() || port.element.is_integer())?;
    let is_free = |extent: &Extent| !matches!(extent, Extent::Fixed(1..));
    let has_rows = declared.len() == 1 && port.element.is_float()
        || declared.len() == 2 && !is_free(&declared[1]);
    let extent = |(axis, extent): (usize, &Extent)| match *extent {
        Extent::Fixed(extent @ 1..) => extent,
        _ if axis == 0 && !has_rows => 1,
        _ => length,
    };
    let shape = Vec::from_iter(declared.iter().enumerate().map(extent));
    let values = shape.iter().try_fold(1_usize, |count, &extent| count.checked_mul(extent))?;
    (values <= MOST_VALUES).then_some(shape)
}

impl Recipe {
    fn draw(&self, element: Element, run: usize, random: &mut Rng) -> Result<Tensor> {
        let count: usize = self.shape.iter().product();
        if element.is_float() {
            // The sum of three is near enough to a Gaussian, and has its variance.
            let mut uniform = || 2.0 * random.f32() - 1.0;
            let noise = (0..count).map(|_| uniform() + uniform() + uniform());
            return Ok(Tensor::from_floats(&self.shape, noise.collect())?);
        }
        let value = |_| match (self.table_rows, element) {
            (Some(rows), _) => random.i64(0..rows as i64),
            (None, Element::U8) => random.u8(..).into(),
            // A lone flag takes each branch in turn. Anything else may be a mask or a length.
            (None, Element::Bool) if count == 1 => run as i64 % 2,
            (None, _) => 1,
        };
        Ok(Tensor::from_integers(element, &self.shape, (0..count).map(value).collect())?)
    }
}

impl qcalib_onnx::quantize::Feeds for MadeUp {
    fn count(&self) -> usize {
        RUNS
    }

    fn inputs(&self, index: usize) -> qcalib_plan::Result<Vec<Tensor>> {
        // Whatever is wrong with them is for the caller to pass over, like a run that fails.
        self.get(index)
            .map_err(|error| qcalib_plan::Error::outside(crate::Error::Model(error.to_string())))
    }

    fn origin(&self, _: usize) -> String {
        "made-up inputs".into()
    }
}
