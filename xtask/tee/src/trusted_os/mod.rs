//! Ravelin's own TEE: board.toml's `[trusted-os]` table, its TAs and their keys.

mod aws_lc;
mod guest;
mod keys;
mod pkcs11;
mod pkcs11_ta;
mod quota;
mod size;
mod ta;
mod trust;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ravelin_abi::Text;
use ravelin_abi::tee::{Header, MAX_TEES, MAX_THREADS, payload};
use ravelin_abi::tree::Change;
use ravelin_abi::trusted_os::{Item, NAME, STACK_SIZE, write_bundle};
use ravelin_tool_config::{Size, Source, Spanned};
use ravelin_tool_firmware::{AARCH64, Elf, Firmware};
use ravelin_tool_host::workspace;
use ravelin_tool_linux::Kernel;
use ravelin_tool_signing::Signer;
use rsa::RsaPublicKey;
use rsa::traits::PublicKeyParts;
use serde::Deserialize;

pub use self::guest::{add_supplicant, modules};
pub use self::keys::{TaSigner, dev_kit, holds_test_key, test_key};
pub use self::pkcs11::{OPENSSL_CONFIG, add_pkcs11_tools, pkcs11_files};
pub use self::size::components;
pub use self::ta::{Ta, TaSource};
use self::trust::TaKey;
use crate::tees::{self, Built, Tee};

/// Its package.
pub const PACKAGE: &str = "ravelin-tee";
/// The name of its ELF file, in the output directory.
pub const ELF_FILE: &str = "trusted-os.elf";
/// Our trusted apps, by their names in `apps`. Each one's package is `ravelin-NAME`.
const APPS: &[&str] = &["utpm", "encfs", "kv", "ftpm"];
/// `ftpm` would take the name of a firmware TPM that the owner loads from a file.
const DEFAULT_APPS: &[&str] = APPS.split_at(3).0;
const DEFAULT_MEMORY: u64 = 31 << 20;
const MEMORY: std::ops::RangeInclusive<u64> = 4 << 20..=512 << 20;
/// The part of the heap that the kernel keeps for itself.
const RESERVE: u64 = 512 << 10;
/// That, and room for one small TA.
const LEAST_HEAP: u64 = 2 * RESERVE;
const DEFAULT_THREADS: u32 = 8;

/// The `[trusted-os]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Table {
    enabled: Option<Spanned<bool>>,
    memory: Option<Spanned<Size>>,
    threads: Option<Spanned<u32>>,
    ta_keys: Option<Vec<Spanned<String>>>,
    apps: Option<Vec<Spanned<String>>>,
    built_in: Vec<Spanned<String>>,
    store_epoch: u32,
    allow_storage_rollback: bool,
    pcr_policy: Option<bool>,
    allow_store_import: bool,
    quota: quota::Table,
}

/// A checked table.
#[derive(Clone)]
pub struct TrustedOs {
    is_required: bool,
    header: Header,
    /// With `None`, they depend on who the image is for.
    keys: Option<Vec<TaKey>>,
    apps: Vec<&'static str>,
    built_in: Vec<TaSource>,
    store_epoch: u32,
    allow_storage_rollback: bool,
    has_pcr_policy: bool,
    allow_store_import: bool,
    quota: quota::Table,
    is_emulated: bool,
    has_pkcs11: bool,
    lacks_crypto_instructions: bool,
}

impl Table {
    /// Checks it beside the image's other TEEs. `None` if the image has no trusted OS.
    pub fn check(&self, others: &[Tee], source: &Source) -> Result<Option<TrustedOs>> {
        let Size(memory_size) = self
            .memory
            .as_ref()
            .map_or(Size(DEFAULT_MEMORY), |size| *size.get_ref());
        if let Some(size) = self
            .memory
            .as_ref()
            .filter(|_| !MEMORY.contains(&memory_size) || memory_size % 4096 != 0)
        {
            return Err(source.error(
                size.span(),
                "the memory is a multiple of 4 KiB, from 4 MiB to 512 MiB",
            ));
        }
        let threads = self
            .threads
            .as_ref()
            .map_or(DEFAULT_THREADS, |threads| *threads.get_ref());
        if let Some(given) = self
            .threads
            .as_ref()
            .filter(|_| !(2..=MAX_THREADS as u32).contains(&threads))
        {
            return Err(source.error(
                given.span(),
                format!("it can have 2 to {MAX_THREADS} threads"),
            ));
        }
        let at = |name: &Spanned<String>, error: anyhow::Error| {
            source.error(name.span(), format!("{error:#}"))
        };
        let key = |name: &Spanned<String>| match TaKey::named(name.get_ref()) {
            Some(key) => Ok(key),
            None => keys::read_public(&source.resolve(name.get_ref()))
                .map(TaKey::File)
                .map_err(|error| at(name, error)),
        };
        let ta = |name: &Spanned<String>| {
            TaSource::find(&source.resolve(name.get_ref()), name.get_ref())
                .map_err(|error| at(name, error))
        };
        let app = |name: &Spanned<String>| {
            let known = APPS
                .iter()
                .find(|app| app.eq_ignore_ascii_case(name.get_ref()));
            let advice = format!(
                "the apps are {}; your own TAs go in `built-in`",
                APPS.join(", ")
            );
            known
                .copied()
                .ok_or_else(|| source.error(name.span(), advice))
        };
        let checked = TrustedOs {
            is_required: self.enabled.is_some(),
            header: Header {
                magic: Header::MAGIC,
                name: Text::new(NAME),
                base: payload::BASE,
                memory_size,
                threads,
                flags: Header::OPTEE,
            },
            keys: self
                .ta_keys
                .as_ref()
                .map(|names| names.iter().map(key).collect())
                .transpose()?,
            apps: match &self.apps {
                Some(names) => names.iter().map(app).collect::<Result<_>>()?,
                None => DEFAULT_APPS.to_vec(),
            },
            built_in: self.built_in.iter().map(ta).collect::<Result<_>>()?,
            store_epoch: self.store_epoch,
            allow_storage_rollback: self.allow_storage_rollback,
            has_pcr_policy: self.pcr_policy.unwrap_or(true),
            allow_store_import: self.allow_store_import,
            quota: self.quota.check(source)?,
            is_emulated: false,
            has_pkcs11: false,
            lacks_crypto_instructions: false,
        };
        let ftpm =
            (self.apps.iter().flatten()).find(|it| it.get_ref().eq_ignore_ascii_case("ftpm"));
        if let Some(name) = ftpm.filter(|_| !checked.has_app("utpm")) {
            return Err(source.error(name.span(), "it passes its commands to utpm: list that too"));
        }
        let conflicts = |tee: &Tee| {
            tee.header.flags & Header::OPTEE != 0
                || tee.header.name.as_str().eq_ignore_ascii_case(NAME)
        };
        let has_room = others.len() < MAX_TEES && !others.iter().any(conflicts);
        match &self.enabled {
            Some(enabled) if !enabled.get_ref() => Ok(None),
            Some(enabled) if !has_room => Err(source.error(
                enabled.span(),
                format!("there are already {MAX_TEES} TEEs, or one has `optee = true` or the name {NAME}"),
            )),
            _ => Ok(has_room.then_some(checked)),
        }
    }
}

impl TrustedOs {
    /// The size of its private memory.
    pub fn memory_size(&self) -> u64 {
        self.header.memory_size
    }

    /// Whether it has this one of our trusted apps.
    pub fn has_app(&self, name: &str) -> bool {
        self.apps.contains(&name)
    }

    /// Whether its image gets a signed PCR policy.
    pub fn has_pcr_policy(&self) -> bool {
        self.has_pcr_policy && self.has_app("utpm")
    }

    /// What its firmware TPM is compatible with in the guest's tree, if it has one.
    pub fn firmware_tpm(&self) -> Option<&'static str> {
        self.has_app("ftpm").then_some("microsoft,ftpm")
    }

    /// For a board whose CPU has no Cryptographic Extension, even if its emulator does.
    pub fn without_crypto_instructions(mut self) -> Self {
        self.lacks_crypto_instructions = true;
        self
    }

    /// Whether an image with this guest holds it.
    pub fn serves(&self, kernel: &Kernel) -> bool {
        self.is_required || kernel.is_linux
    }

    /// Its part of an image for this guest. The ELF files go in `out`.
    pub fn build(
        &self,
        kernel: &Kernel,
        initramfs: Option<&[u8]>,
        signer: &Signer,
        out: &Path,
    ) -> Result<Built> {
        let keys = trust::trusted_keys(self.keys.as_deref(), signer)?;
        if self.allow_store_import && !self.is_emulated {
            eprintln!(
                "warning: trusted-os.allow-store-import lets root replace TAs' objects: remove it from the next image"
            );
        }
        if kernel.is_linux {
            guest::check_driver(kernel, initramfs);
        }
        let apps = APPS
            .iter()
            .filter(|app| self.apps.contains(app))
            .map(|app| {
                let directory = workspace::package_dir(&format!("ravelin-{app}"))?;
                TaSource::Crate(directory.join("Cargo.toml")).load(out)
            });
        let mut tas = apps
            .chain(self.built_in.iter().map(|source| source.load(out)))
            .collect::<Result<Vec<_>>>()?;
        // The owner's own build of that TA takes the place of ours.
        if self.has_pkcs11 && tas.iter().all(|ta| ta.uuid != ravelin_utpm::pkcs11::UUID) {
            tas.push(TaSource::File(pkcs11_ta::elf()?).load(out)?);
        }
        for (index, ta) in tas.iter().enumerate() {
            let is_new = tas[..index].iter().all(|other| other.uuid != ta.uuid);
            ensure!(
                is_new,
                "trusted-os.built-in and trusted-os.apps have the TA {} twice",
                ta.uuid
            );
        }
        let keys: Vec<_> = keys
            .iter()
            .map(|key| (exponent(key), key.n().to_bytes_be()))
            .collect();
        let items = (keys
            .iter()
            .map(|(exponent, modulus)| Item::Key { exponent, modulus }))
        .chain(tas.iter().map(|ta| Item::Ta {
            uuid: &ta.uuid.0,
            elf: &ta.elf,
        }))
        .chain([Item::StoreEpoch(self.store_epoch)])
        .chain(
            self.allow_storage_rollback
                .then_some(Item::AllowStorageRollback),
        )
        .chain((self.lacks_crypto_instructions).then_some(Item::NoCryptoInstructions))
        .chain(self.allow_store_import.then_some(Item::AllowStoreImport))
        .chain(self.is_emulated.then_some(Item::Emulated));

        let elf = build_kernel(out)?;
        let (_, mut binary) = elf.to_binary()?;
        binary.resize((elf.symbol("__bundle")? - payload::BASE).try_into()?, 0);
        let stacks = u64::from(self.header.threads) * STACK_SIZE;
        let loaded = binary.len() + tas.iter().map(|ta| ta.elf.len()).sum::<usize>();
        let heap_size = self
            .memory_size()
            .saturating_sub(loaded as u64 + stacks + RESERVE);
        write_bundle(
            items.chain([Item::Quota(self.quota.resolve(heap_size))]),
            &mut binary,
        );
        let needed = binary.len() as u64 + stacks + LEAST_HEAP;
        tees::pack(&self.header, &binary, needed)
    }
}

/// The trusted OS that an image with this guest holds, if any.
pub fn for_guest(
    os: Option<&TrustedOs>,
    kernel: &Kernel,
    uses_pkcs11: bool,
    is_emulated: bool,
) -> Result<Option<TrustedOs>> {
    let mut os = os.filter(|os| os.serves(kernel)).cloned();
    if uses_pkcs11 {
        let os = os.as_mut().context(
            "--pkcs11 needs the trusted OS, and this image has none: see `enabled` in docs/guides/tee.md",
        )?;
        os.has_pkcs11 = true;
    }
    Ok(os.map(|os| TrustedOs { is_emulated, ..os }))
}

/// The `rsa` crate allows none that is longer.
fn exponent(key: &RsaPublicKey) -> [u8; 8] {
    let bytes = key.e().to_bytes_be();
    bytes
        .iter()
        .fold(0, |number: u64, &byte| number << 8 | u64::from(byte))
        .to_be_bytes()
}

/// What Linux's driver binds to.
pub const COMPATIBLE: &str = "linaro,optee-tz";

/// The node by which Linux finds a TEE that speaks OP-TEE's ABI.
pub fn device_tree_node() -> Change {
    Change::new(Change::ADD_FIRMWARE, 0, 0, COMPATIBLE)
}

fn firmware() -> Firmware {
    Firmware::new(PACKAGE, AARCH64).feature("firmware")
}

/// Compiles the trusted OS itself.
pub fn build_kernel(out: &Path) -> Result<Elf> {
    firmware()
        .bin("tee")
        .link_arg(format!("--defsym=BASE={:#x}", payload::BASE))
        .linker_script(workspace::package_dir(PACKAGE)?.join("tee.ld"))
        .link_arg("-Tdefmt.x")
        .link_file(aws_lc::for_kernel()?)
        .build(out.join(ELF_FILE))
}

/// Lints it, and every TA in the workspace.
pub fn lint() -> Result<()> {
    firmware().clippy()?;
    ta::ta_firmware(&workspace::package_dir("ravelin-tee-probe")?.join("Cargo.toml"))?.clippy()?;
    for directory in std::fs::read_dir(workspace::root()?.join("uberapps/ta"))? {
        ta::ta_firmware(&directory?.path().join("Cargo.toml"))?.clippy()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests;
