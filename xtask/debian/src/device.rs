//! board.toml's `[debian]` table: all that makes a device, checked before anything is built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use glob::Pattern;
use ravelin_signed_image::PublicKey;
use ravelin_tool_config::{self as config, Source, Spanned};
use ravelin_tool_host::files;
use ravelin_tool_signing::Key;
use serde::Deserialize;

use crate::accounts::{SYSTEM_IDS, USER_IDS};
use crate::rauc::{self, Rauc};

const LARGEST_TEXT: u64 = 1 << 20;
/// Linux or the device mounts something over these.
const COVERED: [&str; 5] = ["/dev", "/proc", "/run", "/sys", "/tmp"];

type Text = Spanned<String>;

/// The table, as it is written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Table {
    hostname: Option<Text>,
    kernel: Option<String>,
    packages: Vec<Text>,
    modules: Vec<Text>,
    remove: Vec<Text>,
    units: Vec<Text>,
    enable: Vec<Text>,
    mask: Vec<Text>,
    start: Option<String>,
    ssh_keys: Vec<Text>,
    shell: bool,
    no_login: bool,
    pkcs11: bool,
    recovery_key: Option<Text>,
    ids: BTreeMap<String, Spanned<u32>>,
    file: Vec<FileTable>,
    user: Vec<UserTable>,
    rauc: Option<rauc::Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileTable {
    from: Text,
    to: Text,
    owner: Option<Text>,
    mode: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct UserTable {
    name: Text,
    #[serde(default)]
    groups: Vec<Text>,
    #[serde(default)]
    ssh_keys: Vec<Text>,
}

/// A checked description of a device.
#[derive(Default)]
pub struct Device {
    /// Whether a board.toml describes it, and not only flags.
    pub is_from_file: bool,
    pub(crate) hostname: Option<String>,
    pub(crate) kernel: Option<String>,
    pub(crate) packages: BTreeSet<String>,
    pub(crate) modules: Vec<String>,
    pub(crate) remove: Vec<Pattern>,
    /// Each unit's name and text.
    pub(crate) units: BTreeMap<String, String>,
    pub(crate) enable: Vec<String>,
    pub(crate) mask: Vec<String>,
    pub(crate) start: Option<Vec<u8>>,
    /// Whether the serial port has a root shell under `--key`.
    pub shell: bool,
    pub(crate) no_login: bool,
    pub(crate) pkcs11: bool,
    pub(crate) recovery_key: Option<PublicKey>,
    pub(crate) ids: BTreeMap<String, u32>,
    pub(crate) files: Vec<File>,
    pub(crate) users: BTreeMap<String, User>,
    pub(crate) rauc: Option<Rauc>,
}

pub(crate) struct File {
    pub from: PathBuf,
    pub to: PathBuf,
    pub owner: Option<String>,
    pub mode: Option<u32>,
}

#[derive(Default)]
pub(crate) struct User {
    pub groups: BTreeSet<String>,
    /// The lines of its authorized_keys.
    pub ssh_keys: String,
}

/// Applies `check` to a value, and shows its line if that fails.
pub(crate) fn at<T>(
    source: &Source,
    value: &Text,
    check: impl FnOnce(&str) -> Result<T>,
) -> Result<T> {
    check(value.get_ref()).map_err(|error| source.error(value.span(), format!("{error:#}")))
}

fn each<T, All: FromIterator<T>>(
    source: &Source,
    list: &[Text],
    check: impl Fn(&str) -> Result<T>,
) -> Result<All> {
    list.iter().map(|it| at(source, it, &check)).collect()
}

fn optional<T>(
    source: &Source,
    value: &Option<Text>,
    check: impl Fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    value.as_ref().map(|it| at(source, it, check)).transpose()
}

impl Table {
    /// Checks it, and reads the keys and units that it names.
    pub fn check(&self, source: &Source) -> Result<Device> {
        let keys = |list| each::<_, String>(source, list, |path| ssh_keys(&source.resolve(path)));
        let mut users = BTreeMap::<_, User>::new();
        users.entry("root".to_owned()).or_default().ssh_keys = keys(&self.ssh_keys)?;
        for table in &self.user {
            let user = users.entry(at(source, &table.name, account)?).or_default();
            (user.groups).extend(each::<_, Vec<_>>(source, &table.groups, account)?);
            user.ssh_keys += &keys(&table.ssh_keys)?;
        }
        let id = |(name, id): (&String, &Spanned<u32>)| match *id.get_ref() {
            number if (SYSTEM_IDS.start..USER_IDS.end).contains(&number) => {
                Ok((name.clone(), number))
            }
            _ => Err(source.error(id.span(), "an account's number is from 100 to 59999")),
        };
        let file = |table: &FileTable| {
            Ok(File {
                from: at(source, &table.from, |path| existing(source.resolve(path)))?,
                to: at(source, &table.to, destination)?,
                owner: optional(source, &table.owner, account)?,
                mode: optional(source, &table.mode, mode)?,
            })
        };
        let public_key = |path: &str| Ok(Key::read(&source.resolve(path))?.public());
        Ok(Device {
            is_from_file: true,
            hostname: optional(source, &self.hostname, hostname)?,
            kernel: self.kernel.clone(),
            packages: each(source, &self.packages, package)?,
            modules: each(source, &self.modules, module)?,
            remove: each(source, &self.remove, pattern)?,
            units: each(source, &self.units, |path| unit_file(&source.resolve(path)))?,
            enable: each(source, &self.enable, unit)?,
            mask: each(source, &self.mask, unit)?,
            start: self.start.clone().map(String::into_bytes),
            shell: self.shell,
            no_login: self.no_login,
            pkcs11: self.pkcs11,
            recovery_key: optional(source, &self.recovery_key, public_key)?,
            ids: self.ids.iter().map(id).collect::<Result<_>>()?,
            files: self.file.iter().map(file).collect::<Result<_>>()?,
            users,
            rauc: self.rauc.as_ref().map(|it| it.check(source)).transpose()?,
        })
    }
}

/// Whether `text` is letters, digits and `others`, and cannot be taken for an option or a path.
pub(crate) fn is_name(text: &str, others: &str, longest: usize) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || others.contains(c);
    (1..=longest).contains(&text.len())
        && text.chars().all(is_allowed)
        && !text.starts_with(['-', '.'])
}

fn hostname(text: &str) -> Result<String> {
    ensure!(
        is_name(text, "-.", 64),
        "a host's name is up to 64 letters, digits, dashes and dots"
    );
    Ok(text.into())
}

pub(crate) fn package(text: &str) -> Result<String> {
    let (name, version) = text.trim().split_once('=').unwrap_or((text.trim(), "0"));
    ensure!(
        // apt takes a last dash for a request to remove the package.
        is_name(name, "+-.", 200) && !name.ends_with('-') && is_name(version, "+-.:~", 200),
        "`{text}` is not a Debian package's NAME or NAME=VERSION"
    );
    ensure!(
        !name.starts_with("linux-image-"),
        "the kernel is in the signed image: choose it with `kernel` under [debian]"
    );
    Ok(text.trim().replacen(name, &name.to_ascii_lowercase(), 1))
}

pub(crate) fn module(text: &str) -> Result<String> {
    ensure!(is_name(text, "-_", 64), "`{text}` is not a module's name");
    Ok(text.replace('-', "_"))
}

fn account(text: &str) -> Result<String> {
    ensure!(
        is_name(text, "-_", 32) && !text.starts_with(|c: char| c.is_ascii_digit()),
        "an account's name is up to 32 letters, digits, dashes and underscores, with a letter first"
    );
    Ok(text.into())
}

fn unit(text: &str) -> Result<String> {
    const KINDS: [&str; 9] = [
        "service",
        "socket",
        "timer",
        "path",
        "target",
        "mount",
        "automount",
        "swap",
        "slice",
    ];
    let kind = text.rsplit_once('.').map_or("", |(_, kind)| kind);
    ensure!(
        is_name(text, "-_.@:\\", 255) && KINDS.contains(&kind),
        "`{text}` is not a systemd unit's name, such as app.service"
    );
    Ok(text.into())
}

fn pattern(text: &str) -> Result<Pattern> {
    ensure!(text.starts_with('/'), "the path must start with /");
    Ok(Pattern::new(text.trim_end_matches('/'))?)
}

fn mode(text: &str) -> Result<u32> {
    let mode = u32::from_str_radix(text, 8).ok();
    (mode.filter(|&mode| mode <= 0o7777)).context("a mode is in octal, such as \"0640\"")
}

pub(crate) fn existing(path: PathBuf) -> Result<PathBuf> {
    (path.metadata()).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(path)
}

pub(crate) fn destination(text: &str) -> Result<PathBuf> {
    let path = PathBuf::from(text);
    ensure!(
        path.is_absolute() && !text.contains('\0') && path.iter().all(|name| name.len() <= 255),
        "the path on the device must start with /, and have names of at most 255 bytes"
    );
    if let Some(covered) = COVERED.iter().find(|covered| path.starts_with(covered)) {
        bail!(
            "the device mounts over {covered}, which would hide {text}: put it under /etc, /opt or /usr"
        );
    }
    Ok(path)
}

/// A text file of the user's, however it was saved.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(config::decode(&files::read_at_most(path, LARGEST_TEXT)?).0)
}

fn unit_file(path: &Path) -> Result<(String, String)> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok((unit(&name)?, read_text(path)?))
}

/// The keys in a .pub or authorized_keys file, a line each.
pub(crate) fn ssh_keys(path: &Path) -> Result<String> {
    let (text, name) = (read_text(path)?, path.display());
    ensure!(
        !text.contains("PRIVATE KEY"),
        "{name} is a private key, which must not go on a card: give its .pub file"
    );
    let lines = text.lines().map(str::trim);
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
    let is_key = |line: &&str| line.parse::<ssh_key::authorized_keys::Entry>().is_ok();
    ensure!(
        !lines.is_empty() && lines.iter().all(is_key),
        "{name} is not an OpenSSH public key, such as the .pub file that ssh-keygen writes"
    );
    Ok(lines.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str =
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB a desk";

    fn check(text: &str) -> Result<Device> {
        let directory = tempfile::tempdir()?;
        for (name, text) in [
            (
                "id.pub",
                format!("\u{feff}# mine\r\n{KEY}\r\n\r\nno-pty {KEY}"),
            ),
            ("cut.pub", KEY[..40].into()),
            ("id", "-----BEGIN OPENSSH PRIVATE KEY-----".into()),
            ("app.service", "[Service]\r\n".into()),
        ] {
            files::write(directory.path().join(name), text)?;
        }
        let source = Source::new(directory.path().join("board.toml"), text.as_bytes())?;
        source.parse::<Table>()?.check(&source)
    }

    #[test]
    fn files_saved_on_windows_read_like_clean_ones() {
        let text = "SSH-Keys = ['id.pub']\r\nunits = ['app.service']\r\npackages = ['Curl=1:2~B']";
        let device = check(text).unwrap();
        assert_eq!(
            device.users["root"].ssh_keys,
            format!("{KEY}\nno-pty {KEY}\n")
        );
        assert_eq!(device.units["app.service"], "[Service]\n");
        assert!(device.packages.contains("curl=1:2~B"));
    }

    #[test]
    fn wrong_values_are_shown_at_their_line_with_the_fix() {
        for (text, expected) in [
            ("ssh-keys = ['id']", "give its .pub file"),
            ("ssh-keys = ['cut.pub']", "not an OpenSSH public key"),
            ("ssh-keys = ['nowhere']", "cannot read"),
            ("packages = ['curl,vim']", "NAME=VERSION"),
            ("packages = ['systemd-']", "NAME=VERSION"),
            ("packages = ['linux-image-arm64']", "`kernel`"),
            ("hostname = 'a b'", "letters, digits"),
            ("user = [{ name = 'a:0:0' }]", "account's name"),
            ("enable = ['../../x.service']", "unit's name"),
            ("enable = ['mosquitto']", "app.service"),
            ("file = [{ from = 'id', to = 'etc/x' }]", "start with /"),
            (
                "file = [{ from = 'id', to = '/tmp/x' }]",
                "mounts over /tmp",
            ),
            ("file = [{ from = 'id', to = '/x', mode = '999' }]", "octal"),
            ("ids.app = 0", "100 to 59999"),
            ("recovery-key = 'id.pub'", "id.pub"),
        ] {
            let message = check(&format!("\n{text}")).err().expect(text).to_string();
            assert!(
                message.contains(expected) && message.contains("board.toml:2:"),
                "{message}"
            );
        }
    }
}
