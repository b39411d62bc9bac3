//! A client calls a server and gets its answer.

use ravelin_cap_ipc::{Error, Host, Ipc, Object, Rights};

struct Trace;

impl Host for Trace {
    fn block(&mut self, partition: usize) {
        println!("{partition} waits");
    }

    fn donate(&mut self, donor: usize, donee: usize) -> Result<(), Error> {
        println!("{donor} lends its time to {donee}");
        Ok(())
    }

    fn wake(&mut self, partition: usize) {
        println!("{partition} may run");
    }
}

fn main() -> Result<(), Error> {
    let (client, server) = (0, 1);
    let mut ipc = Ipc::<2, 2>::new();
    for partition in [client, server] {
        ipc.declare_port(partition, partition, false);
        ipc.start(partition);
    }
    let answers = ipc.install(client, None, Object::Port(0), Rights::RECEIVE)?;
    let requests = ipc.install(server, None, Object::Port(1), Rights::RECEIVE)?;
    ipc.install(client, Some(b"echo"), Object::Port(1), Rights::SEND)?;

    ipc.receive_blocking(server, requests, &mut Trace)?;
    let echo = ipc.look_up(client, b"echo")?;
    ipc.send_receive_donate(client, echo, answers, b"hello", &mut Trace)?;

    let request = ipc.collect(server).ok_or(Error::Empty)??.clone();
    ipc.reply_receive(
        server,
        request.reply,
        requests,
        request.payload(),
        &mut Trace,
    )?;
    let answer = ipc.collect(client).ok_or(Error::Empty)??;
    println!("{}", answer.payload().escape_ascii());
    Ok(())
}
