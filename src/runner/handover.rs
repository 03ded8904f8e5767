//! Gets arguments and variables that are not UTF-8 through `lind-boot`, which takes only that.
//!
//! They travel as at an `exec`, and `shims/libc/process/handover.c` has the format: a stray byte becomes
//! a private-use character, and one more variable tells the C library to turn those back.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Environment;
use super::supervisor::FIRST_PROCESS;

const NOTE_VARIABLE: &str = "LIND_CC_EXEC";
/// The character for a byte is this much higher.
const ESCAPES: u32 = 0xf700;

/// Returns the arguments.
pub fn make_text(program: &Path, args: &[OsString], environment: &mut Environment) -> Vec<OsString> {
    environment.remove(NOTE_VARIABLE);
    if args.iter().chain(environment.values()).all(|text| text.to_str().is_some()) {
        return args.to_vec();
    }
    environment.change_values(escape);
    let path = program.as_os_str();
    let path_hash =
        path.as_bytes().iter().fold(0u32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let has_escapes = [1];
    let note = [&FIRST_PROCESS.to_le_bytes()[..], &path_hash.to_le_bytes(), &has_escapes].concat();
    let note: String = note.iter().map(|byte| format!("{byte:02x}")).collect();
    environment.set(NOTE_VARIABLE, format!("{note}:{}", escape(path).display()));
    args.iter().map(|arg| escape(arg)).collect()
}

fn escape(text: &OsStr) -> OsString {
    let for_byte = |byte: u8| char::from_u32(ESCAPES + u32::from(byte)).expect("a private-use character");
    let mut escaped = String::new();
    for chunk in text.as_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            if (for_byte(0x80)..=for_byte(0xff)).contains(&character) {
                escaped.extend(character.to_string().bytes().map(for_byte));
            } else {
                escaped.push(character);
            }
        }
        escaped.extend(chunk.invalid().iter().copied().map(for_byte));
    }
    escaped.into()
}
