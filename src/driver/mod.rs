//! The compiler driver: from a command line to a [`Plan`], and running it.

mod checking_runtimes;
mod compile;
mod conventions;
mod cxx_runtime;
mod flags;
mod input_file;
mod invocation;
mod language;
mod link;
mod lto;
mod own_options;
mod queries;
mod response_file;
mod staged;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub(crate) use cxx_runtime::CxxRuntime;
pub(crate) use invocation::Invocation;
pub use own_options::OwnOptions;

use crate::Report;
use crate::system::files;
use crate::toolchain::{Settings, Toolchain, cxx};
use compile::Compile;
use conventions::Job;
use link::{Link, Request};

/// What an invocation comes down to.
enum Plan {
    Print(OsString),
    Run { compiles: Vec<Job>, link: Option<Box<Link>> },
}

/// Runs the compiler with `args`, which lack the program's name.
pub fn run(settings: Settings, args: Vec<OsString>) -> Result<()> {
    let invocation = parse(&settings, args)?;
    execute(settings, invocation)
}

/// Reads `args`, after the flags of the settings.
pub(crate) fn parse(settings: &Settings, args: Vec<OsString>) -> Result<Invocation> {
    Invocation::parse(response_file::expand(settings.flags.iter().cloned().chain(args))?)
}

pub(crate) fn execute(mut settings: Settings, invocation: Invocation) -> Result<()> {
    let mut report = Report::default();
    settings.sysroot = invocation.sysroot.clone().or(settings.sysroot);
    let toolchain = Toolchain::find(settings)?;

    let links =
        !invocation.stops_before_link && !invocation.has_only_headers() && !invocation.link_words.is_empty();
    let scratch = links.then(files::scratch).transpose()?;
    let (compiles, link) = match plan(&toolchain, &invocation, scratch.as_ref().map(tempfile::TempDir::path))?
    {
        Plan::Print(text) => return Ok(std::io::stdout().write_all(&[text.as_bytes(), b"\n"].concat())?),
        Plan::Run { compiles, link } => (compiles, link),
    };
    if invocation.dry_run {
        let linker = link.map(|link| link.command(&toolchain, &invocation)).transpose()?;
        let commands = compiles.iter().flat_map(Job::commands).chain(linker);
        let lines = commands.flat_map(|command| command.line());
        return Ok(std::io::stderr().write_all(&lines.collect::<Vec<u8>>())?);
    }
    report.timings.end_phase("plan");

    let Some(link) = link else {
        return match &compiles[..] {
            [Job::Usual(Compile::Direct(only))] => only.exec(),
            _ => run_all(&compiles),
        };
    };
    let linked = run_all(&compiles).and_then(|()| {
        report.timings.end_phase("clang");
        link.run(&toolchain, &invocation, &mut report)
    });
    // make must not take an earlier output for the result of this link.
    if linked.is_err() && link.output.is_file() {
        let _ = std::fs::remove_file(&link.output);
    }
    linked?;
    report.print("lind-cc", invocation.own.time, invocation.own.size_report);
    Ok(())
}

/// Runs as `cpp [INPUT [OUTPUT]]`, which takes any file for C and defaults to standard input.
pub fn preprocess(settings: Settings, args: Vec<OsString>) -> Result<()> {
    let mut args = [["-E", "-xc"].map(OsString::from).to_vec(), response_file::expand(args)?].concat();
    match &Invocation::parse(args.clone())?.sources[..] {
        [] => args.push("-".into()),
        [_, output] => {
            let position =
                args.iter().rposition(|arg| *arg == output.path).expect("it came from the arguments");
            args.insert(position, "-o".into());
        }
        _ => {}
    }
    run(settings, args)
}

/// Carries out a link of our own, which has no command line and no sources.
fn link_only(toolchain: &Toolchain, invocation: &Invocation, request: Request) -> Result<()> {
    let scratch = files::scratch()?;
    Link::new(toolchain, invocation, request, scratch.path())?.run(
        toolchain,
        invocation,
        &mut Report::default(),
    )
}

/// Like clang, goes on to the other sources after one fails.
fn run_all(compiles: &[Job]) -> Result<()> {
    compiles.iter().map(Job::run).fold(Ok(()), Result::and)
}

/// `scratch` is a folder for intermediate files, and is given if the invocation links.
fn plan(toolchain: &Toolchain, invocation: &Invocation, scratch: Option<&Path>) -> Result<Plan> {
    if invocation.has_flag(|flag| flag == b"--version") {
        return Ok(Plan::Print(queries::version(toolchain)?.into()));
    }
    if let Some((query, name)) = &invocation.query {
        return Ok(Plan::Print(queries::answer(toolchain, *query, name)?));
    }
    if let Some(output) = &invocation.output {
        check_inputs_survive(invocation, output)?;
    }
    let needs_cxx_headers = !invocation.no_cxx_headers && !invocation.no_system_headers;
    if needs_cxx_headers && invocation.sources.iter().any(|source| invocation.is_cxx(source)) {
        cxx::headers(toolchain).context(cxx::NOT_BUILT)?;
    }
    let is_about_clang = invocation.has_flag(|flag| matches!(flag, b"--help" | b"-dumpversion"));
    match scratch {
        Some(scratch) if !is_about_clang => plan_link(toolchain, invocation, scratch),
        _ => plan_compiles(toolchain, invocation),
    }
}

fn check_inputs_survive(invocation: &Invocation, output: &Path) -> Result<()> {
    let mut inputs = invocation.sources.iter().map(|source| &source.path).chain(&invocation.link_inputs);
    inputs.try_for_each(|input| files::check_is_not_output(input, output))
}

fn plan_compiles(toolchain: &Toolchain, invocation: &Invocation) -> Result<Plan> {
    let output = invocation.output.as_deref();
    if invocation.sources.len() > 1 && output.is_some() {
        bail!("cannot specify -o when generating multiple output files");
    }
    let mut compiles = Vec::new();
    for (index, source) in invocation.sources.iter().enumerate() {
        let invocation = &checking_runtimes::with_coverage_files(invocation, source, false)?;
        let translate = |invocation: &Invocation| {
            compile::translate(toolchain, invocation, &invocation.sources[index], output, &[])
        };
        compiles.push(Job::plan(toolchain, invocation, index, translate)?);
    }
    if compiles.is_empty() {
        // Clang has the answer to whatever this is, or the complaint.
        let mut clang = compile::clang(toolchain, invocation, invocation.is_cxx_driver);
        if invocation.stops_before_link {
            clang
                .args(&invocation.link_inputs)
                .args(output.iter().flat_map(|output| ["-o".as_ref(), output.as_os_str()]));
        }
        compiles.push(Job::Usual(Compile::Direct(clang)));
    }
    Ok(Plan::Run { compiles, link: None })
}

fn plan_link(toolchain: &Toolchain, invocation: &Invocation, scratch: &Path) -> Result<Plan> {
    let mut words = invocation.link_words.clone();
    let mut compiles = Vec::new();
    for (index, source) in invocation.sources.iter().enumerate() {
        let invocation = &checking_runtimes::with_coverage_files(invocation, source, true)?;
        let translate = |invocation: &Invocation| compile::for_link(toolchain, invocation, index, scratch);
        compiles.push(Job::plan(toolchain, invocation, index, |invocation| translate(invocation).0)?);
        words[source.link_position] = translate(invocation).1.into();
    }
    words.retain(|word| !checking_runtimes::is_named_by(word));
    let mut request = Request::parse(response_file::expand(words)?)?;
    let default_output = || invocation.output.clone().unwrap_or("a.out".into());
    check_inputs_survive(invocation, request.output.get_or_insert_with(default_output))?;
    if request.wants_help {
        return Ok(Plan::Print(queries::linker_help(toolchain)?.into()));
    }
    if request.wants_version && (request.stops_after_version || request.inputs.is_empty()) {
        return Ok(Plan::Print(queries::linker_version(toolchain)?.into()));
    }
    if request.inputs.is_empty() {
        return plan_compiles(toolchain, invocation);
    }
    for archive in checking_runtimes::wanted_by(toolchain, invocation)? {
        request.inputs.push((link::Input::File(archive), link::Position::default()));
    }
    if compiles.is_empty() && (invocation.has_unchecked_flags || invocation.verbose) {
        compiles.push(Job::Usual(Compile::Direct(compile::check_flags(toolchain, invocation))));
    }
    Ok(Plan::Run { compiles, link: Some(Box::new(Link::new(toolchain, invocation, request, scratch)?)) })
}
