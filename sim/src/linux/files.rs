//! The guest's file descriptors. Each stands for a host file, so it works with the user's rights.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fs::{File, Permissions};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;

use super::Process;
use super::errno::*;
use super::streams::{Input, SharedInput, Streams, Watcher, inherit};

pub const MOST_DESCRIPTORS: u64 = 1024;
const O_APPEND: u64 = 0o2000;
const O_NONBLOCK: u64 = 0o4000;

#[derive(Clone)]
pub enum Kind {
    Plain,
    /// Reads come from the run's seeded generator.
    Random,
    /// The guest made it, so its other end belongs to one of the guest's threads.
    Pipe,
    /// Standard input that other runs read too, and how far this one has read.
    SharedInput(Arc<SharedInput>, Rc<Cell<usize>>),
    StandardOutput,
    StandardError,
}

#[derive(Clone)]
pub struct OpenFile {
    pub file: Arc<File>,
    /// On the host. Empty for a pipe or an inherited descriptor.
    pub path: PathBuf,
    pub kind: Kind,
    /// The records of a folder that have not been read yet.
    pub entries: Rc<RefCell<Option<VecDeque<Vec<u8>>>>>,
}

impl OpenFile {
    pub fn new(file: impl Into<Arc<File>>, path: PathBuf, kind: Kind) -> OpenFile {
        OpenFile { file: file.into(), path, kind, entries: Rc::default() }
    }

    fn ready(&self, wanted: PollFlags) -> PollFlags {
        let mut descriptors = [PollFd::new(&*self.file, wanted)];
        poll(&mut descriptors, Some(&Timespec::default())).map_or(wanted, |_| descriptors[0].revents())
    }

    /// Whether the host would make the whole simulation wait, where Linux would stop only the calling thread.
    fn would_block(&self, wanted: PollFlags) -> bool {
        self.ready(wanted).is_empty()
            && rustix::fs::fcntl_getfl(&*self.file).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK))
    }
}

pub struct Files {
    table: Vec<Option<OpenFile>>,
    watcher: Option<Watcher>,
    pub executable: PathBuf,
    pub sysroot: Option<PathBuf>,
    pub current_folder: PathBuf,
    /// Holds the files that stand for the guest's `/proc` and `/sys`.
    pub described: Option<tempfile::TempDir>,
}

fn standard_files(streams: &Streams) -> io::Result<Vec<Option<OpenFile>>> {
    let input = match &streams.input {
        Input::Inherited => (inherit(io::stdin())?, Kind::Plain),
        Input::Empty => (File::open("/dev/null")?.into(), Kind::Plain),
        Input::Shared(shared) => (inherit(io::stdin())?, Kind::SharedInput(shared.clone(), Rc::default())),
    };
    let output = (streams.output.clone().map_or_else(|| inherit(io::stdout()), Ok)?, Kind::StandardOutput);
    let error = (streams.output.clone().map_or_else(|| inherit(io::stderr()), Ok)?, Kind::StandardError);
    Ok([input, output, error].map(|(file, kind)| Some(OpenFile::new(file, PathBuf::new(), kind))).into())
}

impl Files {
    pub fn new(executable: &Path, sysroot: Option<PathBuf>) -> io::Result<Files> {
        let sysroot = sysroot.map(std::path::absolute).transpose()?;
        Ok(Files {
            table: standard_files(&Streams::default())?,
            watcher: None,
            executable: executable.canonicalize()?,
            sysroot,
            current_folder: std::env::current_dir()?,
            described: None,
        })
    }

    pub fn get(&self, descriptor: u64) -> Result<&OpenFile, Errno> {
        self.table.get(descriptor as u32 as usize).and_then(Option::as_ref).ok_or(EBADF)
    }

    fn place(&mut self, open: OpenFile, descriptor: u64) -> Answer {
        require(descriptor < MOST_DESCRIPTORS, EMFILE)?;
        self.table.resize(self.table.len().max(descriptor as usize + 1), None);
        self.table[descriptor as usize] = Some(open);
        Ok(descriptor)
    }

    pub fn add(&mut self, open: OpenFile, lowest: u64) -> Answer {
        self.place(open, (lowest..MOST_DESCRIPTORS).find(|&descriptor| self.get(descriptor).is_err()).ok_or(EMFILE)?)
    }

    pub fn duplicate(&mut self, descriptor: u64, lowest: u64) -> Answer {
        self.add(self.get(descriptor)?.clone(), lowest)
    }

    pub fn duplicate_to(&mut self, descriptor: u64, new: u64) -> Answer {
        require(descriptor != new, EINVAL)?;
        self.place(self.get(descriptor)?.clone(), new).map_err(|_| EBADF)
    }

    pub fn close(&mut self, descriptor: u64) -> Answer {
        self.table.get_mut(descriptor as u32 as usize).and_then(Option::take).map(|_| 0).ok_or(EBADF)
    }

    pub fn fcntl(&mut self, descriptor: u64, command: u64, argument: u64) -> Answer {
        let (file, changeable) =
            (&*self.get(descriptor)?.file, [(OFlags::APPEND, O_APPEND), (OFlags::NONBLOCK, O_NONBLOCK)]);
        let mut flags = rustix::fs::fcntl_getfl(file)?;
        match command {
            // F_DUPFD and F_DUPFD_CLOEXEC
            0 | 1030 => self.duplicate(descriptor, argument),
            // Close-on-exec and locks mean nothing to a process that never execs and runs alone.
            1 | 2 | 6 | 7 => Ok(0),
            // F_GETFL
            3 => Ok(changeable
                .iter()
                .filter(|(host, _)| flags.contains(*host))
                .fold(u64::from(flags.bits() & 3), |all, (_, bit)| all | bit)),
            // F_SETFL
            4 => {
                changeable.into_iter().for_each(|(host, bit)| flags.set(host, argument & bit != 0));
                Ok(rustix::fs::fcntl_setfl(file, flags).map(|()| 0)?)
            }
            _ => Err(EINVAL),
        }
    }

    pub fn fchmod(&self, descriptor: u64, mode: u64) -> Answer {
        Ok(self.get(descriptor)?.file.set_permissions(Permissions::from_mode(mode as u32)).map(|()| 0)?)
    }

    pub fn seek(&self, descriptor: u64, offset: u64, whence: u64) -> Answer {
        let open = self.get(descriptor)?;
        require(!matches!(open.kind, Kind::SharedInput(..)), ESPIPE)?;
        let from = *[SeekFrom::Start(offset), SeekFrom::Current(offset as i64), SeekFrom::End(offset as i64)]
            .get(whence as usize)
            .ok_or(EINVAL)?;
        if from == SeekFrom::Start(0) {
            open.entries.take();
        }
        Ok((&*open.file).seek(from)?)
    }
}

impl Process {
    /// Gives a process that has not run yet other standard streams.
    pub fn redirect(&mut self, streams: &Streams) -> io::Result<()> {
        (self.files.table, self.files.watcher) = (standard_files(streams)?, streams.watcher.clone());
        Ok(())
    }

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
        if must_wait { self.threads.wait_for_files(None) } else { answer }
    }

    pub(super) fn write(&mut self, descriptor: u64, buffers: &[[u64; 2]], offset: Option<u64>) -> Answer {
        let open = self.files.get(descriptor)?.clone();
        // The reader of a pipe may be another thread, which cannot run while the host waits.
        let is_shared_pipe = matches!(open.kind, Kind::Pipe);
        if is_shared_pipe && open.would_block(PollFlags::OUT) {
            return self.threads.wait_for_files(None);
        }
        Process::transfer(buffers, |address, length, done| {
            let buffer = self.engine.core.cpu.memory.bytes(address, length)?;
            if let (Kind::StandardOutput | Kind::StandardError, Some(watcher)) = (&open.kind, &self.files.watcher) {
                watcher(buffer);
            }
            let moved = match offset {
                Some(offset) => open.file.write_at(buffer, offset.wrapping_add(done))?,
                None if is_shared_pipe && open.would_block(PollFlags::OUT) => 0,
                None if is_shared_pipe => (&*open.file).write(&buffer[..length.min(4096)])?,
                None => (&*open.file).write(buffer)?,
            };
            if let Kind::StandardOutput = open.kind {
                self.printed.add(&buffer[..moved]);
            }
            Ok(moved)
        })
    }

    pub(super) fn pipe(&mut self, address: u64, flags: u64) -> Answer {
        let (reader, writer) = rustix::pipe::pipe()?;
        let mut descriptors = [0u32; 2];
        for (descriptor, end) in descriptors.iter_mut().zip([reader, writer]) {
            *descriptor = self.files.add(OpenFile::new(File::from(end), PathBuf::new(), Kind::Pipe), 0)? as u32;
            self.files.fcntl((*descriptor).into(), 4, flags)?;
        }
        Ok(self.cpu().memory.write(address, descriptors).map(|()| 0)?)
    }

    pub(super) fn ppoll(&mut self, address: u64, count: u64, timeout: u64) -> Answer {
        require(count <= MOST_DESCRIPTORS, EINVAL)?;
        let mut ready = 0;
        for entry in (0..count).map(|index| address.wrapping_add(8 * index)) {
            let [descriptor, events]: [i32; 2] = self.cpu().memory.read(entry)?;
            let found = match self.files.get(descriptor as u64) {
                _ if descriptor < 0 => PollFlags::empty(),
                Ok(open) => open.ready(PollFlags::from_bits_truncate(events as _)),
                Err(_) => PollFlags::NVAL,
            };
            self.cpu().memory.write(entry + 6, found.bits())?;
            ready += u64::from(!found.is_empty());
        }
        let deadline = (timeout != 0).then(|| self.deadline(super::world::MONOTONIC, false, timeout)).transpose()?;
        match (ready, count) {
            (0, 0) => self.threads.wait(None, deadline, Ok(0)),
            (0, _) => self.threads.wait_for_files(deadline),
            _ => Ok(ready),
        }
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
