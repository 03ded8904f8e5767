//! Reads the specification's test scripts, as text or as wabt's JSON.
//!
//! Only the commands about valid modules that link are kept.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value as Json;
use wast::core::{NanPattern, WastArgCore, WastRetCore};
use wast::parser::{self, ParseBuffer};
use wast::{Wast, WastArg, WastDirective, WastExecute, WastInvoke, WastRet};

use crate::oracle::Value;

pub enum Command {
    Module(Vec<u8>),
    Register(String),
    Invoke { name: String, args: Vec<Value>, expected: Expected },
}

#[derive(Debug)]
pub enum Expected {
    /// `None` stands for any NaN.
    Values(Vec<Option<Value>>),
    Trap,
    Exhaustion,
    Exception,
}

/// Commands with their line numbers.
pub type Script = Vec<(usize, Command)>;

pub fn read(path: &Path) -> Result<Script> {
    let text = std::fs::read_to_string(path)?;
    if path.extension().is_some_and(|extension| extension == "json") {
        from_json(&serde_json::from_str(&text)?, path)
    } else {
        from_text(&text)
    }
}

fn from_text(text: &str) -> Result<Script> {
    use WastDirective as D;
    let buffer = ParseBuffer::new(text)?;
    let mut script = Script::new();
    for directive in parser::parse::<Wast>(&buffer)?.directives {
        let line = directive.span().linecol_in(text).0 + 1;
        let command = match directive {
            D::Module(mut module) => Command::Module(module.encode()?),
            D::Register { name, .. } => Command::Register(name.to_owned()),
            D::AssertReturn { exec: WastExecute::Invoke(call), results, .. } => {
                invocation(&call, Expected::Values(results.iter().map(result).collect::<Result<_>>()?))?
            }
            D::AssertTrap { exec: WastExecute::Invoke(call), .. } => invocation(&call, Expected::Trap)?,
            D::AssertException { exec: WastExecute::Invoke(call), .. } => {
                invocation(&call, Expected::Exception)?
            }
            D::AssertExhaustion { call, .. } => invocation(&call, Expected::Exhaustion)?,
            D::AssertInvalid { .. } | D::AssertMalformed { .. } | D::AssertUnlinkable { .. } => continue,
            _ => bail!("line {line} has a command that this reader lacks"),
        };
        script.push((line, command));
    }
    Ok(script)
}

fn invocation(call: &WastInvoke, expected: Expected) -> Result<Command> {
    let args = call.args.iter().map(|arg| {
        Ok(match arg {
            WastArg::Core(WastArgCore::I32(value)) => Value::I32(*value),
            WastArg::Core(WastArgCore::I64(value)) => Value::I64(*value),
            WastArg::Core(WastArgCore::F32(value)) => Value::F32(value.bits),
            WastArg::Core(WastArgCore::F64(value)) => Value::F64(value.bits),
            WastArg::Core(WastArgCore::RefNull(_)) => Value::Null,
            WastArg::Core(WastArgCore::RefExtern(number)) => Value::Extern(*number),
            _ => bail!("this reader lacks the argument {arg:?}"),
        })
    });
    Ok(Command::Invoke { name: call.name.to_owned(), args: args.collect::<Result<_>>()?, expected })
}

fn result(result: &WastRet) -> Result<Option<Value>> {
    Ok(Some(match result {
        WastRet::Core(WastRetCore::I32(value)) => Value::I32(*value),
        WastRet::Core(WastRetCore::I64(value)) => Value::I64(*value),
        WastRet::Core(WastRetCore::F32(NanPattern::Value(value))) => Value::F32(value.bits),
        WastRet::Core(WastRetCore::F64(NanPattern::Value(value))) => Value::F64(value.bits),
        WastRet::Core(WastRetCore::F32(_) | WastRetCore::F64(_)) => return Ok(None),
        WastRet::Core(WastRetCore::RefNull(_)) => Value::Null,
        WastRet::Core(WastRetCore::RefExtern(Some(number))) => Value::Extern(*number),
        WastRet::Core(WastRetCore::RefFunc(_)) => Value::Opaque,
        _ => bail!("this reader lacks the result {result:?}"),
    }))
}

fn from_json(json: &Json, path: &Path) -> Result<Script> {
    let text = |json: &Json| json.as_str().map(str::to_owned).context("a string is missing");
    let mut script = Script::new();
    for command in json["commands"].as_array().context("it has no commands")? {
        let invocation = |expected| {
            let action = &command["action"];
            anyhow::Ok(Command::Invoke {
                name: text(&action["field"])?,
                args: values(&action["args"])?,
                expected,
            })
        };
        let parsed = match text(&command["type"])?.as_str() {
            "module" => Command::Module(std::fs::read(path.with_file_name(text(&command["filename"])?))?),
            "register" => Command::Register(text(&command["as"])?),
            "assert_return" => {
                invocation(Expected::Values(values(&command["expected"])?.into_iter().map(Some).collect()))?
            }
            "assert_trap" => invocation(Expected::Trap)?,
            "assert_exception" => invocation(Expected::Exception)?,
            "assert_invalid" | "assert_malformed" => continue,
            other => bail!("this reader lacks the command {other}"),
        };
        script.push((command["line"].as_u64().unwrap_or(0) as usize, parsed));
    }
    Ok(script)
}

fn values(list: &Json) -> Result<Vec<Value>> {
    let value = |json: &Json| {
        let bits: u64 = json["value"].as_str().context("a value is missing")?.parse()?;
        Ok(match json["type"].as_str() {
            Some("i32") => Value::I32(bits as i32),
            Some("i64") => Value::I64(bits as i64),
            Some("f32") => Value::F32(bits as u32),
            Some("f64") => Value::F64(bits),
            _ => bail!("this reader lacks the value {json}"),
        })
    };
    list.as_array().context("a list is missing")?.iter().map(value).collect()
}
