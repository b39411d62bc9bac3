//! GCM's hash, with the 64-bit PMULL or else with NEON's 8-bit one.

use zeroize::Zeroize;

use crate::Block;
use crate::cpu::{Feature, with_vectors};

/// Powers of the key.
type Table = [u128; 16];

unsafe extern "C" {
    fn gcm_init_neon(table: &mut Table, key: &[u64; 2]);
    fn gcm_init_v8(table: &mut Table, key: &[u64; 2]);
    fn gcm_ghash_neon(state: &mut Block, table: &Table, blocks: *const Block, bytes: usize);
    fn gcm_ghash_v8(state: &mut Block, table: &Table, blocks: *const Block, bytes: usize);
}

/// A hash in progress.
#[derive(Clone)]
pub struct Ghash {
    table: Table,
    state: Block,
}

impl Ghash {
    /// Starts one.
    pub fn new(key: &Block) -> Self {
        let key = u128::from_be_bytes(*key);
        let mut hash = Self {
            table: [0; _],
            state: [0; _],
        };
        let start = match Feature::PMULL.is_present() {
            true => gcm_init_v8,
            false => gcm_init_neon,
        };
        // SAFETY: the CPU has these instructions, and the routine writes only the table.
        with_vectors(|| unsafe { start(&mut hash.table, &[(key >> 64) as u64, key as u64]) });
        hash
    }

    /// Adds whole blocks.
    pub fn update(&mut self, blocks: &[Block]) {
        let update = match Feature::PMULL.is_present() {
            true => gcm_ghash_v8,
            false => gcm_ghash_neon,
        };
        let (at, size) = (blocks.as_ptr(), size_of_val(blocks));
        if size != 0 {
            // SAFETY: the CPU has these instructions, and `size` bytes of whole blocks are at `at`.
            with_vectors(|| unsafe { update(&mut self.state, &self.table, at, size) });
        }
    }

    /// The hash of those blocks.
    pub fn finish(self) -> Block {
        self.state
    }
}

impl Drop for Ghash {
    fn drop(&mut self) {
        self.table.zeroize();
        self.state.zeroize();
    }
}
