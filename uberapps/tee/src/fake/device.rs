//! A kernel on the fake machine, and the calls that Linux's driver makes to it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::LazyLock;

use ravelin_abi::trusted_os::{Item, write_bundle};
use ravelin_optee_abi::message::{self, Header, Parameter};
use ravelin_optee_abi::{Error, Result, Uuid, smc, ta};
use zerocopy::IntoBytes;

use super::linux::{MESSAGES, PAGE_LIST, RAM};
use super::machine::{Call, FakeMachine, World, with};
use super::samples;
use super::script::{Script, Step};
use crate::descriptor::PAGE;
use crate::kernel::{Config, Kernel, Thread, Usage};

/// A built-in TA that has an instance for each session.
pub const PLAIN: Uuid = Uuid([1; 16]);
/// A built-in TA with one instance, which takes one session at a time.
pub const SINGLE_SESSION: Uuid = Uuid([2; 16]);
/// A built-in TA with one instance for all of its sessions.
pub const MULTI_SESSION: Uuid = Uuid([3; 16]);
/// The same, but its instance outlives them.
pub const KEPT: Uuid = Uuid([4; 16]);

const THREADS: usize = 3;
/// Each thread's part of the page of messages.
const MESSAGE_SIZE: u64 = 0x400;

static BUNDLE: LazyLock<&[u8]> = LazyLock::new(|| bundle(&[]));

fn bundle(settings: &[Item]) -> &'static [u8] {
    const SHARED: u32 = ta::SINGLE_INSTANCE | ta::MULTI_SESSION;
    let tas = [
        (PLAIN, 0),
        (SINGLE_SESSION, ta::SINGLE_INSTANCE),
        (MULTI_SESSION, SHARED),
        (KEPT, SHARED | ta::INSTANCE_KEEP_ALIVE),
    ]
    .map(|(uuid, flags)| (uuid.0, samples::ta(uuid, flags)));
    let key = Item::Key {
        exponent: &samples::EXPONENT,
        modulus: &samples::modulus(),
    };
    let tas = tas.iter().map(|(uuid, elf)| Item::Ta { uuid, elf });
    let mut bundle = Vec::new();
    write_bundle(
        tas.chain([key]).chain(settings.iter().copied()),
        &mut bundle,
    );
    bundle.leak()
}

/// A running trusted OS. Its clones are the same one, and a thread of the host has one at a time.
#[derive(Clone)]
pub struct Device(Rc<State>);

struct State {
    bundle: &'static [u8],
    kernel: Kernel<FakeMachine>,
    threads: [Thread<FakeMachine>; THREADS],
    /// The pages of each registered buffer, and where it starts in the first.
    registered: RefCell<BTreeMap<u64, (Vec<u64>, u64)>>,
}

impl Device {
    /// Starts a new [`World`], and a kernel in it that trusts the key of [`samples`].
    pub fn boot() -> Self {
        Self::boot_bundle(&BUNDLE)
    }

    /// The same, with more items in the image's bundle.
    pub fn boot_with(settings: &[Item]) -> Self {
        Self::boot_bundle(bundle(settings))
    }

    fn boot_bundle(bundle: &'static [u8]) -> Self {
        drop(with(std::mem::take));
        Self::start(bundle, false)
    }

    /// Starts the kernel again, as the hypervisor does, in the same world.
    pub fn restart(self) -> Self {
        let bundle = self.0.bundle;
        drop(Rc::into_inner(self.0).expect("the device has clones"));
        with(|World { linux, .. }| {
            linux.descriptors.clear();
            linux.allocations = 0;
        });
        Self::start(bundle, true)
    }

    fn start(bundle: &'static [u8], was_restarted: bool) -> Self {
        let kernel = Kernel::new(Config::new(THREADS as u32, RAM, was_restarted, bundle));
        Self(Rc::new(State {
            bundle,
            threads: std::array::from_fn(|_| kernel.thread()),
            kernel,
            registered: RefCell::default(),
        }))
    }

    /// What the kernel holds.
    pub fn usage(&self) -> Usage {
        self.0.kernel.usage()
    }

    /// Panics if the kernel holds anything but the store's file.
    pub fn assert_idle(&self) {
        assert_eq!(self.usage(), Usage::default());
        with(|World { linux, mmu, .. }| {
            assert_eq!(mmu.pages_in_use(), 0, "pages have leaked");
            if !linux.has_misled {
                assert_eq!(linux.allocations, 0, "Linux's buffers have leaked");
                assert!(linux.descriptors.len() <= 1, "descriptors have leaked");
            }
        });
    }

    /// Makes a call with any registers. Linux answers RPCs at `rpc_area`, which may not be where
    /// the kernel puts them.
    pub fn call(&self, registers: [u64; 8], rpc_area: u64) -> [u32; 4] {
        with(|world| world.linux.has_misled = true);
        self.call_naming(registers, rpc_area, None)
    }

    fn call_naming(
        &self,
        registers: [u64; 8],
        rpc_area: u64,
        pages: Option<BTreeSet<u64>>,
    ) -> [u32; 4] {
        let (thread, outer_area) = with(|world| {
            world.calls.push(Call::new(pages));
            world.linux.written.clear();
            let outer_area = std::mem::replace(&mut world.linux.rpc_area, rpc_area);
            (world.calls.len() - 1, outer_area)
        });
        let results = self.0.kernel.serve(&self.0.threads[thread], &registers);
        let unused_scripts = with(|world| {
            world.calls.pop();
            world.linux.rpc_area = outer_area;
            world
                .calls
                .is_empty()
                .then(|| std::mem::take(&mut world.scripts))
        });
        drop(unused_scripts);
        results
    }

    /// Sends a message, updates `parameters`, and returns the answer's header. Temporary memory
    /// must be contiguous, except in a registration.
    pub fn send(&self, command: u32, session: u32, parameters: &mut [Parameter]) -> Header {
        let header = Header {
            command,
            session,
            ..Header::default()
        };
        self.send_header(header, parameters)
    }

    /// Invokes a command of one of the kernel's own services.
    pub fn invoke_service(
        &self,
        session: u32,
        function: u32,
        parameters: &mut [Parameter],
    ) -> Result {
        let header = Header {
            command: message::CMD_INVOKE_COMMAND,
            function,
            session,
            ..Header::default()
        };
        Error::check(self.send_header(header, parameters).result)
    }

    fn send_header(&self, mut header: Header, parameters: &mut [Parameter]) -> Header {
        header.count = parameters.len() as u32;
        let bytes = [header.as_bytes(), parameters.as_bytes()].concat();
        let thread = with(|world| world.calls.len() as u64);
        let address = MESSAGES + MESSAGE_SIZE * thread;
        with(|world| world.linux.put(address, &bytes));
        // Odd sessions are served as for a kernel before Linux 5.19, which leaves no room for RPCs.
        let function = [smc::CALL_WITH_RPC_ARG, smc::CALL_WITH_ARG][header.session as usize % 2];
        let registers = [function.into(), 0, address, 0, 0, 0, 0, 0];
        let pages = parameters.iter().flat_map(|it| self.pages_of(it)).collect();
        let [status, ..] = self.call_naming(registers, address + bytes.len() as u64, Some(pages));
        assert_eq!(status, smc::RETURN_OK);
        with(|World { linux, .. }| {
            for (index, parameter) in (1..).zip(parameters) {
                *parameter = linux.get(address + index * size_of::<Parameter>() as u64);
            }
            linux.get(address)
        })
    }

    /// The pages that a parameter entitles a TA to.
    fn pages_of(&self, &Parameter { attribute, a, b, c }: &Parameter) -> Vec<u64> {
        let touched = |start: u64| {
            let end = start.saturating_add(b.min(1 << 32));
            start / PAGE as u64..end.div_ceil(PAGE as u64)
        };
        match (attribute, self.0.registered.borrow().get(&c)) {
            (message::TMEM_INPUT..=message::TMEM_INOUT, _) => {
                touched(a).map(|page| page * PAGE as u64).collect()
            }
            (message::RMEM_INPUT..=message::RMEM_INOUT, Some((pages, start))) => {
                let indexes = touched(start.saturating_add(a));
                indexes
                    .map_while(|it| pages.get(it as usize).copied())
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Opens a session as a public client, and returns its id.
    pub fn open(&self, uuid: Uuid) -> Result<u32> {
        self.open_as(uuid, ta::LOGIN_PUBLIC, Uuid::NIL)
    }

    /// Opens a session as this client.
    pub fn open_as(&self, uuid: Uuid, login: u32, client: Uuid) -> Result<u32> {
        let mut parameters = [uuid, client].map(|uuid| {
            let [a, b]: [u64; 2] = zerocopy::transmute!(uuid.0);
            Parameter::new(message::META | message::VALUE_INPUT, a, b, login.into())
        });
        let answer = self.send(message::CMD_OPEN_SESSION, 0, &mut parameters);
        Error::check(answer.result).map(|()| answer.session)
    }

    /// Invokes a command, for which the TA takes these steps. Scripts that are already queued are
    /// for the TAs that it calls.
    pub fn invoke(
        &self,
        session: u32,
        parameters: &mut [Parameter],
        steps: impl IntoIterator<Item = Step>,
    ) -> Result {
        let script = Script {
            function: ta::INVOKE_COMMAND,
            steps: Vec::from_iter(steps),
        };
        with(|world| world.scripts.push_front(script));
        Error::check(
            self.send(message::CMD_INVOKE_COMMAND, session, parameters)
                .result,
        )
    }

    /// Closes a session.
    pub fn close(&self, session: u32) -> Result {
        Error::check(
            self.send(message::CMD_CLOSE_SESSION, session, &mut [])
                .result,
        )
    }

    /// Cancels a session's call.
    pub fn cancel(&self, session: u32) -> Result {
        Error::check(self.send(message::CMD_CANCEL, session, &mut []).result)
    }

    /// Registers a buffer of `size` bytes, from `start` in the first of `pages`.
    pub fn register(&self, cookie: u64, pages: &[u64], start: u64, size: u64) -> Result {
        with(|world| world.linux.put(PAGE_LIST, pages.as_bytes()));
        let attribute = message::TMEM_OUTPUT | message::NONCONTIG;
        let mut list = [Parameter::new(attribute, PAGE_LIST + start, size, cookie)];
        Error::check(self.send(message::CMD_REGISTER_SHM, 0, &mut list).result)?;
        let mut registered = self.0.registered.borrow_mut();
        registered.insert(cookie, (pages.to_vec(), start));
        Ok(())
    }

    /// Takes back a registered buffer.
    pub fn unregister(&self, cookie: u64) -> Result {
        self.0.registered.borrow_mut().remove(&cookie);
        let mut buffer = [Parameter::new(message::RMEM_INPUT, 0, 0, cookie)];
        Error::check(
            self.send(message::CMD_UNREGISTER_SHM, 0, &mut buffer)
                .result,
        )
    }
}
