//! Rewrites a module so that the host can reach all of its state.

use anyhow::Result;
use wasm_encoder::{ExportKind, ExportSection, RawSection, SectionId};
use wasmparser::{Operator, Parser, Payload, TypeRef};
use wasmtime::{AsContextMut, Global, Instance, Memory};

/// The start function becomes this export, because a forked instance must not run it again.
pub const START: &str = "oracle:start";

pub fn memory_name(index: u32) -> String {
    format!("oracle:memory{index}")
}

fn global_name(index: u32) -> String {
    format!("oracle:global{index}")
}

pub fn memories(mut store: impl AsContextMut, instance: Instance) -> Vec<Memory> {
    (0..).map_while(|index| instance.get_memory(&mut store, &memory_name(index))).collect()
}

pub fn globals(mut store: impl AsContextMut, instance: Instance) -> Vec<Global> {
    (0..).map_while(|index| instance.get_global(&mut store, &global_name(index))).collect()
}

pub struct Exposed {
    pub bytes: Vec<u8>,
    /// Whether it changes tables, segments or reference globals, which no fork can copy.
    pub has_other_state: bool,
}

pub fn expose(bytes: &[u8]) -> Result<Exposed> {
    let mut exports = ExportSection::new();
    let (mut globals, mut memories, mut has_other_state) = (0, 0, false);
    let (mut before_exports, mut after_exports) = (Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(bytes) {
        let payload = payload?;
        let section = payload.as_section().map(|(id, range)| RawSection { id, data: &bytes[range] });
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let ty = import?.ty;
                    globals += u32::from(matches!(ty, TypeRef::Global(_)));
                    memories += u32::from(matches!(ty, TypeRef::Memory(_)));
                }
            }
            Payload::MemorySection(section) => memories += section.count(),
            Payload::GlobalSection(section) => {
                for global in section {
                    let ty = global?.ty;
                    globals += 1;
                    has_other_state |= ty.mutable && ty.content_type.is_reference_type();
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    exports.export(export.name, export.kind.into(), export.index);
                }
                continue;
            }
            Payload::StartSection { func, .. } => {
                exports.export(START, ExportKind::Func, func);
                continue;
            }
            Payload::CodeSectionEntry(body) => {
                for operator in body.get_operators_reader()? {
                    has_other_state |= changes_other_state(&operator?);
                }
            }
            _ => {}
        }
        let Some(section) = section else { continue };
        let is_early =
            (1..SectionId::Export as u8).contains(&section.id) || section.id == SectionId::Tag as u8;
        if is_early { &mut before_exports } else { &mut after_exports }.push(section);
    }
    (0..globals).for_each(|index| _ = exports.export(&global_name(index), ExportKind::Global, index));
    (0..memories).for_each(|index| _ = exports.export(&memory_name(index), ExportKind::Memory, index));

    let mut module = wasm_encoder::Module::new();
    before_exports.iter().for_each(|section| _ = module.section(section));
    module.section(&exports);
    after_exports.iter().for_each(|section| _ = module.section(section));
    Ok(Exposed { bytes: module.finish(), has_other_state })
}

fn changes_other_state(operator: &Operator) -> bool {
    use Operator as O;
    matches!(
        operator,
        O::TableSet { .. }
            | O::TableGrow { .. }
            | O::TableFill { .. }
            | O::TableCopy { .. }
            | O::TableInit { .. }
            | O::ElemDrop { .. }
            | O::DataDrop { .. }
    )
}
