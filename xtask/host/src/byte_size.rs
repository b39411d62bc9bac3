//! A number of bytes, written as `4096`, `0x1000` or `"4 KiB"`.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};

const UNITS: [(&str, u64); 3] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
const EXPECTED: &str = "a size such as 4096, 0x1000 or \"4 KiB\" (KiB, MiB or GiB)";

/// A number of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.trim().to_ascii_lowercase().replace('_', "");
        let with_unit = UNITS.iter().find_map(|&(name, scale)| {
            let name = name.to_ascii_lowercase();
            Some((
                plain
                    .strip_suffix(&name)
                    .or(plain.strip_suffix(&name[..1]))?,
                scale,
            ))
        });
        let (number, scale) = with_unit.unwrap_or((&plain, 1));
        let number = match number.trim().strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => number.trim().parse(),
        };
        let bytes = number.ok().and_then(|number| number.checked_mul(scale));
        bytes
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not {EXPECTED}"))
    }
}

/// Uses the largest unit that is exact.
impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let unit = UNITS
            .into_iter()
            .find(|&(_, scale)| self.0 > 0 && self.0.is_multiple_of(scale));
        let (name, scale) = unit.unwrap_or(("bytes", 1));
        formatter.pad(&format!("{} {name}", self.0 / scale))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SizeVisitor)
    }
}

struct SizeVisitor;

impl Visitor<'_> for SizeVisitor {
    type Value = Size;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(EXPECTED)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Size, E> {
        u64::try_from(value)
            .map(Size)
            .map_err(|_| E::custom("a size cannot be negative"))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Size, E> {
        value.parse().map_err(E::custom)
    }
}
