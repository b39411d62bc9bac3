//! An episode on command audit.

use super::*;

fn list(codes: &[u32]) -> Bytes {
    let start = Bytes::new().u32(codes.len() as u32);
    codes.iter().fold(start, |list, &code| list.u32(code))
}

impl Script<'_> {
    fn set_audit(&mut self, hash: u16, added: &[u32], removed: &[u32]) {
        let parameters = Bytes::new().u16(hash).raw(&list(added)).raw(&list(removed));
        let (code, by) = (cc::SET_COMMAND_CODE_AUDIT_STATUS, &[rh::PLATFORM][..]);
        self.plainly(code, (by, 1), parameters, Same::Answer);
    }

    /// Each TPM starts with a hash of its own choice.
    pub(super) fn reset_audit(&mut self) {
        self.set_audit(Hash::Sha1 as u16, &[], &[]);
    }
}

pub fn episode(script: &mut Script) -> Option<()> {
    // The digest can be compared only if these commands and their answers never vary.
    let codes = [
        cc::ECC_PARAMETERS,
        cc::PCR_RESET,
        cc::CLEAR,
        cc::SHUTDOWN,
        0x1ff,
    ];
    let hash = script.hash() as u16;
    script.set_audit(hash, &[], &[]);
    let added = Vec::from_iter(codes.into_iter().filter(|_| !script.one_in(4)));
    let removed = script.pick(&[&[][..], &[cc::PCR_RESET, cc::SET_COMMAND_CODE_AUDIT_STATUS]]);
    let hash = script.mostly(alg::NULL, &[hash, alg::SHA256, alg::AES]);
    script.set_audit(hash, &added, removed);
    script.capability(4, 0, 16);
    for _ in 0..3 {
        let curve = Bytes::new().u16(script.mostly(3, &[0xfe]));
        script.ask(cc::ECC_PARAMETERS, &[], curve, Same::Answer);
        script.plainly(cc::PCR_RESET, (&[23], 1), Bytes::new(), Same::Answer);
        if script.one_in(8) {
            script.clear();
        }
        let template = Template {
            scheme: vec![alg::HMAC, alg::SHA256],
            ..Template::new(alg::KEYED_HASH, attribute::SIGN | attribute::USER_WITH_AUTH)
        };
        let key = script
            .one_in(2)
            .then(|| script.load_known(&template, Same::Code));
        let handles = [rh::ENDORSEMENT, key.flatten().unwrap_or(rh::NULL)];
        let parameters = Bytes::new().sized(b"nonce").u16(alg::NULL);
        let code = cc::GET_COMMAND_AUDIT_DIGEST;
        if let Some(answer) = script.plainly(code, (&handles, 2), parameters, Same::Command) {
            script.agree_on_statement(&answer, true);
        }
        // The counter.
        script.capability(6, 0x213, 2);
    }
    script.set_audit(alg::NULL, &[], &codes);
    Some(())
}
