//! A release as a value: each hub's rendering, and the files of its pull request.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::report::{PullRequest, PullState};
use super::{Options, Report, Step};
use crate::bundle::{Bundle, RELEASE_CONFIG_FILE};
use crate::check::{self, Checker};
use crate::config::{Config, Project};
use crate::diagnostic::{Problem, listed};
use crate::files::FileSet;
use crate::hub::{CI_FILE, GraphMode, Hub, Package, Placement, Snapshot};
use crate::progress;
use crate::render::{self, LeftOut, Pins, Sources};

/// Each hub with what it holds of the package, and the errors of those that could not be read.
pub async fn read_hubs(project: &Project, names: &[String]) -> Result<(Vec<(Hub, Snapshot)>, Vec<anyhow::Error>)> {
    let (mut read, mut failures) = (Vec::new(), Vec::new());
    let hubs = project
        .hubs(names)?
        .into_iter()
        .map(|(name, config)| Hub::new(project, name, config))
        .collect::<Result<Vec<_>, _>>()?;
    for hub in hubs {
        match hub.read(hub.config.package.as_ref().unwrap_or(&project.config.package)).await {
            Ok(snapshot) => read.push((hub, snapshot)),
            Err(error) => failures.push(error),
        }
    }
    Ok((read, failures))
}

pub struct Plan<'a> {
    pub project: &'a Project,
    pub(super) sources: Sources,
    pub checker: Checker<'a>,
    /// One for each hub; without hubs, one for the bundle alone.
    pub targets: Vec<Target<'a>>,
    /// Whether users may run this version already, so that its image's tag must stay.
    pub(super) may_be_published: bool,
}

pub struct Target<'a> {
    pub hub: Option<(&'a Hub, &'a Snapshot)>,
    /// The config as this hub sees it.
    pub config: Config,
    placement: Placement,
    pub bundle: Bundle,
    left_out: Vec<LeftOut>,
    /// The package as it will be after the merge.
    pub package: Package,
    pub(super) pins: Option<Pins>,
}

impl<'a> Plan<'a> {
    pub fn new(project: &'a Project, hubs: &'a [(Hub, Snapshot)]) -> Result<Self> {
        let mut plan = Self {
            project,
            checker: Checker::new(Some(project))?,
            sources: Sources::read(project)?,
            targets: Vec::new(),
            may_be_published: false,
        };
        let places: Vec<_> = if hubs.is_empty() {
            vec![None]
        } else {
            hubs.iter().map(|(hub, snapshot)| Some((hub, snapshot))).collect()
        };
        plan.targets = places.into_iter().map(|hub| plan.target(hub, None)).collect::<Result<_>>()?;
        plan.may_be_published = plan.targets.iter().any(|target| target.published().is_some());
        for bundle in
            hubs.iter().flat_map(|(_, snapshot)| &snapshot.package.bundles).filter(|bundle| bundle.version().is_none())
        {
            progress::warn(format_args!(
                "{} has no CSV with a version, so the graph and the edges leave it out",
                bundle.folder.display()
            ));
        }
        Ok(plan)
    }

    pub(super) fn target<'h>(&self, hub: Option<(&'h Hub, &'h Snapshot)>, pins: Option<Pins>) -> Result<Target<'h>> {
        let project = self.project;
        let config = hub.map_or_else(|| project.config.clone(), |(hub, _)| project.config.for_hub(&hub.config));
        let placement = hub.map_or_else(
            || Ok(Placement::neutral(&config)),
            |(hub, snapshot)| Placement::in_hub(hub, &snapshot.package, &config),
        )?;
        let folder = hub.map_or_else(
            || project.bundle_folder(),
            |(hub, _)| super::dist::folder(project, &hub.name).join(bundle_path(&config)),
        );
        let request = render::Request {
            config: &config,
            settings: project.setting(),
            hub: hub.map(|(hub, _)| hub.name.as_str()),
            placement: &placement,
            pins: pins.as_ref(),
            folder,
        };
        let render::Rendering { bundle, left_out } = self.sources.render(&request)?;
        let before = hub.map_or_else(
            || Package::new(PathBuf::from(&config.package), &crate::profile::NO_RULES, Vec::new(), Vec::new()),
            |(_, snapshot)| snapshot.package.with_ci(placement.ci.clone()),
        );
        Ok(Target { hub, package: before.with_release(bundle.clone()), config, placement, bundle, left_out, pins })
    }

    /// A hub that rules the release out fails by itself; the others go on.
    pub(super) fn drop_refused(
        &mut self,
        require: impl Fn(&Target) -> Result<(), Problem>,
        options: &Options,
        report: &mut Report,
    ) {
        self.targets.retain(|target| {
            let Err(problem) = require(target) else { return true };
            let hub = target.hub_name().filter(|_| options.runs(Step::Submit)).map(str::to_owned);
            report.pull_requests.extend(hub.map(|hub| PullRequest {
                hub,
                state: PullState::Failed,
                url: None,
                diff: None,
            }));
            report.errors.push(problem.into());
            false
        });
    }

    /// For `check`, which a change after a release must pass although its bump is yet to come.
    pub fn warn_of_published_version(&self) {
        for problem in self
            .targets
            .iter()
            .filter(|target| !target.is_pinned())
            .filter_map(|target| target.require_same_as_published().err())
        {
            progress::warn(format_args!("{problem}; the next release needs a bump"));
        }
    }

    pub fn check(&self) -> check::CheckResult {
        let outcomes = self.targets.iter().map(|target| {
            self.checker.release(
                &target.bundle,
                &target.left_out,
                target.hub_name().map(|name| (name, &target.package)),
            )
        });
        outcomes.fold(check::CheckResult::default(), check::CheckResult::join).merge_hubs()
    }
}

fn bundle_path(config: &Config) -> String {
    format!("operators/{}/{}", config.package, config.version)
}

impl Target<'_> {
    pub fn hub_name(&self) -> Option<&str> {
        self.hub.map(|(hub, _)| hub.name.as_str())
    }

    /// Such as `openshift (replaces 1.1.0)`.
    pub(super) fn describe(&self) -> String {
        let Some(name) = self.hub_name() else { return "the bundle, for no hub".to_owned() };
        let replaced = self.placement.replaces.as_deref().filter(|_| self.package.mode() == GraphMode::Replaces);
        format!(
            "{name} ({})",
            replaced.map_or_else(|| self.package.mode().to_string(), |csv| format!("replaces {csv}"))
        )
    }

    /// The pull request's files, by their paths in the hub.
    pub(super) fn files(&self) -> Result<FileSet, Problem> {
        let folder = bundle_path(&self.config);
        let ci = self
            .placement
            .ci
            .iter()
            .map(|ci| (format!("operators/{}/{CI_FILE}", self.config.package), ci.text().into()));
        Ok(self
            .bundle
            .file_set()?
            .into_iter()
            .map(|(name, bytes)| (format!("{folder}/{name}"), bytes))
            .chain(ci)
            .collect())
    }

    pub(super) fn diff(&self) -> Result<String, Problem> {
        let old_ci = self.hub.and_then(|(_, snapshot)| snapshot.package.ci()).filter(|_| self.placement.ci.is_some());
        let before =
            old_ci.map(|ci| (format!("operators/{}/{CI_FILE}", self.config.package), ci.document().text().into()));
        Ok(crate::files::diff(Path::new(""), &before.into_iter().collect(), &self.files()?))
    }

    /// This version's bundle, if the hub has merged one.
    pub(super) fn published(&self) -> Option<&Bundle> {
        self.hub?.1.package.bundle_of(&self.config.version)
    }

    /// Fails when the hub has published this version with other content.
    pub(super) fn require_same_as_published(&self) -> Result<(), Problem> {
        let Some((hub, published)) = self.hub_name().zip(self.published()) else { return Ok(()) };
        // `release-config.yaml` was made for catalogs that have moved on since.
        let names = self
            .bundle
            .documents("")
            .chain(published.documents(""))
            .map(|(name, _)| name)
            .filter(|name| *name != RELEASE_CONFIG_FILE);
        let differs = |name: &&str| {
            let both = self.bundle.documents(name).next().zip(published.documents(name).next());
            !both.is_some_and(|((_, ours), (_, theirs))| ours.root().same_as(theirs.root()))
        };
        let differing: indexmap::IndexSet<_> = names.filter(differs).collect();
        if differing.is_empty() {
            return Ok(());
        }
        let message = format!(
            "hub `{hub}` has already published {}, with other content in {}",
            self.config.version,
            listed(&differing)
        );
        Err(Problem::operator(message).help("a published bundle cannot be changed: bump the version"))
    }

    /// Fails while an earlier release is merged but in no catalog, since this one's edges would be wrong.
    pub(super) fn require_catalogs_caught_up(&self) -> Result<(), Problem> {
        let Some((hub, snapshot)) = self.hub.filter(|_| self.published().is_none()) else { return Ok(()) };
        let Some(awaited) =
            snapshot.package.awaiting_catalog().into_iter().rfind(|awaited| *awaited < self.config.version)
        else {
            return Ok(());
        };
        let message = format!("hub `{}` has merged {awaited}, but has not put it into its catalogs yet", hub.name);
        Err(Problem::operator(message)
            .help("this release has to replace that one: wait for the hub's catalog pull request, and run again"))
    }
}
