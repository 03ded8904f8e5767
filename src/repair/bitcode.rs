//! Tells from bitcode that a module needs no repair, which spares printing it and reading it back.
//!
//! Only control flow is read. Whatever is in doubt is left to the repair of the text.

use super::hazards::{Flow, has_only_plain_loops};
use super::{LANDING_PAD_PERSONALITIES, bitstream, names_symbol};

const MODULE_BLOCK: u64 = 8;
const FUNCTION_BLOCK: u64 = 12;

/// The codes of a function's records.
const BLOCK_COUNT: u64 = 1;
const RET: u64 = 10;
const BR: u64 = 11;
const SWITCH: u64 = 12;
const INVOKE: u64 = 13;
const UNREACHABLE: u64 = 15;
const PHI: u64 = 16;
const ALLOCA: u64 = 19;
const CLEANUPRET: u64 = 48;
const CATCHRET: u64 = 49;
const CATCHPAD: u64 = 50;
const CLEANUPPAD: u64 = 51;
const CATCHSWITCH: u64 = 52;

pub fn needs_no_repair(bitcode: &[u8]) -> bool {
    let is_sound = |records: &[Vec<u64>]| {
        let is_pad = |record: &Vec<u64>| matches!(record.first(), Some(&(CATCHSWITCH | CLEANUPPAD)));
        (!records.iter().any(is_pad) || has_only_plain_loops(&read_flow(records)?)).then_some(())
    };
    !LANDING_PAD_PERSONALITIES.iter().chain(&["@setjmp"]).any(|symbol| names_symbol(bitcode, symbol))
        && bitstream::for_each_block(bitcode, &[MODULE_BLOCK, FUNCTION_BLOCK], is_sound).is_some()
}

/// `None` if the function has what may be another hazard than a cycle, or a terminator not known here.
fn read_flow(records: &[Vec<u64>]) -> Option<Vec<Flow>> {
    let mut blocks = Vec::new();
    let (mut block_count, mut is_pad, mut has_phis) = (0, false, false);
    for record in records {
        let successors: Vec<u64> = match record[..] {
            [ALLOCA, ..] if !blocks.is_empty() => return None,
            [CATCHSWITCH, ..] if has_phis => return None,
            [RET | UNREACHABLE, ..] => Vec::new(),
            [BR, target] => vec![target],
            [BR, one, other, _] | [INVOKE, _, _, one, other, ..] => vec![one, other],
            [SWITCH, _, _, ref targets_and_values @ ..] => {
                targets_and_values.iter().copied().step_by(2).collect()
            }
            [CLEANUPRET | CATCHRET, _, ref targets @ ..] | [CATCHSWITCH, _, _, ref targets @ ..] => {
                targets.to_vec()
            }
            [code, ref operands @ ..] => {
                if code == BLOCK_COUNT {
                    block_count = *operands.first()?;
                }
                is_pad |= matches!(code, CATCHPAD | CLEANUPPAD);
                has_phis |= code == PHI;
                continue;
            }
            [] => return None,
        };
        let successors = successors.into_iter().map(|block| (block < block_count).then_some(block as usize));
        blocks.push(Flow {
            is_pad: is_pad || record[0] == CATCHSWITCH,
            successors: successors.collect::<Option<_>>()?,
        });
        (is_pad, has_phis) = (false, false);
    }
    (!blocks.is_empty() && blocks.len() as u64 == block_count).then_some(blocks)
}
