//! Walks a function, and replaces each instruction that needs it.

use std::collections::HashSet;

use ravelin_kage_abi::trap;

use crate::flow::{Flow, is_direct};
use crate::frames::{Frame, SHADOW_POP};
use crate::instruction::{Instruction, immediate};
use crate::jumps::is_setjmp;
use crate::mnemonics::{Class, Condition};
use crate::registers::{LR, PC, Register, SHADOW, SP, Set};
use crate::source::{Function, Item};
use crate::{Error, Problem};

/// The state of one pass over a function.
pub struct Rewriter<'a> {
    pub function: &'a Function,
    pub flow: &'a Flow,
    /// Items whose short-range form no longer reaches.
    pub far: &'a HashSet<usize>,
    pub frame: Frame,
    /// Makes this function's labels differ from the other functions'.
    pub serial: usize,
    /// Whether the code may keep its privileges.
    pub trusted: bool,
    pub calls_setjmp: bool,
    /// The new items, each with the position of the one that it replaces.
    pub output: Vec<(usize, Item)>,
    /// The position of the item being rewritten.
    pub index: usize,
    /// Applies to every instruction that is emitted.
    pub condition: Option<Condition>,
    /// A dead register that still holds a base register plus an offset.
    pub window: Option<(Register, Register, i32)>,
    /// A later item whose work is already done.
    pub absorbed: Option<usize>,
    /// Whether a conditional epilogue has left the return address for its tail call to pop.
    pub pop_is_due: bool,
}

/// Appends one instruction, written as assembly.
macro_rules! emit {
    ($rewriter:expr, $($text:tt)*) => { $rewriter.assemble(&format!($($text)*)) };
}
pub(crate) use emit;

impl Rewriter<'_> {
    pub fn run(mut self) -> Result<Vec<(usize, Item)>, Error> {
        for (index, item) in self.function.items.iter().enumerate() {
            self.index = index;
            match item {
                _ if self.absorbed == Some(index) => {}
                Item::Code(code) => {
                    self.condition = code.condition;
                    self.instruction(code)
                        .map_err(|problem| self.function.error(code, problem))?;
                    self.condition = None;
                    let written = code.effects().1;
                    self.window
                        .take_if(|(held, base, _)| written.has(*held) || written.has(*base));
                    self.window.take_if(|_| code.is_call());
                }
                Item::Switch(register, targets) => self.switch(*register, targets),
                Item::Other(text) => self.push(Item::Other(
                    self.frame.describe(text).unwrap_or_else(|| text.clone()),
                )),
                _ => self.push(item.clone()),
            }
            if self.flow.targets.contains(&index) {
                self.window = None;
            }
            if self.flow.dead_ends.contains(&index) {
                emit!(self, "udf #{}", trap::UNREACHABLE);
            }
        }
        Ok(self.output)
    }

    fn instruction(&mut self, code: &Instruction) -> Result<(), Problem> {
        let (reads, writes) = code.effects();
        if code.all_named().has(SHADOW) {
            return Err(Problem::ReservedRegister);
        }
        if code.leaves() && std::mem::take(&mut self.pop_is_due) {
            let (mut always, mut result) = (code.clone(), Ok(()));
            always.condition = None;
            self.branching(|this| {
                this.assemble(SHADOW_POP);
                result = this.instruction(&always);
            });
            return result;
        }
        let far = self.far.contains(&self.index);
        match code.class {
            _ if code.saves_return_address() => self.prologue(code)?,
            _ if code.restores_return_address() && self.calls_setjmp => {
                self.releasing_epilogue(code)?
            }
            _ if is_setjmp(code) => self.assemble("bl kage_frame_setjmp"),
            _ if code.restores_return_address() => self.epilogue(code)?,
            _ if reads.has(PC) => return Err(Problem::ComputedJump),
            _ if self.trusted && needs_privilege(code) => self.keep(code),
            Class::Store | Class::StoreMultiple => self.store(code)?,
            Class::StoreExclusive => self.exclusive_store(code)?,
            Class::IndirectBranch if code.register(0) == Some(LR) => self.keep(code),
            Class::IndirectCall | Class::IndirectBranch => self.indirect(code)?,
            Class::Privileged if code.operand(0).to_lowercase().starts_with("apsr") => {
                self.keep(code)
            }
            Class::Privileged => return Err(Problem::Privileged),
            Class::CompareBranch if far => self.far_compare_branch(code),
            _ if writes.has(PC) => return Err(Problem::ComputedJump),
            _ if writes.has(SP) && !moves_stack_by_constant(code) => self.set_stack(code)?,
            _ if self.is_alloca(code) => self.set_stack(code)?,
            _ => match code.literal() {
                Some(literal) if far || literal.starts_with('=') => {
                    self.far_literal(code, literal)?
                }
                _ if is_direct(code) && code.last_operand() == "." => {
                    let here = self.new_label();
                    self.push(Item::Label(here.clone()));
                    emit!(self, "b {here}");
                }
                _ => self.keep(code),
            },
        }
        Ok(())
    }

    /// Whether `code` is an `alloca` of a constant size, which a loop can repeat without limit. It
    /// lowers `sp` after the frame pointer is set, in a function that restores `sp` from that.
    fn is_alloca(&self, code: &Instruction) -> bool {
        const FRAME_POINTER: Register = Register(7);
        let copies = |items: &[Item], to, from| {
            items.iter().any(|item| {
                matches!(item, Item::Code(code) if matches!(code.name, "mov" | "add")
                    && (code.register(0), code.register(1)) == (Some(to), Some(from)))
            })
        };
        stack_step(code).is_some_and(|step| step < 0)
            && copies(&self.function.items[..self.index], FRAME_POINTER, SP)
            && copies(&self.function.items, SP, FRAME_POINTER)
    }

    pub fn push(&mut self, item: Item) {
        self.output.push((self.index, item));
    }

    pub fn keep(&mut self, code: &Instruction) {
        self.push(Item::Code(code.clone()));
    }

    pub fn assemble(&mut self, text: &str) {
        let mut code = Instruction::parse(text).expect("the hardener knows its own instructions");
        code.condition = code.condition.or(self.condition);
        let written = code.effects().1;
        self.window
            .take_if(|(held, base, _)| written.has(*held) || written.has(*base));
        self.push(Item::Code(code));
    }

    pub fn new_label(&self) -> String {
        format!(".Lkage{}_{}", self.serial, self.output.len())
    }

    pub fn live_after(&self) -> Set {
        self.flow.live_after[self.index]
    }

    /// The registers that are free throughout `code`.
    pub fn free(&self, code: &Instruction) -> Set {
        Set::GENERAL - self.live_after() - code.all_named()
    }

    /// Whether a flag-setting form, which is often shorter, may be used.
    pub fn may_set_flags(&self) -> bool {
        self.condition.is_none() && !self.live_after().has(Set::FLAGS)
    }

    /// Emits `to = from + amount`.
    pub fn add(&mut self, to: Register, from: Register, amount: i32) {
        if to == from && amount == 0 {
            return;
        }
        let name = if amount < 0 { "sub" } else { "add" };
        let size = amount.abs();
        let short = to.is_low() && from.is_low() && size < if to == from { 256 } else { 8 };
        let flags = if short && self.may_set_flags() {
            "s"
        } else {
            ""
        };
        // The assembler does not always find the twelve-bit form by itself.
        let is_scaled = from == SP && size % 4 == 0 && size < 1024;
        let wide = if (256..4096).contains(&size) && !is_scaled {
            "w"
        } else {
            ""
        };
        emit!(self, "{name}{flags}{wide} {to}, {from}, #{size}");
    }

    /// Runs `body` with `count` scratch registers, and tells it how far `sp` moved to spill them.
    pub fn with_scratch(
        &mut self,
        code: &Instruction,
        count: usize,
        body: impl FnOnce(&mut Self, &[Register], i32),
    ) {
        let mut scratch: Vec<_> = self.free(code).iter().take(count).collect();
        let busy = Set::GENERAL - self.free(code) - code.all_named() - LR;
        let spilled: Vec<_> = busy.iter().take(count - scratch.len()).collect();
        let room = 4 * spilled.len() as i32;
        self.add(SP, SP, -room);
        for (slot, register) in spilled.iter().enumerate() {
            emit!(self, "strt {register}, [sp, #{}]", 4 * slot);
        }
        scratch.extend(&spilled);
        body(self, &scratch, room);
        for register in spilled {
            emit!(self, "pop {{{register}}}");
        }
    }

    /// Runs `body`, which may branch or set flags, only if the current condition holds.
    pub fn branching(&mut self, body: impl FnOnce(&mut Self)) {
        let Some(condition) = self.condition.take() else {
            return body(self);
        };
        let skip = self.new_label();
        emit!(self, "b{} {skip}", condition.inverse().name());
        body(self);
        self.push(Item::Label(skip));
        self.window = None;
    }

    /// Traps with `code` unless `condition` holds.
    pub fn trap_unless(&mut self, condition: &str, code: u8) {
        let passed = self.new_label();
        emit!(self, "b{condition} {passed}");
        emit!(self, "udf #{code}");
        self.push(Item::Label(passed));
    }
}

/// A store through `sp` does not, and without it cannot overflow into another stack.
fn needs_privilege(code: &Instruction) -> bool {
    match code.class {
        Class::Store | Class::StoreMultiple | Class::StoreExclusive => {
            code.address().is_none_or(|address| address.base != SP)
        }
        class => class == Class::Privileged,
    }
}

/// The kernel checks larger steps. With a frame's smaller ones, this stays within the 12 KiB that
/// the scanner lets a function move `sp` unchecked.
const LARGEST_STACK_STEP: u32 = 8 << 10;

/// How far `add sp, #n` or `sub sp, #n` moves the stack.
pub fn stack_step(code: &Instruction) -> Option<i32> {
    let amount = immediate(code.last_operand()).filter(|amount| {
        code.all_named() == SP.into() && amount.unsigned_abs() <= LARGEST_STACK_STEP
    })?;
    match code.name {
        "add" | "addw" => Some(amount),
        "sub" | "subw" => Some(-amount),
        _ => None,
    }
}

fn moves_stack_by_constant(code: &Instruction) -> bool {
    match code.class {
        Class::Load | Class::LoadMultiple => !code.transferred().has(SP),
        _ => stack_step(code).is_some(),
    }
}
