//! Evaluates a schema's `pattern` with the semantics of Go's regexp package, which Kubernetes uses.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::Regex;

/// Returns whether `text` matches `pattern`, or `None` if the `regex` crate cannot compile the pattern.
pub fn matches(pattern: &str, text: &str) -> Option<bool> {
    // Compiled patterns are cached, because the CRDs in a hub repeat a few patterns thousands of times.
    static COMPILED: LazyLock<Mutex<HashMap<String, Option<Arc<Regex>>>>> = LazyLock::new(Mutex::default);
    let lock = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let known = lock().get(pattern).cloned();
    let regex = known.unwrap_or_else(|| {
        let compiled = Regex::new(&from_go(pattern)).ok().map(Arc::new);
        lock().insert(pattern.to_owned(), compiled.clone());
        compiled
    });
    Some(regex?.is_match(text))
}

/// Translates a Go pattern for the `regex` crate. In Go, `\d`, `\w` and `\s` match only ASCII, and `[`, `&` and `~` are
/// literal inside a character class.
pub(super) fn from_go(pattern: &str) -> String {
    let mut out = String::new();
    let mut in_class = false;
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some(letter @ ('d' | 'w' | 's' | 'D' | 'W' | 'S')) => {
                    let name = match letter.to_ascii_lowercase() {
                        'd' => "digit",
                        'w' => "word",
                        _ => "space",
                    };
                    let class = format!("[:{}{name}:]", if letter.is_uppercase() { "^" } else { "" });
                    out.push_str(&if in_class { class } else { format!("[{class}]") });
                }
                Some(bracket @ ('<' | '>')) => out.push(bracket),
                other => out.extend(['\\'].into_iter().chain(other)),
            },
            '[' if in_class && characters.peek() == Some(&':') => {
                out.extend(['['].into_iter().chain(characters.by_ref().take_while(|c| *c != ']')).chain([']']))
            }
            '[' | '&' | '~' if in_class => out.extend(['\\', character]),
            '[' => {
                in_class = true;
                out.extend(['['].into_iter().chain(characters.next_if_eq(&'^')));
                out.extend(characters.next_if_eq(&']').map(|_| "\\]"));
            }
            _ => {
                in_class &= character != ']';
                out.push(character);
            }
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        assert_eq!(matches(r"^\d+$", "١٢"), Some(false));
        assert_eq!(matches(r"^[\w[&&]+$", "a[&"), Some(true));
        assert_eq!(matches(r"^[[:alpha:]\]]\<$", "]<"), Some(true));
    }
}
