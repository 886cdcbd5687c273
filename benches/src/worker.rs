//! The protocol by which `compare` drives peers in other processes, and its serving side.
//!
//! Each request is a line of JSON on the worker's input, and is answered by one on its output.

use std::collections::HashMap;
use std::fs;
use std::io::stdin;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::call::{BoxedCall, Contender, Timed};
use crate::case::{Case, Input, Problem};

/// A request to a worker.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Set up every peer that can do this, and run each once. The answer is a list of [`Entry`].
    Prepare {
        /// What to compute.
        problem: Problem,
        /// Files that start with the raw inputs. Their contents never change.
        inputs: Vec<PathBuf>,
        /// The folder for the peers' outputs.
        folder: PathBuf,
    },
    /// Run the peer at this place in that list for one turn. The answer is its best time so far.
    Time(usize),
}

/// A worker's answer for one peer.
#[derive(Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Entry {
    /// The peer has run.
    Ready {
        /// The peer's name.
        name: String,
        /// A file of its results, as raw `f32`.
        output: PathBuf,
        /// The input scale that it assumed, if it cannot be given one.
        assumed_scale: Option<f32>,
    },
    /// The peer runs, but not on this case.
    Refused {
        /// The peer's name.
        name: String,
        /// Its error.
        refusal: String,
    },
    /// The peer cannot be loaded.
    Missing {
        /// The peer's name.
        name: String,
        /// Why not.
        reason: String,
    },
}

/// The calls that can do a case, with their names.
pub type Peers<'a> = Vec<(&'static str, BoxedCall<'a>)>;

/// Answers requests until the input ends.
pub fn serve(peers_for: impl Fn(&Case) -> Result<Peers<'_>>) -> Result<()> {
    let mut requests =
        stdin().lines().map(|line| anyhow::Ok(serde_json::from_str::<Request>(&line?)?));
    let mut loaded: HashMap<PathBuf, Input> = HashMap::new();
    let mut next = requests.next().transpose()?;
    while let Some(Request::Prepare { problem, inputs, folder }) = next {
        let mut case = Case { problem, inputs: Vec::new() };
        for file in inputs {
            if !loaded.contains_key(&file) {
                loaded.insert(file.clone(), Input::new(&fs::read(&file)?));
            }
            case.inputs.push(loaded[&file].clone());
        }
        let (mut peers, mut entries) = (Vec::new(), Vec::new());
        for (index, (name, call)) in peers_for(&case)?.into_iter().enumerate() {
            let output = folder.join(format!("output-{index}"));
            let mut peer = Timed::new(call);
            fs::write(&output, bytemuck::cast_slice(&peer.first_output()?))?;
            peers.push(peer);
            entries.push(Entry::Ready { name: name.to_owned(), output, assumed_scale: None });
        }
        println!("{}", serde_json::to_string(&entries)?);
        loop {
            next = requests.next().transpose()?;
            let Some(Request::Time(index)) = next else { break };
            println!("{}", peers.get_mut(index).context("no such peer")?.turn()?);
        }
    }
    Ok(())
}
