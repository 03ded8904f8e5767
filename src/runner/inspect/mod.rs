//! Tells where a stopped thread of `lind-boot` is, in the program's terms.

mod backtrace;
mod machine_code;
mod panic;
mod process;
mod profile;
mod sources;
#[cfg(target_arch = "x86_64")]
pub mod stack_limit;
mod trap;

pub use panic::Panic;
pub use process::Process;
pub use profile::Profile;
pub use trap::Trap;
