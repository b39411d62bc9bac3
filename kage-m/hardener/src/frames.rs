//! Prologues and epilogues: the return address goes to the shadow stack.
//!
//! Its slot in the ordinary frame stays, unused, so that every offset still holds.

use crate::instruction::Instruction;
use crate::mnemonics::Class;
use crate::registers::{LR, PC, Register, SP, Set};
use crate::rewrite::{Rewriter, emit, stack_step};
use crate::source::Item;
use crate::stores::REACH;
use crate::{LABEL, Problem, trap};

pub const SHADOW_PUSH: &str = "str lr, [r9, #-4]!";
/// How the names of shared epilogues start.
pub const SHARED_RETURN: &str = "__kage_return_";
pub const SHADOW_POP: &str = "ldr lr, [r9], #4";
pub const SHADOW_RETURN: &str = "ldr pc, [r9], #4";

/// A piece of code that functions built for size share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Helper {
    /// Makes room for these registers and the return address, and stores the registers.
    Save(Set),
    /// Checks the address in this register, and jumps to it.
    Call(Register),
    /// Pops these registers and the unused slot, and returns.
    Return(Set),
}

impl Helper {
    pub fn name(self) -> String {
        match self {
            Self::Save(stored) => format!("__kage_save_{:x}", stored.0),
            Self::Call(target) => format!("__kage_call_{target}"),
            Self::Return(popped) => format!("{SHARED_RETURN}{:x}", popped.0),
        }
    }

    pub fn definition(self) -> String {
        let body: Vec<_> = match self {
            Self::Call(target) => vec![
                format!("ldr ip, [{target}, #-5]"),
                format!("cmp ip, #{LABEL}"),
                "beq 1f".into(),
                format!("udf #{}", trap::INDIRECT_BRANCH + target.0),
                format!("1: bx {target}"),
            ],
            Self::Save(stored) => {
                let room = format!("sub sp, #{}", 4 * stored.count() + 4);
                let stores = stores(stored, stored, 0);
                [room]
                    .into_iter()
                    .chain(stores)
                    .chain(["bx lr".into()])
                    .collect()
            }
            Self::Return(popped) => vec![format!("pop {}", popped | LR), SHADOW_RETURN.into()],
        };
        subroutine(&self.name(), &body)
    }
}

/// A subroutine that many files may define, and of which the linker keeps one copy.
pub fn subroutine(name: &str, body: &[String]) -> String {
    format!(
        ".section .text.{name},\"axG\",%progbits,{name},comdat\n.p2align 1\n.weak {name}\n\
         .syntax unified\n.thumb\n.type {name}, %function\n{name}:\n\t{}\n.size {name}, .-{name}\n",
        body.join("\n\t")
    )
}

fn stores(pushed: Set, stored: Set, above: i32) -> impl Iterator<Item = String> {
    let slots = (pushed.iter().zip(0..)).filter(move |(register, _)| stored.has(*register));
    slots.map(move |(register, slot)| format!("strt {register}, [sp, #{}]", above + 4 * slot))
}

impl Rewriter<'_> {
    /// The registers beside the return address, if the instruction amounts to a push or pop.
    fn frame_registers(code: &Instruction) -> Result<Set, Problem> {
        let address = code.address().ok_or(Problem::UnknownOperands)?;
        let plain = (address.after - address.before) == 4 * code.transferred().count()
            && (code.operands.len() < 3 || code.register(0) != Some(LR) || code.name == "ldr");
        plain
            .then(|| code.transferred() - LR - PC)
            .ok_or(Problem::UnknownOperands)
    }

    /// GCC pushes and pops argument registers with `lr` only to move `sp`.
    fn without_padding(&self, registers: Set) -> Set {
        registers
            - if self.function.by_gcc {
                Set::ARGUMENTS
            } else {
                Set::EMPTY
            }
    }

    /// Whether a shared copy is to be called here.
    pub fn share(&mut self, helper: Helper) -> bool {
        self.helpers
            .as_mut()
            .map(|used| used.insert(helper))
            .is_some()
    }

    pub fn prologue(&mut self, code: &Instruction) -> Result<(), Problem> {
        let pushed = Self::frame_registers(code)?;
        let stored = self.without_padding(pushed);
        self.assemble(SHADOW_PUSH);
        let helper = Helper::Save(stored);
        let may_call = self.condition.is_none() && !self.live_after().has(LR);
        if stored.count() > 0 && may_call && self.share(helper) {
            emit!(self, "bl {}", helper.name());
            let padding = 4 * (pushed - stored).count();
            let locals = self.absorb_locals(REACH);
            self.add(SP, SP, -padding - locals);
            return Ok(());
        }
        let size = 4 * pushed.count() + 4;
        let locals = self.absorb_locals(REACH - size);
        self.add(SP, SP, -size - locals);
        stores(pushed, stored, locals).for_each(|store| self.assemble(&store));
        Ok(())
    }

    /// Takes over a later `sub sp` of at most `limit` bytes, if nothing before it depends on `sp`.
    fn absorb_locals(&mut self, limit: i32) -> i32 {
        for (index, item) in self.function.items.iter().enumerate().skip(self.index + 1) {
            match item {
                Item::Code(code) if code.effects().0.has(SP) => {
                    let plain = code.condition.or(self.condition).is_none() && !code.sets_flags;
                    let step = stack_step(code).filter(|step| plain && (-limit..0).contains(step));
                    self.absorbed = step.map(|_| index);
                    return -step.unwrap_or(0);
                }
                Item::Code(code) if code.leaves() || code.is_call() => break,
                Item::Code(code) if code.class == Class::CompareBranch => break,
                Item::Code(code) if code.effects().1.has(SP) => break,
                Item::Switch(..) => break,
                _ if self.flow.targets.contains(&index) => break,
                _ => {}
            }
        }
        0
    }

    pub fn epilogue(&mut self, code: &Instruction) -> Result<(), Problem> {
        let popped = Self::frame_registers(code)?;
        let returns = code.transferred().has(PC);
        if self.without_padding(popped) == Set::EMPTY {
            self.add(SP, SP, 4 * popped.count() + 4);
        } else if returns && self.share(Helper::Return(popped)) {
            emit!(self, "b {}", Helper::Return(popped).name());
            return Ok(());
        } else {
            emit!(self, "pop {}", popped | LR);
        }
        match (returns, self.condition) {
            (true, _) => self.assemble(SHADOW_RETURN),
            (false, None) => self.assemble(SHADOW_POP),
            // The scanner does not relate conditions, so the pop waits for the tail call.
            (false, Some(_)) => self.pop_is_due = true,
        }
        Ok(())
    }
}
