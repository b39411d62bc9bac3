//! `ravelin tee restart trusted-os`, and the supplicant's own restarts.

use std::process::Command;

use ravelin_scenarios::{Case, Output, Result, TEE_FILES};
use ravelin_tool::card::package;
use ravelin_tool::{files, process, provision};

use super::code::*;

const SCRIPT: &str = guest_source!("restart.sh");

fn expect_restarts(output: &Output) -> Result<()> {
    output.expect_values(&[
        ("storage:", "1 100"),
        ("with a client:", "1 1"),
        ("untouched:", "kept same"),
        ("supplicants:", "1 new"),
        ("older:", &format!("0 {CORRUPT_OBJECT}")),
        (
            "absent:",
            &format!("0 {STORAGE_NOT_AVAILABLE} {STORAGE_NOT_AVAILABLE} 0"),
        ),
        ("latest:", "0 200"),
        ("deleted while open:", STORAGE_NOT_AVAILABLE),
        ("supplicant is left:", "0"),
        ("after the supplicant's exit:", "200"),
        ("with no supplicant:", "0 200"),
    ])
}

pub fn restart_leaves_the_tee_usable_and_the_store_current(case: &Case) -> Result<()> {
    let run = case.run().copy(case.tee_files("ask")?, TEE_FILES);
    let output = run.exec(SCRIPT).succeed()?;
    output.expect_values(&[("restarted:", "0 200 640 /dev/tee0 /dev/teepriv0")])?;
    expect_restarts(&output)
}

/// Hands the stock guest over to Debian's systemd, in place of starting the supplicant. The program
/// in the package is a stand-in, so the guest keeps its own.
const START_SYSTEMD: &str = r#"
rm /package/usr/bin/ravelin
cp -a /package/usr /
mkdir -p /etc/systemd/system
cat >/etc/systemd/system/test.service <<END
[Unit]
Wants=tee-supplicant.service
After=tee-supplicant.service
[Service]
ExecStart=/bin/sh -c 'ravelin-exec /etc/ravelin/command >/dev/console; busybox poweroff -f'
END
echo ID=debian >/etc/os-release
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
exec /usr/lib/systemd/systemd --unit=test.service --show-status=no
"#;

const BEFORE: &str = r#"
udevadm settle
echo "devices: $(stat -c '%G %a' /dev/tee0 /dev/teepriv0 | xargs)"
"#;

const AFTER: &str = r#"
udevadm settle
echo "devices again: $(stat -c '%G %a' /dev/tee0 /dev/teepriv0 | xargs)"
echo "unit: $(systemctl show --property=MainPID --value tee-supplicant | grep -cx $(pidof tee-supplicant))"
echo "user:x:1000:$(awk -F: '$1 == "tee" { print $3 }' /etc/group)::/:/bin/sh" >>/etc/passwd
echo "member: $(start-stop-daemon -S -c user -x /usr/bin/ask -- check 1)"
echo "stranger: $(start-stop-daemon -S -c nobody -x /usr/bin/ask -- check 1)"
"#;

pub fn package_serves_the_tee_under_systemd(case: &Case) -> Result<()> {
    let (deb, unpacked) = (
        case.write("ravelin.deb", package::debian("arm64", b"")?)?,
        case.path("package"),
    );
    files::create_dir(&unpacked)?;
    let dpkg = provision::system_program("dpkg-deb", &["dpkg"])?;
    process::run(Command::new(dpkg).arg("--extract").args([&deb, &unpacked]))?;
    let packages = ["systemd", "libsystemd-shared", "udev"].map(|name| format!("--package={name}"));
    let run = case
        .run()
        .args(packages)
        .copy(case.tee_files("ask")?, TEE_FILES);
    let output = run
        .copy(unpacked, "/package")
        .copy(
            case.write("tee.sh", START_SYSTEMD)?,
            "/etc/ravelin/start/tee.sh",
        )
        .exec([BEFORE, SCRIPT, AFTER].concat())
        .flag("--timeout", "900")
        .succeed()?;
    output.expect_values(&[
        ("devices:", "tee 660 root 600"),
        ("devices again:", "tee 660 root 600"),
        ("unit:", "1"),
        ("member:", "200"),
        ("stranger:", ITEM_NOT_FOUND),
    ])?;
    expect_restarts(&output)
}
