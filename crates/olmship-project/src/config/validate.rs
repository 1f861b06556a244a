//! Checks the constraints on the config that its types cannot express.

use olmship_base::diagnostic::{Problem, did_you_mean};
use olmship_base::names::{is_dns_label, is_project_id};
use olmship_base::yaml::{Node, Path};
use olmship_olm::profile::{HubProfile, PipelineCheck};
use olmship_olm::reference::{Reference, is_tag};
use olmship_olm::version;
use olmship_olm::version::{OpenShiftRange, Range};

use super::secrets::is_private_key;
use super::{Config, Expectation, Folders, HubConfig, Images, OperatorImage};
use crate::work_tree::remote_url;

/// Each hub gets a folder in `dist/`, where olmship already uses these names.
const RESERVED_HUB_NAMES: [&str; 2] = ["images", "test"];

type Checked<'a> = Result<(), (Node<'a>, Problem)>;

fn require<'a>(condition: bool, node: Node<'a>, message: &str) -> Checked<'a> {
    if condition { Ok(()) } else { Err((node, node.problem(message))) }
}

fn parses<'a, T: std::str::FromStr<Err = String>>(text: &str, node: Node<'a>) -> Checked<'a> {
    text.parse::<T>().map(drop).map_err(|message| (node, node.problem(message)))
}

pub(super) fn validate<'a>(config: &Config, root: Node<'a>) -> Checked<'a> {
    shared_settings(config, root)?;
    if let Some(range) = &config.skip_range {
        parses::<Range>(&config.expand(range), root.get("skipRange"))?;
    }
    for (name, hub) in &config.hubs {
        hub_settings(name, hub, root.get("hubs").get(name))?;
        if let Some(range) = &hub.release_config.skip_range {
            parses::<Range>(&config.expand(range), root.get("hubs").get(name).at("releaseConfig.skipRange"))?;
        }
        shared_settings(&config.for_hub(hub), root.get("hubs").get(name))?;
    }
    require(!config.olm.is_empty(), root.get("olm"), "`olm` must list `classic`, `v1` or both")?;
    folders(config, root)?;
    signing(config, root.at("images.sign"))?;
    publishing(config, root)?;
    for (text, value) in root.get("placeholders").entries() {
        require(text.len() > 1, value.key(), "a placeholder must be the whole text to replace, such as `${IMG}`")?;
    }
    for (name, file) in root.get("valueFiles").entries() {
        require(
            !config.values.contains_key(name),
            file.key(),
            &format!("`{name}` is in `values` too; keep one of the two"),
        )?;
    }
    for (waiver, node) in config.check.waive.iter().zip(root.at("check.waive").items()) {
        require(!waiver.reason.trim().is_empty(), node.get("reason"), "a waiver needs a reason")?;
    }
    for field in root.at("bump.files").items().flat_map(|file| file.get("fields").items()) {
        require(
            olmship_base::yaml::Field::parse(field.text()).is_some(),
            field,
            "this is not a field such as `image.tag` or `images[name=controller].newTag`",
        )?;
    }
    for (expectation, node) in config.test.expect.iter().zip(root.at("test.expect").items()) {
        match expectation {
            Expectation::Field { path, .. } => {
                require(Path::parse(path).is_some(), node, "`path` is not a field such as `status.phase`")?
            }
            Expectation::Command(words) => require(!words.is_empty(), node, "a command needs at least a program")?,
            _ => {}
        }
    }
    if let Some(author) = &config.submit.author {
        let is_plain =
            |text: &str| !text.trim().is_empty() && !text.contains(|c: char| c.is_control() || "<>".contains(c));
        require(
            is_plain(&author.name) && is_plain(&author.email),
            root.at("submit.author"),
            "the name and the email must each be one non-empty line, without `<` or `>`",
        )?;
    }
    Ok(())
}

fn signing<'a>(config: &Config, node: Node<'a>) -> Checked<'a> {
    let Some(sign) = &config.images.sign else { return Ok(()) };
    if sign.key.as_deref().is_some_and(is_private_key) {
        // The error has no location, because quoting the line would print the key.
        let problem = Problem::input("images.sign.key contains the private key itself");
        return Err((node, problem.help("put the key into an environment variable, and write env://VARIABLE")));
    }
    require(sign.key.is_some() != sign.keyless.is_some(), node, "set either `key` or `keyless`")?;
    require(
        sign.key.is_some() || sign.public_key.is_none(),
        node.get("publicKey"),
        "`publicKey` cannot be used with `keyless`",
    )?;
    require(
        sign.keyless.is_none() || sign.transparency_log,
        node.get("keyless"),
        "a keyless signature goes into a public log; agree to that with `transparencyLog: true`",
    )
}

fn publishing<'a>(config: &Config, root: Node<'a>) -> Checked<'a> {
    let (publish, node) = (&config.publish, root.get("publish"));
    require(
        publish.is_empty() || !config.hubs.contains_key("publish"),
        root.at("hubs.publish").key(),
        "this hub would share dist/publish with the files of `publish`; give it another name",
    )?;
    if let Some(chart) = publish.chart.as_ref().filter(|chart| chart.repository.is_some()) {
        let is_repository = |path: &str| {
            let host = path.split('/').next().unwrap_or_default();
            format!("{path}/chart").parse::<Reference>().is_ok_and(|chart| chart.registry() == host)
        };
        require(
            chart.registry_path().is_some_and(is_repository),
            node.at("chart.repository"),
            "the repository must be written like oci://quay.io/acme/charts, without the chart's name and version",
        )?;
    }
    require(
        publish.manifest.iter().all(|manifest| is_dns_label(&manifest.namespace)),
        node.at("manifest.namespace"),
        "a namespace must be up to 63 lower-case letters, digits and inner dashes",
    )?;
    let Some(release) = &publish.release else { return Ok(()) };
    urls_without_login("publish.release", node.get("release"))?;
    let is_on_github = release.repo.split('/').count() == 2 && release.repo.split('/').all(is_tag);
    let is_url = remote_url(&release.repo).is_some_and(|url| {
        ["http", "https", "ssh"].contains(&url.scheme()) && url.path().trim_matches('/').contains('/')
    });
    require(
        is_on_github || is_url,
        node.at("release.repo"),
        "`repo` must be a GitHub `owner/name`, or a git URL such as https://gitea.example.com/acme/operator.git",
    )
}

fn urls_without_login<'a>(setting: &str, node: Node<'a>) -> Checked<'a> {
    for key in ["repo", "api"] {
        let authority = node.get(key).text().strip_prefix("http").and_then(|url| url.split('/').nth(2));
        if authority.is_some_and(|authority| authority.contains('@')) {
            // The error has no location, because quoting the line would print the password.
            return Err((
                node,
                Problem::input(format!("{setting}.{key} has a login in its URL"))
                    .help("remove it, and put the token in GITHUB_TOKEN"),
            ));
        }
    }
    Ok(())
}

/// Requires olmship's folders to be inside the config's folder and not to overlap, because olmship writes into them.
fn folders<'a>(config: &Config, root: Node<'a>) -> Checked<'a> {
    let Folders { templates, bundle, dist } = &config.folders;
    let mut named = vec![
        (templates, root.at("folders.templates")),
        (bundle, root.at("folders.bundle")),
        (dist, root.at("folders.dist")),
    ];
    for (name, hub) in &config.hubs {
        named.extend(hub.bundle.iter().map(|folder| (folder, root.get("hubs").get(name).get("bundle"))));
    }
    for (folder, node) in named.iter().filter(|(_, node)| node.exists()) {
        require(
            olmship_base::files::stays_inside(node.text().trim_end_matches('/')),
            *node,
            "the folder must be a path inside the config's folder, without `..`",
        )?;
        let sharing = named.iter().filter(|(other, _)| other == folder).count();
        let is_nested = [templates, dist]
            .iter()
            .any(|other| other != folder && (folder.starts_with(other) || other.starts_with(folder)));
        require(
            sharing == 1 && !is_nested,
            *node,
            "this folder overlaps another folder in `folders`, or a hub's `bundle`",
        )?;
    }
    Ok(())
}

/// Validates the settings that can appear both at the top level and under a hub.
fn shared_settings<'a>(config: &Config, node: Node<'a>) -> Checked<'a> {
    require(
        is_dns_label(&config.package),
        node.get("package"),
        "a package name must be up to 63 lower-case letters, digits and inner dashes",
    )?;
    if let Some(reason) = version::unreleasable(&config.package, &config.version) {
        require(false, node.get("version"), &reason)?;
    }
    require(!config.channels.is_empty(), node.get("channels"), "a release needs at least one channel")?;
    let channels = node
        .get("channels")
        .items()
        .chain(node.get("prereleaseChannels").items())
        .chain(Some(node.get("defaultChannel")).filter(|channel| !channel.is_empty()));
    for channel in channels {
        let is_word = !channel.is_empty()
            && !config.expand(channel.text()).contains(|c: char| c == ',' || c.is_whitespace() || c.is_control());
        require(is_word, channel, "a channel name must be one word, without commas")?;
    }
    for pattern in node.get("exclude").items().chain(node.get("include").items()) {
        require(
            globset::Glob::new(pattern.text()).is_ok(),
            pattern,
            "this is not a pattern such as `ServiceMonitor/*`",
        )?;
    }
    node.get("manifests").items().try_for_each(manifest_source)?;
    images(config, &config.images, node.get("images"))
}

fn manifest_source(node: Node<'_>) -> Checked<'_> {
    // These flags are refused because olmship must know every file that the program reads, and takes the objects from
    // its stdout.
    for argument in node.at("helm.args").items().chain(node.at("kustomize.args").items()) {
        let message = match argument.text().split('=').next().unwrap_or_default() {
            "-f" | "--values" | "--set-file" => {
                "this flag is not supported; list a values file under `values`, or use `valueFiles` with `set`"
            }
            "-o" | "--output" | "--output-dir" => {
                "olmship reads the objects from the program's output, so remove this flag"
            }
            _ => continue,
        };
        require(false, argument, message)?;
    }
    Ok(())
}

fn images<'a>(config: &Config, images: &Images, node: Node<'a>) -> Checked<'a> {
    repository(node.at("bundle.name"))?;
    repository(node.at("catalog.name"))?;
    let others = node.get("related").entries().map(|(_, image)| image).chain([node.at("catalog.base")]);
    for image in others.filter(|image| image.is_set()) {
        parses::<Reference>(&config.expand(image.text()), image)?;
    }
    own_image(config, &images.operator, node.get("operator"))?;
    let all = config.own_images();
    for (key, image) in &images.own {
        // A hub's settings can invalidate an image that they do not mention. The error then points at the hub's
        // `images`.
        let entry = node.get("own").get(key);
        let place = if entry.exists() { entry.key() } else { node };
        let is_word = key.chars().all(|character| character.is_ascii_alphanumeric() || "_-".contains(character));
        require(is_word && !key.is_empty(), place, "an image's key may contain only letters, digits, `_` and `-`")?;
        let is_free = key != "operator" && !images.related.contains_key(key);
        require(is_free, place, &format!("`images.{key}` would stand for two images; rename this one"))?;
        require(image.name.is_some(), place, "an image of the project needs a `name`")?;
        own_image(config, image, entry)?;
        let name = all.iter().find(|own| own.key == key).map(|own| &own.name);
        let is_distinct = all.iter().all(|other| other.key == key || Some(&other.name) != name);
        require(is_distinct, place, "another image of the project has this name and tag; give one its own `tag`")?;
    }
    Ok(())
}

fn repository(name: Node) -> Checked {
    if !name.is_set() {
        return Ok(());
    }
    parses::<Reference>(name.text(), name)?;
    let is_bare = name.text().parse().is_ok_and(|reference: Reference| reference.name == name.text());
    require(is_bare, name, "give the repository alone, without a tag; the tag comes from the version, or from `tag`")
}

fn own_image<'a>(config: &Config, operator: &OperatorImage, node: Node<'a>) -> Checked<'a> {
    repository(node.get("name"))?;
    if node.get("base").is_set() {
        parses::<Reference>(&config.expand(node.get("base").text()), node.get("base"))?;
    }
    require(
        operator.tag.as_ref().is_none_or(|tag| is_tag(&config.expand(tag))),
        node.get("tag"),
        "a tag may contain only letters, digits, `._-` and `{{ version }}`",
    )?;
    require(
        operator.dockerfile.is_none() || operator.base.is_none(),
        node.get("base"),
        "set `dockerfile` or `base`, not both",
    )?;
    if let Some(setting) = node.each_set(&["context", "target", "buildArgs", "builder"]).next() {
        let message = format!("{} is for a `dockerfile`, and this image is built from `base`", setting.key());
        require(!node.get("base").is_set(), setting.key(), &message)?;
    }
    require(
        operator.name.is_some() || (operator.dockerfile.is_none() && operator.base.is_none()),
        node,
        "an image to build needs a `name`",
    )?;
    require(
        operator.base.is_some() || node.get("files").is_empty(),
        node.get("files"),
        "`files` needs a `base` image, which may be `scratch`",
    )?;
    for platform in node.get("platforms").items() {
        let parts = platform.text().split('/');
        require(
            matches!(parts.clone().count(), 2 | 3) && parts.clone().all(is_tag),
            platform,
            "a platform is written like linux/arm64",
        )?;
    }
    for to in node.get("files").items().map(|file| file.get("to")) {
        let inside = to.text().strip_prefix('/').map(|path| path.trim_end_matches('/'));
        require(
            inside.is_some_and(|path| path.is_empty() || olmship_base::files::stays_inside(path)),
            to,
            "`to` must be an absolute path without `..`",
        )?;
    }
    Ok(())
}

fn hub_settings<'a>(name: &str, hub: &HubConfig, node: Node<'a>) -> Checked<'a> {
    require(
        is_dns_label(name) && !RESERVED_HUB_NAMES.contains(&name),
        node.key(),
        "a hub's name may contain only lower-case letters, digits and dashes, and must not be `images` or `test`",
    )?;
    if hub.repo.is_none() && HubProfile::named(name).is_none() {
        return Err((
            node,
            node.key()
                .problem(format!("`{name}` is not a built-in hub, so it needs `repo`"))
                .help(did_you_mean(name, HubProfile::names())),
        ));
    }
    if let Some(rules) = &hub.rules
        && HubProfile::named(rules).is_none()
    {
        let problem = node.get("rules").problem(format!("unknown value `{rules}`"));
        return Err((node, problem.help(did_you_mean(rules, HubProfile::names()))));
    }
    urls_without_login(&format!("hubs.{name}"), node)?;
    let is_branch = |branch: &String| !branch.starts_with('-') && branch.split('/').all(is_tag);
    require(
        hub.folder.iter().all(|folder| is_tag(folder)),
        node.get("folder"),
        "this is not the name of a package's folder",
    )?;
    for (key, names) in [("templates", &hub.release_config.templates), ("channels", &hub.release_config.channels)] {
        require(
            names.as_ref().is_none_or(|names| !names.is_empty()),
            node.get("releaseConfig").get(key),
            "this list needs at least one entry",
        )?;
    }
    require(
        hub.project_id.as_deref().is_none_or(is_project_id),
        node.get("projectId"),
        "a project ID must be 24 hexadecimal digits",
    )?;
    require(
        !node.at("images.sign").is_set(),
        node.at("images.sign"),
        "hubs share images, so set `images.sign` at the top level",
    )?;
    require(hub.branch.iter().all(is_branch), node.get("branch"), "this is not a valid branch name")?;
    require(
        hub.fork.iter().all(|fork| fork.split('/').count() <= 2 && fork.split('/').all(is_tag)),
        node.get("fork"),
        "`fork` must be `owner` or `owner/name`",
    )?;
    require(
        hub.catalog.is_none() || hub.profile(name).runs(PipelineCheck::Catalogs),
        node.get("catalog"),
        "only a hub with the `rules` of `openshift` or `certified` accepts a new file-based catalog",
    )?;
    require(
        hub.catalog.is_none() || hub.update_graph.is_none(),
        node.get("updateGraph"),
        "`updateGraph` does not apply to a file-based catalog",
    )?;
    hub.openshift_versions.iter().try_for_each(|range| parses::<OpenShiftRange>(range, node.get("openshiftVersions")))
}
