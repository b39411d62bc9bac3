//! Makes a TA's script from a fuzzer's bytes. Most arguments are of the kind that the call expects.

use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::syscall::*;
use ravelin_optee_abi::{Uuid, system, ta};
use ravelin_tee::fake::Arg::{Buffer, Code, Data, Long, Value, Word};
use ravelin_tee::fake::samples::DATA_SIZE;
use ravelin_tee::fake::{Arg, KEPT, MULTI_SESSION, PLAIN, SINGLE_SESSION, Script, Step};

use self::Kind::*;
use super::common::{FILE, KEPT_FILE, number};
use crate::input::Input;

pub const TAS: &[Uuid] = &[PLAIN, KEPT, MULTI_SESSION, SINGLE_SESSION, FILE, KEPT_FILE];

// Offsets in the TA's data. The first four hold its latest handle of each kind.
const OBJECT: u64 = 0;
const OPERATION: u64 = 8;
const LISTING: u64 = 16;
const PEER: u64 = 24;
/// The address of the memory that it last mapped.
const MAPPED: u64 = 32;
const LENGTH: u64 = 40;
const NAME: u64 = 0x40;
const RECORD: u64 = 0x100;
const BYTES: u64 = 0x200;

/// What a system call takes.
#[derive(Clone, Copy)]
enum Kind {
    /// A handle, which is usually the one at this offset.
    Handle(u64),
    /// Where to put a new handle.
    NewHandle(u64),
    Address,
    /// An address and a size.
    Bytes,
    /// The address of a buffer, and that of its size.
    Output,
    /// The address and size of an object's name.
    Name,
    /// The address and length of an array of attributes.
    Attributes,
    /// The address of a TA's UUID.
    Peer,
    /// The address of the parameters for another TA.
    Parameters,
    /// Usually one of these.
    Usually(&'static [u32]),
    /// Always one of these, since another could rightly take minutes.
    OneOf(&'static [u32]),
}

const STORE: Kind = Usually(&[STORAGE_PRIVATE]);
const SMALL: Kind = Usually(&[0, 1, 2, 3, 16]);
const TIMEOUT: Kind = Usually(&[ta::TIMEOUT_INFINITE, 0, 20]);
const PROPERTIES: Kind = Usually(&[
    ta::PROPSET_TEE_IMPLEMENTATION,
    ta::PROPSET_CURRENT_CLIENT,
    ta::PROPSET_CURRENT_TA,
]);
const ALL_ACCESS: u32 = ACCESS_READ | ACCESS_WRITE | ACCESS_WRITE_META;
const SHARING: u32 = ACCESS_READ | ACCESS_WRITE | SHARE_READ | SHARE_WRITE;
const KEY_SIZE: Kind = Usually(&[256, 128, 192]);
const KEY_TYPE: Kind = OneOf(&[
    TYPE_AES,
    TYPE_HMAC_SHA256,
    TYPE_DES3,
    TYPE_SM4,
    TYPE_GENERIC_SECRET,
    TYPE_DATA,
    TYPE_HKDF_IKM,
    TYPE_ED25519_KEYPAIR,
    TYPE_X25519_KEYPAIR,
]);
const ALGORITHM: Kind = Usually(&[
    SHA256,
    AES_GCM,
    AES_CTR,
    AES_CBC_NOPAD,
    AES_CTS,
    AES_CCM,
    DES3_CBC_NOPAD,
    SM4_CTR,
    SHAKE128,
    AES_CMAC,
    HMAC_SHA256,
    DES3_CBC_MAC_PKCS5,
    HKDF,
    ED25519,
    X25519,
]);
const ATTRIBUTES: &[u32] = &[
    ATTR_SECRET_VALUE,
    ATTR_HKDF_IKM,
    ATTR_KDF_KEY_SIZE,
    ATTR_ED25519_PUBLIC_VALUE,
    ATTR_X25519_PUBLIC_VALUE,
    ATTR_X25519_PRIVATE_VALUE,
];
const ON_OBJECT: Kind = Handle(OBJECT);
const ON_OPERATION: Kind = Handle(OPERATION);

#[rustfmt::skip]
const CALLS: &[(u64, &[Kind])] = &[
    (RETURN, &[SMALL]),
    (LOG, &[Bytes]),
    (GET_PROPERTY, &[PROPERTIES, SMALL, Output, Output, Address]),
    (GET_PROPERTY_NAME_TO_INDEX, &[PROPERTIES, Bytes, Address]),
    (OPEN_TA_SESSION, &[Peer, TIMEOUT, Parameters, NewHandle(PEER), Address]),
    (CLOSE_TA_SESSION, &[Handle(PEER)]),
    (INVOKE_TA_COMMAND, &[Handle(PEER), TIMEOUT, SMALL, Parameters, Address]),
    (CHECK_ACCESS_RIGHTS, &[Usually(&[1, 2, 5, 7]), Bytes]),
    (GET_CANCELLATION_FLAG, &[Address]),
    (UNMASK_CANCELLATION, &[Address]),
    (MASK_CANCELLATION, &[Address]),
    (WAIT, &[OneOf(&[0, 10, 150])]),
    (GET_TIME, &[SMALL, Address]),
    (SET_TA_TIME, &[Address]),
    (CRYP_STATE_ALLOC, &[ALGORITHM, Usually(&[5, 0, 1, 2, 3, 4, 6]), ON_OBJECT, SMALL, NewHandle(OPERATION)]),
    (CRYP_STATE_COPY, &[ON_OPERATION, ON_OPERATION]),
    (CRYP_STATE_FREE, &[ON_OPERATION]),
    (HASH_INIT, &[ON_OPERATION]),
    (HASH_UPDATE, &[ON_OPERATION, Bytes]),
    (HASH_FINAL, &[ON_OPERATION, Bytes, Output]),
    (CIPHER_INIT, &[ON_OPERATION, Bytes]),
    (CIPHER_UPDATE, &[ON_OPERATION, Bytes, Output]),
    (CIPHER_FINAL, &[ON_OPERATION, Bytes, Output]),
    (CRYP_OBJ_GET_INFO, &[ON_OBJECT, Address]),
    (CRYP_OBJ_RESTRICT_USAGE, &[ON_OBJECT, SMALL]),
    (CRYP_OBJ_GET_ATTR, &[ON_OBJECT, Usually(ATTRIBUTES), Output]),
    (CRYP_OBJ_ALLOC, &[KEY_TYPE, KEY_SIZE, NewHandle(OBJECT)]),
    (CRYP_OBJ_CLOSE, &[ON_OBJECT]),
    (CRYP_OBJ_RESET, &[ON_OBJECT]),
    (CRYP_OBJ_POPULATE, &[ON_OBJECT, Attributes]),
    (CRYP_OBJ_COPY, &[ON_OBJECT, ON_OBJECT]),
    (CRYP_OBJ_GENERATE_KEY, &[ON_OBJECT, KEY_SIZE, Attributes]),
    (CRYP_DERIVE_KEY, &[ON_OPERATION, Attributes, ON_OBJECT]),
    (CRYP_RANDOM_NUMBER_GENERATE, &[Bytes]),
    (AUTHENC_INIT, &[ON_OPERATION, Bytes, Usually(&[16, 12, 128]), SMALL, SMALL]),
    (AUTHENC_UPDATE_AAD, &[ON_OPERATION, Bytes]),
    (AUTHENC_UPDATE_PAYLOAD, &[ON_OPERATION, Bytes, Output]),
    (AUTHENC_ENC_FINAL, &[ON_OPERATION, Bytes, Output, Output]),
    (AUTHENC_DEC_FINAL, &[ON_OPERATION, Bytes, Output, Bytes]),
    (ASYMM_OPERATE, &[ON_OPERATION, Attributes, Bytes, Output]),
    (ASYMM_VERIFY, &[ON_OPERATION, Attributes, Bytes, Bytes]),
    (STORAGE_OBJ_OPEN, &[STORE, Name, Usually(&[ALL_ACCESS, SHARING, 0]), NewHandle(OBJECT)]),
    (STORAGE_OBJ_CREATE, &[STORE, Name, Usually(&[ALL_ACCESS | OVERWRITE, SHARING]), ON_OBJECT, Bytes, NewHandle(OBJECT)]),
    (STORAGE_OBJ_DEL, &[ON_OBJECT]),
    (STORAGE_OBJ_RENAME, &[ON_OBJECT, Name]),
    (STORAGE_ENUM_ALLOC, &[NewHandle(LISTING)]),
    (STORAGE_ENUM_FREE, &[Handle(LISTING)]),
    (STORAGE_ENUM_RESET, &[Handle(LISTING)]),
    (STORAGE_ENUM_START, &[Handle(LISTING), STORE]),
    (STORAGE_ENUM_NEXT, &[Handle(LISTING), Address, Output]),
    (STORAGE_OBJ_READ, &[ON_OBJECT, Bytes, Address]),
    (STORAGE_OBJ_WRITE, &[ON_OBJECT, Bytes]),
    (STORAGE_OBJ_TRUNC, &[ON_OBJECT, Usually(&[0, 100, 5000, u32::MAX])]),
    (STORAGE_OBJ_SEEK, &[ON_OBJECT, Usually(&[0, 2000, u32::MAX, u32::MAX / 2]), SMALL]),
    (PANIC, &[]),
    (CACHE_OPERATION, &[Bytes]),
];

/// The system service's commands, and the kinds of their parameters.
#[rustfmt::skip]
const SERVICES: &[(u32, [u8; 4])] = {
    use ta::*;
    &[
        (system::MAP_ZI, [VALUE_INPUT, VALUE_INOUT, VALUE_INPUT, NONE]),
        (system::UNMAP, [VALUE_INPUT, VALUE_INPUT, NONE, NONE]),
        (system::DLOPEN, [MEMREF_INPUT, VALUE_INPUT, NONE, NONE]),
        (system::DLSYM, [MEMREF_INPUT, MEMREF_INPUT, VALUE_OUTPUT, NONE]),
        (system::ADD_RNG_ENTROPY, [MEMREF_INPUT, NONE, NONE, NONE]),
        (system::DERIVE_TA_UNIQUE_KEY, [MEMREF_INPUT, MEMREF_OUTPUT, NONE, NONE]),
        (system::SUPP_PLUGIN_INVOKE, [MEMREF_INPUT, VALUE_INPUT, MEMREF_INOUT, VALUE_OUTPUT]),
        (system::BOOT_MANIFEST, [NONE, MEMREF_OUTPUT, NONE, NONE]),
        (system::SLOT_STATE, [NONE, MEMREF_OUTPUT, NONE, NONE]),
        (system::STORAGE_KIND, [NONE, VALUE_OUTPUT, NONE, NONE]),
        (system::FIRST_INSTANCE, [NONE; 4]),
    ]
};

/// Makes the step for what Linux does while a TA is stopped.
pub type Interruption<'a> = &'a dyn Fn(&mut Input) -> Step;

/// The script of one entry, and after it those of the TAs that it calls.
pub fn scripts(input: &mut Input, function: u64, interruption: Interruption) -> Vec<Script> {
    nested(input, function, interruption, 0)
}

fn nested(input: &mut Input, function: u64, interruption: Interruption, depth: u32) -> Vec<Script> {
    let (mut steps, mut callees) = (Vec::new(), Vec::new());
    for _ in 0..input.below(16 >> depth) {
        let (number, kinds) = match input.below(16) {
            0 => {
                steps.push(interruption(input));
                continue;
            }
            1 => {
                let length = input.pick(&[8, 16, 32]);
                steps.push(Step::Store(address(input), input.bytes(length).to_vec()));
                continue;
            }
            2 | 3 => {
                use_service(input, &mut steps);
                continue;
            }
            _ => input.pick(CALLS),
        };
        let arguments = kinds
            .iter()
            .flat_map(|&kind| arguments(input, kind, &mut steps));
        let call = Step::Syscall(number, Vec::from_iter(arguments));
        steps.push(call);
        let entry = match number {
            OPEN_TA_SESSION => ta::OPEN_SESSION,
            INVOKE_TA_COMMAND => ta::INVOKE_COMMAND,
            CLOSE_TA_SESSION => ta::CLOSE_SESSION,
            _ => continue,
        };
        // At depth 4 a script has no steps.
        callees.extend(nested(input, entry, interruption, depth + 1));
    }
    callees.insert(0, Script { function, steps });
    callees
}

fn address(input: &mut Input) -> Arg {
    match input.below(16) {
        ..8 => Data(BYTES),
        8 | 9 => Buffer(input.below(4) as usize, number(input, &[0, 4090])),
        10 | 11 => Long(MAPPED),
        12 => Data(DATA_SIZE - u64::from(input.byte())),
        13 => Arg::Parameter(input.below(4) as usize),
        14 => Code(0),
        _ => Value(number(input, &[0, 0x4000_0000, 0x7000_0000])),
    }
}

fn size(input: &mut Input) -> Arg {
    Value(number(input, &[16, 32, 0, 1, 12, 64, 1500, 4096]))
}

fn uuid(input: &mut Input, steps: &mut Vec<Step>) -> Arg {
    steps.push(Step::Store(Data(NAME), input.pick(TAS).to_native().into()));
    Data(NAME)
}

/// Adds the steps that prepare an argument, and returns its registers.
fn arguments(input: &mut Input, kind: Kind, steps: &mut Vec<Step>) -> Vec<Arg> {
    match kind {
        Handle(offset) if input.below(4) != 3 => vec![Word(offset)],
        Handle(_) => vec![Value(number(input, &[0, 1, 2, 3]))],
        NewHandle(offset) if !input.rarely() => vec![Data(offset)],
        Address | NewHandle(_) => vec![address(input)],
        Bytes => vec![address(input), size(input)],
        Output => {
            steps.push(Step::StoreLongs(Data(LENGTH), vec![size(input)]));
            let length = if input.rarely() {
                address(input)
            } else {
                Data(LENGTH)
            };
            vec![address(input), length]
        }
        Name if input.rarely() => vec![address(input), size(input)],
        Name => {
            steps.push(Step::Store(Data(NAME), vec![input.below(3) as u8]));
            vec![Data(NAME), Value(1)]
        }
        Attributes => {
            let count = input.below(3);
            let attribute = |_| {
                [
                    address(input),
                    size(input),
                    Value(input.mostly(ATTRIBUTES).into()),
                ]
            };
            let array = Vec::from_iter((0..count).flat_map(attribute));
            steps.push(Step::StoreLongs(Data(RECORD), array));
            vec![Data(RECORD), Value(input.mostly(&[count]).into())]
        }
        Peer => vec![uuid(input, steps)],
        Parameters => {
            let kinds = [(); 4].map(|()| input.mostly(&[0, 0, 0, 3, 7]) as u8);
            let mut record = vec![Value(ta::Parameters::pack(kinds))];
            for index in 0..kinds
                .iter()
                .rposition(|&kind| kind != 0)
                .map_or(0, |it| it + 1)
            {
                let places = [Long(MAPPED), Buffer(index, 0), address(input)];
                record.extend([input.pick(&places), size(input)]);
            }
            steps.push(Step::StoreLongs(Data(RECORD), record));
            vec![input.pick(&[Data(RECORD), Data(RECORD), Value(0), Code(0)])]
        }
        Usually(values) => vec![Value(input.mostly(values).into())],
        OneOf(values) => vec![Value(input.pick(values).into())],
    }
}

/// Opens a session with the system service, and invokes one command.
fn use_service(input: &mut Input, steps: &mut Vec<Step>) {
    let none = Value(0);
    steps.extend([
        Step::Store(Data(NAME), system::UUID.to_native().into()),
        Step::Syscall(OPEN_TA_SESSION, vec![Data(NAME), none, none, Data(LENGTH)]),
    ]);
    let (command, kinds) = input.pick(SERVICES);
    let mut values = [none; 8];
    match command {
        system::MAP_ZI | system::UNMAP => {
            values[0] = Value(number(input, &[4096, 8192, 1, 1 << 20]));
            values[1] = Value(input.mostly(&[system::MAP_FLAG_SHAREABLE, 0]).into());
            if command == system::UNMAP {
                let places = [Long(MAPPED), address(input)];
                values[3] = input.pick(&places);
            }
        }
        _ => {
            values[..2].copy_from_slice(&[uuid(input, steps), Value(input.mostly(&[16]).into())]);
            values[2..6].copy_from_slice(&[
                address(input),
                size(input),
                address(input),
                size(input),
            ]);
        }
    }
    let record = [&[Value(ta::Parameters::pack(kinds))], &values[..]].concat();
    let invoke = vec![Word(LENGTH), none, Value(command.into()), Data(RECORD)];
    steps.extend([
        Step::StoreLongs(Data(RECORD), record),
        Step::Syscall(INVOKE_TA_COMMAND, invoke),
    ]);
    if command == system::MAP_ZI {
        steps.push(Step::StoreLongs(Data(MAPPED), vec![Long(RECORD + 32)]));
    }
}
