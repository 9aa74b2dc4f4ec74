//! Drives the real `sim tui` in tmux.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::prebuilt;
use crate::tools::{Arch, succeed};

const PATIENCE: Duration = Duration::from_secs(30);

/// A server of our own, with one shell in it.
struct Tmux {
    socket: PathBuf,
}

impl Tmux {
    fn tell(&self, arguments: &[&str]) -> Result<String> {
        succeed(Command::new("tmux").args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket).args(arguments))
    }

    /// Presses keys, by tmux's names for them, and waits for the screen to show a text.
    fn press(&self, keys: &[&str], expected: &str) -> Result<()> {
        self.tell(&[&["send-keys"], keys].concat())?;
        let start = Instant::now();
        loop {
            match self.tell(&["capture-pane", "-p"])? {
                screen if screen.contains(expected) => return Ok(()),
                screen if start.elapsed() > PATIENCE => bail!("after {keys:?}, `{expected}` is not on:\n{screen}"),
                _ => std::thread::sleep(Duration::from_millis(30)),
            }
        }
    }

    /// Starts `sim tui`. The shell then says how it ended, and whether the terminal's settings are as before.
    fn start(&self, arguments: &str, expected: &str) -> Result<()> {
        let tui = format!(r#"sh -c 'echo $$ >pid; exec "$SIM" tui {arguments}'"#);
        let line =
            format!(r#"clear; was=$(stty -g); {tui}; status=$?; [ "$was" = "$(stty -g)" ] && echo ended=$status"#);
        self.press(&[&line, "Enter"], expected)
    }

    fn expect_end(&self, keys: &[&str], status: u8) -> Result<()> {
        self.press(keys, &format!("ended={status}"))?;
        let modes = self.tell(&["display-message", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"])?;
        ensure!(modes.trim() == "0 0 1", "the terminal was not restored: {modes}");
        Ok(())
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        let _ = self.tell(&["kill-server"]);
    }
}

pub fn run(sim: &Path, scratch: &Path) -> Result<()> {
    for (name, stem) in [("gemm", "sme_gemm"), ("mishaps", "mishaps")] {
        std::fs::copy(prebuilt::path(stem, Arch::A64), scratch.join(name))?;
    }
    let tmux = Tmux { socket: scratch.join("tmux") };
    let (folder, sim) = (scratch.to_string_lossy(), format!("SIM={}", sim.display()));
    tmux.tell(&["new-session", "-d", "-x", "80", "-y", "24", "-c", &folder, "-e", &sim, "sh"])?;

    tmux.start("gemm --json saved.json", "Calls cost")?;
    tmux.press(&["2", "/", "weight", "Enter"], "kernel -> weight at")?;
    tmux.press(&["Enter"], "call and return for weight")?;
    tmux.press(&["8"], "12791")?;
    // A click on the fourth tab.
    tmux.press(&["-l", "\x1b[<0;34;1M\x1b[<0;34;1m"], "zoom out")?;
    tmux.tell(&["resize-window", "-x", "120", "-y", "30"])?;
    tmux.press(&["6"], &"─".repeat(90))?;
    tmux.press(&["?"], "switch between two runs")?;
    tmux.expect_end(&["q"], 0)?;

    tmux.start("saved.json gemm --svl 256", "vector lengths differ")?;
    succeed(Command::new("sh").current_dir(scratch).args(["-c", "kill $(cat pid)"]))?;
    tmux.expect_end(&[], 0)?;

    tmux.start("mishaps -- loop", "now in main")?;
    tmux.press(&["s"], "stopped early")?;
    tmux.expect_end(&["C-c"], 0)?;

    tmux.start("gemm --cpu no-such-cpu", "error:")?;
    tmux.expect_end(&[], 125)?;
    println!("the TUI works in tmux, and restores the terminal");
    Ok(())
}
