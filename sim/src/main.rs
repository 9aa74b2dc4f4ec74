//! The command line. Each command is a file in `commands`.

mod commands;
mod output;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use commands::Command;

/// Lifting allocates a great deal, and is most of a short run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(Command::parse().execute().unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", reports::printable(&format!("{error:#}")));
        sim::FAILED
    }))
}
