//! The `lind-opt` command.

fn main() -> std::process::ExitCode {
    lind_cc::cli::opt::main()
}
