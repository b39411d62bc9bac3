//! A thread is a lock on its registers, so these run under loom, which reports any race for them.

use loom::sync::Arc;

use super::*;

const GUESTS: [u64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];
const OWN: u64 = 0x600d;

/// Runs a call until it stops in this way, with `OWN` in its first register.
fn stop(thread: &Thread, stop: Stop) -> Stopped<'_> {
    let mut idle = thread.begin().unwrap();
    idle.saved().identity = 31;
    idle.call(GUESTS).run(|saved| {
        assert_eq!(saved.x[..8], GUESTS);
        (saved.x[0], saved.pc) = (OWN, 4);
        stop
    })
}

fn pause(thread: &Thread, pause: Pause) -> Token {
    let how = match pause {
        Pause::Rpc => Stop::Suspended,
        _ => Stop::Interrupted,
    };
    match (stop(thread, how), pause) {
        (Stopped::Interrupted(it), Pause::Interrupted) => it.pause(15),
        (Stopped::Interrupted(it), _) => it.pause_yielding(15),
        (Stopped::Suspended(it), _) => {
            let (request, token) = it.pause(15);
            assert_eq!(request, [2, 3, 4]);
            token
        }
        _ => unreachable!(),
    }
}

/// Runs a thread to its call's end, and returns its first register.
fn finish(thread: Held<'_, InCall>) -> u64 {
    let mut first = 0;
    thread.run(|saved| {
        first = saved.x[0];
        Stop::Returned
    });
    first
}

#[test]
fn call_that_returns_frees_its_thread() {
    loom::model(|| {
        let [thread, other] = [(); 2].map(|()| Thread::default());
        let stopped = stop(&thread, Stop::Returned);
        assert!(matches!(stopped, Stopped::Returned([2, 3, 4, 5])));
        assert!(thread.status() == Status::Free && !thread.is_busy());
        let mut idle = thread.begin().unwrap();
        assert!(idle.is(&thread) && !idle.is(&other) && idle.pc() == 4);
        assert!(thread.status() == Status::Held && thread.is_busy());
        assert!(thread.begin().is_none() && thread.seize().is_none());
    });
}

#[test]
fn paused_thread_takes_the_guests_registers_only_if_it_asked_for_them() {
    for (why, first) in [
        (Pause::Interrupted, OWN),
        (Pause::ForeignInterrupt, OWN),
        (Pause::Rpc, 9),
    ] {
        loom::model(move || {
            let thread = Thread::default();
            let token = pause(&thread, why);
            assert!((token.tee(), token.thread()) == (15, 31) && token.is(why));
            assert!(thread.status() == Status::Paused(token) && thread.is_busy());
            assert_eq!(finish(thread.resume(token, &[9; 8]).unwrap()), first);
        });
    }
}

#[test]
fn paused_thread_resumes_once_and_only_with_its_latest_token() {
    loom::model(|| {
        let thread = Thread::default();
        let first = pause(&thread, Pause::Interrupted);
        let second = thread.resume(first, &GUESTS).unwrap().pause(15);
        assert!(thread.resume(first, &GUESTS).is_none() && thread.begin().is_none());
        finish(thread.resume(second, &GUESTS).unwrap());
        assert!(thread.resume(second, &GUESTS).is_none() && thread.begin().is_some());
    });
}

#[test]
fn call_that_did_not_return_keeps_its_thread_until_a_wipe() {
    for how in [Stop::Interrupted, Stop::Suspended, Stop::Dead] {
        loom::model(move || {
            let thread = Thread::default();
            drop(stop(&thread, how));
            assert!(thread.status() == Status::Abandoned && !thread.is_busy());
            assert!(thread.begin().is_none());
            let wiped = thread.seize().unwrap().wipe();
            assert!(thread.begin().is_none());
            drop(wiped);
            assert_eq!(thread.begin().unwrap().pc(), 0);
        });
    }
}

#[test]
fn erasing_zeros_a_thread_that_a_core_holds() {
    loom::model(|| {
        let thread = Thread::default();
        let token = pause(&thread, Pause::Interrupted);
        let mut held = thread.resume(token, &GUESTS).unwrap();
        // SAFETY: there is one core, and it has no reference to the registers.
        unsafe { thread.erase() };
        assert_eq!(held.pc(), 0);
    });
}

#[test]
fn restart_that_meets_a_running_thread_frees_no_call() {
    loom::model(|| {
        let threads = [(); 2].map(|()| Thread::default());
        let token = pause(&threads[0], Pause::Interrupted);
        let running = threads[1].begin().unwrap();
        assert!(wipe_all(&threads).is_none() && threads[0].resume(token, &GUESTS).is_none());
        assert_eq!(threads[0].begin().unwrap().pc(), 0);
        drop(running);
        assert_eq!(wipe_all(&threads).unwrap().len(), 2);
    });
}

#[test]
fn of_two_cores_with_one_token_only_one_continues_the_call() {
    loom::model(|| {
        let thread = Arc::new(Thread::default());
        let token = pause(&thread, Pause::Interrupted);
        let resume = move |thread: &Thread| thread.resume(token, &GUESTS).map(finish);
        let other_core = thread.clone();
        let theirs = loom::thread::spawn(move || resume(&other_core));
        let ours = resume(&thread);
        assert_eq!(ours.xor(theirs.join().unwrap()), Some(OWN));
    });
}

#[test]
fn new_call_never_meets_the_registers_of_one_that_is_being_resumed_or_wiped() {
    loom::model(|| {
        let thread = Arc::new(Thread::default());
        let token = pause(&thread, Pause::Interrupted);
        let (resumer, restarter) = (thread.clone(), thread.clone());
        let resumed = loom::thread::spawn(move || {
            let held = resumer.resume(token, &GUESTS)?;
            held.run(|saved| {
                assert_eq!((saved.x[0], saved.pc), (OWN, 4));
                saved.pc = 0;
                Stop::Returned
            });
            Some(())
        });
        let restarted = loom::thread::spawn(move || drop(restarter.seize().map(Held::wipe)));
        if let Some(mut idle) = thread.begin() {
            assert_eq!(idle.pc(), 0);
            finish(idle.call(GUESTS));
        }
        resumed.join().unwrap();
        restarted.join().unwrap();
        assert_eq!(thread.status(), Status::Free);
    });
}
