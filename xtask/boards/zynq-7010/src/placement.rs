//! Fits a linked program into a partition's memory.

use anyhow::{Context, Result, ensure};
use object::{Architecture, Object};
use ravelin_tool_config::Size;
use ravelin_tool_firmware::Elf;
use ravelin_tz_platform::Range;
use ravelin_tz_platform::config::{Partition, TASK_ADDRESSES, TASK_BASE};
use ravelin_tz_sdk::abi::PAGE_SIZE;

const PAGE: u64 = PAGE_SIZE as u64;

/// Completes `partition` for its program, and returns the bytes to store. A task takes its
/// memory from the start of `free`.
pub fn place(
    elf: &Elf,
    partition: &mut Partition,
    stack: u32,
    free: &mut Range,
) -> Result<Vec<u8>> {
    let (path, object) = (elf.path().display(), elf.object()?);
    ensure!(
        object.architecture() == Architecture::Arm && object.is_little_endian(),
        "{path} is not a program for 32-bit little-endian Arm"
    );
    let segments = elf.segments()?;
    ensure!(
        segments
            .iter()
            .all(|segment| segment.data.len() as u64 <= segment.memory_size),
        "{path} is damaged: a segment is larger in the file than in memory"
    );
    let (load_address, bytes) = elf.to_binary()?;
    let starts = segments.iter().map(|segment| segment.load_address);
    let ends = segments
        .iter()
        .map(|segment| segment.load_address + segment.memory_size);
    let (start, end) = (starts.min().unwrap_or(0), ends.max().unwrap_or(0));
    let require = |allowed: Range, advice: &str| {
        ensure!(
            start >= allowed.start.into() && end <= allowed.end().into(),
            "{path} takes {start:#x}..{end:#x}, outside {:#x}..{:#x}: {advice}",
            allowed.start,
            allowed.end()
        );
        Ok(())
    };

    // A kernel linked for virtual addresses starts at the physical address of its entry point.
    let entry = elf.entry()?;
    let code = segments.iter().find(|segment| {
        segment.executable
            && (segment.address..segment.address + segment.memory_size).contains(&entry)
    });
    let code = code.with_context(|| {
        format!("the entry point of {path} is not in its code: define `_start`")
    })?;
    partition.entry = (entry - code.address + code.load_address) as u32;
    partition.load_address = load_address as u32;

    if partition.is_guest() {
        require(partition.memory, "link it for its segments")?;
        partition.cleared = Range::new(start as u32, (end - start) as u32);
        return Ok(bytes);
    }
    let advice = "link it with task.ld from ravelin-tz-sdk";
    require(
        Range::new(TASK_BASE, TASK_ADDRESSES.end() - TASK_BASE),
        advice,
    )?;
    let read_only = segments.iter().filter(|segment| !segment.writable);
    let boundary = read_only.map(|segment| segment.address).min().unwrap_or(0) / PAGE * PAGE;
    let is_sound = segments.iter().all(|segment| {
        let is_data = !segment.executable && segment.address + segment.memory_size <= boundary;
        segment.address == segment.load_address && (is_data || !segment.writable)
    });
    ensure!(
        is_sound,
        "{path} must have its writable data in pages below its code: {advice}"
    );

    let bottom = TASK_BASE - stack;
    partition.memory = Range::new(bottom, end.next_multiple_of(PAGE) as u32 - bottom);
    partition.cleared = partition.memory;
    partition.writable_size = boundary as u32 - bottom;
    partition.physical_start = free.start;
    let size = partition.memory.size;
    ensure!(
        size <= free.size,
        "{path} needs {} with its stack, and the tasks before it leave {}",
        Size(size.into()),
        Size(free.size.into())
    );
    *free = Range::new(free.start + size, free.size - size);
    Ok(bytes)
}
