//! Rules about objects and metadata that are lost, or cannot be created, when the bundle is installed.

use olmship_olm::bundle::Bundle;
use olmship_olm::hub::FACTS;
use olmship_olm::render_warning::{RenderWarning, RenderWarningKind};
use olmship_olm::settings::Olm;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// The bundle contains an object whose API is not part of plain Kubernetes, such as a ServiceMonitor, and does not
    /// declare that API as required. The install fails on a cluster without the API.
    pub MISSING_API: Warning "install/missing-api", "`exclude` the object for hubs whose users may lack the API, or have the operator create it when the API exists";
    /// The bundle contains a PodMonitor. opm and OLM v1 accept that kind, but classic OLM, as of v0.46, fails the
    /// InstallPlan.
    pub KIND_NOT_INSTALLED: Error "install/kind-not-installed", "use a ServiceMonitor, or have the operator create the object",
        only_on: Olm::Classic;
    /// A manifest file contains a second YAML document. OLM reads only the first, so the other object is never created.
    IGNORED_DOCUMENT: Error "install/ignored-document", "put each object in a separate file";
    /// A key appears twice in one YAML mapping. Kubernetes silently keeps the last value.
    REPEATED_KEY: Warning "install/repeated-key", "remove one of the two keys";
    /// A file in `metadata/`, other than the annotations, cannot be read, so the dependencies or properties in it are
    /// lost.
    UNREADABLE_METADATA: Error "install/unreadable-metadata", "fix the file's syntax";
    /// An object from the config's `manifests` is left out of the bundle, because bundles cannot contain its kind. The
    /// finding describes the consequence.
    LEFT_OUT_OBJECT: Warning "install/left-out-object", "have the operator create the object, or `exclude` it";
}

pub fn check(bundle: &Bundle, report: &mut Findings) {
    for object in bundle.objects().filter(|object| object.kind() == "PodMonitor") {
        report.add(&KIND_NOT_INSTALLED, object.0.get("kind"), format!("OLM does not install {object}"));
    }
    for (object, provider) in FACTS.add_ons_needed(bundle) {
        report.add(
            &MISSING_API,
            object.0.get("kind"),
            format!("{object} cannot be created on a cluster without {provider}"),
        );
    }
    for (_, document) in bundle.documents("manifests/") {
        for root in document.roots().skip(1) {
            let message = "OLM ignores this document, since it is not the first of its file";
            report.add(&IGNORED_DOCUMENT, root.get("kind"), message);
        }
    }
    for (key, location) in bundle.documents("").flat_map(|(_, document)| document.repeated_keys()) {
        report.add_at(&REPEATED_KEY, location, format!("`{key}` stands twice, and only this value counts"));
    }
    for file in &bundle.files {
        if let Err(problem) = &file.content
            && file.name.starts_with("metadata/")
            && !file.name.starts_with("metadata/annotations.")
            && olmship_base::files::is_data_file(&file.name)
        {
            report.add_at(&UNREADABLE_METADATA, bundle.location(file), &problem.message);
        }
    }
    for entry in bundle.metadata_list("dependencies").chain(bundle.metadata_list("properties")) {
        report.require(entry.get("type").as_str().is_some(), &UNREADABLE_METADATA, entry, || {
            "this entry has no `type`".to_owned()
        });
    }
}

pub fn check_left_out(warnings: &[RenderWarning], report: &mut Findings) {
    for warning in warnings.iter().filter(|warning| warning.kind == RenderWarningKind::LeftOut) {
        report.add_at(&LEFT_OUT_OBJECT, warning.location.clone(), &warning.message).help(&warning.help);
    }
}
