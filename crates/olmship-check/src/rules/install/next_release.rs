//! Rules about the next release's version and operator image, and about leftover mentions of the namespace that
//! kustomize or Helm rendered its manifests for.

use olmship_base::diagnostic::{Severity, listed};
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, CRD_KIND, CSV_KIND, Csv, Object};
use olmship_olm::reference::Reference;
use olmship_olm::settings::HELM_NAMESPACE;
use olmship_olm::version;
use olmship_olm::version::Version;

use crate::rule::rules;
use crate::{Findings, Release};

rules! {
    family: Install;

    /// The name of the CSV contains a different version than `spec.version`, or the version is still the
    /// scaffolded 0.0.0. OLM identifies a release by its CSV name, which cannot change once it is published. For a
    /// bundle that is read from a path, a name with another version is a warning.
    WRONG_VERSION: Error "install/wrong-version", "name the CSV `{{ package }}.v{{ version }}`";
    /// No container of the next release runs the image in `images.operator`, so users would not get the code that was
    /// built and tested.
    pub OPERATOR_IMAGE_NOT_RUN: Error "install/operator-image-not-run", "set `images.operator.placeholder` to the image name used in the manifests, or write `{{ images.operator }}` in the template";
    /// The next release still contains the namespace that kustomize or Helm rendered the manifests for. Users install
    /// into a different namespace, where such a binding grants nothing and such a Service address does not resolve.
    /// This is only a warning if the CSV suggests that namespace.
    pub BUILD_NAMESPACE: Error "install/build-namespace", "read the namespace from the pod's `metadata.namespace`, or change the field with `patches`";
}

pub fn check(release: &Release, report: &mut Findings) {
    let Some(csv) = release.bundle.csv() else { return };
    check_version(csv, &release.config.version, report);
    if let Some(image) = &release.config.operator_image {
        check_image(csv, image, report);
    }
    let mut namespaces: Vec<&str> = release.build_namespaces.iter().map(String::as_str).collect();
    if !namespaces.contains(&HELM_NAMESPACE) {
        namespaces.push(HELM_NAMESPACE);
    }
    let has_chart = release.config.has_chart;
    for object in release.bundle.objects().filter(|object| object.kind() != CRD_KIND) {
        let searched = if object.kind() == CSV_KIND { csv.strategy() } else { object.0 };
        for namespace in namespaces.iter().filter(|namespace| searched.source().contains(*namespace)) {
            // `HELM_NAMESPACE` is the placeholder that olmship passes to Helm as the namespace, so in a chart's output
            // that word can only mean the namespace.
            let is_helm_placeholder = |node: Node| {
                has_chart
                    && *namespace == HELM_NAMESPACE
                    && node.as_str().is_some_and(|text| text.rsplit('=').next() == Some(HELM_NAMESPACE))
            };
            for node in
                searched.descendants().filter(|node| is_helm_placeholder(*node) || names_namespace(*node, namespace))
            {
                report_namespace(release.bundle, csv, node, namespace, report);
            }
        }
    }
}

fn check_version(csv: Csv, version: &Version, report: &mut Findings) {
    if *version == Version::new(0, 0, 0) {
        report
            .add(&WRONG_VERSION, csv.spec().get("version"), "0.0.0 is a scaffold's version")
            .help("set the real version with `olmship bump`");
    } else if version::in_csv_name(csv.name()).is_some_and(|named| named != *version) {
        report.add(
            &WRONG_VERSION,
            csv.0.at("metadata.name"),
            format!("the CSV of {version} is named `{}`", csv.name()),
        );
    }
}

/// Checks the name of a CSV that may be published already. Unlike [`check_version`], it allows a suffix such as `-ubi`.
pub fn check_published_name(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let Some((named, version)) = version::in_csv_name(csv.name()).zip(csv.version()) else { return };
    let numbers = |version: &Version| (version.major, version.minor, version.patch);
    let is_prerelease = |version: &Version| version::marks_prerelease(&version.pre);
    // A name cannot contain `+`, so build metadata appears in it after a dash.
    let has_other_prerelease = (is_prerelease(&named) || is_prerelease(&version))
        && !named.pre.eq_ignore_ascii_case(&version.pre)
        && version.build.is_empty()
        && csv.release().is_none();
    if !bundle.is_next_release && (numbers(&named) != numbers(&version) || has_other_prerelease) {
        let message = format!("the CSV of {version} is named `{}`", csv.name());
        report.add(&WRONG_VERSION, csv.0.at("metadata.name"), message).severity(Severity::Warning);
    }
}

fn check_image(csv: Csv, image: &str, report: &mut Findings) {
    let running: Vec<_> = csv.containers().map(|container| container.get("image")).collect();
    let is_operator = |node: &Node| match (node.text().parse::<Reference>(), image.parse::<Reference>()) {
        (Ok(run), Ok(own)) => {
            run.same_repository(&own) && (run.selector() == own.selector() || (run.tag.is_some() && run.tag == own.tag))
        }
        _ => node.text() == image,
    };
    if let Some(first) = running.first()
        && !running.iter().any(is_operator)
    {
        report.add(
            &OPERATOR_IMAGE_NOT_RUN,
            *first,
            format!("no container runs the operator's image `{image}`; they run {}", listed(&running)),
        );
    }
}

fn names_namespace(node: Node, namespace: &str) -> bool {
    let Some(text) = node.as_str() else { return false };
    let is_about_namespace = |name: &str| {
        let name = name.to_lowercase();
        // Ignore settings about an image registry's namespace, which vendors often name like their Kubernetes
        // namespace.
        name.contains("namespace")
            && !["registry", "image", "repository", "quay"].iter().any(|word| name.contains(word))
    };
    let variable = node.document().root().follow(&node.path().parent()).get("name").text();
    match text.split_once('=') {
        _ if text.contains(&format!(".{namespace}.svc")) => true,
        Some((flag, value)) => value == namespace && is_about_namespace(flag),
        None => {
            text == namespace
                && (node.key().text() == "namespace" || (node.key().text() == "value" && is_about_namespace(variable)))
        }
    }
}

fn report_namespace(bundle: &Bundle, csv: Csv, node: Node, namespace: &str, report: &mut Findings) {
    let subject = node.document().root().follow(&node.path().parent());
    let is_account = subject.get("kind").text() == "ServiceAccount";
    let message = if is_account {
        format!("the account {} is bound in `{namespace}`, the namespace of the build", subject.get("name"))
    } else {
        format!("`{namespace}`, the namespace of the build, is left in `{}`", node.path())
    };
    let finding = report.add(&BUILD_NAMESPACE, node, message);
    if is_account {
        finding.help(binding_help(bundle, Object(node.document().root())));
    }
    if csv.suggests_namespace(namespace) {
        finding.severity(Severity::Warning);
    }
}

/// Returns the help for a binding that names the namespace that the manifests were rendered for. olmship moves a
/// binding into the CSV only if the manifests contain its role and OLM creates all of its subjects.
fn binding_help(bundle: &Bundle, binding: Object) -> String {
    let kind = binding.0.at("roleRef.kind").text();
    let name = binding.0.at("roleRef.name").text();
    if !kind.is_empty() && !bundle.objects().any(|role| role.kind() == kind && role.name() == name) {
        return format!(
            "the manifests have no {kind} `{name}`, so its rules cannot move into the CSV. Correct `roleRef` or add \
             the role to `manifests`, and list the account in `serviceAccounts` unless a Deployment uses it. If the \
             binding is not needed, add `{}/{}` to `exclude`",
            binding.kind(),
            binding.name()
        );
    }
    let help = "add the account to `serviceAccounts`, and OLM binds it where the operator is installed";
    if binding.0.get("subjects").items().count() > 1 {
        return format!("{help}. Move each subject that is not in `serviceAccounts` to a separate binding");
    }
    help.to_owned()
}
