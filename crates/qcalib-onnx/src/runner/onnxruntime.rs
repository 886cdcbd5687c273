//! ONNX Runtime as a runner. It computes the graph as written, with nothing fused.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::BufWriter;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::builder::GraphOptimizationLevel;
use tempfile::TempDir;

use super::engine::{Engine, Visitor};
use super::exchange::{fault, from_value, to_value};
use super::library::environment;
use super::options::RunOptions;
use crate::error::{Result, describe};
use crate::model::Model;
use crate::passes::{Guards, make_weights_unsigned, raise_opset};
use crate::port::Port;
use crate::proto::{ModelProto, NodeProto};
use crate::tensor::Tensor;

/// Runs that overlap need a session each, and a session copies the weights. This bounds the copies.
const BYTES_FOR_COPIES: u64 = 2 << 30;
const MOST_SESSIONS: u64 = 64;

pub(super) struct OnnxRuntime {
    /// Each is loaded when a run finds all those before it busy.
    sessions: Vec<Mutex<Option<ort::session::Session>>>,
    next: AtomicUsize,
    environment: Environment,
    model: Model,
    /// Holds the model's files, if it is too large to be handed over as bytes.
    folder: Option<TempDir>,
    threads: usize,
    guards: Guards,
    inputs: Vec<String>,
    wanted: Vec<String>,
}

impl OnnxRuntime {
    pub(super) fn new(
        mut proto: ModelProto,
        inputs: &[Port],
        options: &RunOptions,
    ) -> Result<Self> {
        let environment = environment(options.library.as_deref())?;
        if proto.opset().is_some_and(|opset| opset < 7) {
            raise_opset(&mut proto, 13)?;
        }
        // From version 4, an initializer need not be an input.
        proto.ir_version = Some(proto.ir_version().max(4));
        let graph = proto.main_mut();
        let wanted = graph.output.iter().map(|output| output.name().into()).collect();
        let mut seen = HashSet::new();
        graph.output.retain(|output| seen.insert(output.name.clone()));
        graph.all_nodes().try_for_each(refuse_known_faults)?;
        make_weights_unsigned(graph)?;
        let guards = Guards::add(graph, options.limits.memory, options.limits.loop_steps)?;
        let model = Model::new(proto, Vec::new());
        let copies = (BYTES_FOR_COPIES / model.byte_len()).clamp(1, MOST_SESSIONS);
        let mut runner = Self {
            sessions: (0..copies).map(|_| Mutex::default()).collect(),
            next: AtomicUsize::new(0),
            environment,
            folder: (model.byte_len() > Model::MAX_FILE_BYTES)
                .then(|| spill(&model))
                .transpose()?,
            model,
            threads: options.threads.max(1),
            guards,
            inputs: inputs.iter().map(|port| port.name.clone()).collect(),
            wanted,
        };
        if !runner.wanted.is_empty() {
            runner.sessions[0] = Mutex::new(Some(runner.load()?));
        }
        Ok(runner)
    }

    fn load(&self) -> Result<ort::session::Session> {
        let builder = ort::session::Session::builder(&self.environment).map_err(fault)?;
        let builder =
            builder.with_optimization_level(GraphOptimizationLevel::Disable).map_err(fault)?;
        let builder = builder.with_precise_qmm().map_err(fault)?;
        let builder = builder.with_intra_threads(self.threads).map_err(fault)?;
        let builder = builder.with_intra_op_spinning(false).map_err(fault)?;
        let mut builder = builder.with_log_level(LogLevel::Fatal).map_err(fault)?;
        if let Some(folder) = &self.folder {
            return builder.commit_from_file(folder.path().join("model.onnx")).map_err(fault);
        }
        let mut bytes = Vec::with_capacity(self.model.byte_len() as usize);
        self.model.write(&mut bytes)?;
        builder.commit_from_memory(&bytes).map_err(fault)
    }
}

/// The nodes on which ONNX Runtime 1.32 departs from ONNX's own tests.
fn refuse_known_faults(node: &NodeProto) -> Result<()> {
    let is_dilated = node.ints("dilations").is_some_and(|steps| steps.iter().any(|&step| step > 1));
    let is_same = node.text("auto_pad").is_some_and(|mode| mode.starts_with("SAME"));
    let what = match node.op_type() {
        "AveragePool" | "MaxPool" | "LpPool" if is_dilated && is_same => "dilations with auto_pad",
        "AveragePool" if is_dilated && node.flag("ceil_mode") && node.flag("count_include_pad") => {
            "dilations with ceil_mode and count_include_pad"
        }
        "TreeEnsemble" => "this operator",
        _ => return Ok(()),
    };
    Err(fault(format!("{}: it is not known to compute {what} rightly", describe(node))))
}

fn spill(model: &Model) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    let create = |name| File::create(folder.path().join(name)).map(BufWriter::new);
    model.write_with_external_data(create("model.onnx")?, create("weights")?, "weights")?;
    Ok(folder)
}

impl Engine for OnnxRuntime {
    fn run(&self, inputs: Vec<Tensor>, visit: &mut Visitor) -> Result<()> {
        if self.wanted.is_empty() {
            return Ok(());
        }
        let mut place =
            self.sessions.iter().find_map(|place| place.try_lock().ok()).unwrap_or_else(|| {
                let turn = self.next.fetch_add(1, Ordering::Relaxed) % self.sessions.len();
                self.sessions[turn].lock().unwrap_or_else(PoisonError::into_inner)
            });
        let session = match &mut *place {
            Some(session) => session,
            empty => empty.insert(self.load()?),
        };
        let fed = self
            .inputs
            .iter()
            .zip(&inputs)
            .map(|(name, tensor)| Ok((name.as_str(), to_value(tensor)?)));
        let outputs = session.run(fed.collect::<Result<Vec<_>>>()?);
        let outputs = outputs.map_err(|error| {
            self.guards.explain(&error.to_string()).unwrap_or_else(|| fault(error))
        })?;
        let outputs: HashMap<_, _> = outputs.into_iter().collect();
        let tensors = self
            .wanted
            .iter()
            .map(|name| outputs.get(&**name).map_or(Ok(Tensor::undefined()), from_value));
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        // The visitor may wait for other runs, which may need this session.
        drop(outputs);
        drop(place);
        tensors.into_iter().enumerate().for_each(|(index, tensor)| _ = visit(index, tensor));
        Ok(())
    }
}
