//! The micro-TPM: sealing across boots and updates, and quotes checked by `attest`.

use std::path::{Path, PathBuf};

use base64ct::{Base64, Encoding};
use hmac::{Hmac, Mac};
use ravelin_scenarios::{Case, Invocation, Output, Owner, Result, ensure, keygen, release};
use ravelin_signed_image::{MAX_HEAD_SIZE, SecretKey};
use ravelin_tool::attestation::SECRETLESS_IDENTITY;
use ravelin_tool::files;
use ravelin_tool::signing::Key;
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};

const NONCE: &str = "00112233445566778899aabbccddeeff";
const OTHER_NONCE: &str = "ff112233445566778899aabbccddeeff";

const LATER_BOOT: &str = r#"
cd /var/lib/optee-client
for name in boot carried signer default; do echo "$name: $(ravelin utpm unseal $name 2>&1)"; done
echo "identity: $(ravelin identity | base64 -w0)"
echo "quote: $(ravelin utpm quote "$NONCE" | base64 -w0)"
"#;

/// The blob `boot` was not resealed, and the host installed the update, so nothing forced it.
const CONFIRM: &str = r#"
ravelin confirm 2>/tmp/errors
echo "held back: $? $(grep -c '(pin ' /tmp/errors) $(grep -c '/boot (pin' /tmp/errors)"
ravelin confirm --force
echo "confirmed: $(ravelin utpm unseal default)"
"#;

fn with_nonce(script: &str) -> String {
    format!("NONCE={NONCE}\n{script}")
}

pub fn decoded(output: &Output, label: &str) -> Result<Vec<u8>> {
    let bytes = Base64::decode_vec(output.value(label)?).map_err(anyhow::Error::msg)?;
    // A search of memory would find an empty value, or zeros, anywhere.
    ensure!(bytes.iter().any(|&byte| byte != 0), "{label} is blank");
    Ok(bytes)
}

/// Keeps a boot's identity and quote as files.
fn evidence(case: &Case, name: &str, output: &Output) -> Result<[PathBuf; 2]> {
    let keep = |kind| {
        case.write(
            &format!("{name}.{kind}"),
            decoded(output, &format!("{kind}:"))?,
        )
    };
    Ok([keep("identity")?, keep("quote")?])
}

fn attest(case: &Case, [identity, quote]: &[PathBuf; 2], image: &Path, nonce: &str) -> Invocation {
    let attest = case.tool("attest").flag("--identity", identity);
    attest
        .flag("--image", image)
        .flag("--nonce", nonce)
        .arg(quote)
}

/// One of the TA's keys, derived as the docs say.
fn unique_key(secret: &[u8], purpose: &str) -> Result<[u8; 32]> {
    let tee =
        Hmac::<Sha512>::new_from_slice(secret)?.chain_update(b"ravelin tee name\0trusted-os\0");
    let mac = Hmac::<Sha256>::new_from_slice(&tee.finalize().into_bytes()[..32])?;
    let mac = mac
        .chain_update("app")
        .chain_update(ravelin_utpm::UUID.0)
        .chain_update(purpose);
    Ok(mac.finalize().into_bytes().into())
}

fn identity_of(secret: &[u8]) -> Result<[u8; 32]> {
    Ok(SecretKey::from_seed(&unique_key(secret, "identity")?).public())
}

pub fn sealed_data_follows_the_measured_boot(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let (first, update) = (
        release(owner.build(1))?,
        release(owner.build(2).flag("--append", "changed"))?,
    );
    let foreign = case.write("foreign.img", files::read(&update)?)?;
    case.tool("sign")
        .flag("--key", keygen(case, "foreign")?)
        .arg(&foreign)
        .succeed()?;
    let head = |name, image: &Path| case.write(name, &files::read(image)?[..MAX_HEAD_SIZE]);
    let card = owner.flash(&first)?;
    let boot = card
        .boot(case)
        .copy(head("update.head", &update)?, "/update.head");
    let boot = boot.copy(head("foreign.head", &foreign)?, "/foreign.head");
    let boot = boot.copy(release(owner.build_small(2, ""))?, "/small.img");
    let mut session = boot.exec(with_nonce(guest_source!("utpm.sh"))).spawn()?;
    session.wait_for("staying")?;
    let (ram, output) = (session.ram()?, session.kill()?);
    let pcr = check_first_boot(&output)?;

    let secret = card.secret()?;
    for purpose in ["seal", "identity"] {
        ram.expect_only_in_tee(purpose, &unique_key(&secret, purpose)?)?;
    }
    ensure!(
        !ram.linux_holds(&secret),
        "the device's secret is in Linux's memory"
    );
    ensure!(
        ram.linux_holds(&decoded(&output, "control:")?),
        "the dump lacks the control"
    );
    drop(ram);

    let proof = evidence(case, "first", &output)?;
    ensure!(Key::read(&proof[0])?.public() == identity_of(&secret)?);
    ensure!(SECRETLESS_IDENTITY == identity_of(&[0; 32])?);
    let expect_pcr =
        |value: &str| attest(case, &proof, &first, NONCE).flag("--pcr", format!("9={value}"));
    expect_pcr(&pcr).succeed()?.expect_stdout("three letters")?;
    expect_pcr(&"0".repeat(64)).refuse("PCR 9 differs")?;
    attest(case, &proof, &first, OTHER_NONCE).refuse("may be replayed")?;
    attest(case, &[owner.key.clone(), proof[1].clone()], &first, NONCE)
        .refuse("another device signed it")?;

    let output = card.boot(case).exec(with_nonce(LATER_BOOT)).succeed()?;
    output.expect_values(&[
        ("boot:", "the boot secret"),
        ("carried:", "the carried secret"),
    ])?;

    card.install(&update)?;
    let script = with_nonce(LATER_BOOT) + CONFIRM;
    let output = card.boot(case).exec(script).succeed()?;
    output.expect_stdout("Confirmed version 2")?;
    output.expect_stdout("PCRs have changed since it was sealed: 0 (hypervisor or settings), 4 (command line), 6 (image)")?;
    output.expect_values(&[
        ("carried:", "the carried secret"),
        ("signer:", "the signer's secret"),
        ("default:", "the default secret"),
        ("held back:", "5 1 1"),
        ("confirmed:", "the default secret"),
    ])?;
    let [_, quote] = evidence(case, "update", &output)?;
    let proof = [proof[0].clone(), quote];
    attest(case, &proof, &update, NONCE).succeed()?;
    attest(case, &proof, &first, NONCE)
        .refuse("else:\n  PCR 4, command line: differs\n  PCR 6, version 1: only in the image\n  PCR 6, version 2: only on the device\n")
        .map(drop)
}

/// Returns PCR 9.
fn check_first_boot(output: &Output) -> Result<String> {
    let digest = Sha256::digest("abc");
    let pcr = hex::encode(
        Sha256::new()
            .chain_update([0; 32])
            .chain_update(digest)
            .finalize(),
    );
    output.expect_values(&[
        ("extended:", &pcr),
        ("read back:", &format!("9 {pcr}")),
        (
            "logged:",
            &format!("9 {} three letters", hex::encode(digest)),
        ),
        ("boot PCR:", "2"),
        ("random:", "33 2"),
        ("unsealed:", "the boot secret, the lockable secret"),
        ("locked:", "5"),
        ("sizes:", "0 1 7 31 127 128 255 65536"),
        ("too large:", "1"),
        ("damaged:", "1"),
        ("other user:", "1 own"),
        ("foreign update:", "5"),
        ("resealed:", "0 the carried secret"),
        ("pins:", "3 0"),
        ("refused:", "5 3"),
        ("untouched:", "1"),
        ("status text:", "2"),
        ("no driver:", "3 3 1"),
        ("restarted:", "5 1 the boot secret"),
    ])?;
    for text in [
        "tee-supplicant is not running, though this command does not need it the boot secret",
        "the TEE driver is missing",
        "another user or device sealed it",
        "over the limit of 65536 bytes",
        "sealed: 10; reboot, and extend",
    ] {
        output.expect_stdout(text)?;
    }
    let status: Value = serde_json::from_str(output.value("status:")?)?;
    let is_whole = status["image_version"] == 1
        && status["tees"][0]["name"] == "trusted-os"
        && status["tee_supplicant"] == true;
    output.check(is_whole, "the status lacks the version or the TEE")?;
    Ok(pcr)
}

pub fn hikey_measures_linux_and_attests(case: &Case) -> Result<()> {
    const SCRIPT: &str = r#"
        echo "unsealed: $(echo secret | ravelin utpm seal | ravelin utpm unseal)"
        ravelin status | grep 'Image version'
        echo "identity: $(ravelin identity | base64 -w0)"
        echo "quote: $(ravelin utpm quote "$NONCE" | base64 -w0)"
    "#;
    let output = case
        .run()
        .flag("--image-version", "7")
        .exec(with_nonce(SCRIPT))
        .succeed()?;
    output.expect_values(&[("unsealed:", "secret"), ("Image version:", "7")])?;
    let proof = evidence(case, "hikey", &output)?;
    attest(case, &proof, &output.dir.join("qemu-only/boot.img"), NONCE).succeed()?;
    let other = case.build().flag("--image-version", "7").succeed()?;
    attest(case, &proof, &other.dir.join("boot.img"), NONCE)
        .refuse("PCR 3, initramfs: differs")
        .map(drop)
}
