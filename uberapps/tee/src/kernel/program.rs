//! Loading and linking a TA and its shared libraries.

use alloc::borrow::Cow;
use alloc::vec::Vec;
use core::ops::Range;

use ravelin_optee_abi::ta::{Head, INSTANCE_KEEP_CRASHED};
use ravelin_optee_abi::{Error, Result, Uuid};
use zerocopy::{FromBytes, IntoBytes};

use super::context::Context;
use super::lease::{Lease, Registration, Versioned};
use super::runtime::{self, Constructors, ModuleInfo};
use super::space::Space;
use super::store::VersionCheck;
use super::ta_file;
use crate::descriptor::{self, PAGE};
use crate::elf::{Elf, Place, Symbols, THREAD_CONTROL_BLOCK_SIZE, Width};
use crate::machine::Machine;

/// The TA and its libraries: as many as fit one page of [`ModuleInfo`].
const MAX_MODULES: usize = PAGE / runtime::RECORD_SIZE;
/// A UUID's text and its terminator, rounded up.
const NAME_SIZE: usize = 40;

/// The version of a module or of one of its subkeys, and what is known of newer ones.
struct Version<M: Machine> {
    name: Versioned,
    number: u32,
    check: VersionCheck,
    /// Whether the check may date from a time when there seemed to be no store.
    is_provisional: bool,
    /// `None` for a built-in module, which nothing supersedes.
    _registration: Option<Registration<M>>,
}

struct Module<M: Machine> {
    uuid: Uuid,
    /// Those of its subkeys, and then its own.
    versions: Vec<Version<M>>,
    place: Place,
    width: Width,
    thread_local_size: u64,
    info: ModuleInfo,
    constructors: Constructors,
    exception_index: [u64; 2],
    symbols: Vec<u8>,
    names: Vec<u8>,
}

impl<M: Machine> Module<M> {
    fn find(&self, name: &[u8]) -> Option<(Place, u64)> {
        let symbols = Symbols {
            table: &self.symbols,
            names: &self.names,
            width: self.width,
        };
        Some((self.place, symbols.find(name)?))
    }
}

/// A module that is in memory, but not yet linked or mapped.
struct Unlinked {
    file: Cow<'static, [u8]>,
    elf: Range<usize>,
    place: Place,
}

pub struct Program<M: Machine> {
    pub space: Space<M>,
    pub entry: u64,
    pub width: Width,
    pub lease: Lease,
    /// The TA itself is first.
    modules: Vec<Module<M>>,
    /// The address of the array of [`ModuleInfo`] or of [`Constructors`].
    directory: u64,
    /// Where [`runtime::DESCRIPTOR_FUNCTION`] is, once a module has thread-local variables.
    descriptor_function: u64,
}

/// Logs why a file is refused, and gives `error`.
fn refusal<M: Machine>(uuid: Uuid, error: Error) -> impl Fn(&'static str) -> Error {
    move |reason| {
        log!("refused TA {uuid}: {reason}");
        error
    }
}

/// A TA may rely on a flag for its safety, so one that would have no effect is refused.
fn check_flags<M: Machine>(uuid: Uuid, flags: u32) -> Result {
    /// Those of OP-TEE 4.7.
    const KNOWN: u32 = (INSTANCE_KEEP_CRASHED << 1) - 1;
    let unknown = flags & !KNOWN;
    if unknown != 0 {
        log!("refused TA {uuid}: the TEE lacks TA_FLAGS {unknown:#x}: clear them");
        return Err(Error::BAD_FORMAT);
    }
    Ok(())
}

impl<M: Machine> Program<M> {
    pub fn load(context: Context<M>, uuid: Uuid) -> Result<(Self, Head)> {
        let services = context.services;
        let mut space = Space::new(
            &services.asids,
            &services.random,
            &services.accounts.of(uuid),
        )?;
        let directory = space.allocate_data(PAGE as u64, false, 0)?;
        let mut program = Self {
            space,
            entry: 0,
            width: Width::default(),
            lease: Lease::default(),
            modules: Vec::new(),
            directory,
            descriptor_function: 0,
        };
        program.add(context, uuid)?;
        let address = program.find(Some(uuid), b"ta_head");
        let address = address.unwrap_or(program.base());
        let head = Head::read_from_prefix(program.space.memory(address))
            .ok()
            .map(|(head, _)| head);
        let head = head
            .filter(|head| Uuid::from_native(head.uuid) == uuid && head.legacy_entry == u64::MAX);
        let head = head.ok_or("its header names another TA, or is from before OP-TEE 3.6");
        let head = head.map_err(refusal::<M>(uuid, Error::BAD_FORMAT))?;
        check_flags::<M>(uuid, head.flags)?;
        Ok((program, head))
    }

    fn base(&self) -> u64 {
        self.modules[0].info.base
    }

    /// Loads a module and all that it needs, or nothing. They join whatever secrets the TA holds, so
    /// their versions must be checked as far as its own is.
    pub fn add(&mut self, context: Context<M>, uuid: Uuid) -> Result {
        let (known, check) = (self.modules.len(), self.weakest_check());
        let mut result = self.add_with_libraries(context, uuid);
        if result.is_ok() && self.weakest_check() < check {
            log!("refused library {uuid}: the store cannot check or record its version");
            result = Err(Error::ACCESS_DENIED);
        }
        if result.is_err() {
            self.modules
                .drain(known..)
                .for_each(|module| self.space.free(module.info.base));
        }
        self.publish_directory(known);
        result
    }

    /// The address of a symbol, in the module `uuid` or else in the first that has it.
    pub fn find(&self, uuid: Option<Uuid>, name: &[u8]) -> Option<u64> {
        let (place, value) = find(&self.modules, uuid, name)?;
        Some(place.base.wrapping_add(value))
    }

    /// The module that holds an address, and the address as in its ELF file.
    pub fn locate(&self, address: u64) -> Option<(Uuid, u64)> {
        let module = self.module_at(address)?;
        Some((module.uuid, address - module.info.base))
    }

    /// Where that module's [`Elf::exception_index`] is.
    pub fn exception_index(&self, address: u64) -> Option<Range<u64>> {
        let module = self.module_at(address)?;
        let [offset, size] = module.exception_index;
        let start = module.info.base.checked_add(offset)?;
        Some(start..start.checked_add(size)?)
    }

    fn module_at(&self, address: u64) -> Option<&Module<M>> {
        // A module's name lies just after its own memory.
        let holds = |it: &&Module<M>| (it.info.base..it.info.name).contains(&address);
        self.modules.iter().find(holds)
    }

    /// How far the least checked module is.
    fn weakest_check(&self) -> VersionCheck {
        let versions = self.modules.iter().flat_map(|module| &module.versions);
        let checks = versions.map(|version| version.check);
        checks.min().unwrap_or(VersionCheck::Unchecked)
    }

    /// Fails unless the versions of all its code are checked this far, asking the store again if
    /// need be.
    pub fn require(&mut self, context: Context<M>, needed: VersionCheck) -> Result {
        for version in self.modules.iter_mut().flat_map(|it| &mut it.versions) {
            if version.check < needed {
                let Some(check) = context.services.storage.admit_version(
                    context.thread,
                    version.name,
                    version.number,
                )?
                else {
                    self.lease.revoke();
                    return Err(Error::STORAGE_NOT_AVAILABLE);
                };
                version.check = check;
            }
            if version.check < needed {
                return Err(Error::STORAGE_NO_SPACE);
            }
        }
        Ok(())
    }

    /// Like [`Self::require`], but checks against the store that the TA is about to use. With no
    /// record across boots, Linux can hide the store while an old version loads, and bring it back.
    pub fn require_for_storage(&mut self, context: Context<M>, needed: VersionCheck) -> Result {
        for version in self.modules.iter_mut().flat_map(|it| &mut it.versions) {
            if version.is_provisional {
                context.services.storage.with(context.thread, |_| Ok(()))?;
                (version.check, version.is_provisional) = (VersionCheck::Unchecked, false);
            }
        }
        self.require(context, needed)
    }

    /// For both ends of a session between TAs, each of which will trust the other's name.
    pub fn require_for_peer(&mut self, context: Context<M>) -> Result {
        self.require(context, VersionCheck::Recorded)
            .or(Err(Error::ACCESS_DENIED))
    }

    fn add_with_libraries(&mut self, context: Context<M>, uuid: Uuid) -> Result {
        let (mut wanted, mut unlinked) = (alloc::vec![uuid], Vec::new());
        for index in 0.. {
            let Some(&uuid) = wanted.get(index) else {
                break;
            };
            if self.modules.iter().all(|module| module.uuid != uuid) {
                unlinked.push(self.place(context, uuid, &mut wanted)?);
            }
        }
        unlinked.iter().try_for_each(|module| {
            self.link(module)
                .map_err(refusal::<M>(uuid, Error::BAD_FORMAT))
        })
    }

    /// Copies a module into the address space, and adds the libraries that it names to `wanted`.
    fn place(
        &mut self,
        context: Context<M>,
        uuid: Uuid,
        wanted: &mut Vec<Uuid>,
    ) -> Result<Unlinked> {
        let malformed = refusal::<M>(uuid, Error::BAD_FORMAT);
        let (file, range, versions) = fetch(context, uuid, &self.lease)?;
        let elf = Elf::parse(&file[range.clone()]).map_err(&malformed)?;
        if !self.modules.is_empty() && elf.width != self.width {
            return Err(malformed("a 32-bit and a 64-bit file cannot be linked"));
        }
        if elf.width == Width::Bits32 && !M::has_aarch32() {
            return Err(malformed(
                "this processor runs no 32-bit code: build it for AArch64",
            ));
        }
        let too_many = || malformed("it needs more than 63 libraries");
        if self.modules.len() == MAX_MODULES {
            return Err(too_many());
        }
        for name in elf.needed() {
            let name = name
                .get(..36)
                .and_then(|name| Uuid::parse(str::from_utf8(name).ok()?));
            let name = name.ok_or_else(|| malformed("it needs a library that no UUID names"))?;
            if !wanted.contains(&name) {
                if wanted.len() == MAX_MODULES {
                    return Err(too_many());
                }
                wanted.push(name);
            }
        }
        let (symbols, names) = (
            try_copy::<M>(elf.symbols.table)?,
            try_copy::<M>(elf.symbols.names)?,
        );
        if elf.thread_local_size != 0 && self.descriptor_function == 0 {
            self.descriptor_function = self.add_code(runtime::DESCRIPTOR_FUNCTION.as_bytes())?;
        }
        let size = elf
            .memory_size
            .saturating_add(description_size(elf.segments));
        let base = self.space.allocate(size, false);
        let base = base.inspect_err(|_| log!("TA {uuid} does not fit: raise the TEE's memory"))?;
        defmt::debug!(
            "loaded {}, version {=u32}, at {=u64:#x}",
            defmt::Display2Format(&uuid),
            versions.last().map_or(0, |version| version.number),
            base,
        );

        let (memory, description) = self
            .space
            .memory(base)
            .split_at_mut(elf.memory_size as usize);
        for load in elf.loads() {
            memory[load.address as usize..][..load.bytes.len()].copy_from_slice(load.bytes);
        }
        let (text, segments) = (alloc::format!("{uuid}"), elf.segments);
        // By convention the main program has an empty name.
        if self.modules.is_empty() {
            (self.entry, self.width) = (base.wrapping_add(elf.entry), elf.width);
        } else {
            description[..text.len()].copy_from_slice(text.as_bytes());
        }
        description[NAME_SIZE..][..segments.len()].copy_from_slice(segments);
        let number = self.modules.len() as u64 + 1;
        let info = ModuleInfo {
            base,
            name: base + elf.memory_size,
            segments: base + elf.memory_size + NAME_SIZE as u64,
            segment_count: elf.segment_count,
            number: if elf.thread_local_size == 0 {
                0
            } else {
                number
            },
        };
        let thread_local_sizes = self.modules.iter().map(|module| module.thread_local_size);
        let place = Place {
            base,
            number,
            thread_offset: thread_local_sizes.fold(THREAD_CONTROL_BLOCK_SIZE, u64::wrapping_add),
            descriptor_function: self.descriptor_function,
        };
        self.modules.push(Module {
            uuid,
            versions,
            place,
            width: elf.width,
            thread_local_size: elf.thread_local_size,
            info,
            constructors: Constructors(elf.function_arrays()),
            exception_index: elf.exception_index(),
            symbols,
            names,
        });
        Ok(Unlinked {
            file,
            elf: range,
            place,
        })
    }

    fn add_code(&mut self, code: &[u8]) -> Result<u64> {
        let address = self.space.allocate(code.len() as u64, false)?;
        let memory = &mut self.space.memory(address)[..code.len()];
        memory.copy_from_slice(code);
        M::publish_code(memory);
        self.space
            .map(address, 0..code.len() as u64, descriptor::CODE);
        Ok(address)
    }

    fn link(&mut self, module: &Unlinked) -> core::result::Result<(), &'static str> {
        const CONSTANT: u64 = descriptor::DATA | descriptor::READ_ONLY;
        let (elf, base) = (
            Elf::parse(&module.file[module.elf.clone()])?,
            module.place.base,
        );
        let memory = &mut self.space.memory(base)[..elf.memory_size as usize];
        elf.relocate(memory, module.place, |name| find(&self.modules, None, name))?;
        for load in elf.loads() {
            let rights = if load.is_executable {
                M::publish_code(
                    &self.space.memory(base)[load.address as usize..][..load.size as usize],
                );
                descriptor::CODE
            } else if load.is_writable {
                descriptor::DATA
            } else {
                CONSTANT
            };
            self.space
                .map(base, load.address..load.address + load.size, rights);
        }
        let description = elf.memory_size..elf.memory_size + description_size(elf.segments);
        self.space.map(base, description, CONSTANT);
        Ok(())
    }

    /// Lists the modules for the TA's runtime, which may have marked those before `first`.
    fn publish_directory(&mut self, first: usize) {
        let current = self.find(None, runtime::MODULES_SYMBOL);
        let Some(address) = current.or_else(|| self.find(None, runtime::CONSTRUCTORS_SYMBOL))
        else {
            return;
        };
        let directory = self.space.memory(self.directory);
        for (index, module) in self.modules.iter().enumerate() {
            let record = match current {
                Some(_) => module.info.record(self.width),
                None if index < first => continue,
                None => module.constructors.record(self.width, module.info.base),
            };
            directory[index * record.len()..][..record.len()].copy_from_slice(&record);
        }
        let list = runtime::list(self.width, self.modules.len(), self.directory);
        let _ = list[..].write_to_prefix(self.space.memory(address));
    }
}

fn try_copy<M: Machine>(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = M::try_vec(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

fn find(modules: &[Module<impl Machine>], uuid: Option<Uuid>, name: &[u8]) -> Option<(Place, u64)> {
    let mut modules = modules
        .iter()
        .filter(|module| uuid.is_none_or(|uuid| uuid == module.uuid));
    modules.find_map(|module| module.find(name))
}

/// A module's name and program headers lie after its own memory.
fn description_size(segments: &[u8]) -> u64 {
    (NAME_SIZE + segments.len()) as u64
}

/// A trusted file, the place of the ELF file in it, and its versions.
type Fetched<M> = (Cow<'static, [u8]>, Range<usize>, Vec<Version<M>>);

fn fetch<M: Machine>(context: Context<M>, uuid: Uuid, lease: &Lease) -> Result<Fetched<M>> {
    let services = context.services;
    if let Some(&elf) = services.config.built_in.get(&uuid) {
        let version = Version {
            name: Versioned::File(uuid),
            number: 0,
            check: VersionCheck::Recorded,
            is_provisional: false,
            _registration: None,
        };
        return Ok((elf.into(), 0..elf.len(), alloc::vec![version]));
    }
    // In an image that lacks one of our apps, a file must not take its name, and so its secrets.
    if uuid.is_reserved() {
        return Err(Error::ITEM_NOT_FOUND);
    }
    let file = ta_file::fetch(context, uuid)?;
    let signed = services
        .config
        .keys
        .verify(&file, uuid)
        .map_err(refusal::<M>(uuid, Error::SECURITY))?;
    let range = file.len() - signed.elf.len()..file.len();
    // Subkeys come first, so that a revoked one cannot raise the version of a TA.
    let mut is_vouched_for = true;
    let versions = (signed.subkeys())
        .map(|subkey| (Versioned::Subkey(subkey.fields.uuid), subkey.fields.version))
        .chain([(Versioned::File(uuid), signed.subject.version)])
        .map(|(name, number)| {
            let version = admit(context, lease, (name, number), is_vouched_for)?;
            is_vouched_for = version.check != VersionCheck::Unchecked;
            Ok(version)
        })
        .collect::<Result<_>>()?;
    Ok((file.into(), range, versions))
}

/// The version is recorded only if it `is_vouched_for` by subkeys that are known not to be revoked.
fn admit<M: Machine>(
    Context { services, thread }: Context<M>,
    lease: &Lease,
    (name, number): (Versioned, u32),
    is_vouched_for: bool,
) -> Result<Version<M>> {
    let registration = services
        .versions
        .register(lease, name, number)
        .map_err(|newest| {
            log!("refused {name}: version {number} is older than {newest}, which has run");
            Error::ACCESS_CONFLICT
        })?;
    let check = is_vouched_for.then(|| services.storage.admit_version(thread, name, number));
    let check = (check.and_then(Result::ok)).unwrap_or(Some(VersionCheck::Unchecked));
    Ok(Version {
        name,
        number,
        check: check.ok_or(Error::ACCESS_CONFLICT)?,
        is_provisional: true,
        _registration: Some(registration),
    })
}
