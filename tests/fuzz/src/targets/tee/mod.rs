//! Sequences of calls into the trusted OS's kernel, on its fake machine. That machine fails a call
//! that hangs, that copies outside Linux's RAM, or that maps for a TA what the TA does not hold.

mod common;
mod messages;
mod replies;
mod scripts;
mod system_calls;

use crate::Target;
use crate::input::noise;

pub const TARGETS: &[Target] = &[
    Target {
        name: "tee-messages",
        asserts: "only Linux's RAM is copied or mapped for a TA, an answer stays in its message, a good call follows, and nothing leaks",
        run: messages::run,
        seeds: messages::seeds,
        quick_runs: 100,
    },
    Target {
        name: "tee-replies",
        asserts: "whatever Linux answers, only its RAM is copied, no object reads back wrong, no older TA reads one, and nothing leaks",
        run: replies::run,
        seeds: || vec![vec![0; 400]],
        quick_runs: 30,
    },
    Target {
        name: "tee-system-calls",
        asserts: "whatever TAs ask, each reaches only its own pages and the call's buffers, a good call follows, and nothing leaks",
        run: system_calls::run,
        seeds: noise::<512>,
        quick_runs: 40,
    },
];
