//! Writes C and C++ functions with tangled control flow and no undefined result.
//!
//! Arithmetic is unsigned, a statement has at most one call, and each jump backwards and each call
//! between the functions takes fuel. `runtime.h` declares what they use.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    C,
    /// C with `-fexceptions`, through which the runtime throws.
    CWithExceptions,
    Cxx17,
    /// With coroutines.
    Cxx20,
}

impl Language {
    fn is_cxx(self) -> bool {
        matches!(self, Self::Cxx17 | Self::Cxx20)
    }
}

const LOCALS: [&str; 3] = ["a", "b", "c"];
const DEEPEST_NESTING: u32 = 4;

/// A source file with the functions `f0` to `f{count - 1}`, and their table.
pub fn program(language: Language, seed: u64, count: usize) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        language,
        kind: Kind::Plain,
        function: 0,
        coroutines: Vec::new(),
        names: 0,
        statements_left: 0,
    };
    let mut text = String::from("#include \"runtime.h\"\n");
    if language == Language::Cxx20 {
        text += "#include \"task.h\"\n";
    }
    let mut functions: Vec<(Kind, String)> = (0..count).map(|_| generator.next_function()).collect();
    // Clang 18 refuses a coroutine that comes after a function with a VLA.
    functions.sort_by_key(|(kind, _)| *kind != Kind::Coroutine);
    text.extend((0..count).map(|index| format!("static Function f{index};\n")));
    text.extend(functions.into_iter().map(|(_, definition)| definition));
    let names: Vec<String> = (0..count).map(|index| format!("f{index}")).collect();
    text + &format!(
        "Function *const functions[] = {{{}}};\nconst unsigned function_count = {count};\n",
        names.join(", ")
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    /// Its locals are volatile, or else never change.
    WithSetjmp,
    Coroutine,
}

/// What a statement may do where it stands.
#[derive(Clone, Default)]
struct Scope {
    depth: u32,
    in_loop: bool,
    in_handler: bool,
    labels: Vec<String>,
    jump_buffers: Vec<String>,
}

impl Scope {
    fn handler(&self) -> Self {
        // A jump out of a handler would leave its exception caught for ever.
        Self { in_handler: true, jump_buffers: Vec::new(), ..self.clone() }
    }
}

struct Generator {
    random: Rng,
    language: Language,
    kind: Kind,
    /// The number of the function that is being written.
    function: usize,
    /// The numbers of the earlier functions that have a coroutine.
    coroutines: Vec<usize>,
    names: u32,
    statements_left: u32,
}

/// Writes one kind of statement.
type Rule = fn(&mut Generator, &Scope) -> String;

impl Generator {
    fn next_function(&mut self) -> (Kind, String) {
        self.kind = match self.random.u8(..10) {
            0..2 => Kind::WithSetjmp,
            2..6 if self.language == Language::Cxx20 => Kind::Coroutine,
            _ => Kind::Plain,
        };
        self.statements_left = self.random.u32(4..20);
        let (index, local) = (self.function, self.local_type());
        let body = format!(
            "{{\nconst unsigned k = x * 5 + y;\n{local} a = x, b = y, c = {};\n{}{} a + b * 3 + c * 5 + k;\n}}\n",
            self.random.u8(..),
            self.statements(&Scope::default()),
            self.return_keyword()
        );
        self.function += 1;
        if self.kind != Kind::Coroutine {
            return (self.kind, format!("static unsigned f{index}(unsigned x, unsigned y) {body}"));
        }
        self.coroutines.push(index);
        let definitions = format!(
            "static Task task{index}(unsigned x, unsigned y) {body}\
             static unsigned f{index}(unsigned x, unsigned y) {{ return task{index}(x, y).finish(); }}\n"
        );
        (self.kind, definitions)
    }

    fn local_type(&self) -> &'static str {
        if self.kind == Kind::WithSetjmp { "volatile unsigned" } else { "unsigned" }
    }

    fn return_keyword(&self) -> &'static str {
        if self.kind == Kind::Coroutine { "co_return" } else { "return" }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn local(&mut self) -> &'static str {
        self.pick(&LOCALS)
    }

    fn value(&mut self) -> String {
        match self.random.u8(..6) {
            0 => format!("{}u", self.random.u8(..)),
            1 => "k".into(),
            2 => format!("({} {} {})", self.local(), self.pick(&["+", "^", "*", "-"]), self.local()),
            _ => self.local().into(),
        }
    }

    fn condition(&mut self) -> String {
        match self.random.u8(..3) {
            0 => format!("step({}) & 1", self.value()),
            _ => format!("{} % {} == 0", self.local(), self.random.u8(2..4)),
        }
    }

    /// A few statements, and now and then labels between them.
    fn statements(&mut self, scope: &Scope) -> String {
        let count = self.random.usize(1..4) + usize::from(scope.depth == 0);
        let labels: Vec<Option<String>> =
            (0..count).map(|_| (self.random.u8(..6) == 0).then(|| self.name("label"))).collect();
        let mut inner = Scope { depth: scope.depth + 1, ..scope.clone() };
        inner.labels.extend(labels.iter().flatten().cloned());
        let mut text = String::new();
        for label in labels {
            if let Some(label) = label {
                text += &format!("{label}: ");
            }
            text += &self.statement(&inner);
            text.push('\n');
        }
        text
    }

    fn block(&mut self, scope: &Scope) -> String {
        format!("{{\n{}}}", self.statements(scope))
    }

    fn statement(&mut self, scope: &Scope) -> String {
        self.statements_left = self.statements_left.saturating_sub(1);
        let nests = scope.depth <= DEEPEST_NESTING && self.statements_left > 0;
        let is_cxx = self.language.is_cxx();
        let is_coroutine = self.kind == Kind::Coroutine;
        let can_await = is_coroutine && !scope.in_handler;
        let rules: [(bool, usize, Rule); 22] = [
            (true, 10, Self::step),
            (true, 2, Self::assignment),
            (true, 1, Self::variadic_call),
            (true, 1, Self::miscast_call),
            (true, 1, Self::early_return),
            (self.function > 0, 2, Self::call),
            (scope.in_loop, 2, Self::loop_exit),
            (!scope.labels.is_empty(), 3, Self::goto),
            (!scope.jump_buffers.is_empty(), 8, Self::longjmp),
            (is_cxx, 1, Self::throw),
            (scope.in_handler, 2, Self::rethrow),
            (can_await, 10, Self::co_await),
            (nests, 2, Self::branch),
            (nests, 1, Self::switch),
            (nests, if is_coroutine { 8 } else { 4 }, Self::repetition),
            (nests, 3, Self::cleanup),
            (nests && is_cxx, 12, Self::try_catch),
            (nests && is_cxx, 1, Self::value_for_both_paths),
            (nests && !is_coroutine, 1, Self::stack_array),
            (nests && self.kind == Kind::WithSetjmp, 8, Self::setjmp),
            (nests && is_cxx && !is_coroutine, 1, Self::throws_out_of_arrays),
            (true, 1, Self::vector_loop),
        ];
        let allowed = rules.into_iter().filter(|&(is_allowed, ..)| is_allowed);
        let weighted: Vec<Rule> = allowed.flat_map(|(_, weight, rule)| vec![rule; weight]).collect();
        self.pick(&weighted)(self, scope)
    }

    /// Adds the result of `call` to a local.
    fn accumulate(&mut self, call: &str) -> String {
        let local = self.local();
        format!("{{ unsigned result = {call}; {local} = {local} + result; }}")
    }

    fn step(&mut self, _: &Scope) -> String {
        let call = format!("step({})", self.value());
        if self.random.u8(..4) == 0 { call + ";" } else { self.accumulate(&call) }
    }

    fn assignment(&mut self, _: &Scope) -> String {
        format!("{} = {};", self.local(), self.value())
    }

    fn variadic_call(&mut self, _: &Scope) -> String {
        let (mut kinds, mut arguments) = (String::new(), String::new());
        for _ in 0..self.random.u8(..5) {
            let (kind, conversion) = self.pick(&[
                ('u', ""),
                ('w', "1000003ull * "),
                ('h', "((unsigned __int128)3 << 62) * "),
                ('d', "0.5 * "),
            ]);
            kinds.push(kind);
            arguments += &format!(", {conversion}{}", self.value());
        }
        self.accumulate(&format!("sum_arguments(\"{kinds}\"{arguments})"))
    }

    fn miscast_call(&mut self, _: &Scope) -> String {
        let value = self.value();
        match self.pick(&["", "...", "unsigned", "double", "unsigned long long"]) {
            "..." => self.accumulate(&format!("sum_miscast({value})")),
            "" => format!("((void (*)(unsigned))takes_one)({value});"),
            extra => self.accumulate(&format!("((unsigned (*)(unsigned, {extra}))takes_one)({value}, 1)")),
        }
    }

    fn early_return(&mut self, _: &Scope) -> String {
        format!("if ({}) {} {};", self.condition(), self.return_keyword(), self.value())
    }

    /// A call of one of the last few functions, which may be inlined or be a tail call.
    fn call(&mut self, _: &Scope) -> String {
        let callee = self.random.usize(self.function.saturating_sub(4)..self.function);
        let call = format!("f{callee}({}, {})", self.value(), self.value());
        let statement = match self.random.bool() {
            true => format!("{} {call};", self.return_keyword()),
            false => self.accumulate(&call),
        };
        format!("if ({} % 4 && has_fuel()) {statement}", self.local())
    }

    fn loop_exit(&mut self, _: &Scope) -> String {
        format!("if ({}) {};", self.condition(), self.pick(&["break", "continue"]))
    }

    fn goto(&mut self, scope: &Scope) -> String {
        format!("if (({}) && has_fuel()) goto {};", self.condition(), self.pick(&scope.labels))
    }

    fn longjmp(&mut self, scope: &Scope) -> String {
        format!("maybe_jump({}, {});", self.pick(&scope.jump_buffers), self.value())
    }

    fn throw(&mut self, _: &Scope) -> String {
        let (condition, value) = (self.condition(), self.value());
        match self.pick(&["", "Base", "Derived", "Other"]) {
            "" => format!("if ({condition}) throw +{value};"),
            class => format!("if ({condition}) throw {class}{{{value}}};"),
        }
    }

    fn rethrow(&mut self, _: &Scope) -> String {
        format!("if ({}) throw;", self.condition())
    }

    fn co_await(&mut self, _: &Scope) -> String {
        if self.coroutines.is_empty() || self.random.bool() {
            let pause = format!("co_await Pause{{{}}}", self.value());
            return self.accumulate(&pause);
        }
        let callee = self.coroutines[self.random.usize(..self.coroutines.len())];
        let task = format!("co_await task{callee}({}, {})", self.value(), self.value());
        format!("if (has_fuel()) {}", self.accumulate(&task))
    }

    fn branch(&mut self, scope: &Scope) -> String {
        format!("if ({}) {} else {}", self.condition(), self.block(scope), self.block(scope))
    }

    fn switch(&mut self, scope: &Scope) -> String {
        let mut text = format!("switch ({} % 5) {{\n", self.local());
        for case in ["case 0", "case 1", "case 3", "default"].into_iter().skip(self.random.usize(..3)) {
            text += &format!("{case}: {} {}\n", self.block(scope), self.pick(&["", "break;"]));
        }
        text + "}"
    }

    fn repetition(&mut self, scope: &Scope) -> String {
        let body = self.block(&Scope { in_loop: true, ..scope.clone() });
        let (counter, limit) = (self.name("i"), self.pick(&["2", "3", "k % 4"]));
        match self.random.u8(..4) {
            0 => format!("do {body} while ({} % 4 && has_fuel());", self.local()),
            _ => {
                let start = format!("{} {counter} = 0", self.local_type());
                format!("for ({start}; {counter} < {limit}; {counter} = {counter} + 1) {body}")
            }
        }
    }

    fn cleanup(&mut self, scope: &Scope) -> String {
        let (name, local, value) = (self.name("guard"), self.local(), self.value());
        let declaration = match (self.language, self.kind) {
            (Language::Cxx17 | Language::Cxx20, _) => {
                format!("Guard<{}> {name}{{{local}, {value}}}", self.local_type())
            }
            (_, Kind::WithSetjmp) => {
                format!("const unsigned {name} __attribute__((cleanup(note_on_exit))) = {value}")
            }
            _ => format!("unsigned *{name} __attribute__((cleanup(note_indirectly_on_exit))) = &{local}"),
        };
        format!("{{ {declaration};\n{}}}", self.statements(scope))
    }

    fn try_catch(&mut self, scope: &Scope) -> String {
        const CLAUSES: [(&str, &str); 5] = [
            ("unsigned error", "error"),
            ("const Derived &error", "error.value"),
            ("const Base &error", "error.value"),
            ("Other error", "error.value"),
            ("...", "1"),
        ];
        let handler = scope.handler();
        let mut text = format!("try {}", self.block(scope));
        let certain = self.pick(&[0, 2, 4, 4]);
        for (index, (clause, value)) in CLAUSES.into_iter().enumerate() {
            if index == certain || self.random.u8(..6) == 0 {
                let body = if self.random.u8(..4) == 0 { String::new() } else { self.statements(&handler) };
                text += &format!(" catch ({clause}) {{ note({value});\n{body}}}");
            }
        }
        text
    }

    /// A value that is computed just before a call, and is needed whether or not that throws.
    fn value_for_both_paths(&mut self, scope: &Scope) -> String {
        let (name, local) = (self.name("early"), self.local());
        format!(
            "{{ const unsigned {name} = {} * 5 + k; try {{ step({}); {local} = {name}; }} catch (...) {{ note({name});\n{}}} note({name}); }}",
            self.value(),
            self.value(),
            self.statements(&scope.handler())
        )
    }

    /// A VLA or an `alloca`, which must keep its contents while other things happen.
    fn stack_array(&mut self, scope: &Scope) -> String {
        let (bytes, size) = (self.name("bytes"), self.name("size"));
        let declaration = match self.random.bool() {
            true => format!("unsigned char {bytes}[{size}]"),
            false => format!("unsigned char *const {bytes} = (unsigned char *)__builtin_alloca({size})"),
        };
        format!(
            "{{ const unsigned {size} = {} % 300 + 1; {declaration}; fill({bytes}, {size}, k);\n{}note(digest({bytes}, {size})); }}",
            self.value(),
            self.statements(scope)
        )
    }

    /// Throws leave the scopes of VLAs again and again, which must not take ever more stack.
    fn throws_out_of_arrays(&mut self, scope: &Scope) -> String {
        let (round, size, lowest) = (self.name("round"), self.name("size"), self.name("lowest"));
        let mut attempts = String::new();
        for _ in 0..self.random.u8(1..3) {
            let guard = if self.random.bool() { String::new() } else { format!("if ({})", self.condition()) };
            attempts += &format!(
                "try {{ unsigned char bytes[{size}]; fill(bytes, {size}, k); watch(&{lowest}, bytes); \
                 note(digest(bytes, {size})); {guard} throw Other{{{round}}}; }} catch (...) {{ note({round}); }}\n"
            );
        }
        format!(
            "{{ const unsigned {size} = {} % 64 + 1; Lowest {lowest} = {{}};\n\
             for (unsigned {round} = 0; {round} < 16 + k % 2; {round}++) {{\n{attempts}}}\n\
             note({lowest}.descents < 12);\n{}}}",
            self.value(),
            self.statements(scope)
        )
    }

    fn setjmp(&mut self, scope: &Scope) -> String {
        let (buffer, kept) = (self.name("buffer"), self.name("kept"));
        let mut armed = scope.clone();
        armed.jump_buffers.push(buffer.clone());
        format!(
            "{{ jmp_buf {buffer}; const unsigned {kept} = {};\nif (setjmp({buffer}) == 0) {} else {{ note({kept});\n{}}} }}",
            self.value(),
            self.block(&armed),
            self.statements(scope)
        )
    }

    fn vector_loop(&mut self, _: &Scope) -> String {
        let (value, local) = (self.value(), self.local());
        format!(
            "{{ unsigned factor = {value}, sum = 0; for (unsigned i = 0; i < k % 40; i++) sum += (i ^ k) * factor; {local} = sum; }}"
        )
    }
}
