//! A TA's sessions with other TAs and with the kernel's services.

use alloc::sync::Arc;

use ravelin_optee_abi::ta::{self, Identity, Parameters};
use ravelin_optee_abi::{Error, Result, Uuid, origin};

use super::call::{Call, Peers, Service};
use crate::kernel::arguments::{Arguments, MemoryRef, Request};
use crate::kernel::user;
use crate::machine::Machine;

fn read_parameters<M: Machine>(address: u64) -> Result<Parameters> {
    if address == 0 {
        Ok(Parameters::default())
    } else {
        user::get::<M, _>(address)
    }
}

fn put_origin<M: Machine>(address: u64, origin: u32) -> Result {
    if address == 0 {
        Ok(())
    } else {
        user::put::<M>(address, origin)
    }
}

impl<M: Machine> Call<'_, M> {
    pub(super) fn open_session(
        &mut self,
        uuid_at: u64,
        timeout: u32,
        parameters_at: u64,
        handle_at: u64,
        origin_at: u64,
    ) -> Result {
        put_origin::<M>(origin_at, origin::TEE)?;
        let uuid = Uuid::from_native(user::get::<M, _>(uuid_at)?);
        self.peers.check_room()?;
        let handle = if let Some(service) = Service::named(uuid) {
            self.peers.open_service(service)
        } else {
            // The other TA will trust this one's name.
            self.ta.program.require_for_peer(self.context)?;
            let client = Identity {
                login: ta::LOGIN_TRUSTED_APP,
                uuid: self.ta.uuid.to_native(),
            };
            let open =
                |peers: &mut dyn Peers, request: &mut Request| peers.open(uuid, client, request);
            self.exchange(timeout, parameters_at, origin_at, open)?
        };
        user::put::<M>(handle_at, handle)
    }

    pub(super) fn invoke_session(
        &mut self,
        handle: u64,
        timeout: u32,
        command: u32,
        parameters_at: u64,
        origin_at: u64,
    ) -> Result {
        put_origin::<M>(origin_at, origin::TEE)?;
        let Some(service) = self.peers.service(handle)? else {
            return self.exchange(timeout, parameters_at, origin_at, |peers, request| {
                peers.invoke(handle, command, request)
            });
        };
        let mut parameters = read_parameters::<M>(parameters_at)?;
        put_origin::<M>(origin_at, origin::TRUSTED_APP)?;
        let result = match service {
            Service::System => self.serve_system(command, &mut parameters),
            Service::Sockets => (self.ta.sockets).serve(self.context, command, &mut parameters),
        };
        if parameters_at != 0 {
            user::put::<M>(parameters_at, parameters)?;
        }
        result
    }

    pub(super) fn close_session(&mut self, handle: u64) -> Result {
        if self.peers.service(handle)? == Some(Service::Sockets) {
            self.ta.sockets.close_all(self.context);
        }
        self.peers.close(handle)
    }

    /// Passes the TA's parameters to `work`, and its answers back.
    fn exchange<R>(
        &mut self,
        timeout: u32,
        parameters_at: u64,
        origin_at: u64,
        work: impl FnOnce(&mut dyn Peers, &mut Request) -> Result<R>,
    ) -> Result<R> {
        let mut parameters = read_parameters::<M>(parameters_at)?;
        let mut request = Request::new::<M>(self.arguments(&parameters)?, timeout);
        let result = work(self.peers, &mut request);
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
            put_origin::<M>(origin_at, request.origin),
            user::put::<M>(parameters_at, parameters),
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
                    arguments.set_memory(index, kind, Some(MemoryRef::new(memory, 0, b as usize)?));
                }
                _ => return Err(Error::BAD_PARAMETERS),
            }
        }
        Ok(arguments)
    }
}
