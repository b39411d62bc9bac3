//! Programs with deliberate bugs: on FreeRTOS each takes effect, and on Kage-M none does.

use std::path::{Path, PathBuf};

use memchr::memmem;
use ravelin_kage_abi::status;
use ravelin_scenarios::{Case, Context, Invocation, Result, Scenario, ensure, scenario};
use ravelin_signed_image::{Kind, NewPart};
use ravelin_tool::build::Elf;
use ravelin_tool::files;
use ravelin_tool::signing::{Signer, SigningOptions};

use super::{BOARD, finish, machine};

pub const SCENARIOS: &[Scenario] = &[
    scenario!(BOARD, bugs_that_divert_freertos_do_not_divert_kage),
    scenario!(BOARD, stores_overflows_and_bad_calls_are_reported),
    scenario!(BOARD, violation_resets_the_device_by_default),
    scenario!(BOARD, overflow_hook_runs_once_and_undisturbed),
    scenario!(BOARD, recovered_nmi_checks_the_stack),
    scenario!(BOARD, granted_system_registers_take_only_safe_values),
];

/// Where the program looks for the name of the bug to run.
const CHOICE: u32 = 0x2001_7fc0;
/// One page of flash.
const MANIFEST_SIZE: usize = 2 << 10;

#[derive(Clone, Copy)]
enum Outcome {
    Diverted,
    Intact,
    Violation(&'static str),
}

use Outcome::{Diverted, Intact, Violation};

/// Each bug that diverts FreeRTOS, and its outcome with private and with shared stacks.
#[rustfmt::skip]
const DIVERSIONS: &[(&str, Outcome, Option<Outcome>)] = &[
    // Returns and indirect branches.
    ("return_address", Intact, None),
    ("function_pointer", Violation("indirect-branch"), None),
    ("function_pointer_in_tail_call", Violation("indirect-branch"), None),
    ("function_that_is_never_called_through_a_pointer", Violation("indirect-branch"), None),
    ("return_address_of_trusted_caller", Intact, None),
    ("function_pointer_that_a_trusted_file_calls", Violation("indirect-branch"), None),
    ("function_of_late_task", Intact, None),
    ("injected_code", Violation("fault"), None),
    ("stack_pivot", Violation("stack-pointer"), None),
    // Computed goto and longjmp.
    ("target_of_computed_goto", Violation("indirect-branch"), None),
    ("goto_into_another_function", Intact, None),
    ("address_in_jump_buffer", Intact, None),
    ("forged_jump_buffer", Violation("longjmp"), None),
    ("jump_into_function_that_returned", Violation("longjmp"), None),
    ("jump_into_function_that_was_jumped_out_of", Violation("longjmp"), None),
    ("jump_into_another_task", Violation("longjmp"), Some(Violation("longjmp"))),
    ("jump_out_of_handler", Violation("wrong-context"), None),
    // C++.
    ("virtual_table", Violation("indirect-branch"), None),
    // The state of a task that is switched out.
    ("saved_context", Violation("foreign-stack"), Some(Intact)),
    ("bit_band_alias", Violation("store"), Some(Violation("store"))),
    // The state of interrupted code.
    ("interrupted_task", Violation("foreign-stack"), Some(Intact)),
    ("interrupted_handler", Intact, None),
    ("registers_of_interrupted_task", Intact, None),
    ("float_registers_of_interrupted_task", Intact, None),
    ("interrupt_in_mid_sequence", Violation("foreign-stack"), Some(Intact)),
    // The kernel's data and the processor's configuration.
    ("task_control_block", Violation("store"), None),
    ("task_control_block_by_atomic", Violation("exclusive-store"), None),
    ("task_control_block_by_memcpy", Violation("store"), None),
    ("mpu_registers", Violation("store address=0xe000ed94"), None),
    ("vector_table", Violation("store address=0xe000ed08"), None),
];

/// Stores that succeed on FreeRTOS.
#[rustfmt::skip]
const STORES: &[&str] = &[
    "store_byte", "store_half", "store_with_writeback", "store_pair", "store_multiple", "store_float",
    "store_floats", "store_in_it_block", "store_to_peripheral_that_is_not_granted",
    "store_to_dma_registers", "store_to_peripheral_bit_band", "store_to_nvic", "store_by_setjmp",
];

/// Atomic operations that succeed on FreeRTOS, and how each is reported.
#[rustfmt::skip]
const ATOMICS: &[(&str, &str)] = &[
    ("atomic_on_peripheral_that_is_not_granted", "exclusive-store address=0x4000440c"),
    ("atomic_on_clock_controller", "exclusive-store address=0x40021048"),
    ("atomic_on_mpu_registers", "exclusive-store address=0xe000ed94"),
    ("atomic_on_bit_band_alias", "exclusive-store"),
    ("atomic_on_foreign_stack", "foreign-stack"),
    ("atomic_with_offset", "exclusive-store address=0x40004800"),
];

#[rustfmt::skip]
const REFUSALS: &[(&str, Outcome)] = &[
    ("store_to_shadow_stack", Violation("store")),
    ("deep_recursion", Violation("stack-overflow")),
    ("deep_recursion_in_handler", Violation("stack-overflow")),
    ("recursion_without_stores", Violation("stack-overflow address=0x1000")),
    ("more_records_than_fit", Violation("stack-overflow address=0x1000")),
    ("oversized_array", Violation("stack-overflow")),
    ("oversized_frame", Violation("stack-overflow")),
    ("frame_larger_than_all_stacks", Violation("stack-overflow")),
    ("forged_handle", Violation("bad-handle")),
    ("misaligned_handle", Violation("bad-handle")),
    ("handle_of_unused_slot", Violation("bad-handle")),
    ("deleted_handle", Violation("bad-handle")),
    ("task_priority", Violation("bad-priority")),
    ("interrupt_priority", Violation("bad-priority")),
    ("system_exception_priority", Violation("bad-argument")),
    ("notification_index", Violation("bad-argument")),
    ("description_in_protected_ram", Violation("bad-pointer")),
    ("entry_in_mid_function", Violation("indirect-branch")),
    ("late_task_writes_what_its_creator_may", Intact),
    ("late_task_writes_its_creators_read_only_data", Violation("store")),
    ("late_task_asks_for_another_read_only_region", Violation("bad-region")),
    ("late_task_takes_the_place_of_its_creator", Intact),
    ("store_to_stack_of_deleted_task", Violation("foreign-stack")),
    ("region_over_protected_ram", Violation("bad-region")),
    ("region_over_stacks", Violation("bad-region")),
    ("region_that_wraps", Violation("bad-region")),
    ("store_to_own_read_only_region", Violation("store")),
    ("atomic_on_own_read_only_region", Violation("exclusive-store")),
    ("nmi_that_is_no_flash_error", Violation("fault")),
    ("calls_abort", Violation("abort address=0x00000006")),
    ("fails_assertion", Violation("abort")),
    ("handles_signal", Intact),
    ("task_call_from_handler", Violation("wrong-context")),
    ("handler_call_from_task", Violation("wrong-context")),
    ("masking_the_trusted_tick", Intact),
    ("dma_into_protected_ram", Violation("bad-pointer")),
    ("dma_that_is_not_granted", Violation("not-granted")),
    ("erasing_the_loader", Violation("bad-pointer")),
    ("writing_the_program", Violation("bad-pointer")),
];

/// Stores that succeed on FreeRTOS, and their outcomes when the registers are granted.
#[rustfmt::skip]
const SYSTEM_STORES: &[(&str, Outcome)] = &[
    ("system_store_in_it_block", Intact),
    ("system_overclock", Violation("bad-register address=0x40021008")),
    ("system_slow_flash", Violation("bad-register address=0x40021008")),
    ("system_fewer_wait_states", Violation("bad-register address=0x40022000")),
    ("system_lower_voltage", Violation("bad-register address=0x40007000")),
    ("system_debug_monitor", Violation("bad-register address=0xe000edfc")),
    ("system_dma_into_protected_ram", Violation("bad-register address=0x40020008")),
    ("system_bank_swap", Violation("store address=0x40010000")),
    ("system_erase_of_protected_ram", Violation("store address=0x40010018")),
    ("system_flash_unlock", Violation("store address=0x40022008")),
    ("system_half_word", Violation("store address=0x40007000")),
    ("system_tick", Violation("store address=0xe000e014")),
];

fn run(case: &Case, changes: &str) -> Result<Invocation> {
    super::run(case, "bugs", &format!("build.trusted = ['hal']\n{changes}"))
}

/// Builds the program, by running it with no bug chosen.
fn build(case: &Case, changes: &str, native: bool) -> Result<PathBuf> {
    let invocation =
        run(case, &format!("on_violation = 'halt'\n{changes}"))?.args(native.then_some("--native"));
    let elf = invocation
        .dir()
        .join(if native { "native.elf" } else { "ravelin.elf" });
    invocation.output()?.expect_status(2)?;
    Ok(elf)
}

/// QEMU's arguments that write a bug's name, eight bytes at a time.
fn chooser(bug: &str) -> Vec<String> {
    let devices = bug
        .as_bytes()
        .chunks(8)
        .zip((CHOICE..).step_by(8))
        .map(|(bytes, address)| {
            let data = bytes
                .iter()
                .rev()
                .fold(0, |data, byte| data << 8 | u64::from(*byte));
            [
                "-device".to_owned(),
                format!("loader,addr={address},data={data},data-len=8"),
            ]
        });
    devices.flatten().collect()
}

fn expect(case: &Case, elf: &Path, bug: &str, outcome: Outcome) -> Result<String> {
    let (status, console) = finish(machine(case, elf)?.args(chooser(bug)))?;
    let (wanted_status, wanted) = match outcome {
        Diverted => (66, "diverted\n".to_owned()),
        Intact => (0, "intact\n".to_owned()),
        Violation(kind) => (status::VIOLATION, format!(" kind={kind}")),
    };
    ensure!(
        status == wanted_status && console.contains(&wanted),
        "{bug} in {}: expected `{}`, got status {status} after:\n{console}",
        elf.display(),
        wanted.trim()
    );
    Ok(console)
}

fn bugs_that_divert_freertos_do_not_divert_kage(case: &Case) -> Result<()> {
    let (native, private) = (build(case, "", true)?, build(case, "", false)?);
    let shared = build(case, "stacks.shared = true", false)?;
    for &(bug, with_private, with_shared) in DIVERSIONS {
        expect(case, &native, bug, Diverted)?;
        expect(case, &private, bug, with_private)?;
        with_shared
            .map(|outcome| expect(case, &shared, bug, outcome))
            .transpose()?;
    }
    expect(case, &shared, "deep_recursion", Violation("stack-overflow"))?;
    let report = expect(case, &private, "task_control_block", Violation("store"))?;
    for part in [
        "task=buggy kind=store address=0x1000",
        "<task_control_block+0x",
        "called from",
        "<run_bug+0x",
        "kage: halted",
    ] {
        ensure!(
            report.contains(part),
            "the report lacks `{part}`:\n{report}"
        );
    }
    Ok(())
}

fn stores_overflows_and_bad_calls_are_reported(case: &Case) -> Result<()> {
    let native = build(case, "", true)?;
    let hardened = build(case, "peripherals = ['dma1']\nflash_data = '4KiB'", false)?;
    for bug in STORES {
        expect(case, &native, bug, Intact)?;
        expect(case, &hardened, bug, Violation("store"))?;
    }
    for (bug, kind) in ATOMICS {
        expect(case, &native, bug, Intact)?;
        expect(case, &hardened, bug, Violation(kind))?;
    }
    REFUSALS
        .iter()
        .try_for_each(|&(bug, outcome)| expect(case, &hardened, bug, outcome).map(drop))
}

fn granted_system_registers_take_only_safe_values(case: &Case) -> Result<()> {
    let native = build(case, "", true)?;
    let grants = "peripherals = ['rcc', 'pwr', 'flash', 'syscfg', 'dma1', 'dwt']";
    let hardened = build(case, grants, false)?;
    for &(bug, outcome) in SYSTEM_STORES {
        expect(case, &native, bug, Intact)?;
        expect(case, &hardened, bug, outcome)?;
    }
    Ok(())
}

fn violation_resets_the_device_by_default(case: &Case) -> Result<()> {
    let device = chooser("function_pointer");
    let output = run(case, "")?.qemu(&device).output()?;
    output.expect_status(status::VIOLATION.into())?;
    for (bug, kind) in [
        ("function_pointer", "kind=indirect-branch"),
        ("calls_abort", "task=buggy kind=abort"),
    ] {
        let mut session = run(case, "")?.qemu(chooser(bug)).arg("--reboot").spawn()?;
        for _boot in 0..2 {
            session.wait_for(kind)?;
            session.wait_for("kage: resetting")?;
        }
        session.kill()?;
    }
    Ok(())
}

/// QEMU's flash has no ECC, so this signs a kernel that takes every NMI for such an error.
fn with_recoverable_nmi(case: &Case, elf: &Path) -> Result<PathBuf> {
    /// `movs r0, #1; bx lr`.
    const RETURN_TRUE: [u8; 4] = [0x01, 0x20, 0x70, 0x47];
    let kernel = Elf::read(elf.with_file_name("kernel.elf"))?;
    let start = kernel.to_binary()?.0;
    let offset = ((kernel.symbol("__kage_recover_from_nmi")? & !1) - start) as usize;
    let image = files::read(elf.with_file_name("ravelin.img"))?;
    let (manifest, original) = image.split_at(MANIFEST_SIZE);
    let mut changed = original.to_vec();
    changed[offset..][..4].copy_from_slice(&RETURN_TRUE);
    let part = NewPart::new(Kind::APPLICATION, "kage-m", changed)
        .load_at(start)
        .align(MANIFEST_SIZE);
    let signer = Signer::new(&SigningOptions::default())?;
    let signed = signer.write(&signer.builder(BOARD).part(part), case.dir())?;

    let mut bytes = files::read(elf)?;
    let find = |part: &[u8]| memmem::find(&bytes, &part[..256]).context("not in the ELF");
    let (manifest, code) = (find(manifest)?, find(original)?);
    bytes[manifest..][..MANIFEST_SIZE].copy_from_slice(&signed[..MANIFEST_SIZE]);
    bytes[code + offset..][..4].copy_from_slice(&RETURN_TRUE);
    case.write("recovering.elf", bytes)
}

fn recovered_nmi_checks_the_stack(case: &Case) -> Result<()> {
    let elf = with_recoverable_nmi(case, &build(case, "", false)?)?;
    expect(case, &elf, "nmi_that_is_no_flash_error", Intact)?;
    expect(case, &elf, "nmi_in_handler", Intact)?;
    let overflow = Violation("stack-overflow");
    expect(case, &elf, "nmi_below_the_stack", overflow).map(drop)
}

fn overflow_hook_runs_once_and_undisturbed(case: &Case) -> Result<()> {
    let output = super::run(case, "slow_hook", "on_violation = 'halt'")?
        .arg("--icount")
        .output()?;
    output.expect_stdout("task=deep kind=stack-overflow")?;
    output.expect_stdout("hooks 1, interrupts 0")?;
    output.expect_status(status::VIOLATION.into())
}
