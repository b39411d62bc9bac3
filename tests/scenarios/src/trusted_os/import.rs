//! A store that Debian's OP-TEE wrote, imported into the trusted OS.

use base64ct::{Base64, Encoding};
use ravelin_scenarios::{Case, Context, PROBE_TA, Result, TEE_FILES};
use ravelin_tool::{files, trusted_os};

use super::code::*;
use super::kinds::{KIND, Kit};

const TOKEN: &str = r#"
tool() { pkcs11-tool --module libckteec.so.0 "$@"; }
token() { tool --token-label device --pin 1234 "$@"; }
# RSA with PKCS #1 v1.5 gives the same signature each time.
sign() { echo text | token --sign --id 01 -m SHA256-RSA-PKCS 2>/dev/null | xxd -p | tr -d '\n'; }
"#;

const ON_OPTEE: &str = r#"
tool --init-token --label device --so-pin 12345678
tool --token-label device --login --so-pin 12345678 --init-pin --pin 1234
token --keypairgen --key-type rsa:1024 --id 01
echo "signature: $(sign)"
echo "keys: $(kind 1 $make_keys) $(kind 1 $sum_keys)"
# The large one has more nodes than one block holds.
ask fill 1 140000; ask fill 2 10; ask fill 3 5000; ask remove 2
echo "archive: $(tar c -C /var/lib/optee-client/data/tee . | gzip -1 | base64 -w0)"
"#;

const ON_OURS: &str = r#"
mkdir /old && tar xzf /usr/store.tgz -C /old
sum() { cat /old/* | sha256sum; }
before=$(sum)
# OP-TEE's QEMU port has zeros for its key.
printf '%032d\n' 0 >/tmp/key
import() { ravelin tee import /old --hardware-key "$@" 2>&1; }
echo "wrong key: $(printf '%032d' 1 | import -)"
ask fill 9 10 >/dev/null
echo "occupied: $(import /tmp/key)"
import /tmp/key --replace
echo "original: $([ "$(sum)" = "$before" ] && echo same)"
echo "objects: $(ask check 1) $(ask check 3) $(ask count)"
echo "keys: 0 $(kind 1 $sum_keys)"
echo "signature: $(sign)"
echo "running: $(import /tmp/key --replace)"
largest=/old/$(ls -S /old | head -1)
printf damage | dd of=$largest bs=1 seek=4230 conv=notrunc 2>/dev/null
printf damage | dd of=$largest bs=1 seek=4296 conv=notrunc 2>/dev/null
echo "damaged: $(import /tmp/key --replace | grep -c "$largest is damaged") $(ask check 1)"
cp /usr/older.ta /usr/lib/optee_armtz/7e57c0de-0001-*.ta
echo "downgraded: $(ask nothing)"
"#;

pub fn optees_store_is_imported_with_its_token(case: &Case) -> Result<()> {
    const PKCS11: &str = "fd02c9da-306c-48c7-a49c-bbd827ae86ee.ta";
    let usr = case.tee_files("ask")?;
    Kit::debians()?.add(case, 1, &[])?;
    let (tas, newer) = (
        usr.join("lib/optee_armtz"),
        case.ta(PROBE_TA, &["--ta-version", "2"])?,
    );
    let probe = tas.join(newer.file_name().unwrap_or_default());
    files::write(usr.join("older.ta"), files::read(&probe)?)?;
    files::write(probe, files::read(newer)?)?;
    files::write(
        tas.join(PKCS11),
        files::read(trusted_os::dev_kit()?.join("ta").join(PKCS11))?,
    )?;

    let script = [KIND, TOKEN, ON_OPTEE].concat();
    let theirs = case.run_on_optee_with(&script, false, trusted_os::add_pkcs11_tools)?;
    let value = |label: &str| {
        let value = theirs.lines().find_map(|line| line.strip_prefix(label));
        value
            .map(str::trim)
            .with_context(|| format!("OP-TEE printed no `{label}`"))
    };
    anyhow::ensure!(
        value("signature:")?.len() == 256,
        "OP-TEE's token did not sign"
    );
    anyhow::ensure!(!value("keys:")?.contains("0x"), "OP-TEE made no keys");
    let archive = Base64::decode_vec(value("archive:")?)
        .ok()
        .context("the archive is damaged")?;
    files::write(usr.join("store.tgz"), archive)?;

    let config = case.config("trusted-os.allow-store-import = true")?;
    let run = case
        .run()
        .arg("--pkcs11")
        .flag("--config", config)
        .copy(usr, TEE_FILES);
    let output = run.exec([KIND, TOKEN, ON_OURS].concat()).succeed()?;
    output.expect_values(&[
        ("original:", "same"),
        ("objects:", "140000 5000 2"),
        ("keys:", value("keys:")?),
        ("signature:", value("signature:")?),
        ("damaged:", "1 140000"),
        ("downgraded:", ACCESS_CONFLICT),
    ])?;
    for (label, text) in [
        ("wrong key:", "not its device's hardware key"),
        ("occupied:", "--replace erases them"),
        ("running:", "pkcs11 is running"),
    ] {
        output.check(
            output.value(label)?.contains(text),
            format_args!("expected {text}"),
        )?;
    }
    Ok(())
}
