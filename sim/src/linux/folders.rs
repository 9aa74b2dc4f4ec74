//! The current folder, and listings.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::Path;

use super::Process;
use super::errno::*;

impl Process {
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
pub fn list_folder(path: &Path) -> Result<VecDeque<Vec<u8>>, Errno> {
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
