//! The rule about the time during an upgrade in which a CRD has no conversion webhook.

use olmship_olm::bundle::{Crd, Csv};

use crate::Findings;
use crate::kubernetes::schema::{self, ChangeKind};
use crate::rule::rules;

rules! {
    family: Upgrade;

    /// The CSV has a conversion webhook for a CRD whose versions have different fields, but the CRD has no
    /// `spec.conversion`. An upgrade replaces the CRD first, and OLM restores the webhook later. A resource that is
    /// written in between is not converted, and loses the fields that the storage version lacks. This is a note because
    /// the alternative has a cost too: with the field, requests that need conversion fail until the webhook answers.
    CONVERSION_GAP: Note "upgrade/conversion-gap", "add `spec.conversion` to the CRD, with the Service that OLM creates (DEPLOYMENT-service) in the namespace that the CSV suggests";
}

pub fn check(csv: Csv, old: Crd, new: Crd, report: &mut Findings) {
    let is_converted = csv.webhooks().any(|webhook| webhook.get("conversionCRDs").texts().any(|it| it == new.name()));
    if !is_converted || new.conversion_client().is_set() {
        return;
    }
    let Some(stored) = new.versions().find(|version| version.storage) else { return };
    // The old operator still runs during the gap, and uses a version that its own CRD served.
    let in_use = old.versions().filter(|version| version.served && version.name.text() != stored.name.text());
    for version in in_use.filter_map(|version| new.version(version.name.text())) {
        let changes = schema::changes(version.schema, stored.schema, [new.prunes(); 2]);
        if let Some(lost) = changes.iter().find(|change| change.kind == ChangeKind::FieldRemoved) {
            let message = format!(
                "`{}` has no `spec.conversion`, so a {} resource that is written before OLM restores the webhook loses `{}`",
                new.name(),
                version.name,
                lost.field
            );
            report.add(&CONVERSION_GAP, stored.name, message).cause("conversion");
            return;
        }
    }
}
