//! The C header says what the Rust crate says.

use ravelin_tz_sdk::abi::{self, Call};
use ravelin_tz_sdk::{Error, MAX_MESSAGE, Rights, Sender};

const HEADER: &str = include_str!("../include/ravelin_tz.h");

fn snake_case(name: impl std::fmt::Debug) -> String {
    let name = format!("{name:?}").into_bytes();
    let words = name.chunk_by(|_, next| next.is_ascii_lowercase());
    let words: Vec<_> = words.map(String::from_utf8_lossy).collect();
    words.join("_").to_lowercase()
}

#[track_caller]
fn assert_has(text: String) {
    assert!(HEADER.contains(&text), "the header lacks `{text}`");
}

#[test]
fn every_call_has_its_number_and_a_function() {
    let calls: Vec<_> = (abi::CALL_BASE..).map_while(Call::from_register).collect();
    assert_eq!(calls.len(), HEADER.matches("\n    TZ_CALL_").count());
    for call in calls {
        let name = snake_case(call);
        assert_has(format!(
            "TZ_CALL_{} = {},",
            name.to_uppercase(),
            call as u32
        ));
        assert_has(format!(" tz_{name}("));
    }
}

#[test]
fn every_error_has_its_code() {
    let errors: Vec<_> = (1..).map_while(|code| Error::from_code(-code)).collect();
    assert_eq!(errors.len(), HEADER.matches("\n    TZ_ERROR_").count());
    for error in errors {
        let name = snake_case(error).to_uppercase();
        assert_has(format!("TZ_ERROR_{name} = {},", error.code()));
    }
}

#[test]
fn rights_and_constants_agree() {
    for (name, right) in [
        ("SEND", Rights::SEND),
        ("RECEIVE", Rights::RECEIVE),
        ("GRANT", Rights::GRANT),
        ("REVOKE", Rights::REVOKE),
        ("READ", Rights::READ),
        ("WRITE", Rights::WRITE),
        ("USE", Rights::USE),
        ("CRITICAL", Rights::CRITICAL),
    ] {
        assert_has(format!("TZ_RIGHT_{name} = {},", right.0));
    }
    assert_has(format!("TZ_CALL_BASE {:#x}u", abi::CALL_BASE));
    assert_has(format!("TZ_MAX_MESSAGE {MAX_MESSAGE}u"));
    assert_has(format!("TZ_MAX_NAME {}u", abi::MAX_NAME));
    assert_has(format!("TZ_PAGE_SIZE {}u", abi::PAGE_SIZE));
    assert_has(format!("TZ_EVENT_INTERRUPT {}u", abi::EVENT_INTERRUPT));
    assert_has(format!("TZ_TIMER_INTERRUPT {}u", abi::TIMER_INTERRUPT));
    assert_has(format!("TZ_LOG_NOTICE {}u", abi::LOG_NOTICE));
    assert_has(format!("TZ_SENDER_HIDDEN {:#x}u", Sender::HIDDEN.0));
    assert_has(format!("TZ_SENDER_KERNEL {:#x}u", Sender::KERNEL.0));
}
