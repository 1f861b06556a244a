//! The release's one commit, made and pushed without ever holding the hub's files.

use std::io::Write;

use anyhow::{Result, bail};

use super::Identity;
use crate::diagnostic::Problem;
use crate::files::FileSet;
use crate::hub::Mirror;
use crate::program::Program;
use crate::retry::{Transient, retry};

/// Names the tree that olmship committed. A commit that someone added or amended has another tree, or no such line.
const TREE_TRAILER: &str = "Olmship-Tree";

pub struct Branch<'a> {
    pub mirror: &'a Mirror,
    /// The fork's git URL.
    pub url: String,
    pub name: String,
    /// `operators/<package>`.
    pub folder: String,
}

/// What the fork's branch holds.
pub struct Tip {
    pub commit: String,
    pub is_olmships: bool,
    /// As `name <email>`.
    pub author: String,
    /// The id of the package's folder.
    pub package_tree: Option<String>,
}

impl Branch<'_> {
    /// `base`'s tree with `files` added. fast-import reads only the folders on their way.
    pub async fn tree(&self, base: &str, files: &FileSet) -> Result<String> {
        let mut stream =
            format!("commit refs/olmship/draft\ncommitter olmship <> 0 +0000\ndata 0\nfrom {base}\n").into_bytes();
        for (path, bytes) in files {
            write!(stream, "M 100644 inline {path}\ndata {}\n", bytes.len())?;
            stream.extend(bytes);
        }
        self.mirror.git(&["fast-import", "--quiet", "--force"], &stream).await?;
        self.mirror.git(&["rev-parse", "refs/olmship/draft^{tree}"], b"").await
    }

    pub async fn package_tree(&self, commit_or_tree: &str) -> Option<String> {
        self.mirror.git(&["rev-parse", "--verify", &format!("{commit_or_tree}:{}", self.folder)], b"").await.ok()
    }

    pub async fn commit(&self, base: &str, tree: &str, title: &str, identity: &Identity) -> Result<String> {
        let message = format!("{title}\n\n{TREE_TRAILER}: {tree}\nSigned-off-by: {identity}\n");
        let settings = identity.signing.iter().flat_map(|setting| ["-c", setting]);
        let arguments: Vec<_> =
            settings.chain(["commit-tree", tree, "-p", base]).chain(identity.signs.then_some("--gpg-sign")).collect();
        let mut command = self.mirror.command(&arguments);
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), &identity.name).env(format!("GIT_{role}_EMAIL"), &identity.email);
        }
        Program::new(command).input(message.as_bytes()).text().await
    }

    pub async fn tip(&self) -> Result<Option<Tip>> {
        let reference = format!("refs/heads/{}", self.name);
        if retry(async || self.mirror.remote(self.mirror.command(&["ls-remote", &self.url, &reference]), b"").await)
            .await?
            .is_empty()
        {
            return Ok(None);
        }
        let commit = retry(async || self.mirror.fetch_from(&self.url, &self.name).await).await?;
        let described = self
            .mirror
            .git(
                &[
                    "log",
                    "-1",
                    &format!("--format=%an <%ae>%n%T %(trailers:key={TREE_TRAILER},valueonly)"),
                    "--no-show-signature",
                    &commit,
                ],
                b"",
            )
            .await?;
        let (author, trees) = described.split_once('\n').unwrap_or_default();
        let is_olmships = trees.split_once(' ').is_some_and(|(tree, stated)| tree == stated.trim());
        Ok(Some(Tip { package_tree: self.package_tree(&commit).await, commit, is_olmships, author: author.to_owned() }))
    }

    /// Replaces the branch only if it is still at `expected`. Losing that race is transient: the caller looks again.
    pub async fn push(&self, commit: &str, expected: Option<&str>) -> Result<()> {
        let lease = format!("--force-with-lease=refs/heads/{}:{}", self.name, expected.unwrap_or_default());
        // Negotiating finds the hub's commit in a fork that holds it on no branch's tip. Without lazy
        // fetching, a fork that lacks it fails at once, rather than after a download of the whole hub.
        let mut command = self.mirror.command(&[
            "-c",
            "push.negotiate=true",
            // A delta would need the contents of files that were never fetched.
            "-c",
            "pack.window=0",
            "push",
            "--progress",
            "--no-verify",
            &lease,
            &self.url,
            &format!("{commit}:refs/heads/{}", self.name),
        ]);
        command.env("GIT_NO_LAZY_FETCH", "1");
        let Err(error) = self.mirror.remote(command, b"").await else { return Ok(()) };
        let complaint = error.to_string();
        let says = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
        let problem = Problem::outside(format!("cannot push to {}: {complaint}", self.url));
        if says(&["`workflow` scope", "`workflows` permission"]) {
            bail!(problem.help("the fork is behind the hub, whose workflow files have changed since, and GitHub counts those as yours: give the token the `workflow` scope, or press Sync fork on the fork's page"))
        } else if says(&["lazy fetching disabled", "shallow update not allowed", "unable to read", "promisor"]) {
            bail!(problem.help("the fork lacks the hub's newest commit and could not be synced: reset its default branch to the hub's, or delete the fork"))
        } else if says(&["stale info", "cannot lock ref", "failed to update ref", "already exists"]) {
            bail!(Transient::new(problem.message))
        } else {
            Err(error.context(format!("cannot push to {}", self.url)))
        }
    }
}
