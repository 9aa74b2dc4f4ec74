//! Where the command line's results go: files, standard output and the progress line.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use reports::Report;
use sha2::{Digest, Sha256};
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

    /// The same, for a command whose result must not take the place of what it reads.
    pub fn prepare_apart_from<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<ReportFile> {
        let is_input = path.is_file() && inputs.into_iter().any(|input| is_same_file(path, input));
        ensure!(!is_input, "cannot write {}: it is also an input", path.display());
        ReportFile::prepare(path)
    }

    fn temporary(&self) -> Result<NamedTempFile> {
        let folder = self.path.parent().filter(|folder| folder.is_dir()).context("its folder does not exist")?;
        Ok(tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?)
    }

    pub fn write(self, report: &Report) -> Result<()> {
        self.write_with(|writer| report.write_json(writer))
    }

    pub fn write_with(self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let write = || -> Result<()> {
            if self.is_stream {
                return Ok(fill(&mut File::options().append(true).open(&self.path)?, contents)?);
            }
            let mut temporary = self.temporary()?;
            fill(temporary.as_file_mut(), contents)?;
            temporary.persist(&self.path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

pub fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(first).is_some_and(|first| Some(first) == identity(second))
}

fn fill(destination: &mut dyn Write, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::new(destination);
    contents(&mut writer).and_then(|()| writer.flush())
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    match fill(&mut io::stdout().lock(), contents) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// In a folder, each program and list of arguments has a report of its own, so the tests of a suite can share one.
pub fn report_path(path: &Path, program: &Path, arguments: &[OsString]) -> Result<PathBuf> {
    if !path.is_dir() && !path.as_os_str().as_bytes().ends_with(b"/") {
        return Ok(path.to_owned());
    }
    std::fs::create_dir_all(path).with_context(|| format!("cannot make the folder {}", path.display()))?;
    // The folder of the program counts too: tests in different folders often share a name.
    let words = [program.as_os_str()].into_iter().chain(arguments.iter().map(OsString::as_os_str));
    let digest = words.fold(Sha256::new(), |digest, word| digest.chain_update(word.as_bytes()).chain_update([0]));
    let mut name = program.file_name().unwrap_or_default().to_owned();
    name.push(format!("-{:x}.json", base16ct::HexDisplay(&digest.finalize()[..6])));
    Ok(path.join(name))
}

/// Appears on a terminal once a run has passed a second, and gives way to what the guest prints.
pub struct ProgressLine {
    start: Instant,
    due: Instant,
    state: Arc<Mutex<LineState>>,
}

#[derive(Default)]
struct LineState {
    shown: Option<ProgressBar>,
    /// The guest has begun a line and not ended it.
    is_taken: bool,
}

impl ProgressLine {
    pub fn new() -> ProgressLine {
        let start = Instant::now();
        ProgressLine { start, due: start + Duration::from_secs(1), state: Arc::default() }
    }

    /// The same streams, with the line taken away before each write to them.
    pub fn making_way_for(&self, streams: sim::Streams) -> sim::Streams {
        let state = self.state.clone();
        streams.watched_by(Arc::new(move |bytes| {
            if let (Ok(mut state), Some(&last)) = (state.lock(), bytes.last()) {
                *state = LineState { shown: None, is_taken: last != b'\n' };
            }
        }))
    }

    pub fn update(&mut self, progress: &sim::Progress) {
        if Instant::now() < self.due {
            return;
        }
        self.due = Instant::now() + Duration::from_millis(200);
        let Some(mut state) = self.state.lock().ok().filter(|state| !state.is_taken) else { return };
        let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
        let bar = state.shown.get_or_insert_with(|| ProgressBar::no_length().with_style(style));
        let (seconds, function) = (self.start.elapsed().as_secs(), reports::printable(&progress.function()));
        bar.set_message(format!("{seconds:>3}s {} cycles, in {function}", HumanCount(progress.cycles())));
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.shown = None;
        }
    }
}
