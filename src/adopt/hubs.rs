//! The hubs that a new project starts with.

use std::path::Path;

use serde_json::{Value, json};

use super::Request;
use crate::files;
use crate::hub::{CI_FILE, PROJECT_ID};
use crate::names::is_project_id;
use crate::yaml::Document;

/// The certified hub for a package or bundle of that hub, and else the two community hubs.
pub(super) fn first_hubs(request: &Request) -> Value {
    match request.sources.iter().find_map(|source| project_id(&files::normalized(source))) {
        Some(id) => json!({"certified": {"projectId": id}}),
        None => json!({"operatorhub": {}, "openshift": {}}),
    }
}

fn project_id(source: &Path) -> Option<String> {
    let path = source.ancestors().take(2).map(|folder| folder.join(CI_FILE)).find(|path| path.is_file())?;
    let ci = Document::parse(&path, files::read_text(&path).ok()?).ok()?;
    Some(ci.root().get(PROJECT_ID).as_typed().to_owned()).filter(|id| is_project_id(id))
}
