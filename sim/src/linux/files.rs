//! The guest's file descriptors. Each stands for a host file, so it works with the user's rights.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fs::{File, Permissions};
use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rustix::fs::{FallocateFlags, OFlags};

use super::Process;
use super::errno::*;
use super::folders::list_folder;
use super::mapped_files::Identity;
use super::streams::{Input, SharedInput, Streams, Watcher, inherit};

pub const MOST_DESCRIPTORS: u64 = 1024;
const O_CLOEXEC: u64 = 0o2_000_000;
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
    /// `is_seen` says that it leads to a terminal or a pipe, where it could run into sim's own messages.
    Output {
        is_standard_error: bool,
        is_seen: bool,
    },
}

#[derive(Clone)]
pub struct OpenFile {
    pub file: Arc<File>,
    /// On the host. Empty for a pipe or an inherited descriptor.
    pub path: PathBuf,
    pub identity: Identity,
    pub kind: Kind,
    /// A regular file never makes a reader or a writer wait.
    pub is_regular: bool,
    /// The records of a folder that have not been read yet.
    pub entries: Rc<RefCell<Option<VecDeque<Vec<u8>>>>>,
    /// Kept only to be told back, since the guest cannot `exec`.
    closes_on_exec: bool,
}

impl OpenFile {
    pub fn new(file: impl Into<Arc<File>>, path: PathBuf, kind: Kind) -> OpenFile {
        let file = file.into();
        let (is_regular, identity) = file.metadata().map_or_default(|data| (data.is_file(), Identity::from(data)));
        OpenFile { file, path, identity, kind, is_regular, entries: Rc::default(), closes_on_exec: false }
    }

    pub fn opened_with(self, flags: u64) -> OpenFile {
        OpenFile { closes_on_exec: flags & O_CLOEXEC != 0, ..self }
    }
}

pub struct Files {
    table: Vec<Option<OpenFile>>,
    pub watcher: Option<Watcher>,
    pub executable: PathBuf,
    pub sysroot: Option<PathBuf>,
    pub current_folder: PathBuf,
    /// The name of the file that was last looked for, if it was not found.
    pub missing: Option<String>,
    /// Until the guest sets one, the host's holds.
    pub umask: Option<u32>,
    /// Holds the files that stand for the guest's `/proc` and `/sys`.
    pub described: Option<tempfile::TempDir>,
}

fn standard_files(streams: &Streams) -> io::Result<Vec<Option<OpenFile>>> {
    let input = match &streams.input {
        Input::Inherited => (inherit(io::stdin())?, Kind::Plain),
        Input::Empty => (File::open("/dev/null")?.into(), Kind::Plain),
        Input::Shared(shared) => (inherit(io::stdin())?, Kind::SharedInput(shared.clone(), Rc::default())),
    };
    let (output, error) = match &streams.output {
        Some(file) => (file.clone(), file.clone()),
        None => (inherit(io::stdout())?, inherit(io::stderr())?),
    };
    let [output, error] = [(output, false), (error, true)].map(|(file, is_standard_error)| {
        let is_seen = file.is_terminal() || file.metadata().is_ok_and(|data| data.file_type().is_fifo());
        (file, Kind::Output { is_standard_error, is_seen })
    });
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
            missing: None,
            umask: None,
            described: None,
        })
    }

    pub fn get(&self, descriptor: u64) -> Result<&OpenFile, Errno> {
        self.table.get(descriptor as u32 as usize).and_then(Option::as_ref).ok_or(EBADF)
    }

    pub fn identities(&self) -> Vec<Identity> {
        self.table.iter().flatten().map(|open| open.identity).collect()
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

    /// `flags` are as for `open`.
    pub fn duplicate(&mut self, descriptor: u64, lowest: u64, flags: u64) -> Answer {
        require(lowest < MOST_DESCRIPTORS, EINVAL)?;
        self.add(self.get(descriptor)?.clone().opened_with(flags), lowest)
    }

    pub fn duplicate_to(&mut self, descriptor: u64, new: u64, flags: u64) -> Answer {
        require(descriptor != new && flags & !O_CLOEXEC == 0, EINVAL)?;
        self.place(self.get(descriptor)?.clone().opened_with(flags), new).map_err(|_| EBADF)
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
            0 | 1030 => self.duplicate(descriptor, argument, if command == 0 { 0 } else { O_CLOEXEC }),
            // F_GETFD and F_SETFD
            1 => Ok(self.get(descriptor)?.closes_on_exec.into()),
            2 => self
                .place(
                    OpenFile { closes_on_exec: argument & 1 != 0, ..self.get(descriptor)?.clone() },
                    descriptor as u32 as u64,
                )
                .map(|_| 0),
            // A process that runs alone gets every lock.
            6 | 7 => Ok(0),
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

    pub fn allocate(&self, descriptor: u64, mode: u64, offset: u64, length: u64) -> Answer {
        // Keeping the size only sets room aside, and the other modes can shorten a file.
        const KEEP_SIZE: u64 = 1;
        let file = &*self.get(descriptor)?.file;
        match mode {
            0 => Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), offset, length).map(|()| 0)?),
            KEEP_SIZE => Ok(0),
            _ => Err(EOPNOTSUPP),
        }
    }

    pub fn sync(&self, descriptor: u64) -> Answer {
        Ok(self.get(descriptor)?.file.sync_all().map(|()| 0)?)
    }

    pub fn set_umask(&mut self, mask: u64) -> Answer {
        Ok(self.umask.replace(mask as u32 & 0o777).unwrap_or(0o022).into())
    }

    pub fn seek(&self, descriptor: u64, offset: u64, whence: u64) -> Answer {
        let open = self.get(descriptor)?;
        require(!matches!(open.kind, Kind::SharedInput(..)), ESPIPE)?;
        let from = *[SeekFrom::Start(offset), SeekFrom::Current(offset as i64), SeekFrom::End(offset as i64)]
            .get(whence as usize)
            .ok_or(EINVAL)?;
        if matches!(from, SeekFrom::Start(_)) && open.entries.take().is_some() {
            open.entries.replace(Some(list_folder(&open.path)?.into_iter().skip(offset as usize).collect()));
            return Ok(offset);
        }
        Ok((&*open.file).seek(from)?)
    }
}

impl Process {
    /// Gives a process that has not run yet other standard streams.
    pub fn redirect(&mut self, streams: &Streams) -> io::Result<()> {
        (self.files.table, self.files.watcher) = (standard_files(streams)?, streams.watcher.clone());
        self.printed.copier = streams.copier.clone();
        Ok(())
    }
}
