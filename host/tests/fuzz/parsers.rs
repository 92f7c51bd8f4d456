//! Feeds one text to every parser that reads what users and servers write.
#![no_main]

use libbreaker::{Breaker, ManualClock, Options, Registry};
use libbreaker_core::options::{Unit, Value, check_name, parse};
use libbreaker_core::{http, time::Spelled};

libfuzzer_sys::fuzz_target!(|text: &str| {
    durations(text);
    options(text);
    headers(text);
    let registry = Registry::with_clock(&ManualClock::new());
    let formats = [Registry::configure_toml, Registry::configure_json, Registry::configure_yaml];
    if formats.iter().any(|configure| configure(&registry, text).is_ok()) {
        let _ = registry.get("a").map(|breaker| breaker.start());
        registry.prometheus();
    }
});

fn durations(text: &str) {
    for unit in [Unit::Milliseconds, Unit::Seconds, Unit::Refused] {
        if let Ok(length) = parse::duration("key", Value::Number(text), unit) {
            let spelled = Spelled(length).to_string();
            let again = parse::duration("key", Value::Text(&spelled), Unit::Refused).unwrap();
            // The parser keeps 16 digits.
            assert!(length - again <= length / 10u64.pow(15), "{spelled}");
        }
    }
}

/// Lines of `key=value`. Whatever is accepted must also run.
fn options(text: &str) {
    let (clock, pairs) = (ManualClock::new(), text.lines().filter_map(|line| line.split_once('=')));
    let options = pairs.fold(Options::new(), |options, (key, value)| options.set(key, value));
    let Ok(breaker) = Breaker::new("fuzz", options.clock(&clock)) else { return };
    for fails in [true, false, true, true, false] {
        let call = breaker.call().retry_if(|error| matches!(error, libbreaker::Error::Failed(..3)));
        let _ = call.execute(|attempt| if fails { Err(attempt.number()) } else { Ok(()) });
        clock.advance(breaker.snapshot().retry_after.unwrap_or_default());
    }
    assert_eq!(breaker.snapshot().in_flight, 0);
}

fn headers(text: &str) {
    if let (Ok(seconds), Some(wait)) = (text.parse::<u32>(), http::retry_after(text, 0)) {
        assert_eq!(wait, u64::from(seconds) * 1_000_000_000);
    }
    let name = http::breaker_name(text);
    assert!(check_name(&name).is_ok() && !name.contains('@'), "{name}");
}
