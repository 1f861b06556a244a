//! Keeps private and unreviewed files out of a packaged chart, and out of the local charts that it contains.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::files::FileSet;
use olmship_base::yaml::Document;
use olmship_base::{files, progress};

use super::chart::{Chart, Dependency};
use super::generator::files_below;
use super::helm::dependencies;
use super::ignored::unnamed_ignored;
use super::package::{CHART_FILE, LOCK_FILE};
use super::private::holds_private_key;
use crate::config::Project;
use crate::work_tree;

/// The files that Helm writes anew when it packages a chart.
const REWRITTEN: [&str; 4] = [CHART_FILE, LOCK_FILE, "requirements.yaml", "requirements.lock"];

/// The chart, or one of the user's own charts inside it.
struct Part {
    folder: PathBuf,
    /// What precedes the names of its files in the packaged chart, such as `charts/common/`.
    prefix: String,
    /// The folder of the chart whose `charts/` has this one as an archive, which may be older than `folder`.
    archived_in: Option<PathBuf>,
    /// Whether the user named `folder`, which allows it to be ignored by git as a whole.
    is_named: bool,
}

struct Review<'a> {
    project: &'a Project,
    packaged: &'a FileSet,
    /// The places that git may ignore as a whole.
    named: Vec<PathBuf>,
    sources: Vec<PathBuf>,
    /// The names of the packaged files to leave out.
    omitted: Vec<String>,
    /// The files that git ignores, and that an install may read.
    ignored: Vec<String>,
    /// The other files that git does not track, and that an install may read.
    untracked: Vec<String>,
}

/// Removes the files that git does not track from `packaged`, and fails if an install may read one of them, or if a
/// file has a private key. A third party's archive is left as it is. Returns the folders and files that were packaged.
pub(super) fn review(project: &Project, folder: &Path, packaged: &mut FileSet) -> Result<Vec<PathBuf>> {
    let (named, sources, omitted, ignored, untracked) = Default::default();
    let mut review = Review { project, packaged, named, sources, omitted, ignored, untracked };
    review.add(&Part { folder: folder.to_owned(), prefix: String::new(), archived_in: None, is_named: true })?;
    let Review { sources, mut omitted, ignored, untracked, .. } = review;
    for (state, names, add) in [("ignores", ignored, "git add --force"), ("does not track", untracked, "git add")] {
        if !names.is_empty() {
            let message = format!("git {state} {}, which would be published with the chart", listed(names));
            bail!(Problem::input(message).help(format!(
                "list a private file in its chart's .helmignore, and rebuild that chart if it is a dependency. To publish a file, commit it with `{add}`"
            )));
        }
    }
    if !omitted.is_empty() {
        omitted.sort();
        progress::status("Omitting", format_args!("{} from the chart: not tracked by git", listed(&omitted)));
        packaged.retain(|name, _| !omitted.contains(name));
    }
    Ok(sources)
}

impl Review<'_> {
    fn add(&mut self, part: &Part) -> Result<()> {
        let Part { folder, prefix, .. } = part;
        let sources = files_below(folder)?;
        let declared = Chart::read(folder, &sources)?.dependencies()?;
        let subcharts = part.subcharts(&sources, &declared)?;
        let remote = declared.iter().filter(|dependency| dependency.is_remote());
        let remote: Vec<_> = remote.map(|dependency| format!("charts/{}/", dependency.name)).collect();
        self.named.extend(dependencies(&sources)?.into_iter().chain(part.is_named.then(|| folder.clone())));
        let ignored = unnamed_ignored(&sources, &self.named)?;
        let untracked: HashSet<String> = work_tree::untracked_files(folder)?.into_iter().collect();
        let shown = |name: &str| files::normalized(&folder.join(name)).display().to_string();
        let is_in_project = self.project.require_own(folder).is_ok();

        let packaged = self.packaged;
        let own = packaged.iter().filter(|(name, _)| subcharts.iter().all(|sub| !name.starts_with(&sub.prefix)));
        let own: Vec<_> = own.filter_map(|(name, bytes)| Some((name.strip_prefix(prefix.as_str())?, bytes))).collect();
        let reads_files = own
            .iter()
            .any(|(name, bytes)| name.starts_with("templates/") && memchr::memmem::find(bytes, b".Files").is_some());
        let present: HashSet<&PathBuf> = sources.iter().collect();
        for (name, bytes) in own {
            let source = folder.join(name);
            let is_present = present.contains(&source);
            if !is_present && remote.iter().any(|start| name.starts_with(start)) {
                continue;
            }
            if ignored.contains(&source) || untracked.contains(name) {
                match (may_be_read(name, reads_files), ignored.contains(&source)) {
                    (false, _) => self.omitted.push(format!("{prefix}{name}")),
                    (true, true) => self.ignored.push(shown(name)),
                    (true, false) => self.untracked.push(shown(name)),
                }
                continue;
            }
            if is_present || !name.starts_with("charts/") {
                part.require_current(name, is_present, bytes)?;
            }
            if is_present && is_in_project {
                self.project.require_own(&source)?;
            }
            if holds_private_key(&String::from_utf8_lossy(bytes)) {
                let problem = Problem::input(format!("{} holds a private key, and would be published", shown(name)));
                bail!(problem.help("remove the key, or list the file in the chart's .helmignore"));
            }
            self.sources.push(source);
        }
        // Helm unpacks the archive of a subchart, so its name is not among the packaged files.
        for archive in sources.iter().filter(|source| !self.named.contains(source)) {
            let name = files::relative(archive, folder);
            match name.strip_prefix("charts/").filter(|name| name.ends_with(".tgz") && !name.contains('/')) {
                Some(_) if ignored.contains(archive) => self.ignored.push(shown(&name)),
                Some(_) if untracked.contains(&name) => self.untracked.push(shown(&name)),
                _ => {}
            }
        }
        self.sources.push(folder.clone());
        let is_packaged = |subchart: &&Part| packaged.keys().any(|name| name.starts_with(&subchart.prefix));
        subcharts.iter().filter(is_packaged).try_for_each(|subchart| self.add(subchart))
    }
}

impl Part {
    /// Returns the charts that are folders in `charts/`, and the `file://` dependencies.
    fn subcharts(&self, sources: &[PathBuf], declared: &[Dependency]) -> Result<Vec<Self>> {
        let mut found = BTreeMap::new();
        for dependency in declared {
            if let Some(folder) = dependency.local_folder(&self.folder)? {
                found.insert(dependency.name.clone(), (folder, Some(self.folder.clone()), true));
            }
        }
        let charts = self.folder.join("charts");
        for file in sources.iter().filter(|file| file.ends_with(CHART_FILE)) {
            if let Some(folder) = file.parent().filter(|folder| folder.parent() == Some(&charts)) {
                // Helm stores a subchart under the name in its Chart.yaml, whatever its folder is called.
                let name = Document::read(file)?.root().get("name").text().to_owned();
                found.insert(name, (folder.to_owned(), self.archived_in.clone(), false));
            }
        }
        let part = |(name, (folder, archived_in, is_named))| Self {
            folder,
            prefix: format!("{}charts/{name}/", self.prefix),
            archived_in,
            is_named,
        };
        Ok(found.into_iter().map(part).collect())
    }

    /// Fails if a file came from an archive, and the chart's folder no longer has it with that content.
    fn require_current(&self, name: &str, is_present: bool, packaged: &[u8]) -> Result<()> {
        let Some(parent) = self.archived_in.as_ref().filter(|_| !REWRITTEN.contains(&name)) else { return Ok(()) };
        let source = self.folder.join(name);
        // Helm drops a byte order mark when it packs a file.
        let is_same = |bytes: Vec<u8>| bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes) == packaged;
        if is_present && is_same(files::read_bytes(&source)?) {
            return Ok(());
        }
        let [parent, source] = [parent, &source].map(|path| files::normalized(path).display().to_string());
        let problem = Problem::input(format!("a dependency of {parent} is out of date: {source} has changed"));
        bail!(problem.help(format!("run `helm dependency update {parent}`")))
    }
}

/// Whether installing the chart may read the file. `reads_files` says whether a template uses `.Files`.
fn may_be_read(name: &str, reads_files: bool) -> bool {
    match name.split('/').next() {
        _ if files::is_hidden(name) => false,
        Some("templates" | "crds" | "charts" | CHART_FILE | "values.yaml" | "values.schema.json") => true,
        Some(LOCK_FILE) => false,
        _ => reads_files,
    }
}
