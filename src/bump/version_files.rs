//! The files of `bump.files`. Only the version's own bytes change in them.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use indexmap::IndexMap;
use regex::{Captures, Regex};

use super::plan::Edit;
use crate::config::{Project, VersionFile};
use crate::diagnostic::{Location, Problem};
use crate::reference::Reference;
use crate::version::{self, Version};
use crate::yaml::{self, Document, Node};
use crate::{files, progress};

const ANY_VERSION: &str = r"\d+\.\d+\.\d+";
const ANY_PRERELEASE: &str = r"(?:-[0-9A-Za-z.-]*[0-9A-Za-z])?";

struct Change<'a> {
    project: &'a Project,
    from: String,
    to: String,
}

/// Each file with the entries that name it.
pub(super) fn named(project: &Project) -> Result<IndexMap<PathBuf, Vec<&VersionFile>>, Problem> {
    let mut entries: IndexMap<_, Vec<_>> = IndexMap::new();
    for (entry, node) in project.config.bump.files.iter().zip(project.setting().at("bump.files").items()) {
        let paths = if entry.is_glob() { matching(project, &entry.path) } else { Ok(vec![project.path(&entry.path)]) };
        for path in paths.map_err(|problem| problem.at(node.get("path").location()))? {
            project.require_own(&path).map_err(|problem| problem.at(node.get("path").location()))?;
            entries.entry(path).or_default().push(entry);
        }
    }
    Ok(entries)
}

pub(super) fn edits(project: &Project, from: &Version, to: &Version) -> Result<Vec<Edit>, Problem> {
    let change = Change { project, from: from.to_string(), to: to.to_string() };
    // A file may have been bumped by hand, or by a run of the first release that was cut short.
    let done = Change { project, from: to.to_string(), to: to.to_string() };
    let apply = |path: &Path, text: String, entry: &VersionFile| match change.apply(entry, path, &text)? {
        Some(changed) => Ok(changed),
        None if entry.is_glob() || done.apply(entry, path, &text)?.is_some() => Ok(text),
        None => Err(Problem::input(format!("{} does not hold the version where `bump.files` says", path.display()))
            .at(Location::file(path))
            .help("name the place with `fields`, `variable` or `pattern`")),
    };
    let mut edits = Vec::new();
    for (path, entries) in named(project)? {
        let bumped = |text: &str| entries.iter().try_fold(text.to_owned(), |text, entry| apply(&path, text, entry));
        edits.extend(Edit::of(&path, bumped)?);
    }
    for edit in edits.iter().filter(|edit| !edit.old.contains(&change.from)) {
        progress::warn(format_args!("{} held another version than {from}, and gets {to} too", edit.path.display()));
    }
    Ok(edits)
}

fn matching(project: &Project, pattern: &str) -> Result<Vec<PathBuf>, Problem> {
    let fixed = pattern[..pattern.find(['*', '?']).unwrap_or_default()].rfind('/').map_or(0, |slash| slash + 1);
    let glob = GlobBuilder::new(&pattern[fixed..])
        .literal_separator(true)
        .build()
        .map_err(|error| Problem::input(error.to_string()))?
        .compile_matcher();
    let found: Vec<_> = files::list(&project.root().join(&pattern[..fixed]))?
        .into_iter()
        .filter(|name| glob.is_match(name))
        .map(|name| project.path(&pattern[..fixed]).join(name))
        .collect();
    if found.is_empty() { Err(Problem::input(format!("no file matches `{pattern}`"))) } else { Ok(found) }
}

impl Change<'_> {
    /// None when the file has no such place.
    fn apply(&self, entry: &VersionFile, path: &Path, text: &str) -> Result<Option<String>, Problem> {
        let assignment =
            |name: &str| format!(r#"(?m)^\s*(?:export\s+|override\s+)?{}\s*[:?]*=\s*["']?v?"#, regex::escape(name));
        if let Some(pattern) = &entry.pattern {
            let (before, after) = pattern
                .split_once("{{ version }}")
                .ok_or_else(|| Problem::input(format!("the pattern `{pattern}` lacks `{{{{ version }}}}`")))?;
            let literal = |text: &str| regex::escape(text).replace('\n', r"\r?\n");
            return self.between(text, &literal(before), &literal(after), 0);
        }
        if let Some(name) = &entry.variable {
            return self.between(text, &assignment(name), "", 0);
        }
        let fields = |names: &[&str], root: Node| {
            names.iter().filter_map(|name| yaml::Path::parse(name)).filter(|path| root.follow(path).exists()).collect()
        };
        let named: Vec<&str> = entry.fields.iter().map(String::as_str).collect();
        // A glob may well match files of other software, such as a subchart.
        let catches_up = !entry.is_glob();
        match files::folder_name(path).as_str() {
            _ if !named.is_empty() => self.in_fields(path, text, catches_up, |root| fields(&named, root)),
            "Chart.yaml" => self.in_fields(path, text, catches_up, |root| fields(&["version", "appVersion"], root)),
            "package.json" => self.in_fields(path, text, catches_up, |root| fields(&["version"], root)),
            "values.yaml" | "values.yml" => self.in_fields(path, text, false, |root| {
                root.descendants()
                    .filter(|node| matches!(node.key().text(), "tag" | "image") && !node.is_map())
                    .filter(|node| !self.is_other_image(root, *node))
                    .map(Node::path)
                    .collect()
            }),
            "kustomization.yaml" | "kustomization.yml" => {
                self.in_fields(path, text, catches_up, |root| self.kustomize_tags(root))
            }
            "Cargo.toml" => self.between(
                text,
                r#"(?m)^\[(?:workspace\.)?package\].*\n(?:[^\[\n].*\n|\n)*?\s*version\s*=\s*["']"#,
                "",
                1,
            ),
            "Makefile" | "GNUmakefile" => self.between(text, &assignment("VERSION"), "", 0),
            _ if text.trim().trim_start_matches('v') == self.from => {
                Ok(version::replace_in(text, &self.from, &self.to))
            }
            _ => Ok(None),
        }
    }

    /// Replaces whatever version stands between two regular expressions, `limit` times or (for 0) everywhere.
    fn between(&self, text: &str, before: &str, after: &str, limit: usize) -> Result<Option<String>, Problem> {
        let pattern = Regex::new(&format!("({before}){ANY_VERSION}{ANY_PRERELEASE}({after})"))
            .map_err(|error| Problem::input(error.to_string()))?;
        Ok(pattern.is_match(text).then(|| {
            pattern
                .replacen(text, limit, |found: &Captures| format!("{}{}{}", &found[1], self.to, &found[2]))
                .into_owned()
        }))
    }

    /// Changes the fields that hold the old version. If none does and the file `catches_up`, the first is set outright.
    fn in_fields(
        &self,
        path: &Path,
        text: &str,
        catches_up: bool,
        fields: impl Fn(Node) -> Vec<yaml::Path>,
    ) -> Result<Option<String>, Problem> {
        let mut document = Document::parse(path, text.to_owned())?;
        let follows = |node: Node| version::replace_in(node.as_typed(), &self.from, &self.to);
        let is_in_step =
            document.roots().any(|root| fields(root).iter().any(|field| follows(root.follow(field)).is_some()));
        let outright = |node: Node| {
            version::parse_tolerant(node.as_typed())
                .map(|_| format!("{}{}", if node.text().starts_with('v') { "v" } else { "" }, self.to))
        };
        let mut is_found = false;
        for number in 0..document.roots().count() {
            let Some(root) = document.roots().nth(number) else { break };
            let mut wanted = root.to_json();
            for field in fields(root) {
                let new = if is_in_step {
                    follows(root.follow(&field))
                } else if catches_up && !is_found {
                    outright(root.follow(&field))
                } else {
                    None
                };
                if let Some((new, value)) = new.zip(field.entry(&mut wanted)) {
                    *value = new.into();
                    is_found = true;
                }
            }
            document = Document::parse(path, yaml::rewrite(root, &wanted)?)?;
        }
        Ok(is_found.then(|| document.text().to_owned()))
    }

    /// Whether a chart's `tag` or `image` belongs to an image that is not the operator's.
    fn is_other_image(&self, root: Node, field: Node) -> bool {
        let holder = root.follow(&field.path().parent());
        let named = if field.key().text() == "image" {
            field
        } else {
            holder.get("repository").or(holder.get("image")).or(holder.get("name"))
        };
        let short_name = |text: &str| Some(text.parse::<Reference>().ok()?.short_name().to_owned());
        let operator = self.project.config.images.operator.name.as_deref().and_then(short_name);
        operator.zip(short_name(named.text())).is_some_and(|(operator, named)| operator != named)
    }

    /// The tags of the operator's own image; another image may happen to have the same number.
    fn kustomize_tags(&self, root: Node) -> Vec<yaml::Path> {
        let operator = &self.project.config.images.operator;
        let is_operator = |image: &Node| {
            operator
                .name
                .iter()
                .chain(&operator.placeholder)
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
