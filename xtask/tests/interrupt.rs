//! A signal ends a command at once, and leaves none of its temporary files.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::{env, fs};

use ravelin_tool::files;
use ravelin_tool::interrupt::Temporary;

const DIRECTORY: &str = "RAVELIN_TEST_DIRECTORY";

/// The command under test, which the test below starts. It stops halfway until its stdin ends.
#[test]
#[ignore = "another test runs it"]
fn command_with_temporary_files() {
    let Some(out) = env::var_os(DIRECTORY) else {
        return;
    };
    files::write(std::path::Path::new(&out).join("finished"), "whole").unwrap();
    let _file = files::temporary_in(out.as_ref(), 0o666).unwrap();
    let directory = Temporary::new(|| tempfile::tempdir_in(&out)).unwrap();
    files::write(directory.path().join("half"), "").unwrap();
    println!("\nhalfway");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn only_finished_files_outlive_a_signal() {
    // The control is SIGKILL, which nothing can catch.
    for (signal, left) in [
        (libc::SIGINT, 1),
        (libc::SIGTERM, 1),
        (libc::SIGHUP, 1),
        (libc::SIGKILL, 3),
    ] {
        let out = tempfile::tempdir().unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--ignored", "--nocapture"])
            .env(DIRECTORY, out.path());
        // SAFETY: signal is safe between fork and exec. It undoes `nohup` around the tests.
        unsafe {
            command.pre_exec(move || {
                libc::signal(signal, libc::SIG_DFL);
                Ok(())
            });
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let _stdin = child.stdin.take();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "halfway"));
        // SAFETY: kill takes no pointer, and the id is that of our child, which is not yet reaped.
        unsafe { libc::kill(child.id().cast_signed(), signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(fs::read_dir(&out).unwrap().count(), left, "signal {signal}");
        assert_eq!(files::read(out.path().join("finished")).unwrap(), b"whole");
    }
}
