//! Runs the attempts of a hedged call side by side. The call's own future polls them all, so this
//! needs no runtime, and dropping that future drops them.

use std::fmt::Debug;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;

use libbreaker_core::Permit;
use libbreaker_core::protocol::{Injection, Input};
use libbreaker_core::time::Nanos;
use libbreaker_host::probe::probing;

use crate::Attempt;
use crate::interpreter::{Next, Order};
use crate::run::{Adapter, Run};
use crate::wait::{sleep_until, within};

struct Running<F> {
    order: Order,
    permit: Option<Permit>,
    allowed: Nanos,
    future: Pin<Box<F>>,
}

/// Follows the core from `first` for as long as some attempt is to run, and drops those that are left.
pub(crate) async fn race<T, E: Debug, F>(
    run: &mut Run<'_, T, E>,
    first: Order,
    target: &mut impl FnMut(Attempt) -> F,
    adapter: &mut impl Adapter<E>,
) -> Next
where
    F: Future<Output = Result<T, E>>,
{
    let engine = &run.work.breaker.0;
    let (mut running, mut next) = (Vec::<Running<_>>::new(), Next::Run(first));
    while let Next::Run(order) = next {
        // The call cannot end with an earlier failure now, and that may hold a connection.
        run.last = None;
        if order.injection != Injection::None {
            next = run.inject(order);
            continue;
        }
        if !running.iter().any(|it| it.order.attempt == order.attempt) {
            let future = run.start(order, target);
            let future = Box::pin(async move {
                let mut future = pin!(future);
                within(engine.time(), order.until, |context| {
                    probing(engine, order.probe, || future.as_mut().poll(context))
                })
                .await
            });
            let (permit, allowed) = (run.work.task.permit(), run.allowed());
            running.push(Running { order, permit, allowed, future });
        }
        let mut due = pin!(sleep_until(engine.time(), order.resume_at));
        let ended = poll_fn(|context| {
            for (index, attempt) in running.iter_mut().enumerate() {
                if let Poll::Ready(output) = attempt.future.as_mut().poll(context) {
                    return Poll::Ready(Some((index, output)));
                }
            }
            due.as_mut().poll(context).map(|()| None)
        });
        let Some((index, (result, pause))) = ended.await else {
            next = run.follow(Input::Resume);
            continue;
        };
        let Running { order, permit, allowed, .. } = running.remove(index);
        adapter.note(permit, order.until);
        run.work.task.set_pause(pause);
        next = match result {
            Some(result) => run.answer(order.attempt, result, adapter),
            None => run.time_out(order.attempt, allowed),
        };
    }
    next
}
