//! What each action changes of a package, short of rendering its catalogs.

mod add;
mod folders;
mod migrate;
mod openshift;
mod repair;
mod withdraw;

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::Action;
use super::shelf::Pulled;
use super::template::Template;
use crate::bundle::Bundle;
use crate::check::Checker;
use crate::diagnostic::{Problem, listed};
use crate::files::folder_name;
use crate::graph::Catalog;
use crate::hub::{CI_FILE, FileChange, GraphMode, Package, WITHDRAWN};
use crate::image::Registries;
use crate::reference::Reference;
use crate::version::Version;
use crate::yaml::Node;

/// What an action works on.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub package: &'a Package,
    pub checker: &'a Checker,
    /// The config's, where it has one.
    pub bundle_repository: Option<&'a str>,
    /// Only with `--online`.
    pub registries: Option<&'a Registries>,
}

pub enum Proposal {
    Edit(Box<Edit>),
    AlreadyDone(String),
    /// The action means nothing in this hub, for this reason.
    Inapplicable(String),
}

pub struct Edit {
    /// With its new `ci.yaml` and bundles.
    pub package: Package,
    /// The templates whose catalogs are to be rendered, as they are to be.
    pub templates: Vec<Template>,
    /// Changes to other files, by their paths in the hub.
    pub files: BTreeMap<String, FileChange>,
    /// The bundles in the images that the edit names first.
    pub known: Pulled,
    /// What the user should know beyond the changes.
    pub notes: IndexSet<String>,
}

pub async fn propose(action: &Action, subject: Subject<'_>) -> Result<Proposal> {
    let package = subject.package;
    package.require_readable()?;
    if package.bundles.is_empty() && package.files.is_empty() {
        let reason = format!("it has no package {}", package.name);
        return Ok(if matches!(action, Action::Remove) {
            Proposal::AlreadyDone(reason)
        } else {
            Proposal::Inapplicable(reason)
        });
    }
    Ok(match action {
        Action::Migrate(kind) => migrate::migrate(subject, *kind).await?,
        _ if package.mode() != GraphMode::Catalog => folders::propose(action, subject)?,
        Action::Add { version, channels } => add::add(subject, version, channels)?,
        Action::Withdraw(versions) => withdraw::withdraw(package, versions)?,
        Action::Remove => withdraw::remove(package)?,
        Action::AddOpenShift(version) => openshift::add(package, *version)?,
        Action::Repair { bad } => repair::repair(subject, bad.as_ref())?,
        Action::Render => Edit { templates: Template::all(package)?, ..Edit::of(package) }.into(),
    })
}

impl From<Edit> for Proposal {
    fn from(edit: Edit) -> Self {
        Self::Edit(Box::new(edit))
    }
}

impl Edit {
    fn of(package: &Package) -> Self {
        Self {
            package: package.clone(),
            templates: Vec::new(),
            files: BTreeMap::new(),
            known: Pulled::new(),
            notes: IndexSet::new(),
        }
    }

    fn edit_ci(&mut self, change: impl FnOnce(&mut Value)) -> Result<(), Problem> {
        let existing = self.package.ci().filter(|ci| ci.is_map());
        let before = existing.map_or(json!({}), Node::to_json);
        let mut wanted = before.clone();
        change(&mut wanted);
        if wanted != before {
            let ci = self.package.ci_meaning(&wanted)?;
            self.files.insert(self.package.path_in_hub(CI_FILE), FileChange::Write(ci.text().into()));
            self.package.set_file(CI_FILE, ci);
        }
        Ok(())
    }

    /// Keeps the names of withdrawn CSVs that nothing upgrades, for the next release to skip.
    fn set_withdrawn(&mut self, names: IndexSet<String>) -> Result<(), Problem> {
        self.edit_ci(|ci| {
            if !names.is_empty() {
                ci[WITHDRAWN] = json!(names);
            } else if let Some(settings) = ci.as_object_mut() {
                settings.shift_remove(WITHDRAWN);
            }
        })
    }
}

impl Subject<'_> {
    /// Where the hub publishes bundles: by the config, by its rules, or else as its catalogs show.
    fn repository(&self) -> Result<String, Problem> {
        let (package, profile) = (self.package, self.package.profile);
        let of_rules = profile.bundle_registries.first().filter(|_| profile.names_bundles_by_package);
        let of_rules = of_rules.map(|registry| format!("{registry}{}", package.name));
        let of_catalogs = || Some(package.listed_bundles().last()?.get("image").text().parse::<Reference>().ok()?.name);
        self.bundle_repository.map(str::to_owned).or(of_rules).or_else(of_catalogs).ok_or_else(|| {
            Problem::input("it is not known where this hub publishes the package's bundle images")
                .help("set the hub's `bundleRepository`; its comment on a merged pull request names it")
        })
    }

    /// As the catalogs name it, or else by the hub's tag, which is its folder's name.
    fn image_of(&self, bundle: &Bundle) -> Result<String, Problem> {
        let csv = bundle.require_csv()?;
        if let Some(image) = self.package.published_image(csv.name()) {
            return Ok(image.to_string());
        }
        let image = format!("{}:{}", self.repository()?, folder_name(&bundle.folder));
        image.parse::<Reference>().map_err(|reason| csv.spec().get("version").problem(reason))?;
        Ok(image)
    }
}

/// The answer where no catalog offers these versions. A hub that shows no trace of them may have been given a typo.
fn not_offered(package: &Package, versions: &[Version]) -> Proposal {
    let catalogs = package.published_catalogs();
    let named =
        catalogs.iter().flat_map(Catalog::entries).flat_map(|entry| entry.skips.iter().copied().chain(entry.replaces));
    let known: Vec<_> = named.chain(package.withdrawn()).filter_map(crate::version::in_csv_name).collect();
    let has_trace = |version: &Version| {
        known.contains(version)
            || package.bundle_of(version).is_some()
            || catalogs.iter().any(|catalog| catalog.leads_on("", version))
    };
    if versions.iter().any(has_trace) {
        Proposal::AlreadyDone(format!("it does not offer {}", listed(versions)))
    } else {
        Proposal::Inapplicable(format!("it has never held {}", listed(versions)))
    }
}
