//! Carries a driver's commands to a TPM, and keeps the driver from timing out.
//!
//! The driver gives some commands under a second, which a slow card can use up. But it repeats one
//! that is answered with `TPM_RC_RETRY`, and the repetition then gets the original's response.
//!
//! Handing each command to another thread would cost as much as the TPM does. So one thread serves,
//! and the other only watches. When a command is overdue, they change places.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use ravelin_utpm::tpm2::{code, response};

/// How often the watcher looks, while there are commands.
const TICK: Duration = Duration::from_millis(100);
/// How long a late response waits for its command to be sent again.
const CLAIMABLE: Duration = Duration::from_secs(5);

pub trait Driver: Sync {
    /// Waits for a command. `None` if there will be no more.
    fn receive(&self) -> Option<Vec<u8>>;
    fn answer(&self, response: &[u8]);
    /// How long this command may take, with a tick or two to spare.
    fn patience(&self, command: &[u8]) -> Duration;
}

pub trait Tpm: Send {
    fn call(&mut self, command: &[u8]) -> Vec<u8>;
    /// There has been no command for a tick.
    fn rest(&mut self);
}

#[derive(Default)]
struct State {
    /// When the command that is running becomes overdue.
    deadline: Option<Instant>,
    /// A command is running that has been answered already.
    is_overdue: bool,
    /// The latest such command, its response, and when it ended.
    late: Option<(Vec<u8>, Vec<u8>, Instant)>,
    was_used: bool,
    is_watched: bool,
    has_ended: bool,
}

struct Relay<D, T> {
    driver: D,
    tpm: Mutex<T>,
    state: Mutex<State>,
    changed: Condvar,
}

/// Returns once the driver has no more commands.
pub fn run(driver: impl Driver, tpm: impl Tpm) {
    let relay = Relay {
        driver,
        tpm: Mutex::new(tpm),
        state: Mutex::default(),
        changed: Condvar::new(),
    };
    thread::scope(|scope| {
        scope.spawn(|| while relay.watch() && relay.serve() {});
        while relay.serve() && relay.watch() {}
    });
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<D: Driver, T: Tpm> Relay<D, T> {
    /// Returns true once the watcher has taken over, and false at the end.
    fn serve(&self) -> bool {
        while let Some(command) = self.driver.receive() {
            if let Some(response) = self.admit(&command) {
                self.driver.answer(&response);
                continue;
            }
            let response = lock(&self.tpm).call(&command);
            let mut state = lock(&self.state);
            state.deadline = None;
            if mem::take(&mut state.is_overdue) {
                state.late = Some((command, response, Instant::now()));
                self.changed.notify_all();
                return true;
            }
            drop(state);
            self.driver.answer(&response);
        }
        lock(&self.state).has_ended = true;
        self.changed.notify_all();
        false
    }

    /// Starts a command's time, unless it has an answer without the TPM.
    fn admit(&self, command: &[u8]) -> Option<Vec<u8>> {
        let (mut state, patience) = (lock(&self.state), self.driver.patience(command));
        let must_wait = state.is_overdue;
        if must_wait {
            state = self.wait(state, patience, |state| state.is_overdue);
        }
        let claimed = state.late.take_if(|(earlier, ..)| earlier == command);
        if let Some((_, response, _)) = claimed.filter(|(.., end)| end.elapsed() < CLAIMABLE) {
            return Some(response);
        }
        // The wait may have used up this command's time.
        if must_wait {
            return Some(response(code::RETRY).into());
        }
        (state.deadline, state.was_used) = (Some(Instant::now() + patience), true);
        if !mem::replace(&mut state.is_watched, true) {
            self.changed.notify_all();
        }
        None
    }

    /// Returns true once it has answered an overdue command, and false at the end.
    fn watch(&self) -> bool {
        let mut state = lock(&self.state);
        loop {
            state = self.wait(state, Duration::MAX, |it| !it.is_watched && !it.has_ended);
            state = self.wait(state, TICK, |state| !state.has_ended);
            if state.has_ended {
                return false;
            }
            if state.deadline.take_if(|it| *it <= Instant::now()).is_some() {
                state.is_overdue = true;
                self.driver.answer(&response(code::RETRY));
                return true;
            }
            if state.deadline.is_none() && !mem::take(&mut state.was_used) {
                state.is_watched = false;
                lock(&self.tpm).rest();
            }
        }
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        longest: Duration,
        condition: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        let waited = self.changed.wait_timeout_while(state, longest, condition);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, Sender, channel};

    use super::*;

    const RETRY: [u8; 10] = [0x80, 1, 0, 0, 0, 10, 0, 0, 9, 0x22];

    struct Pipes(Mutex<Receiver<Vec<u8>>>, Sender<Vec<u8>>);

    impl Driver for Pipes {
        fn receive(&self) -> Option<Vec<u8>> {
            lock(&self.0).recv().ok()
        }

        fn answer(&self, response: &[u8]) {
            self.1.send(response.to_vec()).unwrap();
        }

        fn patience(&self, command: &[u8]) -> Duration {
            Duration::from_millis(if command == [8] { 60_000 } else { 1 })
        }
    }

    /// Each command waits for a permit. Its response is itself and the count of those before it.
    struct Slow(Receiver<()>, u8, Sender<()>);

    impl Tpm for Slow {
        fn call(&mut self, command: &[u8]) -> Vec<u8> {
            self.0.recv().unwrap();
            self.1 += 1;
            [command, &[self.1 - 1]].concat()
        }

        fn rest(&mut self) {
            _ = self.2.send(());
        }
    }

    #[test]
    fn overdue_command_runs_once_and_only_its_repetition_gets_the_response() {
        let ((commands, inbox), (outbox, responses)) = (channel(), channel());
        let ((permit, permits), (rested, rests)) = (channel(), channel());
        let relay = thread::spawn(|| run(Pipes(inbox.into(), outbox), Slow(permits, 0, rested)));
        let ask = |command: u8| {
            commands.send(vec![command]).unwrap();
            responses.recv().unwrap()
        };
        let insist = |command| (0..).map(|_| ask(command)).find(|it| *it != RETRY).unwrap();

        // The threads change places in each round.
        for first in [0, 3] {
            assert!([7, 7, 9].map(ask).iter().all(|answer| *answer == RETRY));
            (0..3).for_each(|_| permit.send(()).unwrap());
            assert_eq!(insist(8), [8, first + 1]);
            assert_eq!(insist(7), [7, first]);
            assert_eq!(insist(7), [7, first + 2]);
        }
        rests.recv().unwrap();
        drop(commands);
        relay.join().unwrap();
    }
}
