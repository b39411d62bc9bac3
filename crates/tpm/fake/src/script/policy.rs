//! Episodes that build a policy, guard something with its digest, and then use that.

use super::*;
use crate::keys::attribute::*;

const GUARDED: u32 = 0x0100_0100;

/// A policy session, and how it must show a password.
struct Building {
    session: u32,
    hash: Hash,
    shows: Shows,
}

impl Script<'_> {
    fn digest(&mut self, session: u32) -> Option<Vec<u8>> {
        let answer = self.ask(
            cc::POLICY_GET_DIGEST,
            &[session],
            Bytes::new(),
            Same::Answer,
        )?;
        Some(Fields(&answer).sized().to_vec())
    }

    fn comparison(&mut self, offset: u16) -> Bytes {
        let operand = self.data(&[1, 4, 8, 9]);
        // Only unsigned ones: `swtpm` compares signed numbers wrongly.
        let operation = self.pick(&[1, 0, 3, 5, 7, 9, 10, 11, 12]);
        Bytes::new().sized(&operand).u16(offset).u16(operation)
    }

    /// `PolicySigned`'s and `PolicySecret`'s first four parameters, and what a signer hashes.
    fn terms(&mut self, policy: &Building) -> (Bytes, Vec<u8>) {
        let nonce = self.client.nonce(policy.session);
        let nonce = self.mostly(nonce, &[Vec::new(), vec![1; 18]]);
        let command = self.mostly(Vec::new(), &[vec![2; policy.hash.size()], vec![2; 5]]);
        let expiration = self.pick(&[0, 100_000, -100_000i32]).cast_unsigned();
        let signed = Bytes::new()
            .raw(&nonce)
            .u32(expiration)
            .raw(&command)
            .raw(b"ref");
        (
            Bytes::new()
                .sized(&nonce)
                .sized(&command)
                .sized(b"ref")
                .u32(expiration),
            signed.0,
        )
    }

    /// Gives the public half of a known key, in the owner's hierarchy, a digest, and its signature.
    fn approve(&mut self, message: &[u8]) -> Option<(u32, Vec<u8>, Bytes)> {
        let template = Template {
            scheme: vec![alg::ECDSA, alg::SHA256],
            ..Template::new(alg::ECC, SIGN | USER_WITH_AUTH | NO_DA)
        };
        let (key, digest) = (
            self.load_known(&template, Same::Code)?,
            Hash::Sha256.digest(&[message]),
        );
        let signed = self.mostly(&digest[..], &[&[0; 32]]);
        let parameters = Bytes::new()
            .sized(signed)
            .u16(alg::NULL)
            .u16(0x8024)
            .u32(rh::NULL)
            .u16(0);
        let signature = self.plainly(cc::SIGN, (&[key], 1), parameters, Same::Code);
        self.flush(key);
        let parameters = Bytes::new()
            .u16(0)
            .raw(&template.known(b"").1)
            .u32(rh::OWNER);
        let key = handle_of(&self.ask(cc::LOAD_EXTERNAL, &[], parameters, Same::Answer)?);
        Some((key, digest, Bytes(signature?)))
    }

    fn reuse_ticket(&mut self, session: u32, entity: u32, answer: &[u8]) {
        let mut fields = Fields(answer);
        let (timeout, name) = (fields.sized(), self.client.name(entity));
        let reference = self.mostly("ref", &["other"]).as_bytes();
        let parameters = Bytes::new()
            .sized(timeout)
            .u16(0)
            .sized(reference)
            .sized(&name);
        self.ask(
            cc::POLICY_TICKET,
            &[session],
            parameters.raw(fields.0),
            Same::Code,
        );
    }

    /// Adds one approval by another entity.
    fn add_approval(&mut self, policy: &Building) -> Option<()> {
        let session = policy.session;
        let (terms, signed) = self.terms(policy);
        match self.below(3) {
            0 => {
                let entity = self.pick(&[rh::OWNER, rh::ENDORSEMENT, nv::INDICES[0]]);
                let answer = self.call(cc::POLICY_SECRET, &[entity, session], terms, Same::Code)?;
                self.reuse_ticket(session, entity, &answer);
            }
            1 => {
                let (key, _, signature) = self.approve(&signed)?;
                if let Some(answer) = self.ask(
                    cc::POLICY_SIGNED,
                    &[key, session],
                    terms.raw(&signature),
                    Same::Code,
                ) {
                    self.reuse_ticket(session, key, &answer);
                }
                self.flush(key);
            }
            _ => {
                let approved = self.digest(session)?;
                let approved = self.mostly(approved, &[vec![0xaa; 32]]);
                let (key, digest, signature) = self.approve(&[&approved[..], b"ref"].concat())?;
                let ticket = self.ask(
                    cc::VERIFY_SIGNATURE,
                    &[key],
                    Bytes::new().sized(&digest).raw(&signature),
                    Same::Code,
                );
                let ticket = ticket.unwrap_or(Bytes::new().u16(0x8022).u32(rh::NULL).u16(0).0);
                let parameters = Bytes::new()
                    .sized(&approved)
                    .sized(b"ref")
                    .sized(&self.client.name(key));
                self.flush(key);
                self.ask(
                    cc::POLICY_AUTHORIZE,
                    &[session],
                    parameters.raw(&ticket),
                    Same::Code,
                );
            }
        }
        Some(())
    }

    /// Adds one assertion. The policy is meant for the command `goal`.
    fn add_assertion(&mut self, policy: &mut Building, goal: u32) -> Option<()> {
        let (session, size) = (policy.session, policy.hash.size());
        let (code, parameters) = match self.below(20) {
            0..=3 => return self.add_approval(policy),
            4 | 5 => {
                let given = self.mostly(Vec::new(), &[vec![1; size]]);
                (
                    cc::POLICY_PCR,
                    Bytes::new().sized(&given).raw(&self.selection()),
                )
            }
            6 | 7 => {
                let own = self.digest(session)?;
                let own = self.mostly(own, &[vec![3; size]]);
                (
                    cc::POLICY_OR,
                    Bytes::new().u32(2).sized(&vec![4; size]).sized(&own),
                )
            }
            8 | 9 => (
                cc::POLICY_COMMAND_CODE,
                Bytes::new().u32(self.mostly(goal, &[cc::SIGN, 0x1ff])),
            ),
            10 => (cc::POLICY_AUTH_VALUE, Bytes::new()),
            11 => (cc::POLICY_PASSWORD, Bytes::new()),
            12 => (
                cc::POLICY_LOCALITY,
                Bytes::new().u8(self.pick(&[1, 3, 2, 0, 33])),
            ),
            13 => (cc::POLICY_NV_WRITTEN, Bytes::new().u8(self.pick(&[0, 1]))),
            14 => {
                let code = self.pick(&[
                    cc::POLICY_CP_HASH,
                    cc::POLICY_NAME_HASH,
                    cc::POLICY_TEMPLATE,
                ]);
                (
                    code,
                    Bytes::new().sized(&vec![self.pick(&[1, 2]); self.mostly(size, &[3])]),
                )
            }
            15 => {
                let names = Bytes::new().sized(b"object").sized(b"parent");
                (cc::POLICY_DUPLICATION_SELECT, names.u8(self.pick(&[0, 1])))
            }
            16 => {
                // The count of restarts, which is zero, or a place past the end.
                let operand = Bytes::new()
                    .sized(&self.data(&[4]))
                    .u16(self.mostly(20, &[24, 26]));
                self.ask(
                    cc::POLICY_COUNTER_TIMER,
                    &[session],
                    operand.u16(5),
                    Same::Answer,
                );
                return Some(());
            }
            17 | 18 => {
                let (index, offset) = (self.pick(&nv::INDICES), self.mostly(0, &[4, 2000]));
                let (handles, comparison) = (
                    [self.pick(&[index, rh::OWNER]), index, session],
                    self.comparison(offset),
                );
                match self.one_in(4) {
                    true => self.call(cc::POLICY_AUTHORIZE_NV, &handles, Bytes::new(), Same::All),
                    false => self.call(cc::POLICY_NV, &handles, comparison, Same::Answer),
                };
                return Some(());
            }
            _ => (cc::POLICY_RESTART, Bytes::new()),
        };
        self.ask(code, &[session], parameters, Same::All)?;
        policy.shows = match code {
            cc::POLICY_AUTH_VALUE => Shows::InHmac,
            cc::POLICY_PASSWORD => Shows::Plainly,
            cc::POLICY_RESTART => Shows::Nothing,
            _ => policy.shows,
        };
        Some(())
    }

    /// Uses the policy twice. The second time it has been spent.
    fn spend(
        &mut self,
        policy: &Building,
        code: u32,
        handles: &[u32],
        parameters: Bytes,
    ) -> Option<Vec<u8>> {
        let mut auth = Auth::session(policy.session, &self.password(handles[0]), policy.shows);
        let is_wrong = self.one_in(6) && policy.shows != Shows::Nothing;
        if is_wrong {
            auth.password.push(b'?');
        }
        auth.uses |= self.some_of(&[uses::ENCRYPT.into()], 4) as u8;
        let same = if code == cc::DUPLICATE {
            Same::Code
        } else {
            Same::Answer
        };
        let answer = self.call_with(code, handles, &[auth.clone()], parameters.clone(), same);
        assert!(
            !is_wrong || answer.is_none(),
            "{code:#x} ran without its password"
        );
        if answer.is_some() {
            auth.shows = Shows::Nothing;
            self.call_with(code, handles, &[auth], parameters, same);
        }
        answer
    }
}

pub fn episode(script: &mut Script) -> Option<()> {
    let goal = script.pick(&[cc::UNSEAL, cc::NV_WRITE, cc::DUPLICATE, cc::UNSEAL]);
    let kind = script.mostly(1, &[3]);
    let session = script.session(kind, rh::OWNER)?;
    let size = script.digest(session)?.len();
    let mut policy = Building {
        session,
        hash: *BANKS.iter().find(|hash| hash.size() == size)?,
        shows: Shows::Nothing,
    };
    for _ in 0..1 + script.below(4) {
        script.add_assertion(&mut policy, goal);
    }
    if goal == cc::DUPLICATE {
        script.ask(
            cc::POLICY_COMMAND_CODE,
            &[session],
            Bytes::new().u32(goal),
            Same::Answer,
        );
    }
    script.swap(session)?;
    let mut digest = script.digest(session)?;
    digest[0] ^= u8::from(script.one_in(12));
    if script.one_in(8) {
        script.extend_pcr(9);
    }
    if goal == cc::NV_WRITE {
        // Written under the policy, and read by the owner.
        script.define(rh::OWNER, GUARDED, (policy.hash, &digest), 0x0002_0008, 8)?;
        script.spend(
            &policy,
            goal,
            &[GUARDED, GUARDED],
            Bytes::new().sized(b"a policy").u16(0),
        );
        let owner = (&[rh::OWNER, GUARDED][..], 1);
        return script
            .plainly(cc::NV_UNDEFINE_SPACE, owner, Bytes::new(), Same::Answer)
            .map(drop);
    }
    let (parent, _) = script.primary(rh::OWNER, &Template::new(alg::ECC, STORAGE))?;
    let template = Template {
        hash: policy.hash,
        policy: digest,
        ..Template::new(
            alg::KEYED_HASH,
            script.some_of(&[FIXED, ENCRYPTED_DUPLICATION, NO_DA], 5),
        )
    };
    let (key, public) = script.child(parent, &template, b"sealed")?;
    if goal == cc::UNSEAL {
        return script.spend(&policy, goal, &[key], Bytes::new()).map(drop);
    }
    let inner = script.pick(&[AES_CFB, &[alg::NULL]]);
    let (given, new_parent) = (script.data(&[0, 16]), script.pick(&[parent, rh::NULL]));
    let moved = script.spend(
        &policy,
        goal,
        &[key, new_parent],
        Bytes::new().sized(&given).words(inner),
    )?;
    let mut fields = Fields(&moved);
    let parameters = Bytes::new()
        .sized(&[fields.sized(), &given].concat())
        .raw(&public);
    script
        .call(
            cc::IMPORT,
            &[parent],
            parameters.raw(fields.0).words(inner),
            Same::Code,
        )
        .map(drop)
}
