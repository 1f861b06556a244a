//! Fills in a CI service's template from `files/`.
//!
//! A line that ends in marks, such as `#test #qemu`, is kept only if all of them apply. `@NAME@` stands for a value. A
//! line with `@EACH_NAME@` is repeated for each item of a list.

use std::collections::HashMap;

use olmship_base::yaml;
use olmship_olm::reference::Reference;
use olmship_project::work_tree::WorkTree;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::change_test::TEST_COMMAND;
use super::{Event, Plan, Service, programs, secrets};
use crate::checkout::gitlab_stages;

const KIND: &str = "https://github.com/kubernetes-sigs/kind/releases/download/v0.30.0/kind-linux-amd64";
const KIND_SHA256: &str = "517ab7fc89ddeed5fa65abf71530d90648d9638ef0c4cde22c2c11f8097b8889";
const COSIGN: &str = "https://github.com/sigstore/cosign/releases/download/v3.0.6/cosign-linux-amd64";
const COSIGN_SHA256: &str = "c956e5dfcac53d52bcf058360d579472f0c1d2d9b69f55209e256fe7783f4c74";

const INSTALL: &str = r#"curl -fsSL "${OLMSHIP_DOWNLOAD:?}/install.sh" | sh"#;
const QEMU: &str = "docker run --privileged --rm tonistiigi/binfmt --install all";
/// Waits up to a minute for the Docker daemon. If the daemon never answers, the next command that needs Docker reports
/// the error.
const AWAIT_DOCKER: &str = "for _ in $(seq 60); do docker info >/dev/null 2>&1 && break; sleep 1; done";
const CONFIG_FLAG: &str = r#"--config "$OLMSHIP_CONFIG""#;

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Mark {
    Tag,
    Merge,
    Test,
    Sign,
    Keyless,
    JobToken,
    Writes,
    NoWrites,
    Qemu,
    Ecr,
    Helm,
    Kustomize,
    PrivateHub,
    NoPrivateHub,
    Submodules,
    NoSubmodules,
}

impl Plan<'_> {
    pub(super) fn text(&self) -> String {
        let template = match self.service {
            Service::GitHub => include_str!("../files/github.yml"),
            Service::CircleCi => include_str!("../files/circleci.yml"),
            Service::GitLab => include_str!("../files/gitlab.yml"),
        };
        let values = self.values().map(|(place, value)| (place, yaml::emit_flow(&value)));
        let fillings: HashMap<_, _> = values.into_iter().chain(self.commands()).collect();
        let lists = self.lists();
        let places = Regex::new("@[A-Z0-9_]+@").expect("the pattern is valid");
        let mut text = String::new();
        for line in template.lines().filter_map(|line| self.kept(line)) {
            match lists.iter().find(|(place, _)| line.contains(place)) {
                Some((place, items)) => text.extend(items.iter().map(|item| line.replace(place, item) + "\n")),
                None => text.extend([&places.replace_all(line, |place: &Captures| &fillings[&place[0]]), "\n"]),
            }
        }
        text
    }

    /// Returns the line without its marks, or None if one of them does not apply.
    fn kept<'l>(&self, line: &'l str) -> Option<&'l str> {
        match line.rsplit_once(" #").and_then(|(content, mark)| Some((content, mark.parse().ok()?))) {
            Some((content, mark)) => self.kept(content).filter(|_| self.applies(mark)),
            None => Some(line),
        }
    }

    fn applies(&self, mark: Mark) -> bool {
        let sign = self.config.images.sign.as_ref();
        match mark {
            Mark::Tag => self.event == Event::Tag,
            Mark::Merge => self.event == Event::Merge,
            Mark::Test => self.obstacle.is_none(),
            Mark::Sign => sign.is_some(),
            Mark::Keyless => sign.is_some_and(|sign| sign.keyless.is_some()),
            Mark::JobToken => secrets::releases_with_job_token(self.config, self.service),
            Mark::Writes => self.applies(Mark::Merge) || self.applies(Mark::JobToken),
            Mark::NoWrites => !self.applies(Mark::Writes),
            Mark::Qemu => self.needs.emulates,
            Mark::Ecr => !self.needs.ecr_logins.is_empty(),
            Mark::Helm => self.needs.programs.contains("helm"),
            Mark::Kustomize => self.needs.programs.contains("kustomize"),
            Mark::PrivateHub => self.maybe_private_hubs().next().is_some(),
            Mark::NoPrivateHub => !self.applies(Mark::PrivateHub),
            Mark::Submodules => self.checkout.top.join(".gitmodules").is_file(),
            Mark::NoSubmodules => !self.applies(Mark::Submodules),
        }
    }

    /// Returns the template's `@NAME@` placeholders that stand for a YAML value, each with its value. The value is
    /// later quoted as YAML requires.
    fn values(&self) -> [(&'static str, Value); 15] {
        let checkout = &self.checkout;
        let prefix = self.config.bump.tag_prefix();
        let tag_pattern = format!("/^{}[0-9].*/", regex::escape(prefix).replace('/', r"\/"));
        let default_branch = WorkTree::around(&checkout.top).and_then(|git| git.default_branch());
        let (check_stage, release_stage) = gitlab_stages(&checkout.top).unwrap_or(("test".into(), "deploy".into()));
        // `~/.cache/olmship/clusters/` is not cached, because it holds a kubeconfig and the record of containers that
        // the next runner lacks.
        let cache = json!({
            "path": "~/.cache/olmship/hubs\n~/.cache/olmship/downloads",
            "key": "olmship-${{ github.run_id }}-${{ github.job }}",
            "restore-keys": "olmship-",
        });
        [
            ("@CHECK_STAGE@", check_stage),
            ("@RELEASE_STAGE@", release_stage),
            ("@DOWNLOAD@", self.download.clone().unwrap_or_default().into()),
            ("@CONFIG@", checkout.config.clone().into()),
            ("@TEST_FOLDER@", checkout.test_folder.clone().into()),
            ("@REGISTRY@", self.needs.main_registry().unwrap_or_default().into()),
            ("@KIND_DOWNLOAD@", KIND.into()),
            ("@KIND_SHA256@", KIND_SHA256.into()),
            ("@COSIGN_DOWNLOAD@", COSIGN.into()),
            ("@COSIGN_SHA256@", COSIGN_SHA256.into()),
            ("@GITHUB_CACHE@", cache),
            ("@BRANCHES@", default_branch.map_or(["main", "master"].into(), |branch| [branch].into())),
            // `+` and `!` are escaped, because a git tag may contain them and they are special in GitHub's filter
            // patterns.
            ("@TAG_GLOB@", format!("{}[0-9]*", prefix.replace('+', r"\+").replace('!', r"\!")).into()),
            ("@TAG_RULE@", format!("$CI_COMMIT_TAG =~ {tag_pattern}").into()),
            ("@TAG_PATTERN@", tag_pattern.into()),
        ]
    }

    /// Returns the template's `@NAME@` placeholders that stand for plain text, each with its text. The only user input
    /// in these texts is the package name, which has been validated.
    fn commands(&self) -> [(&'static str, String); 9] {
        let compare = if self.ignored_bundle.is_some() { "" } else { " --check" };
        // The clusters in `test.contexts` need a login, which the job for proposed changes must not have.
        let throwaway = if self.config.test.is_throwaway() { "" } else { " --set test.contexts=null" };
        [
            ("@NAME@", format!("olmship-{}", self.config.package)),
            ("@INSTALL@", INSTALL.to_owned()),
            ("@INSTALL_KIND@", install_verified("kind")),
            ("@INSTALL_COSIGN@", install_verified("cosign")),
            ("@QEMU@", QEMU.to_owned()),
            ("@AWAIT_DOCKER@", AWAIT_DOCKER.to_owned()),
            ("@RENDER@", format!("olmship render{compare} {CONFIG_FLAG}")),
            ("@TEST@", format!("{TEST_COMMAND} {CONFIG_FLAG}{throwaway}")),
            ("@RELEASE@", self.release_command()),
        ]
    }

    fn lists(&self) -> [(&'static str, Vec<String>); 3] {
        let secret = |variable: &str| match self.service {
            Service::GitHub => {
                let key = yaml::emit_flow(&variable.into());
                format!("{key}: ${{{{ secrets.{} }}}}", secrets::name_on_github(variable))
            }
            Service::CircleCi | Service::GitLab => variable.to_owned(),
        };
        let packages = self.needs.programs.iter().filter_map(|program| programs::alpine_package(program));
        [
            ("@EACH_SECRET@", self.passed_secrets().into_iter().map(secret).collect()),
            ("@EACH_ECR_LOGIN@", self.needs.ecr_logins.iter().map(ecr_login).collect()),
            ("@EACH_ALPINE_PACKAGE@", packages.map(str::to_owned).collect()),
        ]
    }

    fn release_command(&self) -> String {
        let command = match self.event {
            Event::Tag => "olmship release --bump tag",
            Event::Merge => "olmship auto-release",
        };
        let flag = if self.needs.awaits_image {
            // Another pipeline builds an image when the tag is pushed. The release waits for that image, and must not
            // use `[skip ci]`.
            " --wait-for-image 1800"
        } else if self.event == Event::Merge && self.service == Service::CircleCi {
            " --skip-ci"
        } else {
            ""
        };
        format!("{command} {CONFIG_FLAG}{flag}")
    }
}

/// Returns the command that installs a program from the pipeline's `PROGRAM_DOWNLOAD` and `PROGRAM_SHA256`. It ends with
/// `exit`, because GitLab runs a job in one shell, and `set -e` overlooks a failure in the middle of an `&&` list.
fn install_verified(program: &str) -> String {
    let variable = program.to_uppercase();
    let file = format!("$HOME/.local/bin/{program}");
    let download = format!(r#"curl -fsSL --retry 3 -o "{file}" "${variable}_DOWNLOAD""#);
    format!(r#"{download} && echo "${variable}_SHA256  {file}" | sha256sum -c && chmod +x "{file}" || exit 1"#)
}

/// Returns the command that logs in to ECR. Each run requests a new password, because one lasts only 12 hours.
fn ecr_login(repository: &Reference) -> String {
    let ask = match repository.ecr_region() {
        Some(region) => format!("aws ecr get-login-password --region {region}"),
        None => "aws ecr-public get-login-password --region us-east-1".to_owned(),
    };
    format!("{ask} | docker login --username AWS --password-stdin {}", repository.registry())
}
