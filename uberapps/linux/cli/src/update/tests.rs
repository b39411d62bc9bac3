//! What an update changes and loses, on images that hold only a trusted OS's bundle.

use ravelin_abi::trusted_os::{Item, NAME, write_bundle};
use ravelin_signed_image::{Builder, Kind, NewPart, Unverified};
use ravelin_tee_client::Uuid;

use super::changes::Changes;
use super::contents::{Contents, trusted_os_part};
use super::losses::{self, Loss};
use super::records::{Owner, Records};

const OWN_TA: Uuid = Uuid([7; 16]);
const KEY: Item = Item::Key {
    exponent: &[1; 8],
    modulus: &[0xab; 256],
};
const UTPM: Item = ta(&ravelin_utpm::UUID);
const KV: Item = ta(&ravelin_kv::UUID);
const NO_DRIVER: Records = Records::OutOfReach("there is no driver");

const fn ta(uuid: &Uuid) -> Item<'_> {
    Item::Ta {
        uuid: &uuid.0,
        elf: b"code",
    }
}

fn contents(builder: Builder, trusted_keys: &[[u8; 32]]) -> Contents {
    let image = builder.build().unwrap();
    let head = Unverified::parse(&image).unwrap();
    let part = trusted_os_part(&head).map(|part| &image[part.range()]);
    Contents::new(&head, part, trusted_keys)
}

fn with_part(part: Vec<u8>) -> Contents {
    let part = NewPart::new(Kind::TEE, NAME, part);
    contents(Builder::new("rpi3", 1).part(part), &[[1; 32]])
}

fn with(items: &[Item]) -> Contents {
    let mut part = b"kernel".to_vec();
    write_bundle(items.iter().copied(), &mut part);
    with_part(part)
}

fn stored(owners: &[(Uuid, bool)]) -> Records {
    let owners = owners
        .iter()
        .map(|&(uuid, is_kept)| Owner { uuid, is_kept });
    Records::Read {
        owners: owners.collect(),
        pins: Vec::new(),
        uses_tpm: false,
    }
}

fn lost(old: &Contents, new: &Contents, records: &Records) -> Vec<Loss> {
    losses::of_update(old, new, records)
}

#[test]
fn changes_are_listed_in_text_and_json() {
    let (old, new) = (
        with(&[KEY, UTPM, KV]),
        with(&[UTPM, ta(&OWN_TA), Item::StoreEpoch(2)]),
    );
    assert_eq!(Changes::between(&old, &old).to_string(), "");
    let changes = Changes::between(&old, &new);
    assert_eq!(
        changes.to_string(),
        "Adds the built-in TA 07070707-0707-0707-0707-070707070707.\n\
         Drops the built-in TA kv.\n\
         Drops the TA key abababababababab.\n\
         Raises store-epoch from 0 to 2, which erases secure storage.\n"
    );
    let json = crate::json::line(&changes);
    assert!(json.contains(r#""ta_keys":{"added":[],"dropped":["abababababababab"]}"#));
    assert!(json.contains(r#""store_epoch":{"from":0,"to":2}"#));

    let bare = contents(Builder::new("rpi3", 2).production(true), &[[2; 32]]);
    assert_eq!(
        Changes::between(&with(&[]), &bare).to_string(),
        "Drops the TEE trusted-os.\n\
         Adds the trusted signing key 0202020202020202.\n\
         Drops the trusted signing key 0101010101010101.\n\
         Adds the production mark, which no later image can drop.\n"
    );
}

#[test]
fn dropped_ta_is_a_loss_only_if_it_has_objects_or_holds_keys() {
    let (old, kv) = (with(&[UTPM, KV]), stored(&[(ravelin_kv::UUID, false)]));
    assert!(lost(&old, &with(&[UTPM]), &stored(&[])).is_empty());
    assert!(matches!(
        lost(&old, &with(&[UTPM]), &kv)[..],
        [Loss::Ta(ravelin_kv::UUID)]
    ));
    let no_trusted_os = contents(Builder::new("rpi3", 2), &[]);
    assert!(matches!(
        lost(&old, &no_trusted_os, &kv)[..],
        [
            Loss::KeyHolder(ravelin_utpm::UUID),
            Loss::Ta(ravelin_kv::UUID)
        ]
    ));
    assert!(lost(&old, &no_trusted_os, &NO_DRIVER).is_empty());
}

#[test]
fn new_origin_or_policy_key_is_a_loss_once_the_tpm_has_been_used() {
    let image = |is_production, key| {
        let builder = Builder::new("rpi3", 1).production(is_production);
        contents(builder.part(NewPart::new(Kind::PCR_POLICY, key, [])), &[])
    };
    let used = Records::Read {
        owners: Vec::new(),
        pins: Vec::new(),
        uses_tpm: true,
    };
    let old = image(false, "a");
    assert!(lost(&old, &old, &used).is_empty());
    assert!(lost(&old, &image(true, "b"), &stored(&[])).is_empty());
    let [promoted, rekeyed] =
        [image(true, "a"), image(false, "b")].map(|it| lost(&old, &it, &used));
    assert!(matches!(promoted[..], [Loss::TpmSigner]));
    assert!(matches!(rekeyed[..], [Loss::TpmPolicy]));
}

#[test]
fn objects_that_an_earlier_update_left_behind_stop_no_later_one() {
    let orphans = stored(&[(ravelin_kv::UUID, false), (OWN_TA, false)]);
    assert!(lost(&with(&[KEY]), &with(&[KEY]), &orphans).is_empty());
}

#[test]
fn dropped_key_is_a_loss_unless_another_signs_the_file() {
    let (old, new) = (with(&[KEY]), with(&[]));
    assert!(lost(&old, &new, &stored(&[(OWN_TA, true)])).is_empty());
    let losses = lost(&old, &new, &stored(&[(OWN_TA, false)]));
    assert!(matches!(losses[..], [Loss::TaKey(OWN_TA)]));
}

#[test]
fn raised_epoch_is_a_loss_unless_the_store_is_known_to_be_empty() {
    let [old, new] = [1, 2].map(|epoch| with(&[Item::StoreEpoch(epoch)]));
    let objects = stored(&[(OWN_TA, true)]);
    assert!(lost(&old, &new, &stored(&[])).is_empty());
    assert!(lost(&new, &new, &objects).is_empty() && lost(&new, &old, &objects).is_empty());
    for records in [objects, NO_DRIVER] {
        assert!(matches!(lost(&old, &new, &records)[..], [Loss::Store(_)]));
    }
}

#[test]
fn what_cannot_be_read_counts_as_a_loss() {
    let (known, unknown) = (with(&[]), with_part(b"another release's".to_vec()));
    for records in [stored(&[]), NO_DRIVER] {
        assert!(matches!(
            lost(&known, &unknown, &records)[..],
            [Loss::UnknownBundle]
        ));
    }
    let unreadable = Records::Unreadable("no supplicant".into());
    assert!(matches!(
        lost(&known, &known, &unreadable)[..],
        [Loss::UnknownRecords(_)]
    ));
    let confirming = losses::of_confirming(Some(&known.pcrs), &known.pcrs, &unreadable);
    assert!(matches!(confirming[..], [Loss::UnknownRecords(_)]));
    let losses = lost(&unknown, &known, &stored(&[(OWN_TA, false)]));
    assert!(matches!(losses.last(), Some(Loss::Ta(OWN_TA))));
}
