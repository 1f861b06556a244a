//! Reads the package manifest format that preceded bundles: a `*.package.yaml`, and a flat folder for each version.

use std::path::Path;

use anyhow::{Context, Result};
use olmship_base::yaml::Document;
use olmship_base::{files, yaml};
use olmship_olm::bundle::{ANNOTATIONS_FILE, Bundle, BundleFile, CSV_KIND, Csv, Object, key};
use serde_json::json;

use super::yaml_files;

/// Returns the newest version as a bundle, or None if `source` is not in this format.
pub(super) fn read(source: &Path) -> Result<Option<Bundle>> {
    let Some(package) = find_package_file(source)? else { return Ok(None) };
    let documents: Vec<_> = yaml_files(source)?.into_iter().filter(|document| !is_package(document)).collect();
    // A CSV that cannot be parsed is an error, because it may be the newest one.
    for name in
        files::list(source)?.iter().filter(|name| files::is_data_file(name) && name.contains("clusterserviceversion"))
    {
        Document::read(&source.join(name))?;
    }
    let csvs = documents.iter().filter(|document| Object(document.root()).kind() == CSV_KIND);
    let Some(csv) = csvs.max_by_key(|document| Csv(document.root()).version()) else { return Ok(None) };
    let folder = csv.path().parent().unwrap_or(source);
    let channels = package.root().get("channels").items();
    let leading: Vec<_> = channels
        .filter(|channel| channel.get("currentCSV").text() == Csv(csv.root()).name())
        .map(|channel| channel.get("name").as_typed())
        .collect();
    let default =
        package.root().get("defaultChannel").or(package.root().get("channels").item(0).get("name")).as_typed();
    let annotations = json!({
        key::PACKAGE: package.root().get("packageName").as_typed(),
        key::CHANNELS: if leading.is_empty() { default.to_owned() } else { leading.join(",") },
        key::DEFAULT_CHANNEL: default,
    });
    let metadata = BundleFile {
        name: ANNOTATIONS_FILE.to_owned(),
        content: Document::parse(package.path(), yaml::emit(&json!({"annotations": annotations}))),
    };
    let is_older_csv =
        |document: &Document| Object(document.root()).kind() == CSV_KIND && document.path() != csv.path();
    let names = files::list(folder)?.into_iter().filter(|name| files::is_data_file(name) && !name.contains('/'));
    let manifests = names
        .map(|name| BundleFile { content: Document::read(&folder.join(&name)), name: format!("manifests/{name}") });
    let manifests = manifests
        .filter(|file| !file.content.as_ref().is_ok_and(|document| is_package(document) || is_older_csv(document)));
    Ok(Some(Bundle::new(folder.to_owned(), manifests.chain([metadata]).collect())))
}

fn is_package(document: &Document) -> bool {
    document.root().get("packageName").exists()
}

/// Finds the package file. `source` may be the package's folder, its parent, or the folder of one version.
fn find_package_file(source: &Path) -> Result<Option<Document>> {
    let folders = [vec![source.to_owned()], files::list_subfolders(source)?, vec![source.join("..")]].concat();
    folders.iter().find_map(|folder| package_file_in(folder).transpose()).transpose()
}

fn package_file_in(folder: &Path) -> Result<Option<Document>> {
    let unreadable = || format!("cannot read {}", folder.display());
    for entry in folder.read_dir().with_context(unreadable)? {
        let name = entry.with_context(unreadable)?.file_name().to_string_lossy().into_owned();
        if !files::is_data_file(&name) || files::is_hidden(&name) {
            continue;
        }
        match Document::read(&folder.join(&name)) {
            Ok(document) if is_package(&document) => return Ok(Some(document)),
            Err(problem) if is_named_like_a_package_file(&name) => return Err(problem.into()),
            // Other files, such as a chart's templates, need not be YAML.
            Ok(_) | Err(_) => {}
        }
    }
    Ok(None)
}

fn is_named_like_a_package_file(name: &str) -> bool {
    name.rsplit('.').nth(1) == Some("package") && !name.ends_with(".json")
}
