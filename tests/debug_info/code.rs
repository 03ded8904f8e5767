//! Recognizes the same instruction before and after the passes, without asking them.
//!
//! A *landmark* is an instruction of a kind that no pass adds, drops or reorders, so the nth
//! landmark of one module is the nth of the other.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use wasmparser::{KnownCustom, Name, Operator, Parser, Payload, ValidPayload, Validator, WasmFeatures};

/// The contents of a custom section, or of the one called `code`.
pub fn section(module: &[u8], name: &str) -> Option<Range<usize>> {
    Parser::new(0).parse_all(module).find_map(|payload| match payload.ok()? {
        Payload::CodeSectionStart { range, .. } if name == "code" => Some(range),
        Payload::CustomSection(custom) if custom.name() == name => {
            Some(custom.data_offset()..custom.range().end)
        }
        _ => None,
    })
}

#[derive(Default)]
pub struct Names<'m> {
    pub functions: HashMap<u32, &'m str>,
    pub globals: HashMap<u32, &'m str>,
}

impl<'m> Names<'m> {
    pub fn of(module: &'m [u8]) -> Result<Self> {
        let mut names = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            let Payload::CustomSection(custom) = payload? else { continue };
            let KnownCustom::Name(subsections) = custom.as_known() else { continue };
            for subsection in subsections {
                let (into, map) = match subsection? {
                    Name::Function(map) => (&mut names.functions, map),
                    Name::Global(map) => (&mut names.globals, map),
                    _ => continue,
                };
                into.extend(map.into_iter().flatten().map(|naming| (naming.index, naming.name)));
            }
        }
        Ok(names)
    }
}

pub struct Landmark {
    /// Its place in the code section.
    pub addresses: Range<u64>,
    /// Its function, and what it does.
    pub description: String,
    pub stack_height: u32,
}

/// The landmarks of the functions that `is_shared` picks by name.
pub fn landmarks(module: &[u8], names: &Names, is_shared: impl Fn(&str) -> bool) -> Result<Vec<Landmark>> {
    let code_start = section(module, "code").unwrap_or_default().start;
    let shared = |function| names.functions.get(&function).filter(|name| is_shared(name));
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let mut landmarks = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        let ValidPayload::Func(function, body) = validator.payload(&payload?)? else { continue };
        let Some(name) = shared(function.index) else { continue };
        let mut function = function.into_validator(Default::default());
        function.read_locals(&mut body.get_binary_reader())?;
        let mut operators = body.get_operators_reader()?;
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            let action = match operator {
                Operator::Call { function_index } => {
                    shared(function_index).filter(|name| !is_runtime(name)).map(|name| format!("call {name}"))
                }
                _ => is_untouched(&operator).then(|| format!("{operator:?}")),
            };
            let is_live = (0..function.control_stack_height() as usize)
                .all(|depth| function.get_control_frame(depth).is_some_and(|frame| !frame.unreachable));
            landmarks.extend(action.filter(|_| is_live).map(|action| Landmark {
                addresses: (offset - code_start) as u64..(operators.original_position() - code_start) as u64,
                description: format!("{action} in {name}"),
                stack_height: function.operand_stack_height(),
            }));
            function.op(offset, &operator)?;
        }
    }
    Ok(landmarks)
}

/// Whether the passes may add or drop calls of a function.
fn is_runtime(name: &str) -> bool {
    name.starts_with("__") || name.contains("jmp") || ["free", "malloc", "getTempRet0"].contains(&name)
}

fn is_untouched(operator: &Operator) -> bool {
    use Operator as O;
    matches!(
        operator,
        O::I32Mul
            | O::I32Xor
            | O::I32ShrS
            | O::I32ShrU
            | O::I32DivS
            | O::I32RemS
            | O::I32LtS
            | O::I32GtS
            | O::I32LeS
            | O::I32GeS
            | O::I32Store8 { .. }
            | O::I32Store16 { .. }
            | O::I32Load8S { .. }
            | O::I32Load16U { .. }
            | O::I64Add
            | O::I64Sub
            | O::I64Mul
            | O::F64Add
            | O::F64Mul
    )
}
