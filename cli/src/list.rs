//! `breaker list`

use libbreaker_core::State;
use libbreaker_core::fleet::Micros;
use libbreaker_host::operator::{BreakerView, Survey};
use serde::Serialize;

use crate::failure::Failure;
use crate::fleet::{Fleet, GARBAGE};
use crate::output::Output;
use crate::{json, status, wording};

const HEADINGS: [&str; 8] =
    ["NAME", "STATE", "LEFT", "MEMBERS", "FAILING", "OPEN ALONE", "OVERRIDES", "REMARKS"];

#[derive(Serialize)]
struct List<'a> {
    now: json::Time,
    processes: u64,
    breakers: Vec<json::Breaker<'a>>,
}

pub fn run(mut fleet: Fleet, out: &mut Output) -> Result<(), Failure> {
    let Survey { now, processes, mut breakers, garbage } = fleet.operator.survey()?;
    status::sort(&mut breakers);
    if out.wants_json {
        let breakers = breakers.iter().map(|breaker| json::Breaker::new(breaker, now)).collect();
        out.json(&List { now: json::Time(now), processes, breakers })?;
    } else if breakers.is_empty() {
        out.line(&format!("The fleet at {} has no breakers.", fleet.store))?;
    } else {
        let mut rows = vec![HEADINGS.map(String::from)];
        rows.extend(breakers.iter().map(|breaker| row(breaker, now)));
        out.table("", &rows)?;
    }
    if garbage { out.warn(GARBAGE) } else { Ok(()) }
}

fn row(breaker: &BreakerView, now: Micros) -> [String; 8] {
    let (circuit, state) = (&breaker.circuit, status::effective_state(breaker));
    let end = if state == circuit.state.name() {
        circuit.until
    } else {
        breaker.overrides.iter().find(|one| one.key == "mode").map(|one| one.until)
    };
    let left = end.filter(|end| *end > now).map(|end| wording::length(end - now));
    // Members report their calls only while the fleet is closed, and no mode sets the circuit aside.
    let counted = |members: u64| (state == State::Closed.name()).then(|| members.to_string());
    let overrides = wording::options(breaker.overrides.iter().map(|one| (&one.key, &one.value)));
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    [
        breaker.name.clone(),
        state.into(),
        or_dash(left),
        breaker.members.to_string(),
        or_dash(counted(circuit.failing)),
        or_dash(counted(circuit.open_alone)),
        or_dash(Some(overrides).filter(|text| !text.is_empty())),
        status::remarks(breaker).join("; "),
    ]
}
