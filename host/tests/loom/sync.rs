use std::sync::atomic::Ordering::{Acquire, Release};

/// Loom cannot see that the standard one orders the making of its value before each use of it.
#[derive(Debug)]
pub struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    made: atomic::AtomicU64,
}

impl<T> OnceLock<T> {
    pub fn new() -> Self {
        Self { value: std::sync::OnceLock::new(), made: atomic::AtomicU64::new(0) }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.get().filter(|_| self.made.load(Acquire) == 1)
    }

    /// The lane calls this only under the breaker's lock.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let first = self.value.get().is_none();
        let value = self.value.get_or_init(make);
        if first {
            self.made.store(1, Release);
        }
        value
    }
}

pub mod atomic {
    use std::ops::Deref;
    use std::sync::atomic::Ordering;

    use checker::sync::atomic;

    /// Loom leaves a plain store unordered against a concurrent `fetch_add`, and so lets a later
    /// `swap` skip the store, which the memory model forbids. A store made by `swap` is ordered.
    #[derive(Debug)]
    pub struct AtomicU64(atomic::AtomicU64);

    impl AtomicU64 {
        pub fn new(value: u64) -> Self {
            Self(atomic::AtomicU64::new(value))
        }

        pub fn store(&self, value: u64, order: Ordering) {
            self.0.swap(value, order);
        }
    }

    impl Deref for AtomicU64 {
        type Target = atomic::AtomicU64;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }
}
