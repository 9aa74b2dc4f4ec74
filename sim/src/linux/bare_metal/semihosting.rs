//! Arm's semihosting, version 2, which RISC-V has adopted. A handle is a file descriptor.

use std::io::{IsTerminal, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use isa::Access;
use reports::StopKind;
use traces::TICKS_PER_CYCLE;

use crate::linux::errno::*;
use crate::linux::files::{Kind, OpenFile};
use crate::linux::paths::CURRENT_FOLDER;
use crate::linux::time::REALTIME;
use crate::linux::{Ending, Process};

const OPEN: u32 = 0x01;
const CLOSE: u32 = 0x02;
const WRITEC: u32 = 0x03;
const WRITE0: u32 = 0x04;
const WRITE: u32 = 0x05;
const READ: u32 = 0x06;
const READC: u32 = 0x07;
const ISERROR: u32 = 0x08;
const ISTTY: u32 = 0x09;
const SEEK: u32 = 0x0a;
const FLEN: u32 = 0x0c;
const REMOVE: u32 = 0x0e;
const RENAME: u32 = 0x0f;
const CLOCK: u32 = 0x10;
const TIME: u32 = 0x11;
const SYSTEM: u32 = 0x12;
const ERRNO: u32 = 0x13;
const GET_CMDLINE: u32 = 0x15;
const HEAPINFO: u32 = 0x16;
const EXIT: u32 = 0x18;
const EXIT_EXTENDED: u32 = 0x20;
const ELAPSED: u32 = 0x30;
const TICKFREQ: u32 = 0x31;

const APPLICATION_EXIT: u64 = 0x2_0026;
/// The magic number, and the bits for EXIT_EXTENDED and for separate standard output and error.
const FEATURES: &[u8] = b"SHFB\x03";
/// C libraries keep the lower handles for the standard streams.
const FIRST_HANDLE: u64 = 3;
/// What HEAPINFO offers at the top of RAM. The heap lies below it.
const STACK_BYTES: u64 = 64 << 20;
const HEAP_BYTES: u64 = 1 << 30;

impl Process {
    pub(super) fn semihosting_call(&mut self) -> Result<(), Ending> {
        let abi = self.isa().abi();
        let (operation, parameter) = (self.cpu()[abi.argument(0)] as u32, self.cpu()[abi.argument(1)]);
        // Each operation uses only as many fields as its block has.
        let fields = [0, 8, 16].map(|offset| self.cpu().memory.read(parameter.wrapping_add(offset)).unwrap_or(0));
        match (operation, fields) {
            (EXIT | EXIT_EXTENDED, [APPLICATION_EXIT, status, _]) => return Err(Ending::Exited(status as u8)),
            (EXIT | EXIT_EXTENDED, [reason, ..]) => {
                let reason = format!("the program stopped with the semihosting reason code {reason:#x}");
                return Err(Ending::Stopped { kind: StopKind::Signal, reason, exit_status: 1 });
            }
            _ => {}
        }
        let result = self.semihosting_answer(operation, parameter, fields).unwrap_or_else(|Errno(error)| {
            self.semihosting_error = error;
            // A transfer answers with the bytes that it did not move.
            if matches!(operation, READ | WRITE) { fields[2] } else { u64::MAX }
        });
        if !self.threads.will_call_again() {
            self.cpu()[abi.argument(0)] = result;
        }
        Ok(())
    }

    fn semihosting_answer(&mut self, operation: u32, parameter: u64, [a, b, c]: [u64; 3]) -> Answer {
        match operation {
            OPEN => self.open_for_host(a, b),
            CLOSE => self.files.close(a),
            WRITEC => self.write(1, &[[parameter, 1]], None),
            WRITE0 => self.write(1, &[[parameter, self.string_length(parameter)?]], None),
            WRITE => self.write(a, &[[b, c]], None).map(|moved| c - moved),
            READ => self.read(a, &[[b, c]], None).map(|moved| c - moved),
            READC => self.read_character(),
            ISERROR => Ok(u64::from((a as i64) < 0)),
            ISTTY => Ok(self.files.get(a)?.file.is_terminal().into()),
            SEEK => self.files.seek(a, b, 0).map(|_| 0),
            FLEN => Ok(self.files.get(a)?.file.metadata()?.len()),
            REMOVE => self.unlinkat(CURRENT_FOLDER, a, 0),
            RENAME => self.renameat([CURRENT_FOLDER, a, CURRENT_FOLDER, c], 0),
            CLOCK => Ok(self.centiseconds(crate::linux::time::MONOTONIC)),
            TIME => Ok(self.time(REALTIME, 1)[0]),
            SYSTEM => self.refuse("semihosting SYS_SYSTEM", EPERM),
            ERRNO => Ok(self.semihosting_error),
            GET_CMDLINE => self.command_line(parameter, a, b),
            HEAPINFO => {
                let top = self.engine.program.board.as_ref().map_or(0, |board| board.ram.end);
                let limit = top - STACK_BYTES;
                self.write_if_given(a, [limit - HEAP_BYTES, limit, top, limit])
            }
            ELAPSED => self.write_if_given(parameter, self.engine.now() / TICKS_PER_CYCLE),
            TICKFREQ => Ok(self.engine.model.clock_hz),
            _ => self.refuse(&format!("unknown semihosting call {operation:#x}"), ENOSYS),
        }
    }

    /// `mode` counts through r, r+, w, w+, a and a+, each without and with b.
    fn open_for_host(&mut self, name: u64, mode: u64) -> Answer {
        const FLAGS: [u64; 6] = [0o0, 0o2, 0o1101, 0o1102, 0o2101, 0o2102];
        let flags = *FLAGS.get(mode as usize / 2).ok_or(EINVAL)?;
        match self.guest_path(name)?.as_os_str().as_bytes() {
            b":tt" => self.files.duplicate(mode / 4, FIRST_HANDLE, 0),
            b":semihosting-features" => {
                require(flags == 0, EACCES)?;
                let mut file = tempfile::tempfile()?;
                file.write_all(FEATURES).and_then(|()| file.rewind())?;
                self.files.add(OpenFile::new(file, PathBuf::new(), Kind::Plain), FIRST_HANDLE)
            }
            _ => self.openat(CURRENT_FOLDER, name, flags, 0o666),
        }
    }

    fn string_length(&self, address: u64) -> Answer {
        const LONGEST: usize = 1 << 20;
        let memory = &self.engine.core.cpu.memory;
        let bytes = memory.bytes(address, memory.accessible(address, LONGEST, Access::Read))?;
        Ok(bytes.iter().take_while(|&&byte| byte != 0).count() as u64)
    }

    /// The byte passes through the unused main stack of the Linux process.
    fn read_character(&mut self) -> Answer {
        let scratch = crate::linux::address_space::STACK.start;
        match self.read(0, &[[scratch, 1]], None)? {
            0 => Ok(u64::MAX),
            _ => Ok(self.cpu().memory.read::<u8>(scratch)?.into()),
        }
    }

    fn command_line(&mut self, block: u64, buffer: u64, room: u64) -> Answer {
        let line = self.arguments.join(" ".as_ref());
        require((line.len() as u64) < room, ERANGE)?;
        self.cpu().memory.write_bytes(buffer, &[line.as_bytes(), b"\0"].concat())?;
        self.write_if_given(block + 8, line.len() as u64)
    }
}
