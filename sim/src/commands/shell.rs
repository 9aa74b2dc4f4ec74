//! What a shell can be told of the commands, made from their definitions.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::Command;

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sim completions bash > ~/.local/share/bash-completion/completions/sim")]
pub struct Completions {
    shell: clap_complete::Shell,
}

/// Write the man pages into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sim man ~/.local/share/man/man1")]
pub struct Man {
    folder: PathBuf,
}

impl Completions {
    pub fn execute(self) -> Result<u8> {
        // The generator panics on an error, such as a closed pipe, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "sim", &mut script);
        io::stdout().write_all(&script)?;
        Ok(0)
    }
}

impl Man {
    pub fn execute(self) -> Result<u8> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Command::command(), &self.folder))
            .with_context(|| format!("cannot write to {}", self.folder.display()))?;
        Ok(0)
    }
}
