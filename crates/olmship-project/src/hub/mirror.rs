//! A local cache of a hub's newest commit. It is a partial clone, which downloads only the files that are read.
//!
//! git2 cannot fetch partially, so this module runs the `git` program. That also applies the user's proxies,
//! certificates, SSH keys and commit signing.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::{Problem, did_you_mean};
use olmship_base::files::{MAX_FILE_BYTES, stays_inside};
use olmship_base::program::Program;
use olmship_base::retry::Transient;
use olmship_base::secret::Secret;
use olmship_base::{files, progress, wait};
use olmship_olm::hub::{HubFiles, INDEX_IGNORE, TEMPLATES};

use crate::git_settings::{git_with, token_settings};

/// The name of the file that marks a cache as fully initialised.
const READY: &str = "olmship-ready";
/// git shows its progress every second, so this much silence means that the server has stalled.
const STALL: Duration = Duration::from_secs(60);

/// The cache of one hub. It stays locked against other olmship processes until this value is dropped.
pub struct Mirror {
    folder: PathBuf,
    url: String,
    token: Option<Secret>,
    is_new: bool,
    _lock: File,
}

/// The files of one package, fetched from a hub's branch.
pub struct Fetched {
    pub commit: String,
    /// The names of all folders in `operators/`.
    pub packages: Vec<String>,
    /// The names of all folders in `catalogs/`.
    pub catalogs: Vec<String>,
    pub files: HubFiles,
}

/// A line of `git ls-tree`.
struct TreeEntry {
    kind: EntryKind,
    id: String,
    path: String,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
enum EntryKind {
    #[strum(serialize = "a file")]
    File,
    #[strum(serialize = "a folder")]
    Folder,
    #[strum(serialize = "a symbolic link")]
    Link,
    #[strum(serialize = "a submodule")]
    Submodule,
}

impl TreeEntry {
    fn parse(line: &str) -> Result<Self> {
        let parse = || {
            let (facts, path) = line.split_once('\t')?;
            let kind = match facts.split(' ').next()? {
                "040000" => EntryKind::Folder,
                "120000" => EntryKind::Link,
                "160000" => EntryKind::Submodule,
                _ => EntryKind::File,
            };
            Some(Self { kind, id: facts.rsplit(' ').next()?.to_owned(), path: path.to_owned() })
        };
        parse().with_context(|| format!("git listed `{line}`, which is not a valid tree entry"))
    }

    /// Resolves this symlink to a file. Returns None unless the file is in the same bundle, which is also the rule for
    /// a hub in a local folder.
    fn target_in_bundle<'a>(&self, target: &[u8], entries: &'a [Self]) -> Option<&'a Self> {
        let link = Path::new(&self.path);
        let bundle: PathBuf = link.components().take(3).collect();
        let target = files::normalized(&link.parent()?.join(str::from_utf8(target).ok()?));
        let is_in_bundle = link.starts_with("operators") && !bundle.ends_with(TEMPLATES) && target.starts_with(bundle);
        entries.iter().find(|entry| is_in_bundle && entry.kind == EntryKind::File && Path::new(&entry.path) == target)
    }
}

/// Returns the folder that contains the caches of all hubs, and opens one hub's lock file in it.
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
                "cannot use {} ({error}), so each run fetches the hubs again; set OLMSHIP_CACHE to a writable folder",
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
            mirror.recreate().await?;
        }
        // A killed git or an earlier submission may have left the lock files and refs below. Nothing is using them,
        // because this process has the cache's lock.
        let locks = ["shallow.lock", "config.lock", "packed-refs.lock", "refs/olmship/draft.lock"];
        for stale in locks.into_iter().chain(["refs/olmship/draft", "refs/olmship/fork"]) {
            _ = fs::remove_file(mirror.folder.join(stale));
        }
        Ok(mirror)
    }

    async fn recreate(&self) -> Result<()> {
        // The removal may fail if git from a killed run is still writing here.
        _ = fs::remove_dir_all(&self.folder);
        fs::create_dir_all(&self.folder).with_context(|| format!("cannot make {}", self.folder.display()))?;
        self.git(&["init", "--quiet", "--bare", "--template=", "--object-format=sha1"], b"").await?;
        File::create(self.folder.join(READY))?;
        Ok(())
    }

    /// Fetches the newest commit of a branch, and returns one package's files from it.
    pub async fn read(&self, branch: &str, package: &str) -> Result<Fetched> {
        let attempt = async || {
            let commit = self.fetch_from(&self.url, branch).await?;
            let packages = self.package_names(&commit, branch).await?;
            let catalogs = self.catalog_entries(&commit).await?;
            let files = self.package_files(&commit, package, &catalogs).await?;
            let folders = catalogs.iter().filter(|entry| entry.kind == EntryKind::Folder);
            let catalogs = folders.map(|entry| files::folder_name(Path::new(&entry.path))).collect();
            anyhow::Ok(Fetched { commit, packages, catalogs, files })
        };
        let is_stall = |error: &anyhow::Error| error.downcast_ref::<Transient>().is_some_and(|error| error.is_stall);
        let result = match attempt().await {
            // git's messages do not distinguish a damaged cache from a failing server, and rebuilding the cache is
            // cheap.
            Err(error) if !self.is_new && !is_stall(&error) => {
                progress::detail(format_args!("rebuilding the cache after: {error:#}"));
                self.recreate().await?;
                attempt().await
            }
            result => result,
        };
        if result.as_ref().is_err_and(|error| !error.is::<Transient>()) {
            self.require_branch(branch).await?;
        }
        result
    }

    /// Fails if the hub has no such branch. After a failed fetch, this distinguishes a typo from a failing server.
    async fn require_branch(&self, branch: &str) -> Result<(), Problem> {
        // If this request fails too, the caller reports the error of the fetch.
        let Ok(heads) = self.remote(self.command(&["ls-remote", "--heads", "origin"]), b"").await else {
            return Ok(());
        };
        let branches = heads.lines().filter_map(|line| Some(line.split_once("\trefs/heads/")?.1));
        if branches.clone().any(|known| known == branch) {
            return Ok(());
        }
        Err(Problem::input(format!("the repository has no branch `{branch}`")).help(did_you_mean(branch, branches)))
    }

    /// Returns a git command that runs in the cache.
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
        // When olmship runs inside a git hook, these variables point at the user's repository instead of the cache.
        for variable in ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            command.env_remove(variable);
        }
        command
    }

    pub async fn git(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        Program::new(self.command(arguments)).input(input).text().await
    }

    /// Runs a git command that contacts a server. A failure that is worth retrying is returned as [`Transient`].
    pub async fn remote(&self, command: Command, input: &[u8]) -> Result<String> {
        Program::new(command).input(input).silent_for(STALL).text().await.map_err(|error| {
            if Self::is_transient(&error.to_string()) { Transient::new(error.to_string()).into() } else { error }
        })
    }

    /// Whether git's error is worth retrying. git uses one exit code for all failures, so only the message can tell.
    fn is_transient(message: &str) -> bool {
        const TRANSIENT_ERRORS: [&str; 10] = [
            // git from a killed olmship run may keep running for a moment.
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
        TRANSIENT_ERRORS.iter().any(|words| message.contains(words))
            && !["HTTP 401", "HTTP 403"].iter().any(|words| message.contains(words))
    }

    /// Fetches the newest commit of a branch, of the hub or a fork, without its files' contents.
    pub async fn fetch_from(&self, url: &str, branch: &str) -> Result<String> {
        let (remote, local) =
            if url == self.url { ("origin", "refs/olmship/hub") } else { ("fork", "refs/olmship/fork") };
        _ = fs::remove_file(self.folder.join(format!("{local}.lock")));
        let address = format!("remote.fork.url={url}");
        let refspec = format!("+refs/heads/{branch}:{local}");
        let fetch =
            ["-c", &address, "fetch", "--progress", "--no-tags", "--filter=blob:none", "--depth=1", remote, &refspec];
        self.remote(self.command(&fetch), b"").await?;
        self.git(&["rev-parse", local], b"").await
    }

    async fn list_tree(&self, arguments: &[&str]) -> Result<Vec<TreeEntry>> {
        let listing = self.git(&[&["--literal-pathspecs", "ls-tree", "-z"], arguments].concat(), b"").await?;
        listing.split_terminator('\0').map(TreeEntry::parse).collect()
    }

    /// Lists `operators/`. Fails if the branch has other folders but not this one, because a wrong repository or branch
    /// would look like an empty hub.
    async fn package_names(&self, commit: &str, branch: &str) -> Result<Vec<String>> {
        let packages = self.list_tree(&[commit, "--", "operators/"]).await?;
        if packages.is_empty() {
            let top = self.list_tree(&[commit]).await?;
            let is_folder = |entry: &TreeEntry| entry.kind == EntryKind::Folder && !files::is_hidden(&entry.path);
            if top.iter().any(|entry| is_folder(entry) || entry.path == "operators") {
                let problem = Problem::input(format!("branch `{branch}` has no folder operators/"));
                bail!(problem.help("check the hub's `repo` and `branch`; a new hub starts with operators/.gitkeep"));
            }
        }
        Ok(packages.iter().map(|entry| files::folder_name(Path::new(&entry.path))).collect())
    }

    async fn catalog_entries(&self, commit: &str) -> Result<Vec<TreeEntry>> {
        let catalogs = self.list_tree(&[commit, "--", "catalogs/"]).await?;
        if catalogs.is_empty() {
            // Nothing is listed below `catalogs/`, so list `catalogs` itself, in case it is a symlink.
            return self.list_tree(&[commit, "--", "catalogs"]).await;
        }
        Ok(catalogs)
    }

    /// The files of `operators/<package>` and of the package's folders in `catalogs`, and the `.indexignore` beside each.
    async fn package_files(&self, commit: &str, package: &str, catalogs: &[TreeEntry]) -> Result<HubFiles> {
        let parents = catalogs.iter().map(|entry| entry.path.as_str()).chain(["operators"]);
        let folders: Vec<_> = parents.map(|parent| format!("{parent}/{package}")).collect();
        let ignore_files: Vec<_> = catalogs.iter().map(|entry| format!("{}/{INDEX_IGNORE}", entry.path)).collect();
        let paths = folders.iter().chain(&ignore_files).map(String::as_str);
        let arguments: Vec<_> = ["-r", commit, "--"].into_iter().chain(paths).collect();
        let entries = self.list_tree(&arguments).await?;
        let linked_catalogs =
            catalogs.iter().filter(|entry| matches!(entry.kind, EntryKind::Link | EntryKind::Submodule));
        if let Some(entry) = entries.iter().filter(|entry| folders.contains(&entry.path)).chain(linked_catalogs).next()
        {
            bail!(Problem::input(format!("{} is {}, not a folder", entry.path, entry.kind)));
        }
        let blobs: Vec<_> = entries.iter().filter(|entry| entry.kind != EntryKind::Submodule).collect();
        let contents = self.read_blobs(&blobs).await?;
        let content_of = |entry: &TreeEntry| {
            let unreadable = |reason: &str| Problem::input(format!("{} {reason}", entry.path));
            let target = match entry.kind {
                _ if !stays_inside(&entry.path) => return Err(unreadable("has a name that is not safe to use")),
                EntryKind::File => Some(entry),
                EntryKind::Link => entry.target_in_bundle(&contents[&entry.id], &entries),
                EntryKind::Folder | EntryKind::Submodule => None,
            };
            let target = target.ok_or_else(|| unreadable(&format!("is {}", entry.kind)))?;
            let bytes = &contents[&target.id];
            if bytes.len() as u64 > MAX_FILE_BYTES {
                return Err(unreadable(&format!("is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
            }
            Ok(bytes.clone())
        };
        Ok(entries.iter().map(|entry| (entry.path.clone(), content_of(entry))).collect())
    }

    /// The content of each entry, by its object ID.
    async fn read_blobs(&self, entries: &[&TreeEntry]) -> Result<HashMap<String, Vec<u8>>> {
        let mut seen = HashSet::new();
        let entries: Vec<_> = entries.iter().filter(|entry| seen.insert(&entry.id)).collect();
        let ids = entries.iter().map(|entry| entry.id.as_str());
        self.fetch_missing(ids.clone()).await?;
        let output = Program::new(self.command(&["cat-file", "--batch=%(objectsize)"]))
            .input(lines(ids).as_bytes())
            .stdout()
            .await?;
        let mut rest = output.as_slice();
        let mut contents = HashMap::new();
        for entry in entries {
            let (header, body) = rest.split_at(memchr::memchr(b'\n', rest).map_or(0, |at| at + 1));
            let size = str::from_utf8(header)?
                .trim()
                .parse::<usize>()
                .ok()
                .filter(|size| *size < body.len())
                .with_context(|| format!("git did not return the content of {}", entry.path))?;
            contents.insert(entry.id.clone(), body[..size].to_vec());
            rest = &body[size + 1..];
        }
        Ok(contents)
    }

    /// Fetches all missing blobs in one request. On its own, git would send one request for each.
    async fn fetch_missing<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<()> {
        let present =
            self.git(&["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"], b"").await?;
        let present: HashSet<&str> = present.lines().collect();
        let missing = lines(ids.filter(|id| !present.contains(id)));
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
