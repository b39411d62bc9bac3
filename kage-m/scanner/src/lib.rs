//! Checks a linked Kage-M image against the rules that its protection rests on.
//!
//! It reads machine code, and shares no logic with the hardener, only the label's value. So a
//! mistake there, or an object that never went through it, is refused here.
#![forbid(unsafe_code)]

mod decode;
mod image;
mod sequences;
mod walk;

use std::fmt;

use image::Image;

/// A rule for hardened code. Trusted files are exempt from the first two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rule {
    /// Every store is unprivileged, but for the shadow stack's push and a checked `strex`.
    PrivilegedStore,
    /// Nothing changes masks, modes or special registers, or calls a debugger.
    PrivilegedInstruction,
    /// Labels stand only before functions, and never in the trusted kernel.
    StrayLabel,
    /// Trusted code is entered only through its API.
    IntoTrustedCode,
    /// Only the untrusted kernel makes the calls that are meant for it.
    KernelOnlyCall,
    /// Every indirect branch is checked, and every return goes through the shadow stack.
    UncheckedBranch,
    /// `r9` changes only by balanced pushes and pops of the true return address, and by `setjmp`'s
    /// records, which are released before the pop.
    ShadowStack,
    /// `sp` moves only by constants that stay small and cancel out, or to a value that the kernel
    /// has checked.
    StackPointer,
    /// No path runs out of the hardened code.
    LeavesCode,
    /// Every instruction is one whose behaviour is defined.
    UnknownInstruction,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PrivilegedStore => "privileged store",
            Self::PrivilegedInstruction => "privileged instruction",
            Self::StrayLabel => "stray label",
            Self::IntoTrustedCode => "branch into trusted code outside its API",
            Self::KernelOnlyCall => "call that only the untrusted kernel may make",
            Self::UncheckedBranch => "unchecked indirect branch or return",
            Self::ShadowStack => "misuse of the shadow stack",
            Self::StackPointer => "unchecked write to sp",
            Self::LeavesCode => "path that leaves the hardened code",
            Self::UnknownInstruction => "unknown instruction",
        })
    }
}

/// A place where a rule is broken.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// The address of the instruction or label.
    pub address: u32,
    /// The function that holds it.
    pub function: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} at {:#010x} in `{}`",
            self.rule, self.address, self.function
        )
    }
}

/// Why an image is refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The file is not laid out as a Kage-M image.
    Layout(String),
    /// It breaks rules. Each path is followed as far as its first fault.
    Refused(Vec<Finding>),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 20;
        match self {
            Self::Layout(reason) => write!(f, "this is not a Kage-M image: {reason}"),
            Self::Refused(findings) => {
                f.write_str("the scanner refuses the image:")?;
                findings
                    .iter()
                    .take(MOST_SHOWN)
                    .try_for_each(|finding| write!(f, "\n  {finding}"))?;
                if findings.len() > MOST_SHOWN {
                    write!(f, "\n  and {} more", findings.len() - MOST_SHOWN)?;
                }
                f.write_str("\ncompile that code with kage-cc, or from its source")
            }
        }
    }
}

impl std::error::Error for Error {}

/// Scans the ELF file of a linked image.
pub fn scan(elf: &[u8]) -> Result<(), Error> {
    let image = Image::read(elf).map_err(Error::Layout)?;
    let findings = walk::check(&image)
        .into_iter()
        .map(|(address, rule)| Finding {
            rule,
            address,
            function: image
                .functions
                .range(..=address)
                .next_back()
                .map_or("?", |(_, name)| name)
                .into(),
        });
    let findings: Vec<_> = findings.collect();
    if findings.is_empty() {
        Ok(())
    } else {
        Err(Error::Refused(findings))
    }
}
