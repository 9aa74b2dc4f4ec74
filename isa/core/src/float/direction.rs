//! Rounding as hosts do not: their result is moved by one unit if its error shows that it went the wrong way.

use num_traits::PrimInt;

use super::Rounding;
use super::host::{Attempt, HostFloat};
use crate::Lane;

/// All ones or zero. It is read from memory at the width of a lane, or the compiler would widen the lanes to it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Switch([u8; 8]);

impl Switch {
    pub const ON: Switch = Switch([!0; 8]);
    const OFF: Switch = Switch([0; 8]);

    #[inline(always)]
    pub fn mask<T: Lane>(&self) -> T {
        bytemuck::pod_read_unaligned(&self.0[..size_of::<T>()])
    }
}

/// A way of rounding other than to nearest even. With nothing switched on, it truncates.
pub struct Direction {
    /// Whether every inexact positive result goes away from zero, and whether every negative one does.
    pub(super) outwards: [Switch; 2],
    pub(super) ties_away: Switch,
    pub(super) to_odd: Switch,
    /// Terms that cancel give a negative zero.
    negative_zero: Switch,
}

const TRUNCATING: Direction =
    Direction { outwards: [Switch::OFF; 2], ties_away: Switch::OFF, to_odd: Switch::OFF, negative_zero: Switch::OFF };
const TO_ODD: Direction = Direction { to_odd: Switch::ON, ..TRUNCATING };

impl Direction {
    #[inline(always)]
    pub fn of(rounding: Rounding) -> Option<&'static Direction> {
        match rounding {
            Rounding::NearestEven => None,
            Rounding::Up => Some(&Direction { outwards: [Switch::ON, Switch::OFF], ..TRUNCATING }),
            Rounding::Down => {
                Some(&Direction { outwards: [Switch::OFF, Switch::ON], negative_zero: Switch::ON, ..TRUNCATING })
            }
            Rounding::TowardZero => Some(&TRUNCATING),
            Rounding::NearestAway => Some(&Direction { ties_away: Switch::ON, ..TRUNCATING }),
            Rounding::Odd => Some(&TO_ODD),
        }
    }

    /// For a wider result that is to be rounded again.
    #[inline(always)]
    pub(super) fn provisional(&self) -> &Direction {
        if self.negative_zero == Switch::ON { &Direction { negative_zero: Switch::ON, ..TO_ODD } } else { &TO_ODD }
    }

    #[inline(always)]
    pub(super) fn goes_outwards<T: Lane + PrimInt>(&self, is_negative: T) -> T {
        !is_negative & self.outwards[0].mask() | is_negative & self.outwards[1].mask()
    }

    /// Negating the terms of a sum in this way, and then the sum, changes nothing but the sign of a cancelled one.
    #[inline(always)]
    pub(super) fn mirror<F: HostFloat>(&self, value: F) -> F {
        F::from_raw(value.raw() ^ self.negative_zero.mask::<F::Bits>().extend() & F::FORMAT.sign(true))
    }

    /// `error` has the sign of the true result less the host's, and is not finite where that is unknown.
    #[inline(always)]
    pub(super) fn correct<F: HostFloat, E: HostFloat>(&self, host: Attempt<F>, error: E, is_tie: bool) -> Attempt<F> {
        let (is_negative, is_high) = (F::Bits::mask(host.value < F::ZERO), F::Bits::mask(error < E::ZERO));
        let (is_inexact, went_out) = (F::Bits::mask(error.abs() > E::ZERO), is_high ^ is_negative);
        let (outwards, ties_away) = (self.goes_outwards(is_negative), self.ties_away.mask::<F::Bits>());
        let grows = is_inexact & !went_out & (outwards | ties_away & F::Bits::mask(is_tie));
        let shrinks = is_inexact & went_out & !(outwards | ties_away);
        let moved = F::Bits::wrap(host.value.raw().wrapping_sub(grows.extend()).wrapping_add(shrinks.extend()));
        let value = F::from_raw((moved | is_inexact & self.to_odd.mask() & F::Bits::wrap(1)).extend());
        let usual = host.usual & (error.abs() <= E::MAX) & (value.abs() <= F::MAX);
        Attempt { value, usual, exact: host.exact }
    }

    /// [`Direction::correct`] for an error that is known in full if `is_whole`, and otherwise is no tie.
    #[inline(always)]
    pub(super) fn correct_by<F: HostFloat>(&self, host: Attempt<F>, error: F, is_whole: bool) -> Attempt<F> {
        let unit = error + error;
        self.correct(host, error, is_whole & ((host.value + unit) - host.value == unit))
    }
}

/// The rounded sum, and exactly what it lacks.
#[inline(always)]
pub(super) fn two_sum<F: HostFloat>(a: F, b: F) -> (F, F) {
    let sum = a + b;
    let of_b = sum - a;
    (sum, (a - (sum - of_b)) + (b - of_b))
}
