//! The CRDs that the CSV owns, and its examples of them.

use serde_json::{Value, json};

use super::{CsvSource, Manifest};
use crate::bundle::{Crd, Csv, Object};
use crate::yaml::Path;

/// Lists each served version of each CRD as owned, keeping what the template says about it.
/// A base CSV is generated, and may still describe what is gone: that is dropped, as operator-sdk does.
pub(super) fn own(csv: &mut Manifest, crds: &[Object], files: &[Manifest], source: CsvSource) {
    if crds.is_empty() {
        return;
    }
    let described: Vec<Value> =
        Csv(csv.object().0).owned_crds().map(|entry| entry.to_json()).filter(Value::is_object).collect();
    let mut owned: Vec<Value> =
        described.iter().filter(|entry| crds.iter().all(|crd| entry["name"] != crd.name())).cloned().collect();
    if source == CsvSource::Base {
        owned.retain(|entry| files.iter().any(|file| entry["name"] == file.object().name()));
    }
    let mut crds: Vec<Crd> = crds.iter().map(|crd| Crd(crd.0)).collect();
    crds.sort_by_key(|crd| crd.name());
    for (crd, version) in
        crds.iter().flat_map(|crd| crd.versions().filter(|version| version.served).map(move |version| (crd, version)))
    {
        let may_describe = |entry: &&Value| source == CsvSource::Template || entry["version"] == version.name.text();
        let of_crd = described.iter().filter(|entry| entry["name"] == crd.name()).filter(may_describe);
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

/// Makes the samples the CSV's `alm-examples`. With a base CSV they keep their namespace, as with operator-sdk.
pub(super) fn add_samples(csv: &mut Manifest, samples: Vec<Object>, source: CsvSource) {
    if samples.is_empty() {
        return;
    }
    let annotations = Path::of(&["metadata", "annotations"]);
    let mut examples = Vec::new();
    for (index, sample) in samples.into_iter().enumerate() {
        let mut example = sample.0.to_json();
        if source == CsvSource::Template {
            Path::of(&["metadata", "namespace"]).remove(&mut example);
        }
        examples.push(example);
        csv.origin.graft(annotations.clone().key("alm-examples").index(index), sample.0);
    }
    csv.set(&annotations, "alm-examples", format!("{:#}", Value::Array(examples)).into());
}
