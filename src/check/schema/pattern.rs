//! `pattern`, which Kubernetes gives to Go's regexp package.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::Regex;
use regex_syntax::ast::RepetitionRange::{AtLeast, Bounded, Exactly};
use regex_syntax::ast::{self, Ast, ErrorKind, RepetitionKind};

type Cache<T> = LazyLock<Mutex<HashMap<String, T>>>;

/// A hub repeats a few patterns many thousand times.
fn cached<T: Clone>(cache: &Cache<T>, pattern: &str, make: impl FnOnce() -> T) -> T {
    let lock = || cache.lock().unwrap_or_else(PoisonError::into_inner);
    let known = lock().get(pattern).cloned();
    known.unwrap_or_else(|| {
        let made = make();
        lock().insert(pattern.to_owned(), made.clone());
        made
    })
}

/// Why Go refuses a pattern. Of what the parser here refuses only some counts, since Go's is the laxer.
pub(super) fn refusal(pattern: &str) -> Option<&'static str> {
    static REFUSALS: Cache<Option<&'static str>> = LazyLock::new(Mutex::default);
    cached(&REFUSALS, pattern, || match ast::parse::Parser::new().parse(&from_go(pattern)) {
        Ok(tree) => ast::visit(&tree, Repetitions).err(),
        Err(error) => match error.kind() {
            ErrorKind::UnsupportedLookAround => Some("Go has no look-ahead or look-behind"),
            ErrorKind::UnsupportedBackreference if !pattern.contains("\\0") => Some("Go has no back-references"),
            ErrorKind::GroupUnclosed | ErrorKind::GroupUnopened => Some("its parentheses do not pair up"),
            ErrorKind::ClassUnclosed => Some("a `[` is never closed"),
            ErrorKind::ClassRangeInvalid => Some("a range in brackets runs backwards"),
            ErrorKind::RepetitionMissing if !pattern.contains('{') => Some("`*`, `+` or `?` has nothing to repeat"),
            _ => None,
        },
    })
}

/// Finds the repetitions that only Go refuses.
struct Repetitions;

impl ast::Visitor for Repetitions {
    type Output = ();
    type Err = &'static str;

    fn finish(self) -> Result<(), Self::Err> {
        Ok(())
    }

    fn visit_pre(&mut self, part: &Ast) -> Result<(), Self::Err> {
        let Ast::Repetition(repetition) = part else { return Ok(()) };
        match (&*repetition.ast, &repetition.op.kind) {
            (Ast::Repetition(_), _) => Err("Go cannot repeat a repetition without parentheses"),
            (_, RepetitionKind::Range(Exactly(1001..) | AtLeast(1001..) | Bounded(_, 1001..))) => {
                Err("Go counts repetitions only up to 1000")
            }
            _ => Ok(()),
        }
    }
}

/// `None` when the pattern cannot be compiled here.
pub(super) fn matches(pattern: &str, text: &str) -> Option<bool> {
    static COMPILED: Cache<Option<Arc<Regex>>> = LazyLock::new(Mutex::default);
    Some(cached(&COMPILED, pattern, || Regex::new(&from_go(pattern)).ok().map(Arc::new))?.is_match(text))
}

/// In Go, `\d` and its like are ASCII, and `[`, `&` and `~` mean nothing special inside brackets.
fn from_go(pattern: &str) -> String {
    let (mut out, mut in_class) = (String::new(), false);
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
        assert!(refusal("^(?!a)b").is_some() && refusal("(a").is_some());
        assert_eq!(refusal(r"^a{,2}[[]{$"), None);
    }
}
