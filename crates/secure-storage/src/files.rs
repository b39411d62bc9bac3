//! The back end for a file service such as `tee-supplicant`.

use crate::{Error, Medium};

const STORE_FILE: &str = "ravelin.db";
const OPTEE_DIRECTORY_FILE: &str = "dirf.db";

/// The file calls of `tee-supplicant` that the store uses, all in one directory.
///
/// Rename is not among them, because the supplicant reports most failed renames as successes.
pub trait Files {
    /// An open file.
    type File;

    /// Whether a listing of the directory has this name. Fails if the listing does.
    fn is_listed(&mut self, name: &str) -> Result<bool, Error>;

    /// Opens a file. No failure is taken to mean that it is absent.
    fn open(&mut self, name: &str) -> Result<Self::File, Error>;

    /// Creates an empty file, durably.
    fn create(&mut self, name: &str) -> Result<Self::File, Error>;

    /// Reads until `into` is full or the file ends, and returns the number of bytes read.
    fn read(&mut self, file: &Self::File, offset: u64, into: &mut [u8]) -> Result<usize, Error>;

    /// Writes all of `from`, durably. A full disk is [`Error::NoSpace`].
    fn write(&mut self, file: &Self::File, offset: u64, from: &[u8]) -> Result<(), Error>;

    /// Closes a file.
    fn close(&mut self, file: Self::File);
}

/// Blocks in the one file `ravelin.db`.
pub struct FileMedium<F: Files> {
    files: F,
    file: Option<F::File>,
}

impl<F: Files> FileMedium<F> {
    /// Uses `files`, without calling it yet.
    pub fn new(files: F) -> Self {
        Self { files, file: None }
    }

    /// The supplicant reports every failed open as "not found", and its create truncates. Only a
    /// listing can show that there is nothing to lose.
    fn open_if_present(&mut self) -> Result<(), Error> {
        if self.file.is_none() && self.files.is_listed(STORE_FILE)? {
            self.file = Some(self.files.open(STORE_FILE).map_err(|_| Error::Io)?);
        }
        Ok(())
    }

    /// The next call opens the file afresh, in case the service was restarted.
    fn close(&mut self) {
        if let Some(file) = self.file.take() {
            self.files.close(file);
        }
    }

    /// A restarted service knows nothing of the file that was open, so that gets a second try.
    fn retrying(
        &mut self,
        mut work: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let was_open = self.file.is_some();
        match work(self) {
            Err(Error::Io) if was_open => work(self),
            result => result,
        }
    }

    fn read_once(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        self.open_if_present()?;
        let offset = u64::from(block) * into.len() as u64;
        let length = match &self.file {
            Some(file) => self.files.read(file, offset, into),
            None => Ok(0),
        };
        let length = length.inspect_err(|_| self.close())?;
        into.get_mut(length..).ok_or(Error::Io)?.fill(0);
        Ok(())
    }

    fn write_once(&mut self, block: u32, from: &[u8]) -> Result<(), Error> {
        self.open_if_present()?;
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(self.files.create(STORE_FILE)?),
        };
        let offset = u64::from(block) * from.len() as u64;
        let written = self.files.write(file, offset, from);
        written.inspect_err(|_| self.close())
    }
}

impl<F: Files> Medium for FileMedium<F> {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        self.retrying(|medium| medium.read_once(block, into))
    }

    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), Error> {
        self.retrying(|medium| medium.write_once(block, from))
    }

    fn is_foreign(&mut self) -> Result<bool, Error> {
        self.files.is_listed(OPTEE_DIRECTORY_FILE)
    }
}

impl<F: Files> Drop for FileMedium<F> {
    fn drop(&mut self) {
        self.close();
    }
}
