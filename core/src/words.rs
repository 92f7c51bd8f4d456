//! The vocabulary that all hosts share.

/// Declares an enum whose members have fixed names, and numbers that follow their order.
/// Bindings expose both, so new members go at the end.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $member:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$about])* $member,)* }

        impl $name {
            /// Every member, in order.
            pub const ALL: &[Self] = &[$(Self::$member,)*];
            /// The name of every member, in order.
            pub const NAMES: &[&str] = &[$($word,)*];

            /// The member's name, in snake_case.
            pub const fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

words! {
    /// What a breaker's state reads.
    State {
        /// Calls go through.
        Closed = "closed",
        /// Calls are rejected.
        Open = "open",
        /// Only probes go through.
        HalfOpen = "half_open",
    }
}

words! {
    /// How far a breaker acts on its circuit.
    Mode {
        /// Everything applies.
        Enforce = "enforce",
        /// Rejections are counted and reported, and the calls run all the same.
        DryRun = "dry_run",
        /// Every call is rejected.
        ForceOpen = "force_open",
        /// The circuit is left out; limits, timeouts and retries apply.
        ForceClosed = "force_closed",
        /// Only fallbacks apply.
        Disabled = "disabled",
    }
}

words! {
    /// Why a call was rejected.
    Reason {
        /// The circuit is open, or all its probes are running.
        Open = "open",
        /// No slot is free.
        Bulkhead = "bulkhead",
        /// The rate limit is spent.
        RateLimit = "rate_limit",
        /// `max_wait` or the deadline passed in the queue.
        QueueTimeout = "queue_timeout",
        /// The queue is longer than `shed_above`.
        Shed = "shed",
        /// The circuit has just closed and admits only a share of calls.
        RampUp = "ramp_up",
    }
}

words! {
    /// How a whole call ended.
    Status {
        /// The target gave a value.
        Ok = "ok",
        /// The target gave an error, or a value that counts as one.
        Failed = "failed",
        /// The target ran out of time.
        TimedOut = "timed_out",
        /// The caller gave up.
        Cancelled = "cancelled",
        /// The target never ran.
        Rejected = "rejected",
    }
}

words! {
    /// How a call hands over its result.
    Form {
        /// It returns the value and throws the error.
        Throw = "throw",
        /// It returns a result either way.
        Return = "return",
    }
}

words! {
    /// What an attempt counted as.
    Outcome {
        /// The dependency worked.
        Success = "success",
        /// It failed or timed out.
        Failure = "failure",
        /// The attempt says nothing about it.
        Ignored = "ignored",
    }
}

words! {
    /// What opened a circuit.
    Rule {
        /// The option of this name.
        FailureRate = "failure_rate",
        /// The option of this name.
        FailingFor = "failing_for",
        /// The option of this name.
        SlowCallRate = "slow_call_rate",
        /// The option of this name.
        ConsecutiveFailures = "consecutive_failures",
        /// The option of this name.
        FailureCount = "failure_count",
        /// Probes failed.
        ReopenAfter = "reopen_after",
        /// Every slot is taken.
        OpenAtCapacity = "open_at_capacity",
        /// Someone called `trip`.
        Trip = "trip",
        /// The mode of this name.
        ForceOpen = "force_open",
        /// A custom state said so.
        CustomState = "custom_state",
        /// The fleet opened.
        Fleet = "fleet",
    }
}

words! {
    /// The kinds of event.
    EventKind {
        /// An attempt was admitted.
        Started = "started",
        /// An attempt succeeded.
        Success = "success",
        /// An attempt failed or timed out.
        Failure = "failure",
        /// An attempt counted for nothing.
        Ignored = "ignored",
        /// An attempt was rejected, or would have been.
        Rejected = "rejected",
        /// An attempt after the first was admitted.
        Retry = "retry",
        /// A fallback was used.
        Fallback = "fallback",
        /// A whole call ended.
        Completed = "completed",
        /// The state became open.
        Opened = "opened",
        /// The first probe was admitted.
        HalfOpened = "half_opened",
        /// The state became closed.
        Closed = "closed",
        /// The store or a custom storage failed.
        StoreError = "store_error",
    }
}
