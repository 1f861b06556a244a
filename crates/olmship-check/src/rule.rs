//! The description of a rule, and the macro that declares rules.

use olmship_base::diagnostic::{Finding, Severity};
use olmship_olm::settings::Olm;

/// A group of related rules. Its name is the part of a rule's name before the slash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Bundle,
    Hub,
    Install,
    Upgrade,
    Graph,
    Chart,
    Config,
}

/// One mistake that `check` can find.
#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    pub family: Family,
    /// The default severity. The rule's documentation says when a finding gets another one.
    pub severity: Severity,
    pub(crate) doc_lines: &'static [&'static str],
    /// The default help line. A finding may replace it with a more specific one.
    pub fix: &'static str,
    /// The kind of OLM (classic or v1) that a finding matters for, or None for both. If the project does not require
    /// that kind, the finding is a note. Upgrade rules leave this field unset, because they run once for each kind.
    pub(crate) only_on: Option<Olm>,
    /// What users of classic OLM must do by hand if only this rule blocks their upgrade. None if the rule has no
    /// instructions of its own, so that users are shown the general ones.
    pub(crate) manual_step: Option<&'static str>,
}

impl Rule {
    pub(crate) const fn new(
        name: &'static str,
        family: Family,
        severity: Severity,
        doc_lines: &'static [&'static str],
        fix: &'static str,
    ) -> Self {
        Self { name, family, severity, doc_lines, fix, only_on: None, manual_step: None }
    }

    /// Returns the rule that reported a finding. None if the finding does not come from this crate.
    pub fn of(finding: &Finding) -> Option<&'static Self> {
        crate::rules::find_rule(finding.rule)
    }

    /// Returns the rule's doc comment as Markdown.
    pub fn docs(&self) -> String {
        self.doc_lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n")
    }
}

/// Declares the rules of one file as statics, and lists them in `RULES`.
///
/// A rule is written as `STATIC: Severity "name", "help";`, and `only_on` or `manual_step` may follow the help.
/// Its doc comment is the text that `olmship explain` and `docs/reference/rules.md` show.
macro_rules! rules {
    (
        family: $family:ident;
        $(
            $(#[doc = $doc:literal])+
            $visibility:vis $id:ident: $severity:ident $name:literal, $fix:literal $(, $field:ident: $value:expr)*;
        )+
    ) => {
        $(
            $(#[doc = $doc])+
            $visibility static $id: $crate::Rule = $crate::Rule {
                $($field: Some($value),)*
                ..$crate::Rule::new(
                    $name,
                    $crate::Family::$family,
                    olmship_base::diagnostic::Severity::$severity,
                    &[$($doc),+],
                    $fix,
                )
            };
        )+
        pub static RULES: &[&$crate::Rule] = &[$(&$id),+];
    };
}

pub(super) use rules;
