use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use reports::{Placements, Report};
use traces::{CallingConvention, Signature};

use super::run::Invocation;
use crate::output::{ReportFile, print};

/// Compare RVV calling conventions, for a C signature or for a whole run
#[derive(clap::Args)]
#[command(
    mut_arg("program", |program| program.value_name("SIGNATURE|ELF").help("A C prototype, a list of types, or a RISC-V program")),
    after_help = "Examples:
  sim conventions 'vfloat32m8_t f(vfloat32m1_t a, vfloat32m8_t b, vbool4_t m)'
  sim conventions 'm2, m1, mask -> m8'
  sim conventions --convention psabi --convention mine.toml kernel.elf"
)]
pub struct Conventions {
    /// sequential, packed, epi, merged, psabi or a file; may be repeated [default: all five]
    #[arg(long = "convention", value_name = "NAME|FILE")]
    conventions: Vec<String>,
    #[command(flatten)]
    invocation: Invocation,
}

fn load(name: &str) -> Result<CallingConvention> {
    let built_in = CallingConvention::built_in();
    if let Some(convention) = built_in.iter().find(|convention| convention.name == name) {
        return Ok(convention.clone());
    }
    let names: Vec<&str> = built_in.iter().map(|convention| &*convention.name).collect();
    ensure!(Path::new(name).exists(), "{name} is neither a file nor a built-in convention ({})", names.join(", "));
    let text = reports::read_text(Path::new(name)).with_context(|| format!("cannot read {name}"))?;
    toml::from_str(&text).map_err(|error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        anyhow::anyhow!("{name}, line {line}: {}", error.message())
    })
}

impl Conventions {
    pub fn execute(mut self) -> Result<u8> {
        let conventions = match &self.conventions[..] {
            [] => CallingConvention::built_in(),
            names => names.iter().map(|name| load(name)).collect::<Result<_>>()?,
        };
        if !self.invocation.program.exists() {
            return self.place(&conventions);
        }
        self.invocation.options.conventions = conventions;
        let show = |report: &mut Report| {
            let stop = report.run.stop.iter().map(|stop| format!("{stop}\n"));
            stop.chain(report.conventions.iter().map(ToString::to_string)).collect()
        };
        Ok(self.invocation.report(show)?.run.exit_status)
    }

    fn place(&self, conventions: &[CallingConvention]) -> Result<u8> {
        let text = self.invocation.program.to_string_lossy();
        let signature = match text.parse::<Signature>() {
            Ok(signature) => signature,
            Err(error) => bail!("`{text}` is neither a file nor a signature: {error}"),
        };
        ensure!(self.invocation.arguments.is_empty(), "a signature must be one argument; put it in quotes");
        let placements = Placements::new(&signature, conventions);
        if let Some(path) = &self.invocation.json {
            ReportFile::prepare(path)?.write_with(|writer| reports::write_json(&placements, writer))?;
        }
        print(|writer| write!(writer, "{placements}"))?;
        Ok(0)
    }
}
