//! Rules about the files in a bundle's `manifests/` folder.

use olmship_base::diagnostic::Location;
use olmship_olm::bundle::{Bundle, CSV_KIND};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Bundle;

    /// A file is not YAML that Kubernetes can parse, or is not a Kubernetes object. operator-sdk often reports this as
    /// a missing CSV.
    pub UNREADABLE_FILE: Error "bundle/unreadable-file", "make each file in manifests/ one Kubernetes object with `apiVersion` and `kind`";
    /// `manifests/` contains a subfolder or a hidden file, which the bundle loader rejects.
    STRAY_FILE: Error "bundle/stray-file", "remove subfolders and hidden files from manifests/";
    /// `manifests/` contains no ClusterServiceVersion (CSV).
    MISSING_CSV: Error "bundle/missing-csv", "add the operator's ClusterServiceVersion to manifests/";
    /// `manifests/` contains more than one ClusterServiceVersion. A bundle describes exactly one version of an
    /// operator.
    MULTIPLE_CSVS: Error "bundle/multiple-csvs", "remove the CSV of the other version";
}

pub fn check(bundle: &Bundle, report: &mut Findings) {
    let mut has_broken_manifest = false;
    for file in &bundle.files {
        let Some(name) = file.name.strip_prefix("manifests/").or(file.name.strip_prefix("metadata/annotations."))
        else {
            continue;
        };
        let is_manifest = file.name.starts_with("manifests/");
        match &file.content {
            _ if name.contains('/') => {
                report.add_at(&STRAY_FILE, bundle.location(file), "this file is in a folder inside manifests/");
            }
            _ if name.starts_with('.') => {
                report.add_at(&STRAY_FILE, bundle.location(file), "this file is hidden");
            }
            Err(problem) => {
                has_broken_manifest |= is_manifest;
                let finding = report.add_at(&UNREADABLE_FILE, bundle.location(file), &problem.message);
                finding.help(problem.help.as_deref().unwrap_or("fix the file's syntax"));
            }
            Ok(document) if is_manifest && document.root().get("kind").as_str().is_none_or(str::is_empty) => {
                report.add(
                    &UNREADABLE_FILE,
                    document.root(),
                    if document.root().is_set() { "this object has no `kind`" } else { "this file holds no object" },
                );
            }
            Ok(_) => {}
        }
    }
    let mut csvs = bundle.objects().filter(|object| object.kind() == CSV_KIND);
    match csvs.next() {
        Some(first) => {
            for other in csvs {
                report
                    .add(&MULTIPLE_CSVS, other.0.at("metadata.name"), "this is a second ClusterServiceVersion")
                    .related(first.0.at("metadata.name").location(), "the first");
            }
        }
        // The CSV is most likely the manifest that could not be read, and that manifest is already reported.
        None if has_broken_manifest => {}
        None => {
            let location = Location::file(&bundle.folder.join("manifests"));
            report.add_at(&MISSING_CSV, location, "the bundle has no ClusterServiceVersion");
        }
    }
}
