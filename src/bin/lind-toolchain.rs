//! The `lind-toolchain` command.

fn main() -> std::process::ExitCode {
    lind_cc::cli::toolchain::main()
}
