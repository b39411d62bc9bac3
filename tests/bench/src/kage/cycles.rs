//! Estimates cycles from a trace of instructions, by the Cortex-M4's published timing table.
//!
//! Memory has no wait states, a pipeline refill takes 2 cycles (the table gives 1 to 3), and a
//! division takes 7 (2 to 12). A single load or store takes 2, or 1 straight after another.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use ravelin_tool::build::Elf;
use ravelin_tool::process;
use ravelin_tool::provision::Gcc;

const REFILL: u64 = 2;
const EXCEPTION_ENTRY: u64 = 12;
const EXCEPTION_RETURN: u64 = 10;

#[derive(Clone, Copy)]
struct Timing {
    size: u32,
    cycles: u64,
    /// Whether it overlaps with a neighbour of its kind.
    is_single_transfer: bool,
}

fn words_in_list(operands: &str) -> u64 {
    let list = operands.split(['{', '}']).nth(1).unwrap_or_default();
    let words = list.split(',').map(str::trim).map(|part| {
        let number = |name: &str| name[1..].parse::<u64>().unwrap_or(0);
        let count = part
            .split_once('-')
            .map_or(1, |(first, last)| number(last) - number(first) + 1);
        count << u64::from(part.starts_with('d'))
    });
    words.sum()
}

fn timing(size: u32, mnemonic: &str, operands: &str) -> Timing {
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    let is_pair = is(&["ldrd", "strd"]) || is(&["vldr", "vstr"]) && operands.starts_with('d');
    let is_single_transfer = !is_pair && is(&["ldr", "str", "vldr", "vstr"]);
    let cycles = match () {
        () if is_pair => 3,
        () if is_single_transfer || is(&["tbb", "tbh", "mla", "mls"]) => 2,
        () if is(&["ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop"]) => {
            1 + words_in_list(operands)
        }
        () if is(&["sdiv", "udiv"]) => 7,
        () if is(&["vdiv", "vsqrt"]) => 14,
        () if is(&["isb"]) => 1 + REFILL,
        () => 1,
    };
    Timing {
        size,
        cycles,
        is_single_transfer,
    }
}

fn disassemble(elf: &Path, timings: &mut HashMap<u32, Timing>) -> Result<()> {
    let listing = process::text(Gcc::ArmBareMetal.tool("objdump")?.arg("-d").arg(elf))?;
    for line in listing.lines() {
        let fields: Vec<_> = line.split('\t').collect();
        if let [address, code, mnemonic, ref rest @ ..] = fields[..]
            && let Ok(address) = u32::from_str_radix(address.trim().trim_end_matches(':'), 16)
        {
            let size = 2 * code.split_whitespace().count() as u32;
            timings.insert(address, timing(size, mnemonic, rest.first().unwrap_or(&"")));
        }
    }
    Ok(())
}

/// The cycles between each pair of calls to `trace_mark`. The program is the first of `elves`.
pub fn estimate(trace: &Path, elves: &[Elf], vectors: &[u32]) -> Result<Vec<u64>> {
    let mut timings = HashMap::new();
    elves
        .iter()
        .try_for_each(|elf| disassemble(elf.path(), &mut timings))?;
    let mark = elves[0].symbol("trace_mark")? as u32 & !1;
    let (mut totals, mut inside) = (Vec::new(), false);
    let mut previous: Option<(u32, Timing)> = None;
    for line in BufReader::new(File::open(trace)?).lines() {
        // "Trace 0: HOST [FLAGS/PC/..."
        let line = line?;
        let Some(address) = line
            .strip_prefix("Trace")
            .and_then(|rest| u32::from_str_radix(rest.split('/').nth(1)?, 16).ok())
        else {
            continue;
        };
        // QEMU starts an instruction again when it turns out to touch a device.
        if previous.is_some_and(|(before, _)| before == address) {
            continue;
        }
        if address == mark {
            inside = !inside;
            totals.extend(inside.then_some(0));
        }
        let timing = *timings
            .get(&address)
            .with_context(|| format!("no instruction at {address:#x}"))?;
        if let (Some((before, earlier)), Some(total), true) = (previous, totals.last_mut(), inside)
        {
            *total +=
                timing.cycles - u64::from(timing.is_single_transfer && earlier.is_single_transfer);
            *total += match address {
                _ if vectors.contains(&(address | 1)) => EXCEPTION_ENTRY + EXCEPTION_RETURN,
                _ if address != before + earlier.size => REFILL,
                _ => 0,
            };
        }
        previous = Some((address, timing));
    }
    Ok(totals)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiple_transfer_takes_a_cycle_a_word_and_one_more() {
        assert_eq!(timing(2, "push", "{r4, r5, lr}").cycles, 4);
        assert_eq!(timing(4, "vstmia", "r2!, {d8-d15}").cycles, 17);
        assert_eq!(timing(4, "strd", "r0, r1, [sp]").cycles, 3);
    }
}
