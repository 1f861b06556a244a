//! What a pipeline does on each merge: tag the version that the commits call for and release it, or finish the last one.

use anyhow::{Result, bail};

use super::{Finished, Options, notify, run, run_saving, status};
use crate::bump::{self, CommitStyle, InGit, Origin, Overtaken, Request, Unfinished};
use crate::config::{Author, Project};
use crate::diagnostic::Problem;
use crate::progress;
use crate::submit::{Identity, Stage};
use crate::version::{Level, Version};

/// How often a merge may come between the fetch and the push.
const ATTEMPTS: usize = 3;

pub enum AutoRelease {
    Ran(Box<Finished>),
    /// With the reason.
    Skipped(String),
}

enum Due {
    New(Version),
    /// The configured version is tagged, and these hubs have no pull request for it.
    Unsubmitted(Vec<String>),
    Nothing,
}

pub async fn auto_release(project: &Project, options: &Options, skips_ci: bool) -> Result<AutoRelease> {
    let origin = Origin::of(project).await?;
    for _ in 0..ATTEMPTS {
        let start = origin.catch_up().await?;
        let project = project.reopen()?;
        let version = match due(&project, &origin).await? {
            Due::New(version) => version,
            Due::Unsubmitted(hubs) => return finish(&project, hubs, &origin, options).await,
            Due::Nothing => return Ok(nothing_new(&project)),
        };
        let level = Level::Exact { version: version.clone(), numbers: 3 };
        let options = Options { bump: Some(level.clone()), ..options.clone() };
        let finished = run_saving(&project, &options, async |_, log| {
            if log.has_failed() {
                bail!(Problem::outside(format!("{version} is not tagged, since a hub cannot take it")));
            }
            tag(&project, &level, skips_ci).await?;
            let tag = project.config.bump.tag(&version);
            origin.publish(&tag, &start).await?;
            progress::status("Tagged", tag);
            Ok(())
        });
        let finished = finished.await;
        match finished.errors.iter().find_map(anyhow::Error::downcast_ref) {
            Some(Overtaken::ByCommit) => progress::status("Restarting", "since the branch has moved on"),
            Some(Overtaken::ByTag) => {
                return Ok(AutoRelease::Skipped(format!("another run has tagged {version}, and releases it")));
            }
            None => {
                notify::send(&project, &options, &finished).await;
                return Ok(AutoRelease::Ran(Box::new(finished)));
            }
        }
    }
    bail!(
        Problem::outside(format!("the branch moved on {ATTEMPTS} times before the release could be pushed"))
            .help("run this again")
    )
}

async fn due(project: &Project, origin: &Origin) -> Result<Due> {
    let current = &project.config.version;
    let (statuses, errors) = status(project, &[], None).await?;
    if let Some(error) = errors.into_iter().next() {
        return Err(error);
    }
    let unsubmitted = statuses.iter().filter(|status| status.stage == Stage::NotSubmitted);
    let unsubmitted: Vec<_> = unsubmitted.map(|status| status.hub.clone()).collect();
    let is_nowhere = unsubmitted.len() == statuses.len();
    let is_tagged = origin.has_tag(&project.config.bump.tag(current)).await?;
    // Someone has set this version by hand.
    if !is_tagged && is_nowhere {
        return Ok(Due::New(current.clone()));
    }
    let next = bump::next_version(project, is_tagged)?;
    Ok(if next > *current {
        Due::New(next)
    } else if is_tagged && (is_nowhere || !unsubmitted.is_empty()) {
        Due::Unsubmitted(unsubmitted)
    } else {
        Due::Nothing
    })
}

fn nothing_new(project: &Project) -> AutoRelease {
    AutoRelease::Skipped(format!("no commit since {} calls for a release", project.config.version))
}

async fn tag(project: &Project, level: &Level, skips_ci: bool) -> Result<()> {
    let Identity { name, email, .. } = Identity::of(project).await?;
    let style = CommitStyle { author: Some(Author { name, email }), skips_ci };
    // Dated as the release has rendered and checked it.
    let request = Request { level, operand: None, allow_backwards: false, dated_by_commit: true };
    let unfinished = Unfinished::lock(project)?;
    bump::run(project, &request, InGit::CommitAndTag(style), Some(&unfinished))?;
    unfinished.finish()
}

/// Later commits must not get into the version, whose image another hub may name already.
async fn finish(project: &Project, mut hubs: Vec<String>, origin: &Origin, options: &Options) -> Result<AutoRelease> {
    let tag = project.config.bump.tag(&project.config.version);
    let work = async {
        let tagged = project.reopen()?;
        hubs.retain(|hub| tagged.config.hubs.contains_key(hub));
        if hubs.is_empty() && !tagged.config.hubs.is_empty() {
            return Ok(nothing_new(project));
        }
        progress::status("Finishing", format_args!("the release of {tag}"));
        Ok(AutoRelease::Ran(Box::new(run(&tagged, &Options { hubs, ..options.clone() }).await)))
    };
    origin.at_tag(&tag, work).await
}
