//! Inputs that a single rule could easily get wrong.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{findings, severities_and_rules};
use crate::support::{CSV_TEMPLATE, Sandbox};

fn severities(case: &str) -> Vec<String> {
    severities_and_rules(&findings(&yaml_serde::from_str(case).unwrap(), None))
}

/// Each expected result is the one that operator-sdk v1.38.0 gave.
#[test]
fn a_wrong_type_is_a_bundle_error_only_where_operator_sdk_fails() {
    let edits = [
        ("schema#/properties/zones/items/description: 7", true),
        ("schema#/properties/zones/description: 7", false),
        ("schema#/properties/zones/items: x", false),
        ("csv#/apiVersion: 7", true),
        ("csv#/spec/displayName: 7", false),
        ("metadata/dependencies.yaml: {dependencies: [x]}", false),
    ];
    for (edit, sdk_fails) in edits {
        let errors: Vec<_> = findings(&yaml_serde::from_str(&format!("new: {{{edit}}}")).unwrap(), None)
            .into_iter()
            .filter(|finding| finding["severity"] == "error")
            .collect();
        assert!(!errors.is_empty(), "{edit}");
        assert_eq!(
            errors.iter().any(|error| error["rule"].as_str().unwrap().starts_with("bundle/")),
            sdk_fails,
            "{edit}"
        );
    }
}

#[test]
fn one_cause_gives_one_finding() {
    for (edit, expected) in [
        (
            "pod#/containers/0/resources: {requests: {cpu: 1m, memory: 16Mi}, limits: {memory: 128m}}",
            "error install/memory-too-small",
        ),
        ("csv#/metadata/annotations/containerImage: 'example.com/widget:2'", "warning upgrade/images-unchanged"),
    ] {
        assert_eq!(severities(&format!("new: {{{edit}}}")), [expected]);
    }
}

#[test]
fn a_setting_is_not_taken_for_an_image_or_an_enabled_flag() {
    for edit in [
        "pod#/containers/0/env/-: {name: RELATED_IMAGE_PULL_SECRET, value: regcred}",
        "pod#/containers/0/args: [--leader-elect, --leader-elect=false]",
    ] {
        assert_eq!(severities(&format!("new: {{{edit}}}")), [] as [String; 0], "{edit}");
    }
}

#[test]
fn an_svg_icon_must_be_well_formed_xml() {
    let findings_for = |bytes: &[u8]| {
        let icon = json!([{"mediatype": "image/svg+xml", "base64data": STANDARD.encode(bytes)}]);
        findings(&yaml_serde::from_str(&format!("new: {{csv#/spec/icon: {icon}}}")).unwrap(), None)
    };
    let svg = |content: &str| format!("<svg xmlns='http://www.w3.org/2000/svg'>{content}</svg>");
    let huge = format!("<!DOCTYPE svg [<!ENTITY a '{}'>]>{}", "a".repeat(20_000), svg(&"&a;".repeat(4000)));
    for broken in [svg("a & b"), svg("&nbsp;"), svg("<g>"), "<svg/>".to_owned(), huge] {
        let found = findings_for(broken.as_bytes());
        assert_eq!(severities_and_rules(&found), ["warning install/broken-icon"], "{broken:.80}");
        assert!(found[0]["help"].as_str().unwrap().starts_with("correct the SVG"), "{broken:.80}");
    }
    let sound: [Vec<u8>; 4] = [
        "<s:svg xmlns:s='http://www.w3.org/2000/svg'/>".into(),
        "<!DOCTYPE svg [<!ENTITY ns 'http://www.w3.org/2000/svg'>]><svg xmlns='&ns;'/>".into(),
        format!("<?xml version='1.0' encoding='ISO-8859-1'?>{}", svg("é")).chars().map(|letter| letter as u8).collect(),
        format!("\u{feff}{}", svg("é")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for bytes in sound {
        assert_eq!(findings_for(&bytes), [] as [Value; 0]);
    }
}

#[test]
fn a_relative_link_is_found_in_each_form() {
    for (markdown, is_lost) in [
        ("[guide][G]\n\n[g]: docs/a.md", true),
        ("<a href=\"docs/a.md\">guide</a>", true),
        ("[guide][g] <a href='https://example.com'>site</a>\n\n[g]: https://example.com\n[unused]: docs/a.md", false),
        ("a[0](x y)", false),
    ] {
        let found = severities(&format!("new: {{csv#/spec/description: {}}}", json!(markdown)));
        assert_eq!(found.iter().any(|finding| finding == "warning install/stripped-markdown"), is_lost, "{markdown}");
    }
}

#[test]
fn bundle_size_is_measured_after_compression() {
    let project = Sandbox::example();
    let text = "ab".repeat(400_000);
    for name in ["a", "b", "c"] {
        project.write(
            format!("bundle/manifests/{name}.yaml"),
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{a: {text}}}\n"),
        );
    }
    assert_eq!(project.run("check bundle --format json").findings(), [] as [Value; 0]);
}

#[test]
fn an_object_that_is_left_out_is_reported_until_it_is_excluded() {
    let project = Sandbox::example();
    project.write("job.yaml", "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}");
    project.configure("/manifests", json!([{"path": "job.yaml"}]));
    project.run("check --strict").exits(1).says("install/left-out-object").says("these pods will not exist");
    project.ok("check --strict --set exclude=[Job/migrate]");
}

#[test]
fn a_default_that_only_kube_cel_fails_is_no_error() {
    let wide = "{type: string, default: éé, x-kubernetes-validations: [{rule: size(self) <= 2}]}";
    let set = "{type: array, maxItems: 2, items: {type: integer}, x-kubernetes-list-type: set, default: [2, 1],
        x-kubernetes-validations: [{rule: 'self == [1, 2]'}]}";
    for field in [wide, set] {
        assert_eq!(
            severities(&format!("all: {{schema#/properties/a: {field}}}")),
            ["note install/cel-rule-not-checked"; 2]
        );
    }
}

#[test]
fn oddities_that_the_api_server_accepts_are_no_errors() {
    let image_volume = "pod#/volumes: [{name: data, image: {reference: example.com/data:1}, emptyDir: {}, fc: {}}]";
    let listed_bytes =
        "manifests/secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: NAME}, data: {a: [1, 2]}}";
    let restart_policy = "pod#/initContainers: [{name: first, image: IMAGE, restartPolicy: Never}]";
    let scalar_items = "schema#/properties/a: {type: string, items: a}";
    let formatted = "schema#/properties/a: {type: integer, default: 1, not: {format: web}}";
    for edit in [image_volume, listed_bytes, restart_policy, scalar_items, formatted] {
        assert_eq!(severities(&format!("all: {{{edit}}}")), [] as [String; 0]);
    }
}

#[test]
fn a_cel_rule_over_the_cost_limit_is_not_evaluated() {
    let rule = "lists.range(100000).all(a, lists.range(100000).all(b, a + b >= 0))";
    let case = format!("all: {{schema#/x-kubernetes-validations: [{{rule: '{rule}'}}]}}");
    assert_eq!(severities(&case), ["error install/cel-rule-too-costly"; 2]);
}

#[test]
fn resource_requests_are_added_without_rounding() {
    let case = "new: {pod#/resources: {requests: {cpu: 300m}}, pod#/containers/0/resources/requests/cpu: 100m,
        pod#/containers/-: {name: side, image: IMAGE, resources: {requests: {cpu: 200m, memory: 8Mi}}}}";
    assert_eq!(severities(case), [""; 0]);
}

#[test]
fn a_finding_that_no_edit_can_fix_is_only_a_note() {
    let cron_jobs = "new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [batch], resources: [cronjobs], verbs: [get]}}";
    assert_eq!(severities(cron_jobs), ["note bundle/rule-for-removed-api"]);
}

#[test]
fn a_namespace_of_a_registry_is_not_the_namespace_of_the_build() {
    let project = Sandbox::example();
    project.replace(
        CSV_TEMPLATE,
        "env:\n",
        "env:\n                      - {name: REGISTRY_NAMESPACE, value: placeholder}\n",
    );
    project.ok("check").lacks("install/build-namespace");
    project.replace(CSV_TEMPLATE, "REGISTRY_NAMESPACE", "LEASE_NAMESPACE");
    project.run("check").exits(1).says("install/build-namespace");
}

#[test]
fn the_suggested_patch_for_a_conversion_service_keeps_the_webhook() {
    let project = crate::adoption::repository();
    let version = |name, is_stored| json!({"name": name, "served": true, "storage": is_stored, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let service = json!({"name": "hooks", "namespace": "gear-system", "path": "/convert"});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "cogs.example.com"},
        "spec": {
            "group": "example.com", "names": {"kind": "Cog", "plural": "cogs"}, "scope": "Namespaced",
            "versions": [version("v1", true), version("v2", false)],
            "conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}}},
        },
    });
    project.write("deploy/cogs.json", crd.to_string());
    project.ok("init --from deploy --set hubs=null");
    let help = || {
        let findings = project.run("check --format json").findings();
        let finding = findings.iter().find(|finding| finding["rule"] == "install/stale-conversion-service")?;
        finding["help"].as_str().map(str::to_owned)
    };
    let patch = help().unwrap().split_once("`patches`: ").unwrap().1.to_owned();
    let patch: Value = yaml_serde::from_str(&patch.replace("NAMESPACE", "gears")).unwrap();
    let annotations = json!({"operatorframework.io/suggested-namespace": "gears"});
    let suggestion = json!({"kind": "ClusterServiceVersion", "merge": {"metadata": {"annotations": annotations}}});
    project.configure("/patches", json!([patch, suggestion]));
    assert_eq!(help(), None);
    project.ok("render");
    assert!(project.read("bundle/manifests/gear-operator.clusterserviceversion.yaml").contains("ConversionWebhook"));
    let files = crate::support::files(&project.path("bundle/manifests"));
    assert!(files.values().any(|bytes| String::from_utf8_lossy(bytes).contains("strategy: Webhook")));
}

#[test]
fn the_help_for_a_floating_image_covers_an_operand_with_its_own_versions() {
    let project = Sandbox::example();
    let variable = "env:\n                      - {name: AGENT_IMAGE, value: 'localhost:5000/example/agent:latest'}\n";
    project.replace(CSV_TEMPLATE, "env:\n", variable);
    let run = project.run("check").exits(1);
    run.says("add `agent: localhost:5000/example/agent:TAG` with a fixed tag").says("`{{ images.agent }}`");
    project.configure("/images/related/agent", json!("localhost:5000/example/agent:3.1"));
    project.replace(CSV_TEMPLATE, "localhost:5000/example/agent:latest", "{{ images.agent }}");
    project.ok("check").lacks("install/floating-own-image");
}
