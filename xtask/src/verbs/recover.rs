//! `recover`: the owner's answer to `ravelin encfs request`, or a card's recovery passphrase.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use ravelin_encfs::protocol::{LONGEST_RECORD, Request};
use ravelin_encfs::recovery::{self, Secret};
use ravelin_signed_image::Unverified;
use ravelin_utpm::sealed::{Blob, admits};
use ravelin_utpm::{BOOT_MASK, BOOT_PCRS, SIGNER, boot, selected};
use zerocopy::FromBytes;

use crate::signing::{self, Key, fingerprint};
use crate::{card, files};

#[derive(Args)]
pub struct Arguments {
    /// What `ravelin encfs request` wrote; or a Debian device's card, to print its data's passphrase
    request: PathBuf,
    /// The private half of the recovery key
    #[arg(long, value_name = "KEY")]
    key: PathBuf,
    /// What `ravelin encfs device-key` printed on the device, at a time when you trusted its Linux
    #[arg(long, value_name = "HEX")]
    device: Option<String>,
    /// The store's name, as `ravelin encfs info` printed it at such a time
    #[arg(long, value_name = "HEX")]
    store: Option<String>,
    /// The image that may open the store, unless that is bound to no image: ravelin.img, or on hikey boot.img
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// Where to write the grant, for `ravelin encfs recover`
    #[arg(long, value_name = "GRANT")]
    out: Option<PathBuf>,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let (name, key) = (arguments.request.display(), Key::read(&arguments.key)?);
    let seed = key
        .seed()
        .context("--key is a public key, and this takes the private one")?;
    if card::is_card(&arguments.request) {
        let passphrase = card::recovery_passphrase(&arguments.request, &key.public(), seed);
        // With no line feed, it suits `cryptsetup --key-file` as it is.
        print!(
            "{}",
            passphrase.with_context(|| format!("cannot recover {name}"))?
        );
        return Ok(());
    }
    let bytes = files::read_at_most(&arguments.request, LONGEST_RECORD as u64)?;
    let (request, ticket) = Request::read_from_prefix(&bytes)
        .ok()
        .filter(|(request, _)| request.magic == Request::MAGIC && request.header.policy.is_known())
        .with_context(|| {
            format!("{name} is not a request from this release's `ravelin encfs request`")
        })?;
    let (Some(device), Some(named), Some(out)) =
        (&arguments.device, &arguments.store, &arguments.out)
    else {
        bail!("a request needs --device, --store and --out: see --help");
    };
    ensure!(
        hex::encode(request.device).eq_ignore_ascii_case(device.trim()),
        "{name} does not come from the device that --device names; whoever made it would get the store's key"
    );
    let owner = request
        .header
        .policy
        .owner()
        .context("the store has no recovery copy")?;
    ensure!(
        owner == key.public(),
        "the store's recovery key is {}, but --key is {}",
        fingerprint(&owner),
        fingerprint(&key.public())
    );
    let store = hex::encode(request.header.name());
    ensure!(
        store.eq_ignore_ascii_case(named.trim()),
        "{name} asks for store {store}, which is not the one that --store names"
    );
    let blob = Blob::parse(ticket)
        .ok()
        .filter(|blob| request.header.policy.pcrs == blob.policy())
        .with_context(|| format!("{name} is damaged; make a new request"))?;
    check_boot(&blob, arguments.image.as_deref()).with_context(|| format!("{name} is refused"))?;
    let mut ephemeral = Secret::default();
    getrandom::getrandom(&mut *ephemeral).context("cannot read the system's random source")?;
    let grant = recovery::grant(&request, ticket, seed, &ephemeral)
        .map_err(|_| anyhow!("{name} is damaged, or the store's header has been changed"))?;
    files::write(out, grant)?;

    println!("granted store {store}");
    for set in blob.sets() {
        for (pcr, value) in selected(blob.mask())
            .zip(set)
            .filter(|(pcr, _)| *pcr >= BOOT_PCRS)
        {
            println!("PCR {pcr} is {}", hex::encode(value));
        }
    }
    Ok(())
}

/// Fails unless the ticket opens only under this image, or its successors. The TA finds out if the ticket lies.
fn check_boot(ticket: &Blob, image: Option<&Path>) -> Result<()> {
    let path = match (image, ticket.policy() & (BOOT_MASK | SIGNER)) {
        (None, 0) => return Ok(()),
        (None, _) => {
            bail!(
                "the store is bound to a signer or to boot PCRs; name the image that may open it with --image"
            )
        }
        (Some(_), 0) => {
            bail!(
                "the store is bound to no signer and no boot PCR, so any image opens it; leave out --image"
            )
        }
        (Some(path), _) => path,
    };
    let image = signing::read_image(path)?;
    let head = Unverified::parse(&image)?;
    signing::verify(&image, head.named_signer())
        .with_context(|| format!("cannot use {}", path.display()))?;
    if let Some(binding) = ticket.binding() {
        ensure!(
            binding.signer() == head.named_signer()
                && binding.version() >= head.version()
                && (binding.is_production() || !head.is_production()),
            "it comes from another image than {}, with another signer, a lower version or no production \
             mark; boot that one and make a new request",
            path.display()
        );
    }
    let expected = boot::pcrs(&head);
    for (pcr, value) in ticket
        .sets()
        .flat_map(|set| selected(ticket.mask()).zip(set))
    {
        ensure!(
            pcr >= BOOT_PCRS || admits(pcr, value, &expected[pcr]),
            "it asks for another image than {} (PCR {pcr} differs); boot that one and make a new request",
            path.display()
        );
    }
    Ok(())
}
