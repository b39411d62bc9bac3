//! Going into the background, once the work that can fail is done.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::process;

use crate::failure::{Code, Failure};

/// The process that the user started, which is waiting.
pub struct Parent(PipeWriter);

/// Returns in a child. The parent exits once it is released, or else as the child does.
pub fn fork() -> Result<Parent, Failure> {
    let (mut reader, writer) = io::pipe().map_err(failure)?;
    // SAFETY: no other thread has started yet, so the child inherits no lock that is held.
    match unsafe { libc::fork() } {
        -1 => Err(failure(io::Error::last_os_error())),
        0 => Ok(Parent(writer)),
        child => {
            drop(writer);
            if reader.read_exact(&mut [0]).is_ok() {
                process::exit(0);
            }
            let mut status = 0;
            // SAFETY: `waitpid` writes only to `status`, which is a live integer.
            unsafe { libc::waitpid(child, &mut status, 0) };
            match libc::WEXITSTATUS(status) {
                0 => process::exit(Code::Failed as i32),
                code => process::exit(code),
            }
        }
    }
}

impl Parent {
    /// Lets go of the terminal, the standard streams and the working directory.
    pub fn release(mut self) -> Result<(), Failure> {
        let null = File::options()
            .read(true)
            .write(true)
            .open("/dev/null")
            .map_err(failure)?;
        // SAFETY: these calls take no pointer, and the standard streams stay open.
        unsafe {
            libc::setsid();
            (0..3).for_each(|stream| _ = libc::dup2(null.as_raw_fd(), stream));
        }
        std::env::set_current_dir("/")
            .and_then(|()| self.0.write_all(&[0]))
            .map_err(failure)
    }
}

/// Tells the system log, and the standard error of a server that still has one.
pub fn log(message: &str) {
    let _ = writeln!(io::stderr(), "ravelin: {message}");
    syslog(message);
}

pub fn syslog(message: &str) {
    let message = CString::new(message).unwrap_or_default();
    // SAFETY: the format takes one string, and both end in a NUL.
    unsafe {
        libc::syslog(
            libc::LOG_DAEMON | libc::LOG_ERR,
            c"%s".as_ptr(),
            message.as_ptr(),
        )
    };
}

/// Makes a write past `ulimit -f` give `EFBIG`, where it would kill the server.
pub fn survive_file_limit() {
    // SAFETY: `SIG_IGN` installs no handler, so no code of ours runs on the signal.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

fn failure(error: io::Error) -> Failure {
    let message = format!("cannot go into the background: {error}");
    Failure::new(Code::Failed, message)
}
