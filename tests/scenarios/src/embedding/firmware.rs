//! tests/guests/embedded, built outside the checkout by plain Cargo, and booted with nothing under it.

use std::time::Duration;

use ravelin_scenarios::{Case, Result, ensure};
use ravelin_tool::build::{AARCH64, Elf};
use ravelin_tool::qemu::{Event, Qemu, with_path};
use ravelin_tool::{files, process, provision, workspace};

use super::outside::Outside;

const CRATES: [&str; 8] = [
    "ravelin-cap-ipc",
    "ravelin-dma-shadow",
    "ravelin-fiq-timer",
    "ravelin-hal",
    "ravelin-sd-card",
    "ravelin-sd-guard",
    "ravelin-secure-storage",
    "ravelin-stage2",
];

const TRANSCRIPT: &str = "\
stage2 on: private 0x0, traps 1
dma-shadow on: own 0xd3a, private 0x0, Some(Target(BusAddress(c0300000)))
sd-guard on: open 1, protected 0, Some(Protected)
secure-storage on: reopened Ok('2'), restored Err(RolledBack)
fiq-timer on: ticks 5, Some(Timer)
cap-ipc on: Err(Denied)
stage2 off: private 0xbad, traps 0
dma-shadow off: own 0xd3a, private 0xd3a, None
sd-guard off: open 1, protected 1, None
secure-storage off: reopened Ok('2'), restored Ok('3')
fiq-timer off: ticks 0, None
cap-ipc off: Ok(42)
";

pub fn crates_work_without_our_kernels(case: &Case) -> Result<()> {
    let mut outside = Outside::with_packages(case)?;
    outside.copy(&workspace::package_dir("embedded")?, "embedded")?;
    build_and_boot(case, &outside, "packages")?;
    outside.switch_to_git()?;
    build_and_boot(case, &outside, "git")
}

fn build_and_boot(case: &Case, outside: &Outside, way: &str) -> Result<()> {
    outside.manifest("embedded", &CRATES, "[profile.dev]\nopt-level = 1\ndebug = false\n[profile.dev.build-override]\nopt-level = 0\n")?;
    let mut cargo = outside.command("cargo", "embedded");
    provision::rust_target(AARCH64)?.apply(cargo.arg("rustc"));
    process::output(cargo.args(["--", "-Clink-arg=-Tlink.ld"]))?;
    let elf = Elf::read(outside.path(&format!("embedded/target/{AARCH64}/debug/embedded")))?;

    let kernel = case.write(&format!("{way}/kernel8.img"), elf.to_binary()?.1)?;
    let card = case.write(&format!("{way}/card.img"), vec![0; 2 << 20])?;
    let mut machine = Qemu::aarch64("raspi3b", 1, case.path(&format!("{way}/console.log")))?
        .option("-kernel", kernel)
        .option("-drive", with_path("if=sd,format=raw,file=", &card))
        .icount()
        .timeout(Duration::from_secs(60))
        .start()?;
    let mut console = String::new();
    while let Event::Output { bytes, .. } = machine.next_event()? {
        machine.record(&bytes);
        console += &String::from_utf8_lossy(&bytes);
    }
    ensure!(console == TRANSCRIPT, "from {way}, it printed:\n{console}");

    let card = files::read(card)?;
    let sectors = card.chunks(512).enumerate();
    let filled = sectors.filter_map(|(number, bytes)| (bytes == [b'G'; 512]).then_some(number));
    let filled = Vec::from_iter(filled);
    ensure!(filled == [0, 8, 9], "the guests filled sectors {filled:?}");
    let is_readable = memchr::memmem::find(&card, b"tries left").is_some();
    ensure!(!is_readable, "the store is on the card in the clear");
    Ok(())
}
