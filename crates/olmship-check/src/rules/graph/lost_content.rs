//! Manual edits to a rendered catalog that rendering its template again would overwrite.

use indexmap::IndexMap;
use olmship_olm::catalog::catalog_only::{CatalogOnly, InTemplate};
use olmship_olm::catalog::{ParsedTemplate, Template, catalog_only};
use olmship_olm::graph::openshift_span;
use olmship_olm::version::OpenShift;

use crate::rule::rules;
use crate::{Findings, History};

rules! {
    family: Graph;

    /// A rendered catalog has content that is not in its template: a deprecation notice, an icon, a description, a
    /// property, an object of another schema, an entry or an edge. That content would be lost when a catalog command,
    /// or the hub's bot after the next release, renders the template again.
    pub CATALOG_CONTENT_LOST: Error "graph/catalog-content-lost", "add the content to a basic template, or accept the loss with `--waive graph/catalog-content-lost`";
}

/// Reports the manual edits to the catalogs of a template that gets the next release. The hub's bot overwrites them when it adds the next release,
/// because it renders the template again.
pub fn check_lost_by_release(
    history: &History,
    template: &Template,
    parsed_template: &ParsedTemplate,
    report: &mut Findings,
) {
    let package = history.package;
    let mut lost: IndexMap<String, (CatalogOnly, Vec<OpenShift>)> = IndexMap::new();
    for version in &template.catalogs {
        let all = catalog_only::find(package, *version, template.kind, parsed_template);
        for found in
            all.into_iter().filter(|found| found.side_file.is_none() && found.in_template == InTemplate::Absent)
        {
            lost.entry(found.describe()).or_insert((found, Vec::new())).1.push(*version);
        }
    }
    for (what, (found, versions)) in lost {
        let span = openshift_span(&versions);
        let message =
            format!("with this release the catalog of {span} would lose {what}, which its template does not give");
        report.add_at(&CATALOG_CONTENT_LOST, found.node.location(), message).help(
            "in a pull request to the hub, move the content into a basic template, or into a separate file next to catalog.yaml",
        );
    }
}
