//! `ravelin wdog`.

use ravelin_abi::wdog::{START, STATUS, STOP, Status};
use ravelin_doorbell::Doorbell;
use serde::Serialize;

use crate::failure::{Code, Failure};
use crate::json;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Exit with 6 if it is not running
    #[arg(long, global = true)]
    check: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show its state (the default)
    Status,
    /// Start it. From now on the board resets unless it is fed in time
    Start {
        /// The timeout, which may have a fraction
        #[arg(value_name = "SECONDS", value_parser = parse_timeout, allow_negative_numbers = true)]
        milliseconds: u64,
    },
    /// Start the countdown again
    Feed,
    /// Stop it, if board.toml allows that
    Stop,
}

#[derive(Serialize)]
struct WatchdogJson {
    running: bool,
    timeout_ms: u32,
    remaining_ms: Option<u32>,
    min_timeout_ms: u32,
    max_timeout_ms: u32,
    stoppable: bool,
    reset_on_refusal: bool,
    hardware: bool,
}

pub fn run(Arguments { action, check }: Arguments, json: bool) -> Result<(), Failure> {
    let action = action.unwrap_or(Action::Status);
    let mut doorbell = Doorbell::open()?;
    let not_running = "the watchdog is not running; `ravelin wdog start SECONDS` starts it";
    match action {
        Action::Status => {}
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
        json::print(&to_json(&status));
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
fn parse_timeout(text: &str) -> Result<u64, &'static str> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => Ok((seconds * 1000.0).round().max(1.0) as u64),
        _ => Err("it takes a positive number of seconds"),
    }
}

fn seconds(milliseconds: u32) -> f64 {
    f64::from(milliseconds) / 1000.0
}

fn to_json(status: &Status) -> WatchdogJson {
    let (running, policy) = (status.running != 0, status.policy);
    WatchdogJson {
        running,
        timeout_ms: status.timeout_ms,
        remaining_ms: running.then_some(status.remaining_ms),
        min_timeout_ms: policy.min_timeout_ms,
        max_timeout_ms: policy.max_timeout_ms,
        stoppable: policy.stoppable != 0,
        reset_on_refusal: policy.reset_on_refusal != 0,
        hardware: policy.hardware != 0,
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
