//! Puts together what a store holds, for an operator to see.

use std::collections::BTreeMap;

use libbreaker_core::fleet::full::{Cause, Origin, Override, Shared, Vote, is_older_member};
use libbreaker_core::fleet::{Fault, Micros};
use libbreaker_core::{Mode, State};

use super::view::{BreakerView, CircuitView, Survey};
use crate::store::stored::Presence;
use crate::store::transport::{Inspected, Reports, Roll, Transport};

/// What the processes that are present have said of one name.
#[derive(Default)]
pub(super) struct Attended {
    modes: BTreeMap<String, u64>,
    refusals: Vec<(Origin, String)>,
}

/// A [`Roll`], by name.
pub(super) struct Known {
    pub breakers: BTreeMap<String, Attended>,
    /// With no breakers yet.
    survey: Survey,
}

impl From<Roll> for Known {
    fn from(Roll { now, names, processes, garbage }: Roll) -> Self {
        let mut survey = Survey { now, garbage, ..Survey::default() };
        let mut all: BTreeMap<_, _> = names.into_iter().map(|n| (n, Attended::default())).collect();
        for process in processes {
            let Ok(Presence { by, breakers, refusals }) = serde_json::from_str(&process) else {
                survey.garbage = true;
                continue;
            };
            survey.processes += 1;
            for (mode, names) in breakers {
                for name in names {
                    *all.entry(name).or_default().modes.entry(mode.clone()).or_default() += 1;
                }
            }
            for (name, why) in refusals {
                all.entry(name).or_default().refusals.push((by.clone(), why));
            }
        }
        Self { breakers: all, survey }
    }
}

/// A reading of every breaker, or `only` of one.
pub(super) fn take(transport: &mut dyn Transport, only: Option<&str>) -> Result<Survey, Fault> {
    let Known { mut breakers, mut survey } = transport.roll()?.into();
    let mut listed = true;
    if let Some(name) = only {
        let attended = breakers.remove(name);
        listed = attended.is_some();
        breakers = [(name.into(), attended.unwrap_or_default())].into();
    }
    let names: Vec<_> = breakers.keys().cloned().collect();
    for ((name, attended), inspected) in breakers.into_iter().zip(transport.inspect(&names)?) {
        // A member of an older release lists no name, but leaves a record or reports.
        if listed || !inspected.texts.record.is_empty() || !inspected.reports.is_empty() {
            let view = breaker(name, attended, inspected, &mut survey);
            survey.breakers.push(view);
        }
    }
    Ok(survey)
}

fn breaker(name: String, attended: Attended, found: Inspected, survey: &mut Survey) -> BreakerView {
    let (Attended { mut modes, refusals }, now) = (attended, survey.now);
    let (entry, readable) = found.texts.read();
    survey.garbage |= !readable;
    let overrides: Vec<_> = entry.in_force(now).cloned().collect();
    if let Some(mode) = overrides.iter().find_map(Override::mode).filter(|_| !modes.is_empty()) {
        modes = [(mode.name().into(), modes.values().sum())].into();
    }
    let real = circuit(&entry.record, entry.cause, &found.reports, survey);
    let dry = circuit(&entry.dry_record, entry.dry_cause, &found.dry_reports, survey);
    let shows_dry = modes.contains_key(Mode::DryRun.name())
        || dry.state != State::Closed && dry.since > real.since;
    // Each change of the real circuit overrules the dry run's.
    let dry_run = shows_dry.then(|| if dry.since < real.since { real.clone() } else { dry });
    let is_older = |(member, report): &&(u64, String)| {
        is_older_member(*member) && Vote::read(report, now).is_some()
    };
    let older = found.reports.iter().filter(is_older).count() as u64;
    let members = modes.values().sum::<u64>() + older;
    BreakerView { name, circuit: real, dry_run, members, modes, older, overrides, refusals }
}

fn circuit(
    record: &str,
    cause: Option<Cause>,
    reports: &Reports,
    survey: &mut Survey,
) -> CircuitView {
    let shared = Shared::read(record, survey.now);
    survey.garbage |= shared.is_none();
    let given = |time: fn(Shared) -> Micros| shared.map(time).filter(|time| *time != 0);
    let (since, until) = (given(|shared| shared.epoch), given(|shared| shared.until));
    let votes = reports.iter().filter_map(|(_, report)| Vote::read(report, survey.now));
    let votes: Vec<_> = votes.collect();
    let total = |part: fn(&Vote) -> u64| votes.iter().map(part).fold(0, u64::saturating_add);
    CircuitView {
        state: shared.map_or(State::Closed, |shared| shared.state),
        since,
        until,
        reopenings: shared.map_or(0, |shared| shared.reopenings),
        probing: shared.map_or(0, |shared| shared.probing),
        cause: cause.filter(|cause| until.is_some() && Some(cause.epoch) == since),
        failing: total(|vote| vote.failing.into()),
        open_alone: total(|vote| vote.open_alone.into()),
        calls: total(|vote| vote.calls),
        failures: total(|vote| vote.failures),
    }
}
