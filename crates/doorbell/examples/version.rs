//! Prints the hypervisor's release. Run it as root in a guest.

use ravelin_doorbell::abi::status::{STATUS, Status};
use ravelin_doorbell::{Doorbell, Error};

fn main() -> Result<(), Error> {
    let (status, _) = Doorbell::open()?.fetch::<Status>(STATUS, &[])?;
    println!("Ravelin {}", status.release.as_str());
    Ok(())
}
