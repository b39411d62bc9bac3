//! Follows every path from every label, so that it judges exactly the bytes that can run.

use std::collections::{BTreeSet, HashSet};

use ravelin_kage_abi::LABEL;

use crate::Rule;
use crate::decode::{self, LR, Op, PC, SHADOW, SP};
use crate::image::{Area, Image};
use crate::sequences::{self, Sequence};

/// How far a function may move `sp` unchecked, either way. An interrupt pushes with privilege, so
/// `sp` must never cross the 255 MiB to the kernel's RAM. That RAM has room for fewer than 8,192
/// return addresses, so even the deepest calls stay short of it.
const FARTHEST_STACK_OFFSET: u32 = 12 << 10;

/// Conditions from this one up do not test the flags.
const ALWAYS: u32 = 14;

/// What is known on one path through a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct State {
    /// How many words the function has on the shadow stack.
    depth: u8,
    /// Whether `setjmp` may have left records below those words.
    has_records: bool,
    /// Whether `lr` holds the return address, and has been nowhere but the shadow stack.
    link_is_safe: bool,
    /// How far `sp` has moved since the function began, or since the kernel checked it.
    stack_offset: i32,
    stack_was_checked: bool,
    /// The processor's ITSTATE, which is zero outside an IT block.
    if_then: u8,
    /// A condition that the flags meet. It ties a conditional epilogue's instructions together.
    holds: Option<u32>,
}

const ENTRY: State = State {
    depth: 0,
    has_records: false,
    link_is_safe: true,
    stack_offset: 0,
    stack_was_checked: false,
    if_then: 0,
    holds: None,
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
            (true, Area::TrustedFiles | Area::UntrustedKernel | Area::Application) => {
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

    fn after_moving_stack(mut self, by: i32) -> Result<Self, Rule> {
        self.stack_offset = self.stack_offset.wrapping_add(by);
        let is_near = self.stack_offset.unsigned_abs() <= FARTHEST_STACK_OFFSET;
        is_near.then_some(self).ok_or(Rule::StackPointer)
    }

    fn after_call(mut self) -> Result<Self, Rule> {
        // Only the shadow stack limits the depth of calls, so each frame must take room on it.
        if self.depth == 0 && self.stack_offset != 0 {
            return Err(Rule::StackPointer);
        }
        self.holds = None;
        self.after_writing(1 << LR)
    }

    /// The state in which `condition` is met, unless it cannot be.
    fn given(self, condition: u32) -> Option<Self> {
        if condition >= ALWAYS {
            return Some(self);
        }
        let holds = Some(condition);
        (self.holds != Some(condition ^ 1)).then_some(Self { holds, ..self })
    }

    /// Whether leaving the function now returns to its caller, with no drift in `sp`.
    fn may_leave(self) -> Result<(), Rule> {
        if self.depth != 0 || !self.link_is_safe {
            return Err(Rule::ShadowStack);
        }
        let is_balanced = self.stack_offset == 0 || self.stack_was_checked;
        is_balanced.then_some(()).ok_or(Rule::StackPointer)
    }
}

impl Walk<'_> {
    fn step(&mut self, mut state: State) -> Result<(), Rule> {
        let instruction = self.image.instruction(self.at).ok_or(Rule::LeavesCode)?;
        let (next, in_block) = (instruction.next, state.if_then != 0);
        if in_block {
            let condition = u32::from(state.if_then >> 4);
            state.if_then = match state.if_then & 7 {
                0 => 0,
                _ => state.if_then & 0xe0 | state.if_then << 1 & 0x1f,
            };
            if let Some(skipped) = state.given(condition ^ 1) {
                self.go_on(next, skipped)?;
            }
            match state.given(condition) {
                Some(running) => state = running,
                None => return Ok(()),
            }
        } else if let Some(sequence) = sequences::recognise(self.image, instruction) {
            state.holds = None;
            return self.sequence(sequence, state);
        }
        let is_branch = matches!(instruction.op, Op::ConditionalJump { .. });
        if !is_branch && !decode::keeps_flags(instruction.code, in_block) {
            state.holds = None;
        }
        let trusted = self.is_trusted(self.at);
        match instruction.op {
            Op::Refused(rule) => Err(rule),
            Op::Store(written) if trusted => self.go_on(next, state.after_writing(written)?),
            Op::ExclusiveStore { status, .. } if trusted => {
                self.go_on(next, state.after_writing(1 << status)?)
            }
            Op::Privileged | Op::Supervisor(_) if trusted => self.go_on(next, state),
            Op::Store(_) | Op::ExclusiveStore { .. } => Err(Rule::PrivilegedStore),
            Op::Privileged | Op::Supervisor(_) => Err(Rule::PrivilegedInstruction),
            Op::SetStack(_) => Err(Rule::StackPointer),
            Op::Trap => Ok(()),
            Op::Writes(registers) => self.go_on(next, state.after_writing(registers)?),
            Op::MovesStack { by, written } => {
                self.go_on(next, state.after_writing(written)?.after_moving_stack(by)?)
            }
            Op::IfThen(_) | Op::ConditionalJump { .. } if in_block => Err(Rule::UnknownInstruction),
            Op::IfThen(if_then) => self.go_on(next, State { if_then, ..state }),
            Op::ShadowPush(words) if state.link_is_safe && state.depth == 0 => {
                state.depth = words;
                self.go_on(next, state)
            }
            Op::ShadowPop(words) if state.depth == words && !state.has_records => {
                (state.depth, state.link_is_safe) = (0, true);
                self.go_on(next, state)
            }
            Op::ShadowPush(_) | Op::ShadowPop(_) => Err(Rule::ShadowStack),
            // The architecture does not say what a branch does before the end of an IT block.
            _ if state.if_then != 0 => Err(Rule::UnknownInstruction),
            Op::ShadowReturn(words) if state.depth == words && !state.has_records => {
                (state.depth, state.link_is_safe) = (0, true);
                state.may_leave()
            }
            Op::ShadowReturn(_) => Err(Rule::ShadowStack),
            Op::JumpTo(LR) => state.may_leave(),
            Op::JumpTo(_) | Op::CallTo(_) | Op::Table { .. } => Err(Rule::UncheckedBranch),
            Op::Jump(target) => self.jump(target, state),
            Op::ConditionalJump { target, condition } => {
                let (taken, passed) = (state.given(condition), state.given(condition ^ 1));
                let taken = taken.map_or(Ok(()), |state| self.jump(target, state));
                taken.and(passed.map_or(Ok(()), |state| self.go_on(next, state)))
            }
            Op::Call(target) => match self.leaves_records(target) {
                // The frame keeps this function's records apart from its caller's.
                Some(_) if state.depth == 0 => Err(Rule::ShadowStack),
                Some(has_records) => {
                    state.has_records = has_records;
                    self.go_on(next, state.after_call()?)
                }
                None => self
                    .jump(target, ENTRY)
                    .and(self.go_on(next, state.after_call()?)),
            },
        }
    }

    /// For the kernel's two calls that move `r9`, whether records are left on the shadow stack.
    fn leaves_records(&self, target: u32) -> Option<bool> {
        let name = self.image.functions.get(&target)?.as_str();
        match (self.image.area(target), name) {
            (Area::TrustedKernel, "kage_frame_setjmp") => Some(true),
            (Area::TrustedKernel, "kage_frame_release") => Some(false),
            _ => None,
        }
    }

    fn sequence(&mut self, sequence: Sequence, mut state: State) -> Result<(), Rule> {
        match sequence {
            Sequence::Call(next) => self.go_on(next, state.after_call()?),
            Sequence::TailCall(scratch) => state.after_writing(1 << scratch)?.may_leave(),
            Sequence::Step(written, next) => self.go_on(next, state.after_writing(written)?),
            Sequence::SetStack(next) => {
                (state.stack_offset, state.stack_was_checked) = (0, true);
                self.go_on(next, state)
            }
            Sequence::Switch(cases) => cases
                .into_iter()
                .try_for_each(|case| self.jump(case, state)),
        }
    }

    fn is_trusted(&self, address: u32) -> bool {
        self.image.area(address) == Area::TrustedFiles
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
            (Area::TrustedFiles, _) if self.is_trusted(self.at) => self.go_on(target, state),
            (Area::TrustedFiles, _) if name.is_some() => {
                state.may_leave().and(self.go_on(target, ENTRY))
            }
            (Area::TrustedKernel | Area::TrustedFiles, _) => Err(Rule::IntoTrustedCode),
            _ => self.go_on(target, state),
        }
    }
}
