use libbreaker_core::http::{breaker_name, is_failure, may_retry, retry_after};

const SECOND: u64 = 1_000_000_000;

#[test]
fn only_408_429_and_5xx_are_failures() {
    let failures: Vec<u16> = (0..=u16::MAX).filter(|&status| is_failure(status)).collect();
    assert_eq!(failures, [408, 429].into_iter().chain(500..600).collect::<Vec<_>>());
}

#[test]
fn a_retry_needs_idempotence_and_a_body_that_can_be_sent_again() {
    for method in ["GET", "get", "HEAD", "PUT", "Delete", "OPTIONS", "TRACE", "QUERY"] {
        assert!(may_retry(method, false, true), "{method}");
        assert!(!may_retry(method, true, false), "{method}");
    }
    for method in ["POST", "PATCH", "CONNECT", "PURGE", ""] {
        assert!(!may_retry(method, false, true), "{method}");
        assert!(may_retry(method, true, true), "{method}");
    }
}

#[test]
fn retry_after_reads_seconds() {
    assert_eq!(retry_after("120", 5), Some(120 * SECOND));
    assert_eq!(retry_after(" 007\t", 5), Some(7 * SECOND));
    assert_eq!(retry_after("0", 5), Some(0));
    assert_eq!(retry_after(&"9".repeat(40), 5), Some(u64::MAX));
}

#[test]
fn retry_after_reads_every_form_of_date() {
    for (date, unix) in [
        ("Sun, 06 Nov 1994 08:49:37 GMT", 784_111_777),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 784_111_777),
        ("Sun Nov  6 08:49:37 1994", 784_111_777),
        ("Thursday, 29-Feb-24 23:59:59 GMT", 1_709_251_199),
        ("Tue, 29 Feb 2000 00:00:00 GMT", 951_782_400),
        ("Sat, 31 Dec 2016 23:59:60 GMT", 1_483_228_800),
        ("Mon, 01 Mar 2100 00:00:00 GMT", 4_107_542_400),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 0),
        ("Sat, 01 Jan 0000 00:00:00 GMT", 0),
    ] {
        assert_eq!(retry_after(date, 0), Some(unix * SECOND), "{date}");
    }
    assert_eq!(retry_after("Fri, 31 Dec 9999 23:59:59 GMT", 0), Some(u64::MAX));
}

#[test]
fn a_date_is_measured_from_now() {
    let date = "Sun, 06 Nov 1994 08:49:37 GMT";
    assert_eq!(retry_after(date, 784_111_775 * SECOND + 1), Some(2 * SECOND - 1));
    assert_eq!(retry_after(date, 784_111_778 * SECOND), Some(0));
}

#[test]
fn a_malformed_retry_after_is_ignored() {
    for header in [
        "",
        "-1",
        "+1",
        "1.5",
        "1e3",
        "5, 5",
        "5s",
        "soon",
        "٣",
        "2026-01-01T00:00:00Z",
        "Sun, 06 Nov 1994 08:49:37",
        "Sun, 06 Nov 1994 08:49:37 PST",
        "Sun, 06 Nov 1994 08:49:37 GMT, 5",
        "Sun, 06 Nov 994 08:49:37 GMT",
        "Sun, 00 Nov 1994 08:49:37 GMT",
        "Sun, 31 Nov 1994 08:49:37 GMT",
        "Mon, 29 Feb 2100 00:00:00 GMT",
        "Sun, 06 Foo 1994 08:49:37 GMT",
        "Sun, 06 Nov 1994 24:49:37 GMT",
        "Sun, 06 Nov 1994 08:60:37 GMT",
        "Sun, 06 Nov 1994 08:49:61 GMT",
    ] {
        assert_eq!(retry_after(header, 0), None, "{header}");
    }
}

#[test]
fn a_name_is_the_origin_without_credentials() {
    for (url, name) in [
        ("https://example.com/a?b#c", "https://example.com"),
        ("HTTPS://Example.COM:443", "https://example.com"),
        ("http://example.com:80?x=@y", "http://example.com"),
        ("http://example.com:/", "http://example.com"),
        ("http://example.com:443#@y", "http://example.com:443"),
        ("http://example.com:8080/a@b", "http://example.com:8080"),
        ("https://user:p@ss@example.com/", "https://example.com"),
        ("https://token@example.com:8443", "https://example.com:8443"),
        ("http://[::1]:80/", "http://[::1]"),
        ("http://u:p@[::80]/", "http://[::80]"),
        ("http://user:pass/word@example.com/", "no-origin"),
        ("/login?next=https://example.com", "no-origin"),
        ("token@example.com?next=https://other.example", "no-origin"),
        ("data:text/plain,secret", "no-origin"),
        ("file:///notes.txt", "no-origin"),
        ("", "no-origin"),
    ] {
        assert_eq!(breaker_name(url), name, "{url}");
    }
}

#[test]
fn a_long_origin_is_cut_to_a_valid_name() {
    assert_eq!(breaker_name(&format!("http://{}", "a".repeat(300))).len(), 256);
    assert_eq!(breaker_name(&format!("http://{}", "é".repeat(300))).len(), 255);
}
