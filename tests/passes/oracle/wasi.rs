//! As much of WASI as printing takes. It has no state to lose in a fork, and its clock stands still.

use anyhow::Result;
use wasmtime::Val;

const BAD_DESCRIPTOR: i32 = 8;

#[derive(Debug, thiserror::Error)]
#[error("it exited with {0}")]
pub struct Exit(pub i32);

/// The passes rely on Lind never to unwind in the others.
pub fn may_suspend(name: &str) -> bool {
    !(name.starts_with("args_") || name.starts_with("environ_") || name == "random_get")
}

pub fn read_word(memory: &[u8], address: usize) -> usize {
    u32::from_le_bytes(std::array::from_fn(|byte| memory[address + byte])) as usize
}

pub fn write_word(memory: &mut [u8], address: usize, word: usize) {
    memory[address..][..4].copy_from_slice(&(word as u32).to_le_bytes());
}

pub fn call(name: &str, params: &[Val], memory: &mut [u8], output: &mut Vec<u8>) -> Result<i32> {
    let arg = |index: usize| params[index].unwrap_i32() as usize;
    match name {
        "proc_exit" => return Err(Exit(params[0].unwrap_i32()).into()),
        // The one argument is the empty string.
        "args_sizes_get" => (0..2).for_each(|index| write_word(memory, arg(index), 1)),
        "args_get" => {
            write_word(memory, arg(0), arg(1));
            memory[arg(1)] = 0;
        }
        "environ_sizes_get" => (0..2).for_each(|index| write_word(memory, arg(index), 0)),
        "environ_get" | "random_get" => {}
        "clock_time_get" => memory[arg(2)..][..8].fill(0),
        "fd_write" => {
            let before = output.len();
            for vector in (arg(1)..).step_by(8).take(arg(2)) {
                output.extend(&memory[read_word(memory, vector)..][..read_word(memory, vector + 4)]);
            }
            write_word(memory, arg(3), output.len() - before);
        }
        _ => return Ok(BAD_DESCRIPTOR),
    }
    Ok(0)
}
