//! `ravelin update --status`.

use ravelin_abi::update::Status;

use crate::json::{Json, object};

pub fn print(status: &Status, json: bool) {
    let slot = ["A", "B"]
        .get(status.slot.wrapping_sub(1) as usize)
        .copied();
    let device = (status.device_id != [0; 16]).then(|| hex::encode(status.device_id));
    let keys = status.keys.iter().take(status.key_count as usize);
    let seconds = (status.seconds_to_confirm != 0).then_some(status.seconds_to_confirm);
    let (other_name, other_text) = other_slot(status);
    let measurement = hex::encode(status.measurement);
    if json {
        let keys: Json = keys.map(|key| hex::encode(key).as_str().into()).collect();
        let report = object! {
            "version": status.version,
            "slot": slot,
            "confirmed": slot.map(|_| status.confirmed != 0),
            "seconds_to_confirm": seconds,
            "other_slot": slot.and(Some(other_name)),
            "lowest_version": status.lowest_version,
            "slot_size": status.slot_size,
            "device_id": device.as_deref(),
            "trusted_keys": keys,
            "measurement": measurement.as_str(),
        };
        return println!("{report}");
    }
    println!("Version:         {}", status.version);
    println!("Measurement:     {measurement}");
    let Some(slot) = slot else {
        return println!("Slot:            none; this image came with its loader");
    };
    let standing = match seconds {
        _ if status.confirmed != 0 => "confirmed".into(),
        Some(seconds) => format!("not confirmed; the board goes back in {seconds} s"),
        None => "not confirmed".into(),
    };
    let keys: Vec<_> = keys.map(|key| hex::encode(&key[..8])).collect();
    println!("Slot:            {slot}, {standing}");
    println!("Other slot:      {other_text}");
    println!("Lowest version:  {}", status.lowest_version);
    println!("Trusted keys:    {}", keys.join(" "));
    println!(
        "Device:          {}",
        device.as_deref().unwrap_or("it has no secret")
    );
}

/// What the other slot holds, as a word and as a phrase.
pub fn other_slot(status: &Status) -> (&'static str, &'static str) {
    match status.other_slot {
        Status::READY => ("ready", "an update, which the next boot tries"),
        Status::FAILED => ("failed", "an update that was tried and not confirmed"),
        _ => ("idle", "no update waits"),
    }
}
