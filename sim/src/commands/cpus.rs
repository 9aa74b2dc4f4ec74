use std::io::{self, Write};

use anyhow::Result;
use sim::{BUILT_IN_CPUS, CpuDescription};

/// List the built-in CPU models, or show one with the source of every parameter
#[derive(clap::Args)]
#[command(after_help = "What is shown is a model file itself:\n  sim cpus apple-m4 > my-cpu.toml")]
pub struct Cpus {
    /// A built-in model or a model file
    #[arg(value_name = "NAME|FILE")]
    name: Option<String>,
}

impl Cpus {
    pub fn execute(self) -> Result<u8> {
        let mut output = io::stdout().lock();
        match &self.name {
            Some(name) => output.write_all(CpuDescription::load(name)?.checked()?.to_string().as_bytes())?,
            // Scripts loop over the names, so they get nothing else.
            None if !io::IsTerminal::is_terminal(&output) => {
                BUILT_IN_CPUS.iter().try_for_each(|(name, _)| writeln!(output, "{name}"))?;
            }
            None => {
                for (name, _) in BUILT_IN_CPUS {
                    writeln!(output, "{name:<15}{}", CpuDescription::load(name)?.about)?;
                }
            }
        }
        Ok(0)
    }
}
