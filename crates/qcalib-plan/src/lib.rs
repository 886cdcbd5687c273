#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod compensate;
mod error;
pub mod fidelity;
mod network;
mod outcome;
mod placement;
mod plan;
mod request;
mod site;
mod steps;
mod subject;
mod supervisor;
mod target;
mod timing;
mod transform;
mod tuning;
mod watch;

pub use compensate::{Compensated, Storage, compensate};
pub use error::{Context, Error, Result};
pub use network::{Link, LinkKind, LinkedTensor, Network, Work};
pub use outcome::{Curve, Effect, Outcome, Point};
pub use placement::Placement;
pub use plan::{Codes, Form, Input, Plan, Precision, Reason, Scale};
pub use request::{Request, Split, Technique};
pub use site::{Floats, Kind, Site, Slide, Traffic, Window};
pub use steps::plan;
pub use subject::{Group, Runnable, Seen, Subject, Watcher};
pub use supervisor::{Stage, Supervisor, try_map};
pub use target::{Prices, Processor, Runtime, Target};
pub use timing::Timing;
pub use transform::Transform;
pub use tuning::HIGHEST_BAN;
