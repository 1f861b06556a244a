//! Rules about the tags of the images that the project itself builds for the next release.

use std::collections::HashSet;

use olmship_base::diagnostic::Severity;
use olmship_base::names;
use olmship_olm::bundle::{Csv, Place};
use olmship_olm::reference::Reference;

use crate::rule::rules;
use crate::{Findings, Release};

rules! {
    family: Install;

    /// The next release runs one of the project's images without a tag, or with a moving tag such as `latest` or
    /// `main`. A published bundle cannot be changed, so it would run whichever build is newest when a pod starts. An
    /// image belongs to the project if it has the same registry and organisation as the operator's image or an image in
    /// `images.own`. This is only a warning if the release pins the image to a digest.
    pub FLOATING_OWN_IMAGE: Error "install/floating-own-image", "list the image under `images.own` to tag it with the release's version, or under `images.related` with a fixed tag if it has its own versions";
    /// An entry of `patches` sets the `containerImage` annotation to a different tag of the operator's image than the
    /// next release runs.
    pub FROZEN_CONTAINER_IMAGE: Error "install/frozen-container-image", "remove `containerImage` from `patches`, so that olmship sets the annotation to the operator's image";
}

pub fn check(release: &Release, report: &mut Findings) {
    let Some(csv) = release.bundle.csv() else { return };
    let operator = release.config.operator_image.clone().or_else(|| Some(csv.operator_image()?.text().to_owned()));
    // `install/invalid-image` reports an image reference that cannot be parsed.
    let Some(Ok(operator)) = operator.map(|name| name.parse::<Reference>()) else { return };
    check_tags(release, csv, &operator, report);
    check_annotation(release, csv, &operator, report);
}

/// Returns the image's registry and organisation, such as `quay.io/acme`. None for a Docker official image.
fn organisation(image: &Reference) -> Option<&str> {
    let (organisation, _) = image.name.rsplit_once('/')?;
    (!organisation.ends_with("docker.io") && !organisation.ends_with("library")).then_some(organisation)
}

fn check_tags(release: &Release, csv: Csv, operator: &Reference, report: &mut Findings) {
    let configured = &release.config.own_images;
    let mut own_images = vec![operator.clone()];
    own_images.extend(configured.iter().map(|(image, _)| image.clone()));
    // Skip the `containerImage` annotation, because no pod pulls that image.
    let pulled = csv.images().filter(|node| !node.is(csv.annotation("containerImage")));
    let stated = pulled.filter_map(|node| Some((node.text().parse::<Reference>().ok()?, node.location())));
    // Skip images in examples, which users edit, and bare repository names, which get their tag elsewhere.
    let mentions = release.bundle.mentions().filter(|mention| {
        mention.is_whole() && matches!(mention.place, Place::Variable | Place::Argument | Place::ConfigMap)
    });
    let mentioned = mentions.map(|mention| (mention.image.clone(), mention.location()));
    let is_own = |image: &Reference| {
        organisation(image).is_some() && own_images.iter().any(|own| organisation(own) == organisation(image))
    };
    let whole = stated.chain(mentioned).filter(|(image, _)| is_own(image));
    let whole = whole.map(|(image, location)| (image, location, release.bundle.awaits_pins));
    // An image can also be split into separate repository and tag fields. olmship cannot pin such an image, and its
    // registry is often set elsewhere, so only the organisation is compared.
    let split = release.bundle.split_images();
    let split = split.filter(|split| own_images.iter().any(|own| own.owner() == split.image.owner()));
    let split = split.map(|split| (split.image.clone(), split.location(), false));

    let mut reported = HashSet::new();
    for (image, location, will_be_pinned) in whole.chain(split) {
        // For the operator's image, only `latest` is reported as a floating tag, because teams test development builds
        // with tags such as `dev`.
        let floats =
            if image.same_repository(operator) { image.selector() == "latest" } else { image.has_floating_tag() };
        if !floats || !reported.insert(image.clone()) {
            continue;
        }
        let finding = report.add_at(&FLOATING_OWN_IMAGE, location, format!("`{image}` names no version of the image"));
        finding.help(help_for(&image, configured));
        if will_be_pinned {
            finding.severity(Severity::Warning);
        }
    }
}

fn help_for(image: &Reference, configured: &[(Reference, String)]) -> String {
    match configured.iter().find(|(own, _)| own.is_pulled_like(image)) {
        Some((_, setting)) => format!("put `{{{{ version }}}}` into `{setting}.tag`"),
        None if image.tag.is_none() => {
            "give the image a tag in the manifest that refers to it, or with `patches`".to_owned()
        }
        None => {
            let key = names::camel_case(image.short_name());
            let name = &image.name;
            format!(
                "if the image is released with the operator, add `{key}: {{name: {name}}}` to `images.own`; \
                 if it has its own versions, add `{key}: {name}:TAG` with a fixed tag to `images.related` \
                 and write `{{{{ images.{key} }}}}` in the template, or set a fixed tag in the manifest"
            )
        }
    }
}

fn check_annotation(release: &Release, csv: Csv, operator: &Reference, report: &mut Findings) {
    let annotation = csv.annotation("containerImage");
    let is_patched = release.config.patches_container_image;
    let is_run = csv.containers().any(|container| container.get("image").text() == annotation.text());
    let is_outdated = annotation.text().parse::<Reference>().is_ok_and(|named| {
        // An annotation without a tag or digest names no version, so it cannot be outdated.
        (named.tag.is_some() || named.digest.is_some())
            && named.same_repository(operator)
            && named.selector() != operator.selector()
            && (named.tag.is_none() || named.tag != operator.tag)
    });
    report.require(!is_patched || is_run || !is_outdated, &FROZEN_CONTAINER_IMAGE, annotation, || {
        format!("a patch sets `containerImage` to {annotation}, but the release runs `{operator}`")
    });
}
