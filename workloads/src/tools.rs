//! The cross compilers, QEMU and sim, as commands.

use std::fmt;
use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use isa::a64::{self, A64};
use isa::riscv::{self, Riscv};
use isa::{Isa, Lengths};

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub fn toolchains() -> PathBuf {
    let default = || std::env::home_dir().unwrap_or_default().join(".cache/sim-toolchains");
    std::env::var_os("TOOLCHAINS").map_or_else(default, PathBuf::from)
}

/// A cross compiler or QEMU.
pub fn tool(name: &str) -> PathBuf {
    toolchains().join("bin").join(name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Arch {
    A64,
    Rv,
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Arch::A64 { "a64" } else { "rv" })
    }
}

/// An architecture with its vector lengths in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub arch: Arch,
    pub lengths: Lengths,
}

impl Target {
    pub const fn new(arch: Arch, vector_bits: usize, streaming_bits: usize) -> Target {
        Target { arch, lengths: Lengths { vector: vector_bits / 8, streaming: streaming_bits / 8 } }
    }

    pub const fn usual(arch: Arch) -> Target {
        Target::new(arch, 256, 512)
    }

    pub fn isa(self) -> Isa {
        match self.arch {
            Arch::A64 => {
                Isa::A64(A64 { lengths: self.lengths, features: a64::Features::ALL, fa64: false, clock_hz: 1 })
            }
            Arch::Rv => {
                Isa::Riscv(Riscv { vlenb: self.lengths.vector, features: riscv::Features::ALL, agnostic_ones: false })
            }
        }
    }

    pub fn qemu(self, elf: &Path) -> Command {
        let Lengths { vector, streaming } = self.lengths;
        let cpu = match self.arch {
            Arch::A64 => {
                format!("max,sme_fa64=off,sve-default-vector-length={vector},sme-default-vector-length={streaming}")
            }
            Arch::Rv => format!("rva23u64,zfh=true,zvfh=true,zifencei=true,vlen={}", 8 * vector),
        };
        let mut command = Command::new(tool(&format!("qemu-{}", self.arch)));
        command.env_clear().args(["-cpu", &cpu]).arg(elf);
        command
    }

    pub fn sysroot(self) -> PathBuf {
        toolchains().join(match self.arch {
            Arch::A64 => "gcc/aarch64-conda-linux-gnu/sysroot",
            Arch::Rv => "rv-runtime/usr/riscv64-linux-gnu",
        })
    }

    pub fn sim(self, sim: &Path, elf: &Path) -> Command {
        self.sim_doing("run", sim, elf)
    }

    pub fn sim_doing(self, verb: &str, sim: &Path, elf: &Path) -> Command {
        let (vector, streaming) = ((8 * self.lengths.vector).to_string(), (8 * self.lengths.streaming).to_string());
        let lengths: &[&str] = match self.arch {
            Arch::A64 => &["--vl", &vector, "--svl", &streaming],
            Arch::Rv => &["--vlen", &vector],
        };
        let (mut command, sysroot) = (Command::new(sim), self.sysroot());
        command.env_clear().arg(verb).args(lengths).arg(elf);
        if sysroot.is_dir() {
            command.arg("--sysroot").arg(sysroot);
        }
        command
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.arch, 8 * self.lengths.vector)?;
        if self.arch == Arch::A64 { write!(f, "-{}", 8 * self.lengths.streaming) } else { Ok(()) }
    }
}

/// A source file and one of the compilers that its first lines name.
pub struct Source {
    pub path: PathBuf,
    pub compiler: String,
    text: String,
}

impl Source {
    /// Every source of a folder, once for each of its compilers.
    pub fn all_in(name: &str) -> Result<Vec<Source>> {
        let mut paths = std::fs::read_dir(folder(name))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.sort();
        let mut sources = Vec::new();
        for path in paths {
            let file = Source { text: std::fs::read_to_string(&path)?, path, compiler: String::new() };
            let for_compiler =
                |compiler: &str| Source { path: file.path.clone(), compiler: compiler.into(), text: file.text.clone() };
            sources.extend(file.directives("compilers").flat_map(str::split_whitespace).map(for_compiler));
        }
        Ok(sources)
    }

    /// The rest of each line that starts with `// name: `.
    pub fn directives(&self, name: &str) -> impl Iterator<Item = &str> {
        self.text.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn arch(&self) -> Arch {
        if self.compiler.starts_with("a64") { Arch::A64 } else { Arch::Rv }
    }

    pub fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn name(&self) -> String {
        format!("{}.{}", self.stem(), self.compiler)
    }

    pub fn compile(&self, elf: &Path, extra: &[&str]) -> Result<()> {
        let march = match self.arch() {
            Arch::A64 => "-march=armv9-a+sme2+sme-f64f64+sme-i16i64+i8mm+bf16",
            Arch::Rv => "-march=rv64gcv_zba_zbb_zbs_zfh_zvfh",
        };
        let (toolchains, arch) = (toolchains().display().to_string(), self.arch().to_string());
        let filled_in = |flag: &str| flag.replace("{toolchains}", &toolchains).replace("{arch}", &arch);
        let flags: Vec<String> = self.directives("flags").flat_map(str::split_whitespace).map(filled_in).collect();
        let mut command = Command::new(tool(&self.compiler));
        // clang 22 loses the return address of a leaf that commits a lazy save, unless the leaf has a frame.
        command.current_dir(folder("")).args(["-O2", "-g", "-Wall", "-Wextra", "-Werror", march]);
        command.args(
            ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"].iter().filter(|_| self.arch() == Arch::A64),
        );
        command.args((!flags.iter().any(|flag| flag.ends_with("pie"))).then_some("-static"));
        command.arg(self.path.strip_prefix(folder(""))?).args(extra).args(flags).arg("-o").arg(elf);
        succeed(&mut command).with_context(|| format!("{} does not compile", self.name()))?;
        Ok(())
    }
}

pub fn output_of(command: &mut Command, input: &[u8]) -> Result<Output> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    let program = command.get_program().display().to_string();
    command.stdin(file).output().with_context(|| format!("cannot run {program}; see workloads/install-toolchains"))
}

/// The standard output of a command that must succeed.
pub fn succeed_on(command: &mut Command, input: &str) -> Result<String> {
    let output = output_of(command, input.as_bytes())?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    Ok(String::from_utf8(output.stdout)?)
}

pub fn succeed(command: &mut Command) -> Result<String> {
    succeed_on(command, "")
}

/// What must be the same under sim and QEMU: standard output and the status that a shell would show.
pub fn behaviour(output: &Output) -> (String, Option<i32>) {
    (
        String::from_utf8_lossy(&output.stdout).into_owned(),
        output.status.code().or(output.status.signal().map(|signal| 128 + signal)),
    )
}
