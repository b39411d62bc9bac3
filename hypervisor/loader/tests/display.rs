//! Which of the firmware's answers become a frame buffer, and what the guest is told of one.

use dtoolkit::{Node, Property};
use ravelin_loader::{BootData, FrameBuffer, parse_tree};
use ravelin_loader_fake::*;

const START: u64 = 0x3c10_0000;

fn checked(start: u64, size: u64, sides: [u32; 2], stride: u32) -> Option<FrameBuffer> {
    FrameBuffer::new(start..start + size, sides, stride, 0x3c00_0000..0x3f00_0000)
}

#[test]
fn spare_rows_keep_the_last_page_within_the_allocation_at_any_width() {
    for width in FrameBuffer::SIDES {
        let size = u64::from(2 * width * (601 + FrameBuffer::spare_rows(width)));
        let pages = checked(START, size, [width, 601], 2 * width)
            .unwrap()
            .pages();
        let picture_end = START + u64::from(2 * width * 601);
        assert_eq!(pages, START..picture_end.next_multiple_of(4096));
    }
}

#[test]
fn answer_that_would_give_away_other_memory_is_refused() {
    let (size, sides) = (MIB, [800, 600]);
    assert!(checked(START, size, sides, 1600).is_some());
    for (what, answer) in [
        ("shared last page", checked(START, 960_000, sides, 1600)),
        ("shared first page", checked(START + 16, size, sides, 1600)),
        ("no allocation", checked(0, 0, sides, 1600)),
        ("in the cores' RAM", checked(0x3bff_0000, size, sides, 1600)),
        ("over the devices", checked(0x3eff_0000, size, sides, 1600)),
        ("short rows", checked(START, size, sides, 1598)),
        ("huge rows", checked(START, size, sides, u32::MAX)),
        ("no monitor", checked(START, size, [2, 2], 32)),
        ("huge sides", checked(START, size, [u32::MAX; 2], u32::MAX)),
    ] {
        assert_eq!(answer, None, "{what}");
    }
}

#[test]
fn the_tree_describes_the_frame_buffer() {
    let mut plan = plan(&[]);
    plan.frame_buffer = checked(START, MIB, [800, 600], 1664);
    let guests = BootData::parse(&firmware_tree()).unwrap().for_guest(&plan);
    let (_, bytes) = guests.unwrap();
    let tree = parse_tree(&bytes).unwrap();
    let node = tree.find_node("/framebuffer@3c100000").unwrap();
    let get = |name| node.property(name).unwrap().value().to_vec();
    assert_eq!(
        ["reg", "width", "height", "stride"].map(get).concat(),
        cells(&[START as u32, 244 * 4096, 800, 600, 1664])
    );
}
