//! Tests on a cluster that runs real OLM. docs/contributing/development.md has the command.

mod generated;
mod permissions;
mod publish;
mod withdrawal;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};

use crate::certified::certify;
use crate::services::eventually;
use crate::services::gitea::Gitea;
use crate::services::pipelines::Team;
use crate::services::signing::{assert_signed_once, with_key};
use crate::support::pipeline::Service;
use crate::support::{CSV_TEMPLATE, Case, Run, Sandbox, cases, files, required_variable, succeed};

/// Only one test may use the cluster at a time, because each compares its objects before and after.
static CLUSTER: Mutex<()> = Mutex::new(());
const KINDS: &str = "namespaces,crds,clusterroles,clusterrolebindings,priorityclasses,operators.operators.coreos.com";

fn with_kubeconfig(sandbox: Sandbox) -> Sandbox {
    let config = std::env::var("KUBECONFIG").unwrap_or_else(|_| format!("{}/.kube/config", required_variable("HOME")));
    let sandbox = sandbox.with_env("KUBECONFIG", config);
    match std::env::var("SSL_CERT_FILE") {
        Ok(authorities) => sandbox.with_env("SSL_CERT_FILE", authorities),
        Err(_) => sandbox,
    }
}

fn context() -> String {
    required_variable("OLMSHIP_TEST_CONTEXT")
}

fn with_clean_cluster(test: impl FnOnce()) {
    let _turn = CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
    let kubectl = |arguments: &[&str]| {
        let mut kubectl = with_kubeconfig(Sandbox::empty()).program("kubectl");
        succeed(kubectl.current_dir("/").args(["--context", &context()]).args(arguments))
    };
    let inventory = || -> BTreeSet<String> {
        // A scenario that passed leaves its namespaces to finish terminating.
        eventually(|| {
            kubectl(&["get", "namespaces", "--field-selector=status.phase=Terminating"]).is_empty().then_some(())
        });
        kubectl(&["get", KINDS, "--output", "name"]).lines().map(String::from).collect()
    };
    let before = inventory();
    test();
    assert_eq!(inventory().symmetric_difference(&before).collect::<Vec<_>>(), [""; 0]);
}

/// Runs `olmship test` on the packages, three at a time.
/// Each folder comes with the text that the failure must contain, or with `None` if the upgrade must succeed.
fn test_upgrades(sandbox: &Sandbox, olm: &str, packages: Vec<(String, Option<String>)>) {
    let queue = Mutex::new(packages);
    let wrong = Mutex::new(Vec::new());
    let work = || {
        loop {
            // In a `while let`, the lock would be held during the whole test.
            let Some((folder, cause)) = queue.lock().unwrap().pop() else { break };
            let run = sandbox.run(&format!(
                "test {folder} --olm {olm} --registry {}/test --context {}",
                required_variable("OLMSHIP_TEST_REGISTRY"),
                context()
            ));
            if run.code != Some(cause.is_some().into()) || !run.stdout.contains(&cause.unwrap_or_default()) {
                wrong.lock().unwrap().push(format!("{folder}:\n{}", run.all()));
            }
        }
    };
    with_clean_cluster(|| {
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(work);
            }
        });
        let wrong = wrong.lock().unwrap();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    });
}

#[test]
#[ignore = "needs a cluster with OLM"]
fn the_upgrade_cases_succeed_or_stall_as_recorded() {
    let sandbox = with_kubeconfig(Sandbox::empty());
    let image = required_variable("OLMSHIP_TEST_PAUSE");
    let packages = cases("upgrade-cases.yaml")
        .into_iter()
        .map(|(name, case)| (case.write(&sandbox, &name, &image), case.stalls))
        .collect();
    test_upgrades(&sandbox, "classic", packages);
}

#[test]
#[ignore = "needs a cluster with OLM, and OLMSHIP_SHARED"]
fn shared_cases_upgrade_or_stall_as_expected() {
    let package = |row: Vec<String>| {
        (
            crate::corpus::shared("upgrades").join(&row[0]).display().to_string(),
            (row[1] == "stalls").then(|| row[4].clone()),
        )
    };
    test_upgrades(
        &with_kubeconfig(Sandbox::empty()),
        "classic",
        crate::corpus::rows("upgrades/expected.tsv").into_iter().map(package).collect(),
    );
}

/// What the report must say for each stalled case of `upgrades/third`, whose table has no such column.
const THIRD_CAUSES: [(&str, &str); 20] = [
    ("apart-from-itself", "Its podAntiAffinity keeps it away from Pod"),
    ("api-service-of-own-group", "already serves that group and version"),
    ("claim-not-shipped", "PersistentVolumeClaim widget-data"),
    ("constraint-never-met", "needs a gear"),
    ("cpu-without-its-m", "requests cpu 500 "),
    ("csv-annotations-too-large", "metadata.annotations: Too long"),
    ("csv-apparmor-annotation", "container.apparmor.security.beta.kubernetes.io/proxy"),
    ("csv-with-copied-label", "has the label olm.copiedFrom"),
    ("deployment-label-invalid", "Team Blue"),
    ("deployment-paused", "`paused: true`"),
    ("hook-name-twice", "repeated WebhookDescription name"),
    ("hook-on-every-group", "cannot include all groups"),
    ("hook-ports-collide", "port=443"),
    ("object-with-resource-version", "resourceVersion should not be set"),
    ("plural-renamed", "is already in use"),
    ("probe-port-not-named", "uses the port `health`"),
    ("service-address-fixed", "172.30.14.7"),
    ("short-name-shared", "ShortNamesConflict"),
    ("strategy-misnamed", "its install strategy is `Deployment`"),
    ("token-secret-without-account", "kubernetes.io/service-account.name"),
];

#[test]
#[ignore = "needs a cluster with OLM, and OLMSHIP_SHARED"]
fn shared_cases_of_the_third_set_upgrade_or_stall_as_expected() {
    let causes = BTreeMap::from(THIRD_CAUSES);
    let package = |row: Vec<String>| {
        (
            crate::corpus::shared("upgrades/third").join(&row[0]).display().to_string(),
            (row[1] == "stalls").then(|| causes[row[0].as_str()].to_owned()),
        )
    };
    test_upgrades(
        &with_kubeconfig(Sandbox::empty()),
        "classic",
        crate::corpus::rows("upgrades/third/expected.tsv").into_iter().map(package).collect(),
    );
}

#[test]
#[ignore = "needs a cluster with OLM"]
fn a_run_right_after_another_gets_the_suggested_namespace_too() {
    let sandbox = with_kubeconfig(Sandbox::empty());
    let case: Case = serde_json::from_value(
        json!({"all": {"csv#/metadata/annotations/operatorframework.io~1suggested-namespace": "widget-system"}}),
    )
    .unwrap();
    let folder = case.write(&sandbox, "suggesting", &required_variable("OLMSHIP_TEST_PAUSE"));
    let options = format!("{folder}/1.0.0 --registry {}/test", required_variable("OLMSHIP_TEST_REGISTRY"));
    with_clean_cluster(|| {
        for _ in 0..2 {
            test(&sandbox, &options).exits(0).says("namespace widget-system on");
        }
    });
}

#[test]
#[ignore = "needs a cluster with OLM v1"]
fn on_v1_the_upgrade_cases_succeed_or_stall_as_recorded() {
    let sandbox = with_kubeconfig(Sandbox::empty());
    let image = required_variable("OLMSHIP_TEST_PAUSE");
    let package = |(name, case): (String, Case)| (case.write(&sandbox, &name, &image), case.stalls_on_v1);
    test_upgrades(&sandbox, "v1", cases("upgrade-cases.yaml").into_iter().map(package).collect());
}

#[test]
#[ignore = "needs a cluster with OLM v1, and OLMSHIP_SHARED"]
fn on_v1_shared_cases_upgrade_or_stall_as_expected() {
    // The table writes double quotes as single ones, so only the longest piece without a quote is compared.
    let cause = |message: &str| {
        message.split('\'').max_by_key(|piece| piece.len()).unwrap().split(';').next().unwrap().trim().to_owned()
    };
    let package = |row: Vec<String>| {
        (
            crate::corpus::shared("upgrades").join(&row[0]).display().to_string(),
            (row[1] == "stalls").then(|| cause(&row[2])),
        )
    };
    test_upgrades(
        &with_kubeconfig(Sandbox::empty()),
        "v1",
        crate::corpus::rows("upgrades/v1.tsv").into_iter().map(package).collect(),
    );
}

#[test]
#[ignore = "needs a cluster with both kinds of OLM"]
fn on_v1_and_classic_the_example_installs_upgrades_and_reconciles() {
    with_clean_cluster(|| {
        let run = test(&example(), "--olm classic --olm v1 --from oldest --format json").exits(0);
        assert_eq!(run.column("tests", "olm"), ["classic", "classic", "v1", "v1"]);
        run.says("upgrade to 1.1.0: the ClusterExtension installed it").says("2 ready pods");
    });
}

/// Returns the example, with the operator's image of each of these versions pushed to the test registry.
fn example_with(versions: &[&str]) -> Sandbox {
    let project = with_kubeconfig(Sandbox::example());
    let pause = required_variable("OLMSHIP_TEST_PAUSE");
    // A node caches the image that it pulled for a tag, so each run uses new image names.
    let registry =
        format!("{}/run-{}", required_variable("OLMSHIP_TEST_REGISTRY"), jiff::Timestamp::now().as_millisecond());
    for name in files(&project.path("")).keys().filter_map(|name| name.to_str()) {
        project.write(
            name,
            project.read(name).replace("localhost:5000", &registry).replace("docker.io/library/memcached:1.6", &pause),
        );
    }
    let name = project.yaml("olmship.yaml")["images"]["operator"]["name"].clone();
    let files = json!([{"from": "example/operator/operator.sh", "to": "/operator.sh"}]);
    project.configure("/images/operator", json!({"name": name, "base": required_variable("OLMSHIP_TEST_BUSYBOX"), "files": files, "entrypoint": ["sh", "/operator.sh"], "user": "65532"}));
    for version in versions {
        project.ok(&format!("push --set hubs=null --set version={version}"));
    }
    project
}

/// Returns the example with only the OpenShift hub, and with the images of all versions pushed.
fn example() -> Sandbox {
    let project = example_with(&["1.0.0", "1.1.0", "1.2.0"]);
    project.configure("/hubs/operatorhub", json!(null));
    project
}

fn test(project: &Sandbox, options: &str) -> Run {
    project.run(&format!("test --context {} {options}", context()))
}

#[test]
#[ignore = "needs a cluster with OLM"]
fn the_example_installs_upgrades_and_reconciles() {
    with_clean_cluster(|| {
        let project = example();
        project.configure("/test/restricted", json!(true));
        project.configure("/test/pullSecret", json!(true));
        test(&project, "--from oldest")
            .exits(0)
            .says("upgrade to 1.1.0: the CSV reached Succeeded")
            .says("upgrade to 1.2.0")
            .says("2 ready pods");
        assert!(project.read("dist/test/junit.xml").contains("failures=\"0\""));
        let modes = test(&project, "--install-mode all --set hubs=null --set test.approval=Automatic --format json")
            .exits(0)
            .column("tests", "installMode");
        assert_eq!(modes, ["OwnNamespace", "SingleNamespace", "AllNamespaces"]);
    });
}

#[test]
#[ignore = "needs a cluster with OLM"]
fn an_operator_that_does_nothing_is_diagnosed() {
    let watched = "valueFrom:\n                          fieldRef:\n                            fieldPath: metadata.annotations['olm.targetNamespaces']";
    with_clean_cluster(|| {
        for (old, new, cause) in [
            ("[get, list, watch]", "[get, list]", "lacks the permission to watch"),
            (watched, "value: elsewhere", "WATCH_NAMESPACE"),
        ] {
            let project = example();
            project.replace(CSV_TEMPLATE, old, new);
            test(&project, "").exits(1).says(cause);
        }
    });
}

#[test]
#[ignore = "needs a cluster with OLM"]
fn an_operand_that_only_the_code_names_is_missing_from_a_mirror() {
    with_clean_cluster(|| {
        let project = example();
        project.configure("/hubs", json!(null));
        project.configure("/images/pin", json!(true));
        test(&project, "--disconnected").exits(0).says("a mirror would hold all that the pods ran: 2 images");
        // The operator now runs the operand by tag, while `relatedImages` lists it by digest.
        let operand = required_variable("OLMSHIP_TEST_PAUSE");
        project.replace("example/operator/operator.sh", "$RELATED_IMAGE_MEMCACHED", &operand);
        project.ok("push");
        project.ok("check --disconnected");
        test(&project, "--disconnected").exits(1).says(&format!("a mirror would lack {operand}"));
    });
}

#[test]
#[ignore = "needs a cluster with OLM, gitea, crane and cosign"]
fn one_release_signs_and_opens_three_pull_requests() {
    let gitea = Gitea::start();
    let project = example_with(&["1.0.0", "1.1.0"]);
    let project = with_key(project).with_env("GITHUB_TOKEN", &gitea.token);
    certify(&project);
    let hubs = ["operatorhub", "openshift", "certified"];
    for hub in hubs {
        gitea.host(&project, hub);
    }
    project.commit("start");
    with_clean_cluster(|| {
        let run = project.ok(&format!("release --context {} --set test.settle=0 --format json", context()));
        assert_eq!(run.column("pullRequests", "state"), ["opened"; 3]);
        assert_signed_once(&project, &run);
        gitea.proxy.pass_all();
        let rerun = project.ok(&format!("release --context {} --set test.settle=0 --format json", context()));
        assert_eq!(rerun.column("pullRequests", "state"), ["unchanged"; 3]);
        assert!(rerun.column("images", "outcome").iter().all(|outcome| outcome == "alreadyDone"));
        assert_eq!(gitea.proxy.writes(), [""; 0]);
    });
    assert_eq!(gitea.open_pulls("certified")[0]["title"], "operator memcached-operator (1.2.0)");
    let tree = gitea.checkout("bot", "certified", "olmship/memcached-operator-1.2.0");
    tree.ok("check certified --hub certified --disconnected");
    project.ok("status --hub certified").says("the hub's bot: merge it");
}

#[test]
#[ignore = "needs a cluster with OLM, gitea and cosign"]
fn each_pipeline_ends_with_two_pull_requests() {
    let view = ["config", "view", "--minify", "--flatten", "--output", "json", "--context", &context()];
    let kubeconfig: Value = serde_json::from_str(&succeed(Command::new("kubectl").args(view))).unwrap();
    for service in Service::ALL {
        for event in ["tag", "merge"] {
            let project = example_with(&["1.1.0"]);
            project.configure("/test/settle", json!(0));
            project.configure("/test/contexts", json!([context()]));
            with_clean_cluster(|| {
                Team { project, kubeconfig: &kubeconfig, around: &|_, job| job() }.release(service, event)
            });
        }
    }
}
