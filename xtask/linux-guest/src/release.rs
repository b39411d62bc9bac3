//! Keeps an image that has a developer's defaults from being signed for a device or put on a card.

use anyhow::{Result, bail, ensure};
use ravelin_signed_image::{Kind, Unverified};
use ravelin_tool_linux::Access;
use ravelin_tool_signing::{Key, Purpose, is_development};
use ravelin_tool_tee::trusted_os;

/// Fails unless the image in `bytes` may boot a board under `key`. With no key, the signature is
/// to be made elsewhere, which only an owner does.
pub fn check(bytes: &[u8], key: Option<&Key>) -> Result<()> {
    const REBUILD: &str =
        "make it with `cargo xtask build --key KEY`, where KEY may be the public half";
    let head = Unverified::parse(bytes)?;
    let is_owners = !key.is_some_and(is_development);
    match Purpose::of(&head) {
        Some(Purpose::Emulator) => bail!(
            "`run` built it for the emulator, where it has a root shell and trusts OP-TEE's public \
             test key: make one for a board with `cargo xtask build`"
        ),
        Some(Purpose::Development) if is_owners => bail!(
            "it was built without --key, so it has a root shell and trusts the development TA key: {REBUILD}"
        ),
        Some(_) => {}
        // The first release gave these to every image, whoever it was for.
        None => {
            ensure!(
                !parts(&head, bytes, Kind::TEE).any(trusted_os::holds_test_key),
                "an older release built it, and it trusts OP-TEE's public test key: {REBUILD}"
            );
            ensure!(
                !is_owners || access(bytes)? != Access::Shell,
                "an older release built it, and it has a root shell on the serial port: {REBUILD}"
            );
        }
    }
    Ok(())
}

/// The way into the guest of the image in `bytes`.
pub fn access(bytes: &[u8]) -> Result<Access> {
    let head = Unverified::parse(bytes)?;
    let initramfs = parts(&head, bytes, Kind::INITRAMFS).next();
    Ok(Access::of(initramfs.unwrap_or_default()))
}

fn parts<'a>(head: &Unverified<'a>, bytes: &'a [u8], kind: Kind) -> impl Iterator<Item = &'a [u8]> {
    let parts = head.parts().filter(move |part| part.kind() == kind);
    parts.filter_map(|part| bytes.get(part.range()))
}

#[cfg(test)]
mod tests {
    use ravelin_abi::trusted_os::{Item, NAME, write_bundle};
    use ravelin_signed_image::{Builder, NewPart};
    use rsa::traits::PublicKeyParts;

    use super::*;

    #[test]
    fn first_releases_image_that_trusts_the_test_key_reaches_no_board() {
        let check_trusting = |modulus: &[u8]| {
            let (exponent, mut part) = (&65537_u64.to_be_bytes(), Vec::new());
            write_bundle([Item::Key { exponent, modulus }], &mut part);
            let image = Builder::new("rpi3", 1).part(NewPart::new(Kind::TEE, NAME, part));
            check(&image.build().unwrap(), None)
        };
        let key = trusted_os::test_key();
        let error = check_trusting(&key.n().to_bytes_be()).unwrap_err();
        assert!(error.to_string().contains("test key"), "{error}");
        check_trusting(&(key.n() + 2_u32).to_bytes_be()).unwrap();
    }
}
