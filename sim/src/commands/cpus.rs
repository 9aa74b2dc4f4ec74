use std::io::{self, Write};

use anyhow::Result;

/// List the built-in CPU models, or print one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sim cpus generic-sme2 > my-cpu.toml")]
pub struct Cpus {
    #[arg(value_parser = sim::BUILT_IN_CPUS.map(|(name, _)| name))]
    name: Option<String>,
}

impl Cpus {
    pub fn execute(self) -> Result<u8> {
        let mut output = io::stdout().lock();
        for (built_in, text) in sim::BUILT_IN_CPUS {
            match &self.name {
                None => writeln!(output, "{built_in}")?,
                Some(name) if name == built_in => write!(output, "{text}")?,
                Some(_) => {}
            }
        }
        Ok(0)
    }
}
