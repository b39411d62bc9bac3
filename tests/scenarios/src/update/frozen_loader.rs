//! What an image makes up for on a card of the first release, whose loader never changes.

use std::path::Path;

use ravelin_boot_slots::is_emulators;
use ravelin_scenarios::{AS_A_BOARD, CardFile, Case, Owner, Result, ensure, release};
use ravelin_tool::linux::StockKernel;
use ravelin_tool::process;

use super::released::Release;
use super::scrub::{expect_nothing_after_a_sudden_reset, release_that_installs_another_layout};
use super::secret_origin::expect_no_key;

/// Linux checks the boot protocol itself, and lists where it lies.
const AFTER_UNPACKING: &str = r#"
echo "cores: $(nproc)"
echo "complaints: $(dmesg | grep -ciE 'boot protocol|misaligned|MMU enabled|unpacking failed')"
echo "first RAM: $(grep -m1 'System RAM' /proc/iomem | cut -d- -f1)"
"#;

/// A card that the first release's tool makes, with its own loader, for an image of this release.
fn released_card(owner: &Owner, release: &Path) -> Result<CardFile> {
    let out = owner.case.path("released");
    let mut image = Release::check_out()?.tool("image");
    image.args(["--board", "rpi3", "--out"]).arg(&out);
    image.arg("--key").arg(&owner.key).arg("--image");
    process::run(image.arg(release))?;
    CardFile::open(out.join("sdcard.img"))
}

pub fn compressed_linux_boots_under_the_first_loader(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let image = release(owner.build(1))?;
    let kernel = StockKernel::named("debian-arm64")?.image()?;
    let is_compressed = image.metadata()?.len() < kernel.metadata()?.len();
    ensure!(is_compressed, "the image is larger than its kernel");
    let boot = released_card(&owner, &image)?.boot(case);
    let output = boot.exec(AFTER_UNPACKING).succeed()?;
    output.expect_values(&[
        ("cores:", "4"),
        ("complaints:", "0"),
        ("first RAM:", "00000000"),
    ])?;
    let is_first_loader = !output.stderr.contains("loader: reading slot");
    output.check(is_first_loader, "the card has this release's loader")?;
    output.expect_stderr("for the card's loader to read its image")
}

pub fn hypervisor_scrubs_and_checks_the_secret_under_the_first_loader(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let card = released_card(&owner, &release_that_installs_another_layout(&owner)?)?;

    expect_nothing_after_a_sudden_reset(case, &card)?;
    let is_marked = is_emulators(card.secret()?[..].try_into()?);
    ensure!(is_marked, "`run` left the secret to the old loader");
    let mut session = card.boot(case).qemu(AS_A_BOARD).spawn()?;
    session.wait_for("staying")?;
    expect_no_key(&session.kill()?, "the card made it in the emulator")
}
