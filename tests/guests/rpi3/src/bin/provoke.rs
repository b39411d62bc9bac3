//! Has the faulty uberapp do each thing rightly, then the one on the command line wrongly.
#![no_std]
#![no_main]

use ravelin_test_rpi3::abi::call::{FIRST_USER_SERVICE, function};
use ravelin_test_rpi3::{has_argument, hypercall, println};

ravelin_test_rpi3::main!(main);

fn main() {
    for is_bug in [false, true] {
        for (number, name) in (0..).zip(["write", "jump", "recursion"]) {
            if !is_bug || has_argument(name) {
                let status = hypercall(function(FIRST_USER_SERVICE, 0), [number, is_bug.into()])[0];
                println!("{name}, bug {is_bug}: {status}");
            }
        }
    }
}
