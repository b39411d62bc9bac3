//! What `tee-supplicant` does for the kernel: it fetches TAs, and keeps the store's file.

use alloc::sync::Arc;
use alloc::vec::Vec;

use ravelin_abi::trusted_os::KEEP_FILE;
use ravelin_optee_abi::message::{Parameter, RMEM_INPUT, RMEM_OUTPUT, TMEM_OUTPUT};
use ravelin_optee_abi::{Error, Result, Uuid, rpc};
use ravelin_secure_storage as storage;

use super::guest::Ram;
use super::read_ahead;
use super::rpc::{Channel, OUTPUT, input};
use super::spin_lock::SpinLock;
use crate::machine::Machine;

/// A directory that lists more than this is not the store's.
const MAX_FILES: usize = 100_000;
const MAX_NAME_SIZE: usize = 256;
/// A file that exists only while the store's is being created.
const MARKER_FILE: &str = "ravelin.tmp";
/// For how many milliseconds the open file is taken to be the one that has the store's name.
/// Checking at each change would cost more than the change itself.
const REOPEN_AFTER: u64 = 100;

/// A private copy of a TA's file.
pub fn fetch_ta<M: Machine>(channel: &Channel<M>, uuid: Uuid) -> Result<Vec<u8>> {
    let [a, b]: [u64; 2] = zerocopy::transmute!(uuid.0);
    let mut query = [input(a, b, 0), Parameter::new(TMEM_OUTPUT, 0, 0, 0)];
    channel.request(rpc::CMD_LOAD_TA, &mut query)?;
    let size = query[1].b as usize;
    let mut file =
        M::try_vec(size).inspect_err(|_| log!("TA {uuid} does not fit: raise the TEE's memory"))?;
    file.resize(size, 0);
    channel.with_transfer(size, |transfer| {
        channel.request(
            rpc::CMD_LOAD_TA,
            &mut [input(a, b, 0), transfer.parameter(RMEM_OUTPUT, size)],
        )?;
        channel.ram.gather(&transfer.memory, 0, &mut file)
    })?;
    Ok(file)
}

/// A file descriptor of the supplicant's.
pub struct Descriptor(u64);

/// The supplicant's directory.
pub struct Directory<M> {
    /// The channel of the thread that holds the store's lock. Each holder swaps its own in.
    pub channel: Channel<M>,
    /// Counts the writes and the openings, each of which outdates what any thread has read ahead.
    generation: u64,
    /// When the store's file was last opened.
    opened_at: u64,
    /// Linux passes on no request for a killed client, so its descriptors are closed by the next
    /// call that opens one. Only the store's file and a listing or the marker are ever open at once.
    unclosed: heapless::Vec<(u64, Descriptor), 2>,
}

/// The store outlives any call, so it reaches the directory through this. Only the holder of the
/// store's lock takes this lock, which is why it may be held during an RPC.
pub type SharedDirectory<M> = Arc<SpinLock<Directory<M>, M>>;

impl<M: Machine> Directory<M> {
    pub fn new(ram: Ram<M>) -> Self {
        Self {
            channel: Channel::new(ram),
            generation: 0,
            opened_at: 0,
            unclosed: heapless::Vec::new(),
        }
    }

    fn open(&mut self, operation: u64, name: &str) -> Result<Descriptor> {
        self.generation += 1;
        for (operation, descriptor) in core::mem::take(&mut self.unclosed) {
            self.close(operation, descriptor);
        }
        if !self.unclosed.is_empty() {
            return Err(Error::COMMUNICATION);
        }
        let mut answer = [OUTPUT];
        self.request_by_name(operation, name, &mut answer)?;
        Ok(Descriptor(answer[0].a))
    }

    /// The supplicant insists on the exact number of `outputs`, which is none or one.
    fn request_by_name(&self, operation: u64, name: &str, outputs: &mut [Parameter]) -> Result {
        let (channel, path) = (&self.channel, alloc::format!("/{name}\0"));
        channel.with_transfer(path.len(), |transfer| {
            channel.ram.scatter(&transfer.memory, 0, path.as_bytes())?;
            let mut parameters = [
                input(operation, 0, 0),
                transfer.parameter(RMEM_INPUT, path.len()),
                OUTPUT,
            ];
            let parameters = &mut parameters[..2 + outputs.len()];
            channel.request(rpc::CMD_FS, parameters)?;
            outputs.copy_from_slice(&parameters[2..]);
            Ok(())
        })
    }

    fn read(&self, request: Parameter, into: &mut [u8]) -> Result<usize> {
        let channel = &self.channel;
        channel.with_transfer(into.len(), |transfer| {
            let mut parameters = [request, transfer.parameter(RMEM_OUTPUT, into.len())];
            channel.request(rpc::CMD_FS, &mut parameters)?;
            let filled = into
                .get_mut(..parameters[1].b as usize)
                .ok_or(Error::COMMUNICATION)?;
            channel.ram.gather(&transfer.memory, 0, filled)?;
            Ok(filled.len())
        })
    }

    fn write(&mut self, file: &Descriptor, offset: u64, from: &[u8]) -> Result {
        self.generation += 1;
        let channel = &self.channel;
        channel.with_transfer(from.len(), |transfer| {
            channel.ram.scatter(&transfer.memory, 0, from)?;
            let request = input(rpc::FS_WRITE, file.0, offset);
            channel.request(
                rpc::CMD_FS,
                &mut [request, transfer.parameter(RMEM_INPUT, from.len())],
            )
        })
    }

    fn close(&mut self, operation: u64, descriptor: Descriptor) {
        let mut request = [input(operation, descriptor.0, 0)];
        if self.channel.request(rpc::CMD_FS, &mut request) == Err(Error::COMMUNICATION) {
            let _ = self.unclosed.push((operation, descriptor));
        }
    }

    fn has_file(&mut self, name: &str) -> Result<bool> {
        match self.lists(name) {
            Err(Error::ITEM_NOT_FOUND) => match self.open(rpc::FS_OPEN, name) {
                Err(Error::ITEM_NOT_FOUND) => Ok(false),
                opened => {
                    self.close(rpc::FS_CLOSE, opened?);
                    Ok(true)
                }
            },
            result => result,
        }
    }

    /// `ITEM_NOT_FOUND` means that the directory is empty, or that the supplicant failed to open it.
    fn lists(&mut self, name: &str) -> Result<bool> {
        let listing = self.open(rpc::FS_OPENDIR, "")?;
        let found = self.search(&listing, name);
        self.close(rpc::FS_CLOSEDIR, listing);
        found
    }

    fn search(&self, listing: &Descriptor, name: &str) -> Result<bool> {
        let mut entry = [0; MAX_NAME_SIZE];
        for _ in 0..MAX_FILES {
            match self.read(input(rpc::FS_READDIR, listing.0, 0), &mut entry) {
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

    /// The supplicant's create truncates, so the name must be known to be free. With a marker file
    /// in the directory, a listing that fails cannot pass for an empty one.
    fn create_new(&mut self, name: &str) -> Result<Descriptor> {
        let marker = self.open(rpc::FS_CREATE, MARKER_FILE)?;
        self.close(rpc::FS_CLOSE, marker);
        let is_taken = self.lists(name);
        let _ = self.request_by_name(rpc::FS_REMOVE, MARKER_FILE, &mut []);
        if is_taken? {
            return Err(Error::ACCESS_CONFLICT);
        }
        self.open(rpc::FS_CREATE, name)
    }
}

/// The directory, as the store's back end.
pub struct Files<M> {
    pub directory: SharedDirectory<M>,
    /// Whether a file may be created only beside [`KEEP_FILE`]. Under a disk that is not mounted
    /// lies an empty directory, perhaps in RAM. A store there would be lost at a reboot, and the
    /// rollback record would then match no store.
    pub must_persist: bool,
}

type FileResult<T> = core::result::Result<T, storage::Error>;

fn failure(error: Error) -> storage::Error {
    match error {
        Error::STORAGE_NO_SPACE => storage::Error::NoSpace,
        _ => storage::Error::Io,
    }
}

impl<M: Machine> storage::Files for Files<M> {
    type File = Descriptor;

    fn is_listed(&mut self, name: &str) -> FileResult<bool> {
        self.directory.lock().has_file(name).map_err(failure)
    }

    fn open(&mut self, name: &str) -> FileResult<Descriptor> {
        let mut directory = self.directory.lock();
        let file = directory.open(rpc::FS_OPEN, name).map_err(failure)?;
        directory.opened_at = M::now();
        Ok(file)
    }

    fn create(&mut self, name: &str) -> FileResult<Descriptor> {
        if self.must_persist && !self.is_listed(KEEP_FILE)? {
            log!(
                "storage: the supplicant's directory has no {KEEP_FILE}, so it may not outlast a \
                 reboot: run `ravelin tee mount`"
            );
            return Err(storage::Error::Absent);
        }
        self.directory.lock().create_new(name).map_err(failure)
    }

    fn read(&mut self, file: &Descriptor, offset: u64, into: &mut [u8]) -> FileResult<usize> {
        let directory = self.directory.lock();
        let fetch = |into: &mut [u8]| directory.read(input(rpc::FS_READ, file.0, offset), into);
        let window = &mut directory.channel.read_ahead.borrow_mut();
        read_ahead::read(
            window,
            directory.generation,
            offset,
            into,
            M::try_vec,
            fetch,
        )
        .map_err(failure)
    }

    fn write(&mut self, file: &Descriptor, offset: u64, from: &[u8]) -> FileResult<()> {
        let written = self.directory.lock().write(file, offset, from);
        written.map_err(failure)
    }

    fn close(&mut self, file: Descriptor) {
        self.directory.lock().close(rpc::FS_CLOSE, file);
    }

    fn should_reopen(&mut self) -> bool {
        M::now() >= self.directory.lock().opened_at + REOPEN_AFTER
    }
}
