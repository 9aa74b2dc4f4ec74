//! Linux's error numbers.

use std::{fmt, io};

use rustix::io::Errno as Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub u64);

/// What a system call answers.
pub type Answer = Result<u64, Errno>;

pub const EPERM: Errno = Errno(1);
pub const ENOENT: Errno = Errno(2);
pub const ESRCH: Errno = Errno(3);
pub const EINTR: Errno = Errno(4);
pub const EIO: Errno = Errno(5);
pub const EBADF: Errno = Errno(9);
pub const ECHILD: Errno = Errno(10);
pub const EAGAIN: Errno = Errno(11);
pub const ENOMEM: Errno = Errno(12);
pub const EACCES: Errno = Errno(13);
pub const EFAULT: Errno = Errno(14);
pub const EEXIST: Errno = Errno(17);
pub const ENODEV: Errno = Errno(19);
pub const ENOTDIR: Errno = Errno(20);
pub const EINVAL: Errno = Errno(22);
pub const EMFILE: Errno = Errno(24);
pub const ENOTTY: Errno = Errno(25);
pub const ETXTBSY: Errno = Errno(26);
pub const ESPIPE: Errno = Errno(29);
pub const EPIPE: Errno = Errno(32);
pub const ERANGE: Errno = Errno(34);
pub const ENAMETOOLONG: Errno = Errno(36);
pub const ENOSYS: Errno = Errno(38);
pub const EOPNOTSUPP: Errno = Errno(95);
pub const ETIMEDOUT: Errno = Errno(110);

/// The errors that a host's files give under other numbers than Linux's, as macOS does.
const RENUMBERED: [(Host, Errno); 9] = [
    (Host::AGAIN, EAGAIN),
    (Host::NAMETOOLONG, ENAMETOOLONG),
    (Host::NOSYS, ENOSYS),
    (Host::NOTEMPTY, Errno(39)),
    (Host::LOOP, Errno(40)),
    (Host::OVERFLOW, Errno(75)),
    (Host::NOTSUP, EOPNOTSUPP),
    (Host::STALE, Errno(116)),
    (Host::DQUOT, Errno(122)),
];

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let renumbered = RENUMBERED.iter().find(|(_, guest)| guest == self);
        io::Error::from_raw_os_error(renumbered.map_or(self.0 as i32, |(host, _)| host.raw_os_error())).fmt(f)
    }
}

impl From<isa::Fault> for Errno {
    fn from(_: isa::Fault) -> Errno {
        EFAULT
    }
}

impl From<Host> for Errno {
    fn from(error: Host) -> Errno {
        RENUMBERED
            .iter()
            .find(|(host, _)| *host == error)
            .map_or(Errno(error.raw_os_error() as u64), |&(_, guest)| guest)
    }
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Errno {
        Host::from_io_error(&error).map_or(EIO, Errno::from)
    }
}

pub fn require(condition: bool, otherwise: Errno) -> Result<(), Errno> {
    condition.ok_or(otherwise)
}

/// The value for the result register.
pub fn encode(answer: Answer) -> u64 {
    answer.unwrap_or_else(|Errno(number)| number.wrapping_neg())
}
