//! Rules about the descriptors from which OpenShift's web console builds the form and the page of a custom resource.

use olmship_base::diagnostic::{listed, shortened};
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv};

use crate::Findings;
use crate::kubernetes::schema;
use crate::rule::rules;

rules! {
    family: Install;

    /// The `path` of a spec or status descriptor matches no field in the CRD. The web console then shows nothing for
    /// it, or shows a form field whose value the API server drops.
    DESCRIPTOR_WITHOUT_FIELD: Warning "install/descriptor-without-field", "correct the path, which is relative to `spec` or `status`, or remove the descriptor";
    /// The `path` of a descriptor leads into a list without an index, so the web console does not apply the descriptor.
    DESCRIPTOR_WITHOUT_INDEX: Note "install/descriptor-without-index", "write `[0]` after the list's name, which stands for every item in the form";
    /// A spec descriptor makes the web console's form offer a value that the CRD's schema refuses: an option of a
    /// drop-down list, a switch for a field that is not a boolean, or a number for text or a boolean.
    FORM_VALUE_REFUSED: Warning "install/form-value-refused", "make the entry of `x-descriptors` match the field's schema";
    /// A `fieldDependency` descriptor waits for a field that the CRD lacks, or for a value that the field cannot have.
    /// The web console's form never shows the dependent field.
    FORM_FIELD_NEVER_SHOWN: Warning "install/form-field-never-shown", "write `fieldDependency:PATH:VALUE`, with a path relative to `spec` and a value that the schema allows";
    /// A descriptor's `value` is neither base64 text nor a list. The CSV's own schema gives that field the format
    /// `byte`, so the API server rejects the CSV.
    pub INVALID_DESCRIPTOR_VALUE: Error "install/invalid-descriptor-value", "remove `value`; the form takes its initial values from the example and from the schema's defaults";
}

const WIDGET_PREFIX: &str = "urn:alm:descriptor:com.tectonic.ui:";

/// What the web console finds at a descriptor's path.
enum Target<'a> {
    Field(Node<'a>),
    /// The path continues below this list without an index.
    UnindexedList(&'a str),
    Nothing,
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    for (_, entry) in csv.apis("owned").chain(csv.apis("required")) {
        let lists = entry.each_set(&["specDescriptors", "statusDescriptors", "actionDescriptors"]);
        for descriptor in lists.flat_map(Node::items) {
            check_value(descriptor.get("value"), report);
        }
    }
    for entry in csv.owned_crds() {
        let Some(crd) = bundle.crd(entry.get("name").text()) else { continue };
        let Some(version) = crd.version(entry.get("version").text()) else { continue };
        for (list, part) in [("specDescriptors", "spec"), ("statusDescriptors", "status")] {
            let root = version.schema.get("properties").get(part);
            let is_missing = |path: &str| crd.prunes() && !path.contains('\\') && !schema::describes(root, path);
            for descriptor in entry.get(list).items().filter(|_| root.exists()) {
                let path = descriptor.get("path");
                match resolve(root, path.text()) {
                    Target::Field(field) if part == "spec" => {
                        for (node, widget) in widgets(descriptor) {
                            check_widget(node, widget, path, field, report);
                            check_dependency(node, widget, path, root, &is_missing, report);
                        }
                    }
                    Target::Field(_) => {}
                    _ if is_missing(path.text()) => {
                        let message = format!("{} has no field {path} under `{part}`", entry.get("kind").text());
                        report.add(&DESCRIPTOR_WITHOUT_FIELD, path, message).cause("descriptors");
                    }
                    Target::UnindexedList(list) => {
                        let message = format!("{path} leads into the list `{list}` without an index");
                        report.add(&DESCRIPTOR_WITHOUT_INDEX, path, message).cause("descriptors");
                    }
                    Target::Nothing => {}
                }
            }
        }
    }
}

/// Follows a path as the console's `getSchemaAtPath` does: a number leads to `items`, and a name to a property.
fn resolve<'a>(root: Node<'a>, path: &'a str) -> Target<'a> {
    let mut field = root;
    let mut previous = "";
    for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let is_index = step.bytes().all(|byte| byte.is_ascii_digit());
        let next = if is_index { field.get("items") } else { field.get("properties").get(step) };
        if !next.exists() {
            return if field.get("items").exists() { Target::UnindexedList(previous) } else { Target::Nothing };
        }
        (field, previous) = (next, step);
    }
    Target::Field(field)
}

/// Returns each entry of `x-descriptors` that configures the form, with its text after the common prefix.
fn widgets(descriptor: Node<'_>) -> impl Iterator<Item = (Node<'_>, &str)> {
    descriptor.get("x-descriptors").items().filter_map(|node| Some((node, node.text().strip_prefix(WIDGET_PREFIX)?)))
}

fn check_value(value: Node, report: &mut Findings) {
    let is_accepted = !value.is_set() || value.is_list() || value.as_str().is_some_and(schema::is_base64);
    report.require(is_accepted, &INVALID_DESCRIPTOR_VALUE, value, || {
        let value = shortened(value.source(), 60);
        format!("the API server refuses the CSV: a descriptor's `value` must be base64, and is `{value}`")
    });
}

fn check_widget(node: Node, widget: &str, path: Node, field: Node, report: &mut Findings) {
    let message = match widget.strip_prefix("select:") {
        Some("") => return,
        Some(option) => {
            let Some(demand) = unmet_demand(field, option) else { return };
            format!("the form offers `{option}` for {path}, which must {demand}")
        }
        None => {
            let (entered, wanted) = match (widget, field.get("type").text()) {
                ("booleanSwitch" | "checkbox", wanted @ ("string" | "integer" | "number" | "object" | "array")) => {
                    ("a boolean", wanted)
                }
                ("number" | "podCount", wanted @ ("string" | "boolean")) => ("a number", wanted),
                _ => return,
            };
            let article = if wanted.starts_with(['a', 'i', 'o']) { "an" } else { "a" };
            format!("`{widget}` makes the form enter {entered} for {path}, which must be {article} {wanted}")
        }
    };
    report.add(&FORM_VALUE_REFUSED, node, message).cause("descriptors");
}

fn check_dependency(
    node: Node,
    widget: &str,
    path: Node,
    root: Node,
    is_missing: &dyn Fn(&str) -> bool,
    report: &mut Findings,
) {
    let Some((control, value)) = widget.strip_prefix("fieldDependency:").and_then(|rest| rest.split_once(':')) else {
        return;
    };
    let reason = match resolve(root, control) {
        _ if value.is_empty() => return,
        Target::Field(field) => unmet_demand(field, value).map(|demand| format!("that field must {demand}")),
        _ => is_missing(control).then(|| "`spec` has no such field".to_owned()),
    };
    if let Some(reason) = reason {
        let message = format!("the form shows {path} only if `{control}` is `{value}`, but {reason}");
        report.add(&FORM_FIELD_NEVER_SHOWN, node, message).cause("descriptors");
    }
}

/// Returns what a field's schema demands and this value does not meet, such as "be one of `a` and `b`".
fn unmet_demand(field: Node, value: &str) -> Option<String> {
    let allowed = field.get("enum");
    let pattern = field.get("pattern");
    if !allowed.is_empty() {
        let is_allowed = allowed.items().any(|item| item.text() == value);
        (!is_allowed).then(|| format!("be one of {}", listed(allowed.items())))
    } else if pattern.is_set() {
        (schema::matches_pattern(pattern.text(), value) == Some(false)).then(|| format!("match {pattern}"))
    } else {
        let (fits, demand) = match field.get("type").text() {
            "boolean" => (matches!(value, "true" | "false"), "be `true` or `false`"),
            "integer" => (value.parse::<i64>().is_ok(), "be an integer"),
            "number" => (value.parse::<f64>().is_ok(), "be a number"),
            _ => return None,
        };
        (!fits).then(|| demand.to_owned())
    }
}
