//! Everything that a run will need, asked for at once and before anything is written.

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::rehearsal::Bench;
use super::{Options, Outcome, Report, Step};
use crate::config::Project;
use crate::diagnostic::{ErrorKind, Problem, count};
use crate::hub::{Hub, Snapshot};
use crate::image::{OperatorImageSpec, Pusher, Registries};
use crate::submit::{Address, Identity, Submitter};

/// What may write to the world. A dry run has none.
pub(super) struct Access<'a> {
    pub pusher: Pusher<'a>,
    pub bench: Option<Bench>,
    /// By hub. A forge that is down fails its own hub, and not the others.
    pub submitters: Vec<(&'a str, Result<Submitter<'a>, String>)>,
    pub identity: Option<Identity>,
}

#[derive(Default)]
struct Missing(Vec<anyhow::Error>);

impl Missing {
    fn note<T>(&mut self, result: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        result.map_err(|error| self.0.push(error.into())).ok()
    }
}

pub(super) async fn run<'a>(
    project: &Project,
    hubs: &'a [(Hub, Snapshot)],
    registries: &'a Registries,
    options: &Options,
    report: &mut Report,
) -> Result<Access<'a>> {
    report.begin(Step::Preflight);
    let mut missing = Missing::default();
    let mut access = Access { pusher: Pusher::new(registries), bench: None, submitters: Vec::new(), identity: None };
    let configs: Vec<_> = if hubs.is_empty() {
        vec![project.config.clone()]
    } else {
        hubs.iter().map(|(hub, _)| project.config.for_hub(&hub.config)).collect()
    };
    let mut repositories = IndexSet::new();
    for config in configs.iter().filter(|_| options.runs(Step::Push) || options.runs(Step::Test)) {
        if let Some(spec) =
            missing.note(OperatorImageSpec::new(project, config)).flatten().filter(|_| options.runs(Step::Push))
        {
            missing.note(spec.check_tools());
            repositories.insert(spec.image.with_tag("latest"));
        }
        if options.runs(Step::Push) || options.test.registry.is_none() {
            let own = [config.bundle_repository(), config.catalog_repository()];
            repositories.extend(own.into_iter().filter_map(|repository| missing.note(repository)));
        }
    }
    repositories.extend(options.test.registry.clone().filter(|_| options.runs(Step::Test)));
    let mut refusing = Vec::new();
    for repository in &repositories {
        if !refusing.contains(&repository.registry())
            && missing.note(access.pusher.check_access(repository).await).is_none()
        {
            refusing.push(repository.registry());
        }
    }
    if options.runs(Step::Test) {
        access.bench = missing.note(Bench::prepare(Some(project), &options.test).await);
    }
    for (hub, address) in
        hubs.iter().filter(|_| options.runs(Step::Submit)).filter_map(|(hub, _)| Some((hub, Address::of(hub)?)))
    {
        match Submitter::connect(hub, address).await {
            Err(error) if Problem::within(&error).is_some() => missing.0.push(error),
            connected => access.submitters.push((&hub.name, connected.map_err(|error| format!("{error:#}")))),
        }
        if access.identity.is_none() {
            access.identity = missing.note(Identity::of(project).await);
        }
    }
    refuse(missing.0)?;
    let needs = [
        (repositories.len(), "image repository"),
        (access.bench.iter().map(|bench| bench.clusters.len()).sum(), "cluster"),
        (access.submitters.iter().filter(|(_, forge)| forge.is_ok()).count(), "forge login"),
    ];
    let reached =
        needs.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun).replace("ys", "ies"));
    report.end(Outcome::Done, format!("reached: {}", crate::diagnostic::listed(reached)));
    Ok(access)
}

fn refuse(mut errors: Vec<anyhow::Error>) -> Result<()> {
    let line = |error: &anyhow::Error| {
        format!(
            "- {error:#}{}",
            Problem::within(error)
                .and_then(|problem| problem.help.as_ref())
                .map(|help| format!("\n  {help}"))
                .unwrap_or_default()
        )
    };
    let lines: IndexSet<String> = errors.iter().map(line).collect();
    match lines.len() {
        0 => Ok(()),
        1 => Err(errors.remove(0)),
        number => {
            let kind = errors.iter().map(ErrorKind::of).min().unwrap_or(ErrorKind::Input);
            bail!(Problem::new(
                kind,
                format!("{number} things are missing, and nothing was written\n{}", Vec::from_iter(lines).join("\n"))
            ))
        }
    }
}
