//! Writes JSON. A serialisation crate would double the time that every guest takes to build.

use std::fmt::{self, Write};

/// A value, already in its written form.
pub struct Json(String);

/// An object, from `"key": value` pairs.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::Json::object(&[$(($key, $crate::json::Json::from($value))),*])
    };
}
pub(crate) use object;

impl Json {
    pub fn object(fields: &[(&str, Self)]) -> Self {
        let field = |(key, value): &(&str, Self)| format!("{}:{value}", Self::from(*key));
        let fields: Vec<_> = fields.iter().map(field).collect();
        Self(format!("{{{}}}", fields.join(",")))
    }

    /// As a string, because many readers round numbers past 53 bits.
    pub fn hexadecimal(number: u64) -> Self {
        Self(format!("\"{number:#x}\""))
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        let mut quoted = String::from('"');
        for character in text.chars() {
            match character {
                '"' | '\\' => quoted.extend(['\\', character]),
                ..' ' => _ = write!(quoted, "\\u{:04x}", u32::from(character)),
                _ => quoted.push(character),
            }
        }
        Self(quoted + "\"")
    }
}

macro_rules! written_as_displayed {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Json {
            fn from(value: $kind) -> Self {
                Self(value.to_string())
            }
        }
    )*};
}
written_as_displayed!(bool, u32, u64);

impl<T: Into<Self>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(|| Self("null".into()), Into::into)
    }
}

impl FromIterator<Self> for Json {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        let items: Vec<_> = items.into_iter().map(|item| item.0).collect();
        Self(format!("[{}]", items.join(",")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_escaped_and_values_nest() {
        let list: Json = [Json::from(None::<u32>), true.into()].into_iter().collect();
        let value = object! { "text": "a\"\\\né", "list": list };
        let expected = r#"{"text":"a\"\\\u000aé","list":[null,true]}"#;
        assert_eq!(value.to_string(), expected);
    }
}
