//! Running scenarios on every cluster at once, and those of a release.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use futures_util::future::{join_all, try_join_all};

use super::artifacts::short;
use super::scenarios::{BundleUnderTest, Start};
use super::{Plan, Report, dist};
use crate::bundle::Bundle;
use crate::check;
use crate::cluster::{self, Cluster, Interrupt, Scenario, Setup, TestCatalog, TestResult};
use crate::config::{InstallMode, Project};
use crate::diagnostic::{Problem, count};
use crate::image::{DEFAULT_OPM_IMAGE, Image, Pusher, Registries, bundle_image, catalog_files, catalog_image};
use crate::progress;
use crate::reference::Reference;

/// What the command line says about a test. Anything unset comes from the config.
#[derive(Default)]
pub struct TestOptions {
    pub contexts: Vec<String>,
    pub from: Option<Start>,
    pub modes: Vec<InstallMode>,
    pub every_mode: bool,
    /// Where the test's own images go.
    pub registry: Option<Reference>,
    pub timeout: Option<u64>,
    pub keep: bool,
}

/// Clusters that answer, and all that a test on them needs.
pub(super) struct Bench {
    pub clusters: Vec<Cluster>,
    pub setup: Setup,
}

/// A scenario with where its images go.
pub(super) struct Trial<'a> {
    pub subject: &'a BundleUnderTest<'a>,
    pub scenario: Scenario,
    pub bundles: Reference,
    pub catalogs: Reference,
    pub opm: Option<Reference>,
}

pub(super) async fn connect(project: Option<&Project>, contexts: &[String]) -> Result<Vec<Cluster>> {
    let contexts =
        if contexts.is_empty() { project.map_or(contexts, |project| &project.config.test.contexts) } else { contexts };
    if contexts.is_empty() {
        bail!(
            Problem::input("no cluster is named, and olmship never picks one by itself")
                .help("pass --context NAME or set `test.contexts`; `release --skip test` releases untested")
        );
    }
    try_join_all(
        contexts.iter().collect::<indexmap::IndexSet<_>>().into_iter().map(|context| Cluster::connect(context)),
    )
    .await
}

impl Bench {
    pub async fn prepare(project: Option<&Project>, options: &TestOptions) -> Result<Self> {
        let mut config = project.map(|project| project.config.test.clone()).unwrap_or_default();
        config.timeout = options.timeout.unwrap_or(config.timeout);
        config.install_modes =
            Some(options.modes.clone()).filter(|modes| !modes.is_empty()).unwrap_or(config.install_modes);
        let bench = Self {
            setup: Setup::new(project, config, options.keep)?,
            clusters: connect(project, &options.contexts).await?,
        };
        for cluster in bench.clusters.iter().filter(|_| bench.setup.olm.is_empty()) {
            cluster.catalog_support().await?.ok_or_else(|| cluster.lacks_olm())?;
        }
        Ok(bench)
    }

    /// Each hub's rendering is upgraded to from what that hub has published. A fresh install does not
    /// depend on the edges, so it runs once for renderings that differ in nothing else.
    pub async fn test_release(
        &self,
        plan: &Plan<'_>,
        pusher: &Pusher<'_>,
        options: &TestOptions,
        report: &mut Report,
    ) -> Result<()> {
        let config = &self.setup.config;
        let subjects = plan
            .targets
            .iter()
            .map(|target| BundleUnderTest::new(&target.package, &target.bundle, config.channel.as_deref()))
            .collect::<Result<Vec<_>, _>>()?;
        let mut trials: Vec<Trial> = Vec::new();
        for (target, subject) in plan.targets.iter().zip(&subjects) {
            let upgrade = subject.path(options.from.as_ref().unwrap_or(&Start::Previous))?;
            let is_covered = upgrade.is_some()
                && trials.iter().any(|trial| {
                    trial.scenario.upgrade_path.len() == 1 && installs_alike(trial.subject.bundle, subject.bundle)
                });
            for upgrade_path in (!is_covered).then(|| vec![subject.bundle]).into_iter().chain(upgrade) {
                for scenario in subject.scenarios(
                    upgrade_path,
                    target.hub_name().map(str::to_owned).into_iter().collect(),
                    config,
                    options.every_mode,
                )? {
                    let [bundles, catalogs] = [target.config.bundle_repository(), target.config.catalog_repository()]
                        .map(|own| options.registry.clone().map_or(own, Ok));
                    trials.push(Trial {
                        subject,
                        scenario,
                        bundles: bundles?,
                        catalogs: catalogs?,
                        opm: target.config.catalog_base()?,
                    });
                }
            }
        }
        self.run(Some(plan.project), &trials, pusher, report).await
    }

    pub async fn run(
        &self,
        project: Option<&Project>,
        trials: &[Trial<'_>],
        pusher: &Pusher<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let interrupt = Interrupt::listen();
        let mut errors = Vec::new();
        for (results, outcome) in
            join_all(self.clusters.iter().map(|cluster| self.run_on(cluster, trials, pusher, &interrupt))).await
        {
            report.tests.extend(results);
            errors.extend(outcome.err());
        }
        let folder = dist::write_tests(project, &report.tests)?;
        let failed = report.tests.iter().filter(|result| !result.passed).count();
        if failed > 0 {
            let unrun = trials.len() * self.clusters.len() - report.tests.len();
            let rest = if unrun > 0 { format!(", and {unrun} did not run") } else { String::new() };
            errors.push(
                Problem::operator(format!("{} failed{rest}", count(failed, "scenario")))
                    .help(format!("the cluster's objects and logs are in {}", folder.display()))
                    .into(),
            );
        }
        let last = errors.pop();
        report.errors.extend(errors);
        last.map_or(Ok(()), Err)
    }

    /// Scenarios share CRDs, so on one cluster they take turns. The first failure ends them.
    async fn run_on(
        &self,
        cluster: &Cluster,
        trials: &[Trial<'_>],
        pusher: &Pusher<'_>,
        interrupt: &Interrupt,
    ) -> (Vec<TestResult>, Result<()>) {
        let mut results = Vec::new();
        let outcome = async {
            let support = cluster.ensure_olm(&self.setup.olm).await?;
            for (number, trial) in trials.iter().enumerate() {
                anyhow::ensure!(!interrupt.has_happened(), "the test was interrupted");
                progress::status("Testing", format_args!("{} on {}", trial.scenario.name(), cluster.context));
                let catalog = TestCatalog {
                    image: trial.push(pusher, !support.extracts_content).await?,
                    support,
                    pull_secret: self.setup.config.pull_secret.then(|| trial.pull_secret(pusher.registries)),
                };
                if !results
                    .push_mut(
                        cluster::run(
                            cluster,
                            &trial.scenario,
                            &catalog,
                            &self.setup,
                            interrupt,
                            number + 1 == trials.len(),
                        )
                        .await?,
                    )
                    .passed
                {
                    break;
                }
            }
            Ok(())
        };
        let outcome = outcome.await;
        (results, outcome)
    }
}

/// Whether two bundles differ at most in their edges and metadata.
fn installs_alike(a: &Bundle, b: &Bundle) -> bool {
    let without_edges = |object: crate::bundle::Object| {
        let mut value = object.0.to_json();
        json_patch::merge(&mut value, &serde_json::json!({"spec": {"replaces": null, "skips": null}}));
        value
    };
    a.objects().count() == b.objects().count()
        && a.objects().zip(b.objects()).all(|(a, b)| a.0.is_written_like(b.0) || without_edges(a) == without_edges(b))
}

impl Trial<'_> {
    /// Pushes the scenario's bundles and a catalog of their channel, and returns the catalog by digest.
    async fn push(&self, pusher: &Pusher<'_>, needs_opm: bool) -> Result<Reference> {
        let push = async |repository: &Reference, image: Image| {
            // Some registries delete what has no tag.
            if pusher.find(&repository.with_digest(image.digest())).await?.is_none() {
                pusher.push(&repository.with_tag(format!("test-{}", short(image.digest()))), &image).await?;
            }
            anyhow::Ok(repository.with_digest(image.digest()))
        };
        let (subject, scenario) = (self.subject, &self.scenario);
        // The channel keeps its real edges, but OLM pulls only the bundles on the way.
        let unused = subject.channel.entries.iter().filter_map(|entry| {
            Some((entry.name, (subject.package.bundle(entry.name)?, self.bundles.with_tag("not-pushed"))))
        });
        let mut images: BTreeMap<_, _> =
            unused.filter(|(_, (bundle, _))| check::undecodable(bundle).is_empty()).collect();
        for bundle in &scenario.upgrade_path {
            images.insert(bundle.require_csv()?.name(), (bundle, push(&self.bundles, bundle_image(bundle)?).await?));
        }
        let start = subject.start_channel(scenario);
        let files = catalog_files(
            &scenario.package,
            &scenario.channel,
            &[&subject.channel].into_iter().chain(&start).collect::<Vec<_>>(),
            &images,
        );
        let base = needs_opm
            .then(|| self.opm.clone().map_or_else(|| DEFAULT_OPM_IMAGE.parse(), Ok))
            .transpose()
            .map_err(Problem::input)?;
        push(&self.catalogs, catalog_image(files, base.as_ref().map(|base| (base, pusher.registries))).await?).await
    }

    fn pull_secret(&self, registries: &Registries) -> crate::secret::Secret {
        let in_csvs = self
            .scenario
            .upgrade_path
            .iter()
            .filter_map(|bundle| bundle.csv())
            .flat_map(|csv| csv.images())
            .filter_map(|image| image.text().parse().ok());
        let images: Vec<Reference> = in_csvs.chain([self.bundles.clone(), self.catalogs.clone()]).collect();
        registries.docker_config(images.iter().map(Reference::registry).collect())
    }
}
