//! Follows every path from every label, so that it judges exactly the bytes that can run.

use std::collections::{BTreeSet, HashSet};

use crate::decode::{LR, Op, PC, SHADOW, SP};
use crate::image::{Area, Image};
use crate::sequences::{self, Sequence};
use crate::{LABEL, Rule};

/// What is known on one path through a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct State {
    /// How many words the function has on the shadow stack.
    depth: u8,
    /// Whether `lr` holds the return address, and has been nowhere but the shadow stack.
    link_is_safe: bool,
    /// How many instructions of an IT block are left.
    conditional: u8,
}

const ENTRY: State = State {
    depth: 0,
    link_is_safe: true,
    conditional: 0,
};

struct Walk<'a> {
    image: &'a Image,
    seen: HashSet<(u32, State)>,
    waiting: Vec<(u32, State)>,
    /// The instruction being judged.
    at: u32,
}

/// Every broken rule, with its address.
pub fn check(image: &Image) -> BTreeSet<(u32, Rule)> {
    let mut broken = BTreeSet::new();
    let mut walk = Walk {
        image,
        seen: HashSet::new(),
        waiting: Vec::new(),
        at: 0,
    };
    // A label at an odd address would lead to an even target, which faults on a Cortex-M.
    let places = (image.start..image.end()).step_by(2);
    for label in places.filter(|address| image.number(*address, 4) == Some(LABEL)) {
        match (
            image.functions.contains_key(&(label + 4)),
            image.area(label + 4),
        ) {
            (true, Area::TrustedFiles) => {}
            (true, Area::UntrustedKernel | Area::Application) => {
                walk.waiting.push((label + 4, ENTRY))
            }
            _ => _ = broken.insert((label, Rule::StrayLabel)),
        }
    }
    while let Some((address, state)) = walk.waiting.pop() {
        walk.at = address;
        if walk.seen.insert((address, state))
            && let Err(rule) = walk.step(state)
        {
            broken.insert((address, rule));
        }
    }
    broken
}

impl State {
    fn after_writing(mut self, registers: u32) -> Result<Self, Rule> {
        for (register, rule) in [
            (PC, Rule::UncheckedBranch),
            (SP, Rule::StackPointer),
            (SHADOW, Rule::ShadowStack),
        ] {
            if registers & 1 << register != 0 {
                return Err(rule);
            }
        }
        self.link_is_safe &= registers & 1 << LR == 0;
        Ok(self)
    }

    /// Whether leaving the function now returns to its caller.
    fn may_leave(self) -> Result<(), Rule> {
        (self == ENTRY).then_some(()).ok_or(Rule::ShadowStack)
    }
}

impl Walk<'_> {
    fn step(&mut self, mut state: State) -> Result<(), Rule> {
        let instruction = self.image.instruction(self.at).ok_or(Rule::LeavesCode)?;
        let (next, skippable) = (instruction.next, state.conditional > 0);
        state.conditional = state.conditional.saturating_sub(1);
        if !skippable && let Some(sequence) = sequences::recognise(self.image, instruction) {
            return match sequence {
                Sequence::Call(next) => self.go_on(next, state.after_writing(1 << LR)?),
                Sequence::TailCall(scratch) => state.after_writing(1 << scratch)?.may_leave(),
                Sequence::Step(written, next) => self.go_on(next, state.after_writing(written)?),
                Sequence::Switch(cases) => cases
                    .into_iter()
                    .try_for_each(|case| self.jump(case, state)),
            };
        }
        if skippable {
            self.go_on(next, state)?;
        }
        match instruction.op {
            Op::Refused(rule) => Err(rule),
            Op::ExclusiveStore { .. } => Err(Rule::PrivilegedStore),
            Op::SetStack(_) => Err(Rule::StackPointer),
            Op::Supervisor(_) => Err(Rule::PrivilegedInstruction),
            Op::Trap => Ok(()),
            Op::Writes(registers) => self.go_on(next, state.after_writing(registers)?),
            Op::IfThen(_) | Op::ConditionalJump { .. } if skippable => {
                Err(Rule::UnknownInstruction)
            }
            Op::IfThen(conditional) => self.go_on(
                next,
                State {
                    conditional,
                    ..state
                },
            ),
            Op::ShadowPush(words) if state.link_is_safe && state.depth == 0 => {
                state.depth = words;
                self.go_on(next, state)
            }
            Op::ShadowPop(words) if state.depth == words => {
                (state.depth, state.link_is_safe) = (0, true);
                self.go_on(next, state)
            }
            Op::ShadowPush(_) | Op::ShadowPop(_) => Err(Rule::ShadowStack),
            // The architecture does not say what a branch does before the end of an IT block.
            _ if state.conditional > 0 => Err(Rule::UnknownInstruction),
            Op::ShadowReturn(words) => (state.depth == words)
                .then_some(())
                .ok_or(Rule::ShadowStack),
            Op::JumpTo(LR) => state.may_leave(),
            Op::JumpTo(_) | Op::CallTo(_) | Op::Table { .. } => Err(Rule::UncheckedBranch),
            Op::Jump(target) => self.jump(target, state),
            Op::ConditionalJump { target, .. } => {
                self.jump(target, state).and(self.go_on(next, state))
            }
            Op::Call(target) => self
                .jump(target, ENTRY)
                .and(self.go_on(next, state.after_writing(1 << LR)?)),
        }
    }

    fn go_on(&mut self, address: u32, state: State) -> Result<(), Rule> {
        self.image.instruction(address).ok_or(Rule::LeavesCode)?;
        self.waiting.push((address, state));
        Ok(())
    }

    fn jump(&mut self, target: u32, state: State) -> Result<(), Rule> {
        let name = self.image.functions.get(&target);
        let set = name.and_then(|name| name.strip_prefix("kage_")?.split('_').next());
        match (self.image.area(target), set) {
            (Area::TrustedKernel, Some("task" | "handler" | "any")) => state.may_leave(),
            (Area::TrustedKernel, Some("kernel"))
                if self.image.area(self.at) == Area::UntrustedKernel =>
            {
                state.may_leave()
            }
            (Area::TrustedKernel, Some("kernel")) => Err(Rule::KernelOnlyCall),
            (Area::TrustedFiles, _) if name.is_some() => state.may_leave(),
            (Area::TrustedKernel | Area::TrustedFiles, _) => Err(Rule::IntoTrustedCode),
            _ => self.go_on(target, state),
        }
    }
}
