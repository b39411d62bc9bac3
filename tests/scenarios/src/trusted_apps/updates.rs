//! Sealed data and stored objects across updates, fall backs and changes of the signer.

use ravelin_scenarios::{
    Case, Invocation, Output, Owner, PROBE_TA, Result, TEE_FILES, keygen, release,
};
use ravelin_tool::files;
use serde_json::{Value, json};

const UNSEAL: &str = r#"
cd /var/lib/optee-client
show() { for name; do echo "$name: $(ravelin utpm unseal $name 2>/dev/null || echo closed)"; done; }
"#;

const TRIAL: &str = r#"
show default carried
echo "the trial secret" | ravelin utpm seal --out trial
ravelin confirm 2>/tmp/errors
echo "confirm: $? $(grep -c /late /tmp/errors) $(grep -c /early /tmp/errors)"
"#;

const FALLEN_BACK: &str = r#"
show trial late
ravelin utpm reseal late /next.head
"#;

const CONFIRMED: &str = r#"
ravelin confirm
show default carried late trial early
mkdir -p /tmp/mount; ravelin encfs mount store /tmp/mount
echo "stored: $(cat /tmp/mount/file) $(ravelin kv get name) $(ask check 1)"
echo "tokens: $(pkcs11-tool --module libckteec.so.0 --list-slots | grep -c 'label.*device')"
umount /tmp/mount; ravelin encfs wait store
"#;

/// The refused images have the small guest, so that forcing each one in is quick.
pub fn update_loses_stored_data_only_by_force(case: &Case) -> Result<()> {
    let (owner, spare, usr) = (
        Owner::new(case)?,
        keygen(case, "spare")?,
        case.tee_files("ask")?,
    );
    let (used, unused) = (case.rsa_key("used.pem")?, case.rsa_key("unused.pem")?);
    let probe = case.ta(PROBE_TA, &["--key", &used])?;
    let name = probe.file_name().unwrap_or_default();
    files::write(usr.join("lib/optee_armtz").join(name), files::read(&probe)?)?;

    let configured = |build: Invocation, keys: &[_], more: &str| -> Result<Invocation> {
        let changes = format!(
            "update.confirm-timeout = 0\ntrusted-os.enabled = true\ntrusted-os.ta-keys = {keys:?}\n{more}"
        );
        Ok(build.flag("--config", case.config(&changes)?))
    };
    let small = || owner.build_small(2, "");
    let pkcs11 = |build: Invocation| build.arg("--pkcs11");
    let next = owner
        .build(3)
        .flag("--trust", spare.with_added_extension("pub"));
    for (name, build) in [
        ("same", configured(pkcs11(small()), &[&used], "")?),
        (
            "no-kv",
            configured(
                pkcs11(small()),
                &[&used],
                "trusted-os.apps = ['utpm', 'encfs']",
            )?,
        ),
        ("no-pkcs11", configured(small(), &[&used], "")?),
        ("no-key", configured(pkcs11(small()), &[&unused], "")?),
        (
            "epoch",
            configured(pkcs11(small()), &[&used], "trusted-os.store-epoch = 1")?,
        ),
        ("no-trusted-os", small()),
        ("next", configured(pkcs11(next), &[&used], "")?),
    ] {
        case.write(&format!("images/{name}.img"), files::read(release(build)?)?)?;
    }
    let next = case.path("images/next.img");
    case.tool("sign")
        .flag("--key", &spare)
        .arg(&next)
        .succeed()?;
    let head = case.write(
        "next.head",
        &files::read(&next)?[..ravelin_signed_image::MAX_HEAD_SIZE],
    )?;

    let first = [&owner.key, &spare]
        .iter()
        .fold(pkcs11(owner.build(1)), |build, key| {
            build.flag("--trust", key.with_added_extension("pub"))
        });
    let card = owner.flash(&release(configured(first, &[&used, &unused], "")?)?)?;
    let boot = || {
        card.boot(case)
            .flag("--timeout", "3600")
            .copy(&usr, TEE_FILES)
    };
    let run = boot().copy(case.path("images"), "/images");
    check_refusals(&run.exec(guest_source!("updates.sh")).succeed()?)?;

    let boot = |script| {
        boot()
            .copy(&head, "/next.head")
            .exec([UNSEAL, script].concat())
            .succeed()
    };
    boot(TRIAL)?.expect_values(&[
        ("default:", "the default secret"),
        ("carried:", "the carried secret"),
        ("confirm:", "5 1 0"),
    ])?;
    boot(FALLEN_BACK)?
        .expect_values(&[("trial:", "the trial secret"), ("late:", "the late secret")])?;
    card.install(&next)?;
    let output = boot(CONFIRMED)?;
    output.expect_stdout("Confirmed version 3")?;
    output.expect_values(&[
        ("default:", "the default secret"),
        ("carried:", "the carried secret"),
        ("late:", "the late secret"),
        ("trial:", "the trial secret"),
        ("early:", "closed"),
        ("stored:", "diary stored 100"),
        ("tokens:", "1"),
    ])
}

fn check_refusals(output: &Output) -> Result<()> {
    output.expect_values(&[
        ("from memory:", "5 pinned idle"),
        ("nothing stored:", "0"),
        ("no-kv:", "5 ta, 0 ta"),
        ("no-pkcs11:", "5 ta, 0 ta"),
        ("no-key:", "5 ta_key, 0 ta_key"),
        (
            "no-trusted-os:",
            "5 ta ta ta ta_key ta, 0 ta ta ta ta_key ta",
        ),
        ("epoch:", "5 store_epoch, 0 store_epoch"),
        ("unused key:", "0"),
        ("pinned:", "5 pinned pinned, 2"),
        ("resealed:", "1"),
        ("no supplicant:", "5 unknown_records, 0 unknown_records"),
        ("no driver:", "0, 5 store_epoch"),
        ("next:", "5 pinned, 0 pinned"),
    ])?;
    for text in [
        "/var/lib/optee-client/early (pin ",
        "ravelin utpm reseal BLOB IMAGE",
        "Drops the built-in TA pkcs11.",
        "the image lacks pkcs11, which has stored objects",
    ] {
        output.expect_stdout(text)?;
    }
    let report: Value = serde_json::from_str(output.value("json next:")?)?;
    let changes = &report["changes"];
    let is_whole = report["installed"] == 3
        && changes["signer"]["from"] != changes["signer"]["to"]
        && changes["trusted_keys"]
            == json!({ "added": [], "dropped": [changes["signer"]["from"]] })
        && changes["ta_keys"]["dropped"][0].is_string()
        && report["losses"][0]["pin"]["name"] == "/var/lib/optee-client/early";
    output.check(is_whole, "the report lacks a change or the loss")
}

/// With no card, no loader stands in the way of an older image or another signer's.
pub fn older_or_foreign_image_does_not_unseal(case: &Case) -> Result<()> {
    let (own, foreign) = (keygen(case, "own")?, keygen(case, "foreign")?);
    let run = |key, version, script: &str| {
        let run = case.run_same_device()?.flag("--key", key);
        run.flag("--image-version", version).exec(script).output()
    };
    let sealed = run(
        &own,
        "2",
        "echo blob: $(echo hunter2 | ravelin utpm seal | base64 -w0)",
    )?;
    let unseal = format!(
        "echo {} | base64 -d | ravelin utpm unseal",
        sealed.value("blob:")?
    );
    for (key, version) in [(&own, "1"), (&foreign, "3")] {
        let output = run(key, version, &unseal)?;
        output.expect_status(5)?;
        output.expect_stderr("it opens only under an image of version 2 or later, signed by")?;
    }
    run(&own, "3", &unseal)?.expect_stdout("hunter2")
}
