//! What `build` and `image` refuse, and that they are reproducible.

use std::process::Command;

use ravelin_scenarios::{Case, Context, Owner, Result, ensure, keygen, release};
use ravelin_signed_image::{Kind, Unverified};
use ravelin_tool::linux::InitramfsContents;
use ravelin_tool::verbs::TOOL_VARIABLE;
use ravelin_tool::{files, process, workspace};

pub fn unfit_keys_and_images_are_refused_by_the_tool(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let production = || owner.build_small(1, "").arg("--production");
    case.build().arg("--production").refuse("development key")?;
    let unguarded = case.config("guards.dma = false")?;
    let build = production().flag("--config", unguarded);
    build.refuse("refuses `guards.dma = false`")?;
    let build = production().flag("--config", case.config("wdog.enabled = false")?);
    build.refuse("refuses `wdog.enabled = false")?;
    let build = production().env("DEFMT_LOG", "trace");
    build.refuse("refuses DEFMT_LOG")?;

    let image = release(production())?;
    let stranger = keygen(case, "stranger")?;
    let card = case.for_board("image").flag("--image", &image);
    card.flag("--key", stranger)
        .refuse("is signed by the key")?;
    let card = owner.image(&image).flag("--slot-size", "4KiB");
    card.refuse("raise --slot-size")?;
    let card = owner.image(&image).flag("--size", "64MiB");
    card.refuse("raise --size")?;
    let run = owner.flash(&image)?.boot(case).flag("--append", "quiet");
    run.refuse("--append cannot change").map(drop)
}

pub fn developers_images_do_not_reach_a_device(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let (guest, public) = (case.guest("update")?, owner.key.with_added_extension("pub"));
    let sign = |image| case.tool("sign").flag("--key", &owner.key).arg(image);
    let verify = |image| case.tool("verify").flag("--key", &public).arg(image);

    let run = case
        .run()
        .flag("--kernel", &guest)
        .flag("--key", &owner.key);
    let out = run.succeed()?.dir;
    ensure!(
        !out.join("kernel8.img").exists(),
        "`run` left a file to flash"
    );
    let emulated = out.join("ravelin.img");
    verify(&emulated).refuse("is signed by the key")?;
    sign(&emulated).refuse("`run` built it")?;
    owner.image(&emulated).refuse("`run` built it")?;

    let development = release(case.build().flag("--kernel", &guest))?;
    sign(&development).refuse("built without --key")?;

    // The control: this is how an image is built for a key that is kept elsewhere.
    let unsigned = release(case.build().flag("--kernel", &guest).flag("--key", &public))?;
    sign(&unsigned).succeed()?;
    verify(&unsigned).succeed()?;
    owner.flash(&unsigned)?;

    let closed = release(owner.build_closed(1))?;
    owner.image(&closed).refuse("no way in").map(drop)
}

pub fn another_checkout_builds_the_same_bytes(case: &Case) -> Result<()> {
    let key = keygen(case, "key")?;
    let here = case.build().flag("--key", &key).succeed()?.dir;

    let elsewhere = tempfile::Builder::new().prefix("a checkout").tempdir()?;
    for entry in std::fs::read_dir(workspace::root()?)? {
        let entry = entry?;
        if entry.file_name() != "target" && entry.file_name() != ".git" {
            process::run(
                Command::new("cp")
                    .arg("-r")
                    .args([&entry.path(), elsewhere.path()]),
            )?;
        }
    }
    let mut tool = process::command(std::env::var(TOOL_VARIABLE)?);
    tool.args(["build", "--board", "rpi3", "--key"]).arg(key);
    process::output(tool.current_dir(&elsewhere).env_remove("CARGO_TARGET_DIR"))?;

    let there = elsewhere.path().join("target/ravelin/rpi3");
    let image = files::read(there.join("ravelin.img"))?;
    let head = Unverified::parse(&image)?;
    let initramfs = head.parts().find(|part| part.kind() == Kind::INITRAMFS);
    let initramfs = &image[initramfs.context("there is no initramfs")?.range()];
    let sysroot = process::text(Command::new("rustc").arg("--print=sysroot"))?;
    let leaks = InitramfsContents::new(initramfs).holds(&sysroot);
    ensure!(!leaks, "the initramfs names the builder's {sysroot}");
    let package = ravelin_tool::card::package::file_name("arm64");
    for name in ["ravelin.img", "kernel8.img", &package] {
        let theirs = files::read(there.join(name))?;
        let leak = memchr::memmem::find(&theirs, sysroot.as_bytes());
        ensure!(leak.is_none(), "{name} names the builder's {sysroot}");
        case.write(&format!("elsewhere/{name}"), &theirs)?;
        ensure!(files::read(here.join(name))? == theirs, "{name} differs");
    }
    Ok(())
}
