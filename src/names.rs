//! Kubernetes' rules for names, labels and quantities.

fn is_word(text: &str, edge: fn(u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().zip(bytes.last()).is_some_and(|(first, last)| edge(*first) && edge(*last))
        && bytes.iter().all(|byte| edge(*byte) || inner.contains(byte))
}

fn lower_or_digit(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// RFC 1123: lower-case letters, digits and inner dashes, 63 at most.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text, lower_or_digit, b"-")
}

/// RFC 1035: a DNS label that starts with a letter.
pub fn is_lettered_label(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|label| is_word(label, lower_or_digit, b"-"))
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |byte| byte.is_ascii_alphanumeric(), b"-_."))
}

/// A label's or annotation's key: `[prefix/]name`.
pub fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// OLM uses a CSV's name both as an object's name and as a label's value.
pub fn is_csv_name(text: &str) -> bool {
    is_dns_subdomain(text) && is_label_value(text)
}

/// A resource quantity, such as `100m` or `1.5Gi`.
pub fn is_quantity(text: &str) -> bool {
    let unsigned = text.trim().trim_start_matches(['+', '-']);
    let (number, suffix) =
        unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
    let is_exponent = suffix.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i32>().is_ok());
    number.parse::<f64>().is_ok()
        && (is_exponent
            || ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].contains(&suffix))
}

/// Any text as a part of a file's or object's name.
pub fn slug(text: &str) -> String {
    let kept = text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c.to_ascii_lowercase() } else { '-' });
    kept.collect::<String>().trim_matches(['-', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_names() {
        assert!(is_csv_name("memcached.v1.2.0-rc.1"));
        for bad in ["", "Memcached.v1.0.0", "a.v1.0.0+build", "a.v1.0.0-", &"a".repeat(64)] {
            assert!(!is_csv_name(bad), "{bad}");
        }
    }

    #[test]
    fn quantities() {
        assert!(["100m", "0.5", "128Mi", "1E", "129e6", "+1"].into_iter().all(is_quantity));
        assert!(!["", "128MB", "1 Gi", "Mi", "1.2.3", "1K"].into_iter().any(is_quantity));
    }
}
