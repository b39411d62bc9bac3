//! The console of a build with `DEFMT_LOG`, on which log frames lie among the program's output.

use std::path::Path;

use anyhow::Result;
use ravelin_stm32l475::LOG_MARKS;
use ravelin_tool_firmware::Elf;
use ravelin_tool_qemu::{Event, FirmwareLog, Qemu, print_bytes};

/// The byte with which [`FirmwareLog`] expects a frame to start.
const FRAME_MARK: u8 = 0x1e;

/// Runs the machine. The program's output goes to stdout, and the decoded frames to stderr.
pub fn run_with_logs(qemu: Qemu, out: &Path) -> Result<u8> {
    let log = |name| FirmwareLog::new(&Elf::read(out.join(name))?);
    let mut logs = [log("loader.elf")?, log("kernel.elf")?];
    // Whose frame is being received, if any.
    let mut sender = None;
    let mut machine = qemu.start()?;
    machine.attach_stdin(0);
    loop {
        let bytes = match machine.next_event()? {
            Event::Output { bytes, .. } => bytes,
            Event::Stopped(stop) => return machine.finish(stop),
        };
        machine.record(&bytes);
        for mut byte in bytes {
            if let Some(marked) = LOG_MARKS.iter().position(|mark| *mark == byte) {
                (sender, byte) = (Some(marked), FRAME_MARK);
            }
            match sender {
                Some(log) => {
                    for line in logs[log].feed(&[byte]) {
                        eprintln!("{line}");
                        sender = None;
                    }
                }
                None => print_bytes(&[byte])?,
            }
        }
    }
}
