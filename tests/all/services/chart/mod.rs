//! Comparing a Helm chart with the bundle, with the real helm.

mod check;
mod diff;

pub use check::CHART_RULES;

use crate::support::{CRD_TEMPLATE, Sandbox, repository};

const RBAC: &str = "chart/templates/rbac.yaml";
const DEPLOYMENT: &str = "chart/templates/deployment.yaml";
const CRD: &str = "chart/crds/memcacheds.yaml";
const EXTRA: &str = "chart/templates/extra.yaml";
const WEBHOOK: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
  - name: size.example.com
    clientConfig: {service: {name: hooks, namespace: any, path: /size}}
    rules: [{apiGroups: [cache.example.com], apiVersions: [v1], resources: [memcacheds], operations: [CREATE]}]
";

/// Returns the example with a chart that installs the same, under other names and with its rules arranged differently.
fn with_chart() -> Sandbox {
    let project = Sandbox::example();
    project.copy(&repository().join("tests/data/chart"), "chart");
    project.write(CRD, project.read(CRD_TEMPLATE));
    project
}

/// Returns a ClusterRole with one rule. `metadata` is the text inside its braces.
fn role(metadata: &str, resources: &str, verbs: &str) -> String {
    format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{{metadata} }}\n\
         rules: [{{apiGroups: [''], resources: [{resources}], verbs: [{verbs}]}}]\n"
    )
}

fn binding(metadata: &str, role: &str, kind: &str, subject: &str) -> String {
    format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {{{metadata} }}\n\
         roleRef: {{kind: ClusterRole, name: '{role}'}}\nsubjects: [{{kind: {kind}, name: '{subject}'}}]\n"
    )
}
