//! Testing a bundle or a package on disk.

use super::rehearsal::{Bench, TestOptions, Trial};
use std::path::Path;

use anyhow::{Result, bail};

use super::scenarios::{BundleUnderTest, Start};
use super::{Outcome, Report, Step};
use crate::bundle::Bundle;
use crate::check;
use crate::config::Project;
use crate::diagnostic::{Problem, count};
use crate::image::{Pusher, Registries};

/// Installs a bundle, or walks a package from its oldest version to its newest.
pub async fn test_path(path: &Path, project: Option<&Project>, options: &TestOptions) -> Report {
    let mut report = Report::default();
    report.begin(Step::Test);
    match walk(path, project, options, &mut report).await {
        Ok(()) => report.end(Outcome::Done, format!("{} passed", count(report.tests.len(), "scenario"))),
        Err(error) => report.fail(error),
    }
    report
}

async fn walk(path: &Path, project: Option<&Project>, options: &TestOptions, report: &mut Report) -> Result<()> {
    let packages = check::CheckPath::at(path)?.packages(&crate::profile::NO_RULES)?;
    let [package] = packages.as_slice() else {
        bail!(Problem::input(format!("{} holds {} packages; name one of them", path.display(), packages.len())))
    };
    let newest = package.bundles.last().ok_or_else(|| Problem::input(format!("{} holds no bundle", path.display())))?;
    (report.package, report.version) = (newest.package().to_owned(), newest.version());
    // A bundle whose CSV cannot be read sorts first, and may be the very one that was meant.
    refuse_undecodable(package.bundles.iter().filter(|bundle| bundle.version().is_none()).chain([newest]), report)?;
    let subject =
        BundleUnderTest::new(package, newest, project.and_then(|project| project.config.test.channel.as_deref()))?;
    let upgrade_path = subject.path(options.from.as_ref().unwrap_or(&Start::Oldest))?.unwrap_or_else(|| vec![newest]);
    refuse_undecodable(upgrade_path.iter().copied(), report)?;
    let own = project.and_then(|project| project.config.bundle_repository().ok());
    let repository = options.registry.clone().or(own).ok_or_else(|| {
        Problem::input("the test needs a place for its images")
            .help("pass --registry with a repository that the cluster can pull from")
    })?;
    let opm = project.map(|project| project.config.catalog_base()).transpose()?.flatten();
    let bench = Bench::prepare(project, options).await?;
    let trial = |scenario| Trial {
        subject: &subject,
        scenario,
        bundles: repository.clone(),
        catalogs: repository.clone(),
        opm: opm.clone(),
    };
    let trials: Vec<_> = subject
        .scenarios(upgrade_path, Vec::new(), &bench.setup.config, options.every_mode)?
        .into_iter()
        .map(trial)
        .collect();
    bench.run(project, &trials, &Pusher::new(&Registries::new(project)), report).await
}

fn refuse_undecodable<'a>(bundles: impl Iterator<Item = &'a Bundle>, report: &mut Report) -> Result<()> {
    let findings: Vec<_> = bundles.flat_map(check::undecodable).collect();
    if findings.is_empty() {
        return Ok(());
    }
    report.check = Some(check::CheckResult { findings, ..check::CheckResult::default() });
    bail!(Problem::operator("OLM could not decode the bundle, so nothing was pushed"))
}
