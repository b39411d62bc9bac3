//! `run --net`, `--forward` and `--usb-disk`. All traffic stays on the host's loopback.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use ravelin_scenarios::{
    CardFile, Case, Invocation, Output, Result, Scenario, Session, ensure, scenario,
};
use ravelin_tool::files;

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", forwards_come_in_and_nothing_goes_out),
    scenario!("rpi3", net_reaches_the_hosts_loopback_with_native_too),
    scenario!("rpi3", shell_on_a_card_gets_disks_and_forwards).slow(),
];

const DISK_SIZE: usize = 1 << 20;
/// Each of these would mean something to QEMU or to a shell.
const DISK_NAMES: [&str; 2] = ["a disk,snapshot=on", "nbd:$(x) 'é'.img"];

/// Writes each disk's first word after itself, tries the host's port, and answers on two ports.
const SCRIPT: &str = r#"
for disk in sda sdb; do
    echo "$(head -c 4 /dev/$disk) is $disk" | dd of=/dev/$disk conv=fsync status=none
done
echo "address: $(ip -4 -o address show usb0 | awk '{ print $4 }')"
echo "fetched: $(timeout 5 nc 10.0.2.2 $port </dev/null 2>/dev/null)"
nc -l -p 81 -e echo one &
nc -l -p 82 -e echo two &
until [ $(netstat -ltn | grep -c ':8[12] ') = 2 ]; do sleep 0.1; done
echo listening
wait
"#;

fn listen() -> Result<(TcpListener, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}

/// Gives `run` two disks and two forwards, and has `start` run the script.
fn use_disks_and_forwards(
    case: &Case,
    mut run: Invocation,
    start: impl FnOnce(Invocation, &str) -> Result<Session>,
) -> Result<Output> {
    for (name, word) in DISK_NAMES.into_iter().zip(["left", "next"]) {
        let mut bytes = word.as_bytes().to_vec();
        bytes.resize(DISK_SIZE, 0);
        run = run.flag("--usb-disk", case.write(name, bytes)?);
    }
    let (server, port) = listen()?;
    let forwards = [listen()?, listen()?].map(|(_, port)| port);
    for (host, guest) in forwards.into_iter().zip(81..) {
        run = run.flag("--forward", format!("{host}:{guest}"));
    }
    let mut session = start(run, &format!("port={port}{SCRIPT}"))?;
    session.wait_for("listening")?;
    let sockets = String::from_utf8(files::read("/proc/net/tcp")?)?;
    for (port, expected) in forwards.into_iter().zip(["one\n", "two\n"]) {
        let on_loopback = format!(" 0100007F:{port:04X} 00000000:0000 0A ");
        ensure!(sockets.contains(&on_loopback), "{port} is not on 127.0.0.1");
        let (mut stream, mut reply) = (
            TcpStream::connect((Ipv4Addr::LOCALHOST, port))?,
            String::new(),
        );
        stream.set_read_timeout(Some(Duration::from_secs(300)))?;
        stream.read_to_string(&mut reply)?;
        ensure!(reply == expected, "port {port} answered {reply:?}");
    }
    let output = session.finish()?;
    output.expect_status(0)?;
    output.expect_stdout("address: 10.0.2.15/24")?;

    server.set_nonblocking(true)?;
    let is_unreached = (server.accept()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    output.check(is_unreached, "the guest reached the host without --net")?;
    for (name, text) in DISK_NAMES.into_iter().zip(["left is sda", "next is sdb"]) {
        let bytes = files::read(case.path(name))?;
        let is_kept = bytes.starts_with(text.as_bytes()) && bytes.len() == DISK_SIZE;
        output.check(is_kept, format_args!("{name} does not say that {text}"))?;
    }
    Ok(output)
}

fn forwards_come_in_and_nothing_goes_out(case: &Case) -> Result<()> {
    use_disks_and_forwards(case, case.run(), |run, script| run.exec(script).spawn()).map(drop)
}

/// The control: with `--net`, the same fetch arrives.
fn net_reaches_the_hosts_loopback_with_native_too(case: &Case) -> Result<()> {
    let (server, port) = listen()?;
    thread::spawn(move || server.accept()?.0.write_all(b"from the host\n"));
    let script = format!(
        "echo \"fetched: $(nc 10.0.2.2 {port} </dev/null)\"
        echo \"route: $(ip route | grep default)\"
        cat /etc/resolv.conf"
    );
    let run = case.run().args(["--native", "--net"]);
    run.exec(script).succeed()?.expect_values(&[
        ("fetched:", "from the host"),
        ("route:", "default via 10.0.2.2 dev usb0"),
        ("nameserver", "10.0.2.3"),
    ])
}

fn shell_on_a_card_gets_disks_and_forwards(case: &Case) -> Result<()> {
    let card = CardFile::made_by(case.for_board("image"))?;
    let output = use_disks_and_forwards(case, card.boot(case), |run, script| {
        let mut session = run.spawn()?;
        // The shell echoes what is typed, which must not pass for the script's own word.
        session.send(&script.replace("echo listening", "echo listen''ing"))?;
        Ok(session)
    })?;
    output.expect_log("loader: reading slot A: 4 of ")
}
