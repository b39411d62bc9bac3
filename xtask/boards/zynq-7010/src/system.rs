//! Checks board.toml, and turns it into the kernel's configuration.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use ravelin_tool_config::{Size, Source, Spanned};
use ravelin_tz_platform::Range;
use ravelin_tz_platform::config::{
    self, Config, FORMAT, MAX_PARTITIONS, NO_PRIVATE_TIMER, TASK_ADDRESSES, TASK_BASE,
};
use ravelin_tz_sdk::abi::PAGE_SIZE;
use ravelin_zynq_7010::{Machine, SECURE, SEGMENT_SIZE, SLICES};
use zerocopy::FromZeros;

use super::capabilities::{Objects, encode_name};
use super::schema::{self, File, Program, Stock, Uart};
use super::{presets, stock};

const MIB: u32 = 1 << 20;
/// From well above a guest switch to well below a wrap of the clock.
const MICROSECONDS: RangeInclusive<u32> = 100..=1_000_000;

/// A checked system, whose programs are yet to be built and placed.
pub struct System {
    pub source: Source,
    pub machine: Machine,
    pub console: Uart,
    pub memory: u32,
    pub timer_frequency: u32,
    pub lowest_version: u64,
    /// Bus masters that can reach a guest that does not own them.
    pub unguarded: Vec<&'static str>,
    pub config: Box<Config>,
    pub partitions: Vec<Declared>,
}

/// What the tool alone needs to know of a partition.
pub struct Declared {
    pub name: Spanned<String>,
    pub program: Program,
    pub stack: u32,
}

/// A partition's table, in the order of the file.
pub struct Entry<'a> {
    pub name: &'a Spanned<String>,
    pub is_guest: bool,
    pub table: &'a schema::Partition,
}

impl System {
    pub fn check(source: Source) -> Result<Self> {
        let mut file: File = source.parse()?;
        let hardware = presets::hardware(file.preset);
        let (machine, console, has_flash) = match file.machine {
            schema::Machine::Zynq => {
                let console = file.console.unwrap_or(hardware.console);
                (Machine::Zynq, console, hardware.has_flash)
            }
            schema::Machine::Virt => (Machine::Virt, Uart::Uart1, false),
        };
        stock::add_devices(&source, &mut file.task, console, has_flash)?;
        let tables = [(&file.guest, true), (&file.task, false)].into_iter();
        let mut entries: Vec<_> = tables
            .flat_map(|(tables, is_guest)| {
                tables.iter().map(move |(name, table)| Entry {
                    name,
                    is_guest,
                    table,
                })
            })
            .collect();
        entries.sort_by_key(|entry| entry.name.span().start);
        ensure!(
            !entries.is_empty(),
            "{} declares nothing to run: add a [guest.NAME] or a [task.NAME]",
            source.path().display()
        );
        if let Some(extra) = entries.get(MAX_PARTITIONS) {
            let message = format!("there can be at most {MAX_PARTITIONS} guests and tasks");
            return Err(source.error(extra.name.span(), message));
        }

        let number = |value, range, default| number_in(&source, value, range, default);
        let mut config = Box::new(Config::new_zeroed());
        (config.format, config.machine) = (FORMAT, machine as u32);
        // With none of its own, domain 0 lives on the time that other domains leave or lend.
        let has_domains = entries.iter().any(|entry| entry.table.budget_us.is_some());
        config.budget = match &file.scheduler.budget_us {
            Some(budget) if *budget.get_ref() == 0 && has_domains => 0,
            budget => number(budget, MICROSECONDS, 2000)?,
        };
        config.slice = number(&file.scheduler.slice_us, MICROSECONDS, 1000)?;
        config.partition_count = entries.len() as u32;
        let mut system = Self {
            machine,
            console,
            memory: size_in(
                &source,
                &file.memory,
                SECURE.end()..=1 << 30,
                SEGMENT_SIZE,
                hardware.memory,
            )?,
            timer_frequency: number(
                &file.timer_frequency,
                1_000_000..=500_000_000,
                hardware.timer_frequency,
            )?,
            lowest_version: file.lowest_version,
            unguarded: Vec::new(),
            config,
            partitions: Vec::new(),
            source: source.clone(),
        };
        let mut objects = Objects::declare(&source, &file, &entries, &mut system.config)?;
        for entry in &entries {
            system.add(entry)?;
        }
        for (entry, partition) in entries.iter().zip(&mut system.config.partitions) {
            objects.grant_capabilities(machine, entry, partition)?;
            if entry.is_guest && !has_private_timer(entry.table, partition) {
                partition.is_guest |= NO_PRIVATE_TIMER;
            }
        }
        system.unguarded = objects.unguarded;
        Ok(system)
    }

    /// Whether a partition keeps secrets in the flash, with the stock vault.
    pub fn has_vault(&self) -> bool {
        let is_vault =
            |declared: &Declared| matches!(declared.program, Program::Stock(Stock::Vault));
        self.partitions.iter().any(is_vault)
    }

    fn add(&mut self, entry: &Entry<'_>) -> Result<()> {
        let (source, table) = (&self.source, entry.table);
        let refuse = |span, message: &str| Err(source.error(span, message));
        let mut partition = config::Partition::new_zeroed();
        partition.name = encode_name(entry.name.get_ref());
        partition.is_guest = entry.is_guest.into();
        if let (Some(key), false) = (&table.private_timer, entry.is_guest) {
            return refuse(
                key.span(),
                "only guests have timers: remove `private_timer`",
            );
        }
        partition.priority = table.priority;
        partition.restarts = table.restarts;
        partition.budget = number_in(source, &table.budget_us, MICROSECONDS, 0)?;
        partition.watchdog = 1000 * number_in(source, &table.watchdog_ms, 1..=8000, 0)?;
        partition.max_calls = number_in(source, &table.max_calls, 1..=u32::MAX, u32::MAX)?;

        let earlier = &self.config.partitions[..self.partitions.len()];
        partition.first_slice = earlier.iter().map(|other| other.slice_count).sum();
        if let Some(slices) = &table.slices {
            partition.slice_count = *slices.get_ref();
            let left = SLICES - partition.first_slice;
            if partition.slice_count > left {
                return refuse(
                    slices.span(),
                    &format!("only {left} of the {SLICES} slices are left"),
                );
            }
        }

        match (entry.is_guest, &table.segments, &table.stack) {
            (true, Some(segments), None) => {
                partition.memory = self.guest_memory(segments)?;
                partition.physical_start = partition.memory.start;
                partition.writable_size = partition.memory.size;
            }
            (true, None, _) => {
                return refuse(
                    entry.name.span(),
                    "a guest needs memory: add a line such as `segments = [1]`",
                );
            }
            (true, _, Some(stack)) => {
                return refuse(
                    stack.span(),
                    "a guest sets up its own stack: remove `stack`",
                );
            }
            (false, Some(segments), _) => {
                return refuse(
                    segments.span(),
                    "a task is given the memory that its program needs: remove `segments`",
                );
            }
            (false, None, _) => {}
        }
        match (&table.program, entry.is_guest) {
            (Program::Stock(Stock::Demo) | Program::Freertos(_), false) => {
                return refuse(
                    entry.name.span(),
                    "FreeRTOS runs as a guest: declare this under [guest.NAME]",
                );
            }
            (
                Program::Stock(Stock::Console | Stock::Vault | Stock::RamVault) | Program::C(_),
                true,
            ) => {
                return refuse(
                    entry.name.span(),
                    "this program is a task: declare it under [task.NAME]",
                );
            }
            (Program::Stock(_), false) if !table.privileged => {
                return refuse(
                    entry.name.span(),
                    "this task must know its clients: add `privileged = true`",
                );
            }
            _ => {}
        }

        let page = PAGE_SIZE as u32;
        let stack = size_in(
            source,
            &table.stack,
            page..=TASK_BASE - TASK_ADDRESSES.start,
            page,
            32 << 10,
        )?;
        let stack = match table.program {
            Program::Stock(Stock::Vault | Stock::RamVault) => stack.max(stock::VAULT_STACK),
            _ => stack,
        };
        self.config.partitions[self.partitions.len()] = partition;
        self.partitions.push(Declared {
            name: Spanned::new(entry.name.span(), entry.name.get_ref().to_ascii_lowercase()),
            program: table.program.clone(),
            stack,
        });
        Ok(())
    }

    fn guest_memory(&self, segments: &Spanned<Vec<u32>>) -> Result<Range> {
        let refuse = |message: String| Err(self.source.error(segments.span(), message));
        let (list, count) = (segments.get_ref(), self.memory / SEGMENT_SIZE);
        if let Some(outside) = list.iter().find(|&&segment| segment >= count) {
            let last = count - 1;
            return refuse(format!(
                "there is no segment {outside}: `memory` holds segments 0 to {last}"
            ));
        }
        if list.is_empty() || list.windows(2).any(|pair| pair[0] + 1 != pair[1]) {
            return refuse("list one segment or several in a row, such as [4, 5]".into());
        }
        let secure = SECURE.start / SEGMENT_SIZE;
        if list.contains(&secure) {
            return refuse(format!(
                "segment {secure} holds the kernel and the tasks: choose another"
            ));
        }
        let ram = self.machine.ram();
        // The processor cannot reach all of the first mebibyte of DDR.
        let start = ram + (list[0] * SEGMENT_SIZE).max(MIB);
        let end = ram + (list[0] + list.len() as u32) * SEGMENT_SIZE;
        for (other, declared) in self.config.partitions.iter().zip(&self.partitions) {
            if start < other.memory.end() && other.memory.start < end {
                return refuse(format!(
                    "the guest `{}` already has one of these segments",
                    declared.name
                ));
            }
        }
        Ok(Range::new(start, end - start))
    }
}

/// The private timer comes with a watchdog that can reset the board. So unless board.toml says
/// otherwise, it is for the guests that may do that anyway.
fn has_private_timer(table: &schema::Partition, partition: &config::Partition) -> bool {
    let mut capabilities = partition.capabilities().iter();
    match &table.private_timer {
        Some(key) => *key.get_ref(),
        None => capabilities.any(|capability| capability.kind == config::kind::RESET),
    }
}

fn number_in(
    source: &Source,
    value: &Option<Spanned<u32>>,
    range: RangeInclusive<u32>,
    default: u32,
) -> Result<u32> {
    match value {
        None => Ok(default),
        Some(value) if range.contains(value.get_ref()) => Ok(*value.get_ref()),
        Some(value) => {
            let message = format!("this must be from {} to {}", range.start(), range.end());
            Err(source.error(value.span(), message))
        }
    }
}

fn size_in(
    source: &Source,
    value: &Option<Spanned<Size>>,
    range: RangeInclusive<u32>,
    unit: u32,
    default: u32,
) -> Result<u32> {
    let Some(value) = value else {
        return Ok(default);
    };
    let size = u32::try_from(value.get_ref().0).ok();
    size.filter(|size| range.contains(size) && size.is_multiple_of(unit))
        .ok_or_else(|| {
            let [unit, least, most] =
                [unit, *range.start(), *range.end()].map(|size| Size(size.into()));
            source.error(
                value.span(),
                format!("this must be a multiple of {unit}, from {least} to {most}"),
            )
        })
}
