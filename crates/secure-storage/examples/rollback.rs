//! Counts down PIN attempts, and catches a thief who restores a copy to get them back.

use ravelin_secure_storage::{Error, Owner, RamAnchor, RamMedium, Store};
use std::hash::{BuildHasher, RandomState};

const DEVICE_SECRET: [u8; 32] = [7; 32];
const LOCK_SCREEN: Owner = Owner(*b"lock screen.....");

/// Stands in for a hardware random number generator.
fn entropy(bytes: &mut [u8]) {
    bytes.fill_with(|| RandomState::new().hash_one(()) as u8);
}

fn spend_attempt(flash: &mut [u8], anchor: &mut RamAnchor) -> Result<u8, Error> {
    let mut store = Store::<_, _, 512>::open(RamMedium(flash), anchor, &DEVICE_SECRET, entropy)?;
    let mut left = [3_u8];
    match store.read(LOCK_SCREEN, b"attempts", 0, &mut left) {
        Ok(_) | Err(Error::NotFound) => {}
        Err(error) => return Err(error),
    }
    let left = left[0].saturating_sub(1);
    store.put(LOCK_SCREEN, b"attempts", &[left])?;
    Ok(left)
}

fn main() -> Result<(), Error> {
    let mut flash = vec![0xFF; 32 * 1024];
    let mut anchor = RamAnchor::default();
    println!("{} left", spend_attempt(&mut flash, &mut anchor)?);
    let mut copy = flash.clone();
    println!("{} left", spend_attempt(&mut flash, &mut anchor)?);
    let refusal = spend_attempt(&mut copy, &mut anchor).expect_err("the copy is stale");
    println!("{refusal}");
    Ok(())
}
