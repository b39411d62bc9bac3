//! The Zynq-7010: a TrustZone microkernel with its guests and tasks.

mod bootgen;
mod capabilities;
mod developer_log;
mod image;
mod placement;
mod presets;
mod programs;
mod run;
mod schema;
mod stock;
mod system;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};
use programs::{BOARD_PACKAGE, KERNEL_PACKAGES, LOADER_PACKAGE, TASKS_PACKAGE};
use ravelin_tool_board::{Board, BuildOptions, CardOptions, RunOptions, device_secret};
use ravelin_tool_firmware::{ARMV7A, Elf, Firmware};
use ravelin_tool_host::{files, process, workspace};
use ravelin_tool_provision::Gcc;
use ravelin_tool_size::Component;
use ravelin_zynq_7010::{BOARD, Machine, Trust};

pub use self::schema::File as BoardToml;

/// The partitions of the scenarios and benchmarks, which only a checkout has.
const TEST_PARTITIONS: &str = "tests/guests/zynq";

/// The board.
pub struct Zynq;

/// The loader takes zeros to mean that there is no secret.
fn check_secret(secret: [u8; 32]) -> Result<[u8; 32]> {
    ensure!(
        secret != [0; 32],
        "zeros are no secret: give --device-secret 32 random bytes"
    );
    Ok(secret)
}

impl Board for Zynq {
    fn name(&self) -> &'static str {
        BOARD
    }

    fn flags(&self) -> &'static [&'static str] {
        &["device-secret", "encryption-key", "flash", "native"]
    }

    fn card_flags(&self) -> &'static [&'static str] {
        &["device-secret"]
    }

    fn build(&self, options: &BuildOptions) -> Result<()> {
        image::build(options)?.print_map()
    }

    fn card(&self, build: &BuildOptions, card: &CardOptions) -> Result<()> {
        let given = [
            card.from.is_some(),
            card.image.is_some(),
            card.size.is_some(),
            card.slot_size.is_some(),
        ];
        ensure!(
            !given.contains(&true),
            "--from, --image, --size and --slot-size do not apply to the board {BOARD}"
        );
        let secret = card.device_secret.as_deref().map(device_secret::read);
        let secret = secret.transpose()?.map(check_secret).transpose()?;
        let built = image::build(build)?;
        if let Some(device_secret) = secret {
            built.write_loader(&Trust {
                device_secret,
                ..built.trust
            })?;
        } else if built.system.has_vault() {
            const ADVICE: &str = "with no device secret the vault keeps nothing: make one for each \
                device with `head -c 32 /dev/urandom > FILE`, keep it, and pass --device-secret FILE";
            ensure!(!build.signing.production, ADVICE);
            process::status("Warning", ADVICE);
        }
        bootgen::write_recipes(&built, build.signing.production)
    }

    fn run(&self, build: &BuildOptions, run: &RunOptions) -> Result<u8> {
        run::run(&image::build(build)?, build, run)
    }

    fn lint(&self) -> Result<()> {
        programs::kernel()?.clippy()?;
        programs::loader()?.clippy()?;
        Firmware::new(TASKS_PACKAGE, ARMV7A).clippy()?;
        Firmware::new("ravelin-tz-sdk", ARMV7A)
            .example("echo")
            .clippy()?;
        let mut sources = files::walk(programs::guests_dir()?)?;
        sources.extend(files::walk(workspace::root()?.join(TEST_PARTITIONS)).unwrap_or_default());
        for manifest in sources.iter().filter(|path| path.ends_with("Cargo.toml")) {
            Firmware::from_manifest(manifest, ARMV7A).clippy()?;
        }
        sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
        // With soft floating point, a file that can be either is compiled as a task.
        for (machine, float) in [
            (Machine::Zynq, "hard"),
            (Machine::Virt, "hard"),
            (Machine::Zynq, "soft"),
        ] {
            let mut gcc = programs::guest_compiler(Gcc::ArmBareMetal.strict()?, machine)?;
            process::run(
                gcc.arg(format!("-mfloat-abi={float}"))
                    .arg("-fsyntax-only")
                    .args(&sources),
            )?;
        }
        Ok(())
    }

    fn components(&self, options: &BuildOptions) -> Result<Vec<Component>> {
        let built = image::build(options)?;
        let component = |name, privilege, package, elves: &[&Elf]| -> Result<Component> {
            let sizes = elves.iter().map(|elf| Ok(elf.to_binary()?.1.len() as u64));
            Ok(Component {
                name,
                privilege,
                target: ARMV7A,
                packages: vec![package],
                bytes: sizes.sum::<Result<_>>()?,
                ..Component::default()
            })
        };
        let partitions = built.system.config.partitions().iter().zip(&built.programs);
        let tasks = partitions.filter(|(partition, _)| !partition.is_guest());
        let tasks: Vec<_> = tasks.map(|(_, elf)| elf).collect();
        Ok(vec![
            Component {
                excluded: KERNEL_PACKAGES.to_vec(),
                ..component(
                    "loader",
                    "secure PL1, at boot",
                    LOADER_PACKAGE,
                    &[&built.loader],
                )?
            },
            component("microkernel", "monitor", BOARD_PACKAGE, &[&built.kernel])?,
            Component {
                excluded: KERNEL_PACKAGES.to_vec(),
                ..component("tasks", "secure PL0", TASKS_PACKAGE, &tasks)?
            },
        ])
    }
}
