//! Signs with the SSH host key, in a process of its own each time.
//!
//! The agent then never has the TEE open, which would keep it from being restarted. And if the
//! supplicant dies during a call, Linux takes no new one until that call's process is killed.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use ravelin_tee_client::lacks_supplicant;
use ravelin_utpm::Digest;
use zerocopy::{FromBytes, IntoBytes};

use super::User;
use super::keyring::{Keyring, Signature};
use crate::failure::{Code, Failure};

/// The host key's name, among root's keys.
pub const HOST_KEY: &str = "ssh-host";
/// After this many seconds, one attempt is taken to have hung.
const ATTEMPT_SECONDS: u32 = 20;
/// How long a request waits for the TEE to come back. sshd gives a login two minutes.
const PATIENCE: Duration = Duration::from_secs(45);

/// Returns once the supplicant runs, or after [`PATIENCE`].
pub fn await_supplicant() {
    let start = Instant::now();
    while lacks_supplicant() && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(50));
    }
}

pub fn sign(digest: &Digest) -> Option<Signature> {
    /// The PKCS#11 TA's heap is small, and it serves one call at a time.
    static TURN: Mutex<()> = Mutex::new(());
    let (start, mut pause) = (Instant::now(), Duration::from_millis(100));
    while start.elapsed() < PATIENCE {
        let turn = TURN.lock();
        if start.elapsed() < PATIENCE
            && let Ok(signature) = attempt(digest)
        {
            return Some(signature);
        }
        drop(turn);
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_secs(4));
    }
    None
}

/// The child says on standard error why it failed.
fn attempt(digest: &Digest) -> io::Result<Signature> {
    let mut child = Command::new("/proc/self/exe")
        .args(["key", "ssh-sign"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .inspect_err(|error| eprintln!("ravelin: cannot start a signer: {error}"))?;
    let sent = child.stdin.take().map(|mut input| input.write_all(digest));
    let output = child.wait_with_output()?;
    sent.transpose()?;
    Signature::read_from_bytes(&output.stdout).or(Err(io::ErrorKind::InvalidData.into()))
}

/// The child's side: a digest comes in, and its signature goes out.
pub fn serve() -> Result<(), Failure> {
    let broken = |error| Failure::new(Code::Failed, format!("cannot reach the agent: {error}"));
    // SAFETY: the argument is no address. The signal has no handler, and ends the process.
    unsafe { libc::alarm(ATTEMPT_SECONDS) };
    let mut digest = [0; 32];
    io::stdin().read_exact(&mut digest).map_err(broken)?;
    let keyring = Keyring::open()?;
    let signature = keyring.sign(&keyring.find(HOST_KEY, Some(User::ROOT))?, &digest)?;
    let mut out = io::stdout();
    (out.write_all(signature.as_bytes())
        .and_then(|()| out.flush()))
    .map_err(broken)
}
