//! Version ranges in OLM's syntax. OLM uses Go's blang/semver, whose syntax differs from Cargo's and npm's.

use std::cmp::Ordering;
use std::str::FromStr;

use semver::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Comparator(Operator, Version);

impl Comparator {
    fn accepts(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.1);
        match self.0 {
            Operator::Equal => order.is_eq(),
            Operator::NotEqual => order.is_ne(),
            Operator::Above => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Below => order.is_lt(),
            Operator::AtMost => order.is_le(),
        }
    }
}

/// A version range: alternatives joined by `||`, each a list of comparisons that must all be true. Prereleases get no
/// special treatment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range(Vec<Vec<Comparator>>);

impl Range {
    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|all| all.iter().all(|comparator| comparator.accepts(version)))
    }

    /// Whether the range contains `version` or any higher version.
    pub fn reaches(&self, version: &Version) -> bool {
        // If the range has such a version, it has one at or just above `version` or one of its own bounds.
        let bounds = self.0.iter().flatten().map(|Comparator(_, bound)| bound).filter(|bound| *bound > version);
        bounds.chain([version]).any(|bound| {
            let next_patch = bound.patch.saturating_add(u64::from(bound.pre.is_empty()));
            self.contains(bound) || self.contains(&Version::new(bound.major, bound.minor, next_patch))
        })
    }

    /// Returns index ranges of `sorted` that cover every item in this version range. They may also cover items that
    /// `!=` excludes. `sorted` must be ordered by version.
    pub fn stretches<'a, T>(
        &'a self,
        sorted: &'a [T],
        version: impl Fn(&T) -> &Version + 'a,
    ) -> impl Iterator<Item = std::ops::Range<usize>> + 'a {
        self.0.iter().map(move |all| {
            let mut start = 0;
            let mut end = sorted.len();
            for Comparator(operator, bound) in all {
                let first =
                    |order: Ordering| sorted.partition_point(|item| version(item).cmp_precedence(bound) < order);
                match operator {
                    Operator::Above => start = start.max(first(Ordering::Greater)),
                    Operator::AtLeast => start = start.max(first(Ordering::Equal)),
                    Operator::Below => end = end.min(first(Ordering::Equal)),
                    Operator::AtMost => end = end.min(first(Ordering::Greater)),
                    Operator::Equal => {
                        start = start.max(first(Ordering::Equal));
                        end = end.min(first(Ordering::Greater));
                    }
                    Operator::NotEqual => {}
                }
            }
            start..end.max(start)
        })
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = words(text);
        let alternative = |words: &[String]| match words {
            [] => Err("it needs a comparison such as `>=1.0.0`, and one on each side of `||`".to_owned()),
            _ => Ok(words.iter().map(|word| comparators(word)).collect::<Result<Vec<_>, _>>()?.concat()),
        };
        words.split(|word| word == "||").map(alternative).collect::<Result<_, _>>().map(Self)
    }
}

/// Splits a range at spaces, except for a space after an operator. Like OLM, it drops one-character words.
fn words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    for piece in text.split(' ') {
        match words.last_mut() {
            Some(word) if word.ends_with(['<', '>', '=']) => word.push_str(piece),
            _ => words.push(piece.to_owned()),
        }
    }
    words.retain(|word| word.len() > 1);
    words
}

fn comparators(word: &str) -> Result<Vec<Comparator>, String> {
    let (symbol, number) =
        word.split_at(word.find(|c: char| c.is_ascii_digit()).ok_or_else(|| format!("`{word}` holds no version"))?);
    let operator = match symbol.trim() {
        "" | "=" | "==" => Operator::Equal,
        "!" | "!=" => Operator::NotEqual,
        ">" => Operator::Above,
        ">=" => Operator::AtLeast,
        "<" => Operator::Below,
        "<=" => Operator::AtMost,
        symbol if symbol.ends_with('v') => return Err(format!("`{word}` has a `v` before its version")),
        symbol => return Err(format!("`{symbol}` is not one of `>=`, `>`, `<`, `<=`, `=` and `!=`")),
    };
    let parse =
        |number: &str| Version::parse(number).map_err(|_| format!("`{word}` does not hold one three-part version"));
    if !word.contains('x') {
        return Ok(vec![Comparator(operator, parse(number)?)]);
    }
    // OLM treats any word that contains an `x` as a wildcard, and reads `1.x.x` as `1.0.x`.
    let flat = number.replacen(".x.x", ".x", 1).replacen(".x", ".0", 1);
    let low = parse(&if flat.matches('.').count() == 1 { flat + ".0" } else { flat })?;
    let high = || match (number.ends_with(".x"), number.matches('.').count()) {
        (true, 1) => Ok(Version::new(low.major.saturating_add(1), 0, 0)),
        (true, 2) => Ok(Version { minor: low.minor.saturating_add(1), ..low.clone() }),
        _ => Err(format!("OLM takes the `x` in `{word}` for a wildcard, and then cannot read it")),
    };
    Ok(match operator {
        Operator::AtLeast | Operator::Below => vec![Comparator(operator, low)],
        Operator::Above => vec![Comparator(Operator::AtLeast, high()?)],
        Operator::AtMost => vec![Comparator(Operator::Below, high()?)],
        Operator::Equal => vec![Comparator(Operator::Below, high()?), Comparator(Operator::AtLeast, low)],
        Operator::NotEqual => vec![Comparator(Operator::AtLeast, high()?), Comparator(Operator::Below, low)],
    })
}

#[cfg(test)]
mod tests {
    use olmship_testing::seeded;
    use proptest::prelude::*;

    use super::*;

    fn contains(range: &str, version: &str) -> bool {
        range.parse::<Range>().unwrap().contains(&version.parse().unwrap())
    }

    #[test]
    fn reads_ranges_as_olm_does() {
        assert!(contains(">=1.0.0 <1.4.0", "1.4.0-rc.1"));
        assert!(!contains(">=1.0.0 <1.4.0", "1.0.0-rc.1"));
        assert!(contains(">= 1.0.0  < 2.0.0 || 3.0.0", "3.0.0"));
        assert!(contains("1.2.x", "1.2.9") && !contains("1.2.x", "1.3.0"));
        assert!(contains("<=1.x", "1.9.0") && !contains(">1.x", "1.9.0"));
        assert!(!contains(">1.0.0 !1.5.0", "1.5.0"));
    }

    #[test]
    fn refuses_what_olm_refuses() {
        for text in [
            "",
            ">=v1.0.0",
            "^1.0.0",
            "~1.2.0",
            ">=1.0",
            ">=1.0.0, <2.0.0",
            ">=1.0.0<2.0.0",
            "|| 1.0.0",
            "1.0.0 ||",
            "<=1.0.0-fix",
            "*",
        ] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn stretches_hold_every_version_in_range(text in r"(([<>!]?=?)[0-3]\.[0-3x](\.[0-3x])?(-rc)? (\|\| )?){1,4}|[ -~]{0,20}") {
            let mut sorted: Vec<Version> = (0..128).map(|n| format!("{}.{}.{}{}", n / 32, n / 8 % 4, n / 2 % 4, ["", "-rc"][n % 2]).parse().unwrap()).collect();
            sorted.sort();
            if let Ok(range) = text.parse::<Range>() {
                for (index, version) in sorted.iter().enumerate().filter(|(_, version)| range.contains(version)) {
                    prop_assert!(range.stretches(&sorted, |version| version).any(|stretch| stretch.contains(&index)), "{version}");
                }
            }
        }
    }
}
