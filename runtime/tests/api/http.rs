use std::io::{BufRead, BufReader};
use std::pin::Pin;
use std::process::{Child, Command, Stdio};
use std::task::{Context, Poll};

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Frame, Incoming};
use hyper_util::client::legacy::{self, Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use libbreaker::tower::BreakerLayer;
use libbreaker::*;
use serde_json::{Value, json};
use tower_layer::Layer;
use tower_service::Service;

use crate::support::*;

type Body = Full<Bytes>;

struct Server {
    process: Child,
    url: String,
}

impl Server {
    fn start() -> Self {
        let mut node = Command::new("node");
        node.args(["../examples/demo/server.mjs", "--exit-with-stdin"]);
        let mut process = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url }
    }

    async fn control(&self, action: &str) -> Value {
        let response = client().get(format!("{}/control/{action}", self.url).parse().unwrap());
        serde_json::from_str(&text(response.await.unwrap()).await).unwrap()
    }

    /// Sends a request as the cases describe it, and says what came back in the same terms.
    async fn send(&self, layer: &BreakerLayer<Body>, given: &Value) -> Value {
        let field = |name| given.get(name).and_then(Value::as_str);
        let mut request = Request::builder().uri(self.url.clone() + field("path").unwrap());
        for (name, value) in given["headers"].as_object().into_iter().flatten() {
            request = request.header(name, value.as_str().unwrap());
        }
        let request = request.method(field("method").unwrap_or("GET"));
        let request = request.body(field("body").unwrap_or("").to_owned().into()).unwrap();
        match layer.clone().watch_bodies().layer(client()).call(request).await {
            Ok(response) => match (response.status().as_u16(), response.collect().await) {
                (status, Ok(body)) => {
                    json!({"status": status, "text": str::from_utf8(&body.to_bytes()).unwrap()})
                }
                (_, Err(_)) => json!({"error": "network"}),
            },
            Err(error) if error.is::<TimedOut>() => json!({"error": "timeout"}),
            Err(error) if error.is::<legacy::Error>() => json!({"error": "network"}),
            Err(error) => json!({"error": error.downcast::<Rejected>().unwrap().reason().name()}),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its stdin first.
        self.process.wait().unwrap();
    }
}

fn client() -> Client<HttpConnector, Body> {
    Client::builder(TokioExecutor::new()).build_http()
}

async fn text(response: Response<Incoming>) -> String {
    String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap()
}

#[tokio::test]
async fn every_http_case_passes() {
    let server = Server::start();
    for case in read_cases("../tests/http-cases.json") {
        println!("{}", case["name"]);
        server.control("clear").await;
        let registry = Registry::new();
        let layer = BreakerLayer::new(options(&case["options"])).unwrap().registry(&registry);
        for request in case["requests"].as_array().unwrap() {
            assert_fields(request, &server.send(&layer, request).await);
        }
        let snapshot = &registry.snapshot().breakers[&server.url];
        assert_snapshot(snapshot, &case["snapshot"]);
        if let Some([least, most]) = case["open_for"].as_array().map(Vec::as_slice) {
            let range = ms(least.as_u64().unwrap())..=ms(most.as_u64().unwrap());
            assert!(range.contains(&snapshot.retry_after.unwrap()));
        }
        let hangs_closed = case["hangs_closed"].as_u64().unwrap_or(0);
        let closed =
            async { while server.control("stats").await["hangs_closed"] != hangs_closed {} };
        tokio::time::timeout(ms(30_000), closed).await.unwrap();
        if let Some(seen) = case.get("seen") {
            assert_eq!(server.control("stats").await["requests"], *seen);
        }
    }
}

#[tokio::test]
async fn one_dead_origin_or_key_blocks_no_other() {
    let (one, other) = (Server::start(), Server::start());
    let (failing, working) = (json!({"path": "/status/503"}), json!({"path": "/status/200"}));
    let by_origin =
        || BreakerLayer::new(Options::new().consecutive_failures(1).set("open_for", "1h")).unwrap();
    let by_path = by_origin().key(|request| request.uri().path().into());
    for (layer, healthy) in [(by_origin(), &other), (by_path, &one)] {
        assert_eq!(one.send(&layer, &failing).await["status"], 503);
        assert_eq!(one.send(&layer, &failing).await["error"], "open");
        assert_eq!(healthy.send(&layer, &working).await["status"], 200);
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_copied_is_sent_once() {
    let server = Server::start();
    let layer = BreakerLayer::streaming(Options::new().retries(2), |_| None).unwrap();
    let put = json!({"method": "PUT", "path": "/echo?status=503", "body": "once"});
    assert_eq!(server.send(&layer, &put).await, json!({"status": 503, "text": "once"}));
    assert_eq!(server.control("stats").await["requests"], 1);
}

#[tokio::test]
async fn a_stalled_body_counts_once_its_reader_has_waited_long_enough() {
    let (server, clock) = (Server::start(), ManualClock::new());
    let registry = Registry::with_clock(&clock);
    let layer = BreakerLayer::new(Options::new().timeout(ms(1000))).unwrap().registry(&registry);
    let mut service = layer.watch_bodies().layer(client());
    for (reads, waited, timeouts) in [(false, 5000, 0), (true, 999, 0), (true, 1000, 1)] {
        let request = Request::get(format!("{}/stall", server.url)).body(Body::default()).unwrap();
        let mut body = service.call(request).await.unwrap().into_body();
        if reads {
            body.frame().await.unwrap().unwrap();
            assert!(Task::new(body.frame()).poll().is_none());
        }
        clock.advance(ms(waited));
        assert_eq!(registry.get(&server.url).unwrap().snapshot().in_flight, 0);
        drop(body);
        assert_eq!(registry.get(&server.url).unwrap().snapshot().timeouts, timeouts);
    }
}

#[tokio::test]
async fn a_request_whose_own_body_fails_is_ignored() {
    #[derive(Clone)]
    struct Failing;

    impl hyper::body::Body for Failing {
        type Data = Bytes;
        type Error = &'static str;

        fn poll_frame(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
        ) -> Poll<Option<Result<Frame<Bytes>, &'static str>>> {
            Poll::Ready(Some(Err("the upload broke")))
        }
    }

    let (server, registry) = (Server::start(), Registry::new());
    let layer = BreakerLayer::new(Options::new().retries(2)).unwrap().registry(&registry);
    let mut service = layer.layer(Client::builder(TokioExecutor::new()).build_http());
    let request = Request::put(format!("{}/echo", server.url)).body(Failing).unwrap();
    let sent: Result<Response<Incoming>, _> = service.call(request).await;
    assert!(sent.unwrap_err().is::<legacy::Error>());
    let snapshot = registry.get(&server.url).unwrap().snapshot();
    assert_eq!((snapshot.ignored, snapshot.failures, snapshot.retries), (1, 0, 0));
}

#[test]
fn contradictory_options_are_refused_at_once() {
    assert!(BreakerLayer::<Body>::new(Options::new().slow_call_rate(0.5)).is_err());
}
