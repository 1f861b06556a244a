//! Updates the version in the files of `bump.files`. Only the version number changes, and only where it is the
//! project's old version.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use globset::GlobBuilder;
use indexmap::IndexMap;
use olmship_base::diagnostic::{Location, Problem};
use olmship_base::yaml::{Document, Node};
use olmship_base::{files, yaml};
use olmship_olm::reference::Reference;
use olmship_olm::version;
use olmship_olm::version::{Part, Version};
use regex::{Captures, Regex};
use similar::{DiffOp, DiffTag, TextDiff};

use super::plan::Edit;
use super::{chart, history};
use crate::config::{Project, VersionFile};
use crate::work_tree;

/// Matches a version and any suffix after a dash, which may be a prerelease, a variant or the rest of a file name.
const VERSION_AND_SUFFIX: &str = r"\d+(?:\.\d+){2,}(?:-[0-9A-Za-z.-]*[0-9A-Za-z])?";

/// Matches a list index, such as `[0]`, in a field's path.
static POSITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\d+\]").expect("the pattern is valid"));

/// The edits, keyed by each file's real path, so that a file that is also reached through a link is edited once.
pub(super) type Edits = IndexMap<PathBuf, Edit>;

/// The location of the version within a file, as an entry of `bump.files` describes it.
enum Place<'a> {
    /// A YAML field, and its path as written in the config.
    Field(yaml::Field, &'a str),
    Variable(&'a str),
    Pattern {
        before: &'a str,
        after: &'a str,
    },
    /// The usual location for a file of this name, such as `appVersion` in Chart.yaml.
    Conventional,
}

struct Change<'a> {
    project: &'a Project,
    from: String,
    to: String,
}

/// Maps the real path of each file in `bump.files`, and of the chart's files, to the path that the user knows it by.
pub(super) fn named(project: &Project) -> Result<IndexMap<PathBuf, PathBuf>> {
    let mut paths = chart::named(project)?;
    for (entry, setting) in entries(project) {
        paths.extend(files_of(project, entry, setting)?);
    }
    Ok(paths)
}

/// Adds an edit for the chart, and for every file of `bump.files`. A file that is already in `edits` is changed
/// further, not read again.
pub(super) fn move_version(project: &Project, from: &Version, to: &Version, edits: &mut Edits) -> Result<()> {
    chart::move_version(project, from, to, edits)?;
    for (entry, setting) in entries(project) {
        let paths = files_of(project, entry, setting)?;
        for (real, path) in &paths {
            if !edits.contains_key(real) {
                edits.insert(real.clone(), Edit::read(path)?);
            }
        }
        for place in places(entry, setting)? {
            let mut move_from = |held: &Version| {
                let change = Change { project, from: held.to_string(), to: to.to_string() };
                let mut is_found = false;
                for (real, path) in &paths {
                    if let Some(text) = change.apply(&place, path, &edits[real].new)? {
                        edits[real].new = text;
                        is_found = true;
                    }
                }
                anyhow::Ok(is_found)
            };
            // The user may have bumped this file by hand already, so the new version is accepted too.
            let mut is_found = move_from(from)? || move_from(to)?;
            // If the user bumped the config by hand, the file has an earlier version. Globs are excluded from this
            // search, because they may match files of other software, such as a subchart.
            if !is_found && !entry.is_glob() {
                for earlier in history::recent_versions(project)?.iter().filter(|earlier| *earlier < to) {
                    is_found = is_found || move_from(earlier)?;
                }
            }
            if !is_found {
                bail!(place.lacks(from, entry, setting.location()));
            }
        }
    }
    if from != to {
        require_unambiguous_positions(project, from, to, edits)?;
    }
    Ok(())
}

/// Returns the text with the new version where a file of this name usually has it. None if `from` is not there.
pub(super) fn moved_by_convention(
    project: &Project,
    from: &Version,
    to: &Version,
    path: &Path,
    text: &str,
) -> Result<Option<String>, Problem> {
    Change { project, from: from.to_string(), to: to.to_string() }.by_convention(path, text)
}

/// Fails if `bump.files` selects a list item by index, as in `containers[0].image`, and another item of the list still
/// has the old version. Reordering the list makes the index select a different item, and that would go unnoticed if the
/// different item had the same version by chance.
fn require_unambiguous_positions(project: &Project, from: &Version, to: &Version, edits: &Edits) -> Result<()> {
    let from = from.to_string();
    let has_old_version = |node: &Node| {
        let text = node.as_str().unwrap_or_default().replace(&to.to_string(), "");
        version::replace_in(&text, &from, "").is_some()
    };
    for (entry, setting) in entries(project) {
        for written in entry.fields.iter().filter(|field| POSITION.is_match(field)) {
            let Some(field) = yaml::Field::parse(written) else { continue };
            for (real, path) in files_of(project, entry, setting)? {
                let document = Document::parse(&path, edits[&real].new.clone())?;
                for root in document.roots() {
                    let Some(moved) = field.find(root).pop().map(Node::path) else { continue };
                    let mut old = root.descendants().filter(has_old_version);
                    if let Some(other) = old.find(|other| other.path().keys().eq(moved.keys())) {
                        let message = format!(
                            "cannot tell whether `{written}` in `bump.files` still means the right item, since this one has {from} too"
                        );
                        bail!(other.problem(message).help(
                            "pick the item by its name, as in `containers[name=manager].image`, or name the text around the version with `pattern`"
                        ));
                    }
                }
            }
        }
    }
    Ok(())
}

/// Returns the indexes of the lines that `entry` would change. `init` uses this to try an entry before writing it.
pub fn lines_moved(project: &Project, entry: &VersionFile, text: &str) -> Result<BTreeSet<usize>, Problem> {
    let from = &project.config.version;
    let change = Change { project, from: from.to_string(), to: version::increment(from, Part::Major).to_string() };
    let mut moved = text.to_owned();
    for place in places(entry, project.setting())? {
        moved = change.apply(&place, Path::new(&entry.path), &moved)?.unwrap_or(moved);
    }
    let diff = TextDiff::from_lines(text, &moved);
    Ok(diff.ops().iter().filter(|change| change.tag() != DiffTag::Equal).flat_map(DiffOp::old_range).collect())
}

fn entries(project: &Project) -> impl Iterator<Item = (&VersionFile, Node<'_>)> {
    project.config.bump.files.iter().zip(project.setting().at("bump.files").items())
}

/// Maps the real path of each file that `entry` matches to the path that the user knows it by.
fn files_of(project: &Project, entry: &VersionFile, setting: Node) -> Result<IndexMap<PathBuf, PathBuf>> {
    let at_setting = |problem: Problem| problem.at(setting.get("path").location());
    let paths = if entry.is_glob() { matching(project, &entry.path)? } else { vec![project.path(&entry.path)] };
    if paths.is_empty() {
        bail!(at_setting(Problem::input(format!("no file matches `{}`", entry.path))));
    }
    let mut found = IndexMap::new();
    for path in paths {
        project.require_own(&path).map_err(at_setting)?;
        found.insert(dunce::canonicalize(&path)?, path);
    }
    Ok(found)
}

/// Returns the files that match a glob, except git-ignored files and rendered bundles.
fn matching(project: &Project, pattern: &str) -> Result<Vec<PathBuf>> {
    let fixed = pattern[..pattern.find(['*', '?']).unwrap_or_default()].rfind('/').map_or(0, |slash| slash + 1);
    let glob = GlobBuilder::new(&pattern[fixed..])
        .literal_separator(true)
        .build()
        .map_err(|error| Problem::input(error.to_string()))?
        .compile_matcher();
    let mut found: Vec<_> = files::list(&project.root().join(&pattern[..fixed]))?
        .into_iter()
        .filter(|name| glob.is_match(name))
        .map(|name| project.path(&pattern[..fixed]).join(name))
        .collect();
    let mut foreign = work_tree::ignored(found.clone())?;
    foreign.extend(project.bundle_folders().iter().flat_map(|(_, folder)| crate::render::rendered_parts(folder)));
    found.retain(|path| !foreign.iter().any(|foreign| path.starts_with(foreign)));
    Ok(found)
}

fn places<'a>(entry: &'a VersionFile, setting: Node) -> Result<Vec<Place<'a>>, Problem> {
    // Loading the config has checked the fields' syntax.
    let mut places: Vec<_> =
        entry.fields.iter().filter_map(|field| Some(Place::Field(yaml::Field::parse(field)?, field))).collect();
    places.extend(entry.variable.as_deref().map(Place::Variable));
    if let Some(pattern) = &entry.pattern {
        let (before, after) = pattern.split_once("{{ version }}").ok_or_else(|| {
            setting.get("pattern").problem(format!("the pattern `{pattern}` lacks `{{{{ version }}}}`"))
        })?;
        places.push(Place::Pattern { before, after });
    }
    if places.is_empty() {
        places.push(Place::Conventional);
    }
    Ok(places)
}

impl Place<'_> {
    fn lacks(&self, version: &Version, entry: &VersionFile, setting: Location) -> Problem {
        let place = match self {
            Self::Field(_, path) => format!("in `{path}`"),
            Self::Variable(name) => format!("in the variable {name}"),
            Self::Pattern { .. } => "where the pattern matches".to_owned(),
            Self::Conventional => "where such a file usually has it".to_owned(),
        };
        Problem::input(format!("{} does not hold the version {version} {place}", entry.path)).at(setting).help(format!(
            "if that place is to follow the version, set it to {version}; if not, name the right place with `fields`, \
             `variable` or `pattern`, or take it out of `bump.files`"
        ))
    }
}

impl Change<'_> {
    /// Returns the file's text with the new version. None if `place` does not contain the old version.
    fn apply(&self, place: &Place, path: &Path, text: &str) -> Result<Option<String>, Problem> {
        let literal = |text: &str| regex::escape(text).replace('\n', r"\r?\n");
        match place {
            Place::Field(field, _) => {
                self.in_fields(path, text, |root| field.find(root).into_iter().map(Node::path).collect())
            }
            Place::Variable(name) => self.in_variable(path, text, name),
            Place::Pattern { before, after } => {
                // If the pattern occurs at the start of a word, match it only there, so that `Version = ` does not also
                // match `RedisVersion = `. Otherwise match it anywhere, because it may be meant for `AppVersion = `.
                let starts_with_word = before.starts_with(|c: char| c.is_alphanumeric() || c == '_');
                let at_word_start = format!(r"\b{}", literal(before));
                if starts_with_word && text.match_indices(before).any(|(start, _)| is_word_start(text, start)) {
                    return self.between(path, text, &at_word_start, &literal(after));
                }
                self.between(path, text, &literal(before), &literal(after))
            }
            Place::Conventional => self.by_convention(path, text),
        }
    }

    fn by_convention(&self, path: &Path, text: &str) -> Result<Option<String>, Problem> {
        let key = |name| yaml::Path::of(&[name]);
        match files::folder_name(path).as_str() {
            "Chart.yaml" => self.in_fields(path, text, |_| vec![key("version"), key("appVersion")]),
            "package.json" => self.in_fields(path, text, |_| vec![key("version")]),
            "values.yaml" | "values.yml" => self.in_fields(path, text, |root| {
                root.descendants()
                    .filter(|node| matches!(node.key().text(), "tag" | "image") && !node.is_map())
                    .filter(|node| !self.is_other_image(root, *node))
                    .map(Node::path)
                    .collect()
            }),
            "kustomization.yaml" | "kustomization.yml" => self.in_fields(path, text, |root| self.kustomize_tags(root)),
            "Cargo.toml" => self.between(
                path,
                text,
                r#"(?m)^\[(?:workspace\.)?package\].*\n(?:[^\[\n].*\n|\n)*?\s*version\s*=\s*["']"#,
                "",
            ),
            "Makefile" | "GNUmakefile" => self.in_variable(path, text, "VERSION"),
            _ if text.trim().trim_start_matches('v') == self.from => Ok(self.moved(text)),
            _ => Ok(None),
        }
    }

    /// Returns the error for an image tag that is next to a digest, unless the version stays the same. Nodes pull by
    /// the digest, so a new tag would still run the old image.
    fn refuse_pinned(&self, location: Location) -> Result<(), Problem> {
        if self.from == self.to {
            return Ok(());
        }
        let problem =
            Problem::input(format!("this image is pinned to the digest of {}, which a bump cannot update", self.from));
        Err(problem.at(location).help(format!(
            "remove the digest and set `images.pin: true`, or first write the tag and the digest of {} here",
            self.to
        )))
    }

    fn moved(&self, text: &str) -> Option<String> {
        version::replace_in(text, &self.from, &self.to)
    }

    fn in_variable(&self, path: &Path, text: &str, name: &str) -> Result<Option<String>, Problem> {
        let assignment =
            format!(r#"(?m)^\s*(?:(?:export|override|ARG|ENV)\s+)?{}\s*[:?]*=\s*["']?v?"#, regex::escape(name));
        self.between(path, text, &assignment, "")
    }

    /// Replaces the old version wherever it appears between the regular expressions `before` and `after`.
    fn between(&self, path: &Path, text: &str, before: &str, after: &str) -> Result<Option<String>, Problem> {
        let pattern = Regex::new(&format!("({before})({VERSION_AND_SUFFIX})({after})"))
            .map_err(|error| Problem::input(error.to_string()))?;
        for version in pattern.captures_iter(text).filter_map(|found| found.get(2)) {
            if version.as_str().starts_with(&self.from) && text[version.end()..].starts_with("@sha256:") {
                self.refuse_pinned(Location::new(path, text, version.range()))?;
            }
        }
        let mut is_found = false;
        let text = pattern.replace_all(text, |found: &Captures| {
            let moved = self.moved(&found[2]).filter(|_| found[2].starts_with(&self.from));
            is_found |= moved.is_some();
            format!("{}{}{}", &found[1], moved.as_deref().unwrap_or(&found[2]), &found[3])
        });
        Ok(is_found.then(|| text.into_owned()))
    }

    /// Replaces the old version in the given fields of each YAML document in the file.
    fn in_fields(
        &self,
        path: &Path,
        text: &str,
        fields: impl Fn(Node) -> Vec<yaml::Path>,
    ) -> Result<Option<String>, Problem> {
        let mut document = Document::parse(path, text.to_owned())?;
        let mut is_found = false;
        for number in 0..document.roots().count() {
            let Some(root) = document.roots().nth(number) else { break };
            let with_value = |field: yaml::Path| Some((self.moved(root.follow(&field).as_typed())?, field));
            let moved: Vec<_> = fields(root).into_iter().filter_map(with_value).collect();
            if moved.is_empty() {
                continue;
            }
            let mut wanted = root.to_json();
            for (text, field) in moved {
                let is_tag = matches!(field.keys().last(), Some("tag" | "newTag"));
                let has_digest =
                    root.follow(&field.parent()).each_set(&["digest", "sha"]).any(|digest| !digest.text().is_empty());
                if text.contains(&format!("{}@sha256:", self.to))
                    || (text.contains("@sha256:") && !text.contains(' '))
                    || (is_tag && has_digest)
                {
                    self.refuse_pinned(root.follow(&field).location())?;
                }
                if let Some(value) = field.entry(&mut wanted) {
                    *value = text.into();
                }
            }
            document = Document::parse(path, yaml::rewrite(root, &wanted)?)?;
            is_found = true;
        }
        Ok(is_found.then(|| document.text().to_owned()))
    }

    /// Whether a `tag` or `image` field in a chart's values belongs to an image that is not one of the project's own.
    fn is_other_image(&self, root: Node, field: Node) -> bool {
        let holder = root.follow(&field.path().parent());
        let named = if field.key().text() == "image" {
            field
        } else {
            holder.get("repository").or(holder.get("image")).or(holder.get("name"))
        };
        let short_name = |text: &str| Some(text.parse::<Reference>().ok()?.short_name().to_owned());
        let images = self.project.config.own_images();
        let own: Vec<_> = images.iter().filter_map(|own| short_name(own.settings.name.as_deref()?)).collect();
        !own.is_empty() && short_name(named.text()).is_some_and(|named| !own.contains(&named))
    }

    /// Returns the `newTag` fields of the project's own images in a kustomization. Other images are left alone, because
    /// they may have the same version by chance.
    fn kustomize_tags(&self, root: Node) -> Vec<yaml::Path> {
        let own = &self.project.config.images;
        let is_operator = |image: &Node| {
            own.own
                .values()
                .chain([&own.operator])
                .flat_map(|own| own.name.iter().chain(&own.placeholder))
                .any(|name| [image.get("name").text(), image.get("newName").text()].contains(&name.as_str()))
        };
        let images = root.get("images").items();
        let only = images
            .clone()
            .filter(|image| images.clone().count() == 1 && image.get("newTag").as_typed().contains(&self.from));
        images
            .clone()
            .filter(is_operator)
            .chain(only)
            .map(|image| image.get("newTag"))
            .filter(|tag| tag.exists())
            .map(Node::path)
            .collect()
    }
}

fn is_word_start(text: &str, offset: usize) -> bool {
    !text[..offset].ends_with(|c: char| c.is_alphanumeric() || c == '_')
}
