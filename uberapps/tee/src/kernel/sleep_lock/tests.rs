//! Every interleaving of a few threads, by `loom`. It fails a model in which all threads sleep.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use loom::sync::{Condvar, Mutex};

use super::*;

/// `loom`'s atomic, with loads and stores made as read-modify-writes. The lock relies on `SeqCst`,
/// which `loom` weakens to acquire and release, but a read-modify-write always sees the latest value.
pub struct AtomicU32(loom::sync::atomic::AtomicU32);

impl AtomicU32 {
    pub fn new(value: u32) -> Self {
        Self(loom::sync::atomic::AtomicU32::new(value))
    }

    pub fn load(&self, order: Ordering) -> u32 {
        assert_eq!(order, SeqCst);
        self.0.fetch_or(0, order)
    }

    pub fn store(&self, value: u32, order: Ordering) {
        assert_eq!(order, SeqCst);
        self.0.swap(value, order);
    }
}

impl Deref for AtomicU32 {
    type Target = loom::sync::atomic::AtomicU32;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Two locks, and Linux's notifications, each of which is kept until its thread waits.
struct System {
    locks: [SleepLock<u32>; 2],
    graph: Mutex<WaitGraph>,
    notifications: [(Mutex<bool>, Condvar); 3],
}

struct Thread(u32, Arc<System>);

impl Waiter for Thread {
    fn id(&self) -> u32 {
        self.0
    }

    fn wait_graph(&self) -> impl DerefMut<Target = WaitGraph> {
        self.1.graph.lock().unwrap()
    }

    fn await_notification(&self) {
        let (is_pending, changed) = &self.1.notifications[self.0 as usize];
        let mut is_pending = is_pending.lock().unwrap();
        while !core::mem::take(&mut *is_pending) {
            is_pending = changed.wait(is_pending).unwrap();
        }
    }

    fn notify(&self, thread: u32) {
        let (is_pending, changed) = &self.1.notifications[thread as usize];
        *is_pending.lock().unwrap() = true;
        changed.notify_one();
    }
}

impl Thread {
    fn lock(&self, index: u32) -> Result<Guard<'_, u32, Self>> {
        self.1.locks[index as usize].lock(self)
    }
}

/// Runs `work` on each of `threads` threads, and gives `check` their results.
fn explore<R: Send + 'static>(
    threads: u32,
    preemptions: Option<usize>,
    work: fn(&Thread) -> R,
    check: impl Fn(Vec<R>) + Send + Sync + 'static,
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = preemptions;
    model.check(move || {
        let system = Arc::new(System {
            locks: [0, 0].map(SleepLock::new),
            graph: Mutex::new(WaitGraph::default()),
            notifications: core::array::from_fn(|_| (Mutex::new(false), Condvar::new())),
        });
        let others = Vec::from_iter((1..threads).map(|id| {
            let thread = Thread(id, system.clone());
            loom::thread::spawn(move || work(&thread))
        }));
        let mut results = Vec::from([work(&Thread(0, system))]);
        results.extend(others.into_iter().map(|other| other.join().unwrap()));
        check(results);
    });
}

/// Returns the count that it found.
fn count(thread: &Thread) -> u32 {
    let mut count = thread.lock(0).unwrap();
    *count += 1;
    *count - 1
}

fn each_count_is_seen_once(mut counts: Vec<u32>) {
    counts.sort();
    assert!(counts.iter().copied().eq(0..counts.len() as u32));
}

#[test]
fn two_threads_take_turns_and_lose_no_wakeup() {
    explore(2, None, count, each_count_is_seen_once);
}

#[test]
fn three_threads_take_turns_and_lose_no_wakeup() {
    explore(3, Some(3), count, each_count_is_seen_once);
}

#[test]
fn holder_that_locks_again_is_refused() {
    let twice = |thread: &Thread| {
        let _held = thread.lock(0).unwrap();
        thread.lock(0).map(drop)
    };
    explore(2, Some(3), twice, |results| {
        assert_eq!(results, [Err(Error::BUSY); 2])
    });
}

#[test]
fn locks_taken_in_opposite_orders_refuse_at_most_one_thread() {
    static HAS_REFUSED: AtomicBool = AtomicBool::new(false);
    let both = |thread: &Thread| {
        let _first = thread.lock(thread.0).unwrap();
        thread.lock(1 - thread.0).map(drop)
    };
    explore(2, Some(4), both, |results| {
        assert!(results.contains(&Ok(())));
        HAS_REFUSED.fetch_or(results.contains(&Err(Error::BUSY)), SeqCst);
    });
    assert!(HAS_REFUSED.load(SeqCst));
}
