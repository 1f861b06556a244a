//! One release publishes the example for OLM, Helm and kubectl, and each of the three gives a working operator.

use serde_json::json;

use super::{context, example_with, with_clean_cluster};
use crate::services::eventually;
use crate::services::gitea::{Gitea, HUBS};
use crate::services::publish::{publishing_to, push_tag, released_assets};
use crate::support::succeed;

#[test]
#[ignore = "needs a cluster with OLM, gitea and helm"]
fn one_release_publishes_a_chart_and_a_manifest_that_each_run_the_sample() {
    let gitea = Gitea::start();
    let project = example_with(&["1.0.0", "1.1.0"]).with_env("GITHUB_TOKEN", &gitea.token);
    let repository =
        format!("oci://{}-charts", project.yaml("olmship.yaml")["images"]["operator"]["name"].as_str().unwrap());
    project.configure("/publish/chart", json!({"path": "example/chart", "repository": repository}));
    for hub in HUBS {
        gitea.host(&project, hub);
    }
    let project = publishing_to(&gitea, project);
    push_tag(&project);
    let kubectl = |arguments: &str| {
        succeed(project.program("kubectl").args(["--context", &context()]).args(arguments.split(' ')))
    };
    let helm = |arguments: &str| {
        succeed(project.program("helm").args(["--kube-context", &context()]).args(arguments.split(' ')))
    };
    let run_sample = || {
        kubectl("wait --for=condition=Established crd/memcacheds.cache.example.com");
        kubectl("--namespace memcached-system apply --filename example/sample.yaml");
        let pods = "--namespace memcached-system get pods --selector app.kubernetes.io/name=memcached --output";
        let readiness = format!("{pods} jsonpath={{.items[*].status.containerStatuses[0].ready}}");
        eventually(|| (kubectl(&readiness) == "true true").then_some(()));
    };
    with_clean_cluster(|| {
        let run = project.ok(&format!("release --context {} --set test.settle=0 --format json", context()));
        assert_eq!(run.column("steps", "outcome"), ["done"; 9]);
        assert_eq!(run.column("pullRequests", "state"), ["opened"; 2]);
        assert_eq!(run.column("publish", "state"), ["published"; 3]);
        let assets = released_assets(&gitea);

        // The commands are those that the release tells its readers to run.
        let text = gitea.releases()[0]["body"].as_str().unwrap().to_owned();
        let arguments_of = |program| text.lines().find_map(|line| line.strip_prefix(program)).unwrap();
        helm(arguments_of("helm "));
        run_sample();
        helm("uninstall memcached-operator --namespace memcached-system");
        kubectl("delete crd/memcacheds.cache.example.com namespace/memcached-system");

        kubectl(arguments_of("kubectl "));
        run_sample();
        let image =
            kubectl("--namespace memcached-system get deployment memcached-operator --output jsonpath={..image}");
        assert!(image.ends_with(run.column("images", "digest")[0].as_str().unwrap()), "{image}");
        project.write("../install.yaml", &assets["install.yaml"]);
        kubectl("delete --filename ../install.yaml");
    });
}
