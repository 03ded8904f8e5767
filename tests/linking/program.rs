//! What a generated program consists of.

use std::collections::BTreeMap;

/// Module 0 is the executable, and module N is `libN.so`.
pub struct Program {
    pub modules: Vec<Module>,
    /// What `main` does, in order.
    pub phases: Vec<(Task, Vec<Step>)>,
}

#[derive(Default)]
pub struct Module {
    pub objects: Vec<Unit>,
    /// The members of its archive.
    pub members: Vec<Unit>,
    /// The libraries on its command line, each with whether it is `--as-needed`.
    pub libraries: Vec<(usize, bool)>,
    /// How many of those come before the archive.
    pub archive_place: usize,
    /// What its version script makes local.
    pub local: Vec<Symbol>,
    pub flags: Vec<&'static str>,
}

/// A source file.
#[derive(Default)]
pub struct Unit {
    pub is_cxx: bool,
    pub symbols: BTreeMap<Symbol, Mention>,
    /// Calls of `dlsym`, with `DEFAULT` or `NEXT`.
    pub lookups: Vec<(&'static str, Symbol)>,
    pub finalizers: Vec<Finalizer>,
    /// The module that its constructor opens, and with what mode.
    pub opens: Option<(usize, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub kind: Kind,
    pub number: u8,
}

/// Pointers come last, so that a source can declare its symbols in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Function,
    Data,
    ThreadLocal,
    Pointer,
    ThreadLocalPointer,
}

/// A definition or a declaration.
#[derive(Clone, Copy)]
pub struct Mention {
    pub is_definition: bool,
    pub binding: Binding,
    pub visibility: Visibility,
    pub usage: Usage,
    /// What a pointer starts as.
    pub target: Option<Symbol>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Strong,
    Weak,
    Inline,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Visibility {
    Default,
    Protected,
    Hidden,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    None,
    /// It is called or read.
    Value,
    /// Likewise, and by the constructor too.
    EarlyValue,
    Address,
    ValueAndAddress,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Finalizer {
    Destructor,
    Atexit,
    StaticObject,
}

#[derive(Clone, Copy)]
pub enum Task {
    Main,
    Child,
    Thread,
}

pub enum Step {
    Open(usize, String),
    Close(usize),
    LookUp(usize, Symbol),
    Report,
}

impl Kind {
    pub fn is_thread_local(self) -> bool {
        matches!(self, Self::ThreadLocal | Self::ThreadLocalPointer)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Pointer | Self::ThreadLocalPointer)
    }
}

impl std::fmt::Display for Symbol {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let stem = match self.kind {
            Kind::Function => "function",
            Kind::Data => "data",
            Kind::ThreadLocal => "local",
            Kind::Pointer => "pointer",
            Kind::ThreadLocalPointer => "pointer_local",
        };
        write!(f, "{stem}{}", self.number)
    }
}

impl Unit {
    pub fn definition(&self, symbol: Symbol) -> Option<&Mention> {
        self.symbols.get(&symbol).filter(|mention| mention.is_definition)
    }
}

impl Module {
    pub fn units(&self) -> impl Iterator<Item = &Unit> {
        self.objects.iter().chain(&self.members)
    }

    pub fn defines(&self, symbol: Symbol) -> bool {
        self.objects.iter().any(|unit| unit.definition(symbol).is_some())
    }

    pub fn exports(&self, symbol: Symbol) -> bool {
        let mut mentions = self.objects.iter().filter_map(|unit| unit.symbols.get(&symbol));
        self.defines(symbol)
            && !self.local.contains(&symbol)
            && mentions.all(|mention| mention.visibility != Visibility::Hidden)
    }

    /// Whether it cannot do without a definition that its objects lack.
    pub fn requires(&self, symbol: Symbol) -> bool {
        let mut mentions = self.objects.iter().filter_map(|unit| unit.symbols.get(&symbol));
        !self.defines(symbol) && mentions.any(|mention| mention.binding == Binding::Strong)
    }
}
