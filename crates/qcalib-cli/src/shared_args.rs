//! The flags that several subcommands have.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use qcalib_pipeline::{CodeType, Error, Method, Scheme, Selection, method_by_name};

/// Which tensors to work on.
#[derive(Debug, Args)]
pub(crate) struct SelectionArgs {
    /// Take only tensors whose whole name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave out tensors whose whole name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
}

impl SelectionArgs {
    pub(crate) fn build(&self) -> Result<Selection, Error> {
        Selection::new(&self.include, &self.exclude)
    }
}

/// Which values to leave out.
#[derive(Clone, Copy, Debug, Args)]
pub(crate) struct FilterArgs {
    /// Treat attention masks, such as -1e9, as ordinary values
    #[arg(long)]
    pub(crate) keep_masks: bool,
    /// Leave out NaN and infinities instead of stopping at them
    #[arg(long)]
    pub(crate) skip_non_finite: bool,
}

/// The method, and the codes to map to.
#[derive(Debug, Args)]
pub(crate) struct SchemeArgs {
    /// How to choose a range [default: guarded; to quantize weights, minmax]
    #[arg(long, value_parser = method_parser())]
    method: Option<String>,
    /// For lp: the power of the error to minimise, from 1 to 8 [default: 2.4]
    #[arg(long, value_name = "P")]
    power: Option<f64>,
    /// For percentile: the share of values to keep [default: 99.999]
    #[arg(long, value_name = "PERCENT")]
    percentile: Option<f64>,
    /// Centre the range on zero
    #[arg(long)]
    symmetric: bool,
    /// The integer type
    #[arg(long = "type", value_name = "TYPE", value_parser = type_parser(), default_value = "i8")]
    code_type: CodeType,
    /// Use half of the codes, for CPUs whose 8-bit products can saturate
    #[arg(long)]
    reduce_range: bool,
}

impl SchemeArgs {
    pub(crate) fn scheme(&self, default: Method) -> Result<Scheme, Error> {
        let mut scheme = Scheme::default();
        scheme.method =
            method_by_name(self.method.as_deref(), self.power, self.percentile, default)?;
        (scheme.symmetric, scheme.reduce_range) = (self.symmetric, self.reduce_range);
        scheme.code_type = self.code_type;
        Ok(scheme)
    }
}

fn method_parser() -> PossibleValuesParser {
    let methods = [
        ("guarded", "Least squared error, but reluctant to clip values that pile up at an end"),
        ("lp", "Least error to the power --power"),
        ("mse", "Least squared error"),
        ("minmax", "The extremes: clips nothing"),
        ("kl", "Least divergence between the histograms before and after"),
        ("percentile", "Clips a fixed share of the values"),
    ];
    methods.map(|(name, help)| PossibleValue::new(name).help(help)).into()
}

fn type_parser() -> impl TypedValueParser<Value = CodeType> {
    PossibleValuesParser::new(["i8", "u8"]).try_map(|name| name.parse())
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
}
