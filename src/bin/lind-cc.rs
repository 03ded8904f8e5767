//! The `lind-cc` command.

fn main() -> std::process::ExitCode {
    lind_cc::cli::cc::main()
}
