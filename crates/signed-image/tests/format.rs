//! What is accepted, what is refused, and that the format stays as released.

use ravelin_signed_image::*;

const FIXTURE: &[u8] = include_bytes!("fixtures/format-1.img");
const ENCRYPTION_KEY: EncryptionKey = [9; 32];
const SECRET: &[u8] = b"a partition that only the device may read";

fn key() -> SecretKey {
    SecretKey::from_seed(&[1; 32])
}

fn unsigned() -> Vec<u8> {
    let hypervisor = NewPart::new(Kind::HYPERVISOR, "el2", [0xd5; 600]);
    Builder::new("rpi3", 5)
        .part(hypervisor.load_at(0x20_0000).memory_size(4096))
        .part(NewPart::new(Kind::COMMAND_LINE, "", []))
        .part(NewPart::new(Kind::PARTITION, "vault", SECRET).encrypt(&ENCRYPTION_KEY))
        .part(NewPart::new(Kind::KEY_LIST, "", key().public()))
        .build()
        .unwrap()
}

fn verify_as<'a>(bytes: &'a [u8], board: &str, lowest_version: u64) -> Result<Image<'a>, Error> {
    let policy = Policy {
        board,
        keys: &[[3; 32], key().public()],
        lowest_version,
    };
    Image::verify(bytes, &policy)
}

fn refusal(bytes: &[u8]) -> Option<Error> {
    verify_as(bytes, "rpi3", 5).err()
}

#[test]
fn the_same_inputs_give_the_released_fixture() {
    let mut image = unsigned();
    sign(&mut image, &key()).unwrap();
    assert!(image == FIXTURE);
}

#[test]
fn the_fixture_reads_back() {
    let image = verify_as(FIXTURE, "rpi3", 0).unwrap();
    assert_eq!(image.manifest().version(), 5);
    let (part, bytes) = image.find(Kind::HYPERVISOR).unwrap();
    assert_eq!((part.name(), bytes), ("el2", &[0xd5; 600][..]));
    assert_eq!((part.load_address(), part.memory_size()), (0x20_0000, 4096));
    let (_, keys) = image.find(Kind::KEY_LIST).unwrap();
    assert_eq!(key_list(keys), Ok(&[key().public()][..]));
}

#[test]
fn a_change_to_any_byte_is_refused() {
    for at in 0..FIXTURE.len() {
        let mut image = FIXTURE.to_vec();
        image[at] ^= 1 << (at % 8);
        assert!(refusal(&image).is_some(), "byte {at}");
    }
}

#[test]
fn every_truncation_is_refused() {
    for length in (0..FIXTURE.len()).step_by(7) {
        assert!(refusal(&FIXTURE[..length]).is_some(), "{length} bytes");
    }
}

#[test]
fn each_refusal_names_its_cause() {
    assert_eq!(refusal(&unsigned()), Some(Error::Unsigned));
    let mut foreign = unsigned();
    sign(&mut foreign, &SecretKey::from_seed(&[2; 32])).unwrap();
    assert_eq!(refusal(&foreign), Some(Error::UntrustedKey));
    assert_eq!(
        verify_as(FIXTURE, "hikey", 0).err(),
        Some(Error::WrongBoard)
    );
    let (version, lowest) = (5, 6);
    let too_old = Error::TooOld { version, lowest };
    assert_eq!(verify_as(FIXTURE, "rpi3", lowest).err(), Some(too_old));
}

#[test]
fn an_encrypted_part_opens_only_with_its_key() {
    let image = verify_as(FIXTURE, "rpi3", 0).unwrap();
    let (part, stored) = image.find(Kind::PARTITION).unwrap();
    assert_ne!(stored, SECRET);
    let mut copy = stored.to_vec();
    let wrong = part.open(&mut copy, &[8; 32]);
    assert_eq!(wrong, Err(Error::WrongEncryptionKey));
    part.open(&mut copy, &ENCRYPTION_KEY).unwrap();
    assert_eq!(copy, SECRET);
}

#[test]
fn different_plaintexts_share_no_key_stream() {
    let ciphertext = |last| {
        let mut plain = [0; 64];
        plain[63] = last;
        let part = NewPart::new(Kind::TEE, "", plain).encrypt(&ENCRYPTION_KEY);
        Builder::new("b", 1).part(part).build().unwrap()[512..544].to_vec()
    };
    assert_ne!(ciphertext(0), ciphertext(1));
}

#[test]
fn a_stream_is_checked_in_pieces_of_any_size() {
    let manifest = *verify_as(FIXTURE, "rpi3", 0).unwrap().manifest();
    let stream = |bytes: &[u8], piece| {
        let mut checker = Checker::new();
        let mut pieces = bytes.chunks(piece);
        pieces.try_for_each(|piece| checker.update(&manifest, piece))?;
        checker.finish(&manifest)
    };
    let mut damaged = FIXTURE.to_vec();
    damaged[1100] ^= 1;
    for piece in [1, 7, 512, 513, 4096] {
        assert_eq!(stream(FIXTURE, piece), Ok(()));
        let expected = Err(Error::Damaged(Kind::HYPERVISOR));
        assert_eq!(stream(&damaged, piece), expected);
        assert_eq!(stream(&FIXTURE[..2048], piece), Err(Error::Truncated));
    }
}

#[test]
fn a_bad_signature_or_a_damaged_image_is_not_sealed() {
    let mut image = unsigned();
    let attached = attach_signature(&mut image, &key().public(), &[1; 64]);
    assert_eq!(attached, Err(Error::BadSignature));
    assert!(image == unsigned());
    image[1100] ^= 1;
    let signed = sign(&mut image, &key());
    assert_eq!(signed, Err(Error::Damaged(Kind::HYPERVISOR)));
}

#[test]
fn the_builder_refuses_what_a_loader_would() {
    let tee = |name: &str| NewPart::new(Kind::TEE, name, [1; 8]);
    let build = |parts: Vec<NewPart>| {
        let builder = parts.into_iter().fold(Builder::new("b", 1), Builder::part);
        builder.build().err()
    };
    let many = |count: usize| (0..count).map(|n| tee(&n.to_string())).collect();
    assert_eq!(build(many(MAX_PARTS)), None);
    assert_eq!(build(many(MAX_PARTS + 1)), Some(Error::TooLarge));
    assert_eq!(build(vec![tee("a\n")]), Some(Error::BadName));
    assert_eq!(build(vec![tee(&"a".repeat(65))]), Some(Error::BadName));
    let twice = build(vec![tee("a"), tee("a")]);
    assert_eq!(twice, Some(Error::DuplicatePart(Kind::TEE)));
    for misplaced in [tee("").memory_size(7), tee("").load_at(u64::MAX)] {
        assert_eq!(build(vec![misplaced]), Some(Error::BadPlacement(Kind::TEE)));
    }
    let weak = NewPart::new(Kind::KEY_LIST, "", [0; 32]);
    assert_eq!(build(vec![weak]), Some(Error::BadKeyList));
}

#[test]
fn a_head_forgets_its_verification_when_its_bytes_may_have_changed() {
    let policy = Policy {
        board: "rpi3",
        keys: &[key().public()],
        lowest_version: 0,
    };
    let mut head = Head::new();
    head.bytes_mut()[..FIXTURE.len()].copy_from_slice(FIXTURE);
    assert!(head.manifest().is_none());
    head.verify(&policy).unwrap();
    assert_eq!(head.manifest().unwrap().version(), 5);
    head.bytes_mut();
    assert!(head.manifest().is_none());
}

#[test]
fn a_second_copy_must_match_the_verified_head_in_every_byte() {
    let mut image = Builder::new("board", 1).build().unwrap();
    sign(&mut image, &key()).unwrap();
    let policy = Policy {
        board: "board",
        keys: &[key().public()],
        lowest_version: 0,
    };
    let manifest = *Image::verify(&image, &policy).unwrap().manifest();
    assert!(Image::with_manifest(manifest, &image).is_ok());
    for at in 0..image.len() {
        let mut copy = image.clone();
        copy[at] ^= 1;
        assert!(Image::with_manifest(manifest, &copy).is_err(), "byte {at}");
    }
}

#[test]
fn root_part_stays_as_released_and_a_later_one_is_refused() {
    let mut fixture = *include_bytes!("fixtures/root-1.bin");
    let root = Root::parse(&fixture).unwrap();
    assert_eq!(root, Root::new(&[0; 12288], 2, [7; 64]));
    assert_eq!((root.data_blocks(), root.size()), (2, 12288));
    assert_eq!(Root::parse(&fixture[..100]), None);
    fixture[0] = 2;
    assert_eq!(Root::parse(&fixture), None);
}
