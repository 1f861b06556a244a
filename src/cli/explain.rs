use anyhow::Result;
use clap::Args;
use olmship_base::diagnostic::Severity;
use olmship_check::{Family, Foresight, OLM_STAGES, OlmFailure, OlmStage, Rule};
use serde::Serialize;

use super::{Exit, Format, Globals, print};

const INTRODUCTION: &str = "\
# Rules

`olmship explain` prints this page from the rules' own documentation, and `olmship explain RULE` prints one entry.

An **error** means that a hub will reject the bundle, or that an install or upgrade will fail. A **warning** means that something can fail, depending on a user's cluster or data. A **note** is for information.
To accept a finding, list its rule with a reason under [`check.waive`](config.md#check).
[What can fail in OLM](#what-can-fail-in-olm) lists the rules by the step of an install that they are about.
";

const FAILURES: &str = "
## What can fail in OLM

These tables follow classic OLM v0.46 from a Subscription to a CSV in the phase `Succeeded`. Each failure has the rules that foresee it, or the reason why a bundle's files cannot show it.
`olmship test` finds the failures that depend on the operator's code, and `check --context NAME` asks a cluster whether it accepts the objects.
";

const FAMILIES: [(Family, &str); 7] = [
    (
        Family::Bundle,
        "The checks of `operator-sdk bundle validate --select-optional suite=operatorframework`, as of v1.38.0.",
    ),
    (Family::Hub, "The checks that a particular hub's pipeline adds. For a PATH, they run only with `--hub`."),
    (Family::Install, "Problems that pass validation and then fail on a cluster."),
    (Family::Upgrade, "Problems that block or damage an upgrade from one version to another."),
    (Family::Graph, "Problems in the upgrade graph itself."),
    (Family::Chart, "Differences between the bundle and the Helm chart that `publish.chart` names."),
    (Family::Config, "Problems in the project's config and templates."),
];

#[derive(Args)]
#[command(after_help = "Example:\n  olmship explain upgrade/selector-changed")]
pub struct Explain {
    /// The rule's name [default: every rule]
    rule: Option<String>,
}

#[derive(Serialize)]
struct AllRulesOutput {
    rules: Vec<RuleOutput>,
}

#[derive(Serialize)]
struct RuleOutput {
    rule: &'static str,
    severity: Severity,
    description: String,
    help: &'static str,
}

impl RuleOutput {
    fn of(rule: &Rule) -> Self {
        Self { rule: rule.name, severity: rule.severity, description: rule.docs(), help: rule.fix }
    }
}

impl Explain {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let rule = self.rule.as_deref().map(olmship_check::rule_named).transpose()?;
        match (rule, globals.format) {
            (Some(rule), Format::Json) => print::json(&RuleOutput::of(rule)),
            (None, Format::Json) => {
                print::json(&AllRulesOutput { rules: olmship_check::all_rules().map(RuleOutput::of).collect() })
            }
            (Some(rule), _) => print::text(&format!("{}\n\n{}", print::bold(rule.name), entry(rule))),
            (None, _) => print::text(&manual()),
        }?;
        Ok(Exit::Success)
    }
}

fn entry(rule: &Rule) -> String {
    format!("{}\n\nSeverity: {}. Fix: {}.\n", rule.docs(), rule.severity, rule.fix)
}

fn manual() -> String {
    let section = |(family, summary): (Family, &str)| {
        let rules = olmship_check::all_rules().filter(|rule| rule.family == family);
        format!(
            "\n## {family}/\n\n{summary}\n{}",
            rules.map(|rule| format!("\n### {}\n\n{}", rule.name, entry(rule))).collect::<String>()
        )
    };
    INTRODUCTION.to_owned()
        + &FAMILIES.map(section).concat()
        + FAILURES
        + &OLM_STAGES.iter().map(stage_table).collect::<String>()
}

fn stage_table(stage: &OlmStage) -> String {
    let row = |failure: &OlmFailure| {
        let link = |rule: &&Rule| format!("[`{}`](#{})", rule.name, rule.name.replace('/', ""));
        let foresight = match failure.foresight {
            Foresight::Rules(rules) => rules.iter().map(link).collect::<Vec<_>>().join(", "),
            Foresight::NotInFiles(reason) => format!("No rule: {reason}"),
        };
        format!("| {} | {foresight} |\n", failure.what)
    };
    let rows: String = stage.failures.iter().map(row).collect();
    format!("\n### {}\n\n{}\n\n| Failure | Foreseen by |\n|---|---|\n{rows}", stage.name, stage.summary)
}
