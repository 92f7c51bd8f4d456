//! The fast lane must change nothing but the cost of a call.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};

use libbreaker::*;

use crate::support::*;

struct Random(u64);

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }
}

/// All that callers, targets and listeners see of some overlapping calls, a millisecond at a time.
fn play(seed: u64, on_lane: bool) -> Vec<String> {
    let random = &mut Random(seed);
    let choices: [(&str, &[&str]); 7] = [
        ("timeout", &["off", "6ms"]),
        ("slow_call", &["off", "4ms"]),
        ("max_concurrent", &["off", "2"]),
        ("max_queue", &["0", "2"]),
        ("histogram", &["false", "true"]),
        ("retries", &["0", "0", "1"]),
        ("consecutive_failures", &["off", "2"]),
    ];
    let options = Options::new().set("seed", "1").open_for(ms(10)).retry_delay(ms(2));
    let options = choices.iter().fold(options, |all, (key, it)| all.set(key, random.pick(it)));
    let (breaker, clock) = manual(options);
    use EventKind::*;
    let kinds = [Success, Failure, Ignored, Rejected, Opened, Closed];
    let kinds: Vec<_> = kinds.into_iter().filter(|_| random.pick(&[true, false])).collect();
    let log = Log::of(&breaker, &kinds, |event| format!("{event:?}"));
    if !on_lane {
        breaker.on(Started, |_| {});
    }

    let (now, wakers) = (&Cell::new(0), &RefCell::new(Vec::<Waker>::new()));
    let (breaker, log, mut tasks) = (&breaker, &log, Vec::new());
    for step in 0..150 {
        let (takes, reply) =
            (random.pick(&[0, 1, 4, 6, 9]), random.pick(&[Ok(1), Ok(1), Err("down")]));
        let target = move |attempt: Attempt| {
            log.push(format!("{step} has {:?}", attempt.remaining()));
            let ends = now.get() + takes;
            poll_fn(move |context| {
                wakers.borrow_mut().push(context.waker().clone());
                if now.get() < ends { Poll::Pending } else { Poll::Ready(reply) }
            })
        };
        let call = random.pick(&["plain", "fallback", "returning", "permit", "none", "none"]);
        tasks.push(Task::new(async move {
            log.push(match call {
                "plain" => format!("{:?}", breaker.execute_async(target).await),
                "fallback" => {
                    format!("{:?}", breaker.execute_or_async(target, async |_| Ok(2)).await)
                }
                "returning" => format!("{:?}", breaker.try_execute_async(target).await),
                "permit" => format!("{:?}", breaker.start().map(Permit::success)),
                _ => return,
            });
        }));
        tasks.retain_mut(|task| task.poll().is_none());
        if step % 25 == 0 && !tasks.is_empty() {
            drop(tasks.remove(0));
            log.push(format!("{:?}", breaker.snapshot()));
        }
        now.set(step + 1);
        clock.advance(ms(1));
        wakers.take().into_iter().for_each(Waker::wake);
    }
    log.push(format!("{:?}", breaker.snapshot()));
    log.take()
}

#[test]
fn results_are_the_same_with_and_without_the_lane() {
    for seed in 0..100 {
        let (without, with) = (play(seed, false), play(seed, true));
        assert!(without.len() > 100 && without.len() == with.len(), "seed {seed}");
        without.iter().zip(&with).for_each(|(a, b)| assert_eq!(a, b, "seed {seed}"));
    }
}

#[test]
fn a_wait_on_the_system_clock_is_never_too_short_nor_longer_than_the_period() {
    let (breaker, period) = (Breaker::new("test", Options::new()).unwrap(), ms(3_600_000));
    breaker.trip_for(period).unwrap();
    let wait = breaker.start().unwrap_err().retry_after().unwrap();
    assert!(breaker.snapshot().retry_after.unwrap() <= wait && wait <= period);
}

#[test]
fn rejections_of_several_breakers_keep_their_own_names() {
    let breakers = ["a", "b"].map(|name| Breaker::new(name, Options::new()).unwrap());
    breakers.iter().for_each(Breaker::trip);
    for at in [0, 0, 1, 0] {
        assert_eq!(breakers[at].start().unwrap_err().breaker(), breakers[at].name());
    }
}
