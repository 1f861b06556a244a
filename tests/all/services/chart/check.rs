//! `check` and `release` with `publish.chart`.

use serde_json::{Value, json};

use super::{CRD, DEPLOYMENT, EXTRA, RBAC, WEBHOOK, binding, role, with_chart};
use crate::support::{CRD_TEMPLATE, CSV_TEMPLATE, Sandbox};

/// The rules that `each_rule_points_at_the_line_to_edit` covers.
pub const CHART_RULES: [&str; 8] = [
    "chart/permission-differs",
    "chart/crd-differs",
    "chart/other-operator-image",
    "chart/webhook-differs",
    "chart/workload-differs",
    "chart/image-differs",
    "chart/unbound-role-differs",
    "chart/crd-wording-differs",
];
const VALUES: &str = "chart/values.yaml";
const NO_FINDING: [&str; 0] = [];

fn published() -> Sandbox {
    let project = with_chart();
    project.configure("/publish", json!({"chart": {"path": "chart"}}));
    project
}

/// Returns each finding about the chart as its severity, rule and file, and the text of its line.
fn findings(project: &Sandbox) -> Vec<String> {
    let run = project.run("check --format json");
    assert!(matches!(run.code, Some(0 | 1)), "{}", run.all());
    let describe = |finding: &Value| {
        let text = |field: &str| finding[field].as_str().unwrap();
        let source = project.read(text("file"));
        let line = source.lines().nth(finding["line"].as_u64().unwrap() as usize - 1).unwrap();
        format!("{} {} {}: {}", text("severity"), text("rule"), text("file"), line.trim())
    };
    run.findings()
        .iter()
        .filter(|finding| finding["rule"].as_str().unwrap().starts_with("chart/"))
        .map(describe)
        .collect()
}

#[test]
#[ignore = "needs helm"]
fn each_rule_points_at_the_line_to_edit() {
    let project = published();
    project.write(EXTRA, "# Empty\n");
    assert_eq!(findings(&project), NO_FINDING);
    let sidecar = "containers:\n        - name: proxy\n          image: envoy:1";
    let new_field = "ready:\n                  type: string\n                nodes:";
    let cases = [
        (
            VALUES,
            "readSecrets: false",
            "readSecrets: true",
            format!("error chart/permission-differs {RBAC}: resources: [secrets]"),
        ),
        (
            RBAC,
            "[create, patch]",
            "[create]",
            format!("error chart/permission-differs {CSV_TEMPLATE}: resources: [deployments]"),
        ),
        (
            CRD,
            "minimum: 0",
            "minimum: 0\n                zone: {type: string}",
            format!("error chart/crd-differs {CRD}: zone: {{type: string}}"),
        ),
        (CRD_TEMPLATE, "nodes:", new_field, format!("error chart/crd-differs {CRD_TEMPLATE}: ready:")),
        (
            "chart/Chart.yaml",
            "appVersion: 1.2.0",
            "appVersion: 1.1.0",
            "error chart/other-operator-image chart/Chart.yaml: appVersion: 1.1.0".to_owned(),
        ),
        (VALUES, "tag: \"\"", "tag: latest", format!("error chart/other-operator-image {VALUES}: tag: latest")),
        (
            VALUES,
            "example/memcached-operator",
            "fork/op",
            format!("error chart/other-operator-image {VALUES}: repository: localhost:5000/fork/op"),
        ),
        (EXTRA, "# Empty\n", WEBHOOK, format!("warning chart/webhook-differs {EXTRA}: - name: size.example.com")),
        (DEPLOYMENT, "containers:", sidecar, format!("warning chart/workload-differs {DEPLOYMENT}: image: envoy:1")),
        (
            VALUES,
            "memcached:1.6",
            "memcached:1.5",
            format!("warning chart/image-differs {VALUES}: image: memcached:1.5"),
        ),
        (
            EXTRA,
            "# Empty\n",
            &role("name: operand", "pods", "get"),
            format!(
                "warning chart/unbound-role-differs {EXTRA}: rules: [{{apiGroups: [''], resources: [pods], verbs: [get]}}]"
            ),
        ),
        (
            CRD,
            "The names of the pods.",
            "Pods.",
            format!("warning chart/crd-wording-differs {CRD}: description: Pods."),
        ),
    ];
    for rule in CHART_RULES {
        assert!(cases.iter().any(|(.., expected)| expected.contains(rule)), "{rule}");
    }
    for (file, old, new, expected) in cases {
        let original = project.read(file);
        project.replace(file, old, new);
        assert_eq!(findings(&project), [expected]);
        project.write(file, original);
    }
}

#[test]
#[ignore = "needs helm"]
fn drift_stops_a_release_until_each_difference_is_waived() {
    let project = published();
    let names = "nodes, secrets, services, configmaps";
    project.write(
        EXTRA,
        role("name: more", names, "get") + &binding("name: more", "more", "ServiceAccount", "memcached-account"),
    );
    let waiver = |name| json!({"rule": "chart/permission-differs", "matching": format!("`{name}`"), "reason": "Only Helm needs it."});
    project.configure("/check/waive", names.split(", ").skip(1).map(waiver).collect());
    project.run("release --dry-run").exits(1).says("`nodes`").says("nothing was pushed").lacks("`secrets`");
    project.configure("/check/waive/-", waiver("nodes"));
    project.ok("check").lacks("chart/permission-differs");
}

#[test]
#[ignore = "needs helm"]
fn the_comparisons_values_do_not_hide_the_image_that_users_get() {
    let project = published();
    project.replace(VALUES, "tag: \"\"", "tag: latest");
    project.replace(VALUES, "readSecrets: false", "readSecrets: true");
    project.write("compared.yaml", "{readSecrets: false, image: {tag: 1.2.0}}");
    project.configure("/publish/chart/values", json!(["compared.yaml"]));
    assert_eq!(findings(&project), [format!("error chart/other-operator-image {VALUES}: tag: latest")]);
    project.configure("/publish/chart/apiVersions", json!(["secrets.example.com/v1"]));
    assert_eq!(findings(&project).len(), 2);
}

#[test]
#[ignore = "needs helm"]
fn a_dry_run_compares_the_chart_as_the_bump_leaves_it() {
    let project = published();
    project.configure("/bump/files", json!([{"path": "chart/Chart.yaml", "fields": ["appVersion"]}]));
    project.commit("start");
    project.ok("release --dry-run --bump minor").lacks("chart/other-operator-image");
    assert!(project.read("chart/Chart.yaml").contains("appVersion: 1.2.0"));
}

#[test]
#[ignore = "needs helm"]
fn a_chart_that_cannot_be_rendered_is_an_error() {
    let project = published();
    project.write(EXTRA, "{{ fail \"broken on purpose\" }}");
    for command in ["check", "release --dry-run", "diff chart bundle"] {
        let run = project.run(command).says("broken on purpose");
        assert!(matches!(run.code, Some(2 | 3)), "{command}: {}", run.all());
    }
    project.remove(EXTRA);
    project.append("chart/Chart.yaml", "dependencies: [{name: absent, version: 1.0.0}]\n");
    project.run("check").exits(2).says("helm dependency update");
}

#[test]
fn a_missing_helm_is_an_error() {
    let project = published();
    let project = project.with_env("PATH", "");
    for command in ["check", "diff chart bundle"] {
        project.run(command).exits(3).says("helm").lacks("No difference");
    }
}

#[test]
#[ignore = "needs helm"]
fn a_bundle_that_is_rendered_from_the_chart_has_no_drift() {
    let project = Sandbox::empty();
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: gear-operator\nversion: 0.4.0\nappVersion: 0.4.0\n");
    let manifests = include_str!("../../../data/manifests.yaml");
    let manifests = manifests.replace("namespace: gear-system", "namespace: '{{ .Release.Namespace }}'");
    project.write("chart/templates/all.yaml", manifests.replace("0.4.0", "{{ .Chart.AppVersion }}"));
    let bound = |name: &str| {
        role(&format!("name: {name}"), name, "get")
            + &binding(&format!("name: {name}"), name, "ServiceAccount", "gears")
    };
    let to_group = role("name: pods", "pods", "get")
        + &binding("name: pods", "pods", "Group", "system:serviceaccounts:{{ .Release.Namespace }}");
    let agent = "---\napiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: agent}\n\
                 spec: {template: {spec: {containers: [{name: agent, image: 'agent:1'}]}}}\n";
    project.write(
        EXTRA,
        format!("{{{{ if .Values.olm }}}}\n{}{{{{ end }}}}\n{}{to_group}{agent}", bound("nodes"), bound("secrets")),
    );
    project.ok("init --from chart --helm-set olm=true --set hubs=null");
    project.configure("/exclude", json!(["ClusterRole*/secrets"]));
    project.configure("/publish", json!({"chart": {"path": "chart"}}));
    assert_eq!(findings(&project), NO_FINDING);
    project.ok("bump minor");
    assert_eq!(findings(&project), NO_FINDING);
}

#[test]
#[ignore = "needs helm"]
fn one_wrong_word_in_a_binding_is_one_finding_at_that_word() {
    let project = published();
    let original = project.read(RBAC);
    let subject = "name: {{ .Release.Name }}-account, namespace: {{ .Release.Namespace }}}";
    let cases = [
        (subject, "name: memcached-account, namespace: system}"),
        (subject, "name: memcached-acount, namespace: {{ .Release.Namespace }}}"),
        ("kind: ClusterRole, name: {{ .Release.Name }}-manager", "kind: ClusterRole, name: memcached-manger"),
        ("kind: Role, name", "kind: ClusterRole, name"),
        ("kind: Role\nmetadata:", "kind: Role\nmetadata:\n  namespace: kube-system"),
        ("kind: RoleBinding\nmetadata:", "kind: RoleBinding\nmetadata:\n  namespace: kube-system"),
    ];
    for (old, new) in cases {
        project.write(RBAC, original.replacen(old, new, 1));
        let found = findings(&project);
        let line = new.lines().last().unwrap().trim();
        assert!(found.len() == 1 && found[0].starts_with("error chart/permission-differs"), "{new}: {found:#?}");
        assert!(found[0].contains(line), "{new}: {found:#?}");
    }
    project.write(RBAC, original.replace("-pods\nr", "-pods\n  namespace: kube-system\nr"));
    assert_eq!(findings(&project), [format!("error chart/permission-differs {RBAC}: namespace: kube-system")]);

    project.write(RBAC, original.replace("kind: ClusterRoleBinding", "kind: RoleBinding"));
    project.replace(CSV_TEMPLATE, "      permissions:", "      clusterPermissions:");
    assert!(findings(&project).contains(&format!("error chart/permission-differs {RBAC}: kind: RoleBinding")));
}

#[test]
#[ignore = "needs helm"]
fn a_chart_may_put_all_its_objects_into_one_fixed_namespace() {
    let project = published();
    for file in [RBAC, DEPLOYMENT] {
        let text = project.read(file).replace("\nmetadata:", "\nmetadata:\n  namespace: caches");
        project.write(file, text.replace("{{ .Release.Namespace }}", "caches"));
    }
    assert_eq!(findings(&project), NO_FINDING);
}

#[test]
#[ignore = "needs helm"]
fn a_message_names_every_value_of_a_setting() {
    let project = published();
    let rule = format!("self != {}", "1".repeat(120));
    project.replace(CRD, "minimum: 0", &format!("minimum: 0\n                  enum: [1, 2, 3]\n                  x-kubernetes-validations: [{{rule: {rule}}}]"));
    project.replace(CRD_TEMPLATE, "minimum: 0", "minimum: 0\n                  enum: [1, 2]");
    project.run("check").exits(1).says("is `1, 2, 3` in the chart, but `1, 2` in the bundle");
    let found = project.run("check --format json").findings();
    assert!(found.iter().any(|finding| finding["message"].as_str().unwrap().contains(&rule)), "{found:#?}");
}

#[test]
#[ignore = "needs helm"]
fn a_misspelled_value_is_refused() {
    let project = published();
    project.write("compared.yaml", "readSecrets: false\nimages:\n  tag: 1.2.0\n");
    project.configure("/publish/chart/values", json!(["compared.yaml"]));
    project.run("check").exits(2).says("has no value `images`").says("compared.yaml:2");
    project.run("diff chart bundle --helm-set readSecret=true").exits(2).says("has no value `readSecret`");

    project.copy(&project.path("chart"), "newer");
    project.append("newer/values.yaml", "later: 1\n");
    project.ok("diff chart newer --helm-set later=2");
}
