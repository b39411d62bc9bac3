//! Each board's trusted code base, beside that of the paper whose design it follows.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Measurement;

/// What a paper reports of its own system.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Paper {
    /// The system's name.
    pub system: &'static str,
    /// Its lines of code.
    pub lines: u64,
    /// What those lines are.
    pub covers: &'static str,
}

/// Components that an image holds, but that its isolation does not depend on.
const UNTRUSTED: [&str; 2] = ["tasks", "untrusted kernel and C library"];

/// The paper that a board follows.
pub fn paper(board: &str) -> Option<Paper> {
    let (system, lines, covers) = match board {
        "rpi3" => (
            "uberPi",
            5_544,
            "the hypervisor, secure boot, four uberapps and cryptography; no trusted OS",
        ),
        "hikey" => (
            "passive Xen",
            36_000,
            "an estimate: Xen's 95,000 less drivers, tools and cryptography; no trusted OS",
        ),
        "zynq-7010" => ("µRTZVisor", 6_500, "the kernel, its drivers and libraries"),
        "stm32l475" => (
            "Kage",
            1_129,
            "only what it adds to FreeRTOS; it also trusts part of that, and the vendor's HAL",
        ),
        _ => return None,
    };
    Some(Paper {
        system,
        lines,
        covers,
    })
}

/// Our own lines in one board's trusted components. A crate that several link counts once.
pub fn trusted_lines<'a>(components: impl IntoIterator<Item = &'a Measurement>) -> u64 {
    let (mut crates, mut outside_crates) = (BTreeMap::new(), 0);
    for component in components {
        if UNTRUSTED.contains(&component.name) {
            continue;
        }
        outside_crates += component.ours.lines;
        for size in component.crates.iter().filter(|size| size.ours) {
            outside_crates -= size.lines.lines;
            crates.insert(&size.name, size.lines.lines);
        }
    }
    outside_crates + crates.values().sum::<u64>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CrateSize, Lines};

    fn component(name: &'static str, ours: u64, crates: &[(&str, u64)]) -> Measurement {
        let lines = |lines| Lines {
            lines,
            unsafe_lines: 0,
        };
        let size = |&(name, count): &(&str, u64)| CrateSize {
            name: name.to_owned(),
            ours: name != "sha2",
            lines: lines(count),
        };
        Measurement {
            name,
            privilege: "",
            bytes: 0,
            ours: lines(ours),
            dependencies: Lines::default(),
            crates: crates.iter().map(size).collect(),
        }
    }

    #[test]
    fn total_has_each_trusted_line_of_ours_once() {
        let components = [
            component("loader", 31, &[("abi", 10), ("image", 20), ("sha2", 5000)]),
            component("hypervisor", 110, &[("abi", 10), ("el2", 100)]),
            component("tasks", 700, &[("vault", 700)]),
        ];
        assert_eq!(trusted_lines(&components), 131);
    }
}
