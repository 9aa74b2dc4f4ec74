//! The calls that take a path. The host's `/proc` and `/sys` are out of reach: they would show the host, and sim's memory.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use isa::{Access, Isa};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps};

use super::Process;
use super::errno::*;
use super::files::{Kind, OpenFile};

pub const CURRENT_FOLDER: u64 = -100i64 as u64;
const LONGEST_PATH: usize = 4096;
const MOST_LINKS: usize = 40;
pub const NO_FOLLOW: u64 = 0x100;

/// Where an absolute path leads if `root` stands for `/`. The links of an unpacked system often have absolute targets.
pub fn within(root: &Path, path: &Path) -> PathBuf {
    let rooted = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
    let follow = |link: &PathBuf| {
        let target = link.read_link().ok()?;
        Some(if target.is_absolute() { rooted(&target) } else { link.parent()?.join(target) })
    };
    // The first name that stays inside is kept, since it is the one that the program asked for.
    let real_root = root.canonicalize().unwrap_or_default();
    let stays_inside = |step: &PathBuf| step.canonicalize().is_ok_and(|real| real.starts_with(&real_root));
    std::iter::successors(Some(rooted(path)), follow)
        .take(MOST_LINKS)
        .find(stays_inside)
        .unwrap_or_else(|| rooted(path))
}

fn is_system_path(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/sys")
}

/// Links and `..` can lead there too, and out again. Most paths have neither, and are quicker to judge.
fn leads_through_system(path: &Path) -> bool {
    if !path.components().any(|part| part == Component::ParentDir) && !path.ancestors().any(Path::is_symlink) {
        return is_system_path(path);
    }
    path.ancestors().any(|step| step.canonicalize().is_ok_and(|real| is_system_path(&real)))
}

/// The descriptor that a path such as `/dev/stdout` or `/proc/self/fd/3` stands for.
fn named_descriptor(path: &Path) -> Option<u64> {
    let text = path.to_str()?;
    let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().position(|&name| name == text);
    standard
        .map(|index| index as u64)
        .or_else(|| text.strip_prefix("/dev/fd/").or(text.strip_prefix("/proc/self/fd/"))?.parse().ok())
}

impl Process {
    pub(super) fn guest_path(&mut self, address: u64) -> Result<PathBuf, Errno> {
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
        let base = if is_plain { &self.files.current_folder } else { &self.files.get(folder)?.path };
        // A pipe or an inherited descriptor has no path.
        require(base.is_absolute(), ENOTDIR).map(|()| base.join(path))
    }

    /// Where a guest's path leads on the host, for a call that follows a link at its end.
    pub(super) fn host_path(&mut self, folder: u64, address: u64) -> Result<PathBuf, Errno> {
        let path = self.located(folder, address)?;
        require(!leads_through_system(&path), ENOENT).map(|()| path)
    }

    /// The same for a call that acts on the link itself.
    pub(super) fn host_entry(&mut self, folder: u64, address: u64) -> Result<PathBuf, Errno> {
        let path = self.located(folder, address)?;
        require(!path.parent().is_some_and(leads_through_system), ENOENT).map(|()| path)
    }

    /// An absolute path is looked for in the sysroot first.
    fn located(&mut self, folder: u64, address: u64) -> Result<PathBuf, Errno> {
        let path = self.absolute(folder, address)?;
        if path == Path::new("/proc/self/exe") {
            return Ok(self.files.executable.clone());
        }
        if is_system_path(&path) {
            return self.described_path(&path);
        }
        let is_absolute = self.guest_path(address)?.is_absolute();
        let rooted = self.files.sysroot.as_ref().filter(|_| is_absolute).map(|root| within(root, &path));
        // The host's list of libraries is for another machine, and reading it would make counts depend on the host.
        let is_for_loader = path.as_os_str().as_bytes().starts_with(b"/etc/ld.so.");
        let is_better = |rooted: &PathBuf| is_for_loader || rooted.is_file() || rooted.is_dir() && !path.exists();
        Ok(rooted.filter(is_better).unwrap_or(path))
    }

    /// Makes a file or folder, if there is none. The host applies its own mask too, which must not show through the guest's.
    fn create<T>(&self, path: &Path, mode: u64, make: impl FnOnce(Mode) -> rustix::io::Result<T>) -> Result<T, Errno> {
        let is_new = self.files.umask.is_some() && !path.exists();
        let mode = Mode::from_bits_truncate((mode as u32 & !self.files.umask.unwrap_or(0)) as _);
        let made = make(mode)?;
        if is_new {
            rustix::fs::chmod(path, mode)?;
        }
        Ok(made)
    }

    pub(super) fn openat(&mut self, folder: u64, address: u64, flags: u64, mode: u64) -> Answer {
        if let Some(descriptor) = named_descriptor(&self.absolute(folder, address)?) {
            return self.files.duplicate(descriptor, 0, flags);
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
        let given = flags;
        let flags = meanings
            .into_iter()
            .filter(|(bit, _)| flags & bit != 0)
            .fold(OFlags::CLOEXEC | OFlags::NOCTTY, |all, (_, flag)| all | flag);
        if let Some(Ok(old)) = flags.contains(OFlags::TRUNC).then(|| path.metadata()) {
            self.allow_length(old, 0)?;
        }
        // Opening a named pipe must not wait for its other end, which may be one of the guest's own threads.
        let opened = self.create(&path, mode, |mode| rustix::fs::open(&path, flags | OFlags::NONBLOCK, mode));
        self.files.missing = opened.is_err().then(|| crate::program::file_name(&path));
        let file = opened?;
        rustix::fs::fcntl_setfl(&file, flags)?;
        let is_random = matches!(path.to_str(), Some("/dev/random" | "/dev/urandom"));
        self.files.add(
            OpenFile::new(fs::File::from(file), path, if is_random { Kind::Random } else { Kind::Plain })
                .opened_with(given),
            0,
        )
    }

    pub(super) fn faccessat(&mut self, folder: u64, path: u64, mode: u64) -> Answer {
        Ok(rustix::fs::access(self.host_path(folder, path)?, rustix::fs::Access::from_bits_truncate(mode as _))
            .map(|()| 0)?)
    }

    pub(super) fn readlinkat(&mut self, folder: u64, path: u64, buffer: u64, length: u64) -> Answer {
        require(length as i32 > 0, EINVAL)?;
        let (is_executable, path) =
            (self.absolute(folder, path)? == Path::new("/proc/self/exe"), self.host_entry(folder, path)?);
        let target = if is_executable { path } else { path.read_link()? };
        let bytes = &target.as_os_str().as_bytes()[..target.as_os_str().len().min(length as usize)];
        Ok(self.cpu().memory.write_bytes(buffer, bytes).map(|()| bytes.len() as u64)?)
    }

    pub(super) fn mkdirat(&mut self, folder: u64, path: u64, mode: u64) -> Answer {
        let path = self.host_path(folder, path)?;
        self.create(&path, mode, |mode| rustix::fs::mkdir(&path, mode)).map(|()| 0)
    }

    pub(super) fn unlinkat(&mut self, folder: u64, path: u64, flags: u64) -> Answer {
        const REMOVE_FOLDER: u64 = 0x200;
        let path = self.host_entry(folder, path)?;
        Ok(if flags & REMOVE_FOLDER != 0 { fs::remove_dir(path) } else { fs::remove_file(path) }.map(|()| 0)?)
    }

    pub(super) fn symlinkat(&mut self, target: u64, folder: u64, path: u64) -> Answer {
        Ok(std::os::unix::fs::symlink(self.guest_path(target)?, self.host_path(folder, path)?).map(|()| 0)?)
    }

    pub(super) fn linkat(&mut self, [old_folder, old, new_folder, new]: [u64; 4], flags: u64) -> Answer {
        const FOLLOW: u64 = 0x400;
        let old = self.host_path(old_folder, old)?;
        Ok(fs::hard_link(if flags & FOLLOW != 0 { old.canonicalize()? } else { old }, self.host_path(new_folder, new)?)
            .map(|()| 0)?)
    }

    pub(super) fn fchmodat(&mut self, folder: u64, path: u64, mode: u64) -> Answer {
        Ok(fs::set_permissions(self.host_path(folder, path)?, fs::Permissions::from_mode(mode as u32)).map(|()| 0)?)
    }

    pub(super) fn truncate(&mut self, path: u64, length: u64) -> Answer {
        let (path, flags) = (self.host_path(CURRENT_FOLDER, path)?, OFlags::WRONLY | OFlags::NONBLOCK);
        self.set_length(&rustix::fs::open(path, flags, Mode::empty())?.into(), length)
    }

    pub(super) fn ftruncate(&mut self, descriptor: u64, length: u64) -> Answer {
        self.set_length(&self.files.get(descriptor)?.file.clone(), length)
    }

    fn set_length(&mut self, file: &fs::File, length: u64) -> Answer {
        self.allow_length(file.metadata()?, length)?;
        Ok(rustix::fs::ftruncate(file, length).map(|()| 0)?)
    }

    pub(super) fn utimensat(&mut self, folder: u64, path: u64, times: u64, flags: u64) -> Answer {
        const NOW: i64 = (1 << 30) - 1;
        const OMIT: i64 = NOW - 1;
        let given = if times == 0 { [[0, NOW]; 2] } else { self.cpu().memory.read(times)? };
        let on_host = |nanoseconds| match nanoseconds {
            NOW => rustix::fs::UTIME_NOW,
            OMIT => rustix::fs::UTIME_OMIT,
            _ => nanoseconds,
        };
        let [last_access, last_modification] =
            given.map(|[tv_sec, nanoseconds]| Timespec { tv_sec, tv_nsec: on_host(nanoseconds) });
        let times = Timestamps { last_access, last_modification };
        if path == 0 {
            return Ok(rustix::fs::futimens(&*self.files.get(folder)?.file, &times).map(|()| 0)?);
        }
        let flags = if flags & NO_FOLLOW != 0 { AtFlags::SYMLINK_NOFOLLOW } else { AtFlags::empty() };
        Ok(rustix::fs::utimensat(CWD, self.host_path(folder, path)?, &times, flags).map(|()| 0)?)
    }

    pub(super) fn renameat(&mut self, [old_folder, old, new_folder, new]: [u64; 4], flags: u64) -> Answer {
        const NO_REPLACE: u64 = 1;
        require(flags & !NO_REPLACE == 0, EINVAL)?;
        let (old, new) = (self.host_entry(old_folder, old)?, self.host_entry(new_folder, new)?);
        require(flags == 0 || new.symlink_metadata().is_err(), EEXIST)?;
        Ok(fs::rename(old, new).map(|()| 0)?)
    }
}
