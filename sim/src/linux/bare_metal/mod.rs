//! The host of a bare-metal program. It serves semihosting and HTIF with the files and clocks of the process.

mod htif;
mod semihosting;

use reports::StopKind;

use super::waits::CALL_BYTES;
use super::{Ending, Process};
use crate::program::Request;

impl Process {
    /// Serves the instruction that the engine has stopped after, unless it is a system call for Linux.
    pub(super) fn serve_board(&mut self) -> Result<bool, Ending> {
        let (Some(board), address) = (&self.engine.program.board, self.engine.address()) else { return Ok(false) };
        match board.request_before(address) {
            Some(Request::Semihosting) => self.semihosting_call()?,
            Some(Request::Mail) => self.serve_mailbox()?,
            Some(Request::ReturnFromTrap) => self.engine.resume_interrupted(board.leave_trap())?,
            Some(Request::Halt) => {
                self.serve_mailbox()?;
                let reason = "the program has halted without exiting: no interrupt will come";
                return Err(Ending::failed(StopKind::Deadlock, reason));
            }
            None => match board.enter_trap(address - CALL_BYTES) {
                Some(handler) => self.engine.interrupt(handler)?,
                None => return Ok(false),
            },
        }
        Ok(true)
    }
}
