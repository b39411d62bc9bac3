use super::*;

fn started<const N: usize>(priorities: [u8; N]) -> (Scheduler, [TaskId; N]) {
    let mut scheduler = Scheduler::new();
    scheduler.configure(64, true, true, u32::MAX - 2).unwrap();
    let tasks = priorities.map(|priority| scheduler.create(priority).unwrap());
    scheduler.start().unwrap();
    scheduler.switch().unwrap();
    (scheduler, tasks)
}

#[test]
fn delay_ends_on_time_when_the_tick_count_wraps() {
    let (mut scheduler, [idle, sleeper]) = started([0, 1]);
    scheduler.block(Reason::Delay, 5).unwrap();
    for _ in 0..5 {
        assert_eq!(scheduler.switch(), Ok(idle));
        scheduler.tick();
    }
    assert_eq!((scheduler.switch(), scheduler.now()), (Ok(sleeper), 2));
}

#[test]
fn deleted_task_keeps_its_number_until_it_has_stopped_running() {
    let (mut scheduler, [idle, first]) = started([0, 1]);
    scheduler.notify(first, 0, 2, 0).unwrap();
    scheduler.stop(first, State::Deleted).unwrap();
    let second = scheduler.create(63).unwrap();
    assert_ne!(second, first);
    assert!(scheduler.live_tasks().eq([idle, first, second]));
    assert_eq!(scheduler.switch(), Ok(second));
    assert_eq!(scheduler.create(0), Some(first));
    assert_eq!(
        scheduler.clear_notification(first, 0, 0, false),
        Ok((0, false))
    );
}

#[test]
fn new_task_does_not_get_the_number_that_a_mutex_still_names() {
    let (mut scheduler, [idle, holder]) = started([0, 1]);
    scheduler.mutex_taken();
    scheduler.stop(holder, State::Deleted).unwrap();
    assert_eq!(scheduler.switch(), Ok(idle));
    assert_ne!(scheduler.create(1).unwrap(), holder);
}

#[test]
fn no_task_is_created_once_all_numbers_are_in_use() {
    assert_eq!(started([0; TASKS - 1]).0.create(1), None);
}

#[test]
fn holder_inherits_until_it_gives_the_mutex_back() {
    let (mut scheduler, [low, _middle, high]) = started([1, 2, 3]);
    scheduler.inherit(low);
    scheduler.block(Reason::Key(7), FOREVER).unwrap();
    assert_eq!(scheduler.switch(), Ok(low));
    scheduler.mutex_given(low);
    assert!(scheduler.wake(7));
    assert_eq!(
        (scheduler.switch(), scheduler.task(low).priority),
        (Ok(high), 1)
    );
}

/// Untrusted code chooses the calls, and can put off the switches with a critical section.
#[test]
fn any_sequence_of_calls_leaves_the_most_urgent_ready_task_to_run() {
    let mut seed = 1_u32;
    let mut random = |limit: u32| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 8) % limit
    };
    for _ in 0..300 {
        let (mut scheduler, tasks) = started([0, 1, 1, 31, 32, 32, 32, 63]);
        for _ in 0..400 {
            let (task, small) = (tasks[random(8) as usize], random(4));
            let live = scheduler.task(task).state != State::Deleted;
            let is_free = |task| !scheduler.is_live(task) && scheduler.task(task).mutexes == 0;
            match random(18) {
                0 => _ = scheduler.block(Reason::Key(small), random(5)),
                1 => _ = scheduler.wake(small),
                2 | 3 => scheduler.tick(),
                4 if live => _ = scheduler.stop(task, State::Suspended),
                5 if random(20) == 0 => _ = scheduler.stop(task, State::Deleted),
                5 if tasks.into_iter().any(is_free) => {
                    assert!(tasks.contains(&scheduler.create(random(64) as u8).unwrap()));
                }
                6 => _ = scheduler.resume(task),
                7 => scheduler.set_priority(task, 9 * random(8) as u8),
                8 => scheduler.inherit(task),
                9 => scheduler.mutex_given(task),
                10 => scheduler.disinherit(task, small),
                11 => _ = scheduler.notify(task, random(7), random(6), small),
                12 => _ = scheduler.await_notification(small, Receive::Event, 0, random(3)),
                13 => _ = scheduler.abort_delay(task),
                14 if small == 0 => scheduler.lock(),
                14 => _ = scheduler.unlock(),
                15 => scheduler.mutex_taken(),
                _ if scheduler.locked() => {}
                _ => {
                    let chosen = scheduler.switch().ok().map(|task| *scheduler.task(task));
                    let all = tasks.iter().map(|task| scheduler.task(*task));
                    let best = all
                        .filter(|task| task.state == State::Ready)
                        .map(|task| task.priority)
                        .max();
                    assert_eq!(
                        chosen.map(|task| (task.state, task.priority)),
                        best.map(|best| (State::Ready, best))
                    );
                }
            }
        }
    }
}
