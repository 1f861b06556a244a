//! A file of the bundle while it is being rendered.

use std::collections::HashSet;
use std::path::Path;

use globset::{Glob, GlobSet};
use serde_json::Value;

use crate::bundle::Object;
use crate::config::Patch;
use crate::diagnostic::Problem;
use crate::names::slug;
use crate::yaml::{self, Document, Origin};

pub(super) struct Manifest {
    /// The path inside the bundle.
    pub name: String,
    /// One document, as it came from its template or source.
    document: Document,
    pub origin: Origin,
    /// What the file should mean, once something has changed it. Most CRDs never get one.
    changed: Option<Value>,
}

impl Manifest {
    pub fn new(name: String, document: Document, origin: Origin) -> Self {
        Self { name, document, origin, changed: None }
    }

    pub fn generated(name: &str, value: &Value, origin: Origin) -> Result<Self, Problem> {
        Ok(Self::new(name.to_owned(), Document::generated(name, yaml::emit(value), origin.clone())?, origin))
    }

    /// One object of a file, as a file of its own. Its text is kept where it can be.
    pub fn of_object(object: Object) -> Result<Self, Problem> {
        let (node, gvk) = (object.0, object.gvk());
        let name = match node.at("spec.names.plural").as_str() {
            Some(plural) => format!("manifests/{}_{}.yaml", slug(node.at("spec.group").text()), slug(plural)),
            None => format!("manifests/{}_{}.yaml", slug(object.name()), slug(gvk.kind)),
        };
        let is_whole_file = node.document().roots().count() == 1 && node.path() == yaml::Path::default();
        let text = if is_whole_file { node.document().text().to_owned() } else { format!("{}\n", node.source()) };
        let verbatim = Document::generated(&name, text, Origin::copy_of(node))
            .ok()
            .filter(|copy| copy.root().same_as(node) && !node.source().starts_with('{'));
        match verbatim {
            Some(document) => Ok(Self::new(name, document, Origin::copy_of(node))),
            None => Self::generated(&name, &node.to_json(), Origin::copy_of(node)),
        }
    }

    /// The object as it was before any change.
    pub fn object(&self) -> Object<'_> {
        Object(self.document.root())
    }

    pub fn value(&mut self) -> &mut Value {
        self.changed.get_or_insert_with(|| self.document.root().to_json())
    }

    /// Sets a field, or removes it for null. A field that lies inside a plain value is left for `check` to report.
    pub fn set(&mut self, parent: &yaml::Path, key: &str, value: Value) {
        if value.is_null() && parent.clone().key(key).find(self.value()).is_none() {
            return;
        }
        match parent.entry(self.value()) {
            Some(Value::Object(map)) if value.is_null() => _ = map.shift_remove(key),
            Some(parent) if parent.is_object() || parent.is_null() => parent[key] = value,
            _ => {}
        }
    }

    /// The file as it stands now.
    pub fn current(&self) -> Result<Document, Problem> {
        match &self.changed {
            Some(wanted) => Document::generated(
                &self.name,
                yaml::rewrite_or_emit(self.document.root(), wanted),
                self.origin.clone(),
            ),
            None => Ok(self.document.clone()),
        }
    }

    pub fn finish(self, folder: &Path) -> Result<Document, Problem> {
        let current = self.current()?;
        let (path, text) = (folder.join(&self.name), yaml::tidy(&current));
        if text == current.text() {
            Ok(current.generated_at(&path, self.origin))
        } else {
            Document::generated(path, text, self.origin)
        }
    }
}

/// Gives a number to each file whose name is taken.
pub(super) fn name_apart(manifests: &mut [Manifest]) {
    let mut taken = HashSet::new();
    for manifest in manifests {
        let stem = manifest.name.trim_end_matches(".yaml").to_owned();
        for number in 2.. {
            if taken.insert(manifest.name.to_lowercase()) {
                break;
            }
            manifest.name = format!("{stem}-{number}.yaml");
        }
    }
}

pub(super) fn patch<'a>(
    manifests: impl Iterator<Item = &'a mut Manifest>,
    patch: &Patch,
    number: usize,
) -> Result<(), Problem> {
    let failure = |reason: String| Problem::input(format!("patch {} (for {}) {reason}", number + 1, patch.kind));
    let is_target =
        |object: Object| object.kind() == patch.kind && patch.name.as_ref().is_none_or(|name| name == object.name());
    let targets: Vec<_> = manifests.filter(|manifest| is_target(manifest.object())).collect();
    if targets.is_empty() {
        return Err(failure("matches no object of the bundle".to_owned())
            .help("Deployments and their roles are inside the ClusterServiceVersion"));
    }
    for target in targets {
        patch.merge.iter().for_each(|merge| json_patch::merge(target.value(), merge));
        json_patch::patch(target.value(), &patch.operations).map_err(|error| failure(format!("failed: {error}")))?;
    }
    Ok(())
}

pub(super) struct Exclusions(GlobSet);

impl Exclusions {
    pub fn new(patterns: &[String]) -> Result<Self, globset::Error> {
        GlobSet::new(patterns.iter().map(|pattern| Glob::new(pattern)).collect::<Result<Vec<_>, _>>()?).map(Self)
    }

    pub fn cover(&self, bundle_name: &str, object: Object) -> bool {
        let file_name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".tera").to_owned();
        let names = || {
            [
                bundle_name.to_owned(),
                file_name(Path::new(bundle_name)),
                file_name(&object.0.location().file),
                object.kind().to_owned(),
                format!("{}/{}", object.kind(), object.name()),
            ]
        };
        !self.0.is_empty() && names().iter().any(|name| !name.is_empty() && self.0.is_match(name))
    }
}
