//! The project's guest programs, and the commands that build them, hold sim against QEMU and LLVM, and time it.

pub mod accuracy;
pub mod advice;
pub mod bench;
pub mod coverage;
pub mod crosscheck;
pub mod differential;
pub mod false_errors;
pub mod forms;
pub mod manual;
pub mod prebuilt;
pub mod reporting;
pub mod tools;
