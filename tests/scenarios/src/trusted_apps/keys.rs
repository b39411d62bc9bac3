//! `ravelin key`, under Debian's curl, Mosquitto and OpenSSH.

use ravelin_scenarios::{Case, Invocation, Result};
use serde_json::Value;

use super::utpm::decoded;

const NONCE: &str = "00112233445566778899aabbccddeeff";

fn guest(case: &Case, packages: &[&str]) -> Invocation {
    let run = case.run().args(["--pkcs11", "--timeout", "900"]);
    (packages.iter()).fold(run, |run, package| run.flag("--package", package))
}

pub fn key_serves_its_user_alone_and_a_quote_vouches_for_it(case: &Case) -> Result<()> {
    const ROOT: &str = "ok Subject: O=Acme, CN=root client";
    let output = guest(case, &["curl", "mosquitto", "mosquitto-clients"])
        .exec(format!("NONCE={NONCE}\n{}", guest_source!("keys.sh")))
        .succeed()?;
    output.expect_values(&[
        ("no slot:", "1 1"),
        ("modes:", "pump 600 pump 644"),
        ("again:", "Kept 0 0"),
        ("forgot the user:", "1 1"),
        ("software key:", "1 1"),
        ("curl root:", ROOT),
        ("curl pump:", "ok Subject: CN=pump"),
        ("curl no key:", "refused"),
        ("mqtt root:", "ok u'root client'"),
        ("mqtt pump:", "ok u'pump'"),
        ("mqtt no key:", "refused"),
        ("curl with root's key:", "refused"),
        ("mqtt with pump's key:", "refused"),
        ("others list:", "[]"),
        ("others delete:", "1 5"),
        ("others make:", "5"),
        ("others erase:", "CKR_PIN_INCORRECT"),
        ("guessing ravelin-0:", "CKR_PIN_INCORRECT"),
        ("guessing device:", "CKR_PIN_LOCKED"),
        ("planted:", "CKR_USER_NOT_LOGGED_IN"),
        ("curl afterwards:", ROOT),
        (
            "listed:",
            "root/extractable root/gateway root/imported pump/pump",
        ),
        ("imported:", "5 5"),
        ("extractable:", "5 5"),
        ("own quote:", "0"),
        ("curl after deletion:", "refused"),
        ("slot reused:", "0 0"),
        ("full:", "1 1 12"),
        (
            "restarted:",
            &format!("root/gateway valve/own valve/valve  {ROOT}"),
        ),
    ])?;
    let asks = output.stderr.contains("Enter PIN");
    output.check(!asks, "a client asked for another token's PIN")?;
    let first: Value = serde_json::from_str(output.value("first:")?)?;
    let is_whole = first["created"] == true && first["files"][0] == "root/gateway.key";
    output.check(is_whole, "the JSON lacks the key's files")?;

    let file = |name: &str| case.write(name, decoded(&output, &format!("{name}:"))?);
    let attest = |quote, key| -> Result<_> {
        let attest = case.tool("attest").flag("--identity", file("identity")?);
        let attest = attest.flag("--image", &output.dir).flag("--nonce", NONCE);
        Ok(attest.flag("--key", file(key)?).arg(file(quote)?))
    };
    for key in ["pump.pub", "pump.csr", "pump.pem"] {
        let accepted = attest("quote", key)?.succeed()?;
        accepted.expect_stdout("was made in its TEE")?;
    }
    attest("quote", "gateway.pub")?.refuse("it vouches for another key")?;
    (attest("plain", "pump.pub")?.refuse("it vouches for no key")).map(drop)
}

pub fn sshd_takes_its_host_key_from_the_tee(case: &Case) -> Result<()> {
    let output = guest(case, &["openssh-client", "openssh-server", "socat"])
        .exec(guest_source!("ssh-agent.sh"))
        .succeed()?;
    output.expect_values(&[
        ("started:", "READY=1 600"),
        ("second agent:", "1"),
        ("over a private key:", "1 1"),
        ("login:", "in"),
        ("sshd warns:", "0"),
        ("another host key:", "refused"),
        ("hostile:", "0000000105"),
        ("together:", "in in in in"),
        ("new supplicant:", "in"),
        ("new TEE:", "0 in"),
        ("no agent:", "refused"),
        ("new agent:", "in"),
        ("listed:", "root ssh-host"),
    ])
}
