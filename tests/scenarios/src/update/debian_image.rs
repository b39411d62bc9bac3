//! A Debian image for the Pi, installed by Debian's own packages inside QEMU, and then cached.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ravelin_scenarios::{Case, Result};
use ravelin_tool::{files, process, provision};

const PACKAGES: &str = "apt,e2fsprogs,initramfs-tools,kmod,linux-image-arm64,login,mawk,mount,\
                        raspi-firmware,systemd,systemd-sysv,udev,zstd";
const SIZE: u32 = 2048;
/// The type, start and end of each partition, in MiB.
const PARTITIONS: [(u8, u32, u32); 2] = [(0x0c, 4, 260), (0x83, 260, 1500)];

/// Besides settings, there are stand-ins for the first-boot steps of the Pi's distributions.
const FILES: [(&str, &str); 7] = [
    (
        "etc/fstab",
        "LABEL=root / ext4 defaults 0 1\n/dev/mmcblk0p1 /boot/firmware vfat defaults 0 2\n",
    ),
    (
        "etc/default/raspi-firmware",
        "ROOTPART=LABEL=root\nCONSOLES=ttyS1,115200\n",
    ),
    ("etc/default/raspi-extra-cmdline", "quiet resize"),
    (
        "etc/initramfs-tools/conf.d/small",
        "MODULES=list\nRESUME=none\nCOMPRESSLEVEL=1\n",
    ),
    (
        "etc/initramfs-tools/scripts/local-bottom/rpi-resizerootfs",
        "#!/bin/sh\n[ \"$1\" = prereqs ] || : >/run/resized\n",
    ),
    (
        "etc/systemd/system/sshswitch.service",
        "[Service]\nType=oneshot\nExecStart=rm -f /boot/firmware/ssh\nExecStart=touch /run/switched\n\
         [Install]\nWantedBy=multi-user.target\n",
    ),
    (
        "etc/systemd/system/serial-getty@ttyS1.service.d/root.conf",
        "[Service]\nExecStart=\nExecStart=-/sbin/agetty --autologin root - dumb\n",
    ),
];

const INSTALL: &str = r#"
set -e
mount -o noatime /dev/mmcblk0p2 /mnt
chown -R 0:0 /mnt
mkdir -p /mnt/boot/firmware
mkdosfs /dev/mmcblk0p1
mount /dev/mmcblk0p1 /mnt/boot/firmware
for place in dev proc sys; do mount --bind /$place /mnt/$place; done
chroot /mnt sh -ec '
    export DEBIAN_FRONTEND=noninteractive
    cd /var/cache/apt/archives
    ln -sf mawk /usr/bin/awk
    install="dpkg --force-depends --force-confold --force-unsafe-io --install"
    $install base-passwd_* base-files_*
    $install $(ls *.deb | grep -v ^linux-image)
    printf "%s\n" bcm2835 bcm2835_dma ext4 >>/etc/initramfs-tools/modules
    $install linux-image*
    systemctl enable sshswitch
    touch /boot/firmware/ssh
    mv raspi-firmware_* /root/firmware.deb
    rm *.deb'
umount /mnt/dev /mnt/proc /mnt/sys /mnt/boot/firmware /mnt
"#;

/// The image's path.
pub fn obtain(case: &Case) -> Result<PathBuf> {
    let recipe = FILES.iter().flat_map(|&(path, text)| [path, text]);
    let name = files::fingerprint(recipe.chain([PACKAGES, INSTALL]));
    let subject = "a full Debian image for the Pi";
    let directory = provision::cached(&format!("debian-card-{name}"), subject, |directory| {
        let (root, image) = (directory.join("root"), directory.join("debian.img"));
        unpack(&root)?;
        partition(&image, &root)?;
        std::fs::remove_dir_all(root)?;
        let run = case.run().arg("--native").flag("--sd", &image);
        run.flag("--timeout", "3600").exec(INSTALL).succeed()?;
        Ok(())
    })?;
    Ok(directory.join("debian.img"))
}

/// Unpacks enough for dpkg to run, and leaves it the packages.
fn unpack(root: &Path) -> Result<()> {
    let mmdebstrap = provision::system_program("mmdebstrap", &["mmdebstrap"])?;
    let mode = if process::is_root() {
        "root"
    } else {
        "chrootless"
    };
    process::run(
        process::command(mmdebstrap)
            .args(["--variant=extract", "--architectures=arm64"])
            .args([
                "--components=main,non-free-firmware",
                "--include=?essential",
            ])
            .args([format!("--mode={mode}"), format!("--include={PACKAGES}")])
            .args(["--skip=essential/unlink,cleanup/apt/cache", "trixie"])
            .arg(root),
    )?;
    // The kernel's hooks must not find a kernel before its package is installed.
    for directory in ["boot", "usr/lib/modules"] {
        std::fs::remove_dir_all(root.join(directory))?;
    }
    for (path, text) in FILES {
        match text.starts_with("#!") {
            true => files::write_executable(root.join(path), text)?,
            false => files::write(root.join(path), text)?,
        }
    }
    Ok(())
}

fn partition(image: &Path, root: &Path) -> Result<()> {
    let file = File::create(image)?;
    file.set_len(u64::from(SIZE) << 20)?;
    for (offset, (kind, start, end)) in (446..).step_by(16).zip(PARTITIONS) {
        let words = [0, kind.into(), start << 11, (end - start) << 11];
        file.write_all_at(words.map(u32::to_le_bytes).as_flattened(), offset)?;
    }
    file.write_all_at(&[0x55, 0xaa], 510)?;
    super::cards::make_ext4(
        image,
        PARTITIONS[1].1 << 11..PARTITIONS[1].2 << 11,
        "root",
        root,
    )
}
