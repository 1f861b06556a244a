//! Finds the parts of a package in a hub that cannot be read, and what is unknown as a result.

use std::collections::BTreeSet;
use std::path::Path;

use olmship_base::diagnostic::{Location, Problem};
use olmship_base::files;
use olmship_base::yaml::{Document, Node};

use super::read::folder_version;
use super::{Package, WITHDRAWN};
use crate::bundle::{ANNOTATIONS_FILE, Bundle, BundleFile, RELEASE_CONFIG_FILE};
use crate::catalog::validate::with_help_for_stray_file;
use crate::graph::Catalog;
use crate::profile::GraphMode;
use crate::version::{self, OpenShift, Version};

/// A version in a hub that cannot be read in full.
pub struct Gap<'a> {
    pub folder: &'a Path,
    /// The version from the CSV, or else from the folder's name. None if neither gives one.
    pub version: Option<Version>,
    /// None if the folder does not have the layout of a bundle.
    pub bundle: Option<&'a Bundle>,
    pub kind: GapKind,
    /// The first reason why the version cannot be read. It always has a location.
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapKind {
    /// The version's channels or upgrade edges are unknown, so it is missing from the upgrade graph.
    Position,
    /// The graph is right, but an upgrade from or to this version cannot be checked.
    Content,
    /// The hub's own pipeline ignores the folder, so nobody has this version.
    NeverPublished,
}

impl Package {
    /// Every version that cannot be read in full. The release being prepared is never among them.
    pub fn gaps(&self) -> Vec<Gap<'_>> {
        let published = self.bundles.iter().filter(|bundle| !bundle.is_next_release);
        let mut gaps: Vec<_> = published.filter_map(|bundle| self.gap_in(bundle)).collect();
        gaps.extend(self.other_layouts.iter().map(|folder| self.other_layout(folder)));
        if self.mode() == GraphMode::Catalog && gaps.iter().any(|gap| gap.kind == GapKind::Position) {
            // With file-based catalogs, the graph does not come from the folders. An unreadable folder affects the
            // graph only if its version is newer than all entries, since the hub may be about to add it.
            let published = self.without_next_release();
            let catalogs = published.catalogs();
            let newest = catalogs.iter().flat_map(Catalog::entries).map(|entry| &entry.version).max();
            let withdrawn = self.withdrawn_versions();
            for gap in gaps.iter_mut().filter(|gap| gap.kind == GapKind::Position) {
                if gap.version.as_ref().is_some_and(|version| Some(version) <= newest || withdrawn.contains(version)) {
                    gap.kind = GapKind::Content;
                }
            }
            gaps.retain(|gap| gap.kind == GapKind::Position || !gap.is_only_release_config());
        }
        gaps
    }

    fn gap_in<'a>(&'a self, bundle: &'a Bundle) -> Option<Gap<'a>> {
        if !bundle.files.iter().any(|file| file.name.starts_with("manifests")) && self.profile.ignores_other_layouts {
            return Some(self.other_layout(&bundle.folder));
        }
        let position = match self.mode() {
            GraphMode::Catalog => missing_csv(bundle).or_else(|| file_problem(bundle, RELEASE_CONFIG_FILE)),
            _ => missing_csv(bundle).or_else(|| missing_channels(bundle)),
        };
        let (kind, problem) = match position {
            Some(problem) => (GapKind::Position, problem),
            None => (GapKind::Content, missing_content(bundle)?),
        };
        let version = bundle.version().or_else(|| folder_version(&bundle.folder));
        Some(Gap { folder: &bundle.folder, version, bundle: Some(bundle), kind, problem })
    }

    fn other_layout<'a>(&self, folder: &'a Path) -> Gap<'a> {
        let kind = if self.profile.ignores_other_layouts { GapKind::NeverPublished } else { GapKind::Position };
        let problem = Problem::input("the folder has no manifests/ directly in it").at(Location::file(folder));
        Gap { folder, version: folder_version(folder), bundle: None, kind, problem }
    }

    /// Fails if a version is missing from the graph because it cannot be read.
    pub fn require_bundles_readable(&self) -> Result<(), Problem> {
        self.gaps().iter().find(|gap| gap.kind == GapKind::Position).map_or(Ok(()), |gap| Err(gap.to_problem()))
    }

    /// Fails if `ci.yaml`, a template or a catalog is unreadable or invalid.
    pub fn require_readable(&self) -> Result<(), Problem> {
        self.file_problems().into_iter().next().map_or(Ok(()), Err)
    }

    /// The reasons why `ci.yaml`, a template or a catalog is unreadable or invalid. Each problem has a location.
    pub fn file_problems(&self) -> Vec<Problem> {
        let mut problems = self.unparsed_files();
        let catalogs = self.rendered_catalogs().map(|(_, document)| document);
        let objects = self.templates().map(|(_, document)| document).chain(catalogs).flat_map(Document::roots);
        // A file can be valid YAML without being a catalog. A Git LFS pointer is an example.
        for other in objects.filter(|object| object.is_set() && !object.is_map()) {
            problems.push(with_help_for_stray_file(other.problem("this is not an object of a catalog")));
        }
        problems.extend(self.ci().map(|ci| self.ci_problems(ci)).unwrap_or_default());
        problems
    }

    pub fn unparsed_files(&self) -> Vec<Problem> {
        let problem = |file: &BundleFile| {
            let path = super::hub_root(&self.folder).join(self.path_in_hub(&file.name));
            Some(located(file.content.as_ref().err()?.clone(), &path))
        };
        self.files.iter().filter_map(problem).collect()
    }

    /// Validates the settings in `ci.yaml` that decide how the graph is built. An invalid one would otherwise silently
    /// fall back to its default.
    fn ci_problems(&self, ci: Node) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut require = |node: Node, holds: bool, expected: &str| {
            if node.is_set() && !holds {
                problems.push(node.problem(format!("this part of ci.yaml must be {expected}")));
            }
        };
        let fbc = ci.get("fbc");
        let withdrawn = ci.get(WITHDRAWN);
        require(ci, ci.is_map(), "a mapping");
        require(fbc, fbc.is_map(), "a mapping");
        require(fbc.get("enabled"), fbc.get("enabled").as_bool().is_some(), "true or false");
        require(withdrawn, withdrawn.is_list(), "a list of CSV names");
        for name in withdrawn.items() {
            require(name, self.version_of(name.text()).is_some(), "the name of a CSV, with its version");
        }
        if self.mode() == GraphMode::Catalog {
            let mappings = fbc.get("catalog_mapping");
            require(mappings, mappings.is_list(), "a list");
            for names in mappings.items().map(|mapping| mapping.get("catalog_names")) {
                require(names, names.is_list(), "a list");
                for name in names.items() {
                    require(name, name.as_typed().parse::<OpenShift>().is_ok(), "an OpenShift version such as v4.16");
                }
            }
            return problems;
        }
        let mode = ci.get("updateGraph");
        if mode.is_set() && GraphMode::of_update_graph(mode.text()).is_none() {
            let help = "it is `replaces-mode` or `semver-mode`; set `hubs.<name>.updateGraph`, and the next release corrects ci.yaml";
            problems.push(mode.problem(format!("{mode} is not a known `updateGraph`")).help(help));
        }
        problems
    }

    /// Every version that clusters may run: those with a folder (even an unreadable one), those in a catalog, and the
    /// withdrawn ones.
    pub fn published_versions(&self) -> BTreeSet<Version> {
        let published = self.bundles.iter().filter(|bundle| !bundle.is_next_release);
        let mut versions: BTreeSet<_> = published.filter_map(Bundle::version).collect();
        let gaps = self.gaps().into_iter().filter(|gap| gap.kind != GapKind::NeverPublished);
        versions.extend(gaps.filter_map(|gap| gap.version));
        versions.extend(self.listed_bundles().filter_map(crate::catalog::fbc::version_of));
        versions.extend(self.withdrawn_versions());
        versions
    }

    pub fn has_published(&self, version: &Version) -> bool {
        self.published_versions().contains(version)
    }

    /// Like [`Self::has_published`], but takes a version or a CSV name, as the `skips` setting does.
    pub fn has_published_csv(&self, stated: &str) -> bool {
        match version::parse(stated) {
            Ok(version) => self.bundle_of(&version).is_some() || self.has_published(&version),
            Err(_) => {
                self.bundle(stated).is_some()
                    || self.published_image(stated).is_some()
                    || self.withdrawn().any(|name| name == stated)
            }
        }
    }

    pub fn newest_published(&self) -> Option<Version> {
        self.published_versions().pop_last()
    }
}

impl Gap<'_> {
    /// A message that names the version and says why it cannot be read.
    pub fn describe(&self) -> String {
        let name = files::folder_name(self.folder);
        match self.kind {
            GapKind::NeverPublished => format!("the hub ignores {name}, so it is in no catalog: {}", self.problem),
            _ => format!("the hub's {name} cannot be read: {}", self.problem),
        }
    }

    pub fn to_problem(&self) -> Problem {
        Problem { message: self.describe(), ..self.problem.clone() }
    }

    fn is_only_release_config(&self) -> bool {
        self.bundle.is_some_and(|bundle| missing_csv(bundle).is_none() && missing_content(bundle).is_none())
    }
}

fn located(problem: Problem, path: &Path) -> Problem {
    if problem.location.is_some() { problem } else { problem.at(Location::file(path)) }
}

fn file_problem(bundle: &Bundle, prefix: &str) -> Option<Problem> {
    bundle.unreadable_files().find(|(name, _)| name.starts_with(prefix)).map(|(_, problem)| problem)
}

fn missing_csv(bundle: &Bundle) -> Option<Problem> {
    let Some(csv) = bundle.csv() else {
        let absent = || located(Problem::input("it has no ClusterServiceVersion"), &bundle.folder.join("manifests"));
        return Some(file_problem(bundle, "manifests").unwrap_or_else(absent));
    };
    if csv.name().is_empty() {
        return Some(csv.0.at("metadata.name").problem("its CSV has no name"));
    }
    csv.version().is_none().then(|| csv.spec().get("version").problem("its CSV has no valid `spec.version`"))
}

fn missing_channels(bundle: &Bundle) -> Option<Problem> {
    let absent = || located(Problem::input("it names no channel"), &bundle.folder.join(ANNOTATIONS_FILE));
    bundle.channels().next().is_none().then(|| file_problem(bundle, "metadata").unwrap_or_else(absent))
}

fn missing_content(bundle: &Bundle) -> Option<Problem> {
    let missing_crd = || {
        let mut names = bundle.csv()?.owned_crds().map(|entry| entry.get("name"));
        let name = names.find(|name| bundle.crd(name.text()).is_none())?;
        Some(name.problem(format!("no manifest holds the CRD {name}, which its CSV owns")))
    };
    file_problem(bundle, "manifests").or_else(|| file_problem(bundle, "metadata")).or_else(missing_crd)
}
