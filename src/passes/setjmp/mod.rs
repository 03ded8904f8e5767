//! Corrects the ways in which LLVM's `setjmp` differs from the native one.

pub mod bypass;
pub mod landing;
pub mod stack;
pub mod table;
