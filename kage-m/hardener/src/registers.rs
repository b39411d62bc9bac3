//! Core registers, and sets of them.

use std::fmt;
use std::ops::{BitOr, BitOrAssign, Sub};

/// A core register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register(pub u8);

/// Points at the newest return address on the shadow stack.
pub const SHADOW: Register = Register(9);
pub const IP: Register = Register(12);
pub const SP: Register = Register(13);
pub const LR: Register = Register(14);
pub const PC: Register = Register(15);

impl Register {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_end_matches('!').to_ascii_lowercase();
        Some(Self(match text.as_str() {
            "sb" => 9,
            "sl" => 10,
            "fp" => 11,
            "ip" => 12,
            "sp" => 13,
            "lr" => 14,
            "pc" => 15,
            _ => text.strip_prefix('r')?.parse().ok().filter(|n| *n < 16)?,
        }))
    }

    /// Whether 16-bit encodings can name it.
    pub fn is_low(self) -> bool {
        self.0 < 8
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            SP => f.write_str("sp"),
            LR => f.write_str("lr"),
            PC => f.write_str("pc"),
            Self(number) => write!(f, "r{number}"),
        }
    }
}

/// A set of core registers, which may also hold the condition flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Set(pub u32);

impl Set {
    pub const EMPTY: Self = Self(0);
    pub const ARGUMENTS: Self = Self(0x000f);
    pub const CALLEE_SAVED: Self = Self(0x0ff0);
    pub const FLAGS: Self = Self(1 << 16);
    /// Those that may serve as scratch while they are dead.
    pub const GENERAL: Self = Self(0x5dff);

    /// Every register that an operand names, be it an address or a list with ranges.
    pub fn named_in(operand: &str) -> Self {
        let mut set = Self::EMPTY;
        for part in operand.split([',', '[', ']', '{', '}']) {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            if let (Some(first), Some(last)) = (Register::parse(first), Register::parse(last)) {
                (first.0..=last.0).for_each(|number| set |= Register(number));
            } else if let Some((_, amount)) = part.trim().split_once(' ') {
                set |= Register::parse(amount).map_or(Self::EMPTY, Self::from);
            }
        }
        set
    }

    pub fn has(self, other: impl Into<Self>) -> bool {
        self.0 & other.into().0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Register> {
        (0..16).map(Register).filter(move |each| self.has(*each))
    }

    pub fn count(self) -> i32 {
        self.iter().count() as i32
    }
}

impl From<Register> for Set {
    fn from(register: Register) -> Self {
        Self(1 << register.0)
    }
}

impl<T: Into<Self>> BitOr<T> for Set {
    type Output = Self;
    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> BitOrAssign<T> for Set {
    fn bitor_assign(&mut self, other: T) {
        self.0 |= other.into().0;
    }
}

impl<T: Into<Self>> Sub<T> for Set {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}

impl fmt::Display for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter().map(|each| each.to_string()).collect();
        write!(f, "{{{}}}", names.join(", "))
    }
}
