//! Finds which packages in a hub's checkout own each CRD.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use olmship_base::files;
use olmship_base::yaml::Document;
use rayon::prelude::*;

use crate::bundle::Csv;
use crate::version::parse_tolerant;

#[derive(Default)]
pub struct CrdOwners(HashMap<String, Vec<String>>);

impl CrdOwners {
    /// Reads the newest CSV of every package in the same hub as `package`. The result is empty if `package` is not in a
    /// hub.
    ///
    /// An unreadable package is left out, because the other packages can only cause a warning.
    pub fn beside(package: &Path) -> Self {
        let Some(operators) = package.parent().filter(|parent| parent.ends_with("operators")) else {
            return Self::default();
        };
        let owned: Vec<_> = files::list_subfolders(operators)
            .unwrap_or_default()
            .par_iter()
            .map(|folder| (files::folder_name(folder), owned_crds(folder)))
            .collect();
        let mut owners = Self::default();
        for (package, crds) in owned {
            for crd in crds.into_iter().flatten() {
                let packages = owners.0.entry(crd).or_default();
                packages.push(package.clone());
                packages.dedup();
            }
        }
        owners
    }

    /// The packages that own a CRD of this API group.
    pub fn of_group(&self, group: &str) -> BTreeSet<&str> {
        let crds = self.0.iter().filter(|(crd, _)| crd.split_once('.').is_some_and(|(_, own)| own == group));
        crds.flat_map(|(_, packages)| packages).map(String::as_str).collect()
    }

    pub fn of(&self, crd: &str) -> impl Iterator<Item = &str> {
        self.0.get(crd).into_iter().flatten().map(String::as_str)
    }
}

/// The CRDs that a package's newest CSV owns. None if the package cannot be read.
fn owned_crds(package: &Path) -> Option<Vec<String>> {
    let versions = files::list_subfolders(package)
        .ok()?
        .into_iter()
        .filter_map(|folder| Some((parse_tolerant(&files::folder_name(&folder))?, folder)));
    let manifests = versions.max()?.1.join("manifests");
    let name = files::list(&manifests).ok()?.into_iter().find(|name| name.contains("clusterserviceversion"))?;
    let csv = Document::read(&manifests.join(name)).ok()?;
    Some(Csv(csv.root()).owned_crds().map(|entry| entry.get("name").text().to_owned()).collect())
}
