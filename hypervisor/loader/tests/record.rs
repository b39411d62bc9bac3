//! The boot record. A card's loader is never updated, so each field stays at its offset.

use ravelin_abi::boot::BootRecord;
use ravelin_loader::Loaded;
use ravelin_loader_fake::{MIB, plan};
use ravelin_signed_image::digest;
use zerocopy::{FromZeros, IntoBytes};

#[test]
fn each_field_is_where_every_hypervisor_expects_it_and_the_secret_stays() {
    let (plan, mut record) = (plan(&[]), BootRecord::new_zeroed());
    record.provenance.secret = [7; _];
    let loaded = Loaded {
        ram: MIB..256 * MIB,
        kernel: plan.kernel.1,
        kernel_address: plan.kernel.0,
        is_64_bit: plan.is_64_bit,
        boot_data: 0x1000,
        tees: &plan.tees[..1],
        manifest: b"manifest",
    };
    loaded.write_record::<[u8; 0x3000]>(&mut record);

    let source = loaded.kernel.as_ptr().addr() as u64;
    let magic_and_size = u64::from_le_bytes(*b"RVBR\0\x30\0\0");
    let fields = [
        magic_and_size,
        MIB,
        255 * MIB,
        source,
        4,
        32 * MIB,
        32,
        0x1000,
    ];
    let tee = [126 * MIB, 2 * MIB, 4];
    let expected = [fields.as_bytes(), tee.as_bytes(), &digest(b"code")].concat();
    assert_eq!(record.as_bytes()[..expected.len()], expected);
    assert_eq!(record.provenance.head[..9], *b"manifest\0");
    assert_eq!(record.provenance.secret, [7; _]);
}
