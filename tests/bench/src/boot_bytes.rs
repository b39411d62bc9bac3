//! How much of a stock card is read before the guest's first instruction.
//!
//! QEMU logs each block that its card gives out, and in the same file the moment at which it
//! translates the kernel's entry. So the count takes in the loader's and the hypervisor's reads, and
//! relies on neither.

use anyhow::{Context, Result, ensure};
use ravelin_scenarios::{CardFile, Case};
use ravelin_signed_image::{Kind, Unverified};
use ravelin_tool::files;

use crate::{Row, Suite};

const ROW: &str = "rpi3/boot-bytes";

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &[ROW],
    measure,
};

fn measure(case: &Case) -> Result<Vec<Row>> {
    let card = CardFile::made_by(case.for_board("image"))?;
    let image = files::read(card.path.with_file_name("ravelin.img"))?;
    let head = Unverified::parse(&image)?;
    let kernel = head.parts().find(|part| part.kind() == Kind::GUEST_KERNEL);
    let entry = kernel.context("the image has no kernel")?.load_address();

    let log = case.path("qemu-trace");
    let boot = card.boot(case).qemu(["-D".as_ref(), log.as_os_str()]);
    let boot = boot.qemu(["-d", "in_asm,trace:sdcard_read_block"]);
    let boot = boot.qemu(["-dfilter", &format!("{entry:#x}+4")]);
    boot.exec("uname").succeed()?.expect_stdout("Linux")?;

    let log = String::from_utf8(files::read(log)?)?;
    let (before, _) = log.split_once("\nIN:").context("the kernel did not run")?;
    let mut bytes = 0;
    for line in before.lines().filter(|it| it.contains("sdcard_read_block")) {
        let (_, size) = line.split_once(" size 0x").context("a read has no size")?;
        bytes += usize::from_str_radix(size, 16)?;
    }
    ensure!(bytes >= image.len(), "the trace lacks some of the image");
    Ok(vec![Row::new(ROW, "bytes", bytes as f64).at_most(22e6)])
}
