//! Asks a `serde` type what it expects under a dotted key, without a document.

use std::cell::Cell;
use std::iter::once;

use serde::de::value::{
    BorrowedStrDeserializer, MapAccessDeserializer, MapDeserializer, SeqDeserializer,
};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use toml::Spanned;
use toml::de::{DeValue, Error};

/// What a schema expects at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// A table whose keys are the schema's.
    Struct,
    /// One of the schema's choices, as a string or as a table's only key.
    Enum,
    /// The user's own names or data, or nothing.
    Other,
}

/// What `T` expects under the keys of `path`. An array counts as its elements.
pub fn expected<T: DeserializeOwned>(path: &[String]) -> Expected {
    let found = &Cell::new(Expected::Other);
    _ = T::deserialize(Probe { path, found });
    found.get()
}

/// Poses as a document that has only `path`, and notes what it is asked for at the end of it.
#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [String],
    found: &'a Cell<Expected>,
}

impl<'a> Probe<'a> {
    /// A table that holds the next key. With no key left, `here` is the answer.
    fn table(
        self,
        here: Expected,
    ) -> Result<impl Iterator<Item = (Spanned<DeValue<'a>>, Self)>, Error> {
        let Some((key, path)) = self.path.split_first() else {
            self.found.set(here);
            return Err(Error::custom("the end of the path"));
        };
        let key = Spanned::new(0..0, DeValue::String(key.into()));
        Ok(once((key, Self { path, ..self })))
    }
}

impl<'a> IntoDeserializer<'a, Error> for Probe<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Probe<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(MapDeserializer::new(self.table(Expected::Other)?))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(once(self)))
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _name: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match fields {
            // `Spanned` asks for a struct of a start, an end and the value itself.
            [.., value] if serde_spanned::de::is_spanned(name) => {
                let entry = (BorrowedStrDeserializer::new(value), self);
                visitor.visit_map(MapDeserializer::new(once(entry)))
            }
            _ => visitor.visit_map(MapDeserializer::new(self.table(Expected::Struct)?)),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _name: &str,
        _variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let table = MapDeserializer::new(self.table(Expected::Enum)?);
        visitor.visit_enum(MapAccessDeserializer::new(table))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf
        unit unit_struct tuple tuple_struct map identifier ignored_any
    }
}
