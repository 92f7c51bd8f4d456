//! Hedges and injected trouble in the tower layer, against a server that answers when it is told to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use libbreaker::tower::BreakerLayer;
use libbreaker::*;
use tokio::task::{JoinHandle, spawn_blocking, yield_now};
use tower_layer::Layer;
use tower_service::Service;

use crate::support::*;

type Body = Full<Bytes>;

struct Rig {
    listener: TcpListener,
    clock: ManualClock,
    layer: BreakerLayer<Body>,
    breaker: Breaker,
}

impl Rig {
    fn new(options: Options, copy: impl Fn(&Body) -> Option<Body> + Send + Sync + 'static) -> Self {
        let (listener, clock) = (TcpListener::bind("127.0.0.1:0").unwrap(), ManualClock::new());
        let registry = Registry::with_clock(&clock);
        let breaker = registry.get_with("origin", &options).unwrap();
        let layer = BreakerLayer::streaming(options, copy).unwrap();
        Self { listener, clock, layer: layer.registry(&registry).key(|_| "origin".into()), breaker }
    }

    fn send(&self, method: &str) -> JoinHandle<Result<Response<Incoming>, BoxError>> {
        let url = format!("http://{}/", self.listener.local_addr().unwrap());
        let request = Request::builder().method(method).uri(url).body("load".into()).unwrap();
        let client = Client::builder(TokioExecutor::new()).build_http();
        tokio::spawn(self.layer.layer(client).call(request))
    }

    /// The connection of the next request, once all of that has come.
    async fn accept(&self) -> TcpStream {
        let listener = self.listener.try_clone().unwrap();
        let accepted = spawn_blocking(move || {
            let stream = listener.accept().unwrap().0;
            stream.set_read_timeout(Some(ms(30_000))).unwrap();
            let (mut reader, mut body) = (BufReader::new(stream), [0; 4]);
            (&mut reader).lines().find(|line| line.as_ref().unwrap().is_empty());
            reader.read_exact(&mut body).unwrap();
            assert_eq!(&body, b"load");
            reader.into_inner()
        });
        accepted.await.unwrap()
    }

    async fn pass(&self, time: u64) {
        self.clock.advance(ms(time));
        yield_now().await;
    }
}

fn hedged() -> Options {
    Options::new().hedge_after(ms(100))
}

fn cloned(body: &Body) -> Option<Body> {
    Some(body.clone())
}

fn answer(mut stream: &TcpStream, status: u16, length: usize, text: &str) {
    write!(stream, "HTTP/1.1 {status} X\r\ncontent-length: {length}\r\n\r\n{text}").unwrap();
}

async fn assert_closed(mut stream: TcpStream) {
    let read = spawn_blocking(move || stream.read(&mut [0]).map_err(|error| error.kind()));
    assert!(matches!(read.await.unwrap(), Ok(0) | Err(std::io::ErrorKind::ConnectionReset)));
}

async fn text(call: JoinHandle<Result<Response<Incoming>, BoxError>>) -> Bytes {
    call.await.unwrap().unwrap().collect().await.unwrap().to_bytes()
}

#[tokio::test]
async fn a_hedge_wins_and_the_first_request_is_closed() {
    let rig = Rig::new(hedged(), cloned);
    let (call, first) = (rig.send("PUT"), rig.accept().await);
    rig.pass(100).await;
    answer(&rig.accept().await, 200, 6, "second");
    assert_eq!(text(call).await, "second");
    assert_closed(first).await;
    totals!(rig.breaker, hedges: 1, successes: 1, ignored: 1, in_flight: 0);
}

#[tokio::test]
async fn a_failed_response_is_closed_while_the_other_request_goes_on() {
    let rig = Rig::new(hedged(), cloned);
    let (call, first) = (rig.send("PUT"), rig.accept().await);
    rig.pass(100).await;
    let second = rig.accept().await;
    answer(&second, 503, 100, "unfinished");
    assert_closed(second).await;
    answer(&first, 200, 5, "first");
    assert_eq!(text(call).await, "first");
    totals!(rig.breaker, successes: 1, failures: 1);
}

#[tokio::test]
async fn only_what_may_be_retried_is_hedged() {
    for (method, copy) in [("POST", cloned as fn(&Body) -> _), ("PUT", |_| None)] {
        let rig = Rig::new(hedged(), copy);
        let (call, only) = (rig.send(method), rig.accept().await);
        rig.pass(500).await;
        answer(&only, 200, 4, "once");
        assert_eq!(text(call).await, "once");
        totals!(rig.breaker, hedges: 0);
    }
}

#[tokio::test]
async fn a_hedge_whose_body_can_no_longer_be_copied_counts_for_nothing() {
    let copies = AtomicU32::new(0);
    let once = move |body: &Body| (copies.fetch_add(1, Relaxed) == 0).then(|| body.clone());
    let rig = Rig::new(hedged().hedges(2), once);
    let (call, first) = (rig.send("PUT"), rig.accept().await);
    rig.pass(100).await;
    let _second = rig.accept().await;
    rig.pass(100).await;
    answer(&first, 200, 5, "first");
    assert_eq!(text(call).await, "first");
    totals!(rig.breaker, hedges: 2, failures: 0, ignored: 2);
}

#[tokio::test]
async fn an_injected_failure_is_retried_only_where_a_real_one_is() {
    for (method, retries) in [("PUT", 2), ("POST", 0)] {
        let options = Options::new().inject_failure_rate(1.0).retries(2).retry_delay(ms(0));
        let rig = Rig::new(options, cloned);
        assert!(rig.send(method).await.unwrap().unwrap_err().is::<InjectedError>());
        totals!(rig.breaker, retries: retries, injected_failures: retries + 1);
    }
}

#[tokio::test]
async fn a_request_is_sent_after_its_injected_delay_unless_that_outlasts_the_timeout() {
    let rig = Rig::new(Options::new().inject_delay(ms(200)).timeout(ms(300)), cloned);
    let call = rig.send("POST");
    yield_now().await;
    rig.pass(200).await;
    answer(&rig.accept().await, 200, 4, "late");
    assert_eq!(text(call).await, "late");

    rig.breaker.configure(Options::new().inject_delay(ms(400))).unwrap();
    let call = rig.send("POST");
    yield_now().await;
    rig.pass(300).await;
    assert!(call.await.unwrap().unwrap_err().is::<TimedOut>());
}
