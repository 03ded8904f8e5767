//! The `lind-run` command.

mod wasi;

fn main() -> std::process::ExitCode {
    lind_cc::cli::run::main(wasi::run)
}
