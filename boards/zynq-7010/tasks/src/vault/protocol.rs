//! Requests and answers, as guests/vault.h sends and reads them.

use ravelin_secure_storage::{MAX_NAME_LENGTH, Owner};
use ravelin_tz_sdk::abi::MAX_NAME;
use ravelin_tz_sdk::{Capability, Error, MAX_MESSAGE};
use sha2::{Digest, Sha256};

const PUT: u8 = 1;
const GET: u8 = 2;
const REMOVE: u8 = 3;
const DONE: u8 = 0;

/// The longest value: a message with an operation, a length and an empty name.
pub(super) const MAX_VALUE: usize = MAX_MESSAGE - 2;

/// Why a request was not done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The client has no secret of that name.
    NotFound = 1,
    /// The request is malformed, or its name is too long.
    BadRequest = 2,
    /// There is no room.
    Full = 3,
    /// What is stored is damaged, or is another device's.
    Damaged = 4,
    /// The flash is missing, or did not do as it was told.
    FlashFailed = 5,
    /// The loader holds no device secret to encrypt with.
    NoDeviceSecret = 6,
    /// The vault's part of the flash holds other data.
    FlashInUse = 7,
    /// The client has written too much of late, and must wait.
    TooOften = 8,
}

/// What a client asks for. Each starts with a secret's name.
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    /// Keep this value, in place of any other.
    Put(&'a [u8], &'a [u8]),
    /// Answer with the value.
    Get(&'a [u8]),
    /// Forget the value.
    Remove(&'a [u8]),
}

impl<'a> Request<'a> {
    fn parse(message: &'a [u8]) -> Option<Self> {
        let ([operation, name_length], rest) = message.split_first_chunk()?;
        let (name, value) = rest.split_at_checked(usize::from(*name_length))?;
        match (*operation, value) {
            _ if name.len() > MAX_NAME_LENGTH => None,
            (PUT, _) => Some(Self::Put(name, value)),
            (GET, []) => Some(Self::Get(name)),
            (REMOVE, []) => Some(Self::Remove(name)),
            _ => None,
        }
    }
}

/// Answers the task's inbox for ever. `handle` returns how much of its buffer it filled.
pub fn serve(
    mut handle: impl FnMut(Owner, Request<'_>, &mut [u8]) -> Result<usize, Status>,
) -> Result<(), Error> {
    let inbox = Capability::look_up("inbox")?;
    let (mut request, mut answer) = ([0; MAX_MESSAGE], [0; MAX_MESSAGE]);
    let (mut reply, mut answer_length) = (None, 0);
    loop {
        let message = inbox.reply_receive(reply, &answer[..answer_length], &mut request)?;
        reply = message.reply;
        message.granted.map(Capability::close);
        let client = Sha256::digest(inbox.sender_name(message.sender, &mut [0; MAX_NAME])?);
        let owner = Owner(core::array::from_fn(|index| client[index]));
        let result = Request::parse(&request[..message.length])
            .ok_or(Status::BadRequest)
            .and_then(|request| handle(owner, request, &mut answer[1..]));
        answer[0] = result.err().map_or(DONE, |status| status as u8);
        answer_length = 1 + result.unwrap_or(0);
    }
}
