//! Debian's TPM programs on a device, across an update that also replaces the recovery key.

use ravelin_scenarios::{CardFile, Case, Fleet, Result, ensure, keygen, release};

use super::updates::FEW_DRIVERS;

const SETTINGS: &str = r#"
packages = ["systemd-cryptsetup", "libtss2-rc0t64", "libtss2-tcti-device0t64", "clevis-tpm2",
    "tpm2-openssl", "libtpm2-pkcs11-1", "opensc"]
file = [{ from = "crypttab", to = "/etc/crypttab" }]
"#;
const CRYPTTAB: &str = "vault /srv/vault.img none tpm2-device=auto,headless\n";
const RESULTS: &str = "\
bridge: active
credential: hunter2
clevis: hunter3
TLS: -----BEGIN TSS2 PRIVATE KEY----- 1
SSH: in refused";

pub fn tpm_programs_work_across_an_update(case: &Case) -> Result<()> {
    let fleet = Fleet::new(case)?;
    let keys = [keygen(case, "recovery-1")?, keygen(case, "recovery-2")?];
    let make = |verb, version| {
        let settings = format!("{SETTINGS}{FEW_DRIVERS}\nrecovery-key = 'recovery-{version}.pub'");
        fleet.release(verb, version, &settings)
    };
    case.write("crypttab", "")?;
    let card = CardFile::made_by(make("image", 1)?)?;
    case.write("crypttab", CRYPTTAB)?;
    let update = release(make("build", 2)?)?;
    let recover = |key| case.tool("recover").flag("--key", key).arg(&card.path);

    let mut device = fleet.boot(&card)?;
    let results = device.run(guest_source!("tpm_programs.sh"))?;
    ensure!(results == RESULTS, "{results}");
    recover(&keys[0]).succeed()?;
    let (status, printed) = device.feed("ravelin update -", &update)?;
    ensure!(status == Some(0), "{printed}");
    device.reboot()?;
    device.wait_until("ravelin update --status | grep 'B, confirmed'")?;
    device.expect("cryptsetup status vault", "is active")?;
    device.expect(
        "systemd-creds decrypt --name=password /srv/password.cred",
        "hunter2",
    )?;
    device.expect("clevis decrypt </srv/secret.jwe", "hunter3")?;
    // The PINs were used, so only an orderly shutdown leaves no failure.
    device.expect("tpm2_getcap properties-variable", "LOCKOUT_COUNTER: 0x0")?;
    recover(&keys[1]).succeed()?;
    recover(&keys[0]).refuse("recovery key")?;

    device.run("ravelin device erase-data --force")?;
    device.reboot()?;
    device.expect(
        "findmnt -n /var; test ! -e /srv/vault.img",
        "/dev/mapper/data",
    )
}
