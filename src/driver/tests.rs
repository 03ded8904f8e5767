//! Tests of the flag tables and of the parsers, which are fuzzed too.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::flags::{Form, Rule, compiler, linker, recognize};
use super::invocation::Invocation;
use super::link::Request;
use super::link::linker_script::LinkerScript;
use super::link::version_script::VersionScript;
use super::response_file;
use crate::system::process::Command;
use crate::toolchain::demangle;

fn words(line: &str) -> Vec<OsString> {
    line.split_whitespace().map(Into::into).collect()
}

fn invocation(line: &str) -> Invocation {
    Invocation::parse(words(line)).unwrap()
}

fn request(line: &str) -> Request {
    Request::parse(invocation(line).link_words).unwrap()
}

/// Each way to write a flag of this form, with the value `x` if it takes one.
fn ways_to_write(form: Form, spelling: &str) -> Vec<String> {
    let separators: &[&str] = match form {
        Form::Alone => return vec![spelling.into()],
        Form::Joined => &[""],
        Form::Separate => &[" "],
        Form::JoinedAndSeparate => &[" ", "y "],
        Form::JoinedOrSeparate => &["", " "],
        Form::EqualsOrSeparate => &["=", " "],
    };
    separators.iter().map(|separator| format!("{spelling}{separator}x")).collect()
}

fn assert_every_rule_is_reached<M: Copy + PartialEq + std::fmt::Debug>(table: &'static [Rule<M>]) {
    for &(form, meaning, spellings) in table {
        let named = spellings.split_whitespace().filter(|&spelling| spelling != "-");
        for line in named.flat_map(|spelling| ways_to_write(form, spelling)) {
            let mut rest = words(&line).into_iter();
            let word = rest.next().unwrap();
            let flag = recognize(table, &word, word.as_encoded_bytes(), &mut rest).unwrap().unwrap();
            assert_eq!(flag.meaning, meaning, "an earlier rule takes `{line}`");
            assert_eq!(rest.next(), None, "`{line}` leaves its value behind");
            assert!(form == Form::Alone || flag.value == "x", "`{line}` has the value {:?}", flag.value);
        }
    }
}

#[test]
fn no_rule_hides_another() {
    assert_every_rule_is_reached(compiler::TABLE);
    assert_every_rule_is_reached(linker::TABLE);
    assert_every_rule_is_reached(linker::KEYWORDS);
}

#[test]
fn a_linker_option_means_the_same_in_every_spelling() {
    let expected = request("-Wl,-soname,libx.so.1");
    assert_eq!(expected.soname, Some("libx.so.1".into()));
    for line in [
        "-Wl,--soname=libx.so.1",
        "-Wl,-soname -Wl,libx.so.1",
        "-Xlinker --soname -Xlinker libx.so.1",
        "-Wl,-h,libx.so.1",
        "-Wl,-hlibx.so.1",
        "-Wl,-stats,-soname,libx.so.1,--hash-style,gnu",
    ] {
        assert_eq!(request(line), expected, "{line}");
    }
}

#[test]
fn dropped_flags_leave_nothing_behind() {
    let line = "-Wl,-z,relro,-znow,--sort-common=descending,--icf,all,-z,max-page-size=4096,-(,-) -fuse-ld=gold \
                -fstack-clash-protection -fcf-protection=full -mtune=generic -target wasm32-wasi -fno-PIE -no-pie";
    assert_eq!(request(line), Request::default());
    assert_eq!(invocation(line).compile_flags, words(""));
}

#[test]
fn unknown_flags_go_to_the_tools() {
    assert_eq!(request("-Wl,--novel,-z,novel,--omagic").passed, words("--novel -z novel --omagic"));
    let unknown = invocation("-fnovel -msse2");
    assert_eq!(unknown.compile_flags, words("-fnovel -msse2"));
    assert!(unknown.has_unchecked_flags);
}

#[test]
fn values_are_not_taken_for_files() {
    let parsed = invocation("-include a.h -MF b.c -MT c.o -Xclang d.c -x c e -x none f.o -o g.c");
    assert_eq!(parsed.sources.iter().map(|source| &source.path).collect::<Vec<_>>(), ["e"]);
    assert_eq!(parsed.link_inputs, words("f.o"));
    assert!(Invocation::parse(words("a.c -o")).is_err());
}

#[test]
fn a_long_spelling_means_what_the_short_one_does() {
    for (long, short) in [
        ("--dependencies --write-dependencies", "-M -MD"),
        ("--user-dependencies --write-user-dependencies", "-MM -MMD"),
        ("--compile --assemble --preprocess --optimize=3", "-c -S -E -O3"),
        ("--no-standard-libraries", "-nostdlib"),
        ("--for-linker -x --for-linker=-S", "-Wl,-x,-S"),
        ("-c -- a.c -b.c", "-c a.c ./-b.c"),
    ] {
        assert_eq!(invocation(long), invocation(short), "{long}");
    }
    assert_eq!(request("--library-directory a --library-directory=b"), request("-La -Lb"));
    assert_eq!(request("--no-undefined"), request("-Wl,-z,defs"));
    assert_eq!(request("--force-link f"), request("-Wl,--undefined=f"));
}

#[test]
fn state_applies_to_the_inputs_after_it() {
    let inputs = request("-la -Wl,--push-state,-Bstatic,--whole-archive -lb -Wl,--pop-state -lc").inputs;
    let states: Vec<_> = inputs.iter().map(|(_, state)| (state.static_only, state.whole_archive)).collect();
    assert_eq!(states, [(false, false), (true, true), (false, false)]);
    assert!(Request::parse(words("--pop-state")).is_err());
}

#[test]
fn response_files_quote_as_gccs_do() {
    let split = response_file::split(br#"a\ b "c 'd" 'e"f' '' #g h"i j"k"#);
    assert_eq!(split, ["a b", "c 'd", "e\"f", "", "#g", "hi jk"]);
}

#[test]
fn the_most_specific_pattern_decides() {
    let mut script = VersionScript::default();
    let text = r#"V1 { global: api_*; extern "C++" { ns::*; "f(int)"; }; local: api_secret; *; };
                  /* later */ V2 { added; } V1;"#;
    script.add_script(text).unwrap();
    for symbol in ["api_open", "_ZN2ns1gEv", "_Z1fi", "added"] {
        assert_eq!(script.is_global(symbol), Some(true), "{symbol}");
    }
    for symbol in ["api_secret", "_Z1fd", "other"] {
        assert_eq!(script.is_global(symbol), Some(false), "{symbol}");
    }
}

#[test]
fn special_names_are_spelled_as_gnu_ld_does() {
    for (symbol, name) in [
        ("_ZTVN1n1AE", "vtable for n::A"),
        ("_ZTV1XIiE", "vtable for X<int>"),
        ("_ZTTN1n1VE", "VTT for n::V"),
        ("_ZTIN1n1AE", "typeinfo for n::A"),
        ("_ZThn16_NK1n1D1fEmPKc", "non-virtual thunk to n::D::f(unsigned long, char const*) const"),
        ("_ZTv0_n24_N1n1VD0Ev", "virtual thunk to n::V::~V()"),
        ("_ZTch0_v0_n16_N1n1D1cEv", "covariant return thunk to n::D::c()"),
        ("_ZGVZN1n1sEvE1x", "guard variable for n::s()::x"),
        ("_ZThnot_mangled", "_ZThnot_mangled"),
    ] {
        assert_eq!(demangle(symbol), name);
    }
}

const FUZZ_RUNS: u64 = 20_000;

/// A few of `pieces` in a row, now and then with any byte between them.
fn random_text(random: &mut fastrand::Rng, pieces: &[&str], most: usize) -> Vec<u8> {
    let mut text = Vec::new();
    for _ in 0..random.usize(..=most) {
        text.extend(pieces[random.usize(..pieces.len())].as_bytes());
        text.extend((random.u8(..10) == 0).then(|| random.u8(1..)));
    }
    text
}

#[test]
fn random_arguments_parse_or_fail_and_none_is_invented() {
    let tables = compiler::TABLE.iter().map(|rule| rule.2).chain(linker::TABLE.iter().map(|rule| rule.2));
    let mut pieces: Vec<&str> = tables.flat_map(str::split_whitespace).collect();
    pieces.extend(["-Wl,", "-Xlinker", ",", "=", "-", "a.c", "b.o"].repeat(40));
    let mut accepted = 0;
    for seed in 0..FUZZ_RUNS {
        let mut random = fastrand::Rng::with_seed(seed);
        let args: Vec<_> = (0..6).map(|_| OsString::from_vec(random_text(&mut random, &pieces, 2))).collect();
        let Ok(parsed) = Invocation::parse(args.clone()) else { continue };
        let given: HashSet<OsString> = args.into_iter().chain(words("-flto -flto=thin")).collect();
        let is_respelled = |flag: &OsString| {
            compiler::TABLE.iter().any(|rule| {
                matches!(rule.1, compiler::Meaning::Alias(short) if flag.as_encoded_bytes().starts_with(short.as_bytes()))
            })
        };
        assert!(
            parsed.compile_flags.iter().all(|flag| given.contains(flag) || is_respelled(flag)),
            "seed {seed}"
        );
        assert!(parsed.sources.iter().all(|source| parsed.link_words[source.link_position] == source.path));
        accepted += u64::from(Request::parse(parsed.link_words).is_ok());
    }
    assert!(accepted > FUZZ_RUNS / 2, "only {accepted} were accepted");
}

#[test]
fn random_response_files_survive_being_written_again() {
    for seed in 0..FUZZ_RUNS {
        let pieces = ["a", " ", "\r\n", "\\", "\"", "'", "$", "#", "é"];
        let args = response_file::split(&random_text(&mut fastrand::Rng::with_seed(seed), &pieces, 20));
        let written = Command { program: Vec::new(), args };
        assert_eq!(response_file::split(&written.line()), written.args, "seed {seed}");
    }
}

#[test]
fn random_version_scripts_parse_or_fail() {
    let pieces = [
        "{",
        "}",
        ";",
        "a;",
        "*;",
        "global:",
        "local:",
        "extern \"C++\" {",
        "::",
        "[",
        "]",
        "\"",
        "/*",
        "*/",
        "#",
        "\n",
        "é",
    ];
    let mut decided = 0;
    for seed in 0..FUZZ_RUNS {
        let inside = random_text(&mut fastrand::Rng::with_seed(seed), &pieces, 6);
        let (mut script, text) =
            (VersionScript::default(), format!("{{ {} }};", String::from_utf8_lossy(&inside)));
        if script.add_script(&text).is_ok() && script.is_global("a").is_some() {
            assert!(text.contains(['a', '*', '?', '[']), "seed {seed}");
            decided += 1;
        }
    }
    assert!(decided > FUZZ_RUNS / 50, "only {decided} said anything");
}

#[test]
fn random_linker_scripts_parse_or_fail() {
    let pieces = ["a ", "-lb,", "AS_NEEDED(", "GROUP(", "(", ")", "\"", "/*", "*/", "#", "\n", "é"];
    let mut with_inputs = 0;
    for seed in 0..FUZZ_RUNS {
        let inside = random_text(&mut fastrand::Rng::with_seed(seed), &pieces, 6);
        let script = LinkerScript::parse(&[b"INPUT(", &*inside, b")"].concat());
        with_inputs += u64::from(script.is_ok_and(|script| !script.inputs.is_empty()));
    }
    assert!(with_inputs > FUZZ_RUNS / 50, "only {with_inputs} named an input");
}
