//! Short vector arithmetic, a piece at a time. The operation's kernel defines what each must do.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8X16, I16X8, I32X4};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use isa::float::{Float, FloatOp, Orders};
use isa::{InlineOp, Operand, Shape, Size};

use super::emit::Emitter;
use super::float::{acceptable_magnitudes, converts_words, float_type, is_arithmetic};
use super::scalar::{condition_code, int_type};
use super::vector_file::{Content, PIECE, pieces};

/// The lanes of an operation that need more than their result, gathered over its pieces.
#[derive(Default)]
pub struct Doubts {
    /// The active lanes of the piece in hand, if not all are.
    active: Option<Value>,
    /// The kernel must do the whole operation again if any is set.
    pub unusual: Option<Value>,
    pub saturated: Option<Value>,
}

pub fn vector_type(lane: Type) -> Type {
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
        InlineOp::SaturatingAdd { .. } | InlineOp::SaturatingSub { .. } => size <= Size::H,
        InlineOp::ByteDot { .. } => size == Size::S,
        InlineOp::Lookup(blocks) => *blocks <= 4,
        InlineOp::Shuffle(blocks) => blocks.iter().all(|contributions| contributions.len() <= 4),
        InlineOp::Resize { from, .. } => from.log2() <= size.log2() + 2 && *from < Size::Q,
        InlineOp::LoadFields(fields) => *fields <= 4,
        InlineOp::StoreFields(fields) => fields.len() <= 4,
        InlineOp::Pack { spacing, .. } => *spacing == Size::B || *spacing == size,
        _ => size < Size::Q || matches!(op, InlineOp::Shuffle(_)),
    }
}

impl Emitter<'_, '_> {
    pub fn repeated(&mut self, size: Size, value: Value) -> Value {
        let kind = vector_type(int_type(size));
        let Some(constant) = self.known(value) else {
            let lane = self.narrow(value, size);
            return self.ins().splat(kind, lane);
        };
        let word = self.constant(size.replicate(constant));
        let vector = self.vector_of(Content::Word(word));
        self.bitcast(kind, vector)
    }

    /// The pieces of the result of an operation that does not touch memory.
    pub fn compute(
        &mut self,
        shape: &Shape,
        [x, y]: [Value; 2],
        masks: Option<&[Value]>,
        doubts: &mut Doubts,
    ) -> Vec<Value> {
        let (size, bytes) = (shape.size, shape.bytes);
        match (&shape.op, shape.operands) {
            (InlineOp::Shuffle(blocks), _) => blocks.iter().map(|block| self.assemble(block)).collect(),
            (&InlineOp::Resize { from, signed }, [Operand::Vector(at), ..]) => {
                self.resize(at, [from, size], signed, bytes)
            }
            (&InlineOp::Lookup(blocks), [Operand::Vector(indices), Operand::Vector(table), _]) => {
                let table = self.read_pieces(table, blocks as u32 * PIECE);
                self.read_pieces(indices, bytes).into_iter().map(|indices| self.look_up(indices, &table)).collect()
            }
            (&InlineOp::Expand { from, spacing }, _) => {
                let word = self.read_lane(from, Size::D);
                self.expand(word, spacing, size, bytes)
            }
            (InlineOp::Ramp, _) => pieces(bytes).map(|(offset, _)| self.ramp(size, offset, x, y)).collect(),
            (_, operands) => {
                let (kind, scalar) = (vector_type(int_type(size)), self.repeated(size, x));
                let piece = |(index, (offset, length)): (usize, (u32, u32))| {
                    let operands = operands.map(|operand| {
                        let Operand::Vector(at) = operand else { return scalar };
                        let lanes = self.read_vector(at + offset as usize, length);
                        self.bitcast(kind, lanes)
                    });
                    let within = || std::array::from_fn(|byte| if (byte as u32) < length { !0 } else { 0 });
                    let within = (length < PIECE).then(|| self.vector_constant(within()));
                    doubts.active = self.merged(within, masks.map(|masks| masks[index]), |ins, a, b| ins.band(a, b));
                    self.piece(&shape.op, size, operands, x, doubts)
                };
                pieces(bytes).enumerate().map(piece).collect()
            }
        }
    }

    /// Combines those of two sets of lanes that are given.
    fn merged(
        &mut self,
        a: Option<Value>,
        b: Option<Value>,
        combine: fn(cranelift_frontend::FuncInstBuilder, Value, Value) -> Value,
    ) -> Option<Value> {
        let [a, b] = [a, b].map(|lanes| lanes.map(|lanes| self.bitcast(I8X16, lanes)));
        a.zip(b).map(|(a, b)| combine(self.ins(), a, b)).or(a).or(b)
    }

    /// Adds the active ones among `lanes` to those `so_far`.
    fn gathered(&mut self, so_far: Option<Value>, lanes: Value, active: Option<Value>) -> Option<Value> {
        let lanes = self.merged(Some(lanes), active, |ins, a, b| ins.band(a, b));
        self.merged(so_far, lanes, |ins, a, b| ins.bor(a, b))
    }

    fn ramp(&mut self, size: Size, offset: u32, start: Value, step: Value) -> Value {
        let index =
            |byte: usize| if byte.is_multiple_of(size.bytes()) { (offset as usize + byte) / size.bytes() } else { 0 };
        let indices = self.vector_constant(std::array::from_fn(|byte| index(byte) as u8));
        let (mut steps, start) = (self.bitcast(vector_type(int_type(size)), indices), self.repeated(size, start));
        if self.known(step) != Some(1) {
            let step = self.repeated(size, step);
            steps = self.product(size, steps, step);
        }
        self.ins().iadd(start, steps)
    }

    /// Hosts multiply no bytes, so those go as the even and the odd ones of wider lanes.
    fn product(&mut self, size: Size, a: Value, b: Value) -> Value {
        if size != Size::B {
            return self.ins().imul(a, b);
        }
        let ([a, b], low) = ([a, b].map(|bytes| self.bitcast(I16X8, bytes)), self.splat_constant(Size::H, 0xff));
        let (high_a, high_b) = (self.ins().ushr_imm_u(a, 8), self.ins().band_not(b, low));
        let (even, odd) = (self.ins().imul(a, b), self.ins().imul(high_a, high_b));
        self.blend(low, even, odd)
    }

    fn piece(&mut self, op: &InlineOp, size: Size, [a, b, c]: [Value; 3], scalar: Value, doubts: &mut Doubts) -> Value {
        let kind = vector_type(int_type(size));
        match *op {
            InlineOp::Add => self.ins().iadd(a, b),
            InlineOp::Sub => self.ins().isub(a, b),
            InlineOp::Mul => self.product(size, a, b),
            InlineOp::MulAdd => {
                let product = self.product(size, b, c);
                self.ins().iadd(a, product)
            }
            InlineOp::MulSub => {
                let product = self.product(size, b, c);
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
                self.noting_saturation(sum, wrapped, doubts)
            }
            InlineOp::SaturatingSub { signed } => {
                let (wrapped, difference) =
                    (self.ins().isub(a, b), if signed { self.ins().ssub_sat(a, b) } else { self.ins().usub_sat(a, b) });
                self.noting_saturation(difference, wrapped, doubts)
            }
            InlineOp::Clamp { signed } => {
                let raised = self.maximum(a, b, signed);
                let clamped = self.minimum(raised, c, signed);
                self.noting_saturation(clamped, a, doubts)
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
                    _ if only_compares(&float) => self.compare_floats(float.op, size, [a, b], operands, doubts),
                    FloatOp::FromInt { .. } => self.ins().fcvt_from_sint(floats, a),
                    FloatOp::ToInt { .. } => {
                        self.check_magnitudes(a, size, (0, float.format.encode(size.sign_bit() as f64) - 1), doubts);
                        self.ins().fcvt_to_sint_sat(kind, operands[0])
                    }
                    op => {
                        let result = self.arithmetic(op, operands);
                        let bits = self.bitcast(kind, result);
                        self.check_magnitudes(bits, size, acceptable_magnitudes(op, float.format), doubts);
                        bits
                    }
                }
            }
            InlineOp::Move => a,
            _ => unreachable!("{op:?} does not go lane by lane"),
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

    fn noting_saturation(&mut self, result: Value, unsaturated: Value, doubts: &mut Doubts) -> Value {
        let differs = self.ins().bxor(result, unsaturated);
        doubts.saturated = self.gathered(doubts.saturated, differs, doubts.active);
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

    /// A comparison, a minimum or a maximum, of lanes that are given both as bits and as numbers.
    fn compare_floats(
        &mut self,
        op: FloatOp,
        size: Size,
        [a, b]: [Value; 2],
        [x, y, _]: [Value; 3],
        doubts: &mut Doubts,
    ) -> Value {
        let unordered = self.ins().fcmp(FloatCC::Unordered, x, y);
        doubts.unusual = self.gathered(doubts.unusual, unordered, doubts.active);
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

    /// Doubts the floating-point lanes whose magnitude is outside the range. The low half of a double does not matter.
    fn check_magnitudes(&mut self, bits: Value, size: Size, (lowest, highest): (u64, u64), doubts: &mut Doubts) {
        let (dropped, sign) = (size.bits() - 32, Size::S.sign_bit());
        let [lowest, highest] = [lowest, highest].map(|bound| bound >> dropped);
        // Shifted so that the range starts at the lowest signed number, one signed comparison tests it.
        let [unsigned, shift, limit] = [sign - 1, sign - lowest, sign + highest - lowest].map(|constant| {
            let lanes = self.splat_constant(size, constant << dropped);
            self.bitcast(I32X4, lanes)
        });
        let bits = self.bitcast(I32X4, bits);
        let magnitudes = self.ins().band(bits, unsigned);
        let shifted = self.ins().iadd(magnitudes, shift);
        let outside = self.ins().icmp(IntCC::SignedGreaterThan, shifted, limit);
        doubts.unusual = self.gathered(doubts.unusual, outside, doubts.active);
    }
}
