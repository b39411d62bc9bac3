//! The system service: memory, libraries, the TA's own key and the supplicant's plugins.

use ravelin_abi::trusted_os::{BOOT_MANIFEST, MAX_MANIFEST_SIZE, SLOT_STATE};
use ravelin_optee_abi::message::{Parameter, RMEM_INOUT, VALUE_INOUT};
use ravelin_optee_abi::ta::{
    self, MEMREF_INPUT, MEMREF_OUTPUT, NONE, Parameters, VALUE_INPUT, VALUE_OUTPUT,
};
use ravelin_optee_abi::{Error, Result, Uuid, rpc, system as command};
use zerocopy::IntoBytes;

use super::call::Call;
use crate::descriptor::{self, PAGE};
use crate::kernel::device_key;
use crate::kernel::rpc::{Channel, input, join};
use crate::kernel::store::{StorageKind, VersionCheck};
use crate::kernel::user::{self, Buffer};
use crate::machine::{Machine, Pages};

const MAX_CONTEXT_SIZE: usize = 1024;
const MAX_SYMBOL_SIZE: usize = 1024;
const MAX_PLUGIN_MESSAGE_SIZE: usize = 16 << 20;

fn split(address: u64) -> [u64; 2] {
    [address >> 32, address & 0xffff_ffff]
}

fn uuid<M: Machine>([address, size]: [u64; 2]) -> Result<Uuid> {
    if size != size_of::<Uuid>() as u64 {
        return Err(Error::BAD_PARAMETERS);
    }
    user::get::<M, _>(address).map(Uuid::from_native)
}

impl<M: Machine> Call<'_, M> {
    #[inline(never)]
    pub(super) fn serve_system(&mut self, command: u32, parameters: &mut Parameters) -> Result {
        let kinds = parameters.kinds();
        let [first, second, third, fourth] = &mut parameters.values;
        let (context, program) = (self.context, &mut self.ta.program);
        match (command, kinds) {
            (command::ADD_RNG_ENTROPY, [MEMREF_INPUT, NONE, NONE, NONE]) => {
                Buffer(first[0], first[1])
                    .visit::<M>(|_, chunk| context.services.random.add_entropy(chunk))
            }
            (command::DERIVE_TA_UNIQUE_KEY, [MEMREF_INPUT, MEMREF_OUTPUT, NONE, NONE]) => {
                self.derive_key(Buffer(first[0], first[1]), Buffer(second[0], second[1]))
            }
            (command::MAP_ZI, [VALUE_INPUT, ta::VALUE_INOUT, VALUE_INPUT, NONE]) => {
                let flags = match (first[1] as u32, *second) {
                    (0, [0, 0]) => 0,
                    (command::MAP_FLAG_SHAREABLE, [0, 0]) => descriptor::SHARED,
                    _ => return Err(Error::BAD_PARAMETERS),
                };
                *second = split(program.space.allocate_data(first[0], true, flags)?);
                Ok(())
            }
            (command::UNMAP, [VALUE_INPUT, VALUE_INPUT, NONE, NONE]) => program
                .space
                .free_anonymous(join(second[0], second[1]), u64::from(first[0] as u32)),
            (command::DLOPEN, [MEMREF_INPUT, VALUE_INPUT, NONE, NONE]) => {
                match uuid::<M>(*first)? {
                    Uuid::NIL => Ok(()),
                    library => program.add(context, library),
                }
            }
            (command::DLSYM, [MEMREF_INPUT, MEMREF_INPUT, VALUE_OUTPUT, NONE]) => {
                let library = Some(uuid::<M>(*first)?).filter(|&library| library != Uuid::NIL);
                let name = Buffer(second[0], second[1]).to_vec::<M>(MAX_SYMBOL_SIZE)?;
                let name = name.strip_suffix(b"\0").unwrap_or(&name);
                *third = split(program.find(library, name).ok_or(Error::ITEM_NOT_FOUND)?);
                Ok(())
            }
            (
                command::SUPP_PLUGIN_INVOKE,
                [MEMREF_INPUT, VALUE_INPUT, ta::MEMREF_INOUT, VALUE_OUTPUT],
            ) => call_plugin(
                &context.thread.rpc,
                uuid::<M>(*first)?,
                *second,
                Buffer(third[0], third[1]),
                &mut fourth[0],
            ),
            (command::BOOT_MANIFEST, [NONE, MEMREF_OUTPUT, NONE, NONE]) => {
                boot_manifest::<M>(second)
            }
            (command::FIRST_INSTANCE, _) => self.claim_first_instance(),
            (command::SLOT_STATE, [NONE, MEMREF_OUTPUT, NONE, NONE]) if second[1] == 1 => {
                // A board with no slots does not know the call.
                let state = M::hypercall(SLOT_STATE, &mut []).unwrap_or(0);
                user::write::<M>(second[0], &[state as u8])
            }
            (command::STORAGE_KIND, [NONE, VALUE_OUTPUT, NONE, NONE]) => {
                let kind = match context.services.storage.kind() {
                    StorageKind::None(_) => command::STORAGE_NONE,
                    StorageKind::PerBoot => command::STORAGE_PER_BOOT,
                    StorageKind::Anchored => command::STORAGE_ANCHORED,
                };
                *second = [kind, 0];
                Ok(())
            }
            (command::ADD_RNG_ENTROPY..=command::UNMAP | command::DLOPEN | command::DLSYM, _)
            | (command::SUPP_PLUGIN_INVOKE | command::BOOT_MANIFEST | command::STORAGE_KIND, _) => {
                Err(Error::BAD_PARAMETERS)
            }
            _ => Err(Error::NOT_IMPLEMENTED),
        }
    }

    /// Lets a TA learn that Linux has made it start again, by ending it or the whole TEE.
    fn claim_first_instance(&self) -> Result {
        M::check_headroom()?;
        let services = self.context.services;
        let is_first =
            !services.config.was_restarted && services.first_instances.lock().insert(self.ta.uuid);
        is_first.then_some(()).ok_or(Error::BAD_STATE)
    }

    fn derive_key(&mut self, context: Buffer, into: Buffer) -> Result {
        if !(16..=32).contains(&into.1) {
            return Err(Error::BAD_PARAMETERS);
        }
        let secure =
            ta::MEMORY_ACCESS_WRITE | ta::MEMORY_ACCESS_ANY_OWNER | ta::MEMORY_ACCESS_SECURE;
        self.ta
            .program
            .space
            .check(secure, into.0, into.1)
            .or(Err(Error::SECURITY))?;
        self.ta
            .program
            .require(self.context, VersionCheck::Recorded)?;
        // An older TEE runs files under reserved names too, but gives them only the second label.
        let label: &[u8] = if self.ta.uuid.is_reserved() {
            b"app"
        } else {
            b"ta"
        };
        let key = device_key::derive::<M>(
            label,
            &[&self.ta.uuid.0, &context.to_vec::<M>(MAX_CONTEXT_SIZE)?],
        )?;
        user::write::<M>(into.0, &key[..into.1 as usize])
    }
}

fn boot_manifest<M: Machine>([address, length]: &mut [u64; 2]) -> Result {
    let mut pages = M::allocate_pages(MAX_MANIFEST_SIZE.div_ceil(PAGE))?;
    let manifest = pages.words_mut().as_mut_bytes();
    let size = M::hypercall(BOOT_MANIFEST, manifest).or(Err(Error::NO_DATA))?;
    if core::mem::replace(length, size) < size {
        return Err(Error::SHORT_BUFFER);
    }
    user::write::<M>(
        *address,
        manifest.get(..size as usize).ok_or(Error::NO_DATA)?,
    )
}

fn call_plugin<M: Machine>(
    channel: &Channel<M>,
    plugin: Uuid,
    [command, subcommand]: [u64; 2],
    data: Buffer,
    answer_length: &mut u64,
) -> Result {
    let mut bytes = data.to_vec::<M>(MAX_PLUGIN_MESSAGE_SIZE)?;
    let [a, b, c, d] = <[u32; 4]>::map(zerocopy::transmute!(plugin.0), u64::from);
    channel.with_transfer(bytes.len(), |transfer| {
        channel.ram.scatter(&transfer.memory, 0, &bytes)?;
        let mut parameters = [
            input(rpc::SUPP_PLUGIN_INVOKE, a, b),
            input(c, d, command),
            Parameter::new(VALUE_INOUT, subcommand, 0, 0),
            transfer.parameter(RMEM_INOUT, bytes.len()),
        ];
        let result = channel.request(rpc::CMD_SUPP_PLUGIN, &mut parameters);
        *answer_length = u64::from(parameters[2].b as u32);
        if *answer_length != 0 {
            channel.ram.gather(&transfer.memory, 0, &mut bytes)?;
            user::write::<M>(data.0, &bytes)?;
        }
        result
    })
}
