//! The size that a photo is resized to. Each rule rounds as the processors that use it do.

/// Height, then width.
pub(super) type Size = [u32; 2];

#[derive(Clone, Copy, Debug)]
pub(super) struct Resize {
    pub(super) rule: Rule,
    pub(super) snap: Snap,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    Keep,
    Exact(Size),
    /// The shorter side to `to`, unless the longer would then pass `longest`.
    Shorter {
        to: u32,
        longest: Option<u32>,
    },
    /// As `Shorter`, but to the nearest pixel.
    ShorterRounded {
        to: u32,
        longest: Option<u32>,
    },
    /// The longer side to this.
    Longer(u32),
    /// The greatest size of the same shape that fits into this one.
    Within(Size),
    /// The least size of the same shape that covers this one.
    Cover(Size),
    /// Keeps the shape, and matches the side of this size that needs the least scaling.
    NearerSide(Size),
    /// Scales as `bound` says, and then down to at most `longest`.
    Bounded {
        bound: Bound,
        longest: Option<u32>,
    },
    /// A line of print: to the height of `usual`, and no wider than `widest`.
    Line {
        usual: Size,
        widest: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Bound {
    LongerAtMost(u32),
    ShorterAtLeast(u32),
    LongerExactly(u32),
}

/// Makes each side a multiple of a number.
#[derive(Clone, Copy, Debug)]
pub(super) enum Snap {
    Down(u32),
    Up(u32),
    Nearest(u32),
}

impl From<Rule> for Resize {
    fn from(rule: Rule) -> Self {
        Self { rule, snap: Snap::Down(1) }
    }
}

impl Resize {
    pub(super) fn size(self, photo: Size) -> Size {
        self.rule.sides(photo.map(f64::from)).map(|side| self.snap.apply(side))
    }
}

impl Rule {
    fn sides(self, photo: [f64; 2]) -> [f64; 2] {
        let [height, width] = photo;
        let (shorter, longer) = (height.min(width), height.max(width));
        let times = |factor: f64| photo.map(|side| side * factor);
        let scaled = |to: f64, from: f64| photo.map(|side| to * side / from);
        let factors = |[h, w]: Size| [f64::from(h) / height, f64::from(w) / width];
        match self {
            Self::Keep => photo,
            Self::Exact(size) => size.map(f64::from),
            Self::Shorter { to, longest } => {
                let is_capped = |longest: &f64| longer / shorter * f64::from(to) > *longest;
                let cap = longest.map(f64::from).filter(is_capped);
                let exact = cap.map_or(to.into(), |longest| longest * shorter / longer);
                let short = exact.round_ties_even();
                let long =
                    if short == shorter { longer } else { (exact * longer / shorter).floor() };
                if width < height { [long, short] } else { [short, long] }
            }
            Self::ShorterRounded { to, longest } => {
                shrunk(times(f64::from(to) / shorter), longest).map(f64::round_ties_even)
            }
            Self::Longer(to) => times(f64::from(to) / longer).map(f64::round),
            Self::Within(size) => {
                let [by_height, by_width] = factors(size);
                times(by_height.min(by_width)).map(f64::floor)
            }
            Self::Cover([h, w]) if f64::from(h) * width > f64::from(w) * height => {
                scaled(h.into(), height)
            }
            Self::Cover([_, w]) => scaled(w.into(), width),
            Self::NearerSide(size) => {
                let [by_height, by_width] = factors(size);
                let is_width_nearer = (1.0 - by_width).abs() < (1.0 - by_height).abs();
                times(if is_width_nearer { by_width } else { by_height })
            }
            Self::Bounded { bound, longest } => {
                let factor = match bound {
                    Bound::LongerAtMost(side) => (f64::from(side) / longer).min(1.0),
                    Bound::ShorterAtLeast(side) => (f64::from(side) / shorter).max(1.0),
                    Bound::LongerExactly(side) => f64::from(side) / longer,
                };
                shrunk(times(factor).map(f64::floor), longest).map(f64::floor)
            }
            Self::Line { usual, widest } => {
                let [usual_height, usual_width] = usual.map(f64::from);
                let own = usual_height * (width / height);
                let room = own.max(usual_height * (usual_width / usual_height)).floor();
                let widest = f64::from(widest);
                [usual_height, if room > widest { widest } else { room.min(own.ceil()) }]
            }
        }
    }
}

fn shrunk(sides: [f64; 2], longest: Option<u32>) -> [f64; 2] {
    let factor = longest.map_or(1.0, |longest| f64::from(longest) / sides[0].max(sides[1]));
    sides.map(|side| side * factor.min(1.0))
}

impl Snap {
    fn apply(self, side: f64) -> u32 {
        let (Self::Down(step) | Self::Up(step) | Self::Nearest(step)) = self;
        let steps = side / f64::from(step);
        let whole = match self {
            Self::Down(_) => steps.floor(),
            Self::Up(_) => steps.ceil(),
            Self::Nearest(_) => steps.round_ties_even(),
        };
        (whole.max(1.0) * f64::from(step)) as u32
    }
}

/// Donut's thumbnail: the longer side shrinks to fit `frame`, and the other follows it.
pub(super) fn thumbnail(photo: Size, frame: Size) -> Size {
    let [height, width] = photo;
    let fitted = [height.min(frame[0]), width.min(frame[1])];
    let following = |side: u32, to: u32, from: u32| {
        ((u64::from(side) * u64::from(to) / u64::from(from)) as u32).max(1)
    };
    match height.cmp(&width) {
        _ if fitted == photo => photo,
        std::cmp::Ordering::Greater => [fitted[0], following(width, fitted[0], height)],
        std::cmp::Ordering::Less => [following(height, fitted[1], width), fitted[1]],
        std::cmp::Ordering::Equal => fitted,
    }
}
