//! Writes a plan into the graph. Each form of a layer has a file.

mod aside;
mod blocks;
mod graph;
mod pairs;
mod product;
mod weights;
