//! Taking versions out of file-based catalogs. Their folders stay, so that their numbers are not used again.

use indexmap::IndexSet;

use super::{Edit, Proposal, not_offered};
use crate::catalog::template::Template;
use crate::config::TemplateKind;
use crate::diagnostic::Problem;
use crate::fbc::{self, Basic, Semver};
use crate::graph::{Catalog, Channel, Entry, TIERS};
use crate::hub::{FileChange, Package};
use crate::reference::Reference;
use crate::version::{self, Version};

pub fn withdraw(package: &Package, versions: &[Version]) -> Result<Proposal, Problem> {
    let mut edit = Edit::of(package);
    let mut unled: IndexSet<String> = package.withdrawn().map(str::to_owned).collect();
    let published = package.published_catalogs();
    for mut template in Template::all(package)? {
        let before = template.document.clone();
        for version in versions {
            take_out(&mut template, package, version)?;
        }
        let own = published.iter().filter(|catalog| template.catalogs.contains(&catalog.openshift[0]));
        let offered: Vec<_> =
            own.flat_map(Catalog::entries).filter(|entry| versions.contains(&entry.version)).collect();
        if offered.is_empty() && template.document.text() == before.text() {
            continue;
        }
        let rest = package.catalog_of(Vec::new(), &template.objects());
        for version in versions {
            let name = name_of(package, version, &offered).filter(|name| !rest.leads_on(name, version));
            unled.extend(name.map(str::to_owned));
        }
        if template.kind == TemplateKind::Semver {
            edit.notes.insert(SEMVER_NOTE.to_owned());
        }
        edit.templates.push(template);
    }
    if edit.templates.is_empty() {
        return Ok(not_offered(package, versions));
    }
    edit.set_withdrawn(unled)?;
    Ok(edit.into())
}

const SEMVER_NOTE: &str = "a semver template has no edge from a version that it lacks; after `olmship catalog migrate --template basic`, the users of a withdrawn version can be led on";

fn name_of<'a>(package: &'a Package, version: &Version, offered: &[&Entry<'a>]) -> Option<&'a str> {
    let listed = offered.iter().find(|entry| entry.version == *version).map(|entry| entry.name);
    listed.or_else(|| Some(package.bundle_of(version)?.csv()?.name()))
}

/// The tag is asked too, so that an image which cannot be rendered can still be taken out.
fn holds(package: &Package, image: &str, version: &Version) -> bool {
    let by_tag = || version::parse(&image.parse::<Reference>().ok()?.tag?).ok();
    package.csv_in_image(image).map(|(_, version)| version).or_else(by_tag).as_ref() == Some(version)
}

fn take_out(template: &mut Template, package: &Package, version: &Version) -> Result<(), Problem> {
    let before = template.clone();
    if template.kind == TemplateKind::Semver {
        return template.edit(|value| {
            for tier in TIERS {
                for image in before.semver().images(tier).filter(|image| holds(package, image.text(), version)) {
                    Semver(value).remove(tier, image.text());
                }
            }
        });
    }
    let graph = package.catalog_of(Vec::new(), &before.objects());
    template.edit(|value| {
        let mut basic = Basic(value);
        for channel in &graph.channels {
            let Some(at) = channel.find(version) else { continue };
            for links in channel.links_without(at) {
                basic.link(&channel.name, &links);
            }
            basic.unlink(&channel.name, channel.entries[at].name);
            basic.drop_deprecation(fbc::BUNDLE, channel.entries[at].name);
        }
        basic.objects().retain(|object| !object["image"].as_str().is_some_and(|image| holds(package, image, version)));
        mend_default(&mut basic, &graph, version);
    })
}

/// Where the default channel goes, the one with the newest version takes its place.
fn mend_default(basic: &mut Basic, before: &Catalog, gone: &Version) {
    let newest =
        |channel: &Channel| channel.entries.iter().map(|entry| entry.version.clone()).rfind(|version| version != gone);
    if before.channel(&before.default_channel).is_none_or(|channel| newest(channel).is_some()) {
        return;
    }
    let left = before.channels.iter().filter_map(|channel| Some((newest(channel)?, &channel.name)));
    match (left.max(), basic.package()) {
        (Some((_, name)), Some(package)) => package["defaultChannel"] = name.as_str().into(),
        _ => basic.objects().clear(),
    }
}

/// The hub drops the package from each index whose catalog goes with its folder.
pub fn remove(package: &Package) -> Result<Proposal, Problem> {
    let mut edit = Edit::of(package);
    let catalogs = Vec::from_iter(package.catalog_versions());
    let nothing = Template::empty(package, "basic.yaml", TemplateKind::Basic, catalogs)?;
    edit.templates.push(Template { name: None, ..nothing });
    edit.files.insert(format!("operators/{}", package.name), FileChange::Delete);
    Ok(edit.into())
}
