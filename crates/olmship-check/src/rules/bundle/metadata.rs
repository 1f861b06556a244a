//! Rules about the annotations and dependencies in a bundle's `metadata/` folder.

use olmship_base::diagnostic::Location;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{ANNOTATIONS_FILE, Bundle, key};
use olmship_olm::version::Range;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Bundle;

    /// `metadata/annotations.yaml` is missing, lacks one of its five required keys, or has a value that the registry+v1
    /// bundle format does not allow.
    INVALID_ANNOTATIONS: Error "bundle/invalid-annotations", "set the annotations for the media type, the manifests and metadata folders, the package and the channels";
    /// An entry of `metadata/dependencies.yaml` has an unknown type, or lacks a field that its type requires.
    pub INVALID_DEPENDENCY: Error "bundle/invalid-dependency", "give an olm.package dependency `packageName` and `version`, and an olm.gvk dependency `group`, `version` and `kind`";
    /// A channel's name does not start with `candidate`, `fast` or `stable`, as OLM's naming guide suggests. This is
    /// only a note, because operator-sdk contains the same check but never loads the channels to run it on.
    UNCONVENTIONAL_CHANNEL: Note "bundle/unconventional-channel", "prefer candidate, fast or stable for a new channel; do not rename one that has subscribers";
}

pub fn check(bundle: &Bundle, report: &mut Findings) {
    for dependency in bundle.metadata_list("dependencies") {
        check_dependency(dependency, report);
    }
    let Some(annotations) = bundle.annotations() else {
        if bundle.files.iter().all(|file| file.name != ANNOTATIONS_FILE || file.content.is_ok()) {
            report.add_at(
                &INVALID_ANNOTATIONS,
                Location::file(&bundle.folder.join(ANNOTATIONS_FILE)),
                "there is no file with an `annotations` mapping in metadata/",
            );
        }
        return;
    };
    for name in [key::MEDIA_TYPE, key::MANIFESTS, key::METADATA, key::PACKAGE, key::CHANNELS] {
        report.require(annotations.get(name).exists(), &INVALID_ANNOTATIONS, annotations, || {
            format!("`{name}` is missing")
        });
    }
    for (name, value) in annotations.entries() {
        let demand = match name {
            _ if value.is_map() || value.is_list() => "be text",
            key::MEDIA_TYPE if value.text() != "registry+v1" => "be `registry+v1`",
            key::MANIFESTS if value.text().trim_start_matches("./").trim_matches('/') != "manifests" => {
                "be `manifests/`"
            }
            key::CHANNELS | key::DEFAULT_CHANNEL if value.is_empty() => "not be empty",
            _ => continue,
        };
        report
            .add(&INVALID_ANNOTATIONS, value, format!("`{name}` must {demand}"))
            .help("correct the value, or remove the key if it is optional");
    }
    if let Some(channel) = bundle
        .channels()
        .find(|channel| !["candidate", "fast", "stable"].iter().any(|prefix| channel.starts_with(prefix)))
    {
        report.add(
            &UNCONVENTIONAL_CHANNEL,
            annotations.get(key::CHANNELS),
            format!("channel `{channel}` does not follow OLM's naming convention"),
        );
    }
}

fn check_dependency(dependency: Node, report: &mut Findings) {
    let kind = dependency.get("type");
    let value = dependency.get("value");
    let needed: &[&str] = match kind.text() {
        // operator-sdk ignores a dependency that is not a mapping, or whose type is a list or a mapping, so
        // `install/unreadable-metadata` reports it instead.
        _ if (dependency.is_set() && !dependency.is_map()) || kind.is_list() || kind.is_map() => return,
        "olm.gvk" => &["group", "version", "kind"],
        "olm.package" => &["packageName", "version"],
        "olm.label" => &["label"],
        // operator-sdk v1.38.0 can read only CEL constraints.
        "olm.constraint" => &["cel.rule"],
        _ => {
            report
                .add(&INVALID_DEPENDENCY, kind, format!("{kind} is not a type of dependency"))
                .help("use olm.package, olm.gvk, olm.label or olm.constraint");
            return;
        }
    };
    for field in needed {
        report.require(
            value.at(field).as_str().is_some_and(|text| !text.is_empty()),
            &INVALID_DEPENDENCY,
            value.at(field),
            || format!("this dependency needs `{field}`, as text"),
        );
    }
    if kind.text() == "olm.package"
        && let Some(text) = value.get("version").as_str()
        && !text.is_empty()
        && let Err(reason) = text.parse::<Range>()
    {
        report.add(&INVALID_DEPENDENCY, value.get("version"), format!("this is not a version or a range: {reason}"));
    }
}
