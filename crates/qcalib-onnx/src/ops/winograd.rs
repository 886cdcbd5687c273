//! 3 × 3 convolutions by Winograd's F(2 × 2, 3 × 3), in 16 products for each 36 of the plain way.
//!
//! It only adds and halves, so it is about as accurate. Larger tiles would not be. It saves a fifth of
//! the CPU time of calibrating ResNet-18 (AVX2, one thread).

use super::call::Call;
use super::packed::{Floats, Packed};
use crate::error::Result;
use crate::window::{Axis, Window};

/// Channels that are transformed together.
const LANES: usize = 8;
type Lanes = [f32; LANES];

/// With fewer channels the transforms take more than is saved. With more, the filters take too
/// much memory.
const CHANNELS: std::ops::RangeInclusive<usize> = 16..=512;
/// With fewer tiles, fetching the larger filters takes more than is saved.
const FEWEST_TILES: usize = 32;
/// The tiles of one round of products, so that its operands stay in the cache.
const BAND_TILES: usize = 96;

/// A convolution of one group, with constant weights. `None` if the plain way is the better one, or
/// if a result is not finite: here that would spread over its tile.
pub(super) fn convolve(
    call: &Call,
    window: &Window,
    (x, channels): (&[f32], usize),
    (weights, bias): (&[f32], Option<&[f32]>),
) -> Result<Option<Vec<f32>>> {
    let (&[down, across], Some(Packed::Tiles(matrices))) = (&window.axes[..], call.packed) else {
        return Ok(None);
    };
    let filters = weights.len() / (channels * window.taps());
    let tiles = [down, across].map(|axis| (axis.output as usize).div_ceil(2));
    let is_plain = |axis: &Axis| (axis.kernel, axis.stride, axis.dilation) == (3, 1, 1);
    let suits = |count: &usize| CHANNELS.contains(count) && count.is_multiple_of(LANES);
    if !(window.axes.iter().all(is_plain) && [channels, filters].iter().all(suits))
        || tiles[0] * tiles[1] < FEWEST_TILES
    {
        return Ok(None);
    }
    let tiling = Tiling { down, across, columns: tiles[1], channels, filters };
    let rows = BAND_TILES.div_ceil(tiling.columns);
    call.reserve(&[24, rows + 1, tiling.columns + 1, channels + filters], size_of::<f32>())?;
    let matrices = matrices.get_or_init(|| transform_filters(weights, [channels, filters]));
    let (image_len, out_len) = (channels * window.plane(), filters * window.positions());
    let mut out = vec![0.0; x.len() / image_len * out_len];
    for (image, out) in x.chunks(image_len).zip(out.chunks_mut(out_len)) {
        for first in (0..tiles[0]).step_by(rows) {
            let inputs = tiling.inputs(image, first, rows.min(tiles[0] - first));
            let products = matrices.iter().zip(&inputs).map(|(w, x)| w.product(x.as_flattened()));
            tiling.store(&products.collect::<Result<Vec<_>>>()?, bias, first, out);
        }
    }
    Ok(out.iter().fold(true, |all, y| all & y.is_finite()).then_some(out))
}

/// For each of a tile's 16 places, a matrix from channels to filters.
fn transform_filters(weights: &[f32], shape @ [channels, filters]: [usize; 2]) -> Vec<Floats> {
    let spread = |[a, b, c]: [f32; 3]| [a, 0.5 * (a + c + b), 0.5 * (a + c - b), c];
    let mut places = vec![Vec::new(); 16];
    places.iter_mut().for_each(|place| place.reserve_exact(channels * filters));
    for &[a, b, c] in weights.as_chunks::<3>().0.as_chunks().0 {
        let [a, b, c] = [spread(a), spread(b), spread(c)];
        for column in 0..4 {
            for (row, value) in spread([a[column], b[column], c[column]]).into_iter().enumerate() {
                places[4 * row + column].push(value);
            }
        }
    }
    places.iter().map(|place| Floats::new(place, shape, true)).collect()
}

#[inline(always)]
fn add(a: Lanes, b: Lanes) -> Lanes {
    std::array::from_fn(|lane| a[lane] + b[lane])
}

#[inline(always)]
fn sub(a: Lanes, b: Lanes) -> Lanes {
    std::array::from_fn(|lane| a[lane] - b[lane])
}

#[inline(always)]
fn transform_input([a, b, c, d]: [Lanes; 4]) -> [Lanes; 4] {
    [sub(a, c), add(b, c), sub(c, b), sub(b, d)]
}

#[inline(always)]
fn transform_output([a, b, c, d]: [Lanes; 4]) -> [Lanes; 2] {
    [add(add(a, b), c), sub(sub(b, c), d)]
}

struct Tiling {
    down: Axis,
    across: Axis,
    /// The tiles in a row.
    columns: usize,
    channels: usize,
    filters: usize,
}

impl Tiling {
    /// The padded pixels under `rows` rows of tiles from `first` on, with their channels last.
    fn band(&self, image: &[f32], first: usize, rows: usize) -> Vec<f32> {
        let [height, width] = [self.down, self.across].map(|axis| axis.input as usize);
        let [top, left] = [self.down, self.across].map(|axis| axis.pads[0] as usize);
        let line = (2 * self.columns + 2) * self.channels;
        let mut band = vec![0.0; (2 * rows + 2) * line];
        for (y, line) in (2 * first..).zip(band.chunks_mut(line)) {
            let Some(y) = y.checked_sub(top).filter(|&y| y < height) else { continue };
            for (group, planes) in image.chunks(LANES * height * width).enumerate() {
                let from: [_; LANES] =
                    std::array::from_fn(|lane| &planes[(lane * height + y) * width..][..width]);
                for (x, pixel) in (0..width).zip(line.chunks_exact_mut(self.channels).skip(left)) {
                    pixel.as_chunks_mut().0[group] = from.map(|row| row[x]);
                }
            }
        }
        band
    }

    /// For each place, a matrix from those tiles to channels.
    fn inputs(&self, image: &[f32], first: usize, rows: usize) -> Vec<Vec<Lanes>> {
        let (band, groups) = (self.band(image, first, rows), self.channels / LANES);
        let (band, line) = (band.as_chunks().0, (2 * self.columns + 2) * groups);
        let mut places = vec![vec![[0.0; LANES]; rows * self.columns * groups]; 16];
        for tile in 0..rows * self.columns {
            let corner = 2 * (tile / self.columns * line + tile % self.columns * groups);
            for group in 0..groups {
                let mut rows = [[[0.0; LANES]; 4]; 4];
                for y in 0..4 {
                    let at = |x| band[corner + y * line + x * groups + group];
                    rows[y] = transform_input([at(0), at(1), at(2), at(3)]);
                }
                for x in 0..4 {
                    let column = transform_input([rows[0][x], rows[1][x], rows[2][x], rows[3][x]]);
                    for y in 0..4 {
                        places[4 * y + x][tile * groups + group] = column[y];
                    }
                }
            }
        }
        places
    }

    /// Turns each place's products into the outputs of the tiles from row `first` on.
    fn store(&self, products: &[Vec<f32>], bias: Option<&[f32]>, first: usize, out: &mut [f32]) {
        let [height, width] = [self.down, self.across].map(|axis| axis.output as usize);
        let places: [&[Lanes]; 16] = std::array::from_fn(|place| products[place].as_chunks().0);
        let (groups, line) = (self.filters / LANES, 2 * self.columns);
        let mut lines = vec![[0.0; LANES]; 2 * line];
        for row in 0..places[0].len() / (groups * self.columns) {
            for (group, planes) in out.chunks_mut(LANES * height * width).enumerate() {
                let bias = bias.map_or([0.0; LANES], |bias| bias.as_chunks().0[group]);
                for column in 0..self.columns {
                    let at = |place: usize| {
                        places[place][(row * self.columns + column) * groups + group]
                    };
                    let mut halves = [[[0.0; LANES]; 4]; 2];
                    for x in 0..4 {
                        [halves[0][x], halves[1][x]] =
                            transform_output([at(x), at(4 + x), at(8 + x), at(12 + x)]);
                    }
                    for y in 0..2 {
                        let [left, right] = transform_output(halves[y]);
                        lines[y * line + 2 * column] = add(left, bias);
                        lines[y * line + 2 * column + 1] = add(right, bias);
                    }
                }
                for (y, line) in (2 * (first + row)..height).zip(lines.chunks(line)) {
                    for lane in 0..LANES {
                        let out = &mut planes[(lane * height + y) * width..][..width];
                        out.iter_mut().zip(line).for_each(|(out, pixel)| *out = pixel[lane]);
                    }
                }
            }
        }
    }
}
