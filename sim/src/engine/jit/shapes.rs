//! Kernels. One with a shape is done in line if it is short, and called only when a guard fails.

use cranelift_codegen::ir::types::{I8X16, I64};
use cranelift_codegen::ir::{self, InstBuilder, Value};
use isa::{Access, BinaryOp, InlineOp, Instruction, Kernel, Loc, Op, Reg, Shape, Size, VectorSet, WordTest};
use traces::Block;

use super::checks::Check;
use super::emit::Emitter;
use super::float::factors;
use super::lanes::{Doubts, has_instructions};
use super::scalar::int_type;
use super::vector_file::{Address, Content, PIECE, pieces};

/// Beyond this a call with wider host vectors wins.
const LONGEST: u32 = 128;
/// Kernels of the matrix unit would stall on narrow stores.
const LONGEST_BESIDE_ZA: u32 = 48;

fn can_inline(shape: &Shape, longest: u32) -> bool {
    let longest = if matches!(shape.op, InlineOp::Load { .. } | InlineOp::Store) { LONGEST } else { longest };
    let bytes = shape.bytes;
    has_instructions(shape) && bytes <= longest && (bytes.is_power_of_two() || bytes.is_multiple_of(PIECE))
}

pub fn longest_inline(block: &Block, products_wait: bool) -> u32 {
    let is_called = |op: &Op| match op {
        Op::Kernel(kernel, ..) => !kernel.shape().is_some_and(has_instructions),
        Op::TileProduct(_) => !products_wait,
        _ => false,
    };
    let calls_on_za = |one: &Instruction| {
        let used = one.reads | one.writes;
        used.intersects(VectorSet::ZA) && used.intersects(VectorSet::vectors(0..32)) && one.ops.iter().any(is_called)
    };
    if block.instructions.iter().any(calls_on_za) { LONGEST_BESIDE_ZA } else { LONGEST }
}

/// A place, its length, and an integer or a vector to write there.
type Piece = (Loc, u32, Value);

impl Emitter<'_, '_> {
    pub fn kernel(&mut self, kernel: &Kernel, scalars: [Value; 2]) -> Value {
        let retry = kernel.can_fault().then(|| self.retry());
        let call = |emitter: &mut Self, call: fn(&mut Self, usize, &[Value]) -> Value| {
            emitter.write_back(1 << Reg::VL.0);
            emitter.forget_vectors();
            emitter.cache.environment = None;
            let (entry, captures) = kernel.raw_parts();
            let inputs = [emitter.constant(captures as u64), emitter.core, scalars[0], scalars[1]];
            let result = call(emitter, entry, &inputs);
            retry.into_iter().for_each(|retry| emitter.leave_if(result, retry));
            result
        };
        let Some(shape) = kernel.shape().and_then(|shape| self.specialise(shape)) else {
            let result = call(self, Self::call);
            self.recover_core();
            return result;
        };
        if shape.bytes > self.longest_inline {
            self.forget_vectors();
        }
        self.displaced_core = shape.is_displaced.then(|| {
            let within = self.ins().band_imm_u(scalars[1], i64::from(Loc::ZA_BYTES - 1));
            self.builder.ins().iadd(self.core, within)
        });
        let slow = self.cold_block();
        let (results, is_guarded) = self.usual_case_of(&shape, scalars, slow);
        let mut values: Vec<Value> = results.iter().map(|&(.., value)| value).collect();
        if is_guarded {
            values = self.join_all(&values, slow, |emitter| {
                let how =
                    if let InlineOp::Float(float) = &shape.op { emitter.slow_call(float) } else { Self::call_rarely };
                call(emitter, how);
                results.iter().map(|&(at, bytes, like)| emitter.reread(at, bytes, like)).collect()
            });
        }
        for ((at, bytes, _), value) in results.into_iter().zip(values) {
            self.write(
                at,
                bytes,
                if self.type_of(value) == I64 { Content::Word(value) } else { Content::Vector(value) },
            );
        }
        self.displaced_core = None;
        scalars[0]
    }

    /// The shape as far as it is known here, if it can be done in line.
    fn specialise(&mut self, shape: &Shape) -> Option<Shape> {
        let (mut shape, vl) = (shape.clone(), shape.vl.map(|_| self.get(Reg::VL)));
        if let Some(vl) = vl.and_then(|vl| self.known(vl)) {
            let bytes = (vl as u32) << shape.size.log2();
            (bytes == shape.bytes || bytes > 0 && !matches!(shape.op, InlineOp::LoadFields(_))).then_some(())?;
            (shape.bytes, shape.vl) = (bytes, None);
        }
        let is_likely = !matches!(&shape.op, InlineOp::Float(float) if !self.expects_host_rounding(float));
        (is_likely && can_inline(&shape, self.longest_inline)).then_some(shape)
    }

    /// Emits the fast path. It reads all its operands before the first jump to `slow`, and says whether there is one.
    fn usual_case_of(&mut self, shape: &Shape, scalars: [Value; 2], slow: ir::Block) -> (Vec<Piece>, bool) {
        let (mut guards, mut masks, mut doubts) = (Vec::new(), None, Doubts::default());
        if let Some(needed) = shape.vl {
            let vl = self.get(Reg::VL);
            match self.blends_vl(shape) {
                true => masks = Some(self.leading_lanes(vl, shape.size, shape.bytes)),
                false => guards.push(self.mismatch(vl, u64::MAX, needed)),
            }
        }
        if let Some(WordTest { at, mask, value }) = shape.predicate {
            let word = self.read_lane(at, Size::D);
            match shape.spacing.filter(|_| self.blends_predicate(shape)) {
                Some(spacing) => {
                    let mut active = self.expand(word, spacing, shape.size, shape.bytes);
                    for (lanes, within_vl) in active.iter_mut().zip(masks.into_iter().flatten()) {
                        *lanes = self.ins().band(*lanes, within_vl);
                    }
                    masks = Some(active);
                }
                None => guards.push(self.mismatch(word, mask, value)),
            }
        }
        if let InlineOp::Float(float) = &shape.op {
            guards.push(self.unusual_environment(float));
        }
        let is_store = matches!(shape.op, InlineOp::Store | InlineOp::StoreFields(_));
        let keeps = masks.is_some() && !is_store && !matches!(shape.op, InlineOp::Load { zeroes: true });
        let olds = if keeps { self.read_pieces(shape.to, shape.bytes) } else { Vec::new() };
        let (mut values, span) = match shape.op {
            InlineOp::Load { .. } => (Vec::new(), shape.bytes),
            InlineOp::LoadRepeated => (Vec::new(), shape.size.bytes() as u32),
            InlineOp::LoadFields(fields) => (Vec::new(), fields as u32 * shape.bytes),
            InlineOp::Store if self.is_copied(shape, &masks) => (Vec::new(), shape.bytes),
            InlineOp::Store => (self.read_pieces(shape.to, shape.bytes), shape.bytes),
            InlineOp::StoreFields(ref fields) => (self.interleave(fields, shape), fields.len() as u32 * shape.bytes),
            InlineOp::Pack { spacing, governing, keeps } => (vec![self.pack(shape, spacing, governing, keeps)], 0),
            _ => (self.compute(shape, scalars, masks.as_deref(), &mut doubts), 0),
        };
        guards.retain(|&guard| self.known(guard) != Some(0));
        let guard = guards.iter().copied().reduce(|all, guard| self.ins().bor(all, guard));
        let multiplies = matches!(&shape.op, InlineOp::Float(float) if factors(float.op).is_some());
        match self.any_fails(guard, &doubts) {
            // Reading the operands again spares the hot path from keeping them.
            Some(any) if multiplies && self.job.seen.oddities.extreme_results => self.look_closer_if(any, |emitter| {
                let mut doubts = Doubts { excuses_zeros: true, ..Doubts::default() };
                emitter.forget_vectors();
                emitter.compute(shape, scalars, masks.as_deref(), &mut doubts);
                emitter.any_fails(guard, &doubts).into_iter().for_each(|any| emitter.leave_if(any, slow));
            }),
            Some(any) => self.leave_if(any, slow),
            None => {}
        }
        doubts.saturated.into_iter().for_each(|lanes| self.note_saturation(lanes));
        if span > 0 {
            let access = if is_store { Access::Write } else { Access::Read };
            self.check_access(scalars[0], Check { offset: 0, bytes: span.into(), access }, slow);
            let memory = self.host_address(scalars[0]);
            if is_store || self.is_copied(shape, &masks) {
                self.move_whole(shape, memory, span, values, masks);
                return (Vec::new(), true);
            }
            values = self.load_lanes(shape, memory, span);
        }
        for (index, &mask) in masks.iter().flatten().enumerate() {
            let old = olds.get(index).copied().unwrap_or_else(|| self.vector_constant([0; _]));
            values[index] = self.blend(mask, values[index], old);
        }
        let lengths = match shape.op {
            InlineOp::Pack { .. } => vec![8],
            _ => vec![shape.bytes.min(PIECE); values.len()],
        };
        let results = lengths.into_iter().zip(values).enumerate();
        let results = results.map(|(index, (bytes, value))| (shape.to + index * bytes as usize, bytes, value));
        (results.collect(), span > 0 || !guards.is_empty() || doubts.unusual.is_some())
    }

    /// One value for all, since branches cost more than arithmetic.
    fn any_fails(&mut self, guard: Option<Value>, doubts: &Doubts) -> Option<Value> {
        let unusual = doubts.unusual.map(|lanes| self.ins().vhigh_bits(I64, lanes));
        guard.into_iter().chain(unusual).reduce(|guard, unusual| self.ins().bor(guard, unusual))
    }

    /// Whether a load or store passes through no cached value.
    fn is_copied(&self, shape: &Shape, masks: &Option<Vec<Value>>) -> bool {
        !shape.is_displaced && shape.bytes > self.longest_inline && masks.is_none()
    }

    fn move_whole(&mut self, shape: &Shape, memory: Address, span: u32, values: Vec<Value>, masks: Option<Vec<Value>>) {
        match shape.op {
            InlineOp::Load { .. } => self.load_vector(shape.to, memory, span),
            InlineOp::Store if values.is_empty() => self.store_vector(memory, shape.to, span),
            _ => {
                for (index, mut value) in values.into_iter().enumerate() {
                    let (bytes, to) = (shape.bytes.min(PIECE), memory.1);
                    let to = (memory.0, to + (index as u32 * bytes) as i32);
                    if let Some(masks) = &masks {
                        let old = self.load_content(to, bytes);
                        let old = self.vector_of(old);
                        value = self.blend(masks[index], value, old);
                    }
                    self.store_content(to, bytes, Content::Vector(value));
                }
            }
        }
    }

    fn load_lanes(&mut self, shape: &Shape, (base, displacement): Address, span: u32) -> Vec<Value> {
        let length = shape.bytes.min(PIECE);
        if let InlineOp::LoadRepeated = shape.op {
            let element = self.load(int_type(shape.size), base, displacement);
            let element = self.widen(element, false);
            return vec![self.repeated(shape.size, element); pieces(shape.bytes).count()];
        }
        let load = |offset: u32| {
            let content = self.load_content((base, displacement + offset as i32), length);
            self.vector_of(content)
        };
        let loaded: Vec<Value> = (0..span).step_by(length as usize).map(load).collect();
        if let InlineOp::LoadFields(fields) = shape.op { self.deinterleave(&loaded, fields, shape) } else { loaded }
    }

    pub fn read_pieces(&mut self, at: Loc, bytes: u32) -> Vec<Value> {
        pieces(bytes).map(|(offset, length)| self.read_vector(at + offset as usize, length)).collect()
    }

    pub fn blend(&mut self, mask: Value, set: Value, clear: Value) -> Value {
        let [mask, set, clear] = [mask, set, clear].map(|vector| self.bitcast(I8X16, vector));
        self.ins().bitselect(mask, set, clear)
    }

    fn note_saturation(&mut self, lanes: Value) {
        let (any, old) = (self.ins().vany_true(lanes), self.get(Reg::SATURATED));
        let any = self.widen(any, false);
        let flag = self.binary(BinaryOp::Or, old, any);
        self.set(Reg::SATURATED, flag);
    }
}
