//! Every tuned constant, with what set it.
//!
//! "The zoo" is the models of `cargo xtask quality`: ResNet-18, ResNet-50, MiniLM, DistilBERT,
//! DINOv2, PP-OCR's detector and, for int4, SmolLM2. `cargo xtask quality techniques` repeats the
//! measurements of whole techniques. A constant that only bounds time or memory says so.

// Feeds

/// The most runs that are held out. It bounds the time of each score.
pub(crate) const MOST_HELD_OUT: usize = 32;
/// The runs that smoothing and rotation are chosen on. More hardly change the zoo's factors.
pub(crate) const SAMPLED_RUNS: usize = 16;
/// Runs of single rows are too few for that, and get this many multiply-adds to make up for it.
pub(crate) const SAMPLING_EFFORT: f64 = 1e10;
/// With fewer runs to fit on, a product that can scale its rows at run time always does. The next
/// run exceeds the extremes of `n` with a chance of 1 in `n + 1`, whatever their distribution.
pub(crate) const RUNS_FOR_A_FIXED_SCALE: usize = 16;

// Fidelity

/// No entry above this is banned or a mask. Those use −10⁴, −10⁹ or a type's least value.
pub const HIGHEST_BAN: f32 = -4096.0;
/// A banned entry is this many times as large as any entry above [`HIGHEST_BAN`].
pub(crate) const BAN_GAP: f32 = 32.0;
/// The values that a channel's size, or an output's mean, is taken from. The root mean square of four
/// Gaussian values falls short by [`GROUP_GAP`] once in 2,000 times.
pub(crate) const FEWEST_FOR_A_SIZE: usize = 4;
/// Channels part into groups where one is this many times the next. Boxes in pixels are 50 to
/// 1,000 times their scores; the zoo's embeddings have no such gap below their few outliers.
pub(crate) const GROUP_GAP: f64 = 8.0;
/// In an output of up to this many channels, each is likely a quantity of its own.
pub(crate) const NARROW_OUTPUT: usize = 64;
/// There, a group also ends this far below its largest channel: 30 dB, all that int8 has to spare.
pub(crate) const GROUP_SPAN: f64 = 32.0;
/// A group counts if it has one in this many channels. A face detector has one score in 15, and
/// MiniLM's few channels that its last normalisation all but shuts are one in 100.
pub(crate) const SMALLEST_GROUP: usize = 32;
/// A channel below this share of the largest is lost in the rounding of `f32`.
pub(crate) const LEAST_GROUP_SIZE: f64 = 1e-7;
/// A group counts if it is non-zero at least this often, beside the group of the largest channels.
pub(crate) const LEAST_GROUP_ACTIVITY: f64 = 0.5;
/// The share of a part's power that must be left without its offset: 40 dB above `f32`'s rounding.
pub(crate) const LEAST_VARIATION: f64 = 1e-10;

// Assigning

/// The most inputs whose products of `u8` and `i8` codes always sum within an `i32`.
pub(crate) const MOST_SUMMED: usize = i32::MAX as usize / (255 * 127);
/// The multiply-adds of a model so quick, under a millisecond, that dispatching nodes takes much of
/// its time.
pub(crate) const INSTANT: f64 = 2e7;
/// From this many weights on, a quick model that streams is held to the time of its nodes too.
/// Silero's VAD has 310,000; rotating and scaling the single rows of two products costs it 17 %.
pub(crate) const FEWEST_STREAMING_WEIGHTS: usize = 1 << 18;
/// The float weights that fill a last-level cache of 32 MB.
pub(crate) const CACHED_WEIGHTS: usize = 8 << 20;
/// A convolution of up to this many channels gains nothing from integers: ResNet's first, of three,
/// takes 0.96 of its time in float.
pub(crate) const NARROW_CHANNELS: usize = 4;
/// A layer stays in integers unless that costs this share of a run. It only breaks ties.
pub(crate) const LEAST_SAVING: f64 = 1e-4;
/// The passes that drop slow convolutions, or choose rotations, one at a time. It bounds the time.
pub(crate) const MOST_SWEEPS: usize = 4;
/// Weights that would be multiplied in float stay in float if there are fewer than this, and
/// fewer than [`NEGLIGIBLE_SHARE`] of all: the nodes that restore them take a few hundred bytes.
pub(crate) const NEGLIGIBLE_WEIGHTS: usize = 4096;
pub(crate) const NEGLIGIBLE_SHARE: f64 = 1e-3;
/// A product with over this many times as many outputs as inputs is like a head. SmolLM2's has 85,
/// and the widest layer of a transformer's block 4.
pub(crate) const HEAD_WIDENING: usize = 4;
/// The shortest block that ONNX Runtime and TensorRT take.
pub(crate) const SHORTEST_INT4_BLOCK: usize = 16;

// Sampling

/// The rows that stand for a product's input.
pub(crate) const SAMPLED_ROWS: usize = 192;
/// The outputs that stand for a site's weights. They give an input's size to 6 %.
pub(crate) const SAMPLED_OUTPUTS: usize = 128;
/// Longer rows are scaled down to this many lengths of the median row. A transformer parks huge
/// values in a few tokens, and the normalisation that follows makes their error as small as any.
pub(crate) const LONGEST_ROW: f64 = 1.5;
/// Rows with weak outputs count up to this many times as much, for the same reason.
pub(crate) const MOST_ROW_GAIN: f64 = 4.0;

// Smoothing

/// The dB that factors must gain where the nodes before take them up, which costs nothing.
pub(crate) const LEAST_GAIN_FOLDED: f64 = 0.2;
/// Where a product in integers needs a `Mul` for them. On MiniLM they take 1.3 % of the time in all.
pub(crate) const LEAST_GAIN_IN_INTEGERS: f64 = 0.5;
/// Where a product with 4-bit weights does.
pub(crate) const LEAST_GAIN_IN_FLOAT: f64 = 1.5;
/// Where the `Mul` is on a convolution's large tensor.
pub(crate) const LEAST_GAIN_CONVOLVED: f64 = 3.0;
/// Factors gain about this many dB, over the root of the rows seen, on those rows alone.
pub(crate) const OPTIMISM: f64 = 12.0;
/// With fewer rows than this, channels' sizes are chance and nothing is smoothed.
pub(crate) const FEWEST_ROWS: u64 = 16;
/// A channel's usual reach in one run, over its reach in all, at which its extremes are trusted.
/// The zoo's first convolutions have more.
pub(crate) const STEADY: f32 = 0.85;
/// The same where they are not trusted at all. The zoo's last convolutions have less.
pub(crate) const UNSTEADY: f32 = 0.35;
/// GPTQ leaves 8-bit weights about the noise of nearest rounding on a grid with this reach.
pub(crate) const GPTQ_REACH: i32 = 190;
/// Two weights that share the codes' range need about this much more of it, squared.
pub(crate) const PAIR_NOISE: f64 = 1.7;
/// For products: the powers of an input channel's size and of its weights' size in its factor. A half
/// of each is best if a rotation mixes all channels, and the zoo nearly always takes that.
pub(crate) const STRENGTHS: [(f32, f32); 5] =
    [(0.5, 0.5), (0.5, 0.25), (0.8, 0.25), (0.25, 0.75), (0.0, 1.0)];
/// A channel that is all but dead in the feeds may wake up, so none counts as smaller than this
/// share of the median.
pub(crate) const LEAST_CHANNEL_SIZE: f32 = 0.25;
/// An input's weights are lost if their codes have a root mean square under this: 20 dB.
pub(crate) const LOST_CODES: f32 = 3.0;
/// Weights this far below the others are taken for zeros, which need no codes.
pub(crate) const MOST_LIFT: f32 = 1e12;

// Rotation

/// The blocks that are tried, or the nearest divisors of the width below them. On MiniLM, 32 buys
/// 6.5 dB without data for 4 % of the time, and 128 another 0.7 dB for 9 % more.
pub(crate) const BLOCKS: [usize; 3] = [32, 64, 128];
/// A shorter block spreads an outlier by under 9 dB.
pub(crate) const SHORTEST_BLOCK: usize = 8;
/// A model needs this many weights for each entry of a rotation, whose floats then add at most an
/// eighth to its codes.
pub(crate) const WEIGHTS_PER_ENTRY: usize = 32;
/// The dB that a rotation at run time must gain, however cheap it is.
pub(crate) const LEAST_ROTATION_GAIN: f64 = 0.5;
/// With fewer sampled rows, an input is rotated as if there were no data: outliers may yet come.
pub(crate) const ROWS_TO_RULE_OUT_OUTLIERS: u64 = 128;
/// Unseen, an input is rotated if its readers have this many outputs for each channel of a block.
pub(crate) const OUTPUTS_PER_BLOCK: usize = 4;
/// Or if its rotation has no more multiply-adds than this share of the model's weights.
pub(crate) const FREE_ROTATION: f64 = 0.005;

// Ranges

/// The zero points that are tried for rows. The first and the last clip one sign.
pub(crate) const ZERO_POINTS: [u8; 16] =
    [0, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 192, 224, 255];
/// The values from which on a sign that was never seen is taken never to come.
pub(crate) const VALUES_TO_RULE_OUT_A_SIGN: u64 = 1024;
/// A scale for each row takes time, so it must leave at most this share of a fixed scale's noise.
pub(crate) const ROWS_PAY: f64 = 0.7;
/// The noise of a Gaussian row on its own `u8` scale, over its power. It stands in without data.
pub(crate) const UNSEEN_ROW_NOISE: f64 = 5e-5;
/// The runs with the largest extremes, whose spacing tells how far the next may go.
pub(crate) const TAIL_RUNS: usize = 5;
/// That spacing before any is seen, as a share of the extreme. It counts as one observation.
pub(crate) const PRIOR_SPACING: f64 = 0.2;
/// With `n` runs, fewer than this, whole runs may be louder, and a range grows by `0.5 / n`.
pub(crate) const FEW_RUNS: usize = 8;
pub(crate) const FEW_RUNS_ROOM: f64 = 0.5;

// Rounding

/// Hessians may take this much more memory than the weights. The rest wait for another pass.
pub(crate) const SPARE_HESSIAN_BYTES: u64 = 96 << 20;
/// A Hessian takes rows at full speed in batches of this many.
pub(crate) const HESSIAN_BATCH: usize = 192;
/// The most inputs of a product that are rounded together. It bounds time and memory.
pub(crate) const WIDEST_PRODUCT: usize = 3072;
/// The same of a convolution, where the positions of one channel are what varies together most.
pub(crate) const WIDEST_CONVOLUTION: usize = 1152;
/// A Hessian gets this many rows for each input, so more feeds bring variety and no more work.
pub(crate) const ROWS_PER_INPUT: usize = 4;
/// And at least this many, or half as many for each group of a grouped convolution.
pub(crate) const FEWEST_HESSIAN_ROWS: usize = 2048;
/// GPTQ's usual damping.
pub(crate) const LEAST_DAMPING: f32 = 0.01;
/// The damping that is added for each input per row: the fewer rows, the more covariance is chance.
pub(crate) const CHANCE_DAMPING: f32 = 0.15;
pub(crate) const MOST_INPUTS_PER_ROW: f32 = 10.0;
/// A bias may take this much of an `i32`, which leaves the rest to the sums.
pub(crate) const BIAS_REACH: f32 = (1 << 28) as f32;
/// The least scale of sums, a normal number.
pub(crate) const LEAST_SUM_SCALE: f32 = 1e-36;

// Weighing. All of these bound the time.

/// The float multiply-adds that go to weighing the operands that may be rotated.
pub(crate) const ROTATION_EFFORT: f64 = 1e10;
/// Those that go to weighing the layers for the search, at first.
pub(crate) const FIRST_EFFORT: f64 = 3e10;
/// And if the floor is missed.
pub(crate) const SECOND_EFFORT: f64 = 2e11;
/// But not if it is predicted to cost under this share of the time to reach it.
pub(crate) const NEAR_PRICE: f64 = 0.05;
/// The most runs that layers are weighed on.
pub(crate) const MOST_PROBED_RUNS: usize = 8;
/// Whatever the effort, a probe sees this many values of each output, if a few runs give them.
pub(crate) const FEWEST_PROBED_VALUES: usize = 256;
pub(crate) const MOST_RUNS_FOR_VALUES: usize = 4;
/// A probe runs half of the model, so their number is bounded to keep the time linear in the layers.
/// More layers than this are probed in sets. DINOv2, the deepest of the zoo in int8, has 73.
pub(crate) const MOST_PROBES: usize = 96;
/// The same for layers of fewer multiply-adds than [`TINY_LAYER`], where loading a probe takes
/// longer than the rest of the job.
pub(crate) const MOST_TINY_PROBES: usize = 16;
pub(crate) const TINY_LAYER: f64 = 1e5;
/// A set with more than this share of the noise is split and probed again.
pub(crate) const LOUD_SET: f64 = 0.125;
/// Into this many parts, and at most this many times.
pub(crate) const SPLIT_INTO: usize = 4;
pub(crate) const MOST_SPLITS: usize = 4;
/// An output that is ruined outright must not drown the order of the other layers.
pub(crate) const RUINOUS_NOISE: f64 = 1e3;

// The search

/// The fall in the natural logarithm of the noise that a whole run's time is worth, where no floor
/// asks for more: 1 % of the time for a quarter of a dB.
pub(crate) const FAIR_RATE: f64 = 6.0;
/// Cheap steps may take this share of the time, less what rotations took; it does not bound those.
/// ResNet-50 spends nearly all of it on the large tensors of its first stage, for 7 dB.
pub(crate) const MOST_SPENT: f64 = 0.15;
/// And this share of what integers gain. PP-OCR's detector would give up nearly all.
pub(crate) const MOST_OF_GAIN: f64 = 0.3;
/// But always this much, which is for steps that cost only a little space.
pub(crate) const LEAST_ALLOWANCE: f64 = 0.02;
/// They may add this share of the float weights' size, which is 4 % of the codes'.
pub(crate) const MOST_CHEAP_GROWTH: f64 = 0.01;
/// Weights are the trouble if they cause this many times the noise of all other layers. Those of
/// distilgpt2's head cause eight times as much.
pub(crate) const TROUBLESOME_WEIGHTS: f64 = 3.0;
/// A cheap step counts as costing at least this share of the time, since prices are no finer.
pub(crate) const LEAST_CHEAP_PRICE: f64 = 0.002;
/// The price of a step that costs nothing, so that such steps rank by what they save.
pub(crate) const LEAST_PRICE: f64 = 1e-5;
/// What a share of the float model's size counts for, against the same share of a run's time.
pub(crate) const SIZE_PRICE: f64 = 2.0;
/// The noise of 8-bit weights that are rounded to nearest, over that of 4-bit ones in blocks.
pub(crate) const EIGHT_BIT_NOISE: f64 = 0.02;
/// With more of its weights in float than this, quantizing a model has gained nothing.
pub(crate) const MOST_FLOAT: f64 = 0.95;
/// A convolution in float changes what its neighbours cost. Those this near are priced again, after
/// each of the first steps. Both bound the time.
pub(crate) const NEIGHBOURS: usize = 6;
pub(crate) const REPRICED_STEPS: usize = 64;
/// The search aims above the floor, since other feeds give other figures: by this many dB, and by
/// [`STANDARD_ERRORS`] of the held-out figure.
pub(crate) const LEAST_MARGIN: f64 = 0.3;
pub(crate) const STANDARD_ERRORS: f64 = 1.5;
/// But by no more than this, which is also the margin of a lone run and of made-up inputs.
pub(crate) const MOST_MARGIN: f64 = 3.0;
/// Fewer values than this give too loose a figure, so the search heeds the other runs too.
pub(crate) const FEWEST_SCORED_VALUES: usize = 1024;
pub(crate) const MOST_SCORED_RUNS: usize = 64;
/// A plan this many dB above its aim is close enough to it, and so is the best of this many tries.
pub(crate) const CLOSE_ENOUGH: f64 = 0.4;
pub(crate) const MOST_REFINEMENTS: u32 = 5;
/// A try aims this many dB higher than predictions ask, and twice as much after each miss.
pub(crate) const OVERSHOOT: f64 = 0.1;
/// The plans along the ladder that are run for the report's curve.
pub(crate) const CURVE_POINTS: usize = 4;

// Weights alone, in a format of the subject's own

// The figures are divergences of SmolLM2 in IQ4_NL, calibrated on 8,192 tokens of Wikipedia.

/// The dampings to choose from, as shares of each input's own power. The last is the diagonal. Less
/// than the first would suit held-out text of the same kind, but no other. With 1 throughout, news
/// loses 9 % and code gains 5 %.
pub(crate) const DAMPINGS: [f32; 4] = [0.3, 1.0, 3.0, f32::INFINITY];
/// The share of the median power that every input is taken to have besides its own: those that are
/// quiet on one kind of text are loud on another. Any from 0.3 to 1 gives code 9 % less than 0.01.
pub(crate) const QUIET_POWER: f32 = 0.5;
/// The powers of an input's size by which its weights may be scaled up. Most layers take the first.
pub(crate) const SCALING_STRENGTHS: [f32; 3] = [0.25, 0.0, 0.5];
/// No factor is greater than this, so that the scales of the rows that make up for it stay
/// well within `f16`.
pub(crate) const MOST_SCALING: f32 = 8.0;
/// The outputs of each site on which the choices are tried. It bounds the time.
pub(crate) const TRIED_OUTPUTS: usize = 64;
