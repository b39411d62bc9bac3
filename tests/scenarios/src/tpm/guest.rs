//! The TPM 2.0 in the TEE, under Debian's programs in a guest.

use std::process::Command;

use ravelin_scenarios::{
    Case, Invocation, Output, Owner, Result, TEE_FILES, ensure, keygen, release,
};
use ravelin_tool::process;
use ravelin_tool::provision::HostPrograms;
use sha2::{Digest, Sha256};

use crate::trusted_apps::utpm::decoded;

const NONCE: &str = "00112233445566778899aabbccddeeff";
const TOOLS: [&str; 2] = ["tpm2-tools", "libtss2-tcti-device0t64"];
/// With the libraries that systemd loads only once it needs them.
const SYSTEMD: [&str; 4] = [
    "systemd-cryptsetup",
    "cryptsetup-bin",
    "libcryptsetup12",
    "libtss2-rc0t64",
];

fn with(invocation: Invocation, flag: &str, names: &[&str]) -> Invocation {
    (names.iter()).fold(invocation, |it, name| it.flag(flag, name))
}

fn with_tools(invocation: Invocation) -> Invocation {
    with(invocation, "--package", &TOOLS)
}

fn on_host(case: &Case, tool: &str) -> Result<Command> {
    let mut command = HostPrograms::of(&["tpm2-tools"])?.command("usr/bin/tpm2")?;
    command.arg(tool).current_dir(case.dir());
    Ok(command)
}

/// The boot PCRs, as the build printed them.
fn predicted(output: &Output) -> String {
    let table = output
        .stderr
        .lines()
        .skip_while(|it| !it.starts_with("PCR "));
    let values = table
        .skip(1)
        .take(8)
        .filter_map(|it| it.split(' ').next_back());
    Vec::from_iter(values).join(" ")
}

pub fn tools_share_the_pcrs_and_cannot_replay_them(case: &Case) -> Result<()> {
    let script = format!("NONCE={NONCE}\n{}", guest_source!("tpm.sh"));
    let output = with_tools(case.run()).exec(script).succeed()?;
    let extended = Sha256::new_with_prefix([0; 32]).chain_update(Sha256::digest("abc"));
    let extended = hex::encode(extended.finalize());
    output.expect_values(&[
        ("devices:", "/dev/tpm0 /dev/tpmrm0"),
        ("boot:", &predicted(&output)),
        ("extended:", &format!("{extended} {extended}")),
        ("one set:", "same"),
        ("replayed:", "same"),
        ("boot PCR:", "0x907"),
        ("reset:", "0x907"),
        ("startup:", "80010000000a00000100"),
        ("malformed:", "80010000000a000001da 80010000000a00000143"),
        ("store so far:", ""),
        ("unsealed:", "hunter2"),
        ("store after reading:", "same"),
        ("wrong password:", "0x98E"),
        ("store after writing:", "different"),
        ("other user:", "ravelin: only root can start the TPM, 1"),
        ("new bridge:", "/dev/tpm0 /dev/tpmrm0 same"),
        ("new TEE:", "same 0x99D"),
        ("failures:", "0x1"),
    ])?;

    for name in ["ak.pem", "quote", "signature", "quoted"] {
        case.write(name, decoded(&output, &format!("{name}:"))?)?;
    }
    let check = |nonce: &str| {
        let files = [
            "-u",
            "ak.pem",
            "-m",
            "quote",
            "-s",
            "signature",
            "-f",
            "quoted",
        ];
        process::text(on_host(case, "checkquote")?.args(files).args(["-q", nonce]))
    };
    let accepted = check(NONCE)?.to_lowercase();
    let is_quoted = |value| accepted.contains(value);
    ensure!(predicted(&output).split(' ').all(is_quoted), "{accepted}");
    ensure!(check("ff").is_err(), "any nonce is accepted");
    Ok(())
}

pub fn rsa_and_ecdsa_agree_with_openssl(case: &Case) -> Result<()> {
    let run = with_tools(case.run()).flag("--package", "openssl");
    let output = run.exec(guest_source!("tpm_algorithms.sh")).succeed()?;
    output.expect_stdout(
        "rsassa-sha1\nrsassa-sha512\nrsapss-sha256\nrsapss-sha384\nrsaes\noaep-sha256 -l ab\nnull\n\
         ecdsa-sha1\necdsa-sha512\necdsa-sha1\necdsa-sha512\n",
    )
}

pub fn firmware_tpm_is_in_the_tree_and_takes_one_session(case: &Case) -> Result<()> {
    const SCRIPT: &str = "ftpm; echo devices: $(grep -l microsoft,ftpm /sys/bus/platform/devices/*/modalias | wc -l)";
    let config = case.config("trusted-os.apps = ['utpm', 'ftpm']")?;
    let run = case.run().flag("--config", config).exec(SCRIPT);
    let output = run.copy(case.tee_files("ftpm")?, TEE_FILES).succeed()?;
    let pcrs = predicted(&output);
    output.expect_values(&[
        ("devices:", "1"),
        ("signer:", pcrs.split(' ').next_back().unwrap_or_default()),
        ("second session:", "0xffff000d"),
    ])
}

pub fn enrolled_disk_opens_under_its_signer_only(case: &Case) -> Result<()> {
    const GUESS: &str = "
        tpm2_nvread 2 -P wrong 2>/dev/null
        echo staying; sleep 600";
    let (owner, other) = (Owner::new(case)?, keygen(case, "other")?);
    let equipped = |build| {
        let build = with(with_tools(build), "--package", &SYSTEMD);
        release(with(build, "--module", &["loop", "dm_crypt", "xts"]))
    };
    let by_other = |version: &str| {
        let build = case.build().arg("--shell").flag("--key", &other);
        build.flag("--image-version", version)
    };
    let card = owner.flash(&equipped(owner.build(1))?)?;
    let boot = |then: &str| {
        let script = [guest_source!("tpm_disk.sh"), then].concat();
        card.boot(case).exec(script)
    };
    let expect = |output: Output, [default, signed]: [&str; 2], count: u64, failures: &str| {
        output.expect_values(&[
            ("default:", default),
            ("signed:", signed),
            ("counter:", &format!("{count:016x}")),
            ("failures:", failures),
        ])
    };

    let keep_copy = "cp data/tee/ravelin.db old.db";
    expect(boot(keep_copy).succeed()?, ["1", "1"], 1, "0x0")?;
    // The power fails as soon as a wrong password is answered.
    let mut session = boot(GUESS).spawn()?;
    session.wait_for("staying")?;
    expect(session.kill()?, ["1", "1"], 2, "0x0")?;

    // One failure is the guess, and one is for the end without TPM2_Shutdown after it.
    let keys = [&owner.key, &other].map(|key| key.with_added_extension("pub"));
    let update = owner.build(2).flag("--append", "changed");
    card.install(&equipped(
        (keys.iter()).fold(update, |it, key| it.flag("--trust", key)),
    )?)?;
    let small = by_other("3").flag("--kernel", case.guest("update")?);
    let run = boot("ravelin confirm; ravelin update /small.img 2>&1; echo refused: $?");
    let output = run.copy(release(small)?, "/small.img").succeed()?;
    output.expect_stdout("what the TPM has sealed to PCR 7 would not open")?;
    output.expect_values(&[("refused:", "5")])?;
    expect(output, ["1", "1"], 3, "0x2")?;

    card.install(&equipped(by_other("3"))?)?;
    expect(boot("").succeed()?, ["0", "0"], 4, "0x2")?;

    // The signed policy follows a change of signer. And an older store gives no older TPM.
    const ROLL_BACK: &str = "
        cp old.db data/tee/ravelin.db; ravelin tee restart trusted-os
        echo rolled back: $(tpm2_nvread -C o 1 2>&1 | grep -c -m1 0x923)";
    card.install(&equipped(by_other("4").flag("--pcr-key", &owner.key))?)?;
    let output = boot(ROLL_BACK).succeed()?;
    output.expect_values(&[("rolled back:", "1")])?;
    expect(output, ["0", "1"], 5, "0x2")
}

pub fn hikey_credential_opens_under_its_signer_only(case: &Case) -> Result<()> {
    const SEAL: &str = "echo credential: $(echo hunter2 | systemd-creds encrypt --name=name \
        --with-key=tpm2-with-public-key --tpm2-pcrs= --tpm2-public-key-pcrs=1+2+3+4+5 \
        --tpm2-public-key=/run/ravelin/tpm2-pcr-public-key.pem - - | tr -d '\\n')";
    let (own, foreign) = (keygen(case, "own")?, keygen(case, "foreign")?);
    let run = |key, script: &str| {
        let run = with_tools(case.run_same_device()?).flag("--key", key);
        let run = with(run, "--package", &["systemd", "libtss2-rc0t64"]);
        run.exec(script).output()
    };
    // The script is in the initramfs, so each image has other PCRs. And each has a new store.
    let sealed = run(&own, SEAL)?;
    let credential = sealed.value("credential:")?;
    let open = format!("echo {credential} | systemd-creds decrypt --name=name - -");
    run(&own, &open)?.expect_stdout("hunter2")?;
    let refused = run(&foreign, &open)?;
    refused.expect_status(1)?;
    // That is how systemd says that the policy has no signature by the enrolled key.
    refused.expect_stderr("Failed to unseal secret using TPM2: No such device")
}
