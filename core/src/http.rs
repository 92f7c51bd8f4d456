//! What HTTP means to a breaker, shared by every adapter.
//!
//! A request that gets no response at all is a failure, like any other error of a target.

use alloc::{format, string::String};

use crate::time::SECOND;

pub(crate) const MAX_NAME_BYTES: usize = 256;

/// Whether a response with this status counts against the server: 408, 429 and 5xx do.
pub fn is_failure(status: u16) -> bool {
    matches!(status, 408 | 429 | 500..=599)
}

/// Whether a request may be sent a second time.
pub fn may_retry(method: &str, has_idempotency_key: bool, can_resend_body: bool) -> bool {
    const IDEMPOTENT: [&str; 7] = ["GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE", "QUERY"];
    can_resend_body
        && (has_idempotency_key || IDEMPOTENT.iter().any(|m| m.eq_ignore_ascii_case(method)))
}

/// The wait, in nanoseconds, that a `Retry-After` header asks for; `None` if it is malformed.
///
/// `unix_now` is in nanoseconds too. A date that has passed asks for a wait of zero.
pub fn retry_after(header: &str, unix_now: u64) -> Option<u64> {
    let header = header.trim_ascii();
    match number(header) {
        Some(seconds) => Some(seconds.saturating_mul(SECOND)),
        None => Some(unix_seconds(header)?.saturating_mul(SECOND).saturating_sub(unix_now)),
    }
}

/// The name of the breaker that guards an absolute URL: its origin, as in `https://example.com:8443`.
///
/// Credentials and a default port are dropped. URLs with no origin share the name `no-origin`.
pub fn breaker_name(url: &str) -> String {
    let mut name = origin(url).unwrap_or_else(|| "no-origin".into());
    while name.len() > MAX_NAME_BYTES {
        name.pop();
    }
    name
}

fn origin(url: &str) -> Option<String> {
    let (scheme, rest) = cut(url, b':')?;
    let mut address = rest.strip_prefix("//")?;
    for &end in b"/?#" {
        address = cut(address, end).map_or(address, |(before, _)| before);
    }
    while let Some((_, after_credentials)) = cut(address, b'@') {
        address = after_credentials;
    }
    // The colons of an IPv6 address come before its closing bracket.
    let after_ipv6 = cut(address, b']').map_or(address, |(_, after)| after);
    let port = cut(after_ipv6, b':').map_or("", |(_, port)| port);
    // What follows the colon, if not a port, may be the start of a badly escaped password.
    let has_bad_port = !port.bytes().all(|b| b.is_ascii_digit());
    let has_bad_scheme = !scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b"+-.".contains(&b));
    if has_bad_scheme || has_bad_port || address.is_empty() {
        return None;
    }
    let mut origin = format!("{scheme}://{address}");
    origin.make_ascii_lowercase();
    let default_port = match cut(&origin, b':')?.0 {
        "http" | "ws" => ":80",
        "https" | "wss" => ":443",
        _ => ":",
    };
    Some(origin.strip_suffix(default_port).or(origin.strip_suffix(":")).unwrap_or(&origin).into())
}

fn cut(text: &str, at: u8) -> Option<(&str, &str)> {
    let index = text.bytes().position(|b| b == at)?;
    Some((text.get(..index)?, text.get(index + 1..)?))
}

/// Digits alone, saturating.
pub(crate) fn number(text: impl AsRef<[u8]>) -> Option<u64> {
    let digits = text.as_ref();
    (!digits.is_empty() && digits.iter().all(u8::is_ascii_digit)).then(|| {
        digits.iter().fold(0u64, |n, d| n.saturating_mul(10).saturating_add(u64::from(d - b'0')))
    })
}

/// Reads the three forms of an HTTP date. Dates before 1970 read as 0.
fn unix_seconds(date: &str) -> Option<u64> {
    let mut words = date.as_bytes().split(|b| b" ,-:".contains(b)).filter(|w| !w.is_empty());
    let (day, month, year, hour, minute, second) = match core::array::from_fn(|_| words.next()) {
        // Sun, 06 Nov 1994 08:49:37 GMT and Sunday, 06-Nov-94 08:49:37 GMT
        [_, day, month, year, hour, minute, second, Some(b"GMT"), None]
        // Sun Nov  6 08:49:37 1994
        | [_, month, day, hour, minute, second, year, None, None] => {
            (number(day?)?, month?, year?, number(hour?)?, number(minute?)?, number(second?)?)
        }
        _ => return None,
    };
    let year = match (year.len(), number(year)?) {
        (2, short @ 70..) => 1900 + short,
        (2, short) => 2000 + short,
        (4, full) => full,
        _ => return None,
    };
    let month = b"JanFebMarAprMayJunJulAugSepOctNovDec".chunks(3).position(|m| m == month)?;
    let leap_days_through = |year: u64| year / 4 - year / 100 + year / 400;
    let leap_days = leap_days_through(year.saturating_sub(1));
    let february = 28 + (leap_days_through(year) - leap_days) as u8;
    let lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if day == 0 || day > u64::from(*lengths.get(month)?) || hour > 23 || minute > 59 || second > 60
    {
        return None;
    }
    let day_of_year = lengths.iter().take(month).map(|&days| u64::from(days)).sum::<u64>() + day;
    let seconds =
        (((year * 365 + leap_days + day_of_year) * 24 + hour) * 60 + minute) * 60 + second;
    Some(seconds.saturating_sub((1970 * 365 + leap_days_through(1969) + 1) * 86_400))
}
