//! ATAGS: a list of tags, each a size in words, a kind and a body.

use alloc::vec::Vec;
use core::ops::Range;

use crate::{Error, Plan};

const END: u32 = 0;
const CORE: u32 = 0x5441_0001;
const MEMORY: u32 = 0x5441_0002;
const COMMAND_LINE: u32 = 0x5441_0009;
const INITRAMFS: u32 = 0x5442_0005;

fn word(bytes: &[u8], index: usize) -> Result<u32, Error> {
    let word = bytes
        .as_chunks()
        .0
        .get(index)
        .ok_or(Error::DamagedBootData)?;
    Ok(u32::from_le_bytes(*word))
}

pub fn are_at(bytes: &[u8]) -> bool {
    word(bytes, 1) == Ok(CORE)
}

/// Gives `visit` each tag's kind and body.
fn for_each<'a>(
    mut bytes: &'a [u8],
    mut visit: impl FnMut(u32, &'a [u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    loop {
        let (size, kind) = (word(bytes, 0)? as usize * 4, word(bytes, 1)?);
        if size == 0 || kind == END {
            return Ok(());
        }
        visit(kind, bytes.get(8..size).ok_or(Error::DamagedBootData)?)?;
        bytes = &bytes[size..];
    }
}

fn bank(body: &[u8]) -> Result<Range<u64>, Error> {
    let (size, start) = (u64::from(word(body, 0)?), u64::from(word(body, 1)?));
    Ok(start..start + size)
}

pub fn ram(bytes: &[u8]) -> Result<Option<Range<u64>>, Error> {
    let mut ram = None;
    for_each(bytes, |kind, body| {
        if kind == MEMORY && ram.is_none() {
            ram = Some(bank(body)?);
        }
        Ok(())
    })?;
    Ok(ram)
}

/// The list without the hypervisor's memory, and with the image's initramfs and command line.
pub fn edit(bytes: &[u8], plan: &Plan<'_>) -> Result<Vec<u8>, Error> {
    let (mut list, mut command_line) = (Vec::new(), &[][..]);
    for_each(bytes, |kind, body| {
        match kind {
            MEMORY => {
                let (bank, hole) = (bank(body)?, &plan.reserved);
                let parts = [
                    bank.start..bank.end.min(hole.start),
                    bank.start.max(hole.end)..bank.end,
                ];
                for part in parts.into_iter().filter(|part| !part.is_empty()) {
                    push(&mut list, MEMORY, &pair(part.end - part.start, part.start));
                }
            }
            COMMAND_LINE => command_line = body,
            INITRAMFS => {}
            _ => push(&mut list, kind, body),
        }
        Ok(())
    })?;
    if let Some(range) = &plan.initramfs {
        push(
            &mut list,
            INITRAMFS,
            &pair(range.start, range.end - range.start),
        );
    }
    push(
        &mut list,
        COMMAND_LINE,
        &plan.command_line_with(command_line),
    );
    list.extend([0; 8]);
    Ok(list)
}

fn pair(first: u64, second: u64) -> [u8; 8] {
    (second << 32 | first).to_le_bytes()
}

fn push(list: &mut Vec<u8>, kind: u32, body: &[u8]) {
    list.extend(pair(2 + body.len().div_ceil(4) as u64, kind.into()));
    list.extend(body);
    list.resize(list.len().next_multiple_of(4), 0);
}
