//! Prints what the header of a `.ta` file claims, without checking its signature.

use ravelin_optee_abi::signed::SignedTa;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name a .ta file")?;
    let file = std::fs::read(path)?;
    let ta = SignedTa::parse(&file)?;
    let (uuid, version) = (ta.subject.uuid, ta.subject.version);
    println!("{uuid}, version {version}, {} bytes", ta.elf.len());
    Ok(())
}
