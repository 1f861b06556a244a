//! Compares `check` with real opm, on catalogs and templates that are changed at random.
//!
//! `OLMSHIP_SEED` selects other changes, and `OLMSHIP_CHANGES` sets their number. If `OLMSHIP_HUB` names a checkout of a
//! hub, a tenth of the catalogs start from its small ones.

mod mutator;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::services::registry;
use crate::support::{Case, Sandbox, succeed};
use mutator::{Mutator, places};

const VERSIONS: [&str; 3] = ["1.0.0", "1.1.0", "1.2.0"];
const MAX_REAL_BYTES: u64 = 50_000;

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

fn mutator() -> Mutator {
    Mutator(fastrand::Rng::with_seed(setting("OLMSHIP_SEED", 1)))
}

fn sample_catalog() -> Value {
    yaml_serde::from_str(include_str!("../../data/catalog.yaml")).unwrap()
}

/// Makes one to three changes, and describes them.
fn change(mutator: &mut Mutator, value: &mut Value) -> String {
    let count = mutator.0.choice([1, 1, 1, 2, 3]).unwrap();
    (0..count).map(|_| mutator.change(value)).collect::<Vec<_>>().join("; ")
}

/// Runs opm. Returns its output, or why it failed.
fn opm(sandbox: &Sandbox, arguments: &str) -> Result<Vec<u8>, String> {
    let output = sandbox.program("opm").args(arguments.split(' ')).output().expect("this test needs opm");
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

/// Checks the hubs `0`, `1` and so on, whose changes are described in `changes`, and compares each result with opm's.
fn compare(sandbox: &Sandbox, changes: &[String], judge: impl Fn(usize) -> Result<Vec<u8>, String> + Sync) {
    let hubs: Vec<_> = (0..changes.len()).collect();
    let refusals: Vec<_> = std::thread::scope(|scope| {
        let share = hubs.len().div_ceil(std::thread::available_parallelism().unwrap().get());
        let judge_all = |hubs: &[usize]| hubs.iter().map(|hub| judge(*hub).err()).collect::<Vec<_>>();
        let threads: Vec<_> = hubs.chunks(share).map(|hubs| scope.spawn(move || judge_all(hubs))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let paths: Vec<_> = hubs.iter().map(usize::to_string).collect();
    let mut errors: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for finding in sandbox.run(&format!("check --format json {}", paths.join(" "))).findings() {
        if finding["severity"] == "error" {
            let hub = finding["file"].as_str().unwrap().split('/').next().unwrap().parse().unwrap();
            errors.entry(hub).or_default().push(format!("{} {}", finding["rule"], finding["message"]));
        }
    }
    let (mut missed, mut false_errors) = (0, 0);
    let mut report = String::new();
    for (hub, (change, refusal)) in changes.iter().zip(&refusals).enumerate() {
        match (refusal, errors.get(&hub)) {
            (Some(refusal), None) => {
                missed += 1;
                report += &format!("missed in {hub}: {change}\n    {refusal:.400}\n");
            }
            (None, Some(errors)) => {
                false_errors += 1;
                report += &format!("false in {hub}: {change}\n    {errors:?}\n");
            }
            (_, Some(errors)) if errors.len() > 1 => report += &format!("several in {hub}: {change}\n    {errors:?}\n"),
            _ => {}
        }
    }
    let (total, refused) = (changes.len(), refusals.iter().flatten().count());
    report += &format!("{total} changes, {refused} refused, {missed} of those missed, {false_errors} false errors");
    #[expect(clippy::print_stdout, reason = "the figures of docs/reference/performance.md")]
    {
        println!("{report}");
    }
    assert!(refused > total / 20 && refused < total * 19 / 20, "one verdict is too rare to test");
    assert!(false_errors == 0 && missed * 100 <= total);
}

/// The small catalogs of the hub that `OLMSHIP_HUB` names, as lists of objects.
fn real_catalogs() -> Vec<Value> {
    let Some(hub) = std::env::var_os("OLMSHIP_HUB") else { return Vec::new() };
    let mut by_package = BTreeMap::new();
    for entry in walkdir::WalkDir::new(Path::new(&hub).join("catalogs")).sort_by_file_name() {
        let entry = entry.unwrap();
        if entry.file_name() == "catalog.yaml" && entry.metadata().unwrap().len() < MAX_REAL_BYTES {
            by_package.insert(entry.path().parent().unwrap().file_name().unwrap().to_owned(), entry.into_path());
        }
    }
    let objects = |path| {
        let text = std::fs::read_to_string(path).unwrap();
        yaml_serde::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap()).collect()
    };
    by_package.into_values().map(objects).collect()
}

#[test]
#[ignore = "needs opm"]
fn check_refuses_the_catalogs_that_opm_refuses() {
    let sandbox = Sandbox::empty();
    let mut mutator = mutator();
    let real = real_catalogs();
    let mut changes = Vec::new();
    for hub in 0..setting("OLMSHIP_CHANGES", 300) {
        let original = if mutator.chance(10) { mutator.0.choice(&real).cloned() } else { None };
        let mut objects = original.unwrap_or_else(sample_catalog);
        let change = change(&mut mutator, &mut objects);
        let files = mutator.files_of(objects.as_array().unwrap());
        sandbox.write(format!("{hub}/operators/widget/ci.yaml"), "fbc: {enabled: true}\n");
        // opm takes a folder that does not exist for an image, so the folder must exist even without objects.
        std::fs::create_dir_all(sandbox.path(format!("{hub}/catalogs/v4.19/widget"))).unwrap();
        for (name, text) in &files {
            sandbox.write(format!("{hub}/catalogs/v4.19/widget/{name}"), text);
        }
        let starts: Vec<_> = files.iter().map(|(name, text)| format!("{name}: {text:.20}")).collect();
        changes.push(format!("{change} in {starts:?}"));
    }
    compare(&sandbox, &changes, |hub| opm(&sandbox, &format!("validate {hub}/catalogs/v4.19")));
}

/// Writes a package of three versions, and pushes each bundle under two tags. Returns the images.
fn push_bundles(sandbox: &Sandbox, port: u16) -> Vec<String> {
    let case: Case = yaml_serde::from_str("third: {}").unwrap();
    let package = case.write(sandbox, "widget", "example.com/widget:1");
    let run = |program, arguments: String| succeed(sandbox.program(program).args(arguments.split(' ')));
    let mut images = Vec::new();
    for (prefix, version) in ["", "v"].into_iter().flat_map(|prefix| VERSIONS.map(|version| (prefix, version))) {
        let image = format!("127.0.0.1:{port}/widget:{prefix}{version}");
        let label = "operators.operatorframework.io.bundle.package.v1=widget";
        run("tar", format!("-cf layer.tar -C {package}/{version} manifests metadata"));
        run("crane", format!("append --oci-empty-base --new_layer layer.tar --new_tag {image}"));
        run("crane", format!("mutate --set-platform linux/amd64 --label {label} {image}"));
        images.push(image);
    }
    images
}

fn basic_template(images: &[String]) -> Value {
    let mut objects = sample_catalog().as_array().unwrap().clone();
    objects.retain(|object| object["schema"] != "olm.bundle");
    objects.extend(images.iter().map(|image| json!({"schema": "olm.bundle", "image": image})));
    json!({"schema": "olm.template.basic", "entries": objects})
}

fn semver_template(images: &[String]) -> Value {
    let tier =
        |images: &[String]| json!({"Bundles": Value::from_iter(images.iter().map(|image| json!({"Image": image})))});
    json!({
        "Schema": "olm.semver", "GenerateMajorChannels": true, "GenerateMinorChannels": false,
        "Candidate": tier(images), "Stable": tier(&images[..1]),
    })
}

#[test]
#[ignore = "needs opm, crane and docker-registry"]
fn check_refuses_the_templates_that_opm_refuses() {
    let sandbox = Sandbox::empty();
    let (_registry, port) = registry(&sandbox, "");
    let images = push_bundles(&sandbox, port);
    let mut mutator = mutator();
    let mut changes = Vec::new();
    let mut kinds = Vec::new();
    while (changes.len() as u64) < setting("OLMSHIP_CHANGES", 100) {
        let mut listed = images[..VERSIONS.len()].to_vec();
        if mutator.chance(10) {
            listed.push(mutator.0.choice(&images).unwrap().clone());
        }
        let (kind, schema, mut template) = if mutator.chance(70) {
            ("basic", "olm.template.basic", basic_template(&listed))
        } else {
            ("semver", "olm.semver", semver_template(&listed))
        };
        let change = change(&mut mutator, &mut template);
        // opm pulls each image, so no template may name one outside the test's registry.
        let is_harmless = |image: &Value| match image {
            Value::String(image) => image.is_empty() || images.contains(image),
            other => !other.is_number() && !other.is_boolean(),
        };
        if !places(&template).iter().all(|place| !place.key.eq_ignore_ascii_case("image") || is_harmless(&place.value))
        {
            continue;
        }
        let package = format!("{}/operators/widget", changes.len());
        let mapping = json!({"template_name": "template.yaml", "type": schema, "catalog_names": ["v4.19"]});
        let (text, _) = mutator.text_of(&[template]);
        sandbox.copy(&sandbox.path("hub/operators/widget"), &package);
        sandbox.write(
            format!("{package}/ci.yaml"),
            json!({"fbc": {"enabled": true, "catalog_mapping": [mapping]}}).to_string(),
        );
        sandbox.write(format!("{package}/catalog-templates/template.yaml"), &text);
        changes.push(format!("{change} in {:?}", format!("{text:.20}")));
        kinds.push(kind);
    }
    compare(&sandbox, &changes, |hub| {
        let template = format!("{hub}/operators/widget/catalog-templates/template.yaml");
        let rendered = opm(&sandbox, &format!("alpha render-template {} {template} --use-http -o yaml", kinds[hub]))?;
        sandbox.write(format!("rendered/{hub}/catalog.yaml"), rendered);
        opm(&sandbox, &format!("validate rendered/{hub}"))
    });
}
