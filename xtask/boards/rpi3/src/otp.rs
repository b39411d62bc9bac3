//! board.toml's `[secret]`, and the OTP of the emulated board, which QEMU itself does not keep.

use std::path::Path;

use anyhow::{Result, anyhow};
use ravelin_boot_slots::Error;
use ravelin_boot_slots::otp::{Otp, Rows, provision};
use ravelin_tool_board::device_secret::kept_path;
use ravelin_tool_config::{Source, Spanned};
use ravelin_tool_host::process::status;
use ravelin_tool_host::{files, private};
use serde::Deserialize;
use zerocopy::{IntoBytes, transmute};

use super::config::Config;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Secret {
    otp: Option<Spanned<bool>>,
}

impl Secret {
    /// It follows the guards and the peripherals.
    pub fn apply(&self, source: &Source, config: &mut Config) -> Result<()> {
        let Some(otp) = self.otp.as_ref().filter(|otp| *otp.get_ref()) else {
            return Ok(());
        };
        // Each of these lets the guest reach the firmware, or replace code that can.
        let opens = |weakness: &&String| {
            [
                "guards.dma",
                "guards.usb",
                "guards.mailbox",
                "guards.sd",
                "peripherals.",
            ]
            .iter()
            .any(|start| weakness.starts_with(start))
        };
        if let Some(weakness) = config.weaknesses.iter().find(opens) {
            let message =
                format!("the guest could read the OTP, because {weakness}: remove one of the two");
            return Err(source.error(otp.span(), message));
        }
        config.settings.otp = true;
        Ok(())
    }
}

/// The rows in `file`, or else those that are kept for the directory `out`. A missing file is made,
/// with a key in it, since nothing that is burned in QEMU comes back.
pub fn emulated(file: Option<&Path>, out: &Path) -> Result<[u8; 32]> {
    const LARGEST_FILE: u64 = 4096;
    let path = match file {
        Some(path) => path.to_owned(),
        None => kept_path(out, &private::state_dir()?)?.with_extension("otp"),
    };
    let name = path.display();
    if path.symlink_metadata().is_err() && private::create(&path, with_key([0; _])?.as_bytes())? {
        status(
            "Keeping",
            format_args!("this emulated board's OTP in {name}"),
        );
    }
    let bytes = files::read_at_most(&path, LARGEST_FILE)?;
    let bytes: [u8; 32] = bytes.try_into().map_err(|bytes: Vec<u8>| {
        let size = bytes.len();
        anyhow!("{name} holds {size} bytes, and an OTP has 32: name a new file, and `run` makes it")
    })?;
    let rows: Rows = transmute!(bytes);
    if with_key(rows).is_ok_and(|finished| finished != rows) {
        eprintln!(
            "warning: {name} has no whole key. A new card burns one that QEMU forgets at the end of \
             this run, and the card's secret is then lost"
        );
    }
    Ok(bytes)
}

/// What a loader would make of these rows.
fn with_key(rows: Rows) -> Result<Rows> {
    let mut finished = Rows::default();
    provision(&mut Emulated(rows), &mut finished)?;
    Ok(finished)
}

struct Emulated(Rows);

impl Otp for Emulated {
    fn read(&mut self, into: &mut Rows) -> Result<(), Error> {
        *into = self.0;
        Ok(())
    }

    fn burn(&mut self, row: usize, bits: u32) -> Result<(), Error> {
        self.0[row] |= bits;
        Ok(())
    }

    fn random(&mut self) -> Result<u32, Error> {
        let [a, b, c, d, ..] = private::random_secret().or(Err(Error::NoEntropy))?;
        Ok(u32::from_le_bytes([a, b, c, d]))
    }
}
