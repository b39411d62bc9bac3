//! Finds room for stacks and shadow stacks. The tasks' own contexts say what is in use, so there is
//! no free list, and a deleted task's stacks are free as soon as it stops being listed.

use ravelin_kage_abi::Span;

use crate::mpu::{self, SHADOW_GUARD_SIZE, SMALLEST_STACK};

/// A shadow stack's guard, and enough for a task to start.
const SMALLEST_SHADOW: u32 = 4 * SHADOW_GUARD_SIZE;

/// The lowest span that `place` finds in `area` and that overlaps nothing in `used`. Every span has
/// a guard of `guard` bytes below it, and `place` finds none smaller than `size`.
fn first_fit(
    area: Span,
    used: &[Span],
    guard: u32,
    size: u32,
    place: &dyn Fn(Span) -> Option<Span>,
) -> Option<Span> {
    let guarded = |span: Span| Span {
        start: span.start.saturating_sub(guard),
        ..span
    };
    let mut free = area;
    loop {
        // Interrupts are masked, so one quick pass skips the gaps that are plainly too small.
        for other in used {
            let gap = other.start.saturating_sub(free.start + 2 * guard);
            if other.end > free.start && gap < size {
                free.start = other.end.min(free.end);
            }
        }
        let found = place(free)?;
        match used
            .iter()
            .find(|other| guarded(**other).overlaps(guarded(found)))
        {
            Some(other) => free.start = other.end.min(free.end),
            None => return Some(found),
        }
    }
}

/// A stack of at least `size` bytes in `area`, which one MPU region covers.
pub fn find_stack(area: Span, used: &[Span], size: u32, shared: bool) -> Option<Span> {
    let guard = if shared { SMALLEST_STACK } else { 0 };
    first_fit(area, used, guard, size, &|free| {
        mpu::place_stack(free, size, shared)
    })
}

/// A shadow stack in `area`, which takes at most `size` bytes with the guard below it.
pub fn find_shadow(area: Span, used: &[Span], size: u32) -> Option<Span> {
    let size = (size - size % SHADOW_GUARD_SIZE).checked_sub(SHADOW_GUARD_SIZE)?;
    first_fit(area, used, SHADOW_GUARD_SIZE, size, &|free| {
        (size + SHADOW_GUARD_SIZE <= free.size())
            .then(|| Span::new(free.start + SHADOW_GUARD_SIZE, size))
    })
}

/// A shadow stack for a task that is created late, with a stack of `stack` bytes. It is smaller than
/// `wanted` if that leaves later tasks too little, but holds at least an eighth of the stack.
pub fn find_late_shadow(area: Span, used: &[Span], wanted: u32, stack: u32) -> Option<Span> {
    let taken = used.iter().filter(|span| span.size() != 0);
    let taken: u32 = taken.map(|span| span.size() + SHADOW_GUARD_SIZE).sum();
    let least = wanted.min(SMALLEST_SHADOW + stack / 8);
    let most = (area.size().saturating_sub(taken) / 2).clamp(least, wanted);
    let smaller = |size: &u32| (*size > least).then(|| least.max(size / 2));
    core::iter::successors(Some(most), smaller).find_map(|size| find_shadow(area, used, size))
}

/// How much shadow stack a task gets for each byte of its stack.
///
/// A shadow stack holds only words that unhardened code would push on its stack, so it is never
/// made larger than the stack. It is smaller where the RAM for shadow stacks is short.
#[derive(Clone, Copy, Debug)]
pub struct ShadowShare {
    shadow_bytes: u32,
    stack_bytes: u32,
}

impl ShadowShare {
    /// The share before the scheduler starts, when no task has a shadow stack.
    pub const NONE: Self = Self {
        shadow_bytes: 0,
        stack_bytes: 0,
    };

    /// Divides `room` among `tasks` tasks whose stacks take `used` bytes. If `spare` bytes are left
    /// for more stacks, up to a quarter of the room is kept for the tasks that may take them.
    pub fn new(room: u32, tasks: u32, used: u32, spare: u32) -> Self {
        let stack_bytes = used + spare.min(used / 3);
        let shadow_bytes = room
            .saturating_sub(SMALLEST_SHADOW * tasks)
            .min(stack_bytes);
        Self {
            shadow_bytes,
            stack_bytes,
        }
    }

    /// The size, with its guard, of the shadow stack that goes with `stack`.
    pub fn size_for(self, stack: Span) -> u32 {
        SMALLEST_SHADOW
            + (stack.size() * self.shadow_bytes)
                .checked_div(self.stack_bytes)
                .unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mpu::Region;

    const STACKS: Span = Span::new(0x2000_0000, 32 << 10);
    const SHADOWS: Span = Span::new(0x1000_4000, 16 << 10);

    /// Fills and empties 31 places at random, and checks each span that `find` returns.
    fn churn(area: Span, guard: u32, find: impl Fn(&[Span], u32) -> Option<Span>) {
        let (mut seed, mut used, mut placed) = (1_u32, [Span::default(); 31], 0);
        for _ in 0..4000 {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let (index, size) = ((seed >> 8) as usize % used.len(), 128 + (seed >> 21));
            used[index] = Span::default();
            let Some(found) = find(&used, size) else {
                continue;
            };
            assert!(area.holds(found.start - guard, found.size() + guard));
            for other in used.iter().filter(|other| other.size() != 0) {
                assert!(found.end + guard <= other.start || other.end + guard <= found.start);
            }
            (used[index], placed) = (found, placed + 1);
        }
        assert!(placed > 1000, "freed room was used only {placed} times");
    }

    #[test]
    fn no_stack_overlaps_another_or_its_guard() {
        for (shared, guard) in [(false, 0), (true, SMALLEST_STACK)] {
            churn(STACKS, guard, |used, size| {
                let stack = find_stack(STACKS, used, size, shared)?;
                assert!(stack.size() >= size && Region::stack(stack, shared).is_some());
                Some(stack)
            });
        }
    }

    #[test]
    fn no_shadow_stack_overlaps_another_or_its_guard() {
        churn(SHADOWS, SHADOW_GUARD_SIZE, |used, size| {
            find_shadow(SHADOWS, used, size)
                .inspect(|found| assert_eq!(found.start % SHADOW_GUARD_SIZE, 0))
        });
    }

    #[test]
    fn late_tasks_make_do_with_smaller_shadow_stacks() {
        let (area, mut used) = (Span::new(SHADOWS.start, 3 << 10), [Span::default(); 5]);
        for index in 0..used.len() {
            used[index] = find_late_shadow(area, &used, 1024, 1024).unwrap();
        }
        assert_eq!(used.map(Span::size), [992, 992, 480, 224, 224]);
        assert_eq!(find_late_shadow(area, &used, 1024, 1024), None);
    }

    #[test]
    fn first_tasks_always_get_their_shadow_stacks() {
        for (tasks, stack, spare) in [
            (1, 80 << 10, 0),
            (31, 256, 0),
            (31, 2560, 0),
            (8, 2048, 9000),
        ] {
            let share = ShadowShare::new(SHADOWS.size(), tasks, tasks * stack, spare);
            let size = share.size_for(Span::new(STACKS.start, stack));
            assert!(tasks * size <= SHADOWS.size() && size <= SMALLEST_SHADOW + stack);
        }
    }
}
