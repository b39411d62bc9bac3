//! A TA in memory, and all that the kernel holds for it but its sessions with other TAs.

use ravelin_optee_abi::object::{self, Info};
use ravelin_optee_abi::{Result, Uuid};
use ravelin_secure_storage::{Cursor, Owner};

use super::account::Charge;
use super::context::Context;
use super::handles::{Handles, Held};
use super::program::Program;
use super::sockets::Sockets;
use super::stream::Stream;
use crate::descriptor::PAGE;
use crate::key::Key;
use crate::machine::Machine;
use crate::operation;

pub struct Ta<M: Machine> {
    pub uuid: Uuid,
    pub flags: u32,
    pub program: Program<M>,
    pub objects: Handles<Object<M>>,
    pub operations: Handles<Operation>,
    /// Enumerators of persistent objects. Each is `None` until it is started.
    pub listings: Handles<Option<(Owner, Cursor)>>,
    pub sockets: Sockets,
    pub stack_top: u64,
    pub thread_pointer: u64,
    /// How many of its requests have been logged as unsupported.
    pub unsupported: u8,
}

impl<M: Machine> Ta<M> {
    pub fn load(context: Context<M>, uuid: Uuid) -> Result<Self> {
        let (mut program, head) = Program::load(context, uuid)?;
        let stack_size = u64::from(head.stack_size)
            .max(1)
            .next_multiple_of(PAGE as u64);
        let stack_top = program.space.allocate_data(stack_size, false, 0)? + stack_size;
        let account = program.space.account().clone();
        Ok(Self {
            uuid,
            flags: head.flags,
            program,
            objects: Handles::new(&account),
            operations: Handles::new(&account),
            listings: Handles::new(&account),
            sockets: Sockets::default(),
            stack_top,
            thread_pointer: 0,
            unsupported: 0,
        })
    }
}

/// A cryptographic operation.
pub struct Operation {
    pub state: operation::Operation,
    /// The handles of its key objects, or zeros. The TA fills them later, and they go with it.
    pub keys: [u64; 2],
    /// For an algorithm that holds its whole message: the length of that, and its charge.
    pub message: Option<(u64, Charge)>,
}

impl Operation {
    /// Charges for a message of this length, in place of the last.
    pub fn expect_message<M: Machine>(&mut self, length: u64) -> Result {
        if let Some((held, charge)) = &mut self.message {
            match length.checked_sub(*held) {
                Some(more) => charge.grow::<M>(more)?,
                None => charge.shrink(*held - length),
            }
            *held = length;
        }
        Ok(())
    }
}

impl Held for Operation {
    /// A cipher's key schedules.
    fn cost(&self) -> u64 {
        2 << 10
    }
}

impl<M: Machine> Held for Object<M> {
    /// All the parts of a key pair take less than a byte for each bit of its size.
    fn cost(&self) -> u64 {
        512 + u64::from(self.key.max_size)
    }
}

impl Held for Option<(Owner, Cursor)> {}

/// A key or some data, transient or persistent.
pub struct Object<M: Machine> {
    pub key: Key,
    /// `None` if it is transient.
    pub stream: Option<Stream<M>>,
}

impl<M: Machine> Object<M> {
    /// Its key, with any restriction made through another handle.
    pub fn key(&mut self) -> &Key {
        if let Some(stream) = &self.stream {
            self.key.usage = stream.usage();
        }
        &self.key
    }

    pub fn info(&mut self) -> Info {
        let key = self.key();
        let mut info = Info {
            kind: key.kind,
            size: key.size,
            max_size: key.max_size,
            usage: key.usage,
            handle_flags: if key.is_initialised() {
                object::HANDLE_FLAG_INITIALIZED
            } else {
                0
            },
            ..Info::default()
        };
        if let Some(stream) = &self.stream {
            stream.describe(&mut info);
        }
        info
    }
}
