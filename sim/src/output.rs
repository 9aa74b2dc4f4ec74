//! Where the command line's results go: the report file and the progress line.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use reports::Report;
use tempfile::NamedTempFile;

/// A report is written beside its destination and then renamed, so a failure never harms an older one.
pub struct ReportFile {
    path: PathBuf,
    /// A pipe or a device, such as `/dev/stdout`, which is written to and must not be replaced.
    is_stream: bool,
}

impl ReportFile {
    /// Fails now for a path that could not be written after the run.
    pub fn prepare(path: &Path) -> Result<ReportFile> {
        let prepare = || {
            ensure!(!path.is_dir() && path.file_name().is_some(), "it is a folder");
            let is_stream = path.exists() && !path.is_file();
            let file = ReportFile {
                path: if path.is_file() { path.canonicalize()? } else { std::path::absolute(path)? },
                is_stream,
            };
            if !is_stream {
                file.temporary()?;
            }
            Ok(file)
        };
        prepare().with_context(|| format!("cannot write {}", path.display()))
    }

    fn temporary(&self) -> Result<NamedTempFile> {
        let folder = self.path.parent().filter(|folder| folder.is_dir()).context("its folder does not exist")?;
        Ok(tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?)
    }

    pub fn write(self, report: &Report) -> Result<()> {
        self.write_with(|writer| report.write_json(writer))
    }

    pub fn write_with(self, contents: impl Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut writer = BufWriter::new(file);
            contents(&mut writer).and_then(|()| writer.flush())
        };
        let write = || -> Result<()> {
            if self.is_stream {
                return Ok(fill(&File::options().append(true).open(&self.path)?)?);
            }
            let temporary = self.temporary()?;
            fill(temporary.as_file())?;
            temporary.persist(&self.path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Appears on a terminal once a run has passed a second.
pub struct ProgressLine {
    due: Instant,
    bar: ProgressBar,
}

impl ProgressLine {
    pub fn new() -> ProgressLine {
        let style = ProgressStyle::with_template("{elapsed:>4} {wide_msg}").expect("the template is valid");
        ProgressLine { due: Instant::now() + Duration::from_secs(1), bar: ProgressBar::no_length().with_style(style) }
    }

    pub fn update(&mut self, progress: &sim::Progress) {
        if !self.bar.is_hidden() && Instant::now() >= self.due {
            self.due = Instant::now() + Duration::from_millis(200);
            self.bar.set_message(format!(
                "{} cycles, in {}",
                HumanCount(progress.cycles()),
                reports::printable(&progress.function())
            ));
        }
    }
}
