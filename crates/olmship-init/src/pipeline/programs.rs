//! The external programs that the config runs, and where a pipeline gets them.

use indexmap::IndexSet;
use olmship_project::config::{Builder, Config, Expectation, ManifestSource};

use super::needs::released_configs;

/// Programs that every pipeline has.
const EVERYWHERE: [&str; 12] =
    ["awk", "cat", "cp", "curl", "docker", "echo", "git", "grep", "mkdir", "rm", "sed", "sh"];
/// Programs that the Ubuntu runners already have or that the pipeline installs on them. Each is paired with its Alpine
/// package, because GitLab's jobs run on Alpine.
const PACKAGED: [(&str, &str); 8] = [
    ("bash", "bash"),
    ("go", "go"),
    ("helm", "helm"),
    ("jq", "jq"),
    ("kustomize", "kustomize"),
    ("make", "make"),
    ("python3", "python3"),
    ("yq", "yq-go"),
];

/// Returns the programs that rendering, building, testing and publishing run, for all hubs.
pub fn run_by(config: &Config) -> IndexSet<String> {
    let mut programs: Vec<&str> = Vec::new();
    for source in config.all_manifests() {
        match source {
            ManifestSource::Path(_) => {}
            ManifestSource::Helm(_) => programs.push("helm"),
            ManifestSource::Kustomize(kustomize) => {
                let inflates_charts = kustomize.arguments().iter().any(|argument| argument == "--enable-helm");
                programs.extend(["kustomize"].into_iter().chain(inflates_charts.then_some("helm")));
            }
            ManifestSource::Commands(commands) => {
                programs.extend(commands.iter().filter_map(|command| command.first()).map(String::as_str));
            }
        }
    }
    programs.extend(config.publish.chart.as_ref().map(|_| "helm"));
    for expectation in &config.test.expect {
        if let Expectation::Command(command) = expectation {
            programs.extend(command.first().map(String::as_str));
        }
    }
    let configs = released_configs(config);
    let builders = configs.iter().flat_map(Config::own_images).filter_map(|image| image.settings.builder);
    programs.extend(builders.map(|builder| match builder {
        Builder::Buildah => "buildah",
        Builder::Podman => "podman",
        Builder::Docker => "docker",
    }));
    // A program that is given by its path is a script of the repository, and most of those need bash.
    let programs = programs.into_iter().map(|program| if program.contains('/') { "bash" } else { program });
    programs.filter(|program| !EVERYWHERE.contains(program)).map(str::to_owned).collect()
}

/// Returns the Alpine package that provides a program, or None for a program that the user must install on every CI
/// service.
pub fn alpine_package(program: &str) -> Option<&'static str> {
    PACKAGED.iter().find(|(name, _)| *name == program).map(|(_, package)| *package)
}
