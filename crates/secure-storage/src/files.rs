//! The back end for a file service such as `tee-supplicant`.

use crate::layout::Header;
use crate::{Error, Mark, Medium};
use zerocopy::{FromZeros, IntoBytes};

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

    /// Creates an empty file, durably. It must fail rather than replace one.
    fn create(&mut self, name: &str) -> Result<Self::File, Error>;

    /// Reads until `into` is full or the file ends, and returns the number of bytes read.
    fn read(&mut self, file: &Self::File, offset: u64, into: &mut [u8]) -> Result<usize, Error>;

    /// Writes all of `from`, durably. A full disk is [`Error::NoSpace`].
    fn write(&mut self, file: &Self::File, offset: u64, from: &[u8]) -> Result<(), Error>;

    /// Closes a file.
    fn close(&mut self, file: Self::File);

    /// Whether the next change should first open the file again by its name. If the file has been
    /// deleted or replaced, writes to the open one would succeed and yet be lost.
    fn should_reopen(&mut self) -> bool {
        false
    }
}

/// Blocks in one file.
pub struct FileMedium<F: Files> {
    files: F,
    name: &'static str,
    file: Option<F::File>,
    /// Whether `attach` found no file, which then reads as blank.
    is_absent: bool,
    /// The root that a reopened file must hold, and its block. `None` once the operation has
    /// written, because a copy with the same root would lack those blocks.
    root: Option<(u32, Mark)>,
}

impl<F: Files> FileMedium<F> {
    /// Uses the file `ravelin.db`, without calling `files` yet.
    pub fn new(files: F) -> Self {
        Self::with_name(files, STORE_FILE)
    }

    /// The same for a file of another name.
    pub fn with_name(files: F, name: &'static str) -> Self {
        Self {
            files,
            name,
            file: None,
            is_absent: false,
            root: None,
        }
    }

    /// The supplicant reports every failed open as "not found". Only a listing can show that there
    /// is no file.
    fn open_if_present(&mut self) -> Result<Option<F::File>, Error> {
        let is_listed = self.files.is_listed(self.name)?;
        let file = is_listed.then(|| self.files.open(self.name));
        file.transpose().or(Err(Error::Io))
    }

    /// A write to any other file than the one that was open would move the anchor away from it.
    fn reopen(&mut self, block_size: usize) -> Result<F::File, Error> {
        let (block, mark) = self.root.ok_or(Error::Io)?;
        let file = self.open_if_present()?.ok_or(Error::Absent)?;
        let (mut header, offset) = (Header::new_zeroed(), offset(block, block_size));
        let read = self.files.read(&file, offset, header.as_mut_bytes());
        if read.is_ok() && Mark::new(mark.generation(), &header.tag) == mark {
            return Ok(file);
        }
        self.files.close(file);
        read.and(Err(Error::RolledBack))
    }

    fn close(&mut self) {
        if let Some(file) = self.file.take() {
            self.files.close(file);
        }
    }

    /// A restarted service knows nothing of the file that was open, so that gets a second try.
    fn with_file<R>(
        &mut self,
        block_size: usize,
        mut work: impl FnMut(&mut F, &F::File) -> Result<R, Error>,
    ) -> Result<R, Error> {
        if let Some(file) = &self.file {
            match work(&mut self.files, file) {
                Err(Error::Io) => self.close(),
                result => return result,
            }
        }
        let file = self.reopen(block_size)?;
        work(&mut self.files, self.file.insert(file))
    }
}

fn offset(block: u32, block_size: usize) -> u64 {
    u64::from(block) * block_size as u64
}

impl<F: Files> Medium for FileMedium<F> {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        let offset = offset(block, into.len());
        let length = if self.is_absent {
            0
        } else {
            self.with_file(into.len(), |files, file| files.read(file, offset, into))?
        };
        into.get_mut(length..).ok_or(Error::Io)?.fill(0);
        Ok(())
    }

    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), Error> {
        if self.root.is_some() && self.files.should_reopen() {
            self.close();
        }
        let offset = offset(block, from.len());
        let written = self.with_file(from.len(), |files, file| files.write(file, offset, from));
        self.root = None;
        written
    }

    fn is_foreign(&mut self) -> Result<bool, Error> {
        self.files.is_listed(OPTEE_DIRECTORY_FILE)
    }

    fn attach(&mut self) -> Result<(), Error> {
        self.close();
        (self.is_absent, self.root) = (false, None);
        self.file = self.open_if_present()?;
        self.is_absent = self.file.is_none();
        Ok(())
    }

    fn is_absent(&self) -> bool {
        self.is_absent
    }

    fn create(&mut self) -> Result<(), Error> {
        if self.is_absent {
            self.file = Some(self.files.create(self.name)?);
            self.is_absent = false;
        }
        Ok(())
    }

    fn resume(&mut self, block: u32, mark: Mark) -> bool {
        self.root = Some((block, mark));
        self.file.is_some()
    }
}

impl<F: Files> Drop for FileMedium<F> {
    fn drop(&mut self) {
        self.close();
    }
}
