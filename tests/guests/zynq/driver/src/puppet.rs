//! The other end of puppet.c.

use ravelin_tz_sdk::abi::Call;
use ravelin_tz_sdk::{Capability, Error, GrantId, Rights};

use crate::named;

const ORDER_MARK: u32 = 0x0dde_0000;

pub const ONE: Puppet = Puppet("one");
pub const TWO: Puppet = Puppet("two");
pub const ALPHA: Puppet = Puppet("alpha");
pub const BETA: Puppet = Puppet("beta");
/// A task that is never restarted.
pub const FRAIL: Puppet = Puppet("frail");

#[derive(Clone, Copy)]
pub enum Order {
    Peek = 64,
    Poke,
    Jump,
    SwapFpu,
    Spin,
    SpinMasked,
    Flood,
    Restarts,
    Granted,
    Page,
    LastResult,
    EventTag,
    MeasureShare,
    UseVault,
    HoldState,
    AwaitDevice,
    RaiseDevice,
    DeviceTime,
    OverflowStack,
    SendFrom,
    ReceiveInto,
    RunUndefined,
    Divide,
}

#[derive(Clone, Copy)]
pub struct Puppet(pub &'static str);

fn encode(order: u32, arguments: &[u32], name: &str) -> [u8; 40] {
    let mut bytes = [0; 40];
    let (words, _) = bytes.as_chunks_mut();
    for (word, value) in words
        .iter_mut()
        .zip([ORDER_MARK | order].iter().chain(arguments))
    {
        *word = value.to_le_bytes();
    }
    bytes[16..][..name.len()].copy_from_slice(name.as_bytes());
    bytes
}

impl Puppet {
    pub fn port(self) -> Capability {
        named(self.0)
    }

    /// Returns the status, if it is not an error, and the value.
    pub fn request(self, order: u32, arguments: &[u32], name: &str) -> Result<(i32, u32), Error> {
        let mut answer = [[0; 4]; 2];
        let request = encode(order, arguments, name);
        self.port()
            .send_receive_donate(named("inbox"), &request, answer.as_flattened_mut())?;
        let (status, value) = (i32::from_le_bytes(answer[0]), u32::from_le_bytes(answer[1]));
        Error::from_code(status).map_or(Ok((status, value)), Err)
    }

    pub fn order(self, order: Order, arguments: &[u32]) -> Result<u32, Error> {
        Ok(self.request(order as u32, arguments, "")?.1)
    }

    /// Has it make a call.
    pub fn call(self, call: Call, arguments: &[u32]) -> Result<u32, Error> {
        Ok(self.request(call as u32, arguments, "")?.1)
    }

    /// Gives an order or a call, and does not wait. [`Order::LastResult`] tells how it went.
    pub fn begin(self, order: u32, arguments: &[u32]) {
        self.port().send(&encode(order, arguments, "")).unwrap();
    }

    /// Its handle for a name.
    #[track_caller]
    pub fn handle(self, name: &str) -> u32 {
        self.request(Call::LookUp as u32, &[], name).unwrap().1
    }

    /// Grants it a capability, and returns its handle for that.
    #[track_caller]
    pub fn give(self, capability: Capability, rights: Rights) -> (u32, GrantId) {
        let grant = self.port().grant(capability, rights, &[]).unwrap();
        (self.order(Order::Granted, &[]).unwrap(), grant)
    }

    /// Has it grant one of its own to `other`, and returns the other's handle.
    #[track_caller]
    pub fn pass(self, handle: u32, rights: Rights, other: Self) -> u32 {
        self.call(Call::Grant, &[self.handle(other.0), handle, rights.0])
            .unwrap();
        other.order(Order::Granted, &[]).unwrap()
    }

    /// Expects an order to kill it, and the kernel to restart it.
    #[track_caller]
    pub fn dies_of(self, order: Order, arguments: &[u32]) {
        let restarts = self.order(Order::Restarts, &[]).unwrap();
        assert_eq!(self.order(order, arguments), Err(Error::PeerFailed));
        assert_eq!(self.order(Order::Restarts, &[]), Ok(restarts + 1));
    }
}
