//! Prints the median nanoseconds of each command, on 32 bytes, from Linux. It extends PCR 23.

use std::time::Instant;

use ravelin_tee_client::{Context, Error, Login};
use ravelin_utpm::{Client, SIGNER, UUID};

const ROUNDS: usize = 11;

fn report<T>(name: &str, mut work: impl FnMut() -> Result<T, Error>) -> Result<(), Error> {
    let mut times = [0; ROUNDS];
    for time in &mut times {
        let start = Instant::now();
        work()?;
        *time = start.elapsed().as_nanos();
    }
    times.sort_unstable();
    println!("{name}: {}", times[ROUNDS / 2]);
    Ok(())
}

fn main() -> Result<(), Error> {
    let (mut tpm, data) = (
        Client(Context::open()?.session(UUID, Login::User)?),
        [7; 32],
    );
    let blob = tpm.seal(SIGNER, &data)?;
    report("seal", || tpm.seal(SIGNER, &data))?;
    report("unseal", || tpm.unseal(&blob))?;
    report("quote", || tpm.quote(&data))?;
    report("extend", || tpm.extend(23, &data, "example"))
}
