//! Every key with its kind and default, and the presets.

use crate::chance::{Share, WHOLE};
use crate::time::{HOUR, MILLISECOND, MINUTE, SECOND};
use crate::words::Mode;

/// The value of an option that is off: a threshold that is never reached, a time that never comes.
pub const OFF: u64 = u64::MAX;

const PERCENT: Share = WHOLE / 100;
const MANY: u32 = 1_000_000_000;
const KEPT: u32 = 100_000;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Duration,
    /// A duration that may be 0.
    Delay,
    Share,
    /// A share above 0%.
    Threshold,
    /// A whole number from the first to the second.
    Count(u8, u32),
    Seed,
    Rate,
    Flag,
    Mode,
    Preset,
    Name,
}

macro_rules! table {
    ($($key:ident $name:literal $kind:expr, $default:expr, $off:literal;)*) => {
        /// An option. docs/options.md says what each means.
        #[allow(missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Key { $($key,)* }

        pub(super) const KEYS: &[Key] = &[$(Key::$key,)*];
        pub(super) const NAMES: &[&str] = &[$($name,)*];
        pub(super) const DEFAULTS: &Values = &[$($default,)*];
        const KINDS: &[Kind] = &[$($kind,)*];
        const MAY_BE_OFF: &[bool] = &[$($off,)*];
    };
}

pub(super) type Values = [u64; KEYS.len()];

// The last column says whether the option may be "off". A default that follows another option
// stands here as it comes out when nothing is given; `Settings::resolve` derives it.
table! {
    FailingFor          "failing_for"          Kind::Duration,       SECOND,               true;
    FailureRate         "failure_rate"         Kind::Threshold,      50 * PERCENT,         true;
    ConsecutiveFailures "consecutive_failures" Kind::Count(1, MANY), OFF,                  true;
    FailureCount        "failure_count"        Kind::Count(1, KEPT), OFF,                  true;
    SlowCallRate        "slow_call_rate"       Kind::Threshold,      OFF,                  true;
    SlowCall            "slow_call"            Kind::Duration,       OFF,                  true;
    MinCalls            "min_calls"            Kind::Count(1, MANY), 20,                   false;
    Window              "window"               Kind::Duration,       10 * SECOND,          false;
    WindowCalls         "window_calls"         Kind::Count(1, KEPT), OFF,                  true;
    OpenFor             "open_for"             Kind::Duration,       5 * SECOND,           false;
    OpenForMax          "open_for_max"         Kind::Duration,       5 * SECOND,           false;
    OpenJitter          "open_jitter"          Kind::Share,          0,                    false;
    RetryAfterMax       "retry_after_max"      Kind::Duration,       5 * MINUTE,           false;
    Probes              "probes"               Kind::Count(1, 100),  1,                    false;
    ProbeLease          "probe_lease"          Kind::Duration,       5 * SECOND,           false;
    CloseAfter          "close_after"          Kind::Count(1, MANY), 1,                    false;
    ReopenAfter         "reopen_after"         Kind::Count(1, MANY), 1,                    false;
    RampUp              "ramp_up"              Kind::Duration,       OFF,                  true;
    MaxConcurrent       "max_concurrent"       Kind::Count(1, MANY), OFF,                  true;
    OpenAtCapacity      "open_at_capacity"     Kind::Flag,           0,                    false;
    RateLimit           "rate_limit"           Kind::Rate,           OFF,                  true;
    Burst               "burst"                Kind::Count(1, MANY), OFF,                  false;
    MaxQueue            "max_queue"            Kind::Count(0, KEPT), 0,                    false;
    MaxWait             "max_wait"             Kind::Duration,       OFF,                  true;
    ShedAbove           "shed_above"           Kind::Count(1, KEPT), OFF,                  true;
    Bulkhead            "bulkhead"             Kind::Name,           OFF,                  true;
    Timeout             "timeout"              Kind::Duration,       OFF,                  true;
    Deadline            "deadline"             Kind::Duration,       OFF,                  true;
    AbandonedAfter      "abandoned_after"      Kind::Duration,       SECOND,               true;
    Retries             "retries"              Kind::Count(0, MANY), 0,                    false;
    RetryDelay          "retry_delay"          Kind::Delay,          100 * MILLISECOND,    false;
    RetryDelayMax       "retry_delay_max"      Kind::Duration,       10 * SECOND,          false;
    RetryJitter         "retry_jitter"         Kind::Share,          WHOLE,                false;
    RetryBudget         "retry_budget"         Kind::Share,          20 * PERCENT,         true;
    Mode                "mode"                 Kind::Mode,           Mode::Enforce as u64, false;
    Quorum              "quorum"               Kind::Share,          51 * PERCENT,         false;
    SyncInterval        "sync_interval"        Kind::Duration,       100 * MILLISECOND,    false;
    Histogram           "histogram"            Kind::Flag,           0,                    false;
    Seed                "seed"                 Kind::Seed,           OFF,                  false;
    Preset              "preset"               Kind::Preset,         OFF,                  true;
}

/// Options that hold host objects. Bindings take them out, so here they only improve messages.
pub(super) const HOST_NAMES: &[&str] =
    &["fallback", "ignore", "fail_if", "retry_if", "clock", "monitor", "state", "storage"];

/// What other breakers call some options. Spelling alone would send `resetTimeout` to `timeout`.
pub(super) const PEER_NAMES: &[(Key, &str)] = &[
    (Key::OpenFor, "resetTimeout recoveryTimeout halfOpenAfter waitDurationInOpenState"),
    (Key::ConsecutiveFailures, "failMax failureThreshold"),
    (Key::FailureRate, "errorThresholdPercentage"),
    (Key::MinCalls, "volumeThreshold"),
    (Key::Window, "rollingCountTimeout"),
    (Key::CloseAfter, "successThreshold"),
    (Key::MaxConcurrent, "capacity"),
];

pub(super) const PRESET_NAMES: &[&str] = &["coldfusion", "breaker_box", "mjolnir"];

pub(super) const PRESETS: &[&[(Key, u64)]] = &[
    &[
        (Key::FailureCount, 10),
        (Key::Window, MINUTE),
        (Key::OpenFor, MINUTE),
        (Key::MaxConcurrent, 10),
        (Key::OpenAtCapacity, 1),
    ],
    &[(Key::FailureCount, 2), (Key::Window, 2 * MINUTE), (Key::OpenFor, HOUR), (Key::Quorum, 0)],
    &[
        (Key::FailureRate, 50 * PERCENT),
        (Key::FailingFor, OFF),
        (Key::MinCalls, 10),
        (Key::Window, 30 * SECOND),
        (Key::OpenFor, 10 * SECOND),
        (Key::MaxConcurrent, 10),
        (Key::Timeout, 2 * SECOND),
    ],
];

impl Key {
    /// The key's name, in snake_case.
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    pub(super) fn kind(self) -> Kind {
        KINDS[self as usize]
    }

    pub(super) fn may_be_off(self) -> bool {
        MAY_BE_OFF[self as usize]
    }
}
