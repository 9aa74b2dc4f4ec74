//! The table of system calls. Both architectures use Linux's generic numbers.

use reports::StopKind;

use super::errno::*;
use super::paths::CURRENT_FOLDER;
use super::time::MONOTONIC;
use super::{Ending, Process, world};

/// Calls that would let the guest out of the simulation.
const REFUSED: [(u64, &str); 5] =
    [(117, "ptrace"), (198, "socket"), (199, "socketpair"), (221, "execve"), (281, "execveat")];

/// Keeps the list of refused calls short, whatever numbers a guest makes up.
const MOST_LISTED: usize = 256;

impl Process {
    pub(super) fn refuse(&mut self, name: &str, error: Errno) -> Answer {
        let has_room = self.refused.len() < MOST_LISTED || self.refused.contains_key(name);
        *self.refused.entry(if has_room { name } else { "others" }.to_owned()).or_default() += 1;
        Err(error)
    }

    pub(super) fn system_call(&mut self) -> Result<(), Ending> {
        if self.serve_board()? {
            return Ok(());
        }
        let (isa, cpu) = (self.isa(), &mut self.engine.core.cpu);
        let arguments: [u64; 6] = std::array::from_fn(|index| cpu[isa.abi().argument(index as u8)]);
        let number = cpu[isa.abi().system_call_number];
        isa.enter_kernel(cpu);
        let answer = match number {
            93 => return self.exit_thread(arguments[0] as u8),
            94 => return Err(self.exit(arguments[0] as u8)),
            139 => return self.return_from_signal(),
            _ => self.answer(number, arguments),
        };
        if answer == Err(EPIPE) {
            self.signal_self(super::signals::SIGPIPE);
        }
        if !self.threads.will_call_again() {
            self.cpu()[isa.abi().argument(0)] = encode(answer);
        }
        Ok(())
    }

    /// The dynamic loader gives up with status 127, and its own message cannot know of `--sysroot`.
    fn exit(&self, status: u8) -> Ending {
        let gave_up = status == 127 && self.engine.program.loader.contains(&self.engine.address());
        match (&self.files.missing, &self.files.sysroot) {
            (Some(library), Some(root)) if gave_up => {
                let advice = "name a folder that holds it with --sysroot, or add its folder to LD_LIBRARY_PATH";
                let reason = format!("the library {library} is not in {}; {advice}", root.display());
                Ending::failed(StopKind::MissingLibrary, reason)
            }
            _ => Ending::Exited(status),
        }
    }

    #[rustfmt::skip]
    pub(super) fn answer(&mut self, number: u64, all: [u64; 6]) -> Answer {
        let [a, b, c, d, e, f] = all;
        match number {
            17 => self.getcwd(a, b),
            23 => self.files.duplicate(a, 0, 0),
            24 => self.files.duplicate_to(a, b, c),
            25 if b == 5 => self.files.get(a).map(|_| ()).and(self.write_if_given(c, 2u16)), // F_GETLK finds F_UNLCK
            25 => self.files.fcntl(a, b, c),
            29 => self.ioctl(a, b, c),
            32 => self.files.get(a).map(|_| 0), // flock
            34 => self.mkdirat(a, b, c),
            35 => self.unlinkat(a, b, c),
            36 => self.symlinkat(a, b, c),
            37 => self.linkat([a, b, c, d], e),
            38 | 276 => self.renameat([a, b, c, d], if number == 38 { 0 } else { e }),
            43 => self.statfs(CURRENT_FOLDER, Some(a), b),
            44 => self.statfs(a, None, b),
            45 => self.truncate(a, b),
            46 => self.ftruncate(a, b),
            47 => self.files.allocate(a, b, c, d),
            48 | 439 => self.faccessat(a, b, c),
            49 => self.chdir(CURRENT_FOLDER, Some(a)),
            50 => self.chdir(a, None),
            52 => self.files.fchmod(a, b),
            53 => self.fchmodat(a, b, c),
            56 => self.openat(a, b, c, d),
            57 => self.files.close(a),
            59 => self.pipe(a, b),
            61 => self.getdents(a, b, c),
            62 => self.files.seek(a, b, c),
            63 => self.read(a, &[[b, c]], None),
            64 => self.write(a, &[[b, c]], None),
            65 => self.buffers(b, c).and_then(|buffers| self.read(a, &buffers, None)),
            66 => self.buffers(b, c).and_then(|buffers| self.write(a, &buffers, None)),
            67 => self.read(a, &[[b, c]], Some(d)),
            68 => self.write(a, &[[b, c]], Some(d)),
            69 => self.buffers(b, c).and_then(|buffers| self.read(a, &buffers, Some(d))),
            70 => self.buffers(b, c).and_then(|buffers| self.write(a, &buffers, Some(d))),
            72 => self.pselect(a, [b, c, d], e, f),
            73 => self.with_mask(d, |process| process.ppoll(a, b, c)),
            78 => self.readlinkat(a, b, c, d),
            79 => self.fstatat(a, Some(b), c, d),
            80 => self.fstatat(a, None, b, 0),
            82 | 83 => self.files.sync(a),
            88 => self.utimensat(a, b, c, d),
            96 => self.threads.set_tid_address(a),
            98 => self.futex(all),
            99 => self.threads.set_robust_list(a, b),
            101 => self.sleep(MONOTONIC, 0, a, b),
            102 => self.setitimer(a, 0, b),
            103 => self.setitimer(a, b, c),
            113 => self.clock_gettime(a, b),
            114 => self.write_if_given(b, [0u64, 1]), // clock_getres
            115 => self.sleep(a, b, c, d),
            121 => self.write_if_given(b, 0u32), // sched_getparam
            123 => self.sched_getaffinity(b, c),
            124 => self.threads.yield_turn(),
            125 => Ok(if matches!(a, 1 | 2) { 99 } else { 0 }), // the priorities of a scheduling policy
            126 => Ok(matches!(a, 1 | 2).into()),
            129 => self.kill(a, None, b, None),
            130 => self.kill(world::PROCESS, Some(a), b, None),
            131 => self.kill(a, Some(b), c, None),
            132 => self.sigaltstack(a, b),
            133 => self.sigsuspend(a),
            134 => self.sigaction(a, b, c),
            135 => self.sigprocmask(a, b, c),
            136 => self.sigpending(a),
            137 => self.sigtimedwait(a, b, c),
            138 => self.kill(a, None, b, Some(c)),
            141 => Ok(20), // getpriority, of a nice value of 0
            153 => self.times(a),
            160 => self.uname(a),
            163 => self.prlimit(a, 0, b),
            164 => self.prlimit(a, b, 0),
            165 => self.getrusage(a, b),
            166 => self.files.set_umask(a),
            167 => self.prctl(a, b),
            168 => self.write_if_given(a, 0u32).and_then(|_| self.write_if_given(b, 0u32)), // getcpu
            169 => self.gettimeofday(a),
            155 | 156 | 172 => Ok(world::PROCESS), // getpgid, getsid and getpid
            173 => Ok(1), // getppid
            174..=177 => Ok(world::USER),
            178 => Ok(self.threads.current().id),
            179 => self.sysinfo(a),
            214 => self.brk(a),
            215 => self.munmap(a, b),
            216 => self.mremap(a, b, c, d, e),
            220 => self.clone(all),
            222 => self.mmap(all),
            226 => self.mprotect(a, b, c),
            227 => self.msync(a, b),
            233 => self.madvise(a, b, c),
            240 => self.kill(a, Some(b), c, Some(d)),
            258 => self.riscv_hwprobe(a, b, e),
            259 => { self.engine.forget_written_code(); Ok(0) } // riscv_flush_icache
            260 => Err(ECHILD), // wait4
            261 => self.prlimit(b, c, d),
            278 => self.getrandom(a, b),
            291 => self.statx(a, b, c, e),
            // Requests that a simulation can grant by doing nothing: sched_setaffinity, fadvise64, mlock and its kin,
            // mbind, set_mempolicy and membarrier.
            122 | 223 | 228..=231 | 235 | 237 | 283 => Ok(0),
            // Questions whose answer is zero: sched_getscheduler and getgroups.
            120 | 158 => Ok(0),
            // Files have no extended attributes.
            5..=16 => Err(EOPNOTSUPP),
            // C libraries try these and fall back without harm: sendfile, copy_file_range, rseq and clone3.
            71 | 285 | 293 | 435 => Err(ENOSYS),
            _ => match REFUSED.iter().find(|&&(refused, _)| refused == number) {
                Some((_, name)) => self.refuse(name, EPERM),
                None => self.refuse(&format!("unknown call {number}"), ENOSYS),
            },
        }
    }

    /// For the results that a caller can decline with a null pointer.
    pub(super) fn write_if_given(&mut self, address: u64, value: impl bytemuck::Pod) -> Answer {
        if address != 0 {
            self.cpu().memory.write(address, value)?;
        }
        Ok(0)
    }
}
