//! Turns every store into `strt`, which takes only a base and an offset from 0 to 255.

use crate::Problem;
use crate::instruction::{Address, Instruction, Offset, float_words};
use crate::mnemonics::Class;
use crate::registers::{Register, SP, Set};
use crate::rewrite::{Rewriter, emit};
use crate::source::Item;

pub const REACH: i32 = 255;

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Core(Register),
    Float(u8),
}

struct Store {
    name: &'static str,
    values: Vec<Value>,
}

impl Store {
    fn of(code: &Instruction) -> Option<Self> {
        let values: Vec<_> = match code.name {
            "vstr" => float_words(code.operand(0))?
                .into_iter()
                .map(Value::Float)
                .collect(),
            name if name.starts_with('v') => float_words(code.last_operand())?
                .into_iter()
                .map(Value::Float)
                .collect(),
            "strd" => vec![
                Value::Core(code.register(0)?),
                Value::Core(code.register(1)?),
            ],
            _ => code.transferred().iter().map(Value::Core).collect(),
        };
        let name = match code.name {
            "strb" | "strbt" => "strbt",
            "strh" | "strht" => "strht",
            _ => "strt",
        };
        (!values.is_empty()).then_some(Self { name, values })
    }

    /// Whether `strt` reaches all of it from `offset`.
    fn fits(&self, offset: i32) -> bool {
        offset >= 0 && offset + 4 * (self.values.len() as i32 - 1) <= REACH
    }

    /// Whether its values must pass through a general register.
    fn needs_carrier(&self) -> bool {
        (self.values.iter()).any(|value| matches!(value, Value::Float(_) | Value::Core(SP)))
    }
}

impl Rewriter<'_> {
    pub fn store(&mut self, code: &Instruction) -> Result<(), Problem> {
        let (store, address) = Store::of(code)
            .zip(code.address())
            .ok_or(Problem::UnknownOperands)?;
        let base = address.base;
        self.add(base, base, address.before);
        if store.needs_carrier() {
            self.through_scratch(code, &store, &address);
        } else {
            self.direct(code, &store, &address);
        }
        if base == SP || self.live_after().has(base) {
            self.add(base, base, address.after);
        }
        Ok(())
    }

    fn direct(&mut self, code: &Instruction, store: &Store, address: &Address) {
        let base = address.base;
        if let Offset::Immediate(offset) = address.offset {
            if store.fits(offset) {
                return self.words(store, base, offset, &[]);
            }
            let window = self
                .window
                .filter(|(_, from, start)| *from == base && store.fits(offset - start));
            if let Some((held, _, start)) = window {
                return self.words(store, held, offset - start, &[]);
            }
        }
        // A base or index that dies here is as good as a free register, and gives a shorter add.
        let dying = code.all_named() - self.live_after() - code.transferred() - SP;
        if let Some(pointer) = dying.iter().chain(self.free(code).iter()).next() {
            return self.through_pointer(code, store, address, pointer);
        }
        let movable = base != SP && !code.transferred().has(base);
        match address.offset {
            Offset::Immediate(offset) if movable => {
                self.add(base, base, offset);
                self.words(store, base, 0, &[]);
                self.add(base, base, -offset);
            }
            Offset::Shifted(index, shift) if movable && index != base => {
                self.add_shifted(base, base, index, shift);
                self.words(store, base, 0, &[]);
                emit!(self, "sub {base}, {base}, {index}, lsl #{shift}");
            }
            _ => self.through_scratch(code, store, address),
        }
    }

    fn through_pointer(
        &mut self,
        code: &Instruction,
        store: &Store,
        address: &Address,
        pointer: Register,
    ) {
        match address.offset {
            Offset::Shifted(index, shift) => {
                self.add_shifted(pointer, address.base, index, shift);
                self.words(store, pointer, 0, &[]);
            }
            Offset::Immediate(offset) => {
                let (start, lasting) = self.plan_window(code, store, address.base, offset);
                let pointer = lasting.unwrap_or(pointer);
                self.add(pointer, address.base, start);
                self.words(store, pointer, offset - start, &[]);
                if self.condition.is_none() && pointer != address.base {
                    self.window = Some((pointer, address.base, start));
                }
            }
        }
    }

    /// Picks a start offset, and a register to hold it, that also serve the stores that follow.
    fn plan_window(
        &self,
        code: &Instruction,
        store: &Store,
        base: Register,
        offset: i32,
    ) -> (i32, Option<Register>) {
        let (mut low, mut high) = (offset, offset + 4 * (store.values.len() as i32 - 1));
        let (mut free, mut chosen) = (self.free(code), None);
        for (index, item) in self.function.items.iter().enumerate().skip(self.index + 1) {
            let later = match item {
                Item::Code(later) => later,
                _ if self.flow.targets.contains(&index) => break,
                _ => continue,
            };
            if let (Class::Store, Some(address)) = (later.class, later.address())
                && let (true, Offset::Immediate(next)) = (address.base == base, address.offset)
                && !(0..=REACH).contains(&next)
                && high.max(next + 4) - low.min(next) <= REACH
            {
                (low, high) = (low.min(next), high.max(next + 4));
                chosen = free.iter().next();
            }
            let written = later.effects().1;
            free = free - written;
            if written.has(base) || free == Set::EMPTY || later.leaves() || later.is_call() {
                break;
            }
        }
        (low, chosen)
    }

    fn through_scratch(&mut self, code: &Instruction, store: &Store, address: &Address) {
        const MOST_SPILLED: i32 = 8;
        let near = matches!(address.offset, Offset::Immediate(offset)
            if store.fits(offset) && store.fits(offset + MOST_SPILLED));
        let pointers = usize::from(!near);
        let in_pairs = store.values.len() > 1 && self.free(code).count() as usize >= pointers + 2;
        let carriers = usize::from(store.needs_carrier()) << usize::from(in_pairs);
        self.with_scratch(code, pointers + carriers, |this, scratch, spilled| {
            let moved = if address.base == SP { spilled } else { 0 };
            let (base, offset) = match address.offset {
                Offset::Immediate(offset) if near => (address.base, offset + moved),
                Offset::Immediate(offset) => {
                    this.add(scratch[0], address.base, offset);
                    (scratch[0], moved)
                }
                Offset::Shifted(index, shift) => {
                    this.add_shifted(scratch[0], address.base, index, shift);
                    (scratch[0], moved)
                }
            };
            if store.values.contains(&Value::Core(SP)) {
                this.add(scratch[pointers], SP, spilled);
            }
            this.words(store, base, offset, &scratch[pointers..]);
        });
    }

    fn add_shifted(&mut self, to: Register, base: Register, index: Register, shift: i32) {
        let short = [to, base, index].iter().all(|each| each.is_low()) && self.may_set_flags();
        match shift {
            0 if to == base => emit!(self, "add {to}, {index}"),
            0 if to == index && base != SP => emit!(self, "add {to}, {base}"),
            0 if short => emit!(self, "adds {to}, {base}, {index}"),
            _ => emit!(self, "add {to}, {base}, {index}, lsl #{shift}"),
        }
    }

    fn words(&mut self, store: &Store, base: Register, offset: i32, carriers: &[Register]) {
        for (slot, value) in store.values.iter().enumerate() {
            let paired = carriers.len() == 2 && (slot | 1) < store.values.len();
            let register = match *value {
                Value::Core(SP) => carriers[0],
                Value::Core(register) => register,
                Value::Float(_) if paired && slot % 2 == 1 => carriers[1],
                Value::Float(word) if paired => {
                    emit!(
                        self,
                        "vmov {}, {}, s{word}, s{}",
                        carriers[0],
                        carriers[1],
                        word + 1
                    );
                    carriers[0]
                }
                Value::Float(word) => {
                    emit!(self, "vmov {}, s{word}", carriers[0]);
                    carriers[0]
                }
            };
            emit!(
                self,
                "{} {register}, [{base}, #{}]",
                store.name,
                offset + 4 * slot as i32
            );
        }
    }

    /// `strex` has no unprivileged form, so an unprivileged load of its address goes first. The MPU
    /// allows that load exactly where it allows an unprivileged store.
    pub fn exclusive_store(&mut self, code: &Instruction) -> Result<(), Problem> {
        let (status, address) = code
            .register(0)
            .zip(code.address())
            .ok_or(Problem::UnknownOperands)?;
        let (base, Offset::Immediate(offset @ 0..)) = (address.base, address.offset) else {
            return Err(Problem::UnknownOperands);
        };
        // A peripheral may refuse an access that is wider than its register.
        let load = match code.name {
            "strexb" => "ldrbt",
            "strexh" => "ldrht",
            _ => "ldrt",
        };
        self.branching(|this| {
            if offset <= REACH {
                emit!(this, "{load} {status}, [{base}, #{offset}]");
            } else {
                emit!(this, "addw {status}, {base}, #{offset}");
                emit!(this, "{load} {status}, [{status}, #0]");
            }
            let mut store = code.clone();
            store.condition = None;
            this.keep(&store);
        });
        Ok(())
    }
}
