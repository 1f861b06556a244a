//! Loading the inputs of a release: the config, the sources, the contents of the hubs, the chart, and the planned version bump.

use std::rc::Rc;

use anyhow::{Result, bail};
use futures_util::future::join_all;
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::files::{Transaction, Undo};
use olmship_base::progress;
use olmship_check::Checker;
use olmship_olm::reference::Reference;
use olmship_olm::version::Level;
use olmship_project::bump;
use olmship_project::bump::Bump;
use olmship_project::config::{ChartConfig, Project};
use olmship_project::hub::{Hub, Snapshot};
use olmship_project::render::{BundleUpdate, PackagedChart, Sources};
use olmship_remote::image::ChartArchive;

use super::retry::{self, PendingVersion};
use super::{Log, Options, Step, StepResult};

/// A hub, and its copy of the package at the time when the hub was read.
pub struct HubState {
    pub hub: Hub,
    pub snapshot: Snapshot,
}

/// Whether the version is already published. If it is, clusters may be running its image, so the image tag must not
/// move.
pub(super) enum Publication {
    /// A hub offers the version, or has withdrawn it.
    Published,
    Unpublished,
    /// `--bump` computed this version, and the project has no hub that could show whether another checkout released it.
    Unrecorded,
    /// None of the readable hubs has the version, but the `unread` hubs could not be read and may have it.
    Unknown {
        unread: Vec<String>,
    },
}

pub(super) struct Inputs {
    /// The project with the version bump applied in memory.
    pub project: Project,
    pub sources: Sources,
    pub checker: Checker,
    /// The hubs to release to. This is empty only if the config has no hubs.
    pub hubs: Vec<Rc<HubState>>,
    pub publication: Publication,
    /// The chart of `publish.chart`, if the publish step runs.
    pub chart: Option<LoadedChart>,
    bump: Option<Bump>,
}

pub(super) struct LoadedChart {
    pub archive: ChartArchive,
    /// Where the chart is pushed. None without `publish.chart.repository`.
    pub target: Option<Reference>,
    /// The chart's second name, if its version is written as `v1.2.0` or `1.2`. `helm pull --version` needs that tag.
    alias: Option<Reference>,
}

/// The hubs that were read successfully, and the name and error of each hub that was not.
pub struct HubsRead {
    pub hubs: Vec<Rc<HubState>>,
    pub unread: Vec<(String, anyhow::Error)>,
}

/// Reads the named hubs concurrently. Empty `names` selects all hubs.
pub async fn read_hubs(project: &Project, names: &[String]) -> Result<HubsRead> {
    let mut hubs = Vec::new();
    for (name, config) in project.hubs(names)? {
        hubs.push(Hub::new(project, name, config)?);
    }
    let reads = hubs.iter().map(|hub| hub.read(&project.config.package));
    let snapshots = join_all(reads).await;
    let mut read = HubsRead { hubs: Vec::new(), unread: Vec::new() };
    for (hub, snapshot) in hubs.into_iter().zip(snapshots) {
        match snapshot {
            Ok(snapshot) => read.hubs.push(Rc::new(HubState { hub, snapshot })),
            Err(error) => read.unread.push((hub.name, error)),
        }
    }
    Ok(read)
}

/// Loads the inputs. Returns None if the release cannot start, after recording the errors in `log`.
pub(super) async fn load(project: &Project, options: &Options, log: &mut Log) -> Option<Inputs> {
    if options.only_publishes() && project.config.publish.is_empty() {
        let problem = Problem::input("the config has nothing to publish");
        log.failures.add(problem.help("set `publish.chart`, `publish.manifest` or `publish.release`"));
        return None;
    }
    let HubsRead { hubs, unread } = log.failures.ok(read_hubs(project, &options.hubs).await)?;
    let unread_names: Vec<_> = unread.iter().map(|(hub, _)| hub.clone()).collect();
    for (hub, error) in unread {
        log.failures.add_for_hubs([hub.as_str()], error);
    }
    // An unreadable hub may still be waiting for the current version. Bumping now could skip that version, so stop.
    // `publish` stops too, because it needs every hub.
    if !unread_names.is_empty() && (hubs.is_empty() || options.bump.is_some() || options.only_publishes()) {
        return None;
    }
    match Inputs::new(project, hubs, unread_names, options).await {
        Ok(inputs) => Some(inputs),
        Err(error) => {
            log.record(StepResult::failed(Step::Render, error));
            None
        }
    }
}

impl Inputs {
    async fn new(project: &Project, hubs: Vec<Rc<HubState>>, unread: Vec<String>, options: &Options) -> Result<Self> {
        let bump = match &options.bump {
            Some(level) => plan_bump(project, level, &hubs, options)?,
            None => None,
        };
        let project = bump.as_ref().map_or(project, Bump::project).clone();
        let is_relative = options.bump.as_ref().is_some_and(|level| !bump::Request::of(level).names_version());
        let publication = if bump.is_some() && is_relative && project.config.hubs.is_empty() {
            Publication::Unrecorded
        } else {
            Publication::of(&project, &hubs, unread, options).await?
        };
        let chart = project.config.publish.chart.as_ref().filter(|_| options.publishes(&project.config));
        Ok(Self {
            chart: chart.map(|chart| LoadedChart::new(&project, chart, &hubs)).transpose()?,
            sources: Sources::read(&project)?,
            checker: Checker::new(Some(project.check_settings()))?,
            project,
            hubs,
            publication,
            bump,
        })
    }

    /// Saves the version bump and `bundle/`. Returns an `Undo` if a bump was saved. A dry run writes nothing, but fails
    /// wherever saving would fail.
    pub fn save(&self, options: &Options) -> Result<Option<Undo>> {
        if let Some(bump) = &self.bump {
            let rendered = bump.render_with(&self.sources)?;
            if options.dry_run.is_some() {
                return bump.updates(&rendered).map(|_| None);
            }
            if let Some(pending) = PendingVersion::of(&self.project)? {
                pending.set(&bump.to)?;
            }
            return bump.save(&rendered).map(Some);
        }
        let renderings = self.sources.render_neutral(&self.project)?;
        if options.dry_run.is_some() {
            return BundleUpdate::of_all(&self.project, &renderings).map(|_| None);
        }
        let transaction = Transaction::begin(self.project.root())?;
        bump::require_same_config(&self.project)?;
        BundleUpdate::commit(&BundleUpdate::of_all(&self.project, &renderings)?, transaction)?;
        Ok(None)
    }
}

impl LoadedChart {
    fn new(project: &Project, config: &ChartConfig, hubs: &[Rc<HubState>]) -> Result<Self> {
        let published = hubs.iter().flat_map(|state| state.snapshot.package.published_versions());
        bump::require_chart_bumped(project, config, published.collect())?;
        let archive = ChartArchive::new(PackagedChart::of(project, config)?)?;
        let (name, version) = (archive.content.name(), archive.content.version());
        let target = config.discoverable_reference(name, version)?;
        let alias = config.reference(name, version)?.filter(|alias| Some(alias) != target.as_ref());
        let hub_configs: Vec<_> = project.config.hubs.values().map(|hub| project.config.for_hub(hub)).collect();
        for own in hub_configs.iter().chain([&project.config]).flat_map(|config| config.own_images()) {
            let image = own.reference()?;
            if target.iter().chain(&alias).any(|name| name.is_pulled_like(&image)) {
                let setting = project.setting().at("publish.chart.repository");
                let problem =
                    setting.problem(format!("the chart would be pushed as {image}, which is an image's name"));
                bail!(problem.help("give the charts a repository of their own, such as oci://quay.io/acme/charts"));
            }
        }
        Ok(Self { archive, target, alias })
    }

    /// Returns the chart's names in its registry, in push order. `target` is last, because it marks the chart as done.
    pub fn names(&self) -> impl Iterator<Item = &Reference> {
        self.alias.iter().chain(&self.target)
    }
}

impl Publication {
    /// Finds out whether any hub has published the version. The hubs that `--hub` excludes are read too, because all
    /// hubs share the image tag.
    async fn of(project: &Project, hubs: &[Rc<HubState>], mut unread: Vec<String>, options: &Options) -> Result<Self> {
        let version = &project.config.version;
        if hubs.iter().any(|state| state.snapshot.package.has_published(version)) {
            return Ok(Self::Published);
        }
        let mut others: Vec<_> = project.config.hubs.keys().cloned().collect();
        others.retain(|name| !options.hubs.is_empty() && !options.hubs.contains(name));
        let asks_registry = options.reads_registries() && project.config.builds_images();
        if !others.is_empty() && (options.runs(Step::Push) || asks_registry) {
            let others = read_hubs(project, &others).await?;
            if others.hubs.iter().any(|state| state.snapshot.package.has_published(version)) {
                return Ok(Self::Published);
            }
            unread.extend(others.unread.into_iter().map(|(hub, _)| hub));
        }
        Ok(if unread.is_empty() { Self::Unpublished } else { Self::Unknown { unread } })
    }
}

/// Builds the bump request for a release. `createdAt` is taken from the commit, so that a retry renders the same bytes.
pub(super) fn bump_request<'a>(project: &'a Project, level: &'a Level, hubs: &'a [Rc<HubState>]) -> bump::Request<'a> {
    let published = hubs.iter().map(|state| &state.snapshot.package).collect();
    bump::Request {
        dated_by_commit: true,
        released: Some(&project.config.package),
        published,
        ..bump::Request::of(level)
    }
}

/// Plans the bump for `--bump`. Returns None if the version stays the same. A version whose release is unfinished is
/// kept, so that retrying a failed release does not bump twice.
fn plan_bump(project: &Project, level: &Level, hubs: &[Rc<HubState>], options: &Options) -> Result<Option<Bump>> {
    let request = bump_request(project, level, hubs);
    let version = &request.saved_version(project)?;
    if !request.names_version() {
        let is_in_any_hub = request.published.iter().any(|package| package.has_published(version));
        let waiting = hubs.iter().filter(|state| retry::awaits(&state.snapshot.package, version, is_in_any_hub));
        let waiting: Vec<_> = waiting.map(|state| &state.hub.name).collect();
        // A version that one hub has withdrawn must not be released to the remaining hubs.
        let is_withdrawn = request.published.iter().any(|package| package.withdrawn_versions().contains(version));
        if !waiting.is_empty() && !is_withdrawn {
            bump::require_not_released_elsewhere(project, version)?;
            progress::status(
                "Keeping",
                format_args!(
                    "{version}, which is not in {} yet; to raise the version anyway, run `olmship bump`",
                    listed(waiting)
                ),
            );
            return Ok(None);
        }
        if let Some(pending) = PendingVersion::of(project)?
            && pending.is(version)?
        {
            progress::status("Keeping", format_args!("{version}, whose release has not finished"));
            return Ok(None);
        }
    }
    let bump = Bump::plan(project, &request)?;
    if bump.edits.is_empty() {
        return Ok(None);
    }
    progress::status("Bumping", format_args!("{} to {}", bump.from, bump.to));
    if options.dry_run.is_some() && !bump::has_fixed_date(project)? {
        progress::warn(
            "there is no git commit or SOURCE_DATE_EPOCH to take a date from, so the real run will have a different `createdAt` and different digests",
        );
    }
    Ok(Some(bump))
}
