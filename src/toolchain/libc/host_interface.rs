//! What differs between the versions of Lind that we support, as their own C library shows it.

use anyhow::{Context, Result};
use wasmparser::{Operator, Parser, Payload, ValType};

use super::repair::Glibc;
use crate::toolchain::object::Object;

const CLONE: i32 = 56;
const CLONE3: i32 = 435;

/// The definitions that `shims/libc/internal/host.h` needs.
pub fn flags(glibc: &Glibc) -> Result<Vec<String>> {
    let defining = |name: &str| {
        let found = glibc.members.iter().find_map(|member| Some((&member.object, member.object.find(name)?)));
        found.with_context(|| format!("this version of Lind is not supported: its libc.a lacks `{name}`"))
    };
    let (object, call) = defining("make_threei_call")?;
    let has_wide_results = object.signature(call).is_some_and(|ty| ty.results() == [ValType::I64]);
    let clone = if has_constant(defining("__clone3")?.0, CLONE3)? { CLONE3 } else { CLONE };
    Ok(vec![
        format!("-DHOST_HAS_WIDE_RESULTS={}", u8::from(has_wide_results)),
        format!("-DHOST_CLONE_NUMBER={clone}"),
    ])
}

fn has_constant(object: &Object, wanted: i32) -> Result<bool> {
    for payload in Parser::new(0).parse_all(&object.to_bytes()) {
        let Payload::CodeSectionEntry(body) = payload? else { continue };
        for operator in body.get_operators_reader()? {
            if matches!(operator?, Operator::I32Const { value } if value == wanted) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
