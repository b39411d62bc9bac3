//! What the program does before it needs a hypervisor. The scenarios cover the rest.

use std::fs;
use std::process::Command;

use ravelin_encfs::protocol::Header;
use zerocopy::FromBytes;

fn ravelin(line: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ravelin"));
    let output = command.args(line.split_whitespace()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let code = output.status.code().unwrap();
    (code, text(output.stdout), text(output.stderr))
}

#[test]
fn every_command_is_listed_and_has_help() {
    let (_, overview, _) = ravelin("--help");
    for name in [
        "status", "log", "trace", "wdog", "update", "confirm", "utpm", "identity", "kv", "encfs",
    ] {
        assert!(overview.contains(&format!("\n  {name} ")));
        let (code, help, _) = ravelin(&format!("{name} --help"));
        assert!(code == 0 && help.contains(&format!("Usage: ravelin {name}")));
        assert!(help.contains("--json") && help.contains("Exit codes"));
        assert_eq!(ravelin(&format!("help {name}")).1, help);
    }
}

#[test]
fn wrong_command_line_exits_with_2_and_names_the_mistake() {
    for (line, mistake) in [
        ("", "requires a subcommand"),
        ("--jsno", "'--jsno'"),
        ("stats", "'stats'"),
        ("status now", "'now'"),
        ("log --since", "--since <NUMBER>"),
        ("log --since=-1", "'-1'"),
        ("log -- --follow", "'--follow'"),
        ("trace begin", "'begin'"),
        ("wdog start", "<SECONDS>"),
        ("wdog start 0", "positive number"),
        ("wdog start -5", "positive number"),
        ("wdog start NaN", "'NaN'"),
        ("wdog start 5 6", "'6'"),
        ("tee call", "<NAME>"),
        ("update", "<IMAGE>"),
        ("update a.img b.img", "'b.img'"),
        ("update a.img --status", "'--status'"),
        ("update --status --force", "'--force'"),
        ("confirm now", "'now'"),
        ("utpm", "requires a subcommand"),
        ("utpm sael", "'sael'"),
        ("utpm unseal --pcrs 1", "'--pcrs'"),
        ("utpm seal --pcrs 24", "from 0 to 23"),
        ("utpm seal --pcrs 8 --pcrs 9", "multiple times"),
        ("utpm extend 7", "8 to 23"),
        ("utpm extend 8 --digest 00", "64 hexadecimal digits"),
        ("utpm random 65537", "up to 65536"),
        ("utpm quote 0011", "16 to 128"),
        ("kv get", "<KEY>"),
        ("kv put a b c", "'c'"),
        ("kv put a b --out c", "'--out'"),
        ("encfs forget", "<STORE>"),
        ("encfs forget store --all", "'--all'"),
        ("encfs info store --no-anchor", "'--no-anchor'"),
    ] {
        let (code, output, error) = ravelin(line);
        assert_eq!((code, output.as_str()), (2, ""), "{line}");
        assert!(error.contains(mistake), "{line}: {error}");
        let is_one_line = error.starts_with("ravelin: ") && error.lines().count() == 1;
        assert!(is_one_line, "{line}: {error}");
    }
}

#[test]
fn error_is_json_when_asked() {
    let expected = r#"{"error":"unexpected argument '\"' found; try --help","exit_code":2}"#;
    assert_eq!(ravelin("--json status \"").2.trim_end(), expected);
    assert_eq!(ravelin("status \" --json").2.trim_end(), expected);
    assert!(ravelin("status -- --json").2.starts_with("ravelin: "));
}

#[test]
fn copies_of_a_header_that_disagree_are_named_until_one_is_moved() {
    let (store, header) = (
        tempfile::tempdir().unwrap(),
        include_bytes!("../../encfs/tests/fixtures/format-1/header.0"),
    );
    let mut changed = *header;
    changed[size_of::<Header>() - 1] ^= 1;
    fs::write(store.path().join("header.0"), changed).unwrap();
    fs::write(store.path().join("header.1"), header).unwrap();
    let name = hex::encode(Header::read_from_prefix(header).unwrap().0.name());
    let run = |action| ravelin(&format!("encfs {action} {}", store.path().display()));
    for action in ["info", "request"] {
        let (code, _, error) = run(action);
        assert!(
            code == 1 && error.contains(&format!("header.1 has {name}")),
            "{error}"
        );
    }
    fs::remove_file(store.path().join("header.0")).unwrap();
    let (code, output, _) = run("info");
    assert!(code == 0 && output.contains(&name), "{output}");
}
