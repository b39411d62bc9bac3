//! Requests to Linux. Everything that comes back is untrusted.

use core::cell::{Cell, RefCell};

use ravelin_optee_abi::message::{self, Header, Parameter};
use ravelin_optee_abi::{Error, Result, rpc, smc};
use zerocopy::IntoBytes;

use super::guest::{PageList, Ram};
use super::read_ahead::Window;
use crate::descriptor::PAGE;
use crate::machine::Machine;

/// The most parameters in a request.
pub const PARAMETERS: usize = 4;
/// The size of a request that has them all.
pub const MAILBOX_SIZE: usize = size_of::<Header>() + PARAMETERS * size_of::<Parameter>();

/// Where a thread writes its requests.
#[derive(Clone, Copy, Default)]
pub enum Mailbox {
    #[default]
    Missing,
    /// Linux left room after the call's message.
    Given(u64),
    /// Kernels before 5.19 leave none, so the kernel asked for this one.
    Allocated { address: u64, cookie: [u32; 2] },
}

/// A buffer that the supplicant sees. It keeps a dead supplicant's device open and locks the next
/// one out, so it is never held while a TA runs.
pub struct Transfer {
    pub memory: PageList,
    cookie: u64,
}

impl Transfer {
    /// Its first `size` bytes, as a parameter.
    pub fn parameter(&self, attribute: u64, size: usize) -> Parameter {
        Parameter::new(attribute, 0, size as u64, self.cookie)
    }
}

pub fn join(high: u64, low: u64) -> u64 {
    high << 32 | low & 0xffff_ffff
}

pub const fn input(a: u64, b: u64, c: u64) -> Parameter {
    Parameter::new(message::VALUE_INPUT, a, b, c)
}

pub const OUTPUT: Parameter = Parameter::new(message::VALUE_OUTPUT, 0, 0, 0);

/// A thread's way to make requests, and what it has from Linux until the end of the call.
pub struct Channel<M> {
    pub ram: Ram<M>,
    pub mailbox: Cell<Mailbox>,
    transfer: Cell<Option<Transfer>>,
    reuses_transfer: Cell<bool>,
    pub read_ahead: RefCell<Option<Window>>,
}

impl<M: Machine> Channel<M> {
    pub fn new(ram: Ram<M>) -> Self {
        Self {
            ram,
            mailbox: Cell::default(),
            transfer: Cell::default(),
            reuses_transfer: Cell::default(),
            read_ahead: RefCell::default(),
        }
    }

    /// Exchanges all that the two channels hold.
    pub fn swap(&self, other: &Self) {
        self.mailbox.swap(&other.mailbox);
        self.transfer.swap(&other.transfer);
        self.reuses_transfer.swap(&other.reuses_transfer);
        self.read_ahead.swap(&other.read_ahead);
    }

    /// Sends a request, and replaces `parameters` with the answer's.
    pub fn request(&self, command: u32, parameters: &mut [Parameter]) -> Result {
        let (address, cookie) = self.open_mailbox()?;
        let body = address.saturating_add(size_of::<Header>() as u64);
        let result = Error::GENERIC.code();
        let mut header = Header {
            command,
            result,
            count: parameters.len() as u32,
            ..Header::default()
        };
        self.ram.write(address, header.as_bytes())?;
        self.ram.write(body, parameters.as_bytes())?;
        M::suspend(smc::RETURN_RPC_CMD, cookie);
        self.ram.read(address, header.as_mut_bytes())?;
        self.ram.read(body, parameters.as_mut_bytes())?;
        defmt::trace!("RPC {=u32}: result {=u32:#x}", command, header.result);
        Error::check(header.result)
    }

    fn open_mailbox(&self) -> Result<(u64, [u32; 2])> {
        match self.mailbox.get() {
            Mailbox::Given(address) => Ok((address, [0; 2])),
            Mailbox::Allocated { address, cookie } => Ok((address, cookie)),
            Mailbox::Missing => {
                let x = M::suspend(smc::RETURN_RPC_ALLOC, [MAILBOX_SIZE as u32, 0]);
                let (address, cookie) = (join(x[1], x[2]), [x[4] as u32, x[5] as u32]);
                if address == 0 {
                    return Err(Error::OUT_OF_MEMORY);
                }
                self.mailbox.set(Mailbox::Allocated { address, cookie });
                Ok((address, cookie))
            }
        }
    }

    /// Runs `work` with a buffer of at least `size` bytes.
    pub fn with_transfer<R>(
        &self,
        size: usize,
        work: impl FnOnce(&Transfer) -> Result<R>,
    ) -> Result<R> {
        let transfer = match self.transfer.take() {
            Some(transfer) if transfer.memory.size >= size => transfer,
            old => {
                old.inspect(|old| self.free_transfer(old.cookie));
                self.allocate_transfer(size.max(PAGE))?
            }
        };
        let result = work(&transfer);
        if self.reuses_transfer.get() {
            self.transfer.set(Some(transfer));
        } else {
            self.free_transfer(transfer.cookie);
        }
        result
    }

    /// Runs `work`, whose requests all use one buffer.
    pub fn reusing_transfer<R>(&self, work: impl FnOnce() -> R) -> R {
        self.reuses_transfer.set(true);
        let result = work();
        self.reuses_transfer.set(false);
        if let Some(transfer) = self.transfer.take() {
            self.free_transfer(transfer.cookie);
        }
        result
    }

    fn allocate_transfer(&self, size: usize) -> Result<Transfer> {
        let mut parameters = [input(rpc::SHM_TYPE_APPL, size as u64, 8)];
        self.request(rpc::CMD_SHM_ALLOC, &mut parameters)?;
        let [granted] = parameters;
        let memory = self.ram.page_list(&Parameter {
            b: granted.b.min(size as u64),
            ..granted
        });
        let memory = memory.inspect_err(|_| self.free_transfer(granted.c))?;
        Ok(Transfer {
            memory,
            cookie: granted.c,
        })
    }

    fn free_transfer(&self, cookie: u64) {
        let _ = self.request(
            rpc::CMD_SHM_FREE,
            &mut [input(rpc::SHM_TYPE_APPL, cookie, 0)],
        );
    }

    /// Gives back what the call borrowed from Linux.
    pub fn end_requests(&self) {
        self.read_ahead.take();
        if let Mailbox::Allocated { cookie, .. } = self.mailbox.take() {
            M::suspend(smc::RETURN_RPC_FREE, cookie);
        }
    }

    /// Sleeps in Linux, which may wake the thread early or late.
    pub fn sleep(&self, milliseconds: u64) {
        self.request_or_yield(rpc::CMD_SUSPEND, input(milliseconds, 0, 0));
    }

    /// For a request that its caller repeats: if Linux refuses it, Linux at least gets the core.
    pub fn request_or_yield(&self, command: u32, parameter: Parameter) {
        if self.request(command, &mut [parameter]).is_err() {
            M::yield_now();
        }
    }
}
