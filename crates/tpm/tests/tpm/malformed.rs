//! Commands that are not whole, or that the TPM lacks.

use ravelin_tpm::MAX_MESSAGE_SIZE;
use ravelin_tpm_fake::script;

use crate::*;

#[test]
fn bad_header_gets_the_specifications_error() {
    let mut device = Device::new();
    let header = |tag, size: usize| Bytes::new().u16(tag).u32(size as u32).u32(cc::GET_RANDOM);
    let too_long = header(0x8001, MAX_MESSAGE_SIZE + 1).raw(&[0; MAX_MESSAGE_SIZE - 9]);
    for (command, code) in [
        (Bytes::new(), 0x9a),
        (header(0x00c1, 12).u16(8), 0x1e),
        (header(0x8001, 13).u16(8), 0x142),
        (header(0x8001, 11).u16(8), 0x142),
        (too_long, 0x142),
        (header(0x8001, 11).u8(8), 0x1da),
        (header(0x8001, 13).u16(8).u8(0), 0x95),
        (header(0x8002, 14).u32(u32::MAX), 0x95),
    ] {
        assert_eq!(device.0.send(&command), Err(code));
    }
}

#[test]
fn nothing_runs_before_startup() {
    let mut client = Client::new(Tpm::new(Host::new(1, &[Hash::Sha256])).unwrap());
    // Linux's driver sends this first, and starts the TPM if it gets this answer.
    assert_eq!(client.call(cc::SELF_TEST, &[], &[], &[0]), Err(0x100));
    assert_eq!(client.tpm.platform().writes, 0);
}

#[test]
fn exactly_the_listed_commands_exist() {
    let mut device = Device::new();
    let list = Bytes::new().u32(2).u32(0).u32(256);
    let list = device.ask(cc::GET_CAPABILITY, &[], &list).unwrap();
    let codes = Vec::from_iter(list[9..].chunks(4).map(|item| Fields(item).u32() & 0xffff));
    assert_eq!(codes.len() as u32, device.property(0x129));
    for code in 0..0x200 {
        let is_unknown = device.ask(code, &[], &[0xff; 16]) == Err(0x143);
        assert_eq!(is_unknown, !codes.contains(&code), "{code:#x}");
    }
    let readme = include_str!("../../README.md");
    assert!(readme.contains(&format!("these {} commands", codes.len())));
}

#[test]
fn seeded_scripts_break_no_invariant() {
    let mut random = fastrand::Rng::with_seed(1);
    let choices = Vec::from_iter((0..10_000).map(|_| random.u8(..)));
    let mut device = Device::start(Host::new(1, script::BANKS));
    let steps = script::run(&mut device.0, &choices);
    assert!(steps.iter().filter(|step| step.answer.is_ok()).count() > 1000);
    device.reboot();
}
