//! One 128-bit piece of a short vector operation. The operation's kernel defines what each must do.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8X16, I16X8, I32, I64, I64X2};
use cranelift_codegen::ir::{self, InstBuilder, Type, Value};
use isa::float::{Float, FloatOp, Orders};
use isa::{InlineOp, Loc, Operand, Reg, Shape, Size};

use super::emit::{Emitter, vector_offset};
use super::float::{acceptable_magnitudes, converts_words, float_type, is_arithmetic};
use super::scalar::{condition_code, int_type};
use super::vector::PIECE;

fn vector_type(lane: Type) -> Type {
    lane.by(128 / lane.bits()).expect("every lane type has a 128-bit vector")
}

pub fn only_compares(float: &Float) -> bool {
    use FloatOp::*;
    matches!(float.op, Compare { .. } | Min | Max | MinNumber | MaxNumber)
}

/// Whether hosts have a short way to do it on lanes of this size.
pub fn has_instructions(op: &InlineOp, size: Size) -> bool {
    match op {
        InlineOp::Float(float) => {
            (is_arithmetic(float) || converts_words(float) || only_compares(float))
                && float_type(float.format).is_some()
                && float.format.size() == size
        }
        InlineOp::Mul | InlineOp::MulAdd | InlineOp::MulSub => size != Size::B,
        InlineOp::SaturatingAdd { .. } | InlineOp::SaturatingSub { .. } => size <= Size::H,
        InlineOp::ByteDot { .. } => size == Size::S,
        InlineOp::Lookup(blocks) => *blocks <= 4,
        InlineOp::Shuffle(blocks) => blocks.iter().all(|contributions| contributions.len() <= 4),
        InlineOp::Resize { from, .. } => from.log2() <= size.log2() + 1 && *from < Size::Q,
        _ => true,
    }
}

impl Emitter<'_, '_> {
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

    pub fn piece(&mut self, shape: &Shape, piece: u32, scalar: Value, slow: ir::Block) -> Value {
        let (size, kind, offset) = (shape.size, vector_type(int_type(shape.size)), (piece * PIECE) as usize);
        match (&shape.op, shape.operands[0]) {
            (InlineOp::Shuffle(blocks), _) => return self.shuffle(&blocks[piece as usize]),
            (&InlineOp::Resize { from, signed }, Operand::Vector(at)) => {
                return self.resize(at + (offset << from.log2() >> size.log2()), from, size, signed);
            }
            (&InlineOp::Lookup(blocks), Operand::Vector(at)) => {
                let indices = self.load_piece(kind, at + offset, shape.bytes);
                return self.look_up(indices, shape.operands[1], blocks);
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
            InlineOp::MulSub => {
                let product = self.ins().imul(b, c);
                self.ins().isub(a, product)
            }
            InlineOp::Abs => self.ins().iabs(a),
            InlineOp::AbsDiff { signed } => {
                let (high, low) = (self.maximum(a, b, signed), self.minimum(a, b, signed));
                self.ins().isub(high, low)
            }
            InlineOp::HalvingAdd { signed, rounds } => {
                let differing = self.ins().bxor(a, b);
                let half =
                    if signed { self.ins().sshr_imm_u(differing, 1) } else { self.ins().ushr_imm_u(differing, 1) };
                let shared = if rounds { self.ins().bor(a, b) } else { self.ins().band(a, b) };
                if rounds { self.ins().isub(shared, half) } else { self.ins().iadd(shared, half) }
            }
            InlineOp::SaturatingAdd { signed } => {
                let (wrapped, sum) =
                    (self.ins().iadd(a, b), if signed { self.ins().sadd_sat(a, b) } else { self.ins().uadd_sat(a, b) });
                self.noting_saturation(sum, wrapped)
            }
            InlineOp::SaturatingSub { signed } => {
                let (wrapped, difference) =
                    (self.ins().isub(a, b), if signed { self.ins().ssub_sat(a, b) } else { self.ins().usub_sat(a, b) });
                self.noting_saturation(difference, wrapped)
            }
            InlineOp::Clamp { signed } => {
                let raised = self.maximum(a, b, signed);
                let clamped = self.minimum(raised, c, signed);
                self.noting_saturation(clamped, a)
            }
            InlineOp::ByteDot { signed } => {
                let [b, c] =
                    [(b, signed[0]), (c, signed[1])].map(|(bytes, signed)| self.even_and_odd_bytes(bytes, signed));
                b.into_iter().zip(c).fold(a, |sum, (b, c)| {
                    let products = self.pair_products(b, c);
                    self.ins().iadd(sum, products)
                })
            }
            InlineOp::OrNot => self.ins().bor_not(a, b),
            InlineOp::AnyBitsShared => {
                let (shared, zero) = (self.ins().band(a, b), self.splat_constant(size, 0));
                self.ins().icmp(IntCC::NotEqual, shared, zero)
            }
            InlineOp::And => self.ins().band(a, b),
            InlineOp::Or => self.ins().bor(a, b),
            InlineOp::Xor => self.ins().bxor(a, b),
            InlineOp::AndNot => self.ins().band_not(a, b),
            InlineOp::BitSelect => self.ins().bitselect(a, b, c),
            InlineOp::Min { signed } => self.minimum(a, b, signed),
            InlineOp::Max { signed } => self.maximum(a, b, signed),
            InlineOp::Compare(relation) => self.ins().icmp(condition_code(relation), a, b),
            InlineOp::ShiftLeft => self.ins().ishl(a, scalar),
            InlineOp::ShiftRight { signed: true } => self.ins().sshr(a, scalar),
            InlineOp::ShiftRight { signed: false } => self.ins().ushr(a, scalar),
            InlineOp::Float(float) => {
                let floats = vector_type(float_type(float.format).unwrap_or(kind));
                let operands = [a, b, c].map(|operand| self.bitcast(floats, operand));
                match float.op {
                    _ if only_compares(&float) => self.compare_floats(float.op, size, [a, b], operands, slow),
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
            InlineOp::Move | InlineOp::LoadRepeated => a,
            InlineOp::Load | InlineOp::Store | InlineOp::Lookup(_) | InlineOp::Shuffle(_) | InlineOp::Resize { .. } => {
                unreachable!("these take no lanes as operands")
            }
        }
    }

    fn splat_constant(&mut self, size: Size, constant: u64) -> Value {
        let constant = self.constant(constant);
        self.repeated(size, constant)
    }

    fn minimum(&mut self, a: Value, b: Value, signed: bool) -> Value {
        if signed { self.ins().smin(a, b) } else { self.ins().umin(a, b) }
    }

    fn maximum(&mut self, a: Value, b: Value, signed: bool) -> Value {
        if signed { self.ins().smax(a, b) } else { self.ins().umax(a, b) }
    }

    fn noting_saturation(&mut self, result: Value, unsaturated: Value) -> Value {
        let differs = self.ins().bxor(result, unsaturated);
        let (any, old) = (self.ins().vany_true(differs), self.get(Reg::SATURATED));
        let any = self.widen(any, false);
        let flag = self.ins().bor(old, any);
        self.set(Reg::SATURATED, flag);
        result
    }

    fn even_and_odd_bytes(&mut self, bytes: Value, signed: bool) -> [Value; 2] {
        let pairs = self.bitcast(I16X8, bytes);
        let tops = [self.ins().ishl_imm_u(pairs, 8), pairs];
        tops.map(|top| if signed { self.ins().sshr_imm_u(top, 8) } else { self.ins().ushr_imm_u(top, 8) })
    }

    /// In the form that Cranelift turns into one instruction.
    fn pair_products(&mut self, a: Value, b: Value) -> Value {
        let (low, high) = ([a, b].map(|one| self.ins().swiden_low(one)), [a, b].map(|one| self.ins().swiden_high(one)));
        let [low, high] = [low, high].map(|[a, b]| self.ins().imul(a, b));
        self.ins().iadd_pairwise(low, high)
    }

    fn look_up(&mut self, indices: Value, table: Operand, blocks: usize) -> Value {
        let Operand::Vector(table) = table else { unreachable!("a table is a vector") };
        (0..blocks).fold(self.splat_constant(Size::B, 0), |found, block| {
            let (entries, first) =
                (self.load_piece(I8X16, table + 16 * block, PIECE), self.splat_constant(Size::B, 16 * block as u64));
            let within = self.ins().isub(indices, first);
            let here = self.ins().swizzle(entries, within);
            self.ins().bor(found, here)
        })
    }

    /// A comparison, a minimum or a maximum, of lanes that are given both as bits and as numbers.
    fn compare_floats(
        &mut self,
        op: FloatOp,
        size: Size,
        [a, b]: [Value; 2],
        [x, y, _]: [Value; 3],
        slow: ir::Block,
    ) -> Value {
        let unordered = self.ins().fcmp(FloatCC::Unordered, x, y);
        let any = self.ins().vhigh_bits(I32, unordered);
        self.leave_if(any, slow);
        let [less, equal, greater] =
            [FloatCC::LessThan, FloatCC::Equal, FloatCC::GreaterThan].map(|order| self.ins().fcmp(order, x, y));
        if let FloatOp::Compare { accepts, .. } = op {
            let orders = [(Orders::LESS, less), (Orders::EQUAL, equal), (Orders::GREATER, greater)];
            let accepted = orders.into_iter().filter(|&(order, _)| accepts.has(order));
            return accepted.fold(self.splat_constant(size, 0), |holds, (_, lanes)| self.ins().bor(holds, lanes));
        }
        // Equal values differ at most in the sign of a zero.
        let is_maximum = matches!(op, FloatOp::Max | FloatOp::MaxNumber);
        let tied = if is_maximum { self.ins().band(a, b) } else { self.ins().bor(a, b) };
        let winner = self.ins().bitselect(if is_maximum { greater } else { less }, a, b);
        self.ins().bitselect(equal, tied, winner)
    }

    /// Goes to `slow` if the magnitude of any floating-point lane is outside the range.
    fn check_magnitudes(&mut self, bits: Value, size: Size, (lowest, highest): (u64, u64), slow: ir::Block) {
        // Shifted so that the range starts at the lowest signed number, one signed comparison tests it.
        let [unsigned, shift, limit] =
            [size.sign_bit() - 1, size.sign_bit() - lowest, size.sign_bit() + highest - lowest]
                .map(|constant| self.splat_constant(size, constant));
        let magnitudes = self.ins().band(bits, unsigned);
        let shifted = self.ins().iadd(magnitudes, shift);
        let outside = self.ins().icmp(IntCC::SignedGreaterThan, shifted, limit);
        let any = self.ins().vhigh_bits(I32, outside);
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
