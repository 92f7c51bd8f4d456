//! Snapshots in Prometheus's text format.

use alloc::{format, string::String};
use core::fmt::{self, Display, Write};

use crate::bulkhead::BulkheadSnapshot;
use crate::chance::WHOLE;
use crate::histogram::Histogram;
use crate::options::Key;
use crate::snapshot::Snapshot;
use crate::time::{Decimal, SECOND};
use crate::words::{Mode, Outcome, Reason, State};

/// A metric with at most one sample for each `T`: its name after `breaker_`, its help, and its value.
type Simple<T> = (&'static str, &'static str, fn(&T) -> Option<Decimal>);

const OF_BREAKERS: &[Simple<Snapshot>] = &[
    ("timeouts_total", "Attempts that timed out; also counted as failures.", |b| whole(b.timeouts)),
    ("retries_total", "Attempts after a failure of their call.", |b| whole(b.retries)),
    ("fallbacks_total", "Calls answered by a fallback.", |b| whole(b.fallbacks)),
    ("hedges_total", "Attempts that started beside a running one.", |b| whole(b.hedges)),
    ("injected_failures_total", "Attempts given an injected failure.", |b| {
        whole(b.injected_failures)
    }),
    ("injected_delays_total", "Attempts given an injected delay.", |b| whole(b.injected_delays)),
    ("concurrency_limit", "The limit that adaptive_limit has found.", |b| {
        whole(b.concurrency_limit?)
    }),
    ("usual_failure_ratio", "The share of calls that fail on a good day.", |b| {
        Some(Decimal(b.usual_failure_rate?, WHOLE))
    }),
    ("usual_duration_seconds", "How long a success takes on a good day.", |b| {
        Some(Decimal(b.usual_duration?, SECOND))
    }),
    ("overdue_after_seconds", "The age at which an unanswered call is taken to hang.", |b| {
        Some(Decimal(b.overdue_after?, SECOND))
    }),
    ("in_flight", "Attempts running now.", |b| whole(b.in_flight)),
    ("queued", "Calls waiting now.", |b| whole(b.queued)),
    ("max_concurrent", "The limit on running attempts.", |b| {
        whole(b.options.get(Key::MaxConcurrent)?)
    }),
    ("max_queue", "The limit on waiting calls.", |b| whole(b.options[Key::MaxQueue])),
    ("rate_limit_per_second", "The limit on the rate of attempts.", |b| {
        let (thousandths, period) = b.options.rate_limit()?;
        // In millionths, which hold both one call a day and a billion a millisecond.
        let rate = u128::from(thousandths) * 1000 * u128::from(SECOND) / u128::from(period);
        Some(Decimal(rate as u64, 1_000_000))
    }),
    ("timeout_seconds", "The limit on one attempt.", |b| seconds(b, Key::Timeout)),
    ("deadline_seconds", "The limit on a whole call.", |b| seconds(b, Key::Deadline)),
];

const OF_BULKHEADS: &[Simple<BulkheadSnapshot>] = &[
    ("bulkhead_in_flight", "Slots taken in a shared bulkhead.", |b| whole(b.in_flight)),
    ("bulkhead_queued", "Calls waiting for a shared bulkhead.", |b| whole(b.queued)),
    ("bulkhead_max_concurrent", "The slots of a shared bulkhead.", |b| {
        whole(b.options.get(Key::MaxConcurrent)?)
    }),
    ("bulkhead_concurrency_limit", "The limit that its adaptive_limit has found.", |b| {
        whole(b.concurrency_limit?)
    }),
    ("bulkhead_max_queue", "The limit on its waiting calls.", |b| whole(b.options[Key::MaxQueue])),
];

/// The metrics of these breakers and shared bulkheads.
pub fn render(breakers: &[Snapshot], bulkheads: &[(impl AsRef<str>, BulkheadSnapshot)]) -> String {
    let mut page = Page::default();
    page.begin("state", "gauge", "1 for the state that the breaker reads, 0 for the others.");
    for breaker in breakers {
        for state in State::ALL {
            page.of(
                breaker,
                "",
                format_args!(r#",state="{state}""#),
                u8::from(breaker.state == *state),
            );
        }
    }
    page.begin(
        "opened_by",
        "gauge",
        "1 for the rule that opened the circuit, while it is not closed.",
    );
    for breaker in breakers {
        if let Some(rule) = breaker.rule {
            page.of(breaker, "", format_args!(r#",rule="{rule}""#), 1);
        }
    }
    page.begin("mode", "gauge", "1 for the breaker's mode.");
    for breaker in breakers {
        page.of(breaker, "", format_args!(r#",mode="{}""#, breaker.mode), 1);
    }
    page.begin("calls_total", "counter", "Attempts that have ended, by outcome.");
    for breaker in breakers {
        let totals = [breaker.successes, breaker.failures, breaker.ignored];
        for (outcome, total) in Outcome::ALL.iter().zip(totals) {
            page.of(breaker, "", format_args!(r#",outcome="{outcome}""#), total);
        }
    }
    page.begin(
        "rejections_total",
        "counter",
        "Attempts that were rejected, or in a dry run would have been.",
    );
    breakers.iter().for_each(|breaker| page.rejections(breaker));
    page.simple(OF_BREAKERS, "breaker", breakers.iter().map(|breaker| (&*breaker.name, breaker)));
    page.begin(
        "call_duration_seconds",
        "histogram",
        "How long successful and failed attempts took.",
    );
    for breaker in breakers {
        breaker.histograms.iter().for_each(|histogram| page.histogram(breaker, histogram));
    }
    page.simple(OF_BULKHEADS, "bulkhead", bulkheads.iter().map(|(name, one)| (name.as_ref(), one)));
    page.text
}

/// The metric of a registry that has a store.
#[doc(hidden)]
pub fn render_store(reachable: bool) -> String {
    let mut page = Page::default();
    page.begin("store_up", "gauge", "1 while the fleet's store answers, 0 while it fails.");
    format!("{}breaker_store_up {}\n", page.heading, u8::from(reachable))
}

/// How the samples of several workers make one: `sum`, `max` or `min`. `metric` is a whole name.
///
/// Counts and limits add up, since each worker has its own. A state reads 1 if any worker is in it,
/// and the store reads as up only if every worker reaches it.
#[doc(hidden)]
pub fn across_workers(metric: &str) -> &'static str {
    match metric.strip_prefix("breaker_").unwrap_or(metric) {
        "store_up" => "min",
        "state" | "mode" | "opened_by" => "max",
        "usual_failure_ratio" | "usual_duration_seconds" | "overdue_after_seconds" => "max",
        "timeout_seconds" | "deadline_seconds" => "max",
        _ => "sum",
    }
}

fn whole(number: u64) -> Option<Decimal> {
    Some(Decimal(number, 1))
}

fn seconds(breaker: &Snapshot, key: Key) -> Option<Decimal> {
    Some(Decimal(breaker.options.get(key)?, SECOND))
}

#[derive(Default)]
struct Page {
    text: String,
    metric: &'static str,
    /// Written with the first sample, so that a metric with none leaves no trace.
    heading: String,
}

impl Page {
    fn begin(&mut self, metric: &'static str, kind: &str, help: &str) {
        self.metric = metric;
        self.heading = format!("# HELP breaker_{metric} {help}\n# TYPE breaker_{metric} {kind}\n");
    }

    fn sample(&mut self, suffix: &str, labels: fmt::Arguments<'_>, value: &dyn Display) {
        let (heading, metric) = (core::mem::take(&mut self.heading), self.metric);
        let _ = writeln!(self.text, "{heading}breaker_{metric}{suffix}{{{labels}}} {value}");
    }

    fn of(
        &mut self,
        breaker: &Snapshot,
        suffix: &str,
        more: fmt::Arguments<'_>,
        value: impl Display,
    ) {
        self.sample(suffix, format_args!("breaker={}{more}", Label(&breaker.name)), &value);
    }

    fn simple<'a, T: 'a>(
        &mut self,
        metrics: &[Simple<T>],
        label: &str,
        subjects: impl Iterator<Item = (&'a str, &'a T)> + Clone,
    ) {
        for (metric, help, read) in metrics {
            self.begin(metric, if metric.ends_with("_total") { "counter" } else { "gauge" }, help);
            for (name, value) in subjects.clone().filter_map(|(name, one)| Some((name, read(one)?)))
            {
                self.sample("", format_args!("{label}={}", Label(name)), &value);
            }
        }
    }

    /// The series that the mode can raise are there from 0, or `increase` would miss their first rise.
    fn rejections(&mut self, breaker: &Snapshot) {
        for dry_run in [false, true] {
            for reason in Reason::ALL {
                let total = breaker.rejected_for(*reason, dry_run);
                if total > 0 || dry_run == (breaker.mode == Mode::DryRun) {
                    self.of(
                        breaker,
                        "",
                        format_args!(r#",reason="{reason}",dry_run="{dry_run}""#),
                        total,
                    );
                }
            }
        }
    }

    fn histogram(&mut self, breaker: &Snapshot, histogram: &Histogram) {
        let command = Label(histogram.command.as_deref().unwrap_or(""));
        let mut total = 0;
        for (index, count) in histogram.counts.iter().enumerate() {
            let bound = Histogram::BOUNDS_MS.get(index).map(|ms| Decimal((*ms).into(), 1000));
            let bound = bound.as_ref().map_or(&"+Inf" as &dyn Display, |bound| bound);
            total += count;
            self.of(breaker, "_bucket", format_args!(r#",command={command},le="{bound}""#), total);
        }
        self.of(
            breaker,
            "_sum",
            format_args!(",command={command}"),
            Decimal(histogram.sum_us, 1_000_000),
        );
        self.of(breaker, "_count", format_args!(",command={command}"), total);
    }
}

/// A user's text as one label value. The format has these three escapes and no others.
#[doc(hidden)]
pub struct Label<'a>(pub &'a str);

impl Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|letter| match letter {
            '"' | '\\' => write!(f, "\\{letter}"),
            '\n' => f.write_str("\\n"),
            _ => f.write_char(letter),
        })?;
        f.write_char('"')
    }
}
