//! Storage on a board that remembers nothing from one boot to the next.

use std::time::Duration;

use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_scenarios::{Case, Result, TEE_FILES, ensure};
use ravelin_tool::files;

use super::code::*;
use crate::boot::boot_until;
use crate::hikey::{as_a_boot_loader, modules};

const DIRECTORY: &str = "/var/lib/optee-client/data/tee";

/// The store's directory is in RAM, so each boot is given the last one's files. The supplicant
/// removes the directory whenever it is empty, so it is packed by its path.
pub fn store_epoch_resets_a_store_that_has_no_record(case: &Case) -> Result<()> {
    let usr = case.tee_files("ask")?;
    let boot = |epoch: u32, archive: &str, script: &str| {
        let config = case.config(&format!("trusted-os.store-epoch = {epoch}"))?;
        let run = case.run_same_device()?.flag("--config", config);
        run.copy(&usr, TEE_FILES)
            .exec(format!(
                "mkdir -p {DIRECTORY}; cd {DIRECTORY}; echo {archive} | base64 -d | tar x
                {script}
                echo \"files: $(tar c -C {DIRECTORY} . | base64 -w0)\""
            ))
            .succeed()
    };
    let first = boot(0, "", "ask fill 1 100")?;
    let second = boot(
        1,
        first.value("files:")?,
        r#"cp ravelin.db ravelin-1.db
        echo "revived: $(ask check 1)"
        rm ravelin-1.db
        echo "reset: $(ask check 1) $(ask fill 1 300)""#,
    )?;
    second.expect_values(&[
        ("revived:", CORRUPT_OBJECT),
        ("reset:", &format!("{ITEM_NOT_FOUND} 300")),
    ])?;
    let third = boot(1, second.value("files:")?, r#"echo "once: $(ask check 1)""#)?;
    third.expect_values(&[("once:", "300")])
}

/// The guest has no disk, so this vouches for RAM by hand.
const AT_BOOT: &str = r#"
in_ram=$(ask fill 1 100)
mkdir -p /var/lib/optee-client/data/tee
: >/var/lib/optee-client/data/tee/ravelin.keep
echo "answers: $(ask storage) $in_ram $(ask fill 1 100); done"
"#;

pub fn build_has_storage_only_if_board_toml_allows_rollback(case: &Case) -> Result<()> {
    let (usr, script) = (case.tee_files("ask")?, case.write("test.sh", AT_BOOT)?);
    let emulated = case
        .run_guest("costs", "qemu.cores = 1")?
        .succeed()?
        .dir
        .join("virt.dtb");
    let tree = files::read(emulated)?;
    let mut tree = DeviceTree::from_fdt(&dtoolkit::fdt::Fdt::new(&tree)?);
    let chosen = tree
        .root
        .add_child_mut(DeviceTreeNode::new_unchecked("chosen"));
    ravelin_loader::nodes::set(chosen, "ravelin,device-secret", [7_u8; 32]);
    let tree = case.write("with-secret.dtb", tree.to_dtb())?;

    let refused = STORAGE_NOT_AVAILABLE;
    for (config, answers, reason) in [
        (
            "",
            format!("0 {refused} {refused}"),
            "does not set trusted-os.allow-storage-rollback",
        ),
        (
            "trusted-os.allow-storage-rollback = true",
            format!("1 {refused} 100"),
            "has no ravelin.keep",
        ),
    ] {
        let build = case
            .build()
            .flag("--config", case.config(config)?)
            .flag("--dtb", &tree);
        let build = build
            .copy(&usr, TEE_FILES)
            .copy(&script, "/etc/ravelin/start/test.sh");
        let built = build.succeed()?;
        let [shim, tree] = ["shim.img", "board.dtb"].map(|name| built.dir.join(name));
        let files = modules(&built.stderr).map(|(name, at)| (built.dir.join(name), at));
        let qemu = as_a_boot_loader(case, &shim, &tree, files)?;
        let console = boot_until(qemu.timeout(Duration::from_secs(600)), "; done")?;
        ensure!(
            console.contains(&format!("answers: {answers};")) && console.contains(reason),
            "expected {answers} and {reason:?} in {console}"
        );
    }
    Ok(())
}
