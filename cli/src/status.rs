//! What a reading of a breaker comes to, in the same words for the terminal and the page.

use std::collections::BTreeMap;

use libbreaker_core::fleet::full::Cause;
use libbreaker_core::{Mode, Rule, State};
use libbreaker_host::operator::BreakerView;

use crate::wording::{count, who};

/// How many of the members that refuse an override are named.
const MOST_NAMED: usize = 3;

/// How many members are in this mode.
pub fn in_mode(breaker: &BreakerView, mode: Mode) -> u64 {
    breaker.modes.get(mode.name()).copied().unwrap_or(0)
}

/// The circuit's state, or the mode that sets it aside in every member.
pub fn effective_state(breaker: &BreakerView) -> &'static str {
    let in_all = |mode: &Mode| breaker.members > 0 && in_mode(breaker, *mode) >= breaker.members;
    let forced = [Mode::ForceOpen, Mode::ForceClosed, Mode::Disabled].into_iter().find(in_all);
    forced.map_or(breaker.circuit.state.name(), Mode::name)
}

/// How soon a breaker needs attention, the most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Open,
    HalfOpen,
    Troubled,
    Altered,
    None,
}

fn urgency(breaker: &BreakerView) -> Urgency {
    let circuit = &breaker.circuit;
    if circuit.state == State::Open || in_mode(breaker, Mode::ForceOpen) > 0 {
        Urgency::Open
    } else if circuit.state == State::HalfOpen {
        Urgency::HalfOpen
    } else if circuit.failing > 0 || !breaker.refusals.is_empty() || would_reject(breaker) {
        Urgency::Troubled
    } else if !breaker.overrides.is_empty() || other_modes(breaker).next().is_some() {
        Urgency::Altered
    } else {
        Urgency::None
    }
}

/// Puts first what needs attention, and otherwise keeps the order.
pub fn sort(breakers: &mut [BreakerView]) {
    breakers.sort_by_cached_key(urgency);
}

fn would_reject(breaker: &BreakerView) -> bool {
    breaker.dry_run.as_ref().is_some_and(|circuit| circuit.state != State::Closed)
}

/// The modes other than `enforce` that have members, each with how many.
pub fn other_modes(breaker: &BreakerView) -> impl Iterator<Item = (&String, &u64)> {
    breaker.modes.iter().filter(|(mode, members)| *mode != Mode::Enforce.name() && **members > 0)
}

/// What a row of the list has no column for.
pub fn remarks(breaker: &BreakerView) -> Vec<String> {
    let mut remarks = Vec::new();
    remarks.extend(breaker.circuit.cause.iter().map(|cause| format!("opened by {}", cause.rule)));
    if would_reject(breaker) {
        remarks.push("open in the dry run".into());
    }
    let state = effective_state(breaker);
    let modes = other_modes(breaker).filter(|(mode, _)| *mode != state);
    remarks.extend(modes.map(|(mode, members)| format!("{members} in {mode}")));
    if !breaker.refusals.is_empty() {
        remarks.push(format!("{} refused an override", breaker.refusals.len()));
    }
    if breaker.older > 0 {
        remarks.push(format!("{} of an older release", breaker.older));
    }
    remarks
}

/// A sentence for each reason that members give for refusing an override.
pub fn refusals(breaker: &BreakerView) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for (member, reason) in &breaker.refusals {
        by_reason.entry(reason).or_default().push(member);
    }
    let sentences = by_reason.into_iter().map(|(reason, members)| {
        let named: Vec<_> = members.iter().take(MOST_NAMED).map(|member| who(member)).collect();
        let others = match members.len() - named.len() {
            0 => String::new(),
            others => format!(" and {others} more"),
        };
        format!("on {}{others}, {reason}", named.join(", "))
    });
    sentences.collect()
}

/// The rule that opened a circuit, with the figures behind it.
pub fn reason(cause: &Cause) -> String {
    if cause.rule == Rule::Trip.name() {
        return "trip: someone opened it".into();
    }
    let mut text = match cause.rule.as_str() {
        rule if rule == Rule::Fleet.name() => "fleet: a member opened its own circuit; ".to_owned(),
        rule => format!("{rule}: "),
    };
    text += &format!("{} of {} failed", cause.failures, count(cause.calls, "call"));
    for (calls, what) in [(cause.in_a_row, "in a row"), (cause.slow, "slow")] {
        if calls > 0 {
            text += &format!(", {calls} {what}");
        }
    }
    if cause.voters > 0 {
        text += &format!("; {} of {} failing", cause.failing, count(cause.voters, "member"));
    }
    text
}
