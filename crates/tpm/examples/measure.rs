//! Hosts a TPM on the least platform that can measure: one bank of PCRs, and no keys.

use std::fs::File;
use std::io::Read;
use std::time::Instant;

use ravelin_tpm::*;

struct Machine {
    start: Instant,
    record: Option<Secret>,
    pcrs: [Vec<u8>; PCR_COUNT as usize],
    updates: u32,
}

impl Platform for Machine {
    fn milliseconds(&mut self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    fn endorsement_seed(&mut self) -> Result<Secret, CryptoError> {
        Err(CryptoError::Failed)
    }

    fn is_first_start(&self) -> bool {
        true
    }

    fn firmware_version(&self) -> u64 {
        1
    }
}

impl Storage for Machine {
    fn load(&mut self) -> Result<Option<Secret>, StorageError> {
        Ok(self.record.clone())
    }

    fn store(&mut self, record: &[u8]) -> Result<(), StorageError> {
        self.record = Some(record.to_vec().into());
        Ok(())
    }
}

impl Pcrs for Machine {
    fn banks(&self) -> &'static [Hash] {
        &[Hash::Sha256]
    }

    fn pcr(&self, _: Hash, index: u32) -> &[u8] {
        &self.pcrs[index as usize]
    }

    fn pcr_updates(&self) -> u32 {
        self.updates
    }

    fn extendable_pcrs(&self) -> u32 {
        0xff_ff00
    }

    fn extend_pcr(&mut self, bank: Hash, index: u32, digest: &[u8]) {
        self.pcrs[index as usize] = bank.digest(&[self.pcr(bank, index), digest]);
        self.updates += 1;
    }
}

/// A real platform passes these on to its library or its hardware.
macro_rules! lacks {
    ($($name:ident($($type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&mut self, $(_: $type),*) -> Result<$result, CryptoError> {
            Err(CryptoError::Failed)
        })*
    };
}

impl Crypto for Machine {
    fn random(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        let read = File::open("/dev/urandom").and_then(|mut file| file.read_exact(bytes));
        read.or(Err(CryptoError::Failed))
    }

    lacks! {
        rsa_encrypt(RsaKey, Padding, &[u8]) -> Vec<u8>;
        rsa_decrypt(RsaKey, Padding, &[u8]) -> Secret;
        rsa_sign(RsaKey, RsaScheme, Hash, &[u8]) -> Vec<u8>;
        rsa_verify(RsaKey, RsaScheme, Hash, &[u8], &[u8]) -> ();
        ecdsa_sign(Curve, &[u8], &[u8]) -> Vec<u8>;
        ecdsa_verify(Curve, &Point, &[u8], &[u8]) -> ();
    }
}

fn main() -> Result<(), Error> {
    let mut tpm = Tpm::new(Machine {
        start: Instant::now(),
        record: None,
        pcrs: std::array::from_fn(|_| vec![0; 32]),
        updates: 0,
    })?;
    let startup = hex_literal::hex!("8001 0000000c 00000144 0000");
    // `PCR_Event` on PCR 9, with an empty password, of the bytes `hi`.
    let event =
        hex_literal::hex!("8002 0000001f 0000013c 00000009 00000009 400000090000010000 0002 6869");
    for command in [&startup[..], &event] {
        assert_eq!(tpm.execute(command)[6..10], [0; 4], "the response's code");
    }
    println!("PCR 9 is {:02x?}", tpm.platform().pcr(Hash::Sha256, 9));
    Ok(())
}
