//! Creates tasks, before the scheduler starts and after.

use ravelin_kage_abi::Span;
use ravelin_kage_abi::calls::create_failure;
use ravelin_kage_abi::calls::limits::{NAME_SIZE, TASKS};

use super::context::{self, Context, copy_in};
use super::{Kernel, Refusal, program};
use crate::Violation;
use crate::mpu::Region;
use crate::scheduler::TaskId;
use crate::stacks::{self, ShadowShare};

/// The handlers' shadow stack, which also holds the states that nested interrupts save.
const HANDLERS_SHADOW: u32 = 2560;

/// `struct kage_task`.
#[derive(zerocopy::FromBytes)]
#[repr(C)]
pub struct NewTask {
    entry: u32,
    argument: u32,
    stack_size: u32,
    priority: u32,
    regions: u32,
    name: [u8; NAME_SIZE],
}

/// Whether the build saw `entry` used as a task's function.
fn is_task_function(entry: u32) -> bool {
    let list = program().task_functions;
    (list.start..list.end)
        .step_by(4)
        .any(|address| copy_in(address) == Ok(entry))
}

impl Kernel {
    /// Gives the handlers and `main` their stacks, and keeps the rest of `shadows` for tasks.
    pub(super) fn prepare_stacks(&mut self, shadows: Span) -> Option<()> {
        let (program, main) = (program(), &mut self.contexts[TaskId::MAIN.index()]);
        self.stack_area = Span {
            end: program.data.start,
            ..program.ram
        };
        self.shadow_area = shadows;
        // The handlers' stack is the lowest of all, so that its overflow meets no memory.
        for (context, size, name) in [
            (&mut self.handlers, program.handler_stack, &b""[..]),
            (&mut *main, program.main_stack, b"main"),
        ] {
            context.reset(
                stacks::find_stack(self.stack_area, &[], size, program.shared_stacks != 0)?,
                name,
            )?;
            context.fill_stack();
            self.stack_area.start = context.stack.end;
        }
        self.handlers
            .set_shadow(stacks::find_shadow(shadows, &[], HANDLERS_SHADOW)?);
        self.shadow_area.start = self.handlers.shadow.end;
        // `main` can use all the rest, as it never resumes once a task has run.
        main.set_shadow(stacks::find_shadow(
            self.shadow_area,
            &[],
            self.shadow_area.size(),
        )?);
        Some(())
    }

    /// One span of each live task, and empty spans for the other numbers.
    #[inline(never)]
    fn in_use(&self, pick: fn(&Context) -> Span) -> [Span; TASKS] {
        let mut spans = [Span::default(); TASKS];
        for task in self.scheduler.live_tasks() {
            spans[task.index()] = pick(self.context(task));
        }
        spans
    }

    #[inline(never)]
    fn find_shadow(&self, stack: Span, is_late: bool) -> Option<Span> {
        let used = &self.in_use(|context| context.shadow)[..self.scheduler.numbers_used()];
        let size = self.shadow_share.size_for(stack);
        match is_late {
            true => stacks::find_late_shadow(self.shadow_area, used, size, stack.size()),
            false => stacks::find_shadow(self.shadow_area, used, size),
        }
    }

    /// Gives shadow stacks to the tasks that `main` created, now that their number is known.
    pub(super) fn share_out_shadows(&mut self) -> Option<()> {
        let stacks = self.in_use(|context| context.stack);
        let used = stacks.iter().map(|stack| stack.size()).sum();
        let tasks = self.scheduler.live_tasks().count() as u32;
        self.shadow_share = ShadowShare::new(
            self.shadow_area.size(),
            tasks,
            used,
            self.stack_area.size() - used,
        );
        for (index, stack) in stacks
            .iter()
            .enumerate()
            .filter(|(_, stack)| stack.size() != 0)
        {
            let shadow = self.find_shadow(*stack, false)?;
            self.contexts[index].set_shadow(shadow);
        }
        Some(())
    }

    /// Checks the description, and makes the task. The inner error is one of [`create_failure`].
    pub(super) fn create_task(&mut self, new: &NewTask) -> Result<Result<TaskId, u32>, Refusal> {
        context::check_entry(new.entry)?;
        let priority =
            (self.scheduler.priority(new.priority)).map_err(|kind| (kind, new.priority))?;
        // A task cannot gain, through one that it creates, the right to write its read-only data.
        let read_only = match (
            context::check_regions(new.regions)?,
            self.context(self.scheduler.current()).regions[0],
        ) {
            (asked, Region::NO_READ_ONLY) => asked,
            (asked, inherited) if asked == Region::NO_READ_ONLY || asked == inherited => inherited,
            _ => return Err((Violation::BadRegion, new.regions)),
        };
        Ok(self.place_task(new, priority, read_only))
    }

    fn place_task(
        &mut self,
        new: &NewTask,
        priority: u8,
        read_only: Region,
    ) -> Result<TaskId, u32> {
        // By now an attacker may control the description, and any labelled function would do.
        let started = self.scheduler.started();
        if started && !is_task_function(new.entry) {
            return Err(create_failure::UNKNOWN_FUNCTION);
        }
        let stack = self
            .find_stack(new.stack_size)
            .ok_or(create_failure::NO_STACK)?;
        let shadow = started.then(|| {
            self.find_shadow(stack, true)
                .ok_or(create_failure::NO_SHADOW_STACK)
        });
        let shadow = shadow.transpose()?;
        let task = self
            .scheduler
            .create(priority)
            .ok_or(create_failure::TOO_MANY_TASKS)?;
        let context = &mut self.contexts[task.index()];
        context
            .reset(stack, &new.name)
            .expect("`find_stack` returns a stack that one region covers");
        if let Some(shadow) = shadow {
            context.set_shadow(shadow);
        }
        context.regions[0] = read_only;
        context.start_at(new.entry, new.argument);
        defmt::debug!(
            "kernel: task {=usize} starts at {=u32:#x}, priority {=u8}, stack {=u32:#x} to {=u32:#x}",
            task.index(),
            new.entry,
            priority,
            stack.start,
            stack.end
        );
        Ok(task)
    }

    #[inline(never)]
    fn find_stack(&self, size: u32) -> Option<Span> {
        let used = &self.in_use(|context| context.stack)[..self.scheduler.numbers_used()];
        stacks::find_stack(self.stack_area, used, size, program().shared_stacks != 0)
    }
}
