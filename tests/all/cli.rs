//! The command line itself: help, exit codes, colour and output streams.

use std::process::Stdio;

use crate::support::http::free_port;
use crate::support::{CSV_TEMPLATE, Run, Sandbox};

#[test]
fn each_help_has_an_example() {
    let sandbox = Sandbox::empty();
    let overview = sandbox.ok("--help").stdout;
    let commands = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .filter(|line| !line.starts_with("   "))
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|name| *name != "help").collect();
    assert_eq!(commands.len(), 17, "{commands:?}");
    for command in commands {
        sandbox.ok(&format!("{command} --help")).says("Example").says(&format!("  olmship {command}"));
    }
    sandbox.ok("completions zsh").says("--dry-run");
}

#[test]
fn a_wrong_argument_or_config_exits_2_and_shows_the_location() {
    Sandbox::empty().run("render").exits(2).says("olmship init");
    let project = Sandbox::example();
    project.run("check nowhere").exits(2).says("nowhere does not exist");
    project.run("check --hub opnshift").exits(2).says("did you mean `openshift`?");
    project.run("render --format svg").exits(2);
    project.run("explain upgrade/selector").exits(2).says("upgrade/selector-changed");
    project.run("render --set imagse.pin=true").exits(2).says("did you mean `images`?");
    project.run("test --registry localhost:1/test").exits(2).says("--registry is for a named cluster");
    project.replace("olmship.yaml", "channels:", "chanels:");
    let error = &project.run("render --format json").exits(2).says("olmship.yaml:9:1").json()["errors"][0];
    assert_eq!((&error["line"], &error["help"]), (&9.into(), &"did you mean `channels`?".into()));
}

#[test]
fn a_missing_tool_and_an_unreachable_server_exit_3() {
    let project = Sandbox::example();
    let port = free_port();
    let unreachable = project.run(&format!("check --set hubs.openshift.repo=http://127.0.0.1:{port}/hubs/none.git"));
    unreachable.exits(3).says("cannot read hub `openshift`").says("operatorhub: the 1 published version");
    let project = project.with_env("PATH", "");
    let run = project.run(&format!("push --set images.operator.name=127.0.0.1:{port}/operator")).exits(3);
    run.says("2 prerequisites are missing, and nothing was pushed")
        .says("buildah")
        .says(&format!("cannot reach 127.0.0.1:{port}"));
    project.configure("/manifests", serde_json::json!([{"kustomize": "example"}]));
    project.run("render").exits(3).says("kustomize");
}

#[test]
fn colour_is_off_without_a_terminal_or_with_no_color() {
    let has_colour = |project: &Sandbox| project.ok("release --dry-run").all().contains('\x1b');
    assert!(!has_colour(&Sandbox::example()));
    let forced = Sandbox::example().with_env("CLICOLOR_FORCE", 1);
    assert!(has_colour(&forced));
    assert!(!has_colour(&forced.with_env("NO_COLOR", 1)));
}

#[test]
fn quiet_prints_no_progress() {
    assert_eq!(Sandbox::example().ok("release --dry-run -q").stderr, "");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let project = Sandbox::example();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run =
        Run::from(project.command("release --dry-run -q").stdout(writer).stderr(Stdio::piped()).output().unwrap());
    assert_eq!(run.exits(0).stderr, "");
}

#[test]
fn under_github_actions_findings_become_annotations_and_a_summary() {
    let project = Sandbox::example().with_env("GITHUB_ACTIONS", true).with_env("GITHUB_STEP_SUMMARY", "summary.md");
    project.ok("release --dry-run");
    assert!(project.read("summary.md").contains("| openshift | all 2 published versions can reach 1.2.0 |"));
    project.replace(CSV_TEMPLATE, "Seamless Upgrades", "<img>");
    project.run("check").exits(1).says("\n::error file=templates/");
    assert!(
        project.read("summary.md").contains("bundle/unknown-capability")
            && !project.read("summary.md").contains("`<img>`")
    );
}

#[test]
fn a_missing_file_in_kubeconfig_is_ignored() {
    let project = Sandbox::example().with_env("KUBECONFIG", "absent:kubeconfig");
    project.write("kubeconfig", "contexts: [{name: staging, context: {cluster: a, user: a}}]");
    project.run("check --context stagin").exits(2).says("staging");
}
