//! Debian's BusyBox, which is stripped and was not written with sim in mind, must give QEMU's output.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::tools::{Arch, Target, output_of, toolchains};

pub const COMMANDS: [&[&str]; 6] = [
    &["sha256sum"],
    &["sort", "-k2,2n", "-k1,1r"],
    &["awk", "{ sum += $2 / 7; seen[substr($1, 1, 1)]++ } END { printf \"%.6f %d %s\\n\", sum, seen[\"q\"], NR }"],
    &["gzip", "-9"],
    &["sed", "-E", "s/([a-m]+)([n-z]+) ([0-9])/\\3\\2\\1/; /x.*7/d"],
    &[
        "sh",
        "-c",
        "while read -r word number; do sum=$((sum + number)); [ $sum -gt 9000000 ] && exit 3; echo $sum; done",
    ],
];

pub fn lines_of_words_and_numbers(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |_| {
        let word: String = (0..random.usize(3..12)).map(|_| random.lowercase()).collect();
        format!("{word} {}\n", random.u32(..100_000))
    };
    (0..count).map(line).collect()
}

pub fn path(arch: Arch) -> PathBuf {
    toolchains().join(format!("{arch}-busybox/usr/bin/busybox"))
}

pub fn check(sim: &Path, arch: Arch) -> Result<()> {
    let (busybox, target) = (path(arch), Target::usual(arch));
    let input = lines_of_words_and_numbers(2000);
    for arguments in COMMANDS {
        let expected = output_of(target.qemu(&busybox).args(arguments), input.as_bytes())?;
        let found = output_of(target.sim(sim, &busybox).arg("--").args(arguments), input.as_bytes())?;
        ensure!(!expected.stdout.is_empty(), "{} prints nothing under QEMU", arguments[0]);
        ensure!(
            (found.status, found.stdout) == (expected.status, expected.stdout),
            "{} differs from QEMU\n{}",
            arguments[0],
            String::from_utf8_lossy(&found.stderr)
        );
    }
    Ok(())
}
