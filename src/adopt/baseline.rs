//! The team's last bundle: in its repository, or in a hub.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::{Draft, Request};
use crate::bundle::{ANNOTATIONS_FILE, Bundle, Parsed};
use crate::config::{OPENSHIFT_VERSIONS, Override, Project};
use crate::hub::{GraphMode, Hub, Package, Repository};
use crate::yaml::{self, Document};
use crate::{files, wait};

const MAX_DEPTH: usize = 4;
/// Folders whose bundles are not the team's own.
const FOREIGN: [&str; 7] = ["vendor", "node_modules", "test", "tests", "testdata", "operators", "dist"];

/// Of several, the one that is named like a source, or else `bundle/`, or else the newest.
pub(super) fn in_repository(root: &Path, sources: &[PathBuf], package: &str, draft: &mut Draft) -> Option<Bundle> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || (entry.file_type().is_dir() && !files::is_hidden(&name) && !FOREIGN.contains(&name.as_ref()))
    };
    let entries = WalkDir::new(Path::new(".").join(root))
        .max_depth(MAX_DEPTH)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_own);
    let folders = entries.flatten().map(|entry| files::normalized(entry.path()));
    let is_usual = |folder: &Path| folder == files::normalized(&root.join("bundle"));
    let rank = |bundle: &Bundle| {
        let name = files::folder_name(&bundle.folder);
        let is_variant = sources.iter().any(|source| files::folder_name(source) == name);
        (is_variant, is_usual(&bundle.folder), bundle.package() == package, bundle.version(), name == "community")
    };
    let bundles = folders
        .filter(|folder| folder.join(ANNOTATIONS_FILE).is_file())
        .flat_map(|folder| Bundle::read(&folder, &Parsed::default()));
    // Deep in a repository there may be other operators' bundles.
    let is_ours = |bundle: &Bundle| bundle.package() == package || bundle.folder.ancestors().any(is_usual);
    let mut bundles: Vec<_> = bundles.filter(|bundle| bundle.version().is_some() && is_ours(bundle)).collect();
    bundles.sort_by_cached_key(rank);
    let chosen = bundles.pop()?;
    for variant in bundles.iter().filter(|other| other.version() == chosen.version()) {
        draft.todo.push(format!(
            "`manifests` and `bundle` for the hub that is to get {}; else each gets the like of {}",
            variant.folder.display(),
            chosen.folder.display()
        ));
    }
    draft.render_into(&chosen.folder, root);
    Some(chosen)
}

/// What a hub holds of the package.
pub(super) struct Published {
    pub hub: String,
    pub package: Package,
}

impl Published {
    /// From each hub that is a local folder, and when online from the others too.
    pub fn read(request: &Request, package: &str, draft: &mut Draft) -> Result<Vec<Self>> {
        let of_hubs: Vec<Override> =
            request.overrides.iter().filter(|set| set.path.starts_with(&yaml::Path::of(&["hubs"]))).cloned().collect();
        let text = format!("package: {package}\nversion: 0.1.0\nhubs: {{operatorhub: {{}}, openshift: {{}}}}\n");
        let project = Project::from_document(Document::parse(&request.config_file, text)?, &of_hubs)?;
        let mut published = Vec::new();
        for (name, config) in &project.config.hubs {
            let hub = match Hub::new(&project, name, config) {
                Ok(hub) if request.online || matches!(hub.repository, Repository::Folder(_)) => hub,
                _ => {
                    draft.unread_hubs.push(name.clone());
                    continue;
                }
            };
            let package = wait::block_on(hub.read(config.package.as_deref().unwrap_or(package)))??.package;
            published.push(Self { hub: name.clone(), package });
        }
        Ok(published)
    }

    /// The newest release, or a prerelease if there is nothing else.
    pub fn newest(&self) -> Option<&Bundle> {
        let mut bundles = self.package.bundles.iter().rev().filter(|bundle| bundle.version().is_some());
        bundles.clone().find(|bundle| bundle.version().is_some_and(|version| version.pre.is_empty())).or(bundles.next())
    }

    /// The channels and the OpenShift range that this hub's users have, where the config says otherwise.
    pub fn describe(&self, draft: &mut Draft) {
        let (Some(bundle), hub) = (self.newest(), self.hub.as_str()) else { return };
        let channels: Vec<_> = bundle.channels().collect();
        let is_joined = channels.iter().any(|channel| draft.channels.iter().any(|own| own == channel));
        if !is_joined && !channels.is_empty() && self.package.mode() != GraphMode::Catalog {
            draft.guess(&["hubs", hub, "channels"], channels, "where that hub's subscribers are");
            if let Some(default) = bundle.default_channel() {
                draft.set(&["hubs", hub, "defaultChannel"], default);
            }
        }
        if let Some(range) = bundle.annotation(OPENSHIFT_VERSIONS)
            && self.package.profile.file_based_catalogs
            && range.as_typed().parse::<crate::version::OpenShiftRange>().is_ok()
        {
            draft.guess(&["hubs", hub, "openshiftVersions"], range.as_typed(), "as in that hub's newest bundle");
        }
    }
}
