//! The flags of `run` that plug a network adapter and disks into the machine's USB port.

use std::fmt::Write;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ravelin_tool_host::{compression, files, overwrite};

use crate::{Qemu, with_path};

const MOST_DISKS: usize = 8;
const SECTOR_SIZE: u64 = 512;

/// What to plug in.
#[derive(Args, Clone, Debug, Default)]
pub struct UsbOptions {
    /// Give the guest a network, which reaches all that the host does; 10.0.2.2 is the host's loopback
    #[arg(long)]
    pub net: bool,
    /// Pass a TCP port of 127.0.0.1 to the guest, which without --net reaches nothing; may be repeated
    #[arg(long, value_name = "HOST:GUEST", value_parser = PortForward::parse)]
    pub forward: Vec<PortForward>,
    /// Plug in a raw image as a USB disk, which keeps what the guest writes; may be repeated
    #[arg(long, value_name = "FILE")]
    pub usb_disk: Vec<PathBuf>,
}

impl UsbOptions {
    /// Whether the guest has a network adapter.
    pub fn has_network(&self) -> bool {
        self.net || !self.forward.is_empty()
    }

    /// Fails if QEMU could not use a port or a disk, of which the run's `gdb_port` and `card` are taken.
    pub fn check(&self, gdb_port: Option<u16>, card: Option<&Path>) -> Result<()> {
        let mut ports = Vec::from_iter(gdb_port);
        for forward in &self.forward {
            let port = forward.host;
            ensure!(
                !ports.contains(&port),
                "the host's port {port} is given twice: choose another for --forward"
            );
            check_free(port)?;
            ports.push(port);
        }
        ensure!(
            self.usb_disk.len() <= MOST_DISKS,
            "--usb-disk can be given at most {MOST_DISKS} times"
        );
        let mut disks = Vec::from_iter(card);
        for disk in &self.usb_disk {
            check_disk(disk)?;
            ensure!(
                !disks.iter().any(|it| overwrite::is_same_file(it, disk)),
                "{} is given twice, and can be only one disk: give --usb-disk a copy",
                disk.display()
            );
            disks.push(disk);
        }
        Ok(())
    }

    /// The value of `-netdev`.
    fn network(&self) -> String {
        let restrict = if self.net { "off" } else { "on" };
        let mut network = format!("user,id=usb-net,restrict={restrict}");
        for PortForward { host, guest } in &self.forward {
            _ = write!(network, ",hostfwd=tcp:127.0.0.1:{host}-:{guest}");
        }
        network
    }
}

impl Qemu {
    /// Plugs these devices in. Linux names the disks in their order, before any that come later.
    pub fn usb_devices(mut self, options: &UsbOptions) -> Self {
        for (number, disk) in (1..).zip(&options.usb_disk) {
            let id = format!("usb-disk-{number}");
            let drive = with_path(&format!("if=none,id={id},format=raw,file="), disk);
            self = self
                .option("-drive", drive)
                .option("-device", format!("usb-storage,drive={id},serial={id}"));
        }
        if options.has_network() {
            self = self
                .option("-netdev", options.network())
                .option("-device", "usb-net,netdev=usb-net");
        }
        self
    }
}

/// The value of `--forward`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortForward {
    /// The TCP port of 127.0.0.1 on which QEMU listens.
    pub host: u16,
    /// The guest's port.
    pub guest: u16,
}

impl PortForward {
    fn parse(text: &str) -> Result<Self> {
        let port = |text: &str| text.parse().ok().map(NonZeroU16::get);
        let ports = text.split_once(':');
        let (host, guest) = ports
            .and_then(|(host, guest)| port(host).zip(port(guest)))
            .context("write HOST:GUEST, two TCP ports from 1 to 65535, as in 2222:22")?;
        Ok(Self { host, guest })
    }
}

fn check_free(port: u16) -> Result<()> {
    let Err(error) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)) else {
        return Ok(());
    };
    let reason = match error.kind() {
        ErrorKind::AddrInUse => "another program has it".to_owned(),
        ErrorKind::PermissionDenied => "only root may use a port below 1024".to_owned(),
        _ => error.to_string(),
    };
    bail!("cannot forward port {port} of 127.0.0.1: {reason}; choose another for --forward")
}

fn check_disk(disk: &Path) -> Result<()> {
    let context = || format!("cannot use the USB disk {}", disk.display());
    let metadata = match disk.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "{}: there is no such file; `truncate --size=64M FILE` makes a blank one",
            context()
        ),
        other => other.with_context(context)?,
    };
    ensure!(metadata.is_file(), "{}: it is not a file", context());
    compression::refuse(disk)?;
    // QEMU would round the size up, and grow the file when the guest writes the last sector.
    let size = metadata.len();
    let whole = size.max(1).next_multiple_of(SECTOR_SIZE);
    ensure!(
        size == whole,
        "{}: its {size} bytes are not a whole number of sectors; grow it with `truncate --size={whole}`",
        context()
    );
    files::check_writable(disk)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwards_listen_on_the_loopback_and_only_net_lets_the_guest_out() {
        let forward = ["2222:22", "8080:80"].map(|text| PortForward::parse(text).unwrap());
        let mut options = UsbOptions {
            forward: forward.into(),
            ..UsbOptions::default()
        };
        assert_eq!(
            options.network(),
            "user,id=usb-net,restrict=on,hostfwd=tcp:127.0.0.1:2222-:22,hostfwd=tcp:127.0.0.1:8080-:80"
        );
        options.net = true;
        assert!(options.network().contains(",restrict=off,"));
    }
}
