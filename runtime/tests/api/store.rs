//! The fleet through the Rust API. tests/fleet at the root has its many cases.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use libbreaker::*;

use crate::support::*;

struct Redis(Child);

impl Drop for Redis {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn two_registries_open_and_close_together() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut server = Command::new(std::env::var("REDIS_SERVER").expect("REDIS_SERVER"));
    server.args(["--bind", "127.0.0.1", "--save", "", "--port", &port]).stdout(Stdio::null());
    let _redis = Redis(server.spawn().unwrap());

    let config = format!(
        "store = 'redis://127.0.0.1:{port}'\ndefaults = {{ failure_count = 2, open_for = '1h' }}"
    );
    let registries = [Registry::new(), Registry::new()];
    let [one, other] = registries.each_ref().map(|registry| {
        registry.configure_toml(&config).unwrap();
        let breaker = registry.get("api").unwrap();
        eventually(|| registry.ready());
        breaker
    });

    assert!(one.execute(down).is_err() && other.execute(down).is_err());
    eventually(|| [one.state(), other.state()] == [State::Open; 2]);
    one.reset();
    registries[0].close();
    eventually(|| other.state() == State::Closed);
}
