//! The same as examples/fleet/member.py. tests/rules.mk builds it against an older release.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use libbreaker::{BoxError, EventKind, Registry};

fn get(url: &str) -> Result<(), BoxError> {
    let (host, path) = url.trim_start_matches("http://").split_once('/').ok_or("no path")?;
    let (mut stream, mut response) = (TcpStream::connect(host)?, String::new());
    stream.write_all(format!("GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut response)?;
    if response.starts_with("HTTP/1.1 200") { Ok(()) } else { Err(response.into()) }
}

fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().collect();
    let registry = Registry::load(&arguments[1])?;
    for kind in [EventKind::Opened, EventKind::Closed, EventKind::StoreError] {
        registry.on(kind, move |_| println!("event {kind}"));
    }
    let breaker = registry.get(&arguments[2])?;

    for line in io::stdin().lines() {
        let line = line?;
        let answer = match line.split_once(' ').unwrap_or((&line, "")) {
            ("call", url) => breaker.try_execute(|_| get(url)).status.to_string(),
            ("ready", _) => registry.ready().to_string(),
            (command, _) => {
                match command {
                    "trip" => breaker.trip(),
                    "reset" => breaker.reset(),
                    _ => {}
                }
                breaker.state().to_string()
            }
        };
        println!("{answer}");
    }
    Ok(())
}
