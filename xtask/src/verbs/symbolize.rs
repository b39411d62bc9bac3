//! `symbolize`: names the functions in the call stack of a TA that has died.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::qemu::TaSymbols;
use crate::{files, workspace};

#[derive(Args)]
pub struct Arguments {
    /// What the hypervisor's console printed [default: standard input]
    #[arg(value_name = "LOG")]
    log: Option<PathBuf>,
    /// A directory with the TAs' UUID.elf files; repeat it for more [default: target/ravelin/ta]
    #[arg(long, value_name = "DIR")]
    elf_dir: Vec<PathBuf>,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let mut symbols = TaSymbols(arguments.elf_dir.clone());
    if symbols.0.is_empty() {
        symbols.0.push(workspace::output_dir()?.join("ta"));
    }
    for directory in &symbols.0 {
        ensure!(
            directory.is_dir(),
            "{} is not a directory: give the one that holds the TA's UUID.elf with --elf-dir",
            directory.display()
        );
    }
    let input: Box<dyn BufRead> = match &arguments.log {
        Some(path) => Box::new(io::Cursor::new(files::read(path)?)),
        None => Box::new(io::stdin().lock()),
    };
    for line in input.split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        writeln!(io::stdout(), "{}", symbols.annotate(&line).unwrap_or(line))?;
    }
    Ok(())
}
