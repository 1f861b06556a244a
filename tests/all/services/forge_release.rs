//! The project's release on a real Gitea. `github_release` covers what GitHub does differently.

use olmship_remote::submit::{Address, ReleaseStage};
use serde_json::{Value, json};

use super::gitea::{Gitea, PROJECT};
use crate::support::forge_release::{Job, assert_fails};
use crate::support::http::Action;

const REPOSITORY: &str = "/repos/hubs/operator";

/// Starts Gitea with a private repository, whose assets only a token can download.
fn start() -> Gitea {
    let gitea = Gitea::start();
    gitea.as_owner(
        "POST",
        "/user/repos",
        json!({"name": PROJECT, "auto_init": true, "private": true, "default_branch": "main"}),
    );
    gitea
}

fn untagged(gitea: &Gitea, version: &str) -> Job {
    let url = format!("http://127.0.0.1:{}/hubs/{PROJECT}.git", gitea.proxy.port);
    Job::new(Address::new(&url, None).unwrap(), &gitea.owner_token, version)
}

/// Creates the job's tag, as an annotated one.
fn tag(gitea: &Gitea, job: Job) -> Job {
    let tag = json!({"tag_name": job.tag(), "target": "main", "message": "Release"});
    gitea.as_owner("POST", &format!("{REPOSITORY}/tags"), tag);
    let main = gitea.as_owner("GET", &format!("{REPOSITORY}/branches/main"), Value::Null);
    Job { commit: main["commit"]["id"].as_str().map(str::to_owned), ..job }
}

fn tagged(gitea: &Gitea, version: &str) -> Job {
    tag(gitea, untagged(gitea, version))
}

fn release_of(gitea: &Gitea, job: &Job) -> Option<Value> {
    let mut found: Vec<_> = gitea.releases().into_iter().filter(|release| release["tag_name"] == job.tag()).collect();
    assert!(found.len() <= 1, "{found:?}");
    found.pop()
}

fn files(gitea: &Gitea, release: &Value) -> Vec<(String, Vec<u8>)> {
    let assets = release["assets"].as_array().unwrap().iter();
    let mut files: Vec<_> =
        assets.map(|asset| (asset["name"].as_str().unwrap().to_owned(), gitea.download(asset))).collect();
    files.sort();
    files
}

#[track_caller]
fn assert_whole(gitea: &Gitea, job: &Job) -> Value {
    let release = release_of(gitea, job).unwrap();
    assert_eq!((&release["draft"], files(gitea, &release)), (&json!(false), job.files()));
    release
}

#[track_caller]
fn assert_rerun_writes_nothing(gitea: &Gitea, job: &Job) {
    gitea.proxy.pass_all();
    job.preflight().unwrap();
    assert!(!job.publish().unwrap().has_changed);
    assert_eq!(gitea.proxy.writes(), [""; 0]);
}

/// Leaves the job's release as a draft with all its assets.
fn leave_draft(gitea: &Gitea, job: &Job) -> Value {
    gitea.proxy.on("PATCH releases", 1, Action::status(400));
    assert_fails(job.publish(), "400");
    release_of(gitea, job).unwrap()
}

fn edit(gitea: &Gitea, release: &Value, changes: Value) {
    gitea.as_owner("PATCH", &format!("{REPOSITORY}/releases/{}", release["id"]), changes);
}

#[test]
#[ignore = "needs gitea"]
fn a_kill_before_or_after_any_request_ends_in_one_whole_release() {
    let gitea = start();
    for (minor, arrives) in [false, true].into_iter().enumerate() {
        for last in 0.. {
            let job = tagged(&gitea, &format!("1.{minor}.{last}"));
            if !job.publish_until(&gitea.proxy, last, arrives) {
                assert!(last > 10, "a release has more than {last} requests");
                break;
            }
            if release_of(&gitea, &job).is_some_and(|release| release["draft"] == false) {
                assert_whole(&gitea, &job);
            }
            job.publish().unwrap();
            assert_whole(&gitea, &job);
            assert_rerun_writes_nothing(&gitea, &job);
        }
    }
}

#[test]
#[ignore = "needs gitea"]
fn lost_answers_and_simultaneous_runs_leave_each_asset_once() {
    let gitea = start();
    for (patch, write) in ["POST releases", "POST assets", "PATCH releases"].into_iter().enumerate() {
        let job = tagged(&gitea, &format!("1.0.{patch}"));
        gitea.proxy.on(write, 1, Action::LoseAnswer);
        assert!(job.publish().unwrap().has_changed);
        assert_eq!(gitea.proxy.writes().len(), 4, "{:?}", gitea.proxy.writes());
        assert_whole(&gitea, &job);
    }

    // An upload of a killed run reaches the forge after the rerun's own.
    let job = tagged(&gitea, "1.1.0");
    gitea.attach(&leave_draft(&gitea, &job), "install.yaml", "kind: Namespace\n");
    job.publish().unwrap();
    assert_whole(&gitea, &job);

    let job = tagged(&gitea, "1.2.0");
    std::thread::scope(|scope| [(); 2].map(|()| scope.spawn(|| job.publish())).map(|run| run.join().unwrap().unwrap()));
    assert_whole(&gitea, &job);
}

#[test]
#[ignore = "needs gitea"]
fn other_peoples_text_and_assets_are_kept() {
    let gitea = start();
    let text = |release: &Value| format!("{} {}", release["name"], release["body"]);

    // olmship's own draft follows the project, until a person edits it.
    let job = tagged(&gitea, "1.0.0");
    leave_draft(&gitea, &job);
    let changed = Job { notes: "Newer".to_owned(), ..job.with_other_manifest() };
    assert!(!changed.publish().unwrap().kept_text);
    assert!(text(&assert_whole(&gitea, &changed)).contains("Newer"));
    assert_rerun_writes_nothing(&gitea, &Job { notes: "Even newer".to_owned(), ..changed });

    for (version, field) in [("1.1.0", "body"), ("1.1.1", "name")] {
        let job = tagged(&gitea, version);
        let draft = leave_draft(&gitea, &job);
        edit(&gitea, &draft, json!({field: format!("{}By hand", draft[field].as_str().unwrap())}));
        assert!(job.publish().unwrap().kept_text);
        assert!(text(&assert_whole(&gitea, &job)).contains("By hand"));
    }

    for (version, draft, body) in [("1.2.0", true, "Theirs"), ("1.2.1", false, "Theirs"), ("1.2.2", false, "")] {
        let job = tagged(&gitea, version);
        let request = json!({"tag_name": job.tag(), "name": "Their title", "body": body, "draft": draft});
        gitea.attach(&gitea.as_owner("POST", &format!("{REPOSITORY}/releases"), request), "tool.zip", "theirs");
        job.publish().unwrap();
        let release = release_of(&gitea, &job).unwrap();
        assert_eq!(files(&gitea, &release), [job.files(), vec![("tool.zip".to_owned(), "theirs".into())]].concat());
        assert!(release["name"] == "Their title" && release["draft"] == false, "{release}");
        assert!(release["body"] == "Theirs" || (body.is_empty() && text(&release).contains("- One")), "{release}");
        assert_rerun_writes_nothing(&gitea, &job);
    }
}

#[test]
#[ignore = "needs gitea"]
fn a_release_that_cannot_be_right_is_refused_before_any_write() {
    let gitea = start();
    let published = tagged(&gitea, "1.0.0");
    published.publish().unwrap();
    let drafted = tagged(&gitea, "1.1.0");
    let draft = json!({"tag_name": drafted.tag(), "body": "Theirs", "draft": true});
    gitea.attach(&gitea.as_owner("POST", &format!("{REPOSITORY}/releases"), draft), "install.yaml", "theirs");
    gitea.as_owner("PUT", &format!("{REPOSITORY}/collaborators/bot"), json!({"permission": "read"}));
    let mut badly_named = published.clone();
    badly_named.assets[0].name = "my file".to_owned();

    gitea.proxy.pass_all();
    for (job, reason) in [
        (untagged(&gitea, "2.0.0"), "has no tag v2.0.0"),
        (Job { commit: Some("a".repeat(40)), ..published.clone() }, "but this release is of aaaa"),
        (published.with_other_manifest(), "already has install.yaml with other content"),
        (drafted, "already has install.yaml with other content"),
        (badly_named, "cannot be the name"),
        (Job { notes: "a".repeat(125_000), ..published.clone() }, "notes have more than"),
        (Job { token: None, ..published.clone() }, "does not exist, or is private"),
    ] {
        assert_fails(job.preflight(), reason);
        assert_fails(job.publish(), reason);
    }
    let reader = Job { token: Some(gitea.token.clone()), ..tagged(&gitea, "1.2.0") };
    assert_fails(reader.preflight(), "may not write");
    assert_fails(Job { token: Some(gitea.read_only_token()), ..reader.clone() }.preflight(), "may not write");
    assert_eq!(gitea.proxy.writes(), [""; 0]);
    assert_fails(reader.publish(), "may not write");
    assert_whole(&gitea, &published);
}

#[test]
#[ignore = "needs gitea"]
fn someone_elses_draft_is_published_only_on_request_and_is_marked_by_its_version() {
    let gitea = start();
    let job = tagged(&gitea, "1.0.0");
    let draft = json!({"tag_name": job.tag(), "body": "DO NOT PUBLISH", "draft": true, "prerelease": true});
    gitea.as_owner("POST", &format!("{REPOSITORY}/releases"), draft);
    let by_default = Job { adopts_draft: false, ..job.clone() };
    gitea.proxy.pass_all();
    assert_fails(by_default.preflight(), "a draft that olmship did not make");
    assert_fails(by_default.publish(), "a draft that olmship did not make");
    assert_eq!(gitea.proxy.writes(), [""; 0]);
    job.publish().unwrap();
    assert_eq!(assert_whole(&gitea, &job)["prerelease"], false);
    assert_rerun_writes_nothing(&gitea, &by_default);
}

#[test]
#[ignore = "needs gitea"]
fn a_prerelease_is_marked_and_anyone_can_read_its_state() {
    let gitea = start();
    gitea.as_owner("PATCH", REPOSITORY, json!({"private": false}));
    let job = tag(&gitea, Job { tag_prefix: "shop/v", ..untagged(&gitea, "1.0.0-rc.1") });
    let visitor = Job { token: None, ..job.clone() };
    assert!(job.state().is_none());
    leave_draft(&gitea, &job);
    assert!(job.state().unwrap().stage == ReleaseStage::Draft && visitor.state().is_none());
    assert_fails(visitor.publish(), "there is no token");

    let url = job.publish().unwrap().url;
    let state = visitor.state().unwrap();
    assert_eq!((state.stage, state.url), (ReleaseStage::Prerelease, url));
    assert_eq!(state.assets, ["install.yaml", "shop-1.tgz"]);
    let asset = job.address.asset_url(&job.tag(), "install.yaml");
    let downloaded = crate::support::succeed(crate::support::Sandbox::empty().program("curl").args(["-fsS", &asset]));
    assert_eq!(downloaded, "kind: Namespace");

    // A person promotes it, which a rerun respects.
    edit(&gitea, &release_of(&gitea, &job).unwrap(), json!({"prerelease": false}));
    assert_rerun_writes_nothing(&gitea, &job);
}
