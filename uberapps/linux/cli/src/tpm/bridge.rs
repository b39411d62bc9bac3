//! Carries the driver's commands to the TPM, and keeps the driver from timing out.

use std::fs::File;
use std::iter;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use ravelin_tee_client::lacks_supplicant;
use ravelin_utpm::tpm2::code::*;
use ravelin_utpm::tpm2::{LARGEST_MESSAGE, code_of, needs_storage, response};

use super::link::Link;
use super::pause;
use super::proxy::Proxy;
use crate::daemon;
use crate::failure::Failure;
use crate::trusted_app::NO_SUPPLICANT;
use crate::wait::wait_until;

/// How long a session outlasts its last command. Between sessions, the TEE can be restarted.
const IDLE: Duration = Duration::from_millis(200);
/// How long a late response waits for its command to be sent again.
const CLAIMABLE: Duration = Duration::from_secs(5);

/// Returns if the driver gives the device up.
pub fn serve(mut proxy: Proxy) {
    let (mut queue, mut buffer) = (Queue::start(call_tee), [0; LARGEST_MESSAGE]);
    while let Some(command) = proxy.receive(&mut buffer) {
        let patience = patience(&command);
        match queue.run(command, patience) {
            Some(response) => proxy.answer(&response),
            None => proxy.answer(&response(RETRY)),
        }
    }
}

/// Somewhat less than the driver waits for this command.
fn patience(command: &[u8]) -> Duration {
    match code_of(command).unwrap_or_default() {
        STARTUP
        | SHUTDOWN
        | SELF_TEST
        | GET_CAPABILITY
        | GET_RANDOM
        | NV_READ
        | PCR_EXTEND
        | HIERARCHY_CONTROL
        | HIERARCHY_CHANGE_AUTH
        | HASH_SEQUENCE_START
        | SEQUENCE_UPDATE
        | SEQUENCE_COMPLETE
        | EVENT_SEQUENCE_COMPLETE => Duration::from_millis(400),
        _ => Duration::from_secs(100),
    }
}

fn call_tee(commands: Receiver<Vec<u8>>, responses: Sender<Vec<u8>>) {
    for first in &commands {
        let mut burst = Burst::default();
        let rest = iter::from_fn(|| commands.recv_timeout(IDLE).ok());
        for command in iter::once(first).chain(rest) {
            _ = responses.send(burst.call(&command).unwrap_or_else(|failure| {
                daemon::syslog(&format!("the TPM is out of reach: {}", failure.message));
                burst = Burst::default();
                response(FAILURE).into()
            }));
        }
    }
}

/// What commands share while they follow one another closely.
#[derive(Default)]
struct Burst {
    /// In this order, so that the session closes before a restart may begin.
    session: Option<(Link, Option<File>)>,
    has_supplicant: bool,
}

impl Burst {
    fn call(&mut self, command: &[u8]) -> Result<Vec<u8>, Failure> {
        // With no supplicant the TA would wait for ever, and all its other clients with it.
        if needs_storage(command) && !self.has_supplicant {
            self.session = None;
            self.has_supplicant = wait_until(|| !lacks_supplicant());
            if !self.has_supplicant {
                daemon::syslog(&format!("the TPM has no storage: {NO_SUPPLICANT}"));
                return Ok(response(NV_UNAVAILABLE).into());
            }
        }
        let (link, _) = match &mut self.session {
            Some(session) => session,
            closed => {
                let delay = pause::delay();
                closed.insert((Link::open()?, delay))
            }
        };
        link.execute(command)
    }
}

/// Runs one command at a time, in another thread.
///
/// The driver gives some commands under a second, which a slow card can use up. It repeats one that
/// is answered with `TPM_RC_RETRY`, and the repetition then gets the response of the original.
struct Queue {
    commands: Sender<Vec<u8>>,
    responses: Receiver<Vec<u8>>,
    running: Option<Vec<u8>>,
    /// A command that ended while another waited, its response, and when that was.
    unclaimed: Option<(Vec<u8>, Vec<u8>, Instant)>,
}

impl Queue {
    fn start(work: impl FnOnce(Receiver<Vec<u8>>, Sender<Vec<u8>>) + Send + 'static) -> Self {
        let ((commands, inbox), (outbox, responses)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || work(inbox, outbox));
        Self {
            commands,
            responses,
            running: None,
            unclaimed: None,
        }
    }

    /// `None` if there is no response in time.
    fn run(&mut self, command: Vec<u8>, patience: Duration) -> Option<Vec<u8>> {
        let claimed = self.unclaimed.take_if(|(earlier, ..)| *earlier == command);
        if let Some((_, response, _)) = claimed.filter(|(.., end)| end.elapsed() < CLAIMABLE) {
            return Some(response);
        }
        if self.running.as_ref().is_some_and(|other| *other != command) {
            let response = self.responses.recv_timeout(patience).ok()?;
            self.unclaimed = Some((self.running.take()?, response, Instant::now()));
            // The wait may have used up this command's time.
            return None;
        }
        if self.running.is_none() {
            self.commands.send(command.clone()).ok()?;
            self.running = Some(command);
        }
        let response = self.responses.recv_timeout(patience).ok()?;
        self.running = None;
        Some(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    /// Each command waits for a permit. Its response is itself and the count of those before it.
    fn slow_queue() -> (Queue, Sender<()>) {
        let (permit, permits) = mpsc::channel();
        let queue = Queue::start(move |commands, responses| {
            for ((command, ()), count) in commands.iter().zip(permits).zip(0..) {
                responses.send([command, vec![count]].concat()).unwrap();
            }
        });
        (queue, permit)
    }

    #[test]
    fn repeated_command_runs_once() {
        let (mut queue, permit) = slow_queue();
        assert_eq!(queue.run(vec![7], Duration::ZERO), None);
        assert_eq!(queue.run(vec![7], Duration::ZERO), None);
        (0..2).for_each(|_| permit.send(()).unwrap());
        assert_eq!(queue.run(vec![7], LONG), Some(vec![7, 0]));
        assert_eq!(queue.run(vec![7], LONG), Some(vec![7, 1]));
    }

    #[test]
    fn late_response_goes_only_to_its_own_command() {
        let (mut queue, permit) = slow_queue();
        assert_eq!(queue.run(vec![7], Duration::ZERO), None);
        (0..3).for_each(|_| permit.send(()).unwrap());
        assert_eq!(queue.run(vec![8], LONG), None);
        assert_eq!(queue.run(vec![8], LONG), Some(vec![8, 1]));
        assert_eq!(queue.run(vec![7], LONG), Some(vec![7, 0]));
        assert_eq!(queue.run(vec![7], LONG), Some(vec![7, 2]));
    }
}
