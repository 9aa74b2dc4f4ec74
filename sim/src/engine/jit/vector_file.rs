//! Reads and writes of the vector registers, which remember what they have seen for as long as it stays true.
//!
//! Registers are written through. Scratch space is written only if something has to read it from memory.
//! Nothing of ZA is remembered, since its vectors are chosen at run time.

use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::types::{I8X16, I64, I64X2};
use cranelift_codegen::ir::{InstBuilder, Value};
use isa::{BinaryOp, Cpu, Loc, Size, UnaryOp};

use super::emit::Emitter;
use super::helpers;
use super::lanes::vector_type;
use super::scalar::int_type;
use crate::engine::Core;

/// The bytes of a host vector, as far as Cranelift goes.
pub const PIECE: u32 = 16;
const LONGEST_FILL: u32 = 256;
/// About as many as the host has registers for.
const MOST_HELD: usize = 24;
const SCRATCH: Range<u32> = Loc::SCRATCH.0..Loc::ZA.0;

#[derive(Clone, Copy)]
pub enum Content {
    /// Eight bytes, repeated or cut short to fit.
    Word(Value),
    /// Up to a piece, in the low bytes.
    Vector(Value),
}

#[derive(Clone, Copy)]
pub struct Held {
    at: u32,
    bytes: u32,
    content: Content,
    is_stored: bool,
}

impl Held {
    fn overlaps(&self, range: &Range<u32>) -> bool {
        self.at < range.end && range.start < self.at + self.bytes
    }
}

/// A base and a displacement.
pub type Address = (Value, i32);

/// The offsets and lengths of the loads or stores that cover `bytes`, longest first.
pub fn pieces(bytes: u32) -> impl Iterator<Item = (u32, u32)> + Clone {
    let piece_at = move |offset: u32| Some((offset, 1 << (bytes - offset).min(PIECE).checked_ilog2()?));
    std::iter::successors(piece_at(0), move |(offset, length)| piece_at(offset + length))
}

fn size_of_length(bytes: u32) -> Size {
    Size::from_log2(bytes.ilog2())
}

impl Emitter<'_, '_> {
    pub fn address_of(&self, at: Loc) -> Address {
        let base = self.displaced_core.filter(|_| at >= Loc::ZA).unwrap_or(self.core);
        (base, (offset_of!(Core, cpu) + offset_of!(Cpu, vectors)) as i32 + at.0 as i32)
    }

    /// Loads up to a piece.
    pub fn load_content(&mut self, (base, offset): Address, bytes: u32) -> Content {
        if bytes == PIECE {
            return Content::Vector(self.load(I8X16, base, offset));
        }
        Content::Word(self.load_extended(size_of_length(bytes), false, base, offset))
    }

    pub fn store_content(&mut self, (base, offset): Address, bytes: u32, content: Content) {
        // The odd word of a fill goes first, so that the rest stays aligned when the fill ends a register.
        let odd = if bytes > PIECE { bytes % PIECE } else { 0 };
        let whole = (bytes >= PIECE).then(|| self.vector_of(content));
        for (start, length) in pieces(odd).chain(pieces(bytes - odd).map(|(start, length)| (odd + start, length))) {
            let value = whole.filter(|_| length == PIECE).unwrap_or_else(|| self.low_part(content, length));
            self.store(value, base, offset + start as i32);
        }
    }

    /// As an integer of that many bytes.
    fn low_part(&mut self, content: Content, bytes: u32) -> Value {
        let size = size_of_length(bytes);
        match content {
            Content::Word(word) => self.narrow(word, size),
            Content::Vector(vector) => {
                let lanes = self.bitcast(vector_type(int_type(size)), vector);
                self.ins().extractlane(lanes, 0)
            }
        }
    }

    pub fn vector_of(&mut self, content: Content) -> Value {
        match content {
            Content::Word(word) => match self.known(word) {
                Some(constant) => self.vector_constant(bytemuck::cast([constant; 2])),
                None => self.ins().splat(I64X2, word),
            },
            Content::Vector(vector) => vector,
        }
    }

    pub fn vector_constant(&mut self, bytes: [u8; PIECE as usize]) -> Value {
        let constant = self.builder.func.dfg.constants.insert(bytes.as_slice().into());
        self.ins().vconst(I8X16, constant)
    }

    /// Up to a piece.
    pub fn read(&mut self, at: Loc, bytes: u32) -> Content {
        let covers = |held: &&Held| held.at <= at.0 && at.0 + bytes <= held.at + held.bytes;
        match self.cache.vectors.iter().rfind(covers).map(|held| (held.content, at.0 - held.at)) {
            Some((content, 0)) => content,
            Some((Content::Word(word), skipped)) if skipped % 8 == 0 || skipped % 8 + bytes <= 8 => {
                let shift = self.constant(u64::from(skipped % 8 * 8));
                Content::Word(self.binary(BinaryOp::Shr, word, shift))
            }
            Some((Content::Vector(vector), skipped)) => {
                Content::Vector(self.gather(|byte| Some((vector, (byte + skipped) % PIECE))))
            }
            // A host cannot forward two stores to one load.
            _ if bytes > 4 && self.cache.vectors.iter().any(|held| held.overlaps(&(at.0..at.0 + bytes))) => {
                let half = bytes / 2;
                let halves = [at, at + half as usize].map(|at| self.read_vector(at, half));
                let content =
                    Content::Vector(self.gather(|byte| Some((halves[(byte / half % 2) as usize], byte % half))));
                self.settle(at.0..at.0 + bytes);
                self.hold(Held { at: at.0, bytes, content, is_stored: true });
                content
            }
            _ => {
                self.settle(at.0..at.0 + bytes);
                let content = self.load_content(self.address_of(at), bytes);
                self.hold(Held { at: at.0, bytes, content, is_stored: true });
                content
            }
        }
    }

    pub fn read_vector(&mut self, at: Loc, bytes: u32) -> Value {
        let content = self.read(at, bytes);
        self.vector_of(content)
    }

    pub fn read_lane(&mut self, at: Loc, size: Size) -> Value {
        let bytes = size.min(Size::D).bytes() as u32;
        match self.read(at, bytes) {
            Content::Word(word) if bytes == 8 => word,
            Content::Word(word) => self.unary(UnaryOp::ZeroExtend(size), word),
            vector => {
                let lane = self.low_part(vector, bytes);
                self.widen(lane, false)
            }
        }
    }

    /// What the vector file has there now, whatever is remembered, in the form of `like`.
    pub fn reread(&mut self, at: Loc, bytes: u32, like: Value) -> Value {
        let content = self.load_content(self.address_of(at), bytes);
        let (Content::Word(word), I64) = (content, self.type_of(like)) else {
            let vector = self.vector_of(content);
            return self.bitcast(self.type_of(like), vector);
        };
        word
    }

    pub fn write(&mut self, at: Loc, bytes: u32, content: Content) {
        let (range, is_stored) = (at.0..at.0 + bytes, !SCRATCH.contains(&at.0));
        let is_zero = |content| matches!(content, Content::Word(word) if self.known(word) == Some(0));
        let is_within = |held: &Held| held.at <= range.start && range.end <= held.at + held.bytes;
        if is_zero(content) && self.cache.vectors.iter().any(|held| is_within(held) && is_zero(held.content)) {
            return;
        }
        self.forget(range);
        if is_stored {
            self.store_content(self.address_of(at), bytes, content);
        }
        self.hold(Held { at: at.0, bytes, content, is_stored });
    }

    fn hold(&mut self, held: Held) {
        if held.at >= Loc::ZA.0 {
            return;
        }
        let all = &mut self.cache.vectors;
        if let Some(oldest) = all.iter().position(|held| held.is_stored).filter(|_| all.len() >= MOST_HELD) {
            all.remove(oldest);
        }
        all.push(held);
    }

    /// Makes memory hold what belongs in a range.
    fn settle(&mut self, range: Range<u32>) {
        for index in 0..self.cache.vectors.len() {
            let held = self.cache.vectors[index];
            if !held.is_stored && held.overlaps(&range) {
                self.store_content(self.address_of(Loc(held.at)), held.bytes, held.content);
                self.cache.vectors[index].is_stored = true;
            }
        }
    }

    /// The range is about to be overwritten.
    fn forget(&mut self, range: Range<u32>) {
        self.cache.vectors.retain(|held| held.at < range.start || held.at + held.bytes > range.end);
        self.settle(range.clone());
        self.cache.vectors.retain(|held| !held.overlaps(&range));
    }

    /// For a kernel, which may read and write anything.
    pub fn forget_vectors(&mut self) {
        self.settle(SCRATCH);
        self.cache.vectors.clear();
    }

    pub fn drop_scratch(&mut self) {
        self.cache.vectors.retain(|held| !SCRATCH.contains(&held.at));
    }

    pub fn copy(&mut self, to: Loc, from: Loc, bytes: u32) {
        if bytes > self.longest_inline {
            return self.copy_by_call(self.address_of(to), self.address_of(from), bytes);
        }
        for (offset, length) in pieces(bytes) {
            let content = self.read(from + offset as usize, length);
            self.write(to + offset as usize, length, content);
        }
    }

    pub fn load_vector(&mut self, to: Loc, from: Address, bytes: u32) {
        if bytes > self.longest_inline {
            return self.copy_by_call(self.address_of(to), from, bytes);
        }
        for (offset, length) in pieces(bytes) {
            let content = self.load_content((from.0, from.1 + offset as i32), length);
            self.write(to + offset as usize, length, content);
        }
    }

    pub fn store_vector(&mut self, to: Address, from: Loc, bytes: u32) {
        if bytes > self.longest_inline {
            return self.copy_by_call(to, self.address_of(from), bytes);
        }
        for (offset, length) in pieces(bytes) {
            let content = self.read(from + offset as usize, length);
            self.store_content((to.0, to.1 + offset as i32), length, content);
        }
    }

    fn copy_by_call(&mut self, to: Address, from: Address, bytes: u32) {
        self.forget_vectors();
        let [to, from] = [to, from].map(|(base, offset)| self.plus(base, offset.into()));
        let length = self.constant(bytes.into());
        self.call(helpers::copier(bytes), &[to, from, length]);
    }

    pub fn fill(&mut self, to: Loc, bytes: u32, pattern: Value) {
        if bytes <= LONGEST_FILL && (bytes.is_multiple_of(8) || bytes.is_power_of_two()) {
            return self.write(to, bytes, Content::Word(pattern));
        }
        self.forget_vectors();
        let inputs = [self.core, self.constant(to.0.into()), self.constant(bytes.into()), pattern];
        self.call(helpers::fill as *const () as usize, &inputs);
    }
}
