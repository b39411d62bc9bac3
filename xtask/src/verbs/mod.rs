//! The command line: one file per verb.

mod attest;
mod bench;
mod board_flags;
mod build;
mod certify;
mod fuzz;
mod harness;
mod image;
mod keygen;
mod package;
mod qemu_test;
mod recover;
mod run;
mod sign;
mod size;
mod symbolize;
mod ta;
mod test;
mod verify;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
pub use bench::Arguments as BenchArguments;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
pub use fuzz::Arguments as FuzzArguments;
pub use harness::TOOL_VARIABLE;
pub use qemu_test::Arguments as QemuTestArguments;
use ravelin_tool_host::excerpt;

/// Builds Ravelin's firmware, runs it in QEMU and measures it
#[derive(Parser)]
#[command(name = "ravelin-tool", version)]
enum Verb {
    /// Build an image and boot it in QEMU
    Run(Box<run::Arguments>),
    /// Build an image, and print its memory map and sizes
    Build(Box<build::Arguments>),
    /// Check formatting and lints, then run the host tests and the QEMU scenarios
    Test(test::Arguments),
    /// Run the QEMU scenarios, keeping the console log of each
    QemuTest(qemu_test::Arguments),
    /// Measure Ravelin and its peers, side by side
    Bench(bench::Arguments),
    /// Fuzz the parsers and decoders that see untrusted bytes
    Fuzz(fuzz::Arguments),
    /// Count lines, unsafe lines and bytes at each privilege level
    Size(size::Arguments),
    /// Make an Ed25519 signing key
    Keygen(keygen::Arguments),
    /// Sign an image, or attach a signature made elsewhere
    Sign(sign::Arguments),
    /// Check an image's signature and contents
    Verify(verify::Arguments),
    /// Make an SD card's image that is ready to flash
    Image(Box<image::Arguments>),
    /// Build and sign a trusted application
    Ta(ta::Arguments),
    /// Name the functions and lines in the call stack of a trusted application that has died
    Symbolize(symbolize::Arguments),
    /// Let another device open an encrypted store, with its owner's key
    Recover(recover::Arguments),
    /// Check a device's quote against its identity and a signed image
    Attest(attest::Arguments),
    /// Certify a TPM's endorsement key with the fleet's key
    Certify(certify::Arguments),
    /// Package every crate into a directory that stands in for a registry
    Package(package::Arguments),
}

impl Verb {
    /// Returns the exit status.
    fn execute(self, given: &ArgMatches) -> Result<u8> {
        match self {
            Self::Run(arguments) => run::execute(&arguments, given),
            Self::Build(arguments) => build::execute(&arguments, given).map(|()| 0),
            Self::Image(arguments) => image::execute(&arguments, given).map(|()| 0),
            Self::Keygen(arguments) => keygen::execute(&arguments).map(|()| 0),
            Self::Sign(arguments) => sign::execute(&arguments).map(|()| 0),
            Self::Verify(arguments) => verify::execute(&arguments).map(|()| 0),
            Self::Ta(arguments) => ta::execute(&arguments).map(|()| 0),
            Self::Symbolize(arguments) => symbolize::execute(&arguments).map(|()| 0),
            Self::Recover(arguments) => recover::execute(&arguments).map(|()| 0),
            Self::Attest(arguments) => attest::execute(&arguments).map(|()| 0),
            Self::Certify(arguments) => certify::execute(&arguments).map(|()| 0),
            Self::Package(arguments) => package::execute(&arguments).map(|()| 0),
            Self::Test(arguments) => test::execute(&arguments),
            Self::QemuTest(arguments) => qemu_test::execute(&arguments),
            Self::Fuzz(_) => fuzz::execute(),
            Self::Size(arguments) => size::execute(&arguments).map(|()| 0),
            Self::Bench(arguments) => bench::execute(&arguments),
        }
    }
}

/// Runs the verb on the command line.
pub fn main() -> ExitCode {
    // Only `cargo run` sets this, so an installed tool goes by its own name.
    let name = std::env::var_os("CARGO_MANIFEST_DIR").map_or("ravelin-tool", |_| "cargo xtask");
    let arguments: Vec<_> = std::env::args_os().collect();
    let command = board_flags::fit_help(Verb::command().bin_name(name), &arguments);
    let matches = command.get_matches_from(arguments);
    let verb = Verb::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let given = matches.subcommand().map_or(&matches, |(_, given)| given);
    verb.execute(given)
        .map_or_else(|error| report(&error), ExitCode::from)
}

/// Prints an error with its causes, and returns the status of a failed command.
pub fn report(error: &anyhow::Error) -> ExitCode {
    let mut message = error.to_string();
    for cause in error.chain().skip(1) {
        message += if message.contains('\n') {
            "\ncaused by: "
        } else {
            ": "
        };
        message += &cause.to_string();
    }
    let lines = Vec::from_iter(message.lines().map(excerpt::shorten_quoted));
    eprintln!("error: {}", lines.join("\n"));
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    if causes.any(|cause| cause.kind() == io::ErrorKind::ReadOnlyFilesystem) {
        eprintln!(
            "That disk is mounted read-only: mount it for writing, or use a path on another disk."
        );
    }
    ExitCode::FAILURE
}
