//! Episodes on NV indices.

use super::*;

pub const INDICES: [u32; 3] = [0x0100_0001, 0x0150_0002, 0x01c0_0003];
/// The bit that the two types of PIN have.
const PIN: u32 = 1 << 7;
const PLATFORM_CREATE: u32 = 1 << 30;

impl Script<'_> {
    pub(super) fn define(
        &mut self,
        by: u32,
        index: u32,
        (hash, policy): (Hash, &[u8]),
        flags: u32,
        size: u16,
    ) -> Option<()> {
        let public = Bytes::new()
            .u32(index)
            .u16(hash as u16)
            .u32(flags)
            .sized(policy)
            .u16(size);
        let password = self.new_password();
        let parameters = Bytes::new().sized(&password).sized(&public);
        let answer = self.call(cc::NV_DEFINE_SPACE, &[by], parameters, Same::Answer);
        self.steps.last_mut()?.request += &format!(", after defining {:02x?}", public.0);
        answer?;
        self.passwords.insert(index, password);
        self.pins.retain(|&pin| pin != index);
        self.pins.extend((flags & PIN != 0).then_some(index));
        Some(())
    }

    fn define_any(&mut self, index: u32) {
        let (by, hash) = (
            self.pick(&[rh::OWNER, rh::OWNER, rh::PLATFORM]),
            self.hash(),
        );
        let kind = self.pick(&[0, 0, 0, 1, 1, 2, 4, 8, 9]);
        let size = match kind {
            0 => self.pick(&[8, 40, 1500]),
            4 => hash.size() as u16,
            _ => 8,
        };
        // Everyone may read and write it, but for what is changed below.
        let usual = if kind >= 8 { 0x020f_000b } else { 0x000f_000f };
        let mut flags = usual | self.mostly(kind, &[kind, 3]) << 4;
        flags |= self.some_of(&[1 << 12, 1 << 13, 1 << 14, 1 << 15, 1 << 25, 1 << 31], 4);
        flags ^= self.some_of(&[1, 2, 4, 1 << 16, 1 << 17, 1 << 18, 1 << 27], 12);
        flags ^= self.some_of(&[1 << 8, 1 << 11, 1 << 29, PLATFORM_CREATE], 48);
        flags ^= if by == rh::PLATFORM {
            PLATFORM_CREATE
        } else {
            0
        };
        let size = self.mostly(size, &[size, 0, 9, 2049]);
        self.define(by, index, (hash, &[]), flags, size);
    }
}

pub fn episode(script: &mut Script) -> Option<()> {
    let index = script.pick(&INDICES);
    script.define_any(index);
    for _ in 0..4 + script.below(8) {
        let by = script.pick(&[index, index, rh::OWNER, rh::OWNER, rh::PLATFORM, INDICES[0]]);
        let offset = script.mostly(0, &[1, 8, 41, 1400]);
        let data = Bytes::new().sized(&script.data(&[8, 8, 40, 0, 1024]));
        let size = script.mostly(8, &[0, 40, 1024, 1025]);
        let (code, parameters) = match script.below(16) {
            // What a first write leaves out of a PIN is undefined.
            0..=2 if data.len() == 2 && script.pins.contains(&index) => continue,
            0..=2 => (cc::NV_WRITE, data.u16(offset)),
            // As a PIN index sees it, a count of none and a limit of two.
            3 => (cc::NV_WRITE, Bytes::new().u16(8).u32(0).u32(2).u16(0)),
            4..=7 => (cc::NV_READ, Bytes::new().u16(size).u16(offset)),
            8 | 9 => (cc::NV_INCREMENT, Bytes::new()),
            10 => (cc::NV_SET_BITS, Bytes::new().raw(&script.data(&[8]))),
            11 => (cc::NV_EXTEND, data),
            12 => (
                script.pick(&[cc::NV_WRITE_LOCK, cc::NV_READ_LOCK]),
                Bytes::new(),
            ),
            13 => {
                let parameters = Bytes::new()
                    .sized(b"nonce")
                    .u16(alg::NULL)
                    .u16(size)
                    .u16(offset);
                let handles = (&[rh::NULL, by, index][..], 2);
                if let Some(answer) =
                    script.plainly(cc::NV_CERTIFY, handles, parameters, Same::Command)
                {
                    script.agree_on_statement(&answer, true);
                }
                continue;
            }
            14 if script.one_in(4) => {
                script.call(cc::NV_GLOBAL_WRITE_LOCK, &[by], Bytes::new(), Same::All);
                continue;
            }
            _ => {
                script.ask(cc::NV_READ_PUBLIC, &[index], Bytes::new(), Same::All);
                continue;
            }
        };
        script.call(code, &[by, index], parameters, Same::All);
    }
    if !script.one_in(3) {
        let by = script.pick(&[rh::PLATFORM, rh::OWNER]);
        script.call(cc::NV_UNDEFINE_SPACE, &[by, index], Bytes::new(), Same::All);
    }
    Some(())
}
