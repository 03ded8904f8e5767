//! Makes up a program from a seed. Few names are shared among all modules, so that they collide.
//!
//! It does not work out what the program should do: gcc's build tells that. It only keeps most
//! programs linkable, and stays away from what we do differently on purpose.

use fastrand::Rng;

use crate::program::{
    Binding, Finalizer, Kind, Mention, Module, Program, Step, Symbol, Task, Unit, Usage, Visibility,
};

struct Generator {
    random: Rng,
    symbols: Vec<Symbol>,
    modules: Vec<Module>,
    has_cxx: bool,
    /// Like C++ and destructors, protected symbols make a source slow to compile.
    has_protected: bool,
    /// Whether it may have undefined and duplicate symbols.
    is_careless: bool,
}

pub fn program(seed: u64) -> Program {
    let mut random = Rng::with_seed(seed);
    let counts = [
        (Kind::Function, 4),
        (Kind::Data, 3),
        (Kind::ThreadLocal, random.u8(..3)),
        (Kind::Pointer, 2),
        (Kind::ThreadLocalPointer, random.u8(..4) / 3),
    ];
    let symbols =
        counts.into_iter().flat_map(|(kind, count)| (0..count).map(move |number| Symbol { kind, number }));
    let mut generator = Generator {
        symbols: symbols.collect(),
        modules: (0..=random.usize(2..=5)).map(|_| Module::default()).collect(),
        has_cxx: random.u8(..3) == 0,
        has_protected: random.u8(..5) == 0,
        is_careless: random.u8(..3) == 0,
        random,
    };
    let parts = [
        Generator::add_libraries,
        Generator::add_objects,
        Generator::add_flags,
        Generator::add_declarations,
        Generator::add_archive,
        Generator::add_uses,
    ];
    for add in parts {
        (0..generator.modules.len()).for_each(|module| add(&mut generator, module));
    }
    let mut tasks = [Task::Child, Task::Thread, Task::Main];
    generator.random.shuffle(&mut tasks);
    let phases = [Task::Main].into_iter().chain(tasks).map(|task| (task, generator.steps())).collect();
    Program { modules: generator.modules, phases }
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn some_symbols(&mut self, percent: u8) -> Vec<Symbol> {
        self.symbols.clone().into_iter().filter(|_| self.chance(percent)).collect()
    }

    fn any_symbol(&mut self) -> Symbol {
        self.symbols[self.random.usize(..self.symbols.len())]
    }

    fn any_library(&mut self) -> usize {
        self.random.usize(1..self.modules.len())
    }

    /// All that a module needs, directly or not.
    fn family(&self, module: usize) -> Vec<usize> {
        let mut family = vec![module];
        let mut done = 0;
        while let Some(&member) = family.get(done) {
            for &(library, _) in &self.modules[member].libraries {
                if !family.contains(&library) {
                    family.push(library);
                }
            }
            done += 1;
        }
        family
    }

    /// A library with a lower number makes a cycle likely. Those that nothing needs are plugins.
    fn add_libraries(&mut self, module: usize) {
        let mut libraries = Vec::new();
        for other in (1..self.modules.len()).filter(|&other| other != module) {
            if self.chance(if other > module { 35 } else { 5 }) {
                libraries.push((other, self.chance(30)));
            }
        }
        self.random.shuffle(&mut libraries);
        self.modules[module].libraries = libraries;
    }

    fn definition(&mut self, is_cxx: bool) -> Mention {
        use Visibility::{Default, Hidden, Protected};
        let unusual = if self.has_protected { Protected } else { Default };
        let plain = self.pick(&[Binding::Strong, Binding::Strong, Binding::Weak]);
        Mention {
            is_definition: true,
            binding: if is_cxx && self.chance(50) { Binding::Inline } else { plain },
            visibility: self.pick(&[Default, Default, Default, Default, Default, Hidden, unusual]),
            usage: Usage::None,
            target: None,
        }
    }

    /// A unit whose definitions can be linked with the module's others, unless we are careless.
    fn unit(&mut self, module: usize, symbols: Vec<Symbol>) -> Unit {
        let mut unit = Unit { is_cxx: self.has_cxx && self.chance(60), ..Unit::default() };
        for symbol in symbols {
            let (mut new, may_clash) = (self.definition(unit.is_cxx), self.is_careless && self.chance(10));
            // ld.so looks such a variable up all the same, which keeps its plugin from being closed.
            if symbol.kind.is_thread_local()
                && (new.binding, new.visibility) == (Binding::Inline, Visibility::Protected)
            {
                new.visibility = Visibility::Default;
            }
            let fits = |other: &Mention| match (other.binding, new.binding) {
                // Anything else breaks C++'s rule of one definition, and compilers differ on what follows.
                (Binding::Inline, _) | (_, Binding::Inline) => {
                    other.binding == new.binding && other.visibility == new.visibility
                }
                (Binding::Strong, Binding::Strong) => may_clash,
                _ => true,
            };
            if self.modules[module].units().filter_map(|other| other.definition(symbol)).all(fits) {
                unit.symbols.insert(symbol, new);
            }
        }
        let finalizers =
            [(Finalizer::Destructor, 25), (Finalizer::Atexit, 50), (Finalizer::StaticObject, 50)];
        for (finalizer, percent) in finalizers {
            if self.chance(percent) && (unit.is_cxx || finalizer != Finalizer::StaticObject) {
                unit.finalizers.push(finalizer);
            }
        }
        unit
    }

    fn add_objects(&mut self, module: usize) {
        for _ in 0..if self.chance(20) { 2 } else { 1 } {
            let symbols = self.some_symbols(if module == 0 { 25 } else { 40 });
            let unit = self.unit(module, symbols);
            self.modules[module].objects.push(unit);
        }
    }

    fn add_flags(&mut self, module: usize) {
        let mut flags = vec![self.pick(&["-O0", "-O0", "-O0", "-O1", "-O1", "-O2"])];
        let choices: &[_] = match module {
            0 => &[("-rdynamic", 40), ("-Wl,--allow-shlib-undefined", 15)],
            _ if self.is_careless => &[("-Wl,-Bsymbolic", 12), ("-Wl,--no-undefined", 10)],
            _ => &[("-Wl,-Bsymbolic", 12), ("-Wl,-Bsymbolic-functions", 8)],
        };
        flags.extend(choices.iter().filter(|(_, percent)| self.chance(*percent)).map(|(flag, _)| flag));
        self.modules[module].flags = flags;
        if self.chance(if module == 0 { 5 } else { 20 }) {
            self.modules[module].local = self.some_symbols(35);
        }
    }

    fn add_declarations(&mut self, module: usize) {
        for unit in 0..self.modules[module].objects.len() {
            for symbol in self.some_symbols(55) {
                if let Some(declaration) = self.declaration(module, symbol) {
                    self.modules[module].objects[unit].symbols.entry(symbol).or_insert(declaration);
                }
            }
        }
    }

    fn declaration(&mut self, module: usize, symbol: Symbol) -> Option<Mention> {
        let exports = |other: usize| self.modules[other].exports(symbol);
        let own = &self.modules[module];
        let is_own = own.defines(symbol);
        let is_near = is_own || own.libraries.iter().any(|&(library, _)| exports(library));
        let is_likely = module != 0 && (exports(0) || self.family(0).into_iter().any(exports));
        let is_anywhere = (0..self.modules.len()).any(exports);
        let percent_strong = match () {
            () if is_near => 85,
            () if is_likely => 35,
            () if self.is_careless => 4 + 20 * u8::from(is_anywhere && module != 0),
            () => 0,
        };
        let binding = if self.chance(percent_strong) { Binding::Strong } else { Binding::Weak };
        let is_hidden = is_own && self.chance(10);
        // A thread-local variable that is missing has no address to test, even on Linux.
        (binding == Binding::Strong || !symbol.kind.is_thread_local()).then_some(Mention {
            is_definition: false,
            binding,
            visibility: if is_hidden { Visibility::Hidden } else { Visibility::Default },
            usage: Usage::None,
            target: None,
        })
    }

    /// GNU ld searches an archive only for what is undefined by then, and we for later needs too. So
    /// the members need nothing, and have nothing that a library requires of which ld learns later.
    fn add_archive(&mut self, module: usize) {
        if !self.chance(25) {
            return;
        }
        let libraries = self.modules[module].libraries.clone();
        let place = self.random.usize(..=libraries.len());
        self.modules[module].archive_place = place;
        let mut later = self.family(module).split_off(1);
        later.retain(|&other| !libraries[..place].contains(&(other, false)));
        for _ in 0..self.random.usize(1..=2) {
            let mut symbols = self.some_symbols(25);
            symbols.retain(|&symbol| later.iter().all(|&other| !self.modules[other].requires(symbol)));
            let member = self.unit(module, symbols);
            self.modules[module].members.push(member);
        }
    }

    /// Each declaration is used, since we report only the undefined symbols of live code.
    fn add_uses(&mut self, module: usize) {
        use Usage::{Address, EarlyValue, Value, ValueAndAddress};
        let mut objects = std::mem::take(&mut self.modules[module].objects);
        for unit in &mut objects {
            let targets: Vec<Symbol> =
                unit.symbols.keys().copied().filter(|s| s.kind <= Kind::Data).collect();
            for (symbol, mention) in &mut unit.symbols {
                if !mention.is_definition || self.chance(80) {
                    mention.usage = self.pick(&[Value, Value, Value, EarlyValue, Address, ValueAndAddress]);
                }
                if mention.is_definition && symbol.kind.is_pointer() {
                    mention.target = self.random.choice(&targets).copied();
                }
            }
            for _ in 0..self.random.usize(..4) {
                unit.lookups.push((self.pick(&["DEFAULT", "NEXT"]), self.any_symbol()));
            }
            if self.chance(4) {
                unit.opens = Some((self.any_library(), self.mode()));
            }
        }
        self.modules[module].objects = objects;
    }

    fn mode(&mut self) -> String {
        let mut words = vec![self.pick(&["LAZY", "NOW"]), self.pick(&["LOCAL", "LOCAL", "GLOBAL"])];
        let rare = [("DEEPBIND", 15), ("NOLOAD", 8), ("NODELETE", 4)];
        words.extend(rare.into_iter().filter(|(_, percent)| self.chance(*percent)).map(|(word, _)| word));
        words.join(" | ")
    }

    fn steps(&mut self) -> Vec<Step> {
        let mut steps = Vec::new();
        for _ in 0..self.random.usize(3..10) {
            steps.push(match self.random.u8(..10) {
                0..3 => Step::Open(self.any_library(), self.mode()),
                3..7 => Step::Close(self.any_library()),
                7..9 => Step::LookUp(self.random.usize(..self.modules.len()), self.any_symbol()),
                _ => Step::Report,
            });
        }
        steps.push(Step::Report);
        steps
    }
}
