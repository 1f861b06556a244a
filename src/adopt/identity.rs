//! Which operator the sources describe: its package, its version and its image.

use std::path::Path;

use super::Found;
use crate::bundle::{Bundle, placeholders};
use crate::config::Override;
use crate::reference::Reference;
use crate::version::{self, Version};
use crate::yaml::{self, Node};
use crate::{files, names};

const FIRST_VERSION: Version = Version::new(0, 1, 0);
/// What scaffolds write where the version will go.
const NO_VERSION: Version = Version::new(0, 0, 0);

pub(super) struct Identity {
    pub package: String,
    pub version: Version,
    /// The version as the sources spell it, which may be a stand-in.
    pub written_version: Option<String>,
    /// The operator's image as the sources spell it, which may be a stand-in.
    pub written_image: Option<String>,
    /// None when the sources name no real image.
    pub image: Option<Reference>,
}

impl Identity {
    pub fn of(found: &Found, root: &Path, overrides: &[Override]) -> Self {
        let container = operator_container(found);
        let written_image = container.map(|(_, container)| container.get("image").text().to_owned());
        let image = written_image
            .as_ref()
            .and_then(|image| image.parse::<Reference>().ok())
            .filter(|image| image.name.contains('/'));
        let chart = |key| found.chart.as_ref().map(|chart| chart.root().get(key).as_typed());
        let of_csv = found.csv().map(|csv| csv.spec().get("version").as_typed());
        let stated =
            [of_csv, image.as_ref().and_then(|image| image.tag.as_deref()), chart("appVersion"), chart("version")];
        let real = stated
            .into_iter()
            .flatten()
            .find_map(|text| version::parse(text).ok().filter(|version| *version != NO_VERSION));

        let chosen =
            overrides.iter().rfind(|set| set.path == yaml::Path::of(&["package"])).and_then(|set| set.value.as_str());
        let of_csv_name = found.csv().and_then(|csv| csv.name().split('.').next());
        let of_deployment = container.map(|(deployment, _)| deployment.trim_end_matches("controller-manager"));
        let folder = files::folder_name(&Path::new(".").join(root));
        let packages = [
            chosen,
            found.bundle.as_ref().map(Bundle::package),
            of_csv_name,
            chart("name"),
            of_deployment,
            Some(&folder),
        ];
        Self {
            package: packages
                .into_iter()
                .flatten()
                .map(names::slug)
                .find(|name| names::is_dns_label(name))
                .unwrap_or_else(|| "my-operator".to_owned()),
            written_version: real
                .as_ref()
                .map(Version::to_string)
                .or(of_csv.filter(|text| !text.is_empty()).map(str::to_owned)),
            version: real.unwrap_or(FIRST_VERSION),
            written_image,
            image,
        }
    }

    /// Whether the sources are those of a real version, rather than a scaffold's.
    pub fn is_released(&self) -> bool {
        self.written_version == Some(self.version.to_string())
    }

    /// The image's tag with `{{ version }}` in it, if it holds the version.
    pub fn tag_pattern(&self) -> Option<String> {
        version::replace_in(self.image.as_ref()?.tag.as_ref()?, self.written_version.as_ref()?, "{{ version }}")
    }

    /// The image of this very version, where no pattern gives it: one by digest, or with an unrelated tag.
    pub fn unrelated_image(&self) -> Option<&str> {
        let (image, written) = self.image.as_ref().zip(self.written_image.as_deref())?;

        (self.is_released()
            && placeholders(written).next().is_none()
            && (image.digest.is_some() || self.tag_pattern().is_none()))
        .then_some(written)
    }
}

/// The container most likely to be the operator's, with its Deployment's name.
fn operator_container(found: &Found) -> Option<(&str, Node<'_>)> {
    let named = found.csv().and_then(|csv| csv.annotation("containerImage").text().parse::<Reference>().ok());
    let doubt = |(_, container): &(&str, Node)| {
        let (name, image) = (container.get("name").text(), container.get("image").text());
        let reference = image.parse::<Reference>().ok();
        let is_named =
            reference.as_ref().zip(named.as_ref()).is_some_and(|(image, named)| image.same_repository(named));
        (
            !is_named,
            reference != named,
            image.contains("rbac-proxy"),
            name != "manager",
            !name.contains("operator") && !image.contains("operator"),
        )
    };
    let containers = found.deployments().flat_map(|(name, deployment)| {
        deployment.0.at("spec.template.spec.containers").items().map(move |container| (name, container))
    });
    containers.min_by_key(doubt)
}
