//! Parts of a Helm chart that `helm template` omits, or that cannot go into a bundle.

use serde_json::json;

use super::{config_map, gear_project, is_in_bundle};
use crate::support::{Sandbox, succeed};

#[test]
fn a_temporary_hooks_objects_are_left_out_and_reported() {
    let annotations = "annotations: {helm.sh/hook: pre-delete}";
    let rbac = "apiVersion: rbac.authorization.k8s.io/v1";
    let project = gear_project(&format!(
        "{{{rbac}, kind: ClusterRole, metadata: {{name: cleanup, {annotations}}}, rules: [{{verbs: [deletecollection]}}]}}\n---\n\
         {{{rbac}, kind: ClusterRoleBinding, metadata: {{name: cleanup, {annotations}}},\n \
         roleRef: {{kind: ClusterRole, name: cleanup}}, subjects: [{{kind: ServiceAccount, name: gears}}]}}"
    ));
    project.ok("render").says("ClusterRole `cleanup` is left out").says("Helm hook");
    assert!(!is_in_bundle(&project, "deletecollection"));
    project.replace("deploy/further.yaml", "pre-delete", "pre-install");
    project.ok("render").lacks("Helm hook");
    assert!(is_in_bundle(&project, "deletecollection"));
}

mod services {
    use super::*;

    fn with_chart() -> Sandbox {
        let project = Sandbox::example();
        project.write("chart/Chart.yaml", "apiVersion: v2\nname: extras\nversion: 1.0.0\n");
        project.write("chart/templates/settings.yaml", config_map("settings"));
        project.configure("/manifests", json!([{"helm": {"chart": "chart"}}]));
        project
    }

    #[test]
    #[ignore = "needs helm"]
    fn a_local_dependency_must_be_fetched_and_current() {
        let project = with_chart();
        project.write("dep/Chart.yaml", "apiVersion: v2\nname: dep\nversion: 0.1.0\n");
        project.write("dep/values.yaml", "# None yet.\n");
        project.write("dep/templates/a.yaml", config_map("old"));
        project
            .append("chart/Chart.yaml", "dependencies: [{name: dep, version: 0.1.0, repository: \"file://../dep\"}]\n");
        project.run("render").exits(2).says("helm dependency update chart");
        for name in ["dep/templates/a.yaml", "dep/templates/b.yaml"] {
            succeed(project.program("helm").args(["dependency", "update", "chart"]));
            project.ok("render");
            project.write(name, config_map("new"));
            project.run("render").exits(2).says(&format!("{name} has changed"));
        }
        succeed(project.program("helm").args(["dependency", "update", "chart"]));
        project.write(
            "chart/Chart.yaml",
            project.read("chart/Chart.yaml").replace("dep, version: 0.1.0", "dep, version: 0.2.0"),
        );
        project.run("render").exits(2).says("is not the version that Chart.yaml asks for");
    }

    #[test]
    #[ignore = "needs helm"]
    fn what_helm_does_not_render_is_reported() {
        let project = with_chart();
        let guard = "{{- if .Capabilities.APIVersions.Has \"route.openshift.io/v1\" }}";
        project.write("chart/templates/guarded.yaml", format!("{guard}\n{}{{{{- end }}}}\n", config_map("guarded")));
        project.write("chart/templates/.hidden.yaml", config_map("hidden"));
        project.write("chart/templates/webhook.yaml", config_map("listed"));
        project.write("chart/.helmignore", "web*\n");
        let run = project.ok("render").says("--api-versions=route.openshift.io/v1");
        ["guarded", "hidden", "listed"]
            .iter()
            .fold(run, |run, name| run.says(&format!("ConfigMap `{name}` is left out")));
        project.configure("/exclude", json!(["ConfigMap/hidden", "webhook.yaml"]));
        project.ok("render --set manifests[0].helm.args=[--api-versions=route.openshift.io/v1]").lacks("warning");
        assert!(is_in_bundle(&project, "name: guarded"));
    }

    #[test]
    #[ignore = "needs helm"]
    fn duplicate_and_unknown_values_and_the_current_date_are_refused() {
        let project = with_chart();
        project.write(
            "chart/templates/settings.yaml",
            config_map("settings").replace("{a: b}", "{{ toJson .Values.labels }}"),
        );
        project.write("chart/values.yaml", "labels: {a: b}\nspare: 1\n");
        project.ok("render --set manifests[0].helm.set={\"labels.extra\":c,\"spare\":2}");
        project.run("render --set manifests[0].helm.set={\"image.tga\":c}").exits(2).says("`image.tga`");
        project.append("chart/values.yaml", "spare: 2\n");
        project.run("render").exits(2).says("chart/values.yaml:3").says("`spare` is set twice");
        project.remove("chart/values.yaml");
        project.write(
            "chart/templates/settings.yaml",
            config_map("settings").replace("a: b", "a: d{{ now | date \"2006-01-02\" }} "),
        );
        project.run("render").exits(2).says("`data.a` of ConfigMap `settings` differs");
    }
}
