//! A cache of a hub's newest commit, with the contents of only the files that were asked for.
//!
//! git2 cannot fetch partially, so this runs the `git` program. That also brings the user's own
//! proxies, certificates, SSH keys and commit signing.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::diagnostic::Problem;
use crate::files::{self, FileSet, MAX_FILE_BYTES, stays_inside};
use crate::git_settings::{git_with, token_settings};
use crate::program::Program;
use crate::retry::Transient;
use crate::secret::Secret;
use crate::{progress, wait};

/// Marks a cache whose set-up finished.
const READY: &str = "olmship-ready";
/// git shows its progress every second, so this much silence means that the server has stalled.
const STALL: Duration = Duration::from_secs(60);

/// Holds the cache's lock while it lives.
pub struct Mirror {
    folder: PathBuf,
    url: String,
    token: Option<Secret>,
    is_new: bool,
    _lock: File,
}

/// The folder of all hubs' caches, and one hub's lock file in it.
fn hubs_folder(lock_name: &str) -> Result<(PathBuf, File)> {
    let open = |cache: PathBuf| {
        let hubs = cache.join("hubs");
        fs::create_dir_all(&hubs)?;
        File::create(hubs.join(lock_name)).map(|lock| (hubs, lock))
    };
    if let Some(cache) = files::cache_folder() {
        match open(cache.clone()) {
            Ok(opened) => return Ok(opened),
            Err(error) => progress::warn_once(format_args!(
                "cannot use {} ({error}), so each run fetches the hubs anew; OLMSHIP_CACHE names another folder",
                cache.display()
            )),
        }
    }
    files::scratch_root().and_then(open).context("there is no folder to fetch into; set OLMSHIP_CACHE or TMPDIR")
}

impl Mirror {
    pub async fn open(url: &str, token: Option<Secret>) -> Result<Self> {
        let name = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(url.as_bytes()));
        let (hubs, lock) = hubs_folder(&format!("{name}.lock"))?;
        wait::lock(&lock, format!("the cache of {url}")).await?;
        let folder = hubs.join(name);
        let is_new = !folder.join(READY).exists();
        let mirror = Self { folder, url: url.to_owned(), token, is_new, _lock: lock };
        if is_new {
            mirror.start_over().await?;
        }
        // Left by a killed git, or by an earlier submission. No other olmship is in here, so they are stale.
        let locks = ["shallow.lock", "config.lock", "packed-refs.lock", "refs/olmship/draft.lock"];
        for stale in locks.into_iter().chain(["refs/olmship/draft", "refs/olmship/fork"]) {
            _ = fs::remove_file(mirror.folder.join(stale));
        }
        Ok(mirror)
    }

    async fn start_over(&self) -> Result<()> {
        // The git of a killed run may still be writing here, and so keep the folder from going.
        _ = fs::remove_dir_all(&self.folder);
        fs::create_dir_all(&self.folder).with_context(|| format!("cannot make {}", self.folder.display()))?;
        self.git(&["init", "--quiet", "--bare", "--template=", "--object-format=sha1"], b"").await?;
        File::create(self.folder.join(READY))?;
        Ok(())
    }

    /// The newest commit of a branch, and one package's files there.
    pub async fn read(&self, branch: &str, package: &str) -> Result<(String, FileSet)> {
        let attempt = async || {
            let commit = self.fetch_from(&self.url, branch).await?;
            let files = self.package_files(&commit, package).await?;
            anyhow::Ok((commit, files))
        };
        let is_stall = |error: &anyhow::Error| error.downcast_ref::<Transient>().is_some_and(|error| error.is_stall);
        match attempt().await {
            // git's words do not tell a damaged cache from a failing server, and a new cache costs little.
            Err(error) if !self.is_new && !is_stall(&error) => {
                progress::detail(format_args!("rebuilding the cache after: {error:#}"));
                self.start_over().await?;
                attempt().await
            }
            result => result,
        }
    }

    /// A git command in the cache.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut settings = [
            ("remote.origin.url", self.url.as_str()),
            ("remote.origin.promisor", "true"),
            ("remote.origin.partialCloneFilter", "blob:none"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .to_vec();
        if let Some(token) = &self.token {
            settings.extend(token_settings(&self.url, token));
        }
        let mut command = git_with(&settings);
        command.args(arguments).env("GIT_DIR", &self.folder);
        // Inside a git hook these point at the user's repository.
        for variable in ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            command.env_remove(variable);
        }
        command
    }

    pub async fn git(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        Program::new(self.command(arguments)).input(input).text().await
    }

    /// Runs a command that talks to a server, and may succeed when tried again.
    pub async fn remote(&self, command: Command, input: &[u8]) -> Result<String> {
        Program::new(command).input(input).silent_for(STALL).text().await.map_err(|error| {
            if Self::may_pass(&error.to_string()) { Transient::new(error.to_string()).into() } else { error }
        })
    }

    /// git has one exit code for all faults, so only its words tell a hiccup from a refusal.
    fn may_pass(complaint: &str) -> bool {
        const HICCUPS: [&str; 10] = [
            // The git of a killed run may outlive it for a moment.
            "shallow file has changed",
            ".lock': File exists",
            "error: 5",
            "error: 429",
            "HTTP 5",
            "HTTP 429",
            "early EOF",
            "hung up",
            "Empty reply",
            "reset by peer",
        ];
        HICCUPS.iter().any(|words| complaint.contains(words))
            && !["HTTP 401", "HTTP 403"].iter().any(|words| complaint.contains(words))
    }

    /// Fetches the newest commit of a branch, of the hub or a fork, without its files' contents.
    pub async fn fetch_from(&self, url: &str, branch: &str) -> Result<String> {
        let (remote, local) =
            if url == self.url { ("origin", "refs/olmship/hub") } else { ("fork", "refs/olmship/fork") };
        _ = fs::remove_file(self.folder.join(format!("{local}.lock")));
        let (address, refspec) = (format!("remote.fork.url={url}"), format!("+refs/heads/{branch}:{local}"));
        let fetch =
            ["-c", &address, "fetch", "--progress", "--no-tags", "--filter=blob:none", "--depth=1", remote, &refspec];
        self.remote(self.command(&fetch), b"").await?;
        self.git(&["rev-parse", local], b"").await
    }

    /// The files of `operators/<package>` and of the package's folders in `catalogs/`.
    async fn package_files(&self, commit: &str, package: &str) -> Result<FileSet> {
        let catalogs = self.git(&["ls-tree", "-z", "--name-only", commit, "catalogs/"], b"").await?;
        let folders: Vec<_> =
            catalogs.split_terminator('\0').chain(["operators"]).map(|parent| format!("{parent}/{package}/")).collect();
        let arguments: Vec<_> = ["--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--"]
            .into_iter()
            .chain(folders.iter().map(String::as_str))
            .collect();
        let listing = self.git(&arguments, b"").await?;
        // Links and submodules have other modes, and are no part of a bundle.
        let regular = listing
            .split_terminator('\0')
            .filter(|entry| entry.starts_with("100"))
            .filter_map(|entry| entry.split_once('\t'));
        let entries: Vec<(&str, &str)> = regular
            .filter(|(_, path)| stays_inside(path))
            .filter_map(|(facts, path)| Some((facts.rsplit(' ').next()?, path)))
            .collect();
        let ids = entries.iter().map(|(id, _)| *id);
        self.fetch_missing(ids.clone()).await?;
        let contents = Program::new(self.command(&["cat-file", "--batch=%(objectsize)"]))
            .input(lines(ids).as_bytes())
            .stdout()
            .await?;
        let mut rest = contents.as_slice();
        let read = |(_, path): &(&str, &str)| {
            let (header, body) = rest.split_at(memchr::memchr(b'\n', rest).map_or(0, |at| at + 1));
            let size = str::from_utf8(header)?
                .trim()
                .parse::<usize>()
                .ok()
                .filter(|size| *size < body.len())
                .with_context(|| format!("git did not deliver {path}"))?;
            if size as u64 > MAX_FILE_BYTES {
                bail!(Problem::input(format!("{path} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
            }
            rest = &body[size + 1..];
            Ok(((*path).to_owned(), body[..size].to_vec()))
        };
        entries.iter().map(read).collect()
    }

    /// git would fetch missing contents one request at a time; this asks for all at once.
    async fn fetch_missing<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<()> {
        let present =
            self.git(&["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"], b"").await?;
        let mut known: std::collections::HashSet<&str> = present.lines().collect();
        let missing = lines(ids.filter(|id| known.insert(id)));
        if !missing.is_empty() {
            let mut fetch =
                self.command(&["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--progress", "--no-tags"]);
            fetch.args(["--no-write-fetch-head", "--filter=blob:none", "--stdin", "origin"]);
            self.remote(fetch, missing.as_bytes()).await?;
        }
        Ok(())
    }
}

fn lines<'a>(items: impl Iterator<Item = &'a str>) -> String {
    items.flat_map(|item| [item, "\n"]).collect()
}
