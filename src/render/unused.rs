//! Settings that change nothing, which usually are mistakes.

use super::manifest::{Manifest, Patterns};
use super::{Remark, Request};
use crate::bundle::Object;
use crate::yaml::Node;

/// `files` and `objects` are those of the templates and the manifests, before any is left out.
pub(super) fn settings(request: &Request, files: &[Manifest], objects: &[Object]) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for pattern in request.both("exclude").chain(request.both("include")).flat_map(Node::items) {
        let Ok(patterns) = Patterns::new(&[pattern.text().to_owned()]) else { continue };
        let is_used = files.iter().any(|file| patterns.cover(&file.name, file.object()))
            || objects.iter().any(|object| patterns.cover("", *object));
        if !is_used {
            let help = "a pattern names a file, a `Kind` or a `Kind/name`";
            remarks.push(Remark::no_effect(pattern, format!("{pattern} matches nothing"), help));
        }
    }
    let is_mentioned = |text: &str| {
        objects.iter().copied().chain(files.iter().map(Manifest::object)).any(|object| object.0.source().contains(text))
    };
    let placeholders = request.settings.get("placeholders").entries().map(|(_, value)| value.key());
    for word in placeholders.chain(request.settings.get("serviceAccounts").items()) {
        if !is_mentioned(word.text()) {
            remarks.push(Remark::no_effect(word, format!("no manifest holds {word}"), "mend it, or remove it"));
        }
    }
    let operator = &request.config.images.operator;
    let ways = [
        ("dockerfile", operator.dockerfile.is_some(), &["context", "target", "buildArgs", "builder"]),
        ("base", operator.base.is_some(), &["entrypoint", "user", "env", "labels"]),
    ];
    // A hub that builds the image in its own way leaves the top-level settings to the others.
    let own = request.setting("images").get("operator");
    for (way, _, keys) in
        ways.into_iter().filter(|(way, is_set, _)| !is_set && !request.settings.at("images.operator").get(way).exists())
    {
        for setting in keys.iter().map(|key| own.get(key)).filter(|setting| setting.exists()) {
            let message = format!("{} counts only for an image that is built from `{way}`", setting.key());
            remarks.push(Remark::no_effect(setting.key(), message, format!("set `{way}`, or remove it")));
        }
    }
    for unused in &request.placement.unused {
        remarks.push(Remark::no_effect(request.setting(unused.setting).key(), &unused.reason, unused.help));
    }
    remarks
}
