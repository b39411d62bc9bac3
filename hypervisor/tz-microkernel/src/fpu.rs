//! Sharing the FPU. Its registers are swapped only when another partition needs them: a guest
//! whenever it runs, and a task when it first uses the FPU in a turn.

use crate::arch::Arch;
use crate::system::{NOBODY, System};

impl<A: Arch, const PARTITIONS: usize> System<A, PARTITIONS> {
    /// Puts a partition's registers in the FPU, unless they are there.
    #[inline(always)]
    pub fn claim_fpu(&mut self, partition: usize) {
        if self.fpu_owner != partition {
            self.swap_fpu(partition);
        }
    }

    /// Makes a task's saved registers the only copy. Its next use of the FPU loads them.
    pub fn release_fpu(&mut self, task: usize) {
        if self.fpu_owner == task {
            self.swap_fpu(NOBODY);
            self.must_leave = false;
        }
    }

    /// Lets the current task use the FPU until it stops running. False if it could already, so that
    /// its instruction is really undefined.
    pub fn open_fpu(&mut self, task: usize) -> bool {
        let was_closed = !core::mem::replace(&mut self.must_leave, true);
        self.claim_fpu(task);
        self.arch.allow_task_fpu(true);
        was_closed
    }

    #[inline(never)]
    fn swap_fpu(&mut self, next: usize) {
        let last = core::mem::replace(&mut self.fpu_owner, next);
        if let Some(context) = self.contexts.get_mut(last) {
            self.arch.save_fpu(&mut context.fpu);
        }
        if let Some(context) = self.contexts.get(next) {
            self.arch.load_fpu(&context.fpu);
        }
    }
}
