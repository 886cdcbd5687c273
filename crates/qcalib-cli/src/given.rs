//! The flags that were typed, so that a job can refuse those that are not its own.
//!
//! A job's flags are the fields of a few structs. Their values do not matter: `--axis 0` is refused
//! where `--axis 1` is, though it is the default.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, Id};
use qcalib_pipeline::Error;

/// The flags of one subcommand that stand on the command line.
pub(crate) struct Given(Vec<Arg>);

impl Given {
    pub(crate) fn new(cli: &Command, matches: &ArgMatches) -> Self {
        let (name, matches) = matches.subcommand().expect("a subcommand is required");
        let subcommand = cli.find_subcommand(name).expect("it was matched");
        let is_given = |flag: &&Arg| {
            matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let own = subcommand.get_arguments().filter(|flag| !flag.is_global_set());
        Self(own.filter(is_given).cloned().collect())
    }

    /// Fails if a flag is in none of the `sets`.
    pub(crate) fn allow_only(&self, sets: &[Vec<Id>], purpose: &str) -> Result<(), Error> {
        self.refuse_if(|id| !sets.iter().any(|set| set.contains(id)), purpose)
    }

    /// Fails if a flag is in the `set`.
    pub(crate) fn refuse(&self, set: &[Id], purpose: &str) -> Result<(), Error> {
        self.refuse_if(|id| set.contains(id), purpose)
    }

    fn refuse_if(&self, is_unused: impl Fn(&Id) -> bool, purpose: &str) -> Result<(), Error> {
        let unused = self.0.iter().filter(|flag| is_unused(flag.get_id()));
        let names =
            Vec::from_iter(unused.filter_map(Arg::get_long).map(|name| format!("--{name}")));
        if names.is_empty() { Ok(()) } else { Err(Error::unused(&names, purpose)) }
    }
}

/// The flags that are fields of `A`.
pub(crate) fn flags<A: Args>() -> Vec<Id> {
    let command = A::augment_args(Command::new(""));
    command.get_arguments().map(|flag| flag.get_id().clone()).collect()
}
