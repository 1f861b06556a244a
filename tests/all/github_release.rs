//! The project's release where GitHub differs from Gitea, against a script of GitHub's documented behaviour.

use std::sync::{Arc, Mutex, MutexGuard};

use olmship_remote::submit::{Address, Asset};
use serde_json::{Value, json};

use crate::support::forge_release::{Job, assert_fails};
use crate::support::http::{Action, Proxy, Request};

const TOKEN: &str = "planted-token";
const COMMIT: &str = "c0ffee";
const PAGE: usize = 2;

#[derive(Default)]
struct State {
    releases: Vec<Value>,
    /// Each asset, with the fields `release` and `content` added.
    assets: Vec<Value>,
    last_id: u64,
    latest: Option<String>,
    uploads_at: String,
    storage_at: String,
    is_read_only: bool,
    has_lost_tags: bool,
    locks_releases: bool,
    omits_digests: bool,
    failing_uploads: usize,
    /// How many of the next lists of releases do not show drafts yet.
    lagging_lists: usize,
}

/// GitHub's three hosts: for the API, for uploads and for downloads.
struct GitHub {
    state: Arc<Mutex<State>>,
    /// The client reaches the API through this, so that a test can cut it off.
    proxy: Proxy,
    uploads: Proxy,
    storage: Proxy,
}

fn invalid(code: &str) -> Action {
    Action::json(422, json!({"message": "Validation Failed", "errors": [{"code": code}]}))
}

impl State {
    fn release(&mut self, id: &str) -> &mut Value {
        self.releases.iter_mut().find(|release| release["id"] == id.parse::<u64>().unwrap()).unwrap()
    }

    fn add_release(&mut self, fields: &Value) -> Value {
        self.last_id += 1;
        let id = self.last_id;
        let upload_url = format!("{}/repos/acme/shop/releases/{id}/assets{{?name,label}}", self.uploads_at);
        let mut release = json!({"id": id, "html_url": format!("release-{id}"), "upload_url": upload_url, "draft": false, "prerelease": false});
        json_patch::merge(&mut release, fields);
        self.releases.insert(0, release.clone());
        release
    }

    fn api(&mut self, request: &Request) -> Action {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        if request.writes() && self.is_read_only {
            return Action::json(403, json!({"message": "Resource not accessible by integration"}));
        }
        let steps: Vec<_> = path.strip_prefix("/repos/acme/shop").unwrap().split('/').skip(1).collect();
        let ok = |body: Value| Action::json(200, body);
        match (request.method.as_str(), steps.as_slice()) {
            // The permissions are false for an App's token, whatever it may do.
            ("GET", []) => ok(json!({"node_id": "R_1", "default_branch": "main", "permissions": {"push": false}})),
            ("GET", ["git", "ref", "tags", ..]) if !self.has_lost_tags => {
                ok(json!({"object": {"type": "tag", "sha": "7a9"}}))
            }
            ("GET", ["git", "tags", "7a9"]) => ok(json!({"object": {"type": "commit", "sha": COMMIT}})),
            ("POST", ["releases", "generate-notes"]) => ok(json!({"name": "", "body": ""})),
            ("GET", ["releases"]) => {
                let lags = self.lagging_lists > 0;
                self.lagging_lists -= usize::from(lags);
                page(self.releases.iter().filter(|release| !lags || release["draft"] == false), query)
            }
            ("POST", ["releases"]) => Action::json(201, self.add_release(&body)),
            ("GET", ["releases", "assets", id]) if request.header("accept") == Some("application/octet-stream") => {
                Action::Answer(302, format!("location: {}/{id}?signature=s\r\n", self.storage_at), String::new())
            }
            ("DELETE", ["releases", "assets", id]) => {
                self.assets.retain(|asset| asset["id"] != id.parse::<u64>().unwrap());
                Action::status(200)
            }
            ("GET", ["releases", id, "assets"]) => {
                page(self.assets.iter().filter(|asset| asset["release"] == *id), query)
            }
            ("GET", ["releases", id]) if id.parse::<u64>().is_ok() => ok(self.release(id).clone()),
            ("PATCH", ["releases", id]) => self.update(id, &body),
            ("DELETE", ["releases", id]) => {
                self.releases.retain(|release| release["id"] != id.parse::<u64>().unwrap());
                Action::status(200)
            }
            _ => Action::status(404),
        }
    }

    fn update(&mut self, id: &str, changes: &Value) -> Action {
        let mut release = self.release(id).clone();
        let was_draft = release["draft"] == true;
        if was_draft {
            release["tag_name"] = "untagged-1".into();
        }
        json_patch::merge(&mut release, changes);
        if was_draft && release["draft"] == false {
            if self.releases.iter().any(|other| other["draft"] == false && other["tag_name"] == release["tag_name"]) {
                return invalid("already_exists");
            }
            release["immutable"] = self.locks_releases.into();
            if release["prerelease"] == false && changes["make_latest"] != "false" {
                self.latest = release["tag_name"].as_str().map(str::to_owned);
            }
        }
        *self.release(id) = release.clone();
        Action::json(200, release)
    }

    fn upload(&mut self, request: &Request) -> Action {
        let (path, name) = request.path.split_once("/assets?name=").unwrap();
        let release = path.rsplit('/').next().unwrap();
        if request.header("authorization") != Some(&format!("Bearer {TOKEN}"))
            || request.header("content-type").is_none()
        {
            return Action::status(401);
        }
        if self.release(release)["immutable"] == true {
            return Action::json(422, json!({"message": "Cannot upload assets to an immutable release"}));
        }
        if self.assets.iter().any(|asset| asset["release"] == release && asset["name"] == name) {
            return invalid("already_exists");
        }
        self.last_id += 1;
        let mut asset = json!({"id": self.last_id, "name": name, "state": "starter", "size": 0, "release": release});
        let fails = self.failing_uploads > 0;
        self.failing_uploads -= usize::from(fails);
        if !fails {
            let digest = format!("sha256:{}", Asset { name: name.to_owned(), content: request.body.clone() }.sha256());
            let digest = (!self.omits_digests).then_some(digest);
            let whole =
                json!({"state": "uploaded", "size": request.body.len(), "digest": digest, "content": request.body});
            json_patch::merge(&mut asset, &whole);
        }
        self.assets.push(asset.clone());
        Action::json(if fails { 502 } else { 201 }, asset)
    }

    fn download(&self, request: &Request) -> Action {
        let id: u64 = request.path[1..].split('?').next().unwrap().parse().unwrap();
        let asset = self.assets.iter().find(|asset| asset["id"] == id).unwrap();
        Action::Answer(200, String::new(), String::from_utf8(content(asset)).unwrap())
    }
}

fn content(asset: &Value) -> Vec<u8> {
    serde_json::from_value(asset["content"].clone()).unwrap()
}

fn page<'a>(items: impl Iterator<Item = &'a Value>, query: &str) -> Action {
    let number: usize = query.rsplit_once("page=").unwrap().1.parse().unwrap();
    let rest: Vec<_> = items.skip((number - 1) * PAGE).collect();
    let link = if rest.len() > PAGE { "link: <next>; rel=\"next\"\r\n" } else { "" };
    Action::Answer(200, link.to_owned(), json!(rest[..rest.len().min(PAGE)]).to_string())
}

impl GitHub {
    fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let host = |answer: fn(&mut State, &Request) -> Action| {
            let state = state.clone();
            Proxy::mock(move |request| answer(&mut state.lock().unwrap(), request))
        };
        let proxy = Proxy::start(host(State::api).port);
        let uploads = Proxy::start(host(State::upload).port);
        let storage = host(|state, request| state.download(request));
        let github = Self { state, proxy, uploads, storage };
        github.state().uploads_at = format!("http://127.0.0.1:{}", github.uploads.port);
        github.state().storage_at = format!("http://127.0.0.1:{}", github.storage.port);
        github
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn job(&self, version: &str) -> Job {
        let api = format!("http://127.0.0.1:{}", self.proxy.port);
        let address = Address::new(&format!("{api}/acme/shop.git"), Some(&api)).unwrap();
        Job { commit: Some(COMMIT.to_owned()), ..Job::new(address, TOKEN, version) }
    }

    fn releases_of(&self, job: &Job) -> Vec<Value> {
        self.state().releases.iter().filter(|release| release["tag_name"] == job.tag()).cloned().collect()
    }

    /// Asserts that the tag has one release, which is published with each asset once.
    #[track_caller]
    fn assert_whole(&self, job: &Job) -> Value {
        let [release] = &self.releases_of(job)[..] else { panic!("{:?}", self.releases_of(job)) };
        let id = release["id"].to_string();
        let assets = self.state().assets.clone();
        let own = assets.iter().filter(|asset| asset["release"] == id);
        let files: Vec<_> = own.map(|asset| (asset["name"].as_str().unwrap().to_owned(), content(asset))).collect();
        assert_eq!((&release["draft"], files), (&json!(false), job.files()));
        release.clone()
    }

    #[track_caller]
    fn assert_rerun_writes_nothing(&self, job: &Job) {
        self.proxy.pass_all();
        self.uploads.pass_all();
        assert!(!job.publish().unwrap().has_changed);
        assert_eq!([self.proxy.writes(), self.uploads.writes()].concat(), [""; 0]);
    }
}

#[test]
fn a_kill_at_any_request_ends_in_one_whole_immutable_release() {
    for (cuts_uploads, arrives) in [(false, false), (false, true), (true, false), (true, true)] {
        for last in 0.. {
            let github = GitHub::start();
            github.state().locks_releases = true;
            let job = github.job("1.0.0");
            let is_killed =
                job.publish_until(if cuts_uploads { &github.uploads } else { &github.proxy }, last, arrives);
            job.publish().unwrap();
            assert_eq!(github.assert_whole(&job)["immutable"], true);
            github.assert_rerun_writes_nothing(&job);
            if !is_killed {
                assert!(last > 0);
                break;
            }
        }
    }
}

#[test]
fn a_half_uploaded_asset_is_replaced() {
    let github = GitHub::start();
    github.state().failing_uploads = 2;
    let job = github.job("1.0.0");
    job.publish().unwrap();
    github.assert_whole(&job);
}

#[test]
fn of_two_drafts_only_olmships_own_is_deleted() {
    // The list does not show the draft yet when olmship retries, so it creates a second one.
    let github = GitHub::start();
    github.state().lagging_lists = 2;
    github.proxy.on("POST releases", 1, Action::LoseAnswer);
    let job = github.job("1.0.0");
    job.publish().unwrap();
    assert_eq!(github.releases_of(&job).len(), 2);
    assert!(job.publish().unwrap().has_changed);
    github.assert_whole(&job);

    let job = github.job("1.1.0");
    for body in ["First", "Second"] {
        github.state().add_release(&json!({"tag_name": job.tag(), "body": body, "draft": true}));
    }
    assert!(job.publish().unwrap().kept_text);
    let left: Vec<_> =
        github.releases_of(&job).iter().map(|release| json!([release["body"], release["draft"]])).collect();
    assert_eq!(left, [json!(["Second", true]), json!(["First", false])]);
}

#[test]
fn only_the_highest_version_becomes_the_latest() {
    let github = GitHub::start();
    let latest_after = |tag_prefix, version| {
        Job { tag_prefix, ..github.job(version) }.publish().unwrap();
        github.state().latest.clone().unwrap()
    };
    assert_eq!(latest_after("v", "1.10.0"), "v1.10.0");
    // These push 1.10.0 to a later page, and none of them is a higher release of the operator.
    for (tag, field) in [
        ("v3.0.0", "draft"),
        ("v4.0.0", "prerelease"),
        ("v5.0.0-rc.1", "other"),
        ("chart-9.0.0", "other"),
        ("20240131", "other"),
    ] {
        github.state().add_release(&json!({"tag_name": tag, field: true}));
    }
    assert_eq!(latest_after("v", "1.9.1"), "v1.10.0");
    assert_eq!(latest_after("", "1.9.2"), "v1.10.0");
    assert_eq!(latest_after("v", "2.0.0-rc.1"), "v1.10.0");
    assert_eq!(github.assert_whole(&github.job("2.0.0-rc.1"))["prerelease"], true);
    assert_eq!(latest_after("v", "1.10.1"), "v1.10.1");
    assert_eq!(latest_after("agent/v", "0.1.0"), "agent/v0.1.0");
}

#[test]
fn assets_are_compared_by_digest_or_else_by_a_download_without_the_token() {
    for omits_digests in [false, true] {
        let github = GitHub::start();
        github.state().omits_digests = omits_digests;
        let mut job = github.job("1.0.0");
        job.assets.truncate(1);
        job.publish().unwrap();
        github.assert_rerun_writes_nothing(&job);
        assert_fails(job.with_other_manifest().preflight(), "with other content");
        assert_fails(job.with_other_manifest().publish(), "with other content");
        github.assert_whole(&job);
        let downloads = github.storage.requests();
        assert_eq!(!downloads.is_empty(), omits_digests);
        assert!(downloads.iter().all(|request| request.header("authorization").is_none()));
    }
}

#[test]
fn the_token_goes_to_no_other_upload_host() {
    let github = GitHub::start();
    github.state().uploads_at = format!("http://localhost:{}", github.uploads.port);
    assert_fails(github.job("1.0.0").publish(), "refusing to send the token");
    assert!(github.uploads.requests().is_empty());
}

#[test]
fn the_preflight_finds_missing_rights_and_an_immutable_release() {
    let github = GitHub::start();
    let job = github.job("1.0.0");
    job.preflight().unwrap();
    assert!(github.state().releases.is_empty());
    assert_fails(Job { commit: Some("7a9".to_owned()), ..job.clone() }.preflight(), "points to c0ffee");
    github.state().add_release(&json!({"tag_name": job.tag(), "immutable": true}));
    assert_fails(job.preflight(), "lacks install.yaml, and is immutable");
    github.state().is_read_only = true;
    assert_fails(job.preflight(), "may not write");
}

#[test]
fn an_edit_or_a_deleted_tag_during_the_uploads_is_noticed() {
    let during_uploads = |change: fn(&mut State)| {
        let github = GitHub::start();
        let state = github.state.clone();
        github.uploads.script(move |_, _| {
            change(&mut state.lock().unwrap());
            Action::Pass
        });
        let result = github.job("1.0.0").publish();
        let release = github.state().releases[0].clone();
        (result, release)
    };
    let (result, release) = during_uploads(|state| state.has_lost_tags = true);
    assert_fails(result, "has no tag");
    assert_eq!(release["draft"], true);
    let (result, release) = during_uploads(|state| state.releases[0]["body"] = "By hand".into());
    assert!(result.unwrap().kept_text && release["body"] == "By hand");
}
