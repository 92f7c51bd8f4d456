//! Reads single values. `key` is the name to use in the error.

use alloc::format;
use core::fmt;

use super::{ConfigError, Unit, Value, same_word};
use crate::chance::{Share, WHOLE};
use crate::time::{DAY, MILLISECOND, NEVER, Nanos, Spelled};

const LONGEST: Nanos = 365 * DAY;

/// A multiplier, as a factor and a power of ten.
type Scale = (u64, i32);

/// The scales must ascend as pairs too, since [`sum_of_parts`] compares them.
const UNITS: &[(&str, Scale)] = &[
    ("ms msec msecs milli millis millisecond milliseconds", (1, 6)),
    ("s sec secs second seconds", (1, 9)),
    ("m min mins minute minutes", (6, 10)),
    ("h hr hrs hour hours", (36, 11)),
    ("d day days", (864, 11)),
];

/// A duration from 1ms to 365d: an option's, or that of `trip`.
pub fn duration(key: &str, value: Value<'_>, unit: Unit) -> Result<Nanos, ConfigError> {
    duration_from(MILLISECOND, key, value, unit)
}

/// Any length of time from 0 up, cut to a century: a wait that a dependency asked for, or a step
/// of a manual clock.
pub fn span(key: &str, value: Value<'_>, unit: Unit) -> Result<Nanos, ConfigError> {
    let text = text_of(value).unwrap_or("");
    let length = match (value, Number::read(text)) {
        (Value::Duration(length), _) => length,
        (_, Some((number, ""))) if !number.negative => match (value, unit) {
            (Value::Number(_), Unit::Milliseconds) => number.times((1, 6)).0,
            (Value::Number(_), Unit::Seconds) => number.times((1, 9)).0,
            _ if number.digits == 0 => 0,
            _ => {
                return Err(refuse(
                    key,
                    value,
                    format_args!("has no unit; write \"{text}s\" or \"{text}ms\""),
                ));
            }
        },
        _ => sum_of_parts(text).map_err(|why| refuse(key, value, format_args!("{why}")))?,
    };
    Ok(length.min(100 * LONGEST))
}

/// A call's own timeout: a [`span`], or [`NEVER`] for `"off"` and for infinity, which is what an
/// outer call with no limit has remaining.
pub fn timeout(value: Value<'_>, unit: Unit) -> Result<Nanos, ConfigError> {
    match value {
        Value::Number("Infinity" | "inf") => Ok(NEVER),
        _ if is_off(value) => Ok(NEVER),
        _ => span("timeout", value, unit),
    }
}

/// A call's own `retries`.
pub fn retries(value: Value<'_>) -> Result<u32, ConfigError> {
    count("retries", value, 0, 1_000_000_000).map(|retries| retries as u32)
}

/// A whole number from `least` to `most`.
pub fn count(key: &str, value: Value<'_>, least: u64, most: u64) -> Result<u64, ConfigError> {
    let whole = text_of(value).and_then(|text| match Number::read(text)? {
        (number, "") if !number.negative => match number.times((1, 0)) {
            (whole, true) => Some(whole),
            // Too long for `Number`, as a seed may be.
            _ => text.parse().ok(),
        },
        _ => None,
    });
    whole.filter(|whole| (least..=most).contains(whole)).ok_or_else(|| {
        refuse(key, value, format_args!("must be a whole number from {least} to {most}"))
    })
}

/// The position of the value among `words`.
pub fn word(key: &str, value: Value<'_>, words: &[&str]) -> Result<usize, ConfigError> {
    words.iter().position(|word| is_word(value, word)).ok_or_else(|| {
        let mut error = refuse(key, value, format_args!("must be one of"));
        for (index, word) in words.iter().enumerate() {
            error.0.push_str(if index == 0 { " " } else { ", " });
            error.0.push_str(word);
        }
        error
    })
}

/// Whether the value is this word, in any spelling.
pub fn is_word(value: Value<'_>, word: &str) -> bool {
    matches!(value, Value::Text(text) if same_word(text.trim_ascii(), word))
}

/// YAML libraries turn `off` into `false`.
pub(crate) fn is_off(value: Value<'_>) -> bool {
    is_word(value, "off") || is_word(value, "false")
}

pub(super) fn duration_from(
    least: Nanos,
    key: &str,
    value: Value<'_>,
    unit: Unit,
) -> Result<Nanos, ConfigError> {
    let length = span(key, value, unit)?;
    if (least..=LONGEST).contains(&length) {
        return Ok(length);
    }
    Err(refuse(key, value, format_args!("must be from {} to 365d", Spelled(least))))
}

pub(super) fn share(least: Share, key: &str, value: Value<'_>) -> Result<Share, ConfigError> {
    let text = text_of(value).unwrap_or("");
    let share = match Number::read(text) {
        Some((number, "%")) if !number.negative => number.times((1, 7)).0,
        Some((number, "")) if !number.negative => match number.times((1, 9)).0 {
            share if share > WHOLE && share <= 100 * WHOLE => {
                return Err(refuse(
                    key,
                    value,
                    format_args!("is more than the whole; for per cent write \"{text}%\""),
                ));
            }
            share => share,
        },
        _ => u64::MAX,
    };
    if (least..=WHOLE).contains(&share) {
        return Ok(share);
    }
    let lowest = if least == 0 { "from 0%" } else { "above 0% and" };
    Err(refuse(
        key,
        value,
        format_args!("must be a share {lowest} up to 100%, like 0.5 or \"50%\""),
    ))
}

pub(super) fn factor(key: &str, value: Value<'_>) -> Result<Share, ConfigError> {
    let number = text_of(value).and_then(Number::read);
    let factor = number.filter(|(number, rest)| !number.negative && rest.is_empty());
    let factor = factor.map(|(number, _)| number.times((1, 9)).0);
    let factor = factor.filter(|factor| (WHOLE..=100 * WHOLE).contains(factor));
    factor.ok_or_else(|| refuse(key, value, format_args!("must be a number from 1 to 100")))
}

/// A number of calls, in thousandths, and the time that they may take.
pub(super) fn rate(key: &str, value: Value<'_>) -> Result<(u64, Nanos), ConfigError> {
    let read = || {
        let (number, rest) = Number::read(text_of(value)?)?;
        let per = rest.strip_prefix('/')?.trim_ascii();
        let period = match scale_of(per) {
            Some(scale) => Number { negative: false, digits: 1, power: 0 }.times(scale).0,
            None => duration(key, Value::Text(per), Unit::Refused).ok()?,
        };
        let calls = number.times((1, 3)).0;
        (!number.negative && (1..=1_000_000_000_000).contains(&calls)).then_some((calls, period))
    };
    read().ok_or_else(|| {
        refuse(key, value, format_args!("is not a rate; write one like \"100/s\" or \"10/250ms\""))
    })
}

pub(super) fn flag(key: &str, value: Value<'_>) -> Result<bool, ConfigError> {
    Ok(word(key, value, &["true", "false", "on", "off"])? % 2 == 0)
}

pub(crate) fn refuse(key: &str, value: Value<'_>, why: fmt::Arguments<'_>) -> ConfigError {
    ConfigError(format!("{key}: {value} {why}"))
}

pub(super) fn text_of(value: Value<'_>) -> Option<&str> {
    match value {
        Value::Text(text) | Value::Number(text) => Some(text.trim_ascii()),
        _ => None,
    }
}

/// Adds up numbers with ever smaller units: `1h 30min`, or ISO 8601's `PT1H30M`.
fn sum_of_parts(text: &str) -> Result<Nanos, &'static str> {
    const WRONG: &str = "is not a duration; write one like \"30s\"";
    let iso = text.strip_prefix(['P', 'p']);
    let (mut rest, mut in_date) = (iso.unwrap_or(text), iso.is_some());
    let (mut sum, mut previous) = (0, (u64::MAX, 0));
    loop {
        if in_date && let Some(time) = rest.strip_prefix(['T', 't']) {
            (rest, in_date) = (time, false);
        }
        let (number, after) = Number::read(rest).ok_or(WRONG)?;
        if number.negative {
            return Err("is negative; a duration cannot be");
        }
        if in_date && after.starts_with(['M', 'm', 'Y', 'y']) {
            return Err("is in months or years, which vary; a minute is \"PT1M\"");
        }
        let letters = after.bytes().take_while(u8::is_ascii_alphabetic).count();
        let (unit, after) =
            after.split_at_checked(if iso.is_some() { 1 } else { letters }).ok_or(WRONG)?;
        previous = scale_of(unit).filter(|scale| *scale < previous).ok_or(WRONG)?;
        sum = number.times(previous).0.saturating_add(sum);
        if after.is_empty() {
            return Ok(sum);
        }
        rest = after;
    }
}

fn scale_of(unit: &str) -> Option<Scale> {
    let named = |names: &str| names.split_ascii_whitespace().any(|n| n.eq_ignore_ascii_case(unit));
    UNITS.iter().find(|(names, _)| named(names)).map(|(_, scale)| *scale)
}

/// `digits × 10^power`, to 16 significant digits, which leaves room for any [`Scale`].
struct Number {
    negative: bool,
    digits: u64,
    power: i32,
}

impl Number {
    /// Reads the number that starts `text`, and gives what follows it.
    fn read(text: &str) -> Option<(Self, &str)> {
        let (mut number, mut rest) = Self::plain(text.trim_ascii())?;
        if let Some((exponent, after)) = rest.strip_prefix(['e', 'E']).and_then(Self::plain) {
            let size = exponent.times((1, 0)).0.min(999) as i32;
            number.power += if exponent.negative { -size } else { size };
            rest = after;
        }
        Some((number, rest.trim_ascii()))
    }

    fn plain(text: &str) -> Option<(Self, &str)> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mut digits, mut power, mut point, mut length) = (0, 0, false, 0);
        for byte in unsigned.bytes().take(999) {
            match byte {
                b'.' if !point => point = true,
                b'0'..=b'9' if digits < 1_000_000_000_000_000 => {
                    digits = digits * 10 + u64::from(byte - b'0');
                    power -= i32::from(point);
                }
                b'0'..=b'9' => power += i32::from(!point),
                _ => break,
            }
            length += 1;
        }
        let number = Self { negative: digits > 0 && text.starts_with('-'), digits, power };
        (length > usize::from(point)).then_some((number, unsigned.get(length..)?))
    }

    /// The product, rounded down and saturating, and whether it is exact.
    fn times(&self, (factor, power): Scale) -> (u64, bool) {
        let (mut product, power) = (self.digits * factor, self.power + power);
        let mut exact = power <= 0 || self.digits < 1_000_000_000_000_000;
        for _ in power..0 {
            exact &= product % 10 == 0;
            product /= 10;
        }
        for _ in 0..power {
            product = product.saturating_mul(10);
        }
        (product, exact)
    }
}
