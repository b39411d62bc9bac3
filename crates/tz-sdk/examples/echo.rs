//! A task that answers each request on its port `echo` with the request.

#![cfg_attr(target_os = "none", no_std, no_main)]

use ravelin_tz_sdk::{Capability, Error, MAX_MESSAGE, task};

task!(serve);

fn serve() -> Result<(), Error> {
    let port = Capability::look_up("echo")?;
    let (mut last, mut next) = (&mut [0; MAX_MESSAGE], &mut [0; MAX_MESSAGE]);
    let mut request = port.receive_blocking(last)?;
    loop {
        request = port.reply_receive(request.reply, &last[..request.length], next)?;
        (last, next) = (next, last);
    }
}
