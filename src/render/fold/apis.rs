//! The CRDs that the CSV owns, and its examples of them.

use serde_json::{Value, json};

use super::Manifest;
use crate::bundle::{Crd, Csv, Object};
use crate::yaml::Path;

/// Lists each served version of each CRD as owned, keeping what the template says about it.
pub(super) fn own(csv: &mut Manifest, crds: &[Object]) {
    if crds.is_empty() {
        return;
    }
    let described: Vec<Value> =
        Csv(csv.object().0).owned_crds().map(|entry| entry.to_json()).filter(Value::is_object).collect();
    let mut owned: Vec<Value> =
        described.iter().filter(|entry| crds.iter().all(|crd| entry["name"] != crd.name())).cloned().collect();
    let mut crds: Vec<Crd> = crds.iter().map(|crd| Crd(crd.0)).collect();
    crds.sort_by_key(|crd| crd.name());
    for (crd, version) in
        crds.iter().flat_map(|crd| crd.versions().filter(|version| version.served).map(move |version| (crd, version)))
    {
        let of_crd = described.iter().filter(|entry| entry["name"] == crd.name());
        let mut entry = of_crd
            .min_by_key(|entry| entry["version"] != version.name.text())
            .cloned()
            .unwrap_or_else(|| json!({"name": crd.name()}));
        entry["version"] = version.name.text().into();
        entry["kind"] = crd.kind().into();
        owned.push(entry);
    }
    csv.set(&Path::of(&["spec", "customresourcedefinitions"]), "owned", owned.into());
}

/// Whether the bundle brings the CRD of an object.
pub(super) fn is_provided(csv: &Object, crds: &[Object], object: Object) -> bool {
    let gvk = object.gvk();
    crds.iter().any(|crd| Crd(crd.0).defines(gvk)) || Csv(csv.0).apis("owned").any(|(owned, _)| owned == gvk)
}

/// Makes the samples the CSV's `alm-examples`.
pub(super) fn add_samples(csv: &mut Manifest, samples: Vec<Object>) {
    if samples.is_empty() {
        return;
    }
    let annotations = Path::of(&["metadata", "annotations"]);
    let mut examples = Vec::new();
    for (index, sample) in samples.into_iter().enumerate() {
        let mut example = sample.0.to_json();
        example.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.shift_remove("namespace"));
        examples.push(example);
        csv.origin.graft(annotations.clone().key("alm-examples").index(index), sample.0);
    }
    csv.set(&annotations, "alm-examples", format!("{:#}", Value::Array(examples)).into());
}
