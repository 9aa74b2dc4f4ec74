//! The calls that take a path. The host's `/proc` and `/sys` are out of reach: they would show the host, and sim's memory.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use isa::{Access, Isa};
use rustix::fs::{Mode, OFlags};

use super::Process;
use super::errno::*;
use super::files::{Kind, OpenFile};

pub const CURRENT_FOLDER: u64 = -100i64 as u64;
const LONGEST_PATH: usize = 4096;

fn is_system_path(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/sys")
}

/// The descriptor that a path such as `/dev/stdout` or `/proc/self/fd/3` stands for.
fn named_descriptor(path: &Path) -> Option<u64> {
    let text = path.to_str()?;
    let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().position(|&name| name == text);
    standard
        .map(|index| index as u64)
        .or_else(|| text.strip_prefix("/dev/fd/").or(text.strip_prefix("/proc/self/fd/"))?.parse().ok())
}

/// Linux's generic `struct stat`. The block size is fixed, since buffering decides how many instructions run.
fn stat(data: &Metadata) -> [u64; 16] {
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    let times = [data.atime(), data.atime_nsec(), data.mtime(), data.mtime_nsec(), data.ctime(), data.ctime_nsec()]
        .map(|time| time as u64);
    let head = [
        data.dev(),
        data.ino(),
        pair(data.mode(), data.nlink() as u32),
        pair(data.uid(), data.gid()),
        data.rdev(),
        0,
        data.size(),
        4096,
        data.blocks(),
    ];
    std::array::from_fn(|index| *head.iter().chain(&times).nth(index).unwrap_or(&0))
}

impl Process {
    fn guest_path(&mut self, address: u64) -> Result<PathBuf, Errno> {
        let memory = &self.engine.core.cpu.memory;
        let bytes = memory.bytes(address, memory.accessible(address, LONGEST_PATH, Access::Read))?;
        let length = bytes.iter().position(|&byte| byte == 0).ok_or(if bytes.len() == LONGEST_PATH {
            ENAMETOOLONG
        } else {
            EFAULT
        })?;
        Ok(OsStr::from_bytes(&bytes[..length]).into())
    }

    fn absolute(&mut self, folder: u64, address: u64) -> Result<PathBuf, Errno> {
        let path = self.guest_path(address)?;
        require(!path.as_os_str().is_empty(), ENOENT)?;
        let is_plain = path.is_absolute() || folder as i32 == CURRENT_FOLDER as i32;
        Ok(if is_plain { &self.files.current_folder } else { &self.files.get(folder)?.path }.join(path))
    }

    /// Where a guest's path leads on the host. An absolute one is looked for in the sysroot first.
    fn host_path(&mut self, folder: u64, address: u64) -> Result<PathBuf, Errno> {
        let path = self.absolute(folder, address)?;
        if path == Path::new("/proc/self/exe") {
            return Ok(self.files.executable.clone());
        }
        if is_system_path(&path) {
            return self.described_path(&path);
        }
        let is_absolute = self.guest_path(address)?.is_absolute();
        let rooted = self.files.sysroot.as_ref().zip(path.strip_prefix("/").ok()).map(|(root, rest)| root.join(rest));
        let path = rooted.filter(|rooted| is_absolute && rooted.is_file()).unwrap_or(path);
        // Links and `..` can lead there too.
        require(!path.ancestors().any(|part| part.canonicalize().is_ok_and(|real| is_system_path(&real))), ENOENT)?;
        Ok(path)
    }

    pub(super) fn openat(&mut self, folder: u64, address: u64, flags: u64, mode: u64) -> Answer {
        if let Some(descriptor) = named_descriptor(&self.absolute(folder, address)?) {
            return self.files.duplicate(descriptor, 0);
        }
        let (path, directory) = (
            self.host_path(folder, address)?,
            if let Isa::A64(_) = self.engine.model.isa { 0o40_000 } else { 0o200_000 },
        );
        let meanings = [
            (0o1, OFlags::WRONLY),
            (0o2, OFlags::RDWR),
            (0o100, OFlags::CREATE),
            (0o200, OFlags::EXCL),
            (0o1000, OFlags::TRUNC),
            (0o2000, OFlags::APPEND),
            (0o4000, OFlags::NONBLOCK),
            (directory, OFlags::DIRECTORY),
            (directory << 1, OFlags::NOFOLLOW),
        ];
        let flags = meanings
            .into_iter()
            .filter(|(bit, _)| flags & bit != 0)
            .fold(OFlags::CLOEXEC | OFlags::NOCTTY, |all, (_, flag)| all | flag);
        let file = rustix::fs::open(&path, flags, Mode::from_bits_truncate(mode as _))?;
        let is_random = matches!(path.to_str(), Some("/dev/random" | "/dev/urandom"));
        self.files.add(OpenFile::new(fs::File::from(file), path, if is_random { Kind::Random } else { Kind::Plain }), 0)
    }

    pub(super) fn fstatat(&mut self, folder: u64, path: Option<u64>, result: u64, flags: u64) -> Answer {
        const NO_FOLLOW: u64 = 0x100;
        const EMPTY_PATH: u64 = 0x1000;
        let path = path.filter(|&path| {
            flags & EMPTY_PATH == 0 || self.guest_path(path).is_ok_and(|path| !path.as_os_str().is_empty())
        });
        let data = match path {
            None => self.files.get(folder)?.file.metadata(),
            Some(path) if flags & NO_FOLLOW != 0 => self.host_path(folder, path)?.symlink_metadata(),
            Some(path) => self.host_path(folder, path)?.metadata(),
        };
        Ok(self.cpu().memory.write(result, stat(&data?)).map(|()| 0)?)
    }

    pub(super) fn faccessat(&mut self, folder: u64, path: u64, mode: u64) -> Answer {
        Ok(rustix::fs::access(self.host_path(folder, path)?, rustix::fs::Access::from_bits_truncate(mode as _))
            .map(|()| 0)?)
    }

    pub(super) fn readlinkat(&mut self, folder: u64, path: u64, buffer: u64, length: u64) -> Answer {
        let (is_executable, path) =
            (self.absolute(folder, path)? == Path::new("/proc/self/exe"), self.host_path(folder, path)?);
        let target = if is_executable { path } else { path.read_link()? };
        let bytes = &target.as_os_str().as_bytes()[..target.as_os_str().len().min(length as usize)];
        Ok(self.cpu().memory.write_bytes(buffer, bytes).map(|()| bytes.len() as u64)?)
    }

    pub(super) fn mkdirat(&mut self, folder: u64, path: u64, mode: u64) -> Answer {
        Ok(fs::DirBuilder::new().mode(mode as u32).create(self.host_path(folder, path)?).map(|()| 0)?)
    }

    pub(super) fn unlinkat(&mut self, folder: u64, path: u64, flags: u64) -> Answer {
        const REMOVE_FOLDER: u64 = 0x200;
        let path = self.host_path(folder, path)?;
        Ok(if flags & REMOVE_FOLDER != 0 { fs::remove_dir(path) } else { fs::remove_file(path) }.map(|()| 0)?)
    }

    pub(super) fn symlinkat(&mut self, target: u64, folder: u64, path: u64) -> Answer {
        Ok(std::os::unix::fs::symlink(self.guest_path(target)?, self.host_path(folder, path)?).map(|()| 0)?)
    }

    pub(super) fn renameat(&mut self, [old_folder, old, new_folder, new]: [u64; 4], flags: u64) -> Answer {
        require(flags == 0, EINVAL)?;
        Ok(fs::rename(self.host_path(old_folder, old)?, self.host_path(new_folder, new)?).map(|()| 0)?)
    }

    pub(super) fn chdir(&mut self, folder: u64, path: Option<u64>) -> Answer {
        let path =
            if let Some(path) = path { self.host_path(folder, path)? } else { self.files.get(folder)?.path.clone() };
        require(path.metadata()?.is_dir(), ENOTDIR)?;
        self.files.current_folder = path.canonicalize()?;
        Ok(0)
    }

    pub(super) fn getcwd(&mut self, buffer: u64, length: u64) -> Answer {
        let path = [self.files.current_folder.as_os_str().as_bytes(), b"\0"].concat();
        require(path.len() as u64 <= length, ERANGE)?;
        Ok(self.cpu().memory.write_bytes(buffer, &path).map(|()| path.len() as u64)?)
    }

    pub(super) fn getdents(&mut self, descriptor: u64, buffer: u64, length: u64) -> Answer {
        let open = self.files.get(descriptor)?.clone();
        let mut entries = open.entries.take().map_or_else(|| list_folder(&open.path), Ok)?;
        let mut records = Vec::new();
        while let Some(record) = entries.pop_front_if(|record| (records.len() + record.len()) as u64 <= length) {
            records.extend(record);
        }
        let is_stuck = records.is_empty() && !entries.is_empty();
        open.entries.replace(Some(entries));
        require(!is_stuck, EINVAL)?;
        Ok(self.cpu().memory.write_bytes(buffer, &records).map(|()| records.len() as u64)?)
    }
}

/// `linux_dirent64` records, sorted by name so that every file system gives the same order.
fn list_folder(path: &Path) -> Result<VecDeque<Vec<u8>>, Errno> {
    const FOLDER: u8 = 4;
    let mut entries = vec![(".".into(), 1, FOLDER), ("..".into(), 1, FOLDER)];
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        entries.push((entry.file_name(), entry.ino(), entry.metadata().map_or(0, |data| (data.mode() >> 12) as u8)));
    }
    entries.sort();
    let record = |(index, (name, inode, kind)): (u64, (std::ffi::OsString, u64, u8))| {
        let length = (19 + name.len() + 1).next_multiple_of(8);
        let mut record =
            [&inode.to_le_bytes()[..], &index.to_le_bytes(), &(length as u16).to_le_bytes(), &[kind], name.as_bytes()]
                .concat();
        record.resize(length, 0);
        record
    };
    Ok((1..).zip(entries).map(record).collect())
}
