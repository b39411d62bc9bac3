//! Four partitions, each with a port that all may send to, and two locks.

use ravelin_cap_ipc::{Error, Handle, Host, Ipc, Message, Object, Resource, Rights};

/// The number of partitions, and of ports.
pub const COUNT: usize = 4;
const PORT_NAMES: [&str; COUNT] = ["0", "1", "2", "3"];

/// What the scheduler knows of a partition.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    /// It may run.
    #[default]
    Ready,
    /// It waits to be woken.
    Blocked,
    /// It waits, and gives its time to this partition.
    Donating(usize),
}

/// A scheduler that records what it is told.
#[derive(Default)]
pub struct Kernel {
    /// Each partition's state.
    pub states: [State; COUNT],
    /// The partitions that were signalled, in order.
    pub signals: Vec<usize>,
    /// The holder and handle of each resource that was taken away, in order.
    pub withdrawn: Vec<(usize, Handle)>,
}

impl Host for Kernel {
    fn block(&mut self, partition: usize) {
        self.states[partition] = State::Blocked;
    }

    fn donate(&mut self, donor: usize, donee: usize) -> Result<(), Error> {
        let mut at = donee;
        while at != donor {
            let State::Donating(next) = self.states[at] else {
                self.states[donor] = State::Donating(donee);
                return Ok(());
            };
            at = next;
        }
        Err(Error::Deadlock)
    }

    fn wake(&mut self, partition: usize) {
        self.states[partition] = State::Ready;
    }

    fn priority(&self, partition: usize) -> u8 {
        partition as u8
    }

    fn signal(&mut self, partition: usize) {
        self.signals.push(partition);
    }

    fn withdraw(&mut self, holder: usize, handle: Handle, _: Resource) {
        self.withdrawn.push((holder, handle));
    }
}

/// The capabilities and ports of the four partitions.
pub type System = Ipc<COUNT, COUNT>;

/// Starts every partition. Port 1 is privileged.
pub fn boot() -> (Box<System>, Kernel) {
    let mut ipc = Box::<System>::default();
    (0..COUNT).for_each(|port| ipc.declare_port(port, port, port == 1));
    (0..COUNT).for_each(|partition| start(&mut ipc, partition));
    (ipc, Kernel::default())
}

/// Starts a partition with its initial capabilities.
pub fn start(ipc: &mut System, partition: usize) {
    ipc.start(partition);
    let mut install = |name: &'static str, object, rights| {
        ipc.install(partition, Some(name.as_bytes()), object, rights)
    };
    for (port, name) in PORT_NAMES.into_iter().enumerate() {
        install(name, Object::Port(port as u8), Rights::SEND).unwrap();
    }
    let everything = Rights::RECEIVE | Rights::SEND | Rights::GRANT;
    install("own", Object::Port(partition as u8), everything).unwrap();
    install("a", Object::Lock(0), Rights::USE).unwrap();
    install("b", Object::Lock(1), Rights::USE).unwrap();
    install("gate", Object::Gate, Rights::USE).unwrap();
}

/// The handle of `holder`'s capability called `name`.
pub fn named(ipc: &System, holder: usize, name: impl ToString) -> Handle {
    ipc.look_up(holder, name.to_string().as_bytes()).unwrap()
}

/// Takes the message that waits at a partition's own port.
pub fn receive(ipc: &mut System, partition: usize) -> Result<Message, Error> {
    ipc.receive(partition, named(ipc, partition, "own"))?;
    ipc.collect(partition).unwrap().cloned()
}

/// One unit of memory that partition 0 owns.
pub fn memory(start: u32) -> Object {
    Object::Resource(Resource {
        kind: 0,
        owner: 0,
        count: 1,
        start,
    })
}
