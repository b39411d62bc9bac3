//! Keeps `kage/abi.h` equal to this crate's constants.

use std::fmt::Write;
use std::{env, fs};

use ravelin_kage_abi::calls::C_CONSTANTS;

const REGENERATE: &str = "UPDATE_HEADER=1 cargo test -p ravelin-kage-abi";

fn header() -> Result<String, std::fmt::Error> {
    let mut text = format!(
        "/* Generated from kage-m/abi/src/calls.rs by `{REGENERATE}`. */\n\
         #ifndef KAGE_ABI_H\n#define KAGE_ABI_H\n"
    );
    for (about, constants) in C_CONSTANTS {
        writeln!(text, "\n/*{about} */")?;
        for (name, value) in *constants {
            match value {
                0..256 => writeln!(text, "#define {name} {value}")?,
                _ => writeln!(text, "#define {name} {value:#010x}ul")?,
            }
        }
    }
    Ok(text + "\n#endif\n")
}

#[test]
fn c_header_holds_the_same_constants() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../include/kage/abi.h");
    let expected = header().unwrap();
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(path, &expected).unwrap();
    }
    let actual = fs::read_to_string(path).unwrap();
    assert_eq!(actual, expected, "run `{REGENERATE}`");
}
