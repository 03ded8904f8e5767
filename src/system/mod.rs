//! Files, child processes and threads, handled so that a failure leaves nothing behind.

pub mod files;
pub mod interrupt;
pub mod namespaces;
pub mod process;
pub mod threads;
