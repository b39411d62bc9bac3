//! OP-TEE's PKCS#11 TA, under Debian's `libckteec`, `pkcs11-tool` and OpenSSL.

use memchr::memmem;
use ravelin_scenarios::{Case, Context, Output, Ram, Result};
use ravelin_tool::{process, provision, trusted_os};
use rsa::BigUint;

const CKA_VALUE: u32 = 0x11;
const CKA_PRIME_1: u32 = 0x124;

/// The values that the TA holds for an attribute. Each follows its number and its length.
fn candidates(ram: &Ram, attribute: u32, length: usize) -> Vec<&[u8]> {
    let header = [attribute, length as u32].map(u32::to_le_bytes).concat();
    let value = |start| ram.tee.get(start + header.len()..)?.get(..length);
    memmem::find_iter(&ram.tee, &header)
        .filter_map(value)
        .collect()
}

/// The factors of the key whose modulus the guest printed, from the TEE's memory.
fn factors(ram: &Ram, output: &Output, key: &str) -> Result<[Vec<u8>; 2]> {
    let modulus = hex::decode(output.value(&format!("{key} Modulus="))?)?;
    let modulus = BigUint::from_bytes_be(&modulus);
    let prime = candidates(ram, CKA_PRIME_1, 128)
        .into_iter()
        .map(BigUint::from_bytes_be)
        .find(|prime| prime.bits() == 1024 && (&modulus % prime).bits() == 0)
        .with_context(|| format!("the key `{key}` is not in the TEE's memory"))?;
    Ok([prime.to_bytes_be(), (modulus / prime).to_bytes_be()])
}

/// The private value of the P-256 key whose public half the guest printed, likewise.
fn private_value(case: &Case, ram: &Ram, output: &Output) -> Result<Vec<u8>> {
    let public = hex::decode(output.value("ec public:")?)?;
    for value in candidates(ram, CKA_VALUE, 32) {
        let der = format!(
            "30310201010420{}a00a06082a8648ce3d030107",
            hex::encode(value)
        );
        let mut openssl = process::command(provision::system_program("openssl", &["openssl"])?);
        openssl
            .args(["ec", "-inform", "DER", "-pubout", "-outform", "DER", "-in"])
            .arg(case.write("candidate.der", hex::decode(der)?)?);
        if openssl.output()?.stdout == public {
            return Ok(value.to_vec());
        }
    }
    anyhow::bail!("the key `ec` is not in the TEE's memory")
}

/// Whether Linux's memory holds the middle of a number, in either byte order.
fn is_leaked(ram: &Ram, number: &[u8]) -> bool {
    let piece = &number[number.len() / 2 - 8..][..16];
    let reversed: Vec<_> = piece.iter().rev().copied().collect();
    ram.linux_holds(piece) || ram.linux_holds(&reversed)
}

pub fn pkcs11_keys_serve_tls_and_stay_in_the_tee(case: &Case) -> Result<()> {
    // As in production, no key may sign a TA's file.
    let config = case.config("trusted-os.ta-keys = []")?;
    let mut session = case
        .run()
        .args(["--pkcs11", "--timeout", "900"])
        .flag("--config", config)
        .exec(guest_source!("pkcs11.sh"))
        .spawn()?;
    session.wait_for("ready for the dump")?;
    let ram = session.ram()?;
    let output = session.kill()?;
    output.expect_values(&[
        (
            "access:",
            "sensitive, always sensitive, never extractable, local",
        ),
        ("wrap 01:", "CKR_KEY_UNEXTRACTABLE"),
        ("wrap 02:", "CKR_KEY_UNEXTRACTABLE"),
        ("wrap 03:", "done"),
        ("read 10:", "done"),
        ("read 11:", "CKR_ATTRIBUTE_SENSITIVE"),
        ("tls ec:", "Subject: CN=ec"),
        ("tls rsa:", "Subject: CN=rsa"),
        ("tls without a key:", "certificate required"),
        ("before deletion:", "brief.pem: OK"),
        ("tls after deletion:", "Could not find"),
    ])?;

    let [p, q] = factors(&ram, &output, "rsa")?;
    for secret in [p, q, private_value(case, &ram, &output)?] {
        output.check(!is_leaked(&ram, &secret), "a key is in Linux's memory")?;
    }
    let [exported, _] = factors(&ram, &output, "exported")?;
    output.check(
        is_leaked(&ram, &exported),
        "the search missed the exported key",
    )
}

pub fn pkcs11_ta_gives_no_client_its_heap(case: &Case) -> Result<()> {
    let usr = case.tee_files("overread")?;
    let run = || {
        case.run()
            .arg("--pkcs11")
            .copy(&usr, "/usr")
            .exec("overread")
    };
    let ours = run().succeed()?;
    ours.expect_values(&[("bytes:", "20"), ("statuses:", "0 7")])?;

    // The control is Debian's own build. This fails once Debian has added the checks itself.
    let debians = trusted_os::dev_kit()?.join("ta/fd02c9da-306c-48c7-a49c-bbd827ae86ee.ta");
    let config = case.config(&format!("trusted-os.built-in = [{debians:?}]"))?;
    let theirs = run().flag("--config", config).succeed()?;
    theirs.expect_values(&[("bytes:", "1024"), ("statuses:", "0 0")])
}
