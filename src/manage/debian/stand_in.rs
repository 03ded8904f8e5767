//! ELF files that stand in for modules, since Debian's tools look into nothing else.
//!
//! A stand-in has its module's soname, needed libraries, run paths and symbols, and no code. Its build id
//! is the module's hash. Its machine is none, so that no library of this machine can be taken for one.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use object::elf;
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};

use super::runtime_package::MARKER;
use crate::system::files;
use crate::toolchain::cxx;
use crate::toolchain::libraries::{ALWAYS_PRELOADED, Interface};

/// Little-endian ELF32, for the system "standalone".
const MAGIC: &[u8] = b"\x7fELF\x01\x01\x01\xff";
/// What `strip` adds to the end of a stand-in.
const STRIPPED: &[u8] = b"stripped";

/// The one symbol of the runtime's marker. A library of which nothing is used would be warned of.
const MARKER_SYMBOL: &str = "lind_runtime";

pub type BuildId = [u8; 20];
const NOTE_HEADER: [u32; 4] =
    [4, size_of::<BuildId>() as u32, elf::NT_GNU_BUILD_ID, u32::from_le_bytes(*b"GNU\0")];
/// The note comes right after the file's header and its two program headers.
const NOTE_OFFSET: usize = 52 + 2 * 32;

#[derive(Default)]
pub struct StandIn {
    pub build_id: BuildId,
    is_dynamic: bool,
    /// Tags of the dynamic section, with their texts.
    names: Vec<(i64, String)>,
    defined: BTreeSet<String>,
    undefined: BTreeSet<String>,
}

impl StandIn {
    /// `from_runtime` has the symbols that need no package.
    pub fn of(module: &Interface, contents: &[u8], from_runtime: &HashSet<String>) -> Self {
        let mut stand_in = Self { is_dynamic: module.is_dynamic, ..Self::default() };
        blake3::Hasher::new().update(contents).finalize_xof().fill(&mut stand_in.build_id);
        if module.soname == MARKER {
            let names = vec![(elf::DT_SONAME, MARKER.into())];
            return Self { is_dynamic: true, names, defined: [MARKER_SYMBOL.into()].into(), ..stand_in };
        }

        let is_runtime = |name: &str| ALWAYS_PRELOADED.contains(&name) || name == cxx::SONAME;
        let needed = module.needed.iter().map(String::as_str).filter(|name| !is_runtime(name));
        stand_in.names.extend(needed.chain([MARKER]).map(|name| (elf::DT_NEEDED, name.into())));
        if !module.is_program {
            stand_in.names.push((elf::DT_SONAME, module.soname.clone()));
            stand_in.defined.extend(module.symbols.iter().cloned());
        }
        if !module.run_paths.is_empty() {
            stand_in.names.push((elf::DT_RUNPATH, module.run_paths.join(":")));
        }
        let imports =
            module.imports.iter().filter(|import| !import.is_weak && !from_runtime.contains(&import.name));
        stand_in.undefined.extend(imports.map(|import| import.name.clone()).chain([MARKER_SYMBOL.into()]));
        stand_in
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let note = [&NOTE_HEADER.map(u32::to_le_bytes).concat()[..], &self.build_id].concat();
        let mut bytes = Vec::new();
        let mut elf = Writer::new(object::Endianness::Little, false, &mut bytes);

        // The library has us reserve each part, and then write them in the same order.
        let note_name = elf.add_section_name(b".note.gnu.build-id");
        let note_section = elf.reserve_section_index();
        elf.reserve_dynsym_section_index();
        elf.reserve_dynstr_section_index();
        elf.reserve_dynamic_section_index();
        // With a symbol table, `file` calls it "not stripped".
        elf.reserve_symtab_section_index();
        elf.reserve_strtab_section_index();
        elf.reserve_shstrtab_section_index();

        let names: Vec<_> =
            self.names.iter().map(|(tag, text)| (*tag, elf.add_dynamic_string(text.as_bytes()))).collect();
        let mut symbols = Vec::new();
        for (list, section) in [(&self.undefined, None), (&self.defined, Some(note_section))] {
            for name in list {
                elf.reserve_dynamic_symbol_index();
                let name = Some(elf.add_dynamic_string(name.as_bytes()));
                let st_info = elf::STB_GLOBAL << 4 | elf::STT_FUNC;
                symbols.push(Sym {
                    name,
                    section,
                    st_info,
                    st_other: 0,
                    st_shndx: 0,
                    st_value: 0,
                    st_size: 0,
                });
            }
        }
        elf.reserve_null_symbol_index();
        elf.require_strtab();

        elf.reserve_file_header();
        elf.reserve_program_headers(2);
        elf.reserve(note.len(), 4);
        elf.reserve_dynsym();
        elf.reserve_dynstr();
        let dynamic_offset = elf.reserve_dynamic(names.len() + 1);
        let dynamic_size = elf.reserved_len() - dynamic_offset;
        elf.reserve_symtab();
        elf.reserve_strtab();
        elf.reserve_shstrtab();
        elf.reserve_section_headers();

        elf.write_file_header(&FileHeader {
            os_abi: elf::ELFOSABI_STANDALONE,
            abi_version: 0,
            e_type: if self.is_dynamic { elf::ET_DYN } else { elf::ET_EXEC },
            e_machine: elf::EM_NONE,
            e_entry: 0,
            e_flags: 0,
        })?;
        let dynamic_kind = if self.is_dynamic { elf::PT_DYNAMIC } else { elf::PT_NULL };
        elf.write_program_header(&segment(elf::PT_NOTE, NOTE_OFFSET, note.len()));
        elf.write_program_header(&segment(dynamic_kind, dynamic_offset, dynamic_size));
        elf.write(&note);
        elf.write_null_dynamic_symbol();
        symbols.iter().for_each(|symbol| elf.write_dynamic_symbol(symbol));
        elf.write_dynstr();
        elf.write_align_dynamic();
        for (tag, text) in names {
            elf.write_dynamic_string(tag, text)?;
        }
        elf.write_dynamic(elf::DT_NULL, 0)?;
        elf.write_null_symbol();
        elf.write_strtab();
        elf.write_shstrtab();

        elf.write_null_section_header();
        elf.write_section_header(&SectionHeader {
            name: Some(note_name),
            sh_type: elf::SHT_NOTE,
            sh_flags: elf::SHF_ALLOC.into(),
            sh_addr: 0,
            sh_offset: NOTE_OFFSET as u64,
            sh_size: note.len() as u64,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: 4,
            sh_entsize: 0,
        });
        elf.write_dynsym_section_header(0, 1);
        elf.write_dynstr_section_header(0);
        elf.write_dynamic_section_header(0);
        elf.write_symtab_section_header(1);
        elf.write_strtab_section_header();
        elf.write_shstrtab_section_header();
        Ok(bytes)
    }
}

fn segment(p_type: u32, offset: usize, size: usize) -> ProgramHeader {
    let (p_offset, p_filesz) = (offset as u64, size as u64);
    ProgramHeader {
        p_type,
        p_flags: elf::PF_R,
        p_offset,
        p_vaddr: 0,
        p_paddr: 0,
        p_filesz,
        p_memsz: 0,
        p_align: 4,
    }
}

/// `None` if the file is no stand-in.
pub fn build_id_of(path: &Path) -> Option<BuildId> {
    let contents = files::read(Some(path).filter(|path| path.is_file())?).ok()?;
    let bytes = Some((*contents).as_ref()).filter(|bytes| bytes.starts_with(MAGIC))?;
    bytes.get(NOTE_OFFSET + size_of_val(&NOTE_HEADER)..)?.first_chunk().copied()
}

/// Notes that the module is to be stripped. The file is a mount point, so it changes in place.
pub fn mark_stripped(path: &Path) -> Result<()> {
    Ok(std::fs::File::options().append(true).open(path)?.write_all(STRIPPED)?)
}

pub fn is_marked_stripped(path: &Path) -> Result<bool> {
    Ok(std::fs::read(path)?.ends_with(STRIPPED))
}
