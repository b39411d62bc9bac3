//! The guard against a model of the controller.

mod limits;
mod properties;

use ravelin_usb_guard::Refusal;
use ravelin_usb_guard_fake::*;

#[test]
fn private_buffer_is_refused_on_every_channel_alias_and_direction() {
    for index in 0..8 {
        for direction in [0, IN] {
            let address = (index % 4) << 30 | PRIVATE;
            assert_confined(
                |rig| rig.start(index, direction | 64, size(1, 8), address),
                bad_buffer(PRIVATE),
            );
        }
    }
}

#[test]
fn buffer_in_the_peripherals_is_refused() {
    assert_confined(
        |rig| rig.start(0, IN | 64, size(1, 64), 0x7E00_7000),
        bad_buffer(0x3E00_7000),
    );
}

#[test]
fn in_buffer_counts_in_whole_packets_that_each_start_on_a_word() {
    for (packet_size, size, room) in [
        (64, size(1, 0), 60),
        (64, size(3, 8), 128),
        (9, size(4, 36), 44),
        (64, size(0, 0), 128),
    ] {
        let address = PRIVATE - room;
        assert_confined(
            |rig| rig.start(0, IN | packet_size, size, address),
            bad_buffer(address),
        );
    }
}

#[test]
fn restart_from_an_advanced_address_is_checked_again() {
    let attempt = |rig: &mut Rig| {
        rig.start(0, IN | 64, size(1, 64), PRIVATE - 64)?;
        rig.controller.run(1);
        rig.write(channel(0, HCTSIZ), size(1, 64))?;
        rig.write(channel(0, HCCHAR), CHENA | IN | 64)
    };
    assert_confined(attempt, bad_buffer(PRIVATE));
}

#[test]
fn enabled_channel_cannot_be_changed() {
    for (register, value) in [(HCDMA, PRIVATE), (HCTSIZ, size(4, 256)), (HCCHAR, IN | 512)] {
        let attempt = |rig: &mut Rig| {
            rig.start(0, IN | 64, size(1, 64), PRIVATE - 64)?;
            rig.write(channel(0, register), value)
        };
        assert_confined(attempt, Err(Refusal::ChannelBusy));
    }
}

#[test]
fn halted_channel_that_is_still_draining_cannot_be_aimed_elsewhere() {
    let attempt = |rig: &mut Rig| {
        rig.start(0, IN | 64, size(1, 64), GUEST)?;
        rig.write(channel(0, HCCHAR), CHENA | CHDIS | IN | 64)?;
        rig.write(channel(0, HCDMA), PRIVATE)
    };
    assert_confined(attempt, Ok(()));
}

#[test]
fn halt_cannot_start_an_idle_periodic_channel() {
    let attempt = |rig: &mut Rig| {
        rig.write(channel(0, HCTSIZ), size(1, 64))?;
        rig.write(channel(0, HCDMA), PRIVATE)?;
        rig.write(channel(0, HCCHAR), CHENA | CHDIS | INTERRUPT | IN | 64)
    };
    assert_confined(attempt, Ok(()));
}

#[test]
fn buffer_that_follows_halts_must_hold_the_abandoned_transfer() {
    let mut rig = Rig::new(true);
    rig.start(0, IN | 512, size(8, 4096), GUEST).unwrap();
    for _ in 0..2 {
        rig.write(channel(0, HCCHAR), CHENA | CHDIS).unwrap();
        for bytes in [0, 4] {
            assert_eq!(
                rig.start(0, 4, size(1, bytes), PRIVATE - 4),
                bad_buffer(PRIVATE - 4)
            );
        }
        rig.start(0, 4, size(1, 4), PRIVATE - 4096).unwrap();
    }
    rig.controller.run(1);
    assert_eq!(rig.start(0, 4, size(1, 4), PRIVATE - 4), Ok(()));
}

#[test]
fn modes_that_cannot_be_checked_are_refused() {
    for (offset, value, refusal) in [
        (HCFG, 1 << 23, Refusal::DescriptorDma),
        (GUSBCFG, 1 << 30, Refusal::DeviceMode),
        (0x914, PRIVATE, Refusal::DeviceMode),
        (0xB14, PRIVATE, Refusal::DeviceMode),
        (HPTXFSIZ, 512 << 16 | 3584, Refusal::FifoLayout),
        (GDFIFOCFG, 0, Refusal::Register),
        (channel(8, HCDMA), PRIVATE, Refusal::Register),
    ] {
        assert_confined(|rig| rig.write(offset, value), Err(refusal));
    }
}

#[test]
fn linux_initialises_the_core_and_fills_the_last_bytes_of_its_ram() {
    let mut rig = Rig::new(true);
    let global = [
        (0x010, 1),
        (GUSBCFG, 1 << 29 | 0x1700),
        (0x008, 0x31),
        (0xE00, 0),
        (HCFG, 0),
        (0x000, 0),
    ];
    let fifos = [
        (GRXFSIZ, 774),
        (GNPTXFSIZ, 256 << 16 | 774),
        (HPTXFSIZ, 512 << 16 | 1030),
    ];
    let halts =
        (0..8).flat_map(|index| [CHDIS, CHENA | CHDIS].map(|halt| (channel(index, HCCHAR), halt)));
    for (offset, value) in global.into_iter().chain(fifos).chain(halts) {
        rig.write(offset, value).unwrap();
    }
    rig.start(0, 512, size(3, 1100), RAM + PRIVATE - 1100)
        .unwrap();
    rig.start(1, IN | 512, size(8, 4096), RAM + PRIVATE - 4096)
        .unwrap();
    // A packet of no bytes has no buffer.
    rig.start(2, 512, size(1, 0), 0).unwrap();
    rig.controller.run(8);
    assert_eq!(rig.controller.0.borrow().bytes_moved, 1100 + 4096);
    assert_eq!(rig.escapes(), [""; 0]);
}

#[test]
fn buffer_is_covered_only_while_its_channel_is_enabled() {
    let mut rig = Rig::new(true);
    rig.start(5, IN | 512, size(2, 1024), RAM + 0x4E00).unwrap();
    assert_eq!(
        [0x3000, 0x4000, 0x5000, 0x6000].map(|page| rig.covers(page)),
        [false, true, true, false]
    );
    rig.controller.run(2);
    assert!(!rig.covers(0x5000));
}
