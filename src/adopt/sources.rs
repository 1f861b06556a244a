//! Telling what each `--from` is, and reading it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;

use super::Draft;
use crate::bundle::{
    ANNOTATIONS_FILE, Bundle, BundleFile, CRD_KIND, CSV_KIND, Crd, Csv, Deployment, Object, Parsed, key,
};
use crate::diagnostic::Problem;
use crate::hub::Package;
use crate::render::{Generator, Kustomization};
use crate::yaml::{self, Document, Node};
use crate::{files, render};

/// Where manifests from outside the project are copied to.
const COPIES: &str = "manifests";

#[derive(Default)]
pub(super) struct Found {
    pub bundle: Option<Bundle>,
    /// What the `manifests:` of the config give.
    pub manifests: Vec<Document>,
    /// The YAML files that they are made from, by their paths in the project.
    pub own_files: Vec<(String, Document)>,
    /// Files beside a source outside the project, which may hold a CSV or samples.
    nearby: Vec<Document>,
    pub chart: Option<Document>,
}

/// The project's folder and its surroundings, as real paths.
struct Home {
    root: PathBuf,
    boundary: PathBuf,
}

impl Home {
    fn new(root: &Path) -> Result<Self> {
        let root = files::real_path(&Path::new(".").join(root))?;
        let existing = root.ancestors().find(|folder| folder.exists()).unwrap_or(&root);
        let boundary =
            files::boundary(existing).filter(|boundary| boundary.join(".git").exists()).unwrap_or_else(|| root.clone());
        Ok(Self { root, boundary })
    }

    /// How the config names a path, unless it lies outside the project.
    fn name(&self, path: &Path) -> Option<String> {
        Some(files::relative(&path.canonicalize().ok().filter(|real| real.starts_with(&self.boundary))?, &self.root))
    }
}

impl Found {
    pub fn gather(sources: &[PathBuf], root: &Path, draft: &mut Draft) -> Result<Self> {
        let (mut found, home) = (Self::default(), Home::new(root)?);
        for source in sources {
            match Self::read_bundle(source)? {
                Some(_) if found.bundle.is_some() => {
                    bail!(Problem::input(format!("{} is a second bundle, and a project has one", source.display())))
                }
                Some(bundle) => found.bundle = Some(bundle),
                None => found.read_manifests(source, &home, draft)?,
            }
        }
        found.bundle.iter().try_for_each(|bundle| draft.copy_bundle(bundle))?;
        found.name_samples(draft);
        Ok(found)
    }

    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> + Clone {
        self.manifests.iter().flat_map(Document::objects).map(Object)
    }

    pub fn crds(&self) -> impl Iterator<Item = Crd<'_>> + Clone {
        self.objects()
            .filter(|object| object.kind() == CRD_KIND)
            .map(|crd| Crd(crd.0))
            .chain(self.bundle.iter().flat_map(Bundle::crds))
    }

    /// The bundle's CSV, or else one among or beside the manifests, such as kubebuilder's base.
    pub fn csv(&self) -> Option<Csv<'_>> {
        let files = self.own_files.iter().map(|(_, document)| document).chain(&self.nearby).chain(&self.manifests);
        let loose = || {
            files
                .flat_map(Document::objects)
                .find(|object| Object(*object).kind() == CSV_KIND && object.get("spec").exists())
                .map(Csv)
        };
        self.bundle.as_ref().and_then(Bundle::csv).or_else(loose)
    }

    /// Each Deployment with its name.
    pub fn deployments(&self) -> impl Iterator<Item = (&str, Deployment<'_>)> + Clone {
        let plain = self
            .objects()
            .filter(|object| object.kind() == "Deployment")
            .map(|object| (object.name(), Deployment(object.0)));
        plain.chain(
            self.csv()
                .into_iter()
                .flat_map(Csv::deployments)
                .map(|deployment| (deployment.0.get("name").text(), deployment)),
        )
    }

    /// A bundle, or the newest of a package in either layout.
    fn read_bundle(source: &Path) -> Result<Option<Bundle>> {
        if !source.is_dir() || Kustomization::is_in(source) || source.join("Chart.yaml").exists() {
            return Ok(None);
        }
        let is_bundle =
            |folder: &Path| Bundle::is_bundle_folder(folder) && !Kustomization::is_in(&folder.join("manifests"));
        let bundle = if is_bundle(source) {
            Some(Bundle::read(source, &Parsed::default())?)
                .filter(|bundle| bundle.csv().is_some() || bundle.annotations().is_some())
        } else if files::subfolders(source).iter().any(|folder| is_bundle(folder) && folder.join("metadata").is_dir()) {
            Package::read(source, &crate::profile::NO_RULES)?.bundles.pop()
        } else {
            package_manifest(source)?
        };
        bundle.iter().try_for_each(|bundle| bundle.require_csv().map(drop))?;
        Ok(bundle)
    }

    fn read_manifests(&mut self, source: &Path, home: &Home, draft: &mut Draft) -> Result<()> {
        if source == Path::new("-") {
            let document = render::objects_only(Document::parse("stdin", files::read_stdin()?)?)?;
            return self.save("stdin", vec![document], draft);
        }
        if !source.exists() {
            bail!(Problem::input(format!("{} does not exist", source.display())));
        }
        if source.join("Chart.yaml").is_file() {
            return self.read_chart(source, home, draft);
        }
        // kubebuilder's tree is built from one of its folders.
        let kustomization = [source.to_owned(), source.join("manifests"), source.join("default")]
            .into_iter()
            .find(|folder| Kustomization::is_in(folder));
        let (kind, path) = kustomization.clone().map_or(("path", source.to_owned()), |folder| ("kustomize", folder));
        let documents = match kustomization {
            Some(folder) => vec![Generator::Kustomize(folder).run(&[])?],
            None => render::read_objects(&path, files::read_text)?,
        };
        let beside = yaml_files(source)?;
        let Some(name) = home.name(&path) else {
            self.nearby.extend(beside.into_iter().filter(|_| kind == "kustomize"));
            draft.notes.push(format!(
                "{} lies outside the project, so its objects are copied into {COPIES}/",
                source.display()
            ));
            return self.save(&files::folder_name(source), documents, draft);
        };
        self.own_files.extend(beside.into_iter().filter_map(|document| Some((home.name(document.path())?, document))));
        self.add(json!({kind: name}), documents, draft)
    }

    fn read_chart(&mut self, source: &Path, home: &Home, draft: &mut Draft) -> Result<()> {
        let chart = self.chart.insert(Document::read(&source.join("Chart.yaml"))?);
        let release = crate::names::slug(chart.root().get("name").text());
        let documents =
            vec![Generator::Helm { chart: source.to_owned(), values: Vec::new(), set: Default::default(), release: release.clone() }.run(&[])?];
        let name = home.name(source).unwrap_or_else(|| format!("{COPIES}/{release}"));
        if home.name(source).is_none() {
            draft.notes.push(format!("{} lies outside the project, so it is copied to {name}/", source.display()));
            draft.files.extend(
                files::read_folder(source)?
                    .into_iter()
                    .filter(|(file, _)| files::stays_inside(file))
                    .map(|(file, bytes)| (format!("{name}/{file}"), bytes)),
            );
        }
        self.own_files.extend(
            ["Chart.yaml", "values.yaml"]
                .into_iter()
                .filter_map(|file| Some((format!("{name}/{file}"), Document::read(&source.join(file)).ok()?))),
        );
        self.add(json!({"helm": {"chart": name, "releaseName": release}}), documents, draft)
    }

    /// Copies manifests into the project.
    fn save(&mut self, label: &str, documents: Vec<Document>, draft: &mut Draft) -> Result<()> {
        for document in &documents {
            let name =
                if document.path().is_file() { files::folder_name(document.path()) } else { format!("{label}.yaml") };
            let name = draft.add_file(COPIES, &name, document.text());
            self.own_files.push((name.clone(), document.clone()));
            draft.list("manifests").push(json!({"path": name}));
        }
        self.keep(documents)
    }

    fn add(&mut self, entry: serde_json::Value, documents: Vec<Document>, draft: &mut Draft) -> Result<()> {
        draft.list("manifests").push(entry);
        self.keep(documents)
    }

    fn keep(&mut self, documents: Vec<Document>) -> Result<()> {
        if documents.iter().all(|document| document.objects().is_empty()) {
            bail!(
                Problem::input("a source holds no Kubernetes objects")
                    .help("--from takes a bundle, a package, manifests, a kustomize folder or a Helm chart")
            );
        }
        self.manifests.extend(documents);
        Ok(())
    }

    /// A file that holds nothing but the operator's own resources is a sample.
    fn name_samples(&self, draft: &mut Draft) {
        let is_own = |object: &Node| self.crds().any(|crd| crd.defines(Object(*object).gvk()));
        let is_sample = |document: &Document| !document.objects().is_empty() && document.objects().iter().all(is_own);
        let own = self.own_files.iter().filter(|(_, document)| is_sample(document)).map(|(name, _)| name.clone());
        let copied = self
            .nearby
            .iter()
            .filter(|document| is_sample(document))
            .map(|document| draft.add_file("samples", &files::folder_name(document.path()), document.text()));
        for name in own.chain(copied).collect::<indexmap::IndexSet<_>>() {
            draft.list("manifests").retain(|entry| entry["path"] != name);
            draft.list("samples").push(name.into());
        }
    }
}

/// The YAML files at or below `path` that can be read; a kustomize tree holds other things too.
fn yaml_files(path: &Path) -> Result<Vec<Document>> {
    let names = if path.is_dir() {
        files::list(path)?
            .into_iter()
            .filter(|name| files::is_data_file(name) && !files::is_hidden(name))
            .map(|name| path.join(name))
            .collect()
    } else {
        vec![path.to_owned()]
    };
    Ok(names.iter().filter_map(|path| Document::read(path).ok()).collect())
}

/// The layout before bundles: a `*.package.yaml`, and each version's files flat in a folder. Gives the newest version.
fn package_manifest(source: &Path) -> Result<Option<Bundle>> {
    let is_package = |document: &Document| document.root().get("packageName").exists();
    let beside = |folder: &Path| {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| files::is_data_file(&path.to_string_lossy()))
            .filter_map(|path| Document::read(&path).ok())
            .find(is_package)
    };
    // `source` is the package, the folder around it, or one of its versions.
    let inner = || files::subfolders(source).iter().find_map(|folder| beside(folder));
    let Some(package) = beside(source).or_else(inner).or_else(|| beside(&source.join(".."))) else { return Ok(None) };
    let documents: Vec<_> = yaml_files(source)?.into_iter().filter(|document| !is_package(document)).collect();
    let csvs = documents.iter().filter(|document| Object(document.root()).kind() == CSV_KIND);
    let Some(csv) = csvs.max_by_key(|document| Csv(document.root()).version()) else { return Ok(None) };
    let folder = csv.path().parent().unwrap_or(source);
    let channels = package.root().get("channels").items();
    let leading: Vec<_> = channels
        .filter(|channel| channel.get("currentCSV").text() == Csv(csv.root()).name())
        .map(|channel| channel.get("name").as_typed())
        .collect();
    let default =
        package.root().get("defaultChannel").or(package.root().get("channels").item(0).get("name")).as_typed();
    let annotations = json!({key::PACKAGE: package.root().get("packageName").as_typed(), key::CHANNELS: if leading.is_empty() { default.to_owned() } else { leading.join(",") }, key::DEFAULT_CHANNEL: default});
    let metadata = BundleFile {
        name: ANNOTATIONS_FILE.to_owned(),
        content: Document::parse(package.path(), yaml::emit(&json!({"annotations": annotations}))),
    };
    let is_older_csv =
        |document: &Document| Object(document.root()).kind() == CSV_KIND && document.path() != csv.path();
    let names = files::list(folder)?.into_iter().filter(|name| files::is_data_file(name) && !name.contains('/'));
    let manifests = names
        .map(|name| BundleFile { content: Document::read(&folder.join(&name)), name: format!("manifests/{name}") });
    let manifests = manifests
        .filter(|file| !file.content.as_ref().is_ok_and(|document| is_package(document) || is_older_csv(document)));
    Ok(Some(Bundle::new(folder.to_owned(), manifests.chain([metadata]).collect())))
}
