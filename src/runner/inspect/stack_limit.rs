//! Lets a recursion go as deep as it does natively.
//!
//! `lind-boot` has no option for the engine's stack, and leaves it at 512 KiB of a thread that has far
//! more. Each function compares the stack pointer with a limit in memory, and traps. At that trap we
//! lower the limit, and let the function begin again.

use std::ffi::c_long;

use nix::sys::ptrace;
use nix::unistd::Pid;

use super::machine_code::STACK_OVERFLOW;
use super::process::Process;

/// `ROOM_FOR_FRAMES` in `shims/libc/internal/processes.h` goes by this.
const DEEPEST: u64 = 8 << 20;
/// For the runtime's own code, which the deepest function may call.
const MARGIN: u64 = 512 << 10;

/// `push rbp; mov rbp, rsp`
const FRAME_SET_UP: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
/// `mov r10, [rdi + 8]; mov r10, [r10 + N]`, without its last byte, which is N.
const LIMIT_LOAD: [u8; 7] = [0x4c, 0x8b, 0x57, 0x08, 0x4d, 0x8b, 0x52];

/// `None` if the thread has stopped at anything else, in code of another shape, or with no more stack to give.
pub fn extend(thread: Pid, process: &mut Process) -> Option<()> {
    let mut registers = ptrace::getregs(thread).ok()?;
    process.read_mappings(thread);
    let (module, offset) = process.module_at(registers.rip)?;
    let code = module.machine_code()?;
    code.trap_at(offset).filter(|&trap| trap == STACK_OVERFLOW)?;
    let function = registers.rip - code.distance_from_function_start(offset)?;

    let mut prologue = [0; FRAME_SET_UP.len() + LIMIT_LOAD.len() + 1];
    process.read(function, &mut prologue)?;
    let &[field] = prologue.strip_prefix(&FRAME_SET_UP)?.strip_prefix(&LIMIT_LOAD)? else { return None };
    let address = process.read_word(registers.rdi + 8)? + u64::from(field);
    let limit = lowest_limit(thread, registers.rsp)?;
    if process.read_word(address)? <= limit {
        return None;
    }
    ptrace::write(thread, address as _, limit as c_long).ok()?;
    registers.rip = function + FRAME_SET_UP.len() as u64;
    ptrace::setregs(thread, registers).ok()
}

fn lowest_limit(thread: Pid, stack_pointer: u64) -> Option<u64> {
    let (stack, grows) = Process::stack_around(thread, stack_pointer)?;
    // `lind-boot` has our limit.
    let of_first_thread =
        rustix::process::getrlimit(rustix::process::Resource::Stack).current.unwrap_or(u64::MAX);
    let size = if grows { of_first_thread } else { stack.end - stack.start };
    Some(stack.end - size.checked_sub(MARGIN)?.min(DEEPEST))
}
