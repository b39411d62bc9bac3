//! What `tee-supplicant` does for us: it fetches TAs, and keeps the store's file.

use alloc::vec::Vec;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::trusted_os::KEEP_FILE;
use ravelin_optee_abi::message::{Parameter, RMEM_INPUT, RMEM_OUTPUT, TMEM_OUTPUT};
use ravelin_optee_abi::{Error, Result, Uuid, rpc};
use ravelin_secure_storage as storage;

use crate::rpc::{OUTPUT, input};
use crate::sync::SpinLock;
use crate::thread::Thread;
use crate::{cpu, heap, read_ahead};

/// A directory that lists more than this is not the store's.
const MOST_FILES: usize = 100_000;
const LONGEST_NAME: usize = 256;
/// A file that exists only while the store's is being created.
const WITNESS: &str = "ravelin.tmp";
/// For how many milliseconds the open file is taken to be the one that has the store's name.
/// Checking at each change would cost more than the change itself.
const TRUSTED_FOR: u64 = 100;

/// When the store's file was last opened.
static OPENED_AT: AtomicU64 = AtomicU64::new(0);
/// Linux passes on no request for a killed client, so its descriptors are closed by the next call
/// that opens one. Only the store's file and a listing or the witness are ever open at once.
static UNCLOSED: SpinLock<heapless::Vec<(u64, Descriptor), 2>> =
    SpinLock::new(heapless::Vec::new());

/// A private copy of a TA's file.
pub fn fetch_ta(uuid: Uuid) -> Result<Vec<u8>> {
    let thread = Thread::current();
    let [a, b]: [u64; 2] = zerocopy::transmute!(uuid.0);
    let mut query = [input(a, b, 0), Parameter::new(TMEM_OUTPUT, 0, 0, 0)];
    thread.request(rpc::CMD_LOAD_TA, &mut query)?;
    let size = query[1].b as usize;
    let mut file = heap::vector(size)
        .inspect_err(|_| log!("TA {uuid} does not fit: raise the TEE's memory"))?;
    file.resize(size, 0);
    thread.with_transfer(size, |transfer| {
        thread.request(
            rpc::CMD_LOAD_TA,
            &mut [input(a, b, 0), transfer.parameter(RMEM_OUTPUT, size)],
        )?;
        transfer.memory.read(&mut file)
    })?;
    Ok(file)
}

/// The supplicant's directory.
pub struct Files {
    /// Whether a file may be created only beside [`KEEP_FILE`]. Under a disk that is not mounted
    /// lies an empty directory, perhaps in RAM, and a store there would take the record with it.
    pub must_last: bool,
}

/// A descriptor of the supplicant's.
pub struct Descriptor(u64);

fn failure(error: Error) -> storage::Error {
    match error {
        Error::STORAGE_NO_SPACE => storage::Error::NoSpace,
        _ => storage::Error::Io,
    }
}

fn open(operation: u64, name: &str) -> Result<Descriptor> {
    read_ahead::forget();
    let unclosed = core::mem::take(&mut *UNCLOSED.lock());
    for (operation, descriptor) in unclosed {
        close(operation, descriptor);
    }
    if !UNCLOSED.lock().is_empty() {
        return Err(Error::COMMUNICATION);
    }
    let mut answer = [OUTPUT];
    request_by_name(operation, name, &mut answer)?;
    Ok(Descriptor(answer[0].a))
}

/// The supplicant insists on the exact number of `outputs`, which is none or one.
fn request_by_name(operation: u64, name: &str, outputs: &mut [Parameter]) -> Result {
    let (thread, path) = (Thread::current(), alloc::format!("/{name}\0"));
    thread.with_transfer(path.len(), |transfer| {
        transfer.memory.write(path.as_bytes())?;
        let mut parameters = [
            input(operation, 0, 0),
            transfer.parameter(RMEM_INPUT, path.len()),
            OUTPUT,
        ];
        let parameters = &mut parameters[..2 + outputs.len()];
        thread.request(rpc::CMD_FS, parameters)?;
        outputs.copy_from_slice(&parameters[2..]);
        Ok(())
    })
}

fn read(request: Parameter, into: &mut [u8]) -> Result<usize> {
    let thread = Thread::current();
    thread.with_transfer(into.len(), |transfer| {
        let mut parameters = [request, transfer.parameter(RMEM_OUTPUT, into.len())];
        thread.request(rpc::CMD_FS, &mut parameters)?;
        let filled = into
            .get_mut(..parameters[1].b as usize)
            .ok_or(Error::COMMUNICATION)?;
        transfer.memory.read(filled)?;
        Ok(filled.len())
    })
}

fn close(operation: u64, descriptor: Descriptor) {
    let closed = Thread::current().request(rpc::CMD_FS, &mut [input(operation, descriptor.0, 0)]);
    if closed == Err(Error::COMMUNICATION) {
        let _ = UNCLOSED.lock().push((operation, descriptor));
    }
}

/// `ITEM_NOT_FOUND` means that the directory is empty, or that the supplicant failed to open it.
fn lists(name: &str) -> Result<bool> {
    let directory = open(rpc::FS_OPENDIR, "")?;
    let found = search(&directory, name);
    close(rpc::FS_CLOSEDIR, directory);
    found
}

/// The supplicant's create truncates. With a witness in the directory, a listing that fails cannot
/// pass for an empty one.
fn create_new(name: &str) -> Result<Descriptor> {
    close(rpc::FS_CLOSE, open(rpc::FS_CREATE, WITNESS)?);
    let is_taken = lists(name);
    let _ = request_by_name(rpc::FS_REMOVE, WITNESS, &mut []);
    if is_taken? {
        return Err(Error::ACCESS_CONFLICT);
    }
    open(rpc::FS_CREATE, name)
}

fn search(directory: &Descriptor, name: &str) -> Result<bool> {
    let mut entry = [0; LONGEST_NAME];
    for _ in 0..MOST_FILES {
        match read(input(rpc::FS_READDIR, directory.0, 0), &mut entry) {
            Ok(length) if entry[..length].strip_suffix(b"\0") == Some(name.as_bytes()) => {
                return Ok(true);
            }
            Ok(_) => {}
            Err(Error::ITEM_NOT_FOUND) => return Ok(false),
            Err(error) => return Err(error),
        }
    }
    Err(Error::EXCESS_DATA)
}

impl storage::Files for Files {
    type File = Descriptor;

    fn is_listed(&mut self, name: &str) -> core::result::Result<bool, storage::Error> {
        match lists(name) {
            Err(Error::ITEM_NOT_FOUND) => match open(rpc::FS_OPEN, name) {
                Err(Error::ITEM_NOT_FOUND) => Ok(false),
                opened => opened.map(|file| self.close(file)).map(|()| true),
            },
            result => result,
        }
        .map_err(failure)
    }

    fn open(&mut self, name: &str) -> core::result::Result<Descriptor, storage::Error> {
        let file = open(rpc::FS_OPEN, name).map_err(failure)?;
        OPENED_AT.store(cpu::now(), Relaxed);
        Ok(file)
    }

    fn create(&mut self, name: &str) -> core::result::Result<Descriptor, storage::Error> {
        if self.must_last && !self.is_listed(KEEP_FILE)? {
            log!(
                "storage: the supplicant's directory has no {KEEP_FILE}, so it may not outlast a \
                 reboot: run `ravelin tee mount`"
            );
            return Err(storage::Error::Absent);
        }
        create_new(name).map_err(failure)
    }

    fn read(
        &mut self,
        file: &Descriptor,
        offset: u64,
        into: &mut [u8],
    ) -> core::result::Result<usize, storage::Error> {
        let fetch = |into: &mut [u8]| read(input(rpc::FS_READ, file.0, offset), into);
        read_ahead::read(offset, into, fetch).map_err(failure)
    }

    fn write(
        &mut self,
        file: &Descriptor,
        offset: u64,
        from: &[u8],
    ) -> core::result::Result<(), storage::Error> {
        read_ahead::forget();
        let thread = Thread::current();
        let written = thread.with_transfer(from.len(), |transfer| {
            transfer.memory.write(from)?;
            let request = input(rpc::FS_WRITE, file.0, offset);
            thread.request(
                rpc::CMD_FS,
                &mut [request, transfer.parameter(RMEM_INPUT, from.len())],
            )
        });
        written.map_err(failure)
    }

    fn close(&mut self, file: Descriptor) {
        close(rpc::FS_CLOSE, file);
    }

    fn should_reopen(&mut self) -> bool {
        cpu::now() >= OPENED_AT.load(Relaxed) + TRUSTED_FOR
    }
}
