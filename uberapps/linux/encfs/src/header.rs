//! The header: a store's policy and its sealed key, in two identical files.

use std::io::Result;

use ravelin_encfs::protocol::LONGEST_RECORD;

use crate::catalog::Catalog;
use crate::medium::{Medium, if_intact};
use crate::{Cipher, Disk, Name};

/// The copies that can be read, less a second that is like the first.
pub fn read(disk: &mut dyn Disk) -> Result<Vec<Vec<u8>>> {
    let copies = [0, 1].map(|copy| read_copy(disk, copy));
    let mut found: Vec<_> = copies.iter().flatten().flatten().cloned().collect();
    found.dedup();
    match copies.into_iter().find_map(Result::err) {
        Some(error) if found.is_empty() => Err(error),
        _ => Ok(found),
    }
}

/// Replaces both copies. A power cut leaves each one old or new.
pub fn write(disk: &mut dyn Disk, header: &[u8]) -> Result<()> {
    for copy in [0, 1] {
        disk.set_length(Name::NewHeader, 0)?;
        disk.write(Name::NewHeader, 0, header)?;
        disk.sync(&[Name::NewHeader])?;
        disk.rename(Name::NewHeader, Name::Header(copy))?;
    }
    disk.sync(&[])
}

/// Makes both copies `header` again, if either is not. What they held instead is kept: it may be
/// the only header that opens under some other image.
pub fn repair(disk: &mut dyn Disk, header: &[u8]) -> Result<()> {
    let mut is_whole = true;
    for copy in [0, 1] {
        let found = read_copy(disk, copy).unwrap_or_default();
        is_whole &= found.as_deref() == Some(header);
        if let Some(other) = found.filter(|found| found != header) {
            let kept = disk.unused(Name::KeptHeader)?;
            disk.write(kept, 0, &other)?;
            disk.sync(&[kept])?;
        }
    }
    if is_whole {
        Ok(())
    } else {
        write(disk, header)
    }
}

/// Whether `cipher` has the key of the store on `disk`. It writes nothing.
pub fn fits(disk: Box<dyn Disk>, cipher: Box<dyn Cipher>) -> Result<bool> {
    let loaded = Catalog::load(&mut Medium::new(disk, cipher)?, |_| Ok(()));
    Ok(if_intact(loaded)?.is_some())
}

fn read_copy(disk: &mut dyn Disk, copy: u8) -> Result<Option<Vec<u8>>> {
    let Some(length) = disk.length(Name::Header(copy))? else {
        return Ok(None);
    };
    let mut bytes = vec![0; length.min(LONGEST_RECORD as u64) as usize];
    disk.read(Name::Header(copy), 0, &mut bytes)
        .map(|()| Some(bytes))
}
