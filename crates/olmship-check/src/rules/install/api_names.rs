//! Rules about the names under which a bundle's CRDs and API services are registered.

use std::collections::HashMap;

use olmship_base::yaml::Node;
use olmship_olm::built_in;
use olmship_olm::bundle::{Bundle, Crd, Csv, Gvk};

use crate::Findings;
use crate::kubernetes::api::{self, Validation};
use crate::kubernetes::crd_names::{Name, names};
use crate::rule::rules;

rules! {
    family: Install;

    /// Two CRDs of one API group have the same plural, singular or short name, or the same kind or list kind. The API
    /// server does not accept the names of the second, so OLM waits for it for ever.
    pub CRD_NAME_CONFLICT: Error "install/crd-name-conflict", "use each name for only one CRD of the group";
    /// An entry of the CSV has the group, version and kind of a CRD in the bundle, but another name. OLM looks the CRD
    /// up by that name, so the CSV stays Pending.
    pub CRD_MISNAMED_IN_CSV: Error "install/crd-misnamed-in-csv", "use the CRD's `metadata.name`";
    /// OLM cannot register an API service that the CSV owns. Its group or version is malformed, or a CRD or Kubernetes
    /// itself already serves them.
    pub INVALID_API_SERVICE: Error "install/invalid-api-service", "give the API service a group of its own";
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    check_crd_names(bundle, report);
    for entry in csv.owned_crds().chain(csv.required_crds()) {
        let name = entry.get("name");
        if bundle.crd(name.text()).is_none()
            && let Some(crd) = bundle.crds().find(|crd| crd.defines(Csv::gvk_of_crd(entry)))
        {
            report
                .add(&CRD_MISNAMED_IN_CSV, name, format!("OLM waits for a CRD named {name}, and there is none"))
                .help(format!("write `{}`", crd.name()));
        }
    }
    for service in csv.spec().at("apiservicedefinitions.owned").items() {
        check_api_service(bundle, service, report);
    }
}

fn check_crd_names(bundle: &Bundle, report: &mut Findings) {
    if bundle.crds().nth(1).is_none() {
        return;
    }
    let mut taken: HashMap<_, (Crd, Node)> = HashMap::new();
    for crd in bundle.crds() {
        let mut conflict = None;
        for Name { text, slot, node } in names(crd) {
            let (first, place) = *taken.entry((crd.group(), slot.is_kind(), text.clone())).or_insert((crd, node));
            if !first.0.is(crd.0) && !is_duplicate(first, crd) {
                conflict.get_or_insert((text, node, first, place));
            }
        }
        if let Some((text, node, first, place)) = conflict {
            let message = format!("`{}` and `{}` both have the name `{text}`", first.name(), crd.name());
            report.add(&CRD_NAME_CONFLICT, node, message).related(place.location(), "the other CRD");
        }
    }
}

/// Whether the two are the same CRD, or define the same API. Other rules report both cases.
fn is_duplicate(first: Crd, second: Crd) -> bool {
    let shares_version = || first.versions().any(|version| second.version(version.name.text()).is_some());
    first.name() == second.name() || (first.kind() == second.kind() && shares_version())
}

/// Whether the CRD makes the API server register the group and version of this API service.
pub fn serves(crd: Crd, service: Node) -> bool {
    let gvk = Gvk::of_entry(service);
    crd.group() == gvk.group && crd.version(gvk.version).is_some_and(|version| version.served)
}

fn check_api_service(bundle: &Bundle, service: Node, report: &mut Findings) {
    let gvk = Gvk::of_entry(service);
    let name = format!("the API service `{}.{}`", gvk.version, gvk.group);
    let mut validation = Validation::default();
    api::validate_api_service(service, &mut validation);
    report.refused(&INVALID_API_SERVICE, &name, validation);
    if let Some(crd) = bundle.crds().find(|crd| serves(*crd, service)) {
        let message = format!("OLM cannot own {name}, because the CRD `{}` has that group and version", crd.name());
        report.add(&INVALID_API_SERVICE, service.get("group"), message);
    } else if gvk.version == "v1" && !gvk.group.is_empty() && built_in::resources().any(|(it, _)| it == gvk.group) {
        let message = format!("OLM cannot own {name}, which is part of Kubernetes");
        report.add(&INVALID_API_SERVICE, service.get("group"), message);
    }
}
