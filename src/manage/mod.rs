//! The jobs of `lind-toolchain`.

pub mod build_cxx;
pub mod debian;
pub mod deploy;
pub mod doctor;
pub mod install;
pub mod precompile;
pub mod shell;
