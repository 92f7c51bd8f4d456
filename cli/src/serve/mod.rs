//! `breaker serve`: the listening socket and the routes.

mod metrics;
mod reader;
mod view;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};

use crate::failure::Failure;
use crate::fleet::Fleet;
use crate::output::Output;
use reader::Reader;

const TIME_FOR_HEADERS: Duration = Duration::from_secs(10);
/// A connection carries one request, so this also ends a client that does not read its answer.
const TIME_FOR_CONNECTION: Duration = Duration::from_secs(60);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

const TEXT: &str = "text/plain; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

/// The path, type and content of each file of the page.
const ASSETS: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ("/icon.svg", "image/svg+xml", include_str!("../../page/icon.svg")),
    ("/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/parts.js", SCRIPT, include_str!("../../page/parts.js")),
    ("/dom.js", SCRIPT, include_str!("../../page/dom.js")),
];

pub fn run(fleet: Fleet, listen: &str, out: &mut Output) -> Result<(), Failure> {
    let refuse = |error: io::Error| Failure::Refused(format!("cannot serve on {listen}: {error}"));
    let listener = match listen.parse::<u16>() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
        Err(_) => TcpListener::bind(listen),
    };
    let listener = listener.map_err(refuse)?;
    let address = listener.local_addr().map_err(refuse)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let (runtime, reader) = (runtime.map_err(refuse)?, Reader::start(fleet).map_err(refuse)?);

    let url = format!("http://{address}/");
    if out.wants_json { out.json(&serde_json::json!({ "url": url })) } else { out.line(&url) }?;
    out.flush()?;
    if !is_loopback(address.ip()) {
        out.warn(
            "there is no login: whoever reaches this address can read names, hosts and notes",
        )?;
    }
    runtime.block_on(accept(listener, address, reader)).map_err(refuse)
}

async fn accept(listener: TcpListener, address: SocketAddr, reader: Reader) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(TIME_FOR_HEADERS).keep_alive(false);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely, until some connection ends.
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let reader = reader.clone();
        let service = service_fn(move |request| {
            let reader = reader.clone();
            async move { Ok::<_, Infallible>(answer(request, address, reader).await) }
        });
        let connection = http.serve_connection(TokioIo::new(stream), service);
        tokio::spawn(tokio::time::timeout(TIME_FOR_CONNECTION, connection));
    }
}

async fn answer(
    request: Request<Incoming>,
    address: SocketAddr,
    reader: Reader,
) -> Response<Full<Bytes>> {
    // Another site can point its own name at 127.0.0.1, and so read this server from a browser.
    if is_loopback(address.ip()) && !names_loopback(&request) {
        return response(StatusCode::FORBIDDEN, TEXT, "Use localhost or a loopback address.\n");
    }
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        let mut refusal = response(StatusCode::METHOD_NOT_ALLOWED, TEXT, "This is read-only.\n");
        refusal.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        return refusal;
    }
    match request.uri().path() {
        "/metrics" => {
            let text = reader.read().await.map_or_else(|_| metrics::lost(), |now| now.metrics());
            response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text)
        }
        "/view.json" => match reader.read().await {
            Ok(reading) => {
                let view = view::render(&reading, request.uri().query().unwrap_or_default());
                response(StatusCode::OK, "application/json", view)
            }
            Err(why) => {
                let lost = serde_json::json!({ "store_error": why }).to_string();
                response(StatusCode::SERVICE_UNAVAILABLE, "application/json", lost)
            }
        },
        path => match ASSETS.iter().find(|(known, ..)| *known == path) {
            Some((_, kind, content)) => response(StatusCode::OK, kind, *content),
            None => response(StatusCode::NOT_FOUND, TEXT, "There is no such page.\n"),
        },
    }
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// Any port will do, since a tunnel may have its own.
fn names_loopback(request: &Request<Incoming>) -> bool {
    let host = request.headers().get(header::HOST);
    host.and_then(|host| Authority::try_from(host.as_bytes()).ok()).is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback)
    })
}

fn response(
    status: StatusCode,
    kind: &'static str,
    body: impl Into<Bytes>,
) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    for (name, value) in [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
