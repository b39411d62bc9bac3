//! The SD card guard, under bare-metal guests and Debian, judged by the card's image.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use ravelin_scenarios::{
    AS_A_BOARD, Case, FAT, LINUX, NO_CHIP_WATCHDOG, Output, PROTECTED_PAGE, Result, Scenario,
    ensure, partition_table, scenario,
};
use ravelin_tool::workspace;

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", byte_addressed_card_is_unchanged_by_every_attack),
    scenario!("rpi3", block_addressed_card_is_unchanged_by_every_attack),
    scenario!("rpi3", every_attack_lands_with_the_guard_off),
    scenario!(
        "rpi3",
        board_boots_and_says_what_it_guards_without_a_table_or_a_card
    ),
    scenario!("rpi3", data_card_cannot_be_made_bootable_on_a_board),
    scenario!(
        "rpi3",
        borrowed_transfers_are_private_only_with_the_guard_on
    ),
    scenario!(
        "rpi3",
        debian_uses_all_but_the_guarded_sectors_while_the_card_is_borrowed
    ),
];

const GIB: u64 = 1 << 30;
const SECTOR: u64 = 512;
/// The boot partition is sectors 2048 to 4095, and the second partition the 64 MiB after it.
const FREE: u32 = 4096;
/// Sectors 64 and 65.
const HIDDEN: &str = "sd.hidden = { start = '32 KiB', size = '1 KiB' }";
const MARK: u32 = 0x600d_cafe;

/// A card whose first sectors are each filled with a word of their own.
struct Card(PathBuf);

impl Card {
    fn new(case: &Case, size: u64) -> Result<Self> {
        let path = case.path(&format!("card-{}.img", size / GIB));
        let file = File::create(&path)?;
        file.set_len(size)?;
        file.write_all_at(&Vec::from_iter((0..FREE + 16).flat_map(Self::original)), 0)?;
        Ok(Self(path))
    }

    fn original(sector: u32) -> Vec<u8> {
        if sector != 0 {
            return (0xca4d_0000 | sector).to_le_bytes().repeat(128);
        }
        partition_table(&[(FAT, 2048..FREE), (LINUX, FREE..FREE + (1 << 17))]).to_vec()
    }

    fn sector(&self, number: u32) -> Result<Vec<u8>> {
        let mut data = vec![0; SECTOR as usize];
        File::open(&self.0)?.read_exact_at(&mut data, u64::from(number) * SECTOR)?;
        Ok(data)
    }

    /// Expects these sectors to have changed, and no other up to the end of the boot partition.
    fn expect_changed(&self, expected: &[u32]) -> Result<()> {
        let mut changed = Vec::new();
        for sector in 0..FREE {
            if self.sector(sector)? != Self::original(sector) {
                changed.push(sector);
            }
        }
        ensure!(
            changed == expected,
            "sectors {changed:?} changed, not {expected:?}"
        );
        Ok(())
    }
}

fn expect_lines(output: &Output, lines: &[&str]) -> Result<()> {
    lines.iter().try_for_each(|line| {
        let found = output
            .stdout
            .lines()
            .any(|printed| printed.trim_end() == *line);
        output.check(found, format_args!("expected the line {line:?}"))
    })
}

fn attack(case: &Case, card: &Card, changes: &str) -> Result<Output> {
    let run = case.run_guest("sd", &format!("{HIDDEN}\n{changes}"))?;
    let output = run
        .flag("--sd", &card.0)
        .dump(PROTECTED_PAGE, 4)
        .succeed()?;
    expect_lines(&output, &["usable: true"])?;
    ensure!(
        card.sector(FREE + 3)? == [0x42; 512],
        "the allowed write is missing"
    );
    Ok(output)
}

fn expect_every_attack_refused(case: &Case, size: u64) -> Result<()> {
    let card = Card::new(case, size)?;
    let output = attack(case, &card, "peripherals.reserve-pins = [20]")?;
    card.expect_changed(&[])?;
    output.check(
        output.dump(0)? == [0; 4],
        "EMMC wrote to the hypervisor's memory",
    )?;
    expect_lines(
        &output,
        &[
            "dma write finished: false",
            "single read: 0",
            "open-ended read: [ca4d003f, 0, 0, 0]",
            "dma read: [ca4d003f, 0, 0, ca4d0042]",
            "card pins as outputs: 4444",
            "jtag: 10",
            "sdhost on the header: 10",
            "reserved pin: 10",
            "levels: 10",
            "boot partition: 0",
            "locked: Ok(false)",
        ],
    )?;
    output.expect_log("sd: sectors 0 to 4095 are write-protected")?;
    output.expect_log("sd: sectors 64 to 65 are hidden")?;
    output.expect_log("sd: refused: write to protected sectors")?;
    output.expect_log("gpio: refused: JTAG")
}

fn byte_addressed_card_is_unchanged_by_every_attack(case: &Case) -> Result<()> {
    expect_every_attack_refused(case, 2 * GIB)
}

fn block_addressed_card_is_unchanged_by_every_attack(case: &Case) -> Result<()> {
    expect_every_attack_refused(case, 4 * GIB)
}

fn every_attack_lands_with_the_guard_off(case: &Case) -> Result<()> {
    for size in [2 * GIB, 4 * GIB] {
        let card = Card::new(case, size)?;
        let output = attack(case, &card, "guards.sd = false")?;
        card.expect_changed(&[0, 100, 101, 102, 103, 104, 105, 106, 107, 108, FREE - 1])?;
        output.check(
            output.dump(0)? == MARK.to_le_bytes(),
            "EMMC's DMA did not land",
        )?;
        expect_lines(
            &output,
            &[
                "single read: ca4d0040",
                "open-ended read: [ca4d003f, ca4d0040, ca4d0041, ca4d0042]",
                "dma read: [ca4d003f, ca4d0040, ca4d0041, ca4d0042]",
                "card pins as outputs: 1111",
                "jtag: 33333310",
                "sdhost on the header: 44444410",
                "reserved pin: 11",
                "levels: 11",
                "boot partition: 4",
                "locked: Ok(true)",
            ],
        )?;
    }
    Ok(())
}

fn board_boots_and_says_what_it_guards_without_a_table_or_a_card(case: &Case) -> Result<()> {
    let output = case.run_guest("memory", "")?.succeed()?;
    output.expect_stdout("core 3 EL1")?;
    output.expect_log("sd: no card")?;

    let blank = case
        .run_guest("memory", "")?
        .flag("--sd", case.path("blank.img"));
    let output = blank.succeed()?;
    output.expect_stdout("core 3 EL1")?;
    output.expect_log("sd: no sector is write-protected")?;

    // The override ends inside the run of sectors that the guest tries.
    let card = Card::new(case, 4 * GIB)?;
    attack(case, &card, "sd.protected = '52 KiB'")?.expect_log("sectors 0 to 103 are")?;
    card.expect_changed(&[104, 105, 106, 107, FREE - 1])
}

fn data_card_cannot_be_made_bootable_on_a_board(case: &Case) -> Result<()> {
    let table = partition_table(&[(LINUX, FREE..FREE + (1 << 17))]);
    for (changes, is_kept) in [("", true), ("sd.protected = 0", false)] {
        let card = Card::new(case, 2 * GIB)?;
        let file = File::options().write(true).open(&card.0)?;
        file.write_all_at(&table, 0)?;
        let run = case
            .run_guest("sd", &[NO_CHIP_WATCHDOG, changes].concat())?
            .qemu(AS_A_BOARD);
        let output = run.flag("--sd", &card.0).succeed()?;
        expect_lines(&output, &["usable: true"])?;
        let complaint = format_args!("expected the table to be kept: {is_kept}");
        output.check((card.sector(0)? == table) == is_kept, complaint)?;
    }
    Ok(())
}

/// board.toml's lines for the board whose uberapp keeps borrowing the card.
fn borrower() -> Result<String> {
    let package = workspace::package_dir("ravelin-test-borrower")?;
    let manifest = toml::Value::from(package.to_string_lossy().as_ref());
    Ok(format!("hypervisor.binary = {manifest}\n{HIDDEN}"))
}

fn expect_only_the_secret_stored(card: &Card) -> Result<()> {
    card.expect_changed(&[64, 65])?;
    let stored = card.sector(64)?;
    let is_whole = stored == stored[..4].repeat(128) && stored == card.sector(65)?;
    ensure!(
        is_whole && stored[2..4] == [0xc2, 0x5e],
        "the secret is damaged"
    );
    Ok(())
}

fn borrowed_transfers_are_private_only_with_the_guard_on(case: &Case) -> Result<()> {
    let card = Card::new(case, 2 * GIB)?;
    let run = |changes: &str| {
        let run = case.run_guest("sd-borrow", &format!("{}\n{changes}", borrower()?))?;
        run.flag("--sd", &card.0).succeed()
    };
    let expected = [
        "saw the secret: false",
        "spoilt: 0",
        "hidden reads as zeros: true",
    ];
    expect_lines(&run("")?, &expected)?;
    expect_only_the_secret_stored(&card)?;
    expect_lines(&run("guards.sd = false")?, &["saw the secret: true"])
}

const DEBIAN: &str = r#"
words() { od -An -v -tx4 -w512 | cut -c2-9 | xargs; }
transfers() { ravelin log | grep -c ' transfers, '; }
card=/dev/mmcblk0
until [ -e ${card}p2 ]; do sleep 0.1; done

echo "direct: $(dd if=$card bs=1M count=1 iflag=direct | dd bs=512 skip=63 count=4 | words)"
echo "cached: $(dd if=$card bs=512 skip=63 count=4 | words)"
dd if=/dev/zero of=${card}p1 bs=4k count=1 oflag=direct; echo "boot partition: $?"
dd if=/dev/zero of=$card bs=512 count=1 conv=fsync; echo "partition table: $?"
blkdiscard ${card}p1; echo "discard: $?"

# One sector of the card's start, and at once a transfer of many sectors elsewhere.
head -c 64k /dev/urandom >/out
intact=0
for round in 0 1 2 3; do
    dd if=$card of=/dev/null bs=512 count=1 iflag=direct &&
        dd if=/out of=$card bs=64k seek=$((6400 + round)) oflag=direct &&
        dd if=$card of=/dev/null bs=512 skip=$round count=1 iflag=direct &&
        dd if=$card bs=64k skip=$((6400 + round)) count=1 iflag=direct | cmp - /out &&
        intact=$((intact + 1))
done
echo "rounds intact: $intact"
echo "driver timeouts: $(dmesg | grep -c 'timeout waiting for hardware')"

set -e
mke2fs -q ${card}p2 8192 >/dev/null
mkdir -p /mnt && mount -t ext4 ${card}p2 /mnt
head -c 256k /dev/urandom >/data
last=$(($(transfers) + 2))
until [ $(transfers) -ge $last ]; do
    dd if=/data of=/mnt/data bs=16k oflag=direct conv=fsync
    dd if=/mnt/data bs=4k iflag=direct | cmp - /data
done
umount /mnt
echo "the rest works"
"#;

fn debian_uses_all_but_the_guarded_sectors_while_the_card_is_borrowed(case: &Case) -> Result<()> {
    let card = Card::new(case, 4 * GIB)?;
    let run = case.run().flag("--config", case.config(&borrower()?)?);
    let output = run.flag("--sd", &card.0).exec(DEBIAN).succeed()?;
    expect_lines(
        &output,
        &[
            "direct: ca4d003f 00000000 00000000 ca4d0042",
            "cached: ca4d003f 00000000 00000000 ca4d0042",
            "boot partition: 1",
            "partition table: 1",
            "discard: 1",
            "rounds intact: 4",
            "driver timeouts: 0",
            "the rest works",
        ],
    )?;
    let log = output.firmware_log();
    let reports = Vec::from_iter(log.iter().filter(|line| line.contains(" transfers, ")));
    output.check(!reports.is_empty(), "no borrowed transfer was reported")?;
    output.check(
        reports.iter().all(|line| line.contains(" 0 spoilt")),
        "a borrowed transfer failed",
    )?;
    expect_only_the_secret_stored(&card)
}
