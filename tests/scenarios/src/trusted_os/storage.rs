//! The store on a card, with the hypervisor's rollback record.

use ravelin_scenarios::{Case, Owner, PROBE_TA, Result, TEE_FILES, release};
use ravelin_tool::files;

use super::code::*;

/// Ends in writes that never stop, for the power to fail among them.
const FIRST_BOOT: &str = r#"
cd /var/lib/optee-client
cp /usr/newer.ta /usr/lib/optee_armtz/7e57c0de-*.ta
echo "first: $(ask fill 1 100)"
cp data/tee/ravelin.db older && sync
echo "second: $(ask fill 1 200)"
echo "key: $(ask key 1)"
echo writing
ask many 100 1000000
"#;

const SECOND_BOOT: &str = r#"
cd /var/lib/optee-client
store=data/tee/ravelin.db
mv $store latest
echo "deleted: $(ask check 1) $(ls data/tee)"
cp older $store
echo "older: $(ask check 1) $(ask key 1)"
mv latest $store
echo "downgraded: $(ask check 1)"
cp /usr/newer.ta /usr/lib/optee_armtz/7e57c0de-*.ta
echo "latest: $(ask check 1)"
echo "key: $(ask key 1)"
"#;

pub fn older_or_deleted_store_is_detected_across_boots(case: &Case) -> Result<()> {
    let (owner, usr) = (Owner::new(case)?, case.tee_files("ask")?);
    let newer = case.ta(PROBE_TA, &["--ta-version", "2"])?;
    files::write(usr.join("newer.ta"), files::read(newer)?)?;
    let card = owner.flash(&release(owner.build_with_tas(1, "")?)?)?;
    let boot = |script| card.boot(case).copy(&usr, TEE_FILES).exec(script);

    let mut session = boot(FIRST_BOOT).spawn()?;
    session.wait_for("writing")?;
    std::thread::sleep(std::time::Duration::from_secs(1));
    let cut = session.kill()?;
    cut.expect_values(&[("first:", "100"), ("second:", "200")])?;

    let output = boot(SECOND_BOOT).succeed()?;
    output.expect_values(&[
        ("deleted:", &format!("{STORAGE_NOT_AVAILABLE} ravelin.keep")),
        ("older:", &format!("{CORRUPT_OBJECT} {CORRUPT_OBJECT}")),
        ("downgraded:", ACCESS_CONFLICT),
        ("latest:", "200"),
        ("key:", cut.value("key:")?),
    ])?;
    output.expect_log("file is absent")?;
    output.expect_log("rolled back or wiped")
}

pub fn signed_image_resets_the_store_once(case: &Case) -> Result<()> {
    let (owner, usr) = (Owner::new(case)?, case.tee_files("ask")?);
    let card = owner.flash(&release(owner.build_with_tas(1, "")?)?)?;
    let boot = |script| card.boot(case).copy(&usr, TEE_FILES).exec(script).succeed();
    boot("ask fill 1 100 && rm /var/lib/optee-client/data/tee/ravelin.db")?;

    card.install(&release(
        owner.build_with_tas(2, "trusted-os.store-epoch = 1")?,
    )?)?;
    let output = boot(r#"echo "reset: $(ask check 1) $(ask fill 1 300)"; ravelin confirm"#)?;
    output.expect_values(&[("reset:", &format!("{ITEM_NOT_FOUND} 300"))])?;
    boot("ask check 1")?.expect_stdout("300")
}

pub fn large_objects_and_stores_fit_a_small_tee(case: &Case) -> Result<()> {
    const SCRIPT: &str = r#"
        size() { wc -c </var/lib/optee-client/data/tee/ravelin.db; }
        echo "large: $(ask fill 1 67108864) $(ask check 1)"
        before=$(size)
        echo "many: $(ask remove 1) $(ask many 0 10000) $(ask count)"
        echo "growth: $(($(size) - before))"
    "#;
    let run = case.run().flag(
        "--config",
        case.config("trusted-os = { memory = '4300 KiB', apps = [] }")?,
    );
    let run = run
        .copy(case.tee_files("ask")?, TEE_FILES)
        .flag("--timeout", "3600");
    let output = run.exec(SCRIPT).succeed()?;
    output.expect_values(&[
        ("large:", "67108864 67108864"),
        ("many:", "0 0 10000"),
        ("growth:", "0"),
    ])
}
