//! Turns matrices that lie in plain slices.

/// The transpose of a matrix with this many columns.
pub(crate) fn transposed<T: Copy>(values: &[T], columns: usize) -> Vec<T> {
    /// Rows that are read side by side, so that whole cache lines are written.
    const STRIP: usize = 64;
    let (rows, mut out) = (values.len() / columns, values.to_vec());
    for (top, strip) in (0..).step_by(STRIP).zip(values.chunks(STRIP * columns)) {
        for (column, out) in out.chunks_mut(rows).enumerate() {
            out[top..]
                .iter_mut()
                .zip(strip.chunks(columns))
                .for_each(|(out, row)| *out = row[column]);
        }
    }
    out
}
