//! The command line. Each command is a file in `commands`.

mod commands;
mod output;

use std::io::{self, Write};

use clap::Parser;

use commands::Command;

/// Lifting allocates a great deal, and is most of a short run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let status = Command::parse().execute().unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", reports::printable(&format!("{error:#}")));
        sim::FAILED
    });
    let _ = io::stdout().flush();
    // The allocator would first hand its pages back one by one, which takes a tenth of a short run.
    signal_hook::low_level::exit(status.into())
}
