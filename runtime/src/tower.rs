//! Breakers around an HTTP client, as tower middleware. Needs the `tower` feature.
//!
//! An error of the inner service, a timeout, 408, 429 and 5xx are failures, and `Retry-After` is
//! heeded. Only an idempotent request, or one with an `Idempotency-Key`, is retried or hedged. The
//! caller gets the last response whatever its status; the boxed error is the inner service's own, or
//! else a [`Rejected`](crate::Rejected), a [`TimedOut`](crate::TimedOut) or an
//! [`InjectedError`](crate::InjectedError).

mod body;
mod copies;

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use http::{Request, Response, header::RETRY_AFTER};
use libbreaker_core::Permit;
use libbreaker_core::time::Nanos;
use tower_layer::Layer;
use tower_service::Service;

pub use body::{WatchedBody, WatchingLayer, WatchingService};

use self::body::Watch;
use self::copies::{Copies, NoCopy};
use crate::hooks::Hooks;
use crate::http_rules as rules;
use crate::options::nanos;
use crate::run::Adapter;
use crate::{BoxError, Breaker, ConfigError, Error, Options, Registry, Status};
use libbreaker_host::Engine;

type Reader<A, R> = Arc<dyn Fn(&A) -> R + Send + Sync>;

/// Gives each origin a breaker. `B` is the type of the requests' bodies.
///
/// ```
/// use http_body_util::Full;
/// use hyper::body::Bytes;
/// use hyper_util::{client::legacy::Client, rt::TokioExecutor};
/// use libbreaker::{Options, tower::BreakerLayer};
/// use tower_layer::Layer;
///
/// let layer = BreakerLayer::<Full<Bytes>>::new(Options::new().retries(2).set("timeout", "2s"))?;
/// let client = layer.layer(Client::builder(TokioExecutor::new()).build_http::<Full<Bytes>>());
/// # Ok::<(), libbreaker::ConfigError>(())
/// ```
pub struct BreakerLayer<B> {
    options: Arc<Options>,
    registry: Registry,
    key: Reader<Request<B>, String>,
    copy_body: Reader<B, Option<B>>,
}

impl<B> BreakerLayer<B> {
    /// A layer whose breakers have these options, in a registry of its own. The options must hold
    /// by themselves, so a shared `bulkhead` belongs in the registry's configuration.
    pub fn new(options: Options) -> Result<Self, ConfigError>
    where
        B: Clone,
    {
        Self::streaming(options, |body| Some(body.clone()))
    }

    /// The same for bodies that are not `Clone`. A request is retried or hedged only if `copy_body`
    /// can copy its body.
    pub fn streaming(
        options: Options,
        copy_body: impl Fn(&B) -> Option<B> + Send + Sync + 'static,
    ) -> Result<Self, ConfigError> {
        // Contradictions show now rather than at the first request.
        Engine::new("origin", options.setup()?, Hooks::new(Options::new(), None))?;
        Ok(Self {
            options: Arc::new(options),
            registry: Registry::new(),
            key: Arc::new(|request| rules::breaker_name(&request.uri().to_string())),
            copy_body: Arc::new(copy_body),
        })
    }

    /// Keeps the breakers in `registry`, where they can be configured, read and listened to.
    #[must_use]
    pub fn registry(self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), ..self }
    }

    /// Names each request's breaker, in place of its origin.
    #[must_use]
    pub fn key(self, key: impl Fn(&Request<B>) -> String + Send + Sync + 'static) -> Self {
        Self { key: Arc::new(key), ..self }
    }

    /// Also counts a response whose body is cut or stalls as a failure. That takes a body of
    /// another type, [`WatchedBody`].
    #[must_use]
    pub fn watch_bodies(self) -> WatchingLayer<B> {
        WatchingLayer(self)
    }
}

impl<S, B> Layer<S> for BreakerLayer<B> {
    type Service = BreakerService<S, B>;

    fn layer(&self, inner: S) -> Self::Service {
        BreakerService { inner, layer: self.clone() }
    }
}

/// The service that [`BreakerLayer`] makes.
///
/// It is always ready: each attempt waits for a clone of the inner service within its own timeout,
/// so a service that is never ready opens the circuit.
pub struct BreakerService<S, B> {
    inner: S,
    layer: BreakerLayer<B>,
}

impl<S, B, R> Service<Request<B>> for BreakerService<S, B>
where
    S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + 'static,
    B: Send + 'static,
    R: Send + 'static,
{
    type Response = Response<R>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Response<R>, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let sending = self.send(request);
        Box::pin(async move { Ok(sending.await?.0) })
    }
}

impl<S, B> BreakerService<S, B> {
    fn send<R>(&self, request: Request<B>) -> impl Future<Output = Sent<R>> + use<S, B, R>
    where
        S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Clone,
    {
        let BreakerLayer { options, registry, key, copy_body } = &self.layer;
        let breaker = registry.get_with(&key(&request), options);
        let (inner, copy_body) = (self.inner.clone(), copy_body.clone());
        async move { send(breaker?, inner, request, copy_body).await }
    }
}

/// A response, which has a [`Watch`] if it counted as a success.
type Sent<R> = Result<(Response<R>, Option<Watch>), BoxError>;

async fn send<S, B, R>(
    breaker: Breaker,
    inner: S,
    request: Request<B>,
    copy_body: Reader<B, Option<B>>,
) -> Sent<R>
where
    S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Clone,
{
    let keyed = request.headers().contains_key("idempotency-key");
    let repeatable = rules::may_retry(request.method().as_str(), keyed, true);
    let mut copies = Copies::new(request, repeatable.then_some(copy_body));
    let mut notes = Notes { repeatable: copies.is_repeatable(), last: None };
    let has_spare = &AtomicBool::new(notes.repeatable);
    let mut call = breaker
        .call()
        .ignore(|error: &BoxError| is_callers_fault(&**error))
        .fail_if(|response: &Response<R>| rules::is_failure(response.status().as_u16()))
        .retry_if(|_| has_spare.load(Relaxed));
    call.retry_after = Some(Box::new(asked_wait));
    let attempt = move |_| {
        let request = copies.take();
        has_spare.store(copies.is_repeatable(), Relaxed);
        let mut inner = inner.clone();
        async move {
            let request = request?;
            poll_fn(|context| inner.poll_ready(context)).await.map_err(Into::<BoxError>::into)?;
            inner.call(request).await.map_err(Into::into)
        }
    };
    let ending = call.run_adapted(attempt, &mut notes, |ending| ending).await;
    let watch = notes
        .last
        .filter(|(_, until)| ending.status == Status::Ok && breaker.0.time().now() < *until)
        .map(|(permit, _)| Watch { breaker: breaker.clone(), permit, waiting_since: None });
    match ending.into_result() {
        Ok(response) => Ok((response, watch)),
        Err(Error::Injected(error)) => Err(error.into()),
        Err(error) => Err(error.flatten()),
    }
}

struct Notes {
    repeatable: bool,
    /// The permit and limit of the attempt that gave the response.
    last: Option<(Permit, Nanos)>,
}

impl Adapter<BoxError> for &mut Notes {
    fn may_hedge(&self) -> bool {
        self.repeatable
    }

    fn note(&mut self, permit: Option<Permit>, until: Nanos) {
        self.last = permit.zip(Some(until));
    }

    fn is_unsent(&self, error: &BoxError) -> bool {
        error.is::<NoCopy>()
    }
}

/// Whether hyper says that it was misused, or that the request's own body failed.
fn is_callers_fault(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .any(|error| error.downcast_ref().is_some_and(hyper::Error::is_user))
}

fn asked_wait<R>(error: &Error<BoxError, Response<R>>) -> Option<Nanos> {
    let Error::FailedResult(response) = error else { return None };
    let header = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    rules::retry_after(header).map(nanos)
}

impl<B> Clone for BreakerLayer<B> {
    fn clone(&self) -> Self {
        Self {
            options: self.options.clone(),
            registry: self.registry.clone(),
            key: self.key.clone(),
            copy_body: self.copy_body.clone(),
        }
    }
}

impl<S: Clone, B> Clone for BreakerService<S, B> {
    fn clone(&self) -> Self {
        self.layer.layer(self.inner.clone())
    }
}

impl<B> fmt::Debug for BreakerLayer<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BreakerLayer").field(&self.options).finish_non_exhaustive()
    }
}

impl<S: fmt::Debug, B> fmt::Debug for BreakerService<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BreakerService").field(&self.inner).field(&self.layer).finish()
    }
}
