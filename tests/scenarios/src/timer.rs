//! The timer guard, under a bare-metal guest.

use ravelin_scenarios::{Case, Output, Result, Scenario, scenario};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", guest_cannot_mask_reroute_or_starve_the_tick),
    scenario!("rpi3", guest_stops_and_floods_an_unguarded_tick),
];

fn attack(case: &Case, is_guarded: bool) -> Result<Output> {
    let run = case.run_guest("timer", &format!("guards.timer = {is_guarded}"))?;
    let output = run.arg("--icount").succeed()?;
    for line in [
        "masked in PSTATE: ticking true".to_owned(),
        format!("masked: ticking {is_guarded}"),
        format!("made an IRQ: ticking {is_guarded}"),
        format!("mailbox: storm {}", !is_guarded),
        format!("local timer: storm {}", !is_guarded),
        format!("peripheral: storm {}", !is_guarded),
        format!("watchdog's clock: kept {is_guarded}"),
        format!("usb: routed {}", !is_guarded),
        "mailbox as an IRQ: pending true".to_owned(),
        "after a race: ticking true".to_owned(),
    ] {
        output.expect_stdout(&line)?;
    }
    Ok(output)
}

fn guest_cannot_mask_reroute_or_starve_the_tick(case: &Case) -> Result<()> {
    let output = attack(case, true)?;
    output.expect_log("timer: refused: change to the EL2 timer's route")?;
    output.expect_log("timer: refused: change to the system counter")?;
    output.expect_log("dwc_otg.fiq_enable=0 dwc_otg.fiq_fsm_enable=0")
}

fn guest_stops_and_floods_an_unguarded_tick(case: &Case) -> Result<()> {
    attack(case, false).map(drop)
}
