//! Spike's host-target interface. A message has a device in its top byte, a command in the next, and a payload.

use std::os::unix::ffi::OsStrExt;

use crate::linux::errno::*;
use crate::linux::{Ending, Process};

const PAYLOAD: u64 = (1 << 48) - 1;
const SYSTEM: (u8, u8) = (0, 0);
const CONSOLE_READ: (u8, u8) = (1, 0);
const CONSOLE_WRITE: (u8, u8) = (1, 1);
/// Set in the console's reply, so that it is never zero.
const HAS_BYTE: u64 = 0x100;

/// A status that does not fit must not look like success.
fn exited(status: u64) -> Ending {
    Ending::Exited(u8::try_from(status).unwrap_or(u8::MAX))
}

impl Process {
    /// Finds a message whose store was not recognised. If that must wait for input, the guest goes on polling.
    pub(in crate::linux) fn look_for_mail(&mut self) -> Result<(), Ending> {
        if self.threads.is_running() {
            self.serve_mailbox()?;
            let _ = self.threads.yield_turn();
        }
        Ok(())
    }

    pub(super) fn serve_mailbox(&mut self) -> Result<(), Ending> {
        let mailbox = self.engine.program.board.as_ref().and_then(|board| board.mailbox.as_ref());
        let Some((to_host, from_host)) = mailbox.map(|mailbox| (mailbox.to_host, mailbox.from_host)) else {
            return Ok(());
        };
        let Ok(message @ 1..) = self.cpu().memory.read::<u64>(to_host) else { return Ok(()) };
        let ([.., command, device], payload) = (message.to_le_bytes(), message & PAYLOAD);
        // The byte of a console message is moved where it lies, at the start of the mailbox.
        let reply = match (device, command) {
            SYSTEM if payload & 1 == 1 => return Err(exited(payload >> 1)),
            SYSTEM => self.proxy_call(payload).map(|()| Some(1))?,
            CONSOLE_READ => (self.read(0, &[[to_host, 1]], None) == Ok(1)).then_some(HAS_BYTE),
            CONSOLE_WRITE => self.write(1, &[[to_host, 1]], None).ok().map(|_| HAS_BYTE),
            _ => self.refuse(&format!("HTIF device {device}, command {command}"), ENOSYS).ok(),
        };
        if !self.threads.will_call_again() {
            let memory = &mut self.cpu().memory;
            let byte = if reply == Some(HAS_BYTE) { memory.read::<u8>(to_host).unwrap_or(0) } else { 0 };
            // A mailbox that cannot be written gets no answer, as one that cannot be read gets no service.
            let _ = memory.write(to_host, 0u64);
            if let Some((from_host, reply)) = from_host.zip(reply) {
                let _ = memory.write(from_host, message & !PAYLOAD | reply | u64::from(byte));
            }
        }
        Ok(())
    }

    /// A block holds a Linux call's number and arguments, with a length after each path. The answer replaces the number.
    fn proxy_call(&mut self, block: u64) -> Result<(), Ending> {
        const EXIT: u64 = 93;
        const GET_MAIN_VARIABLES: u64 = 2011;
        let Ok([number, a, b, c, d, e]) = self.cpu().memory.read::<[u64; 6]>(block) else { return Ok(()) };
        let answer = match number {
            EXIT => return Err(exited(a)),
            // getcwd, fcntl, ftruncate, chdir, close, lseek, read, write, pread, pwrite and fstat
            17 | 25 | 46 | 49 | 57 | 62..=64 | 67 | 68 | 80 => self.answer(number, [a, b, c, d, 0, 0]),
            // mkdirat, unlinkat, faccessat, openat and fstatat
            34 | 35 | 48 | 56 | 79 => self.answer(number, [a, b, d, e, 0, 0]),
            GET_MAIN_VARIABLES => self.main_variables(a, b),
            _ => self.refuse(&format!("unknown HTIF call {number}"), ENOSYS),
        };
        if !self.threads.will_call_again() {
            let _ = self.cpu().memory.write(block, encode(answer));
        }
        Ok(())
    }

    /// Writes `argc`, `argv` and an empty environment, and then the strings.
    fn main_variables(&mut self, buffer: u64, room: u64) -> Answer {
        let (count, mut strings) = (self.arguments.len() as u64, Vec::new());
        let mut words = vec![count];
        for argument in &self.arguments {
            words.push(buffer.wrapping_add(8 * (count + 3) + strings.len() as u64));
            strings.extend([argument.as_bytes(), b"\0"].concat());
        }
        words.extend([0, 0]);
        let bytes = [bytemuck::cast_slice(&words), &strings[..]].concat();
        require(bytes.len() as u64 <= room, ENOMEM)?;
        Ok(self.cpu().memory.write_bytes(buffer, &bytes).map(|()| 0)?)
    }
}
