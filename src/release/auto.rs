//! `auto-release`, which a pipeline runs after each merge. It tags and releases the version that the new commits call
//! for, or finishes an earlier release that has not reached every hub or is not fully published.

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::progress;
use olmship_olm::version::{Level, Version};
use olmship_project::bump;
use olmship_project::bump::{CommitStyle, InGit, Origin, Overtaken, Request, Unfinished};
use olmship_project::config::{Author, Config, Project};
use olmship_remote::submit::{Identity, Restart, Stage};

use super::{
    Finished, HubBundle, Inputs, Log, NextRelease, Options, PublishProgress, Step, load, notify, run_with_save,
    run_without_locking, status,
};

/// How many times to try if other commits keep landing on the branch between the fetch and the push.
const ATTEMPTS: usize = 3;

pub struct AutoOptions {
    /// The branch to release from. None means the default branch of origin.
    pub branch: Option<String>,
    /// Whether to mark the release commit with `[skip ci]`.
    pub skips_ci: bool,
    pub release: Options,
}

pub enum AutoRelease {
    Ran(Box<Finished>),
    /// Nothing was released, for the given reason.
    Skipped(String),
}

/// What `auto-release` has to do.
#[derive(Debug, PartialEq)]
enum Decision {
    /// Tag and release this version.
    New(Version),
    /// Release the already tagged version to the hubs that lack it, and publish what is missing.
    Unfinished(LatestVersion),
    Nothing(LatestVersion),
}

/// The state of the most recent version, which is the config's version or a higher tag.
#[derive(Clone, Debug, PartialEq)]
struct LatestVersion {
    version: Version,
    /// Whether origin has the version's tag.
    is_tagged: bool,
    /// Whether any hub has the version or a pull request for it. False for a project without hubs.
    is_submitted: bool,
    /// The hubs that have neither this version nor a pull request for it.
    unsubmitted: Vec<String>,
    /// Whether the publish step has yet to publish the chart or the forge's release.
    is_unpublished: bool,
}

pub async fn auto_release(project: &Project, options: &AutoOptions) -> Result<AutoRelease> {
    let unfinished = Unfinished::lock(project)?;
    let origin = Origin::of(project, options.branch.as_deref()).await?;
    for _ in 0..ATTEMPTS {
        let start = origin.catch_up().await?;
        let project = project.reopen()?;
        let version = match next_action(&project, &origin, &options.release).await? {
            Decision::New(version) => version,
            Decision::Unfinished(latest) => return finish(&project, &latest, &origin, &options.release).await,
            Decision::Nothing(latest) => return Ok(latest.nothing_new()),
        };
        let finished = release_new(&project, &version, &origin, &start, &unfinished, options).await;
        match finished.errors.iter().find_map(anyhow::Error::downcast_ref) {
            Some(Overtaken::ByCommit) => progress::status("Restarting", "because the branch has new commits"),
            Some(Overtaken::ByTag) => {
                return Ok(AutoRelease::Skipped(format!("another run has tagged {version} and is releasing it")));
            }
            None => {
                notify::send(&project, &options.release, &finished).await;
                return Ok(AutoRelease::Ran(Box::new(finished)));
            }
        }
    }
    let problem = Problem::outside(format!(
        "cannot push the release commit: the branch got new commits during each of {ATTEMPTS} attempts"
    ));
    bail!(problem.help("run this again"))
}

/// Reads the state of the latest version from origin and from the hubs, and decides what to release.
async fn next_action(project: &Project, origin: &Origin, options: &Options) -> Result<Decision> {
    let version = bump::latest_version(project)?;
    let mut at_latest = project.clone();
    at_latest.config.version = version.clone();
    let (statuses, errors) = status(&at_latest, &[], None, Restart::Never).await?;
    if let Some(error) = errors.into_iter().next() {
        return Err(error);
    }
    let unsubmitted = statuses.iter().filter(|status| status.release.stage == Stage::NotSubmitted);
    let latest = LatestVersion {
        is_tagged: origin.has_tag(&project.config.bump.tag(&version)).await?,
        is_submitted: statuses.iter().any(|status| status.release.stage != Stage::NotSubmitted),
        unsubmitted: unsubmitted.map(|status| status.hub.clone()).collect(),
        is_unpublished: options.publishes(&project.config) && !PublishProgress::of(&at_latest).await?.is_finished,
        version,
    };
    decide(latest, |version| bump::next_version(project, version))
}

/// Decides what to release. `next_version` returns the version that the commits since a given version call for, and is
/// called only if the answer matters, because it fails on an incomplete git history.
fn decide(latest: LatestVersion, next_version: impl FnOnce(&Version) -> Result<Option<Version>>) -> Result<Decision> {
    // A version without a tag or a pull request was set in the config by hand.
    if !latest.is_tagged && !latest.is_submitted {
        return Ok(Decision::New(latest.version));
    }
    let is_submitted_everywhere = latest.is_submitted && latest.unsubmitted.is_empty();
    Ok(match next_version(&latest.version)? {
        Some(next) => Decision::New(next),
        None if latest.is_tagged && (!is_submitted_everywhere || latest.is_unpublished) => Decision::Unfinished(latest),
        None => Decision::Nothing(latest),
    })
}

impl LatestVersion {
    fn nothing_new(&self) -> AutoRelease {
        let mut reason = format!("no commit since {} calls for a release", self.version);
        if !self.unsubmitted.is_empty() {
            let hubs = listed(&self.unsubmitted);
            reason += &format!(
                ". It is missing from {hubs} and has no git tag to release from, so run `olmship release` by hand"
            );
        }
        AutoRelease::Skipped(reason)
    }
}

fn exactly(version: &Version) -> Level {
    Level::Exact { version: version.clone(), numbers: 3 }
}

/// Releases `version`, pushing its commit and tag once the check has passed. `start` is the commit that the run began
/// on.
async fn release_new(
    project: &Project,
    version: &Version,
    origin: &Origin,
    start: &str,
    unfinished: &Unfinished,
    options: &AutoOptions,
) -> Finished {
    let tag = project.config.bump.tag(version);
    let release = Options { bump: Some(exactly(version)), pushes_git_tag: true, ..options.release.clone() };
    let save = async |inputs: &Inputs, accepted: &[HubBundle]| {
        let accepted: Vec<&str> = accepted.iter().filter_map(HubBundle::hub_name).collect();
        require_every_hub(&inputs.project.config, &accepted)?;
        let level = exactly(version);
        let request = load::bump_request(project, &level, &inputs.hubs);
        if release.runs(Step::Check) {
            check_other_packages(project, &request).await?;
        }
        origin.require_untouched(start).await?;
        if !origin.has_tag(&tag).await? {
            origin.withdraw(&tag, start).await?;
        }
        let published = async {
            commit_and_tag(project, &request, unfinished, options.skips_ci).await?;
            origin.publish(&tag, start).await
        };
        if let Err(error) = published.await {
            origin.withdraw(&tag, start).await?;
            return Err(error);
        }
        progress::status("Tagged", &tag);
        Ok(None)
    };
    run_with_save(project, &release, save).await
}

/// Fails unless every hub of the config is among the `accepted` hubs, which passed the preflight and the check.
fn require_every_hub(config: &Config, accepted: &[&str]) -> Result<(), Problem> {
    let failed: Vec<_> = config.hubs.keys().filter(|hub| !accepted.contains(&hub.as_str())).collect();
    if failed.is_empty() {
        return Ok(());
    }
    Err(Problem::outside(format!(
        "{} is not tagged, because it cannot be released to {}",
        config.version,
        listed(failed)
    )))
}

/// Fails unless every package of `bump.projects` passes the check for its hubs at the new version. Those packages are
/// released from the same tag, which cannot be corrected once it is pushed.
async fn check_other_packages(project: &Project, request: &Request<'_>) -> Result<()> {
    if project.config.bump.projects.is_empty() {
        return Ok(());
    }
    let bump = bump::run(project, request, InGit::Nothing, None)?.bump;
    for other in bump.other_projects() {
        let package = &other.config.package;
        progress::status("Checking", format_args!("{package}, which shares the tag"));
        NextRelease::require_passing_check(other).await.with_context(|| {
            format!("{} is not tagged, because {package} shares the tag and does not pass the check", bump.to)
        })?;
    }
    Ok(())
}

async fn commit_and_tag(
    project: &Project,
    request: &Request<'_>,
    unfinished: &Unfinished,
    skips_ci: bool,
) -> Result<()> {
    let Identity { name, email, .. } = Identity::of(project).await?;
    let style = CommitStyle { author: Some(Author { name, email }), skips_ci };
    let bumped = bump::run(project, request, InGit::CommitAndTag(style), Some(unfinished));
    unfinished.forget()?;
    bumped.map(drop)
}

/// Releases an already tagged version to the hubs that lack it. The release runs on a checkout of the tag, because
/// another hub may already use the version's image, so later commits must not get into that image.
async fn finish(project: &Project, latest: &LatestVersion, origin: &Origin, options: &Options) -> Result<AutoRelease> {
    let tag = project.config.bump.tag(&latest.version);
    let work = async {
        let tagged = project.reopen()?;
        let mut hubs = latest.unsubmitted.clone();
        hubs.retain(|hub| tagged.config.hubs.contains_key(hub));
        let mut skipped = options.skipped.clone();
        let is_submitted = hubs.is_empty() && !tagged.config.hubs.is_empty();
        let is_due = latest.is_unpublished && !tagged.config.publish.is_empty();
        let mismatch = if is_due { mismatch_with_hubs(&tagged, &latest.version, options).await } else { None };
        if is_due && mismatch.is_none() {
            // Any of the hubs may be the one that has the images of the chart and of `install.yaml`.
            hubs.clear();
            skipped.extend(is_submitted.then_some(Step::Submit));
        } else if is_submitted && let Some(Problem { message, .. }) = mismatch {
            return Ok(AutoRelease::Skipped(format!(
                "{tag} cannot be published, because {message}. The next version is published; to release it now, run `olmship bump patch` and merge that"
            )));
        } else if is_submitted {
            return Ok(latest.nothing_new());
        } else if !hubs.is_empty() && hubs.len() < tagged.config.hubs.len() {
            skipped.push(Step::Publish);
        }
        progress::status("Finishing", format_args!("the release of {tag}"));
        let options = Options { hubs, skipped, bump: Some(exactly(&latest.version)), ..options.clone() };
        Ok(AutoRelease::Ran(Box::new(run_without_locking(&tagged, &options).await)))
    };
    origin.at_tag(&tag, work).await
}

/// Returns the error for a hub that has merged `version` with other content than the tag has, such as a reviewer's fix.
/// Any other error is left for the release to report.
async fn mismatch_with_hubs(tagged: &Project, version: &Version, options: &Options) -> Option<Problem> {
    let options = Options { skipped: vec![Step::Publish], bump: Some(exactly(version)), ..options.clone() };
    let Inputs { project, sources, hubs, .. } = load::load(tagged, &options, &mut Log::default()).await?;
    let renderings = hubs.into_iter().flat_map(|hub| HubBundle::render(&project, &sources, Some(hub), None));
    renderings.map(|rendering| rendering.require_same_as_published()).find_map(Result::err)
}

#[cfg(test)]
mod tests {
    use olmship_base::yaml::Document;

    use super::*;

    const LATEST: Version = Version::new(1, 2, 0);
    const NEXT: Version = Version::new(1, 3, 0);

    fn latest(is_tagged: bool, submitted: &[&str], unsubmitted: &[&str]) -> LatestVersion {
        let unsubmitted = unsubmitted.iter().map(ToString::to_string).collect();
        LatestVersion {
            version: LATEST,
            is_tagged,
            is_submitted: !submitted.is_empty(),
            unsubmitted,
            is_unpublished: false,
        }
    }

    fn without_new_commits(latest: &LatestVersion) -> Decision {
        decide(latest.clone(), |_| Ok(None)).unwrap()
    }

    #[test]
    fn a_version_set_by_hand_is_released_without_reading_the_commits() {
        let due = decide(latest(false, &[], &["a"]), |_| bail!("the clone is shallow"));
        assert_eq!(due.unwrap(), Decision::New(LATEST));
    }

    #[test]
    fn new_commits_take_precedence_over_an_unfinished_release() {
        assert_eq!(decide(latest(true, &["a"], &["b"]), |_| Ok(Some(NEXT))).unwrap(), Decision::New(NEXT));
    }

    #[test]
    fn a_tagged_version_is_finished_if_a_hub_lacks_it_or_there_is_no_hub() {
        for latest in [latest(true, &["a"], &["b"]), latest(true, &[], &["a"]), latest(true, &[], &[])] {
            assert_eq!(without_new_commits(&latest), Decision::Unfinished(latest));
        }
    }

    #[test]
    fn a_tagged_version_is_finished_if_it_is_not_fully_published() {
        let latest = LatestVersion { is_unpublished: true, ..latest(true, &["a"], &[]) };
        assert_eq!(without_new_commits(&latest), Decision::Unfinished(latest));
    }

    #[test]
    fn nothing_is_due_if_every_hub_has_the_version_or_there_is_no_tag_to_finish_from() {
        for latest in [latest(true, &["a", "b"], &[]), latest(false, &["a"], &["b"])] {
            assert_eq!(without_new_commits(&latest), Decision::Nothing(latest));
        }
    }

    #[test]
    fn one_failed_hub_prevents_the_tag() {
        let text = "package: gear\nversion: 1.3.0\nhubs: {operatorhub: {}, openshift: {}}\n";
        let project = Project::from_document(Document::parse("olmship.yaml", text.to_owned()).unwrap(), &[]).unwrap();
        assert!(require_every_hub(&project.config, &["operatorhub", "openshift"]).is_ok());
        let problem = require_every_hub(&project.config, &["operatorhub"]).unwrap_err();
        assert_eq!(problem.message, "1.3.0 is not tagged, because it cannot be released to openshift");
    }
}
