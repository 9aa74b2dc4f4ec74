//! Rounding as hosts do not: their result is moved by one unit if its error shows that it went the wrong way.

use std::hint::select_unpredictable as select;

use super::Rounding;
use super::host::{Attempt, HostFloat};
use crate::Lane;

/// A way of rounding other than to nearest even, in a form that needs no branch. With nothing set it truncates.
#[derive(Clone, Copy)]
pub struct Direction {
    pub(super) up: bool,
    pub(super) down: bool,
    pub(super) ties_away: bool,
    pub(super) to_odd: bool,
}

impl Direction {
    #[inline(always)]
    pub fn of(rounding: Rounding) -> Option<Direction> {
        let [up, down, ties_away, to_odd] =
            [Rounding::Up, Rounding::Down, Rounding::NearestAway, Rounding::Odd].map(|one| one == rounding);
        (rounding != Rounding::NearestEven).then_some(Direction { up, down, ties_away, to_odd })
    }

    /// For a wider result that is to be rounded again. `down` still gives a cancelled sum its sign.
    #[inline(always)]
    pub(super) fn provisional(self) -> Direction {
        Direction { up: false, down: self.down, ties_away: false, to_odd: true }
    }

    /// Whether every inexact result of this sign goes away from zero.
    #[inline(always)]
    pub(super) fn goes_outwards(self, is_negative: bool) -> bool {
        is_negative & self.down & !self.to_odd | !is_negative & self.up
    }

    /// `error` has the sign of the true result less the host's, and is not finite where that is unknown.
    #[inline(always)]
    pub(super) fn correct<F: HostFloat, E: HostFloat>(self, host: Attempt<F>, error: E, is_tie: bool) -> Attempt<F> {
        let (is_negative, is_low, is_high) = (host.value < F::ZERO, error > E::ZERO, error < E::ZERO);
        let (went_in, went_out) =
            (is_low & !is_negative | is_high & is_negative, is_high & !is_negative | is_low & is_negative);
        let outwards = self.goes_outwards(is_negative);
        let grows = went_in & (outwards | self.ties_away & is_tie);
        let shrinks = went_out & !(outwards | self.ties_away);
        let moved = host.value.raw().wrapping_add(grows.into()).wrapping_sub(shrinks.into());
        let value = F::from_raw(F::Bits::truncate(moved).extend() | u64::from(self.to_odd & (went_in | went_out)));
        let usual = host.usual & (error.abs() <= E::MAX) & (value.abs() <= F::MAX);
        Attempt { value: select(host.exact, host.value, value), usual, exact: host.exact }
    }

    /// [`Direction::correct`] for an error that is known in full if `is_whole`, and otherwise is no tie.
    #[inline(always)]
    pub(super) fn correct_by<F: HostFloat>(self, host: Attempt<F>, error: F, is_whole: bool) -> Attempt<F> {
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
