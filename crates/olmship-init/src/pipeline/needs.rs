//! What a release of the project needs from its pipeline.

use anyhow::Result;
use indexmap::IndexSet;
use olmship_base::diagnostic::Problem;
use olmship_olm::reference::Reference;
use olmship_project::config::{Config, OwnImage, Project};

use super::programs;
use super::secrets::{self, NamedSecret};

pub struct Needs {
    /// The secrets that the config names.
    pub secrets: Vec<NamedSecret>,
    /// The first hub that is not a local folder and has no `tokenEnv`.
    pub hub_with_shared_token: Option<String>,
    /// The programs that `manifests` and `test.expect` run.
    pub programs: IndexSet<String>,
    /// The repositories of the operator image and `images.own`, for all hubs.
    pub own_repositories: IndexSet<Reference>,
    /// The repositories of the bundle and catalog images, for all hubs.
    pub olm_repositories: IndexSet<Reference>,
    /// The registries that a release pushes to, and for which the config names no login. ECR is not among them.
    pub password_registries: IndexSet<String>,
    /// One repository of each ECR registry that a release pushes to, and for which the config names no login.
    pub ecr_logins: Vec<Reference>,
    /// Whether a Dockerfile is built for a platform other than amd64, which the hosted runners must emulate.
    pub emulates: bool,
    /// Whether another pipeline builds one of the project's images.
    pub awaits_image: bool,
}

impl Needs {
    pub fn of(project: &Project) -> Result<Self> {
        let config = &project.config;
        let configs = released_configs(config);
        let images: Vec<_> = configs.iter().flat_map(Config::own_images).collect();
        let mut needs = Self {
            secrets: secrets::named_in(project)?,
            hub_with_shared_token: secrets::hub_with_shared_token(project),
            programs: programs::run_by(config),
            own_repositories: IndexSet::new(),
            olm_repositories: IndexSet::new(),
            password_registries: IndexSet::new(),
            ecr_logins: Vec::new(),
            emulates: images.iter().any(is_emulated),
            awaits_image: images.is_empty() || !images.iter().all(has_build),
        };
        for image in &images {
            let repository = image.settings.name.as_ref().unwrap_or(&image.name).parse::<Reference>();
            let repository = repository.map_err(Problem::input)?;
            if has_build(image) {
                needs.add_login(config, &repository);
            }
            needs.own_repositories.insert(Reference { tag: None, digest: None, ..repository });
        }
        for config in &configs {
            let has_default = config.images.operator.name.is_some();
            let bundles = (has_default || config.images.bundle.name.is_some()).then(|| config.bundle_repository());
            let catalogs = (has_default || config.images.catalog.name.is_some()).then(|| config.catalog_repository());
            for repository in bundles.into_iter().chain(catalogs) {
                let repository = repository?;
                needs.add_login(config, &repository);
                needs.olm_repositories.insert(repository);
            }
        }
        if let Some(chart) = &config.publish.chart
            && let Some(repository) = chart.reference(&config.package, "latest")?
        {
            needs.add_login(config, &repository);
        }
        Ok(needs)
    }

    fn add_login(&mut self, config: &Config, repository: &Reference) {
        let host = repository.registry();
        if names_login(config, host) {
            return;
        }
        if !repository.is_on_ecr() {
            self.password_registries.insert(host.to_owned());
        } else if self.ecr_logins.iter().all(|known| known.registry() != host) {
            self.ecr_logins.push(repository.clone());
        }
    }

    /// Returns the registry whose login is in the `OLMSHIP_REGISTRY` variables, which can hold the login of only one
    /// registry. For a project that names no image yet, returns quay.io.
    pub fn main_registry(&self) -> Option<&str> {
        let is_unnamed = self.own_repositories.is_empty() && self.olm_repositories.is_empty();
        self.password_registries.first().map(String::as_str).or(is_unnamed.then_some("quay.io"))
    }
}

/// Returns the config of each hub, or the plain config if there are no hubs.
pub fn released_configs(config: &Config) -> Vec<Config> {
    if config.hubs.is_empty() {
        vec![config.clone()]
    } else {
        config.hubs.values().map(|hub| config.for_hub(hub)).collect()
    }
}

pub fn names_login(config: &Config, host: &str) -> bool {
    config
        .registries
        .get(host)
        .is_some_and(|registry| registry.username_env.is_some() && registry.password_env.is_some())
}

/// Whether olmship builds this image. Unlike `is_built`, this ignores the image's `current` setting, which the next
/// `bump` removes.
fn has_build(image: &OwnImage) -> bool {
    image.settings.dockerfile.is_some() || image.settings.base.is_some()
}

fn is_emulated(image: &OwnImage) -> bool {
    image.settings.dockerfile.is_some() && image.settings.platforms.iter().any(|platform| platform != "linux/amd64")
}
