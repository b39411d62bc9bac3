//! The calls of Linux's `optee` driver.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;

use ravelin_optee_abi::message::{self, Header, Parameter};
use ravelin_optee_abi::ta::{self, Identity};
use ravelin_optee_abi::{Error, Result, Uuid, origin, smc};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::arguments::{Arguments, MemoryRef, Request};
use super::config::Config;
use super::context::{Context, Services};
use super::guest::{PageList, Ram};
use super::rpc::{self, Mailbox, join};
use super::session::{Session, Sessions};
use super::sleep_lock::WaitGraph;
use super::spin_lock::SpinLock;
use super::stateless::{Service, StatelessSessions};
use super::thread::Thread;
use super::{devices, inventory};
use crate::machine::Machine;

const OS_UUID: [u32; 4] = [0x7261_7665, 0x6c69_4e54, 0x8545_9d1c, 0x52b7_30e6];
/// The release of OP-TEE whose interfaces these are.
const OS_REVISION: [u32; 4] = [4, 5, 0, 0];
const CAPABILITIES: u32 =
    smc::SEC_CAP_DYNAMIC_SHM | smc::SEC_CAP_MEMREF_NULL | smc::SEC_CAP_RPC_ARG;

/// The trusted OS. All threads share one.
pub struct Kernel<M: Machine> {
    services: Services<M>,
    sessions: Sessions<M>,
    stateless: StatelessSessions,
    wait_graph: Arc<SpinLock<WaitGraph, M>>,
    /// The sessions that Linux has opened, by their ids. It can name no others.
    linux_sessions: SpinLock<BTreeMap<u32, Arc<Session<M>>>, M>,
    /// Linux's registered memory, by its cookie.
    registered: SpinLock<BTreeMap<u64, Arc<PageList>>, M>,
}

/// How many things of each kind the kernel holds. It is all zeros when nothing is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Sessions with TAs, whether Linux or a TA opened them.
    pub sessions: usize,
    /// Instances of TAs.
    pub instances: usize,
    /// Files from the supplicant, counted once for each instance that has loaded one.
    pub files: usize,
    /// Persistent objects that are open.
    pub open_objects: usize,
    /// Buffers that Linux has registered.
    pub registered_buffers: usize,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Message {
    header: Header,
    /// Opening a session takes two more than a TA sees.
    parameters: [Parameter; 6],
}

impl<M: Machine> Kernel<M> {
    /// A kernel with no sessions. It calls neither Linux nor the hypervisor yet.
    pub fn new(config: Config) -> Self {
        Self {
            services: Services::new(config),
            sessions: Sessions::new(),
            stateless: StatelessSessions::default(),
            wait_graph: Arc::default(),
            linux_sessions: SpinLock::default(),
            registered: SpinLock::default(),
        }
    }

    /// The state that one thread needs in order to serve calls.
    pub fn thread(&self) -> Thread<M> {
        let ram = Ram::new(self.services.config.guest_ram.clone());
        Thread::new(ram, self.wait_graph.clone())
    }

    /// Counts what the kernel holds, so that a test can look for leaks.
    pub fn usage(&self) -> Usage {
        Usage {
            sessions: self.sessions.count(),
            instances: self.services.asids.count(),
            files: self.services.versions.count(),
            open_objects: self.services.open_objects.count(),
            registered_buffers: self.registered.lock().len(),
        }
    }

    /// Serves the call in Linux's registers 0 to 7, and returns its registers 0 to 3.
    pub fn serve(&self, thread: &Thread<M>, call: &[u64; 8]) -> [u32; 4] {
        let status = match call[0] as u32 {
            smc::CALL_WITH_ARG | smc::CALL_WITH_RPC_ARG | smc::CALL_WITH_REGD_ARG => {
                let context = Context {
                    services: &self.services,
                    thread,
                };
                let served = self.serve_message(context, call);
                self.sessions.close_orphans(context);
                thread.rpc.end_requests();
                served
                    .inspect_err(|status| defmt::debug!("refused a message: status {=u32}", status))
                    .err()
                    .unwrap_or(smc::RETURN_OK)
            }
            smc::CALLS_UID => return smc::API_UID,
            smc::CALLS_REVISION => return smc::API_REVISION,
            smc::CALL_GET_OS_UUID => return OS_UUID,
            smc::CALL_GET_OS_REVISION => return OS_REVISION,
            smc::EXCHANGE_CAPABILITIES => {
                return [smc::RETURN_OK, CAPABILITIES, 0, rpc::PARAMETERS as u32];
            }
            // The hypervisor keeps one for calls such as this.
            smc::GET_THREAD_COUNT => {
                return [smc::RETURN_OK, self.services.config.threads - 1, 0, 0];
            }
            smc::ENABLE_SHM_CACHE => smc::RETURN_OK,
            smc::DISABLE_SHM_CACHE => smc::RETURN_ENOTAVAIL,
            _ => smc::RETURN_UNKNOWN_FUNCTION,
        };
        [status, 0, 0, 0]
    }

    fn serve_message(&self, context: Context<M>, call: &[u64; 8]) -> core::result::Result<(), u32> {
        let channel = &context.thread.rpc;
        let bad_address = |_| smc::RETURN_EBADADDR;
        let (function, named) = (call[0] as u32, join(call[1], call[2]));
        let (address, room) = if function == smc::CALL_WITH_REGD_ARG {
            let memory = self.registered(named).map_err(bad_address)?;
            memory
                .address_of(call[3] as u32 as usize)
                .map_err(bad_address)?
        } else {
            (named, usize::MAX)
        };
        let mut message = Message::new_zeroed();
        channel
            .ram
            .read(address, message.header.as_mut_bytes())
            .map_err(bad_address)?;
        let Message { header, parameters } = &mut message;
        let parameters = parameters
            .get_mut(..header.count as usize)
            .ok_or(smc::RETURN_EBADCMD)?;
        let size = size_of::<Header>() + size_of_val(parameters);
        if size + rpc::MAILBOX_SIZE > room {
            return Err(smc::RETURN_EBADADDR);
        }
        channel
            .ram
            .read(
                address + size_of::<Header>() as u64,
                parameters.as_mut_bytes(),
            )
            .map_err(bad_address)?;
        if function != smc::CALL_WITH_ARG {
            channel.mailbox.set(Mailbox::Given(address + size as u64));
        }

        header.origin = origin::TEE;
        header.result = Error::code_of(match header.command {
            message::CMD_INVOKE_COMMAND => self.invoke(context, header, parameters),
            message::CMD_OPEN_SESSION => self.open(context, header, parameters),
            message::CMD_CLOSE_SESSION => self.close(context, header.session),
            message::CMD_CANCEL => self.session(header.session).map(|session| session.cancel()),
            message::CMD_REGISTER_SHM => self.register(context, parameters),
            message::CMD_UNREGISTER_SHM => self.unregister(parameters),
            _ => return Err(smc::RETURN_EBADCMD),
        });
        defmt::trace!(
            "message {=u32} in session {=u32}: result {=u32:#x}, origin {=u32}",
            header.command,
            header.session,
            header.result,
            header.origin,
        );
        channel
            .ram
            .write(address, &message.as_bytes()[..size])
            .map_err(bad_address)
    }

    fn session(&self, id: u32) -> Result<Arc<Session<M>>> {
        self.linux_sessions
            .lock()
            .get(&id)
            .cloned()
            .ok_or(Error::BAD_PARAMETERS)
    }

    fn registered(&self, cookie: u64) -> Result<Arc<PageList>> {
        self.registered
            .lock()
            .get(&cookie)
            .cloned()
            .ok_or(Error::BAD_PARAMETERS)
    }

    fn open(
        &self,
        context: Context<M>,
        header: &mut Header,
        parameters: &mut [Parameter],
    ) -> Result {
        const META: u64 = message::META | message::VALUE_INPUT;
        let [
            ta @ Parameter {
                attribute: META, ..
            },
            client @ Parameter {
                attribute: META, ..
            },
            parameters @ ..,
        ] = parameters
        else {
            return Err(Error::BAD_PARAMETERS);
        };
        let uuid = |parameter: &Parameter| Uuid(zerocopy::transmute!([parameter.a, parameter.b]));
        let login = client.c as u32;
        let name = match login {
            ta::LOGIN_PUBLIC | ta::LOGIN_REE_KERNEL => Uuid::NIL,
            ta::LOGIN_USER
            | ta::LOGIN_GROUP
            | ta::LOGIN_APPLICATION..=ta::LOGIN_APPLICATION_GROUP => uuid(client),
            _ => return Err(Error::BAD_PARAMETERS),
        };
        let client = Identity {
            login,
            uuid: name.to_native(),
        };
        if let Some(opened) = self.stateless.open(uuid(ta), client) {
            return opened.map(|id| header.session = id);
        }
        let session = self.exchange(context, header, parameters, |request| {
            self.sessions.open(context, uuid(ta), client, request)
        })?;
        header.session = session.id();
        self.linux_sessions.lock().insert(session.id(), session);
        Ok(())
    }

    fn invoke(
        &self,
        context: Context<M>,
        header: &mut Header,
        parameters: &mut [Parameter],
    ) -> Result {
        let command = header.function;
        let session = match self.session(header.session) {
            Ok(session) => session,
            Err(error) => {
                let serve = match self.stateless.find(header.session).ok_or(error)? {
                    Service::Inventory => inventory::invoke,
                    Service::Enumeration => devices::enumerate,
                    Service::Random => devices::random,
                };
                return self.exchange(context, header, parameters, |request| {
                    serve(context, command, &mut request.arguments)
                });
            }
        };
        self.exchange(context, header, parameters, |request| {
            self.sessions.invoke(context, &session, command, request)
        })
    }

    fn close(&self, context: Context<M>, id: u32) -> Result {
        if let Some(service) = self.stateless.find(id) {
            return self.stateless.close(service);
        }
        let session = self.linux_sessions.lock().remove(&id);
        session
            .map(|session| self.sessions.close(context, session))
            .ok_or(Error::ITEM_NOT_FOUND)
    }

    /// Passes Linux's parameters to `work`, and its answers back.
    fn exchange<R>(
        &self,
        context: Context<M>,
        header: &mut Header,
        parameters: &mut [Parameter],
        work: impl FnOnce(&mut Request) -> Result<R>,
    ) -> Result<R> {
        let mut request = Request::new::<M>(Arguments::default(), ta::TIMEOUT_INFINITE);
        if parameters.len() > request.arguments.buffers.len() {
            return Err(Error::BAD_PARAMETERS);
        }
        for (index, parameter) in parameters.iter().enumerate() {
            if parameter.attribute != message::NONE {
                self.add_argument(context, &mut request.arguments, index, parameter)?;
            }
        }
        let result = work(&mut request);
        header.origin = request.origin;
        for (parameter, [a, b]) in parameters.iter_mut().zip(request.arguments.raw.values) {
            match parameter.attribute & message::MASK {
                message::VALUE_OUTPUT | message::VALUE_INOUT => (parameter.a, parameter.b) = (a, b),
                message::RMEM_OUTPUT
                | message::RMEM_INOUT
                | message::TMEM_OUTPUT
                | message::TMEM_INOUT => parameter.b = b,
                _ => {}
            }
        }
        result
    }

    fn add_argument(
        &self,
        context: Context<M>,
        arguments: &mut Arguments,
        index: usize,
        parameter: &Parameter,
    ) -> Result {
        let &Parameter { attribute, a, b, c } = parameter;
        // All three kinds of parameter give their direction in these bits.
        let direction = attribute as u8 & 3;
        let (memory, offset) = match attribute & !message::NONCONTIG {
            message::VALUE_INPUT..=message::VALUE_INOUT => {
                arguments.set_value(index, direction, [a, b]);
                return Ok(());
            }
            message::TMEM_INPUT..=message::TMEM_INOUT if a == 0 => (None, 0),
            message::TMEM_INPUT..=message::TMEM_INOUT => (
                Some(Arc::new(context.thread.rpc.ram.page_list(parameter)?)),
                0,
            ),
            message::RMEM_INPUT..=message::RMEM_INOUT => (Some(self.registered(c)?), a as usize),
            _ => return Err(Error::BAD_PARAMETERS),
        };
        let buffer = memory
            .map(|memory| MemoryRef::new(memory, offset, b as usize))
            .transpose()?;
        arguments.set_memory(index, ta::MEMREF_INPUT - 1 + direction, buffer);
        Ok(())
    }

    fn register(&self, context: Context<M>, parameters: &[Parameter]) -> Result {
        const LIST: u64 = message::TMEM_OUTPUT | message::NONCONTIG;
        let [
            parameter @ Parameter {
                attribute: LIST, ..
            },
        ] = parameters
        else {
            return Err(Error::BAD_PARAMETERS);
        };
        M::check_headroom()?;
        let memory = Arc::new(context.thread.rpc.ram.page_list(parameter)?);
        self.registered.lock().insert(parameter.c, memory);
        Ok(())
    }

    fn unregister(&self, parameters: &[Parameter]) -> Result {
        let [parameter] = parameters else {
            return Err(Error::BAD_PARAMETERS);
        };
        let memory = self.registered.lock().remove(&parameter.c);
        memory.map(drop).ok_or(Error::BAD_PARAMETERS)
    }
}
