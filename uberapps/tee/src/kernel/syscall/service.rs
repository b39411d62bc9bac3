//! The system service: memory, libraries, the TA's own key and the supplicant's plugins.

use ravelin_abi::trusted_os::{BOOT_MANIFEST, MAX_MANIFEST_SIZE, SLOT_STATE};
use ravelin_optee_abi::message::{Parameter, RMEM_INOUT, VALUE_INOUT};
use ravelin_optee_abi::ta::{
    self, MEMREF_INPUT, MEMREF_OUTPUT, NONE, Parameters, VALUE_INPUT, VALUE_OUTPUT,
};
use ravelin_optee_abi::{Error, Result, Uuid, rpc, system as command};

use super::Call;
use super::user::{self, Buffer};
use crate::heap::Pages;
use crate::record::{self, Kind};
use crate::rpc::{input, join};
use crate::space::entry;
use crate::store::Standing;
use crate::thread::Thread;
use crate::{hypervisor, random, system};

const LONGEST_CONTEXT: usize = 1024;
const LONGEST_SYMBOL: usize = 1024;
const LARGEST_PLUGIN_MESSAGE: usize = 16 << 20;

fn split(address: u64) -> [u64; 2] {
    [address >> 32, address & 0xffff_ffff]
}

fn uuid([address, size]: [u64; 2]) -> Result<Uuid> {
    if size != size_of::<Uuid>() as u64 {
        return Err(Error::BAD_PARAMETERS);
    }
    user::get(address).map(Uuid::from_native)
}

impl Call<'_> {
    #[inline(never)]
    pub(super) fn serve_system(&mut self, command: u32, parameters: &mut Parameters) -> Result {
        let kinds = parameters.kinds();
        let [first, second, third, fourth] = &mut parameters.values;
        let program = &mut self.ta.program;
        match (command, kinds) {
            (command::ADD_RNG_ENTROPY, [MEMREF_INPUT, NONE, NONE, NONE]) => {
                Buffer(first[0], first[1]).visit(|_, chunk| random::stir(chunk))
            }
            (command::DERIVE_TA_UNIQUE_KEY, [MEMREF_INPUT, MEMREF_OUTPUT, NONE, NONE]) => {
                self.derive_key(Buffer(first[0], first[1]), Buffer(second[0], second[1]))
            }
            (command::MAP_ZI, [VALUE_INPUT, ta::VALUE_INOUT, VALUE_INPUT, NONE]) => {
                let flags = match (first[1] as u32, *second) {
                    (0, [0, 0]) => 0,
                    (command::MAP_FLAG_SHAREABLE, [0, 0]) => entry::SHARED,
                    _ => return Err(Error::BAD_PARAMETERS),
                };
                *second = split(program.space.allocate_data(first[0], true, flags)?);
                Ok(())
            }
            (command::UNMAP, [VALUE_INPUT, VALUE_INPUT, NONE, NONE]) => program
                .space
                .free_anonymous(join(second[0], second[1]), u64::from(first[0] as u32)),
            (command::DLOPEN, [MEMREF_INPUT, VALUE_INPUT, NONE, NONE]) => match uuid(*first)? {
                Uuid::NIL => Ok(()),
                library => program.add(library),
            },
            (command::DLSYM, [MEMREF_INPUT, MEMREF_INPUT, VALUE_OUTPUT, NONE]) => {
                let library = Some(uuid(*first)?).filter(|&library| library != Uuid::NIL);
                let name = Buffer(second[0], second[1]).to_vec(LONGEST_SYMBOL)?;
                let name = name.strip_suffix(b"\0").unwrap_or(&name);
                *third = split(program.find(library, name).ok_or(Error::ITEM_NOT_FOUND)?);
                Ok(())
            }
            (
                command::SUPP_PLUGIN_INVOKE,
                [MEMREF_INPUT, VALUE_INPUT, ta::MEMREF_INOUT, VALUE_OUTPUT],
            ) => call_plugin(
                uuid(*first)?,
                *second,
                Buffer(third[0], third[1]),
                &mut fourth[0],
            ),
            (command::BOOT_MANIFEST, [NONE, MEMREF_OUTPUT, NONE, NONE]) => boot_manifest(second),
            (command::FIRST_INSTANCE, _) => system::claim_first_instance(self.ta.uuid),
            (command::SLOT_STATE, [NONE, MEMREF_OUTPUT, NONE, NONE]) if second[1] == 1 => {
                // A board with no slots does not know the call.
                let state = hypervisor::exchange(SLOT_STATE, &mut []).unwrap_or(0);
                user::write(second[0], &[state as u8])
            }
            (command::STORAGE_KIND, [NONE, VALUE_OUTPUT, NONE, NONE]) => {
                let kind = match record::kind() {
                    Kind::None(_) => command::STORAGE_NONE,
                    Kind::PerBoot => command::STORAGE_PER_BOOT,
                    Kind::Anchored => command::STORAGE_ANCHORED,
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
        self.ta.program.require(Standing::Recorded)?;
        // A TEE from before names were reserved gives no file a key under the first label.
        let label: &[u8] = if self.ta.uuid.is_reserved() {
            b"app"
        } else {
            b"ta"
        };
        let key = system::derive_key(label, &[&self.ta.uuid.0, &context.to_vec(LONGEST_CONTEXT)?])?;
        user::write(into.0, &key[..into.1 as usize])
    }
}

fn boot_manifest([address, length]: &mut [u64; 2]) -> Result {
    let mut manifest = Pages::new(MAX_MANIFEST_SIZE)?;
    let size = hypervisor::exchange(BOOT_MANIFEST, &mut manifest).or(Err(Error::NO_DATA))?;
    if core::mem::replace(length, size) < size {
        return Err(Error::SHORT_BUFFER);
    }
    user::write(
        *address,
        manifest.get(..size as usize).ok_or(Error::NO_DATA)?,
    )
}

fn call_plugin(
    plugin: Uuid,
    [command, subcommand]: [u64; 2],
    data: Buffer,
    answer_length: &mut u64,
) -> Result {
    let (thread, mut bytes) = (Thread::current(), data.to_vec(LARGEST_PLUGIN_MESSAGE)?);
    let [a, b, c, d] = <[u32; 4]>::map(zerocopy::transmute!(plugin.0), u64::from);
    thread.with_transfer(bytes.len(), |transfer| {
        transfer.memory.write(&bytes)?;
        let mut parameters = [
            input(rpc::SUPP_PLUGIN_INVOKE, a, b),
            input(c, d, command),
            Parameter::new(VALUE_INOUT, subcommand, 0, 0),
            transfer.parameter(RMEM_INOUT, bytes.len()),
        ];
        let result = thread.request(rpc::CMD_SUPP_PLUGIN, &mut parameters);
        *answer_length = u64::from(parameters[2].b as u32);
        if *answer_length != 0 {
            transfer.memory.read(&mut bytes)?;
            user::write(data.0, &bytes)?;
        }
        result
    })
}
