//! What compiled code calls for the work that it does not do in line.

use isa::{Isa, Loc, Signal, TileProduct};
use traces::{BlockId, FunctionId};

use crate::engine::Core;

/// A signal, and the instruction that raises it.
pub struct Raised {
    pub signal: Signal,
    pub ticks: u64,
    pub address: u64,
}

/// These signals have a helper each, which does nothing to tell them apart.
const FREQUENT: [Signal; 3] = [Signal::StreamingWrite, Signal::Tpidr2Write, Signal::VectorConfig];

/// The function that takes a [`Raised`], the core, the frame, the clock and the value, and returns the clock.
pub fn signaller(signal: Signal) -> usize {
    let helpers = [raise::<0>, raise::<1>, raise::<2>, raise::<3>];
    helpers[FREQUENT.iter().position(|&frequent| frequent == signal).unwrap_or(FREQUENT.len())] as *const () as usize
}

extern "C" fn raise<const INDEX: usize>(raised: &Raised, core: &mut Core, frame: u64, clock: u64, value: u64) -> u64 {
    core.recorder.stack.resume(frame, clock);
    core.signal(FREQUENT.get(INDEX).copied().unwrap_or(raised.signal), value, raised.ticks, raised.address);
    core.recorder.stack.clock
}

pub extern "C" fn inspect(function: u64, core: &mut Core, frame: u64, clock: u64, block: u64) -> u64 {
    core.recorder.stack.resume(frame, clock);
    core.cpu.finish_products();
    core.rules.inspect(&core.recorder, &core.cpu, FunctionId(function as u32), BlockId(block as u32));
    0
}

pub extern "C" fn arrive(function: u64, core: &mut Core, frame: u64, clock: u64, address: u64) -> u64 {
    core.recorder.stack.resume(frame, clock);
    core.cpu.finish_products();
    core.rules.arrive(&core.recorder, &core.cpu, FunctionId(function as u32), address);
    0
}

/// The record for a call to `key`, or zero if the interpreter must make the call.
pub extern "C" fn link(block: u64, core: &mut Core, frame: u64, clock: u64, key: u64) -> u64 {
    core.recorder.stack.resume(frame, clock);
    let record = core.recorder.linked(BlockId(block as u32), key);
    record.filter(|&record| core.recorder.engine_word(record) != 0).map_or(0, |record| record.0)
}

/// The last two arguments are the words of a [`traces::Call`].
pub extern "C" fn push(core: &mut Core, frame: u64, clock: u64, record: u64, low: u64, high: u64) -> u64 {
    core.recorder.stack.resume(frame, clock);
    core.recorder.push(&core.cpu, bytemuck::cast([low, high]), traces::Record(record));
    0
}

pub extern "C" fn leave(core: &mut Core, frame: u64, clock: u64) -> u64 {
    core.recorder.stack.resume(frame, clock);
    core.recorder.pop(true);
    0
}

pub extern "C" fn make_room(product: &TileProduct, core: &mut Core) -> usize {
    core.cpu.make_room_for(product)
}

pub extern "C" fn queue_product(product: &TileProduct, core: &mut Core) -> u64 {
    core.cpu.queue_product(product);
    0
}

pub extern "C" fn finish_products(core: &mut Core) -> u64 {
    core.cpu.finish_products();
    0
}

pub extern "C" fn do_product(product: &TileProduct, core: &mut Core) -> u64 {
    core.cpu.do_product(product);
    0
}

pub extern "C" fn mode(core: &mut Core) -> u64 {
    let isa: Isa = core.recorder.isa();
    isa.mode(&core.cpu).0.into()
}

/// The function that copies this many bytes. It takes the two host addresses and the length.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "only x86-64 has special copiers"))]
pub fn copier(bytes: u32) -> usize {
    #[cfg(target_arch = "x86_64")]
    match (bytes, isa::host_vector_bytes()) {
        (64, 32) => return copy_64_avx as *const () as usize,
        (64, 64) => return copy_64_avx512 as *const () as usize,
        _ => {}
    }
    copy as *const () as usize
}

extern "C" fn copy(to: *mut u8, from: *const u8, bytes: usize) -> u64 {
    // SAFETY: compiled code passes ranges of the vector file, or of guest memory that it has checked.
    unsafe { std::ptr::copy(from, to, bytes) };
    0
}

/// Kernels load whole host vectors, and would stall on the 16-byte stores that Cranelift can emit.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
extern "C" fn copy_64_avx(to: *mut u8, from: *const u8, _: usize) -> u64 {
    copy(to, from, 64)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
extern "C" fn copy_64_avx512(to: *mut u8, from: *const u8, _: usize) -> u64 {
    copy(to, from, 64)
}

pub extern "C" fn fill(core: &mut Core, to: u64, bytes: usize, pattern: u64) -> u64 {
    core.cpu.vectors.fill(Loc(to as u32), bytes, pattern);
    0
}
