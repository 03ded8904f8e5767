//! Tests of the post-link passes. They run what the passes write, and compare it with the input.
//!
//! The generated tests try a few seeds each; [`fuzz`] says how to make a campaign of them.

#[path = "../support/mod.rs"]
mod support;

mod behaviours;
mod binaryen;
mod dynamic;
mod fuzz;
mod node;
mod operators;
mod oracle;
mod passes;
mod programs;
mod signals;
mod spec;
mod symbols;

/// Tests that need nothing, named after their functions.
macro_rules! plain_trials {
    ($group:literal, $($test:ident,)*) => {
        vec![$($crate::support::trial(concat!($group, "::", stringify!($test)), Some(()), |(), _| $test())),*]
    };
}
use plain_trials;

fn main() -> anyhow::Result<std::process::ExitCode> {
    let groups = [
        fuzz::trials(),
        programs::trials()?,
        spec::trials(),
        signals::trials(),
        operators::trials(),
        dynamic::trials(),
        symbols::trials(),
        binaryen::trials(),
        behaviours::trials(),
    ];
    Ok(support::run_trials(groups.into_iter().flatten().collect()))
}
