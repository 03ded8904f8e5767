//! Tells where a stopped thread of `lind-boot` is, in the program's terms.

mod machine_code;
mod process;
mod profile;
mod sources;
mod trap;

pub use process::Process;
pub use profile::Profile;
pub use trap::Trap;
