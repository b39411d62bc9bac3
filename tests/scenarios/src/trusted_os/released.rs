//! A store that the first release wrote, on a board with no secret, for which it used zeros.

use ravelin_scenarios::{Case, PROBE_TA, Result, TEE_FILES};
use ravelin_tool::files;

use super::code::{ACCESS_CONFLICT, TARGET_DEAD};

/// Version 2 of the probe TA has run, and has filled its object 1 with 1,500 bytes.
const STORE: &[u8] = include_bytes!("../../../../uberapps/tee/tests/fixtures/store-1.bin");

const SCRIPT: &str = r#"
mkdir -p /var/lib/optee-client/data/tee
# The old TA loads while the store is out of sight, and uses it once it is back.
{
    echo nothing
    until [ -s /tmp/answers ]; do sleep 0.1; done
    cp /usr/store /var/lib/optee-client/data/tee/ravelin.db
    echo check 1
} | ask - >/tmp/answers
echo hidden: $(cat /tmp/answers)
echo "downgraded: $(ask check 1)"
cp /usr/newer.ta /usr/lib/optee_armtz/7e57c0de-*.ta
echo "objects: $(ask check 1) $(ask fill 2 100) $(ask count)"
echo "key: $(ask key 1)"
"#;

pub fn released_store_keeps_its_objects_versions_and_keys(case: &Case) -> Result<()> {
    let (usr, newer) = (
        case.tee_files("ask")?,
        case.ta(PROBE_TA, &["--ta-version", "2"])?,
    );
    files::write(usr.join("newer.ta"), files::read(newer)?)?;
    files::write(usr.join("store"), STORE)?;
    let run = case
        .run()
        .flag("--device-secret", case.write("zeros", [0; 32])?);
    let output = run.copy(&usr, TEE_FILES).exec(SCRIPT).succeed()?;
    output.expect_values(&[
        ("hidden:", &format!("0 {TARGET_DEAD} 0")),
        ("downgraded:", ACCESS_CONFLICT),
        ("objects:", "1500 100 2"),
        ("key:", "2973169209"),
    ])
}
