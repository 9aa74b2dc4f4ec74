//! Kernel calls, and short vector operations in line, 128 bits at a time.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8X16, I64, I64X2};
use cranelift_codegen::ir::{self, InstBuilder, Type, Value};
use isa::float::FloatOp;
use isa::{Access, InlineOp, Kernel, Loc, Operand, Reg, Shape, Size, WordTest};

use super::emit::{Emitter, vector_offset};
use super::float::{acceptable_magnitudes, converts_words, float_type, is_arithmetic};
use super::helpers;
use super::scalar::{condition_code, int_type};

const PIECE: u32 = 16;
/// Beyond these lengths a call with wider host vectors wins.
const LONGEST_OPERATION: u32 = 32;
const LONGEST_ACCESS: u32 = 64;
const LONGEST_COPY: u32 = 48;
const LONGEST_FILL: u32 = 256;

fn vector_type(lane: Type) -> Type {
    lane.by(128 / lane.bits()).expect("every lane type has a 128-bit vector")
}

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
    let is_supported = match &shape.op {
        InlineOp::Float(float) => {
            (is_arithmetic(float) || converts_words(float))
                && float_type(float.format).is_some()
                && float.format.size() == shape.size
        }
        InlineOp::Mul | InlineOp::MulAdd => shape.size != Size::B,
        InlineOp::Shuffle(blocks) => blocks.iter().all(|contributions| contributions.len() <= 4),
        InlineOp::Resize { from, .. } => from.log2() <= shape.size.log2() + 1 && *from < Size::Q,
        _ => true,
    };
    let longest = if matches!(shape.op, InlineOp::Load | InlineOp::Store) { LONGEST_ACCESS } else { LONGEST_OPERATION };
    is_supported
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
            || matches!(shape.op, InlineOp::Float(_) | InlineOp::Load | InlineOp::Store);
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

    fn whole_vectors(&mut self, shape: &Shape, scalar: Value, slow: ir::Block) {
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
            InlineOp::Float(float) => self.check_environment(float, true, slow),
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

    /// Eight bytes are repeated, so that the unused lanes behave as the used ones do.
    fn load_piece(&mut self, kind: Type, at: Loc, bytes: u32) -> Value {
        if bytes >= PIECE {
            return self.load(kind, self.core, vector_offset(at));
        }
        let word = self.load(I64, self.core, vector_offset(at));
        let doubled = self.ins().splat(I64X2, word);
        self.bitcast(kind, doubled)
    }

    fn repeated(&mut self, size: Size, value: Value) -> Value {
        let lane = self.narrow(value, size);
        self.ins().splat(vector_type(int_type(size)), lane)
    }

    fn piece(&mut self, shape: &Shape, piece: u32, scalar: Value, slow: ir::Block) -> Value {
        let (size, kind, offset) = (shape.size, vector_type(int_type(shape.size)), (piece * PIECE) as usize);
        match (&shape.op, shape.operands[0]) {
            (InlineOp::Shuffle(blocks), _) => return self.shuffle(&blocks[piece as usize]),
            (&InlineOp::Resize { from, signed }, Operand::Vector(at)) => {
                return self.resize(at + (offset << from.log2() >> size.log2()), from, size, signed);
            }
            _ => {}
        }
        let [a, b, c] = shape.operands.map(|operand| match operand {
            Operand::Vector(at) => self.load_piece(kind, at + offset, shape.bytes),
            Operand::Scalar | Operand::Unused => self.repeated(size, scalar),
        });
        match shape.op {
            InlineOp::Add => self.ins().iadd(a, b),
            InlineOp::Sub => self.ins().isub(a, b),
            InlineOp::Mul => self.ins().imul(a, b),
            InlineOp::MulAdd => {
                let product = self.ins().imul(b, c);
                self.ins().iadd(a, product)
            }
            InlineOp::And => self.ins().band(a, b),
            InlineOp::Or => self.ins().bor(a, b),
            InlineOp::Xor => self.ins().bxor(a, b),
            InlineOp::AndNot => self.ins().band_not(a, b),
            InlineOp::BitSelect => self.ins().bitselect(a, b, c),
            InlineOp::Min { signed: true } => self.ins().smin(a, b),
            InlineOp::Min { signed: false } => self.ins().umin(a, b),
            InlineOp::Max { signed: true } => self.ins().smax(a, b),
            InlineOp::Max { signed: false } => self.ins().umax(a, b),
            InlineOp::Compare(relation) => self.ins().icmp(condition_code(relation), a, b),
            InlineOp::ShiftLeft => self.ins().ishl(a, scalar),
            InlineOp::ShiftRight { signed: true } => self.ins().sshr(a, scalar),
            InlineOp::ShiftRight { signed: false } => self.ins().ushr(a, scalar),
            InlineOp::Float(float) => {
                let floats = vector_type(float_type(float.format).unwrap_or(kind));
                let operands = [a, b, c].map(|operand| self.bitcast(floats, operand));
                match float.op {
                    FloatOp::FromInt { .. } => self.ins().fcvt_from_sint(floats, a),
                    FloatOp::ToInt { .. } => {
                        self.check_magnitudes(a, size, (0, float.format.encode(size.sign_bit() as f64) - 1), slow);
                        self.ins().fcvt_to_sint_sat(kind, operands[0])
                    }
                    op => {
                        let result = self.arithmetic(op, operands);
                        let bits = self.bitcast(kind, result);
                        self.check_magnitudes(bits, size, acceptable_magnitudes(op, float.format), slow);
                        bits
                    }
                }
            }
            InlineOp::Move | InlineOp::Load | InlineOp::Store | InlineOp::Shuffle(_) | InlineOp::Resize { .. } => a,
        }
    }

    /// Goes to `slow` if the magnitude of any floating-point lane is outside the range.
    fn check_magnitudes(&mut self, bits: Value, size: Size, (lowest, highest): (u64, u64), slow: ir::Block) {
        // Shifted so that the range starts at the lowest signed number, one signed comparison tests it.
        let [unsigned, shift, limit] =
            [size.sign_bit() - 1, size.sign_bit() - lowest, size.sign_bit() + highest - lowest].map(|constant| {
                let constant = self.constant(constant);
                self.repeated(size, constant)
            });
        let magnitudes = self.ins().band(bits, unsigned);
        let shifted = self.ins().iadd(magnitudes, shift);
        let outside = self.ins().icmp(IntCC::SignedGreaterThan, shifted, limit);
        let any = self.ins().vhigh_bits(ir::types::I32, outside);
        self.leave_if(any, slow);
    }

    fn shuffle(&mut self, contributions: &[(Loc, [u8; 16])]) -> Value {
        let zeros = self.builder.func.dfg.constants.insert([0; 16].as_slice().into());
        let mut result = self.ins().vconst(I8X16, zeros);
        for &(from, bytes) in contributions {
            // Indices from 16 up take from the second operand.
            let pattern: Vec<u8> =
                (0..).zip(bytes).map(|(position, byte)| if byte < 16 { 16 + byte } else { position }).collect();
            let (pattern, source) = (
                self.builder.func.dfg.immediates.push(pattern.into()),
                self.load(I8X16, self.core, vector_offset(from)),
            );
            result = self.ins().shuffle(result, source, pattern);
        }
        result
    }

    fn resize(&mut self, at: Loc, from: Size, to: Size, signed: bool) -> Value {
        if from > to {
            let low_half = |byte: usize| byte / to.bytes() * from.bytes() + byte % to.bytes();
            let part = |half: usize| {
                (
                    at + 16 * half,
                    std::array::from_fn(|byte| if byte / 8 == half { (low_half(byte) % 16) as u8 } else { 0x80 }),
                )
            };
            return self.shuffle(&[part(0), part(1)]);
        }
        let narrow = self.load_piece(vector_type(int_type(from)), at, 8);
        (from.log2()..to.log2())
            .fold(narrow, |value, _| if signed { self.ins().swiden_low(value) } else { self.ins().uwiden_low(value) })
    }
}
