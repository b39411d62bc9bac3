//! A kernel of two partitions and one call: a client asks a server to double a number.

use ravelin_cap_ipc::{Error, Handle, Host, Ipc, Object, Rights};

use crate::vm::Guest;

const CLIENT: usize = 0;
const SERVER: usize = 1;

/// The client's request, or the server's reply and wait. Returns the next message, or an error's code.
extern "C" fn call(mut word: u64) -> u64 {
    // SAFETY: the kernel changes only x0.
    unsafe { core::arch::asm!("hvc #0", inout("x0") word) };
    word
}

extern "C" fn serve(mut answer: u64) -> u64 {
    loop {
        answer = 2 * call(answer);
    }
}

struct Ready([bool; 2]);

impl Host for Ready {
    fn block(&mut self, partition: usize) {
        self.0[partition] = false;
    }

    fn donate(&mut self, donor: usize, _: usize) -> Result<(), Error> {
        self.block(donor);
        Ok(())
    }

    fn wake(&mut self, partition: usize) {
        self.0[partition] = true;
    }
}

fn run(rights: Rights) -> Result<u64, Error> {
    let mut ipc = Ipc::<2, 2>::new();
    let mut ports = [Handle::NONE; 2];
    for partition in [CLIENT, SERVER] {
        ipc.declare_port(partition, partition, false);
        ipc.start(partition);
        ports[partition] = ipc.install(
            partition,
            None,
            Object::Port(partition as _),
            Rights::RECEIVE,
        )?;
    }
    let server = ipc.install(CLIENT, None, Object::Port(SERVER as _), rights)?;
    let mut guests = [Guest::new(0, call, 21), Guest::new(1, serve, 0)];
    let (mut ready, mut reply) = (Ready([true; 2]), Handle::NONE);
    loop {
        let running = ready
            .0
            .iter()
            .rposition(|&ready| ready)
            .ok_or(Error::Deadlock)?;
        let guest = &mut guests[running];
        if let Some(Ok(message)) = ipc.collect(running) {
            guest.x[0] = u64::from_le_bytes(message.payload().try_into().unwrap());
            reply = message.reply;
        }
        if let Some(result) = guest.step(|_| 0) {
            return Error::from_code(result as i32).map_or(Ok(result), Err);
        }
        let (word, port) = (guest.x[0].to_le_bytes(), ports[running]);
        let outcome = match running {
            CLIENT => ipc.send_receive_donate(CLIENT, server, port, &word, &mut ready),
            _ => ipc.reply_receive(SERVER, reply, port, &word, &mut ready),
        };
        if let Err(error) = outcome {
            guest.x[0] = error.code() as u64;
        }
    }
}

pub fn show(protects: bool, label: &str) {
    let rights = if protects {
        Rights::GRANT
    } else {
        Rights::SEND
    };
    println!("cap-ipc {label}: {:?}", run(rights));
}
