//! What someone at the serial port can do: use a root shell, or nothing at all.

use anyhow::{Result, bail};

use super::{InitramfsContents, SHELL_BANNER};

/// A stock guest with no shell prints this in the shell's place.
pub const CLOSED_BANNER: &str = "This image has no shell on the serial port.";
/// Where a stock guest keeps the command of `--start`.
pub(super) const START_COMMAND: &str = "/etc/ravelin/start-command";

/// A board does not stay stopped after a panic. With it, the initramfs of Debian and its relatives
/// also reboots where it would give a rescue shell.
pub const RESTART_ON_PANIC: &str = "panic=10";
/// A break on the line is SysRq.
const NO_SYSRQ: &str = "sysctl.kernel.sysrq=0";
/// For dracut and systemd. Distributions' images often have no root password, or log in by
/// themselves, and their sysctl.d turns SysRq on again before this credential is applied.
const DISTRIBUTION_WORDS: &str = "rd.shell=0 rd.emergency=reboot \
    systemd.mask=serial-getty@.service systemd.mask=console-getty.service \
    systemd.mask=getty@.service systemd.mask=autovt@.service \
    systemd.mask=display-manager.service systemd.mask=ctrl-alt-del.target \
    systemd.mask=emergency.service systemd.mask=rescue.service systemd.mask=debug-shell.service \
    systemd.set_credential=sysctl.extra:kernel.sysrq=0";

/// The way into a guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The stock initramfs, with its shell.
    Shell,
    /// Whatever the owner's own initramfs, root or `--start` command offers.
    OwnPrograms,
    /// None: it is the stock initramfs, with no shell and no command.
    Nothing,
}

impl Access {
    /// Tells it from a guest's initramfs, which may be empty or gzipped.
    pub fn of(initramfs: &[u8]) -> Self {
        let contents = InitramfsContents::new(initramfs);
        let has = |text: &str| contents.holds(text);
        // In the archive, a file's name has no leading slash, and ends in a zero.
        let has_command = || has(&format!("{}\0", &START_COMMAND[1..]));
        if has(SHELL_BANNER) {
            Self::Shell
        } else if has(CLOSED_BANNER) && !has_command() {
            Self::Nothing
        } else {
            Self::OwnPrograms
        }
    }
}

/// `command_line` for a kernel whose serial port must give no way in. Our words come first, so
/// that the owner's `panic=` wins, and any words for init stay last.
pub fn close(command_line: &str, has_stock_initramfs: bool) -> Result<String> {
    check_closed(command_line)?;
    let distribution = if has_stock_initramfs {
        ""
    } else {
        DISTRIBUTION_WORDS
    };
    let parts = [NO_SYSRQ, RESTART_ON_PANIC, distribution, command_line];
    Ok(Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" "))
}

/// Fails if one of these words of a command line would open the serial port again.
pub fn check_closed(command_line: &str) -> Result<()> {
    const SHELLS: [&str; 5] = ["sh", "ash", "bash", "dash", "zsh"];
    for word in command_line.replace('"', "").split_whitespace() {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        // The kernel takes a dash in a name for an underscore.
        let opens = match name.replace('-', "_").as_str() {
            "init" | "rdinit" => SHELLS.contains(&value.rsplit('/').next().unwrap_or(value)),
            "sysctl.kernel.sysrq" | "rd.shell" => value != "0",
            "panic" => value.parse::<i32>().is_err(),
            "sysrq_always_enabled" | "kgdboc" | "rd.break" => true,
            _ => false,
        };
        if opens {
            bail!(
                "`{word}` on the kernel's command line gives control to whoever holds the serial \
                 cable: remove it, or pass --shell, which --production refuses"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_that_open_the_port_again_are_refused() {
        for word in [
            "init=/bin/sh",
            "rdinit=\"/usr/bin/bash\"",
            "sysrq-always-enabled",
            "sysctl.kernel.sysrq=1",
            "rd.shell",
            "rd.break=mount",
            "panic=",
            "kgdboc=ttyS1",
        ] {
            let error = close(&format!("quiet {word} rw"), false).unwrap_err();
            assert!(error.to_string().contains("--shell"), "{word}");
        }
    }

    #[test]
    fn way_in_is_the_same_once_the_initramfs_is_compressed() {
        for (text, access) in [
            (SHELL_BANNER, Access::Shell),
            (CLOSED_BANNER, Access::Nothing),
            ("a program", Access::OwnPrograms),
        ] {
            let plain = text.repeat(20).into_bytes();
            let packed = crate::compress_initramfs(&plain).unwrap();
            assert_eq!([Access::of(&plain), Access::of(&packed)], [access; 2]);
        }
    }

    #[test]
    fn owners_words_come_last() {
        let own = "init=/usr/bin/flash panic=-1 rd.shell=0 -- single";
        assert_eq!(
            close(own, true).unwrap(),
            format!("sysctl.kernel.sysrq=0 panic=10 {own}")
        );
        let line = close(own, false).unwrap();
        assert!(line.ends_with(own) && line.contains(" systemd.mask=serial-getty@.service "));
    }
}
