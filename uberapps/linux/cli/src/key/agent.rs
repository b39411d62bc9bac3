//! `ravelin key ssh-agent`: holds sshd's host key, and listens for it.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io, thread};

use super::keyring::Keyring;
use super::output::{self, cannot};
use super::{User, signer, ssh};
use crate::failure::{Code, Failure};

/// sshd keeps a connection for as long as each login lasts.
const MOST_CLIENTS: usize = 512;

pub fn run(socket: &Path, public: &Path) -> Result<(), Failure> {
    if User::current() != User::ROOT {
        return Err(Failure::new(
            Code::Denied,
            "only root may use the SSH host key",
        ));
    }
    let present = public.exists().then(|| output::read(public)).transpose()?;
    let present = String::from_utf8_lossy(present.as_deref().unwrap_or_default());
    if !present.is_empty() && !present.starts_with("ecdsa-sha2-nistp256 ") {
        let path = public.display();
        let message = format!("{path} holds something else: move it, or choose another --public");
        return Err(Failure::new(Code::Failed, message));
    }
    clear(socket).map_err(cannot("listen on", socket))?;
    for directory in [socket, public].map(output::directory_of) {
        fs::create_dir_all(directory).map_err(cannot("create", directory))?;
    }

    signer::await_supplicant();
    let (key, _) = Keyring::open()?.get_or_make(signer::HOST_KEY, User::ROOT)?;
    let line = ssh::public_line(&key.point);
    if present != line {
        // sshd first tries it as a private key, and complains if others can read it.
        output::replace(public, &line, 0o600, User::ROOT)?;
    }

    // SAFETY: `SIG_IGN` installs no handler, so no code of ours runs on the signal.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let listener = listen(socket).map_err(cannot("listen on", socket))?;
    notify_ready().map_err(cannot("notify", Path::new("$NOTIFY_SOCKET")))?;
    // Each client's thread holds one reference.
    let point = Arc::new(key.point);
    loop {
        let started = listener.accept().and_then(|(client, _)| {
            if Arc::strong_count(&point) > MOST_CLIENTS {
                return Err(io::Error::other(format!(
                    "there are {MOST_CLIENTS} already"
                )));
            }
            let point = point.clone();
            let thread = thread::Builder::new().stack_size(128 << 10);
            thread.spawn(move || ssh::serve(client, &point, signer::sign))
        });
        if let Err(error) = started {
            eprintln!("ravelin: cannot take a client: {error}");
            thread::sleep(Duration::from_millis(100));
        }
    }
}

/// Removes the socket of an agent that has ended, and nothing else.
fn clear(socket: &Path) -> io::Result<()> {
    SocketAddr::from_pathname(socket)?;
    let Ok(metadata) = socket.symlink_metadata() else {
        return Ok(());
    };
    if !metadata.file_type().is_socket() {
        return Err(io::Error::other("it exists, and is not a socket"));
    }
    match UnixStream::connect(socket) {
        Ok(_) => Err(io::Error::other("another program listens there")),
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => fs::remove_file(socket),
        Err(error) => Err(error),
    }
}

fn listen(socket: &Path) -> io::Result<UnixListener> {
    // SAFETY: the argument is no address. The process creates no other file from here on.
    unsafe { libc::umask(0o177) };
    UnixListener::bind(socket)
}

/// As `sd_notify` does.
fn notify_ready() -> io::Result<()> {
    let Some(name) = env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty()) else {
        return Ok(());
    };
    let address = match name.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(&name)?,
    };
    UnixDatagram::unbound()?
        .send_to_addr(b"READY=1", &address)
        .map(drop)
}
