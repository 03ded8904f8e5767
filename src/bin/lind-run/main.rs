//! The `lind-run` command.

#[cfg(feature = "wasi")]
mod wasi;

#[cfg(not(feature = "wasi"))]
mod wasi {
    pub fn run(launch: &lind_cc::cli::run::WasiLaunch) -> anyhow::Result<u8> {
        anyhow::bail!(
            "{} is for WASI, and this lind-run was built for Lind alone; run scripts/setup without LIND_WASM_ROOT",
            launch.program.display()
        )
    }
}

fn main() -> std::process::ExitCode {
    lind_cc::cli::run::main(wasi::run)
}
