//! The state of code generation, and its small steps: registers, helper calls and ways out.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, InstructionData, MemFlagsData, Type, Value, ValueDef};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, Variable};
use isa::{Access, Cpu, Loc, Memory, PAGE, Reg};
use traces::BlockId;

use super::plan::{CACHEABLE, FLAGS, Plan, RegSet, members};
use super::{Job, signature};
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

/// The guest registers that are in host values, and those of them that the state does not hold yet.
#[derive(Clone)]
pub struct Cache {
    pub values: [Option<Value>; Reg::COUNT],
    pub dirty: RegSet,
}

impl Cache {
    pub const EMPTY: Cache = Cache { values: [None; Reg::COUNT], dirty: 0 };
}

/// A cold block that stops at an instruction, to be filled in once the hot path is done.
pub struct PendingExit {
    pub block: ir::Block,
    pub cache: Cache,
    pub place: u64,
    pub operand: Option<Value>,
    pub clock: Value,
}

pub struct Emitter<'a, 'f> {
    pub builder: &'a mut FunctionBuilder<'f>,
    pub job: &'a Job,
    pub plan: &'a Plan,
    pub core: Value,
    pub memory: Value,
    pub frame: Value,
    pub record: Value,
    pub clock: Variable,
    pub cache: Cache,
    pub block: BlockId,
    pub index: usize,
    /// The way out at the current instruction, once one has been needed.
    pub retry: Option<ir::Block>,
    pub exits: Vec<PendingExit>,
    /// Takes the frame, the clock, the place and the operand, and starts unwinding.
    pub unwind: ir::Block,
    signatures: [Option<ir::SigRef>; 8],
}

pub fn place(block: BlockId, step: u32) -> u64 {
    u64::from(block.0) | u64::from(step) << 32
}

pub fn reg_offset(reg: Reg) -> i32 {
    (offset_of!(Core, cpu) + offset_of!(Cpu, regs) + 8 * reg.index()) as i32
}

pub fn vector_offset(at: Loc) -> i32 {
    (offset_of!(Core, cpu) + offset_of!(Cpu, vectors)) as i32 + at.0 as i32
}

pub fn arguments(values: &[Value]) -> Vec<BlockArg> {
    values.iter().map(|&value| value.into()).collect()
}

impl<'a, 'f> Emitter<'a, 'f> {
    pub fn new(builder: &'a mut FunctionBuilder<'f>, job: &'a Job, plan: &'a Plan, parameters: &[Value]) -> Self {
        let (clock, unwind) = (builder.declare_var(I64), builder.create_block());
        builder.def_var(clock, parameters[4]);
        let [core, memory, frame, record] = [0, 1, 2, 3].map(|index| parameters[index]);
        let (cache, block, exits, signatures) = (Cache::EMPTY, BlockId::ENTRY, Vec::new(), [None; 8]);
        Emitter {
            builder,
            job,
            plan,
            core,
            memory,
            frame,
            record,
            clock,
            cache,
            block,
            index: 0,
            retry: None,
            exits,
            unwind,
            signatures,
        }
    }

    pub fn ins(&mut self) -> FuncInstBuilder<'_, 'f> {
        self.builder.ins()
    }

    pub fn constant(&mut self, value: u64) -> Value {
        self.ins().iconst(I64, value as i64)
    }

    pub fn known(&self, value: Value) -> Option<u64> {
        let flow = &self.builder.func.dfg;
        let ValueDef::Result(instruction, _) = flow.value_def(value) else { return None };
        if let InstructionData::UnaryImm { imm, .. } = flow.insts[instruction] { Some(imm.bits() as u64) } else { None }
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
            let new = self.ins().iadd_imm_s(old, i64::from(amount));
            self.store(new, base, offset);
        }
    }

    pub fn clock(&mut self) -> Value {
        self.builder.use_var(self.clock)
    }

    pub fn get(&mut self, reg: Reg) -> Value {
        let value = self.cache.values[reg.index()].unwrap_or_else(|| self.load(I64, self.core, reg_offset(reg)));
        self.cache.values[reg.index()] = Some(value).filter(|_| CACHEABLE >> reg.0 & 1 == 1);
        value
    }

    pub fn set(&mut self, reg: Reg, value: Value) {
        if CACHEABLE >> reg.0 & 1 == 0 {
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

    /// Flags are mostly dead before anything can see them, so they stay in host values for as long as they can.
    pub fn write_back_but_flags(&mut self) {
        self.write_back(!FLAGS);
    }

    pub fn call(&mut self, function: usize, arguments: &[Value]) -> Value {
        let (convention, builder) = (self.builder.func.signature.call_conv, &mut *self.builder);
        let signature = *self.signatures[arguments.len()]
            .get_or_insert_with(|| builder.import_signature(signature(convention, arguments.len(), 1)));
        let callee = self.constant(function as u64);
        let call = self.ins().call_indirect(signature, callee, arguments);
        self.builder.inst_results(call)[0]
    }

    pub fn cold_block(&mut self) -> ir::Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Goes on in a new block unless `condition` holds.
    pub fn leave_if(&mut self, condition: Value, target: ir::Block) {
        let next = self.builder.create_block();
        self.ins().brif(condition, target, &[], next, &[]);
        self.builder.seal_block(next);
        self.builder.switch_to_block(next);
    }

    pub fn leave_if_compared(&mut self, value: Value, relation: IntCC, constant: u64, target: ir::Block) {
        let condition = self.ins().icmp_imm_s(relation, value, constant as i64);
        self.leave_if(condition, target);
    }

    /// A block that hands over to the interpreter, with the state as it is now.
    pub fn exit(&mut self, place: u64, operand: Option<Value>) -> ir::Block {
        self.write_back_but_flags();
        let (block, clock) = (self.cold_block(), self.clock());
        self.exits.push(PendingExit { block, cache: self.cache.clone(), place, operand, clock });
        block
    }

    /// A block that has the interpreter run the current instruction again, and so find its fault.
    pub fn retry(&mut self) -> ir::Block {
        let block = self.retry.unwrap_or_else(|| self.exit(place(self.block, self.index as u32), None));
        *self.retry.insert(block)
    }

    /// Goes to `otherwise` unless the guest may access these bytes, which span at most a page.
    pub fn check_access(&mut self, address: Value, bytes: i64, access: Access, otherwise: ir::Block) {
        let page = self.ins().ushr_imm_u(address, i64::from(PAGE.ilog2()));
        self.leave_if_compared(page, IntCC::UnsignedGreaterThanOrEqual, Memory::PAGES, otherwise);
        let entry = self.ins().ishl_imm_u(page, 3);
        let entry = self.builder.ins().iadd(self.memory, entry);
        let run_end = self.load(I64, entry, Memory::table_offset(access));
        let end = self.ins().iadd_imm_s(address, bytes);
        let is_past = self.ins().icmp(IntCC::UnsignedGreaterThan, end, run_end);
        self.leave_if(is_past, otherwise);
    }

    pub fn host_address(&mut self, address: Value) -> Value {
        self.builder.ins().iadd(self.memory, address)
    }

    /// Ends the fast path with `result`, and joins it with what `slow_path` computes in `slow`.
    pub fn join(&mut self, result: Value, slow: ir::Block, slow_path: impl FnOnce(&mut Self) -> Value) -> Value {
        let joined = self.builder.create_block();
        let parameter = self.builder.append_block_param(joined, I64);
        self.ins().jump(joined, &arguments(&[result]));
        self.builder.switch_to_block(slow);
        let result = slow_path(self);
        self.ins().jump(joined, &arguments(&[result]));
        self.builder.switch_to_block(joined);
        parameter
    }
}
