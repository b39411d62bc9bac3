//! The encrypted file system, on a card's ext4.

use std::path::Path;

use base64ct::{Base64, Encoding};
use ravelin_encfs::protocol::{Header, Request, Seal};
use ravelin_encfs::{Cipher, recovery};
use ravelin_scenarios::{Case, Context, Output, Owner, Result, ensure, keygen, release};
use ravelin_signed_image::MAX_HEAD_SIZE;
use ravelin_tool::build::LinuxArch;
use ravelin_tool::signing::Key;
use ravelin_tool::{files, workspace};
use zerocopy::FromBytes;

use super::utpm::decoded;

const AFTER_THE_CUT: &str = r#"
cd /var/lib/optee-client
ravelin encfs mount plain-sync /tmp/plain && echo "plain sync: $(cat /tmp/plain/file)"
echo "replaced copy: $(ravelin encfs mount latest /mnt 2>&1)"
ravelin encfs mount store /mnt && cd /mnt
echo "tree: $(cmp tree/usr/local/bin/probe /usr/local/bin/probe && cmp tree/etc/motd /etc/motd && echo same)"
echo "linked: $(cat empty/b/confidential-name) $(stat -c '%h %u:%g %a %Y' hard) $(readlink soft)"
echo "others: $(cat replaced) $(stat -c %F fifo) $(xxd -p cut) $(ls many | wc -l) $(ls | wc -L)"
echo "sparse: $(stat -c '%s %b' sparse) $(tail -c 4 sparse)"
outside() { head -c 5000 $1; head -c 20000 $1 | tail -c 5000; }
echo "patched: $(wc -c <patched) $(cat patched >/dev/null && [ "$(outside patched | md5sum)" = "$(outside /usr/bin/busybox | md5sum)" ] && echo intact)"
lines=$(wc -l <log)
seq $lines | cmp - log && echo "log: $lines"
"#;

pub fn files_survive_a_power_cut_and_the_key_stays_in_the_tee(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let card = owner.flash(&release(owner.build(1))?)?;
    let probe = case.write(
        "probe",
        (0..50_000).flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
    )?;
    let (source, stamp) = (
        case.write("stamp.c", guest_source!("stamp.c"))?,
        case.path("stamp"),
    );
    LinuxArch::Arm64.c_program([source], &stamp)?;
    let boot = |script| {
        let boot = card.boot(case).copy(&probe, "/usr/local/bin/probe");
        let boot = boot.copy(&stamp, "/usr/local/bin/stamp");
        boot.copy(owner.key.with_added_extension("pub"), "/owner.pub")
            .exec(script)
    };
    let mut session = boot(guest_source!("encfs.sh")).spawn()?;
    session.wait_for("synced 5.")?;
    let (ram, cut) = (session.ram()?, session.kill()?);
    check_first_boot(&cut)?;

    let key = store_key(&cut, &Key::read(&owner.key)?)?;
    ensure!(
        !key.chunks(16).any(|half| ram.linux_holds(half)),
        "the key is in Linux's memory"
    );
    ensure!(
        ram.linux_holds(&decoded(&cut, "control:")?),
        "the dump lacks the control"
    );
    drop(ram);

    let output = boot(AFTER_THE_CUT).succeed()?;
    output.expect_values(&[
        ("plain sync:", "saved"),
        ("tree:", "same"),
        (
            "linked:",
            "confidential-text 2 12:34 4750 1000000000 confidential-target",
        ),
        ("others:", "new fifo 303132330000 150 255"),
        ("sparse:", "5242880004 8 end"),
        ("patched:", "20000 intact"),
    ])?;
    says(&output, "replaced copy:", "ravelin encfs restore latest")?;
    let synced = cut.stdout.matches("synced ").count();
    let kept: usize = output.value("log:")?.parse()?;
    output.check(kept >= synced, format_args!("{synced} lines were synced"))
}

fn says(output: &Output, label: &str, text: &str) -> Result<()> {
    output.check(
        output.value(label)?.contains(text),
        format_args!("expected {label} {text}"),
    )
}

fn check_first_boot(output: &Output) -> Result<()> {
    output.expect_values(&[
        ("refused:", "1 file"),
        ("twice:", "1"),
        ("long name:", "0 1"),
        ("unlinked:", "still"),
        ("other user:", "1 0"),
        ("in clear:", "0 0"),
        ("other policy:", "5"),
        ("damaged:", "6"),
        ("spared:", "0 0"),
        ("full:", "1"),
        ("when full:", "kept 0"),
        ("room again:", "0"),
        ("killed:", "1"),
        ("after the kill:", "noted 0"),
        ("too large:", "1"),
        ("last commit:", "0 0"),
        ("times:", "0 0 0 0"),
        ("older copy:", "5 old new"),
        ("restored:", "0 old"),
        ("lost commit:", "5"),
        ("stray:", "newer stray 0 1"),
    ])?;
    let statfs = Vec::from_iter(output.value("statfs:")?.split(' '));
    output.check(
        matches!(statfs[..], ["255", ours, disk] if ours == disk),
        "statfs is wrong",
    )?;
    [
        "is not a store",
        "is mounted; unmount it",
        "they cannot change",
        "ravelin encfs restore backup",
        "damaged or missing in both catalogs",
        "no commit accounts for 99.data",
        "lost with this device",
    ]
    .into_iter()
    .try_for_each(|text| output.expect_stdout(text))
}

/// The key in the recovery copy, once it has decrypted a block of the store.
fn store_key(output: &Output, owner: &Key) -> Result<[u8; 32]> {
    let (header, mut block) = (decoded(output, "header:")?, decoded(output, "catalog:")?);
    let (header, _) = Header::read_from_prefix(&header)
        .ok()
        .context("the header is short")?;
    let key = recovery::store_key(&header, owner.seed().context("the key is public")?)?;
    let (message, seal) = Seal::read_from_suffix(&block)
        .ok()
        .context("the block is short")?;
    let length = message.len();
    Cipher::new(&key, [0; 16]).decrypt(&mut block[..length], &seal)?;
    Ok(*key)
}

/// `show STORE` prints its file, or why it does not mount.
const SHOW: &str = r#"
cd /var/lib/optee-client
# One line, which a note about a kept file may start.
show() { echo "$1:" $(ravelin encfs mount $1 /mnt 2>&1 && cat /mnt/file && umount /mnt); }
"#;

const MAKE_STORES: &str = r#"
make() { ravelin encfs mount "$@" /mnt && echo "in $1" >/mnt/file && umount /mnt && ravelin encfs wait $1; }
for store in bound carried; do make $store --pcrs boot --recovery-key /owner.pub; done
make unbound --pcrs none
make usual --recovery-key /owner.pub
make lockable --pcrs 9
cp -a carried unsealed
ravelin encfs reseal carried /update.head && show carried && show unsealed
cp unsealed/header.0 carried && mv carried mended && show mended && mv mended carried
ravelin encfs forget lockable && ravelin encfs request bound --out request
echo | ravelin utpm extend 9 >/dev/null && show lockable
cp -r bound edited
for copy in 0 1; do head -c 4 /dev/zero | dd of=edited/header.$copy bs=4 seek=3 conv=notrunc; done
show edited
echo "info: $(ravelin encfs info bound --json)"
ravelin encfs info bound | sed -n 's/^name */name: /p'
echo "no copy: $(ravelin encfs request unbound --out request 2>&1)"
echo "device: $(ravelin encfs device-key)"
ravelin encfs info usual | sed -n 's/^name */usual name: /p; s/^pcrs */usual pcrs: /p'
echo "pins: $(ravelin utpm pins | tr '\n' ' ')"
rm */reserve
echo "archive: $(tar cz bound carried usual | base64 -w0)"
ravelin encfs mount usual /mnt
kill -STOP $(pidof tee-supplicant)
echo "stopped: $(ravelin encfs mount unbound /tmp/other 2>&1)" &
for round in 1 2 3 4; do echo | dd of=/mnt/other conv=fsync status=none && sleep 3; done
echo "served meanwhile: $(cat /mnt/file)"
wait $!
kill -CONT $(pidof tee-supplicant)
umount /mnt && ravelin encfs wait usual
kill $(pidof tee-supplicant) && while pidof tee-supplicant >/dev/null; do sleep 1; done
echo "no supplicant: $(ravelin encfs mount unbound /mnt 2>&1)"
ravelin encfs mount unbound /mnt --no-anchor && echo "without it: $(cat /mnt/file)" && umount /mnt
"#;

const REQUEST: &str = r#"
tar xzf /stores.tgz && show bound
echo "device: $(ravelin encfs device-key)"
echo "request: $(ravelin encfs request bound | base64 -w0)"
echo "usual request: $(ravelin encfs request usual | base64 -w0)"
echo "pinned tickets: $(ravelin utpm pins | wc -l)"
"#;

pub fn key_follows_an_update_and_its_owner_moves_it_to_another_device(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let (first, update) = (release(owner.build(1))?, release(owner.build(2))?);
    let head = case.write("update.head", &files::read(&update)?[..MAX_HEAD_SIZE])?;
    let (card, other) = (owner.flash(&first)?, owner.flash(&first)?);
    let script = |text: &str| format!("{SHOW}{text}");
    let boot = card.boot(case).copy(head, "/update.head");
    let boot = boot.copy(owner.key.with_added_extension("pub"), "/owner.pub");
    let made = boot.exec(script(MAKE_STORES)).succeed()?;
    says(&made, "carried:", "in carried")?;
    says(&made, "unsealed:", "its header is not the one")?;
    says(&made, "mended:", "in carried")?;
    says(&made, "usual pcrs:", "signer")?;
    says(&made, "pins:", "optee-client/bound")?;
    says(&made, "stopped:", "does not answer")?;
    says(&made, "served meanwhile:", "in usual")?;
    says(&made, "no supplicant:", "--no-anchor")?;
    says(&made, "without it:", "in unbound")?;
    says(&made, "lockable:", "PCRs have changed")?;
    says(&made, "edited:", "the header is damaged")?;
    says(&made, "no copy:", "no recovery copy")?;
    says(
        &made,
        "info:",
        &ravelin_tool::signing::fingerprint(&Key::read(&owner.key)?.public()),
    )?;

    let archive = case.write("stores.tgz", decoded(&made, "archive:")?)?;
    let asked = other
        .boot(case)
        .copy(archive, "/stores.tgz")
        .exec(script(REQUEST))
        .succeed()?;
    says(&asked, "bound:", "another device's")?;
    asked.expect_values(&[("pinned tickets:", "0")])?;
    let (request, grant) = (
        case.write("request", decoded(&asked, "request:")?)?,
        case.path("grant"),
    );
    let recover = |key: &Path, device: &Output, name: &str, image: Option<&Path>| {
        let recover = case.tool("recover").arg(&request).flag("--out", &grant);
        let recover = recover.flag("--key", key).flag("--store", name);
        let recover = recover.flag("--device", device.value("device:")?);
        anyhow::Ok(
            image
                .into_iter()
                .fold(recover, |recover, image| recover.flag("--image", image)),
        )
    };
    let by_owner = |name, image| recover(&owner.key, &asked, name, image);
    let granted = || anyhow::Ok(Base64::encode_string(&files::read(&grant)?));
    let (name, usual_name) = (made.value("name:")?, made.value("usual name:")?);
    recover(&keygen(case, "stranger")?, &asked, name, None)?
        .refuse("the store's recovery key is")?;
    recover(&owner.key, &made, name, None)?.refuse("does not come from the device")?;
    by_owner(usual_name, None)?.refuse("not the one that --store names")?;
    let mut grants = Vec::new();
    for (name, label) in [(usual_name, "usual request:"), (name, "request:")] {
        files::write(&request, decoded(&asked, label)?)?;
        by_owner(name, None)?.refuse("with --image")?;
        by_owner(name, Some(&update))?.refuse("another image")?;
        by_owner(name, Some(&first))?
            .succeed()?
            .expect_stdout(name)?;
        grants.push(granted()?);
    }
    files::write(&request, with_second_set(files::read(&request)?))?;
    by_owner(name, Some(&first))?.refuse("another image")?;

    let recover = format!(
        "echo {} | base64 -d >/grant && ravelin encfs recover usual /grant
        echo {} | base64 -d >/grant
        echo \"other store: $(ravelin encfs recover carried /grant 2>&1)\"
        echo \"recover: $(ravelin encfs recover bound /grant 2>&1)\"
        for store in bound carried unbound usual; do show $store; done",
        grants[0], grants[1]
    );
    let moved = other.boot(case).exec(script(&recover)).succeed()?;
    says(&moved, "other store:", "it is for another store")?;
    says(&moved, "bound:", "in bound")?;
    says(&moved, "usual:", "in usual")?;

    other.install(&update)?;
    let updated = other.boot(case).exec(script(&recover)).succeed()?;
    says(&updated, "recover:", "PCRs have changed since the request")?;
    says(&updated, "usual:", "in usual")?;
    says(&updated, "bound:", "PCRs have changed")?;

    card.install(&update)?;
    let updated = card.boot(case).exec(script(&recover)).succeed()?;
    says(&updated, "recover:", "for another device")?;
    says(&updated, "bound:", "PCRs have changed")?;
    says(&updated, "carried:", "in carried")?;
    updated.expect_values(&[("unbound:", "in unbound"), ("usual:", "in usual")])
}

/// A request whose ticket also opens while the boot PCRs hold zeros.
fn with_second_set(mut request: Vec<u8>) -> Vec<u8> {
    let (sets, values) = (size_of::<Request>() + 10, size_of::<Request>() + 48);
    request[sets] = 2;
    request.splice(values + 256..values + 256, [0; 256]);
    request
}

const FIO: &str = "fio --directory=/mnt --verify=crc32c --verify_fatal=1 --minimal \
    --name=buffered --rw=randwrite --bsrange=512-64k --bs_unaligned --size=6m --fsync=32 \
    --name=direct --rw=randwrite --bs=4k --direct=1 --size=3m \
    --name=mapped --rw=randwrite --bs=4k --ioengine=mmap --size=3m";

pub fn tar_fio_and_iozone_run_and_their_files_read_back_after_a_reboot(case: &Case) -> Result<()> {
    // Each boot gives its copy of the tree the time at which it was unpacked.
    const ARCHIVE: &str = "tar c --mtime=@1000000007 -C / crates";
    let owner = Owner::new(case)?;
    let packages = ["--package=fio", "--package=iozone3", "--package=tar"];
    let (card, tree) = (
        owner.flash(&release(owner.build(1).args(packages))?)?,
        workspace::root()?.join("crates"),
    );
    let boot = |script: &str| {
        let boot = card
            .boot(case)
            .copy(&tree, "/crates")
            .flag("--timeout", "1800");
        let mount = "set -e; ravelin encfs mount /var/lib/optee-client/store /mnt";
        boot.exec(format!(
            "{mount}\n{script}\numount /mnt; ravelin encfs wait /var/lib/optee-client/store"
        ))
        .succeed()
    };
    let output = boot(&format!(
        "tar --version; {ARCHIVE} | tar x -C /mnt
        {FIO} >/dev/null
        iozone -a -e -+d -s 1m -r 16k -f /mnt/iozone"
    ))?;
    output.expect_stdout("GNU tar")?;
    output.expect_stdout("iozone test complete")?;
    let script = format!(
        "{ARCHIVE} | tar d -C /mnt; diff -r /crates /mnt/crates
        {} >/dev/null; echo verified",
        FIO.replacen("fio", "fio --verify_only", 1)
    );
    boot(&script)?.expect_stdout("verified")
}
