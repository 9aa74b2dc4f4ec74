//! The files under `/proc` and `/sys` that programs read to learn of their CPU and of themselves.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use isa::Isa;

use super::Process;
use super::address_space::STACK;
use super::errno::*;
use super::world::{MEMORY_BYTES, PROCESS};

enum Entry {
    File(Vec<u8>),
    /// With the names of the folders in it.
    Folder(Vec<String>),
}

fn line(value: impl std::fmt::Display) -> Option<Entry> {
    Some(Entry::File(format!("{value}\n").into()))
}

fn text(parts: impl Iterator<Item = String>) -> Option<Entry> {
    Some(Entry::File(parts.collect::<String>().into()))
}

impl Process {
    fn cpuinfo(&self, core: u32) -> String {
        match self.engine.model.isa {
            Isa::A64(a64) => format!(
                "processor\t: {core}\nFeatures\t: {}\nCPU implementer\t: 0x00\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0x000\nCPU revision\t: 0\n\n",
                a64.capabilities().map(|(name, _)| name).collect::<Vec<_>>().join(" ")
            ),
            Isa::Riscv(riscv) => {
                let named: String = riscv
                    .extensions()
                    .filter(|(_, name)| name.starts_with('z'))
                    .flat_map(|(_, name)| ["_", name])
                    .collect();
                format!(
                    "processor\t: {core}\nhart\t\t: {core}\nisa\t\t: rv64imafdcv_zicsr_zifencei{named}\nmmu\t\t: sv39\n\n"
                )
            }
        }
    }

    fn maps(&self) -> impl Iterator<Item = String> {
        self.space.protections.iter().map(|(range, protection)| {
            let right = |bit: u64, letter| if protection & bit != 0 { letter } else { '-' };
            let rights = String::from_iter([right(1, 'r'), right(2, 'w'), right(4, 'x')]);
            let program = &self.engine.program;
            let name = match program.files_at(range.end - isa::PAGE).or(program.files_at(range.start)) {
                Some((elf, ..)) => elf.path.display().to_string(),
                None if range.end == STACK.end => "[stack]".into(),
                None => String::new(),
            };
            format!("{:08x}-{:08x} {rights}p 00000000 00:00 0 {name}\n", range.start, range.end)
        })
    }

    fn all_cores(&self) -> String {
        if self.cores == 1 { "0".to_owned() } else { format!("0-{}", self.cores - 1) }
    }

    fn describe(&mut self, path: &[&str]) -> Option<Entry> {
        let (lengths, is_arm) = (self.engine.model.isa.lengths(), matches!(self.isa(), Isa::A64(_)));
        match path {
            ["proc", "cpuinfo"] => text((0..self.cores).map(|core| self.cpuinfo(core))),
            ["proc", "meminfo"] => {
                let names = ["MemTotal", "MemFree", "MemAvailable"];
                text(names.into_iter().map(|name| format!("{name}: {} kB\n", MEMORY_BYTES >> 10)))
            }
            ["proc", "sys", "abi", "sve_default_vector_length"] if is_arm => line(lengths.vector),
            ["proc", "sys", "abi", "sme_default_vector_length"] if is_arm => line(lengths.streaming),
            ["proc", process, rest @ ..] if *process == "self" || process.parse() == Ok(PROCESS) => {
                self.describe_process(rest)
            }
            ["sys", "devices", "system", "cpu", rest @ ..] => self.describe_cpus(rest),
            _ => None,
        }
    }

    fn describe_process(&mut self, path: &[&str]) -> Option<Entry> {
        match path {
            [] => Some(Entry::Folder(Vec::new())),
            ["auxv"] => Some(Entry::File(bytemuck::cast_slice(&self.auxiliary).to_vec())),
            ["cmdline"] => {
                let words = self.arguments.iter().flat_map(|word| [word.as_bytes(), b"\0"]);
                Some(Entry::File(words.flatten().copied().collect()))
            }
            ["maps"] => text(self.maps()),
            ["status"] => {
                let (threads, cores) = (self.threads.count(), self.all_cores());
                line(format!("Pid:\t{PROCESS}\nThreads:\t{threads}\nCpus_allowed_list:\t{cores}"))
            }
            ["task"] => Some(Entry::Folder(self.threads.all().map(|thread| thread.id.to_string()).collect())),
            _ => None,
        }
    }

    /// One package, whose cores have one hardware thread each.
    fn describe_cpus(&self, path: &[&str]) -> Option<Entry> {
        let core = path
            .first()
            .and_then(|name| name.strip_prefix("cpu")?.parse().ok())
            .filter(|&core: &u32| core < self.cores);
        match path {
            [] => Some(Entry::Folder((0..self.cores).map(|core| format!("cpu{core}")).collect())),
            ["online" | "possible" | "present"] => line(self.all_cores()),
            ["kernel_max"] => line(self.cores - 1),
            [_] => core.map(|_| Entry::Folder(vec!["topology".into()])),
            [_, "topology", "core_id" | "core_cpus_list" | "thread_siblings_list"] => line(core?),
            [_, "topology", "physical_package_id" | "cluster_id"] => core.and(line(0)),
            [_, "topology", "core_siblings_list" | "package_cpus_list" | "cluster_cpus_list"] => {
                core.and(line(self.all_cores()))
            }
            _ => None,
        }
    }

    /// The host file that stands for a path under `/proc` or `/sys`, written afresh.
    pub(super) fn described_path(&mut self, path: &Path) -> Result<PathBuf, Errno> {
        let name = |part| if let Component::Normal(name) = part { name.to_str() } else { None };
        let names: Vec<&str> = path.components().skip(1).map(name).collect::<Option<_>>().ok_or(ENOENT)?;
        let entry = self.describe(&names).ok_or(ENOENT)?;
        let root = self.files.described.take().map_or_else(tempfile::tempdir, Ok)?;
        let path = self.files.described.insert(root).path().join(names.join("/"));
        fs::create_dir_all(path.parent().ok_or(ENOENT)?)?;
        match entry {
            Entry::File(bytes) => {
                // Whoever has the old one open keeps it whole.
                let _ = fs::remove_file(&path);
                fs::write(&path, bytes)?;
            }
            Entry::Folder(names) => {
                fs::create_dir_all(&path)?;
                // Threads that have exited since the last listing.
                for old in
                    fs::read_dir(&path)?.flatten().filter(|old| !names.iter().any(|name| old.file_name() == **name))
                {
                    let _ = fs::remove_dir(old.path());
                }
                names.iter().try_for_each(|name| fs::create_dir_all(path.join(name)))?;
            }
        }
        Ok(path)
    }
}
