//! Permission checks of guest memory.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, Value};
use isa::{Access, BinaryOp, Memory, Op, PAGE, Reg};
use rustc_hash::FxHashMap;
use traces::Block;

use super::emit::Emitter;

impl Emitter<'_, '_> {
    /// Goes to `otherwise` unless the guest may access these bytes, which span at most a page. An address beyond the
    /// address space finds some entry too, and is past the end that it gives.
    pub fn check_access(&mut self, address: Value, Check { offset, bytes, access }: Check, otherwise: ir::Block) {
        let (start, last) = (self.plus(address, offset), self.plus(address, offset + bytes - 1));
        // Unlike a shift, x86's rotation leaves its operand alone.
        let scaled = self.ins().rotr_imm_u(start, i64::from((PAGE / 8).ilog2()));
        let index = self.ins().band_imm_u(scaled, 8 * (Memory::PAGES as i64 - 1));
        let (entry, displacement) = self.host_address(index);
        let run_end = self.load(I64, entry, displacement + Memory::table_offset(access));
        let is_past = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, last, run_end);
        self.leave_if(is_past, otherwise);
    }

    /// As a base and a displacement.
    pub fn host_address(&mut self, address: Value) -> (Value, i32) {
        (self.builder.ins().iadd(self.core, address), Memory::ABOVE_ANNEX)
    }

    /// The host address for the next scalar or whole-vector access of the block.
    pub fn checked(&mut self, address: Value) -> (Value, i32) {
        if let Some(check) = self.checks.next().expect("every access has been planned") {
            let retry = self.retry();
            self.check_access(address, check, retry);
        }
        self.host_address(address)
    }
}

/// A permission check that covers an access and the later ones of its block at nearby offsets from the same base.
#[derive(Clone, Copy)]
pub struct Check {
    /// From the address of the access.
    pub offset: i64,
    pub bytes: i64,
    pub access: Access,
}

/// For each scalar or whole-vector access of a block, in order, the check to make before it.
pub fn checks(block: &Block) -> Vec<Option<Check>> {
    /// A value as an unknown base plus an offset. Base 0 is zero.
    type Sum = (usize, i64);
    let mut regs: [Sum; Reg::COUNT] = std::array::from_fn(|reg| (reg + 1, 0));
    let (mut bases, mut checks) = (Reg::COUNT, Vec::<Option<Check>>::new());
    let mut groups: FxHashMap<(usize, bool), (usize, i64)> = FxHashMap::default();
    for instruction in block.instructions.iter() {
        let mut values: Vec<Sum> = Vec::with_capacity(instruction.ops.len());
        for op in &instruction.ops {
            let accessed = match *op {
                Op::Load(size, address) => Some((address, size.bytes() as i64, Access::Read)),
                Op::Store { size, address, .. } => Some((address, size.bytes() as i64, Access::Write)),
                Op::LoadVector { bytes, address, .. } => Some((address, bytes.into(), Access::Read)),
                Op::StoreVector { bytes, address, .. } => Some((address, bytes.into(), Access::Write)),
                _ => None,
            };
            if let Some((address, bytes, access)) = accessed {
                let ((base, offset), is_write) = (values[address.index()], access == Access::Write);
                let widened = groups.get(&(base, is_write)).and_then(|&(index, origin)| {
                    let (check, start) =
                        (checks[index]?, offset.checked_sub(origin).filter(|start| start.unsigned_abs() < PAGE)?);
                    let (low, high) = (check.offset.min(start), (check.offset + check.bytes).max(start + bytes));
                    (high - low <= PAGE as i64).then_some((index, Check { offset: low, bytes: high - low, access }))
                });
                match widened {
                    Some((index, check)) => checks[index] = Some(check),
                    None => drop(groups.insert((base, is_write), (checks.len(), offset))),
                }
                checks.push(widened.is_none().then_some(Check { offset: 0, bytes, access }));
            }
            bases += 1;
            values.push(match *op {
                Op::Const(constant) => (0, constant as i64),
                Op::Get(reg) => regs[reg.index()],
                Op::Binary(BinaryOp::Add, a, b) if values[b.index()].0 == 0 => {
                    (values[a.index()].0, values[a.index()].1.wrapping_add(values[b.index()].1))
                }
                Op::Binary(BinaryOp::Sub, a, b) if values[b.index()].0 == 0 => {
                    (values[a.index()].0, values[a.index()].1.wrapping_sub(values[b.index()].1))
                }
                _ => (bases, 0),
            });
            if let Op::Set(reg, value) = *op {
                regs[reg.index()] = values[value.index()];
            }
        }
    }
    checks
}
