//! Runs the commands that the manual shows, each page in a folder of its own.
//!
//! A block of code whose first line is a comment with a file name is saved as that file.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::prebuilt;
use crate::tools::{Arch, folder, succeed, toolchains};

/// How a block of commands starts. Those of `cargo` and `workloads` are run by `.ci/run` itself.
const PROGRAMS: [&str; 5] = ["sim ", "a64-", "rv-", "cmake ", "sed "];
/// The files that the pages take for granted.
const GIVEN: &str = "cp kernel.elf naive.elf; cp kernel.elf inlined.elf; cp kernel.elf leaf.elf
    cp workloads/cmake/* .
    sim run --json report.json kernel.elf
    sim run --json reports/ kernel.elf
    for name in main branch shard-1 shard-2; do cp report.json $name.json; done";

enum Block {
    File { name: String, text: String },
    Commands(String),
}

fn blocks(page: &str) -> Vec<Block> {
    let (mut events, mut blocks) = (Parser::new(page), Vec::new());
    while let Some(event) = events.next() {
        let Event::Start(Tag::CodeBlock(kind)) = event else { continue };
        let lines = events.by_ref().map_while(|event| if let Event::Text(text) = event { Some(text) } else { None });
        let text: String = lines.map(|line| line.into_string()).collect();
        let comment = text.lines().next().and_then(|line| line.strip_prefix("// ").or(line.strip_prefix("# ")));
        let is_synopsis = text.contains("[OPTIONS]");
        if let Some(name) = comment.filter(|name| kind != CodeBlockKind::Indented && !name.contains(' ')) {
            blocks.push(Block::File { name: name.to_owned(), text });
        } else if PROGRAMS.iter().any(|program| text.starts_with(program)) && !is_synopsis {
            blocks.push(Block::Commands(text));
        }
    }
    blocks
}

/// The TUI gets a terminal and a `q`, and sim stands in for the chip.
fn as_tested(line: &str) -> String {
    if line.starts_with("sim tui ") {
        format!("(sleep 2; printf q) | script -qec 'stty cols 80 rows 24; {line}' /dev/null")
    } else if line.starts_with("cc ") {
        // Each timing gets 20 microseconds, since the default would take minutes.
        line.replace("cc ", "a64-clang -static ").replace("./probes", "sim run --cpu apple-m4 probes 20")
    } else {
        line.to_owned()
    }
}

fn run_page(sim: &Path, page: &Path) -> Result<usize> {
    let scratch = tempfile::tempdir()?;
    symlink(folder(""), scratch.path().join("workloads"))?;
    symlink(prebuilt::path("sme_gemm", Arch::A64), scratch.path().join("kernel.elf"))?;
    symlink(prebuilt::path("rvv_filter", Arch::Rv), scratch.path().join("filter.elf"))?;
    let ours = [sim.with_file_name(""), toolchains().join("bin")];
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&path)))?;
    let shell = |script: &str| {
        let mut command = Command::new("bash");
        command.args(["-ec", script]).current_dir(&scratch).env("PATH", &path).env("HOME", scratch.path());
        succeed(command.env("TOOLCHAINS", toolchains()).env("TERM", "xterm")).map(drop)
    };
    shell(GIVEN)?;
    let mut count = 0;
    for block in blocks(&std::fs::read_to_string(page)?) {
        match block {
            Block::File { name, text } => std::fs::write(scratch.path().join(name), text)?,
            Block::Commands(text) => {
                text.lines().try_for_each(|line| shell(&as_tested(line)))?;
                count += text.lines().count();
            }
        }
    }
    Ok(count)
}

pub fn run(sim: &Path) -> Result<()> {
    let mut pages = vec![folder("../README.md")];
    for entry in std::fs::read_dir(folder("../docs"))? {
        pages.extend(Some(entry?.path()).filter(|path| path.extension().is_some_and(|extension| extension == "md")));
    }
    let counts = pages.iter().map(|page| run_page(sim, page).with_context(|| page.display().to_string()));
    println!("the {} commands of the manual work", counts.sum::<Result<usize>>()?);
    Ok(())
}
