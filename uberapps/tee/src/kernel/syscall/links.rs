//! A TA's sessions with other TAs and with the system service.

use alloc::sync::Arc;

use ravelin_optee_abi::ta::{self, Identity, Parameters};
use ravelin_optee_abi::{Error, Result, Uuid, origin, system};

use super::{Call, user};
use crate::arguments::{Arguments, View};
use crate::session::{Request, Session};

pub enum Link {
    System,
    Ta(Arc<Session>),
}

impl Link {
    pub fn into_session(self) -> Option<Arc<Session>> {
        match self {
            Self::System => None,
            Self::Ta(session) => Some(session),
        }
    }
}

fn read_parameters(address: u64) -> Result<Parameters> {
    if address == 0 {
        Ok(Parameters::default())
    } else {
        user::get(address)
    }
}

fn put_origin(address: u64, origin: u32) -> Result {
    if address == 0 {
        Ok(())
    } else {
        user::put(address, origin)
    }
}

impl Call<'_> {
    pub(super) fn open_link(
        &mut self,
        uuid_at: u64,
        timeout: u32,
        parameters_at: u64,
        handle_at: u64,
        origin_at: u64,
    ) -> Result {
        put_origin(origin_at, origin::TEE)?;
        let uuid = Uuid::from_native(user::get(uuid_at)?);
        self.ta.links.admit()?;
        let link = if uuid == system::UUID {
            Link::System
        } else {
            // The other TA will trust this one's name.
            self.ta.program.vouch()?;
            let client = Identity {
                login: ta::LOGIN_TRUSTED_APP,
                uuid: self.ta.uuid.to_native(),
            };
            let open = |request: &mut Request| Session::open(uuid, client, request);
            Link::Ta(self.exchange(timeout, parameters_at, origin_at, open)?)
        };
        user::put(handle_at, self.ta.links.insert(link))
    }

    pub(super) fn invoke_link(
        &mut self,
        handle: u64,
        timeout: u32,
        command: u32,
        parameters_at: u64,
        origin_at: u64,
    ) -> Result {
        put_origin(origin_at, origin::TEE)?;
        if let Link::Ta(session) = self.ta.links.get(handle)? {
            let session = session.clone();
            return self.exchange(timeout, parameters_at, origin_at, |request| {
                session.invoke(command, request)
            });
        }
        let mut parameters = read_parameters(parameters_at)?;
        put_origin(origin_at, origin::TRUSTED_APP)?;
        let result = self.serve_system(command, &mut parameters);
        if parameters_at != 0 {
            user::put(parameters_at, parameters)?;
        }
        result
    }

    pub(super) fn close_link(&mut self, handle: u64) -> Result {
        self.ta
            .links
            .remove(handle)?
            .into_session()
            .into_iter()
            .for_each(Session::close);
        Ok(())
    }

    /// Passes the TA's parameters to `work`, and its answers back.
    fn exchange<R>(
        &mut self,
        timeout: u32,
        parameters_at: u64,
        origin_at: u64,
        work: impl FnOnce(&mut Request) -> Result<R>,
    ) -> Result<R> {
        let mut parameters = read_parameters(parameters_at)?;
        let mut request = Request::new(self.arguments(&parameters)?, timeout);
        let result = work(&mut request);
        let answers = parameters
            .kinds()
            .into_iter()
            .zip(request.arguments.raw.values);
        for (values, (kind, answer)) in parameters.values.iter_mut().zip(answers) {
            match kind {
                ta::VALUE_OUTPUT | ta::VALUE_INOUT => *values = answer,
                ta::MEMREF_OUTPUT | ta::MEMREF_INOUT => values[1] = answer[1],
                _ => {}
            }
        }
        // A failure here is ignored, so that a session that has opened is never lost.
        let _ = (
            put_origin(origin_at, request.origin),
            user::put(parameters_at, parameters),
        );
        result
    }

    fn arguments(&self, parameters: &Parameters) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for (index, (kind, [a, b])) in parameters
            .kinds()
            .into_iter()
            .zip(parameters.values)
            .enumerate()
        {
            match kind {
                ta::NONE => {}
                ta::VALUE_OUTPUT => arguments.set_value(index, kind, [0; 2]),
                ta::VALUE_INPUT | ta::VALUE_INOUT => arguments.set_value(index, kind, [a, b]),
                ta::MEMREF_INPUT..=ta::MEMREF_INOUT if b == 0 => {
                    arguments.set_memory(index, kind, None)
                }
                ta::MEMREF_INPUT..=ta::MEMREF_INOUT => {
                    let memory = Arc::new(self.ta.program.space.share(a, b)?);
                    arguments.set_memory(index, kind, Some(View::new(memory, 0, b as usize)?));
                }
                _ => return Err(Error::BAD_PARAMETERS),
            }
        }
        Ok(arguments)
    }
}
