//! The stock guest's side of the devices that `run` plugs in.

use anyhow::Result;

use super::Archive;

/// What the guest waits for before its shell or command starts.
#[derive(Clone, Debug, Default)]
pub struct Devices {
    /// Where each device shows once its driver has found it. These may be patterns.
    pub paths: Vec<String>,
    /// Whether `usb0` gets its address by DHCP.
    pub uses_dhcp: bool,
}

impl Devices {
    /// Adds the program `ravelin-devices`, which returns once they are ready. /init runs it.
    pub fn add_to(&self, archive: &mut Archive) -> Result<()> {
        let paths: String = self.paths.iter().map(|path| format!("{path}\n")).collect();
        archive.file("/etc/ravelin/devices", 0o644, paths)?;
        if self.uses_dhcp {
            let script = include_str!("guest/dhcp-lease");
            archive.file("/etc/ravelin/dhcp-lease", 0o755, script)?;
        }
        let program = include_str!("guest/devices");
        archive.file("/usr/sbin/ravelin-devices", 0o755, program)
    }
}
