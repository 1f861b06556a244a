//! Finds what a generated pipeline lacks for the current config. For each thing that the config needs, this module
//! looks only for a telltale word such as `docker login`, so the user may provide that thing in another way, and may
//! edit everything else.

use anyhow::Result;
use indexmap::IndexSet;
use olmship_base::diagnostic::{Location, Problem, joined};
use olmship_base::yaml::Node;
use olmship_check::PipelineMisfit;
use olmship_olm::settings::Olm;
use olmship_olm::version::Version;
use olmship_project::config::{Config, Project};
use regex::Regex;

use super::change_test::TEST_COMMAND;
use super::existing::{Existing, name_in};
use super::needs::Needs;
use super::secrets::{self, RELEASE_TOKEN, SETUP};
use super::{Event, Service, merge, programs, todo};
use crate::checkout::Checkout;

/// Signs of a step that logs in to a registry, or of a file with logins.
const LOGIN_SIGNS: [&str; 11] = [
    "docker login",
    "podman login",
    "buildah login",
    "skopeo login",
    "acr login",
    "login-action",
    "podman-login",
    "configure-docker",
    "docker/config.json",
    "DOCKER_CONFIG",
    "REGISTRY_AUTH_FILE",
];

/// Something that the release job lacks.
struct Lack {
    what: String,
    /// A regular expression for the lines of a new pipeline that provide the missing thing.
    lines: String,
}

impl Lack {
    fn new(what: impl Into<String>, lines: &str) -> Self {
        Self { what: what.into(), lines: lines.to_owned() }
    }

    fn of_word(what: String, word: &str) -> Self {
        Self::new(what, &format!(r"\b{}\b", regex::escape(word)))
    }
}

/// Why the job for proposed changes can no longer pass.
struct TestFailure {
    reason: String,
    edit: &'static str,
}

/// Returns each way in which the project's CI pipelines no longer fit the config. A pipeline that cannot be compared
/// with the config is reported too.
pub fn pipeline_misfits(project: &Project) -> Result<Vec<PipelineMisfit>> {
    // A pipeline uses the config as it is in the file, so this run's `--set` values are ignored.
    let written = project.without_overrides()?;
    let project = written.as_ref().unwrap_or(project);
    let checkout = Checkout::of(project)?;
    let mut misfits = Vec::new();
    for service in Service::ALL {
        let judge = || match Existing::find(service, &checkout, &project.config.package)? {
            Some(pipeline) => anyhow::Ok(of_pipeline(&pipeline, &project.config, &Needs::of(project)?)),
            None => Ok(Vec::new()),
        };
        match judge() {
            Ok(found) => misfits.extend(found),
            Err(error) => misfits.push(PipelineMisfit {
                location: (Problem::within(&error).and_then(|problem| problem.location.as_deref().cloned()))
                    .unwrap_or_else(|| Location::file(project.written.path())),
                message: format!("cannot tell whether the pipeline for {service} fits the config: {error:#}"),
                help: "correct that, and run the check again".to_owned(),
            }),
        }
    }
    Ok(misfits)
}

fn of_pipeline(pipeline: &Existing, config: &Config, needs: &Needs) -> Vec<PipelineMisfit> {
    let Some((job, event)) = pipeline.release_job() else { return Vec::new() };
    let service = pipeline.service;
    let command = format!("olmship init --ci {service}");
    let update = if merge::has_record(pipeline.document.text()) {
        format!("run `{command}` again, which keeps your edits")
    } else {
        let on = if event == Event::Merge { " --on merge" } else { "" };
        format!("edit the pipeline, or delete it and run `{command}{on}`")
    };
    let misfit = |node: Node, message, help| PipelineMisfit { location: node.key().location(), message, help };
    let lacks = Release::new(pipeline, job, config, needs).lacks(event);
    let mut misfits: Vec<_> =
        lacks.iter().map(|lack| misfit(job, format!("the release job lacks {}", lack.what), update.clone())).collect();
    if let Some(fix) = todo::identity_fix(config, service, event, &pipeline.name) {
        let message = "the release job signs with another identity than the config expects".to_owned();
        misfits.push(misfit(job, message, format!("set {fix}")));
    }
    if let Some(test) = pipeline.job_running(TEST_COMMAND)
        && let Some(failure) = failure_of_test(&content([test]), config, needs)
    {
        misfits.push(misfit(test, failure.reason, update));
    }
    misfits
}

/// Returns the edits that the user must still make by hand in an updated pipeline, because the update keeps the user's
/// own edits. `generated` is the text of a new pipeline.
pub(super) fn edits_by_hand(pipeline: &Existing, config: &Config, needs: &Needs, generated: &str) -> Vec<String> {
    let Some((job, event)) = pipeline.release_job() else { return Vec::new() };
    let name = &pipeline.name;
    let mut edits = Vec::new();
    for Lack { what, lines } in Release::new(pipeline, job, config, needs).lacks(event) {
        let pattern = Regex::new(&lines).expect("the pattern is valid");
        let lines = generated.lines().filter(|line| pattern.is_match(line));
        let lines: IndexSet<_> = lines.map(|line| format!("`{}`", line.trim())).collect();
        let edit = if lines.is_empty() { "it".to_owned() } else { joined(lines) };
        edits.push(format!("in {name}, the release job still lacks {what}; add {edit} by hand"));
    }
    if let Some(test) = pipeline.job_running(TEST_COMMAND)
        && let Some(TestFailure { reason, edit }) = failure_of_test(&content([test]), config, needs)
    {
        edits.push(format!("in {name}, {reason}; {edit} by hand"));
    }
    edits
}

fn failure_of_test(job: &str, config: &Config, needs: &Needs) -> Option<TestFailure> {
    let unset = needs.secrets.iter().find(|secret| secret.setting == SETUP && !has_word(job, &secret.variable));
    if let Some(secret) = unset {
        let reason = format!("the test job gets no secret, but `{SETUP}` needs {}", secret.variable);
        return Some(TestFailure { reason, edit: "remove that job" });
    }
    let has_cluster =
        config.test.is_throwaway() || job.contains("context") || job.to_lowercase().contains("kubeconfig");
    (!has_cluster).then(|| TestFailure {
        reason: "the test job has no login for the clusters of `test.contexts`".to_owned(),
        edit: "add `--set test.contexts=null` to its `olmship test`",
    })
}

/// The release job of a pipeline. Each method returns things that the job lacks.
struct Release<'a> {
    pipeline: &'a Existing,
    job: Node<'a>,
    config: &'a Config,
    needs: &'a Needs,
    /// The keys and values that can affect the job.
    content: String,
}

impl<'a> Release<'a> {
    fn new(pipeline: &'a Existing, job: Node<'a>, config: &'a Config, needs: &'a Needs) -> Self {
        let root = pipeline.document.root();
        let content = match pipeline.service {
            Service::GitHub => content([job, root.get("env"), job.get("permissions").or(root.get("permissions"))]),
            // On CircleCI and GitLab, a job takes steps and variables from anywhere in the file.
            Service::CircleCi | Service::GitLab => content(pipeline.document.roots()),
        };
        Self { pipeline, job, config, needs, content }
    }

    fn lacks(&self, event: Event) -> Vec<Lack> {
        let lacks = [self.secrets(), self.context(), self.programs(), self.logins(), self.others(event)];
        lacks.into_iter().flatten().collect()
    }

    fn mentions(&self, signs: &[&str]) -> bool {
        let content = self.content.to_lowercase();
        signs.iter().any(|sign| content.contains(&sign.to_lowercase()))
    }

    fn secrets(&self) -> Vec<Lack> {
        let text = self.pipeline.document.text();
        let listing = match self.pipeline.service {
            // Mentioning `secrets.NAME` in an expression does not set a variable `NAME`, so such a mention must not
            // match.
            Service::GitHub => self.content.replace("secrets.", "secrets_"),
            // CircleCI and GitLab pass every variable to the job. The generated comment above the job shows which
            // variables `init` asked the user to set.
            Service::CircleCi | Service::GitLab if merge::has_record(text) => text.to_owned(),
            Service::CircleCi | Service::GitLab => return Vec::new(),
        };
        let has = |variable: &str| has_word(&listing, variable);
        let named = self.needs.secrets.iter();
        let mut needed: Vec<_> =
            named.map(|secret| (secret.variable.as_str(), format!("`{}`", secret.setting))).collect();
        let has_other_token = has("GH_TOKEN")
            || has("GITHUB_TOKEN")
            || (has("OLMSHIP_APP_ID") && has("OLMSHIP_APP_PRIVATE_KEY"))
            || self.mentions(&["gh auth login"]);
        if let Some(hub) = self.needs.hub_with_shared_token.as_ref().filter(|_| !has_other_token) {
            needed.push(("OLMSHIP_TOKEN", format!("hub `{hub}`")));
        }
        // The hubs' token comes before GitHub's variables, and usually may not write to the project's repository.
        if secrets::needs_release_token(self.config) && (has("OLMSHIP_TOKEN") || !has_other_token) {
            needed.push((RELEASE_TOKEN, "`publish.release`".to_owned()));
        }
        if let Some(host) = self.needs.password_registries.first().filter(|_| !self.has_login_step()) {
            let variables = ["OLMSHIP_REGISTRY_USERNAME", "OLMSHIP_REGISTRY_PASSWORD"];
            needed.extend(variables.map(|variable| (variable, format!("the login for {host}"))));
        }
        let lacking = needed.into_iter().filter(|(variable, _)| !has(variable));
        lacking
            .map(|(name, purpose)| Lack::of_word(format!("the secret {name}, which {purpose} needs"), name))
            .collect()
    }

    /// Whether the job logs in to a registry. A login to ECR does not count, because it serves no other registry.
    fn has_login_step(&self) -> bool {
        let mut lines = self.content.lines().filter(|line| !line.contains("--username AWS"));
        lines.any(|line| LOGIN_SIGNS.iter().any(|sign| line.contains(sign)))
    }

    /// On CircleCI, the workflow gives the job its secrets by naming a context.
    fn context(&self) -> Vec<Lack> {
        let name = self.job.key().text();
        let runs: Vec<_> = self.pipeline.workflow_jobs().filter(|(_, job)| name_in(*job) == name).collect();
        // A YAML merge key (`<<`) may supply the context.
        let has_context = runs.iter().any(|(_, job)| job.get(name).each_set(&["context", "<<"]).next().is_some());
        Vec::from_iter((!runs.is_empty() && !has_context).then(|| Lack::new("a context with its secrets", "context: ")))
    }

    fn programs(&self) -> Vec<Lack> {
        // The user's own runner or image may have any program.
        let usual_runner = match self.pipeline.service {
            Service::GitHub => "ubuntu-",
            Service::CircleCi => "ubuntu-2404:",
            Service::GitLab => "docker:28-cli",
        };
        let mut lacks = Vec::new();
        if !self.mentions(&[usual_runner]) {
            return lacks;
        }
        if self.config.images.sign.is_some() && !has_word(&self.content, "cosign") {
            lacks.push(Lack::new("cosign, which `images.sign` needs", "COSIGN_(DOWNLOAD|SHA256)"));
        }
        if self.needs.emulates && !self.mentions(&["qemu", "binfmt"]) {
            lacks.push(Lack::new("QEMU, which the build for other platforms needs", "qemu|binfmt"));
        }
        let is_installed_by_pipeline = |program: &&String| match self.pipeline.service {
            Service::GitHub => false,
            Service::CircleCi => matches!(program.as_str(), "helm" | "kustomize"),
            Service::GitLab => programs::alpine_package(program).is_some(),
        };
        let programs = self.needs.programs.iter().filter(is_installed_by_pipeline);
        let lacking = programs.filter(|program| !has_word(&self.content, program));
        lacks.extend(lacking.map(|program| Lack::of_word(format!("{program}, which the config runs"), program)));
        lacks
    }

    fn logins(&self) -> Vec<Lack> {
        let mut hosts = Vec::from_iter(self.needs.password_registries.first().map(String::as_str));
        // A registry that is given by a variable, such as GitLab's own, cannot be compared.
        hosts.retain(|_| self.pipeline.values_of("OLMSHIP_REGISTRY").all(|host| !host.text().contains('$')));
        if !self.mentions(&["ecr-login"]) {
            hosts.extend(self.needs.ecr_logins.iter().map(|repository| repository.registry()));
        }
        hosts.retain(|host| !self.mentions(&[host]));
        hosts.into_iter().map(|host| Lack::of_word(format!("a login for {host}"), host)).collect()
    }

    fn others(&self, event: Event) -> Vec<Lack> {
        let config = self.config;
        let mut lacks = Vec::new();
        let is_keyless = config.images.sign.as_ref().is_some_and(|sign| sign.keyless.is_some());
        if is_keyless && !self.mentions(&["id-token\nwrite", "write-all", "SIGSTORE_ID_TOKEN"]) {
            lacks.push(Lack::new("an ID token, which `images.sign.keyless` needs", "id-token|SIGSTORE_ID_TOKEN"));
        }
        if secrets::releases_with_job_token(config, self.pipeline.service)
            && self.mentions(&["github.token", "secrets.GITHUB_TOKEN"])
            && !self.mentions(&["contents\nwrite", "write-all"])
        {
            lacks.push(Lack::new("the permission `contents: write`, which `publish.release` needs", "contents: write"));
        }
        // Pipelines that earlier versions of olmship generated start a kind cluster of their own, with classic OLM
        // only.
        if config.olm.contains(&Olm::V1)
            && self.mentions(&["--context kind-olmship"])
            && !self.mentions(&["operator-controller"])
        {
            lacks.push(Lack::new("OLM v1 on its kind cluster, which `olm` asks for", "olmship (auto-)?release"));
        }
        // The user may also have the image built by an earlier job or step.
        if self.needs.awaits_image && !self.mentions(&["--wait-for-image", "\nneeds\n", "\nrequires\n", "docker push"])
        {
            lacks.push(Lack::new("--wait-for-image, which an image that is built elsewhere needs", "--wait-for-image"));
        }
        // The tag filters are tested with the tag of a final version, because a team's filters may leave prereleases
        // out on purpose.
        let Version { major, minor, patch, .. } = config.version;
        let tag = config.bump.tag(&Version::new(major, minor, patch));
        let filters = tag_filters(self.pipeline);
        if event == Event::Tag && !filters.is_empty() && !filters.iter().any(|filter| may_match(filter, &tag)) {
            let tags = match config.bump.tag_prefix() {
                "" => format!("tags without a prefix, such as `{tag}`"),
                prefix => format!("the tags that start with `{prefix}`"),
            };
            lacks.push(Lack::new(format!("a trigger for {tags}"), "tags: |CI_COMMIT_TAG"));
        }
        lacks
    }
}

/// Returns the keys and scalars below the nodes, each on its own line. Comments are left out.
fn content<'a>(nodes: impl IntoIterator<Item = Node<'a>>) -> String {
    let mut content = String::from("\n");
    for node in nodes.into_iter().filter(|node| node.exists()).flat_map(Node::descendants) {
        let key = Some(node.key()).filter(|key| !key.is(node));
        let parts = key.into_iter().chain([node]).map(Node::text).filter(|text| !text.is_empty());
        content.extend(parts.flat_map(|text| [text, "\n"]));
    }
    content
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|found| found == word)
}

/// Returns the pipeline's filters for tags, as regular expressions.
fn tag_filters(pipeline: &Existing) -> Vec<String> {
    match pipeline.service {
        Service::GitHub => {
            let globs = pipeline.values_of("push").flat_map(|push| one_or_many(push.get("tags")));
            globs.map(|glob| format!("^{}$", glob.replace('.', r"\.").replace("**", "*").replace('*', ".*"))).collect()
        }
        Service::CircleCi => {
            let filters = pipeline.values_of("tags").flat_map(|tags| one_or_many(tags.get("only")));
            filters.filter_map(between_slashes).map(|pattern| format!("^(?:{pattern})$")).collect()
        }
        Service::GitLab => {
            let rules = pipeline.release_job().into_iter().flat_map(|(job, _)| job.get("rules").items());
            let patterns = rules.filter_map(|rule| rule.get("if").text().strip_prefix("$CI_COMMIT_TAG =~ "));
            patterns.filter_map(between_slashes).map(str::to_owned).collect()
        }
    }
}

fn one_or_many(node: Node<'_>) -> impl Iterator<Item = &str> {
    node.texts().chain(node.as_str())
}

fn between_slashes(text: &str) -> Option<&str> {
    text.strip_prefix('/')?.strip_suffix('/')
}

/// Whether `pattern` may match `tag`. A pattern that does not compile here counts as a match, since the CI service may
/// understand it.
fn may_match(pattern: &str, tag: &str) -> bool {
    Regex::new(pattern).map_or(true, |pattern| pattern.is_match(tag))
}
