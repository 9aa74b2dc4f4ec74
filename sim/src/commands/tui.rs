use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use reports::Report;
use reports::tui::{Explorer, Figures, GuestOutput, Live, Terminal, Theme};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::compare::saved;
use super::report::keep;
use crate::output::ReportFile;

const BETWEEN_FIGURES: Duration = Duration::from_millis(100);

/// Explore a run in the terminal, or two side by side
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sim tui kernel.elf -- --size 64
  sim tui report.json
  sim tui naive.elf inlined.elf

Press ? for the keys.")]
pub struct Tui {
    /// ELF files or saved reports. The first of two is the baseline
    #[arg(value_name = "INPUT", num_args = 1..=2, required = true)]
    inputs: Vec<PathBuf>,
    /// Also write the report of the last input as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    options: sim::Options,
    /// The programs' arguments
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,
}

struct Session {
    terminal: Terminal,
    /// A signal has come, or the user has quit.
    is_over: Arc<AtomicBool>,
    output: GuestOutput,
}

impl Session {
    fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// Runs a program on another thread, and shows how it is going.
    fn run(&mut self, program: &Path, arguments: &[OsString], options: &sim::Options) -> Result<Report> {
        let live = &Live::new(&program.display().to_string(), self.output.clone());
        let ((mut reader, writer), mut output) = (io::pipe()?, self.output.clone());
        let options = sim::Options { streams: options.streams.clone().writing_to(writer), ..options.clone() };
        std::thread::scope(|scope| {
            scope.spawn(move || io::copy(&mut reader, &mut output));
            let run = scope.spawn(move || {
                let mut due = Instant::now() + BETWEEN_FIGURES;
                sim::run(program, arguments, &options, &live.stop, &mut |progress| {
                    if Instant::now() >= due {
                        let (instructions, cycles) = (progress.instructions(), progress.cycles());
                        live.update(Figures {
                            instructions,
                            cycles,
                            transitions: progress.transitions(),
                            function: progress.function(),
                        });
                        due = Instant::now() + BETWEEN_FIGURES;
                    }
                })
            });
            let shown = self.terminal.show(&mut &*live, || run.is_finished() || self.is_over.load(Ordering::Relaxed));
            live.stop.store(true, Ordering::Relaxed);
            if shown? == ControlFlow::Break(()) {
                self.is_over.store(true, Ordering::Relaxed);
            }
            run.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

impl Tui {
    pub fn execute(mut self) -> Result<u8> {
        ensure!(
            Terminal::is_available(),
            "sim tui needs a terminal; for text use `sim run`, `sim report` or `sim compare`, and for a page `sim report --format html`"
        );
        let file = self.json.as_deref().map(|path| ReportFile::prepare_apart_from(path, &self.inputs)).transpose()?;
        let saved: Vec<Option<Report>> = self.inputs.par_iter().map(|input| saved(input)).collect::<Result<_>>()?;
        let has_output = saved.iter().any(Option::is_none);
        // The keyboard is ours, but input from a file or a pipe is the programs'.
        self.options.streams = sim::Streams::side_by_side()?;
        if io::stdin().is_terminal() {
            self.options.streams = self.options.streams.without_input();
        }

        let is_over = Arc::<AtomicBool>::default();
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            signal_hook::flag::register(signal, is_over.clone()).context("cannot handle signals")?;
        }
        let terminal = Terminal::open().context("cannot use the terminal")?;
        let mut session = Session { terminal, is_over, output: GuestOutput::default() };
        let mut reports = Vec::new();
        for (saved, input) in saved.into_iter().zip(&self.inputs) {
            if session.is_over() {
                return Ok(0);
            }
            reports.push(keep(saved.map_or_else(|| session.run(input, &self.arguments, &self.options), Ok)?));
        }
        file.zip(reports.last()).map(|(file, report)| file.write(report)).transpose()?;

        let names: Vec<String> = self.inputs.iter().map(|input| input.display().to_string()).collect();
        let inputs: Vec<(&str, &Report)> = names.iter().map(String::as_str).zip(reports).collect();
        let mut explorer = Explorer::new(&inputs, has_output.then_some(&session.output), Theme::from_environment());
        let _quit = session.terminal.show(&mut explorer, || session.is_over.load(Ordering::Relaxed))?;
        Ok(0)
    }
}
