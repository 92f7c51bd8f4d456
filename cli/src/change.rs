//! `breaker open`, `close`, `set` and `unset`. Each makes its change, reads the breaker back, and
//! says what now holds and where that falls short.

use std::time::Duration;

use libbreaker_core::fleet::Micros;
use libbreaker_core::fleet::full::Change;
use libbreaker_core::options::same_word;
use libbreaker_core::time::{Nanos, Spelled};
use libbreaker_core::{Mode, Quoted, State};
use libbreaker_host::operator::{BreakerView, Error};
use serde::Serialize;

use crate::args::Target;
use crate::failure::Failure;
use crate::fleet::Fleet;
use crate::output::Output;
use crate::wording::{self, count, moment, moment_from};
use crate::{json, status, why};

/// Long enough for members to hear of an override and to say that they refuse it.
const TIME_TO_REFUSE: Duration = Duration::from_millis(400);

pub fn open(
    mut fleet: Fleet,
    target: &Target,
    period: Nanos,
    out: &mut Output,
) -> Result<(), Failure> {
    make(&mut fleet, target, |fleet| fleet.operator.open(&target.name, period, &target.note))?;
    let mut report = Report::read(&mut fleet, target, Change::Tripped);
    let end = report.breaker().and_then(|breaker| breaker.circuit.until);
    let (name, span) = (Quoted(&target.name), span(period, end));
    report.say(format!("Opened {name} {span}. After that, a probe decides whether it closes."));
    report.warn_if_nobody("any that joins in that time will find it open");
    for mode in [Mode::ForceClosed, Mode::Disabled, Mode::DryRun] {
        report.warn_of_mode(mode, "will not reject calls");
    }
    if report.breaker().is_some_and(|breaker| breaker.circuit.state == State::Closed) {
        report.warn("it has closed again already".into());
    }
    report.print(out)
}

pub fn close(mut fleet: Fleet, target: &Target, out: &mut Output) -> Result<(), Failure> {
    make(&mut fleet, target, |fleet| fleet.operator.close(&target.name, &target.note))?;
    let mut report = Report::read(&mut fleet, target, Change::Reset);
    let name = Quoted(&target.name);
    report.say(format!(
        "Closed {name}. Failures can open it again, unless mode=force_closed is set."
    ));
    report.warn_if_nobody("any that joins will find it closed");
    report.warn_of_mode(Mode::ForceOpen, "will stay open");
    if report.breaker().is_some_and(|breaker| breaker.circuit.state != State::Closed) {
        report.warn("it has opened again already".into());
    }
    report.print(out)
}

pub fn set(
    mut fleet: Fleet,
    target: &Target,
    options: &[(String, String)],
    life: Nanos,
    out: &mut Output,
) -> Result<(), Failure> {
    make(&mut fleet, target, |Fleet { operator, config, .. }| {
        let against = (!target.force).then_some(&*config);
        operator.set(&target.name, options, life, &target.note, against)
    })?;
    let mut report = Report::read(&mut fleet, target, Change::Set);
    let is_new = |key: &str| options.iter().any(|(given, _)| same_word(given, key));
    let end = report.breaker().and_then(|breaker| {
        breaker.overrides.iter().find(|one| is_new(&one.key)).map(|one| one.until)
    });
    if report.breaker().is_some_and(|breaker| breaker.members > 0) {
        std::thread::sleep(TIME_TO_REFUSE);
        report = Report::read(&mut fleet, target, Change::Set);
    }
    let given = wording::options(options.iter().map(|(key, value)| (key, value)));
    report.say(format!("Set {given} on {} {}.", Quoted(&target.name), span(life, end)));
    report.say_overrides("Also in force", |key| !is_new(key));
    report.warn_if_nobody("any that joins in that time will take the override");
    if let Some(older) = report.breaker().map(|breaker| breaker.older).filter(|older| *older > 0) {
        let members = count(older, "member");
        report.warn(format!("{members} of an older release will take no overrides"));
    }
    for refusal in report.breaker().map(status::refusals).unwrap_or_default() {
        report.warn(refusal);
    }
    report.print(out)
}

pub fn unset(
    mut fleet: Fleet,
    target: &Target,
    keys: &[String],
    out: &mut Output,
) -> Result<(), Failure> {
    let removed =
        make(&mut fleet, target, |fleet| fleet.operator.unset(&target.name, keys, &target.note))?;
    let mut report = Report::read(&mut fleet, target, Change::Unset);
    let name = Quoted(&target.name);
    if !removed.is_empty() {
        let keys = removed.join(", ");
        report.say(format!(
            "Unset {keys} on {name}. For that, members go back to their own configuration."
        ));
    } else if keys.is_empty() {
        report.warn(format!("{name} has no overrides, so nothing changed"));
    }
    for key in keys.iter().filter(|key| !removed.iter().any(|gone| same_word(gone, key))) {
        report.warn(format!("{name} has no override of {key}"));
    }
    report.say_overrides("Still in force", |_| true);
    report.removed = Some(removed);
    report.print(out)
}

/// Checks the name and makes the change. An error says whether it can have arrived.
fn make<T>(
    fleet: &mut Fleet,
    target: &Target,
    change: impl FnOnce(&mut Fleet) -> Result<T, Error>,
) -> Result<T, Failure> {
    fleet.check_name(&target.name, target.force).map_err(|failure| match failure {
        Failure::Store(why) => Failure::Store(format!("nothing was changed: {why}")),
        other => other,
    })?;
    change(fleet).map_err(|error| match error {
        Error::Refused(error) => error.into(),
        Error::Store(why) => Failure::Store(format!("the change was not confirmed: {why}")),
    })
}

fn span(length: Nanos, end: Option<Micros>) -> String {
    let until = end.map(|end| format!(", until {}", moment(end))).unwrap_or_default();
    format!("for {}{until}", Spelled(length))
}

/// What there is to say after a change has arrived.
struct Report {
    change: Change,
    /// The breaker and the store's time, unless the store has failed since the change.
    reading: Option<(BreakerView, Micros)>,
    removed: Option<Vec<String>>,
    lines: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    change: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    removed: Option<&'a [String]>,
    warnings: &'a [String],
    breaker: Option<json::Breaker<'a>>,
}

impl Report {
    fn read(fleet: &mut Fleet, target: &Target, change: Change) -> Self {
        let (reading, warnings) = match fleet.operator.look(&target.name) {
            Ok(mut survey) => {
                let breaker = survey.breakers.pop().unwrap_or_else(|| why::unused(&target.name));
                (Some((breaker, survey.now)), Vec::new())
            }
            Err(error) => (None, vec![format!("the change arrived, but then {error}")]),
        };
        Self { change, reading, removed: None, lines: Vec::new(), warnings }
    }

    fn breaker(&self) -> Option<&BreakerView> {
        self.reading.as_ref().map(|(breaker, _)| breaker)
    }

    fn say(&mut self, line: String) {
        self.lines.push(line);
    }

    fn say_overrides(&mut self, lead: &str, wanted: impl Fn(&str) -> bool) {
        let Some((breaker, now)) = &self.reading else { return };
        for one in breaker.overrides.iter().filter(|one| wanted(&one.key)) {
            let until = moment_from(*now, one.until);
            self.lines.push(format!("{lead}: {}={}, until {until}", one.key, one.value));
        }
    }

    fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    fn warn_if_nobody(&mut self, later: &str) {
        if self.breaker().is_some_and(|breaker| breaker.members == 0) {
            self.warn(format!("no member is connected; {later}"));
        }
    }

    fn warn_of_mode(&mut self, mode: Mode, effect: &str) {
        let Some(breaker) = self.breaker() else { return };
        let overridden = breaker.overrides.iter().any(|one| one.mode() == Some(mode));
        let (members, all) = (status::in_mode(breaker, mode), count(breaker.members, "member"));
        if overridden {
            self.warn(format!(
                "the override mode={mode} is in force, so members {effect}; unset it"
            ));
        } else if members > 0 {
            self.warn(format!("{members} of {all} {effect}, being in {mode}"));
        }
    }

    fn print(self, out: &mut Output) -> Result<(), Failure> {
        let Self { change, reading, removed, lines, warnings } = &self;
        if out.wants_json {
            let breaker = reading.as_ref().map(|(breaker, now)| json::Breaker::new(breaker, *now));
            out.json(&JsonReport {
                change: *change,
                removed: removed.as_deref(),
                warnings,
                breaker,
            })?;
        } else {
            lines.iter().try_for_each(|line| out.line(line))?;
        }
        warnings.iter().try_for_each(|warning| out.warn(warning))
    }
}
