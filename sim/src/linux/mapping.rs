//! One mapping of a file. Its memory is a copy, which a shared one keeps in step with the file at each system call.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use isa::Memory;
use rustix::fs::OFlags;

use super::errno::*;
use super::files::OpenFile;
use super::mapped_files::Identity;

#[derive(Clone)]
enum Backing {
    Anonymous,
    /// For one that may have to be written back.
    Open(Arc<File>),
    /// Keeping every mapped file open would use up the host's descriptors.
    Named(PathBuf),
}

#[derive(Clone)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub identity: Identity,
    pub offset: u64,
    pub is_shared: bool,
    pub was_writable: bool,
    backing: Backing,
}

impl Mapping {
    pub fn new(
        addresses: Range<u64>,
        open: &OpenFile,
        offset: u64,
        is_shared: bool,
        is_writable: bool,
    ) -> Result<Mapping, Errno> {
        let access = rustix::fs::fcntl_getfl(&*open.file)? & OFlags::RWMODE;
        require(access == OFlags::RDWR || access == OFlags::RDONLY && !(is_shared && is_writable), EACCES)?;
        require(open.file.read_at(&mut [], 0).is_ok(), ENODEV)?;
        let backing = match is_shared && access == OFlags::RDWR {
            true => Backing::Open(open.file.clone()),
            false => Backing::Named(open.path.clone()),
        };
        Ok(Mapping { addresses, identity: open.identity, offset, is_shared, was_writable: is_writable, backing })
    }

    pub fn shared_memory(addresses: Range<u64>) -> Mapping {
        Mapping {
            addresses,
            identity: Identity::default(),
            offset: 0,
            is_shared: true,
            was_writable: false,
            backing: Backing::Anonymous,
        }
    }

    pub fn can_write_back(&self) -> bool {
        matches!(self.backing, Backing::Open(_))
    }

    pub fn can_become_writable(&self) -> bool {
        !(self.is_shared && matches!(self.backing, Backing::Named(_)))
    }

    pub fn bytes_shown(&self) -> Range<u64> {
        self.offset..self.offset + (self.addresses.end - self.addresses.start)
    }

    /// The part of it at these addresses, if there is one.
    pub fn part(&self, range: Range<u64>) -> Option<Mapping> {
        let addresses = self.addresses.start.max(range.start)..self.addresses.end.min(range.end);
        let offset = self.offset + (addresses.start - self.addresses.start);
        (!addresses.is_empty()).then(|| Mapping { addresses, offset, ..self.clone() })
    }

    /// The part of it that shows these bytes of the file, if there is one.
    pub fn showing(&self, bytes: Range<u64>) -> Option<Mapping> {
        let address =
            |byte: u64| self.addresses.start.saturating_add(byte.saturating_sub(self.offset)).min(self.addresses.end);
        self.part(address(bytes.start)..address(bytes.end))
    }

    pub fn at(&self, start: u64) -> Mapping {
        Mapping { addresses: start..start + (self.addresses.end - self.addresses.start), ..self.clone() }
    }

    /// The addresses that come before the end of the file.
    pub fn in_file(&self, file: &File) -> Result<Range<u64>, Errno> {
        Ok(self.showing(0..file.metadata()?.len()).map_or(0..0, |part| part.addresses))
    }

    pub fn load(&self, memory: &mut Memory, file: &File) -> Result<(), Errno> {
        Ok(file.read_exact_at(memory.unchecked(self.in_file(file)?), self.offset)?)
    }

    /// It fails if the file has to be found by its name, and no longer has it.
    pub fn reload(&self, memory: &mut Memory) -> Result<(), Errno> {
        match &self.backing {
            Backing::Anonymous => Ok(()),
            Backing::Open(file) => self.load(memory, file),
            Backing::Named(path) => {
                require(path.metadata().is_ok_and(|data| Identity::from(data) == self.identity), EIO)?;
                self.load(memory, &File::open(path)?)
            }
        }
    }

    pub fn write_back(&self, memory: &mut Memory) -> Result<(), Errno> {
        match &self.backing {
            Backing::Open(file) if self.was_writable => {
                Ok(file.write_all_at(memory.unchecked(self.in_file(file)?), self.offset)?)
            }
            _ => Ok(()),
        }
    }
}
