//! Programs for Spike and for Arm's models, with the start-up code that they have there.

use reports::StopKind;

use crate::{Arch, Run};

#[test]
fn htif_prints_and_exits_through_a_trap_handler() {
    const ECALL_FROM_USER: i32 = 8;
    let run = Run::guest("bare_htif", Arch::Rv, &["--vlen", "512"]);
    assert_eq!((run.stdout.as_str(), run.status), ("ok\n", 64 + ECALL_FROM_USER), "{}", run.stderr);
    run.expect(&["reset->main calls=1", "main->handler calls=3"]);
    // The host answers at once, so no loop turns while it waits.
    assert!(run.report().totals.instructions < 100);
}

#[test]
fn semihosting_prints_and_exits_at_the_length_that_start_up_code_allows() {
    let run = Run::guest("bare_semihosting", Arch::A64, &["--svl", "512"]);
    assert_eq!((run.stdout.as_str(), run.status), ("ok\n", 32), "{}", run.stderr);
    run.expect(&["reset->main calls=1 mode_switches=2"]);
}

#[test]
fn a_program_that_halts_is_not_waited_for() {
    let run = Run::guest("bare_semihosting", Arch::A64, &["--svl", "128"]);
    assert_eq!((run.status, run.report().run.stop.unwrap().kind), (125, StopKind::Deadlock));
}
