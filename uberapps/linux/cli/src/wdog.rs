//! `ravelin wdog`.

use ravelin_abi::wdog::{START, STATUS, STOP, Status};
use ravelin_doorbell::Doorbell;

use crate::Command;
use crate::arguments::Arguments;
use crate::failure::{Code, Failure};
use crate::json::{Json, object};

pub const COMMAND: Command = Command {
    name: "wdog",
    summary: "Shows, starts and feeds the watchdog",
    help: "\
Usage: ravelin wdog [ACTION] [OPTIONS]

  status          Show its state (the default)
  start SECONDS   Start it. From now on the board resets unless it is fed in time
  feed            Start the countdown again
  stop            Stop it, if board.toml allows that

  --check         Exit with 6 if it is not running",
    run,
};

enum Action {
    Show,
    Start { milliseconds: u64 },
    Feed,
    Stop,
}

fn run(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    let check = arguments.flag("--check");
    let action = match arguments.word().as_deref() {
        None | Some("status") => Action::Show,
        Some("start") => Action::Start {
            milliseconds: parse_timeout(&arguments.word().unwrap_or_default())?,
        },
        Some("feed") => Action::Feed,
        Some("stop") => Action::Stop,
        Some(other) => return Err(Failure::usage(format!("wdog has no action `{other}`"))),
    };
    arguments.finish()?;

    let mut doorbell = Doorbell::open()?;
    let not_running = "the watchdog is not running; `ravelin wdog start SECONDS` starts it";
    match action {
        Action::Show => {}
        Action::Start { milliseconds } => start(&mut doorbell, milliseconds)?,
        // Feeding must not start something that cannot be stopped.
        Action::Feed if status(&mut doorbell)?.running == 0 => {
            return Err(Failure::new(Code::Failed, not_running));
        }
        Action::Feed => _ = doorbell.call(START, &[0])?,
        Action::Stop => _ = doorbell.call(STOP, &[])?,
    }

    let status = status(&mut doorbell)?;
    if json {
        println!("{}", to_json(&status));
    } else if !matches!(action, Action::Feed) {
        print_text(&status);
    }
    if let Action::Start { milliseconds } = action
        && milliseconds != u64::from(status.timeout_ms)
        && !json
    {
        let timeout = seconds(status.timeout_ms);
        eprintln!("ravelin: the timeout is {timeout} s, the shortest that board.toml allows");
    }
    if check && status.running == 0 {
        return Err(Failure::new(Code::CheckFailed, not_running));
    }
    Ok(())
}

/// The hypervisor would cut a longer timeout, and so reset a board that is fed as its user intends.
fn start(doorbell: &mut Doorbell, milliseconds: u64) -> Result<(), Failure> {
    let longest = status(doorbell)?.policy.max_timeout_ms;
    if milliseconds > longest.into() {
        let longest = seconds(longest);
        let message = format!(
            "the longest timeout is {longest} s; ask for less, or raise wdog.max-timeout in board.toml"
        );
        return Err(Failure::new(Code::Denied, message));
    }
    doorbell.call(START, &[milliseconds])?;
    Ok(())
}

fn status(doorbell: &mut Doorbell) -> Result<Status, Failure> {
    Ok(doorbell.fetch(STATUS, &[])?.0)
}

/// Seconds to milliseconds. The cast saturates, so a huge timeout cannot wrap.
fn parse_timeout(text: &str) -> Result<u64, Failure> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => Ok((seconds * 1000.0).round().max(1.0) as u64),
        _ => Err(Failure::usage(format!(
            "start needs a positive number of seconds, not `{text}`"
        ))),
    }
}

fn seconds(milliseconds: u32) -> f64 {
    f64::from(milliseconds) / 1000.0
}

fn to_json(status: &Status) -> Json {
    let (running, policy) = (status.running != 0, status.policy);
    object! {
        "running": running,
        "timeout_ms": status.timeout_ms,
        "remaining_ms": running.then_some(status.remaining_ms),
        "min_timeout_ms": policy.min_timeout_ms,
        "max_timeout_ms": policy.max_timeout_ms,
        "stoppable": policy.stoppable != 0,
        "reset_on_refusal": policy.reset_on_refusal != 0,
        "hardware": policy.hardware != 0,
    }
}

fn print_text(status: &Status) {
    let (remaining, timeout) = (seconds(status.remaining_ms), seconds(status.timeout_ms));
    if status.running == 0 {
        println!("Not running");
    } else {
        println!("Running: {remaining} s left, timeout {timeout} s");
    }
    let policy = status.policy;
    let [min, max] = [policy.min_timeout_ms, policy.max_timeout_ms].map(seconds);
    let answer = |flag| if flag == 0 { "no" } else { "yes" };
    println!("Timeouts allowed:     {min} to {max} s");
    println!("Can be stopped:       {}", answer(policy.stoppable));
    println!("Resets on a refusal:  {}", answer(policy.reset_on_refusal));
    println!("Backed by hardware:   {}", answer(policy.hardware));
}
