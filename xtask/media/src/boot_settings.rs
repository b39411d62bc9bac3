//! A distribution's `config.txt`, `cmdline.txt` and `fstab`: read, and adapted to a guarded card.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

/// Settings by which the firmware would load something other than our loader, or load it wrongly.
const OVERRIDDEN: [&str; 8] = [
    "kernel",
    "kernel_address",
    "kernel_old",
    "initramfs",
    "ramfsfile",
    "auto_initramfs",
    "armstub",
    "arm_64bit",
];

/// The settings of a `config.txt` that apply to a Pi 3 B.
#[derive(Default)]
pub struct BootSettings(BTreeMap<String, String>);

impl BootSettings {
    /// Reads `config.txt` and what it includes. `read` gives a missing file as empty.
    pub fn read(read: impl Fn(&str) -> Result<String>) -> Result<Self> {
        const MOST_FILES: usize = 64;
        let lines_of = |name: &str| -> Result<Vec<String>> {
            Ok(read(name)?.lines().rev().map(str::to_owned).collect())
        };
        let (mut settings, mut applies, mut files) = (Self::default(), true, 1);
        let mut pending = lines_of("config.txt")?;
        while let Some(line) = pending.pop() {
            match split(&line) {
                (name, _) if name.starts_with('[') => applies = name == "[all]" || name == "[pi3]",
                _ if !applies => {}
                (name, file) if name == "include" => {
                    files += 1;
                    ensure!(files <= MOST_FILES, "its config.txt includes itself");
                    pending.extend(lines_of(file)?);
                }
                (name, value) => _ = settings.0.insert(name, value.to_owned()),
            }
        }
        Ok(settings)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The path of an operating system's file: under `os_prefix` unless it is absolute.
    pub fn path(&self, name: &str) -> String {
        match name.strip_prefix('/') {
            Some(absolute) => absolute.to_owned(),
            None => format!("{}{name}", self.get("os_prefix").unwrap_or_default()),
        }
    }

    /// The names that the kernel may have, best first.
    pub fn kernels(&self) -> Vec<&str> {
        match (self.get("kernel"), self.get("arm_64bit")) {
            (Some(name), _) => vec![name],
            (None, Some("1")) => vec!["kernel8.img"],
            (None, _) => vec!["kernel7.img", "kernel8.img"],
        }
    }

    /// The files that make up the initramfs, if they are named.
    pub fn named_initramfs(&self) -> Vec<&str> {
        let setting = self.get("initramfs").or(self.get("ramfsfile"));
        let names = setting.and_then(|value| value.split_whitespace().next());
        names.map_or(Vec::new(), |names| names.split(',').collect())
    }

    /// The initramfs that goes with `kernel` if it exists: `initramfs8` for `kernel8.img`.
    pub fn automatic_initramfs(&self, kernel: &str) -> Option<String> {
        let suffix = kernel.strip_prefix("kernel")?.split('.').next()?;
        (self.get("auto_initramfs") == Some("1")).then(|| format!("initramfs{suffix}"))
    }

    /// The file that holds the kernel's command line.
    pub fn command_line_file(&self) -> &str {
        self.get("cmdline").unwrap_or("cmdline.txt")
    }

    /// `original` with the loader in the kernel's place.
    pub fn rewrite(&self, original: &str) -> String {
        let mut text = String::new();
        for line in original.lines() {
            let overridden = OVERRIDDEN.contains(&split(line).0.as_str());
            text.extend([if overridden { "#" } else { "" }, line, "\n"]);
        }
        let root = self.get("os_prefix").map_or("", |_| "/");
        text + &format!(
            "\n# kernel8.img is Ravelin's loader. Linux and its command line are in the signed slots.\n\
             [all]\narm_64bit=1\nkernel={root}kernel8.img\nenable_uart=1\n"
        )
    }
}

/// A line's setting or filter, in lower case, and its value.
fn split(line: &str) -> (String, &str) {
    let line = line.trim();
    let (name, value) = line.split_once(['=', ' ', '\t']).unwrap_or((line, ""));
    let value = value.trim_start_matches(['=', ' ', '\t']);
    (name.to_ascii_lowercase(), value)
}

/// The command line to sign, and the words left out of it.
///
/// Those start first-boot steps that rewrite the partition table, or that end by removing their
/// own word from `cmdline.txt`, and so would fail or repeat at every boot.
pub fn command_line(original: &str) -> (String, Vec<&str>) {
    const FIRST_BOOT: [&str; 4] = [
        "init=/usr/lib/raspberrypi-sys-mods/firstboot",
        "init=/usr/lib/raspi-config/init_resize.sh",
        "resize",
        "systemd.unit=kernel-command-line.target",
    ];
    let line = original.lines().find(|line| !line.trim().is_empty());
    let mut quoted = false;
    let words = line.unwrap_or_default().split(|character: char| {
        quoted ^= character == '"';
        character.is_whitespace() && !quoted
    });
    let (dropped, kept): (Vec<_>, Vec<_>) = words
        .filter(|word| !word.is_empty())
        .partition(|word| FIRST_BOOT.contains(word) || word.starts_with("systemd.run"));
    // The firmware would have named the header's UART, and told the Pi's own kernel to drive it.
    let line = kept.join(" ");
    let line = line.replace("console=serial0", "8250.nr_uarts=1 console=ttyS0");
    (line, dropped)
}

/// `fstab` with the boot partition read-only and never checked, since a check may write.
pub fn read_only_boot(fstab: &str) -> String {
    let mut text = String::new();
    for line in fstab.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [
                source,
                place,
                kind @ ("vfat" | "msdos" | "auto"),
                ref rest @ ..,
            ] if !source.starts_with('#') && format!("{place}/").starts_with("/boot/") => {
                let options = rest.first().unwrap_or(&"defaults").split(',');
                let kept: Vec<_> = options
                    .filter(|&word| word != "rw" && word != "ro")
                    .collect();
                let options = [&kept[..], &["ro"]].concat().join(",");
                text += &format!("{source} {place} {kind} {options} 0 0\n");
            }
            _ => text.extend([line, "\n"]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(config: &str, extra: &str) -> Result<BootSettings> {
        BootSettings::read(|name| Ok(if name == "config.txt" { config } else { extra }.into()))
    }

    #[test]
    fn only_the_sections_for_a_pi_3_count() {
        let config =
            "Kernel = old\n[pi4]\nkernel=four\n[PI3]\ninclude extra.txt\n[none]\ncmdline=x";
        let settings = settings(config, "#kernel=no\ninitramfs a,b followkernel").unwrap();
        assert_eq!(settings.kernels(), ["old"]);
        assert_eq!(settings.named_initramfs(), ["a", "b"]);
        assert_eq!(settings.command_line_file(), "cmdline.txt");
    }

    #[test]
    fn default_names_follow_the_firmware() {
        let config = "arm_64bit=1\nauto_initramfs=1\nos_prefix=current/\n";
        let settings = settings(config, "").unwrap();
        assert_eq!(settings.path(settings.kernels()[0]), "current/kernel8.img");
        let initramfs = settings.automatic_initramfs("kernel8.img");
        assert_eq!(initramfs.as_deref(), Some("initramfs8"));
        let rewritten = settings.rewrite(config);
        assert!(rewritten.starts_with("#arm_64bit=1\n#auto_initramfs=1\nos_prefix"));
        assert!(rewritten.contains("\nkernel=/kernel8.img\n"));
    }

    #[test]
    fn a_file_that_includes_itself_is_refused() {
        assert!(settings("include config.txt", "").is_err());
    }

    #[test]
    fn first_boot_words_leave_the_command_line_and_quoted_ones_stay() {
        let (line, dropped) =
            command_line("\nconsole=serial0,115200 a=\"x resize  y\" resize systemd.run=\"b c\"\n");
        assert_eq!(
            line,
            "8250.nr_uarts=1 console=ttyS0,115200 a=\"x resize  y\""
        );
        assert_eq!(dropped, ["resize", "systemd.run=\"b c\""]);
    }

    #[test]
    fn only_the_boot_partition_becomes_read_only() {
        let others = "#a /boot vfat rw\nb / ext4 rw 0 1\nc /bootleg vfat rw\n";
        assert_eq!(
            read_only_boot(&format!("{others}d\t/boot/firmware vfat rw,flush 0 2")),
            format!("{others}d /boot/firmware vfat flush,ro 0 0\n")
        );
    }
}
