//! The verified root and the encrypted data, each against its control.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use ravelin_boot_slots::{Roots, Slot};
use ravelin_scenarios::{CardFile, Case, Context, Fleet, Result, ensure};
use ravelin_tool::process;
use sha2::{Digest, Sha256};

const SETTINGS: &str = r#"
units = ["marker.service"]
file = [{ from = "known", to = "/opt/known" }]
user = [
    { name = "sensor", groups = ["tee"], ssh-keys = ["id.pub"] },
    { name = "outsider", ssh-keys = ["id.pub"] },
]
"#;
const MARKER: &str = "[Service]\r\nType=oneshot\r\nExecStart=touch /run/owners-unit\r\n\
                      [Install]\r\nWantedBy=multi-user.target\r\n";
const FACTS: &str = "\
system: running
owner's unit: /run/owners-unit
writing /etc: Read-only file system
modules are on: /dev/dm-0
that is: verity V
cipher: xchacha12,aes-adiantum-plain64
store is on: /dev/mmcblk0p2
private keys:
other listeners:
logins and user managers:";
const DAMAGE_THE_STORE: &str = "
    store=/var/lib/optee-client/data/tee/ravelin.db
    head -c $(stat -c %s $store) /dev/zero | dd of=$store conv=notrunc
    ravelin tee restart trusted-os
    systemctl --no-block restart ravelin-ssh-key";
const SECRET_TEXT: &str = "a line that only the data partition holds";
const PLAIN_TEXT: &str = "a line beside the TEE's store";

/// Where `text` first is in these sectors of the card.
fn find(card: &CardFile, sectors: Range<u32>, text: &[u8]) -> Result<Option<u64>> {
    const PIECE: u32 = 1 << 16;
    for start in sectors.clone().step_by(PIECE as usize - 1) {
        let bytes = card.sectors(start..sectors.end.min(start + PIECE))?;
        if let Some(offset) = memchr::memmem::find(&bytes, text) {
            return Ok(Some(u64::from(start) * 512 + offset as u64));
        }
    }
    Ok(None)
}

pub fn root_is_verified_and_data_is_encrypted(case: &Case) -> Result<()> {
    let fleet = Fleet::new(case)?;
    // These bytes do not compress, so they can be found in the root.
    let known = Vec::from_iter((0..8192_u32).flat_map(|it| Sha256::digest(it.to_le_bytes())));
    case.write("known", &known)?;
    case.write("marker.service", MARKER)?;
    let card = CardFile::made_by(fleet.release("image", 1, SETTINGS)?)?;
    let roots = Roots::parse(card.sectors(0..1)?[..].try_into()?).context("it has no roots")?;

    // A power cut while it formats must leave a card that formats again.
    let mut session = card.boot(case).spawn()?;
    session.wait_for("encrypting the data partition")?;
    while find(&card, roots.data_start()..roots.data_start() + 1, b"LUKS")?.is_none() {
        ensure!(!session.has_ended()?, "it never formatted");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    session.kill()?;

    let device = fleet.boot(&card)?;
    let checksum = hex::encode(Sha256::digest(&known));
    let facts = device.run(guest_source!("device_facts.sh"))?;
    let expected = format!("{checksum}  /opt/known\n{FACTS}");
    ensure!(facts == expected, "expected:\n{expected}\nfound:\n{facts}");
    device.run("ravelin key new tls --user sensor --out /home/sensor")?;
    let services = process::text(
        device
            .ssh("sensor")?
            .arg(guest_source!("device_services.sh")),
    )?;
    let expected = "unsealed: hunter2\nencfs: dear diary\nsignature: Verified OK";
    ensure!(services == expected, "{services}");
    let refusal = process::text(device.ssh("outsider")?.arg("ravelin utpm read; echo $?"))?;
    ensure!(refusal == "3", "a user outside the group reached the TEE");
    device.run(&format!(
        "echo \"{SECRET_TEXT}\" >/srv/file; echo \"{PLAIN_TEXT}\" >/var/lib/optee-client/file"
    ))?;
    device.power_off()?;
    let whole = 0..card.partition(2)?.end;
    ensure!(
        find(&card, whole.clone(), SECRET_TEXT.as_bytes())?.is_none(),
        "the data is plain"
    );
    ensure!(
        find(&card, whole, PLAIN_TEXT.as_bytes())?.is_some(),
        "the search finds nothing"
    );

    // Change one bit of the root, and damage both copies of the data's header.
    let file = File::options().write(true).open(&card.path)?;
    let middle = &known[known.len() / 2..][..32];
    let place = find(&card, roots.root(Slot::A), middle)?.context("the file is compressed")?;
    file.write_all_at(&[middle[0] ^ 1], place)?;
    let data = roots.data_start()..roots.data_start() + 64;
    let (header, start) = (card.sectors(data.clone())?, u64::from(data.start) * 512);
    file.write_all_at(&vec![0; header.len()], start)?;

    let device = fleet.boot(&card)?;
    device.expect("! sha256sum /opt/known 2>&1", "Input/output error")?;
    // The control: the same blocks, read without dm-verity, give wrong bytes and no error.
    let unverified = device.run(
        "mount -t erofs -o ro $(losetup -r -f --show /dev/ravelin/root-A) /mnt; sha256sum /mnt/opt/known",
    )?;
    ensure!(!unverified.contains(&checksum), "no bit was changed");
    // The host key is the same, so the TEE's store did not need the data partition.
    device.expect(
        "cat /run/motd.d/ravelin; test ! -e /run/owners-unit",
        "does not open",
    )?;
    device.power_off()?;
    ensure!(
        card.sectors(data)?.iter().all(|&byte| byte == 0),
        "it formatted the data"
    );

    file.write_all_at(&header, start)?;
    let mut device = fleet.boot(&card)?;
    device.expect("cat /srv/file", SECRET_TEXT)?;

    // With a damaged store, the owner is warned and can still log in.
    device.run(DAMAGE_THE_STORE)?;
    let warning = device
        .wait_until("false")
        .err()
        .context("`false` succeeded")?;
    ensure!(
        format!("{warning:#}").contains("Host key verification failed"),
        "{warning:#}"
    );
    std::fs::remove_file(case.path("known_hosts"))?;
    device.expect("cat /run/motd.d/*", "this one is temporary")
}
