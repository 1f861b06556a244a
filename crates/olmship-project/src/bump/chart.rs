//! Updates the versions in the chart of `publish.chart`, and tells whether a chart has missed a bump.
//!
//! A chart's `version` may equal the operator's, or have numbers of its own. Its `appVersion` is free text, which may
//! also be the version of something else.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use olmship_base::diagnostic::Problem;
use olmship_base::yaml::{Document, Node};
use olmship_base::{files, progress, yaml};
use olmship_olm::version;
use olmship_olm::version::{Level, Version};

use super::plan::Edit;
use super::version_files::{Edits, moved_by_convention};
use super::{Request, history};
use crate::config::{ChartConfig, Project};
use crate::work_tree::Revisions;

/// Maps the real paths of Chart.yaml and values.yaml to the paths that the user knows them by. Chart.yaml comes first.
pub(super) fn named(project: &Project) -> Result<IndexMap<PathBuf, PathBuf>> {
    let Some(config) = &project.config.publish.chart else { return Ok(IndexMap::new()) };
    let chart = project.chart_file(config)?;
    let values = chart.with_file_name("values.yaml");
    let mut paths = IndexMap::from([(dunce::canonicalize(&chart)?, chart)]);
    if files::is_present(&values)? {
        project.require_own(&values)?;
        paths.insert(dunce::canonicalize(&values)?, values);
    }
    Ok(paths)
}

/// Adds the edits that move the chart from the operator's version `from` to `to`.
pub(super) fn move_version(project: &Project, from: &Version, to: &Version, edits: &mut Edits) -> Result<()> {
    let paths = named(project)?;
    let Some((chart_file, shown)) = paths.first() else { return Ok(()) };
    for (real, path) in &paths {
        if !edits.contains_key(real) {
            edits.insert(real.clone(), Edit::read(path)?);
        }
    }
    let before = Document::parse(shown, edits[chart_file].new.clone())?;
    let own = version_of(&before).as_typed();
    let is_edited = is_edited_since_commit(project, &before, from)?;
    // The user may have bumped the chart by hand, or only the config. A `version` with numbers of its own may also
    // equal the operator's next version by chance.
    let mut is_bumped = mentions(before.root().get("appVersion"), to);
    is_bumped |= mentions(version_of(&before), to) && (from == to || is_edited);
    for (real, path) in paths.iter().skip(1) {
        is_bumped |= moved_by_convention(project, to, to, path, &edits[real].new)?.is_some();
    }
    let mut move_from = |held: &Version| {
        let mut is_found = false;
        for (real, path) in &paths {
            if let Some(text) = moved_by_convention(project, held, to, path, &edits[real].new)? {
                edits[real].new = text;
                is_found = true;
            }
        }
        anyhow::Ok(is_found)
    };
    let mut held = from.clone();
    if !move_from(from)? && !is_bumped {
        for earlier in history::recent_versions(project)?.into_iter().filter(|earlier| earlier < to) {
            if move_from(&earlier)? {
                held = earlier;
                break;
            }
        }
    }
    let after = Document::parse(shown, edits[chart_file].new.clone())?;
    if is_bumped || version_of(&after).as_typed() != own || (*to < held && is_edited) {
        return Ok(());
    }
    if *to < held && version::parse_tolerant(own).is_some_and(|own| !is_placeholder(&own)) {
        let message = format!(
            "cannot choose the chart's version after {own}, because the operator goes back from {held} to {to}"
        );
        bail!(Problem::input(message).at(version_of(&before).location()).help(format!(
            "set `version` to an unused one below that of the chart for {held}, so that Helm does not take the older operator as the newest. If `appVersion` is the operator's, set it to {to}. Then run this again"
        )));
    }
    if let Some(raised) = raised(own, &held, to) {
        progress::status("Raising", format_args!("the chart's own version from {own} to {raised}"));
        let mut wanted = after.root().to_json();
        wanted["version"] = raised.into();
        edits[chart_file].new = yaml::rewrite(after.root(), &wanted)?;
    }
    Ok(())
}

/// Whether the user has changed the chart's `version` since the current commit, at which the operator had `from`.
fn is_edited_since_commit(project: &Project, chart: &Document, from: &Version) -> Result<bool> {
    let Some(revisions) = Revisions::around(project.root())? else { return Ok(false) };
    if history::committed_version(project, &Request::of(&Level::Tag)).as_ref() != Some(from) {
        return Ok(false);
    }
    let Some(text) = revisions.text_at("HEAD", chart.path())? else { return Ok(false) };
    Ok(version_of(&Document::parse(chart.path(), text)?).as_typed() != version_of(chart).as_typed())
}

fn version_of(chart: &Document) -> Node<'_> {
    chart.root().get("version")
}

fn is_placeholder(version: &Version) -> bool {
    (version.major, version.minor, version.patch) == (0, 0, 0)
}

/// Moves a chart's own version as far as the operator's version moves. A pipeline that never commits its bumps then
/// still gets a new chart version for each release. Returns None unless the operator moves forward.
fn raised(chart: &str, from: &Version, to: &Version) -> Option<String> {
    let own = version::parse_tolerant(chart).filter(|own| from < to && !is_placeholder(own))?;
    let plus = |own: u64, from: u64, to: u64| own.saturating_add(to - from);
    let mut raised = if to.major > from.major {
        Version::new(plus(own.major, from.major, to.major), to.minor, to.patch)
    } else if to.minor > from.minor {
        Version::new(own.major, plus(own.minor, from.minor, to.minor), to.patch)
    } else if to.patch > from.patch {
        Version::new(own.major, own.minor, plus(own.patch, from.patch, to.patch))
    } else {
        // The chart of a prerelease keeps its numbers for the next prerelease, and for the final version.
        let keeps_numbers = !own.pre.is_empty() && own.pre == from.pre;
        Version::new(own.major, own.minor, own.patch.saturating_add(u64::from(!keeps_numbers)))
    };
    raised.pre = to.pre.clone();
    Some(format!("{}{raised}", if chart.starts_with('v') { "v" } else { "" }))
}

/// Returns the name and version of the release's chart, without running Helm. If `--set` or a tag gives the project
/// another version than its config file has, the result is the version that a bump would give the chart.
pub fn chart_name_and_version(project: &Project, config: &ChartConfig) -> Result<(String, String)> {
    let chart = read(project, config)?;
    let own = version_of(&chart).as_typed();
    let to = &project.config.version;
    let from = saved_version(project).unwrap_or_else(|| to.clone());
    let is_set_by_hand =
        from != *to && mentions(version_of(&chart), to) && is_edited_since_commit(project, &chart, &from)?;
    let version = if is_set_by_hand || mentions(chart.root().get("appVersion"), to) {
        None
    } else {
        version::replace_in(own, &from.to_string(), &to.to_string()).or_else(|| raised(own, &from, to))
    };
    Ok((chart.root().get("name").as_typed().to_owned(), version.unwrap_or_else(|| own.to_owned())))
}

fn read(project: &Project, config: &ChartConfig) -> Result<Document, Problem> {
    let path = project.chart_file(config)?;
    Document::parse(&path, project.read_text(&path)?)
}

fn saved_version(project: &Project) -> Option<Version> {
    Request::of(&Level::Tag).version_in(project.written.root())
}

fn mentions(field: Node, version: &Version) -> bool {
    version::replace_in(field.as_typed(), &version.to_string(), "").is_some()
}

/// Fails if Chart.yaml has a placeholder, or still has a version of an earlier release. `published` lists the versions
/// that the hubs have.
pub fn require_chart_bumped(project: &Project, config: &ChartConfig, published: BTreeSet<Version>) -> Result<()> {
    let current = &project.config.version;
    let chart = read(project, config)?;
    let [own, app] = [version_of(&chart), chart.root().get("appVersion")];
    let refusal = |field: Node, reason: String| {
        let name = field.key().text();
        Problem::operator(format!("the chart's `{name}` is {}, {reason}", field.as_typed())).at(field.location()).help(
            format!("set `{name}` for the release of {current}; from then on, `olmship bump` updates it with the operator's version"),
        )
    };
    for field in [own, app].into_iter().filter(|field| !mentions(*field, current)) {
        if version::parse_tolerant(field.as_typed()).is_some_and(|version| is_placeholder(&version)) {
            bail!(refusal(field, "which is a placeholder".to_owned()));
        }
    }
    let tag = history::previous_tag(project)?;
    let mut others = published;
    others.extend(history::recent_versions(project)?.into_iter().chain(saved_version(project)));
    others.extend(tag.iter().map(|tag| tag.version.clone()));
    if !mentions(app, current) && others.iter().any(|other| mentions(app, other)) {
        bail!(refusal(app, format!("but this release is {current}")));
    }
    let Some(revisions) = Revisions::around(project.root())? else { return Ok(()) };
    let is_same_at = |revision: &str| {
        let Some(text) = revisions.text_at(revision, chart.path())? else { return anyhow::Ok(false) };
        Ok(version_of(&Document::parse(chart.path(), text)?).as_typed() == own.as_typed())
    };
    if let Some(tag) = tag
        && is_same_at(&format!("refs/tags/{}", tag.name))?
    {
        bail!(refusal(own, format!("as it was at the tag {}", tag.name)));
    }
    for (revision, version) in history::recent_configs(project)? {
        if !mentions(own, current) && mentions(own, &version) && is_same_at(&revision)? {
            bail!(refusal(own, format!("but this release is {current}")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charts_own_version_moves_as_far_as_the_operators() {
        for (chart, from, to, wanted) in [
            ("0.4.1", "1.2.0", "1.2.1", Some("0.4.2")),
            ("v0.4.1", "1.2.3", "1.3.0", Some("v0.5.0")),
            ("0.4.1", "1.2.3", "1.4.2", Some("0.6.2")),
            ("0.4.1", "1.2.3", "2.0.0", Some("1.0.0")),
            ("0.4", "1.2.0", "1.3.0-rc.1", Some("0.5.0-rc.1")),
            ("0.5.0-rc.1", "1.3.0-rc.1", "1.3.0-rc.2", Some("0.5.0-rc.2")),
            ("0.5.0-rc.2", "1.3.0-rc.2", "1.3.0", Some("0.5.0")),
            ("0.5.0", "1.3.0-rc.2", "1.3.0", Some("0.5.1")),
            ("0.4.1", "2.0.0", "1.9.0", None),
            ("0.4.1", "1.2.0", "1.2.0", None),
            ("0.0.0-dev", "1.2.0", "1.3.0", None),
        ] {
            let raised = raised(chart, &from.parse().unwrap(), &to.parse().unwrap());
            assert_eq!(raised.as_deref(), wanted, "{chart}, {from} to {to}");
        }
    }
}
