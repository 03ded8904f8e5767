//! The mock host's functions: Lind's three for libraries, and those of `mock.h`.

use anyhow::{Context, Result};
use wasmtime::{AsContextMut, Caller, Func, FuncType, Val, ValType};

use super::host::{self, Host, Thread};
use super::process::name_in_root;

/// The error by which a process ends.
#[derive(Debug, thiserror::Error)]
#[error("exit with {0}")]
struct Exit(i32);

pub fn exit_status(ending: Result<()>) -> Result<i32> {
    let error = ending.err().context("a process did not exit")?;
    error.chain().find_map(|cause| cause.downcast_ref()).map(|Exit(status)| *status).ok_or(error)
}

type Call = fn(&mut Host, &[u32]) -> Result<i32>;

/// Each with its module, its name, and the numbers of its parameters and results.
const CALLS: [(&str, &str, usize, usize, Call); 11] = [
    ("lind", "dlopen", 2, 1, |host, arguments| {
        let path = host.data_mut().process.text(arguments[0])?;
        host::dlopen(host, &path, arguments[1])
    }),
    ("lind", "dlsym", 2, 1, |host, arguments| {
        let name = host.data_mut().process.text(arguments[1])?;
        Ok(host::dlsym(host, arguments[0], &name))
    }),
    ("lind", "dlclose", 1, 1, |host, arguments| Ok(host::dlclose(host, arguments[0]))),
    ("mock", "fork", 2, 1, |host, arguments| exit_status(host::fork(host, arguments[0], arguments[1]))),
    ("mock", "thread", 2, 0, |host, arguments| host::thread(host, arguments[0], arguments[1]).map(|()| 0)),
    ("mock", "exit", 1, 0, |_, arguments| Err(Exit(arguments[0] as i32).into())),
    ("mock", "print", 3, 0, print),
    ("mock", "find_file", 2, 1, find_file),
    ("mock", "name_file", 2, 1, name_file),
    ("mock", "read_file", 3, 1, read_file),
    ("mock", "write_file", 4, 0, write_file),
];

pub fn functions(host: &mut Host) -> [(&'static str, &'static str, Func); CALLS.len()] {
    CALLS.map(|(module, name, parameters, results, call)| {
        let ty = FuncType::new(host.engine(), vec![ValType::I32; parameters], vec![ValType::I32; results]);
        let function = Func::new(&mut *host, ty, move |mut caller: Caller<Thread>, arguments, results| {
            let arguments: Vec<u32> = arguments.iter().map(|argument| argument.unwrap_i32() as u32).collect();
            let result =
                call(&mut caller.as_context_mut(), &arguments).map_err(wasmtime::Error::from_anyhow)?;
            results.fill(Val::I32(result));
            Ok(())
        });
        (module, name, function)
    })
}

fn print(host: &mut Host, arguments: &[u32]) -> Result<i32> {
    let [fd, address, size] = arguments.try_into()?;
    let process = &mut host.data_mut().process;
    let bytes = process.bytes(address, size)?.to_vec();
    process.printed.lock().expect("nothing panics with it")[fd as usize - 1].extend(bytes);
    Ok(0)
}

fn find_file(host: &mut Host, arguments: &[u32]) -> Result<i32> {
    let [path, creates] = arguments.try_into()?;
    let process = &mut host.data_mut().process;
    let path = process.text(path)?;
    if creates != 0 {
        process.files.push((name_in_root(&path).to_owned(), Vec::new()));
    }
    Ok(process.find_file(&path).map_or(-1, |file| file as i32))
}

fn name_file(host: &mut Host, arguments: &[u32]) -> Result<i32> {
    let [file, address] = arguments.try_into()?;
    let process = &mut host.data_mut().process;
    let Some(name) = process.files.get(file as usize).map(|(name, _)| format!("{name}\0")) else {
        return Ok(0);
    };
    process.bytes(address, name.len() as u32)?.copy_from_slice(name.as_bytes());
    Ok(1)
}

fn read_file(host: &mut Host, arguments: &[u32]) -> Result<i32> {
    let [file, address, size] = arguments.try_into()?;
    let process = &mut host.data_mut().process;
    let contents = process.files[file as usize].1.clone();
    process.bytes(address, size)?.copy_from_slice(&contents[..size as usize]);
    Ok(contents.len() as i32)
}

fn write_file(host: &mut Host, arguments: &[u32]) -> Result<i32> {
    let [file, address, size, offset] = arguments.try_into()?;
    let process = &mut host.data_mut().process;
    let bytes = process.bytes(address, size)?.to_vec();
    let (contents, end) = (&mut process.files[file as usize].1, (offset + size) as usize);
    contents.resize(contents.len().max(end), 0);
    contents[offset as usize..end].copy_from_slice(&bytes);
    Ok(0)
}
