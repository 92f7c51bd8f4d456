use libbreaker_core::Outcome;
use libbreaker_core::grpc::{breaker_name, may_retry, outcome, retry_after};

#[test]
fn six_codes_and_the_undefined_ones_fail_and_cancelled_is_neutral() {
    let with = |wanted| (0..19).filter(|&code| outcome(code) == wanted).collect::<Vec<u32>>();
    assert_eq!(with(Outcome::Failure), [2, 4, 8, 13, 14, 15, 17, 18]);
    assert_eq!(with(Outcome::Ignored), [1]);
    assert_eq!(outcome(u32::MAX), Outcome::Failure);
}

#[test]
fn only_unavailable_is_retried_and_only_if_the_call_and_the_server_allow() {
    assert_eq!((0..19).filter(|&code| may_retry(code, None, true)).collect::<Vec<_>>(), [14]);
    assert!(!may_retry(14, None, false));
    assert!(may_retry(14, Some("0"), true));
    for pushback in ["-1", "", "1.5", "soon"] {
        assert!(!may_retry(14, Some(pushback), true), "{pushback}");
    }
}

#[test]
fn a_pushback_is_in_milliseconds() {
    assert_eq!(retry_after(" 250 "), Some(250_000_000));
    assert_eq!(retry_after(&"9".repeat(40)), Some(u64::MAX));
    assert_eq!(retry_after("-1"), None);
}

#[test]
fn a_breaker_is_named_after_the_service() {
    assert_eq!(breaker_name("/shop.Prices/Get"), "shop.Prices");
    assert_eq!(breaker_name("shop.Prices/Get"), "shop.Prices");
    for method in ["", "/", "//Get", "/Get"] {
        assert_eq!(breaker_name(method), "no-service");
    }
    assert_eq!(breaker_name(&format!("/{}/Get", "€".repeat(100))), "€".repeat(85));
}
