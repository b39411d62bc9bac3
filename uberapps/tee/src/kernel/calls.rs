//! The calls of Linux's `optee` driver.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;

use ravelin_optee_abi::message::{self, Header, Parameter};
use ravelin_optee_abi::ta::{self, Identity};
use ravelin_optee_abi::{Error, Result, Uuid, origin, smc};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::arguments::{Arguments, View};
use crate::guest::{self, Shared};
use crate::rpc::{self, Mailbox, join};
use crate::session::{Request, Session};
use crate::sync::SpinLock;
use crate::thread::Thread;
use crate::{heap, inventory, system};

const OS_UUID: [u32; 4] = [0x7261_7665, 0x6c69_4e54, 0x8545_9d1c, 0x52b7_30e6];
/// The release of OP-TEE whose interfaces these are.
const OS_REVISION: [u32; 4] = [4, 5, 0, 0];
const CAPABILITIES: u32 =
    smc::SEC_CAP_DYNAMIC_SHM | smc::SEC_CAP_MEMREF_NULL | smc::SEC_CAP_RPC_ARG;

static SESSIONS: SpinLock<BTreeMap<u32, Arc<Session>>> = SpinLock::new(BTreeMap::new());
/// Linux's registered memory, by its cookie.
static REGISTERED: SpinLock<BTreeMap<u64, Arc<Shared>>> = SpinLock::new(BTreeMap::new());

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Message {
    header: Header,
    /// Opening a session takes two more than a TA sees.
    parameters: [Parameter; 6],
}

pub fn serve(thread: &Thread, call: &[u64; 8]) -> [u32; 4] {
    let status = match call[0] as u32 {
        smc::CALL_WITH_ARG | smc::CALL_WITH_RPC_ARG | smc::CALL_WITH_REGD_ARG => {
            let served = serve_message(thread, call);
            Session::close_orphans(thread);
            thread.end_requests();
            served.err().unwrap_or(smc::RETURN_OK)
        }
        smc::CALLS_UID => return smc::API_UID,
        smc::CALLS_REVISION => return smc::API_REVISION,
        smc::CALL_GET_OS_UUID => return OS_UUID,
        smc::CALL_GET_OS_REVISION => return OS_REVISION,
        smc::EXCHANGE_CAPABILITIES => {
            return [smc::RETURN_OK, CAPABILITIES, 0, rpc::PARAMETERS as u32];
        }
        // The hypervisor keeps one for calls such as this.
        smc::GET_THREAD_COUNT => return [smc::RETURN_OK, system::get().threads - 1, 0, 0],
        smc::ENABLE_SHM_CACHE => smc::RETURN_OK,
        smc::DISABLE_SHM_CACHE => smc::RETURN_ENOTAVAIL,
        _ => smc::RETURN_UNKNOWN_FUNCTION,
    };
    [status, 0, 0, 0]
}

fn serve_message(thread: &Thread, call: &[u64; 8]) -> core::result::Result<(), u32> {
    let bad_address = |_| smc::RETURN_EBADADDR;
    let (function, named) = (call[0] as u32, join(call[1], call[2]));
    let (address, room) = if function == smc::CALL_WITH_REGD_ARG {
        let memory = registered(named).map_err(bad_address)?;
        memory
            .address_of(call[3] as u32 as usize)
            .map_err(bad_address)?
    } else {
        (named, usize::MAX)
    };
    let mut message = Message::new_zeroed();
    guest::read(address, message.header.as_mut_bytes()).map_err(bad_address)?;
    let Message { header, parameters } = &mut message;
    let parameters = parameters
        .get_mut(..header.count as usize)
        .ok_or(smc::RETURN_EBADCMD)?;
    let size = size_of::<Header>() + size_of_val(parameters);
    if size + rpc::MAILBOX_SIZE > room {
        return Err(smc::RETURN_EBADADDR);
    }
    guest::read(
        address + size_of::<Header>() as u64,
        parameters.as_mut_bytes(),
    )
    .map_err(bad_address)?;
    if function != smc::CALL_WITH_ARG {
        thread.mailbox.set(Mailbox::Given(address + size as u64));
    }

    header.origin = origin::TEE;
    header.result = Error::code_of(match header.command {
        message::CMD_INVOKE_COMMAND => invoke(header, parameters),
        message::CMD_OPEN_SESSION => open(header, parameters),
        message::CMD_CLOSE_SESSION => close(header.session),
        message::CMD_CANCEL => session(header.session).map(|session| session.cancel()),
        message::CMD_REGISTER_SHM => register(parameters),
        message::CMD_UNREGISTER_SHM => unregister(parameters),
        _ => return Err(smc::RETURN_EBADCMD),
    });
    guest::write(address, &message.as_bytes()[..size]).map_err(bad_address)
}

fn session(id: u32) -> Result<Arc<Session>> {
    SESSIONS
        .lock()
        .get(&id)
        .cloned()
        .ok_or(Error::BAD_PARAMETERS)
}

fn registered(cookie: u64) -> Result<Arc<Shared>> {
    REGISTERED
        .lock()
        .get(&cookie)
        .cloned()
        .ok_or(Error::BAD_PARAMETERS)
}

fn open(header: &mut Header, parameters: &mut [Parameter]) -> Result {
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
        ta::LOGIN_USER | ta::LOGIN_GROUP | ta::LOGIN_APPLICATION..=ta::LOGIN_APPLICATION_GROUP => {
            uuid(client)
        }
        _ => return Err(Error::BAD_PARAMETERS),
    };
    let client = Identity {
        login,
        uuid: name.to_native(),
    };
    if uuid(ta) == inventory::UUID {
        return inventory::open(client).map(|id| header.session = id);
    }
    let session = exchange(header, parameters, |request| {
        Session::open(uuid(ta), client, request)
    })?;
    header.session = session.id;
    SESSIONS.lock().insert(session.id, session);
    Ok(())
}

fn invoke(header: &mut Header, parameters: &mut [Parameter]) -> Result {
    let command = header.function;
    let session = match session(header.session) {
        Err(_) if inventory::serves(header.session) => {
            return exchange(header, parameters, |request| {
                inventory::invoke(command, &mut request.arguments)
            });
        }
        session => session?,
    };
    exchange(header, parameters, |request| {
        session.invoke(command, request)
    })
}

fn close(id: u32) -> Result {
    if inventory::serves(id) {
        return inventory::close();
    }
    let session = SESSIONS.lock().remove(&id);
    session.map(Session::close).ok_or(Error::ITEM_NOT_FOUND)
}

/// Passes Linux's parameters to `work`, and its answers back.
fn exchange<R>(
    header: &mut Header,
    parameters: &mut [Parameter],
    work: impl FnOnce(&mut Request) -> Result<R>,
) -> Result<R> {
    let mut request = Request::new(Arguments::default(), ta::TIMEOUT_INFINITE);
    if parameters.len() > request.arguments.views.len() {
        return Err(Error::BAD_PARAMETERS);
    }
    for (index, parameter) in parameters.iter().enumerate() {
        if parameter.attribute != message::NONE {
            add_argument(&mut request.arguments, index, parameter)?;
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

fn add_argument(arguments: &mut Arguments, index: usize, parameter: &Parameter) -> Result {
    let &Parameter { attribute, a, b, c } = parameter;
    // All three kinds of parameter give their direction in these bits.
    let direction = attribute as u8 & 3;
    let (memory, offset) = match attribute & !message::NONCONTIG {
        message::VALUE_INPUT..=message::VALUE_INOUT => {
            arguments.set_value(index, direction, [a, b]);
            return Ok(());
        }
        message::TMEM_INPUT..=message::TMEM_INOUT if a == 0 => (None, 0),
        message::TMEM_INPUT..=message::TMEM_INOUT => {
            (Some(Arc::new(Shared::from_parameter(parameter)?)), 0)
        }
        message::RMEM_INPUT..=message::RMEM_INOUT => (Some(registered(c)?), a as usize),
        _ => return Err(Error::BAD_PARAMETERS),
    };
    let view = memory
        .map(|memory| View::new(memory, offset, b as usize))
        .transpose()?;
    arguments.set_memory(index, ta::MEMREF_INPUT - 1 + direction, view);
    Ok(())
}

fn register(parameters: &[Parameter]) -> Result {
    const LIST: u64 = message::TMEM_OUTPUT | message::NONCONTIG;
    let [
        parameter @ Parameter {
            attribute: LIST, ..
        },
    ] = parameters
    else {
        return Err(Error::BAD_PARAMETERS);
    };
    heap::admit()?;
    let memory = Arc::new(Shared::from_parameter(parameter)?);
    REGISTERED.lock().insert(parameter.c, memory);
    Ok(())
}

fn unregister(parameters: &[Parameter]) -> Result {
    let [parameter] = parameters else {
        return Err(Error::BAD_PARAMETERS);
    };
    let memory = REGISTERED.lock().remove(&parameter.c);
    memory.map(drop).ok_or(Error::BAD_PARAMETERS)
}
