//! What the page shows. The filter and the caps apply here, so that the answer is small however
//! large the fleet is.

use libbreaker_core::{Mode, State};
use libbreaker_host::operator::BreakerView;
use serde::Serialize;

use super::reader::Reading;
use crate::{json, log, status};

const MOST_ROWS: usize = 200;
const MOST_ENTRIES: usize = 50;

#[derive(Serialize)]
struct View<'a> {
    store: &'a str,
    now: json::Time,
    garbage: bool,
    totals: Totals,
    /// How many breakers pass the filter.
    matching: usize,
    rows: Vec<Row<'a>>,
    selected: Option<json::Breaker<'a>>,
    /// Why members of the selected breaker refuse an override.
    refusals: Vec<String>,
    /// That of the selected breaker, or else of all. Newest first.
    history: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Totals {
    open: usize,
    half_open: usize,
    failing: usize,
    overridden: usize,
    breakers: usize,
    processes: u64,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    breaker: json::Breaker<'a>,
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    entry: json::Entry<'a>,
    headline: String,
    detail: Option<String>,
}

/// The query may give a `filter` on names, and the `name` of the selected breaker.
pub fn render(Reading { store, survey, history, .. }: &Reading, query: &str) -> Vec<u8> {
    let parameter = |wanted: &str| {
        let mut all = form_urlencoded::parse(query.as_bytes());
        all.find(|(key, _)| key == wanted).map(|(_, value)| value).unwrap_or_default()
    };
    let (filter, name) = (parameter("filter").trim().to_lowercase(), parameter("name"));
    let (breakers, now) = (&survey.breakers, survey.now);

    let passes = |breaker: &&BreakerView| breaker.name.to_lowercase().contains(&filter);
    let matching: Vec<_> = breakers.iter().filter(passes).collect();
    let rows = matching.iter().take(MOST_ROWS).map(|breaker| Row {
        breaker: json::Breaker::new(breaker, now),
        remarks: status::remarks(breaker),
    });
    let selected = breakers.iter().find(|breaker| breaker.name == name);
    let entries = history.iter().rev().filter(|entry| name.is_empty() || entry.breaker == name);
    let entries = entries.take(MOST_ENTRIES).map(|entry| Entry {
        entry: json::Entry::from(&**entry),
        headline: log::headline(entry),
        detail: log::detail(entry),
    });
    let view = View {
        store,
        now: json::Time(now),
        garbage: survey.garbage,
        totals: totals(breakers, survey.processes),
        matching: matching.len(),
        rows: rows.collect(),
        selected: selected.map(|breaker| json::Breaker::new(breaker, now)),
        refusals: selected.map(status::refusals).unwrap_or_default(),
        history: entries.collect(),
    };
    serde_json::to_vec(&view).unwrap_or_default()
}

fn totals(breakers: &[BreakerView], processes: u64) -> Totals {
    let count =
        |test: &dyn Fn(&BreakerView) -> bool| breakers.iter().filter(|one| test(one)).count();
    let in_state = |state: &str| count(&|breaker| status::effective_state(breaker) == state);
    Totals {
        open: in_state(State::Open.name()) + in_state(Mode::ForceOpen.name()),
        half_open: in_state(State::HalfOpen.name()),
        failing: count(&|breaker| breaker.circuit.failing > 0),
        overridden: count(&|breaker| !breaker.overrides.is_empty()),
        breakers: breakers.len(),
        processes,
    }
}
