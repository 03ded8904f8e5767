//! Writes random programs with legacy exceptions, which wasm-smith does not make.
//!
//! Code is written one step at a time against a model of the operand stack, so calls and blocks
//! find all sorts of values beneath them. A program ends, makes no NaN, and reports what it computes
//! to the host. Its exports are `run` and `digest`, which both take and return an `i32`.

use std::fmt::Write;

use fastrand::Rng;

type Type = &'static str;
const I32: Type = "i32";
const TYPES: [Type; 8] = [I32, I32, I32, "i64", "i64", "f32", "f64", "v128"];

/// `$burn` traps when a run has gone on for too long, and `$random` steers the branches.
const PRELUDE: &str = r#"
  (memory 1)
  (global $__stack_pointer (mut i32) (i32.const 65536))
  (global $fuel (mut i32) (i32.const 0))
  (global $state (mut i32) (i32.const 0))
  (global $sum (mut i32) (i32.const 0))
  (func $burn
    (if (i32.eqz (global.get $fuel)) (then unreachable))
    (global.set $fuel (i32.sub (global.get $fuel) (i32.const 1))))
  (func $random (result i32)
    (global.set $state (i32.add (i32.mul (global.get $state) (i32.const 1103515245)) (i32.const 12345)))
    (i32.shr_u (global.get $state) (i32.const 30)))
  (func (export "run") (param i32) (result i32)
    (global.set $fuel (i32.const 40))
    (global.set $state (i32.add (global.get $state) (local.get 0)))
    (call $f1 (local.get 0)))
  (func (export "digest") (param i32) (result i32)
    (i32.add (global.get $sum) (i32.wrap_i64 (i64.rem_u
      (i64.add (i64.load (i32.const 0)) (i64.load (i32.const 8))) (i64.const 1000000007)))))
"#;

/// What clang 18 calls for `setjmp`. The table has no use, but `$free` traps at any other address.
const SETJMP_RUNTIME: &str = r#"
  (func $malloc (param i32) (result i32) (i32.const 1024))
  (func $free (param i32) (if (i32.ne (local.get 0) (i32.const 1024)) (then unreachable)))
  (func $__lind_cc_save_setjmp (param i32 i32 i32 i32) (result i32) (local.get 2))
  (func $__lind_cc_setjmp_returned (param i32) (result i32) (local.get 0))
"#;

const SAVE_SETJMP: &str = "(local.set $table (call $__lind_cc_save_setjmp (i32.const 0) (i32.const 1) (local.get $table) (i32.const 4)))";

const MOST_STEPS: u32 = 70;

/// Stands before the locals of each function.
const PADDING: &str = "(; padding ;)";

/// What a program has that makes further passes work on it.
#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    Plain,
    /// Its one tag is that of C++.
    Cpp,
    /// Its one tag is that of `longjmp`, and it calls the runtime of `setjmp` in any place.
    Setjmp,
    /// It has locals that are written once and read within that arm, as code at `-O0` does.
    Temporaries,
}

impl Flavour {
    pub fn of(seed: u64) -> Self {
        match seed % 16 {
            8..11 => Self::Cpp,
            11..14 => Self::Setjmp,
            14 => Self::Temporaries,
            _ => Self::Plain,
        }
    }
}

#[derive(Clone)]
struct Signature {
    params: Vec<Type>,
    results: Vec<Type>,
}

impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "(param {}) (result {})", self.params.join(" "), self.results.join(" "))
    }
}

struct Label {
    /// What a branch to it carries.
    types: Vec<Type>,
    is_arm: bool,
}

struct Generator {
    rng: Rng,
    flavour: Flavour,
    text: String,
    /// The first is the host's `mix`. Each has the table slot after its index.
    functions: Vec<Signature>,
    /// The first function that is in the table.
    first_slot: usize,
    tags: Vec<Vec<Type>>,
    function: usize,
    locals: Vec<Type>,
    labels: Vec<Label>,
    /// The operands of the innermost construct.
    stack: Vec<Type>,
    steps_left: u32,
    /// How many temporaries the function has written, and those that it may read here.
    temporaries: usize,
    readable: Vec<usize>,
}

macro_rules! emit {
    ($generator:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        _ = writeln!($generator.text, "{line}");
    }};
}

/// A module in the text format.
pub fn program(seed: u64) -> String {
    let host = Signature { params: vec![I32, "i64"], results: vec![I32] };
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        flavour: Flavour::of(seed),
        text: String::new(),
        functions: vec![host, Signature { params: vec![I32], results: vec![I32] }],
        first_slot: 0,
        tags: Vec::new(),
        function: 0,
        locals: Vec::new(),
        labels: Vec::new(),
        stack: Vec::new(),
        steps_left: 0,
        temporaries: 0,
        readable: Vec::new(),
    };
    generator.module();
    generator.text
}

/// The same program with unused locals before its own, so many that the passes merge those.
pub fn with_many_locals(program: &str) -> String {
    program.replace(PADDING, &format!("(local {})", "i32 ".repeat(31_000)))
}

impl Generator {
    fn module(&mut self) {
        for _ in 0..self.rng.usize(0..3) {
            // Equal results allow tail calls.
            let usual = if self.flavour == Flavour::Setjmp { Vec::new() } else { vec![I32] };
            let results = if self.rng.bool() { usual } else { self.types(2) };
            let params = self.types(3);
            self.functions.push(Signature { params, results });
        }
        emit!(self, r#"(module (import "host" "trace" (func $trace (param i32)))"#);
        emit!(self, r#"(import "host" "mix" (func $f0 {})){PRELUDE}"#, self.functions[0]);
        let (name, payloads) = match self.flavour {
            Flavour::Cpp => ("$__cpp_exception", vec![vec![I32]]),
            Flavour::Setjmp => ("$__c_longjmp", vec![vec![I32]]),
            _ => ("", (0..self.rng.usize(1..4)).map(|_| self.types(2)).collect()),
        };
        for payload in &payloads {
            emit!(self, "(tag {name} (param {}))", payload.join(" "));
        }
        self.tags = payloads;
        if self.flavour == Flavour::Setjmp {
            emit!(self, "{SETJMP_RUNTIME}");
        }
        let names: Vec<String> = (0..self.functions.len()).map(|index| format!("$f{index}")).collect();
        let export = if self.rng.bool() { r#"(export "table")"# } else { "" };
        emit!(self, "(table {export} {} funcref)", names.len() + 1);
        self.first_slot = self.rng.usize(..2);
        let first = ["$f0", "$burn"][self.first_slot];
        emit!(self, "(elem (i32.const 1) {first} {})", names[1..].join(" "));
        for function in 1..self.functions.len() {
            self.define(function);
        }
        emit!(self, ")");
    }

    fn define(&mut self, function: usize) {
        let signature = self.functions[function].clone();
        let most_locals = if self.one_in(8) { 20 } else { 4 };
        let locals = [vec![I32], self.types(most_locals)].concat();
        emit!(self, "(func $f{function} {signature} {PADDING}");
        let (params, declared) = (signature.params.len(), locals.iter().enumerate());
        for (place, ty) in declared {
            emit!(self, "(local $l{} {ty})", params + place);
        }
        if self.flavour == Flavour::Setjmp {
            emit!(self, "(local $table i32) (local.set $table (call $malloc (i32.const 40)))");
            emit!(self, "{SAVE_SETJMP}");
        }
        if self.flavour == Flavour::Temporaries {
            (0..MOST_STEPS).for_each(|number| emit!(self, "(local $t{number} i32)"));
        }
        self.temporaries = 0;
        emit!(self, "call $burn");
        self.function = function;
        self.locals = [signature.params, locals].concat();
        self.steps_left = self.rng.u32(10..MOST_STEPS);
        self.labels = vec![Label { types: signature.results.clone(), is_arm: false }];
        self.sequence(Vec::new(), &signature.results);
        emit!(self, ")");
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn types(&mut self, most: usize) -> Vec<Type> {
        (0..self.rng.usize(..=most)).map(|_| self.pick(&TYPES)).collect()
    }

    fn local_of(&mut self, ty: Type) -> Option<String> {
        let candidates: Vec<usize> =
            (0..self.locals.len()).filter(|&local| self.locals[local] == ty).collect();
        let params = self.functions[self.function].params.len();
        self.rng
            .choice(candidates)
            .map(|local| if local < params { local.to_string() } else { format!("$l{local}") })
    }

    /// The code of a function or an arm.
    fn sequence(&mut self, params: Vec<Type>, results: &[Type]) {
        let outer = std::mem::replace(&mut self.stack, params);
        let readable_outside = self.readable.len();
        let length = if self.labels.len() == 1 { u32::MAX } else { self.rng.u32(..8) };
        for _ in 0..length {
            let Some(steps_left) = self.steps_left.checked_sub(1) else { break };
            self.steps_left = steps_left;
            self.step();
        }
        self.readable.truncate(readable_outside);
        if self.flavour == Flavour::Setjmp && self.labels.len() == 1 && results.is_empty() {
            emit!(self, "local.get $table return_call $free");
        } else if self.one_in(4) {
            self.leave();
            if self.one_in(4) {
                emit!(self, "try i32.const 7 call $trace catch_all rethrow 0 end unreachable");
            }
        } else {
            while !results.starts_with(&self.stack) {
                self.consume();
            }
            results[self.stack.len()..].iter().for_each(|ty| self.push(ty));
        }
        self.stack = outer;
    }

    fn step(&mut self) {
        match self.rng.u32(..20) {
            0 | 3 | 8 if self.flavour == Flavour::Setjmp => self.call_setjmp_runtime(),
            0..8 if self.flavour == Flavour::Temporaries => self.use_temporary(),
            0..3 => {
                let ty = self.pick(&TYPES);
                self.push(ty);
            }
            3..5 => self.compute(),
            5..8 => self.consume(),
            8..11 => self.call(),
            11 => self.access_memory(),
            12 => {
                let (depth, types) = self.label();
                self.take(&types);
                self.condition();
                emit!(self, "br_if {depth}");
                self.stack.extend(types);
            }
            13 => {
                self.condition();
                emit!(self, "if");
                self.labels.push(Label { types: Vec::new(), is_arm: false });
                let outer = std::mem::take(&mut self.stack);
                self.leave();
                self.stack = outer;
                self.labels.pop();
                emit!(self, "end");
            }
            _ => self.construct(),
        }
    }

    fn use_temporary(&mut self) {
        if let Some(&number) = self.rng.choice(&self.readable).filter(|_| self.rng.bool()) {
            return emit!(self, "local.get $t{number} call $trace");
        }
        emit!(self, "global.get $state i32.const {0} i32.add local.set $t{0}", self.temporaries);
        self.readable.push(self.temporaries);
        self.temporaries += 1;
    }

    fn call_setjmp_runtime(&mut self) {
        match self.rng.u32(..4) {
            0 => emit!(self, "{SAVE_SETJMP}"),
            1 => emit!(self, "local.get $table call $free"),
            _ => {
                self.take(&[I32]);
                emit!(self, "call $__lind_cc_setjmp_returned");
                self.stack.push(I32);
            }
        }
    }

    fn push(&mut self, ty: Type) {
        let number = self.rng.i32(-99..100);
        match self.local_of(ty).filter(|_| !self.one_in(4)) {
            Some(local) => emit!(self, "local.get {local}"),
            None if self.one_in(2) => emit!(self, "global.get $state {}", from_i32(ty)),
            None if ty == "v128" => emit!(self, "v128.const i32x4 {number} 2 3 {}", number * 5),
            None => emit!(self, "{ty}.const {number}"),
        }
        self.stack.push(ty);
    }

    /// Gets operands of `types` on the stack, using what is there, and forgets them.
    fn take(&mut self, types: &[Type]) {
        let present = (0..=types.len()).rfind(|&count| self.stack.ends_with(&types[..count])).unwrap_or(0);
        types[present..].iter().for_each(|ty| self.push(ty));
        self.stack.truncate(self.stack.len() - types.len());
    }

    /// Takes one operand of any type.
    fn take_any(&mut self) -> Type {
        let ty = self.stack.last().copied().unwrap_or_else(|| self.pick(&TYPES));
        self.take(&[ty]);
        ty
    }

    fn condition(&mut self) {
        match self.local_of(I32).filter(|_| self.one_in(5)) {
            Some(local) => emit!(self, "local.get {local}"),
            None => emit!(self, "call $random i32.const 1 i32.and"),
        }
    }

    fn compute(&mut self) {
        let mut ty = self.take_any();
        match (self.rng.u32(..4), self.local_of(ty)) {
            (0, Some(local)) => emit!(self, "local.tee {local}"),
            (1, _) => {
                emit!(self, "{}", to_i32(ty));
                ty = self.pick(&TYPES);
                emit!(self, "{}", from_i32(ty));
            }
            _ => {
                self.stack.push(ty);
                self.take(&[ty, ty]);
                match ty {
                    _ if self.one_in(5) => emit!(self, "call $random select"),
                    "v128" => emit!(self, "i32x4.sub"),
                    "f32" | "f64" => emit!(self, "{ty}.{}", self.pick(&["min", "max", "copysign"])),
                    _ => emit!(self, "{ty}.{}", self.pick(&["add", "sub", "xor"])),
                }
            }
        }
        self.stack.push(ty);
    }

    fn consume(&mut self) {
        let ty = self.take_any();
        match (self.rng.u32(..5), self.local_of(ty)) {
            (0..2, Some(local)) => emit!(self, "local.set {local}"),
            (2, _) => {
                emit!(self, "{} global.get $sum i32.const 31 i32.mul i32.add global.set $sum", to_i32(ty))
            }
            _ => emit!(self, "{} call $trace", to_i32(ty)),
        }
    }

    fn access_memory(&mut self) {
        let (address, ty) = (self.rng.u32(..3) * 4, self.pick(&TYPES));
        emit!(self, "i32.const {address}");
        self.stack.push(I32);
        match self.rng.u32(..5) {
            0 => self.operate(&[I32, ty], &format!("{ty}.store"), &[]),
            1 => self.operate(&[I32], "i32.load", &[I32]),
            2 => self.operate(&[I32, I32], "i32.atomic.rmw.add", &[I32]),
            3 => self.operate(&[I32, I32], "i32.const 3 memory.fill", &[]),
            _ => self.operate(&[I32], "i32.const 5 i32.const 6 memory.copy", &[]),
        }
    }

    /// Applies `code` to the address on the stack and to new values for its other operands.
    fn operate(&mut self, operands: &[Type], code: &str, results: &[Type]) {
        operands[1..].iter().for_each(|ty| self.push(ty));
        self.take(operands);
        emit!(self, "{code}");
        self.stack.extend(results);
    }

    fn call(&mut self) {
        let callee = self.rng.usize(..self.functions.len());
        // Recursion is rare, or most runs would only burn their fuel.
        let callee = if callee <= self.function && !self.one_in(8) { 0 } else { callee };
        self.transfer("call", callee);
        self.stack.extend(self.functions[callee].results.clone());
    }

    fn transfer(&mut self, how: &str, callee: usize) {
        let signature = self.functions[callee].clone();
        self.take(&signature.params);
        if callee < self.first_slot || self.rng.bool() {
            return emit!(self, "{how} $f{callee}");
        }
        emit!(self, "i32.const {}", callee + 1);
        match (self.rng.u32(..4), self.local_of(I32)) {
            (0, Some(local)) => emit!(self, "local.tee {local}"),
            (1, Some(local)) => emit!(self, "local.set {local} local.get {local}"),
            (2, _) => emit!(self, "i32.const 0 i32.or"),
            _ => {}
        }
        emit!(self, "{how}_indirect {signature}");
    }

    fn label(&mut self) -> (usize, Vec<Type>) {
        let depth = self.rng.usize(..self.labels.len());
        (depth, self.labels[self.labels.len() - 1 - depth].types.clone())
    }

    fn depths(&self, wanted: impl Fn(&Label) -> bool) -> Vec<usize> {
        self.labels
            .iter()
            .rev()
            .enumerate()
            .filter(|(_, label)| wanted(label))
            .map(|(depth, _)| depth)
            .collect()
    }

    /// Writes an operator that control does not get past.
    fn leave(&mut self) {
        let (depth, types) = self.label();
        let arms = self.depths(|label| label.is_arm);
        let callee = self.rng.usize(..self.functions.len());
        let results = self.labels[0].types.clone();
        match self.rng.u32(..10) {
            0..5 if !arms.is_empty() => emit!(self, "rethrow {}", self.pick(&arms)),
            0..3 | 5 if self.labels.len() > 2 || self.one_in(3) => self.throw(),
            3 | 6 if self.functions[callee].results == results => self.transfer("return_call", callee),
            7 => {
                self.take(&results);
                emit!(self, "return");
            }
            8 => {
                let alike = self.depths(|label| label.types == types);
                self.take(&types);
                emit!(self, "call $random br_table {} {} {depth}", self.pick(&alike), self.pick(&alike));
            }
            _ => {
                self.take(&types);
                emit!(self, "br {depth}");
            }
        }
    }

    fn throw(&mut self) {
        let tag = self.rng.usize(..self.tags.len());
        self.take(&self.tags[tag].clone());
        emit!(self, "throw {tag}");
    }

    fn construct(&mut self) {
        let count = if self.one_in(3) { self.rng.usize(..=self.stack.len().min(3)) } else { 0 };
        let params = self.stack.split_off(self.stack.len() - count);
        let results = if self.one_in(3) { params.clone() } else { self.types(2) };
        let kind = self.pick(&["block", "loop", "loop", "if", "try", "try", "try", "try"]);
        if kind == "if" {
            self.condition();
        }
        emit!(self, "{kind} {}", Signature { params: params.clone(), results: results.clone() });
        self.labels
            .push(Label { types: if kind == "loop" { &params } else { &results }.clone(), is_arm: false });
        let mut end = "end".to_owned();
        match kind {
            "loop" => self.loop_body(params, &results),
            "try" => {
                self.try_body(params, &results);
                if self.one_in(4) {
                    end = format!("delegate {}", self.rng.usize(..self.labels.len() - 1))
                } else {
                    self.arms(&results)
                }
            }
            _ => {
                self.sequence(params.clone(), &results);
                if kind == "if" && (params != results || self.rng.bool()) {
                    emit!(self, "else");
                    self.sequence(params, &results);
                }
            }
        }
        self.labels.pop();
        emit!(self, "{end}");
        self.stack.extend(results);
    }

    fn loop_body(&mut self, params: Vec<Type>, results: &[Type]) {
        emit!(self, "call $burn");
        if !self.one_in(3) {
            self.sequence(params.clone(), &params);
            emit!(self, "call $random i32.const 1 i32.and br_if 0");
        }
        self.sequence(params, results);
    }

    /// Most bodies get a throw of their own, so that their arms run.
    fn try_body(&mut self, params: Vec<Type>, results: &[Type]) {
        self.sequence(params, results);
        if self.one_in(3) {
            return;
        }
        emit!(self, "call $random if");
        let outer = std::mem::take(&mut self.stack);
        self.throw();
        self.stack = outer;
        emit!(self, "end");
    }

    fn arms(&mut self, results: &[Type]) {
        self.labels.last_mut().expect("the `try` is open").is_arm = true;
        for _ in 0..self.rng.usize(..3) {
            let tag = self.rng.usize(..self.tags.len());
            emit!(self, "catch {tag}");
            self.sequence(self.tags[tag].clone(), results);
        }
        if !self.one_in(3) {
            emit!(self, "catch_all");
            self.sequence(Vec::new(), results);
        }
    }
}

fn from_i32(ty: Type) -> &'static str {
    match ty {
        "i64" => "i64.extend_i32_s i64.const 0x100000003 i64.mul",
        "f32" => "f32.convert_i32_s",
        "f64" => "f64.convert_i32_s",
        "v128" => "i32x4.splat",
        _ => "",
    }
}

fn to_i32(ty: Type) -> &'static str {
    match ty {
        "i64" => "i64.const 1000000007 i64.rem_u i32.wrap_i64",
        "f32" => "i32.reinterpret_f32",
        "f64" => "i64.reinterpret_f64 i64.const 1000000007 i64.rem_u i32.wrap_i64",
        "v128" => "i64x2.extract_lane 1 i64.const 1000000007 i64.rem_u i32.wrap_i64",
        _ => "",
    }
}
