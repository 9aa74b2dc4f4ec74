//! Short vector arithmetic, a piece at a time. The operation's kernel defines what each must do.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8X16, I32X4};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use isa::float::{Float, FloatOp, Orders};
use isa::{InlineOp, Operand, Shape, Size};

use super::conversions::converts_lanes;
use super::emit::Emitter;
use super::float::{acceptable_magnitudes, factors, float_type, is_arithmetic};
use super::integer_lanes::has_integer_instructions;
use super::scalar::int_type;
use super::vector_file::{Content, PIECE, pieces};

/// The lanes of an operation that need more than their result, gathered over its pieces.
#[derive(Default)]
pub struct Doubts {
    /// The active lanes of the piece in hand, if not all are.
    pub active: Option<Value>,
    /// The kernel must do the whole operation again if any is set.
    pub unusual: Option<Value>,
    /// Spend more work, so as not to doubt the products of a zero.
    pub excuses_zeros: bool,
    pub saturated: Option<Value>,
}

pub fn vector_type(lane: Type) -> Type {
    lane.by(128 / lane.bits()).expect("every lane type has a 128-bit vector")
}

pub fn only_compares(float: &Float) -> bool {
    use FloatOp::*;
    matches!(float.op, Compare { .. } | Min | Max | MinNumber | MaxNumber)
}

/// Whether hosts have a short way to do it.
pub fn has_instructions(shape: &Shape) -> bool {
    let size = shape.size;
    match &shape.op {
        InlineOp::Float(float) if is_arithmetic(float) || only_compares(float) => {
            float_type(float.format).is_some() && float.format.size() == size
        }
        InlineOp::Float(float) => converts_lanes(float, size),
        InlineOp::Int { op, .. } => has_integer_instructions(*op, size, shape.operands[1] == Operand::Scalar),
        InlineOp::Lookup(blocks) => *blocks <= 4 && size < Size::Q,
        InlineOp::Shuffle(blocks) => blocks.iter().all(|contributions| contributions.len() <= 4),
        InlineOp::Resize { from, .. } => from.log2() <= size.log2() + 2 && *from < Size::Q,
        InlineOp::Pack { spacing, .. } => *spacing == Size::B || *spacing == size,
        _ => size < Size::Q,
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
                self.read_pieces(indices, bytes)
                    .into_iter()
                    .map(|indices| self.look_up(indices, size, &table))
                    .collect()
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
    pub fn gathered(&mut self, so_far: Option<Value>, lanes: Value, active: Option<Value>) -> Option<Value> {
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

    fn piece(&mut self, op: &InlineOp, size: Size, [a, b, c]: [Value; 3], scalar: Value, doubts: &mut Doubts) -> Value {
        let float = match *op {
            InlineOp::Int { op, signed } => return self.integer_lanes(op, size, signed, [a, b, c], scalar, doubts),
            InlineOp::Float(float) => float,
            _ => unreachable!("{op:?} does not go lane by lane"),
        };
        let kind = vector_type(int_type(size));
        let floats = vector_type(float_type(float.format).unwrap_or(kind));
        let operands = [a, b, c].map(|operand| self.bitcast(floats, operand));
        let result = match float.op {
            _ if only_compares(&float) => self.compare_floats(float.op, size, [a, b], operands, doubts),
            _ if !is_arithmetic(&float) => {
                let (result, doubtful) = self.convert_lanes(&float, size, a);
                doubtful
                    .into_iter()
                    .for_each(|lanes| doubts.unusual = self.gathered(doubts.unusual, lanes, doubts.active));
                result
            }
            op => {
                let result = self.arithmetic(op, operands);
                let bits = self.bitcast(kind, result);
                let mut outside = self.out_of_range(bits, size, acceptable_magnitudes(op, float.format));
                if let Some([a, b]) = factors(op).filter(|_| doubts.excuses_zeros) {
                    let zero = self.vector_constant([0; _]);
                    let zero = self.bitcast(floats, zero);
                    let excused = self.is_product_of_zero([result, operands[a], operands[b]], zero);
                    let excused = self.bitcast(I32X4, excused);
                    outside = self.ins().band_not(outside, excused);
                }
                doubts.unusual = self.gathered(doubts.unusual, outside, doubts.active);
                bits
            }
        };
        for (lanes, (magnitude, largest)) in self.flushable(&float, [a, b, c, result]) {
            // Shifted so that the smallest denormal is the lowest signed number, and zero the highest.
            let [magnitude, shift, limit] =
                [magnitude, size.sign_bit() - 1, size.sign_bit() + largest].map(|bits| self.splat_constant(size, bits));
            let lanes = self.bitcast(kind, lanes);
            let magnitudes = self.ins().band(lanes, magnitude);
            let shifted = self.ins().iadd(magnitudes, shift);
            let is_denormal = self.ins().icmp(IntCC::SignedGreaterThan, limit, shifted);
            doubts.unusual = self.gathered(doubts.unusual, is_denormal, doubts.active);
        }
        result
    }

    pub fn splat_constant(&mut self, size: Size, constant: u64) -> Value {
        let constant = self.constant(constant);
        self.repeated(size, constant)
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

    /// The floating-point lanes whose magnitude is outside the range. The low half of a double does not matter.
    pub fn out_of_range(&mut self, bits: Value, size: Size, (lowest, highest): (u64, u64)) -> Value {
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
        self.ins().icmp(IntCC::SignedGreaterThan, shifted, limit)
    }
}
