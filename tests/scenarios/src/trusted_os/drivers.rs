//! Linux's own drivers that are clients of the TEE.

use ravelin_scenarios::{Case, Result};

pub fn optee_rng_binds_and_outlives_a_restart(case: &Case) -> Result<()> {
    const SCRIPT: &str = r#"
        draw() { dd if=/dev/hwrng bs=4096 count=2 iflag=fullblock 2>/dev/null; }
        check() {
            echo optee-rng > /sys/class/misc/hw_random/rng_current
            echo "$1:" $(cat /sys/class/misc/hw_random/rng_current) \
                $({ draw; draw; } | od -An -v -tx1 | sort -u | wc -l)
        }
        check before
        ravelin tee restart trusted-os
        check after
    "#;
    let output = case
        .run()
        .flag("--module", "optee-rng")
        .exec(SCRIPT)
        .succeed()?;
    // No two rows of 16 bytes are the same.
    output.expect_values(&[("before:", "optee-rng 1024"), ("after:", "optee-rng 1024")])
}
