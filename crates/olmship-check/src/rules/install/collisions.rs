//! Rules about two objects of one kind and name: both in the bundle, or one there and one created by OLM.

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, CRD_KIND, CSV_KIND, Csv, Deployment, Object};
use olmship_olm::settings::Olm;

use crate::kubernetes::api::{self, Validation};
use crate::rule::rules;
use crate::{Findings, applied};

rules! {
    family: Install;

    /// Two manifests have the same kind and name, so only one of them takes effect.
    pub DUPLICATE_OBJECT: Warning "install/duplicate-object", "rename or remove one of the two objects";
    /// For a Deployment with a webhook or an API service, OLM creates the Service `<deployment>-service`, and a Secret
    /// and a RoleBinding named `<deployment>-service-cert`. The bundle has an object of that name which OLM cannot turn
    /// into its own, so the CSV fails.
    pub NAME_RESERVED_BY_OLM: Error "install/name-reserved-by-olm", "rename the object, or remove it and use OLM's",
        only_on: Olm::Classic;
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    // Rules of the `bundle/` family report a second CSV or CRD.
    for object in bundle.objects().filter(|object| ![CSV_KIND, CRD_KIND].contains(&object.kind())) {
        if let Some(first) = bundle.object(object.kind(), object.name())
            && !first.0.is(object.0)
        {
            report
                .add(&DUPLICATE_OBJECT, object.0.at("metadata.name"), format!("the bundle has {object} twice"))
                .related(first.0.at("metadata.name").location(), "the other one");
        }
    }
    for deployment in csv.deployments() {
        for Collision { object, field, reason } in collisions(csv, deployment, bundle) {
            let message = format!("OLM needs the name of {object} for `{}`, and {reason}", deployment.name());
            report.add(&NAME_RESERVED_BY_OLM, field, message);
        }
    }
}

/// An object that keeps OLM from creating its own object of that name.
pub struct Collision<'a> {
    pub object: Object<'a>,
    pub field: Node<'a>,
    pub reason: String,
}

/// Returns the objects of `existing` that collide with what OLM creates for the Deployment.
pub fn collisions<'a>(csv: Csv, deployment: Deployment, existing: &'a Bundle) -> Vec<Collision<'a>> {
    let mut found = Vec::new();
    if !csv.gets_certificate(deployment) {
        return found;
    }
    let secret_name = deployment.certificate_secret();
    if let Some(object) = existing.object("Secret", &secret_name)
        && object.0.get("type").text() != "kubernetes.io/tls"
    {
        let reason = "cannot change its type to kubernetes.io/tls".to_owned();
        found.push(Collision { object, field: object.0.at("metadata.name"), reason });
    }
    if let Some(object) = existing.object("RoleBinding", &secret_name)
        && (object.0.at("roleRef.kind").text() != "Role" || object.0.at("roleRef.name").text() != secret_name)
    {
        let reason = "cannot change its `roleRef`".to_owned();
        found.push(Collision { object, field: object.0.at("metadata.name"), reason });
    }
    if let Some(object) = existing.object("Service", &deployment.service_name())
        && first_refusal(object).is_none()
        && let Some(merged) = applied::merged_service(csv, deployment, object)
        && let Some(refusal) = first_refusal(Object(merged.root()))
    {
        let reason = format!("cannot add its own ports: {refusal}");
        found.push(Collision { object, field: object.0.at("spec.ports"), reason });
    }
    found
}

fn first_refusal(object: Object) -> Option<String> {
    let mut validation = Validation::default();
    api::validate_object(object, &mut validation);
    validation.refusals.into_iter().next().map(|refusal| refusal.reason)
}
