//! Finds the Helm chart that installs the operator, and offers it as `publish.chart`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use olmship_base::files;
use olmship_base::yaml::emit_flow;
use olmship_olm::bundle::words;
use olmship_olm::reference::Reference;
use olmship_project::work_tree;

use super::{Draft, Found, Identity, Repository, Request};

/// The folders whose charts are other projects' copies, test data, or manifests that the operator applies itself.
const OTHER_FOLDERS: [&str; 12] = [
    "bindata",
    "e2e",
    "example",
    "examples",
    "hack",
    "node_modules",
    "test",
    "testdata",
    "tests",
    "third-party",
    "third_party",
    "vendor",
];

/// Mentions the setting in the report and as a comment in the config. It is not set, because a chart that has drifted
/// would stop the first release, and one that has not would be published.
pub(super) fn offer(request: &Request, found: &Found, identity: &Identity, draft: &mut Draft) -> Result<()> {
    if request.sets(&["publish", "chart"]) || request.overrides.iter().any(|set| set.value["chart"].is_object()) {
        return Ok(());
    }
    let repository = Repository::around(request.root())?;
    let mut charts = Vec::new();
    for folder in candidates(&repository.top)? {
        let fit = Fit::of(&folder, found, identity)?;
        if fit.has_deployment && (fit.names_image || fit.has_crd) {
            charts.push((fit, files::relative(&folder, &repository.project)));
        }
    }
    let Some(best) = charts.iter().map(|(fit, _)| *fit).max() else { return Ok(()) };
    let paths = charts.iter().filter(|(fit, _)| *fit == best).map(|(_, path)| if path.is_empty() { "." } else { path });
    for path in paths {
        let value = emit_flow(&serde_json::json!({"path": path}));
        draft.notes.push(format!(
            "the Helm chart in {path} installs this operator. To compare it with the bundle in each release, set \
             `publish.chart: {value}`; `olmship diff` with the chart's and the bundle's folder shows how they differ now"
        ));
        draft.offered_chart.get_or_insert(value);
    }
    Ok(())
}

/// Returns the repository's charts, without subcharts, copies of other projects' charts, and the charts that a
/// Helm-based operator installs as its operands.
fn candidates(top: &Path) -> Result<Vec<PathBuf>> {
    let names: Vec<PathBuf> = work_tree::visible_files(top)?.into_iter().map(PathBuf::from).collect();
    let folders_of =
        |file: &'static str| names.iter().filter(move |name| name.ends_with(file)).filter_map(|name| name.parent());
    let charts: Vec<&Path> = folders_of("Chart.yaml").collect();
    let mut operands = Vec::new();
    for folder in folders_of("watches.yaml") {
        let text = files::read_text_if_present(&top.join(folder).join("watches.yaml"))?.unwrap_or_default();
        // A path in this file may be absolute in the operator's image, so only its last two parts are compared.
        let paths = words(&text).map(|(_, word)| Path::new(word)).filter(|path| path.components().count() > 1);
        operands.extend(paths.map(|path| path.iter().skip(path.iter().count() - 2).collect::<PathBuf>()));
    }
    let mut own = Vec::new();
    for chart in &charts {
        let is_subchart = charts.iter().any(|parent| chart.starts_with(parent.join("charts")));
        let is_other = chart.iter().any(|part| OTHER_FOLDERS.iter().any(|name| part == *name));
        let is_operand = operands.iter().any(|operand| chart.ends_with(operand));
        if !is_subchart && !is_other && !is_operand && files::is_present(&top.join(chart).join("Chart.yaml"))? {
            own.push(files::normalized(&top.join(chart)));
        }
    }
    Ok(own)
}

/// The signs that a chart installs the operator, from the strongest to the weakest. They are read from the chart's
/// text, so that `init` needs no Helm for a project that is not rendered from a chart.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    has_deployment: bool,
    names_image: bool,
    has_crd: bool,
}

impl Fit {
    fn of(chart: &Path, found: &Found, identity: &Identity) -> Result<Self> {
        let operator = identity.image.as_ref().map(Reference::short_name);
        let is_operator_image =
            |(_, word): (usize, &str)| word.parse().is_ok_and(|image: Reference| Some(image.short_name()) == operator);
        let crds: Vec<String> = found.crds().map(|crd| format!("name: {}", crd.name())).collect();
        let mut fit = Self::default();
        let mut texts = Vec::from_iter(files::read_text_if_present(&chart.join("values.yaml"))?);
        for folder in ["templates", "crds"].map(|name| chart.join(name)) {
            let names = if files::is_folder(&folder)? { files::list(&folder)? } else { Vec::new() };
            for file in names.iter().filter(|name| files::is_data_file(name)).map(|name| folder.join(name)) {
                if files::is_present(&file)? && !files::is_folder(&file)? {
                    texts.push(String::from_utf8_lossy(&files::read_bytes(&file)?).into_owned());
                }
            }
        }
        for line in texts.iter().flat_map(|text| text.lines()).map(str::trim) {
            let Some((key, value)) = line.split_once(": ") else { continue };
            let key = key.to_lowercase();
            fit.has_deployment |= key == "kind" && value.trim_matches(['"', '\'']) == "Deployment";
            fit.has_crd |= crds.iter().any(|crd| crd == line);
            let is_image_key = key.contains("image") || key.contains("repo") || (key == "name" && value.contains('/'));
            fit.names_image |= is_image_key && words(value).any(is_operator_image);
        }
        Ok(fit)
    }
}
