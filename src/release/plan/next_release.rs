//! Rendering the next release's bundles without planning a release, for commands such as `check`, `diff` and `graph`.

use anyhow::Result;
use olmship_base::diagnostic::Finding;
use olmship_base::progress;
use olmship_check::{CheckResult, Checker};
use olmship_project::config::Project;
use olmship_project::render::Sources;

use super::{HubBundle, bundles, chart_drift};
use crate::release::load::{HubsRead, read_hubs};

pub struct NextRelease {
    pub checker: Checker,
    pub renderings: Vec<HubBundle>,
    /// The errors of the hubs that could not be read or rendered. The other hubs are still in `renderings`.
    pub errors: Vec<anyhow::Error>,
    sources: Sources,
}

impl NextRelease {
    /// Renders the bundle for the named hubs, or for all hubs if `hubs` is empty. Fails if no hub can be rendered.
    pub async fn render(project: &Project, hubs: &[String]) -> Result<Self> {
        let HubsRead { hubs, unread } = read_hubs(project, hubs).await?;
        let errors = unread.into_iter().map(|(_, error)| error).collect();
        let checker = Checker::new(Some(project.check_settings()))?;
        let mut release = Self { checker, renderings: Vec::new(), errors, sources: Sources::read(project)? };
        for (_, rendering) in bundles::render_each(project, &release.sources, &hubs) {
            match rendering {
                Ok(rendering) => release.renderings.push(rendering),
                Err(error) => release.errors.push(error),
            }
        }
        if release.renderings.is_empty()
            && let Some(error) = release.errors.pop()
        {
            return Err(error);
        }
        Ok(release)
    }

    /// Replaces a hub's bundle with an error if the hub has merged an earlier release but not yet added it to its
    /// catalogs. The upgrade graph of such a hub is not known yet.
    pub fn with_known_graphs(mut self) -> Self {
        for rendering in std::mem::take(&mut self.renderings) {
            match rendering.require_catalogs_caught_up() {
                Ok(()) => self.renderings.push(rendering),
                Err(problem) => self.errors.push(problem.into()),
            }
        }
        self
    }

    /// Fails with the first error that would stop a release of `project` before any image is built.
    pub(in crate::release) async fn require_passing_check(project: &Project) -> Result<()> {
        let release = Self::render(project, &[]).await?.with_known_graphs();
        if let Some(error) = release.errors.into_iter().next() {
            return Err(error);
        }
        for rendering in &release.renderings {
            rendering.require_same_as_published()?;
        }
        let drift = chart_drift::check(project, &release.sources, &release.checker)?;
        let findings = bundles::check(&release.checker, &release.renderings).join(drift).findings;
        match findings.into_iter().find(Finding::is_blocking) {
            Some(finding) => Err(olmship_check::as_problem(finding).into()),
            None => Ok(()),
        }
    }

    /// Compares the project's Helm chart with the bundle. If the chart cannot be rendered, that is added to `errors`.
    pub fn check_chart(&mut self, project: &Project) -> CheckResult {
        chart_drift::check(project, &self.sources, &self.checker).unwrap_or_else(|error| {
            self.errors.push(error);
            CheckResult::default()
        })
    }

    pub fn check(&self) -> CheckResult {
        // This is only a warning, because commits made after a release must pass `check` before the version is bumped.
        for problem in self.renderings.iter().filter_map(|rendering| rendering.require_same_as_published().err()) {
            progress::warn(format_args!("{problem}; the next release needs a bump"));
        }
        bundles::check(&self.checker, &self.renderings)
    }
}
