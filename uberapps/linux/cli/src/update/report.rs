//! `ravelin update --status`.

use ravelin_abi::update::Status;
use serde::Serialize;

use crate::json;

#[derive(Serialize)]
struct StatusJson {
    version: u64,
    slot: Option<&'static str>,
    confirmed: Option<bool>,
    seconds_to_confirm: Option<u64>,
    other_slot: Option<&'static str>,
    lowest_version: u64,
    slot_size: u64,
    device_id: Option<String>,
    trusted_keys: Vec<String>,
    measurement: String,
}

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
        return json::print(&StatusJson {
            version: status.version,
            slot,
            confirmed: slot.map(|_| status.confirmed != 0),
            seconds_to_confirm: seconds,
            other_slot: slot.and(Some(other_name)),
            lowest_version: status.lowest_version,
            slot_size: status.slot_size,
            device_id: device,
            trusted_keys: keys.map(hex::encode).collect(),
            measurement,
        });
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
