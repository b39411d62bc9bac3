//! Keys, their tokens, and quotes that vouch for them.

use ravelin_utpm::keys::{MOST_KEYS, NO_FREE_SLOT, TOO_MANY_KEYS};
use ravelin_utpm::pkcs11::Point;
use ravelin_utpm::pkcs11::attribute::*;

use super::token::{Object, Token};
use super::*;

/// From Python's `uuid.uuid5`, of `uid=3e8` in Linux's namespace.
const USER_1000: &str = "fc34275c-d8dd-5ba7-968b-504718363b87";

fn as_root(card: &Card) -> Client<Session> {
    let mut tpm = card.boot(image(1));
    tpm.0.1 = Identity::ROOT;
    tpm
}

fn slots(card: &Card) -> [Token; 3] {
    card.tokens.0.borrow().slots.clone()
}

fn objects(token: &Token, class: &[u8]) -> Vec<Object> {
    let all = token.objects.values().cloned();
    all.filter(|object| object[&CLASS] == class).collect()
}

#[test]
fn power_cut_at_any_write_loses_no_key_and_leaves_no_token_closed() {
    for writes in 0.. {
        let card = Card::with_storage();
        card.tokens.0.borrow_mut().writes_left = Some(writes);
        let make = || (["a", "b"].iter()).try_for_each(|name| as_root(&card).make_key(1000, name));
        let was_cut = make().is_err();
        card.tokens.0.borrow_mut().writes_left = None;

        let tokens = as_root(&card).tokens().unwrap();
        let user = tokens.first().map(|_| format!("user:{USER_1000}"));
        assert_eq!(slots(&card)[2].user, user, "{writes}");
        let before = objects(&slots(&card)[2], PRIVATE_KEY);
        make().unwrap();
        let [first, second, token] = slots(&card);
        assert_eq!([first, second], [Token::default(), Token::default()]);
        let (private, public) = (objects(&token, PRIVATE_KEY), objects(&token, PUBLIC_KEY));
        assert!(private.starts_with(&before) && private.len() == 2 && public.len() == 2);
        assert!((private.iter().zip(&public)).all(|(private, public)| private[&ID] == public[&ID]));
        if !was_cut {
            return assert_eq!((writes, &*token.label), (9, "ravelin-1000"));
        }
    }
}

#[test]
fn only_free_slots_and_our_own_empty_tokens_are_taken() {
    let card = Card::with_storage();
    let foreign = [true, false].map(|has_pin| Token {
        label: "ravelin-0".into(),
        officer: Some("another".into()),
        has_pin,
        ..Token::default()
    });
    card.tokens.0.borrow_mut().slots[1..].clone_from_slice(&foreign);
    let mut tpm = as_root(&card);
    assert!(tpm.tokens().unwrap().is_empty());
    tpm.make_key(1000, "a").unwrap();
    assert_eq!(tpm.make_key(0, "a"), Err(NO_FREE_SLOT));
    card.tokens.0.borrow_mut().slots[0].objects.clear();
    tpm.make_key(0, "a").unwrap();
    assert_eq!(slots(&card)[0].label, "ravelin-0");
    assert_eq!(slots(&card)[1..], foreign);
}

#[test]
fn user_makes_only_its_own_keys_and_only_so_many() {
    let mut tpm = Card::with_storage().boot(image(1));
    tpm.0.1.uuid = ravelin_ta::Uuid::from_text(USER_1000).to_native();
    assert_eq!(tpm.make_key(0, "a"), Err(Error::ACCESS_DENIED));
    assert_eq!(tpm.make_key(1000, "../a"), Err(Error::BAD_PARAMETERS));
    for index in (0..MOST_KEYS).chain([0]) {
        tpm.make_key(1000, &index.to_string()).unwrap();
    }
    assert_eq!(tpm.make_key(1000, "more"), Err(TOO_MANY_KEYS));
}

#[test]
fn key_that_could_leave_the_tee_gets_no_voucher() {
    for attribute in [LOCAL, ALWAYS_SENSITIVE, NEVER_EXTRACTABLE] {
        let card = Card::with_storage();
        card.tokens.0.borrow_mut().lacking = Some(attribute);
        assert_eq!(as_root(&card).make_key(0, "a"), Err(Error::SECURITY));
        assert!(slots(&card)[2].objects.is_empty());
    }
}

#[test]
fn quote_vouches_only_for_a_key_that_this_device_made() {
    let card = Card::with_storage();
    let mut tpm = as_root(&card);
    tpm.make_key(0, "a").unwrap();
    let public = &objects(&slots(&card)[2], PUBLIC_KEY)[0];
    let (point, voucher) = (
        Point::try_from(&public[&EC_POINT][2..]).unwrap(),
        &public[&ID],
    );
    let (quote, identity) = (
        tpm.quote_key(NONCE, &point, voucher).unwrap(),
        tpm.identity().unwrap(),
    );
    let key_of = |quote: &[u8]| Quote::verify(quote, &identity, NONCE).map(|it| it.key.copied());
    assert_eq!(key_of(&quote), Ok(Some(point)));
    assert_eq!(key_of(&tpm.quote(NONCE).unwrap()), Ok(None));
    let mut changed = quote.clone();
    changed[800] ^= 1;
    assert_eq!(key_of(&changed), Err(Refusal::BadSignature));

    let refused = Err(Error::MAC_INVALID);
    assert_eq!(tpm.quote_key(NONCE, &[4; 65], voucher), refused);
    assert_eq!(tpm.quote_key(NONCE, &point, &voucher[..31]), refused);
    assert_eq!(tpm.quote_key(NONCE, &point, &[]), refused);
    assert_eq!(
        start(2, image(1), true).quote_key(NONCE, &point, voucher),
        refused
    );
}

/// The voucher is from Python's `hmac`.
#[test]
fn voucher_of_format_1_gives_the_quote_of_format_2() {
    let voucher = include_bytes!("../fixtures/voucher-1.bin");
    let mut tpm = boot(image(1));
    let quote = tpm.quote_key(NONCE, &[4; 65], voucher).unwrap();
    let stored = include_bytes!("../fixtures/quote-2.bin");
    for quote in [&quote[..], stored] {
        let quote = Quote::verify(quote, &tpm.identity().unwrap(), NONCE).unwrap();
        assert_eq!(quote.key, Some(&[4; 65]));
    }
}
