//! The parts of AWS-LC that the trusted OS links, compiled from the crate that carries them.
//!
//! That crate's own build needs an operating system, so Cargo cannot build it for firmware.

use std::path::PathBuf;

use anyhow::Result;
use ravelin_tool_host::{files, process, progress};
use ravelin_tool_provision::{self as provision, Gcc};

/// uberapps/tee/aws-lc declares this version's internal functions. With another, check those, and
/// that no assembly has the sequence of the Cortex-A53's erratum 835769.
const VERSION: &str = "0.48.0";

/// Each directory, and the files in it.
type Sources = [(&'static str, &'static [&'static str])];

const KERNEL: &Sources = &[
    (
        "generated-src/linux-aarch64/crypto/fipsmodule",
        &[
            "aesv8-armx.S",
            "armv8-mont.S",
            "bn-armv8.S",
            "ghash-neon-armv8.S",
            "ghashv8-armx.S",
            "sha1-armv8.S",
            "sha256-armv8.S",
            "vpaes-armv8.S",
        ],
    ),
    (
        "third_party/s2n-bignum/s2n-bignum-imported/arm",
        &[
            "generic/bignum_modinv.S",
            "p256/bignum_tomont_p256.S",
            "p256/p256_scalarmul_alt.S",
            "p256/p256_scalarmulbase_alt.S",
        ],
    ),
    (
        "crypto/fipsmodule/bn",
        &[
            "add.c",
            "bn.c",
            "bytes.c",
            "cmp.c",
            "ctx.c",
            "div.c",
            "exponentiation.c",
            "generic.c",
            "montgomery.c",
            "montgomery_inv.c",
            "mul.c",
            "shift.c",
        ],
    ),
    ("crypto/stack", &["stack.c"]),
];

const FLAGS: &[&str] = &[
    "-O2",
    "-DNDEBUG",
    "-DBORINGSSL_IMPLEMENTATION",
    "-DS2N_BN_HIDE_SYMBOLS",
    "-Iinclude",
    "-Ithird_party/s2n-bignum/s2n-bignum-imported/include",
    // For Linux, the C would call routines that use the vector registers.
    "-U__linux__",
    "-U_FORTIFY_SOURCE",
    "-mbranch-protection=none",
    "-mfix-cortex-a53-835769",
    "-fno-pie",
    "-fno-stack-protector",
    "-fno-asynchronous-unwind-tables",
    "-ffunction-sections",
    "-fdata-sections",
    "-mgeneral-regs-only",
    "-nostdlib",
    "-r",
];

/// The object file for the trusted OS.
pub fn for_kernel() -> Result<PathBuf> {
    object(KERNEL)
}

fn object(sources: &Sources) -> Result<PathBuf> {
    const SUBJECT: &str = "AWS-LC's code for Armv8-A";
    const FILE: &str = "aws-lc.o";
    let paths = sources
        .iter()
        .flat_map(|(directory, names)| names.iter().map(move |name| format!("{directory}/{name}")));
    let paths: Vec<_> = paths.collect();
    let compiler = process::text(Gcc::Arm64Linux.tool("gcc")?.arg("--version"))?;
    let arguments =
        (FLAGS.iter().copied()).chain(paths.iter().chain([&compiler]).map(String::as_str));
    let name = format!("aws-lc-{VERSION}-{}", files::fingerprint(arguments));
    let item = provision::cached(&name, SUBJECT, |directory| {
        let source = provision::crate_source("aws-lc-sys", VERSION)?.join("aws-lc");
        let mut gcc = Gcc::Arm64Linux.tool("gcc")?;
        // With relative names, the object is the same wherever the cache is.
        gcc.current_dir(source).args(FLAGS).args(&paths);
        progress::run(gcc.arg("-o").arg(directory.join(FILE)), "Building", SUBJECT)
    })?;
    Ok(item.join(FILE))
}
