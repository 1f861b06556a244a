//! The plan of an `olmship catalog` action for one package: every file that changes, and the result of checking the new
//! catalogs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use olmship_base::diagnostic::{Finding, Problem, Severity, count};
use olmship_check::{CatalogVerdict, Catalogs, CheckResult};
use olmship_olm::catalog::render::{Rendering, groups};
use olmship_olm::catalog::{KnownBundleImages, ParsedTemplate, PulledBundles, Template, validate};
use olmship_olm::graph;
use olmship_olm::graph::{Catalog, openshift_span};
use olmship_olm::hub::{FACTS, FileChange, Package, TEMPLATES};
use olmship_olm::profile::GraphMode;
use olmship_olm::reference::Reference;
use olmship_olm::settings::Olm;
use olmship_olm::version::OpenShift;
use olmship_remote::image;
use serde::Serialize;

use super::drift::Drift;
use super::edit::{Edit, EditContext};
use super::preserve::Preserver;
use super::{Action, images, stalled_upgrades};

const PULLS_AT_ONCE: usize = 8;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The changed files, by path in the hub.
    #[serde(skip)]
    pub files: BTreeMap<String, FileChange>,
    /// The OpenShift versions whose catalogs change.
    pub catalogs: BTreeSet<OpenShift>,
    pub changes: Vec<String>,
    /// How the catalogs differed from their templates before this change.
    pub drift: Vec<Drift>,
    pub notes: IndexSet<String>,
    pub verdicts: Vec<CatalogVerdict>,
    /// Manual steps for users whom no upgrade edge can help.
    pub steps: Vec<String>,
    #[serde(skip)]
    pub check: CheckResult,
}

impl Plan {
    pub async fn new(action: &Action, context: EditContext<'_>, edit: Edit) -> Result<Self> {
        let Edit { package: mut after, mut templates, files, known, located, notes } = edit;
        let before = context.package;
        let mut plan = Self { files, notes, ..Self::default() };
        let pulled = pull_missing(context, &templates, known).await?;
        let known_images = KnownBundleImages::new(before, &pulled);
        let mut preserver = Preserver::new(action);
        let mut have_gained = Vec::new();
        for template in &mut templates {
            have_gained.push(preserver.move_into(template, &known_images)?);
        }
        let parsed_templates = templates
            .iter()
            .map(|template| ParsedTemplate::of(template, &known_images))
            .collect::<Result<Vec<_>, _>>()?;
        for ((template, parsed_template), has_gained) in templates.iter().zip(&parsed_templates).zip(have_gained) {
            plan.write_template(template, &mut after);
            for versions in groups(parsed_template, before) {
                let rendering = preserver.render(template.kind, parsed_template, &known_images, versions)?;
                // Content that moved into the template must be removed from the additional file in the catalog's folder
                // that held it. Otherwise the hub's next rendering would contain it twice.
                if has_gained || !rendering.differences.is_empty() {
                    plan.write_catalogs(&rendering, before)?;
                }
            }
        }
        plan.find_drift(action, &known_images)?;
        if plan.files.is_empty() {
            return Ok(plan);
        }
        let (notes, losses) = preserver.finish(context.checker);
        plan.notes.extend(notes);
        let (old, new) = affected_graphs(before, &after, parsed_templates);
        plan.changes = graph::changes(&old, &new);
        let old = Catalogs { package: before, catalogs: old };
        let new = Catalogs { package: &after, catalogs: new };
        (plan.check, plan.verdicts) = context.checker.catalog_change(&old, &new);
        let mut offers = context.checker.new_offers(&old, &new, &pulled);
        // In a local checkout the user wrote the templates, so offering a version in the wrong channel or on an
        // unsupported OpenShift version is at most a warning.
        if !context.publishes {
            offers.iter_mut().for_each(|finding| finding.severity = finding.severity.min(Severity::Warning));
        }
        plan.add_findings(losses.into_iter().chain(offers));
        if matches!(action, Action::Withdraw(_) | Action::Repair { .. })
            && let Some(verdict) = plan.verdicts.iter().find(|verdict| verdict.olm == Olm::Classic)
        {
            plan.steps = stalled_upgrades::manual_steps(action, before, &old.catalogs, &new.catalogs);
            plan.steps.extend(verdict.manual_steps());
        }
        if context.publishes && plan.check.count(Severity::Error) == 0 {
            plan.confirm_images(context, &templates, &located).await?;
        }
        Ok(plan)
    }

    fn add_findings(&mut self, findings: impl Iterator<Item = Finding>) {
        for finding in findings {
            if finding.waiver.is_some() { self.check.waived.push(finding) } else { self.check.findings.push(finding) }
        }
    }

    /// Confirms that each image which no catalog lists yet exists. The edit has already looked up the `located` ones.
    async fn confirm_images(
        &mut self,
        context: EditContext<'_>,
        templates: &[Template],
        located: &HashSet<String>,
    ) -> Result<()> {
        let unlisted = images::unlisted(context.package, templates);
        if let Some(registries) = context.confirm_with {
            return images::confirm(unlisted.into_iter().filter(|image| !located.contains(*image)), registries).await;
        }
        if !unlisted.is_empty() {
            self.notes.insert(format!(
                "this dry run has not confirmed {}; --online or a real run looks each one up, also in the hub's former registry namespace",
                count(unlisted.len(), "bundle image")
            ));
        }
        Ok(())
    }

    /// Compares every catalog with its template. If one template cannot be rendered, the others are still compared
    /// before the error is returned.
    pub async fn compare_all(&mut self, context: EditContext<'_>) -> Result<()> {
        let templates = Template::all(context.package)?;
        let pulled = pull_missing(context, &templates, PulledBundles::new()).await?;
        let known_images = KnownBundleImages::new(context.package, &pulled);
        let results: Vec<_> = templates.iter().map(|template| self.compare(template, &known_images)).collect();
        Ok(results.into_iter().collect::<Result<(), _>>()?)
    }

    pub fn deleted(&self) -> impl Iterator<Item = &String> {
        self.files.iter().filter(|(_, change)| **change == FileChange::Delete).map(|(path, _)| path)
    }

    fn write_template(&mut self, template: &Template, package: &mut Package) {
        let Some(name) = &template.name else { return };
        let file = format!("{TEMPLATES}{name}");
        let path = package.path_in_hub(&file);
        let text = template.document.text();
        let old = package.template(name);
        if old.is_some_and(|old| old.text() == text) {
            self.files.remove(&path);
        } else if !template.images().is_empty() {
            self.files.insert(path, FileChange::Write(text.into()));
        } else if old.is_some() {
            // The hub's bot creates a new template with the next release.
            self.files.insert(path, FileChange::Delete);
        }
        package.set_file(&file, template.document.clone());
    }

    fn write_catalogs(&mut self, rendering: &Rendering, package: &Package) -> Result<(), Problem> {
        let files = rendering.files(package)?;
        for version in &rendering.versions {
            self.catalogs.insert(*version);
            for name in package.catalog_files(*version) {
                self.files.insert(package.path_in_hub(name), FileChange::Delete);
            }
            for (name, text) in &files {
                let path = package.path_in_hub(&format!("catalogs/{version}/{name}"));
                match text {
                    Some(text) => self.files.insert(path, FileChange::Write(text.as_bytes().to_vec())),
                    None => self.files.remove(&path),
                };
            }
        }
        Ok(())
    }

    /// Records the drift of the catalogs that the plan overwrites, and of the catalog that `add-openshift` copies.
    fn find_drift(&mut self, action: &Action, known_images: &KnownBundleImages) -> Result<(), Problem> {
        let rendered = known_images.package.catalog_versions();
        let mut concerned = self.catalogs.clone();
        match action {
            Action::Remove => return Ok(()),
            Action::AddOpenShift(version) => concerned.extend(rendered.range(..version).next_back()),
            _ => {}
        }
        for mut template in Template::all(known_images.package)? {
            let is_replaced = matches!(action, Action::Migrate(_));
            template
                .catalogs
                .retain(|version| rendered.contains(version) && (is_replaced || concerned.contains(version)));
            if !template.catalogs.is_empty()
                && let Err(problem) = self.compare(&template, known_images)
            {
                let span = openshift_span(&template.catalogs);
                self.notes.insert(format!("the catalog of {span} could not be compared with its template: {problem}"));
            }
        }
        Ok(())
    }

    fn compare(&mut self, template: &Template, known_images: &KnownBundleImages) -> Result<(), Problem> {
        if template.name.is_none() {
            let span = openshift_span(&template.catalogs);
            self.notes.insert(format!(
                "the catalog of {span} has no template: it gets no new releases, and the hub's `make catalogs` deletes it"
            ));
            let files = template.catalogs.iter().flat_map(|version| known_images.package.catalog_documents(*version));
            return validate::catalog(files).map_err(|refusal| refusal.to_problem(&format!("the catalog of {span}")));
        }
        let parsed_template = ParsedTemplate::of(template, known_images)?;
        for versions in groups(&parsed_template, known_images.package) {
            let rendering = Rendering::of_template(&parsed_template, known_images, versions)?;
            let is_missing = known_images.package.catalog_files(rendering.versions[0]).next().is_none();
            self.drift.extend(Drift::of(template, &rendering, is_missing));
        }
        Ok(())
    }
}

/// The upgrade graphs of the catalogs that an edit affects, before and after the edit.
fn affected_graphs<'a>(
    before: &'a Package,
    after: &'a Package,
    templates: Vec<ParsedTemplate<'a>>,
) -> (Vec<Catalog<'a>>, Vec<Catalog<'a>>) {
    let mut old = before.published_catalogs();
    if after.mode() == GraphMode::Catalog {
        let new: Vec<_> = templates.into_iter().map(|template| template.graph).collect();
        old.retain(|catalog| new.iter().any(|other| other.overlaps(catalog)));
        return (old, new);
    }
    let mut new = after.published_catalogs();
    let emptied = old.iter().filter(|catalog| !new.iter().any(|other| other.overlaps(catalog)));
    let emptied: Vec<_> = emptied.map(|catalog| Catalog { channels: Vec::new(), ..catalog.clone() }).collect();
    new.extend(emptied);
    (old, new)
}

/// With `--online`, pulls the bundle images that cannot be rendered from the hub's files, and adds them to `known`.
/// Without it, rendering later fails on the first such image.
async fn pull_missing(
    context: EditContext<'_>,
    templates: &[Template],
    mut known: PulledBundles,
) -> Result<PulledBundles> {
    let Some(registries) = context.pull_from else { return Ok(known) };
    let known_images = KnownBundleImages::new(context.package, &known);
    let mut missing = IndexMap::new();
    for template in templates {
        for image in template.images() {
            if template.catalogs.iter().any(|version| known_images.lacks(image.text(), FACTS.content_for(*version))) {
                missing
                    .insert(image.text(), image.text().parse::<Reference>().map_err(|reason| image.problem(reason))?);
            }
        }
    }
    let pull = async |(name, image): (&str, Reference)| {
        anyhow::Ok((name.to_owned(), image::pull_bundle(&image, registries).await?))
    };
    let pulled: PulledBundles = stream::iter(missing).map(pull).buffered(PULLS_AT_ONCE).try_collect().await?;
    known.extend(pulled);
    Ok(known)
}
