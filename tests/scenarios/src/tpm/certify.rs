//! `cargo xtask certify`, between Debian's `tpm2-tools` and `openssl`.

use std::fs;
use std::process::Command;

use ravelin_scenarios::{Case, Context, Invocation, Result, ensure};
use ravelin_tool::process;
use ravelin_tool::provision::HostPrograms;
use ravelin_tpm::Hash;

use super::servers::{self, Simulator};
use super::tools::PACKAGES;

/// Debian's programs and a TPM, which all work in the case's directory.
struct Desk<'a> {
    case: &'a Case,
    programs: HostPrograms,
    _tpm: Simulator,
    /// A socket's path must be short.
    sockets: tempfile::TempDir,
}

impl<'a> Desk<'a> {
    fn new(case: &'a Case) -> Result<Self> {
        for key in ["fleet", "other"] {
            case.tool("keygen")
                .flag("--out", case.path(key))
                .succeed()?;
        }
        let sockets = tempfile::tempdir()?;
        Ok(Self {
            case,
            programs: HostPrograms::of(PACKAGES)?,
            _tpm: Simulator::start(sockets.path(), &[Hash::Sha256])?,
            sockets,
        })
    }

    fn command(&self, line: &str) -> Result<Command> {
        let mut words = line.split(' ');
        let program = format!("usr/bin/{}", words.next().unwrap_or_default());
        let socket = servers::socket(self.sockets.path());
        let mut command = self.programs.command(&program)?;
        command
            .args(words)
            .env("TPM2TOOLS_TCTI", format!("swtpm:path={}", socket.display()))
            .env("OPENSSL_CONF", "/dev/null")
            .current_dir(self.case.dir());
        Ok(command)
    }

    fn run(&self, line: &str) -> Result<String> {
        process::text(&mut self.command(line)?)
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.case.path(name)).with_context(|| format!("cannot read {name}"))
    }

    /// With no endorsement key, it is the authority's certificate.
    fn certify(&self, key: &str, out: &str, endorsement_key: Option<&str>) -> Invocation {
        let path = |name| self.case.path(name);
        let verb = self.case.tool("certify").flag("--key", path(key));
        let subject = endorsement_key.map_or("--authority".into(), path);
        verb.flag("--out", path(out)).arg(subject)
    }
}

pub fn endorsement_certificates_chain_to_the_fleets_key(case: &Case) -> Result<()> {
    let desk = Desk::new(case)?;
    for (key, out) in [("fleet", "ca"), ("fleet", "again"), ("other", "other-ca")] {
        desk.certify(key, out, None).succeed()?;
    }
    ensure!(
        desk.read("ca")? == desk.read("again")?,
        "the authority's certificate varies"
    );
    for (algorithm, index, usage) in [
        ("rsa", "0x01c00002", "Key Encipherment"),
        ("ecc", "0x01c0000a", "Key Agreement"),
        ("rsa3072", "0x01c0001c", "Key Encipherment"),
        ("ecc384", "0x01c00016", "Key Agreement"),
    ] {
        desk.run(&format!("tpm2 createek -G {algorithm} -c ek.ctx -u ek.pub"))?;
        desk.run(&format!(
            "tpm2 createek -G {algorithm} -c ek.ctx -u ek.pem -f pem"
        ))?;
        desk.run("tpm2 flushcontext -t")?;
        let pem = String::from_utf8(desk.read("ek.pem")?)?;
        case.write("ek.txt", format!("\u{feff}{}", pem.replace('\n', "\r\n")))?;
        let said = desk.certify("fleet", "ek.der", Some("ek.pub")).succeed()?;
        ensure!(said.stdout.contains(index), "{algorithm}: {}", said.stdout);
        let certificate = desk.read("ek.der")?;
        for form in ["ek.pem", "ek.txt"] {
            desk.certify("fleet", "again", Some(form)).succeed()?;
            ensure!(
                desk.read("again")? == certificate,
                "{algorithm}: {form} gives another"
            );
        }

        desk.run("openssl verify -x509_strict -check_ss_sig -CAfile ca ek.der")?;
        let under_another = desk.run("openssl verify -CAfile other-ca ek.der");
        ensure!(under_another.is_err(), "another fleet's key vouches for it");
        let text = desk.run("openssl x509 -in ek.der -noout -pubkey -text")?;
        for part in [pem.trim(), usage, "=id:52564C4E/", "=Ravelin/", "9999 GMT"] {
            ensure!(
                text.contains(part),
                "the certificate lacks `{part}`:\n{text}"
            );
        }

        // `getekcertificate` knows no other index. Given no key, it asks no vendor's server.
        if !["rsa", "ecc"].contains(&algorithm) {
            continue;
        }
        let (size, attributes) = (certificate.len(), "ownerwrite|ownerread|authread|no_da");
        desk.run(&format!(
            "tpm2 nvdefine {index} -C o -s {size} -a {attributes}"
        ))?;
        desk.run(&format!("tpm2 nvwrite {index} -C o -i ek.der"))?;
        desk.run("tpm2 getekcertificate -o stored.der")?;
        ensure!(
            desk.read("stored.der")? == certificate,
            "{algorithm}: the TPM gives another"
        );
        desk.run(&format!("tpm2 nvundefine {index} -C o"))?;
    }
    Ok(())
}

pub fn certify_takes_only_endorsement_keys_and_overwrites_no_key(case: &Case) -> Result<()> {
    let desk = Desk::new(case)?;
    desk.run("tpm2 createek -G ecc -c ek.ctx -u ek.pub")?;
    desk.run("tpm2 createak -C ek.ctx -G ecc -c ak.ctx -u ak.pub")?;
    desk.run("tpm2 createprimary -G ecc -c srk.ctx -o srk.pub")?;
    desk.run("tpm2 createprimary -G rsa1024 -c small.ctx -f pem -o small.pem")?;
    let whole = desk.read("ek.pub")?;
    let (last, start) = whole.split_last().context("ek.pub is empty")?;
    case.write("short.pub", start)?;
    case.write("damaged.pub", [start, &[last ^ 1]].concat())?;
    for (file, message) in [
        ("ak.pub", "not an endorsement key's"),
        ("srk.pub", "not an endorsement key's"),
        ("small.pem", "it has 1024 bits"),
        ("fleet.pub", "not an RSA, P-256 or P-384 key"),
        ("fleet", "not a TPM's public key"),
        ("ek.ctx", "not a TPM's public key"),
        ("short.pub", "not a TPM's public key"),
        ("damaged.pub", "its point is damaged"),
    ] {
        desk.certify("fleet", "ek.der", Some(file))
            .refuse(message)?;
    }
    (desk.certify("fleet.pub", "ek.der", Some("ek.pub"))).refuse("takes the private one")?;
    ensure!(!case.path("ek.der").exists(), "a refusal left a file");
    for file in ["fleet", "fleet.pub", "ek.pub"] {
        let before = desk.read(file)?;
        (desk.certify("fleet", file, Some("ek.pub"))).refuse("is not overwritten")?;
        desk.certify("fleet", file, None)
            .refuse("is not overwritten")?;
        ensure!(desk.read(file)? == before, "{file} changed");
    }
    Ok(())
}
