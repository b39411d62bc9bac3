//! OP-TEE's own binary, built for QEMU's TrustZone, as a TEE.

use std::path::Path;

use anyhow::{Result, ensure};
use ravelin_abi::tee::Header;
use ravelin_tool_host::files;
use ravelin_tool_host::process::status;
use ravelin_tool_provision as provision;

const DEBIANS: &str = "usr/lib/optee/vexpress-qemu_armv8a/tee-pager_v2.bin";
/// The secure memory that it is linked for.
const BASE: u64 = 0x0e10_0000;
const SIZE: u64 = 15 << 20;
const CORES: u32 = 4;

/// The fixed bits of an `mrs` or `msr` of op0 3, CRn 14 and CRm 2: a physical timer's register.
const TIMER_MASK: u32 = 0xffd8_ff00;
const TIMER: u32 = 0xd518_e200;
const OP1_SHIFT: u32 = 16;
const SECURE: u32 = 7;
const NON_SECURE: u32 = 3;

/// What the hypervisor must be told of it.
pub fn header(named: Header) -> Header {
    Header {
        base: BASE,
        memory_size: SIZE,
        threads: CORES,
        flags: Header::OPTEE | Header::TRUSTZONE,
        ..named
    }
}

/// The user's binary or Debian's, ready to run outside the secure world.
pub fn binary(path: Option<&Path>) -> Result<Vec<u8>> {
    let path = match path {
        Some(path) => path.to_owned(),
        None => provision::debian("arm64", &["optee-os"])?.file(DEBIANS)?,
    };
    let mut binary = files::read_at_most(&path, SIZE)?;
    ensure!(
        !binary.starts_with(b"OPTE"),
        "{} has OP-TEE's header: use tee-pager_v2.bin",
        path.display()
    );
    let count = adapt(&mut binary);
    status(
        "Adapting",
        format_args!("{count} of OP-TEE's instructions, which use the secure timer"),
    );
    Ok(binary)
}

/// Points each access to the secure timer, which is undefined here, at the one that traps.
fn adapt(binary: &mut [u8]) -> usize {
    let is_secure_timer = |word: u32| {
        word & TIMER_MASK == TIMER && word >> OP1_SHIFT & 7 == SECURE && word >> 5 & 7 <= 2
    };
    let words = binary.as_chunks_mut().0.iter_mut();
    let adapted = words
        .filter(|word| is_secure_timer(u32::from_le_bytes(**word)))
        .map(|word| {
            *word = (u32::from_le_bytes(*word) ^ (SECURE ^ NON_SECURE) << OP1_SHIFT).to_le_bytes();
        });
    adapted.fold(0, |count, ()| count + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secure_timers_accesses_change() {
        // msr cntps_ctl_el1, x0; mrs x1, cntps_cval_el1; msr cntp_ctl_el0, x0; mrs x0, cntpct_el0
        let mut code = [0xd51f_e220_u32, 0xd53f_e241, 0xd51b_e220, 0xd53b_e020]
            .map(u32::to_le_bytes)
            .concat();
        assert_eq!(adapt(&mut code), 2);
        assert_eq!(
            code,
            [0xd51b_e220_u32, 0xd53b_e241, 0xd51b_e220, 0xd53b_e020]
                .map(u32::to_le_bytes)
                .concat()
        );
    }
}
