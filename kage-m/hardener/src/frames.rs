//! Prologues and epilogues: the return address goes to the shadow stack.
//!
//! In a compiler's own frames the callee-saved registers go with it, in the same one instruction.
//! Their slots in the ordinary frame stay, unused, so that every offset still holds.

use crate::Problem;
use crate::instruction::Instruction;
use crate::layout::is_debug_label;
use crate::mnemonics::Class;
use crate::registers::{LR, PC, Register, SP, Set};
use crate::rewrite::{Rewriter, emit, stack_step};
use crate::source::{Function, Item};
use crate::stores::REACH;

pub const SHADOW_PUSH: &str = "str lr, [r9, #-4]!";
pub const SHADOW_POP: &str = "ldr lr, [r9], #4";
pub const SHADOW_RETURN: &str = "ldr pc, [r9], #4";

/// The largest constant of `addw` and `subw`.
const LARGEST_STEP: i32 = 4095;

/// How one function's frame is hardened.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    /// The registers that go to the shadow stack with the return address.
    shadowed: Set,
    /// The registers that are pushed and popped only to move `sp`.
    padding: Set,
    /// Whether the function has no other use for the stack, so that `sp` need not move at all.
    is_unused: bool,
}

/// The registers beside the return address, if the instruction amounts to a push or pop.
fn frame_registers(code: &Instruction) -> Option<Set> {
    let address = code.address()?;
    let in_order = !matches!(code.name, "ldrd" | "strd") || code.register(1) == Some(LR);
    let plain = in_order && address.after - address.before == 4 * code.transferred().count();
    plain.then(|| code.transferred() - LR - PC)
}

impl Frame {
    pub fn of(function: &Function) -> Self {
        let code = function.items.iter().filter_map(|item| match item {
            Item::Code(code) => Some(code),
            _ => None,
        });
        let (edges, body): (Vec<_>, Vec<_>) =
            code.partition(|code| code.saves_return_address() || code.restores_return_address());
        let lists: Vec<_> = edges.iter().map(|code| frame_registers(code)).collect();
        let Some(&Some(first)) = lists.first() else {
            return Self::default();
        };
        let padding = if function.by_gcc {
            Set::ARGUMENTS
        } else {
            Set::EMPTY
        };
        // Assembly by hand may read its saved registers, and LLVM's lists differ when it uses their
        // slots for locals. It marks its own prologues with `.save`.
        let by_llvm = (function.items.iter())
            .any(|item| matches!(item, Item::Other(text) if text.starts_with(".save")));
        let saved = first - padding;
        let is_regular = (function.by_gcc || by_llvm)
            && saved - Set::CALLEE_SAVED == Set::EMPTY
            && lists
                .iter()
                .all(|list| list.map(|list| list - padding) == Some(saved))
            && edges
                .iter()
                .all(|code| code.condition.is_none() || code.leaves());
        Self {
            shadowed: if is_regular { saved } else { Set::EMPTY },
            padding,
            is_unused: is_regular
                && lists.iter().all(|list| *list == Some(first))
                && first.count() % 2 == 1
                && body
                    .iter()
                    .all(|code| !code.effects().0.has(SP) && !code.effects().1.has(SP)),
        }
    }

    /// Keeps debuggers' backtraces working, by rewriting a `.cfi` directive that would be wrong.
    pub fn describe(self, directive: &str) -> Option<String> {
        let mut words = directive
            .split([' ', '\t', ','])
            .filter(|word| !word.is_empty());
        let (name, operand) = (words.next()?, words.next()?);
        if self.is_unused && name == ".cfi_def_cfa_offset" {
            return Some(String::new());
        }
        let register = operand
            .parse()
            .ok()
            .map(Register)
            .or(Register::parse(operand))?;
        let offset = 4
            * (self.shadowed | LR)
                .iter()
                .position(|each| each == register)?;
        // DW_CFA_expression and DW_CFA_val_expression, each with DW_OP_breg9.
        let saved = format!(".cfi_escape 0x10, {}, 2, 0x79, {offset}", register.0);
        match name {
            ".cfi_offset" if register == LR => {
                Some(format!("{saved}, 0x16, 9, 2, 0x79, {}", offset + 4))
            }
            ".cfi_offset" => Some(saved),
            ".cfi_restore" if register == LR => Some(".cfi_restore 14; .cfi_restore 9".into()),
            _ => None,
        }
    }
}

impl Rewriter<'_> {
    pub fn prologue(&mut self, code: &Instruction) -> Result<(), Problem> {
        let pushed = frame_registers(code).filter(|_| code.condition.is_none());
        let (pushed, frame) = (pushed.ok_or(Problem::UnknownOperands)?, self.frame);
        match frame.shadowed {
            Set::EMPTY => self.assemble(SHADOW_PUSH),
            shadowed => emit!(self, "stmdb r9!, {}", shadowed | LR),
        }
        if frame.is_unused {
            return Ok(());
        }
        let (size, stored) = (
            4 * pushed.count() + 4,
            pushed - frame.padding - frame.shadowed,
        );
        let locals = self.absorb_locals(
            if stored == Set::EMPTY {
                LARGEST_STEP
            } else {
                REACH
            } - size,
        );
        self.add(SP, SP, -size - locals);
        for (register, slot) in pushed
            .iter()
            .zip(0..)
            .filter(|(register, _)| stored.has(*register))
        {
            emit!(self, "strt {register}, [sp, #{}]", locals + 4 * slot);
        }
        Ok(())
    }

    /// Takes over a later `sub sp` of at most `limit` bytes, if nothing before it depends on `sp`.
    fn absorb_locals(&mut self, limit: i32) -> i32 {
        for (index, item) in self.function.items.iter().enumerate().skip(self.index + 1) {
            match item {
                Item::Code(code) if code.effects().0.has(SP) => {
                    let plain = code.condition.is_none() && !code.sets_flags;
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

    /// Takes back an `add sp` of at most `limit` bytes that was the last instruction emitted.
    fn retract_locals(&mut self, limit: i32) -> i32 {
        let is_transparent = |item: &Item| {
            matches!(item, Item::Other(_))
                || matches!(item, Item::Label(name) if is_debug_label(name))
        };
        let Some((_, last)) = self
            .output
            .iter_mut()
            .rev()
            .find(|(_, item)| !is_transparent(item))
        else {
            return 0;
        };
        let step = match last {
            Item::Code(code) if code.condition == self.condition && !code.sets_flags => {
                stack_step(code)
            }
            _ => None,
        };
        let step = step.filter(|step| (1..=limit).contains(step));
        step.inspect(|_| *last = Item::Other(String::new()))
            .unwrap_or(0)
    }

    pub fn epilogue(&mut self, code: &Instruction) -> Result<(), Problem> {
        let (popped, frame) = (
            frame_registers(code).ok_or(Problem::UnknownOperands)?,
            self.frame,
        );
        let returns = code.transferred().has(PC);
        if popped - frame.padding - frame.shadowed != Set::EMPTY {
            emit!(self, "pop {}", popped | LR);
        } else if !frame.is_unused {
            let size = 4 * popped.count() + 4;
            let locals = self.retract_locals(LARGEST_STEP - size);
            self.add(SP, SP, size + locals);
        }
        match (frame.shadowed, returns, self.condition) {
            (Set::EMPTY, true, _) => self.assemble(SHADOW_RETURN),
            (Set::EMPTY, false, None) => self.assemble(SHADOW_POP),
            // The scanner does not relate conditions, so the pop waits for the tail call.
            (Set::EMPTY, false, Some(_)) => self.pop_is_due = true,
            (shadowed, ..) => emit!(
                self,
                "ldmia r9!, {}",
                shadowed | if returns { PC } else { LR }
            ),
        }
        Ok(())
    }
}
