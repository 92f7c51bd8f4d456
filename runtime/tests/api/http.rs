use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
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
        match layer.layer(client()).call(request).await {
            Ok(response) => {
                json!({"status": response.status().as_u16(), "text": text(response).await})
            }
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

#[test]
fn contradictory_options_are_refused_at_once() {
    assert!(BreakerLayer::<Body>::new(Options::new().slow_call_rate(0.5)).is_err());
}
