//! The Pi's frame buffer, as QEMU's screen shows it.

use ravelin_scenarios::{Case, Context, Result, Scenario, Session, ensure, keygen, scenario};
use ravelin_tool::files;
use ravelin_tool::linux::SHELL_BANNER;
use serde_json::json;

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", guest_gets_the_frame_buffer_and_nothing_beside_it),
    scenario!("rpi3", linux_has_a_console_and_a_shell_on_the_screen),
    scenario!("rpi3", product_shows_messages_and_ignores_the_keyboard).slow(),
];

/// Where QEMU's firmware puts every frame buffer.
const START: u64 = 0x3c10_0000;
/// QEMU widens five bits to eight by a shift.
const RED: [u8; 3] = [0xf8, 0, 0];
const BLUE: [u8; 3] = [0, 0, 0xf8];
const BLACK: [u8; 3] = [0; 3];
const KEYBOARD: [&str; 2] = ["-device", "usb-kbd"];

struct Screen {
    size: String,
    pixels: Vec<[u8; 3]>,
}

impl Screen {
    fn dump(case: &Case, session: &Session) -> Result<Self> {
        let path = case.path("screen.ppm");
        let mut monitor = session.monitor()?;
        monitor.execute("screendump", json!({ "filename": path }))?;
        let file = files::read(path)?;
        let mut parts = file.splitn(4, |&byte| byte == b'\n');
        let size = String::from_utf8(parts.nth(1).context("no size")?.to_vec())?;
        let pixels = parts.nth(1).context("no pixels")?.as_chunks().0.to_vec();
        Ok(Self { size, pixels })
    }

    fn count(&self, colour: [u8; 3]) -> usize {
        self.pixels.iter().filter(|&&it| it == colour).count()
    }

    fn lit(&self) -> usize {
        self.pixels.len() - self.count(BLACK)
    }
}

fn guest_gets_the_frame_buffer_and_nothing_beside_it(case: &Case) -> Result<()> {
    /// 800 by 600 pixels, in whole pages.
    const SIZE: u64 = 235 * 4096;
    const LEFT_OVER: u32 = 0x1111_1111;
    let paint = |changes| -> Result<_> {
        let mut run = case.run_guest("display", changes)?;
        for address in [START - 4, START, START + SIZE] {
            let device = format!("loader,addr={address},data={LEFT_OVER},data-len=4");
            run = run.qemu(["-device", &device]);
        }
        let mut session = run.spawn()?;
        session.wait_for("painted")?;
        for address in [START - 4, START + SIZE] {
            let word = session.monitor()?.read_memory(address, 4)?;
            ensure!(word == LEFT_OVER.to_le_bytes(), "{address:#x} was written");
        }
        Ok((Screen::dump(case, &session)?, session.kill()?))
    };

    let (screen, output) = paint("display.size = [800, 600]")?;
    output.expect_values(&[
        ("size:", &SIZE.to_string()),
        ("stale:", "0"),
        ("beside:", "0 0"),
        ("serves as a buffer:", "false"),
    ])?;
    ensure!(screen.size == "800 600" && screen.count(RED) == 800 * 600);

    // The controls: without the guard the guest resizes it, and without a display it draws nothing.
    let (screen, output) = paint("display.size = [800, 600]\nguards.mailbox = false")?;
    output.expect_values(&[("serves as a buffer:", "true")])?;
    ensure!(screen.size == "320 240", "the screen is {}", screen.size);
    let (screen, output) = paint("display.enabled = false")?;
    output.expect_values(&[("size:", "0")])?;
    ensure!(screen.count(RED) == 0 && screen.lit() == 2);
    Ok(())
}

/// Types these keys, by QEMU's names for them, on the USB keyboard.
fn press(session: &Session, keys: &str) -> Result<()> {
    let mut monitor = session.monitor()?;
    // A short press, since a busy host would otherwise make the key repeat.
    let mut keys = keys.split(' ');
    keys.try_for_each(|key| monitor.human(&format!("sendkey {key} 1")).map(drop))
}

/// Asks for a shell, and has it make the file `k`.
const TYPED: &str = "ret shift-dot k ret";

fn linux_has_a_console_and_a_shell_on_the_screen(case: &Case) -> Result<()> {
    let mut session = case.run().qemu(KEYBOARD).spawn()?;
    session.wait_for(SHELL_BANNER)?;
    let after = |session: &mut Session, command: &str| {
        session.send(&format!("{command}; echo done$((1 + 1))\n"))?;
        session.wait_for("done2")?;
        Screen::dump(case, session)
    };
    let prompted = "until grep -q Enter /dev/vcs1; do sleep 0.1; done";
    let blank = after(
        &mut session,
        &format!(r"{prompted}; printf '\ec\e[?25l' >/dev/tty1"),
    )?;
    ensure!(blank.size == "640 480" && blank.lit() == 0);
    let logged = after(&mut session, "echo '<2>on the screen' >/dev/kmsg")?;
    ensure!(logged.lit() > 200, "the kernel's message is not shown");
    let drawn = after(&mut session, r"printf '\0\370\37\0' >/dev/fb0")?;
    ensure!(drawn.pixels[..2] == [RED, BLUE], "{:?}", &drawn.pixels[..2]);

    press(&session, TYPED)?;
    after(&mut session, "until [ -e /root/k ]; do sleep 0.1; done")?;
    session.finish()?.expect_status(0)
}

fn product_shows_messages_and_ignores_the_keyboard(case: &Case) -> Result<()> {
    const WATCH: &str = r#"
        exec 3</dev/tty1
        echo '<2>on the screen' >/dev/kmsg
        until grep -q '>k' /dev/vcs1; do sleep 0.1; done
        sleep 3
        echo "files: [$(ls /root)] sysrq: $(cat /proc/sys/kernel/sysrq)"
    "#;
    let product = case.run().arg("--production").qemu(KEYBOARD);
    let product = product.flag("--key", keygen(case, "key")?);
    let mut session = product.flag("--start", WATCH).spawn()?;
    session.wait_for("on the screen")?;
    // The terminal echoes the keys, which shows that they arrive, only while it is open.
    press(&session, TYPED)?;
    session.wait_for("files: [")?;
    let seen = session.wait_for("\n")?;
    ensure!(seen.trim() == "] sysrq: 0", "files: [{seen}");
    ensure!(Screen::dump(case, &session)?.lit() > 200);
    Ok(())
}
