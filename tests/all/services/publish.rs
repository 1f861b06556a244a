//! `publish` with the real helm, a registry and Gitea.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use serde_json::{Value, json};

use super::gitea::{Gitea, HUBS, PROJECT};
use super::images::crane;
use super::signing::with_key;
use super::{Server, eventually, registry};
use crate::publish::{CHART, VALUES};
use crate::support::http::{Action, Proxy};
use crate::support::{CSV_TEMPLATE, Sandbox, files, succeed};

const ARCHIVE: &str = "dist/publish/memcached-operator-1.2.0.tgz";
const OPERATOR: &str = "example/operator/operator.sh";
const PUBLISH: &str = "publish --format json";
const RELEASE: &str = "release --skip test --format json";

struct Fixture {
    project: Sandbox,
    registry: Proxy,
    host: String,
    _server: (Server, Sandbox),
}

impl Fixture {
    /// Starts a registry that has only the operand, for a project that publishes its chart there.
    fn start() -> Self {
        let storage = Sandbox::empty();
        let (server, port) = registry(&storage, "");
        let registry = Proxy::start(port);
        let host = format!("127.0.0.1:{}", registry.port);
        let project = Sandbox::assembled_example(&host);
        project.push_operand(&host, "memcached");
        project.replace(VALUES, "localhost:5000/example/memcached-operator", &format!("{host}/operator"));
        project.replace(VALUES, "docker.io/library", &host);
        project.configure(
            "/publish/chart",
            json!({"path": "example/chart", "repository": format!("oci://{host}/charts")}),
        );
        registry.pass_all();
        Self { project, registry, host, _server: (server, storage) }
    }

    fn with_release(mut self, gitea: &Gitea) -> Self {
        self.project = publishing_to(gitea, self.project);
        self
    }

    fn chart(&self) -> String {
        format!("{}/charts/memcached-operator", self.host)
    }

    fn helm(&self, arguments: &str) -> String {
        succeed(self.project.program("helm").args(arguments.split(' ')))
    }
}

/// Adds `install.yaml` and the release to the project's config, and pushes the project to Gitea without a tag.
pub fn publishing_to(gitea: &Gitea, project: Sandbox) -> Sandbox {
    let repo = format!("http://127.0.0.1:{}/hubs/{PROJECT}.git", gitea.proxy.port);
    project.configure("/publish/release", json!({"repo": repo}));
    project.configure("/publish/manifest", json!({"namespace": "memcached-system"}));
    project.commit("publish");
    gitea.host_project(&project);
    project.with_env("OLMSHIP_RELEASE_TOKEN", &gitea.owner_token)
}

pub fn push_tag(project: &Sandbox) {
    project.git("tag v1.2.0");
    project.git("push origin v1.2.0");
}

/// Asserts that there is one release, which is no draft and has each asset once. Returns the assets by name.
#[track_caller]
pub fn released_assets(gitea: &Gitea) -> BTreeMap<String, Vec<u8>> {
    let [release] = &gitea.releases()[..] else { panic!("{:#?}", gitea.releases()) };
    assert_eq!(release["draft"], false);
    let listed = release["assets"].as_array().unwrap();
    let download = |asset: &Value| (asset["name"].as_str().unwrap().to_owned(), gitea.download(asset));
    let assets: BTreeMap<_, _> = listed.iter().map(download).collect();
    assert_eq!((assets.len(), listed.len()), (3, 3), "{release}");
    assets
}

fn local_chart() -> Sandbox {
    let project = Sandbox::example();
    project.configure("/publish/chart", json!({"path": "example/chart"}));
    project
}

fn packaged(project: &Sandbox) -> Vec<u8> {
    project.ok("publish --dry-run --skip check");
    std::fs::read(project.path(ARCHIVE)).unwrap()
}

#[test]
#[ignore = "needs helm"]
fn the_archive_depends_only_on_the_tracked_files() {
    let wanted = packaged(&local_chart());
    let project = local_chart().with_env("TZ", "Asia/Tokyo");
    project.write(".gitignore", "*.local.yaml\n.env\n");
    project.commit("start");
    succeed(project.program("touch").args(["-t", "200101010000", CHART, VALUES]));
    succeed(project.program("chmod").args(["700", CHART, VALUES]));
    for name in ["values.local.yaml", ".env", "never-added.txt"] {
        project.write(format!("example/chart/{name}"), "password: planted");
    }
    project.ok("publish --dry-run").says("Omitting .env, never-added.txt and values.local.yaml");
    assert_eq!(packaged(&project), wanted);

    project.ok("release --dry-run --bump 1.3.0");
    let shown = succeed(project.program("helm").args(["show", "all", "dist/publish/memcached-operator-1.3.0.tgz"]));
    assert!(shown.contains("appVersion: 1.3.0") && shown.contains("tag: 1.3.0"), "{shown}");
    assert_eq!((project.yaml(CHART)["version"].take(), project.path(ARCHIVE).exists()), (json!("1.2.0"), false));
}

#[test]
#[ignore = "needs helm and openssl"]
fn a_private_file_in_the_chart_stops_the_run() {
    let project = local_chart();
    project.write(".gitignore", "*.local.yaml\n");
    project.commit("start");
    let wanted = packaged(&project);
    project.write("example/chart/templates/secret.local.yaml", "# planted");
    project.run("publish --dry-run").exits(2).says("git ignores example/chart/templates/secret.local.yaml");
    project.remove("example/chart/templates/secret.local.yaml");
    project.write("example/chart/templates/dev-secret.yaml", "# {{ .Files.Get \"kubeconfig\" }}");
    project.run("publish --dry-run").exits(2).says("git does not track example/chart/templates/dev-secret.yaml");
    project.commit("add a template");
    project.write("example/chart/kubeconfig", "planted");
    project.run("publish --dry-run").exits(2).says("git does not track example/chart/kubeconfig");
    project.remove("example/chart/kubeconfig");

    project
        .write("example/chart/tls.key", succeed(project.program("openssl").args(["genpkey", "-algorithm", "ed25519"])));
    project.commit("add a key");
    project.run("publish --dry-run").exits(2).says("example/chart/tls.key holds a private key");
    project.remove("example/chart/tls.key");

    project.write("../notes.txt", "planted");
    std::os::unix::fs::symlink(project.path("../notes.txt"), project.path("example/chart/README.md")).unwrap();
    project.commit("add a link");
    project.run("publish --dry-run").exits(2).says("README.md lies outside the project");
    assert_eq!(std::fs::read(project.path(ARCHIVE)).unwrap(), wanted);
}

#[test]
#[ignore = "needs helm and openssl"]
fn a_local_dependency_has_the_charts_rules_and_must_be_current() {
    let project = local_chart();
    let helm = |arguments: &str| succeed(project.program("helm").args(arguments.split(' ')));
    let update = || helm("dependency update --skip-refresh example/chart");
    let stops = |said: &str| project.run("publish --dry-run --skip check").exits(2).says(said);
    let key = succeed(project.program("openssl").args(["genpkey", "-algorithm", "ed25519"]));
    project.write(".gitignore", "dist\n*.tgz\n.env\n*.local.yaml\n");
    project.write("example/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 0.1.0}");
    project.append(CHART, "dependencies: [{name: sub, version: ~0.1.0, repository: 'file://../sub'}]\n");
    project.commit("start");
    update();
    let wanted = packaged(&project);
    project.write("example/sub/.env", &key);
    update();
    assert_eq!(packaged(&project), wanted);
    project.write("example/sub/templates/secret.local.yaml", "# planted");
    update();
    stops("git ignores example/sub/templates/secret.local.yaml");
    project.remove("example/sub/templates/secret.local.yaml");
    project.write("example/sub/tls.key", &key);
    project.commit("add a key");
    update();
    stops("example/sub/tls.key holds a private key");
    project.remove("example/sub/tls.key");
    stops("is out of date: example/sub/tls.key has changed");

    project.replace(CHART, "file://../sub", "oci://127.0.0.1:1/charts");
    packaged(&project);
    project.replace("example/chart/Chart.lock", "version: 0.1.0", "version: 0.1.1");
    stops("is not the version that Chart.lock asks for");
    project.replace(CHART, "~0.1.0", "~0.2.0");
    stops("is not the version that Chart.yaml asks for");
}

#[test]
#[ignore = "needs helm, docker-registry and crane"]
fn helm_finds_a_chart_with_a_v_and_a_later_fix_moves_no_tag() {
    let fixture = Fixture::start();
    let project = &fixture.project;
    project.replace(CHART, "\nversion: 1.2.0", "\nversion: v1.2.0");
    let pushed = project.ok(RELEASE).json()["images"].take();
    for version in ["", " --version v1.2.0", " --version ^1.0.0"] {
        let shown = fixture.helm(&format!("show chart oci://{} --plain-http{version}", fixture.chart()));
        assert!(shown.contains("version: v1.2.0"), "{shown}");
    }

    project.replace(CSV_TEMPLATE, "displayName: ", "displayName: The ");
    for command in ["push", RELEASE] {
        project.run(command).exits(1).says("1.2.0 is published, and the bundle of");
    }
    let fixed = project.ok(&format!("{RELEASE} --skip publish"));
    assert!(fixed.column("images", "outcome").contains(&json!("done")));
    for image in pushed.as_array().unwrap() {
        assert_eq!(crane(project, &format!("digest {}", image["name"].as_str().unwrap())), image["digest"]);
    }
}

#[test]
#[ignore = "needs helm, docker-registry, crane and gitea"]
fn publish_uploads_what_the_dry_run_wrote_and_a_rerun_changes_nothing() {
    let gitea = Gitea::start();
    let fixture = Fixture::start().with_release(&gitea);
    let project = &fixture.project;
    push_tag(project);
    project.run(PUBLISH).exits(2).says("is not pushed from the current source");
    project.ok("push");
    project
        .run(&format!("{PUBLISH} --skip check --set images.related.memcached={}/typo:1", fixture.host))
        .exits(1)
        .says("typo:1 does not exist");
    assert_eq!(project.ok("status --format json").column("publish", "state"), ["missing"; 3]);

    fixture.registry.pass_all();
    gitea.proxy.pass_all();
    let plan = project.ok(&format!("{PUBLISH} --dry-run --online")).lacks("not pinned");
    assert_eq!((fixture.registry.writes().len(), gitea.proxy.requests().len()), (0, 0));
    let planned = files(&project.path("dist/publish"));
    let mut planned: BTreeMap<_, _> =
        planned.into_iter().map(|(name, bytes)| (name.display().to_string(), bytes)).collect();
    let notes = String::from_utf8(planned.remove("notes.md").unwrap()).unwrap();

    let run = project.ok(PUBLISH);
    assert_eq!(run.column("publish", "state"), ["published"; 3]);
    assert_eq!(run.column("publish", "name"), plan.column("publish", "name"));
    assert_eq!(released_assets(&gitea), planned);
    assert!(gitea.releases()[0]["body"].as_str().unwrap().starts_with(notes.trim_end()));
    succeed(project.program("sha256sum").current_dir(project.path("dist/publish")).args(["-c", "SHA256SUMS"]));
    assert_eq!(crane(project, &format!("digest {}:1.2.0", fixture.chart())), plan.column("publish", "digest")[0]);
    fixture.helm(&format!("pull oci://{} --plain-http --destination ..", fixture.chart()));
    let archive = "memcached-operator-1.2.0.tgz";
    assert_eq!(std::fs::read(project.path(format!("../{archive}"))).unwrap(), planned[archive]);

    fixture.registry.pass_all();
    gitea.proxy.pass_all();
    for rerun in [PUBLISH, RELEASE] {
        assert_eq!(project.ok(rerun).column("publish", "state"), ["unchanged"; 3]);
    }
    assert_eq!(project.ok("status --format json").column("publish", "state"), ["published"; 3]);
    // Users of the chart run the image by its tag, although no hub has this version.
    project.append(OPERATOR, "# changed\n");
    project.run("push").exits(1).says("1.2.0 is published, and the files or settings");
    fixture.registry.assert_nothing_uploaded();
    assert_eq!(gitea.proxy.writes(), [""; 0]);

    let release = gitea.releases().remove(0);
    let delete = |name: &str| {
        let asset = release["assets"].as_array().unwrap().iter().find(|asset| asset["name"] == name).unwrap();
        let path = format!("/repos/hubs/{PROJECT}/releases/{}/assets/{}", release["id"], asset["id"]);
        gitea.as_owner("DELETE", &path, Value::Null);
    };
    let states = || project.ok("status --format json").column("publish", "state");
    delete(archive);
    project.ok("status").says("it lacks memcached-operator-1.2.0.tgz").says("next, run `olmship publish`");
    delete("install.yaml");
    gitea.attach(&release, "install.yaml", "another file");
    assert_eq!(states(), ["published", "differs", "differs"]);
    delete("SHA256SUMS");
    assert_eq!(states(), ["published", "unverified", "incomplete"]);
}

#[test]
#[ignore = "needs helm, docker-registry, crane and gitea"]
fn whatever_can_refuse_does_so_before_anything_is_published() {
    let gitea = Gitea::start();
    let fixture = Fixture::start().with_release(&gitea);
    let project = &fixture.project;
    let stops = |options: &str, code, said: &str| {
        project.run(&format!("{RELEASE} {options}")).exits(code).says(said);
        fixture.registry.assert_nothing_uploaded();
    };
    stops("", 2, "has no tag v1.2.0");
    push_tag(project);
    project.commit("a later commit");
    stops("", 2, "but this release is of");
    project.git("reset --hard v1.2.0");
    project.append(VALUES, "# changed\n");
    stops("", 2, "uncommitted changes in example/chart/values.yaml");
    project.git("reset --hard v1.2.0");
    let mut without_rights = project.command(RELEASE);
    let run = crate::support::Run::from(without_rights.env("OLMSHIP_RELEASE_TOKEN", &gitea.token).output().unwrap());
    run.exits(3).says("the token may not write the releases");
    let name = format!("{}/charts/memcached-operator", fixture.host);
    stops(&format!("--set images.operator.name={name}"), 2, "which is an image's name");
    stops("--set images.pin=true", 2, "only when its test has passed");
    fixture.registry.on("GET charts/memcached-operator/manifests", usize::MAX, Action::status(400));
    stops("", 3, "cannot tell whether");

    fixture.registry.pass_all();
    let release = gitea.as_owner("POST", &format!("/repos/hubs/{PROJECT}/releases"), json!({"tag_name": "v1.2.0"}));
    gitea.attach(&release, "install.yaml", "another file");
    stops("", 1, "install.yaml");
}

#[test]
#[ignore = "needs helm, docker-registry, crane and cosign"]
fn a_chart_that_helm_pushed_is_kept_and_signed_only_if_it_has_the_same_files() {
    let mut fixture = Fixture::start();
    fixture.project = with_key(fixture.project);
    let project = &fixture.project;
    let chart = format!("{}:1.2.0", fixture.chart());
    fixture.helm("package example/chart --destination ..");
    fixture.helm(&format!("push ../memcached-operator-1.2.0.tgz oci://{}/charts --plain-http", fixture.host));
    let digest = crane(project, &format!("digest {chart}"));
    let values = project.read(VALUES);
    project.append(VALUES, "# changed\n");
    fixture.registry.pass_all();
    let run = project.run(RELEASE).exits(1).says("is already published, with other content in values.yaml");
    assert_eq!(run.column("steps", "step"), ["preflight"]);
    project.run("release --dry-run --online --skip verify").exits(1).says("with other content in values.yaml");
    fixture.registry.assert_nothing_uploaded();

    project.write(VALUES, values);
    let release = format!("{RELEASE} --set hubs=null");
    assert_eq!(project.ok(&release).column("publish", "digest"), [digest.as_str()]);
    assert_eq!(crane(project, &format!("digest {chart}")), digest);
    assert_eq!(project.ok(PUBLISH).column("publish", "state"), ["unchanged"]);
    project.ok(&format!("{PUBLISH} --set publish.chart.repository=oci://{}/new", fixture.host));
    for chart in [chart.replace("/charts/", "/new/"), chart] {
        let flags = ["--key=../cosign.pub", "--insecure-ignore-tlog", "--new-bundle-format=false"];
        succeed(project.program("cosign").args(["verify", &chart]).args(flags));
    }
}

#[test]
#[ignore = "needs helm, docker-registry, crane and gitea"]
fn a_kill_after_any_write_ends_in_one_release_with_the_same_digests() {
    let gitea = Gitea::start();
    let fixture = Fixture::start().with_release(&gitea);
    let project = &fixture.project;
    push_tag(project);
    project.ok("push");
    let proxies = [&fixture.registry, &gitea.proxy];
    let pass_all = || proxies.into_iter().for_each(Proxy::pass_all);
    pass_all();
    let digest = project.ok(PUBLISH).column("publish", "digest").remove(0);
    let assets = released_assets(&gitea);
    for number in 0..proxies.iter().map(|proxy| proxy.writes().len()).sum() {
        gitea.as_owner("DELETE", &format!("/repos/hubs/{PROJECT}/releases/{}", gitea.releases()[0]["id"]), Value::Null);
        let repository = format!("{}/charts-{number}", fixture.host);
        let publish = format!("{PUBLISH} --skip check --set publish.chart.repository=oci://{repository}");
        let (reached, has_reached) = mpsc::channel();
        let seen = Arc::new(AtomicUsize::new(0));
        for proxy in proxies {
            let (reached, seen) = (reached.clone(), Arc::clone(&seen));
            // The server carries out the write with this number, and the run is killed at the next request. A kill
            // after a read would leave the same state as a kill after the write before it.
            proxy.script(move |_, request| {
                if seen.fetch_add(usize::from(request.writes()), Ordering::SeqCst) <= number {
                    return Action::Pass;
                }
                _ = reached.send(());
                Action::Stall
            });
        }
        let mut child = project.command(&publish).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually(|| has_reached.try_recv().ok().or(child.try_wait().unwrap().map(drop)));
        child.kill().unwrap();
        child.wait().unwrap();
        pass_all();
        project.ok(&publish);
        assert_eq!(released_assets(&gitea), assets, "request {number}");
        assert_eq!(crane(project, &format!("digest {repository}/memcached-operator:1.2.0")), digest);
    }
}

#[test]
#[ignore = "needs helm, docker-registry and gitea"]
fn auto_release_tags_publishes_and_finishes_a_failed_publish_step() {
    let gitea = Gitea::start();
    let fixture = Fixture::start();
    for hub in HUBS {
        gitea.host(&fixture.project, hub);
    }
    let _fixture = fixture.with_release(&gitea);
    let auto_release = || {
        let job = gitea.job("HEAD").with_env("OLMSHIP_PUSH_TOKEN", &gitea.owner_token);
        job.with_env("OLMSHIP_RELEASE_TOKEN", &gitea.owner_token).run("auto-release --skip test --format json")
    };
    gitea.proxy.on("POST /assets", 1, Action::status(400));
    let failed = auto_release().exits(3);
    assert_eq!(failed.column("pullRequests", "state"), ["opened"; 2]);
    assert_eq!(failed.column("publish", "state"), ["published", "planned", "planned"]);
    assert_eq!(auto_release().exits(0).column("publish", "state"), ["unchanged", "published", "published"]);
    released_assets(&gitea);
    auto_release().exits(0).says("no commit since 1.2.0");
}

#[test]
#[ignore = "needs helm, docker-registry and gitea"]
fn a_fix_from_review_survives_a_run_on_the_tag_and_is_published_with_the_next_version() {
    let gitea = Gitea::start();
    let mut fixture = Fixture::start();
    for hub in HUBS {
        gitea.host(&fixture.project, hub);
    }
    fixture.project.ok("render");
    fixture.project = publishing_to(&gitea, fixture.project).with_env("OLMSHIP_TOKEN", &gitea.token);
    let project = &fixture.project;
    let to_hubs = format!("{RELEASE} --skip publish");
    project.run(&format!("{RELEASE} --bump 1.3.0")).exits(2).says("git push --follow-tags");
    push_tag(project);
    project.ok("publish --dry-run").lacks("a real run would stop");
    project.ok(&to_hubs);

    project.replace(CSV_TEMPLATE, "displayName: ", "displayName: The ");
    project.ok("render");
    project.git("add --all");
    succeed(project.program("git").env("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z").args([
        "commit",
        "-m",
        "chore: rename",
    ]));
    project.git("push origin HEAD");
    assert_eq!(project.ok(&to_hubs).column("pullRequests", "state"), ["updated"; 2]);
    project.run(RELEASE).exits(2).says("olmship release --skip publish");
    project.ok("publish --dry-run").says("the tag v1.2.0 is not on the current commit");
    project.ok("status").says("they are published with the next version");

    let fixed = gitea.assert_one_pull_of_one_commit("operatorhub");
    project.git("checkout v1.2.0");
    project.run(RELEASE).exits(1).says("was made from a later commit");
    project.git("checkout -");
    let without_fix = gitea.job("v1.2.0");
    for command in ["remote remove origin", "reflog expire --expire=now --all", "gc --prune=now"] {
        without_fix.git(command);
    }
    without_fix.run(&to_hubs).exits(1).says("was made from a later commit");
    assert_eq!(gitea.assert_one_pull_of_one_commit("operatorhub"), fixed);
    assert_eq!(without_fix.ok(&format!("{to_hubs} --force")).column("pullRequests", "state"), ["updated"; 2]);
    project.ok(&to_hubs);

    for hub in HUBS {
        gitea.merge(hub);
    }
    let job = gitea.job("HEAD").with_env("OLMSHIP_PUSH_TOKEN", &gitea.owner_token);
    let job = job.with_env("OLMSHIP_RELEASE_TOKEN", &gitea.owner_token);
    job.ok("auto-release --skip test").says("v1.2.0 cannot be published");
    project.ok("bump patch --commit --tag");
    project.ok("publish --dry-run");
    let notes = project.read("dist/publish/notes.md");
    assert!(notes.contains("Changes since 1.2.0") && !notes.contains("Only the version"), "{notes}");
}
