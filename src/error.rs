//! The one error type of the post-link passes.

/// Why a module could not be processed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is not a well-formed, valid module, or needs a feature that is not supported.
    #[error("invalid or unsupported WebAssembly: {0}")]
    Invalid(wasmparser::BinaryReaderError),
    /// The input is valid, but the request cannot be carried out correctly.
    #[error("{0}")]
    Unsupported(String),
    /// One of the above, within a function.
    #[error("in function `{name}`: {cause}")]
    Function {
        /// The function's name, or its index if it has none.
        name: String,
        /// What went wrong there.
        cause: Box<Error>,
    },
}

impl From<wasm_encoder::reencode::Error> for Error {
    fn from(error: wasm_encoder::reencode::Error) -> Self {
        match error {
            wasm_encoder::reencode::Error::ParseError(error) => Self::Invalid(error),
            other => Self::Unsupported(other.to_string()),
        }
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns early with an [`Error::Unsupported`].
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error::Error::Unsupported(format!($($message)*)))
    };
}
pub(crate) use refuse;

impl From<wasmparser::BinaryReaderError> for Error {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Self::Invalid(error)
    }
}
