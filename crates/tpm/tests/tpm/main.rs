//! What a comparison with another TPM cannot show: power cuts, failed storage, time and formats.

mod audit;
mod boots;
mod ephemeral;
mod formats;
mod lockout;
mod malformed;
mod software;
mod storage;

use ravelin_tpm::{Hash, Tpm};
use ravelin_tpm_fake::Host;
use ravelin_tpm_fake::client::{Answer, Auth, Bytes, Client, Fields, alg, cc, rh};
use ravelin_tpm_fake::keys::{Template, attribute};

const NV_LOCKED: u32 = 0x148;
const LOCKOUT: u32 = 0x921;
const NV_UNAVAILABLE: u32 = 0x923;
/// For the first session.
const AUTH_FAIL: u32 = 0x98e;

const INDEX: u32 = 0x0100_0001;
/// `TPMA_NV`: the owner and the index's password may read and write.
const OPEN: u32 = 0x0006_0006;
const COUNTER: u32 = 1 << 4;

struct Device(Client<Tpm<Host>>);

impl Device {
    fn new() -> Self {
        Self::start(Host::new(1, &[Hash::Sha256]))
    }

    fn start(host: Host) -> Self {
        let mut device = Self(Client::new(Tpm::new(host).unwrap()));
        device.ask(cc::STARTUP, &[], &[0, 0]).unwrap();
        device
    }

    /// Cuts the power, with no warning.
    fn reboot(self) -> Self {
        let mut host = self.0.tpm.into_platform();
        (host.has_storage, host.is_first_start) = (true, true);
        Self::start(host)
    }

    /// Starts a new TPM in the same boot, as a client that can restart the TEE may.
    fn restart(self) -> Self {
        let mut host = self.0.tpm.into_platform();
        (host.has_storage, host.is_first_start) = (true, false);
        Self::start(host)
    }

    fn host(&mut self) -> &mut Host {
        self.0.tpm.platform()
    }

    fn ask(&mut self, code: u32, handles: &[u32], parameters: &[u8]) -> Answer {
        self.0.call(code, handles, &[], parameters)
    }

    fn with(&mut self, password: &str, code: u32, handles: &[u32], parameters: &[u8]) -> Answer {
        let auth = Auth::password(password.as_bytes());
        self.0.call(code, handles, &[auth], parameters)
    }

    fn property(&mut self, property: u32) -> u32 {
        let asked = Bytes::new().u32(6).u32(property).u32(1);
        Fields(&self.ask(cc::GET_CAPABILITY, &[], &asked).unwrap()[13..]).u32()
    }

    fn failures(&mut self) -> u32 {
        self.property(0x20e)
    }

    fn try_define(&mut self, index: u32, flags: u32, size: u16) -> Answer {
        let public = Bytes::new()
            .u32(index)
            .u16(alg::SHA256)
            .u32(flags)
            .u16(0)
            .u16(size);
        let parameters = Bytes::new().sized(b"right").sized(&public);
        self.with("", cc::NV_DEFINE_SPACE, &[rh::OWNER], &parameters)
    }

    /// Defines an index of eight bytes, whose password is `right`.
    fn define(&mut self, index: u32, flags: u32) {
        self.try_define(index, flags, 8).unwrap();
    }

    fn write(&mut self, index: u32, value: u64) -> Answer {
        let parameters = Bytes::new().sized(&value.to_be_bytes()).u16(0);
        self.with("", cc::NV_WRITE, &[rh::OWNER, index], &parameters)
    }

    fn read_as(&mut self, by: u32, password: &str, index: u32) -> Result<u64, u32> {
        let data = self.with(password, cc::NV_READ, &[by, index], &[0, 8, 0, 0])?;
        Ok(u64::from_be_bytes(data[2..].try_into().unwrap()))
    }

    fn read(&mut self, index: u32) -> Result<u64, u32> {
        self.read_as(rh::OWNER, "", index)
    }

    /// Gives the handle and the `TPMT_PUBLIC`.
    fn primary(&mut self, hierarchy: u32, template: &Template) -> (u32, Vec<u8>) {
        let parameters = template.creation(b"", b"");
        let made = self
            .with("", cc::CREATE_PRIMARY, &[hierarchy], &parameters)
            .unwrap();
        let mut fields = Fields(&made);
        (fields.u32(), fields.sized().to_vec())
    }

    fn storage_key(&mut self, hierarchy: u32) -> u32 {
        self.primary(hierarchy, &Template::new(alg::ECC, attribute::STORAGE))
            .0
    }

    /// Gives the parameters of `Load`.
    fn seal(&mut self, parent: u32, policy: &[u8]) -> Bytes {
        let template = Template {
            policy: policy.to_vec(),
            ..Template::new(
                alg::KEYED_HASH,
                attribute::FIXED | attribute::USER_WITH_AUTH,
            )
        };
        let made = self.with(
            "",
            cc::CREATE,
            &[parent],
            &template.creation(b"", b"hunter2"),
        );
        let made = made.unwrap();
        let mut fields = Fields(&made);
        Bytes::new().sized(fields.sized()).sized(fields.sized())
    }

    fn load(&mut self, parent: u32, blob: &[u8]) -> Result<u32, u32> {
        Ok(Fields(&self.with("", cc::LOAD, &[parent], blob)?).u32())
    }

    fn unseal(&mut self, parent: u32, blob: &[u8]) -> Answer {
        let object = self.load(parent, blob)?;
        Ok(self.with("", cc::UNSEAL, &[object], &[])?[2..].to_vec())
    }

    fn extend(&mut self, pcr: u32) {
        let digests = Bytes::new().u32(1).u16(alg::SHA256).raw(&[1; 32]);
        self.with("", cc::PCR_EXTEND, &[pcr], &digests).unwrap();
    }

    /// The counter and the digest of command audit.
    fn audit_digest(&mut self) -> (u64, Vec<u8>) {
        let (handles, auths) = (
            [rh::ENDORSEMENT, rh::NULL],
            [Auth::password(b""), Auth::password(b"")],
        );
        let parameters = Bytes::new().u16(0).u16(alg::NULL);
        let answer = self
            .0
            .call(cc::GET_COMMAND_AUDIT_DIGEST, &handles, &auths, &parameters);
        let answer = answer.unwrap();
        let mut fields = Fields(&answer[41..]);
        let counter = u64::from_be_bytes(fields.raw(8).try_into().unwrap());
        (counter, Fields(&fields.0[2..]).sized().to_vec())
    }

    /// The clock, and whether it is safe.
    fn clock(&mut self) -> (u64, bool) {
        let info = self.ask(cc::READ_CLOCK, &[], &[]).unwrap();
        (
            u64::from_be_bytes(info[8..16].try_into().unwrap()),
            info[24] == 1,
        )
    }
}
