//! The fleet in Prometheus's text format.

use std::fmt::{Display, Write};

use hyper::body::Bytes;
use libbreaker_core::State;
use libbreaker_core::prometheus::Label;
use libbreaker_core::time::Decimal;
use libbreaker_host::operator::{BreakerView, Survey};

/// A gauge's name after `breaker_fleet_`, its help, and its value for a breaker.
type Count = (&'static str, &'static str, fn(&BreakerView) -> u64);

const COUNTS: &[Count] = &[
    ("members", "Processes that have the breaker.", |b| b.members),
    ("failing_members", "Members that are failing while the fleet is closed.", |b| {
        b.circuit.failing
    }),
    ("open_alone_members", "Members that are open only for themselves.", |b| b.circuit.open_alone),
    ("refusing_members", "Members that could not apply an override.", |b| b.refusals.len() as u64),
    ("window_calls", "Pooled calls in the members' windows.", |b| b.circuit.calls),
    ("window_failures", "Failures among those calls.", |b| b.circuit.failures),
    ("reopenings", "How often probes have failed since the fleet opened.", |b| {
        b.circuit.reopenings
    }),
    ("overrides", "Options that are overridden.", |b| b.overrides.len() as u64),
];

/// All that is known while the store cannot be read.
pub fn lost() -> Bytes {
    Page::new(false).text.into()
}

pub fn render(Survey { now, processes, breakers, .. }: &Survey) -> String {
    let mut page = Page::new(true);
    page.begin("processes", "Registries that are connected to the store.");
    page.alone(processes);

    page.begin("state", "1 for the state of the fleet's circuit, 0 for the others.");
    for breaker in breakers {
        page.states(breaker, breaker.circuit.state);
    }
    page.begin("dry_run_state", "The same for the circuit of the members in dry_run.");
    for breaker in breakers {
        breaker.dry_run.iter().for_each(|circuit| page.states(breaker, circuit.state));
    }
    page.begin("open_remaining_seconds", "The time until the next probe is due.");
    for breaker in breakers {
        let left = breaker.circuit.until.map_or(0, |until| until.saturating_sub(*now));
        page.of(breaker, "", Decimal(left, 1_000_000));
    }
    page.begin("mode_members", "Members in each mode.");
    for breaker in breakers {
        for (mode, members) in &breaker.modes {
            page.of(breaker, format_args!(",mode={}", Label(mode)), members);
        }
    }
    for (name, help, value) in COUNTS {
        page.begin(name, help);
        breakers.iter().for_each(|breaker| page.of(breaker, "", value(breaker)));
    }
    page.text
}

struct Page {
    text: String,
    /// The gauge that samples now belong to.
    gauge: String,
}

impl Page {
    fn new(store_is_up: bool) -> Self {
        let mut page = Self { text: String::new(), gauge: String::new() };
        page.begin("store_up", "1 if the store could be read. If not, no other gauge is given.");
        page.alone(u8::from(store_is_up));
        page
    }

    fn begin(&mut self, name: &str, help: &str) {
        self.gauge = format!("breaker_fleet_{name}");
        let _ = writeln!(self.text, "# HELP {0} {help}\n# TYPE {0} gauge", self.gauge);
    }

    fn alone(&mut self, value: impl Display) {
        let _ = writeln!(self.text, "{} {value}", self.gauge);
    }

    fn of(&mut self, breaker: &BreakerView, labels: impl Display, value: impl Display) {
        let name = Label(&breaker.name);
        let _ = writeln!(self.text, "{}{{breaker={name}{labels}}} {value}", self.gauge);
    }

    fn states(&mut self, breaker: &BreakerView, current: State) {
        for state in State::ALL {
            self.of(breaker, format_args!(r#",state="{state}""#), u8::from(*state == current));
        }
    }
}
