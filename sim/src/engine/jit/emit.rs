//! The state of code generation, and its small steps: registers, helper calls and slow paths.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, Signature, Type, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, Variable};
use isa::{Cpu, Reg};
use rustc_hash::FxHashMap;
use traces::{Block, BlockId};

use super::checks::Check;
use super::exits::PendingExit;
use super::leaves::InlinedCall;
use super::plan::{CACHEABLE, Plan, RegSet, members};
use super::pointers::Pointers;
use super::vector_file::Held;
use super::{Job, RARE_ARGUMENTS, signature};
use crate::engine::Core;

/// Accesses to the state and to checked guest memory cannot trap, and need not be aligned.
pub const PLAIN: MemFlagsData = MemFlagsData::new().with_notrap();

macro_rules! control {
    ($field:ident) => {
        (std::mem::offset_of!($crate::engine::Core, control)
            + std::mem::offset_of!($crate::engine::jit::Control, $field)) as i32
    };
}
pub(super) use control;

/// What is in host values at one point of the code.
#[derive(Clone)]
pub struct Cache {
    pub values: [Option<Value>; Reg::COUNT],
    /// The registers that the state does not hold yet.
    pub dirty: RegSet,
    pub vectors: Vec<Held>,
    /// The floating-point environment as it was some time ago. Only flags can have been set since.
    pub environment: Option<Value>,
    /// No outer product is waiting.
    pub is_za_current: bool,
    /// For a word, a mask and the bits wanted under it: a value that is zero if it has them.
    mismatches: Vec<((Value, u64, u64), Value)>,
}

impl Cache {
    pub const EMPTY: Cache = Cache {
        values: [None; Reg::COUNT],
        dirty: 0,
        vectors: Vec::new(),
        environment: None,
        is_za_current: false,
        mismatches: Vec::new(),
    };
}

pub struct Emitter<'a, 'f> {
    pub builder: &'a mut FunctionBuilder<'f>,
    pub job: &'a Job,
    pub plan: &'a Plan,
    pub core: Value,
    pub frame: Value,
    pub record: Value,
    pub pointers: Pointers,
    pub clock: Variable,
    pub cache: Cache,
    /// The call whose leaf the current block belongs to, if it is not the function's own.
    pub inlined: Option<InlinedCall>,
    pub id: BlockId,
    pub block: &'a Block,
    pub checks: std::vec::IntoIter<Option<Check>>,
    /// The longest vectors that the block handles in line.
    pub longest_inline: u32,
    /// The block leaves its outer products in their queues.
    pub products_wait: bool,
    /// The base of the places in ZA, while a displaced shape is emitted.
    pub displaced_core: Option<Value>,
    pub index: usize,
    /// The registers that may be read from the current instruction on.
    pub live: RegSet,
    /// Those whose store the hot path may never need.
    pub deferred: RegSet,
    /// The way out at the current instruction, once one has been needed.
    pub retry: Option<ir::Block>,
    pub exits: Vec<PendingExit>,
    /// Takes the frame, the clock, the place and the operand, and starts unwinding.
    pub unwind: ir::Block,
    /// What the code holds the addresses of.
    pub referents: Vec<Arc<dyn Send + Sync>>,
    thunk: usize,
    signatures: FxHashMap<Signature, ir::SigRef>,
}

fn reg_offset(reg: Reg) -> i32 {
    (offset_of!(Core, cpu) + offset_of!(Cpu, regs) + 8 * reg.index()) as i32
}

pub fn arguments(values: &[Value]) -> Vec<BlockArg> {
    values.iter().map(|&value| value.into()).collect()
}

pub fn thunk_signature() -> Signature {
    signature(CallConv::PreserveAll, 1, 0)
}

/// The thunk makes the call that the core describes, and takes the core's address plus one. It keeps every host register,
/// and no value that the fast path needs is tied to the register of an argument, so a slow path makes that spill nothing.
pub fn emit_thunk(builder: &mut FunctionBuilder, convention: CallConv) {
    let (odd, signature) = (parameters(builder)[0], signature(convention, RARE_ARGUMENTS, 1));
    let (core, signature) = (builder.ins().iadd_imm_s(odd, -1), builder.import_signature(signature));
    let callee = builder.ins().load(I64, PLAIN, core, control!(callee));
    let inputs: [Value; RARE_ARGUMENTS] =
        std::array::from_fn(|index| builder.ins().load(I64, PLAIN, core, control!(arguments) + 8 * index as i32));
    let call = builder.ins().call_indirect(signature, callee, &inputs);
    let result = builder.inst_results(call)[0];
    builder.ins().store(PLAIN, result, core, control!(result));
    builder.ins().return_(&[]);
}

pub fn parameters(builder: &FunctionBuilder) -> Vec<Value> {
    builder.current_block().map_or_default(|entry| builder.block_params(entry).to_vec())
}

impl<'a, 'f> Emitter<'a, 'f> {
    pub fn new(builder: &'a mut FunctionBuilder<'f>, job: &'a Job, plan: &'a Plan, thunk: usize) -> Self {
        let (parameters, clock, unwind) = (parameters(builder), builder.declare_var(I64), builder.create_block());
        builder.def_var(clock, parameters[3]);
        let pointers = Pointers::new(builder, job, &parameters);
        Emitter {
            builder,
            job,
            plan,
            core: parameters[0],
            frame: parameters[1],
            record: parameters[2],
            pointers,
            clock,
            cache: Cache::EMPTY,
            inlined: None,
            id: BlockId::ENTRY,
            block: &job.blocks[0],
            checks: Default::default(),
            longest_inline: 0,
            products_wait: false,
            displaced_core: None,
            index: 0,
            live: RegSet::MAX,
            deferred: 0,
            retry: None,
            exits: Vec::new(),
            unwind,
            referents: Vec::new(),
            thunk,
            signatures: FxHashMap::default(),
        }
    }

    pub fn ins(&mut self) -> FuncInstBuilder<'_, 'f> {
        self.builder.ins()
    }

    pub fn constant(&mut self, value: u64) -> Value {
        self.ins().iconst(I64, value as i64)
    }

    pub fn plus(&mut self, value: Value, offset: i64) -> Value {
        if offset == 0 { value } else { self.ins().iadd_imm_s(value, offset) }
    }

    pub fn load(&mut self, kind: Type, base: Value, offset: i32) -> Value {
        self.ins().load(kind, PLAIN, base, offset)
    }

    pub fn store(&mut self, value: Value, base: Value, offset: i32) {
        self.ins().store(PLAIN, value, base, offset);
    }

    pub fn increase(&mut self, base: Value, offset: i32, amount: u32) {
        if amount > 0 {
            let old = self.load(I64, base, offset);
            let new = self.plus(old, amount.into());
            self.store(new, base, offset);
        }
    }

    pub fn clock(&mut self) -> Value {
        self.builder.use_var(self.clock)
    }

    pub fn get(&mut self, reg: Reg) -> Value {
        let value = self.cache.values[reg.index()].unwrap_or_else(|| self.load(I64, self.core, reg_offset(reg)));
        self.cache.values[reg.index()] = (CACHEABLE >> reg.0 & 1 == 1).then_some(value);
        value
    }

    pub fn set(&mut self, reg: Reg, value: Value) {
        if CACHEABLE >> reg.0 & 1 == 0 {
            self.cache.environment.take_if(|_| reg == Reg::FLOAT_ENV);
            return self.store(value, self.core, reg_offset(reg));
        }
        let old = self.cache.values[reg.index()].replace(value);
        let is_same =
            old.is_some_and(|old| old == value || self.known(old).is_some_and(|old| Some(old) == self.known(value)));
        self.cache.dirty |= RegSet::from(!is_same) << reg.0;
    }

    pub fn write_back(&mut self, registers: RegSet) {
        for reg in members(self.cache.dirty & registers) {
            self.cache.values[reg.index()].into_iter().for_each(|value| self.store(value, self.core, reg_offset(reg)));
        }
        self.cache.dirty &= !registers;
    }

    /// A value that is zero if `word & mask == wanted`.
    pub fn mismatch(&mut self, word: Value, mask: u64, wanted: u64) -> Value {
        let key = (word, mask, wanted);
        if let Some(&(_, value)) = self.cache.mismatches.iter().rfind(|(known, _)| *known == key) {
            return value;
        }
        let [mask, wanted] = [mask, wanted].map(|constant| self.constant(constant));
        let bits = self.binary(isa::BinaryOp::And, word, mask);
        let value = self.binary(isa::BinaryOp::Xor, bits, wanted);
        self.cache.mismatches.push((key, value));
        value
    }

    pub fn call_with(&mut self, signature: Signature, callee: Value, arguments: &[Value]) -> Vec<Value> {
        let builder = &mut *self.builder;
        let signature =
            *self.signatures.entry(signature).or_insert_with_key(|new| builder.import_signature(new.clone()));
        let call = self.ins().call_indirect(signature, callee, arguments);
        self.builder.inst_results(call).to_vec()
    }

    pub fn call(&mut self, function: usize, arguments: &[Value]) -> Value {
        let (convention, callee) = (self.builder.func.signature.call_conv, self.constant(function as u64));
        self.call_with(signature(convention, arguments.len(), 1), callee, arguments)[0]
    }

    /// For a slow path.
    pub fn call_rarely(&mut self, function: usize, arguments: &[Value]) -> Value {
        for (&argument, offset) in arguments.iter().zip((control!(arguments)..).step_by(8)) {
            self.store(argument, self.core, offset);
        }
        let [callee, thunk] = [function, self.thunk].map(|address| self.constant(address as u64));
        self.store(callee, self.core, control!(callee));
        let odd = self.plus(self.core, 1);
        self.call_with(thunk_signature(), thunk, &[odd]);
        self.load(I64, self.core, control!(result))
    }

    pub fn cold_block(&mut self) -> ir::Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Goes on in a new block unless `condition` holds.
    pub fn leave_if(&mut self, condition: Value, target: ir::Block) {
        if self.known(condition) != Some(0) {
            let is_cold = self.builder.current_block().is_some_and(|block| self.builder.func.layout.is_cold(block));
            let next = if is_cold { self.cold_block() } else { self.builder.create_block() };
            self.ins().brif(condition, target, &[], next, &[]);
            self.builder.seal_block(next);
            self.builder.switch_to_block(next);
        }
    }

    /// Runs `closer_look` off the hot path if `condition` holds. What it does to the cache is undone.
    pub fn look_closer_if(&mut self, condition: Value, closer_look: impl FnOnce(&mut Self)) {
        let aside = self.cold_block();
        self.leave_if(condition, aside);
        self.join_all(&[], aside, |emitter| {
            closer_look(emitter);
            Vec::new()
        });
    }

    pub fn leave_if_compared(&mut self, value: Value, relation: IntCC, constant: u64, target: ir::Block) {
        let condition = self.ins().icmp_imm_s(relation, value, constant as i64);
        self.leave_if(condition, target);
    }

    /// Ends the fast path with `results`, and joins them with what `slow_path` computes in `slow`. Nothing may have
    /// entered the cache since the first jump there.
    pub fn join_all(
        &mut self,
        results: &[Value],
        slow: ir::Block,
        slow_path: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let (joined, cache) = (self.builder.create_block(), self.cache.clone());
        let join = |&result: &Value| self.builder.append_block_param(joined, self.builder.func.dfg.value_type(result));
        let parameters = results.iter().map(join).collect();
        self.ins().jump(joined, &arguments(results));
        self.builder.switch_to_block(slow);
        let results = slow_path(self);
        self.ins().jump(joined, &arguments(&results));
        self.builder.switch_to_block(joined);
        self.cache = cache;
        parameters
    }

    pub fn join(&mut self, result: Value, slow: ir::Block, slow_path: impl FnOnce(&mut Self) -> Value) -> Value {
        self.join_all(&[result], slow, |emitter| vec![slow_path(emitter)])[0]
    }
}
