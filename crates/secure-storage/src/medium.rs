//! The untrusted place where blocks are kept.

use crate::{Error, Mark};

/// An array of blocks, each as long as the buffers passed in. Nothing it returns is trusted.
pub trait Medium {
    /// Reads a block. One that was never written, or lies past the end, is all 0x00 or all 0xFF.
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error>;

    /// Replaces a block, or fails with [`Error::NoSpace`] if there is no room for it.
    ///
    /// A power cut may leave anything in the blocks written since the last [`sync`](Self::sync),
    /// but must spare the others.
    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), Error>;

    /// Makes earlier writes durable. The default suits a medium whose writes already are.
    fn sync(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Whether another program's store is here, beside the blocks.
    fn is_foreign(&mut self) -> Result<bool, Error> {
        Ok(false)
    }

    /// Called before the store looks for its root. This and the next three serve a medium that can
    /// be missing or exchanged, as a file can.
    fn attach(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Whether [`attach`](Self::attach) found nothing there, which is not the same as blank blocks.
    fn is_absent(&self) -> bool {
        false
    }

    /// Called before the first write of a new or a reset store, the only ones that may start from
    /// a missing medium.
    fn create(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Called before each operation, which builds on the root `mark` in `block`. False if the medium
    /// has been detached, so that the store must look for its root again.
    fn resume(&mut self, block: u32, mark: Mark) -> bool {
        let _ = (block, mark);
        true
    }
}

impl<M: Medium + ?Sized> Medium for &mut M {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        (**self).read(block, into)
    }

    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), Error> {
        (**self).write(block, from)
    }

    fn sync(&mut self) -> Result<(), Error> {
        (**self).sync()
    }

    fn is_foreign(&mut self) -> Result<bool, Error> {
        (**self).is_foreign()
    }

    fn attach(&mut self) -> Result<(), Error> {
        (**self).attach()
    }

    fn is_absent(&self) -> bool {
        (**self).is_absent()
    }

    fn create(&mut self) -> Result<(), Error> {
        (**self).create()
    }

    fn resume(&mut self, block: u32, mark: Mark) -> bool {
        (**self).resume(block, mark)
    }
}

/// Blocks in a slice of memory.
#[derive(Debug)]
pub struct RamMedium<'a>(pub &'a mut [u8]);

impl Medium for RamMedium<'_> {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        match self.0.chunks_exact(into.len()).nth(block as usize) {
            Some(bytes) => into.copy_from_slice(bytes),
            None => into.fill(0),
        }
        Ok(())
    }

    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), Error> {
        let bytes = self.0.chunks_exact_mut(from.len()).nth(block as usize);
        bytes.ok_or(Error::NoSpace)?.copy_from_slice(from);
        Ok(())
    }
}
