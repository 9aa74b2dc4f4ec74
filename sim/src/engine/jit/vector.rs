//! Kernel calls, and short vector operations in line, 128 bits at a time.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8X16, I64, I64X2};
use cranelift_codegen::ir::{self, InstBuilder, Type, Value};

use isa::{Access, InlineOp, Kernel, Loc, Reg, Shape, Size, WordTest};

use super::emit::{Emitter, vector_offset};

use super::helpers;
use super::lanes::{has_instructions, only_compares};
use super::scalar::int_type;

pub const PIECE: u32 = 16;
/// Beyond these lengths a call with wider host vectors wins.
const LONGEST_OPERATION: u32 = 32;
const LONGEST_ACCESS: u32 = 64;
const LONGEST_COPY: u32 = 48;
const LONGEST_FILL: u32 = 256;

/// The offsets and types of the loads or stores that cover `bytes`, longest first.
fn pieces(bytes: u32) -> impl Iterator<Item = (i32, Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let length = 1 << (bytes - offset).min(PIECE).checked_ilog2()?;
        offset += length;
        Some((
            (offset - length) as i32,
            if length == PIECE { I8X16 } else { int_type(Size::from_log2(length.ilog2())) },
        ))
    })
}

fn can_inline(shape: &Shape) -> bool {
    let is_access = matches!(shape.op, InlineOp::Load | InlineOp::Store | InlineOp::LoadRepeated);
    let longest = if is_access { LONGEST_ACCESS } else { LONGEST_OPERATION };
    has_instructions(&shape.op, shape.size)
        && shape.bytes <= longest
        && shape.bytes.is_multiple_of(8)
        && (shape.bytes == 8 || shape.bytes.is_multiple_of(PIECE))
}

impl Emitter<'_, '_> {
    pub fn copy(&mut self, to: (Value, i32), from: (Value, i32), bytes: u32) {
        if bytes > LONGEST_COPY {
            let [to, from] = [to, from].map(|(base, offset)| self.ins().iadd_imm_s(base, i64::from(offset)));
            let length = self.constant(bytes.into());
            self.call(helpers::copier(bytes), &[to, from, length]);
            return;
        }
        for (offset, kind) in pieces(bytes) {
            let value = self.load(kind, from.0, from.1 + offset);
            self.store(value, to.0, to.1 + offset);
        }
    }

    pub fn fill(&mut self, to: Loc, bytes: u32, pattern: Value) {
        if bytes > LONGEST_FILL || !bytes.is_multiple_of(8) {
            let inputs = [self.core, self.constant(to.0.into()), self.constant(bytes.into()), pattern];
            self.call(helpers::fill as *const () as usize, &inputs);
            return;
        }
        // The odd word goes first, so that the rest stays aligned when the fill ends a register.
        let (start, vector) = (vector_offset(to), self.ins().splat(I64X2, pattern));
        if !bytes.is_multiple_of(PIECE) {
            self.store(pattern, self.core, start);
        }
        (bytes % PIECE..bytes)
            .step_by(PIECE as usize)
            .for_each(|offset| self.store(vector, self.core, start + offset as i32));
    }

    pub fn kernel(&mut self, kernel: &Kernel, x: Value, y: Value) -> Value {
        self.write_back_but_flags();
        let retry = kernel.can_fault().then(|| self.retry());
        let call = |emitter: &mut Self| {
            let (entry, captures) = kernel.raw_parts();
            let inputs = [emitter.constant(captures as u64), emitter.core, x, y];
            let result = emitter.call(entry, &inputs);
            retry.into_iter().for_each(|retry| emitter.leave_if(result, retry));
            result
        };
        let Some(shape) = kernel.shape().filter(|shape| can_inline(shape)) else { return call(self) };
        let is_conditional = shape.vl.is_some()
            || shape.predicate.is_some()
            || matches!(shape.op, InlineOp::Float(_) | InlineOp::Load | InlineOp::LoadRepeated | InlineOp::Store);
        let slow = self.cold_block();
        if let Some(needed) = shape.vl {
            let vl = self.get(Reg::VL);
            self.leave_if_compared(vl, IntCC::NotEqual, needed, slow);
        }
        if let Some(WordTest { at, mask, value }) = shape.predicate {
            let word = self.load(I64, self.core, vector_offset(at));
            let active = self.ins().band_imm_u(word, mask as i64);
            self.leave_if_compared(active, IntCC::NotEqual, value, slow);
        }
        self.whole_vectors(shape, x, slow);
        if is_conditional { self.join(x, slow, |emitter| (call(emitter), x).1) } else { x }
    }

    fn whole_vectors(&mut self, shape: &Shape, mut scalar: Value, slow: ir::Block) {
        let register = (self.core, vector_offset(shape.to));
        match &shape.op {
            InlineOp::Load | InlineOp::Store => {
                let is_load = matches!(shape.op, InlineOp::Load);
                self.check_access(scalar, shape.bytes.into(), if is_load { Access::Read } else { Access::Write }, slow);
                let memory = (self.host_address(scalar), 0);
                return if is_load {
                    self.copy(register, memory, shape.bytes)
                } else {
                    self.copy(memory, register, shape.bytes)
                };
            }
            InlineOp::LoadRepeated => {
                self.check_access(scalar, shape.size.bytes() as i64, Access::Read, slow);
                let address = self.host_address(scalar);
                let element = self.load(int_type(shape.size), address, 0);
                scalar = self.widen(element, false);
            }
            InlineOp::Float(float) => self.check_environment(float, !only_compares(float), slow),
            _ => {}
        }
        // Nothing is stored until every piece is known to be right, since the result may overlap an operand.
        let results: Vec<Value> =
            (0..shape.bytes.div_ceil(PIECE)).map(|piece| self.piece(shape, piece, scalar, slow)).collect();
        for (result, (offset, _)) in results.into_iter().zip(pieces(shape.bytes)) {
            let doubles = self.bitcast(I64X2, result);
            let stored = if shape.bytes == 8 { self.ins().extractlane(doubles, 0) } else { doubles };
            self.store(stored, register.0, register.1 + offset);
        }
    }
}
