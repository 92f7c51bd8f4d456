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
