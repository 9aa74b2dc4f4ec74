//! The commands. Each gives its exit status, or an error if sim could not do its job.

mod calibrate;
mod check;
mod compare;
mod conventions;
mod cpus;
mod gate;
mod merge;
mod report;
mod run;
mod scan;
mod shell;
mod sweep;
mod tui;

use anyhow::Result;

/// Tells what each call costs in AArch64 SME and RISC-V Vector programs
#[derive(clap::Parser)]
#[command(name = "sim", version)]
pub enum Command {
    Run(run::Run),
    Check(check::Check),
    Tui(tui::Tui),
    Compare(compare::Compare),
    Report(report::Report),
    Gate(gate::Gate),
    Merge(merge::Merge),
    Sweep(sweep::Sweep),
    Scan(scan::Scan),
    Conventions(conventions::Conventions),
    Cpus(cpus::Cpus),
    Completions(shell::Completions),
    Man(shell::Man),
    Calibrate(calibrate::Calibrate),
}

impl Command {
    pub fn execute(self) -> Result<u8> {
        match self {
            Command::Run(command) => command.execute(),
            Command::Check(command) => command.execute(),
            Command::Tui(command) => command.execute(),
            Command::Compare(command) => command.execute(),
            Command::Report(command) => command.execute(),
            Command::Gate(command) => command.execute(),
            Command::Merge(command) => command.execute(),
            Command::Sweep(command) => command.execute(),
            Command::Scan(command) => command.execute(),
            Command::Conventions(command) => command.execute(),
            Command::Cpus(command) => command.execute(),
            Command::Completions(command) => command.execute(),
            Command::Man(command) => command.execute(),
            Command::Calibrate(command) => command.execute(),
        }
    }
}
