//! `lind-toolchain deb`: builds sources in the order of their dependencies, and reports on each.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use super::dependencies::{Dependencies, Sorter};
use super::job::{Job, Outcome};
use super::order::{self, Queue};
use super::repository::Repository;
use super::runtime_package;
use super::source::Source;
use crate::toolchain::{Settings, Toolchain};

/// There is no installer, and no second ABI.
const PROFILES: [&str; 3] = ["cross", "noudeb", "nobiarch"];
/// These leave out bindings, which would need their language's runtime for wasm32 first.
const PROFILES_WITHOUT_BINDINGS: [&str; 10] =
    ["nocil", "nogir", "nogolang", "noguile", "nojava", "nolua", "noocaml", "noperl", "nopython", "noruby"];

const NEEDED_PROGRAMS: [(&str, &str); 3] =
    [("dpkg-buildpackage", "dpkg-dev"), ("apt-get", "apt"), ("fakeroot", "fakeroot")];

#[derive(Debug, clap::Args)]
pub struct BuildOptions {
    /// Keep the repository and the logs here; the default is the folder that holds the first source
    #[arg(long, value_name = "DIR")]
    repository: Option<PathBuf>,
    /// Build this many sources at once
    #[arg(short, long, default_value = "1")]
    jobs: NonZero<usize>,
    /// Build the bindings for Python, Ruby, Guile and other languages too
    #[arg(long)]
    bindings: bool,
    /// Let gcc, cc and strip work for wasm32 too, for rules that call them by those names
    #[arg(long)]
    plain_names: bool,
    /// Unpacked source packages, as from `apt-get source`
    #[arg(required = true, value_name = "SOURCE_DIR")]
    sources: Vec<PathBuf>,
}

pub fn build_all(settings: Settings, options: &BuildOptions) -> Result<()> {
    let sources = read_sources(&options.sources)?;
    for (program, package) in NEEDED_PROGRAMS {
        ensure!(which::which(program).is_ok(), "cannot find {program}; install Debian's package {package}");
    }
    let toolchain = Toolchain::find(settings)?;
    let repository = Repository::open(options.repository.as_deref().unwrap_or(sources[0].parent()))?;
    runtime_package::add_to(&repository)?;

    let profiles = profiles(options);
    let earlier = repository.packages()?;
    let known = sources.iter().flat_map(|source| &source.binaries).chain(&earlier);
    let sorter = Sorter::new(&profiles, known.collect())?;
    let dependencies: Vec<Result<Dependencies>> = sources.iter().map(|source| sorter.sort(source)).collect();

    let predecessors = dependencies.iter().map(|needs| predecessors(&sources, needs.as_ref().ok()));
    let queue = Queue::new(predecessors.collect());
    let outcomes: Vec<OnceLock<(Result<Outcome>, u64)>> = sources.iter().map(|_| OnceLock::new()).collect();
    let started = AtomicUsize::new(0);
    let work = || {
        while let Some(number) = queue.take() {
            let (source, start) = (&sources[number], Instant::now());
            let place =
                format!("[{}/{}] {}", started.fetch_add(1, Ordering::SeqCst) + 1, sources.len(), source.name);
            eprintln!("{place}: building");
            let job = Job {
                source,
                repository: &repository,
                toolchain: &toolchain,
                profiles: &profiles,
                has_plain_names: options.plain_names,
            };
            let outcome = job.run(&dependencies[number]);
            eprintln!("{place}: {}", verdict(&outcome));
            _ = outcomes[number].set((outcome, start.elapsed().as_secs()));
            queue.finish(number);
        }
    };
    std::thread::scope(|scope| {
        (0..options.jobs.get().min(sources.len())).for_each(|_| _ = scope.spawn(work))
    });

    let outcomes: Vec<_> = outcomes.into_iter().filter_map(OnceLock::into_inner).collect();
    print_table(&sources, &outcomes, &repository);
    match outcomes.iter().filter(|(outcome, _)| outcome.is_err()).count() {
        0 => Ok(()),
        failures => bail!("{failures} of {} sources failed", sources.len()),
    }
}

fn read_sources(dirs: &[PathBuf]) -> Result<Vec<Source>> {
    let sources: Vec<Source> = dirs.iter().map(|dir| Source::read(dir)).collect::<Result<_>>()?;
    let mut names = HashSet::new();
    for source in &sources {
        ensure!(names.insert(&source.name), "two of the folders have the source {}", source.name);
    }
    Ok(sources)
}

fn profiles(options: &BuildOptions) -> Vec<String> {
    let mut profiles = PROFILES.map(String::from).to_vec();
    if !options.bindings {
        profiles.extend(PROFILES_WITHOUT_BINDINGS.map(String::from));
    }
    let words = |name| {
        std::env::var(name).unwrap_or_default().split_whitespace().map(String::from).collect::<Vec<_>>()
    };
    profiles.extend(words("DEB_BUILD_PROFILES"));
    // What only the tests need is then no dependency.
    profiles.extend(words("DEB_BUILD_OPTIONS").into_iter().filter(|option| option == "nocheck"));
    profiles.sort();
    profiles.dedup();
    profiles
}

fn predecessors(sources: &[Source], needs: Option<&Dependencies>) -> BTreeSet<usize> {
    let numbered = sources.iter().enumerate();
    let packages =
        numbered.flat_map(|(number, source)| source.binaries.iter().map(move |package| (number, package)));
    let relations = needs.map_or(&[][..], |needs| &needs.wasm32);
    order::reachable(relations, packages).into_iter().map(|(number, _)| number).collect()
}

fn verdict(outcome: &Result<Outcome>) -> &'static str {
    match outcome {
        Ok(Outcome { is_new: true, .. }) => "built",
        Ok(_) => "up to date",
        Err(_) => "FAILED",
    }
}

fn print_table(sources: &[Source], outcomes: &[(Result<Outcome>, u64)], repository: &Repository) {
    let width = sources.iter().map(|source| source.name.len()).fold("Source".len(), usize::max);
    println!("{:width$}  {:10}  {:>6}  Packages, or the cause", "Source", "Result", "Time");
    for (source, (outcome, seconds)) in sources.iter().zip(outcomes) {
        let detail = match outcome {
            Ok(outcome) => outcome.packages.join(" "),
            Err(error) => format!("{error:#}; see {}", repository.record(&source.name, "log").display()),
        };
        println!("{:width$}  {:10}  {seconds:>4} s  {detail}", source.name, verdict(outcome));
    }
}
