//! What the TA and its clients both know of TPM 2.0's messages.

use alloc::vec::Vec;

use ravelin_ta::Uuid;

use crate::{BOOT_PCRS, Events};

/// The most bytes in a command, and in a response.
pub const LARGEST_MESSAGE: usize = 4096;
/// The name, as text, of the TA that Linux's `tpm_ftpm_tee` driver calls.
pub const FIRMWARE_TPM_NAME: &str = "bc50d971-d4c9-42c4-82cb-343fb7f37896";
/// That TA's name.
pub const FIRMWARE_TPM: Uuid = Uuid::from_text(FIRMWARE_TPM_NAME);
/// The property of the HiKey's `/firmware/optee` that holds the image's signed PCR policy.
pub const POLICY_PROPERTY: &str = "ravelin,pcr-policy";
/// The field that we add to systemd's JSON of that policy: the PEM of the key to enrol with.
pub const POLICY_KEY_FIELD: &str = "ravelin-key-1";

/// `TPM2_Startup(TPM_SU_CLEAR)`.
pub const STARTUP: [u8; 12] = [0x80, 1, 0, 0, 0, 12, 0, 0, 1, 0x44, 0, 0];
/// `TPM2_Shutdown(TPM_SU_CLEAR)`.
pub const SHUTDOWN: [u8; 12] = [0x80, 1, 0, 0, 0, 12, 0, 0, 1, 0x45, 0, 0];

/// Some of the `TPM_CC` and `TPM_RC` constants, by those names.
#[expect(missing_docs)]
pub mod code {
    pub const HIERARCHY_CONTROL: u32 = 0x121;
    pub const HIERARCHY_CHANGE_AUTH: u32 = 0x129;
    pub const PCR_EVENT: u32 = 0x13c;
    pub const PCR_RESET: u32 = 0x13d;
    pub const SEQUENCE_COMPLETE: u32 = 0x13e;
    pub const SELF_TEST: u32 = 0x143;
    pub const STARTUP: u32 = 0x144;
    pub const SHUTDOWN: u32 = 0x145;
    pub const NV_READ: u32 = 0x14e;
    pub const SEQUENCE_UPDATE: u32 = 0x15c;
    pub const GET_CAPABILITY: u32 = 0x17a;
    pub const GET_RANDOM: u32 = 0x17b;
    pub const GET_TEST_RESULT: u32 = 0x17c;
    pub const PCR_READ: u32 = 0x17e;
    pub const PCR_EXTEND: u32 = 0x182;
    pub const EVENT_SEQUENCE_COMPLETE: u32 = 0x185;
    pub const HASH_SEQUENCE_START: u32 = 0x186;

    pub const SUCCESS: u32 = 0;
    pub const FAILURE: u32 = 0x101;
    pub const RETRY: u32 = 0x922;
    pub const NV_UNAVAILABLE: u32 = 0x923;
}

fn word(message: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*message.get(offset..)?.first_chunk()?))
}

/// A command's code, or a response's.
pub fn code_of(message: &[u8]) -> Option<u32> {
    word(message, 6)
}

/// The response that has nothing but this code.
pub fn response(code: u32) -> [u8; 10] {
    let [a, b, c, d] = code.to_be_bytes();
    [0x80, 1, 0, 0, 0, 10, a, b, c, d]
}

/// Whether a command could read or change what the TPM stores. The others are all that Linux sends
/// by itself, so the TPM can appear before there is any storage.
pub fn needs_storage(command: &[u8]) -> bool {
    const ALGORITHMS: u32 = 0;
    const COMMANDS: u32 = 2;
    const PCRS: u32 = 5;
    const PROPERTIES: u32 = 6;
    const FIRST_VARIABLE_PROPERTY: u32 = 0x200;
    use code::*;
    match code_of(command) {
        // A PCR has no password, and starting any other session does need storage.
        Some(PCR_READ | PCR_EXTEND | PCR_EVENT | PCR_RESET) => false,
        Some(STARTUP | SHUTDOWN | SELF_TEST | GET_TEST_RESULT | GET_RANDOM) => false,
        Some(GET_CAPABILITY) => match [10, 14].map(|offset| word(command, offset)) {
            _ if !command.starts_with(&[0x80, 1]) => true,
            [Some(ALGORITHMS | COMMANDS | PCRS), ..] => false,
            [Some(PROPERTIES), Some(..FIRST_VARIABLE_PROPERTY)] => false,
            _ => true,
        },
        _ => true,
    }
}

/// One of our event logs, in the crypto-agile format of the TCG's PC Client firmware profile.
pub fn event_log(log: &[u8]) -> Vec<u8> {
    const POST_CODE: u32 = 1;
    const NO_ACTION: u32 = 3;
    const COMPACT_HASH: u32 = 12;
    const SHA256: [u8; 2] = [0x0b, 0];
    /// Readers take a POST code of this size for an address and a length.
    const BLOB_SIZE: usize = 16;
    const ONE: [u8; 4] = 1_u32.to_le_bytes();

    let mut out = Vec::new();
    let mut add = |pcr: usize, kind: u32, digests: &[&[u8]], data: &[u8]| {
        out.extend([pcr as u32, kind].map(u32::to_le_bytes).as_flattened());
        out.extend(digests.concat());
        out.extend((data.len() as u32).to_le_bytes());
        out.extend(data);
    };
    // A client platform, version 2.0, 64-bit numbers, one bank, and nothing of a vendor's.
    let platform = [0, 0, 0, 0, 0, 2, 0, 2];
    let format: [&[u8]; _] = [b"Spec ID Event03\0", &platform, &ONE, &SHA256, &[32, 0, 0]];
    add(0, NO_ACTION, &[&[0; 20]], &format.concat());
    for event in Events(log) {
        let mut name = event.name().as_bytes().to_vec();
        name.extend((name.len() == BLOB_SIZE).then_some(0));
        let kind = match event.pcr() {
            ..BOOT_PCRS => POST_CODE,
            _ => COMPACT_HASH,
        };
        add(event.pcr(), kind, &[&ONE, &SHA256, event.digest()], &name);
    }
    out
}
