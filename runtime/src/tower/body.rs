//! Response bodies that count against the dependency if they break.

use std::fmt::{self, Debug};
use std::pin::Pin;
use std::task::{Context, Poll};

use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::Nanos;
use libbreaker_core::{Broken, Permit};
use tower_layer::Layer;
use tower_service::Service;

use super::{BreakerLayer, BreakerService};
use crate::interpreter::Work;
use crate::{BoxError, Breaker};

/// The layer that [`BreakerLayer::watch_bodies`] makes.
pub struct WatchingLayer<B>(pub(super) BreakerLayer<B>);

impl<S, B> Layer<S> for WatchingLayer<B> {
    type Service = WatchingService<S, B>;

    fn layer(&self, inner: S) -> Self::Service {
        WatchingService(self.0.layer(inner))
    }
}

/// A [`BreakerService`] whose responses have a [`WatchedBody`].
pub struct WatchingService<S, B>(BreakerService<S, B>);

impl<S, B, R> Service<Request<B>> for WatchingService<S, B>
where
    S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + 'static,
    B: Send + 'static,
    R: Send + 'static,
{
    type Response = Response<WatchedBody<R>>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let sending = self.0.send(request);
        Box::pin(async move {
            let (response, watch) = sending.await?;
            Ok(response.map(|inner| WatchedBody { inner, watch }))
        })
    }
}

pin_project_lite::pin_project! {
    /// A response's body, with the same frames and errors. It holds no slot of its breaker.
    ///
    /// An error counts as a failure. So does dropping it when a read has waited for the breaker's
    /// `timeout` or `abandoned_after`, whichever is shorter.
    pub struct WatchedBody<R> {
        #[pin]
        inner: R,
        watch: Option<Watch>,
    }
}

impl<R: Body<Error: Debug>> Body for WatchedBody<R> {
    type Data = R::Data;
    type Error = R::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<R::Data>, R::Error>>> {
        let body = self.project();
        let poll = body.inner.poll_frame(context);
        if let Some(watch) = body.watch {
            let since = watch.waiting_since.take();
            match &poll {
                Poll::Pending => watch.waiting_since = since.or_else(|| Some(watch.now())),
                Poll::Ready(Some(Err(error))) => {
                    watch.breaker.0.note_error_type(std::any::type_name::<R::Error>);
                    watch.report(Broken::Failed, error);
                    *body.watch = None;
                }
                Poll::Ready(_) => {}
            }
        }
        poll
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

/// The success that a broken body replaces.
pub(super) struct Watch {
    pub breaker: Breaker,
    pub permit: Permit,
    /// When the read began that has had no answer yet.
    pub waiting_since: Option<Nanos>,
}

impl Watch {
    fn now(&self) -> Nanos {
        self.breaker.0.time().now()
    }

    fn report(&self, how: Broken, error: &dyn Debug) {
        let input = Input::BodyBroke { permit: self.permit, how };
        Work::new(&self.breaker, Task::default()).follow(input, Some(error));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(since) = self.waiting_since {
            let waited = self.now().saturating_sub(since);
            self.report(Broken::Cancelled { waited }, &"the body stalled");
        }
    }
}

impl<B> Clone for WatchingLayer<B> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Clone, B> Clone for WatchingService<S, B> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<B> Debug for WatchingLayer<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WatchingLayer").field(&self.0).finish()
    }
}

impl<S: Debug, B> Debug for WatchingService<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WatchingService").field(&self.0).finish()
    }
}

impl<R: Debug> Debug for WatchedBody<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WatchedBody").field(&self.inner).finish()
    }
}
