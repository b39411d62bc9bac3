//! SHA-1, SHA-224 and SHA-256: AWS-LC's compression, under RustCrypto's buffering and padding.

use digest::block_buffer::Eager;
use digest::consts::{U20, U28, U32, U64};
use digest::core_api::{
    Block, BlockSizeUser, Buffer, BufferKindUser, CoreWrapper, FixedOutputCore, OutputSizeUser,
    UpdateCore,
};
use digest::{HashMarker, Output};

use crate::cpu::{Feature, with_vectors};

unsafe extern "C" {
    fn sha1_block_data_order_hw(state: &mut [u32; 5], blocks: *const u8, count: usize);
    fn sha1_block_data_order_nohw(state: &mut [u32; 5], blocks: *const u8, count: usize);
    fn sha256_block_data_order_hw(state: &mut [u32; 8], blocks: *const u8, count: usize);
    fn sha256_block_data_order_nohw(state: &mut [u32; 8], blocks: *const u8, count: usize);
}

macro_rules! hash {
    ($name:ident($core:ident): $size:ty, $feature:ident, $hw:ident, $plain:ident, $start:expr) => {
        /// A digest in progress.
        pub type $name = CoreWrapper<$core>;

        #[derive(Clone)]
        pub struct $core {
            state: [u32; $start.len()],
            blocks: u64,
        }

        impl Default for $core {
            fn default() -> Self {
                let (state, blocks) = ($start, 0);
                Self { state, blocks }
            }
        }

        impl HashMarker for $core {}

        impl BlockSizeUser for $core {
            type BlockSize = U64;
        }

        impl BufferKindUser for $core {
            type BufferKind = Eager;
        }

        impl OutputSizeUser for $core {
            type OutputSize = $size;
        }

        impl UpdateCore for $core {
            fn update_blocks(&mut self, blocks: &[Block<Self>]) {
                let (state, at, count) = (&mut self.state, blocks.as_ptr().cast(), blocks.len());
                self.blocks += count as u64;
                match (count, Feature::$feature.is_present()) {
                    (0, _) => {}
                    // SAFETY: the CPU has these instructions, and `count` blocks are at `at`.
                    (_, true) => with_vectors(|| unsafe { $hw(state, at, count) }),
                    // SAFETY: it uses only general registers, and `count` blocks are at `at`.
                    (_, false) => unsafe { $plain(state, at, count) },
                }
            }
        }

        impl FixedOutputCore for $core {
            fn finalize_fixed_core(&mut self, rest: &mut Buffer<Self>, into: &mut Output<Self>) {
                let bits = 8 * (64 * self.blocks + rest.get_pos() as u64);
                rest.len64_padding_be(bits, |last| self.update_blocks(core::slice::from_ref(last)));
                for (bytes, word) in into.as_chunks_mut().0.iter_mut().zip(self.state) {
                    *bytes = word.to_be_bytes();
                }
            }
        }
    };
}

// FIPS 180-4, section 5.3.
#[rustfmt::skip]
const SHA1_START: [u32; 5] = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0];
const SHA224_START: [u32; 8] = [
    0xc1059ed8, 0x367cd507, 0x3070dd17, 0xf70e5939, 0xffc00b31, 0x68581511, 0x64f98fa7, 0xbefa4fa4,
];
const SHA256_START: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

hash!(Sha1(Sha1Core): U20, SHA1, sha1_block_data_order_hw, sha1_block_data_order_nohw, SHA1_START);
hash!(
    Sha224(Sha224Core): U28,
    SHA256, sha256_block_data_order_hw, sha256_block_data_order_nohw, SHA224_START
);
hash!(
    Sha256(Sha256Core): U32,
    SHA256, sha256_block_data_order_hw, sha256_block_data_order_nohw, SHA256_START
);
