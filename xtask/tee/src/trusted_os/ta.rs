//! Trusted applications: built from a crate, or read from a file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use object::{Architecture, Object, ObjectSection};
use ravelin_optee_abi::Uuid;
use ravelin_optee_abi::signed::{FormatError, SignedTa};
use ravelin_tool_firmware::{AARCH64, Firmware};
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::{files, workspace};

/// The package of the SDK, with its linker script.
const SDK: &str = "ravelin-ta";
/// The feature that keeps a TA in a workspace out of builds for the host.
const FEATURE: &str = "firmware";
const LARGEST: u64 = 256 << 20;

/// A TA or a shared library, not signed.
pub struct Ta {
    /// Its name.
    pub uuid: Uuid,
    /// The version of the `.ta` file that it came from, or else 0.
    pub version: u32,
    /// Its ELF file.
    pub elf: Vec<u8>,
}

/// Where a TA comes from.
#[derive(Clone, Debug)]
pub enum TaSource {
    /// The manifest of a crate that uses the SDK.
    Crate(PathBuf),
    /// A `.ta` file or an ELF file.
    File(PathBuf),
}

impl TaSource {
    /// A crate's directory or manifest, a file, or else the package `name` of this workspace.
    pub fn find(path: &Path, name: &str) -> Result<Self> {
        let directory = match path {
            _ if path.ends_with("Cargo.toml") && path.is_file() => {
                return Ok(Self::Crate(path.to_owned()));
            }
            _ if path.is_file() => return Ok(Self::File(path.to_owned())),
            _ if path.is_dir() => path.to_owned(),
            _ => workspace::package_dir(name)
                .ok()
                .with_context(|| format!("there is no file, directory or package `{name}`"))?,
        };
        let manifest = directory.join("Cargo.toml");
        ensure!(
            manifest.is_file(),
            "{} has no Cargo.toml: name a TA's crate, ELF file or .ta file",
            directory.display()
        );
        Ok(Self::Crate(manifest))
    }

    /// Builds or reads it. If its symbols are at hand, it leaves them in `out`, as UUID.elf.
    pub fn load(&self, out: &Path) -> Result<Ta> {
        let (path, bytes) = match self {
            Self::File(path) => (path, files::read_at_most(path, LARGEST)?),
            Self::Crate(manifest) => return build(manifest, out),
        };
        let ta = match SignedTa::parse(&bytes) {
            Ok(signed) if signed.encryption.is_some() => Err(anyhow!(
                "it is encrypted: give its ELF file instead, or install it as it is"
            )),
            Ok(signed) => Ok(Ta {
                uuid: signed.subject.uuid,
                version: signed.subject.version,
                elf: signed.elf.to_vec(),
            }),
            Err(FormatError::NotSigned) => Ta::from_elf(bytes).and_then(|ta| {
                keep_symbols(&ta, path, out)?;
                Ok(ta)
            }),
            Err(error) => Err(error.into()),
        };
        ta.with_context(|| format!("cannot use {} as a TA", path.display()))
    }
}

impl Ta {
    fn from_elf(elf: Vec<u8>) -> Result<Self> {
        let file = object::File::parse(&*elf)
            .ok()
            .context("it is neither a .ta file nor an ELF file")?;
        ensure!(
            matches!(
                file.architecture(),
                Architecture::Aarch64 | Architecture::Arm
            ),
            "it is for neither AArch64 nor AArch32"
        );
        let head = file
            .section_by_name(".ta_head")
            .and_then(|section| section.data().ok()?.first_chunk().copied());
        let uuid = Uuid::from_native(
            head.context("it has no TA header: use `trusted_app!`, or OP-TEE's dev kit")?,
        );
        Ok(Self {
            uuid,
            version: 0,
            elf,
        })
    }
}

/// OP-TEE's dev kit leaves UUID.elf, which has the symbols, beside UUID.stripped.elf.
fn keep_symbols(ta: &Ta, path: &Path, out: &Path) -> Result<()> {
    let name = format!("{}.elf", ta.uuid);
    let whole = path.with_file_name(&name);
    match path.ends_with(format!("{}.stripped.elf", ta.uuid)) && whole.is_file() {
        true => files::write(out.join(name), files::read(whole)?),
        false => files::write(out.join(name), &ta.elf),
    }
}

/// The program of a TA's crate, ready to build or lint.
pub fn ta_firmware(manifest: &Path) -> Result<Firmware> {
    let (table, _) = ravelin_tool_config::load::<toml::Table>(manifest)?;
    // The TEE follows them to print the call stack of a TA that dies.
    let firmware = Firmware::from_manifest(manifest, AARCH64)
        .only_bin()
        .rustflag("-Cforce-frame-pointers=yes");
    let has_feature = table
        .get("features")
        .is_some_and(|features| features.get(FEATURE).is_some());
    Ok(if has_feature {
        firmware.feature(FEATURE)
    } else {
        firmware
    })
}

fn build(manifest: &Path, out: &Path) -> Result<Ta> {
    files::create_dir(out)?;
    let scratch = Temporary::new(|| tempfile::tempdir_in(out))?;
    let arguments = [
        "--pie",
        "--no-dynamic-linker",
        "-znotext",
        "-znorelro",
        "-zmax-page-size=4096",
        "--export-dynamic-symbol=ta_head",
    ];
    let firmware = ta_firmware(manifest)?.linker_script(workspace::package_dir(SDK)?.join("ta.ld"));
    let elf = arguments
        .into_iter()
        .fold(firmware, Firmware::link_arg)
        .build(scratch.path().join("ta.elf"))?;
    let ta = Ta::from_elf(elf.bytes().to_vec())
        .with_context(|| format!("{} does not build a TA", manifest.display()))?;
    files::write(out.join(format!("{}.elf", ta.uuid)), &ta.elf)?;
    Ok(Ta {
        elf: strip(&ta.elf)?,
        ..ta
    })
}

/// Drops the sections that are not loaded. The linker puts them after the others, in the file and
/// in its table.
fn strip(elf: &[u8]) -> Result<Vec<u8>> {
    use object::read::elf::{FileHeader, SectionHeader};
    use object::{LittleEndian as Le, elf, pod};

    let mut header = *elf::FileHeader64::<Le>::parse(elf)?;
    let all = header.section_headers(Le, elf)?;
    let is_loaded =
        |section: &elf::SectionHeader64<Le>| section.sh_flags(Le) & u64::from(elf::SHF_ALLOC) != 0;
    let loaded = all
        .iter()
        .rposition(is_loaded)
        .context("the TA loads nothing")?;
    let (kept, mut names) = (&all[..=loaded], all[usize::from(header.e_shstrndx(Le))]);
    let end = kept
        .iter()
        .filter_map(|section| section.file_range(Le))
        .map(|(start, size)| start + size)
        .max();
    let mut file = elf[..usize::try_from(end.unwrap_or_default())?].to_vec();

    let text = names.data(Le, elf)?;
    names.sh_offset.set(Le, file.len() as u64);
    file.extend_from_slice(text);
    file.resize(file.len().next_multiple_of(8), 0);
    // The linker marks the file as GNU's for its retained header, and OP-TEE's loader refuses that.
    header.e_ident.os_abi = elf::ELFOSABI_NONE;
    header.e_shoff.set(Le, file.len() as u64);
    header.e_shstrndx.set(Le, kept.len().try_into()?);
    header.e_shnum.set(Le, (kept.len() + 1).try_into()?);
    file.extend_from_slice(pod::bytes_of_slice(kept));
    file.extend_from_slice(pod::bytes_of(&names));
    file[..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
    Ok(file)
}
