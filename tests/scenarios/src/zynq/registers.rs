//! QEMU's Zynq ignores its security registers, so this replays the kernel's writes to them and
//! asks, each time a guest is entered, what they would let it reach.
//!
//! The addresses and meanings here are stated apart from the firmware's.

use std::collections::BTreeMap;

use ravelin_scenarios::{Case, Result, ensure};
use ravelin_tool::build::Elf;
use ravelin_tool::files;

const CONFIG: &str = r#"
allow_bus_masters = true

[guest.borrower]
program = { freertos = ["./lender.c"] }
segments = [1]
budget_us = 1000
slices = 30
devices = ["uart0", "sd1"]

[guest.lender]
program = { freertos = ["./lender.c"] }
segments = [5, 6]
budget_us = 1000
slices = 3
devices = ["gpio", "ethernet0", "axi-gp0"]
capabilities = { borrower = ["send"], reset = ["use"] }
"#;

const SLCR: std::ops::Range<u32> = 0xf800_0000..0xf800_1000;
const SLCR_LOCK: (u32, u32) = (0xf800_0004, 0x767b);
const SLCR_UNLOCK: (u32, u32) = (0xf800_0008, 0xdf0d);
const TZ_OCM_RAM: [u32; 2] = [0xf800_0400, 0xf800_0404];

/// A register, and its value for the borrower and for the lender. A set bit means non-secure.
const EXPECTED: &[(&str, u32, [u32; 2])] = &[
    ("TZ_DDR_RAM", 0xf800_0430, [1 << 1, 1 << 5 | 1 << 6]),
    ("security2_sdio0", 0xe020_0008, [0, 0]),
    ("security3_sdio1", 0xe020_000c, [1, 0]),
    ("security4_qspi", 0xe020_0010, [0, 0]),
    (
        "security6_apb_slaves",
        0xe020_0018,
        [1 << 6, 1 << 2 | 1 << 11],
    ),
    ("security_fssw_s0", 0xf890_001c, [0, 1]),
    ("security_fssw_s1", 0xf890_0020, [0, 0]),
    ("security_apb", 0xf890_0028, [0, 0]),
    ("devcfg LOCK, with debug locked", 0xf800_7004, [1, 1]),
    ("TZ_DMA_NS", 0xf800_0440, [1, 1]),
    ("TZ_GEM", 0xf800_0450, [0b11, 0b11]),
    ("TZ_SDIO", 0xf800_0454, [0b11, 0b11]),
    ("TZ_USB", 0xf800_0458, [0b11, 0b11]),
    ("TZ_FPGA_M", 0xf800_0484, [0b11, 0b11]),
    ("TZ_FPGA_AFI", 0xf800_0488, [0xf, 0xf]),
    (
        "SCU non-secure access, for the global and private timers",
        0xf8f0_0054,
        [1 << 8, 1 << 8 | 1 << 4],
    ),
    (
        "A9_CPU_RST_CTRL, with core 1 stopped",
        0xf800_0244,
        [0x22, 0x22],
    ),
];

/// The second and third of the lender's slices, which follow the borrower's 30.
const SHARED_SLICES: u64 = 0b11 << 31;

fn hexadecimal_after(line: &str, label: &str) -> Option<u32> {
    let digits = line.split_once(label)?.1.split(' ').next()?;
    u32::from_str_radix(digits, 16).ok()
}

pub fn security_registers_open_only_the_running_guests_resources(case: &Case) -> Result<()> {
    let config = super::config(case, CONFIG)?;
    let built = case.build().flag("--config", &config).succeed()?;
    built.expect_stderr("isolation is lost: `sd1`")?;
    let writer =
        Elf::read(built.dir.join("ravelin.kernel.elf"))?.symbol("write_security_register")? & !1;
    let log = case.path("registers.log");
    case.run()
        .flag("--config", &config)
        .arg("--icount")
        .qemu(["-d", "cpu,int,nochain,trace:memory_region_ops_write"])
        .qemu(["-dfilter", &format!("{writer:#x}+1"), "-D"])
        .qemu([&log])
        .succeed()?;

    let mut registers = BTreeMap::new();
    let (mut locked, mut last_write, mut confirmed) = (true, None, 0);
    let mut slices: [Vec<u64>; 2] = Default::default();
    for line in String::from_utf8(files::read(&log)?)?.lines() {
        let field = |label| hexadecimal_after(line, label);
        if let Some(write @ (address, value)) = field("R00=").zip(field("R01=")) {
            locked = write == SLCR_LOCK || (locked && write != SLCR_UNLOCK);
            ensure!(
                !locked || write == SLCR_LOCK || !SLCR.contains(&address),
                "{address:#x} is written while locked"
            );
            registers.insert(address, value);
            last_write = Some(write);
        } else if line.ends_with("name 'slcr'") {
            // What the bus does see is what was replayed.
            ensure!(
                field("addr 0x").zip(field("value 0x")) == last_write,
                "not replayed: {line}"
            );
            confirmed += 1;
        } else if let Some(pc) =
            field(" PC 0x").filter(|_| line.starts_with("Exception return from AArch32 mon"))
        {
            let guest = usize::from(pc >> 26 != 1);
            ensure!(locked, "a guest is entered with the registers unlocked");
            for (name, address, expected) in EXPECTED {
                // The boot loader may have left anything in a register that was never written.
                let value = registers.get(address).copied().unwrap_or(u32::MAX);
                ensure!(
                    value == expected[guest],
                    "{name} is {value:#x} as {pc:#x} is entered"
                );
            }
            let [low, high] = TZ_OCM_RAM.map(|address| u64::from(registers[&address]));
            slices[guest].push(high << 32 | low);
        }
    }
    ensure!(confirmed > 30, "the bus saw only {confirmed} writes");
    for mut history in slices {
        history.dedup();
        ensure!(
            history == [0, SHARED_SLICES, 0],
            "a guest's slices went {history:x?}"
        );
    }
    Ok(())
}

pub fn level_2_flush_waits_for_every_background_operation(case: &Case) -> Result<()> {
    const BY_WAY: [u32; 3] = [0xf8f0_277c, 0xf8f0_27bc, 0xf8f0_27fc];
    let log = case.path("bus.log");
    let run = case.run().flag("--config", super::config(case, CONFIG)?);
    run.arg("--icount")
        .qemu(["-d", "trace:memory_region_ops_*", "-D"])
        .qemu([&log])
        .succeed()?;
    let (mut polled, mut operations) = (Vec::new(), 0);
    let log = String::from_utf8(files::read(&log)?)?;
    for line in log.lines().filter(|line| line.ends_with("name 'l2x0_cc'")) {
        let address = hexadecimal_after(line, "addr 0x").unwrap_or(0);
        if line.contains("ops_read") {
            polled.push(address);
            continue;
        }
        if BY_WAY.contains(&address) {
            ensure!(
                polled.ends_with(&BY_WAY),
                "only {polled:x?} were polled before {line}"
            );
            operations += 1;
        }
        polled.clear();
    }
    ensure!(operations > 3, "the bus saw only {operations} operations");
    Ok(())
}

/// QEMU has no branch predictor, so this reads the code that each vector leads to.
pub fn every_trap_empties_the_branch_predictor_first(case: &Case) -> Result<()> {
    const BRANCH: u32 = 0xea;
    const SUBTRACT_FROM_LR: u32 = 0x00e2_4ee0;
    const BPIALL_THEN_ISB: [u32; 2] = [0xee07_0fd5, 0xf57f_f06f];
    let kernel = Elf::read(case.build().succeed()?.dir.join("ravelin.kernel.elf"))?;
    let (start, code) = kernel.to_binary()?;
    let word = |index: usize| u32::from_le_bytes(code.as_chunks().0[index]);
    for (table, vectors) in [
        ("secure_vectors", [1, 2, 3, 4]),
        ("monitor_vectors", [2, 3, 4, 7]),
    ] {
        for vector in vectors {
            let mut index = (kernel.symbol(table)? - start) as usize / 4 + vector;
            if word(index) >> 24 == BRANCH {
                index += 2 + (word(index) & 0xff_ffff) as usize;
            }
            index += usize::from(word(index) >> 8 == SUBTRACT_FROM_LR);
            let found = [word(index), word(index + 1)];
            ensure!(
                found == BPIALL_THEN_ISB,
                "{table}[{vector}] runs {found:x?}"
            );
        }
    }
    Ok(())
}

pub fn guests_run_on_budgets_shorter_than_a_switch(case: &Case) -> Result<()> {
    // At 32 ns an instruction a switch takes over 200 µs, as it does on silicon.
    let config = super::config(case, &CONFIG.replace("budget_us = 1000", "budget_us = 100"))?;
    let run = case.run().flag("--config", config);
    let output = run.qemu(["-icount", "shift=5,sleep=off"]).succeed()?;
    output.expect_stdout("ravelin: resetting")
}
