//! Seeded random system calls, which must never make sim panic. They stay within a scratch folder.

use fastrand::Rng;
use isa::{Memory, PAGE};
use workloads::prebuilt;
use workloads::tools::Arch;

use super::address_space::{PROT_READ, PROT_WRITE};
use super::paths::CURRENT_FOLDER;
use super::{Launch, Process};
use crate::model::{CpuOptions, Model};
use crate::program::Elf;

/// Low, so that an address that is taken for a length is a modest one.
const DATA: std::ops::Range<u64> = 0x2_0000..0x2_4000;
const NAMES: [&str; 5] = ["a", "b", "a/a", "a/b", ""];
/// With a large length it would really take the space.
const FALLOCATE: u64 = 47;

fn launch(arch: Arch, folder: &std::path::Path) -> Process {
    let elf = Elf::open(&prebuilt::path("mishaps", arch)).unwrap();
    let model = Model::load(elf.machine, &CpuOptions::default()).unwrap();
    let (arguments, environment, sysroot, only, tiering) = Default::default();
    let mut process =
        Process::launch(Launch { elf, model, arguments, environment, sysroot, cores: 2, only, tiering }).unwrap();
    (0..3).for_each(|inherited| assert_eq!(process.files.close(inherited), Ok(0)));
    process.files.current_folder = folder.to_owned();
    process
}

fn random_value(random: &mut Rng) -> u64 {
    match random.u8(..10) {
        0..=2 => random.u64(..6),
        3 => random.u64(..128),
        4 => CURRENT_FOLDER,
        5 => DATA.start + 8 * random.u64(..NAMES.len() as u64),
        6 => DATA.start + PAGE * random.u64(..6),
        7 => random.u64(DATA),
        8 => 1 << random.u32(..22) | 1 << random.u32(..8),
        _ => random
            .choice([u64::MAX, PAGE.wrapping_neg(), 1 << 62, i64::MAX as u64, 1 << 63, Memory::SIZE << 20])
            .unwrap(),
    }
}

/// Maps the data again, since a call may have unmapped it, and fills it with names and likely values.
fn refill(process: &mut Process, random: &mut Rng) {
    let memory = &mut process.engine.core.cpu.memory;
    process.space.protect(memory, DATA, PROT_READ | PROT_WRITE);
    for word in memory.unchecked(DATA).as_chunks_mut().0 {
        *word = random_value(random).to_le_bytes();
    }
    for (address, name) in DATA.step_by(8).zip(NAMES) {
        memory.write(address, super::world::padded::<8>(name.as_bytes())).unwrap();
    }
}

/// Whether a value, if a call takes it for a path, could lead out of the folder.
fn leads_outside(process: &mut Process, value: u64) -> bool {
    process.guest_path(value).is_ok_and(|path| path.is_absolute() || path.to_string_lossy().contains(".."))
}

#[test]
fn random_calls_never_panic() {
    let (mut random, mut successes) = (Rng::with_seed(1), 0);
    for arch in [Arch::A64, Arch::Rv].repeat(40) {
        let folder = tempfile::tempdir().unwrap();
        let mut process = launch(arch, folder.path());
        let abi = process.isa().abi();
        for turn in 0..3000 {
            if turn % 100 == 0 {
                refill(&mut process, &mut random);
            }
            let (number, arguments) = (random.u64(..300), [(); 6].map(|()| random_value(&mut random)));
            let ends_run = matches!(number, 93 | 94 | 139) && turn < 2900;
            if ends_run || number == FALLOCATE || arguments.iter().any(|&value| leads_outside(&mut process, value)) {
                continue;
            }
            (0..).zip(arguments).for_each(|(index, value)| process.cpu()[abi.argument(index)] = value);
            process.cpu()[abi.system_call_number] = number;
            if process.system_call().is_err() {
                break;
            }
            successes += u32::from((process.cpu()[abi.argument(0)] as i64) >= 0);
            // A signal would end most runs, and a call that waits would be repeated with paths that nobody has checked.
            let _ = process.deliver_signals();
            process.threads.current().state = super::waits::State::Running;
        }
    }
    assert!(successes > 10_000, "only {successes} calls succeeded");
}
