//! Mean and spread in a form that merges without cancellation.

/// Sums of the values' distances from an origin. With the origin near the mean they lose no more
/// than a second pass would, however far the mean is from zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Moments {
    pub(crate) count: u64,
    pub(crate) origin: f64,
    pub(crate) sum: f64,
    pub(crate) squares: f64,
}

impl Moments {
    pub(crate) fn mean(self) -> f64 {
        self.origin + self.sum / self.count as f64
    }

    pub(crate) fn std(self) -> f64 {
        libm::sqrt(self.squares_about_mean().max(0.0) / self.count as f64)
    }

    /// Whether moving the origin to the mean would cancel more than six bits of `squares`.
    pub(crate) fn is_off_centre(self) -> bool {
        64.0 * self.squares_about_mean() < self.squares
    }

    pub(crate) fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let (weight, other_weight) = (self.count as f64, other.count as f64);
        let origin = (self.mean() * weight + other.mean() * other_weight) / (weight + other_weight);
        // Rounding must not push the origin past both means: constant data has no spread.
        let origin = origin.max(self.mean().min(other.mean())).min(self.mean().max(other.mean()));
        let (a, b) = (self.about(origin), other.about(origin));
        Self {
            count: a.count.saturating_add(b.count),
            origin,
            sum: a.sum + b.sum,
            squares: a.squares + b.squares,
        }
    }

    fn squares_about_mean(self) -> f64 {
        self.squares - self.sum * self.sum / self.count as f64
    }

    fn about(self, origin: f64) -> Self {
        let shift = self.origin - origin;
        let sum = self.sum + shift * self.count as f64;
        Self { origin, sum, squares: self.squares + shift * (self.sum + sum), ..self }
    }
}
