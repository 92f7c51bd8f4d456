//! `breaker why`

use libbreaker_core::fleet::Micros;
use libbreaker_core::{Quoted, State};
use libbreaker_host::operator::{BreakerView, CircuitView};

use crate::failure::Failure;
use crate::fleet::{Fleet, GARBAGE};
use crate::output::Output;
use crate::wording::{count, moment_from, who};
use crate::{json, status};

/// Lines of a label and a fact.
#[derive(Default)]
struct Facts(Vec<[String; 2]>);

impl Facts {
    /// An empty fact is left out.
    fn add(&mut self, label: &str, fact: impl Into<String>) {
        self.0.extend(Some([label.into(), fact.into()]).filter(|[_, fact]| !fact.is_empty()));
    }
}

pub fn run(mut fleet: Fleet, name: &str, out: &mut Output) -> Result<(), Failure> {
    let survey = fleet.find(name, "")?;
    let unused = unused(name);
    let breaker = survey.breakers.first().unwrap_or(&unused);
    if out.wants_json {
        out.json(&json::Breaker::new(breaker, survey.now))?;
    } else {
        print(breaker, survey.now, out)?;
    }
    if survey.garbage { out.warn(GARBAGE) } else { Ok(()) }
}

/// A breaker that only the config has.
pub fn unused(name: &str) -> BreakerView {
    let circuit = CircuitView {
        state: State::Closed,
        since: None,
        until: None,
        reopenings: 0,
        probing: 0,
        cause: None,
        failing: 0,
        open_alone: 0,
        calls: 0,
        failures: 0,
    };
    BreakerView {
        name: name.into(),
        circuit,
        dry_run: None,
        members: 0,
        modes: Default::default(),
        older: 0,
        overrides: Vec::new(),
        refusals: Vec::new(),
    }
}

fn print(breaker: &BreakerView, now: Micros, out: &mut Output) -> Result<(), Failure> {
    let (name, state) = (Quoted(&breaker.name), breaker.circuit.state);
    out.line(&match status::effective_state(breaker) {
        same if same == state.name() => format!("{name} is {state}."),
        mode => format!("{name} is in {mode} in every member. Beneath that, it is {state}."),
    })?;
    let mut facts = of_circuit(&breaker.circuit, now);
    facts.add("Members", members(breaker));
    out.table("  ", &facts.0)?;

    if let Some(circuit) = &breaker.dry_run {
        out.line("")?;
        out.line(&format!("In the dry run, which rejects no call, it is {}.", circuit.state))?;
        out.table("  ", &of_circuit(circuit, now).0)?;
    }
    for one in &breaker.overrides {
        out.line("")?;
        out.line(&format!("Override {}={}", one.key, one.value))?;
        let mut facts = Facts::default();
        facts.add("Set", moment_from(now, one.at));
        facts.add("By", who(&one.by));
        facts.add("Note", &one.note);
        facts.add("Until", moment_from(now, one.until));
        out.table("  ", &facts.0)?;
    }
    if !breaker.refusals.is_empty() {
        out.line("")?;
        out.line("Some members could not apply an override:")?;
        for refusal in status::refusals(breaker) {
            out.line(&format!("  {refusal}"))?;
        }
    }
    Ok(())
}

fn of_circuit(circuit: &CircuitView, now: Micros) -> Facts {
    let mut facts = Facts::default();
    let since = circuit.since.map(|since| moment_from(now, since)).unwrap_or_default();
    if circuit.state == State::Closed {
        facts.add("Since", since);
        let calls = count(circuit.calls, "recent call");
        facts.add("Calls", format!("{} of {calls} failed", circuit.failures));
        if circuit.failing > 0 {
            facts.add("Failing", count(circuit.failing, "member"));
        }
        if circuit.open_alone > 0 {
            let members = count(circuit.open_alone, "member");
            facts
                .add("Open alone", format!("{members}, rejecting calls while the fleet is closed"));
        }
        return facts;
    }
    if let Some(cause) = &circuit.cause {
        facts.add("Reason", status::reason(cause));
        facts.add("Last error", &cause.error);
        facts.add("Opened", moment_from(now, cause.at));
        facts.add("By", who(&cause.by));
        facts.add("Note", &cause.note);
    } else {
        facts.add("Reason", "not recorded; a member of an older release leaves none");
        facts.add("Since", &since);
    }
    if circuit.reopenings > 0 {
        let times = count(circuit.reopenings, "time");
        facts.add("Reopened", format!("{times} by failed probes, last at {since}"));
    }
    let until = circuit.until.map(|until| moment_from(now, until)).unwrap_or_default();
    if circuit.state == State::Open {
        facts.add("Until", until);
    } else {
        facts.add("Period ended", until);
        match circuit.probing {
            0 => facts
                .add("Probes", "none is running; the next call of an enforcing member will be one"),
            probes => facts.add("Probes", format!("{probes} running")),
        }
    }
    facts
}

fn members(breaker: &BreakerView) -> String {
    let modes = status::other_modes(breaker).map(|(mode, members)| format!("{members} in {mode}"));
    let older = (breaker.older > 0).then(|| format!("{} of an older release", breaker.older));
    let kinds = modes.chain(older).collect::<Vec<_>>().join(", ");
    match breaker.members {
        0 => "none is connected".into(),
        members if kinds.is_empty() => members.to_string(),
        members => format!("{members} ({kinds})"),
    }
}
