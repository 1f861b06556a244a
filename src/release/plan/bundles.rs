//! Rendering the release's bundle for each hub, and the files of that hub's pull request.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::files;
use olmship_base::files::FileSet;
use olmship_base::yaml::Node;
use olmship_check::{CheckResult, Checker, Release};
use olmship_olm::bundle::{Bundle, Mention, OPENSHIFT_VERSIONS, Place, SKIP_RANGE};
use olmship_olm::diff::Change;
use olmship_olm::hub::{FileChange, GapKind, HubChange, Package};
use olmship_olm::profile::{NO_RULES, PipelineCheck};
use olmship_olm::reference::Reference;
use olmship_olm::render_warning::{RenderWarning, RenderWarningKind};
use olmship_olm::{diff, version};
use olmship_project::config::{Config, Project};
use olmship_project::hub::Placement;
use olmship_project::render;
use olmship_project::render::{Pins, Sources};
use olmship_remote::submit;
use olmship_remote::submit::Evidence;

use crate::release::load::HubState;
use crate::release::summary::RenderedFor;

/// The release's bundle as rendered for one hub. A project without hubs has a single `HubBundle` whose `hub` is None.
#[derive(Clone)]
pub struct HubBundle {
    pub hub: Option<Rc<HubState>>,
    /// The config with this hub's overrides applied.
    pub config: Config,
    pub bundle: Bundle,
    /// The hub's package as it will be once the pull request is merged.
    pub package: Package,
    /// The digests that replace image tags in the bundle. None if the bundle is not pinned.
    pub pins: Option<Pins>,
    placement: Placement,
    changes: OnceCell<Vec<Change>>,
    warnings: Vec<RenderWarning>,
    build_namespaces: Vec<String>,
}

/// Renders the bundle for each hub, and returns each hub's name with its result.
pub(super) fn render_each<'a>(
    project: &Project,
    sources: &Sources,
    hubs: &'a [Rc<HubState>],
) -> Vec<(Option<&'a str>, Result<HubBundle>)> {
    if hubs.is_empty() {
        return vec![(None, HubBundle::render(project, sources, None, None))];
    }
    let unknown_skips = unknown_skips(project, hubs);
    let render = |state: &Rc<HubState>| {
        let mut rendering = HubBundle::render(project, sources, Some(Rc::clone(state)), None)?;
        rendering.warnings.extend_from_slice(&unknown_skips);
        Ok(rendering)
    };
    hubs.iter().map(|state| (Some(state.hub.name.as_str()), render(state))).collect()
}

/// Returns a warning for each entry of `skips` that no hub has published. Hubs have different sets of versions, so the
/// entries are checked only if every hub was read.
fn unknown_skips(project: &Project, hubs: &[Rc<HubState>]) -> Vec<RenderWarning> {
    if hubs.len() < project.config.hubs.len() {
        return Vec::new();
    }
    let skips = project.setting().get("skips").items();
    let unknown =
        skips.filter(|stated| !hubs.iter().any(|state| state.snapshot.package.has_published_csv(stated.as_typed())));
    let warning = |stated: Node| RenderWarning {
        kind: RenderWarningKind::NoEffect,
        location: stated.location(),
        message: format!("`skips` names {stated}, which no hub has ever published"),
        help: "correct it, or remove it".to_owned(),
    };
    unknown.map(warning).collect()
}

pub(super) fn check(checker: &Checker, renderings: &[HubBundle]) -> CheckResult {
    let results = renderings.iter().map(|rendering| rendering.check(checker));
    results.fold(CheckResult::default(), CheckResult::join).merge_hubs()
}

fn bundle_path(package: &Package, config: &Config) -> String {
    package.path_in_hub(&config.version.to_string())
}

/// Returns the config with the skip range and OpenShift range that the rendered bundle has, since a template or patch
/// may override them and the upgrade edges depend on both. Returns None if the config already matches the bundle.
fn with_rendered_ranges(config: &Config, bundle: &Bundle) -> Option<Config> {
    let skip_range = bundle.csv()?.annotation(SKIP_RANGE).as_str().map(str::to_owned);
    let is_same_range = skip_range == config.skip_range.as_ref().and_then(|range| config.expand_range(range));
    if is_same_range && bundle.openshift_range() == config.openshift_range() {
        return None;
    }
    let mut effective = config.clone();
    effective.skip_range = skip_range;
    let versions = bundle.annotation(OPENSHIFT_VERSIONS).map(|range| range.as_typed().to_owned());
    effective.annotations.extend(versions.map(|range| (OPENSHIFT_VERSIONS.to_owned(), range)));
    Some(effective)
}

impl HubBundle {
    pub(in crate::release) fn render(
        project: &Project,
        sources: &Sources,
        hub: Option<Rc<HubState>>,
        pins: Option<Pins>,
    ) -> Result<Self> {
        let (mut config, mut placement, folder, mut before) = match hub.as_deref() {
            Some(HubState { hub, snapshot }) => {
                let config = project.config.for_hub(&hub.config);
                let placement = Placement::in_hub(hub, &snapshot.package, &config)?;
                let folder = project.dist_folder().join(&hub.name).join(bundle_path(&snapshot.package, &config));
                let before = snapshot.package.with_files(&placement.files);
                (config, placement, folder, before)
            }
            None => {
                let before = Package::new(PathBuf::from(&project.config.package), &NO_RULES, Vec::new(), Vec::new());
                (project.config.clone(), Placement::neutral(&project.config), project.bundle_folder(), before)
            }
        };
        let render = |config: &Config, placement: &Placement| {
            sources.render(&render::Request {
                config,
                settings: project.setting(),
                hub: hub.as_ref().map(|state| state.hub.name.as_str()),
                placement,
                pins: pins.as_ref(),
                folder: folder.clone(),
            })
        };
        let mut rendering = render(&config, &placement)?;
        if let Some(state) = &hub
            && let Some(effective) = with_rendered_ranges(&config, &rendering.bundle)
        {
            let replaced = Placement::in_hub(&state.hub, &state.snapshot.package, &effective)?;
            if !replaced.has_same_edges(&placement) {
                before = state.snapshot.package.with_files(&replaced.files);
                placement = replaced;
                rendering = render(&config, &placement)?;
            }
        }
        // The skip range may come from a template, so only the rendered CSV shows whether the range has to be widened.
        let stated_range = rendering.bundle.csv().and_then(|csv| csv.annotation(SKIP_RANGE).as_str());
        if let Some(range) = placement.widened_range(stated_range.filter(|range| !range.is_empty())) {
            config.skip_range = Some(range);
            rendering = render(&config, &placement)?;
        }
        let render::Rendering { bundle, warnings, build_namespaces } = rendering;
        Ok(Self {
            hub,
            package: before.with_release(bundle.clone()),
            config,
            placement,
            bundle,
            warnings,
            build_namespaces,
            pins,
            changes: OnceCell::new(),
        })
    }

    pub fn hub_name(&self) -> Option<&str> {
        self.hub.as_ref().map(|state| state.hub.name.as_str())
    }

    pub(super) fn release(&self) -> Release<'_> {
        Release {
            bundle: &self.bundle,
            config: self.config.release_settings(),
            warnings: &self.warnings,
            build_namespaces: &self.build_namespaces,
        }
    }

    pub(in crate::release) fn check(&self, checker: &Checker) -> CheckResult {
        checker.release(&self.release(), self.hub_name().map(|name| (name, &self.package)))
    }

    pub(super) fn summary(&self) -> RenderedFor {
        RenderedFor {
            hub: self.hub_name().map(str::to_owned),
            mode: self.package.mode(),
            replaces: self.placement.replaces.clone(),
        }
    }

    pub fn wants_pins(&self) -> bool {
        self.config.images.pin == Some(true)
    }

    /// Returns the CSV's images, keyed by their exact text in the CSV.
    pub fn images(&self) -> Result<IndexMap<String, Reference>, Problem> {
        let mut images = IndexMap::new();
        for node in self.bundle.require_csv()?.images() {
            let image = node.text().parse().map_err(|reason: String| Problem::operator(reason).at(node.location()))?;
            images.insert(node.text().to_owned(), image);
        }
        Ok(images)
    }

    /// Returns the images that appear outside the CSV's image fields and must also be pinned, keyed by their exact
    /// text.
    pub fn mentioned_images(&self) -> IndexMap<String, Reference> {
        let is_mirrored = self.bundle.is_for_mirrors(self.config.images.disconnected);
        let scans_annotations = self.package.profile.runs(PipelineCheck::Digests);
        let is_wanted = |mention: &Mention| match mention.place {
            Place::Annotation => scans_annotations,
            Place::Example => scans_annotations || is_mirrored,
            _ => is_mirrored,
        };
        let wanted = self.bundle.mentions().filter(|mention| mention.can_be_pinned() && is_wanted(mention));
        wanted.map(|mention| (mention.text.to_owned(), mention.image)).collect()
    }

    /// Returns the branch, title and files of the pull request. Returns None for a project without hubs.
    pub fn change(&self) -> Result<Option<HubChange>, Problem> {
        let Some(state) = &self.hub else { return Ok(None) };
        let package = &self.package.name;
        let version = &self.config.version;
        let folder = bundle_path(&self.package, &self.config);
        let mut files: FileSet =
            self.bundle.file_set()?.into_iter().map(|(name, bytes)| (format!("{folder}/{name}"), bytes)).collect();
        for (name, document) in &self.placement.files {
            files.insert(self.package.path_in_hub(name), document.text().into());
        }
        Ok(Some(HubChange {
            package: package.clone(),
            base: state.snapshot.commit.clone(),
            branch: submit::release_branch(package, version),
            recurs: false,
            title: format!("operator {package} ({version})"),
            files: files.into_iter().map(|(path, bytes)| (path, FileChange::Write(bytes))).collect(),
        }))
    }

    /// Renders the pull request's description.
    pub fn text(&self, project: &Project, evidence: &Evidence) -> Result<String, Problem> {
        let release = submit::Release {
            hub: self.hub_name().unwrap_or_default(),
            config: &self.config,
            bundle: &self.bundle,
            previous: self.previous().and_then(Bundle::version),
            changes: self.changes(),
        };
        submit::release_text(project, &release, evidence)
    }

    /// Returns a unified diff of the hub's files before and after `change`.
    pub fn text_diff(&self, change: &HubChange) -> String {
        let old = |name: &String| {
            let document = self.hub.as_ref()?.snapshot.package.file(name)?;
            Some((self.package.path_in_hub(name), document.text().into()))
        };
        let before: FileSet = self.placement.files.keys().filter_map(old).collect();
        files::diff(Path::new(""), &before, &change.applied_to(before.clone()))
    }

    /// Returns the published bundle that this release is compared with. Returns None if there is none or it is
    /// unreadable.
    pub fn previous(&self) -> Option<&Bundle> {
        self.readable_previous().unwrap_or(None)
    }

    /// Like [`Self::previous`], but fails if the previous bundle is unreadable, or if an unreadable bundle might be the
    /// previous one.
    pub fn readable_previous(&self) -> Result<Option<&Bundle>, Problem> {
        let previous = self.predecessor();
        let since = previous.and_then(Bundle::version);
        for gap in self.package.gaps() {
            let may_be_previous = match &gap.version {
                Some(version) if Some(version) == since.as_ref() => gap.bundle.is_some(),
                Some(version) => {
                    gap.kind == GapKind::Position && Some(version) > since.as_ref() && *version < self.config.version
                }
                None => gap.kind == GapKind::Position,
            };
            if may_be_previous {
                return Err(gap.to_problem());
            }
        }
        previous.map(Bundle::require_comparable).transpose()?;
        Ok(previous)
    }

    /// Chooses the previous bundle. That is the bundle that `replaces` names, or else the newest older bundle that
    /// shares a channel with this release, or else the newest older bundle in any channel. A withdrawn or skipped
    /// bundle is the last resort, because most users never install it.
    fn predecessor(&self) -> Option<&Bundle> {
        let package = &self.hub.as_ref()?.snapshot.package;
        let named =
            |stated: &String| package.bundle(stated).or_else(|| package.bundle_of(&version::parse(stated).ok()?));
        if let Some(replaced) = self.config.replaced().and_then(named) {
            return Some(replaced);
        }
        let skipped: Vec<_> = self.config.skips.iter().filter_map(named).map(|bundle| &bundle.folder).collect();
        let mut earlier = package
            .bundles
            .iter()
            .rev()
            .filter(|bundle| bundle.version().is_some_and(|version| version < self.config.version));
        let offered = package.offered_bundles();
        let mut offered = offered.into_iter().rev().filter(|bundle| {
            !skipped.contains(&&bundle.folder) && bundle.version().is_some_and(|version| version < self.config.version)
        });
        let shares_channel = |bundle: &&Bundle| !bundle.offered_channels().is_disjoint(&self.bundle.offered_channels());
        offered.clone().find(shares_channel).or_else(|| offered.next()).or_else(|| earlier.next())
    }

    pub fn changes(&self) -> &[Change] {
        self.changes
            .get_or_init(|| self.previous().map(|previous| diff::changes(previous, &self.bundle)).unwrap_or_default())
    }

    /// Returns the hub's bundle of this version, if the hub has already merged one.
    pub fn published(&self) -> Option<&Bundle> {
        self.hub.as_ref()?.snapshot.package.bundle_of(&self.config.version)
    }

    /// Fails if the hub has published this version with different content. A bundle that still has to be pinned passes,
    /// because it cannot be compared without its digests.
    pub fn require_same_as_published(&self) -> Result<(), Problem> {
        let Some((hub, published)) = self.hub_name().zip(self.published()) else { return Ok(()) };
        if self.bundle.awaits_pins {
            return Ok(());
        }
        let differences = diff::differences(published, &self.bundle);
        let mut differing: IndexSet<_> = differences.into_iter().map(|difference| difference.part).collect();
        // `diff` ignores `replaces`, which differs between any two versions, so compare it here.
        let replaces = |bundle: &Bundle| Some(bundle.csv()?.spec().get("replaces").text().to_owned());
        if replaces(published) != replaces(&self.bundle) {
            differing.insert(diff::Part::Csv);
        }
        if differing.is_empty() {
            return Ok(());
        }
        let message = format!(
            "hub `{hub}` has already published {}, with other content in {}",
            self.config.version,
            listed(differing)
        );
        Err(Problem::operator(message).help("a published bundle cannot be changed: bump the version with `olmship bump patch`. To only test the next version, run `olmship test --bump patch`"))
    }

    /// Fails if the release depends on a published version that cannot be read. Only a run without the check step needs
    /// this, because the check reports the same problem as a finding.
    pub fn require_readable_history(&self, checker: &Checker) -> Result<(), Problem> {
        let blocking = checker.unreadable(&self.package).into_iter().find(|finding| finding.is_blocking());
        blocking.map(olmship_check::as_problem).map_or(Ok(()), Err)
    }

    /// Fails if the hub has merged an earlier release but not yet added it to a catalog, because this release would
    /// then get the wrong upgrade edges.
    pub fn require_catalogs_caught_up(&self) -> Result<(), Problem> {
        let Some(state) = &self.hub else { return Ok(()) };
        if self.published().is_some() {
            return Ok(());
        }
        let awaited = state.snapshot.package.awaiting_catalog();
        let Some(awaited) = awaited.into_iter().rfind(|awaited| *awaited < self.config.version) else { return Ok(()) };
        let message =
            format!("hub `{}` has merged {awaited}, but has not put it into its catalogs yet", state.hub.name);
        Err(Problem::operator(message)
            .help("the new release has to replace that version: wait for the hub's catalog pull request, or run `olmship catalog add`"))
    }
}
