//! A card whose secret is bound to its board's OTP.

use std::path::PathBuf;

use hmac::{Hmac, Mac};
use ravelin_boot_slots::mark_as_emulators;
use ravelin_scenarios::{
    AS_A_BOARD, Case, NO_CHIP_WATCHDOG, Owner, Result, ensure, probe_tees, release,
};
use ravelin_tool::files;
use sha2::Sha512;

use super::secret::{WRITTEN, holds};
use super::secret_origin::{FIRMWARES_TREE, expect_no_key, key_from};

const BOUND: &str = "secret.otp = true";
const BURNING: &str = "burning a key";

fn build(owner: &Owner, version: u64, words: &str, changes: &str) -> Result<PathBuf> {
    let config = probe_tees(1) + NO_CHIP_WATCHDOG + changes;
    let config = owner.case.config(&config)?;
    release(owner.build_small(version, words).flag("--config", config))
}

pub fn card_bound_to_otp_gives_a_key_only_in_its_board(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let card = owner.flash(&build(&owner, 1, "tee otp", BOUND)?)?;
    let board = case.path("board.otp");
    let in_its_board = || card.boot(case).flag("--otp", &board);

    let output = in_its_board().succeed()?;
    let rows = files::read(&board)?;
    let mac = Hmac::<Sha512>::new_from_slice(&rows)?.chain_update(b"ravelin otp secret\0");
    let mut secret = mac.chain_update(card.secret()?).finalize().into_bytes()[..32].try_into()?;
    mark_as_emulators(&mut secret);
    let key = key_from(&secret)?;
    output.expect_values(&[("key:", &key), ("otp:", "refused")])?;
    output.expect_log("the secret is bound to this board's OTP")?;
    output.expect_log("0x3f20f018")?;

    // A run with another --out is another board.
    let private = card.device()?.layout().private();
    let before = card.sectors(private.clone())?;
    expect_no_key(
        &card.boot(case).succeed()?,
        "the card is bound to another board",
    )?;
    ensure!(card.sectors(private)? == before, "the card was changed");

    // An update must guard the OTP, and keeps the secret. The key is then nowhere in RAM.
    let unguarded = build(&owner, 3, "tee otp", "guards.mailbox = false")?;
    let refusal = card.install(&unguarded).err();
    ensure!(refusal.is_some_and(|error| error.to_string().contains("secret.otp")));
    card.install(&build(&owner, 2, "tee stay", BOUND)?)?;
    let mut session = in_its_board().spawn()?;
    session.wait_for("staying")?;
    let mut monitor = session.monitor()?;
    for (index, &(start, size)) in WRITTEN.iter().chain([&FIRMWARES_TREE]).enumerate() {
        let memory = monitor.read_memory(start, size)?;
        let has_key = (0..24).step_by(8).any(|at| holds(&memory, &rows[at..]));
        let found = (has_key, holds(&memory, &secret));
        ensure!(found == (false, index == 0), "at {start:#x}: {found:?}");
    }
    let output = session.kill()?;
    output.expect_values(&[("running:", "2"), ("key:", &key)])?;

    // The control: whoever holds the board reads the OTP, with another card that has no guard.
    let other = owner.flash(&unguarded)?;
    let output = other.boot(case).flag("--otp", &board).succeed()?;
    let first_row = u32::from_le_bytes(rows.as_chunks().0[0]);
    output.expect_values(&[("otp:", &format!("{first_row:x}"))])
}

pub fn blank_otp_is_burned_once_and_only_for_a_bound_card(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let bound = build(&owner, 2, "tee reboot", BOUND)?;
    let card = owner.flash(&bound)?;

    let foreign = case.write("foreign.otp", *b"serial number 0042, of batch 7.\n")?;
    let output = card.boot(case).flag("--otp", foreign).succeed()?;
    expect_no_key(&output, "the board's OTP holds other data")?;
    output.check(!output.stderr.contains(BURNING), "it was overwritten")?;

    // A board takes no OTP from its device tree, so QEMU's is blank. It outlasts a reset.
    let mut session = card.boot(case).qemu(AS_A_BOARD).arg("--reboot").spawn()?;
    let mut next_key = || {
        session
            .wait_for("key: ")
            .and_then(|_| session.wait_for("\n"))
    };
    let keys = [next_key()?, next_key()?];
    ensure!(keys[0] == keys[1] && keys[0].trim() != "none", "{keys:?}");
    let output = session.kill()?;
    output.check(
        output.stderr.matches(BURNING).count() == 1,
        "expected one burn",
    )?;
    let output = card.boot(case).qemu(AS_A_BOARD).succeed()?;
    expect_no_key(&output, "the card is bound to another board")?;
    output.check(!output.stderr.contains(BURNING), "another board was burned")?;

    // As an update, the same image burns nothing, leaves the secret alone, and says so.
    let card = owner.flash(&build(&owner, 1, "tee", "")?)?;
    card.install(&bound)?;
    let output = card.boot(case).succeed()?;
    output.expect_values(&[("running:", "2"), ("key:", &key_from(&card.secret()?)?)])?;
    output.check(!output.stderr.contains(BURNING), "an update burned a key")?;
    output.expect_log("the secret is not bound to the OTP")
}
