//! Turns any bytes into a long series of mostly valid commands, and records what a TPM answers.
//!
//! Two TPMs that follow the specification give the same record for the same bytes: it holds each
//! response's code, and whatever in a response depends on neither secrets nor time. A script never
//! has more than three objects or three sessions loaded, which is all that a TPM must hold.

mod audit;
mod ephemeral;
mod keys;
mod nv;
mod policy;
mod simple;

use std::collections::HashMap;

use ravelin_tpm::Hash;

use crate::client::{Answer, Auth, Bytes, Client, Fields, Shows, Start, alg, cc, rh, uses};
use crate::keys::{AES_CFB, Template, attribute};

/// The banks that a script expects.
pub const BANKS: &[Hash] = &[Hash::Sha1, Hash::Sha256, Hash::Sha384, Hash::Sha512];

/// One command, and as much of its answer as every TPM must agree on.
#[derive(PartialEq)]
pub struct Step {
    /// The command's code.
    pub code: u32,
    /// How it was sent.
    pub request: String,
    /// What came back.
    pub answer: Answer,
}

/// Clears a started TPM, whose platform hierarchy is open, and runs the script that `choices` give.
///
/// # Panics
/// If the TPM accepts a wrong password or a changed command, or if its response is not authentic.
pub fn run(client: &mut Client, choices: &[u8]) -> Vec<Step> {
    let mut script = Script {
        client,
        choices,
        passwords: HashMap::new(),
        pins: Vec::new(),
        steps: Vec::new(),
    };
    script.reset_audit();
    script.clear();
    while !script.choices.is_empty() {
        let episodes: [fn(&mut Script) -> Option<()>; _] = [
            simple::pcrs,
            simple::hashes,
            simple::hierarchies,
            simple::oddities,
            nv::episode,
            nv::episode,
            keys::external,
            keys::external,
            keys::family,
            keys::family,
            ephemeral::signatures,
            ephemeral::exchange,
            audit::episode,
            policy::episode,
            policy::episode,
        ];
        script.pick(&episodes)(&mut script);
        script.tidy();
    }
    script.steps
}

/// What of a command and its answer is the same for every TPM.
#[derive(Clone, Copy, PartialEq)]
enum Same {
    /// Both, so the command may be damaged on purpose.
    All,
    /// The command, which may be damaged, and the answer's code.
    Command,
    /// The answer.
    Answer,
    /// Only the answer's code.
    Code,
}

struct Script<'a> {
    client: &'a mut Client,
    choices: &'a [u8],
    passwords: HashMap<u32, Vec<u8>>,
    /// The NV indices that were last defined as PINs.
    pins: Vec<u32>,
    steps: Vec<Step>,
}

fn handle_of(answer: &[u8]) -> u32 {
    Fields(answer).u32()
}

impl Script<'_> {
    /// Past the end of the choices, each is zero, which is the most ordinary.
    fn byte(&mut self) -> u8 {
        self.choices.split_off_first().copied().unwrap_or(0)
    }

    fn below(&mut self, limit: usize) -> usize {
        usize::from(self.byte()) % limit
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// `usual`, or now and then one of the `others`.
    fn mostly<T: Clone>(&mut self, usual: T, others: &[T]) -> T {
        if self.one_in(8) {
            self.pick(others)
        } else {
            usual
        }
    }

    /// Each of `bits`, once in `count`.
    fn some_of(&mut self, bits: &[u32], count: usize) -> u32 {
        bits.iter().filter(|_| self.one_in(count)).sum()
    }

    fn data(&mut self, sizes: &[usize]) -> Vec<u8> {
        let (size, start) = (self.pick(sizes), self.byte());
        (0..size)
            .map(|at| start.wrapping_add((at as u8).wrapping_mul(3)))
            .collect()
    }

    fn hash(&mut self) -> Hash {
        if self.one_in(3) {
            self.pick(BANKS)
        } else {
            Hash::Sha256
        }
    }

    fn new_password(&mut self) -> Vec<u8> {
        self.pick(&["", "hunter2", "twenty letters long!"]).into()
    }

    fn password(&self, handle: u32) -> Vec<u8> {
        self.passwords.get(&handle).cloned().unwrap_or_default()
    }

    /// Damage that never turns one algorithm's id into another's, which only one TPM might have.
    fn damage(&mut self, parameters: &mut Vec<u8>) -> bool {
        let (at, is_damaged) = (self.below(parameters.len() + 1), self.one_in(10));
        match (is_damaged, self.below(4)) {
            (false, _) => {}
            (_, 0) => parameters.truncate(at),
            (_, 1) => parameters.push(0),
            (_, _) => parameters
                .iter_mut()
                .skip(at)
                .take(1)
                .for_each(|byte| *byte = 0xfe),
        }
        is_damaged
    }

    fn record(&mut self, code: u32, request: String, answer: Answer) {
        self.steps.push(Step {
            code,
            request,
            answer,
        });
    }

    /// Records a part of the last answer that every TPM must agree on.
    fn agree(&mut self, part: &[u8]) {
        if let Some(Step {
            answer: Ok(agreed), ..
        }) = self.steps.last_mut()
        {
            agreed.extend(part);
        }
    }

    fn call_with(
        &mut self,
        code: u32,
        handles: &[u32],
        auths: &[Auth],
        parameters: Bytes,
        same: Same,
    ) -> Option<Vec<u8>> {
        let mut parameters = parameters.0;
        let mut request = format!("handles {handles:x?}");
        if matches!(same, Same::All | Same::Command) {
            self.damage(&mut parameters);
            request += ", parameters ";
            request.extend(parameters.iter().map(|byte| format!("{byte:02x}")));
        }
        for auth in auths {
            let password = auth.password.escape_ascii();
            request += &format!(", session {:x} {:x} `{password}`", auth.handle, auth.uses);
        }
        let answer = self.client.call(code, handles, auths, &parameters);
        let is_whole = matches!(same, Same::All | Same::Answer);
        let agreed = answer
            .clone()
            .map(|answer| if is_whole { answer } else { Vec::new() });
        self.record(code, request, agreed);
        answer.ok()
    }

    /// Runs a command that needs no authorization.
    fn ask(
        &mut self,
        code: u32,
        handles: &[u32],
        parameters: Bytes,
        same: Same,
    ) -> Option<Vec<u8>> {
        self.call_with(code, handles, &[], parameters, same)
    }

    /// Runs a command, and authorizes its first `count` handles with their right passwords.
    fn plainly(
        &mut self,
        code: u32,
        (handles, count): (&[u32], usize),
        parameters: Bytes,
        same: Same,
    ) -> Option<Vec<u8>> {
        let auths = handles[..count]
            .iter()
            .map(|&handle| Auth::password(&self.password(handle)));
        self.call_with(code, handles, &Vec::from_iter(auths), parameters, same)
    }

    /// Runs a command, and authorizes its first handle in any way, now and then a wrong one.
    fn call(
        &mut self,
        code: u32,
        handles: &[u32],
        parameters: Bytes,
        same: Same,
    ) -> Option<Vec<u8>> {
        let (mut auth, mut is_wrong) =
            (Auth::password(&self.password(handles[0])), self.one_in(16));
        if is_wrong {
            auth.password.push(b'?');
        }
        let mut auths = vec![auth];
        if self.one_in(3) {
            auths[0] = Auth::session(
                self.session(0, handles[0])?,
                &auths[0].password,
                Shows::InHmac,
            );
            if self.one_in(4) {
                auths.push(Auth::session(
                    self.session(0, rh::OWNER)?,
                    &[],
                    Shows::Nothing,
                ));
                auths[1].uses |= self.pick(&[uses::AUDIT, uses::DECRYPT, uses::ENCRYPT, 0]);
            }
            auths[0].uses ^= self.some_of(&[0x01, 0x20, 0x40, 0x80], 6) as u8;
            if self.one_in(16) && !parameters.is_empty() && same != Same::Code {
                (self.client.tamper, is_wrong) = (Some(self.byte()), true);
            }
        }
        let answer = self.call_with(code, handles, &auths, parameters, same);
        assert!(
            !is_wrong || answer.is_none(),
            "{code:#x} ran without authorization"
        );
        for auth in auths.iter().filter(|auth| auth.handle != rh::PASSWORD) {
            self.flush(auth.handle);
        }
        answer
    }

    /// Starts a session of any sort. It may be bound to `entity`.
    fn session(&mut self, kind: u8, entity: u32) -> Option<u32> {
        let ciphers = [
            AES_CFB,
            &[alg::AES, 256, alg::CFB],
            &[alg::XOR, alg::SHA256],
        ];
        let cipher = self.pick(&ciphers);
        let mut start = Start {
            hash: self.hash(),
            cipher: self
                .mostly(cipher, &[cipher, &[alg::NULL], &[alg::AES, 128, alg::CBC]])
                .to_vec(),
            bind: self.one_in(3).then(|| (entity, self.password(entity))),
            ..Start::new(kind)
        };
        if self.one_in(8) {
            let kind = self.pick(&[alg::ECC, alg::RSA]);
            let key = self.load_known(&Template::new(kind, attribute::DECRYPT), Same::Code)?;
            start.salt = Some((key, kind));
        }
        let request = format!(
            "bound {:x?}, salted {:x?}, {:x?}",
            start.bind, start.salt, start.cipher
        );
        let (salt, handle) = (start.salt, self.client.start(start));
        self.record(
            cc::START_AUTH_SESSION,
            request,
            handle.map(|handle| handle.to_be_bytes().into()),
        );
        if let Some((key, _)) = salt {
            self.flush(key);
        }
        handle.ok()
    }

    fn load_known(&mut self, template: &Template, same: Same) -> Option<u32> {
        let password = self.new_password();
        let (sensitive, public) = template.known(&password);
        // Damage could change the password, so that the script no longer knew it.
        let mut rest = public.u32(self.mostly_null()).0;
        if same == Same::All {
            self.damage(&mut rest);
        }
        let answer = self.ask(cc::LOAD_EXTERNAL, &[], sensitive.raw(&rest), Same::Answer);
        self.steps.last_mut()?.request += &format!("{:02x?}", &rest[..rest.len().min(28)]);
        let handle = handle_of(&answer?);
        self.passwords.insert(handle, password);
        Some(handle)
    }

    fn mostly_null(&mut self) -> u32 {
        if self.one_in(32) { rh::OWNER } else { rh::NULL }
    }

    fn flush(&mut self, handle: u32) {
        self.ask(
            cc::FLUSH_CONTEXT,
            &[],
            Bytes::new().u32(handle),
            Same::Answer,
        );
    }

    /// Saves a context and loads it again, as a resource manager does between commands.
    fn swap(&mut self, handle: u32) -> Option<()> {
        let context = Bytes(self.ask(cc::CONTEXT_SAVE, &[handle], Bytes::new(), Same::Code)?);
        self.agree(&context[8..16]);
        if handle >> 24 == 0x80 {
            self.flush(handle);
        }
        if self.one_in(4) {
            let mut changed = context.clone();
            *changed.0.last_mut()? ^= 1;
            let answer = self.ask(cc::CONTEXT_LOAD, &[], changed, Same::Code);
            assert!(answer.is_none(), "a changed context was loaded");
        }
        let loaded = self.ask(cc::CONTEXT_LOAD, &[], context.clone(), Same::Answer)?;
        if handle >> 24 != 0x80 {
            let again = self.ask(cc::CONTEXT_LOAD, &[], context, Same::Code);
            assert!(again.is_none(), "a session was loaded twice");
        }
        (handle_of(&loaded) == handle).then_some(())
    }

    fn capability(&mut self, capability: u32, first: u32, count: u32) -> Option<Vec<u8>> {
        let parameters = Bytes::new().u32(capability).u32(first).u32(count);
        self.ask(cc::GET_CAPABILITY, &[], parameters, Same::Answer)
    }

    fn handles(&mut self, first: u32) -> Vec<u32> {
        let list = self.capability(1, first, 64).unwrap_or(vec![0; 9]);
        list[9..].chunks(4).map(handle_of).collect()
    }

    /// Flushes what an episode left, and now and then ends a lockout.
    fn tidy(&mut self) {
        for first in [0x8000_0000, 0x0200_0000, 0x0300_0000] {
            self.handles(first)
                .into_iter()
                .for_each(|handle| self.flush(handle));
        }
        self.passwords.retain(|handle, _| handle >> 24 != 0x80);
        // The count of failures.
        self.capability(6, 0x20e, 1);
        if self.one_in(3) {
            self.plainly(
                cc::DICTIONARY_ATTACK_LOCK_RESET,
                (&[rh::LOCKOUT], 1),
                Bytes::new(),
                Same::Answer,
            );
        }
    }

    /// Leaves nothing of any earlier script but the PCRs and the counters' floor.
    fn clear(&mut self) {
        let platform = (&[rh::PLATFORM][..], 1);
        let enable = Bytes::new().u32(rh::PLATFORM_NV).u8(1);
        self.plainly(cc::HIERARCHY_CONTROL, platform, enable, Same::Answer);
        self.plainly(
            cc::CLEAR_CONTROL,
            platform,
            Bytes::new().u8(0),
            Same::Answer,
        );
        self.plainly(cc::CLEAR, platform, Bytes::new(), Same::Answer);
        self.passwords.clear();
        for index in self.handles(0x0100_0000) {
            self.plainly(
                cc::NV_UNDEFINE_SPACE,
                (&[rh::PLATFORM, index], 1),
                Bytes::new(),
                Same::Answer,
            );
        }
        // Three failures, and no forgiveness while the script runs.
        let limits = Bytes::new().u32(3).u32(100_000).u32(100_000);
        self.plainly(
            cc::DICTIONARY_ATTACK_PARAMETERS,
            (&[rh::LOCKOUT], 1),
            limits,
            Same::Answer,
        );
    }
}
