use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use libbreaker::*;

use crate::support::*;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    static BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        BYTES.set(BYTES.get() + layout.size() as isize);
        // SAFETY: our caller makes the same promises that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.set(BYTES.get() - layout.size() as isize);
        // SAFETY: our caller makes the same promises that this needs.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_healthy_call_allocates_nothing() {
    let limited = Options::new().set("timeout", "1h").retries(2).max_concurrent(9);
    for options in [Options::new(), Options::new().window_calls(100), limited] {
        let (breaker, clock) = manual(options);
        breaker.on(EventKind::Opened, |_| {});
        let (before, captured) = (ALLOCATIONS.get(), 2);
        for _ in 0..1000 {
            clock.advance(ms(30));
            assert_eq!(breaker.execute(up), Ok(1));
            assert_eq!(breaker.call().ignore(|_| true).execute_or(up, |_| Ok(captured)), Ok(1));
            assert!(breaker.try_execute(up).is_ok());
            assert_eq!(breaker.call().retries(1).execute(up), Ok(1));
            breaker.start().unwrap().success();
            let future = pin!(breaker.execute_async(async |attempt| up(attempt)));
            assert_eq!(future.poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(1)));
        }
        assert_eq!(ALLOCATIONS.get(), before);
    }
}

#[test]
fn an_idle_breaker_takes_under_a_kilobyte_and_gives_it_back() {
    let before = BYTES.get();
    let breaker = Breaker::new("payments", Options::new()).unwrap();
    assert!(breaker.execute(up).is_ok() && breaker.execute(down).is_err());
    assert!(BYTES.get() - before <= 1000, "{}", BYTES.get() - before);
    drop(breaker);
    assert_eq!(BYTES.get(), before);
}

#[test]
fn endless_names_leave_memory_flat() {
    let registry = Registry::new();
    registry.configure_toml("max_breakers = 1000").unwrap();
    let before = BYTES.get();
    let [warm, later] = [0..10_000, 10_000..1_000_000].map(|names| {
        names.for_each(|name| {
            assert_eq!(registry.get(&format!("{name:07}")).unwrap().execute(up), Ok(1))
        });
        BYTES.get() - before
    });
    assert!(later < warm + warm / 10, "{warm} then {later}");
    assert_eq!(registry.snapshot().breakers.len(), 1000);
}
