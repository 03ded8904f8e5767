//! The files of a program, and the commands that build it with either compiler.

use crate::program::{Module, Program};
use crate::sources;

/// Without `-fPIC`, gcc's executable would have copies of its libraries' variables. The rest keeps C++
/// from needing its runtime, which the mock host lacks.
pub const COMMON_FLAGS: &str = "-w -fPIC -I.. -fno-exceptions -fno-threadsafe-statics -nostdinc++";

/// Commands run in a folder below that of the files. Their words are separated by spaces, and the first
/// is `cc` or `ar`.
#[derive(Default)]
pub struct Recipe {
    pub files: Vec<(String, String)>,
    pub commands: Vec<String>,
}

impl Recipe {
    /// `runtime` names the objects that every executable has.
    pub fn of(program: &Program, runtime: &str) -> Self {
        let mut recipe = Self::default();
        let inputs: Vec<String> =
            (0..program.modules.len()).map(|module| recipe.add_inputs(program, module)).collect();
        let link = |module: usize| {
            let output = match module {
                0 => format!("{runtime} -o main"),
                _ => format!("-shared -Wl,-soname,lib{module}.so -o lib{module}.so"),
            };
            format!("cc {COMMON_FLAGS} {} {output} -L. -Wl,-rpath,$ORIGIN", inputs[module])
        };
        let mut exists = vec![false; program.modules.len()];
        for (number, module) in program.modules.iter().enumerate().rev() {
            // A cycle starts from a library that is linked with no others.
            for &(library, _) in &module.libraries {
                if !std::mem::replace(&mut exists[library], true) {
                    recipe.commands.push(link(library));
                }
            }
            recipe.commands.push(format!("{} {}", link(number), libraries(number, module)));
            exists[number] = true;
        }
        recipe
    }

    /// Adds a module's files and builds its archive. Returns the sources and flags to link it from.
    fn add_inputs(&mut self, program: &Program, number: usize) -> String {
        let module = &program.modules[number];
        let (mut words, mut members) = (Vec::new(), Vec::new());
        for (place, unit) in module.units().enumerate() {
            let stem = format!("unit{number}_{place}");
            let file = format!("{stem}.{}", if unit.is_cxx { "cpp" } else { "c" });
            if place < module.objects.len() {
                words.push(format!("../{file}"));
            } else {
                self.commands.push(format!("cc {COMMON_FLAGS} -c ../{file}"));
                members.push(format!("{stem}.o"));
            }
            self.files.push((file, sources::source(program, number, place, unit)));
        }
        if !members.is_empty() {
            self.commands.push(format!("ar rc archive{number}.a {}", members.join(" ")));
        }
        if !module.local.is_empty() {
            let names: String = module.local.iter().map(|symbol| format!(" {symbol};")).collect();
            self.files.push((format!("versions{number}"), format!("{{ local:{names} }};\n")));
            words.push(format!("-Wl,--version-script=../versions{number}"));
        }
        words.extend(module.flags.iter().map(|&flag| flag.to_owned()));
        words.join(" ")
    }
}

fn libraries(number: usize, module: &Module) -> String {
    let word = |&(library, as_needed): &(usize, bool)| {
        format!("-Wl,--{}as-needed -l{library}", if as_needed { "" } else { "no-" })
    };
    let mut words: Vec<String> = module.libraries.iter().map(word).collect();
    if !module.members.is_empty() {
        words.insert(module.archive_place, format!("archive{number}.a"));
    }
    words.join(" ")
}
