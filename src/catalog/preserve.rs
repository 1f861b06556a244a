//! Decides what happens to content that is in a committed catalog but not in its template. It is moved into the
//! template, kept in the catalog, or reported as lost.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use olmship_base::diagnostic::{Finding, Location, Problem};
use olmship_check::Checker;
use olmship_olm::catalog::catalog_only::{CatalogOnly, InTemplate};
use olmship_olm::catalog::losses::{Loss, lost_edges, lost_packages, undone_edits};
use olmship_olm::catalog::render::Rendering;
use olmship_olm::catalog::{BasicEditor, KnownBundleImages, ParsedTemplate, Template, catalog_only};
use olmship_olm::graph::openshift_span;
use olmship_olm::settings::TemplateKind;
use olmship_olm::version::{OpenShift, Version};

use super::Action;

/// Renders the catalogs for a `catalog` action, and records whether content that is only in a committed catalog, and
/// not in its template, is kept or lost.
pub struct Preserver<'a> {
    action: &'a Action,
    notes: Vec<String>,
    /// The descriptions of the kept content, each with the catalogs that have it.
    kept: IndexMap<String, BTreeSet<OpenShift>>,
    lost: IndexMap<String, (Location, BTreeSet<OpenShift>)>,
}

#[derive(PartialEq)]
enum Handling {
    Kept,
    /// The content would be lost, which is an error unless the user waives it.
    Lost,
    /// The user asked for the change that removes or replaces the content.
    Superseded,
}

impl<'a> Preserver<'a> {
    pub fn new(action: &'a Action) -> Self {
        Self { action, notes: Vec::new(), kept: IndexMap::new(), lost: IndexMap::new() }
    }

    fn handling(&self, found: &CatalogOnly) -> Handling {
        match (self.action, found.in_template) {
            // It is unclear whether the user removed the content from the template or never put it there.
            (Action::Render, InTemplate::Absent) => Handling::Lost,
            (Action::Render, _) => Handling::Superseded,
            // A semver template cannot store the content, so the hub would drop it when it renders the next release.
            (Action::Migrate(Some(TemplateKind::Semver)), InTemplate::Absent) if found.side_file.is_none() => {
                Handling::Lost
            }
            (Action::Migrate(_), InTemplate::SubjectAbsent) | (_, InTemplate::Different) => Handling::Lost,
            (_, InTemplate::Absent) => Handling::Kept,
            (_, InTemplate::SubjectAbsent) => Handling::Superseded,
        }
    }

    /// Copies the content that all of a template's catalogs have into the template, so that it survives the hub's next
    /// rendering. Returns whether anything was copied.
    pub fn move_into(&mut self, template: &mut Template, known_images: &KnownBundleImages) -> Result<bool, Problem> {
        let package = known_images.package;
        let Some(name) = template.name.clone().filter(|_| template.kind == TemplateKind::Basic) else {
            return Ok(false);
        };
        // Leave a template alone unless the catalog command changes it anyway. Otherwise a command with nothing to do
        // would still open a pull request.
        if package.template(&name).is_some_and(|old| old.text() == template.document.text()) {
            return Ok(false);
        }
        let rendered = package.catalog_versions();
        let parsed_template = ParsedTemplate::of(template, known_images)?;
        let versions = template.catalogs.iter().filter(|version| rendered.contains(version));
        let mut each = versions.map(|version| catalog_only::find(package, *version, template.kind, &parsed_template));
        let mut shared = each.next().unwrap_or_default();
        shared.retain(|found| self.handling(found) == Handling::Kept);
        for others in each {
            let others: HashSet<_> = others.iter().map(CatalogOnly::identity).collect();
            shared.retain(|found| others.contains(&found.identity()));
        }
        if shared.is_empty() {
            return Ok(false);
        }
        template.edit(|value| catalog_only::add_to(BasicEditor(value).objects(), &shared))?;
        let note =
            |found: &CatalogOnly| format!("{} was only in the catalogs, and is now in {name} too", found.describe());
        self.notes.extend(shared.iter().map(note));
        Ok(true)
    }

    pub fn render<'o>(
        &mut self,
        kind: TemplateKind,
        parsed_template: &ParsedTemplate<'o>,
        known_images: &KnownBundleImages<'o>,
        versions: Vec<OpenShift>,
    ) -> Result<Rendering<'o>, Problem> {
        let mut kept = Vec::new();
        let mut losses = lost_packages(known_images.package, versions[0]);
        for found in catalog_only::find(known_images.package, versions[0], kind, parsed_template) {
            match self.handling(&found) {
                Handling::Kept => {
                    self.kept.entry(found.describe()).or_default().extend(&versions);
                    kept.push(found);
                }
                Handling::Lost => losses.push(found.as_loss()),
                Handling::Superseded => {}
            }
        }
        // `render`, `migrate` and `withdraw --all` are meant to change the upgrade graph, so they report no lost edges.
        // The upgrade check reports any users whom such a change harms.
        if !matches!(self.action, Action::Render | Action::Migrate(_) | Action::Remove) {
            let is_withdrawn =
                |version: &Version| matches!(self.action, Action::Withdraw(all) if all.contains(version));
            losses.extend(lost_edges(known_images.package, versions[0], kind, parsed_template, is_withdrawn));
            losses.extend(self.undone_edits(parsed_template, known_images, versions[0])?);
        }
        let mut rendering = match self.action {
            Action::Render => Rendering::of_template(parsed_template, known_images, versions)?,
            _ => Rendering::keeping(parsed_template, known_images, versions, &kept)?,
        };
        losses.append(&mut rendering.lost_properties);
        for Loss { what, location } in losses {
            self.lost.entry(what).or_insert((location, BTreeSet::new())).1.extend(&rendering.versions);
        }
        Ok(rendering)
    }

    fn undone_edits(
        &self,
        parsed_template: &ParsedTemplate,
        known_images: &KnownBundleImages,
        version: OpenShift,
    ) -> Result<Vec<Loss>, Problem> {
        let templates = Template::all(known_images.package)?;
        let old = templates.iter().find(|template| template.catalogs.contains(&version));
        // If opm rejects the old template, there is no graph to compare with. That is no error, because the user's
        // `catalog` command may be what fixes the template.
        let Some(Ok(old)) = old.map(|template| ParsedTemplate::of(template, known_images)) else {
            return Ok(Vec::new());
        };
        let added = if let Action::Add { version, .. } = self.action { vec![version] } else { Vec::new() };
        Ok(undone_edits(known_images.package, version, &old.graph, &parsed_template.graph, &added))
    }

    /// Returns the notes about moved and kept content, and a finding for each loss.
    pub fn finish(mut self, checker: &Checker) -> (Vec<String>, Vec<Finding>) {
        let span = |versions: BTreeSet<OpenShift>| openshift_span(&versions.into_iter().collect::<Vec<_>>());
        self.notes.extend(self.kept.into_iter().map(|(what, versions)| {
            format!(
                "{what} stays in the catalog of {}; no template has it, so `make catalogs` would drop it",
                span(versions)
            )
        }));
        let finding = |(what, (location, versions))| {
            let message =
                format!("the catalog of {} would lose {what}, which its template does not give", span(versions));
            checker.lost_catalog_content(location, message)
        };
        (self.notes, self.lost.into_iter().map(finding).collect())
    }
}
