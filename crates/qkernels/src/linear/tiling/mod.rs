//! A tiling for each way that back ends multiply bytes.

mod arm;
mod broadcast;
mod plain;
mod tile;

pub(super) use arm::{Differences, Lanes, Matrices, RowByRow};
pub(super) use broadcast::Broadcast;
pub(super) use plain::Plain;
pub(super) use tile::{Tile, Tiling};
