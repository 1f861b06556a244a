use super::Rule;
use crate::diagnostic::{Finding, Location};
use crate::yaml::Node;

/// Collects the findings of one piece of work.
#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, rule: &'static Rule, node: Node, message: impl Into<String>) -> &mut Finding {
        self.add_at(rule, node.location(), message)
    }

    pub fn add_at(&mut self, rule: &'static Rule, location: Location, message: impl Into<String>) -> &mut Finding {
        self.0.push_mut(Finding {
            rule: rule.name,
            severity: rule.severity,
            location,
            message: message.into(),
            help: rule.fix.to_owned(),
            related: None,
            hubs: Vec::new(),
        })
    }

    /// Adds a finding unless `holds`.
    pub fn require(&mut self, holds: bool, rule: &'static Rule, node: Node, message: impl FnOnce() -> String) {
        if !holds {
            self.add(rule, node, message());
        }
    }
}
