//! The objects that board.toml names, and the capabilities that each partition starts with.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use ravelin_cap_ipc::{MAX_LOCKS, Rights};
use ravelin_tool_config::{Source, Spanned};
use ravelin_tz_platform::config::{
    Capability, Config, INTERRUPTS, MAX_INITIAL_CAPABILITIES, MAX_PORTS, NO_GATE, Name, Partition,
    Port, kind,
};
use ravelin_tz_sdk::abi::{MAX_MAPPINGS, MAX_NAME};
use ravelin_zynq_7010::Machine;
use ravelin_zynq_7010::devices::{self, Peripheral};

use super::schema::{File, Interrupt, Right};
use super::system::Entry;

const FIRST_DEVICE_INTERRUPT: u32 = 32;
/// The kernel's name starts its lines on the console, and every partition has the others.
const RESERVED: [&str; 5] = ["ravelin", "self", "memory", "events", "inbox"];
const KERNEL_TIMER: &str = "`ttc1` and its interrupts are the kernel's clock: use `ttc0`";

/// Names are kept in lower case. It must fit.
pub fn encode_name(name: &str) -> Name {
    let mut bytes = [0; MAX_NAME];
    bytes[..name.len()].copy_from_slice(name.to_ascii_lowercase().as_bytes());
    Name(bytes)
}

fn capability(name: &str, kind: u8, start: u32, rights: Rights) -> Capability {
    Capability {
        name: encode_name(name),
        kind,
        gate: NO_GATE,
        count: 0,
        start,
        rights: rights.0,
    }
}

pub struct Objects<'a> {
    source: &'a Source,
    /// The kind and number of everything that `capabilities` can name.
    named: BTreeMap<String, (u8, u32)>,
    /// Each port's name and its owner's.
    ports: Vec<(String, String)>,
    /// The partition that has each device and interrupt.
    owners: BTreeMap<String, String>,
    guests: usize,
    allow_bus_masters: bool,
    pub unguarded: Vec<&'static str>,
}

impl<'a> Objects<'a> {
    /// Each partition has a port of its own name.
    pub fn declare(
        source: &'a Source,
        file: &File,
        entries: &[Entry<'_>],
        config: &mut Config,
    ) -> Result<Self> {
        let builtin = [("log", kind::LOG), ("reset", kind::RESET)];
        let mut objects = Self {
            source,
            named: builtin
                .map(|(name, kind)| (name.to_owned(), (kind, 0)))
                .into(),
            ports: Vec::new(),
            owners: BTreeMap::new(),
            guests: file.guest.len(),
            allow_bus_masters: file.allow_bus_masters,
            unguarded: Vec::new(),
        };
        let inboxes = entries
            .iter()
            .map(|entry| (entry.name, entry.name, entry.table.privileged));
        let others = file
            .port
            .iter()
            .map(|(name, port)| (name, &port.owner, port.privileged));
        for (number, (name, owner, privileged)) in inboxes.chain(others).enumerate() {
            if number == MAX_PORTS {
                let message =
                    format!("there can be at most {MAX_PORTS} ports, and each partition has one");
                return Err(source.error(name.span(), message));
            }
            let name = objects.name(name, kind::PORT, number)?;
            let is_owner =
                |entry: &Entry<'_>| entry.name.get_ref().eq_ignore_ascii_case(owner.get_ref());
            let Some(position) = entries.iter().position(is_owner) else {
                return Err(
                    source.error(owner.span(), format!("there is no guest or task `{owner}`"))
                );
            };
            config.ports[number] = Port {
                owner: position as u8,
                privileged: privileged.into(),
            };
            objects
                .ports
                .push((name, owner.get_ref().to_ascii_lowercase()));
        }
        for (number, name) in file.locks.iter().enumerate() {
            if number == MAX_LOCKS {
                return Err(source.error(
                    name.span(),
                    format!("there can be at most {MAX_LOCKS} locks"),
                ));
            }
            objects.name(name, kind::LOCK, number)?;
        }
        Ok(objects)
    }

    fn name(&mut self, written: &Spanned<String>, kind: u8, number: usize) -> Result<String> {
        let name = written.get_ref().to_ascii_lowercase();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let message = if !(1..=MAX_NAME).contains(&name.len()) || !name.bytes().all(is_plain) {
            format!("a name is 1 to {MAX_NAME} ASCII letters, digits, `-` and `_`")
        } else if RESERVED.contains(&name.as_str()) || self.named.contains_key(&name) {
            format!("the name `{name}` is taken: choose another")
        } else {
            self.named.insert(name.clone(), (kind, number as u32));
            return Ok(name);
        };
        Err(self.source.error(written.span(), message))
    }

    /// Fills in a partition's capabilities.
    pub fn grant_capabilities(
        &mut self,
        machine: Machine,
        entry: &Entry<'_>,
        partition: &mut Partition,
    ) -> Result<()> {
        let (own, table) = (entry.name.get_ref().to_ascii_lowercase(), entry.table);
        let mut list = vec![
            capability("self", kind::PARTITION, 0, Rights::USE),
            capability("memory", kind::MEMORY, 0, Rights::USE),
            capability("events", kind::EVENTS, 0, Rights::USE),
        ];
        let owner_rights = Rights::RECEIVE | Rights::SEND | Rights::GRANT | Rights::REVOKE;
        for (number, (name, _)) in (0..).zip(&self.ports).filter(|(_, port)| port.1 == own) {
            let name = if *name == own { "inbox" } else { name };
            list.push(capability(name, kind::PORT, number, owner_rights));
        }
        for (name, rights) in &table.capabilities {
            list.push(self.requested(name, rights)?);
        }
        for name in &table.devices {
            list.push(self.device(machine, entry, name)?);
        }
        for interrupt in &table.interrupts {
            list.push(self.interrupt(machine, entry, interrupt, Rights::USE)?);
        }
        for interrupt in &table.critical_interrupts {
            if !entry.is_guest {
                let message =
                    "a task's interrupts preempt by its priority: list this under `interrupts`";
                return Err(self.source.error(interrupt.span(), message));
            }
            list.push(self.interrupt(machine, entry, interrupt, Rights::USE | Rights::CRITICAL)?);
        }

        let refuse = |message: String| Err(self.source.error(entry.name.span(), message));
        if list.len() > MAX_INITIAL_CAPABILITIES {
            let count = list.len();
            return refuse(format!(
                "this would start with {count} capabilities, and the limit is {MAX_INITIAL_CAPABILITIES}"
            ));
        }
        if entry.is_guest && table.devices.len() > MAX_MAPPINGS {
            return refuse(format!("a guest can have at most {MAX_MAPPINGS} devices"));
        }
        for (index, capability) in list.iter().enumerate() {
            if list[..index]
                .iter()
                .any(|other| other.name.0 == capability.name.0)
            {
                let name = capability.name.as_bytes().escape_ascii();
                return refuse(format!(
                    "this would have two capabilities called `{name}`; an owner has its ports already"
                ));
            }
        }
        partition.capability_count = list.len() as u32;
        partition.capabilities[..list.len()].copy_from_slice(&list);
        Ok(())
    }

    fn requested(&self, name: &Spanned<String>, rights: &[Right]) -> Result<Capability> {
        let refuse = |message: String| Err(self.source.error(name.span(), message));
        let Some(&(kind, number)) = self.named.get(&name.get_ref().to_ascii_lowercase()) else {
            let known: Vec<_> = self.named.keys().map(String::as_str).collect();
            return refuse(format!(
                "nothing is called `{name}`; there are {}",
                known.join(", ")
            ));
        };
        let rights = rights
            .iter()
            .fold(Rights::NONE, |all, &right| all | right.into());
        let (word, main) = match kind {
            kind::PORT => ("send", Rights::SEND),
            _ => ("use", Rights::USE),
        };
        if !rights.contains(main) || !(main | Rights::GRANT | Rights::REVOKE).contains(rights) {
            return refuse(format!(
                "the rights to `{name}` are \"{word}\", and with it \"grant\" and \"revoke\""
            ));
        }
        Ok(capability(name.get_ref(), kind, number, rights))
    }

    fn device(
        &mut self,
        machine: Machine,
        entry: &Entry<'_>,
        name: &Spanned<String>,
    ) -> Result<Capability> {
        let device = self.find(machine, name.get_ref(), name.span())?;
        self.claim(format!("`{}`", device.name), entry, name.span())?;
        let refuse = |message: String| Err(self.source.error(name.span(), message));
        if entry.is_guest && device.gate == NO_GATE {
            return refuse(format!("`{name}` stays secure: give it to a task"));
        }
        let mut rights = Rights::READ | Rights::WRITE;
        if !device.is_bus_master {
            rights = rights | Rights::GRANT | Rights::REVOKE;
        } else if self.guests > usize::from(entry.is_guest) {
            if !self.allow_bus_masters {
                return refuse(format!(
                    "`{name}` can read and write the memory of whichever guest is running; \
                     set `allow_bus_masters = true` to accept that"
                ));
            }
            self.unguarded.push(device.name);
        }
        Ok(Capability {
            gate: device.gate,
            count: device.pages,
            ..capability(device.name, kind::DEVICE, device.address, rights)
        })
    }

    fn interrupt(
        &mut self,
        machine: Machine,
        entry: &Entry<'_>,
        interrupt: &Spanned<Interrupt>,
        rights: Rights,
    ) -> Result<Capability> {
        let span = interrupt.span();
        let (name, number) = match interrupt.get_ref() {
            Interrupt::Number(number) => (format!("interrupt-{number}"), Some(*number)),
            Interrupt::Device(name) => {
                let device = self.find(machine, name, span.clone())?;
                (
                    format!("{}-interrupt", device.name),
                    device.interrupt.map(u32::from),
                )
            }
        };
        let numbers = FIRST_DEVICE_INTERRUPT..INTERRUPTS as u32;
        let Some(number) = number.filter(|number| numbers.contains(number)) else {
            let message = format!(
                "give an interrupt's number, from {} to {}",
                numbers.start,
                numbers.end - 1
            );
            return Err(self.source.error(span, message));
        };
        if machine == Machine::Zynq && devices::KERNEL_INTERRUPTS.contains(&number) {
            return Err(self.source.error(span, KERNEL_TIMER));
        }
        self.claim(format!("interrupt {number}"), entry, span)?;
        Ok(capability(&name, kind::INTERRUPT, number, rights))
    }

    fn find(
        &self,
        machine: Machine,
        name: &str,
        span: Range<usize>,
    ) -> Result<&'static Peripheral> {
        if name.eq_ignore_ascii_case("ttc1") {
            return Err(self.source.error(span, KERNEL_TIMER));
        }
        let all = devices::of(machine);
        let found = all
            .iter()
            .find(|device| device.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let known: Vec<_> = all.iter().map(|device| device.name).collect();
            self.source.error(
                span,
                format!(
                    "there is no device `{name}`; there are {}",
                    known.join(", ")
                ),
            )
        })
    }

    fn claim(&mut self, what: String, entry: &Entry<'_>, span: Range<usize>) -> Result<()> {
        match self.owners.insert(what.clone(), entry.name.to_string()) {
            Some(owner) => Err(self
                .source
                .error(span, format!("{what} already belongs to `{owner}`"))),
            None => Ok(()),
        }
    }
}
