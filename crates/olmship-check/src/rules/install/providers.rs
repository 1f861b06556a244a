//! The rule about the packages of a hub that OLM would install as an operator's dependencies.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use olmship_base::diagnostic::listed;
use olmship_base::files;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Gvk, Parsed};
use olmship_olm::hub::{CrdOwners, Package};
use olmship_olm::settings::InstallMode;
use olmship_olm::version::{Range, parse_tolerant};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// No package of the hub that provides a dependency shares an install mode with the operator. OLM installs both
    /// into one OperatorGroup, so one of the two CSVs fails. olmship detects this only if the hub is a local folder,
    /// because it fetches no other packages.
    pub DEPENDENCY_SHARES_NO_MODE: Warning "install/dependency-shares-no-mode", "also support an install mode of the dependency, or have users install it separately and check for its API when the operator starts";
}

pub fn check(bundle: &Bundle, package: &Package, owners: &CrdOwners, report: &mut Findings) {
    let hub = package.folder.parent().filter(|parent| parent.ends_with("operators"));
    let Some((csv, hub)) = bundle.csv().zip(hub) else { return };
    let mut reported = HashSet::new();
    let mut check_providers = |dependency: Node, providers: &[Bundle]| {
        let shares_mode = |other: Csv| other.install_modes().any(|mode| csv.install_mode(mode).is_true());
        let Some(first) = providers.first() else { return };
        if providers.iter().filter_map(Bundle::csv).any(shares_mode) || !reported.insert(first.package().to_owned()) {
            return;
        }
        let modes = |csv: Csv| listed(csv.install_modes().map(InstallMode::name));
        let theirs = first.csv().map(modes).unwrap_or_default();
        let message = format!(
            "the dependency `{}` supports only {theirs}, and the operator only {}",
            first.package(),
            modes(csv)
        );
        report.add(&DEPENDENCY_SHARES_NO_MODE, dependency, message);
    };
    for entry in bundle.dependencies("olm.package") {
        let name = entry.get("packageName");
        // The name becomes part of a path.
        let is_folder_name = Path::new(name.text()).file_name().is_some_and(|file| file == name.text());
        if let Ok(range) = entry.get("version").or(entry.get("versionRange")).text().parse::<Range>()
            && is_folder_name
        {
            check_providers(name, newest_bundle(&hub.join(name.text()), Some(&range)).as_slice());
        }
    }
    let declared = bundle.dependencies("olm.gvk").map(|entry| (Gvk::of_entry(entry), entry));
    let apis: Vec<_> = csv.apis("required").chain(declared).collect();
    for group in apis.iter().map(|(gvk, _)| gvk.group).collect::<BTreeSet<_>>() {
        let candidates: Vec<_> =
            owners.of_group(group).into_iter().filter_map(|name| newest_bundle(&hub.join(name), None)).collect();
        for (gvk, entry) in apis.iter().filter(|(gvk, _)| gvk.group == group) {
            let provides = |other: &&Bundle| other.csv().is_some_and(|it| it.apis("owned").any(|(api, _)| api == *gvk));
            check_providers(entry.get("kind"), &candidates.iter().filter(provides).cloned().collect::<Vec<_>>());
        }
    }
}

/// Reads the package's newest bundle in the range, which is the one that OLM prefers. A package that cannot be read is
/// left out, because its faults are not those of the operator that is checked.
fn newest_bundle(package: &Path, range: Option<&Range>) -> Option<Bundle> {
    let folders = files::list_subfolders(package).ok()?.into_iter();
    let versions = folders.filter_map(|folder| Some((parse_tolerant(&files::folder_name(&folder))?, folder)));
    let (_, folder) = versions.filter(|(version, _)| range.is_none_or(|range| range.contains(version))).max()?;
    Bundle::read(&folder, &Parsed::default()).ok().filter(|bundle| bundle.csv().is_some())
}
