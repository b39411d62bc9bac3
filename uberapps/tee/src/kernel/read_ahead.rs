//! Spares a TA that reads on through an object most of its trips to the supplicant.
//!
//! What is kept is ciphertext, which the store checks as if it had just been read. It lasts for one
//! call from Linux at most, so the next call sees a file that has been replaced.

use alloc::vec::Vec;

use ravelin_optee_abi::Result;

const WINDOW_SIZE: usize = 8 << 10;

/// What a thread has kept from its last read.
pub struct Window {
    /// The file's generation at that time.
    generation: u64,
    offset: u64,
    bytes: Vec<u8>,
}

/// Reads by `fetch`, which is asked for a whole window from the second read in a row. `generation`
/// must change whenever the file does.
pub fn read(
    kept: &mut Option<Window>,
    generation: u64,
    offset: u64,
    into: &mut [u8],
    allocate: impl FnOnce(usize) -> Result<Vec<u8>>,
    fetch: impl Fn(&mut [u8]) -> Result<usize>,
) -> Result<usize> {
    let Some(mut window) = kept.take().filter(|it| it.generation == generation) else {
        *kept = Some(Window {
            generation,
            offset,
            bytes: Vec::new(),
        });
        return fetch(into);
    };
    let start = offset.wrapping_sub(window.offset) as usize;
    let start = if window.bytes.len().checked_sub(start) >= Some(into.len()) {
        start
    } else {
        let size = WINDOW_SIZE.max(into.len());
        let Ok(mut bytes) = allocate(size) else {
            return fetch(into);
        };
        bytes.resize(size, 0);
        // The sector that failed may lie past those that are wanted.
        let Ok(length) = fetch(&mut bytes) else {
            return fetch(into);
        };
        bytes.truncate(length);
        (window.offset, window.bytes) = (offset, bytes);
        0
    };
    let length = into.len().min(window.bytes.len() - start);
    into[..length].copy_from_slice(&window.bytes[start..][..length]);
    *kept = Some(window);
    Ok(length)
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use ravelin_optee_abi::Error;

    use super::*;

    const BLOCK: usize = 1024;

    /// Reads each block of a file whose blocks hold their numbers. Returns those, and the trips made.
    fn read_all(
        blocks: usize,
        unreadable: Option<usize>,
        generation: fn(usize) -> u64,
    ) -> (Vec<Option<u8>>, usize) {
        let (mut kept, trips) = (None, Cell::new(0));
        let read = |block: usize| {
            let fetch = |into: &mut [u8]| {
                trips.set(trips.get() + 1);
                for (number, bytes) in (block..).zip(into.chunks_mut(BLOCK)) {
                    if Some(number) == unreadable {
                        return Err(Error::GENERIC);
                    }
                    bytes.fill(number as u8);
                }
                Ok(into.len())
            };
            let (mut bytes, offset) = ([0xff; BLOCK], (block * BLOCK) as u64);
            let allocate = |size| Ok(Vec::with_capacity(size));
            let length = read(
                &mut kept,
                generation(block),
                offset,
                &mut bytes,
                allocate,
                fetch,
            );
            (length == Ok(BLOCK)).then_some(bytes[BLOCK - 1])
        };
        ((0..blocks).map(read).collect(), trips.get())
    }

    #[test]
    fn blocks_in_a_row_come_eight_to_a_trip() {
        assert_eq!(read_all(17, None, |_| 0), ((0..17).map(Some).collect(), 3));
    }

    #[test]
    fn a_changed_file_is_read_again() {
        assert_eq!(read_all(4, None, |block| (block / 3) as u64).1, 3);
    }

    #[test]
    fn unreadable_block_fails_alone() {
        assert_eq!(
            read_all(5, Some(3), |_| 0).0,
            [Some(0), Some(1), Some(2), None, Some(4)]
        );
    }
}
