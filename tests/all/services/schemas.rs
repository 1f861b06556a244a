//! `check` against a real API server, on what a schema lets in.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::api_server::{ApiServer, CRDS};
use super::eventually;
use crate::support::{Case, Sandbox};

#[derive(Deserialize)]
struct Table {
    schemas: Vec<Value>,
    values: Vec<Value>,
}

#[test]
#[ignore = "needs etcd and the Kubernetes programs"]
fn an_example_is_refused_exactly_where_the_api_server_refuses_it() {
    let Table { schemas, values } = yaml_serde::from_str(include_str!("../../data/schema-values.yaml")).unwrap();
    let fields: Map<_, _> = schemas.into_iter().enumerate().map(|(at, schema)| (format!("f{at}"), schema)).collect();
    let example = |name: &str, spec: Value| json!({"apiVersion": "widget.example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec});
    let mut examples = Vec::new();
    for (field, schema) in &fields {
        for (at, value) in values.iter().enumerate() {
            let name = format!("{field}-{at}");
            examples.push((example(&name, json!({field: value})), name, format!("{value} in {schema}")));
        }
    }
    let listed: Value = examples.iter().map(|(example, ..)| example.clone()).collect();
    let edits = json!({"schema#/properties": fields, "csv#/metadata/annotations/alm-examples": listed.to_string()});
    let sandbox = Sandbox::empty();
    let folder = Case::deserialize(json!({"new": edits})).unwrap().write(&sandbox, "widget", "example.com/widget:1");
    let mut findings = sandbox.run(&format!("check {folder}/1.1.0 --format json")).findings();
    findings.retain(|finding| finding["rule"] == "install/invalid-example");

    let cluster = ApiServer::start();
    let accepts = |example: &Value| {
        cluster.send("POST", "/apis/widget.example.com/v1/namespaces/default/widgets?dryRun=All", example).is_some()
    };
    cluster.send("POST", CRDS, &sandbox.yaml(&format!("{folder}/1.1.0/manifests/widgets.yaml"))).unwrap();
    eventually(|| accepts(&example("empty", json!({}))).then_some(()));
    let mut differences = Vec::new();
    for (example, name, label) in examples {
        let is_reported = findings.iter().any(|finding| finding["message"].to_string().contains(&format!("`{name}`")));
        if is_reported == accepts(&example) {
            differences.push(format!("{}: {label}", if is_reported { "false error" } else { "missed" }));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
