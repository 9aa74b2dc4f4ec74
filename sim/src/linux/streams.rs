//! Where the guest's standard streams lead, and the digest of what it prints.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};

/// By default the guest has the standard streams of this process.
#[derive(Clone, Default)]
pub struct Streams {
    pub(super) input: Input,
    /// Takes standard output and standard error.
    pub(super) output: Option<Arc<File>>,
    pub(super) watcher: Option<Watcher>,
    pub(super) copier: Option<Watcher>,
}

pub type Watcher = Arc<dyn Fn(&[u8]) + Send + Sync>;

impl fmt::Debug for Streams {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Streams").field("output", &self.output).finish_non_exhaustive()
    }
}

#[derive(Clone, Default)]
pub(super) enum Input {
    #[default]
    Inherited,
    Empty,
    Shared(Arc<SharedInput>),
}

impl Streams {
    /// For runs that go side by side. Each run with a clone of these reads the whole of this process's standard
    /// input, and what it prints is dropped. Its report still has the digest.
    pub fn side_by_side() -> io::Result<Streams> {
        let output = File::options().write(true).open("/dev/null")?;
        Ok(Streams { input: Input::Shared(Arc::default()), output: Some(Arc::new(output)), ..Streams::default() })
    }

    /// Sends standard output and standard error to a file or a pipe.
    pub fn writing_to(self, output: impl Into<OwnedFd>) -> Streams {
        Streams { output: Some(Arc::new(output.into().into())), ..self }
    }

    /// `watcher` sees the bytes of each write to standard output or standard error, just before it is made, if
    /// that stream is a terminal or a pipe.
    pub fn watched_by(self, watcher: Watcher) -> Streams {
        Streams { watcher: Some(watcher), ..self }
    }

    /// `copier` sees all that has been written to standard output, wherever that leads.
    pub fn copied_to(self, copier: Watcher) -> Streams {
        Streams { copier: Some(copier), ..self }
    }

    /// For a caller that needs the keyboard itself.
    pub fn without_input(self) -> Streams {
        Streams { input: Input::Empty, ..self }
    }
}

pub(super) fn inherit(stream: impl AsFd) -> io::Result<Arc<File>> {
    Ok(Arc::new(stream.as_fd().try_clone_to_owned()?.into()))
}

/// Input that several runs read. It is taken only as far as one of them asks, since it may never end.
#[derive(Default)]
pub(super) struct SharedInput(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    bytes: Vec<u8>,
    has_ended: bool,
}

impl SharedInput {
    fn taken(&self) -> MutexGuard<'_, Taken> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads at `position`. If no run has come that far, takes more from `source`, unless that would have to wait.
    pub fn read(
        &self,
        mut source: &File,
        would_block: impl FnOnce() -> bool,
        position: usize,
        buffer: &mut [u8],
    ) -> io::Result<Option<usize>> {
        let mut taken = self.taken();
        if position == taken.bytes.len() && !taken.has_ended && !buffer.is_empty() {
            if would_block() {
                return Ok(None);
            }
            let length = source.read(buffer)?;
            taken.bytes.extend(&buffer[..length]);
            taken.has_ended = length == 0;
        }
        (&taken.bytes[position..]).read(buffer).map(Some)
    }
}

/// What the guest has written to standard output so far.
#[derive(Clone, Default)]
pub struct Printed {
    bytes: u64,
    digest: Sha256,
    pub(super) copier: Option<Watcher>,
}

impl Printed {
    pub(super) fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.digest.update(bytes);
        self.copier.iter().for_each(|copier| copier(bytes));
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn sha256(&self) -> String {
        base16ct::lower::encode_string(&self.digest.clone().finalize())
    }
}
