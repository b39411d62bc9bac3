//! The instruction that enters the kernel.

use crate::Error;
use crate::abi::Call;

/// Makes any call, with r0 to r5 as given, and returns r0 to r4.
///
/// # Safety
/// The kernel may write to the buffer that the registers describe, and some calls change the
/// caller's mappings or its flow of control.
#[inline(always)]
pub unsafe fn enter_kernel(registers: [u32; 6]) -> [u32; 5] {
    let mut results = [Error::UnknownCall.code() as u32, 0, 0, 0, 0];
    #[cfg(all(target_arch = "arm", target_os = "none"))]
    // SAFETY: the kernel keeps every register not listed, and the caller answers for memory.
    unsafe {
        // Only a task runs in user mode, whose number ends in four zero bits.
        core::arch::asm!(
            ".arch_extension sec",
            "mrs r12, cpsr",
            "tst r12, #0xf",
            "svceq #0",
            "smcne #0",
            inout("r0") registers[0] => results[0],
            inout("r1") registers[1] => results[1],
            inout("r2") registers[2] => results[2],
            inout("r3") registers[3] => results[3],
            inout("r4") registers[4] => results[4],
            in("r5") registers[5],
            out("r12") _,
        );
    }
    #[cfg(not(all(target_arch = "arm", target_os = "none")))]
    let _ = (registers, &mut results);
    results
}

/// One call's arguments.
#[derive(Default)]
pub(crate) struct Arguments<'a> {
    pub second: u32,
    /// Only for calls with no `buffer`, which shares its register.
    pub third: u32,
    pub bytes: &'a [u8],
    pub buffer: Option<&'a mut [u8]>,
}

impl Arguments<'_> {
    pub fn numbers(second: u32, third: u32) -> Self {
        Self {
            second,
            third,
            ..Self::default()
        }
    }

    /// Returns r1 to r4.
    #[inline(always)]
    pub fn call(self, call: Call, first: u32) -> Result<[u32; 4], Error> {
        let half = |length: usize| length.min(u16::MAX.into()) as u32;
        let (third, room) = match self.buffer {
            Some(buffer) => (buffer.as_mut_ptr() as u32, half(buffer.len())),
            None => (self.third, 0),
        };
        let (bytes, lengths) = (
            self.bytes.as_ptr() as u32,
            half(self.bytes.len()) | room << 16,
        );
        let registers = [call.register(), first, self.second, bytes, lengths, third];
        // SAFETY: the buffer is borrowed mutably. Mappings are reached only through raw pointers,
        // and the methods that divert control are unsafe themselves.
        match unsafe { enter_kernel(registers) } {
            [0, results @ ..] => Ok(results),
            [code, ..] => Err(Error::from_code(code as i32).unwrap_or(Error::UnknownCall)),
        }
    }
}
