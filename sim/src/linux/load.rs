//! Starts a process as `execve` would: segments, the dynamic loader, the stack and the auxiliary vector.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use isa::riscv::Riscv;
use isa::{Isa, Memory, PAGE};

use super::address_space::{AddressSpace, PROT_EXEC, PROT_READ, PROT_WRITE, STACK};
use super::{Files, Process, Signals, Threads, world};
use crate::engine::{Engine, Tiering};
use crate::model::Model;
use crate::program::{Board, Elf, Machine, Program};

const RELOCATED_BASE: u64 = 0x1_0000_0000;

pub struct Launch {
    pub elf: Elf,
    pub model: Model,
    /// After the program's own name.
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub sysroot: Option<PathBuf>,
    pub cores: u32,
    pub only: Option<String>,
    pub tiering: Tiering,
}

fn map_segments(elf: &Elf, bias: u64, space: &mut AddressSpace, memory: &mut Memory) {
    space.files.note_object(elf, bias);
    for segment in &elf.segments {
        let (start, end) = (segment.addresses.start.wrapping_add(bias), segment.addresses.end.wrapping_add(bias));
        memory
            .unchecked(start..start + segment.in_file.len() as u64)
            .copy_from_slice(&elf.data[segment.in_file.clone()]);
        // Segments that were linked without page alignment share a page, which then needs the rights of both.
        let (first, last) = (start / PAGE * PAGE, (end - 1) / PAGE * PAGE);
        let shared = [first, last].map(|page| (page, space.protections.get(&page).copied().unwrap_or(0)));
        space.protect(memory, first..last + PAGE, segment.protection);
        shared.into_iter().for_each(|(page, old)| space.protect(memory, page..page + PAGE, old | segment.protection));
    }
}

/// Gives a bare-metal program its RAM, with each segment's image where its start-up code looks for it.
fn map_board(elf: &Elf, board: &Board, space: &mut AddressSpace, memory: &mut Memory) {
    for segment in &elf.segments {
        let image = &elf.data[segment.in_file.clone()];
        memory.unchecked(segment.load_address..segment.load_address + image.len() as u64).copy_from_slice(image);
    }
    space.protect(memory, board.ram.clone(), PROT_READ | PROT_WRITE | PROT_EXEC);
}

/// The dynamic loader, and the folder that stands for the guest's root.
fn find_loader(name: &Path, machine: Machine, sysroot: Option<PathBuf>) -> Result<(Elf, PathBuf)> {
    let root = sysroot.unwrap_or_else(|| format!("/usr/{machine}-linux-gnu").into());
    let candidates = [super::paths::within(&root, name), name.to_owned()];
    let missing = || {
        anyhow!(
            "its loader {} is not in {}; name the folder that holds it with --sysroot",
            name.display(),
            root.display()
        )
    };
    let loader = Elf::open(candidates.iter().find(|path| path.exists()).ok_or_else(missing)?)?;
    ensure!(
        loader.machine == machine && loader.is_relocatable,
        "{} is not a loader for {machine}",
        loader.path.display()
    );
    Ok((loader, root))
}

struct StackBuilder<'a> {
    memory: &'a mut Memory,
    top: u64,
}

impl StackBuilder<'_> {
    fn push(&mut self, bytes: &[u8]) -> Result<u64> {
        ensure!(
            STACK.end - self.top + (bytes.len() as u64) < (STACK.end - STACK.start) / 4,
            "its arguments and environment exceed 2 MiB"
        );
        self.top -= bytes.len() as u64;
        self.memory.write_bytes(self.top, bytes)?;
        Ok(self.top)
    }

    fn push_string(&mut self, parts: &[&[u8]]) -> Result<u64> {
        self.push(&[parts, &[b"\0"]].concat().concat())
    }
}

impl Process {
    pub fn launch(launch: Launch) -> Result<Process> {
        let path = launch.elf.path.clone();
        Process::load(launch).with_context(|| format!("cannot run {}", path.display()))
    }

    fn load(
        Launch { elf, model, arguments, environment, mut sysroot, cores, only, tiering }: Launch,
    ) -> Result<Process> {
        let board = Board::under(&elf, &model.isa);
        ensure!(elf.entry != 0 || board.is_some(), "it is a shared library, with no entry point");
        let mut engine = Engine::new(model, only, tiering).context("no room for the guest's address space")?;
        let (isa, memory, mut space) = (engine.model.isa, &mut engine.core.cpu.memory, AddressSpace::default());
        let bias = if elf.is_relocatable { RELOCATED_BASE } else { 0 };
        map_segments(&elf, bias, &mut space, memory);
        board.iter().for_each(|board| map_board(&elf, board, &mut space, memory));
        let heap = (elf.span().end + bias).next_multiple_of(PAGE);
        space.heap = heap..heap;
        space.protect(memory, STACK, PROT_READ | PROT_WRITE);
        let no_room = |_| anyhow!("its segments leave no room");
        let trampoline = space.find_free(PAGE, &[]).map_err(no_room)?;
        space.protect(memory, trampoline..trampoline + PAGE, PROT_READ | PROT_EXEC);
        memory
            .unchecked(trampoline..trampoline + 8)
            .copy_from_slice(bytemuck::bytes_of(&super::signal_frames::trampoline(&isa)));

        let mut loader = None;
        if let Some(name) = &elf.interpreter {
            let (file, root) = find_loader(name, elf.machine, sysroot.take())?;
            let base = space.find_free(file.span().end, &[]).map_err(no_room)?;
            map_segments(&file, base, &mut space, memory);
            (loader, sysroot) = (Some((file, base)), Some(root));
        }

        let (mut stack, mut random) = (StackBuilder { memory, top: STACK.end }, fastrand::Rng::with_seed(0));
        let name = stack.push_string(&[elf.path.as_os_str().as_bytes()])?;
        let mut words = vec![1 + arguments.len() as u64, name];
        for argument in &arguments {
            words.push(stack.push_string(&[argument.as_bytes()])?);
        }
        words.push(0);
        for (variable, value) in &environment {
            words.push(stack.push_string(&[variable.as_bytes(), b"=", value.as_bytes()])?);
        }
        words.push(0);
        let [hwcap, hwcap2] = if let Isa::A64(a64) = isa { a64.hwcaps() } else { [Riscv::HWCAP, 0] };
        let auxiliary = [
            ("PHDR", 3, elf.program_headers.0 + bias),
            ("PHENT", 4, 56),
            ("PHNUM", 5, elf.program_headers.1),
            ("PAGESZ", 6, PAGE),
            ("BASE", 7, loader.as_ref().map_or(0, |(_, base)| *base)),
            ("ENTRY", 9, elf.entry.wrapping_add(bias)),
            ("UID", 11, world::USER),
            ("EUID", 12, world::USER),
            ("GID", 13, world::USER),
            ("EGID", 14, world::USER),
            ("PLATFORM", 15, stack.push_string(&[elf.machine.to_string().as_bytes()])?),
            ("HWCAP", 16, hwcap),
            ("CLKTCK", 17, 100),
            ("SECURE", 23, 0),
            ("RANDOM", 25, stack.push(&random.u128(..).to_le_bytes())?),
            ("HWCAP2", 26, hwcap2),
            ("EXECFN", 31, name),
            ("MINSIGSTKSZ", 51, super::signal_frames::largest_frame(&isa)),
            ("NULL", 0, 0),
        ];
        let auxiliary: Vec<u64> = auxiliary.into_iter().flat_map(|(_, key, value)| [key, value]).collect();
        words.extend(&auxiliary);
        words.resize(words.len().next_multiple_of(2), 0);
        stack.top &= !15;
        let stack_pointer = stack.push(bytemuck::cast_slice(&words))?;

        let (files, mut program, mut entry) =
            (Files::new(&elf.path, sysroot.clone())?, Program::new(sysroot), elf.entry.wrapping_add(bias));
        let arguments = [elf.path.clone().into()].into_iter().chain(arguments).collect();
        program.board = board;
        program.add(elf, bias);
        if let Some((file, base)) = loader {
            (entry, program.loader) = (file.entry.wrapping_add(base), base..base + file.span().end);
            program.add(file, base);
        }
        engine.program = program;
        engine.core.cpu[isa.abi().stack_pointer] = stack_pointer;
        engine.start_thread(entry)?;
        Ok(Process {
            engine,
            space,
            files,
            threads: Threads::new(),
            signals: Signals::new(trampoline),
            random,
            cores,
            arguments,
            auxiliary,
            limits: world::Limits::default(),
            idle_ticks: 0,
            semihosting_error: 0,
            printed: Default::default(),
            refused: Default::default(),
        })
    }
}
