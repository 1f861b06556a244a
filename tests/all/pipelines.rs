//! How the pipeline of `init --ci` follows from the config, and how `check` and a second `init --ci` keep it that way.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::pipeline::Service;

const GITHUB: &str = ".github/workflows/olmship.yml";
const GITLAB_JOB: &str = "olmship-memcached-operator";
const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: license}, stringData: {key: '${LICENSE}'}}";

fn init(project: &Sandbox, service: Service) -> String {
    project.ok(&format!("init --ci {}", service.name())).stdout
}

fn misfits(project: &Sandbox) -> Vec<String> {
    let findings = project.run("check --format json").findings().into_iter();
    let misfits = findings.filter(|finding| finding["rule"] == "config/outdated-pipeline");
    misfits.map(|finding| format!("{} {}; {}", finding["file"], finding["message"], finding["help"])).collect()
}

fn keyless(identity: &str) -> Value {
    json!({"keyless": {"identity": identity, "issuer": "https://ci.test"}, "transparencyLog": true})
}

#[test]
fn only_the_release_job_gets_the_secrets_and_it_gets_each_one() {
    let project = Sandbox::example();
    project.configure("/images/sign", json!({"key": "env://SIGNING_KEY"}));
    project.configure("/hubs/openshift/tokenEnv", json!("GITHUB_TOKEN"));
    project.configure("/hubs/operatorhub/fork", json!("acme"));
    project.configure("/submit", json!({"webhookEnv": "CHAT"}));
    project.configure("/registries", json!({"localhost:5000": {"usernameEnv": "ROBOT", "passwordEnv": "ROBOT_KEY"}}));
    let names = "OLMSHIP_TOKEN, OLMSHIP_GITHUB_TOKEN, ROBOT, ROBOT_KEY, SIGNING_KEY, COSIGN_PASSWORD, CHAT";
    project.ok("init --ci github").says(&format!("secrets {names}\n"));
    let mut workflow = project.yaml(GITHUB);
    let release = workflow["jobs"]["release"].take().to_string();
    for name in names.split(", ").chain(["OLMSHIP_APP_ID", "OLMSHIP_APP_PRIVATE_KEY"]) {
        let variable = name.replace("OLMSHIP_GITHUB", "GITHUB");
        assert!(release.contains(&format!("\"{variable}\":\"${{{{ secrets.{name} }}}}\"")), "{name}: {release}");
    }
    assert!(release.contains("actions/cache/restore@") && !release.contains("actions/cache@"), "{release}");
    assert!(workflow["jobs"]["test"].to_string().contains("olmship test"));
    assert!(!workflow.to_string().contains("secrets."), "{workflow}");
    init(&project, Service::CircleCi);
    let jobs = &project.yaml(Service::CircleCi.file())["workflows"]["olmship"]["jobs"];
    assert_eq!(jobs.to_string().matches("context").count(), 1);
    assert_eq!(jobs[2]["release"]["context"], json!(["olmship"]));
}

#[test]
fn a_name_that_is_no_variable_reaches_no_pipeline() {
    let project = Sandbox::example();
    project.configure("/test/setup", json!(["license.yaml"]));
    project.run("init --ci github").exits(2).says("license.yaml");
    project.write("license.yaml", SECRET.replace("LICENSE", "A }} ${{ secrets.B"));
    project.run("init --ci github").exits(2).says("`test.setup` does not name a variable");
    project.write("license.yaml", SECRET);
    project.configure("/hubs/openshift/tokenEnv", json!("a1b2c3d4e5f6"));
    project.run("init --ci github").exits(2).says("`hubs.openshift.tokenEnv` does not name").lacks("a1b2c3d4e5f6");
    assert!(!project.path(GITHUB).exists());
}

#[test]
fn keyless_signing_gets_an_id_token_and_the_identity_of_the_job() {
    let project = Sandbox::example();
    project.configure("/images/sign", keyless("https://github.com/acme/op/.github/workflows/release.yml@refs/tags/v1"));
    let end = "/.github/workflows/olmship.yml@refs/tags/v{{ version }}";
    project.ok("init --ci github").says(end).lacks("COSIGN_PASSWORD");
    assert_eq!(
        project.yaml(GITHUB)["jobs"]["release"]["permissions"],
        json!({"contents": "read", "id-token": "write"})
    );
    assert!(misfits(&project)[0].contains(end));
    project.configure("/images/sign", keyless(&format!("https://github.com/acme/op{end}")));
    assert_eq!(misfits(&project), [""; 0]);

    project.ok("init --ci gitlab --on merge").says("//.gitlab-ci.yml@refs/heads/");
    let job = &project.yaml(".gitlab-ci.yml")[format!("{GITLAB_JOB}-release")];
    assert_eq!(job["id_tokens"], json!({"SIGSTORE_ID_TOKEN": {"aud": "sigstore"}}));
    assert_eq!(job["timeout"], "2h");
    init(&project, Service::CircleCi);
    assert!(project.yaml(Service::CircleCi.file())["jobs"]["release"].to_string().contains("export SIGSTORE_ID_TOKEN"));
}

#[test]
fn publishing_gets_helm_a_login_and_a_token_that_may_write_releases() {
    let project = Sandbox::example();
    init(&project, Service::GitHub);
    project.configure("/publish/release", json!({"repo": "acme/operator"}));
    assert!(misfits(&project)[0].contains("the secret OLMSHIP_RELEASE_TOKEN"));
    project.ok("init --ci github").lacks("OLMSHIP_RELEASE_TOKEN");
    let job = &project.yaml(GITHUB)["jobs"]["release"];
    assert_eq!(job["permissions"], json!({"contents": "write"}));
    assert!(job.to_string().contains("${{ secrets.OLMSHIP_RELEASE_TOKEN || github.token }}"));
    assert_eq!(misfits(&project), [""; 0]);
    project.replace(GITHUB, "contents: write", "contents: read");
    assert!(misfits(&project)[0].contains("the permission `contents: write`"));

    // GitHub's token must not go to another forge.
    project.remove(GITHUB);
    project.configure("/publish/release/repo", json!("https://forge.invalid/acme/operator.git"));
    project.configure("/publish/chart", json!({"path": "example/chart", "repository": "oci://charts.invalid/acme"}));
    for service in Service::ALL {
        let said = init(&project, service);
        assert!(said.contains("OLMSHIP_RELEASE_TOKEN") && said.contains("`passwordEnv` for charts.invalid"), "{said}");
        // GitHub's runners have helm.
        assert_eq!(project.read(service.file()).contains("helm"), service.file() != GITHUB);
    }
    assert!(!project.read(GITHUB).contains("github.token") && !project.read(GITHUB).contains("contents: write"));
}

#[test]
fn init_lists_the_repositories_to_make_public_and_the_tags_to_protect() {
    let project = Sandbox::example();
    project.configure("/bump/tagPrefix", json!("operator/v"));
    project.configure("/hubs/openshift/images/operator/name", json!("registry.test/acme/ubi"));
    project
        .ok("init --ci gitlab")
        .says("public access to localhost:5000/example/memcached-operator and registry.test/acme/ubi;")
        .says("protected and masked")
        .says("protection for the tags operator/v*")
        .says("`passwordEnv` for registry.test");
    project.configure("/test/contexts", json!(["staging"]));
    project.ok("init --ci gitlab").says("registry.test/acme/ubi-catalog;").says("`test.contexts`: staging");
}

#[test]
fn gitlab_finds_docker_without_the_entrypoint_and_installs_the_configs_programs() {
    let project = Sandbox::example();
    project.configure("/manifests", json!([{"commands": [["make", "manifests"], ["ytt", "-f", "deploy"]]}]));
    project.configure("/test/expect", json!([{"command": ["test/smoke.sh"]}]));
    project.ok("init --ci gitlab").says("installs ytt, which");
    let pipeline = project.yaml(".gitlab-ci.yml");
    let base = &pipeline[format!(".{GITLAB_JOB}")];
    assert_eq!(base["variables"]["DOCKER_HOST"], "tcp://docker:2376");
    assert_eq!(base["variables"]["DOCKER_TLS_VERIFY"], "1");
    assert_eq!(base["variables"]["DOCKER_CERT_PATH"], "/certs/client");
    assert_eq!(base["before_script"].as_array().unwrap()[1..3], ["apk add --no-cache make", "apk add --no-cache bash"]);
    assert!(pipeline[format!("{GITLAB_JOB}-release")]["script"][0].as_str().unwrap().contains("docker info"));
    assert_eq!(base["cache"]["paths"], json!([".git/olmship/hubs", ".git/olmship/downloads"]));
}

#[test]
fn proposed_changes_are_not_tested_if_that_needs_a_secret_or_another_build() {
    let red_hat = "registry.redhat.io/rhel9/memcached:{{ version }}";
    for (setting, value, reason) in [
        ("/test/setup", json!(["license.yaml"]), "`test.setup` needs the secret LICENSE"),
        ("/test/pullSecret", json!(true), "`test.pullSecret` needs"),
        ("/images/own/worker", json!({"name": "localhost:5000/worker"}), "olmship does not build all"),
        ("/images/related/memcached", json!(red_hat), "the images from registry.redhat.io"),
    ] {
        let project = Sandbox::example();
        project.write("license.yaml", SECRET);
        project.configure(setting, value);
        for service in Service::ALL {
            let said = init(&project, service);
            assert!(said.contains(&format!("no proposed change, because {reason}")), "{said}");
            assert!(!project.read(service.file()).contains("olmship test"));
        }
    }
}

#[test]
fn a_red_hat_image_in_the_bundle_needs_a_login_and_a_pull_secret() {
    let project = Sandbox::example();
    project.ok("render --set images.related.memcached=registry.redhat.io/rhel9/memcached:1");
    project.ok("init --ci github").says("`passwordEnv` for registry.redhat.io").says("`test.pullSecret: true`");
    project.configure("/registries", json!({"registry.redhat.io": {"usernameEnv": "RH", "passwordEnv": "RH_KEY"}}));
    project.configure("/test/pullSecret", json!(true));
    project.ok("init --ci github").says("RH_KEY").lacks("registry.redhat.io");
}

#[test]
fn a_test_counts_from_the_highest_tag_if_the_config_is_behind() {
    let project = Sandbox::example();
    project.commit("start");
    project.git("tag v1.4.0");
    project.run("test --bump patch").says("1.2.0 to 1.4.1");
    project.run("release --bump patch --dry-run --set hubs=null").exits(2).says("is not above the tag v1.4.0");
}

#[test]
fn check_reports_each_new_need_until_init_has_updated_the_pipeline() {
    let project = Sandbox::example();
    project.write("license.yaml", SECRET);
    for service in Service::ALL {
        init(&project, service);
    }
    for (setting, value, lack) in [
        ("/hubs/openshift/tokenEnv", json!("HUB_TOKEN"), "the secret HUB_TOKEN"),
        ("/images/sign", json!({"key": "awskms:///alias/release"}), "cosign"),
        ("/bump/tagPrefix", json!("c++/v"), "tags that start with `c++/v`"),
        ("/images/operator/platforms", json!(["linux/arm64"]), "QEMU"),
        ("/images/operator/name", json!("registry.test/operator"), "a login for registry.test"),
        ("/images/operator/name", json!("1.dkr.ecr.eu-west-1.amazonaws.invalid/operator"), "a login for 1.dkr"),
        ("/publish/release", json!({"repo": "https://forge.invalid/acme/op"}), "the secret OLMSHIP_RELEASE_TOKEN"),
        ("/publish/release/tokenEnv", json!("FORGE_TOKEN"), "the secret FORGE_TOKEN"),
        ("/test/contexts", json!(["staging"]), "no login for the clusters"),
        ("/test/setup", json!(["license.yaml"]), "the test job gets no secret"),
        ("/images/own/worker", json!({"name": "registry.test/worker"}), "--wait-for-image"),
    ] {
        assert_eq!(misfits(&project), [""; 0], "before {setting}");
        project.configure(setting, value);
        let found = misfits(&project);
        for service in Service::ALL {
            let is_reported = |misfit: &String| misfit.contains(service.file()) && misfit.contains(lack);
            assert!(found.iter().any(is_reported), "{service:?} {lack}: {found:#?}");
            init(&project, service);
        }
    }
    assert_eq!(misfits(&project), [""; 0]);
    project.configure("/images/sign", keyless("ci@example.com"));
    assert_eq!(misfits(&project).iter().filter(|misfit| misfit.contains("lacks an ID token")).count(), 3);

    // An updated pipeline is the same as a new one.
    for service in Service::ALL {
        init(&project, service);
        let updated = project.read(service.file());
        project.remove(service.file());
        init(&project, service);
        assert_eq!(project.read(service.file()), updated);
    }
}

#[test]
fn an_update_keeps_the_users_edits_and_options() {
    let project = Sandbox::example();
    project.ok("init --ci github --on merge --download https://files.test/olmship");
    project.ok("init --ci github").says("is up to date").lacks("Wrote");
    let edits = [
        ("      - run: olmship auto-release", "      - run: make generate # ours\n      - run: olmship auto-release"),
        ("    concurrency: olmship-memcached-operator\n", "    concurrency: releases\n"),
        ("https://files.test/olmship", "https://mirror.test/olmship"),
        ("\n", "\r\n"),
    ];
    for (old, new) in edits {
        project.replace(GITHUB, old, new);
    }
    project.ok("check --strict");
    project.configure("/images/sign", json!({"key": "env://SIGNING_KEY"}));
    project.run("check --strict").exits(1).says("run `olmship init --ci github` again");
    project.ok("init --ci github").says("your edits to it are kept");
    project.ok("check --strict");
    let text = project.read(GITHUB);
    for kept in ["make generate # ours", "concurrency: releases", "mirror.test", "auto-release", "secrets.SIGNING_KEY"]
    {
        assert_eq!(text.matches(kept).count(), 1, "{kept}: {text}");
    }
    assert_eq!(text.matches("\r\n").count(), text.matches('\n').count());

    project.run("init --ci github --on tag").exits(2).says("you have edited lines").says("concurrency: releases");
    assert_eq!(project.read(GITHUB), text);
}

#[test]
fn a_pipeline_of_an_earlier_olmship_is_checked_but_not_overwritten() {
    let project = Sandbox::example();
    let earlier = include_str!("../data/compat/github-with-kind.yml");
    project.write(GITHUB, earlier);
    assert_eq!(misfits(&project), [""; 0]);
    project.ok("check --olm v1").lacks("outdated-pipeline");
    project.configure("/olm", json!(["classic", "v1"]));
    let found = misfits(&project).concat();
    assert!(found.contains("lacks OLM v1") && found.contains("delete it and run"), "{found}");
    project.run("init --ci github").exits(2).says("has no checksums");
    assert_eq!(project.read(GITHUB), earlier);
    project.remove(GITHUB);
    init(&project, Service::GitHub);
    assert_eq!(misfits(&project), [""; 0]);
}

#[test]
fn an_unreadable_pipeline_is_reported_and_a_foreign_one_is_left_alone() {
    let project = Sandbox::example();
    project.write(".circleci/config.yml", "jobs: [\n");
    assert_eq!(misfits(&project), [""; 0]);
    project.run("init --ci circleci").exits(2).says("is not a pipeline that `init` wrote");
    init(&project, Service::GitLab);
    project.append(".gitlab-ci.yml", "lint:\n  script: [!reference [.setup, script]]\n");
    assert_eq!(misfits(&project), [""; 0]);
    project.append(".gitlab-ci.yml", "broken: [\n");
    assert!(misfits(&project)[0].contains("cannot tell whether the pipeline for gitlab fits"));
}

/// Returns the example with hubs that need a token. Nothing answers at their address.
fn with_remote_hubs() -> Sandbox {
    let project = Sandbox::example();
    for hub in ["operatorhub", "openshift"] {
        project.configure(&format!("/hubs/{hub}/repo"), json!(format!("http://127.0.0.1:1/acme/{hub}")));
    }
    project
}

fn need_license(project: &Sandbox) {
    project.write("license.yaml", SECRET);
    project.configure("/test/setup", json!(["license.yaml"]));
}

fn secret_line(name: &str) -> String {
    format!("          {name}: ${{{{ secrets.{name} }}}}\n")
}

#[test]
fn an_update_removes_no_job_that_another_one_needs() {
    let gitlab_test = format!("{GITLAB_JOB}-test");
    for (service, test, anchor, job) in [
        (Service::GitHub, "test", "jobs:\n", "  scan: {needs: test}\n".to_owned()),
        (Service::CircleCi, "test", "      - check\n", "      - scan: {requires: [test]}\n".to_owned()),
        (Service::GitLab, &gitlab_test, "install.sh\" | sh\n", format!("scan: {{needs: [{gitlab_test}]}}\n")),
    ] {
        let project = Sandbox::example();
        init(&project, service);
        project.replace(service.file(), anchor, &format!("{anchor}{job}"));
        let edited = project.read(service.file());
        need_license(&project);
        let command = format!("init --ci {}", service.name());
        project.run(&command).exits(2).says(&format!("removes the job `{test}`, but `scan` needs it"));
        assert_eq!(project.read(service.file()), edited);
        project.replace(service.file(), &job, "");
        project.ok(&command).says(&format!("the job `{test}` is removed"));
        project.ok(&command).lacks("is removed");
    }
}

#[test]
fn an_included_job_stays_while_gitlabs_top_file_needs_it() {
    let project = Sandbox::example();
    project.write(".gitlab-ci.yml", format!("scan:\n  needs: [{{job: {GITLAB_JOB}-test, optional: false}}]\n"));
    init(&project, Service::GitLab);
    need_license(&project);
    project.run("init --ci gitlab").exits(2).says("but `scan` needs it").says(".gitlab-ci.yml:2");
    project.replace(".gitlab-ci.yml", "false", "true");
    project.ok("init --ci gitlab").says("is removed");
}

#[test]
fn check_reports_a_missing_token_login_or_context() {
    let project = with_remote_hubs();
    let set_token_env = |value: Value| {
        project.configure("/hubs/operatorhub/tokenEnv", value.clone());
        project.configure("/hubs/openshift/tokenEnv", value);
    };
    set_token_env(json!("MINE"));
    init(&project, Service::GitHub);
    assert_eq!(misfits(&project), [""; 0]);
    set_token_env(Value::Null);
    assert!(misfits(&project).concat().contains("lacks the secret OLMSHIP_TOKEN, which hub `operatorhub` needs"));
    init(&project, Service::GitHub);
    let complete = project.read(GITHUB);
    let app = secret_line("OLMSHIP_APP_ID") + &secret_line("OLMSHIP_APP_PRIVATE_KEY");
    for (name, instead, is_reported) in [
        ("OLMSHIP_TOKEN", String::new(), true),
        ("OLMSHIP_TOKEN", "          OTHER: ${{ secrets.GITHUB_TOKEN }}\n".to_owned(), true),
        ("OLMSHIP_TOKEN", secret_line("GH_TOKEN"), false),
        ("OLMSHIP_TOKEN", app, false),
        ("OLMSHIP_REGISTRY_PASSWORD", String::new(), true),
    ] {
        project.write(GITHUB, complete.replace(&secret_line(name), &instead));
        assert_eq!(misfits(&project).concat().contains(name), is_reported, "{name}: {instead}");
    }
    let release = "      - run: olmship release";
    project.replace(GITHUB, release, &format!("      - run: docker login localhost:5000\n{release}"));
    assert_eq!(misfits(&project), [""; 0]);

    init(&project, Service::CircleCi);
    project.replace(Service::CircleCi.file(), "          context: [olmship]\n", "");
    assert!(misfits(&project).concat().contains("lacks a context"));
    project.ok("init --ci circleci").says("add `context: [olmship]` by hand");
}

#[test]
fn init_names_a_deleted_line_that_the_config_needs() {
    let project = Sandbox::example();
    need_license(&project);
    project.ok("init --ci github").lacks("by hand");
    // A hub in a local folder needs no token.
    project.replace(GITHUB, &secret_line("OLMSHIP_TOKEN"), "");
    project.replace(GITHUB, &secret_line("LICENSE"), "");
    assert_eq!(misfits(&project).len(), 1);
    let advice =
        "still lacks the secret LICENSE, which `test.setup` needs; add `LICENSE: ${{ secrets.LICENSE }}` by hand";
    project.ok("init --ci github").says(advice).lacks("up to date");
}

#[test]
fn a_dry_run_is_not_taken_for_the_release() {
    let project = Sandbox::example();
    init(&project, Service::GitHub);
    let text = project.read(GITHUB);
    let release = &text[text.find("  release:\n").unwrap()..text.find("# Checksums").unwrap()];
    let copy = release.replace("  release:", "  rehearse:").replace("--bump tag", "--bump tag --dry-run");
    project.replace(GITHUB, release, &(copy + release));
    project.configure("/submit", json!({"webhookEnv": "CHAT"}));
    assert_eq!(misfits(&project).len(), 1);
    project.ok("init --ci github").lacks("by hand");
    assert!(project.yaml(GITHUB)["jobs"]["release"].to_string().contains("secrets.CHAT"));
    assert_eq!(misfits(&project), [""; 0]);
}

#[test]
fn a_moved_test_job_is_removed_unless_it_is_edited() {
    for (service, first, next, below_release) in [
        (Service::GitHub, "  # This job runs", "  release:\n", "# Checksums"),
        (Service::CircleCi, "  # This job runs", "  # This job reads", "workflows:"),
        (Service::GitLab, "# This job runs", "# This job reads", "# Checksums"),
    ] {
        for is_edited in [false, true] {
            let project = Sandbox::example();
            init(&project, service);
            let text = project.read(service.file());
            let test = &text[text.find(first).unwrap()..text.find(next).unwrap()];
            let moved = if is_edited { test.replace("--bump patch", "--bump patch -v") } else { test.to_owned() };
            project.write(service.file(), text.replace(test, "").replace(below_release, &(moved + below_release)));
            need_license(&project);
            let said = init(&project, service);
            assert!(said.contains(if is_edited { "remove that job by hand" } else { "test` is removed" }), "{said}");
            assert_eq!(project.read(service.file()).contains("This job runs"), is_edited);
            assert_eq!(misfits(&project).len(), usize::from(is_edited), "{service:?}");
        }
    }
}

#[test]
fn a_key_that_both_the_user_and_the_update_add_is_named() {
    let project = Sandbox::example();
    init(&project, Service::GitHub);
    let token = secret_line("OLMSHIP_TOKEN");
    project.replace(GITHUB, &token, &format!("{token}          SLACK: ${{{{ secrets.TEAM_SLACK }}}}\n"));
    project.configure("/submit", json!({"webhookEnv": "SLACK"}));
    project.run("init --ci github").exits(2).says("you have added `SLACK`").says("secrets.TEAM_SLACK");
}

#[test]
fn a_missing_trigger_for_tags_without_a_prefix_is_shown_by_example() {
    let project = Sandbox::example();
    init(&project, Service::GitHub);
    project.configure("/bump/tagPrefix", json!(""));
    assert!(misfits(&project).concat().contains("a trigger for tags without a prefix, such as `1.2.0`"));
}
