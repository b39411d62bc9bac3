//! Gives the stock tasks what they cannot work without, so that board.toml need not list it.

use anyhow::Result;
use ravelin_tool_config::{Source, Spanned};

use super::schema::{Interrupt, Named, Partition, Program, Stock, Uart};

/// The vaults keep their table on the stack.
pub const VAULT_STACK: u32 = 256 << 10;

pub fn add_devices(
    source: &Source,
    tasks: &mut Named<Partition>,
    console: Uart,
    has_flash: bool,
) -> Result<()> {
    for (name, task) in tasks {
        let Program::Stock(stock) = task.program else {
            continue;
        };
        let device = match stock {
            Stock::Console => console.name(),
            Stock::Vault if has_flash => "qspi",
            Stock::Vault => {
                let message = "this board has no flash to keep secrets in: for a vault that \
                               forgets them at every reset, write `stock = \"ram-vault\"`";
                return Err(source.error(name.span(), message));
            }
            Stock::RamVault | Stock::Demo => continue,
        };
        if !task
            .devices
            .iter()
            .any(|listed| names_device(listed.get_ref(), device))
        {
            task.devices.push(Spanned::new(name.span(), device.into()));
        }
        if let Stock::Console = stock {
            add_interrupt(source, name, task, console)?;
        }
    }
    Ok(())
}

fn names_device(listed: &str, device: &str) -> bool {
    listed.eq_ignore_ascii_case(device)
}

fn add_interrupt(
    source: &Source,
    name: &Spanned<String>,
    task: &mut Partition,
    console: Uart,
) -> Result<()> {
    let (own, other) = match console {
        Uart::Uart0 => (console.name(), Uart::Uart1.name()),
        Uart::Uart1 => (console.name(), Uart::Uart0.name()),
    };
    let interrupt_of = |device| {
        let is_named = |listed: &&Spanned<Interrupt>| matches!(listed.get_ref(), Interrupt::Device(listed) if names_device(listed, device));
        task.interrupts.iter().find(is_named).map(Spanned::span)
    };
    let wrong_device = task
        .devices
        .iter()
        .find(|listed| names_device(listed.get_ref(), other));
    if let Some(span) = wrong_device.map(Spanned::span).or(interrupt_of(other)) {
        let message = format!(
            "this board's console is `{own}`: remove `{other}` here, or set `console = \"{other}\"`"
        );
        return Err(source.error(span, message));
    }
    if interrupt_of(own).is_none() {
        let interrupt = Interrupt::Device(own.into());
        task.interrupts.push(Spanned::new(name.span(), interrupt));
    }
    Ok(())
}
