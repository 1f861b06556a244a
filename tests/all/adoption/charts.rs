//! `init` offers the chart that installs the operator, and no other.

use super::{MANIFESTS, init, repository};
use crate::support::Sandbox;

fn add_chart(project: &Sandbox, folder: &str, manifests: &str) {
    project.write(format!("{folder}/Chart.yaml"), "{apiVersion: v2, name: gears, version: 0.4.0}");
    project.write(format!("{folder}/templates/all.yaml"), manifests);
}

fn add_other_charts(project: &Sandbox) {
    for folder in ["vendor/acme/chart", "test/e2e/chart", "helm-charts/gear"] {
        add_chart(project, folder, MANIFESTS);
    }
    project
        .write("watches.yaml", "- {group: example.com, version: v1, kind: Gear, chart: /opt/helm/helm-charts/gear}\n");
    add_chart(project, "dashboard", "kind: Deployment\nimage: example.com/acme/dashboard:1\n");
    add_chart(project, "dashboard/charts/gears", MANIFESTS);
    add_chart(
        project,
        "crds-only",
        MANIFESTS
            .split("---")
            .next()
            .unwrap()
            .replace("{name: gears.example.com}", "\n  name: gears.example.com")
            .as_str(),
    );
}

#[test]
fn the_operators_chart_is_offered_as_a_comment() {
    let project = repository();
    add_other_charts(&project);
    add_chart(&project, "charts/gears", MANIFESTS);
    let notes = init(&project)["notes"].to_string();
    assert!(
        notes.contains("publish.chart: {path: charts/gears}") && notes.matches("Helm chart").count() == 1,
        "{notes}"
    );
    assert!(project.yaml("olmship.yaml")["publish"].is_null());

    project.replace("olmship.yaml", "# publish:\n#   chart:", "publish:\n  chart:");
    assert!(!init(&project)["notes"].to_string().contains("Helm chart"));
    assert_eq!(project.yaml("olmship.yaml")["publish"]["chart"]["path"], "charts/gears");
}

#[test]
fn other_charts_are_not_offered() {
    let project = repository();
    add_other_charts(&project);
    assert!(!init(&project)["notes"].to_string().contains("Helm chart"));
    assert!(!project.read("olmship.yaml").contains("publish"));
}
