//! The calls. Every argument here comes from a partition, and is checked before it is used.

use ravelin_cap_ipc::{Error, GrantId, Handle, MAX_MESSAGE, Object, Resource, Rights};
use ravelin_tz_platform::config::kind;
use ravelin_tz_sdk::abi::{Call, MAX_NAME};

use crate::arch::Arch;
use crate::kernel::Kernel;
use crate::lifecycle::Fault;
use crate::log::hexadecimal;

/// What the creator of a memory object may do with it.
const CREATOR_RIGHTS: Rights =
    Rights(Rights::READ.0 | Rights::WRITE.0 | Rights::GRANT.0 | Rights::REVOKE.0);

/// What any call may pass, with its buffers checked.
#[derive(Clone, Copy)]
struct Arguments<'a> {
    caller: usize,
    handle: Handle,
    second: u32,
    third: u32,
    bytes: &'a [u8],
    /// The size of the buffer that it receives into.
    room: usize,
}

impl<A: Arch, const PARTITIONS: usize, const PORTS: usize> Kernel<A, PARTITIONS, PORTS> {
    /// Handles the current partition's call.
    #[inline(always)]
    pub(crate) fn call(&mut self, caller: usize) {
        let partition = &mut self.system.partitions[caller];
        let Some(calls_left) = partition.calls_left.checked_sub(1) else {
            return self.fault(caller, Fault::Flood);
        };
        partition.calls_left = calls_left;
        if partition.is_guest {
            partition.choose_view(self.system.ram);
        }
        let number = core::mem::take(&mut partition.frame.r[0]);
        const { assert!(Call::SendReceiveDonate.register() | 1 == Call::ReplyReceive.register()) };
        let result = if number & !1 == Call::SendReceiveDonate.register() {
            self.call_or_reply(caller, number & 1 != 0)
        } else {
            self.other_call(caller, number)
        };
        if let Err(error) = result {
            if error != Error::Empty {
                defmt::debug!(
                    "{} is refused {} on handle {=u32:#x}: {}",
                    self.system.name(caller),
                    Call::from_register(number),
                    self.system.partitions[caller].frame.r[1],
                    error,
                );
            }
            self.system.partitions[caller].fail(error);
        }
    }

    /// The two halves of a remote procedure call, whose speed matters most.
    #[inline(always)]
    fn call_or_reply(&mut self, caller: usize, is_reply: bool) -> Result<(), Error> {
        let partition = &mut self.system.partitions[caller];
        let (to, port) = (Handle(partition.frame.r[1]), Handle(partition.frame.r[2]));
        partition.accept_receive_buffer()?;
        let bytes = &*self.system.arch.read(partition.send_buffer()?);
        partition.stuck_for = 0;
        let system = &mut self.system;
        match is_reply {
            true => self.ipc.reply_receive(caller, to, port, bytes, system),
            false => self
                .ipc
                .send_receive_donate(caller, to, port, bytes, system),
        }
    }

    #[inline(never)]
    fn other_call(&mut self, caller: usize, number: u32) -> Result<(), Error> {
        let call = Call::from_register(number).ok_or(Error::UnknownCall)?;
        let caller = caller % PARTITIONS;
        let partition = &mut self.system.partitions[caller];
        let [_, first, second, _, _, third, ..] = partition.frame.r;
        let bytes = self.system.arch.read(partition.send_buffer()?);
        partition.accept_receive_buffer()?;
        let arguments = Arguments {
            caller,
            handle: Handle(first),
            second,
            third,
            bytes: &bytes,
            room: partition.receive_buffer.size(),
        };
        let result = self.dispatch(call, arguments);
        self.system.apply_mappings();
        result
    }

    fn dispatch(&mut self, call: Call, arguments: Arguments<'_>) -> Result<(), Error> {
        let Arguments {
            caller,
            handle,
            second,
            third,
            bytes,
            ..
        } = arguments;
        let (ipc, system, other) = (&mut *self.ipc, &mut self.system, Handle(second));
        if matches!(
            call,
            Call::Receive | Call::ReceiveBlocking | Call::SendReceive | Call::ReceiveDonate
        ) {
            system.partitions[caller].stuck_for = 0;
        }
        match call {
            Call::Send => ipc.send(caller, handle, bytes, system),
            Call::Receive => ipc.receive(caller, other),
            Call::ReceiveBlocking => ipc.receive_blocking(caller, other, system),
            Call::SendReceive => ipc.send_receive(caller, handle, other, bytes, system),
            Call::ReceiveDonate => ipc.receive_donate(caller, handle, other, system),
            Call::LookUp => self.look_up(arguments),
            Call::Grant => {
                let grant = ipc.grant(caller, handle, other, Rights(third), bytes, system)?;
                self.answer(caller, [grant.0])
            }
            Call::Revoke => ipc.revoke(caller, handle, GrantId(second), system),
            Call::Close => ipc.close(caller, handle, system),
            Call::SenderName => self.sender_name(arguments),
            Call::Attach => {
                let tag = Some(third).filter(|&tag| tag != 0);
                ipc.attach(caller, handle, other, tag, system)
            }
            Call::ConfigureEvents | Call::TakeEvent | Call::FinishEvent => {
                self.gate_call(call, arguments)
            }
            Call::TryLock => ipc.try_lock(caller, handle),
            Call::Lock => ipc.lock(caller, handle, system),
            Call::Unlock => ipc.unlock(caller, handle, system),
            Call::Map | Call::Unmap => self.mapping_call(call, arguments),
            _ => self.resource_call(call, arguments),
        }
    }

    fn look_up(&mut self, Arguments { caller, bytes, .. }: Arguments<'_>) -> Result<(), Error> {
        let mut name = [0; MAX_NAME];
        let name = name.get_mut(..bytes.len()).ok_or(Error::TooLong)?;
        name.copy_from_slice(bytes);
        let handle = self.ipc.look_up(caller, name)?;
        self.answer(caller, [handle.0])
    }

    fn sender_name(&mut self, arguments: Arguments<'_>) -> Result<(), Error> {
        let port = self
            .ipc
            .port(arguments.caller, arguments.handle, Rights::RECEIVE)?;
        if !self.ipc.is_privileged(port) {
            return Err(Error::Denied);
        }
        let partitions = self.system.boot.config.partitions();
        let sender = partitions.get(arguments.second as usize);
        self.answer_with_bytes(arguments, sender.ok_or(Error::NotFound)?.name.as_bytes())
    }

    fn gate_call(&mut self, call: Call, arguments: Arguments<'_>) -> Result<(), Error> {
        let Arguments { caller, handle, .. } = arguments;
        if self.ipc.check(caller, handle, Rights::USE)?.0 != Object::Gate {
            return Err(Error::WrongObject);
        }
        if call == Call::FinishEvent && self.system.contexts[caller].interrupted.is_some() {
            self.system.release_fpu(caller);
        }
        let partition = &mut self.system.partitions[caller];
        let context = &mut self.system.contexts[caller];
        match call {
            Call::ConfigureEvents => (context.handler, context.gate) = (arguments.second, handle),
            Call::FinishEvent => {
                (partition.frame, context.fpu) = context.interrupted.take().ok_or(Error::Empty)?;
            }
            _ => {
                let tag = self.ipc.take_event(caller).ok_or(Error::Empty)?;
                return self.answer(caller, [tag]);
            }
        }
        // Events may have come while it could not take them.
        partition.has_pending_work = true;
        Ok(())
    }

    fn mapping_call(&mut self, call: Call, arguments: Arguments<'_>) -> Result<(), Error> {
        let Arguments { caller, handle, .. } = arguments;
        let (resource, rights) = self.resource(arguments, Rights::READ)?;
        if call == Call::Unmap {
            let was_mapped = self.system.unmap(caller, handle);
            return was_mapped.then_some(()).ok_or(Error::NotFound);
        }
        let range = self.system.map(caller, handle, resource, rights)?;
        self.answer(caller, [range.start, range.size])
    }

    fn resource_call(&mut self, call: Call, arguments: Arguments<'_>) -> Result<(), Error> {
        let Arguments {
            caller,
            second,
            third,
            ..
        } = arguments;
        let (resource, rights) = self.resource(arguments, Rights::USE)?;
        let system = &mut self.system;
        let is_guest = system.partitions[caller].is_guest;
        match (call, resource.kind) {
            (Call::Time, kind::PARTITION) => {
                let ticks = system.clock.read(system.arch.board());
                let frequency = system.clock.frequency;
                return self.answer(caller, [ticks as u32, (ticks >> 32) as u32, frequency]);
            }
            (Call::Sleep, kind::PARTITION) => {
                system.partitions[caller].stuck_for = 0;
                system.scheduler.sleep(caller);
            }
            (Call::Exit, kind::PARTITION) => self.fault(caller, Fault::Exit(second)),
            (Call::Secret | Call::ImageSecret, kind::PARTITION) => {
                let boot = system.boot;
                let secrets = match call {
                    Call::ImageSecret => &boot.image_secrets,
                    _ if boot.has_secrets => &boot.secrets,
                    _ => return Err(Error::NotFound),
                };
                return self.answer_with_bytes(arguments, &secrets[caller]);
            }
            (Call::CreatePages | Call::CreateSlices, kind::MEMORY) => {
                let object = Object::Resource(match call {
                    Call::CreatePages => system.pages(caller, second, third)?,
                    _ => system.slices(caller, second, third)?,
                });
                let handle = self.ipc.install(caller, None, object, CREATOR_RIGHTS)?;
                return self.answer(caller, [handle.0]);
            }
            (Call::Bind, _) => {
                let port = self.ipc.port(caller, Handle(second), Rights::RECEIVE)?;
                let number = system.bind(caller, resource, port, third != 0)?;
                self.ipc.set_notice_priority(number as u8, u8::MAX);
                self.publish_log();
                return self.answer(caller, [number]);
            }
            (Call::Complete, kind::INTERRUPT) if is_guest => system.scheduler.demote(caller),
            (Call::Complete | Call::Disable, _) => {
                system.enable(caller, resource, call == Call::Complete)?;
            }
            (Call::SetPriority, kind::INTERRUPT) => {
                let priority = u8::try_from(second).map_err(|_| Error::BadArgument)?;
                system.set_priority(caller, resource, priority)?;
                self.ipc.set_notice_priority(resource.start as u8, priority);
            }
            (Call::SetCritical, kind::INTERRUPT) if is_guest => {
                if !rights.contains(Rights::CRITICAL) {
                    return Err(Error::Denied);
                }
                let critical = &mut system.contexts[caller].gic.critical;
                critical.set(resource.start as usize, second != 0);
            }
            (Call::ReadLog, kind::LOG) => return self.read_log(arguments),
            (Call::Reset, kind::RESET) => system.reset(b"status ", &hexadecimal(second)),
            _ => return Err(Error::WrongObject),
        }
        Ok(())
    }

    fn read_log(&mut self, arguments: Arguments<'_>) -> Result<(), Error> {
        let room = arguments.room;
        let (mut text, mut length) = ([0; MAX_MESSAGE], 0);
        self.system.log.drain(&mut |byte| {
            let fits = length < room.min(MAX_MESSAGE);
            if fits {
                text[length] = byte;
                length += 1;
            }
            fits
        });
        self.answer_with_bytes(arguments, &text[..length])
    }

    fn resource(
        &self,
        arguments: Arguments<'_>,
        needs: Rights,
    ) -> Result<(Resource, Rights), Error> {
        match self.ipc.check(arguments.caller, arguments.handle, needs)? {
            (Object::Resource(resource), rights) => Ok((resource, rights)),
            _ => Err(Error::WrongObject),
        }
    }

    fn answer<const N: usize>(&mut self, caller: usize, results: [u32; N]) -> Result<(), Error> {
        self.system.partitions[caller].frame.r[1..=N].copy_from_slice(&results);
        Ok(())
    }

    fn answer_with_bytes(&mut self, arguments: Arguments<'_>, bytes: &[u8]) -> Result<(), Error> {
        let caller = arguments.caller;
        if arguments.room < bytes.len() {
            return Err(Error::TooLong);
        }
        let buffer = self.system.partitions[caller].receive_buffer;
        self.system.arch.write(buffer, bytes);
        self.answer(caller, [bytes.len() as u32])
    }
}
