//! Follows a 32-bit TA's calls by its tables, as the Exception Handling ABI for the Arm Architecture
//! lays them out. Its code keeps no frame records.

use zerocopy::FromBytes;

use super::program::Program;
use crate::machine::Machine;

const SP: usize = 13;
const LR: usize = 14;
const PC: usize = 15;
/// Marks a word that holds opcodes, and not the distance to something.
const COMPACT: u32 = 1 << 31;
const CANNOT_UNWIND: u32 = 1;

/// The addresses of the calls that led to `pc`, innermost first.
pub fn callers<M: Machine>(
    program: &mut Program<M>,
    x: &[u64; 31],
    pc: u64,
) -> impl Iterator<Item = u64> {
    let mut registers: [u32; 16] = core::array::from_fn(|index| x[index] as u32);
    registers[PC] = pc as u32;
    core::iter::from_fn(move || {
        let opcodes = opcodes(program, registers[PC])?;
        registers[PC] = 0;
        undo(program, &opcodes, &mut registers)?;
        let returns_to = if registers[PC] == 0 {
            registers[LR]
        } else {
            registers[PC]
        };
        // That is within the call, whether it is in Arm or Thumb code.
        registers[PC] = (returns_to & !1).checked_sub(2)?;
        Some(registers[PC].into())
    })
}

fn word(program: &mut Program<impl Machine>, address: u32) -> Option<u32> {
    Some(
        u32::read_from_prefix(program.space.memory(address.into()))
            .ok()?
            .0,
    )
}

/// Follows the signed 31-bit distance at `address`.
fn follow(program: &mut Program<impl Machine>, address: u32) -> Option<u32> {
    Some(address.wrapping_add_signed((word(program, address)? << 1) as i32 >> 1))
}

/// What undoes the prologue of the function that holds `pc`.
fn opcodes(program: &mut Program<impl Machine>, pc: u32) -> Option<heapless::Vec<u8, 32>> {
    let entries = program
        .exception_index(pc.into())?
        .step_by(8)
        .map(|it| it as u32);
    let entry = entries.take_while(|&it| follow(program, it).is_some_and(|start| start <= pc));
    let mut address = entry.last()?.checked_add(4)?;
    match word(program, address)? {
        CANNOT_UNWIND => return None,
        distance if distance & COMPACT == 0 => address = follow(program, address)?,
        _ => {}
    }
    // The opcodes start at a byte that depends on the personality routine, and may go on in more words.
    let (skipped, more) = match word(program, address)?.to_be_bytes() {
        [0x80, ..] => (1, 0),
        [0x81 | 0x82, more, ..] => (2, more),
        _ => {
            address = address.checked_add(4)?;
            (1, word(program, address)?.to_be_bytes()[0])
        }
    };
    let words = (0..=more).map_while(|it| word(program, address.checked_add(4 * u32::from(it))?));
    Some(
        words
            .flat_map(u32::to_be_bytes)
            .skip(skipped)
            .take(32)
            .collect(),
    )
}

fn undo(
    program: &mut Program<impl Machine>,
    opcodes: &[u8],
    registers: &mut [u32; 16],
) -> Option<()> {
    let mut bytes = opcodes.iter().map(|&byte| u32::from(byte));
    while let Some(opcode) = bytes.next() {
        let (low, mut popped) = (opcode & 7, 0_u32);
        let distance = match opcode {
            0x00..=0x3f => opcode * 4 + 4,
            0x40..=0x7f => ((opcode & 0x3f) * 4 + 4).wrapping_neg(),
            0x80..=0x8f => {
                popped = Some((opcode & 0xf) << 12 | bytes.next()? << 4).filter(|&it| it != 0)?;
                0
            }
            0x90..=0x9f => registers[opcode as usize & 0xf].wrapping_sub(registers[SP]),
            0xa0..=0xaf => {
                popped = ((2 << low) - 1) << 4 | (opcode >> 3 & 1) << LR;
                0
            }
            0xb0 => break,
            0xb1 => {
                popped = bytes.next()? & 0xf;
                0
            }
            0xb2 => {
                let mut number = 0;
                for shift in [0, 7, 14, 21] {
                    let byte = bytes.next()?;
                    number |= (byte & 0x7f) << shift;
                    if byte < 0x80 {
                        break;
                    }
                }
                0x204 + number * 4
            }
            // These pop floating-point registers.
            0xb3 => (bytes.next()? & 0xf) * 8 + 12,
            0xb8..=0xbf => low * 8 + 12,
            0xc8 | 0xc9 => (bytes.next()? & 0xf) * 8 + 8,
            0xd0..=0xd7 => low * 8 + 8,
            _ => return None,
        };
        let mut stack = registers[SP].wrapping_add(distance);
        for index in (0..16).filter(|index| popped >> index & 1 != 0) {
            registers[index] = word(program, stack)?;
            stack = stack.wrapping_add(4);
        }
        if popped >> SP & 1 == 0 {
            registers[SP] = stack;
        }
    }
    Some(())
}
