//! `ravelin utpm seal`, `unseal` and `reseal`.

use std::ffi::OsStr;
use std::path::Path;

use ravelin_tee_client::lacks_supplicant;
use ravelin_utpm::{BOOT_MASK, LARGEST_DATA, sealed};

use super::pins;
use super::session::{explain, open, read_update};
use crate::failure::Failure;
use crate::files;

const LARGEST_BLOB: usize = LARGEST_DATA + sealed::OVERHEAD;
/// A stream that is redirected leads to its file by these.
const INPUT: &str = "/proc/self/fd/0";
const OUTPUT: &str = "/proc/self/fd/1";

fn path_or<'a>(name: Option<&'a OsStr>, stream: &'static str) -> &'a Path {
    name.filter(|&name| name != "-")
        .map_or(Path::new(stream), Path::new)
}

/// Writes a blob, and passes it the pin of any that it overwrites.
fn keep(out: Option<&OsStr>, blob: &[u8], json: bool) -> Result<(), Failure> {
    let path = path_or(out, OUTPUT);
    let replaced = (path != OUTPUT && path.is_file()).then(|| files::read(out, LARGEST_BLOB));
    let replaced = replaced.and_then(Result::ok).unwrap_or_default();
    files::write(out, blob, json)?;
    pins::record(path, blob, &replaced);
    Ok(())
}

pub fn seal(
    file: Option<&OsStr>,
    mask: u32,
    out: Option<&OsStr>,
    json: bool,
) -> Result<(), Failure> {
    files::require_destination(out, json)?;
    let (mut tpm, data) = (open()?, files::read(file, LARGEST_DATA)?);
    let blob = tpm.seal(mask, &data);
    let blob = blob.map_err(|error| explain(error, "these PCRs", &[]))?;
    keep(out, &blob, json).inspect_err(|_| pins::record(Path::new(""), &[], &blob))?;
    if mask & BOOT_MASK != 0 && lacks_supplicant() {
        eprintln!(
            "ravelin: warning: `ravelin update` will know of this blob only in boots that open it, until one has a supplicant"
        );
    }
    Ok(())
}

pub fn unseal(file: Option<&OsStr>, out: Option<&OsStr>, json: bool) -> Result<(), Failure> {
    let (mut tpm, blob) = (open()?, files::read(file, LARGEST_BLOB)?);
    let data = tpm.unseal(&blob);
    // `ravelin confirm` names a blob that does not open, too.
    pins::record(path_or(file, INPUT), &blob, &[]);
    let data = data.map_err(|error| explain(error, &files::title(file), &blob))?;
    files::write(out, &data, json)
}

pub fn reseal(
    file: Option<&OsStr>,
    image: &OsStr,
    out: Option<&OsStr>,
    json: bool,
) -> Result<(), Failure> {
    let (mut tpm, blob) = (open()?, files::read(file, LARGEST_BLOB)?);
    let next = tpm.reseal(&blob, &read_update(image)?);
    let next = next.map_err(|error| explain(error, &files::title(file), &blob))?;
    keep(out.or(file), &next, json).inspect_err(|_| {
        // The original is still the only copy. Opening it gives it its pin back.
        if tpm.unseal(&blob).is_ok() {
            pins::record(path_or(file, INPUT), &blob, &next);
        }
    })
}
