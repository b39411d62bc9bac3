//! What `--json` prints. Each report is a struct beside its command, and keeps its fields' order.

use serde::{Serialize, Serializer};

/// `value` as one line of JSON.
pub fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map in a report has strings for keys")
}

/// Prints `value` as one line of JSON.
pub fn print(value: &impl Serialize) {
    println!("{}", line(value));
}

/// A number that is written as a `0x` string, because many readers round numbers past 53 bits.
#[derive(Clone, Copy)]
pub struct Hexadecimal(pub u64);

impl Serialize for Hexadecimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

/// An object with these keys and values, in this order.
pub struct Object<'a, V>(pub &'a [(&'a str, V)]);

impl<V: Serialize> Serialize for Object<'_, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn object_keeps_its_order_and_wide_numbers_stay_exact() {
        let fields = [("z", Hexadecimal(u64::MAX)), ("a", Hexadecimal(0))];
        let expected = r#"{"z":"0xffffffffffffffff","a":"0x0"}"#;
        assert_eq!(line(&Object(&fields)), expected);
    }
}
