//! Rules about changes to the CSV's install modes, dependencies, minimum Kubernetes version and images.

use std::collections::BTreeSet;

use olmship_base::yaml::{Document, Node};
use olmship_olm::bundle::{Bundle, Csv, Gvk};
use olmship_olm::reference::Reference;

use super::BundlePair;
use crate::Findings;
use crate::rule::rules;
use crate::rules::install::{annotated_properties, is_part_of_cluster};

rules! {
    family: Upgrade;

    /// An install mode is no longer supported. On clusters that use that mode, the new CSV fails with
    /// UnsupportedOperatorGroup.
    pub INSTALL_MODE_REMOVED: Error "upgrade/install-mode-removed", "keep the install mode, or release into a new channel that users join by reinstalling";
    /// The release requires an API or a package that the previous release did not. On a cluster where no catalog
    /// provides it, OLM keeps the old version and may not report why.
    pub DEPENDENCY_ADDED: Warning "upgrade/dependency-added", "make sure that the same hub provides the dependency, and mention it in the release notes";
    /// `minKubeVersion` is higher than before. On an older cluster, the new CSV stays Pending.
    pub MIN_KUBE_VERSION_RAISED: Warning "upgrade/min-kube-version-raised", "mention the new minimum in the release notes, and narrow the OpenShift range to match";
    /// The version changes, but all images stay the same, or an image changes only in `containerImage` or
    /// `relatedImages` while a container keeps the old one. Usually the Deployment was copied from the previous
    /// release, so the new version runs the old code.
    pub IMAGES_UNCHANGED: Warning "upgrade/images-unchanged", "use `{{ images.operator }}` in the template, unless only the bundle was meant to change";
}

pub fn check(pair: &BundlePair, old: Csv, new: Csv, report: &mut Findings) {
    for mode in old.install_modes().filter(|mode| !new.install_mode(*mode).is_true()) {
        report
            .add(
                &INSTALL_MODE_REMOVED,
                new.install_mode(mode),
                format!("install mode {} is no longer supported", mode.name()),
            )
            .related(old.install_mode(mode).location(), "before");
    }
    // `install/invalid-property` reports an annotation that cannot be read.
    let [old_list, new_list] = [old, new].map(|csv| annotated_properties(csv).unwrap_or_default());
    let known: BTreeSet<_> = dependencies(pair.old, old, old_list.as_ref()).into_iter().map(|(name, _)| name).collect();
    let needed = dependencies(pair.new, new, new_list.as_ref());
    for (name, node) in needed.into_iter().filter(|(name, _)| !known.contains(name)) {
        report
            .add(&DEPENDENCY_ADDED, node, format!("{name} is a new dependency"))
            .related(old.spec().at("customresourcedefinitions.required").location(), "not required before");
    }
    let was = old.spec().get("minKubeVersion");
    let now = new.spec().get("minKubeVersion");
    if new.min_kube_version() > old.min_kube_version() {
        report
            .add(&MIN_KUBE_VERSION_RAISED, now, format!("`minKubeVersion` rises from {was} to {now}"))
            .related(was.location(), "before");
    }
}

pub fn check_images<'a>(old: Csv<'a>, new: Csv<'a>, report: &mut Findings) {
    // No pod pulls the image in the `containerImage` annotation.
    let images = |csv: Csv| {
        let annotation = csv.annotation("containerImage");
        csv.images().filter(|image| !image.is(annotation)).map(|image| image.text().to_owned()).collect::<BTreeSet<_>>()
    };
    if let Some((running, named)) = outdated_container(old, new) {
        let message = format!("the version changes, but a container still runs the same image, {running}");
        report
            .add(&IMAGES_UNCHANGED, running, message)
            .related(named.location(), "only this names the new image")
            .help(format!("set the container's image to {named}"));
    } else if let Some((was, now)) = old.images().next().zip(new.images().next())
        && images(old) == images(new)
    {
        let finding = report.add(&IMAGES_UNCHANGED, now, "the version changes, but no image does");
        let named = new.annotation("containerImage");
        if named.is_empty() || named.text() == old.annotation("containerImage").text() {
            finding.related(was.location(), "before");
        } else {
            finding.related(named.location(), "only this changes");
        }
    }
}

/// Returns the image of a container that the upgrade leaves unchanged, and the field that names its successor: a new
/// image of the same repository, which replaced it in `containerImage` or `relatedImages` and which no container runs.
fn outdated_container<'a>(old: Csv<'a>, new: Csv<'a>) -> Option<(Node<'a>, Node<'a>)> {
    let running = |csv: Csv<'a>| csv.containers().map(|container| container.get("image")).collect::<Vec<_>>();
    let annotated = |csv: Csv<'a>| vec![csv.annotation("containerImage")];
    let related = |csv: Csv<'a>| csv.related_images().collect::<Vec<_>>();
    let has = |images: &[Node], image: Node| images.iter().any(|other| other.text() == image.text());
    let (ran, runs) = (running(old), running(new));
    for (before, after) in [(annotated(old), annotated(new)), (related(old), related(new))] {
        for &kept in runs.iter().filter(|image| has(&ran, **image) && has(&before, **image) && !has(&after, **image)) {
            let is_successor =
                |named: &&Node| is_other_version(kept, **named) && !has(&before, **named) && !has(&runs, **named);
            if let Some(named) = after.iter().find(is_successor) {
                return Some((kept, *named));
            }
        }
    }
    None
}

/// Whether two images of one repository are certain to differ. A tag and a digest may be the same image.
fn is_other_version(image: Node, other: Node) -> bool {
    let (Ok(image), Ok(other)) = (image.text().parse::<Reference>(), other.text().parse::<Reference>()) else {
        return false;
    };
    image.same_repository(&other)
        && image.digest.is_some() == other.digest.is_some()
        && image.selector() != other.selector()
}

/// Returns the name of everything that the bundle needs from other operators, with the field that asks for it.
fn dependencies<'a>(bundle: &'a Bundle, csv: Csv<'a>, annotated: Option<&'a Document>) -> Vec<(String, Node<'a>)> {
    let is_foreign = |gvk: &Gvk| csv.apis("owned").all(|(own, _)| own != *gvk);
    let native = csv.spec().get("nativeAPIs").items().map(|entry| (Gvk::of_entry(entry), entry));
    let apis = csv.apis("required").chain(native.filter(|(gvk, _)| !is_part_of_cluster(gvk.group)));
    let mut found: Vec<_> =
        apis.filter(|(gvk, _)| is_foreign(gvk)).map(|(gvk, entry)| (gvk.to_string(), entry.get("kind"))).collect();
    let is_requirement = |property: &Node| {
        property.get("type").text().ends_with(".required") || property.get("type").text() == "olm.constraint"
    };
    let properties =
        bundle.metadata_list("properties").chain(annotated.into_iter().flat_map(|list| list.root().items()));
    for value in bundle.metadata_list("dependencies").chain(properties.filter(is_requirement)).map(|it| it.get("value"))
    {
        let name = match value.get("packageName").as_str() {
            Some(package) if package == bundle.package() => continue,
            Some(package) => format!("package `{package}`"),
            None if !value.get("kind").is_set() => value.to_string(),
            None if is_foreign(&Gvk::of_entry(value)) => Gvk::of_entry(value).to_string(),
            None => continue,
        };
        found.push((name, value));
    }
    found
}
