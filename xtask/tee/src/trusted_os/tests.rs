use super::*;

fn check(text: &str) -> Result<Option<TrustedOs>> {
    let source = Source::new("board.toml", text.as_bytes())?;
    source.parse::<Table>()?.check(&[], &source)
}

#[test]
fn wrong_values_are_shown_at_their_line_with_the_fix() {
    for (text, expected) in [
        ("memory = '1 MiB'", "from 4 MiB to 512 MiB"),
        ("threads = 1", "2 to 32 threads"),
        ("ta-keys = ['missing.pem']", "missing.pem"),
        ("ta-keys = ['Cargo.toml']", "openssl genrsa"),
        ("built-in = ['src']", "has no Cargo.toml"),
        ("apps = ['tpm']", "the apps are utpm"),
        ("store-epoch = -1", "u32"),
        ("keys = []", "unknown key `keys`"),
    ] {
        let message = check(&format!("\n{text}")).err().expect(text).to_string();
        assert!(
            message.contains(expected) && message.contains("board.toml:2:"),
            "{message}"
        );
    }
}

#[test]
fn test_and_development_keys_are_named_in_any_letter_case() {
    let checked = check("ta-keys = ['TEST', 'Development']").unwrap().unwrap();
    assert_eq!(checked.keys, Some(vec![TaKey::Test, TaKey::Development]));
    assert!(check("enabled = false").unwrap().is_none());
}

#[test]
fn first_releases_image_that_trusts_the_test_key_reaches_no_board() {
    use ravelin_signed_image::{Builder, Kind, NewPart};
    let check = |key: RsaPublicKey| {
        let (exponent, modulus) = (&exponent(&key), &key.n().to_bytes_be());
        let mut part = Vec::new();
        write_bundle([Item::Key { exponent, modulus }], &mut part);
        let image = Builder::new("rpi3", 1).part(NewPart::new(Kind::TEE, NAME, part));
        crate::release::check(&image.build().unwrap(), None)
    };
    let error = check(keys::test_key()).unwrap_err();
    assert!(error.to_string().contains("test key"), "{error}");
    let other = RsaPublicKey::new_unchecked(keys::test_key().n() + 2_u32, 3_u32.into());
    check(other).unwrap();
}
