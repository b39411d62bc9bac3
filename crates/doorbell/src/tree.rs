//! Finds the doorbell in the device tree, as Linux shows it.

use std::fs;
use std::path::Path;

use ravelin_abi::doorbell::COMPATIBLE;

pub const ROOT: &str = "/sys/firmware/devicetree/base";

/// The doorbell's physical address.
pub fn find(root: &Path) -> Option<u64> {
    let mut nodes = fs::read_dir(root).ok()?.flatten().map(|entry| entry.path());
    let node = nodes.find(|node| {
        let names = fs::read(node.join("compatible")).unwrap_or_default();
        let mut names = names.split(|&byte| byte == 0);
        names.any(|name| name == COMPATIBLE.as_bytes())
    })?;
    let cells = big_endian(&fs::read(root.join("#address-cells")).ok()?);
    let registers = fs::read(node.join("reg")).ok()?;
    Some(big_endian(registers.get(..4 * cells.min(2) as usize)?))
}

fn big_endian(bytes: &[u8]) -> u64 {
    let append = |number: u64, &byte| number << 8 | u64::from(byte);
    bytes.iter().fold(0, append)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_in(cells: u8, compatible: &str, reg: &[u8]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let node = root.path().join("any-name");
        fs::create_dir(&node).unwrap();
        fs::write(root.path().join("#address-cells"), [0, 0, 0, cells]).unwrap();
        fs::write(node.join("compatible"), compatible).unwrap();
        fs::write(node.join("reg"), reg).unwrap();
        find(root.path())
    }

    #[test]
    fn address_has_as_many_cells_as_the_root_says() {
        let reg = [0, 0, 0, 1, 0x80, 0, 0, 0];
        assert_eq!(find_in(1, "ravelin,doorbell\0", &reg), Some(1));
        assert_eq!(find_in(2, "a\0ravelin,doorbell\0", &reg), Some(3 << 31));
    }

    #[test]
    fn other_devices_and_short_addresses_are_not_found() {
        assert_eq!(find_in(1, "ravelin,doorbell2\0", &[0; 8]), None);
        assert_eq!(find_in(2, "ravelin,doorbell\0", &[0; 4]), None);
    }
}
