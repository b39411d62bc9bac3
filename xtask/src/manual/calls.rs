//! The pages of calls have every number that the ABIs define.

use std::collections::BTreeMap;

use ravelin_abi::{call, tee, wdog};
use ravelin_tz_sdk::abi::{CALL_BASE, Call};

use super::{cells, quoted, read};
use crate::{files, workspace};

fn number(text: &str) -> Option<i64> {
    let text = text.replace('_', "");
    match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The functions and errors in one file of `ravelin-abi`. Rust cannot list a module's constants.
fn constants(module: &str, source: &str) -> Vec<(String, i64)> {
    let (mut module, mut service, mut found) = (module.to_owned(), None, Vec::new());
    for line in source.lines().map(str::trim) {
        if let Some(inner) = line.strip_prefix("pub mod ") {
            module = format!("{module}::{}", inner.trim_end_matches(" {"));
        }
        let Some((name, rest)) = line
            .strip_prefix("pub const ")
            .and_then(|rest| rest.split_once(": "))
        else {
            continue;
        };
        let words: Vec<_> = rest
            .split([' ', '=', '(', ')', ',', ';'])
            .filter(|word| !word.is_empty())
            .collect();
        let byte = |word| u8::try_from(number(word).or(service).expect(line)).expect(line);
        let value = match words[..] {
            ["u32", "function", first, second] => call::function(byte(first), byte(second)).into(),
            ["CallError" | "Self", _, code] if code.starts_with('-') => number(code).expect(line),
            ["u8", value] if name == "SERVICE" => {
                service = number(value);
                continue;
            }
            _ => {
                assert!(!rest.contains("function("), "cannot read `{line}`");
                continue;
            }
        };
        found.push((format!("{module}::{name}"), value));
    }
    found
}

#[test]
fn every_hypercall_and_error_is_documented_with_its_number() {
    let mut defined = BTreeMap::from([
        ("call::SMCCC_VERSION".to_owned(), call::SMCCC_VERSION.into()),
        ("wdog::smc::FUNCTION".to_owned(), wdog::smc::FUNCTION.into()),
        ("tee::call".to_owned(), tee::call(0).into()),
    ]);
    for file in files::walk(workspace::root().unwrap().join("crates/abi/src")).unwrap() {
        let module = file.file_stem().unwrap().to_str().unwrap();
        defined.extend(constants(module, &std::fs::read_to_string(&file).unwrap()));
    }
    let page = read("docs/reference/hypercalls.md");
    let rows = page.lines().filter_map(|line| {
        let cells = cells(line);
        let name = quoted(cells.first()?).find(|name| name.contains("::"))?;
        Some((name, number(quoted(cells[1]).next().unwrap_or(cells[1]))?))
    });
    let mut documented: BTreeMap<_, _> = rows.collect();
    for (name, value) in defined {
        let row = documented.remove(name.as_str());
        assert_eq!(row, Some(value), "the row of {name} in hypercalls.md");
    }
    assert!(documented.is_empty(), "not in the ABI: {documented:?}");
}

#[test]
fn every_call_of_the_microkernel_is_documented_with_its_number() {
    let page = read("docs/boards/zynq-7010.md").replace('_', "");
    for call in (CALL_BASE..CALL_BASE + 256).filter_map(Call::from_register) {
        let entry = format!("`{call:?}` ({})", call as u32).to_lowercase();
        assert!(page.contains(&entry), "zynq-7010.md lacks {entry}");
    }
}
