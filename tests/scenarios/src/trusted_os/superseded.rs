//! What a TA can still do once a newer version of it has been loaded.

use ravelin_optee_abi::Uuid;
use ravelin_optee_abi::ta::{self, Head};
use ravelin_scenarios::{Case, Context, PROBE_TA, Result, TEE_FILES};
use ravelin_tool::files;
use zerocopy::IntoBytes;

use super::code::*;
use super::tas::{C_TA, build_c_ta};

/// The C example, with the flags that keep its one instance alive.
fn kept_alive_doubler(case: &Case) -> Result<String> {
    const FLAGS: u32 = ta::SINGLE_INSTANCE | ta::MULTI_SESSION | ta::INSTANCE_KEEP_ALIVE;
    let (mut elf, uuid) = (
        files::read(build_c_ta(case)?)?,
        Uuid::from_text(C_TA).to_native(),
    );
    let head = elf.windows(size_of::<Head>()).position(|head| {
        let legacy_entry = &head[std::mem::offset_of!(Head, legacy_entry)..];
        head.starts_with(uuid.as_bytes()) && legacy_entry == [0xff; 8]
    });
    let flags = head.context("the TA has no header")? + std::mem::offset_of!(Head, flags);
    elf[flags..][..4].copy_from_slice(&FLAGS.to_le_bytes());
    Ok(case.write("doubler.elf", elf)?.display().to_string())
}

/// Each `current` line is the control for a `superseded` one.
pub fn superseded_ta_loses_its_rights_at_once(case: &Case) -> Result<()> {
    let (usr, doubler) = (case.tee_files("ask")?, kept_alive_doubler(case)?);
    for (name, source, version) in [
        ("doubler-1.ta", &*doubler, "1"),
        ("doubler-2.ta", &doubler, "2"),
        ("newer.ta", PROBE_TA, "2"),
    ] {
        files::write(
            usr.join(name),
            files::read(case.ta(source, &["--ta-version", version])?)?,
        )?;
    }
    let run = case.run().copy(usr, TEE_FILES);
    let output = run.exec(guest_source!("superseded.sh")).succeed()?;
    let key = output.value("key:")?;
    output.expect_values(&[
        ("current library:", "0 0"),
        ("superseded library:", TARGET_DEAD),
        ("current callee:", "42"),
        ("superseded callee:", &format!("{TARGET_DEAD} 0")),
        ("current kept alive:", "42"),
        ("superseded kept alive:", ACCESS_CONFLICT),
        ("newer doubler:", "42"),
        ("current rights:", &format!("100 100 100 {key} 42")),
        ("superseded rights:", &[TARGET_DEAD; 5].join(" ")),
        ("current handle:", &format!("{ACCESS_CONFLICT} running")),
        ("superseded handle:", "0"),
        ("superseded while running:", TARGET_DEAD),
        ("newer rights:", &format!("100 {key} 42")),
    ])?;
    output.expect_log("has a newer version")
}
