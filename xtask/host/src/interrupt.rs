//! Tidies up when Ctrl-C, SIGTERM or a hang-up ends the tool. No destructor runs then.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::{fs, io, mem, ptr, thread};

use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
use signal_hook::iterator::Signals;

/// What there is to tidy.
struct Pending {
    paths: Vec<PathBuf>,
    last_step: Option<fn()>,
}

static PENDING: Mutex<Pending> = Mutex::new(Pending {
    paths: Vec::new(),
    last_step: None,
});

/// One of `tempfile`'s files or directories, which a signal removes too.
pub struct Temporary<T> {
    // Fields drop in order, so the file has gone before it leaves the list.
    inner: T,
    _entry: Entry,
}

struct Entry(PathBuf);

impl<T: AsRef<Path>> Temporary<T> {
    /// No signal is acted on between `create` and the listing of its result.
    pub fn new(create: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        let mut pending = pending();
        let inner = create()?;
        let path = inner.as_ref().to_owned();
        pending.paths.push(path.clone());
        Ok(Self {
            inner,
            _entry: Entry(path),
        })
    }

    /// Lets `rename` give it its lasting name. A signal finds that either done or not begun.
    pub fn keep<R>(self, rename: impl FnOnce(T) -> R) -> R {
        let _pending = pending();
        rename(self.inner)
    }
}

impl<T> Deref for Temporary<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        pending().paths.retain(|path| *path != self.0);
    }
}

/// Has `step` run just before a signal ends the tool, in place of any earlier one.
pub fn set_last_step(step: fn()) {
    pending().last_step = Some(step);
}

fn pending() -> MutexGuard<'static, Pending> {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        // `nohup`, and a shell's background jobs, ask for some signals to be ignored.
        let wanted = [SIGINT, SIGTERM, SIGHUP]
            .into_iter()
            .filter(|&signal| !is_ignored(signal));
        if let Ok(mut signals) = Signals::new(wanted) {
            thread::spawn(move || signals.forever().for_each(tidy_and_die));
        }
    });
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`. With no new action, the call only fills in the old one.
    unsafe {
        let mut old: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut old) == 0 && old.sa_sigaction == libc::SIG_IGN
    }
}

fn tidy_and_die(signal: c_int) {
    // The lock is held to the end, so that no other thread makes another file.
    let pending = pending();
    for path in &pending.paths {
        _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    pending.last_step.inspect(|step| step());
    // Dying of the signal tells a calling shell to stop its script too.
    _ = signal_hook::low_level::emulate_default_handler(signal);
}
