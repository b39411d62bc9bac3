use serde::Deserialize;

use super::*;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Board {
    guest: Guest,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Guest {
    name: Spanned<String>,
    fault: Fault,
    guarded: bool,
    memory: Size,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Fault {
    Abort,
}

const CLEAN: &str = "[guest]\nname = \"Café\"\nfault = \"abort\"\nguarded = true\nmemory = 0x400\n";

fn parse(bytes: impl AsRef<[u8]>) -> Result<Board> {
    Source::new("board.toml", bytes.as_ref())?.parse()
}

#[test]
fn any_encoding_and_line_ending_reads_like_the_clean_file() {
    let marked = format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n"));
    let variants: [Vec<u8>; 5] = [
        marked.clone().into(),
        CLEAN.replace('\n', "\r").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for variant in variants {
        assert_eq!(parse(variant).unwrap(), parse(CLEAN).unwrap());
    }
}

#[test]
fn keys_and_choices_ignore_case_but_names_keep_it() {
    let loud = "[GUEST]\nName = \"Café\"\nFAULT = \"Abort\"\nguarded = True\nmemory = 0X400\n";
    assert_eq!(parse(loud).unwrap(), parse(CLEAN).unwrap());
}

#[test]
fn key_repeated_in_another_case_is_refused() {
    let error = parse(format!("{CLEAN}Guarded = false\n"))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("duplicate key") && error.contains("board.toml:6:1"),
        "{error}"
    );
}

#[test]
fn unknown_key_is_shown_on_its_line_with_the_known_ones() {
    let error = parse(CLEAN.replace("guarded", "gaurded"))
        .unwrap_err()
        .to_string();
    assert_eq!(
        error,
        "unknown key `gaurded`, expected one of `name`, `fault`, `guarded`, `memory`\n \
         --> board.toml:4:1\n  |\n4 | gaurded = true\n  | ^^^^^^^"
    );
}

#[test]
fn later_check_points_at_the_value() {
    let source = Source::new("board.toml", CLEAN.as_bytes()).unwrap();
    let name = source.parse::<Board>().unwrap().guest.name;
    let error = source.error(name.span(), "no such guest").to_string();
    assert!(
        error.ends_with("2 | name = \"Café\"\n  |        ^^^^^^"),
        "{error}"
    );
}

#[test]
fn legacy_encoding_is_refused_with_its_line() {
    let error = parse(b"[guest]\nname = \"Caf\xE9\"\n")
        .unwrap_err()
        .to_string();
    assert_eq!(
        error,
        "board.toml:2: this is not UTF-8 or UTF-16 text: save it as UTF-8"
    );
}

#[test]
fn sizes_take_binary_units_only_and_never_wrap() {
    for text in ["2 MiB", "2mib", "2M", "2048 KiB", "0x20_0000"] {
        assert_eq!(text.parse(), Ok(Size(2 << 20)), "{text}");
    }
    for text in ["2 MB", "", "-1", "1.5 MiB", "99999999999999 GiB"] {
        assert!(text.parse::<Size>().is_err(), "{text}");
    }
    assert_eq!(Size(3 << 20).to_string(), "3 MiB");
}

#[test]
fn pasted_lookalike_is_named() {
    for (plain, pasted, name) in [
        ("= 0x", "=\u{A0}0x", "U+00A0"),
        ("\"abort\"", "“abort”", "U+201C"),
    ] {
        let error = parse(CLEAN.replace(plain, pasted)).unwrap_err().to_string();
        assert!(error.contains(name), "{error}");
    }
}

#[test]
fn code_fence_and_needless_quotes_get_their_fix() {
    let error = |text: String| parse(text).unwrap_err().to_string();
    assert!(error(format!("```toml\n{CLEAN}```\n")).contains("code fence"));
    assert!(error(CLEAN.replace("true", "\"true\"")).contains("without quotes"));
    assert!(!error(CLEAN.replace("true", "\"yes\"")).contains("without quotes"));
}
