//! What the hypervisor makes up for on a card of the first release, whose loader never changes.

use ravelin_boot_slots::is_emulators;
use ravelin_scenarios::{AS_A_BOARD, CardFile, Case, Owner, Result, ensure};
use ravelin_tool::process;

use super::released::Release;
use super::scrub::{expect_nothing_after_a_sudden_reset, release_that_installs_another_layout};
use super::secret_origin::expect_no_key;

pub fn hypervisor_scrubs_and_checks_the_secret_under_the_first_loader(case: &Case) -> Result<()> {
    let (owner, out) = (Owner::new(case)?, case.path("released"));
    let mut image = Release::check_out()?.tool("image");
    image.args(["--board", "rpi3", "--out"]).arg(&out);
    image.arg("--key").arg(&owner.key).arg("--image");
    process::run(image.arg(release_that_installs_another_layout(&owner)?))?;
    let card = CardFile::open(out.join("sdcard.img"))?;

    expect_nothing_after_a_sudden_reset(case, &card)?;
    let is_marked = is_emulators(card.secret()?[..].try_into()?);
    ensure!(is_marked, "`run` left the secret to the old loader");
    let mut session = card.boot(case).qemu(AS_A_BOARD).spawn()?;
    session.wait_for("staying")?;
    expect_no_key(&session.kill()?, "the card made it in the emulator")
}
