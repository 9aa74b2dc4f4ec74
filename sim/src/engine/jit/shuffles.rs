//! Short vector operations that move bytes or bits between lanes.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8X16, I64, I64X2};
use cranelift_codegen::ir::{InstBuilder, Value};
use isa::{BinaryOp, Loc, Operand, Shape, Size};

use super::emit::Emitter;
use super::lanes::vector_type;
use super::scalar::int_type;
use super::vector_file::{PIECE, pieces};

impl Emitter<'_, '_> {
    /// A piece in which each byte is a byte of some other piece, or zero.
    pub fn gather(&mut self, source: impl Fn(u32) -> Option<(Value, u32)>) -> Value {
        let sources: [_; PIECE as usize] = std::array::from_fn(|byte| source(byte as u32));
        let zero = sources.contains(&None).then(|| self.vector_constant([0; _]));
        let sources = sources.map(|source| source.or(zero.map(|zero| (zero, 0))).expect("one of the two is there"));
        let mut pieces: Vec<Value> = Vec::new();
        sources.iter().for_each(|(piece, _)| pieces.extend((!pieces.contains(piece)).then_some(piece)));
        let (mut result, mut pattern) = (self.bitcast(I8X16, pieces[0]), sources.map(|(_, byte)| byte as u8));
        let in_place = std::array::from_fn(|byte| byte as u8);
        if pieces.len() == 1 && pattern != in_place {
            return self.shuffle(result, result, pattern);
        }
        for &piece in &pieces[1..] {
            // Indices from 16 up take from the second operand.
            let taken = sources.iter().zip(&mut pattern).filter(|((from, _), _)| *from == piece);
            taken.for_each(|(&(_, byte), index)| *index = (PIECE + byte) as u8);
            let piece = self.bitcast(I8X16, piece);
            result = self.shuffle(result, piece, std::mem::replace(&mut pattern, in_place));
        }
        result
    }

    fn shuffle(&mut self, first: Value, second: Value, pattern: [u8; PIECE as usize]) -> Value {
        let pattern = self.builder.func.dfg.immediates.push(pattern.as_slice().into());
        self.ins().shuffle(first, second, pattern)
    }

    /// One piece of an [`isa::InlineOp::Shuffle`].
    pub fn assemble(&mut self, contributions: &[(Loc, [u8; PIECE as usize])]) -> Value {
        let taken = |byte: &u8| Some(u32::from(*byte)).filter(|&byte| byte < PIECE);
        let read = |(from, bytes): &(Loc, [u8; _])| {
            let length = bytes.iter().filter_map(taken).max().map_or(1, |last| (last + 1).next_power_of_two());
            self.read_vector(*from, length)
        };
        let pieces: Vec<Value> = contributions.iter().map(read).collect();
        self.gather(|byte| {
            contributions
                .iter()
                .zip(&pieces)
                .find_map(|((_, bytes), &piece)| Some((piece, taken(&bytes[byte as usize])?)))
        })
    }

    /// Pieces of `length` bytes, of which byte `n` overall is byte `origin(n)` of `sources`.
    fn rearrange(&mut self, sources: &[Value], length: u32, count: usize, origin: impl Fn(u32) -> u32) -> Vec<Value> {
        let locate = |byte: u32| Some((sources[(byte / length) as usize], byte % length));
        (0..count as u32).map(|piece| self.gather(|byte| locate(origin(piece * length + byte % length)))).collect()
    }

    pub fn deinterleave(&mut self, structures: &[Value], fields: usize, shape: &Shape) -> Vec<Value> {
        let (size, fields, bytes) = (shape.size.bytes() as u32, fields as u32, shape.bytes);
        let origin = |byte: u32| (byte % bytes / size * fields + byte / bytes) * size + byte % size;
        self.rearrange(structures, bytes.min(PIECE), structures.len(), origin)
    }

    pub fn interleave(&mut self, fields: &[Loc], shape: &Shape) -> Vec<Value> {
        let (size, count, bytes) = (shape.size.bytes() as u32, fields.len() as u32, shape.bytes);
        let sources: Vec<Value> = fields.iter().flat_map(|&field| self.read_pieces(field, bytes)).collect();
        let origin = |byte: u32| byte / size % count * bytes + byte / size / count * size + byte % size;
        self.rearrange(&sources, bytes.min(PIECE), sources.len(), origin)
    }

    /// Extends or truncates packed elements to fill `bytes`.
    pub fn resize(&mut self, at: Loc, [from, to]: [Size; 2], signed: bool, bytes: u32) -> Vec<Value> {
        let source_bytes = bytes << from.log2() >> to.log2();
        let sources = self.read_pieces(at, source_bytes);
        let locate = |byte: u32| Some((sources[(byte / PIECE) as usize], byte % PIECE));
        let piece = |(offset, length): (u32, u32)| {
            if from > to {
                let origin = |byte: u32| (byte >> to.log2() << from.log2()) + byte % to.bytes() as u32;
                return self.gather(|byte| locate(origin(offset + byte % length)));
            }
            let first = offset >> to.log2() << from.log2();
            let narrow = self.gather(|byte| locate(first / PIECE * PIECE + (first + byte) % PIECE));
            (from.log2()..to.log2()).fold(self.bitcast(vector_type(int_type(from)), narrow), |value, _| {
                if signed { self.ins().swiden_low(value) } else { self.ins().uwiden_low(value) }
            })
        };
        pieces(bytes).map(piece).collect()
    }

    pub fn look_up(&mut self, mut indices: Value, size: Size, table: &[Value]) -> Value {
        if size > Size::B {
            // From the index of each lane to those of its bytes.
            let entries = self.splat_constant(size, (u64::from(PIECE) * table.len() as u64) >> size.log2());
            let lanes = self.bitcast(vector_type(int_type(size)), indices);
            let bounded = self.ins().umin(lanes, entries);
            let firsts = self.ins().ishl_imm_u(bounded, i64::from(size.log2()));
            let firsts = self.gather(|byte| Some((firsts, byte >> size.log2() << size.log2())));
            let within = self.vector_constant(std::array::from_fn(|byte| (byte % size.bytes()) as u8));
            indices = self.ins().bor(firsts, within);
        }
        let (indices, nothing) = (self.bitcast(I8X16, indices), self.vector_constant([0; _]));
        table.iter().enumerate().fold(nothing, |found, (block, &entries)| {
            let (entries, first) = (self.bitcast(I8X16, entries), self.vector_constant([16 * block as u8; _]));
            let within = self.ins().isub(indices, first);
            let here = self.ins().swizzle(entries, within);
            self.ins().bor(found, here)
        })
    }

    /// Lanes of all ones or all zeros, from the bits of a word.
    pub fn expand(&mut self, word: Value, spacing: Size, size: Size, bytes: u32) -> Vec<Value> {
        let word = self.ins().scalar_to_vector(I64X2, word);
        let piece = |(offset, length): (u32, u32)| {
            let bit = |byte: u32| (offset + byte % length) >> size.log2() << spacing.log2();
            let spread = self.gather(|byte| Some((word, bit(byte) / 8)));
            let own = self.vector_constant(std::array::from_fn(|byte| 1 << (bit(byte as u32) % 8)));
            let set = self.ins().band(spread, own);
            self.ins().icmp(IntCC::Equal, set, own)
        };
        pieces(bytes).map(piece).collect()
    }

    /// Lanes of all ones below `count`, which is at most their number, and of zeros from there on.
    pub fn leading_lanes(&mut self, count: Value, size: Size, bytes: u32) -> Vec<Value> {
        // One less on both sides lets 128 fit a signed byte.
        let last = self.plus(count, -1);
        let last = self.repeated(Size::B, last);
        let piece = |(offset, _): (u32, u32)| {
            let lanes = self.vector_constant(std::array::from_fn(|byte| {
                (((offset + byte as u32) >> size.log2()) as u8).wrapping_sub(1)
            }));
            self.ins().icmp(IntCC::SignedGreaterThan, last, lanes)
        };
        pieces(bytes).map(piece).collect()
    }

    /// The word that an [`isa::InlineOp::Pack`] writes.
    pub fn pack(&mut self, shape: &Shape, spacing: Size, governing: Option<Loc>, keeps: bool) -> Value {
        let Operand::Vector(from) = shape.operands[0] else { unreachable!("the lanes are a vector") };
        // Spaced bits are those of the lanes' bytes.
        let size = if spacing == Size::B { shape.size } else { Size::B };
        let mut bits = self.constant(0);
        for (index, piece) in self.read_pieces(from, shape.bytes).into_iter().enumerate() {
            let lanes = self.bitcast(vector_type(int_type(size)), piece);
            let signs = self.ins().vhigh_bits(I64, lanes);
            let placed = self.ins().ishl_imm_u(signs, (index as i64 * i64::from(PIECE)) >> size.log2());
            bits = self.binary(BinaryOp::Or, placed, bits);
        }
        let lanes = shape.bytes >> shape.size.log2();
        let mut active = self.constant((0..lanes).map(|lane| 1 << (lane << spacing.log2())).sum());
        if let Some(at) = governing {
            let word = self.read_lane(at, Size::D);
            active = self.binary(BinaryOp::And, word, active);
        }
        let old = if keeps { self.read_lane(shape.to, Size::D) } else { self.constant(0) };
        self.ins().bitselect(active, bits, old)
    }
}
