use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use sim::CpuDescription;

use crate::output::ReportFile;

const STEPS: &str = "Steps:
  sim calibrate -o probes.c
  cc -O2 probes.c -o probes && ./probes > timings.txt     # on the chip; RISC-V needs -march=rv64gcv
  sim calibrate timings.txt --cpu apple-m4 -o my-cpu.toml
  sim run kernel.elf --cpu my-cpu.toml";

/// Write timing probes for real hardware, or fit a CPU model to what they printed
#[derive(clap::Args)]
#[command(after_help = STEPS)]
pub struct Calibrate {
    /// What the probes printed. Without it, the result is the probes, as one C file
    timings: Option<PathBuf>,
    /// The model that gives all that the probes cannot tell [default: generic-sme2 or generic-rvv]
    #[arg(long, value_name = "NAME|FILE", requires = "timings")]
    cpu: Option<String>,
    /// Where the result goes [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Calibrate {
    pub fn execute(self) -> Result<u8> {
        let file =
            self.output.as_deref().map(|path| ReportFile::prepare_apart_from(path, &self.timings)).transpose()?;
        let name = self.output.as_deref().and_then(|path| path.file_stem()?.to_str()).unwrap_or("calibrated");
        let text = match &self.timings {
            Some(timings) => CpuDescription::calibrated(timings, self.cpu.as_deref(), name)?.to_string(),
            None => sim::probe_source(),
        };
        match file {
            Some(file) => file.write_with(|writer| writer.write_all(text.as_bytes()))?,
            None => io::stdout().write_all(text.as_bytes())?,
        }
        Ok(0)
    }
}
