//! Checks that a file-based catalog carries the operator's icon.

use olmship_base::yaml::Node;
use olmship_olm::catalog::{Mapping, fbc};
use olmship_olm::profile::GraphMode;

use crate::rule::rules;
use crate::{Findings, History};

rules! {
    family: Graph;

    /// The CSV has an icon, but the `olm.package` object of a basic template or of a rendered catalog has none.
    /// OpenShift's web console takes the icon from that object, so it lists the operator without one. A basic template
    /// that the hub's bot creates for a first release has no icon either.
    CATALOG_WITHOUT_ICON: Note "graph/catalog-without-icon", "copy `base64data` and `mediatype` from the CSV to the `icon` of the template's `olm.package`, and render the catalogs again";
}

pub fn check(history: &History, report: &mut Findings) {
    let package = history.package;
    if package.mode() != GraphMode::Catalog {
        return;
    }
    let Some((newest, csv)) = package.bundles.last().and_then(|bundle| Some((bundle, bundle.csv()?))) else { return };
    if fbc::icon(csv).is_none() {
        return;
    }
    let templates = package.mappings().filter_map(|mapping| package.template(mapping.template_name()));
    let in_templates = templates.flat_map(|template| template.root().get("entries").items());
    // The next release makes the hub render its catalogs again, so only the templates matter to it.
    let catalogs = package.catalog_versions().into_iter().filter(|_| history.next_release.is_none());
    let in_catalogs = catalogs.flat_map(|version| package.catalog_objects(version));
    let lacks_icon = |object: &Node| fbc::schema(*object) == fbc::PACKAGE && object.at("icon.base64data").is_empty();
    let is_created_by_bot = |mapping: &Mapping| {
        !mapping.is_semver()
            && package.template(mapping.template_name()).is_none()
            && mapping.release_config_items(newest).next().is_some()
    };
    if let Some(object) = in_templates.chain(in_catalogs).find(lacks_icon) {
        let message = "the CSV has an icon and the catalog's `olm.package` has none, so the console shows none";
        report.add(&CATALOG_WITHOUT_ICON, object.get("icon").or(object.get("schema")), message);
    } else if let Some(mapping) = package.mappings().find(is_created_by_bot) {
        let message = format!("the hub's bot will create {} without this icon", mapping.template_name());
        report
            .add(&CATALOG_WITHOUT_ICON, csv.spec().get("icon"), message)
            .help("once the template exists, copy `base64data` and `mediatype` to the `icon` of its `olm.package`");
    }
}
