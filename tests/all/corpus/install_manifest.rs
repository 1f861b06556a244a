//! `install.yaml` for real bundles.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use olmship_olm::install_manifest::{Apply, Prerequisite};
use olmship_olm::version;

use super::CORPUS;
use crate::install_manifest::manifest_of;
use crate::services::install_manifest::PlainCluster;

/// How many of each package's newest bundles are applied.
const VERSIONS: usize = 4;

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// Returns the folders of each package's bundles, oldest first.
fn packages() -> BTreeMap<String, Vec<PathBuf>> {
    let below = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let with_bundles = |package: PathBuf| {
        let mut bundles: Vec<_> = below(&package).filter(|folder| folder.join("manifests").is_dir()).collect();
        bundles.sort_by_key(|bundle| version::parse_tolerant(name(bundle)));
        (name(&package).to_owned(), bundles)
    };
    below(&CORPUS.join("hub/operators")).map(with_bundles).collect()
}

/// Leaves the manifests in `target/tmp/install-manifests`, for a comparison with OLM v1's renderer.
#[test]
#[ignore = "needs OLMSHIP_SHARED"]
#[expect(clippy::print_stdout, reason = "the figures of docs/reference/performance.md")]
fn each_bundle_gives_a_manifest_or_a_refusal_with_a_line() {
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install-manifests");
    fs::create_dir_all(&output).unwrap();
    let mut outcomes: BTreeMap<String, usize> = BTreeMap::new();
    for (package, bundles) in packages() {
        for bundle in bundles {
            let outcome = match manifest_of(&bundle, "operators") {
                Ok(manifest) => {
                    fs::write(output.join(format!("{package}@{}.yaml", name(&bundle))), manifest.text).unwrap();
                    "made".to_owned()
                }
                Err(problem) => {
                    let has_line = problem.location.as_ref().is_some_and(|location| location.line > 0);
                    assert!(has_line, "{}: {problem}", bundle.display());
                    problem.message
                }
            };
            *outcomes.entry(outcome).or_default() += 1;
        }
    }
    println!("{outcomes:#?}");
    assert!(outcomes["made"] >= 100);
}

#[test]
#[ignore = "needs OLMSHIP_SHARED, etcd and the Kubernetes programs"]
#[expect(clippy::print_stdout, reason = "the figures of docs/reference/performance.md")]
fn the_api_server_accepts_each_manifest_over_the_one_before() {
    let cluster = PlainCluster::start();
    let mut applied = Vec::new();
    let mut refused = Vec::new();
    let mut used_packages = 0;
    for (package, bundles) in packages() {
        let made = bundles.iter().rev().filter_map(|bundle| Some((bundle, manifest_of(bundle, &package).ok()?)));
        let newest: Vec<_> = made.take(VERSIONS).collect();
        used_packages += usize::from(!newest.is_empty());
        for (bundle, manifest) in newest.into_iter().rev() {
            if cluster.apply(&manifest).is_err() {
                refused.push(format!("{package}/{}", name(bundle)));
                cluster.run(&format!("kubectl delete deployments --all -n {package}")).unwrap();
                cluster.apply(&manifest).unwrap_or_else(|error| panic!("{}: {error}", bundle.display()));
            }
            applied.push((manifest.prerequisites.contains(&Prerequisite::CertManager), manifest.apply));
        }
        // No operator runs, so its webhooks would reject the next package's objects. Packages also share CRDs.
        let configurations = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
        cluster.run(&format!("kubectl delete {configurations} --all")).unwrap();
        cluster.delete_crds_of_operators();
    }
    let with_webhooks = applied.iter().filter(|(has_webhooks, _)| *has_webhooks).count();
    let server_side = applied.iter().filter(|(_, apply)| *apply == Apply::ServerSide).count();
    println!(
        "{} bundles of {used_packages} packages, {with_webhooks} with webhooks, {server_side} server-side",
        applied.len()
    );
    assert!(applied.len() >= 100);
    // This version changes its Deployment's selector, which is immutable. `check` reports that as an error.
    assert_eq!(refused, ["odf-node-recovery-operator/1.1.0"]);
}
