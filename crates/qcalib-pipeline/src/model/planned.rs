//! Plans a model and writes the plan into it: on the user's feeds, on made-up ones, or on none.

use qcalib_onnx::Model;
use qcalib_onnx::quantize::{OnnxSubject, Prepared, Reference, Runs};
use qcalib_plan::{Outcome, Request, Split, Subject, Target, Timing};

use super::options::QuantizeOptions;
use crate::error::{Error, Result};
use crate::feeds::MadeUp;
use crate::job::Job;

/// Two made-up runs take both sides of a flag, and show a layer that ruins large outputs.
const FEWEST_MADE_UP_RUNS: usize = 2;
/// Small outputs need more, until they have this many values.
const MADE_UP_VALUES: usize = 512;

pub(super) struct Planned {
    pub(super) model: Model,
    /// The float model that the plan is for.
    pub(super) prepared: Prepared,
    pub(super) outcome: Outcome,
    /// Estimated from the tensors' sizes in the user's feeds or in made-up inputs. `None` if the
    /// model was never run.
    pub(super) speed: Option<f64>,
    /// The same on a CPU with dot products, if the plan is priced for one without.
    pub(super) speed_with_dot_products: Option<f64>,
}

impl Planned {
    pub(super) fn on_feeds(
        job: Job,
        prepared: Prepared,
        request: &Request,
        reference: &Reference,
        split: &Split,
    ) -> Result<Self> {
        Self::of(job, OnnxSubject::with_feeds(prepared, request.target, reference)?, request, split)
    }

    /// Made-up inputs show which layers cannot be trusted with integers. If the model takes none
    /// that can be made, only its weights are quantized.
    pub(super) fn without_feeds(
        job: Job,
        prepared: Prepared,
        request: &Request,
        options: &QuantizeOptions,
    ) -> Result<Self> {
        if options.tries_made_up_inputs() {
            for feeds in
                MadeUp::guesses(options.model.inputs(), &|input| prepared.table_rows(input))
            {
                if let Some(planned) = Self::on_made_up(job, &prepared, request, options, &feeds)? {
                    return Ok(planned);
                }
            }
            if !options.weights_only {
                job.note("the model does not run on made-up inputs, so only its weights are quantized: with --data it gets faster too");
            }
        }
        Self::of(job, OnnxSubject::new(prepared, request.target), request, &Split::default())
    }

    /// `None` if the float model fails on them, or gives nothing that can be compared.
    fn on_made_up(
        job: Job,
        prepared: &Prepared,
        request: &Request,
        options: &QuantizeOptions,
        feeds: &MadeUp,
    ) -> Result<Option<Self>> {
        let Some(runs) = unless_refused(Runs::open(&job, feeds, &options.model, &options.run))?
        else {
            return Ok(None);
        };
        let first = Vec::from_iter(0..runs.len().min(FEWEST_MADE_UP_RUNS));
        let Some(reference) = unless_refused(Reference::new(&runs, &first))? else {
            return Ok(None);
        };
        if !reference.can_be_measured(&first)? {
            return Ok(None);
        }
        let subject = OnnxSubject::with_feeds(prepared.clone(), request.target, &reference);
        let Some(subject) = unless_refused(subject)? else { return Ok(None) };
        let count = MADE_UP_VALUES
            .div_ceil(subject.network().smallest_output)
            .clamp(first.len(), runs.len());
        let planned = Self::of(job, subject, request, &Split::of_made_up(count))?;
        Ok(Some(planned))
    }

    fn of(job: Job, mut subject: OnnxSubject, request: &Request, split: &Split) -> Result<Self> {
        let outcome = qcalib_plan::plan(&mut subject, request, split, &job)?;
        let speed = |target: &Target| Timing::new(subject.network(), target).speed(&outcome.plan);
        Ok(Self {
            model: subject.write(&outcome.plan)?,
            speed: speed(&request.target),
            speed_with_dot_products: request.target.with_dot_products().as_ref().and_then(speed),
            prepared: subject.into_prepared(),
            outcome,
        })
    }
}

/// `None` for an error that made-up inputs may be to blame for.
fn unless_refused<T>(outcome: qcalib_plan::Result<T>) -> Result<Option<T>> {
    match outcome.map_err(Error::from) {
        Ok(value) => Ok(Some(value)),
        Err(Error::Model(cause) | Error::Limit(cause)) => {
            tracing::info!("on made-up inputs: {cause}");
            Ok(None)
        }
        Err(other) => Err(other),
    }
}
