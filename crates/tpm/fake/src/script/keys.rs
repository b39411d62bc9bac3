//! Episodes on objects: ones that the script knows, and families that the TPM makes.

use ravelin_tpm::Curve;

use super::*;
use crate::keys::attribute::*;
use crate::keys::public_point;

pub const NULL_TICKET: &[u8] = &[0x80, 0x24, 0x40, 0, 0, 7, 0, 0];

impl Script<'_> {
    /// A scheme that suits this type and these attributes, or now and then any.
    fn scheme(&mut self, kind: u16, attributes: u32) -> Vec<u16> {
        let hash = self.hash() as u16;
        let id = match (kind, attributes & (SIGN | DECRYPT)) {
            (alg::RSA, SIGN) => self.pick(&[alg::RSASSA, alg::RSAPSS]),
            (alg::RSA, DECRYPT) if attributes & RESTRICTED == 0 => {
                self.pick(&[alg::OAEP, alg::RSAES, alg::NULL])
            }
            (alg::ECC, SIGN) => alg::ECDSA,
            (alg::ECC, DECRYPT) if attributes & RESTRICTED == 0 => alg::ECDH,
            (alg::KEYED_HASH, SIGN) => alg::HMAC,
            _ => alg::NULL,
        };
        match self.mostly(
            id,
            &[
                alg::NULL,
                alg::NULL,
                alg::HMAC,
                alg::RSASSA,
                alg::OAEP,
                alg::ECDSA,
            ],
        ) {
            id @ (alg::NULL | alg::RSAES) => vec![id],
            id => vec![id, hash],
        }
    }

    /// A template that is usually valid for a key that may be moved.
    pub(super) fn template(&mut self) -> Template {
        let kind = self.pick(&[alg::ECC, alg::KEYED_HASH, alg::SYMCIPHER, alg::RSA]);
        let purpose = match kind {
            alg::KEYED_HASH => self.pick(&[SIGN, 0]),
            alg::SYMCIPHER => self.mostly(SIGN | DECRYPT, &[SIGN, DECRYPT]),
            _ => self.pick(&[SIGN, DECRYPT, SIGN | DECRYPT]),
        };
        let odd = [
            FIXED_TPM,
            FIXED_PARENT,
            USER_WITH_AUTH,
            ADMIN_WITH_POLICY,
            RESTRICTED,
            SIGN,
            ST_CLEAR,
        ];
        let attributes =
            (purpose | USER_WITH_AUTH | self.some_of(&[NO_DA], 2)) ^ self.some_of(&odd, 24);
        let mut template = Template {
            hash: self.hash(),
            scheme: self.scheme(kind, attributes),
            curve: self.mostly(Curve::P256, &[Curve::P384]),
            ..Template::new(kind, attributes)
        };
        if kind == alg::SYMCIPHER || self.one_in(32) {
            template.cipher = vec![alg::AES, self.pick(&[128, 256]), self.mode()];
        }
        template
    }

    fn mode(&mut self) -> u16 {
        self.pick(&[
            alg::NULL,
            alg::NULL,
            alg::CFB,
            alg::CBC,
            alg::CTR,
            alg::OFB,
            alg::ECB,
        ])
    }

    /// All of a `TPMS_ATTEST` but its signer, clock and firmware, and perhaps its subject.
    pub(super) fn agree_on_statement(&mut self, answer: &[u8], subject_too: bool) {
        let mut fields = Fields(Fields(answer).sized());
        let (kind, _, data, _) = (
            fields.raw(6),
            fields.sized(),
            fields.sized(),
            fields.raw(25),
        );
        self.agree(&[kind, data, if subject_too { fields.0 } else { &[] }].concat());
    }

    /// Uses a key, usually for what it is for. If it `is_known`, more of each answer is the same.
    fn exercise(&mut self, key: u32, template: &Template, is_known: bool) -> Option<()> {
        let same = if is_known { Same::All } else { Same::Command };
        let kind = self.mostly(
            template.kind,
            &[alg::ECC, alg::KEYED_HASH, alg::SYMCIPHER, alg::RSA],
        );
        let signs = template.attributes & SIGN != 0 && kind != alg::SYMCIPHER;
        match (kind, self.below(4)) {
            (_, 0) if signs => self.quote(key, template),
            (_, 1 | 2) if signs => self.sign(key, template, is_known),
            (alg::RSA, _) => self.rsa(key, template),
            (alg::ECC, _) => {
                self.ask(cc::ECDH_KEY_GEN, &[key], Bytes::new(), Same::Command);
                let point = public_point(template.curve, &vec![3; template.curve.size()]);
                self.call(cc::ECDH_ZGEN, &[key], Bytes::new().sized(&point), same)
                    .map(drop)
            }
            (alg::SYMCIPHER, choice) => {
                let (mode, data) = (self.mode(), self.data(&[32, 16, 21, 1024]));
                let is_ecb = [mode, template.cipher.last().copied()?].contains(&alg::ECB);
                let iv = self.data(if is_ecb {
                    &[0, 0, 16]
                } else {
                    &[16, 16, 16, 15]
                });
                let rest = Bytes::new().u8(self.pick(&[0, 1])).u16(mode).sized(&iv);
                let (code, parameters) = match choice {
                    0 => (cc::ENCRYPT_DECRYPT, rest.sized(&data)),
                    _ => (cc::ENCRYPT_DECRYPT_2, Bytes::new().sized(&data).raw(&rest)),
                };
                let answer = self.call(code, &[key], parameters, Same::Command)?;
                // After part of a block, `swtpm` gives the rest of the key stream as the next IV.
                let size = Fields(&answer).sized().len();
                let agreed = if size.is_multiple_of(16) {
                    &answer[..]
                } else {
                    &answer[..2 + size]
                };
                is_known.then(|| self.agree(agreed))
            }
            // Some TPMs would make a CMAC.
            _ if template.kind == alg::SYMCIPHER => None,
            _ if !signs => self
                .call(cc::UNSEAL, &[key], Bytes::new(), Same::All)
                .map(drop),
            _ => {
                let (hash, data) = (self.hash() as u16, self.data(&[10, 0, 1024]));
                let hash = self.pick(&[alg::NULL, hash]);
                // A TPM with CMAC has another error for a damaged algorithm.
                let same = if is_known { Same::Answer } else { Same::Code };
                self.call(cc::HMAC, &[key], Bytes::new().sized(&data).u16(hash), same);
                is_known.then_some(())?;
                let started = self.call(
                    cc::HMAC_START,
                    &[key],
                    Bytes::new().u16(0).u16(hash),
                    Same::Answer,
                )?;
                self.finish_sequence(&started, Vec::new());
                self.flush(handle_of(&started));
                Some(())
            }
        }
    }

    /// A scheme to ask for, and the hash that will then be used.
    fn signing_scheme(&mut self, template: &Template) -> (Vec<u16>, Hash) {
        let asked = match template.scheme[0] == alg::NULL || self.one_in(8) {
            true => self.scheme(template.kind, SIGN),
            false => vec![alg::NULL],
        };
        let id = template.scheme.get(1).or(asked.get(1));
        let hash = BANKS.iter().find(|&&hash| Some(&(hash as u16)) == id);
        (asked, hash.copied().unwrap_or(Hash::Sha256))
    }

    fn sign(&mut self, key: u32, template: &Template, is_known: bool) -> Option<()> {
        let ((scheme, hash), message) = (self.signing_scheme(template), self.data(&[9]));
        let mut checked = Bytes::new()
            .sized(&hash.digest(&[&message]))
            .raw(NULL_TICKET)
            .0;
        if self.one_in(2) {
            let parameters = Bytes::new().sized(&message).u16(hash as u16).u32(rh::OWNER);
            checked = self.ask(cc::HASH, &[], parameters, Same::Code)?;
        }
        let (digest, ticket) = checked.split_at(2 + hash.size());
        let mut digest = digest.to_vec();
        digest[2] ^= u8::from(self.one_in(8));
        let parameters = Bytes::new().raw(&digest).words(&scheme).raw(ticket);
        let same = if ticket == NULL_TICKET {
            Same::Command
        } else {
            Same::Code
        };
        let signature = self.call(cc::SIGN, &[key], parameters, same);
        // For a ticket's unknown tag, `swtpm` gives `TPM_RC_VALUE` in place of `TPM_RC_TAG`.
        for step in self
            .steps
            .iter_mut()
            .rev()
            .filter(|step| step.code == cc::SIGN)
            .take(1)
        {
            if step.answer == Err(0x3d7) {
                step.answer = Err(0x3c4);
            }
        }
        let signature = signature?;
        let is_fixed = is_known && [alg::RSASSA, alg::HMAC].contains(&signature[1].into());
        self.agree(&signature[..if is_fixed { signature.len() } else { 4 }]);
        digest[3] ^= u8::from(self.one_in(4));
        let ticket = self.ask(
            cc::VERIFY_SIGNATURE,
            &[key],
            Bytes(digest).raw(&signature),
            Same::Code,
        )?;
        self.agree(&ticket[..6]);
        Some(())
    }

    fn quote(&mut self, key: u32, template: &Template) -> Option<()> {
        let start = Bytes::new()
            .sized(&self.data(&[16, 0, 66, 67]))
            .words(&self.signing_scheme(template).0);
        let (code, by) = self.pick(&[
            (cc::QUOTE, 0),
            (cc::QUOTE, 0),
            (cc::CERTIFY, key),
            (cc::GET_TIME, rh::ENDORSEMENT),
        ]);
        let answer = match code {
            cc::QUOTE => {
                let parameters = start.raw(&self.selection());
                self.call(code, &[key], parameters, Same::Command)
            }
            _ => self.plainly(code, (&[by, key], 2), start, Same::Command),
        };
        self.agree_on_statement(&answer?, code == cc::QUOTE);
        Some(())
    }

    fn rsa(&mut self, key: u32, template: &Template) -> Option<()> {
        let scheme = match template.scheme[0] {
            alg::NULL => self.scheme(alg::RSA, DECRYPT),
            _ => self.mostly(vec![alg::NULL], &[vec![alg::RSAES]]),
        };
        // `swtpm` gives `TPM_RC_FAILURE` for a message that OAEP has no room for.
        let is_long = |id: &u16| [Hash::Sha384 as u16, Hash::Sha512 as u16].contains(id);
        if template.bits == 1024 && scheme.iter().chain(&template.scheme).any(is_long) {
            return None;
        }
        let label = self.pick(&["", "label\0", "label\0", "no end"]);
        let rest = Bytes::new().words(&scheme).sized(label.as_bytes());
        let message = Bytes::new().sized(&self.data(&[20, 1, 60]));
        let block = self.ask(cc::RSA_ENCRYPT, &[key], message.raw(&rest), Same::Code)?;
        self.call(
            cc::RSA_DECRYPT,
            &[key],
            Bytes(block).raw(&rest),
            Same::Answer,
        )
        .map(drop)
    }

    fn load(&mut self, parent: u32, private: &[u8], public: &[u8], password: &[u8]) -> Option<u32> {
        let parameters = Bytes::new().sized(private).raw(public);
        let key = handle_of(&self.call(cc::LOAD, &[parent], parameters, Same::Code)?);
        self.passwords.insert(key, password.to_vec());
        Some(key)
    }

    /// Makes a child of `parent`, and gives its handle and its `TPM2B_PUBLIC`.
    pub(super) fn child(
        &mut self,
        parent: u32,
        template: &Template,
        data: &[u8],
    ) -> Option<(u32, Bytes)> {
        let password = self.new_password();
        let mut parameters = template.creation(&password, data);
        let code = self.pick(&[cc::CREATE, cc::CREATE_LOADED]);
        if code == cc::CREATE_LOADED {
            parameters
                .0
                .truncate(parameters.len() - b"outside".len() - 6);
        }
        let made = self.call(code, &[parent], parameters, Same::Code);
        self.steps.last_mut()?.request += &format!(", after creating {:02x?}", template.blank().0);
        let made = made?;
        let mut fields = Fields(&made);
        if code == cc::CREATE_LOADED {
            self.flush(fields.u32());
        }
        let (mut private, public) = (fields.sized().to_vec(), Bytes::new().sized(fields.sized()));
        *private.last_mut()? ^= u8::from(self.one_in(16));
        Some((self.load(parent, &private, &public, &password)?, public))
    }

    pub(super) fn primary(
        &mut self,
        hierarchy: u32,
        template: &Template,
    ) -> Option<(u32, Vec<u8>)> {
        let password = self.new_password();
        let made = self.call(
            cc::CREATE_PRIMARY,
            &[hierarchy],
            template.creation(&password, &[]),
            Same::Code,
        )?;
        let mut fields = Fields(&made);
        let (key, _, creation_data) = (fields.u32(), fields.sized(), fields.sized());
        self.passwords.insert(key, password);
        self.record(
            cc::CREATE_PRIMARY,
            "its creation data".into(),
            Ok(creation_data.to_vec()),
        );
        Some((key, fields.0.to_vec()))
    }
}

pub fn external(script: &mut Script) -> Option<()> {
    let template = script.template();
    let key = script.load_known(&template, Same::All)?;
    script.ask(cc::READ_PUBLIC, &[key], Bytes::new(), Same::All);
    for _ in 0..4 {
        script.exercise(key, &template, true);
    }
    script.swap(key)?;
    script.exercise(key, &template, true)
}

pub fn family(script: &mut Script) -> Option<()> {
    let hierarchy = script.pick(&[
        rh::OWNER,
        rh::OWNER,
        rh::ENDORSEMENT,
        rh::PLATFORM,
        rh::NULL,
    ]);
    let kind = script.mostly(alg::ECC, &[alg::SYMCIPHER, alg::RSA]);
    let attributes = STORAGE
        ^ script.some_of(&[FIXED, NO_DA, ST_CLEAR], 6)
        ^ script.some_of(&[RESTRICTED, GENERATED, SIGN], 32);
    let storage = Template {
        bits: 1024,
        ..Template::new(kind, attributes)
    };
    let (parent, creation) = script.primary(hierarchy, &storage)?;

    let (mut template, choice) = (script.template(), script.below(8));
    let (key, public) = if choice < 2 {
        let (sensitive, public) = template.known(b"");
        let parameters = Bytes::new()
            .u16(0)
            .raw(&public)
            .sized(&sensitive)
            .u16(0)
            .u16(alg::NULL);
        let private = script.call(cc::IMPORT, &[parent], parameters, Same::Code);
        script.steps.last_mut()?.request +=
            &format!(", after importing {:02x?}", template.blank().0);
        (
            script.load(parent, Fields(&private?).sized(), &public, b"")?,
            public,
        )
    } else {
        let is_data = template.kind == alg::KEYED_HASH && template.attributes & SIGN == 0;
        let data = script.data(if is_data { &[9, 128, 129] } else { &[0] });
        template.attributes ^= if is_data { 0 } else { GENERATED } | script.some_of(&[FIXED], 3);
        template.attributes ^= script.some_of(&[GENERATED, ENCRYPTED_DUPLICATION], 24);
        template.bits = 1024;
        if choice == 2 {
            (template.attributes, template.scheme) = (STORAGE, vec![alg::NULL]);
            template.cipher = script
                .mostly(AES_CFB, &[&[alg::AES, 256, alg::CFB]])
                .to_vec();
        }
        script.child(parent, &template, &data)?
    };
    for _ in 0..2 {
        script.exercise(key, &template, false);
    }
    match script.below(5) {
        0 => {
            let password = script.new_password();
            let private = script.call(
                cc::OBJECT_CHANGE_AUTH,
                &[key, parent],
                Bytes::new().sized(&password),
                Same::Code,
            )?;
            script.flush(key);
            let key = script.load(parent, Fields(&private).sized(), &public, &password)?;
            script.exercise(key, &template, false)
        }
        1 => {
            let named = script.mostly(key, &[parent]);
            let name = script.client.name(named);
            let parameters = Bytes::new().sized(&script.data(&[16, 32, 33])).sized(&name);
            let blobs = script.ask(cc::MAKE_CREDENTIAL, &[parent], parameters, Same::Code)?;
            script
                .plainly(
                    cc::ACTIVATE_CREDENTIAL,
                    (&[key, parent], 2),
                    Bytes(blobs),
                    Same::Answer,
                )
                .map(drop)
        }
        2 => {
            let mut fields = Fields(&creation);
            let (digest, start, hmac) = (fields.sized(), fields.raw(6), fields.sized());
            let parameters = Bytes::new()
                .u16(0)
                .sized(digest)
                .u16(alg::NULL)
                .raw(start)
                .sized(hmac);
            let handles = [script.pick(&[rh::NULL, key]), script.mostly(parent, &[key])];
            let answer = script.call(cc::CERTIFY_CREATION, &handles, parameters, Same::Code)?;
            script.agree_on_statement(&answer, false);
            Some(())
        }
        _ => persist(script, (parent, key), &template),
    }
}

fn persist(script: &mut Script, (parent, key): (u32, u32), template: &Template) -> Option<()> {
    let (by, handle) = script.mostly(
        (rh::OWNER, 0x8100_0001),
        &[(rh::OWNER, 0x8180_0001), (rh::PLATFORM, 0x8180_0001)],
    );
    let target = Bytes::new().u32(handle);
    script.call(cc::EVICT_CONTROL, &[by, key], target.clone(), Same::Answer)?;
    script.plainly(
        cc::EVICT_CONTROL,
        (&[by, key], 1),
        target.clone(),
        Same::Answer,
    );
    script.passwords.insert(handle, script.password(key));
    script.flush(key);
    script.flush(parent);
    script.handles(0x8100_0000);
    script.exercise(handle, template, false);
    script
        .plainly(
            cc::EVICT_CONTROL,
            (&[rh::PLATFORM, handle], 1),
            target,
            Same::Answer,
        )
        .map(drop)
}
