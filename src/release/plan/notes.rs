//! The text of the forge's release: the release notes, what changed by meaning, and how to install each way.

use anyhow::Result;
use olmship_base::diagnostic::joined;
use olmship_olm::diff::{self, Change, Topic};
use olmship_olm::install_manifest::InstallManifest;
use olmship_olm::version::Version;
use olmship_project::bump;
use olmship_project::config::Config;
use olmship_remote::submit::{self, Address, capped, markdown, with_code};

use super::publish::INSTALL_FILE;
use super::{HubBundle, Planner, bundles};
use crate::release::load::{Inputs, LoadedChart};

/// `rendering` is the bundle without any hub's settings.
pub(super) fn notes(
    planner: &Planner,
    rendering: &HubBundle,
    manifest: Option<&InstallManifest>,
    address: &Address,
) -> Result<String> {
    let Inputs { project, chart, .. } = planner.inputs;
    let config = &project.config;
    let tag = bump::previous_tag(project)?;
    let mut compared = newest_in_hubs(planner.inputs);
    // The tag has what was published. A hub's bundle of the same version may have a reviewer's later fix.
    if let Some(tag) = &tag
        && compared.as_ref().is_none_or(|(version, _)| *version <= tag.version)
        && let Some(bundle) = tag.bundle(project)?
    {
        compared = Some((tag.version.clone(), diff::changes(&bundle, &rendering.bundle)));
    }
    let previous = compared.as_ref().map(|(version, _)| version).max(tag.as_ref().map(|tag| &tag.version));

    let mut sections = Vec::new();
    let entries = submit::release_notes(project, previous)?;
    if !entries.is_empty() {
        sections.push(format!("## Release notes\n\n{}", list(&entries)));
    }
    if let Some((version, changes)) = &compared {
        let lines = capped(changes.iter().map(|change| with_code(&change.to_string())).collect());
        let text = if lines.is_empty() { "Only the version.\n".to_owned() } else { list(&lines) };
        sections.push(format!("## Changes since {version}\n\n{text}"));
    }
    let asset_url = |name: &str| address.asset_url(&config.bump.tag(&config.version), name);
    let ways = [
        with_olm(config),
        chart.as_ref().map(|chart| with_helm(config, chart, &asset_url(&chart.archive.file_name()))),
        manifest.map(|manifest| with_kubectl(manifest, &asset_url(INSTALL_FILE))),
    ];
    sections.extend(ways.into_iter().flatten());
    Ok(sections.join("\n"))
}

/// Returns the newest earlier version that any hub has, and the changes since then. Neither depends on whether the hub
/// has merged this release.
fn newest_in_hubs(inputs: &Inputs) -> Option<(Version, Vec<Change>)> {
    let mut newest: Option<(Version, HubBundle)> = None;
    for (_, rendering) in bundles::render_each(&inputs.project, &inputs.sources, &inputs.hubs) {
        // The render step has reported this hub's error, which holds back the publish step.
        let Ok(rendering) = rendering else { continue };
        let Some(version) = rendering.previous().and_then(|previous| previous.version()) else { continue };
        let is_better =
            |(known, hub): &(Version, HubBundle)| (&version, !rendering.wants_pins()) > (known, !hub.wants_pins());
        if newest.as_ref().is_none_or(is_better) {
            newest = Some((version, rendering));
        }
    }
    // The hub's bundle has digests where this rendering has tags, and that is no change.
    let is_pin = |change: &Change| {
        let is_image = |before: &&serde_json::Value| before.is_string() || change.topic == Topic::Image;
        change.before.iter().filter(is_image).any(|before| before.to_string().contains("@sha256:"))
    };
    newest.map(|(version, hub)| {
        (version, hub.changes().iter().filter(|change| !(hub.wants_pins() && is_pin(change))).cloned().collect())
    })
}

fn list(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {line}\n")).collect()
}

fn with_olm(config: &Config) -> Option<String> {
    let mut lines = Vec::new();
    for (name, hub) in &config.hubs {
        let config = config.for_hub(hub);
        let channels = config.release_channels().iter().map(|channel| format!("`{channel}`")).collect::<Vec<_>>();
        lines.push(with_code(&format!("{name}: the package `{}`, channel {}", config.package, channels.join(" or "))));
    }
    let text = "Subscribe to the operator once the hub has published this version:";
    (!lines.is_empty()).then(|| format!("## Install with OLM\n\n{text}\n\n{}", list(&lines)))
}

fn with_helm(config: &Config, chart: &LoadedChart, archive_url: &str) -> String {
    let content = &chart.archive.content;
    let source = match &chart.target {
        Some(target) => {
            let settings = config.registries.get(target.registry()).cloned().unwrap_or_default();
            let is_plain = settings.plain_http || (target.is_on_loopback() && settings.ca.is_none());
            let flag = if is_plain { " --plain-http" } else { "" };
            format!("oci://{} --version {}{flag}", target.name, content.version())
        }
        None => archive_url.to_owned(),
    };
    let package = &config.package;
    let namespace = config.publish.manifest.as_ref().map_or(package, |manifest| &manifest.namespace);
    let command = format!("helm upgrade --install {package} {source} --namespace {namespace} --create-namespace");
    format!("## Install with Helm\n\n```sh\n{command}\n```\n")
}

fn with_kubectl(manifest: &InstallManifest, url: &str) -> String {
    let mut needs = String::new();
    if !manifest.prerequisites.is_empty() {
        needs = format!("The cluster needs {}.\n\n", markdown(&joined(&manifest.prerequisites)));
    }
    format!("## Install with kubectl\n\n{needs}```sh\n{} {url}\n```\n", manifest.apply.command())
}
