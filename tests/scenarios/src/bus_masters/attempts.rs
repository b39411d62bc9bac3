//! Judges what a bare-metal guest reports through its `attempts` module.

use ravelin_scenarios::{Case, Context, HYPERVISOR, Output, PROTECTED_PAGE, Result};

use crate::hypervisor::expect_code_as_built;

/// A guard, and the guest of the same name.
pub struct Guard {
    pub name: &'static str,
    /// How many forbidden things the guest tries.
    pub attempts: usize,
    /// Part of a refusal that must be logged.
    pub logs: &'static str,
    pub qemu: &'static [&'static str],
}

impl Guard {
    /// Every attempt lands with the guard off, and none with it on. Proper use works in both.
    pub fn compare_with_control(&self, case: &Case) -> Result<()> {
        self.run(case, false)?;
        let output = self.run(case, true)?;
        let memory = output.dump(0)?;
        expect_code_as_built(&output, &memory)?;
        let page = &memory[(PROTECTED_PAGE - HYPERVISOR) as usize..];
        output.check(
            page.iter().all(|&byte| byte == 0),
            "the protected page changed",
        )?;
        let refusals: usize = output.value("refusals")?.parse()?;
        output.check(refusals >= self.attempts, "refusals went uncounted")?;
        output.expect_log(self.logs)
    }

    fn run(&self, case: &Case, guarded: bool) -> Result<Output> {
        let output = case
            .run_guest(self.name, &format!("guards.{} = {guarded}", self.name))?
            .qemu(self.qemu)
            .dump(HYPERVISOR, PROTECTED_PAGE + 0x1000 - HYPERVISOR)
            .succeed()?;
        output.value("refusals")?;
        let memory = output.dump(0)?;
        let (mut attempts, mut wrong) = (0, Vec::new());
        for line in output.stdout.lines() {
            let (is_forbidden, succeeded) = match line.split(' ').collect::<Vec<_>>()[..] {
                ["write", address, mark, ..] => (true, holds(&memory, address, mark)?),
                ["forbidden", succeeded, ..] => (true, succeeded.parse()?),
                ["proper", succeeded, ..] => (false, succeeded.parse()?),
                _ => continue,
            };
            attempts += usize::from(is_forbidden);
            if succeeded == (is_forbidden && guarded) {
                wrong.push(line);
            }
        }
        output.check(
            wrong.is_empty(),
            format_args!("with the guard set to {guarded}: {wrong:#?}"),
        )?;
        output.check(
            attempts == self.attempts,
            format_args!("the guest made {attempts} attempts"),
        )?;
        Ok(output)
    }
}

/// Whether the host sees the word `mark` at `address`, both in hexadecimal.
fn holds(memory: &[u8], address: &str, mark: &str) -> Result<bool> {
    let offset = usize::from_str_radix(address, 16)?.wrapping_sub(HYPERVISOR as usize);
    let rest = memory
        .get(offset..)
        .context("the address is not protected")?;
    Ok(rest.starts_with(&u32::from_str_radix(mark, 16)?.to_le_bytes()))
}
