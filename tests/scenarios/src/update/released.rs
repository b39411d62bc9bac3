//! A card of the first release takes this one as an update, and all that it stored still opens.

use std::path::PathBuf;
use std::process::Command;

use ravelin_scenarios::{CardFile, Case, Output, Result, ensure, release};
use ravelin_tool::{files, process, workspace};

/// The commit of the first release.
const RELEASE: &str = "85e3266";

const PRELUDE: &str = r#"
set -e
cd /var/lib/optee-client
tool="pkcs11-tool --module libckteec.so.0"
key='pkcs11:token=device;object=ec'
echo "identity: $(ravelin identity | sed -n 2p)"
"#;

/// Runs under the old release, and follows its manual.
const STORE_AND_UPDATE: &str = r#"
echo hunter2 | ravelin utpm seal --out secret.blob
ravelin utpm reseal secret.blob /tmp/ravelin.img
ravelin kv put token swordfish
for pcrs in none boot; do
    ravelin encfs mount store-$pcrs /mnt --pcrs $pcrs
    mkdir /mnt/folder
    seq 20000 >/mnt/folder/numbers
    umount /mnt
    ravelin encfs wait store-$pcrs
done
ravelin encfs reseal store-boot /tmp/ravelin.img
$tool --init-token --label device --so-pin 12345678
$tool --token-label device --login --so-pin 12345678 --init-pin --pin 1234
$tool --token-label device --pin 1234 --keypairgen --key-type EC:prime256v1 --label ec
openssl pkey -pubin -in "$key;type=public" -out public.pem
ravelin update /tmp/ravelin.img
"#;

/// Reads everything back, and writes to each store for the next boot to find.
const USE_EVERYTHING: &str = r#"
echo "sealed: $(ravelin utpm unseal secret.blob)"
echo "kv: $(ravelin kv get token)"
ravelin kv put boots "$(ravelin kv get boots 2>/dev/null || true)x"
echo "kv boots: $(ravelin kv get boots)"
for pcrs in none boot; do
    ravelin encfs mount store-$pcrs /mnt
    seq 20000 | cmp - /mnt/folder/numbers
    printf x >>/mnt/boots
    echo "encfs $pcrs: $(cat /mnt/boots)"
    umount /mnt
    ravelin encfs wait store-$pcrs
done
openssl dgst -sha256 -sign "$key;type=private?pin-value=1234" -out signature secret.blob
echo "signature: $(openssl dgst -sha256 -verify public.pem -signature signature secret.blob)"
ravelin confirm
"#;

pub fn released_card_takes_this_release_and_keeps_its_data(case: &Case) -> Result<()> {
    let old = Release::check_out()?;
    let (key, out) = (case.path("key"), case.path("released"));
    process::run(old.tool("keygen").arg("--out").arg(&key))?;
    let mut image = old.tool("image");
    image
        .args(["--board", "rpi3", "--pkcs11", "--key"])
        .arg(&key);
    process::run(image.arg("--out").arg(&out))?;
    let card = CardFile::open(out.join("sdcard.img"))?;

    let build = case.build().flag("--key", &key);
    let update = release(build.args(["--image-version", "2", "--pkcs11", "--shell"]))?;
    let mut run = old.tool("run");
    run.args(["--board", "rpi3", "--timeout", "3600", "--sd"]);
    run.arg(&card.path).arg("--out").arg(&out);
    run.arg(format!("--copy={}:/tmp/ravelin.img", update.display()));
    let stored = process::text(run.args(["--exec", &[PRELUDE, STORE_AND_UPDATE].concat()]))?;
    case.write("released/stdout.log", &stored)?;
    ensure!(stored.contains("Installed version 2"), "{stored}");

    for (marks, standing) in [("x", "on trial"), ("xx", "confirmed")] {
        let boot = card.boot(case).flag("--timeout", "3600");
        let output = boot.exec([PRELUDE, USE_EVERYTHING].concat()).succeed()?;
        output.expect_log(&format!("booting slot B, {standing}"))?;
        expect_same_identity(&output, &stored)?;
        output.expect_values(&[
            ("sealed:", "hunter2"),
            ("kv:", "swordfish"),
            ("kv boots:", marks),
            ("encfs none:", marks),
            ("encfs boot:", marks),
            ("signature:", "Verified OK"),
        ])?;
    }
    Ok(())
}

fn expect_same_identity(output: &Output, before: &str) -> Result<()> {
    let identity = output.value("identity:")?;
    let is_same = !identity.is_empty() && before.contains(&format!("identity: {identity}\n"));
    output.check(is_same, "the device's identity has changed")
}

/// The released sources, kept between runs so that they compile once.
pub struct Release(PathBuf);

impl Release {
    pub fn check_out() -> Result<Self> {
        let directory = workspace::output_dir()?.join("releases").join(RELEASE);
        let archive = directory.with_extension("tar");
        files::create_dir(&directory)?;
        let mut git = process::command("git");
        git.current_dir(workspace::root()?).arg("archive");
        process::output(git.arg("--output").arg(&archive).arg(RELEASE))?;
        // Each file has the commit's date, so unpacking again causes no rebuild.
        let mut tar = process::command("tar");
        process::output(tar.current_dir(&directory).arg("-xf").arg(&archive))?;
        Ok(Self(directory))
    }

    /// That release's `cargo xtask VERB`.
    pub fn tool(&self, verb: &str) -> Command {
        let mut cargo = process::cargo();
        cargo.current_dir(&self.0).env_remove("CARGO_TARGET_DIR");
        cargo.args(["run", "--quiet", "--package", "ravelin-tool", "--", verb]);
        cargo
    }
}
