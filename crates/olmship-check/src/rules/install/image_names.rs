//! Rules about image references that are valid, but do not lead every cluster to the image that was released.

use std::collections::HashSet;

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Deployment, RELATED_IMAGE, is_image_setting};
use olmship_olm::reference::{DOCKER_HUB, FLOATING_TAGS, Reference};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// The image of a container or an operand names no registry. Docker and containerd assume docker.io. CRI-O, which
    /// OpenShift uses, searches a list of registries, and from version 1.34 refuses a name that is ambiguous.
    pub IMAGE_WITHOUT_REGISTRY: Warning "install/image-without-registry", "start the name with its registry, such as `docker.io/`";
    /// The image of a container or an operand has no tag, or a tag that follows development, such as `latest`, `next`
    /// or `nightly`. Users of this release then run code that was never released with it. An image that has a digest,
    /// or that the release will pin to one, is not reported.
    pub MOVING_TAG: Warning "install/moving-tag", "refer to a released version of the image, or to its digest";
}

/// Tags that move, in addition to [`FLOATING_TAGS`].
const DEVELOPMENT_TAGS: [&str; 6] = ["next", "canary", "unstable", "snapshot", "trunk", "head"];

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    // For the next release, `install/floating-own-image` judges the tag of the operator's image.
    let operator = csv.operator_image().filter(|_| bundle.is_next_release).map(Node::text);
    let mut seen = HashSet::new();
    for (node, text) in pulled_images(csv).filter(|(_, text)| seen.insert(*text)) {
        // `install/invalid-image` reports an image reference that cannot be parsed.
        let Ok(image) = text.parse::<Reference>() else { continue };
        if image.registry() == DOCKER_HUB && !names_docker_hub(&image) {
            // The message leaves out the tag, so that it stays the same from one release to the next.
            report.add(&IMAGE_WITHOUT_REGISTRY, node, format!("`{}` names no registry", image.name)).cause("images");
        }
        if image.digest.is_none() && !bundle.awaits_pins && operator != Some(text) && is_moving(image.selector()) {
            let message = format!("`{}` follows the moving tag `{}`", image.name, image.selector());
            report.add(&MOVING_TAG, node, message).cause("images");
        }
    }
}

fn names_docker_hub(image: &Reference) -> bool {
    image.name.split_once('/').is_some_and(|(host, _)| host.ends_with(DOCKER_HUB))
}

/// Whether the tag is a moving one, alone or with a variant as in `latest-ubi`. A tag with a version, a date or a commit
/// is taken as fixed, unless it ends like `1.2-latest` or `1.2.0-SNAPSHOT`.
fn is_moving(tag: &str) -> bool {
    let is_moving_word =
        |word: &str| FLOATING_TAGS.iter().chain(&DEVELOPMENT_TAGS).any(|moving| word.eq_ignore_ascii_case(moving));
    let is_variant = |word: &str| ["ubi", "rhel", "amd64", "arm64"].iter().any(|variant| word.starts_with(variant));
    let mut words = tag.split(['-', '_']);
    let last = words.clone().next_back().unwrap_or(tag);
    ["latest", "nightly", "snapshot"].iter().any(|moving| last.eq_ignore_ascii_case(moving))
        || (words.clone().any(is_moving_word)
            && words.all(|word| is_variant(word) || !word.contains(|c: char| c.is_ascii_digit())))
}

/// Returns each image that a cluster pulls for the operator or its operands, and the node that contains it.
pub fn pulled_images(csv: Csv<'_>) -> impl Iterator<Item = (Node<'_>, &str)> {
    let containers = csv.containers().map(|container| container.get("image"));
    let variables = csv.related_variables().filter(|(name, value)| !is_image_setting(name, value.text()));
    let fields = containers.chain(variables.map(|(_, image)| image)).chain(csv.related_images());
    let settings = csv.containers().flat_map(|container| {
        let variables = container.get("env").items().map(|entry| (entry.get("name").text(), entry.get("value")));
        let variables = variables.filter(|(name, _)| !name.starts_with(RELATED_IMAGE));
        variables.map(|(name, value)| (name, value.text(), value)).chain(Deployment::flags(container))
    });
    let settings = settings.filter(|(name, value, _)| sets_image(name, value)).map(|(_, value, node)| (node, value));
    fields.map(|node| (node, node.text())).chain(settings)
}

/// Whether a variable or a flag holds a whole image reference, going by its name.
fn sets_image(name: &str, value: &str) -> bool {
    if !value.contains(':') || value.starts_with("sha256:") {
        return false;
    }
    let name = name.to_ascii_lowercase();
    let is_part = ["registry", "repo", "tag", "stream", "url", "host", "addr"].iter().any(|part| name.contains(part));
    (name.contains("image") || name.ends_with("img")) && (!is_part || name.ends_with("image"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_moves_unless_it_names_a_build() {
        for tag in ["latest", "next", "1.2.0-SNAPSHOT", "latest-ubi9", "alpine-edge"] {
            assert!(is_moving(tag), "{tag}");
        }
        for tag in ["1.2.0", "stable", "1.2.0-dev", "main-2026-08-13-db2b289", "nightly-20260101", "domain"] {
            assert!(!is_moving(tag), "{tag}");
        }
    }
}
