//! Packages without file-based catalogs. Their graph is what their bundles say, so only a hub that rebuilds a
//! package from its folder takes any change.

use indexmap::IndexSet;
use serde_json::json;

use super::{Edit, Proposal, Subject, not_offered, repair};
use crate::bundle::{Bundle, SKIP_RANGE};
use crate::catalog::Action;
use crate::check;
use crate::diagnostic::{Problem, listed};
use crate::files;
use crate::graph::{Catalog, Entry, Links};
use crate::hub::{FileChange, GraphMode, Package};
use crate::version::{OpenShift, Version};
use crate::yaml::{self, Document, Path};

pub fn propose(action: &Action, subject: Subject) -> Result<Proposal, Problem> {
    let package = subject.package;
    match action {
        Action::Add { version, channels } => Ok(add(package, version, channels)),
        Action::AddOpenShift(version) => Ok(add_openshift(package, *version)),
        Action::Withdraw(versions) => withdraw(package, versions),
        Action::Remove => remove(package),
        Action::Repair { bad } => repair(subject, bad.as_ref()),
        Action::Render | Action::Migrate(_) => {
            Ok(Proposal::Inapplicable("the package has no file-based catalogs".to_owned()))
        }
    }
}

/// What makes the change possible in this hub.
fn way_out(package: &Package, otherwise: &str) -> String {
    if package.profile.file_based_catalogs {
        format!("run `olmship catalog migrate` and wait for its merge; or {otherwise}")
    } else {
        otherwise.to_owned()
    }
}

fn add(package: &Package, version: &Version, channels: &[String]) -> Proposal {
    if package.bundle_of(version).is_none() {
        return Proposal::Inapplicable(format!("it has not merged {version}"));
    }
    let catalogs = package.published_catalogs();
    let offers = |name: &str| {
        catalogs.iter().any(|catalog| catalog.channel(name).is_some_and(|channel| channel.find(version).is_some()))
    };
    if channels.iter().all(|name| offers(name)) {
        return Proposal::AlreadyDone(format!("it offers {version} as its bundle says"));
    }
    let way = way_out(package, "release a new version in that channel");
    Proposal::Inapplicable(format!("a merged bundle's channels cannot change without file-based catalogs; {way}"))
}

fn add_openshift(package: &Package, version: OpenShift) -> Proposal {
    if package.profile.openshift_catalogs.is_empty() {
        return Proposal::Inapplicable(format!("{} has one catalog for all clusters", package.profile.title));
    }
    let covering = package.bundles.iter().rfind(|bundle| bundle.openshift_range().contains(version));
    match covering.and_then(Bundle::version) {
        Some(newest) => Proposal::AlreadyDone(format!("the OpenShift range of {newest} takes in {version}")),
        None => {
            let way = way_out(package, "release a new version with a wider `openshiftVersions`");
            Proposal::Inapplicable(format!("a merged bundle's OpenShift range cannot change; {way}"))
        }
    }
}

fn require_rebuilding(package: &Package) -> Result<(), Problem> {
    if package.profile.rebuilds_packages {
        return Ok(());
    }
    let problem = Problem::operator(format!(
        "{} removes no bundle of a package without file-based catalogs",
        package.profile.title
    ));
    Err(problem.help(way_out(package, "release a new version with the edges of `olmship graph --rescue`")))
}

fn remove(package: &Package) -> Result<Proposal, Problem> {
    require_rebuilding(package)?;
    let mut edit = Edit::of(&Package::new(package.folder.clone(), package.profile, Vec::new(), Vec::new()));
    edit.files.insert(format!("operators/{}", package.name), FileChange::Delete);
    Ok(edit.into())
}

fn withdraw(package: &Package, versions: &[Version]) -> Result<Proposal, Problem> {
    let gone: Vec<&Bundle> = versions.iter().filter_map(|version| package.bundle_of(version)).collect();
    if gone.is_empty() {
        return Ok(not_offered(package, versions));
    }
    require_rebuilding(package)?;
    let mut edit = Edit::of(package);
    for bundle in &gone {
        take_out(&mut edit, bundle)?;
    }
    let mut unled: IndexSet<String> = package.withdrawn().map(str::to_owned).collect();
    let rest = edit.package.catalogs().swap_remove(0);
    let csvs = gone.iter().filter_map(|bundle| Some((bundle.csv()?.name(), bundle.version()?)));
    unled.extend(csvs.filter(|(name, version)| !rest.leads_on(name, version)).map(|(name, _)| name.to_owned()));
    edit.set_withdrawn(unled)?;
    edit.notes.insert("the hub rebuilds the whole package from its folder, and tests each version again".to_owned());
    Ok(edit.into())
}

fn take_out(edit: &mut Edit, bundle: &Bundle) -> Result<(), Problem> {
    let (before, name) = (edit.package.clone(), bundle.require_csv()?.name());
    let folder = before.path_in_hub(&files::folder_name(&bundle.folder));
    edit.files.retain(|path, _| !path.starts_with(&format!("{folder}/")));
    edit.files.insert(folder, FileChange::Delete);
    let mut bundles = before.bundles.clone();
    bundles.retain(|other| other.folder != bundle.folder);
    edit.package = Package::new(before.folder.clone(), before.profile, bundles, before.files.clone());
    for channel in &before.catalogs()[0].channels {
        let Some(at) = channel.position(name) else { continue };
        for links in channel.links_around(at) {
            relink(edit, &links, &channel.entries[at])?;
        }
    }
    Ok(())
}

/// Writes edges into a merged CSV. In semver mode, only a range may state one.
fn relink(edit: &mut Edit, links: &Links, gone: &Entry) -> Result<(), Problem> {
    let Some(position) = edit.package.position(&links.name) else { return Ok(()) };
    let bundle = &edit.package.bundles[position];
    let csv = bundle.require_csv()?;
    let (mut wanted, mut links) = (csv.0.to_json(), links.clone());
    if edit.package.mode() == GraphMode::Replaces {
        set(&mut wanted, &["spec", "replaces"], json!(links.replaces));
        set(&mut wanted, &["spec", "skips"], json!(links.skips));
    } else if !links.covers(&gone.version) {
        links.widen(&format!(">={} <{}", gone.version, csv.spec().get("version").text()));
    }
    set(&mut wanted, &["metadata", "annotations", SKIP_RANGE], json!(links.skip_range));
    let old = csv.0.document();
    let new = Document::parse(old.path(), yaml::rewrite(csv.0, &wanted)?)?;
    let mut files = bundle.files.clone();
    for file in files.iter_mut().filter(|file| file.content.as_ref().is_ok_and(|own| own.path() == old.path())) {
        let path = edit.package.path_in_hub(&format!("{}/{}", files::folder_name(&bundle.folder), file.name));
        if new.text() != old.text() {
            edit.files.insert(path, FileChange::Write(new.text().into()));
        }
        file.content = Ok(new.clone());
    }
    edit.package.bundles[position] = Bundle::new(bundle.folder.clone(), files);
    Ok(())
}

fn set(csv: &mut serde_json::Value, keys: &[&str], value: serde_json::Value) {
    let path = Path::of(keys);
    if value.is_null() {
        path.remove(csv);
    } else if let Some(field) = path.entry(csv) {
        *field = value;
    }
}

fn repair(subject: Subject, bad: Option<&Version>) -> Result<Proposal, Problem> {
    let package = subject.package;
    let whole: Catalog = package.catalogs().swap_remove(0);
    if let Some(bad) = bad.filter(|bad| package.bundle_of(bad).is_none()) {
        return Ok(not_offered(package, std::slice::from_ref(bad)));
    }
    let repairs = check::repairs(package, &whole, bad, subject.checker);
    let helped: Vec<_> = repairs
        .iter()
        .filter(|repair| !repair.links.is_empty())
        .map(|repair| format!("`{}`", repair.channel))
        .collect();
    if helped.is_empty() {
        return repair::conclude(Edit::of(package), &repairs, bad);
    }
    let withdrawal = if package.profile.rebuilds_packages { "withdraw the bad version, or " } else { "" };
    let problem =
        Problem::operator(format!("{} needs edges, and this hub takes none for a merged bundle", listed(helped)));
    Err(problem.help(way_out(
        package,
        &format!("{withdrawal}release a new version with the edges of `olmship graph --rescue`"),
    )))
}
