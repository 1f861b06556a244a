//! Determines the type of an unquoted scalar by the rules of go-yaml v2.

/// The value of an unquoted scalar that is not a string.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Typed {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
}

/// Returns the typed value of an unquoted scalar, or `None` if it is a string.
#[inline]
pub(super) fn resolve(text: &str) -> Option<Typed> {
    match text.as_bytes().first() {
        None => Some(Typed::Null),
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => number(text),
        Some(_) if text.len() > 5 => None,
        Some(_) => match text {
            "~" | "null" | "Null" | "NULL" => Some(Typed::Null),
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Some(Typed::Bool(true))
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
                Some(Typed::Bool(false))
            }
            _ => None,
        },
    }
}

fn number(text: &str) -> Option<Typed> {
    match text {
        ".nan" | ".NaN" | ".NAN" => return Some(Typed::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => return Some(Typed::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => return Some(Typed::Float(f64::NEG_INFINITY)),
        _ => {}
    }
    if !text.contains('_') {
        return integer(text).or_else(|| float(text));
    }
    // A number that starts with a dot follows Go's float syntax, which allows `_` only between digits.
    let between_digits = |at: usize| {
        let digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
        digit(at - 1) && digit(at + 1)
    };
    if text.starts_with('.') && !text.match_indices('_').all(|(at, _)| between_digits(at)) {
        return None;
    }
    let bare = text.replace('_', "");
    integer(&bare).or_else(|| float(&bare))
}

fn integer(text: &str) -> Option<Typed> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') { -magnitude } else { magnitude };
    let has_sign = unsigned.len() < text.len();
    (!has_sign || i64::try_from(value).is_ok()).then_some(Typed::Int(value))
}

fn float(text: &str) -> Option<Typed> {
    // Check the characters first, because Rust's parser also accepts `inf` and `nan`.
    let numeric = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'));
    if !numeric {
        return None;
    }
    let value: f64 = text.parse().ok()?;
    value.is_finite().then_some(Typed::Float(value))
}

/// Formats a float that is used as a mapping key the way Kubernetes does: with Go's `%g`, as a 32-bit float.
pub(super) fn float_key(value: f64) -> String {
    let value = value as f32;
    if value.is_nan() {
        return ".nan".to_owned();
    }
    if value.is_infinite() {
        return if value > 0.0 { ".inf" } else { "-.inf" }.to_owned();
    }
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => value.to_string(),
    }
}
