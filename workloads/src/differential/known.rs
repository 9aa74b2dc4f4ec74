//! Where QEMU and sim differ for a reason.

use super::trial::Trial;
use crate::tools::Target;

/// Why QEMU might differ on this trial.
pub fn doubt(_target: Target, _trial: &Trial, _text: &str) -> Option<&'static str> {
    None
}

pub fn explanation(target: Target, trial: &Trial, text: &str, _ours: &Trial, _theirs: &Trial) -> Option<&'static str> {
    doubt(target, trial, text)
}
