//! A certificate's subject, from either of the forms that OpenSSL uses.

use der::Tag;
use der::asn1::{Ia5StringRef, ObjectIdentifier as Oid, PrintableStringRef};

use super::formats::{encode, sequence, tagged};

/// Each attribute's name, its identifier, its type of string, and RFC 5280's most characters.
const ATTRIBUTES: [(&str, Oid, Tag, usize); 9] = [
    ("CN", Oid::new_unwrap("2.5.4.3"), Tag::Utf8String, 64),
    ("O", Oid::new_unwrap("2.5.4.10"), Tag::Utf8String, 64),
    ("OU", Oid::new_unwrap("2.5.4.11"), Tag::Utf8String, 64),
    ("C", Oid::new_unwrap("2.5.4.6"), Tag::PrintableString, 2),
    ("ST", Oid::new_unwrap("2.5.4.8"), Tag::Utf8String, 128),
    ("L", Oid::new_unwrap("2.5.4.7"), Tag::Utf8String, 128),
    (
        "serialNumber",
        Oid::new_unwrap("2.5.4.5"),
        Tag::PrintableString,
        64,
    ),
    (
        "emailAddress",
        Oid::new_unwrap("1.2.840.113549.1.9.1"),
        Tag::Ia5String,
        255,
    ),
    (
        "DC",
        Oid::new_unwrap("0.9.2342.19200300.100.1.25"),
        Tag::Ia5String,
        63,
    ),
];

/// An X.501 Name.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject(Vec<u8>);

impl Subject {
    /// `/O=Acme/CN=pump`, or RFC 4514's `CN=pump,O=Acme`, which lists the same name backwards.
    /// A backslash keeps the next character from separating.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let mut items = match text.strip_prefix('/') {
            Some(rest) => split(rest, '/'),
            None => Vec::from_iter(split(text, ',').into_iter().rev()),
        };
        if items.len() > 1 {
            items.retain(|item| !item.is_empty());
        }
        let names: Vec<_> = items
            .iter()
            .map(|it| relative_name(it))
            .collect::<Result<_, _>>()?;
        match names.concat() {
            names if names.is_empty() => Err("it names nothing".into()),
            names => Ok(Self(sequence(&[&names]))),
        }
    }

    pub fn common_name(key_name: &str) -> Self {
        Self::parse(&format!("CN={key_name}")).expect("a key's name is short and plain")
    }

    pub fn der(&self) -> &[u8] {
        &self.0
    }
}

fn split(text: &str, separator: char) -> Vec<String> {
    let (mut items, mut item, mut characters) = (Vec::new(), String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => item.extend(characters.next()),
            _ if character == separator => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items
}

fn relative_name(item: &str) -> Result<Vec<u8>, String> {
    let (name, value) =
        (item.split_once('=')).ok_or("it takes the form /O=Acme/CN=pump, or CN=pump,O=Acme")?;
    let (name, value) = (name.trim(), value.trim());
    let known = ATTRIBUTES.iter().find(|it| it.0.eq_ignore_ascii_case(name));
    let &(name, oid, tag, longest) = known.ok_or_else(|| {
        let names = ATTRIBUTES.map(|it| it.0).join(", ");
        format!("{name} is not one of {names}; for more, use `openssl req -new -key NAME.key`")
    })?;
    let fits_type = match tag {
        Tag::PrintableString => PrintableStringRef::new(value).is_ok(),
        Tag::Ia5String => Ia5StringRef::new(value).is_ok(),
        _ => true,
    };
    let fits = (1..=longest).contains(&value.chars().count());
    if !fits || !fits_type || value.contains(char::is_control) {
        return Err(format!("{name} takes 1 to {longest} plain characters"));
    }
    let pair = sequence(&[&encode(Ok(oid)), &tagged(tag, &[value.as_bytes()])]);
    Ok(tagged(Tag::Set, &[&pair]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_one_name() {
        let subject = Subject::parse(r"/C=DE/O=A\/B, Ltd/CN=pümp/").unwrap();
        assert_eq!(Subject::parse(r"cn=pümp, O=A/B\, Ltd,C=DE"), Ok(subject));
        let name = Subject::common_name("a");
        assert_eq!(hex::encode(name.der()), "300c310a300806035504030c0161");
    }

    #[test]
    fn what_no_certificate_can_hold_is_refused() {
        let long = format!("CN={}", "a".repeat(65));
        for wrong in [
            "", "/", "//", "pump", "/CN=", "/X=1", "/C=DEU", "/C=Ü", "CN=a\nb", &long,
        ] {
            assert!(Subject::parse(wrong).is_err(), "{wrong}");
        }
    }
}
