//! Checks on indirect branches and on `sp`, and long forms of what no longer reaches.

use ravelin_kage_abi::{LABEL, LABEL_OFFSET, trap};

use crate::Problem;
use crate::frames::{SHADOW_PUSH, SHADOW_RETURN};
use crate::instruction::Instruction;
use crate::mnemonics::Class;
use crate::registers::{IP, LR, Register, SP};
use crate::rewrite::{Rewriter, emit};
use crate::source::Item;

impl Rewriter<'_> {
    /// Lets an indirect call or tail call go only to an address that follows a label.
    pub fn indirect(&mut self, code: &Instruction) -> Result<(), Problem> {
        let target = code.register(0).ok_or(Problem::UnknownOperands)?;
        let is_call = code.class == Class::IndirectCall;
        // A tail call through `ip` has no register to spare, so it becomes a call and a return.
        let as_call = !is_call && target == IP;
        let scratch = if (is_call || as_call) && target != LR {
            LR
        } else {
            IP
        };
        self.branching(|this| {
            if as_call {
                this.assemble(SHADOW_PUSH);
            }
            emit!(this, "ldr {scratch}, [{target}, #-{LABEL_OFFSET}]");
            emit!(this, "cmp {scratch}, #{LABEL}");
            this.trap_unless("eq", trap::INDIRECT_BRANCH + target.0);
            emit!(
                this,
                "{} {target}",
                if is_call || as_call { "blx" } else { "bx" }
            );
            if as_call {
                this.assemble(SHADOW_RETURN);
            }
        });
        Ok(())
    }

    /// Has the kernel check a new stack pointer before it is set: interrupts push with privilege.
    pub fn set_stack(&mut self, code: &Instruction) -> Result<(), Problem> {
        let moved = code
            .register(1)
            .filter(|_| code.name == "mov" && code.operands.len() == 2);
        let dying = (self.free(code) | code.all_named()) - self.live_after() - SP;
        let value = moved.or(dying.iter().next());
        if value.is_none() && code.name == "sub" && code.all_named().count() == 2 {
            return self.allocate_without_scratch(code);
        }
        let value = value
            .filter(|_| code.register(0) == Some(SP))
            .ok_or(Problem::StackPointer)?;
        self.branching(|this| {
            if moved.is_none() {
                let mut compute = code.operands.clone();
                if code.class == Class::Binary && compute.len() == 2 {
                    compute.insert(1, SP.to_string());
                }
                compute[0] = value.to_string();
                let flags = if code.sets_flags { "s" } else { "" };
                emit!(this, "{}{flags} {}", code.name, compute.join(", "));
            }
            emit!(this, "svc #{}", value.0);
            emit!(this, "mov sp, {value}");
        });
        Ok(())
    }

    /// `sub sp, sp, size`, by way of a register that is spilled and then found again from `size`.
    fn allocate_without_scratch(&mut self, code: &Instruction) -> Result<(), Problem> {
        let size =
            Register::parse(code.last_operand()).filter(|size| *size != SP && !code.sets_flags);
        let size = size.ok_or(Problem::StackPointer)?;
        let spilled = Register(u8::from(size.0 == 0));
        self.branching(|this| {
            emit!(this, "sub sp, #4");
            emit!(this, "strt {spilled}, [sp]");
            emit!(this, "sub {spilled}, sp, {size}");
            emit!(this, "svc #{}", spilled.0);
            emit!(this, "mov sp, {spilled}");
            emit!(this, "ldr {spilled}, [sp, {size}]");
            emit!(this, "add sp, #4");
        });
        Ok(())
    }

    /// Tables branch only forwards, so each backward case goes through a jump after the table.
    pub fn switch(&mut self, index: Register, targets: &[String]) {
        let wide = self.far.contains(&self.index);
        let table = self.new_label();
        match wide {
            true => emit!(self, "tbh [pc, {index}, lsl #1]"),
            false => emit!(self, "tbb [pc, {index}]"),
        }
        self.push(Item::Label(table.clone()));
        let labels = self.function.labels();
        let mut jumps: Vec<(String, &String)> = Vec::new();
        for target in targets {
            let mut entry = target.clone();
            if let Some((known, _)) = jumps.iter().find(|(_, other)| *other == target) {
                entry = known.clone();
            } else if labels
                .get(target.as_str())
                .is_none_or(|at| *at < self.index)
            {
                entry = self.new_label();
                jumps.push((entry.clone(), target));
            }
            let (directive, size) = if wide { (".2byte", 2) } else { (".byte", 1) };
            self.push(Item::Data(format!("{directive} ({entry}-{table})/2"), size));
        }
        self.push(Item::Align(".p2align 1".into(), 2));
        for (entry, target) in jumps {
            self.push(Item::Label(entry));
            emit!(self, "b {target}");
        }
    }

    pub fn far_compare_branch(&mut self, code: &Instruction) {
        let (register, target) = (code.operand(0), code.operand(1));
        let if_zero = code.name == "cbz";
        if self.may_set_flags() {
            emit!(self, "cmp {register}, #0");
            emit!(self, "{} {target}", if if_zero { "beq" } else { "bne" });
        } else {
            let skip = self.new_label();
            emit!(
                self,
                "{} {register}, {skip}",
                if if_zero { "cbnz" } else { "cbz" }
            );
            emit!(self, "b {target}");
            self.push(Item::Label(skip));
        }
    }

    /// Reaches a constant by its absolute address.
    pub fn far_literal(&mut self, code: &Instruction, literal: &str) -> Result<(), Problem> {
        let load = |this: &mut Self, pointer: Register| {
            let value = literal.trim_start_matches('=');
            emit!(this, "movw {pointer}, #:lower16:{value}");
            emit!(this, "movt {pointer}, #:upper16:{value}");
            if code.name != "adr" && value == literal {
                let registers = code.operands[..code.operands.len() - 1].join(", ");
                emit!(this, "{} {registers}, [{pointer}]", code.name);
            }
        };
        match code.register(0) {
            Some(destination) => load(self, destination),
            None if literal.starts_with('=') => return Err(Problem::UnknownOperands),
            None => self.with_scratch(code, 1, |this, scratch, _| load(this, scratch[0])),
        }
        Ok(())
    }
}
