//! The doorbell's pages. They are device memory, so every access is one aligned word.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{Ordering, fence};

use ravelin_abi::doorbell::{DIRECT_OFFSET, RING_OFFSET, SIZE};

pub struct Mapping(*mut u32);

// SAFETY: a mapping belongs to the process, not to the thread that made it.
unsafe impl Send for Mapping {}

impl Mapping {
    pub fn new(memory: &File, address: u64) -> io::Result<Self> {
        #[cfg(not(target_env = "gnu"))]
        use libc::mmap;
        #[cfg(target_env = "gnu")]
        use libc::mmap64 as mmap;

        let offset = address.try_into().map_err(io::Error::other)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let (anywhere, file) = (std::ptr::null_mut(), memory.as_raw_fd());
        // SAFETY: the kernel picks the address, so the mapping replaces nothing.
        let start = unsafe {
            mmap(
                anywhere,
                SIZE as usize,
                access,
                libc::MAP_SHARED,
                file,
                offset,
            )
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(start.cast()))
    }

    pub fn read(&self, offset: u64, into: &mut [u8]) {
        for (offset, bytes) in (offset..).step_by(4).zip(into.chunks_mut(4)) {
            // SAFETY: `word` gives an aligned address in the mapping.
            let word = unsafe { self.word(offset).read_volatile() };
            bytes.copy_from_slice(&word.to_ne_bytes()[..bytes.len()]);
        }
    }

    pub fn write(&self, offset: u64, from: &[u8]) {
        for (offset, bytes) in (offset..).step_by(4).zip(from.chunks(4)) {
            let mut word = [0; 4];
            word[..bytes.len()].copy_from_slice(bytes);
            // SAFETY: `word` gives an aligned address in the mapping.
            unsafe { self.word(offset).write_volatile(u32::from_ne_bytes(word)) };
        }
    }

    pub fn ring(&self) {
        fence(Ordering::SeqCst);
        // The processor describes only a plain store to the hypervisor, so the compiler gets no
        // choice of instruction.
        #[cfg(target_arch = "aarch64")]
        // SAFETY: `word` gives an aligned address in the mapping.
        unsafe {
            std::arch::asm!("str wzr, [{}]", in(reg) self.word(RING_OFFSET), options(nostack));
        }
        #[cfg(target_arch = "arm")]
        // SAFETY: `word` gives an aligned address in the mapping.
        unsafe {
            std::arch::asm!("str {0}, [{0}]", in(reg) self.word(RING_OFFSET), options(nostack));
        }
        #[cfg(not(any(target_arch = "aarch64", target_arch = "arm")))]
        self.write(RING_OFFSET, &[0]);
        fence(Ordering::SeqCst);
    }

    /// Makes a call with registers 0 to 5, and returns 0 to 3. They have 32 bits in a 32-bit program.
    pub fn call(&self, mut x: [usize; 6]) -> [usize; 4] {
        let bell = self.word(DIRECT_OFFSET);
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the store changes these four registers, and pages that the program has lent.
        unsafe {
            std::arch::asm!(
                "str wzr, [x8]",
                inout("x0") x[0], inout("x1") x[1], inout("x2") x[2], inout("x3") x[3],
                in("x4") x[4], in("x5") x[5], in("x6") 0, in("x7") 0, in("x8") bell,
                options(nostack),
            );
        }
        #[cfg(target_arch = "arm")]
        // SAFETY: the store changes these four registers, and pages that the program has lent.
        unsafe {
            std::arch::asm!(
                "str r12, [r12]",
                inout("r0") x[0], inout("r1") x[1], inout("r2") x[2], inout("r3") x[3],
                in("r4") x[4], in("r5") x[5], in("r12") bell,
                options(nostack),
            );
        }
        #[cfg(not(any(target_arch = "aarch64", target_arch = "arm")))]
        {
            (x[0], _) = (ravelin_abi::call::CallError::NOT_SUPPORTED.0 as usize, bell);
        }
        [x[0], x[1], x[2], x[3]]
    }

    fn word(&self, offset: u64) -> *mut u32 {
        assert!(offset < SIZE);
        self.0.wrapping_add(offset as usize / 4)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no pointer into it outlives a method.
        unsafe { libc::munmap(self.0.cast(), SIZE as usize) };
    }
}
