//! The report: one HTML page that needs no script and no other file.

mod page;
mod plot;

pub(crate) use page::render;
#[cfg(feature = "model")]
pub(crate) use plot::{CHOSEN, CLIPPED, Drawn, FONT, GRID};
