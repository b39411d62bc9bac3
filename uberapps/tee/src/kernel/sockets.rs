//! A TA's TCP and UDP sockets. The supplicant holds them, so Linux sees and can change every byte.

use ravelin_optee_abi::message::{
    Parameter, RMEM_INOUT, RMEM_INPUT, RMEM_OUTPUT, TMEM_OUTPUT, VALUE_INOUT,
};
use ravelin_optee_abi::ta::{
    MEMREF_INOUT, MEMREF_INPUT, MEMREF_OUTPUT, NONE, Parameters, VALUE_INPUT, VALUE_OUTPUT,
};
use ravelin_optee_abi::{Error, Result, rpc, socket};

use super::context::Context;
use super::rpc::{Channel, OUTPUT, input};
use super::user::Buffer;
use crate::machine::Machine;

/// The most bytes in one call.
const MAX_BUFFER_SIZE: u64 = 16 << 20;
/// The most that one instance has open.
const MAX_SOCKETS: u32 = 128;

/// One instance's sockets.
#[derive(Default)]
pub struct Sockets {
    /// The supplicant keeps each instance's handles apart under this. It is zero until first used.
    id: u64,
    count: u32,
}

impl Sockets {
    #[inline(never)]
    pub fn serve<M: Machine>(
        &mut self,
        context: Context<M>,
        command: u32,
        parameters: &mut Parameters,
    ) -> Result {
        let all = &context.services.sockets;
        if self.id == 0 {
            self.id = all.lock().new_owner();
        }
        let (channel, kinds) = (&context.thread.rpc, parameters.kinds());
        let [first, [address, size], third, fourth] = &mut parameters.values;
        let ([a, b], buffer) = (
            first.map(|value| value & 0xffff_ffff),
            Buffer(*address, *size),
        );
        let on_handle = |operation| input(operation, self.id, a);
        match (command, kinds) {
            (socket::OPEN, [VALUE_INPUT, MEMREF_INPUT, VALUE_INPUT, VALUE_OUTPUT]) => {
                let unclosed = core::mem::take(&mut all.lock().unclosed);
                (unclosed.into_iter())
                    .for_each(|(id, count)| Self { id, count }.close_all(context));
                if self.count == MAX_SOCKETS || !all.lock().take() {
                    return Err(Error::OUT_OF_MEMORY);
                }
                let server = input(b, third[0] & 0xffff_ffff, a);
                let mut request = [input(rpc::SOCKET_OPEN, self.id, 0), server, OUTPUT, OUTPUT];
                exchange(channel, &mut request, (2, RMEM_INPUT), buffer)
                    .inspect_err(|_| all.lock().give_back(1))?;
                self.count += 1;
                *fourth = [request[3].a & 0xffff_ffff, 0];
                Ok(())
            }
            (socket::CLOSE, [VALUE_INPUT, NONE, NONE, NONE]) => {
                channel.request(rpc::CMD_SOCKET, &mut [on_handle(rpc::SOCKET_CLOSE)])?;
                let closed = self.count.min(1);
                self.count -= closed;
                all.lock().give_back(closed);
                Ok(())
            }
            (socket::SEND, [VALUE_INPUT, MEMREF_INPUT, VALUE_OUTPUT, NONE]) => {
                let timeout = Parameter::new(VALUE_INOUT, b, 0, 0);
                let mut request = [on_handle(rpc::SOCKET_SEND), OUTPUT, timeout];
                let result = exchange(channel, &mut request, (1, RMEM_INPUT), buffer);
                *third = [request[2].b.min(buffer.1), 0];
                result
            }
            (socket::RECV, [VALUE_INPUT, MEMREF_OUTPUT, NONE, NONE])
            | (socket::IOCTL, [VALUE_INPUT, MEMREF_INOUT, NONE, NONE]) => {
                let (operation, direction) = match command {
                    socket::RECV => (rpc::SOCKET_RECV, RMEM_OUTPUT),
                    _ => (rpc::SOCKET_IOCTL, RMEM_INOUT),
                };
                let mut request = [on_handle(operation), OUTPUT, input(b, 0, 0)];
                let result = exchange(channel, &mut request, (1, direction), buffer);
                // As on OP-TEE, this is more than the buffer holds if a datagram was cut short.
                *size = request[1].b & 0xffff_ffff;
                result
            }
            (socket::OPEN..=socket::IOCTL, _) => Err(Error::BAD_PARAMETERS),
            _ => Err(Error::NOT_IMPLEMENTED),
        }
    }

    pub fn close_all(&mut self, Context { services, thread }: Context<impl Machine>) {
        let Self { id, count } = core::mem::take(self);
        if count != 0 {
            let mut request = [input(rpc::SOCKET_CLOSE_ALL, id, 0)];
            match thread.rpc.request(rpc::CMD_SOCKET, &mut request) {
                Err(Error::COMMUNICATION) => services.sockets.lock().unclosed.push((id, count)),
                _ => services.sockets.lock().give_back(count),
            }
        }
    }
}

/// Sends `request`, with a copy of the TA's buffer as the parameter at `index`.
fn exchange<M: Machine>(
    channel: &Channel<M>,
    request: &mut [Parameter],
    (index, direction): (usize, u64),
    buffer: Buffer,
) -> Result {
    if buffer.1 > MAX_BUFFER_SIZE {
        return Err(Error::BAD_PARAMETERS);
    }
    // A null buffer asks how many bytes are waiting.
    if buffer.1 == 0 && direction == RMEM_OUTPUT {
        request[index] = Parameter::new(TMEM_OUTPUT, 0, 0, 0);
        return channel.request(rpc::CMD_SOCKET, request);
    }
    channel.with_transfer(buffer.1 as usize, |transfer| {
        let (ram, memory) = (&channel.ram, &transfer.memory);
        if direction != RMEM_OUTPUT {
            buffer.visit::<M>(|offset, chunk| ram.scatter(memory, offset as usize, chunk))?;
        }
        request[index] = transfer.parameter(direction, buffer.1 as usize);
        let result = channel.request(rpc::CMD_SOCKET, request);
        // A call that times out may still have received some bytes.
        if direction != RMEM_INPUT {
            Buffer(buffer.0, buffer.1.min(request[index].b))
                .fill::<M>(|offset, chunk| ram.gather(memory, offset as usize, chunk))?;
        }
        result
    })
}
