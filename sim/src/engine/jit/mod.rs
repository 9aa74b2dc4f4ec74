//! Compiles a function's hot blocks with Cranelift.
//!
//! Guest registers are cached in host registers, and compiled code can stop at any instruction by storing the few that
//! the state lacks. Whatever it does not expect, it leaves to the interpreter.
#![expect(unsafe_code, reason = "this is the boundary with compiled code")]

mod blending;
mod blocks;
mod calls;
mod checks;
mod conversions;
mod emit;
mod exits;
mod float;
mod helpers;
mod integer_lanes;
mod job;
mod lanes;
mod leaves;
mod plan;
mod pointers;
mod products;
mod recursion;
mod rules;
mod scalar;
mod shapes;
mod shuffles;
mod signals;
mod tiles;
mod values;
mod vector_file;

pub use job::{Job, Scrutiny, Sighting};

use std::sync::Arc;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{AbiParam, Signature, types::I64};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;
use isa::{Isa, Memory};
use traces::{BlockId, FunctionId};

use super::{Core, Position, Step};

/// Compiled code makes no call that would bring the shadow stack to a multiple of this, which bounds the host's stack.
pub const HOST_DEPTH: usize = 4096;

/// What the engine tells compiled code, and what that leaves behind when it stops early.
#[derive(Default)]
#[repr(C)]
pub struct Control {
    pub deadline: u64,
    /// Added to the thread's clock to give the guest's time.
    pub time_offset: u64,
    frame_limit: u64,
    exit_frame: u64,
    exit_clock: u64,
    /// A block in the low half, and in the high half an instruction or one of the constants below.
    exit_place: u64,
    exit_operand: u64,
    /// Of a call through the thunk.
    callee: u64,
    arguments: [u64; RARE_ARGUMENTS],
    result: u64,
}

const RARE_ARGUMENTS: usize = 5;

const AT_START: u32 = u32::MAX;
const AT_EXIT: u32 = u32::MAX - 1;
/// The top frame's function returned somewhere unexpected. The operand is the key of that place.
const RETURNED: u32 = u32::MAX - 2;
/// Returned for both the key and the clock while host frames are being dropped.
const UNWINDING: u64 = u64::MAX;

#[repr(C)]
struct Return {
    key: u64,
    clock: u64,
}

/// Takes the core, the frame, its record, the clock and the block to start at.
type Entry = unsafe extern "C" fn(*mut Core, u64, u64, u64, u64) -> Return;

pub struct Code {
    pub function: FunctionId,
    pub version: u32,
    pub scrutiny: Scrutiny,
    /// The code holds their addresses.
    _referents: Vec<Arc<dyn Send + Sync>>,
    entry: Entry,
    starts: Vec<bool>,
    isa: Isa,
}

pub enum Outcome {
    /// The function of the top frame has executed a return to this address.
    Returned(u64),
    Left(Position),
}

impl Code {
    pub fn address(&self) -> u64 {
        self.entry as usize as u64
    }

    pub fn can_start_at(&self, block: BlockId) -> bool {
        self.starts[block.index()]
    }

    pub fn run(&self, core: &mut Core, block: BlockId) -> Outcome {
        core.rules.thread.lose_track();
        let stack = &mut core.recorder.stack;
        let (frame, record, clock) = (stack.address_of(stack.depth()), stack.top().record.0, stack.clock);
        core.control.frame_limit = stack.address_of((stack.depth() + 1).next_multiple_of(HOST_DEPTH));
        assert_eq!(core.cpu.memory.base(), std::ptr::from_ref(core) as u64 + Memory::ABOVE_ANNEX as u64);
        // SAFETY: the code was compiled for this version of the top frame's function, whose record it indexes, and it
        // checks each guest access and each push. Its kernels and products live on in the recorder's blocks, which are never
        // dropped, and the compiler outlives every `Code`.
        let returned = unsafe { (self.entry)(core, frame, record, clock, block.0.into()) };
        core.cpu.finish_products();
        let Control { exit_frame, exit_clock, exit_place, exit_operand, .. } = core.control;
        let (key, step) = if returned.clock == UNWINDING {
            core.recorder.stack.resume(exit_frame, exit_clock);
            (exit_operand, (exit_place >> 32) as u32)
        } else {
            core.recorder.stack.resume(frame, returned.clock);
            (returned.key, RETURNED)
        };
        let step = match step {
            RETURNED => {
                return Outcome::Returned(
                    traces::Location { address: key, mode: self.isa.lasting(self.isa.mode(&core.cpu)) }.key(),
                );
            }
            AT_START => Step::Start,
            AT_EXIT => Step::Exit(exit_operand),
            index => Step::Instruction(index as usize),
        };
        Outcome::Left(Position { block: BlockId(exit_place as u32), step })
    }
}

pub struct Compiler {
    /// `None` on a host that Cranelift does not know, where everything is interpreted.
    module: Option<JITModule>,
    context: Context,
    builder: FunctionBuilderContext,
    thunk: Option<usize>,
}

impl Compiler {
    pub fn new() -> Compiler {
        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in
            [("opt_level", "speed"), ("enable_verifier", verify), ("unwind_info", "false"), ("is_pic", "false")]
        {
            flags.set(name, value).expect("Cranelift has this setting");
        }
        let host = cranelift_native::builder().ok().and_then(|host| host.finish(settings::Flags::new(flags)).ok());
        let module =
            host.map(|host| JITModule::new(JITBuilder::with_isa(host, cranelift_module::default_libcall_names())));
        Compiler { module, context: Context::new(), builder: FunctionBuilderContext::new(), thunk: None }
    }

    /// `None` if the function is beyond Cranelift's limits. It is then interpreted.
    pub fn compile(&mut self, job: Job) -> Option<Code> {
        let convention = self.module.as_ref()?.isa().default_call_conv();
        if self.thunk.is_none() {
            self.thunk = self.define(emit::thunk_signature(), |builder| emit::emit_thunk(builder, convention));
        }
        let (thunk, plan, mut referents) = (self.thunk?, plan::Plan::new(&job), Vec::new());
        let address = self.define(signature(convention, 5, 2), |builder| {
            referents = blocks::emit_function(builder, &job, &plan, thunk);
        })?;
        // SAFETY: the function has just been defined with the signature of `Entry`.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(std::ptr::with_exposed_provenance(address)) };
        let Job { function, version, scrutiny, isa, .. } = job;
        Some(Code { function, version, scrutiny, _referents: referents, entry, starts: plan.starts, isa })
    }

    /// Gives the address of the new function.
    fn define(&mut self, signature: Signature, emit: impl FnOnce(&mut FunctionBuilder)) -> Option<usize> {
        let module = self.module.as_mut()?;
        let (context, id) = (&mut self.context, module.declare_anonymous_function(&signature).ok()?);
        module.clear_context(context);
        context.func.signature = signature;
        let mut builder = FunctionBuilder::new(&mut context.func, &mut self.builder);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        emit(&mut builder);
        builder.seal_all_blocks();
        builder.finalize(module.target_config());
        let defined = module.define_function(id, context);
        debug_assert!(defined.is_ok(), "{defined:?}");
        defined.ok()?;
        module.finalize_definitions().ok()?;
        Some(module.get_finalized_function(id).expose_provenance())
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        if let Some(module) = self.module.take().filter(|_| !std::thread::panicking()) {
            // SAFETY: unless it has panicked, a compiler is dropped only once the engine that runs its code is gone.
            unsafe { module.free_memory() };
        }
    }
}

fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}
