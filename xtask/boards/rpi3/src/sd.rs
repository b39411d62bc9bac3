//! board.toml's `[sd]`: the card's protected and hidden ranges.

use anyhow::Result;
use ravelin_sd_card::SECTOR_SIZE;
use ravelin_tool_config::{Size, Source, Spanned};
use serde::Deserialize;

use super::config::Config;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sd {
    protected: Option<Spanned<Size>>,
    hidden: Option<Hidden>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hidden {
    start: Spanned<Size>,
    size: Spanned<Size>,
}

impl Sd {
    pub fn apply(&self, source: &Source, config: &mut Config) -> Result<()> {
        let ranges = &mut config.settings.sd;
        if let Some(protected) = &self.protected {
            ranges.overrides_protected = true;
            ranges.protected = sectors(source, protected, 0)?.into();
        }
        if let Some(Hidden { start, size }) = &self.hidden {
            let first = sectors(source, start, 0)?;
            if first == 0 {
                let message = "sector 0 holds the partition table: start at 512 or above";
                return Err(source.error(start.span(), message));
            }
            ranges.hidden_start = first.into();
            ranges.hidden_end = sectors(source, size, first)?.into();
        }
        Ok(())
    }
}

/// The sector that lies `size` after the sector `first`.
fn sectors(source: &Source, size: &Spanned<Size>, first: u32) -> Result<u32> {
    let (Size(bytes), sector) = (*size.get_ref(), SECTOR_SIZE as u64);
    if !bytes.is_multiple_of(sector) {
        let message = "this counts bytes, and must be a multiple of 512, the size of a sector";
        return Err(source.error(size.span(), message));
    }
    let end = u32::try_from(u64::from(first) + bytes / sector);
    end.map_err(|_| source.error(size.span(), "a card is smaller than 2 TiB"))
}
