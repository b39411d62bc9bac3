//! Builds a program for Kage-M.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol};
use ravelin_kage_abi::Program;
use ravelin_kage_toolchain::compile::{self, Compiler, Treatment};
use ravelin_kage_toolchain::newlib;
use ravelin_kage_toolchain::{image, rust};
use ravelin_signed_image::{Kind, NewPart};
use ravelin_stm32l475::{KERNEL, LOADER, MANIFEST, NAME, PROGRAM, RAM};
use ravelin_tool_firmware::Elf;
use ravelin_tool_host::{files, process};
use ravelin_tool_signing::{IMAGE_NAME, Signer};

use super::firmware::Trusted;
use super::{ELF_NAME, Project, cubemx, handler_names, linker};

/// Exceptions that the trusted kernel handles, under their CMSIS names.
const KERNEL_HANDLERS: [&str; 8] = [
    "Reset",
    "NMI",
    "HardFault",
    "MemManage",
    "BusFault",
    "UsageFault",
    "SVC",
    "PendSV",
];

pub fn build(project: &Project, signer: &Signer, out: &Path) -> Result<Elf> {
    let Project {
        config,
        sources,
        is_cubemx,
    } = project;
    // A failed build must not leave an older image to be flashed by mistake.
    for name in [ELF_NAME, IMAGE_NAME] {
        let _ = std::fs::remove_file(out.join(name));
    }
    let mut linker = linker("program.ld")?;
    let includes = sources
        .includes
        .iter()
        .cloned()
        .chain(compile::include_dirs()?);
    let base = Compiler::new(&config.optimize, includes);
    let compiler = base.with(&config.cflags);
    let is_trusted = |file: &Path| {
        config
            .trusted
            .iter()
            .any(|trusted| file.starts_with(trusted))
    };
    for file in &sources.files {
        let (group, treatment) = match is_trusted(file) {
            true => ("trusted", Treatment::Trusted),
            false => ("program", Treatment::Hardened),
        };
        if treatment == Treatment::Trusted {
            let name = file.strip_prefix(&sources.directory).unwrap_or(file);
            process::status(
                "Trusting",
                format_args!("{}, which keeps its privileges", name.display()),
            );
        }
        let is_own = *is_cubemx && cubemx::is_own(&sources.directory, file);
        let options = cubemx::OWN_OPTIONS.into_iter().filter(|_| is_own);
        let object = compiler.with(options).compile(file, treatment)?;
        // CubeMX always generates them.
        if !is_cubemx {
            warn_of_unused_handlers(file, &object)?;
        }
        linker.add(group, file, &object)?;
    }
    for object in &sources.objects {
        ensure!(
            !is_trusted(object),
            "{} cannot be trusted without its source, as it needs the shadow stack",
            object.display()
        );
        linker.add("program", object, object)?;
    }
    let mut routines = None;
    if let Some(manifest) = &sources.manifest {
        ensure!(
            config.trusted.is_empty(),
            "only files of C or assembly can be trusted"
        );
        let [program, support] = rust::program(manifest, &config.optimize, Treatment::Hardened)?;
        linker.add("program", "rust".as_ref(), &program)?;
        routines = Some(support);
    }
    // The kernel's options may come from -D, but the program's warnings are not for it.
    let definitions = config
        .cflags
        .iter()
        .filter(|flag| flag.starts_with("-D") || flag.starts_with("-I"));
    let for_kernel = base.with(definitions).with([project.runtime_level()]);
    let kernel = for_kernel.runtime("kernel", Treatment::Hardened)?;
    for_kernel.check_trace_macros()?;
    linker.add("untrusted", "kernel".as_ref(), &kernel)?;
    for part in ["system", "libc"] {
        linker.add(
            "program",
            part.as_ref(),
            &project.runtime(part, Treatment::Hardened)?,
        )?;
    }
    linker.add("program", "newlib".as_ref(), &newlib::hardened()?)?;

    let trusted = Trusted::build(out)?;
    files::write(
        out.join("loader.bin"),
        trusted.loader_bytes(&signer.public_key())?,
    )?;
    let firmware = trusted.assembly(&signer.public_key(), linker.directory())?;
    linker.add_assembly("firmware", &firmware)?;
    linker.add_assembly("symbols", "")?;
    for (name, value) in [
        ("LOADER_START", LOADER.start),
        ("MANIFEST_START", MANIFEST.start),
        ("FLASH_END", PROGRAM.end),
        ("DATA_START", config.program.data.start),
        ("RAM_END", RAM.end),
        ("__kage_flash_data_start", config.program.flash_data.start),
        ("__kage_flash_data_end", config.program.flash_data.end),
    ] {
        linker.define(name, value);
    }
    for root in handler_names().chain([image::ENTRY, image::OVERFLOW_HOOK].map(String::from)) {
        linker.argument(format!("-u{root}"));
    }
    // These routines take a while to build the first time, and some programs need none of them.
    if routines.is_none() && linker.lacks_symbols()? {
        routines = Some(rust::support_routines()?);
    }
    if let Some(routines) = routines {
        linker.add("program", "routines".as_ref(), &routines)?;
    }
    let (scanned, program) = image::finish(linker, config.program, KERNEL, handler_names())?;
    sign(&scanned, &program, signer, out)
}

/// Writes the signed image, and the ELF file with that image's manifest in its page of flash.
fn sign(scanned: &Elf, program: &Program, signer: &Signer, out: &Path) -> Result<Elf> {
    let (start, flash) = scanned.to_binary()?;
    let contents =
        &flash[(u64::from(KERNEL.start) - start) as usize..][..program.image.size() as usize];
    let part = NewPart::new(Kind::APPLICATION, "kage-m", contents)
        .load_at(KERNEL.start.into())
        .align(MANIFEST.size() as usize);
    let signed = signer.write(&signer.builder(NAME).part(part), out)?;
    let (manifest, rest) = signed.split_at(MANIFEST.size() as usize);
    ensure!(
        rest.starts_with(contents),
        "the manifest does not fit its page of flash"
    );
    let offset = scanned.object()?.sections().find_map(|section| {
        let within = u64::from(MANIFEST.start).checked_sub(section.address())?;
        let (offset, size) = section.file_range()?;
        (section.address() != 0 && within < size).then_some((offset + within) as usize)
    });
    let offset = offset.context("the link left no room for the manifest")?;
    let mut bytes = scanned.bytes().to_vec();
    bytes[offset..][..manifest.len()].copy_from_slice(manifest);
    files::write(out.join(ELF_NAME), bytes)?;
    Elf::read(out.join(ELF_NAME))
}

fn warn_of_unused_handlers(file: &Path, object: &Path) -> Result<()> {
    let bytes = files::read(object)?;
    for symbol in object::File::parse(&*bytes)?
        .symbols()
        .filter(ObjectSymbol::is_definition)
    {
        let name = symbol.name()?;
        if name
            .strip_suffix("_Handler")
            .is_some_and(|exception| KERNEL_HANDLERS.contains(&exception))
        {
            eprintln!(
                "warning: {}: {name} never runs, as the trusted kernel handles that exception",
                file.display()
            );
        }
    }
    Ok(())
}
