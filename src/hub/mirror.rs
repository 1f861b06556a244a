//! A cache of a hub's newest commit, with the contents of only the files that were asked for.
//!
//! git2 cannot fetch partially, so this runs the `git` program. That also brings the user's own
//! proxies, certificates, SSH keys and commit signing.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::diagnostic::Problem;
use crate::files::{FileSet, MAX_FILE_BYTES, stays_inside};
use crate::program;
use crate::retry::Transient;
use crate::secret::Secret;

/// Marks a cache whose set-up finished.
const READY: &str = "olmship-ready";

/// Holds the cache's lock while it lives.
pub struct Mirror {
    folder: PathBuf,
    url: String,
    token: Option<Secret>,
    _lock: File,
}

fn cache_folder() -> PathBuf {
    let from = |variable| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = from("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    from("OLMSHIP_CACHE").unwrap_or_else(|| shared.unwrap_or_else(std::env::temp_dir).join("olmship"))
}

impl Mirror {
    pub fn open(url: &str, token: Option<Secret>) -> Result<Self> {
        let hubs = cache_folder().join("hubs");
        let name = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(url.as_bytes()));
        let lock = fs::create_dir_all(&hubs)
            .and_then(|()| File::create(hubs.join(format!("{name}.lock"))))
            .with_context(|| format!("cannot use the cache in {}", hubs.display()))?;
        lock.lock()?;
        let mirror = Self { folder: hubs.join(name), url: url.to_owned(), token, _lock: lock };
        if !mirror.folder.join(READY).exists() {
            _ = fs::remove_dir_all(&mirror.folder);
            fs::create_dir(&mirror.folder)?;
            mirror.git(&["init", "--quiet", "--bare", "--template=", "--object-format=sha1"], b"")?;
            File::create(mirror.folder.join(READY))?;
        }
        // A killed git leaves these. No other olmship is in here, so they are stale.
        for stale in ["shallow.lock", "config.lock", "packed-refs.lock", "refs/olmship/draft.lock"] {
            _ = fs::remove_file(mirror.folder.join(stale));
        }
        Ok(mirror)
    }

    /// A git command in the cache. Settings and the token travel in the environment, and so
    /// reach neither an argument list nor a file.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut settings = [
            ("remote.origin.url", self.url.as_str()),
            ("remote.origin.promisor", "true"),
            ("remote.origin.partialCloneFilter", "blob:none"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", "60"),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .to_vec();
        if let Some((token, url)) =
            self.token.as_ref().zip(reqwest::Url::parse(&self.url).ok().filter(|url| url.scheme().starts_with("http")))
        {
            let header = format!("Authorization: Basic {}", Secret::basic("x-access-token", token).expose());
            settings.push((format!("http.{}/.extraHeader", url.origin().ascii_serialization()), header));
            // git would send the header on to wherever a redirect leads.
            settings.push(("http.followRedirects".to_owned(), "false".to_owned()));
        }
        let inherited = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0_usize);
        let mut command = Command::new("git");
        command.args(arguments).env("GIT_DIR", &self.folder).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.env("GIT_CONFIG_COUNT", (inherited + settings.len()).to_string());
        for (number, (key, value)) in (inherited..).zip(settings) {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        // Inside a git hook these point at the user's repository.
        for variable in ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            command.env_remove(variable);
        }
        command
    }

    pub fn git(&self, arguments: &[&str], input: &[u8]) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&program::run(&mut self.command(arguments), input)?).trim_end().to_owned())
    }

    /// Like [`Self::git`], for a command that talks to a server and may succeed when tried again.
    pub fn remote(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        self.git(arguments, input).map_err(|problem| {
            if Self::may_pass(&problem.message) { Transient::new(problem.message).into() } else { problem.into() }
        })
    }

    /// git has one exit code for all faults, so only its words tell a hiccup from a refusal.
    pub fn may_pass(complaint: &str) -> bool {
        const HICCUPS: [&str; 11] = [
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
            "too slow",
        ];
        HICCUPS.iter().any(|words| complaint.contains(words))
            && !["HTTP 401", "HTTP 403"].iter().any(|words| complaint.contains(words))
    }

    /// Fetches the newest commit of a branch, of the hub or a fork, without its files' contents.
    pub fn fetch_from(&self, url: &str, branch: &str) -> Result<String> {
        let (remote, local) =
            if url == self.url { ("origin", "refs/olmship/hub") } else { ("fork", "refs/olmship/fork") };
        _ = fs::remove_file(self.folder.join(format!("{local}.lock")));
        let (address, refspec) = (format!("remote.fork.url={url}"), format!("+refs/heads/{branch}:{local}"));
        self.remote(
            &["-c", &address, "fetch", "--quiet", "--no-tags", "--filter=blob:none", "--depth=1", remote, &refspec],
            b"",
        )?;
        Ok(self.git(&["rev-parse", local], b"")?)
    }

    /// The files of `operators/<package>` and of the package's folders in `catalogs/`.
    pub fn package_files(&self, commit: &str, package: &str) -> Result<FileSet> {
        let catalogs = self.git(&["ls-tree", "-z", "--name-only", commit, "catalogs/"], b"")?;
        let folders: Vec<_> =
            catalogs.split_terminator('\0').chain(["operators"]).map(|parent| format!("{parent}/{package}/")).collect();
        let arguments: Vec<_> = ["--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--"]
            .into_iter()
            .chain(folders.iter().map(String::as_str))
            .collect();
        let listing = self.git(&arguments, b"")?;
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
        self.fetch_missing(ids.clone())?;
        let contents = program::run(&mut self.command(&["cat-file", "--batch=%(objectsize)"]), lines(ids).as_bytes())?;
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
    fn fetch_missing<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<()> {
        let present =
            self.git(&["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"], b"")?;
        let mut known: std::collections::HashSet<&str> = present.lines().collect();
        let missing = lines(ids.filter(|id| known.insert(id)));
        if !missing.is_empty() {
            self.remote(
                &[
                    "-c",
                    "fetch.negotiationAlgorithm=noop",
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    "--no-write-fetch-head",
                    "--filter=blob:none",
                    "--stdin",
                    "origin",
                ],
                missing.as_bytes(),
            )?;
        }
        Ok(())
    }
}

fn lines<'a>(items: impl Iterator<Item = &'a str>) -> String {
    items.flat_map(|item| [item, "\n"]).collect()
}
