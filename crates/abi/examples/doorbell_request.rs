//! Prints the bytes that a program puts in the doorbell's window to ask for the oldest log record.

use ravelin_abi::doorbell::{BUFFER_OFFSET, Request};
use ravelin_abi::status::{LOG, LogRecord};
use zerocopy::IntoBytes;

fn main() {
    let doorbell = 0x4011_0000; // From the device tree.
    let buffer = doorbell + BUFFER_OFFSET;
    let request = Request {
        function: LOG.into(),
        arguments: [buffer, size_of::<LogRecord>() as u64, 0, 0, 0, 0],
    };
    println!("{:02x?}", request.as_bytes());
}
