//! Names in the log what a TA asked for in vain. Its client sees only `NOT_SUPPORTED`.

use ravelin_optee_abi::algorithm::{ED448, X448};
use ravelin_optee_abi::object::{TYPE_ED448_KEYPAIR, TYPE_FLAG_PAIR, TYPE_X448_KEYPAIR};
use ravelin_optee_abi::{Error, Uuid};

use crate::kernel::ta::Ta;
use crate::machine::Machine;

/// The log has a rate limit, so a TA that keeps asking would crowd out every other line.
const MOST_LINES: u8 = 4;

/// The TA's name, if this error is to be logged.
fn may_log<M: Machine>(ta: &mut Ta<M>, error: Error) -> Option<Uuid> {
    (error == Error::NOT_SUPPORTED && ta.unsupported < MOST_LINES).then(|| {
        ta.unsupported += 1;
        ta.uuid
    })
}

#[cold]
pub fn log_algorithm<M: Machine>(ta: &mut Ta<M>, algorithm: u32, error: Error) {
    let name = match algorithm {
        ED448 => "Ed448",
        X448 => "X448",
        _ => "unknown",
    };
    if let Some(ta) = may_log(ta, error) {
        log!("TA {ta}: algorithm {algorithm:#010x} ({name}) is not supported");
    }
}

/// A TA's library makes room for an operation's key first, so it may never name the algorithm.
#[cold]
pub fn log_key<M: Machine>(ta: &mut Ta<M>, kind: u32, size: u32, error: Error) {
    let name = match kind | TYPE_FLAG_PAIR {
        TYPE_ED448_KEYPAIR => " (Ed448)",
        TYPE_X448_KEYPAIR => " (X448)",
        _ => "",
    };
    if let Some(ta) = may_log(ta, error) {
        log!("TA {ta}: a {size}-bit key of type {kind:#010x}{name} is not supported");
    }
}

/// The lengths may be the TA's secret, so they are left out.
#[cold]
pub fn log_lengths<M: Machine>(ta: &mut Ta<M>, error: Error) {
    if let Some(ta) = may_log(ta, error) {
        log!("TA {ta}: GCM or CCM does not support that length of nonce, tag or message");
    }
}
