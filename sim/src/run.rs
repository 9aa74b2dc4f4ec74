//! One run, from an ELF file to its report.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use reports::{Names, Output, Report, Run, Stop, StopKind};
use traces::{CallingConvention, Survey, TICKS_PER_CYCLE};

use crate::engine::{Engine, Source, Tiering};
use crate::interfaces::Interfaces;
use crate::linux::{Ending, Launch, Process, Streams, Supervision};
use crate::model::{CpuOptions, Model};
use crate::origins::ProgramOrigins;
use crate::program::{Elf, Machine, file_name};

/// The exit status when sim could not do its job.
pub const FAILED: u8 = Ending::FAILED;

/// The frames at each end of a backtrace that are kept.
const BACKTRACE_ENDS: usize = 12;
/// Compiled code nests a few thousand host calls.
const HOST_STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub cpu: CpuOptions,
    /// The folder that holds a dynamic program's loader and libraries
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
    /// Report only what runs beneath this function
    #[arg(long, value_name = "FUNCTION")]
    pub only: Option<String>,
    /// Stop after this many instructions
    #[arg(long, value_name = "N")]
    pub max_instructions: Option<u64>,
    /// The number of cores that the program sees [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub cores: Option<u32>,
    /// Keep source text out of the report
    #[arg(long, hide_short_help = true)]
    pub no_source: bool,
    /// How code is executed. The results are the same
    #[arg(long, value_enum, default_value_t, hide_short_help = true)]
    pub engine: Tiering,
    #[arg(skip)]
    pub streams: Streams,
    /// Leave out what the summary does not show: the call tree, the listings and the timeline.
    #[arg(skip)]
    pub is_brief: bool,
    /// The process ends after this run. Freeing all the lifted code would take a tenth as long as a short one.
    #[arg(skip)]
    pub is_last: bool,
    /// Watch every calling rule, and not only those that cost nothing.
    #[arg(skip)]
    pub checking: Option<Checking>,
    /// RVV calling conventions to price the run under.
    #[arg(skip)]
    pub conventions: Vec<CallingConvention>,
}

#[derive(Clone, Debug, Default)]
pub struct Checking {
    /// A file of C prototypes that gives functions their SME attributes.
    pub contracts: Option<PathBuf>,
}

/// A look at a run that is under way.
pub struct Progress<'a>(&'a Engine);

impl Progress<'_> {
    pub fn cycles(&self) -> u64 {
        self.0.now() / TICKS_PER_CYCLE
    }

    /// This adds up every counter, so ask only a few times a second.
    pub fn instructions(&self) -> u64 {
        self.0.core.recorder.instructions()
    }

    /// Changes of SME state, or `vsetvl` instructions.
    pub fn transitions(&self) -> u64 {
        self.0.core.recorder.transitions()
    }

    pub fn function(&self) -> String {
        let recorder = &self.0.core.recorder;
        self.0.program.function(recorder.function(recorder.current()).entry.address)
    }
}

/// Runs a program with this process's environment. A fault, a limit or `interrupted` ends the
/// run and still gives a report; an error means that the program could not be started.
pub fn run(
    program: &Path,
    arguments: &[OsString],
    options: &Options,
    interrupted: &AtomicBool,
    on_progress: &mut (dyn FnMut(Progress) + Send),
) -> Result<Report> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(HOST_STACK_BYTES).spawn_scoped(scope, || {
            let mut process = launch(program, arguments, options)?;
            let on_turn = &mut |engine: &Engine| on_progress(Progress(engine));
            let ending = process.run(Supervision { max_instructions: options.max_instructions, interrupted, on_turn });
            Ok(report(program, options, process, ending))
        });
        thread.context("cannot start a thread")?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn launch(program: &Path, arguments: &[OsString], options: &Options) -> Result<Process> {
    let elf = Elf::open(program)?;
    ensure!(
        options.conventions.is_empty() || elf.machine == Machine::Riscv64,
        "{} is for {}, and the conventions are for RISC-V",
        program.display(),
        elf.machine
    );
    let (model, is_static) = (Model::load(elf.machine, &options.cpu)?, elf.interpreter.is_none());
    let Options { sysroot, only, cores, engine: tiering, .. } = options.clone();
    if let Some(sysroot) = &sysroot {
        ensure!(sysroot.is_dir(), "the sysroot {} is not a folder", sysroot.display());
    }
    let (arguments, environment) = (arguments.to_vec(), std::env::vars_os().collect());
    let mut process = Process::launch(Launch {
        elf,
        model,
        arguments,
        environment,
        sysroot,
        cores: cores.unwrap_or(1),
        only,
        tiering,
    })?;
    process.redirect(&options.streams).context("cannot open the standard streams")?;
    if let Some(checking) = &options.checking {
        process.engine.watch_every_rule(Interfaces::new(checking.contracts.as_deref())?);
    }
    if let Some(name) = options.only.as_ref().filter(|_| is_static) {
        ensure!(
            process.engine.program.has_function(name),
            "{} has no function `{name}`; it may have been inlined",
            program.display()
        );
    }
    Ok(process)
}

fn stop(engine: &Engine, kind: StopKind, reason: String) -> Stop {
    let (isa, address) = (engine.model.isa, engine.address());
    let mut frames: Vec<(u64, u64)> = engine.core.recorder.backtrace(address).collect();
    if frames.len() > 2 * BACKTRACE_ENDS {
        frames.drain(BACKTRACE_ENDS..frames.len() - BACKTRACE_ENDS);
    }
    let backtrace: Vec<_> =
        frames.into_iter().map(|(entry, address)| engine.program.position(entry, address)).collect();
    let instruction =
        isa.fetch(&engine.core.cpu.memory, address).ok().map(|word| isa.disassemble(backtrace[0].address, word));
    Stop { kind, reason, instruction, backtrace }
}

fn report(program: &Path, options: &Options, mut process: Process, ending: Ending) -> Report {
    let (exit_status, stop) = match ending {
        Ending::Exited(status) => (status, None),
        Ending::Stopped { kind, reason, exit_status } => (exit_status, Some(stop(&process.engine, kind, reason))),
    };
    process.engine.explain_fault();
    let engine = &process.engine;
    let findings = engine.core.rules.findings().map(|finding| crate::findings::describe(engine, finding)).collect();
    process.end_threads();
    let working_set = process.working_set();
    let estimate = process.engine.model.estimate(working_set);
    let Process { engine: Engine { mut core, model, program: names, .. }, printed, refused, .. } = process;
    let lengths = model.lengths().into_iter().map(|(name, bits)| (name.to_owned(), bits)).collect();
    let (program, only) = (file_name(program), options.only.clone());
    let output = Some(Output { bytes: printed.bytes(), sha256: printed.sha256() });
    let run = Run {
        program,
        cpu: model.name.clone(),
        lengths,
        only,
        exit_status,
        stop,
        output,
        refused_system_calls: refused,
    };
    let profile = core.recorder.settle();
    let mut report = Report { findings, estimate, ..Report::new(run, &profile, &names) };
    report.settle_estimate();
    let source = Source { model: &model, program: &names, memory: &core.cpu.memory };
    let origins = ProgramOrigins::new(&names, &profile);
    let survey = Survey::new(&core.recorder, &profile, &source, &origins);
    report.advise(&survey, &profile, &names);
    report.conventions = (!options.conventions.is_empty())
        .then(|| crate::signatures::study(&options.conventions, &survey, &names, &report.totals.costs));
    drop(survey);
    if !options.is_brief {
        report.add_details(&profile, &core.recorder, &names);
    }
    if options.no_source {
        report.remove_source_text();
    }
    if options.is_last {
        std::mem::forget((core, names));
    }
    report
}
