//! `ravelin device`: the steps of a Debian device's boot, and its backend for RAUC.

mod data;
mod init;
mod partitions;
mod rauc;
mod var;

use std::io::Write;
use std::process::{Command, Stdio};
use std::{fs, io};

use ravelin_signed_image::Root;
use ravelin_units::device::ROOT_PART;

pub use self::partitions::root_device;
use crate::failure::{Code, Failure};
use crate::update;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Have the next boot format the data partition, with a new key
    EraseData {
        /// Accept that all of /var, /home, /root and /srv is lost
        #[arg(long, required = true)]
        force: bool,
    },
    /// Show Linux the card's roots, and print the running one's dm-verity table
    #[command(hide = true)]
    Table,
    /// As the first process: open the data partition, and become systemd
    #[command(hide = true)]
    Init,
    /// Answer RAUC's questions about the slots
    #[command(subcommand, hide = true)]
    Rauc(rauc::Request),
}

pub fn run(action: Action) -> Result<(), Failure> {
    match action {
        Action::EraseData { .. } => {
            partitions::Card::find()?.set_formatted(false)?;
            eprintln!("The next boot erases the data partition.");
            Ok(())
        }
        Action::Table => print_table(),
        Action::Init => init::run(),
        Action::Rauc(request) => rauc::answer(request),
    }
}

fn print_table() -> Result<(), Failure> {
    let part = fs::read(ROOT_PART).map_err(cannot("read the root's hash"))?;
    let root = Root::parse(&part).ok_or_else(|| failed("the root's hash is damaged"))?;
    let slot = update::running_slot(&update::status()?)?;
    partitions::Card::find()?.show_partitions()?;
    let (device, size, blocks) = (root_device(slot), Root::BLOCK_SIZE, root.data_blocks());
    let (sectors, hash) = (blocks * size / 512, hex::encode(root.root_hash));
    println!(
        "0 {sectors} verity 1 {device} {device} {size} {size} {blocks} {blocks} sha512 {hash} -"
    );
    Ok(())
}

fn failed(message: impl Into<String>) -> Failure {
    Failure::new(Code::Failed, message)
}

fn cannot(action: &str) -> impl Fn(io::Error) -> Failure {
    move |error| failed(format!("cannot {action}: {error}"))
}

/// Runs one of the root's programs with `input`, and returns what it printed. Its exit status must
/// be at most `worst_status`.
fn run_program(command: &mut Command, input: &[u8], worst_status: i32) -> Result<Vec<u8>, Failure> {
    let name = command.get_program().to_string_lossy().into_owned();
    command
        .env("PATH", "/usr/sbin:/usr/bin")
        .stdin(Stdio::piped());
    let mut run = || {
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        child.stdin.take().map(|mut it| it.write_all(input));
        child.wait_with_output()
    };
    let output = run().map_err(cannot(&format!("run {name}")))?;
    if output.status.code().is_none_or(|code| code > worst_status) {
        let reason = [output.stdout, output.stderr].concat();
        let reason = String::from_utf8_lossy(&reason);
        return Err(failed(format!("{name} failed: {}", reason.trim())));
    }
    Ok(output.stdout)
}

fn check_file_system(device: &str) -> Result<(), Failure> {
    // 1 and 2 mean that it has made safe repairs.
    run_program(Command::new("e2fsck").args(["-p", device]), &[], 2).map(drop)
}

/// Runs a command whose words have no spaces in them.
fn run_line(line: &str) -> Result<(), Failure> {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    run_program(command.args(words), &[], 0).map(drop)
}
