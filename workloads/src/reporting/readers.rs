//! Gives each export to a real reader, and holds what that understood against the report.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use reports::Report;

use crate::tools::succeed;

/// A name that would be markup in a page, and a reference in a Callgrind file.
const AWKWARD_NAME: &str = "(7) <img src=x>&amp;\"'</style>";

struct Exports<'a> {
    sim: &'a Path,
    path: &'a Path,
    report: Report,
}

impl Exports<'_> {
    fn export(&self, format: &str) -> Result<PathBuf> {
        let file = self.path.with_extension(format);
        succeed(Command::new(self.sim).args(["report", "--format", format, "-o"]).arg(&file).arg(self.path))?;
        Ok(file)
    }

    fn callgrind(&self) -> Result<()> {
        let mut annotate = Command::new("callgrind_annotate");
        annotate.args(["--inclusive=yes", "--show=cycles", "--show-percs=no", "--threshold=100", "--auto=no"]);
        let listing = succeed(annotate.arg(self.export("callgrind")?))?;
        let cycles_of = |name: &str| -> Option<u64> {
            listing.lines().find(|line| line.ends_with(name))?.split_whitespace().next()?.replace(',', "").parse().ok()
        };
        ensure!(cycles_of("PROGRAM TOTALS") == Some(self.report.totals.cycles), "the total is wrong:\n{listing}");
        // The report's figure comes from the clock, and the reader's from adding the call tree up.
        for name in ["kernel", "monitor", AWKWARD_NAME] {
            let site = self.report.call_sites.iter().find(|site| site.callee == name).context("no such site")?;
            let read = cycles_of(&format!(":{name}")).with_context(|| format!("{name} is missing:\n{listing}"))?;
            ensure!(read.abs_diff(site.inclusive_cycles) < 8, "{name} has {read} cycles:\n{listing}");
        }
        Ok(())
    }

    fn html(&self) -> Result<()> {
        let mut browser = Command::new("chromium");
        // Its sandbox cannot start in a container, and the page is our own.
        browser.args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]);
        browser.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]);
        browser.arg(format!("--user-data-dir={}", self.path.with_extension("chromium").display()));
        let document = succeed(browser.arg(self.export("html")?))?;
        let sites = document.matches("<details class=\"site\"").count();
        ensure!(sites == self.report.call_sites.len(), "the page has {sites} sites");
        ensure!(document.contains("(7) &lt;img src=x&gt;&amp;amp;\"'&lt;/style&gt;</code>"), "the name is not text");
        ensure!(document.contains("<svg") && document.contains("class=\"flame"), "a chart is missing");
        Ok(())
    }

    fn junit(&self) -> Result<()> {
        let (budget, junit) = (self.path.with_extension("toml"), self.path.with_extension("xml"));
        std::fs::write(&budget, "[[budget]]\nbeneath = 'kernel'\nmode_switches = 0\nvector_reconfigs = 0")?;
        let mut gate = Command::new(self.sim);
        gate.arg("gate").arg(self.path).arg("--budget").arg(budget).arg("--junit").arg(&junit).output()?;
        let ask = |path: &str| succeed(Command::new("xmllint").args(["--xpath", path]).arg(&junit));
        ensure!(ask("concat(count(//testcase), ' ', count(//failure))")?.trim() == "3 1", "wrong numbers of cases");
        ensure!(ask("string(//failure)")?.contains(AWKWARD_NAME), "the name is not text");
        Ok(())
    }
}

pub fn run(sim: &Path, example: &Path) -> Result<()> {
    let renamed = std::fs::read_to_string(example)?.replace("\"weight\"", &serde_json::to_string(AWKWARD_NAME)?);
    std::fs::write(example, renamed)?;
    let exports = Exports { sim, path: example, report: Report::open(example)? };
    exports.callgrind().context("callgrind_annotate")?;
    exports.html().context("Chromium")?;
    exports.junit().context("xmllint")?;
    println!("callgrind_annotate, Chromium and xmllint read the exports rightly");
    Ok(())
}
