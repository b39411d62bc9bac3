//! `keygen`, `sign` and `verify` as a user runs them, beside OpenSSL.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use ravelin_signed_image::{Builder, Kind, NewPart};
use ravelin_tool::provision::system_program;
use ravelin_tool::signing::{Key, Signer, SigningOptions};

struct Desk(tempfile::TempDir);

impl Desk {
    /// A directory with the unsigned images `image` and `release`, and the key `key`.
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        let builder = Builder::new("rpi3", 3).part(NewPart::new(Kind::HYPERVISOR, "", [7; 900]));
        desk.write("image", builder.build().unwrap());
        desk.write("release", builder.production(true).build().unwrap());
        desk.succeeds("keygen --out key");
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn run(&self, program: PathBuf, line: &str) -> Output {
        let mut command = Command::new(program);
        command.args(line.split(' ')).current_dir(&self.0);
        command.output().unwrap()
    }

    fn succeeds(&self, line: &str) -> String {
        let output = self.run(env!("CARGO_BIN_EXE_ravelin-tool").into(), line);
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn fails(&self, line: &str, reason: &str) {
        let output = self.run(env!("CARGO_BIN_EXE_ravelin-tool").into(), line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{line}: {message}");
        assert!(message.contains(reason), "{line}: {message}");
    }

    fn openssl(&self, line: &str) {
        let output = self.run(system_program("openssl", &["openssl"]).unwrap(), line);
        assert!(output.status.success(), "{line}: {output:?}");
    }

    /// Writes the private key with this seed, by way of OpenSSL.
    fn key_from_seed(&self, name: &str, seed: &[u8]) {
        let header = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
        self.write("der", [header, seed].concat());
        self.openssl(&format!("pkey -inform DER -in der -out {name}"));
    }
}

#[test]
fn keygen_is_owner_only_and_overwrites_neither_half() {
    let desk = Desk::new();
    let mode = fs::metadata(desk.path("key")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let before = desk.read("key");
    desk.fails("keygen --out key", "never overwritten");
    assert_eq!(desk.read("key"), before);
    desk.write("other.pem.pub", "mine");
    desk.fails("keygen --out other.pem", "other.pem.pub already exists");
    assert!(!desk.path("other.pem").exists());
}

#[test]
fn keys_pass_both_ways_between_the_tool_and_openssl() {
    let desk = Desk::new();
    desk.openssl("pkey -in key -pubout -out derived.pub");
    assert_eq!(desk.read("derived.pub"), desk.read("key.pub"));
    desk.openssl("genpkey -algorithm ed25519 -text -out theirs");
    desk.openssl("pkey -in theirs -pubout -out theirs.pub");
    desk.succeeds("sign --key theirs image");
    let report = desk.succeeds("verify --key theirs.pub image");
    assert!(report.contains("version      3"), "{report}");
    desk.fails("verify --key key.pub image", "is signed by the key");
}

#[test]
fn a_signature_made_elsewhere_gives_the_same_bytes() {
    let desk = Desk::new();
    desk.write("twin", desk.read("image"));
    desk.succeeds("sign --key key twin");
    desk.succeeds("sign --export-manifest manifest image");
    desk.openssl("pkeyutl -sign -rawin -inkey key -in manifest -out signature");
    let attach = "sign --key key.pub --signature signature";
    desk.fails(&format!("{attach} release"), "does not match");
    desk.succeeds(&format!("{attach} image"));
    assert_eq!(desk.read("image"), desk.read("twin"));
    desk.fails("sign --export-manifest image image", "would overwrite");
    desk.fails("sign --export-manifest key image", "is a private key");
    desk.fails("sign --key key.pub --signature key image", "64 raw bytes");
}

#[test]
fn unsigned_and_damaged_images_are_refused_and_left_alone() {
    let desk = Desk::new();
    desk.fails("verify --key key.pub image", "not signed");
    desk.succeeds("sign --key key image");
    let good = desk.read("image");
    let mut flipped = good.clone();
    flipped[600] ^= 1;
    for (bytes, reason) in [
        (flipped, "hypervisor does not match its hash"),
        (good[..1000].to_vec(), "cut short"),
        ([&good[..], b"more"].concat(), "bytes after its end"),
        (Vec::new(), "not a Ravelin image"),
    ] {
        desk.write("bad", &bytes);
        desk.fails("verify --key key.pub bad", reason);
        desk.fails("sign --key key bad", reason);
        assert_eq!(desk.read("bad"), bytes);
    }
}

#[test]
fn a_key_saved_by_another_editor_is_the_same_key() {
    let desk = Desk::new();
    let text = String::from_utf8(desk.read("key")).unwrap();
    desk.write(
        "saved",
        format!("\u{feff}{}\r\n", text.replace('\n', " \r\n")),
    );
    let read = |name| Key::read(&desk.path(name)).unwrap().public();
    assert_eq!(read("saved"), read("key.pub"));
}

#[test]
fn the_wrong_kind_of_key_is_named() {
    let desk = Desk::new();
    desk.openssl("genpkey -algorithm x25519 -out exchange");
    desk.openssl("pkey -in key -aes256 -passout pass:word -out locked");
    for (key, reason) in [
        ("exchange", "not an Ed25519 key"),
        ("locked", "has a passphrase"),
        ("key.pub", "is a public key"),
        ("image", "PEM form"),
        ("missing", "cannot read missing"),
    ] {
        desk.fails(&format!("sign --key {key} image"), reason);
    }
}

#[test]
fn production_refuses_development_and_known_keys_in_every_role() {
    let desk = Desk::new();
    desk.key_from_seed("development", b"RVLN-DEV and twenty-four others.");
    desk.key_from_seed("pattern", &[7; 32]);
    let rfc_8032 = [
        0x9d61b19deffd5a60ba844af492ec2cc4_u128.to_be_bytes(),
        0x4449c5697b326919703bac031cae7f60_u128.to_be_bytes(),
    ];
    desk.key_from_seed("published", rfc_8032.as_flattened());
    let good = SigningOptions {
        key: Some(desk.path("key")),
        production: true,
        ..SigningOptions::default()
    };
    let accepted = |change: &dyn Fn(&mut SigningOptions)| {
        let mut options = good.clone();
        change(&mut options);
        Signer::new(&options).is_ok_and(|signer| signer.encryption_key().is_ok())
    };
    assert!(accepted(&|_| ()));
    assert!(!accepted(&|options| options.key = None));
    for (name, reason) in [
        ("development", "is a development key"),
        ("pattern", "publicly known"),
        ("published", "RFC 8032"),
    ] {
        desk.succeeds(&format!("sign --key {name} image"));
        desk.fails(&format!("sign --key {name} release"), reason);
        let key = || Some(desk.path(name));
        assert!(!accepted(&|options| options.key = key()));
        assert!(!accepted(&|options| options.encryption_key = key()));
        assert!(!accepted(&|options| options.trust.extend(key())));
    }
}

/// The fixtures' seed is all ones. The expected bytes are from `sha512sum`.
#[test]
fn released_key_files_give_the_same_signer_and_encryption_key() {
    let fixtures = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let signer = ravelin_signed_image::SecretKey::from_seed(&[1; 32]).public();
    for name in ["key-1.pem", "key-1.pem.pub"] {
        assert_eq!(Key::read(&fixtures.join(name)).unwrap().public(), signer);
    }
    let options = SigningOptions {
        key: Some(fixtures.join("key-1.pem")),
        ..SigningOptions::default()
    };
    let derived = Signer::new(&options).unwrap().encryption_key().unwrap();
    assert_eq!(derived[..8], 0xe9cc59f630e37c76_u64.to_be_bytes());
}

#[test]
fn production_refuses_a_shell_on_both_boards() {
    let desk = Desk::new();
    for start in [
        "build --board rpi3",
        "image --board rpi3",
        "run --board hikey",
    ] {
        let line = format!("{start} --key key --production --shell --out out");
        desk.fails(&line, "--production refuses --shell");
    }
}

#[test]
fn image_with_a_developers_defaults_is_not_signed_for_a_device() {
    let desk = Desk::new();
    desk.key_from_seed("development", b"RVLN-DEV and twenty-four others.");
    let purpose = |name| NewPart::new(Kind::PURPOSE, name, []);
    let shell = || NewPart::new(Kind::INITRAMFS, "", ravelin_tool::linux::SHELL_BANNER);
    // Each image, why an owner cannot sign it, and whether a developer can.
    for (parts, reason, suits_developer) in [
        (vec![purpose("emulator")], Some("`run` built it"), false),
        (vec![purpose("development")], Some("without --key"), true),
        (vec![shell()], Some("has a root shell"), true),
        (vec![purpose("device"), shell()], None, true),
    ] {
        let builder = parts
            .into_iter()
            .fold(Builder::new("rpi3", 1), Builder::part);
        desk.write("image", builder.build().unwrap());
        for line in [
            "sign --key key image",
            "sign --export-manifest manifest image",
        ] {
            match reason {
                Some(reason) => desk.fails(line, reason),
                None => drop(desk.succeeds(line)),
            }
        }
        if suits_developer {
            desk.succeeds("sign --key development image");
        } else {
            desk.fails("sign --key development image", "`run` built it");
        }
    }
}

#[test]
fn ta_that_is_signed_again_keeps_its_version_under_one_development_key() {
    let desk = Desk::new();
    let fixture = "../uberapps/tee/tests/fixtures/signed-1.ta";
    let sign = |file: &str, flags: &[&str]| {
        let mut tool = Command::new(env!("CARGO_BIN_EXE_ravelin-tool"));
        tool.args(["ta", file, "--out"]).arg(desk.path("out"));
        let tool = tool.args(flags).env("XDG_DATA_HOME", desk.path("data"));
        let path = ravelin_tool::process::text(tool).unwrap();
        let bytes = fs::read(&path).unwrap();
        let signed = ravelin_optee_abi::signed::SignedTa::parse(&bytes).unwrap();
        (path, signed.subject.version)
    };
    let key = "data/ravelin/development-ta-key.pem";
    let (path, _) = sign(fixture, &["--ta-version", "9"]);
    let first = desk.read(key);
    assert_eq!(sign(&path, &[]).1, 9);
    assert_eq!(desk.read(key), first);
    let mode = fs::metadata(desk.path(key)).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    desk.openssl(&format!("rsa -check -noout -in {key}"));
}
