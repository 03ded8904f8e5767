//! Finds the file and line of an operator in a module's debug information.

use std::fs::File;
use std::io::{Read, Seek};
use std::rc::Rc;

use gimli::{Dwarf, EndianRcSlice, LittleEndian, Reader};

use crate::wasm::Module;

pub struct Sources {
    context: addr2line::Context<EndianRcSlice<LittleEndian>>,
    code_start: u64,
}

impl Sources {
    pub fn read(mut file: &File) -> Option<Self> {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).ok()?;
        let module = Module::parse(&bytes).ok()?;
        let section =
            |name| EndianRcSlice::new(Rc::from(module.custom(name).unwrap_or_default()), LittleEndian);
        let dwarf = Dwarf::load(|id| Ok::<_, gimli::Error>(section(id.name()))).ok()?;
        Some(Self {
            context: addr2line::Context::from_dwarf(dwarf).ok()?,
            code_start: module.code_start as u64,
        })
    }

    /// `NAME at FILE:LINE:COLUMN` for each inlined function, and last for `function`. Empty without debug information.
    pub fn describe(&self, offset: u32, function: &str) -> Vec<String> {
        let mut described = Vec::new();
        let frames =
            self.context.find_frames(u64::from(offset).saturating_sub(self.code_start)).skip_all_loads();
        let Ok(mut frames) = frames else { return described };
        while let Ok(Some(frame)) = frames.next() {
            let Some(addr2line::Location { file: Some(file), line, column }) = frame.location else {
                continue;
            };
            let symbol = frame.function.as_ref().and_then(|function| function.name.to_string_lossy().ok());
            let name =
                symbol.map_or_else(|| function.to_owned(), |symbol| crate::toolchain::demangle(&symbol));
            let line: String = line.into_iter().chain(column).map(|number| format!(":{number}")).collect();
            described.push(format!("{name} at {file}{line}"));
        }
        described
    }
}
