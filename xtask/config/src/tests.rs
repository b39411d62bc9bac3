use std::collections::BTreeMap;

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
    let variants: [Vec<u8>; 4] = [
        marked.clone().into(),
        CLEAN.replace('\n', "\r").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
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

/// Every shape in which a board's schema mixes its own words with the user's.
#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
struct System {
    task: BTreeMap<Spanned<String>, Task>,
    tee: Vec<Task>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
struct Task {
    program: Option<Spanned<Program>>,
    faults: BTreeMap<String, Vec<Fault>>,
    words: Vec<String>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Program {
    Stock(Fault),
    Elf(String),
}

fn parse_system(text: &str) -> Result<System> {
    Source::new("board.toml", text.as_bytes())?.parse()
}

#[test]
fn users_names_keep_their_case_even_where_they_spell_a_keyword() {
    let loud = "[TASK.Program]\n'PROGRAM' = { ELF = 'Abort' }\nFaults.Words = ['ABORT']\n\
                [task.TEE]\nWords = ['True', '0XA']\nProgram.Stock = \"Abort\" # True\n\
                [[TEE]]\nWORDS = ['A']\n[[tee]]\nFAULTS = { Stock = ['Abort'], B = [] }\n";
    let clean = "[task.Program]\n'program' = { elf = 'Abort' }\nfaults.Words = ['abort']\n\
                 [task.TEE]\nwords = ['True', '0XA']\nprogram.stock = \"abort\" # True\n\
                 [[tee]]\nwords = ['A']\n[[tee]]\nfaults = { Stock = ['abort'], B = [] }\n";
    assert_eq!(letter_case::fold::<System>(loud), clean);
    assert_eq!(parse_system(loud).unwrap(), toml::from_str(clean).unwrap());
}

#[test]
fn any_number_of_words_may_be_in_another_case() {
    let text = format!("TEE = [{}]", "{ WORDS = [] },".repeat(3000));
    assert_eq!(parse_system(&text).unwrap().tee.len(), 3000);
}

#[test]
fn broken_syntax_is_an_error_and_never_a_panic() {
    for text in [
        "]]\n}A = 1",
        "A.",
        "[TEE",
        "= True",
        "É = {",
        &"A = [{".repeat(50_000),
    ] {
        assert!(parse_system(text).is_err(), "{text:.20}");
    }
}

#[test]
fn utf16_without_its_mark_is_refused_with_the_fix() {
    let bytes = Vec::from_iter(CLEAN.encode_utf16().flat_map(u16::to_le_bytes));
    let error = parse(bytes).unwrap_err().to_string();
    assert!(error.starts_with("board.toml:1: ") && error.ends_with("save it as UTF-8"));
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
        "board.toml:2: this is not UTF-8, or UTF-16 with a byte-order mark: save it as UTF-8"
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
