//! Tests of the `sim` command, on the prebuilt programs. They need no cross compiler and no QEMU.

mod advice;
mod bad_input;
mod bare_metal;
mod conventions;
mod cpus;
mod events;
mod instructions;
mod mishaps;
mod random_code;
mod reporting;
mod rules;
mod scan;
mod sweep;
mod timing;

use std::path::Path;
use std::process::Command;

use reports::Report;
use workloads::prebuilt;
use workloads::tools::Arch;

const SIM: &str = env!("CARGO_BIN_EXE_sim");
const BOTH: [Arch; 2] = [Arch::A64, Arch::Rv];

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
    json: Option<Vec<u8>>,
}

/// Runs a command on a file, with `--json`, in a folder of its own.
fn sim(command: &str, file: &Path, arguments: &[&str], input: &[u8]) -> Run {
    let (scratch, mut sim) = (tempfile::tempdir().unwrap(), Command::new(SIM));
    let json = scratch.path().join("report.json");
    sim.current_dir(&scratch).args([command, "--json"]).arg(&json).arg(file).args(arguments);
    let output = workloads::tools::output_of(&mut sim, input).unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
    let status = output.status.code().expect("sim itself must not be killed");
    Run { status, stdout, stderr, json: std::fs::read(json).ok() }
}

impl Run {
    fn of(program: &Path, arguments: &[&str]) -> Run {
        sim("run", program, arguments, b"")
    }

    fn guest(name: &str, arch: Arch, arguments: &[&str]) -> Run {
        Run::of(&prebuilt::path(name, arch), arguments)
    }

    fn report(&self) -> Report {
        serde_json::from_slice(self.json.as_ref().expect(&self.stderr)).unwrap()
    }

    /// Each is written as `workloads crosscheck` takes it.
    #[track_caller]
    fn expect(&self, expectations: &[&str]) {
        let report = self.report();
        expectations.iter().for_each(|expectation| workloads::crosscheck::check(&report, expectation).unwrap());
    }
}
