//! What scripts rely on: exact output, exit statuses, and no QEMU left behind.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use ravelin_scenarios::{Case, Context, Result, Scenario, Session, bail, scenario};

pub const SCENARIOS: &[Scenario] = &[
    scenario!(
        "rpi3",
        exec_passes_on_exactly_the_commands_output_and_status
    ),
    scenario!("rpi3", kernel_panic_ends_the_run_with_its_reason),
    scenario!("rpi3", hung_guest_times_out_and_shows_its_console),
    scenario!("rpi3", qemu_does_not_outlive_a_killed_tool),
    scenario!("rpi3", building_ones_own_kernel_takes_nothing_from_debian),
];

fn exec_passes_on_exactly_the_commands_output_and_status(case: &Case) -> Result<()> {
    let every_byte: Vec<u8> = (0..=255).cycle().take(20_000).collect();
    let script = r#"
        sleep 1000 &
        for line in 1 2 3 4 5 6 7 8; do echo "<0>noise from the kernel" >/dev/kmsg; done &
        cat "/data/a file, with: 'quotes'"
        printf '%s\n' '$(reboot) `x` \ " é' "$(cat)"
        echo to stderr >&2
        wait $!
        printf 'no newline'
        exit 42"#;
    let file = case.write("a,b: c.bin", &every_byte)?;
    let output = case
        .run()
        .copy(file, "/data/a file, with: 'quotes'")
        .exec(script)
        .output()?;
    output.expect_status(42)?;
    let expected = [
        &every_byte,
        "$(reboot) `x` \\ \" é\n\nno newline".as_bytes(),
    ]
    .concat();
    output.check(
        output.bytes == expected,
        "stdout is not the command's, byte for byte",
    )?;
    output.expect_stderr("to stderr\n")?;
    output.check(
        output.console()?.contains("noise from the kernel"),
        "the log lacks the kernel's messages",
    )
}

fn kernel_panic_ends_the_run_with_its_reason(case: &Case) -> Result<()> {
    let output = case
        .run()
        .arg("--native")
        .exec("echo c >/proc/sysrq-trigger")
        .output()?;
    output.expect_status(125)?;
    output.expect_stderr("error: the guest's kernel panicked: sysrq triggered crash")?;
    output.check(output.bytes.is_empty(), "the panic reached stdout")
}

/// A program with an arm64 Image header that prints `!` and then waits for ever.
fn hanging_program(case: &Case) -> Result<PathBuf> {
    const HEADER: [u32; 16] = [
        0x1400_0010,
        0,
        0x8_0000,
        0,
        0x1000,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        u32::from_le_bytes(*b"ARM\x64"),
        0,
    ];
    const CODE: [u32; 6] = [
        0x528A_0800, // mov  w0, #0x5040
        0x72A7_E420, // movk w0, #0x3f21, lsl #16: the mini UART
        0x5280_0421, // mov  w1, #'!'
        0xB900_0001, // str  w1, [x0]
        0xD503_207F, // wfi
        0x17FF_FFFF, // b    .-4
    ];
    case.write(
        "Image",
        HEADER
            .into_iter()
            .chain(CODE)
            .flat_map(u32::to_le_bytes)
            .collect::<Vec<_>>(),
    )
}

fn hung_guest_times_out_and_shows_its_console(case: &Case) -> Result<()> {
    let mut session = case
        .run()
        .flag("--kernel", hanging_program(case)?)
        .args(["--native", "--timeout", "10"])
        .spawn()?;
    session.wait_for("!")?;
    let qemu = child_of(&session)?;
    let output = session.finish()?;
    output.expect_status(124)?;
    output.expect_stderr("timed out after 10 s")?;
    output.expect_stderr("\n  | !")?;
    output.check(!is_running(qemu), "QEMU is still running")
}

fn qemu_does_not_outlive_a_killed_tool(case: &Case) -> Result<()> {
    let mut session = case
        .run()
        .flag("--kernel", hanging_program(case)?)
        .spawn()?;
    session.wait_for("!")?;
    let qemu = child_of(&session)?;
    session.kill()?;
    for _ in 0..600 {
        if !is_running(qemu) {
            return Ok(());
        }
        sleep(Duration::from_millis(100));
    }
    bail!("QEMU (process {qemu}) is still running")
}

fn building_ones_own_kernel_takes_nothing_from_debian(case: &Case) -> Result<()> {
    let cache = case.path("cache");
    // Where rustup lacks the target, the standard library's source is all that the build needs.
    fs::create_dir(&cache)?;
    for entry in fs::read_dir(ravelin_tool::provision::cache_dir()?)
        .into_iter()
        .flatten()
        .flatten()
    {
        if entry.file_name().to_string_lossy().starts_with("rust-src") {
            std::os::unix::fs::symlink(entry.path(), cache.join(entry.file_name()))?;
        }
    }
    let build = case.build().flag("--kernel", hanging_program(case)?);
    let output = build
        .env("RAVELIN_CACHE", cache)
        .env("RAVELIN_NO_INSTALL", "1")
        .succeed()?;
    output.check(!output.stderr.contains("Debian"), "it turned to Debian")?;
    output.check(
        fs::metadata(output.dir.join("kernel8.img"))?.len() < 2 << 20,
        "it added an initramfs",
    )
}

/// The state and the parent of a process.
fn state_and_parent(process: u32) -> Option<(String, u32)> {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
}

fn child_of(session: &Session) -> Result<u32> {
    fs::read_dir("/proc")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .find(|&process| {
            state_and_parent(process).is_some_and(|(_, parent)| parent == session.id())
        })
        .context("the tool has no QEMU")
}

fn is_running(process: u32) -> bool {
    state_and_parent(process).is_some_and(|(state, _)| state != "Z")
}
