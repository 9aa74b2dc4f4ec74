use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use indicatif::ProgressBar;

use super::run::{Invocation, interruption};
use crate::output::{self, ReportFile};

/// As a shell reports SIGINT.
const INTERRUPTED: u8 = 130;

/// Run a program over lists of vector lengths and CPUs, and compare its outputs
#[derive(Args)]
#[command(
    after_help = "Without a list, SVL or VLEN goes from 128 to 2048. The exit status is 1 if the outputs differ.\n\n\
        Examples:\n  sim sweep kernel.elf\n  sim sweep --svl 256,512 --cpu generic-sme2,apple-m4 -- kernel.elf --size 64",
    mut_arg("cpu", |cpu| as_list(cpu).value_name("NAME|FILE,...")),
    mut_arg("svl", as_list),
    mut_arg("vl", as_list),
    mut_arg("vlen", as_list),
    mut_arg("json", |json| json.help("Also write the sweep as JSON"))
)]
pub struct Sweep {
    // This comes first, since reading the other options takes their values away.
    #[command(flatten)]
    lists: Lists,
    #[command(flatten)]
    invocation: Invocation,
    /// How many runs go at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

fn as_list(option: Arg) -> Arg {
    option.value_delimiter(',').action(ArgAction::Append).value_name("BITS,...")
}

/// All the values of the options of which `sim run` takes one.
struct Lists(sim::Grid);

impl FromArgMatches for Lists {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Lists, clap::Error> {
        let lengths = |name| matches.get_many(name).into_iter().flatten().copied().collect();
        let cpus = matches.get_many("cpu").into_iter().flatten().cloned().collect();
        Ok(Lists(sim::Grid { cpus, svls: lengths("svl"), vls: lengths("vl"), vlens: lengths("vlen") }))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Lists::from_arg_matches(matches).map(|lists| *self = lists)
    }
}

impl Args for Lists {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

impl Sweep {
    pub fn execute(self) -> Result<u8> {
        let Invocation { json, options, program, arguments } = &self.invocation;
        let file = json.as_deref().map(|path| ReportFile::prepare_apart_from(path, [program])).transpose()?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, NonZeroUsize::get)).build()?;
        let (interrupted, bar) = (interruption()?, ProgressBar::no_length());
        let advance = |runs| {
            bar.set_length(runs as u64);
            bar.inc(1);
        };
        let sweep = pool.install(|| sim::sweep(program, arguments, options, &self.lists.0, &interrupted, advance));
        bar.finish_and_clear();
        let sweep = sweep?;
        file.map(|file| file.write_with(|writer| reports::write_json(&sweep, writer))).transpose()?;
        output::print(|writer| write!(writer, "{sweep}"))?;
        Ok(if interrupted.load(Ordering::Relaxed) { INTERRUPTED } else { sweep.exit_status() })
    }
}
