//! Validates the APIService that OLM creates from an entry of a CSV's `apiservicedefinitions.owned`.

use olmship_base::yaml::Node;

use super::Syntax::{DnsSubdomain, LetteredLabel};
use super::Validation;
use super::syntax::PORT;

pub fn validate<'a>(service: Node<'a>, v: &mut Validation<'a>) {
    v.required(service, "group", DnsSubdomain);
    v.required(service, "version", LetteredLabel);
    // OLM replaces a port below 1 with 443.
    let port = service.get("containerPort");
    if port.as_i64() > Some(0) {
        v.value(port, PORT);
    }
}
