//! The guard on the model, and the steps of a random guest.

use ravelin_hal::{BusAddress, BusMap};
use ravelin_mailbox_guard::{Config, MailboxGuard, Refusal, Tag};

use super::model::*;

pub const RAM: u32 = 0xC000_0000;
pub const BUFFER: u32 = 0x100;
pub const MESSAGE: u32 = RAM | BUFFER | 8;

pub const CONFIG: Config = Config {
    bus: BusMap {
        alias_size: 0x4000_0000,
        uncached_alias: BusAddress(RAM),
        peripherals: BusAddress(0x7E00_0000),
    },
    tags: &[
        Tag::new(GET_MAC_ADDRESS, 8),
        Tag::new(GET_TEMPERATURE, 8),
        Tag::new(SET_CLOCK_RATE, 8),
        Tag::new(SET_GPIO_STATE, 8).only_for(128..=135),
    ],
    shadow: BusAddress(RAM + PRIVATE),
};

pub const TEMPERATURE: [u32; 5] = [GET_TEMPERATURE, 8, 0, 0, 0];

pub struct Rig {
    pub machine: Machine,
    pub guard: MailboxGuard<Machine, ShadowMemory>,
}

pub fn request(tags: &[u32]) -> Vec<u32> {
    [&[4 * tags.len() as u32 + 12, 0], tags, &[0]].concat()
}

impl Default for Rig {
    fn default() -> Self {
        Self::new()
    }
}

impl Rig {
    pub fn new() -> Self {
        let machine = Machine::new();
        let guard = MailboxGuard::new(CONFIG, machine.clone(), ShadowMemory(machine.clone()));
        Self { machine, guard }
    }

    pub fn post(&mut self, message: u32) -> Result<(), Refusal> {
        self.guard.write(&self.machine, WRITE, message)
    }

    pub fn read(&mut self, offset: u32) -> u32 {
        self.guard.read(&self.machine, offset)
    }

    /// One whole exchange. Returns the outcome and the guest's buffer.
    pub fn call(&mut self, request: &[u32]) -> (Result<(), Refusal>, Vec<u32>) {
        self.machine.put(BUFFER, request);
        let outcome = self.post(MESSAGE);
        self.machine.serve();
        assert!(self.guard.awaits_reply());
        assert_eq!(self.read(READ), MESSAGE);
        assert!(!self.guard.awaits_reply());
        assert_eq!(self.machine.0.borrow().escapes, [""; 0]);
        (outcome, self.machine.words(BUFFER, request.len()))
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    Post(u32, Vec<u32>),
    Write(u32, u32),
    Read(u32),
    Serve,
    Overwrite(Option<u32>),
}

/// Takes the steps, after which nothing has escaped and a request still works.
pub fn run(steps: impl IntoIterator<Item = Step>) -> Rig {
    let mut rig = Rig::new();
    for step in steps {
        match step {
            Step::Post(buffer, words) => {
                let room = (PRIVATE - buffer) as usize / 4;
                rig.machine.put(buffer, &words[..words.len().min(room)]);
                _ = rig.post(RAM | buffer | 8);
            }
            Step::Write(offset, value) => _ = rig.guard.write(&rig.machine, offset, value),
            Step::Read(offset) => _ = rig.read(offset),
            Step::Serve => rig.machine.serve(),
            Step::Overwrite(word) => rig.machine.0.borrow_mut().overwrite = word,
        }
    }
    rig.machine.serve();
    rig.machine.0.borrow_mut().overwrite = None;
    (0..8).for_each(|_| _ = rig.read(READ));
    assert_eq!(rig.call(&request(&TEMPERATURE)).1[1], SUCCESS);
    rig
}
