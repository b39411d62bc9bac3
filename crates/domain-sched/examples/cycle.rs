//! Prints one cycle in which a guest lends its time to a server.

use ravelin_domain_sched::{Domain, Scheduler, Timer};

#[derive(Default)]
struct Simulated {
    now: u32,
    alarm: u32,
}

impl Timer for Simulated {
    fn now(&mut self) -> u32 {
        self.now
    }

    fn set_alarm(&mut self, ticks: u32) {
        self.alarm = self.now + ticks;
    }
}

fn main() {
    let names = ["control", "display", "server"];
    let mut scheduler = Scheduler::<3>::new();
    scheduler.add(5, Domain::Own { budget: 40 });
    let display = scheduler.add(2, Domain::Own { budget: 50 }).unwrap();
    let server = scheduler.add(1, Domain::Zero).unwrap();
    scheduler.start(10, 10);
    scheduler.donate(display, server).unwrap();

    let mut timer = Simulated::default();
    loop {
        let name = scheduler.schedule(&mut timer).map_or("idle", |n| names[n]);
        println!("{:3} to {:3}: {name}", timer.now, timer.alarm);
        timer.now = timer.alarm;
        if scheduler.expire(&mut timer).new_cycle {
            break;
        }
    }
}
