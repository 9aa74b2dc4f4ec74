//! Reading, writing and polling. Where Linux would block, only the calling thread waits, and tries again each turn.

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use isa::Memory;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;

use super::Process;
use super::errno::*;
use super::files::{Kind, MOST_DESCRIPTORS, OpenFile};
use super::waits::Wait;

/// A pipe that polls as writable has room for this much.
const PIPE_CHUNK: usize = 4096;

impl OpenFile {
    fn ready(&self, wanted: PollFlags) -> PollFlags {
        let mut descriptors = [PollFd::new(&*self.file, wanted)];
        poll(&mut descriptors, Some(&Timespec::default())).map_or(wanted, |_| descriptors[0].revents())
    }

    /// Whether the host would make the whole simulation wait, where Linux would stop only the calling thread.
    fn would_block(&self, wanted: PollFlags) -> bool {
        !self.is_regular
            && self.ready(wanted).is_empty()
            && rustix::fs::fcntl_getfl(&*self.file).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK))
    }

    /// Whether something other than the guest's own threads can make it ready.
    fn is_external(&self) -> bool {
        !matches!(self.kind, Kind::Pipe)
    }

    /// Writes as much as a pipe has room for. Its reader is another thread, which cannot run while the host waits.
    fn fill_pipe(&self, bytes: &[u8]) -> Result<usize, Errno> {
        let mut moved = 0;
        for chunk in bytes.chunks(PIPE_CHUNK).take_while(|_| !self.would_block(PollFlags::OUT)) {
            match (&*self.file).write(chunk) {
                Ok(length) => moved += length,
                Err(error) if moved == 0 => return Err(error.into()),
                Err(_) => break,
            }
        }
        Ok(moved)
    }
}

fn total_length(buffers: &[[u64; 2]]) -> u64 {
    buffers.iter().fold(0, |total, [_, length]| length.saturating_add(total))
}

impl Process {
    /// An array of `iovec`.
    pub(super) fn buffers(&mut self, address: u64, count: u64) -> Result<Vec<[u64; 2]>, Errno> {
        require(count <= 1024, EINVAL)?;
        Ok(bytemuck::pod_collect_to_vec(self.cpu().memory.bytes(address, 16 * count as usize)?))
    }

    /// Moves each buffer in turn, until one is not filled. An error after the first byte only ends the transfer.
    fn transfer(buffers: &[[u64; 2]], mut each: impl FnMut(u64, usize, u64) -> Result<usize, Errno>) -> Answer {
        let mut total = 0;
        for &[address, length] in buffers {
            match each(address, length.min(1 << 31) as usize, total) {
                Ok(moved) if moved as u64 == length => total += length,
                Ok(moved) => return Ok(total + moved as u64),
                Err(error) => return if total == 0 { Err(error) } else { Ok(total) },
            }
        }
        Ok(total)
    }

    pub(super) fn read(&mut self, descriptor: u64, buffers: &[[u64; 2]], offset: Option<u64>) -> Answer {
        let open = self.files.get(descriptor)?.clone();
        if let Some(start) = self.mapped_position(&open, offset) {
            let mut views = self.space.files.views(open.identity, start..start.saturating_add(total_length(buffers)));
            views.try_for_each(|view| view.write_back(&mut self.engine.core.cpu.memory))?;
        }
        let (would_block, mut must_wait) = (|| open.would_block(PollFlags::IN), false);
        let answer = Process::transfer(buffers, |address, length, done| {
            let buffer = self.engine.core.cpu.memory.bytes_mut(address, length)?;
            let moved = match (&open.kind, offset) {
                (Kind::Random, _) => {
                    self.random.fill(buffer);
                    Some(length)
                }
                (Kind::SharedInput(..), Some(_)) => return Err(ESPIPE),
                (Kind::SharedInput(shared, position), None) => shared
                    .read(&open.file, would_block, position.get(), buffer)?
                    .inspect(|moved| position.update(|position| position + moved)),
                (_, Some(offset)) => Some(open.file.read_at(buffer, offset.wrapping_add(done))?),
                _ if length > 0 && would_block() => None,
                _ => Some((&*open.file).read(buffer)?),
            };
            must_wait = moved.is_none() && done == 0;
            Ok(moved.unwrap_or(0))
        });
        if must_wait { self.threads.wait(Wait::Transfer { is_external: open.is_external() }, None) } else { answer }
    }

    pub(super) fn write(&mut self, descriptor: u64, buffers: &[[u64; 2]], offset: Option<u64>) -> Answer {
        let open = self.files.get(descriptor)?.clone();
        if !open.is_external() {
            return if offset.is_some() { Err(ESPIPE) } else { self.write_to_pipe(&open, buffers) };
        }
        Process::transfer(buffers, |address, length, done| {
            let buffer = self.engine.core.cpu.memory.bytes(address, length)?;
            if let (Kind::Output { is_seen: true, .. }, Some(watcher)) = (&open.kind, &self.files.watcher) {
                watcher(buffer);
            }
            let moved = match offset {
                Some(offset) => open.file.write_at(buffer, offset.wrapping_add(done))?,
                None => (&*open.file).write(buffer)?,
            };
            if let Kind::Output { is_standard_error: false, .. } = open.kind {
                self.printed.add(&buffer[..moved]);
            }
            if let Some(end) = self.mapped_position(&open, offset.map(|offset| offset + done + moved as u64)) {
                let start = end.saturating_sub(moved as u64);
                for view in self.space.files.views(open.identity, start..end) {
                    let from = (address % Memory::SIZE + (view.offset - start)) as usize;
                    self.engine.core.cpu.memory.unchecked(0..Memory::SIZE).copy_within(
                        from..from + (view.addresses.end - view.addresses.start) as usize,
                        view.addresses.start as usize,
                    );
                    self.engine.forget_changed_code(view.addresses);
                }
            }
            Ok(moved)
        })
    }

    /// A write that blocks does not return until all is written. Each time it is made again, it skips what is.
    fn write_to_pipe(&mut self, open: &OpenFile, buffers: &[[u64; 2]]) -> Answer {
        let sent = std::mem::take(&mut self.threads.current().sent);
        let total = Process::transfer(buffers, |address, length, done| {
            let skipped = length.min(sent.saturating_sub(done) as usize);
            Ok(skipped + open.fill_pipe(&self.engine.core.cpu.memory.bytes(address, length)?[skipped..])?)
        })?;
        if total == total_length(buffers) || !open.would_block(PollFlags::OUT) {
            return Ok(total);
        }
        self.threads.current().sent = total;
        self.threads.wait(Wait::Transfer { is_external: false }, None)
    }

    pub(super) fn pipe(&mut self, address: u64, flags: u64) -> Answer {
        let (reader, writer) = rustix::pipe::pipe()?;
        let mut descriptors = [0u32; 2];
        for (descriptor, end) in descriptors.iter_mut().zip([reader, writer]) {
            *descriptor =
                self.files.add(OpenFile::new(File::from(end), PathBuf::new(), Kind::Pipe).opened_with(flags), 0)?
                    as u32;
            self.files.fcntl((*descriptor).into(), 4, flags)?;
        }
        Ok(self.cpu().memory.write(address, descriptors).map(|()| 0)?)
    }

    /// Answers `ready`, or if that is zero waits on `descriptors` until the `timespec` at `timeout` runs out.
    fn ready_or_wait(&mut self, ready: u64, descriptors: &[u64], timeout: u64) -> Answer {
        let is_external = descriptors.iter().any(|&one| self.files.get(one).is_ok_and(OpenFile::is_external));
        if ready > 0 { Ok(ready) } else { self.wait_and_repeat(Wait::Poll { is_external }, timeout, Ok(0)) }
    }

    pub(super) fn ppoll(&mut self, address: u64, count: u64, timeout: u64) -> Answer {
        require(count <= MOST_DESCRIPTORS, EINVAL)?;
        let (mut ready, mut descriptors) = (0, Vec::new());
        for entry in (0..count).map(|index| address.wrapping_add(8 * index)) {
            let [descriptor, events]: [i32; 2] = self.cpu().memory.read(entry)?;
            let found = match self.files.get(descriptor as u64) {
                _ if descriptor < 0 => PollFlags::empty(),
                Ok(open) => open.ready(PollFlags::from_bits_truncate(events as _)),
                Err(_) => PollFlags::NVAL,
            };
            self.cpu().memory.write(entry + 6, found.bits())?;
            ready += u64::from(!found.is_empty());
            descriptors.push(descriptor as u64);
        }
        self.ready_or_wait(ready, &descriptors, timeout)
    }

    /// `sets` are the addresses of the descriptors to watch for reading, for writing and for urgent data.
    pub(super) fn pselect(&mut self, count: u64, sets: [u64; 3], timeout: u64, to_mask: u64) -> Answer {
        let mask = if to_mask == 0 { 0 } else { self.cpu().memory.read(to_mask)? };
        self.with_mask(mask, |process| process.select(count, sets, timeout))
    }

    fn select(&mut self, count: u64, sets: [u64; 3], timeout: u64) -> Answer {
        require(count <= MOST_DESCRIPTORS, EINVAL)?;
        let (length, mut ready, mut descriptors, mut results) = (count.div_ceil(8) as usize, 0, Vec::new(), Vec::new());
        for (set, wanted) in sets.into_iter().zip([PollFlags::IN, PollFlags::OUT, PollFlags::PRI]) {
            let mut bits = if set == 0 { continue } else { self.cpu().memory.bytes(set, length)?.to_vec() };
            for descriptor in 0..count {
                let (byte, bit) = (&mut bits[descriptor as usize / 8], 1 << (descriptor % 8));
                if *byte & bit != 0 {
                    descriptors.push(descriptor);
                    if self.files.get(descriptor)?.ready(wanted).is_empty() { *byte ^= bit } else { ready += 1 }
                }
            }
            results.push((set, bits));
        }
        self.ready_or_wait(ready, &descriptors, timeout)?;
        if !self.threads.will_call_again() {
            results.into_iter().try_for_each(|(set, bits)| self.cpu().memory.write_bytes(set, &bits))?;
        }
        Ok(ready)
    }

    pub(super) fn ioctl(&mut self, descriptor: u64, request: u64, address: u64) -> Answer {
        const TCGETS: u64 = 0x5401;
        const TIOCGWINSZ: u64 = 0x5413;
        let file = self.files.get(descriptor)?.file.clone();
        require(file.is_terminal(), ENOTTY)?;
        match request {
            // Enough for `isatty`. The guest cannot change the terminal that sim also writes to.
            TCGETS => self.write_if_given(address, [0u8; 36]),
            TIOCGWINSZ => {
                let size = rustix::termios::tcgetwinsize(&*file)?;
                self.write_if_given(address, [size.ws_row, size.ws_col, 0, 0])
            }
            _ => Err(ENOTTY),
        }
    }
}
