//! The rule about Services that only some cluster networks accept.

use olmship_olm::bundle::Bundle;

use crate::Findings;
use crate::kubernetes::api::address;
use crate::rule::rules;

rules! {
    family: Install;

    /// A Service has a fixed cluster IP, or requires IPv6. The InstallPlan fails on a cluster whose Service network does
    /// not contain that address, or has only IPv4.
    pub SERVICE_NEEDS_NETWORK: Warning "install/service-needs-network", "remove the field, so that the cluster picks the address; `ipFamilyPolicy: PreferDualStack` works everywhere";
}

pub fn check(bundle: &Bundle, report: &mut Findings) {
    for service in bundle.objects().filter(|object| object.kind() == "Service") {
        let spec = service.0.get("spec");
        let fixed = spec.get("clusterIP");
        let policy = spec.get("ipFamilyPolicy");
        // A headless Service without a selector gets no address, so any cluster accepts both families.
        let has_no_addresses = fixed.text() == "None" && spec.get("selector").is_empty();
        let ipv6 = spec.get("ipFamilies").items().find(|family| family.text() == "IPv6");
        if address(fixed.text()).is_some() {
            let message = format!("a cluster refuses {service} unless its Service network contains {fixed}");
            report.add(&SERVICE_NEEDS_NETWORK, fixed, message);
        } else if let Some(field) = (policy.text() == "RequireDualStack").then_some(policy).or(ipv6)
            && !has_no_addresses
        {
            report.add(&SERVICE_NEEDS_NETWORK, field, format!("a cluster without IPv6 refuses {service}"));
        }
    }
}
