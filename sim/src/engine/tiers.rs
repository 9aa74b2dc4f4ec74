//! Decides when a function is worth compiling, and has that done beside the run.

use std::sync::mpsc::{self, Receiver, Sender};

use isa::{Cpu, Reg};
use traces::{BlockId, FunctionId, Recorder};

use super::jit::{Code, Compiler, Job, Scrutiny, Sighting};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Tiering {
    /// Interpret cold code, and compile hot code on another thread
    #[default]
    Adaptive,
    /// Only interpret
    Interpret,
    /// Compile every function before it runs
    Compile,
}

/// Compiling an instruction takes about as long as interpreting it 2,000 times, but on another core. So a function
/// is queued far sooner than that, and the hottest of the queue goes first.
const BASE_HEAT: u64 = 4_000;
const HEAT_PER_INSTRUCTION: u64 = 25;
/// The wait doubles with each compilation of a function, this many times.
const MOST_DOUBLINGS: u32 = 10;

#[derive(Default)]
struct State {
    code: Option<Code>,
    /// Instructions interpreted since it was last queued, and how many of those warrant another look.
    heat: u64,
    threshold: u64,
    compilations: u32,
    last_seen: Sighting,
}

pub struct Tiers {
    tiering: Tiering,
    pub scrutiny: Scrutiny,
    states: Vec<State>,
    /// Those past their threshold, waiting for the compiler to be free.
    hot: Vec<FunctionId>,
    is_compiling: bool,
    worker: Option<(Sender<Job>, Receiver<Option<Code>>)>,
    compiler: Option<Compiler>,
    /// Counts blocks, so that the channel is looked at only now and then.
    polls: u32,
}

impl Tiers {
    pub fn new(tiering: Tiering) -> Tiers {
        Tiers {
            tiering,
            scrutiny: Scrutiny::None,
            states: Vec::new(),
            hot: Vec::new(),
            is_compiling: false,
            worker: None,
            compiler: None,
            polls: 0,
        }
    }

    /// Compiled code that can start at this block. If there is none, the block is about to be interpreted.
    #[inline]
    pub fn code_for(&mut self, recorder: &mut Recorder, cpu: &Cpu, id: FunctionId, block: BlockId) -> Option<&Code> {
        let index = id.0 as usize;
        if self.states.len() <= index {
            self.states.resize_with(index + 1, State::default);
        }
        let (function, state) = (recorder.function(id), &mut self.states[index]);
        let is_current = state.code.as_ref().is_some_and(|code| code.version == function.version);
        if !(is_current && state.code.as_ref().is_some_and(|code| code.can_start_at(block))) {
            // Leaving compiled code and coming back costs as much as a few instructions.
            state.heat += function.block(block).instructions.len() as u64 + 4;
            state.last_seen = Sighting { block, environment: cpu[Reg::FLOAT_ENV], oddities: cpu.oddities };
            self.polls = self.polls.wrapping_add(1);
            match self.tiering {
                Tiering::Adaptive if self.polls.is_multiple_of(32) => self.tend(recorder, id),
                // A function that keeps growing waits ever longer for its next compilation.
                Tiering::Compile if !is_current && state.heat >= 1 << (state.compilations / 2).min(32) => {
                    state.compilations += 1;
                    self.compile_now(recorder, id);
                }
                _ => return None,
            }
        }
        let version = recorder.function(id).version;
        self.states[index].code.as_ref().filter(|code| code.version == version && code.can_start_at(block))
    }

    fn job(&self, recorder: &Recorder, id: FunctionId) -> Job {
        Job::new(recorder, id, self.states[id.0 as usize].last_seen, self.scrutiny, self.tiering == Tiering::Compile)
    }

    pub fn raise_scrutiny(&mut self, recorder: &mut Recorder, scrutiny: Scrutiny) {
        if self.scrutiny < scrutiny {
            self.scrutiny = scrutiny;
            for (id, state) in (0..).map(FunctionId).zip(&mut self.states) {
                state.code = None;
                recorder.set_engine_word(id, 0);
            }
        }
    }

    fn install(&mut self, recorder: &mut Recorder, code: Option<Code>) {
        let Some(code) = code else { return };
        let (id, function) = (code.function, recorder.function(code.function));
        if code.version == function.version && code.scrutiny == self.scrutiny {
            // A retired function may finish in compiled code, but nothing may call it again.
            if recorder.is_current(id) {
                recorder.set_engine_word(id, code.address());
            }
            let state = &mut self.states[id.0 as usize];
            (state.code, state.heat) = (Some(code), 0);
        }
    }

    fn compile_now(&mut self, recorder: &mut Recorder, id: FunctionId) {
        let job = self.job(recorder, id);
        let code = self.compiler.get_or_insert_with(Compiler::new).compile(job);
        self.install(recorder, code);
    }

    #[inline(never)]
    fn tend(&mut self, recorder: &mut Recorder, id: FunctionId) {
        let state = &mut self.states[id.0 as usize];
        if state.heat > state.threshold.max(BASE_HEAT) {
            let size = Job::size(recorder, id, state.last_seen);
            state.threshold =
                (BASE_HEAT + HEAT_PER_INSTRUCTION * size as u64) << state.compilations.min(MOST_DOUBLINGS);
            if state.heat > state.threshold {
                state.threshold = u64::MAX;
                self.hot.push(id);
            }
        }
        if let Some(code) =
            self.worker.as_ref().filter(|_| self.is_compiling).and_then(|(_, results)| results.try_recv().ok())
        {
            self.is_compiling = false;
            if let Some(state) = code.as_ref().map(|code| &mut self.states[code.function.0 as usize]) {
                (state.threshold, state.compilations) = (0, state.compilations + 1);
            }
            self.install(recorder, code);
        }
        // The next job is chosen only now, since what was hottest a moment ago may be over.
        if !self.is_compiling
            && let Some(hottest) = (0..self.hot.len()).max_by_key(|&index| self.states[self.hot[index].0 as usize].heat)
        {
            let id = self.hot.swap_remove(hottest);
            let job = self.job(recorder, id);
            self.is_compiling = self.worker.get_or_insert_with(spawn_worker).0.send(job).is_ok();
        }
    }
}

/// The thread ends, and frees the code, when the channels close.
fn spawn_worker() -> (Sender<Job>, Receiver<Option<Code>>) {
    let ((jobs, job_queue), (finished, results)) = (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || {
        let mut compiler = Compiler::new();
        job_queue.iter().try_for_each(|job| finished.send(compiler.compile(job)))
    });
    (jobs, results)
}
