//! Creates and pushes a pull request's single commit, without checking out the hub.

use std::io::Write;

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::Problem;
use olmship_base::program::Program;
use olmship_base::retry::{Transient, retry};
use olmship_olm::hub::{FileChange, HubChange};
use olmship_project::hub::Mirror;

use super::Identity;

/// The commit trailer with the ID of the tree that olmship committed. If someone adds or amends a commit, the trailer
/// is missing or no longer matches.
const TREE_TRAILER: &str = "Olmship-Tree";
const CHANGE_TRAILER: &str = "Olmship-Change";
const SOURCE_TRAILER: &str = "Olmship-Source";

/// The project's commit that a release's pull request was made from.
pub struct Source {
    pub commit: String,
    pub time: jiff::Timestamp,
}

impl Source {
    fn parse(trailer: &str) -> Option<Self> {
        let (commit, time) = trailer.split_once(' ')?;
        let time = time.parse().ok()?;
        commit.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| Self { commit: commit.to_owned(), time })
    }
}

pub struct Branch<'a> {
    mirror: Mirror,
    /// The fork's git URL.
    url: String,
    change: &'a HubChange,
    pub base: &'a str,
    /// The ID of the base commit's tree with the change applied.
    tree: String,
}

/// The newest commit on the fork's branch.
pub struct Tip {
    pub commit: String,
    pub parent: String,
    /// The author, as `name <email>`.
    pub author: String,
    /// Whether olmship made the commit and nobody has amended it.
    pub is_by_olmship: bool,
    /// Whether the commit contains exactly the wanted change.
    pub has_change: bool,
    pub source: Option<Source>,
}

impl<'a> Branch<'a> {
    /// Builds the changed tree with `git fast-import`, which reads only the folders above the changed files.
    pub async fn new(mirror: Mirror, url: String, change: &'a HubChange) -> Result<Self> {
        let base = change.base.as_deref().context("the hub is not a git repository")?;
        let mut stream =
            format!("commit refs/olmship/draft\ncommitter olmship <> 0 +0000\ndata 0\nfrom {base}\n").into_bytes();
        for (path, file) in &change.files {
            match file {
                FileChange::Write(bytes) => {
                    write!(stream, "M 100644 inline {path}\ndata {}\n", bytes.len())?;
                    stream.extend(bytes);
                }
                FileChange::Delete => writeln!(stream, "D {path}")?,
            }
        }
        mirror.git(&["fast-import", "--quiet", "--force"], &stream).await?;
        let tree = mirror.git(&["rev-parse", "refs/olmship/draft^{tree}"], b"").await?;
        Ok(Self { mirror, url, change, base, tree })
    }

    /// Returns the tree IDs of the folders that the change touches.
    async fn folders_in(&self, commit_or_tree: &str) -> Result<String> {
        let mut command = self.mirror.command(&["--literal-pathspecs", "ls-tree", commit_or_tree, "--"]);
        command.args(self.change.folders());
        Program::new(command).text().await
    }

    pub async fn commit(&self, identity: &Identity, source: Option<&Source>) -> Result<String> {
        let Self { base, tree, change, .. } = self;
        let mut trailers = format!("{TREE_TRAILER}: {tree}\n{CHANGE_TRAILER}: {}\n", change.fingerprint());
        trailers.extend(source.map(|Source { commit, time }| format!("{SOURCE_TRAILER}: {commit} {time}\n")));
        let message = format!("{}\n\n{trailers}Signed-off-by: {identity}\n", change.title);
        let settings = identity.signing.iter().flat_map(|setting| ["-c", setting]);
        let arguments: Vec<_> =
            settings.chain(["commit-tree", tree, "-p", base]).chain(identity.signs.then_some("--gpg-sign")).collect();
        let mut command = self.mirror.command(&arguments);
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), &identity.name).env(format!("GIT_{role}_EMAIL"), &identity.email);
        }
        Program::new(command).input(message.as_bytes()).text().await
    }

    /// Returns None if the fork does not have the branch.
    pub async fn tip(&self) -> Result<Option<Tip>> {
        let list = ["ls-remote", &self.url, &format!("refs/heads/{}", self.change.branch)];
        if retry(async || self.mirror.remote(self.mirror.command(&list), b"").await).await?.is_empty() {
            return Ok(None);
        }
        let commit = retry(async || self.mirror.fetch_from(&self.url, &self.change.branch).await).await?;
        // Read the raw commit, because other git commands hide a commit's parent in a shallow repository.
        let stored = self.mirror.git(&["cat-file", "commit", &commit], b"").await?;
        let line = |start: &str| stored.lines().find_map(|line| line.strip_prefix(start));
        let is_by_olmship = line(&format!("{TREE_TRAILER}: ")) == line("tree ");
        let is_other_change =
            line(&format!("{CHANGE_TRAILER}: ")).is_some_and(|stated| stated != self.change.fingerprint());
        let has_same_files = self.folders_in(&commit).await? == self.folders_in(&self.tree).await?;
        Ok(Some(Tip {
            parent: line("parent ").unwrap_or_default().to_owned(),
            author: line("author ")
                .and_then(|author| author.split_inclusive('>').next())
                .unwrap_or_default()
                .to_owned(),
            is_by_olmship,
            has_change: has_same_files && !(is_by_olmship && is_other_change),
            source: line(&format!("{SOURCE_TRAILER}: ")).and_then(Source::parse),
            commit,
        }))
    }

    /// Force-pushes the branch only if it is still at `expected`. If it has moved, the error is `Transient`, so the
    /// caller reads the branch again and retries.
    pub async fn push(&self, commit: &str, expected: Option<&str>) -> Result<()> {
        let lease = format!("--force-with-lease=refs/heads/{}:{}", self.change.branch, expected.unwrap_or_default());
        // `push.negotiate` lets git find the hub's commit in the fork even if no branch points to it. If the fork lacks
        // that commit, `GIT_NO_LAZY_FETCH` makes the push fail at once instead of downloading the whole hub.
        let mut command = self.mirror.command(&[
            "-c",
            "push.negotiate=true",
            // Turn off delta compression, which would need the contents of files that were never fetched.
            "-c",
            "pack.window=0",
            "push",
            "--progress",
            "--no-verify",
            &lease,
            &self.url,
            &format!("{commit}:refs/heads/{}", self.change.branch),
        ]);
        command.env("GIT_NO_LAZY_FETCH", "1");
        let Err(error) = self.mirror.remote(command, b"").await else { return Ok(()) };
        let complaint = error.to_string();
        let says = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
        let problem = Problem::outside(format!("cannot push to {}: {complaint}", self.url));
        if says(&["`workflow` scope", "`workflows` permission"]) {
            bail!(problem.help("the hub's workflow files have changed since the fork was last synced, and GitHub treats this push as editing them: give the token the `workflow` scope, or press Sync fork on the fork's page"))
        } else if says(&["lazy fetching disabled", "shallow update not allowed", "unable to read", "promisor"]) {
            bail!(problem.help("the fork lacks the hub's newest commit and could not be synced: reset its default branch to the hub's, or delete the fork"))
        } else if says(&["stale info", "cannot lock ref", "failed to update ref", "already exists"]) {
            bail!(Transient::new(problem.message))
        } else {
            Err(error.context(format!("cannot push to {}", self.url)))
        }
    }
}
