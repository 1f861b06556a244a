use crate::bundle::{Bundle, Csv, Deployment, is_todo, placeholders};
use crate::check::Findings;
use crate::check::rule::rules;
use crate::diagnostic::Severity;

rules! {
    /// The CSV still holds a placeholder: a word such as `IMAGE_TAG_OVERRIDE` or `REPLACE_IMAGE`, the
    /// scaffold's `controller:latest`, or a `TODO` that `init` left. It is an error in an image, and for
    /// a `TODO` in the next release.
    LEFTOVER_PLACEHOLDER: Warning "install/leftover-placeholder", "fill in the real value";
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let images = csv.deployments().flat_map(Deployment::containers).map(|container| container.get("image"));
    let is_image = |node: crate::yaml::Node| images.clone().any(|image| image.span() == node.span());
    // Names of variables and fields are often written in capitals on purpose.
    let values = csv.0.descendants().filter(|node| {
        !matches!(node.key().text(), "name" | "key" | "base64data") || node.span() == csv.0.at("metadata.name").span()
    });
    for (node, text) in values.filter_map(|node| Some((node, node.as_str()?))) {
        let todo = text.contains("\"TODO\"").then_some("TODO").or(is_todo(text).then_some(text));
        let is_prose = node.key().text() == "description";
        let found = placeholders(text).find(|word| {
            !is_prose && !text.contains(&format!("$({word})")) && !text.contains(&format!("\"name\": \"{word}\""))
        });
        let Some(word) = found.or(todo).or((text == "controller:latest").then_some(text)) else { continue };
        let finding = report.add(
            &LEFTOVER_PLACEHOLDER,
            node,
            format!("`{}` is a placeholder", crate::diagnostic::shortened(word, 80)),
        );
        if is_image(node) || (todo.is_some() && bundle.is_next_release) {
            finding.severity(Severity::Error);
        }
    }
}
