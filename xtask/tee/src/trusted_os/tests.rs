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
        ("quota.memory = 4096", "at least 64 KiB"),
        ("quota.sessions = 0", "at least 1 session"),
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
