//! TAs' system calls, among Linux's calls, updates, bad replies and shortages of memory.

use ravelin_optee_abi::message::*;
use ravelin_optee_abi::ta::{CLOSE_SESSION, INVOKE_COMMAND, OPEN_SESSION};
use ravelin_tee::fake::linux::{CLIENT_PAGES, MAPPED_END};
use ravelin_tee::fake::{Device, Event, KEPT, PLAIN, Step, with};

use super::common::{FILE, VERSIONS, finish, install, reply};
use super::scripts::{TAS, scripts};
use crate::input::Input;

const PAGE: u64 = CLIENT_PAGES.start;
const COOKIE: u64 = 1;

fn parameter(input: &mut Input) -> Parameter {
    let offset = input.pick(&[0, 100, 4090]);
    let size = input.pick(&[16, 0, 4096, 5000]);
    match input.below(6) {
        0 => Parameter::default(),
        1 => Parameter::new(VALUE_INOUT, offset, size, 0),
        2 => Parameter::new(RMEM_INOUT, offset, size, COOKIE),
        // It runs into pages that have vanished.
        3 => Parameter::new(TMEM_INPUT, MAPPED_END - 8, size, 0),
        _ => Parameter::new(TMEM_INOUT, PAGE + offset, size, 0),
    }
}

fn register(device: &Device, first_page: u64) {
    let pages = [first_page, 5, 2].map(|index| PAGE + 4096 * index);
    _ = device.register(COOKIE, &pages, 8, 10_000);
}

/// What Linux does on another thread while a TA is stopped. None of it waits for that TA.
fn interruption(device: &Device, session: u32, input: &mut Input) -> Step {
    let (device, choice, version) = (device.clone(), input.below(4), input.below(VERSIONS));
    Step::Meanwhile(Box::new(move || {
        let scripts = with(|world| std::mem::take(&mut world.scripts));
        match choice {
            0 => _ = device.cancel(session),
            1 => _ = device.unregister(COOKIE),
            2 => register(&device, version.into()),
            _ => {
                install(version);
                _ = device.open(FILE);
            }
        }
        with(|world| world.scripts = scripts);
    }))
}

pub fn run(bytes: &[u8]) -> bool {
    let (device, mut input) = (Device::boot(), Input(bytes));
    install(0);
    register(&device, 0);
    let mut sessions = Vec::from([PLAIN, KEPT].map(|uuid| device.open(uuid).unwrap()));
    while !input.0.is_empty() {
        let session = input.pick(&sessions);
        let queue = |input: &mut Input, function| {
            let scripts = scripts(input, function, &|input| {
                interruption(&device, session, input)
            });
            with(|world| world.scripts.extend(scripts));
        };
        match input.below(16) {
            0..3 => {
                let uuid = input.pick(TAS);
                queue(&mut input, OPEN_SESSION);
                sessions.extend(device.open(uuid));
            }
            3 => {
                queue(&mut input, CLOSE_SESSION);
                _ = device.close(session);
            }
            4 => install(input.below(VERSIONS)),
            5 => {
                let replies = Vec::from_iter((0..input.below(16)).map(|_| reply(&mut input)));
                with(|world| world.linux.replies.extend(replies));
            }
            6 => {
                let left = input.below(64);
                with(|world| world.allocations_left = (left < 32).then_some(left));
            }
            _ => {
                let mut parameters =
                    Vec::from_iter((0..input.below(5)).map(|_| parameter(&mut input)));
                queue(&mut input, INVOKE_COMMAND);
                device.send(CMD_INVOKE_COMMAND, session, &mut parameters);
            }
        }
    }
    let is_success = |event: &Event| matches!(event, Event::Answered(Ok(())));
    let has_served = with(|world| world.events.iter().any(is_success));
    finish(&device, [COOKIE]);
    has_served
}
