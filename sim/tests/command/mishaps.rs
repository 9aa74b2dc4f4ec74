//! Programs that fault, run away or are stopped. Each still gets its report.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use reports::{Report, StopKind};
use rustix::process::{Pid, Signal, kill_process};
use workloads::prebuilt;

use crate::{Arch, BOTH, Run, SIM};

#[test]
fn the_exit_status_is_the_guests() {
    BOTH.into_iter().for_each(|arch| assert_eq!(Run::guest("mishaps", arch, &[]).status, 7));
}

#[test]
fn a_fault_names_its_place_and_its_reason() {
    let cases = [
        (Arch::A64, "mode", 132, "AdvSIMD in streaming mode", "add v0.4s, v0.4s, v0.4s", "wrong_mode"),
        (Arch::Rv, "mode", 132, "vtype is illegal", "vadd.vv v1, v2, v3", "wrong_mode"),
        (Arch::A64, "address", 139, "cannot read 8 bytes at 0x18", "ldr", "bad_address"),
        (Arch::Rv, "address", 139, "cannot read 8 bytes at 0x18", "ld", "bad_address"),
        (Arch::A64, "unimplemented", 125, "FEAT_AES", "aese", "unimplemented"),
        (Arch::Rv, "unimplemented", 125, "zbc", "clmul", "unimplemented"),
    ];
    for (arch, mishap, status, reason, instruction, function) in cases {
        let run = Run::guest("mishaps", arch, &[mishap]);
        let stop = run.report().run.stop.unwrap();
        let functions: Vec<&str> = stop.backtrace.iter().map(|frame| frame.function.as_str()).collect();
        assert_eq!((run.status, functions), (status, vec![function, "main", "_start"]));
        for part in [reason, instruction, "mishaps.c:", &format!("{:#x}", stop.backtrace[0].address)] {
            assert!(run.stderr.contains(part), "{part} is not in {}", run.stderr);
        }
    }
}

#[test]
fn endless_recursion_overflows_the_guests_stack() {
    for arch in BOTH {
        let run = Run::guest("mishaps", arch, &["recursion"]);
        assert!(run.status == 139 && run.stderr.contains("stack overflow"), "{}", run.stderr);
    }
}

#[test]
fn tail_calls_can_go_on_for_longer_than_any_stack() {
    for arch in BOTH {
        Run::guest("mishaps", arch, &["tail-calls"]).expect(&["ping->pong calls=1000000", "pong->ping calls=1000000"]);
    }
}

#[test]
fn the_instruction_limit_is_exact_even_in_a_hot_loop() {
    for (arch, limit) in [(Arch::A64, 30_000_001), (Arch::Rv, 30_000_002), (Arch::Rv, 17), (Arch::A64, 0)] {
        let run = Run::guest("mishaps", arch, &["--max-instructions", &limit.to_string(), "loop"]);
        let report = run.report();
        assert_eq!(
            (run.status, report.totals.instructions, report.run.stop.unwrap().kind),
            (125, limit, StopKind::Limit)
        );
    }
}

#[test]
fn refused_calls_fail_and_are_listed() {
    for (mishap, answer, name) in [("socket", "-1\n", "socket"), ("unknown-call", "-38\n", "unknown call 999")] {
        let run = Run::guest("mishaps", Arch::Rv, &[mishap]);
        assert!(run.stdout == answer && run.stderr.contains(&format!("Refused system call: {name}")), "{}", run.stderr);
    }
}

#[test]
fn an_interrupt_ends_the_run_with_a_report() {
    let scratch = tempfile::tempdir().unwrap();
    let json = scratch.path().join("report.json");
    let mut command = Command::new(SIM);
    command.args(["run", "--json"]).arg(&json).arg(prebuilt::path("mishaps", Arch::A64)).arg("loop");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let report: Report = serde_json::from_slice(&std::fs::read(json).unwrap()).unwrap();
    assert_eq!(report.run.stop.unwrap().kind, StopKind::Interrupted);
}

#[test]
fn a_wait_that_nothing_can_end_is_a_deadlock() {
    for mishap in ["deadlock", "own-pipe"] {
        let run = Run::guest("mishaps", Arch::Rv, &[mishap]);
        assert_eq!((run.status, run.report().run.stop.unwrap().kind), (125, StopKind::Deadlock));
    }
}

#[test]
fn each_limit_is_named_when_it_is_reached() {
    let cases = [
        ("huge-mapping", 7, "-12\n", "64 GiB"),
        ("threads", 7, "1023\n", "1024 threads"),
        ("deep-calls", 125, "", "nested more than 1048576 deep"),
    ];
    for (mishap, status, stdout, limit) in cases {
        let run = Run::guest("mishaps", Arch::A64, &[mishap]);
        assert_eq!((run.status, run.stdout.as_str()), (status, stdout), "{}", run.stderr);
        assert!(run.stderr.contains(limit), "{}", run.stderr);
    }
}

#[test]
fn a_report_holds_no_environment_values() {
    let mut command = Command::new(SIM);
    command
        .env("TOKEN", "very-private")
        .args(["run", "--json", "/dev/stdout"])
        .arg(prebuilt::path("mishaps", Arch::Rv));
    let json = String::from_utf8(command.arg("address").output().unwrap().stdout).unwrap();
    assert!(json.contains("bad_address") && !json.contains("very-private"));
}
