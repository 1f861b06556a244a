//! Kubernetes' rules for names, labels and quantities.

fn is_word(text: &str, edge: fn(u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().zip(bytes.last()).is_some_and(|(first, last)| edge(*first) && edge(*last))
        && bytes.iter().all(|byte| edge(*byte) || inner.contains(byte))
}

fn lower_or_digit(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Whether `text` is an RFC 1123 DNS label: at most 63 lower-case letters, digits and dashes, with no dash at either
/// end.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text, lower_or_digit, b"-")
}

/// Whether `text` is an RFC 1035 label, which is a DNS label that starts with a letter.
pub fn is_lettered_label(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|label| is_word(label, lower_or_digit, b"-"))
}

/// Whether a host name or an IP address, which may be in brackets, names this machine.
pub fn is_loopback_host(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |byte| byte.is_ascii_alphanumeric(), b"-_."))
}

/// Whether `text` is a valid label or annotation key, of the form `[prefix/]name`.
pub fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// Whether `text` is a valid CSV name. OLM uses that name both as an object name and as a label value.
pub fn is_csv_name(text: &str) -> bool {
    is_dns_subdomain(text) && is_label_value(text)
}

/// Parses a resource quantity such as `100m` or `1.5Gi`. Returns `None` if it is malformed.
pub fn quantity(text: &str) -> Option<f64> {
    let text = text.trim();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - suffix.len()];
    let position = |units: &[&str]| units.iter().position(|unit| *unit == suffix).map(|position| position as i32);
    let scale = if let Some(power) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        1000_f64.powi(power - 3)
    } else if let Some(power) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        1024_f64.powi(power + 1)
    } else {
        10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)
    };
    // Kubernetes parses a unit without a number, such as `Mi`, as zero.
    let is_bare = !text.is_empty() && matches!(number.trim_start_matches(['+', '-']), "" | ".");
    if is_bare { Some(0.0) } else { Some(number.parse::<f64>().ok()? * scale) }
}

/// Converts `text` to lower-case letters, digits, dots and dashes, for use in a file or object name.
pub fn slug(text: &str) -> String {
    let kept = text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c.to_ascii_lowercase() } else { '-' });
    kept.collect::<String>().trim_matches(['-', '.']).to_owned()
}

/// Whether `text` looks like the ID of a Red Hat certification project.
pub fn is_project_id(text: &str) -> bool {
    text.len() == 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Converts `sign-tool` to `signTool`, so that a template can use the name in dot notation.
pub fn camel_case(name: &str) -> String {
    let slug = slug(name);
    let mut words = slug.split(['-', '.']).filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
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
        let values = ["100m", "0.5", "128Mi", "1E", "129e6", "+1", "Mi"].map(quantity);
        assert_eq!(values, [0.1, 0.5, 134_217_728.0, 1e18, 129e6, 1.0, 0.0].map(Some));
        assert_eq!(["", "128MB", "1 Gi", "1.2.3", "1K"].map(quantity), [None; 5]);
    }
}
