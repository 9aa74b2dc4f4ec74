//! What the guest can learn of a file or a file system, in Linux's generic layouts.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use rustix::fs::{major, minor};

use super::Process;
use super::errno::*;
use super::files::{Kind, OpenFile};
use super::paths::{CURRENT_FOLDER, NO_FOLLOW};

/// Fixed, since buffering decides how many instructions run.
const BLOCK_BYTES: u32 = 4096;

#[derive(Default)]
struct Status {
    device: u64,
    inode: u64,
    mode: u32,
    links: u32,
    /// The user and the group.
    owner: [u32; 2],
    /// The device that a special file stands for.
    special: u64,
    bytes: u64,
    blocks: u64,
    /// Seconds and nanoseconds.
    accessed: [u64; 2],
    modified: [u64; 2],
    changed: [u64; 2],
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

impl From<Metadata> for Status {
    fn from(data: Metadata) -> Status {
        Status {
            device: data.dev(),
            inode: data.ino(),
            mode: data.mode(),
            links: data.nlink() as u32,
            owner: [data.uid(), data.gid()],
            special: data.rdev(),
            bytes: data.size(),
            blocks: data.blocks(),
            accessed: [data.atime() as u64, data.atime_nsec() as u64],
            modified: [data.mtime() as u64, data.mtime_nsec() as u64],
            changed: [data.ctime() as u64, data.ctime_nsec() as u64],
        }
    }
}

impl Status {
    /// A C library asks what its streams are. The answer is the same for a pipe, for `/dev/null` and for shared input.
    fn of(open: &OpenFile) -> Result<Status, Errno> {
        const PIPE: u32 = 0o010_600;
        let data = open.file.metadata()?;
        let is_like_pipe = match open.kind {
            Kind::SharedInput(..) => true,
            Kind::Output { is_seen, .. } => data.file_type().is_char_device() && !is_seen,
            _ => false,
        };
        Ok(if is_like_pipe { Status { mode: PIPE, links: 1, ..Status::default() } } else { data.into() })
    }

    fn as_stat(&self) -> Vec<u64> {
        let Status { device, inode, mode, links, owner: [user, group], special, bytes, blocks, .. } = *self;
        let head = [device, inode, pair(mode, links), pair(user, group), special, 0, bytes, BLOCK_BYTES.into(), blocks];
        [&head[..], &self.accessed, &self.modified, &self.changed, &[0]].concat()
    }

    fn as_statx(&self) -> Vec<u64> {
        const BASIC_FIELDS: u32 = 0x7ff;
        let Status { inode, mode, links, owner: [user, group], bytes, blocks, .. } = *self;
        let head = [pair(BASIC_FIELDS, BLOCK_BYTES), 0, pair(links, user), pair(group, mode), inode, bytes, blocks, 0];
        let devices = [self.special, self.device].map(|device| pair(major(device as _), minor(device as _)));
        [&head[..], &self.accessed, &[0; 2], &self.changed, &self.modified, &devices, &[0; 14]].concat()
    }
}

impl Process {
    /// Without a path, or with an empty one if `flags` allow that, it is the status of `folder` itself.
    fn status(&mut self, folder: u64, path: Option<u64>, flags: u64) -> Result<Status, Errno> {
        const EMPTY_PATH: u64 = 0x1000;
        let is_named = |&path: &u64| self.guest_path(path).is_ok_and(|path| !path.as_os_str().is_empty());
        match if flags & EMPTY_PATH == 0 { path } else { path.filter(is_named) } {
            None if path.is_some() && folder as i32 == CURRENT_FOLDER as i32 => {
                Ok(self.files.current_folder.metadata()?.into())
            }
            None => Status::of(self.files.get(folder)?),
            Some(path) if flags & NO_FOLLOW != 0 => Ok(self.host_entry(folder, path)?.symlink_metadata()?.into()),
            Some(path) => Ok(self.host_path(folder, path)?.metadata()?.into()),
        }
    }

    fn write_words(&mut self, address: u64, words: &[u64]) -> Answer {
        Ok(self.cpu().memory.write_bytes(address, bytemuck::cast_slice(words)).map(|()| 0)?)
    }

    pub(super) fn fstatat(&mut self, folder: u64, path: Option<u64>, result: u64, flags: u64) -> Answer {
        let status = self.status(folder, path, flags)?;
        self.write_words(result, &status.as_stat())
    }

    pub(super) fn statx(&mut self, folder: u64, path: u64, flags: u64, result: u64) -> Answer {
        let status = self.status(folder, Some(path), flags)?;
        self.write_words(result, &status.as_statx())
    }

    /// Every file system passes for ext4.
    pub(super) fn statfs(&mut self, descriptor: u64, path: Option<u64>, result: u64) -> Answer {
        const EXT4: u64 = 0xef53;
        let data = match path {
            Some(path) => rustix::fs::statvfs(self.host_path(descriptor, path)?)?,
            None => rustix::fs::fstatvfs(&*self.files.get(descriptor)?.file)?,
        };
        let sizes = [EXT4, data.f_bsize, data.f_blocks, data.f_bfree, data.f_bavail];
        let rest = [data.f_files, data.f_ffree, 0, data.f_namemax, data.f_frsize];
        self.write_words(result, &[sizes, rest, [0; 5]].concat())
    }
}
