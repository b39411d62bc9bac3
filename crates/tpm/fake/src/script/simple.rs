//! Episodes on PCRs, hashes and hierarchies, and commands that make no sense.

use super::*;

impl Script<'_> {
    /// `TPML_PCR_SELECTION`.
    pub(super) fn selection(&mut self) -> Bytes {
        let count = self.pick(&[1, 1, 2, 0]);
        (0..count).fold(Bytes::new().u32(count), |list, _| {
            let mask = [self.byte(), self.byte() & 3, self.byte()];
            list.u16(self.hash() as u16).u8(3).raw(&mask)
        })
    }

    pub(super) fn extend_pcr(&mut self, pcr: u32) {
        let hash = self.hash();
        let digests = Bytes::new()
            .u32(1)
            .u16(hash as u16)
            .raw(&self.data(&[hash.size()]));
        self.call(cc::PCR_EXTEND, &[pcr], digests, Same::All);
    }

    /// Feeds a sequence, swaps it, and completes it.
    pub(super) fn finish_sequence(&mut self, started: &[u8], password: Vec<u8>) -> Option<()> {
        let sequence = handle_of(started);
        self.passwords.insert(sequence, password);
        for _ in 0..self.below(4) {
            let data = Bytes::new().sized(&self.data(&[4, 63, 129, 1024, 0, 1025]));
            self.call(cc::SEQUENCE_UPDATE, &[sequence], data, Same::All);
            self.swap(sequence)?;
        }
        let data = Bytes::new().sized(&self.data(&[5, 0, 200]));
        if self.one_in(3) {
            let handles = [self.pick(&[9, rh::NULL, 17]), sequence];
            self.plainly(
                cc::EVENT_SEQUENCE_COMPLETE,
                (&handles, 2),
                data.clone(),
                Same::All,
            );
        }
        let answer = self.call(
            cc::SEQUENCE_COMPLETE,
            &[sequence],
            data.u32(rh::OWNER),
            Same::Command,
        )?;
        self.agree_on_digest(&answer);
        Some(())
    }

    /// A digest, and its ticket's tag and hierarchy.
    fn agree_on_digest(&mut self, answer: &[u8]) {
        let size = 2 + Fields(answer).sized().len() + 6;
        self.agree(&answer[..size]);
    }
}

pub fn pcrs(script: &mut Script) -> Option<()> {
    let pcr = script.pick(&[0, 7, 9, 16, 23, 17, 24, rh::NULL]);
    match script.below(3) {
        0 => script.extend_pcr(pcr),
        1 => _ = script.call(cc::PCR_RESET, &[pcr], Bytes::new(), Same::All),
        _ => {
            let event = Bytes::new().sized(&script.data(&[0, 10, 1024, 1025]));
            script.call(cc::PCR_EVENT, &[pcr], event, Same::All);
        }
    }
    let selection = script.selection();
    let values = script.ask(cc::PCR_READ, &[], selection, Same::Command)?;
    // Which PCRs count as updates is the platform's choice.
    script.agree(&values[4..]);
    Some(())
}

pub fn hashes(script: &mut Script) -> Option<()> {
    let (hash, data) = (script.hash() as u16, script.data(&[3, 100, 0, 1024]));
    let data = script.mostly(data, &[b"\xffTCG and more".to_vec()]);
    let hierarchy = script.pick(&[rh::OWNER, rh::NULL, rh::ENDORSEMENT, rh::LOCKOUT]);
    let parameters = Bytes::new().sized(&data).u16(hash).u32(hierarchy);
    if let Some(answer) = script.ask(cc::HASH, &[], parameters, Same::Command) {
        script.agree_on_digest(&answer);
    }
    let (password, hash) = (script.new_password(), script.pick(&[hash, hash, alg::NULL]));
    let parameters = Bytes::new().sized(&password).u16(hash);
    let started = script.ask(cc::HASH_SEQUENCE_START, &[], parameters, Same::Answer)?;
    script.finish_sequence(&started, password)
}

pub fn hierarchies(script: &mut Script) -> Option<()> {
    let by = script.pick(&[rh::OWNER, rh::ENDORSEMENT, rh::LOCKOUT, rh::PLATFORM]);
    match script.below(8) {
        0 | 1 if by != rh::PLATFORM => {
            let password = script.new_password();
            let parameters = Bytes::new().sized(&password);
            script.plainly(
                cc::HIERARCHY_CHANGE_AUTH,
                (&[by], 1),
                parameters,
                Same::Answer,
            )?;
            script.passwords.insert(by, password);
        }
        2 => {
            let target = script.pick(&[rh::OWNER, rh::ENDORSEMENT, rh::PLATFORM_NV]);
            let switch = |on| Bytes::new().u32(target).u8(on);
            script.call(cc::HIERARCHY_CONTROL, &[by], switch(0), Same::Answer);
            script.pick(&[nv::episode, keys::family])(script);
            script.plainly(
                cc::HIERARCHY_CONTROL,
                (&[rh::PLATFORM], 1),
                switch(1),
                Same::Answer,
            );
        }
        3 => {
            let disables = Bytes::new().u8(script.pick(&[0, 1]));
            script.call(cc::CLEAR_CONTROL, &[by], disables, Same::All);
            script.plainly(cc::CLEAR, (&[by], 1), Bytes::new(), Same::Answer);
            script.clear();
        }
        4 => {
            let policy = Bytes::new()
                .sized(&script.data(&[32, 0, 20]))
                .u16(script.hash() as u16);
            script.call(cc::SET_PRIMARY_POLICY, &[by], policy, Same::All);
            if by != rh::PLATFORM {
                script.capability(9, by, 1);
            }
        }
        5 => {
            let code = script.pick(&[cc::CHANGE_EPS, cc::CHANGE_PPS]);
            script.call(code, &[by], Bytes::new(), Same::All)?;
            script
                .passwords
                .retain(|&handle, _| handle != rh::ENDORSEMENT || code != cc::CHANGE_EPS);
        }
        6 => {
            let step = Bytes::new().u8(script.pick(&[1, 0xfd, 0, 4]));
            script.call(cc::CLOCK_RATE_ADJUST, &[by], step, Same::All);
            let too_late = Bytes::new().u32(0xffff_0001).u32(0);
            script.call(cc::CLOCK_SET, &[by], too_late, Same::Answer);
        }
        _ => {
            _ = script.call(
                cc::DICTIONARY_ATTACK_LOCK_RESET,
                &[by],
                Bytes::new(),
                Same::All,
            )
        }
    }
    // Which passwords are set, and whether the TPM is locked out.
    script.capability(6, 0x200, 1).map(drop)
}

pub fn oddities(script: &mut Script) -> Option<()> {
    let random = Bytes::new().u16(script.pick(&[8, 0, 64, 65]));
    match script.below(8) {
        0 => {
            let bytes = script.ask(cc::GET_RANDOM, &[], random, Same::Command)?;
            script.agree(&bytes[..2]);
        }
        1 => {
            let data = Bytes::new().sized(&script.data(&[1, 128, 129]));
            script.ask(cc::STIR_RANDOM, &[], data, Same::All);
            script.ask(cc::READ_CLOCK, &[], Bytes::new(), Same::Command);
            script.ask(cc::STARTUP, &[], Bytes::new().u16(0), Same::All);
        }
        2 => {
            let template = script.template();
            let parameters = Bytes::new().u16(template.kind).raw(&template.parameters());
            script.ask(cc::TEST_PARMS, &[], parameters, Same::All);
            script.ask(
                cc::ECC_PARAMETERS,
                &[],
                Bytes::new().u16(template.curve as u16),
                Same::All,
            );
        }
        3 => {
            let handles = [
                0x8000_0002,
                0x8100_0009,
                0x0100_0009,
                0x0200_0005,
                0x0300_0005,
                5,
                0x4000_0002,
            ];
            let codes = [
                cc::READ_PUBLIC,
                cc::UNSEAL,
                cc::NV_READ_PUBLIC,
                cc::POLICY_RESTART,
                cc::CONTEXT_SAVE,
                cc::PCR_RESET,
            ];
            let (code, handle) = (script.pick(&codes), script.pick(&handles));
            script.ask(code, &[handle], Bytes::new(), Same::All);
            script.flush(handle);
        }
        4 => {
            let code = script.pick(&[0, 0x11e, 0x123, 0x15a, 0x1ff, 0x2000_0001]);
            script.ask(code, &[], Bytes::new(), Same::All);
        }
        _ => {
            // A session area that is damaged, or has too many sessions.
            let password = Bytes::new()
                .u32(rh::PASSWORD)
                .u16(0)
                .u8(script.mostly(1, &[0x20, 0x08, 0x02]))
                .u16(0);
            let area = password.repeat(script.pick(&[1, 1, 2, 4, 0]));
            let mut rest = Bytes::new().u32(23).u32(area.len() as u32).raw(&area).0;
            (0..8).any(|_| script.damage(&mut rest));
            let command = Bytes::new()
                .u16(0x8002)
                .u32(10 + rest.len() as u32)
                .u32(cc::PCR_RESET);
            let answer = script.client.send(&command.raw(&rest));
            script.record(cc::PCR_RESET, format!("{rest:02x?}"), answer);
        }
    }
    Some(())
}
