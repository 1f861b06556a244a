//! `catalog add`: adds a merged bundle to file-based catalogs, or to more of their channels.

use anyhow::{Result, bail};
use olmship_base::diagnostic::{Problem, did_you_mean, joined};
use olmship_olm::bundle::Bundle;
use olmship_olm::catalog::{BasicEditor, ChannelSlot, Mapping, NewEntry, SemverEditor, Template, fbc};
use olmship_olm::graph::{Entry, EntryEdges, TIERS, tier_of};
use olmship_olm::hub::Package;
use olmship_olm::settings::TemplateKind;
use olmship_olm::version::Version;
use serde_json::json;

use super::{Edit, EditContext, Proposal};

pub async fn add(context: EditContext<'_>, version: &Version, channels: &[String]) -> Result<Proposal> {
    let package = context.package;
    let entry_in =
        |mapping| package.template_members(mapping).into_values().flatten().find(|entry| entry.version == *version);
    let listing: Vec<Mapping> = package.mappings().filter(|mapping| entry_in(*mapping).is_some()).collect();
    let bundle = package.bundle_of(version);
    if bundle.is_none() && listing.is_empty() {
        let verb = if package.withdrawn_versions().contains(version) { "has withdrawn" } else { "has not merged" };
        return Ok(Proposal::Inapplicable(format!("the hub {verb} {version}")));
    }
    let mut edit = Edit::of(package);
    let wanted = match bundle {
        Some(bundle) if channels.is_empty() || listing.is_empty() => templates_for(package, bundle, version, &mut edit),
        _ => Vec::new(),
    };
    for mut template in Template::all(package)? {
        let is_it = |mapping: &&Mapping| Some(mapping.template_name()) == template.name.as_deref();
        let Some(&mapping) = listing.iter().chain(&wanted).find(is_it) else { continue };
        let mut slots = match (entry_in(mapping), bundle) {
            (Some(entry), _) => package.channel_slots(mapping, &promoted(&entry, channels)),
            (None, Some(bundle)) => slots_of_new_bundle(package, mapping, bundle, channels)?,
            (None, None) => continue,
        };
        if let Some(unknown) = channels.iter().find(|channel| mapping.is_semver() && tier_of(channel).is_none()) {
            let problem = Problem::input(format!(
                "{} is a semver template, and has no tier for `{unknown}`",
                mapping.template_name()
            ));
            bail!(problem.help(did_you_mean(unknown, TIERS)));
        }
        if slots.is_empty() && entry_in(mapping).is_none() {
            bail!(Problem::input(format!("the bundle of {version} names no channel")).help("pass --channel"));
        }
        let members = package.template_members(mapping);
        let is_there = |slot: &ChannelSlot| {
            members
                .get(slot.channel.as_str())
                .is_some_and(|entries| entries.iter().any(|entry| entry.version == *version))
        };
        slots.retain(|slot| !is_there(slot));
        if !slots.is_empty() {
            let published = || Some(package.published_image(bundle?.csv()?.name())?.to_string());
            let image = match (image_in(&template, package, version).or_else(published), bundle) {
                (Some(image), _) => image,
                (None, Some(bundle)) => edit.locate_images(context, &[bundle]).await?.concat(),
                (None, None) => bail!(Problem::operator("the template has an entry for this version, but no image")),
            };
            add_to_template(&mut template, &slots, &image, package, bundle)?;
        }
        edit.templates.push(template);
    }
    if edit.templates.is_empty() {
        bail!(
            Problem::operator("ci.yaml maps no template that this version can be added to")
                .help("add a template to `fbc.catalog_mapping`")
        );
    }
    if package.withdrawn_versions().contains(version) {
        edit.notes.insert(format!("{version} was withdrawn, and this offers it again"));
    }
    let others = package.withdrawn().filter(|name| package.version_of(name).as_ref() != Some(version));
    edit.set_withdrawn(others)?;
    Ok(edit.into())
}

/// The templates that the bundle's `release-config.yaml` names. If it names none, the templates that a release would
/// choose.
fn templates_for<'a>(package: &'a Package, bundle: &Bundle, version: &Version, edit: &mut Edit) -> Vec<Mapping<'a>> {
    let is_named = |mapping: &Mapping| mapping.release_config_items(bundle).next().is_some();
    let named: Vec<_> = package.mappings().filter(is_named).collect();
    if !named.is_empty() {
        return named;
    }
    let selection = package.select_templates(version, bundle.openshift_range());
    if let Some(previous) = selection.previous.filter(|_| !selection.discontinued.is_empty()) {
        let left = joined(selection.discontinued.iter().map(|mapping| mapping.template_name()));
        edit.notes.insert(format!("{version} stays out of {left}, as {previous} did"));
    }
    selection.selected
}

/// The entry with which `entry` is promoted to `channels`. It keeps its `skips` and `skipRange`, and replaces the next
/// lower version in each of those channels.
fn promoted<'a>(entry: &'a Entry, channels: &'a [String]) -> NewEntry<'a> {
    NewEntry {
        edges: EntryEdges { replaces: None, ..EntryEdges::of(entry) },
        version: &entry.version,
        derives_replaces: true,
        channels,
        are_channels_stated: true,
        ignores_prereleases: false,
    }
}

/// The channels and edges for a bundle that the template does not list yet. They come from the bundle's
/// `release-config.yaml`, or else from its CSV and annotations. `asked` overrides the channels.
fn slots_of_new_bundle<'a>(
    package: &'a Package,
    mapping: Mapping<'a>,
    bundle: &Bundle,
    asked: &[String],
) -> Result<Vec<ChannelSlot<'a>>, Problem> {
    let Some(of_csv) = Entry::of_csv(bundle.require_csv()?) else { return Ok(Vec::new()) };
    let mut requests: Vec<(Entry, Vec<String>)> = Vec::new();
    for item in mapping.release_config_items(bundle) {
        let channels = item.get("channels").texts().map(str::to_owned).collect();
        requests.push((Entry::linked(of_csv.name, of_csv.version.clone(), item), channels));
    }
    let are_channels_stated = !asked.is_empty() || !requests.is_empty();
    if requests.is_empty() {
        requests.push((of_csv, bundle.channels().map(str::to_owned).collect()));
    }
    if !asked.is_empty() {
        requests.truncate(1);
        requests[0].1 = asked.to_vec();
    }
    let mut slots = Vec::new();
    for (entry, channels) in &requests {
        let new_entry = NewEntry { are_channels_stated, ..promoted(entry, channels) };
        for mut slot in package.channel_slots(mapping, &new_entry) {
            // If there is no older version to replace, the entry replaces what the bundle declares.
            slot.edges.replaces = slot.edges.replaces.or(entry.replaces.map(str::to_owned));
            slots.push(slot);
        }
    }
    Ok(slots)
}

fn image_in(template: &Template, package: &Package, version: &Version) -> Option<String> {
    let is_it = |image: &&str| package.csv_in_image(image).is_some_and(|(_, held)| held == *version);
    template.images().into_iter().map(|image| image.text()).find(is_it).map(str::to_owned)
}

fn add_to_template(
    template: &mut Template,
    slots: &[ChannelSlot],
    image: &str,
    package: &Package,
    bundle: Option<&Bundle>,
) -> Result<(), Problem> {
    if template.kind == TemplateKind::Semver {
        return template.edit(|value| slots.iter().for_each(|slot| SemverEditor(value).add(&slot.channel, image)));
    }
    let is_listed = template.images().iter().any(|listed| listed.text() == image);
    let name = package.name_in_catalogs();
    template.edit(|value| {
        let mut basic = BasicEditor(value);
        if basic.package().is_none() {
            let stated = bundle.and_then(Bundle::default_channel);
            let default = slots.iter().find(|slot| Some(slot.channel.as_str()) == stated).unwrap_or(&slots[0]);
            let mut object = fbc::package_object(name, &default.channel, None);
            if let Some(icon) = bundle.and_then(Bundle::csv).and_then(fbc::icon).or_else(|| package.newest_icon()) {
                object["icon"] = icon;
            }
            basic.add(object);
        }
        for ChannelSlot { channel, edges, followers, .. } in slots {
            if !basic.has_channel(channel) {
                basic.add(fbc::channel_object(name, channel, []));
            }
            [edges].into_iter().chain(followers).for_each(|edges| basic.link(channel, edges));
        }
        if !is_listed {
            basic.add(json!({"schema": fbc::BUNDLE, "image": image}));
        }
    })
}
