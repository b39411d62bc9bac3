//! `ravelin update` and `ravelin confirm`, while Linux uses the card.

use ravelin_boot_slots::Slot;
use ravelin_scenarios::{CardFile, Case, Owner, Result, ensure, keygen, make_ext4, release};
use ravelin_signed_image::Builder;
use ravelin_tool::files;

/// Runs in version 5, on trial. That trusts only the key `next`, once it is confirmed.
const SCRIPT: &str = r#"
cp /mnt/*.img /tmp; cd /tmp; echo
try() { ravelin update $1.img >out 2>&1; echo "$1: $? $(tail -n 1 out)"; }
echo "before: $(ravelin update --status --json)"
cp good.img early.img; try early
ravelin confirm || exit
echo "after: $(ravelin update --status --json)"
head -c 20000 good.img >short.img
for image in unsigned damaged short older same revoked foreign; do try $image; done

echo "private: $(dd if=/dev/mmcblk0 bs=4096 skip=3072 count=2 2>/dev/null | tr -d '\0' | wc -c)"
head -c 100000 /dev/urandom >data
(while cp data /mnt/copy && sync && echo 3 >/proc/sys/vm/drop_caches && cmp data /mnt/copy; do
    echo >>rounds; [ -e stop ] && exit
done; exit 1) &
until [ -e rounds ]; do sleep 0.1; done
ravelin update good.img || exit
touch stop
wait $! || exit
echo "next: $(ravelin update --status --json)"
"#;

/// The 32-bit guest's image is a third of the size, and QEMU's card is slow. It keeps to one core,
/// because on a busy host it takes minutes to stop the others for each module that it loads.
pub fn linux_confirms_refuses_and_installs(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let next = keygen(case, "next")?;
    let card = owner.flash(&release(owner.build_small(3, ""))?)?;
    let linux = owner
        .build(5)
        .args(["--guest", "debian-armhf", "--append", "maxcpus=1"]);
    let linux = linux.flag("--config", case.config("update.confirm-timeout = 3600")?);
    card.install(&release(
        linux.flag("--trust", next.with_added_extension("pub")),
    )?)?;

    let put = |name: &str, bytes: &[u8]| case.write(&format!("files/{name}.img"), bytes);
    let signed = |name, bytes: &[u8]| {
        let path = put(name, bytes)?;
        case.tool("sign")
            .flag("--key", &next)
            .arg(&path)
            .succeed()?;
        files::read(path)
    };
    let revoked = files::read(release(owner.build_small(6, ""))?)?;
    put("revoked", &revoked)?;
    let mut damaged = signed("good", &revoked)?;
    damaged[40_000] ^= 1;
    put("damaged", &damaged)?;
    put("unsigned", &Builder::new("rpi3", 6).build()?)?;
    signed("older", &Builder::new("rpi3", 4).build()?)?;
    signed("same", &Builder::new("rpi3", 5).build()?)?;
    signed("foreign", &Builder::new("zynq-7010", 6).build()?)?;

    // The files go on the card, because on a slow host USB's interrupts leave the guest no time.
    case.write("files/script", SCRIPT)?;
    make_ext4(&card.path, card.partition(1)?, "data", &case.path("files"))?;
    let mut session = card.boot(case).spawn()?;
    session.send("until mount /dev/mmcblk0p2 /mnt; do sleep 1; done; sh /mnt/script\n")?;
    let output = session.finish()?;
    for (label, start, text) in [
        ("before:", "{", r#""slot":"B","confirmed":false"#),
        ("before:", "{", r#""lowest_version":3"#),
        ("early:", "5", "not confirmed"),
        ("after:", "{", r#""lowest_version":5"#),
        ("unsigned:", "5", "not signed"),
        ("damaged:", "1", "damaged"),
        ("short:", "1", "cut short"),
        ("older:", "5", "lowest allowed version, 5"),
        (
            "same:",
            "5",
            "version 5 too; build it with a higher --image-version",
        ),
        ("revoked:", "5", "not trusted"),
        ("foreign:", "5", "another board"),
        ("private:", "0", ""),
        ("Installed version", "6", ""),
        ("next:", "{", r#""other_slot":"ready""#),
    ] {
        let value = output.value(label)?;
        let matches = value.starts_with(start) && value.contains(text);
        output.check(matches, format_args!("expected {label} {start} {text}"))?;
    }
    output.expect_stdout("#] 100%")?;
    card.boot(case)
        .succeed()?
        .expect_stdout("running: 6\nlowest: 5\n")
}

/// The manual's first update, with the default card and a whole Linux in each slot.
pub fn default_card_updates_from_linux_to_linux(case: &Case) -> Result<()> {
    let card = CardFile::made_by(case.for_board("image"))?;
    let update = release(case.build().flag("--image-version", "2"))?;
    let boot = || card.boot(case).flag("--timeout", "3600");
    let run = boot().copy(update, "/tmp/ravelin.img");
    let output = run.exec("ravelin update /tmp/ravelin.img").succeed()?;
    output.expect_stdout("Installed version 2")?;
    let output = boot().exec("ravelin confirm").succeed()?;
    output.expect_stdout("Confirmed version 2")?;
    let slot = card.device()?.state()?.confirmed_slot();
    ensure!(slot == Slot::B, "slot {slot} is confirmed");
    Ok(())
}
