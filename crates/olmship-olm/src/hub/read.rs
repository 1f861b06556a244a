//! Reads a package from a hub's folder or from its git tree. An unreadable file is kept in the package as an error, so
//! that it is never mistaken for a missing file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use olmship_base::diagnostic::{Location, Problem};
use olmship_base::files;
use olmship_base::yaml::Document;
use rayon::prelude::*;

use super::index_ignore::{self, INDEX_IGNORE, IndexIgnore};
use super::package::{CATALOGS, CI_FILE, CatalogListing, Package, TEMPLATES, hub_root, path_in_hub};
use crate::bundle::{Bundle, BundleFile, Parsed};
use crate::catalog::validate::{BYTE_ORDER_MARK, with_help_for_stray_file, with_usual_keys, without_ignored_text};
use crate::profile::HubProfile;
use crate::version::{self, Version};

/// The content of each file by its path in the hub, or why it cannot be read.
pub type HubFiles = BTreeMap<String, Result<Vec<u8>, Problem>>;

/// What a subfolder of a package contains.
enum Subfolder {
    Bundle(Bundle),
    /// A version without `manifests/` and `metadata/` at its top.
    OtherLayout(PathBuf),
    Unrelated,
}

/// The version that a folder is named after.
pub(super) fn folder_version(folder: &Path) -> Option<Version> {
    version::parse_tolerant(&files::folder_name(folder))
}

impl Subfolder {
    fn read(folder: &Path, parsed: &Parsed) -> Self {
        let names = match files::list(folder) {
            Ok(names) => names,
            Err(problem) => return Self::Bundle(Bundle::unreadable(folder.to_owned(), problem)),
        };
        if names.iter().any(|name| is_in_bundle_layout(name)) {
            Self::Bundle(Bundle::read_files(folder, names, parsed))
        } else {
            Self::without_bundle(folder.to_owned(), names.iter())
        }
    }

    fn of_files(folder: PathBuf, files: HubFiles, parsed: &Parsed) -> Self {
        if !files.keys().any(|name| is_in_bundle_layout(name)) {
            return Self::without_bundle(folder, files.keys());
        }
        let parse = |(name, bytes): (String, Result<Vec<u8>, Problem>)| {
            let content = bytes.and_then(|bytes| parsed.document(&folder.join(&name), bytes));
            BundleFile { name, content }
        };
        let files = files.into_par_iter().filter(|(name, _)| Bundle::holds(name)).map(parse).collect();
        Self::Bundle(Bundle::new(folder, files))
    }

    fn without_bundle<'a>(folder: PathBuf, mut names: impl Iterator<Item = &'a String>) -> Self {
        let is_version = folder_version(&folder).is_some();
        if names.any(|name| is_version || name.contains("clusterserviceversion")) {
            Self::OtherLayout(folder)
        } else {
            Self::Unrelated
        }
    }
}

fn is_in_bundle_layout(name: &str) -> bool {
    matches!(name.split('/').next(), Some("manifests" | "metadata"))
}

/// The subfolders of a package that may contain a version. A symbolic link is included only if it is named after a
/// version, because a link such as `latest` points to a version that is already listed.
fn version_folders(package: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut folders = files::list_subfolders(package)?;
    folders.retain(|folder| !folder.ends_with(TEMPLATES) && (!folder.is_symlink() || folder_version(folder).is_some()));
    Ok(folders)
}

/// `ci.yaml`, the templates and the catalogs of a package, each with its name in [`Package::files`].
fn package_file_paths(package: &Path, catalogs: &[PathBuf]) -> Result<Vec<(String, PathBuf)>, Problem> {
    let mut folders = vec![(TEMPLATES.to_owned(), package.join(TEMPLATES))];
    let mut paths = Vec::new();
    for catalog in catalogs {
        let prefix = format!("{CATALOGS}{}/", files::folder_name(catalog));
        if files::is_present(&catalog.join(INDEX_IGNORE))? {
            paths.push((format!("{prefix}../{INDEX_IGNORE}"), catalog.join(INDEX_IGNORE)));
        }
        folders.push((prefix, catalog.join(files::folder_name(package))));
    }
    if files::is_present(&package.join(CI_FILE))? {
        paths.push((CI_FILE.to_owned(), package.join(CI_FILE)));
    }
    for (prefix, folder) in folders {
        if files::is_folder(&folder)? {
            let names = files::list(&folder)?.into_iter().filter(|name| is_package_file(&format!("{prefix}{name}")));
            paths.extend(names.map(|name| (format!("{prefix}{name}"), folder.join(name))));
        }
    }
    Ok(paths)
}

/// Whether a name is that of a template, or of any file in a catalog's folder.
fn is_package_file(name: &str) -> bool {
    name.starts_with(CATALOGS) || (name.starts_with(TEMPLATES) && files::is_data_file(name))
}

/// Parses `ci.yaml`, the templates and the catalogs' files that opm reads. Each file comes with its name in
/// [`Package::files`], its path, and a way to read it.
fn parse_package_files<R>(package: &str, all: Vec<(String, PathBuf, R)>, parsed: &Parsed) -> Vec<BundleFile>
where
    R: FnOnce() -> Result<Vec<u8>, Problem> + Send,
{
    let (ignore_files, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(name, ..)| index_ignore::folder_of(name).is_some());
    let mut ignored = IndexIgnore::default();
    let mut package_files = Vec::new();
    for (name, path, read) in ignore_files {
        match read().and_then(|bytes| files::decode(&path, &bytes)) {
            Ok(text) => ignored.add(index_ignore::folder_of(&path_in_hub(package, &name)).unwrap_or_default(), &text),
            Err(problem) => package_files.push(BundleFile { name, content: Err(problem) }),
        }
    }
    let parse = |(name, path, read): (String, PathBuf, R)| {
        let bytes = read();
        // An empty file such as `.gitkeep` does not make a folder a catalog.
        if !files::is_data_file(&name) && bytes.as_ref().is_ok_and(Vec::is_empty) {
            return None;
        }
        let parse = if name.starts_with(CATALOGS) { parse_catalog_file } else { Parsed::document };
        let content = bytes.and_then(|bytes| parse(parsed, &path, bytes)).map_err(with_help_for_stray_file);
        let content = if name == CI_FILE { content } else { content.and_then(with_usual_keys) };
        Some(BundleFile { name, content })
    };
    let included = others.into_par_iter().filter(|(name, ..)| !ignored.excludes(&path_in_hub(package, name)));
    package_files.par_extend(included.filter_map(parse));
    package_files
}

/// Parses a catalog's file. A byte order mark before JSON stays in the text, because it makes opm read the file as YAML.
fn parse_catalog_file(parsed: &Parsed, path: &Path, bytes: Vec<u8>) -> Result<Document, Problem> {
    if bytes
        .strip_prefix(BYTE_ORDER_MARK.to_string().as_bytes())
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"))
    {
        return Document::parse(path, format!("{BYTE_ORDER_MARK}{}", files::decode(path, &bytes)?));
    }
    let is_utf16 = matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let document = parsed.document(path, bytes)?;
    if is_utf16 && !document.is_single() {
        let problem = Problem::input("opm cannot split a UTF-16 file into its objects");
        return Err(problem.at(document.locate(0..0)).help("save the file as UTF-8"));
    }
    Ok(document)
}

/// Reads `ci.yaml`, a template or a catalog, and rejects a symbolic link. A pull request rewrites these files, so it
/// would publish the content of the link's target.
fn read_package_file(path: &Path) -> Result<Vec<u8>, Problem> {
    if path.is_symlink() {
        let problem = Problem::input(format!("{} is a symbolic link", path.display()));
        return Err(problem.at(Location::file(path)).help("put the file itself here"));
    }
    files::read_bytes(path)
}

impl Package {
    pub fn is_package_folder(folder: &Path) -> Result<bool, Problem> {
        if files::is_present(&folder.join(CI_FILE))? {
            return Ok(true);
        }
        let holds_version = |version: &PathBuf| {
            version::parse(&files::folder_name(version)).is_ok() || Bundle::is_bundle_folder(version)
        };
        Ok(version_folders(folder)?.iter().any(holds_version))
    }

    /// Reads `operators/<package>`. A folder that does not exist is a package with no release yet.
    pub fn read(folder: &Path, profile: &'static HubProfile) -> Result<Self, Problem> {
        if files::is_present(folder)? && !files::is_folder(folder)? {
            return Err(Problem::input(format!("{} is not a folder", folder.display())));
        }
        let parsed = Parsed::default();
        let with_reader = |(name, path): (String, PathBuf)| (name, path.clone(), move || read_package_file(&path));
        let versions = version_folders(folder)?;
        let catalogs = files::list_subfolders(&hub_root(folder).join(CATALOGS))?;
        let paths = package_file_paths(folder, &catalogs)?;
        let (files, subfolders) = rayon::join(
            || parse_package_files(&files::folder_name(folder), paths.into_iter().map(with_reader).collect(), &parsed),
            || versions.par_iter().map(|version| Subfolder::read(version, &parsed)).collect(),
        );
        let mut package = Self::of_subfolders(folder.to_owned(), profile, subfolders, files);
        let names: Vec<_> = catalogs.iter().map(|catalog| files::folder_name(catalog)).collect();
        package.read_catalog_folders(&names, CatalogListing::Partial);
        Ok(package)
    }

    /// Replaces each catalog file on disk that does not parse with the part that opm reads, if opm ignores the rest.
    /// The result is only for checking: a catalog that is written from it would lose the ignored text.
    pub fn without_ignored_text(mut self) -> Result<Self, Problem> {
        let root = hub_root(&self.folder);
        for file in self.files.iter_mut().filter(|file| file.name.starts_with(CATALOGS) && file.content.is_err()) {
            let path = root.join(path_in_hub(&self.name, &file.name));
            // A file that cannot be read or decoded keeps the error that says so.
            let Ok(Ok(text)) = read_package_file(&path).map(String::from_utf8) else { continue };
            if let Some((document, problem)) = without_ignored_text(&path, text) {
                file.content = Ok(with_usual_keys(document)?);
                self.ignored_text.insert(file.name.clone(), problem);
            }
        }
        Ok(self)
    }

    /// Builds a package from the files of a git tree. In messages, paths start with `root`.
    pub fn from_files(root: &Path, name: &str, files: HubFiles, profile: &'static HubProfile) -> Self {
        let parsed = Parsed::default();
        let prefix = format!("operators/{name}/");
        let folder = root.join("operators").join(name);
        let mut versions: BTreeMap<String, HubFiles> = BTreeMap::new();
        let mut package_files = Vec::new();
        let mut subfolders = Vec::new();
        for (path, bytes) in files {
            let relative = match path.strip_prefix(&prefix) {
                Some(relative) => relative.to_owned(),
                None if index_ignore::folder_of(&path).is_some() && path.matches('/').count() == 2 => {
                    path.replace(INDEX_IGNORE, &format!("../{INDEX_IGNORE}"))
                }
                None => path.replacen(&format!("/{name}/"), "/", 1),
            };
            let is_catalog = relative.starts_with(TEMPLATES) || relative.starts_with(CATALOGS);
            let is_linked_templates = bytes.is_err() && TEMPLATES.strip_suffix('/') == Some(&relative);
            if relative == CI_FILE || is_linked_templates || is_package_file(&relative) {
                package_files.push((relative, root.join(path), move || bytes));
            } else if let Some((version, file)) = relative.split_once('/') {
                if !is_catalog && !files::is_hidden(version) {
                    versions.entry(version.to_owned()).or_default().insert(file.to_owned(), bytes);
                }
            } else if let Err(problem) = bytes
                && folder_version(Path::new(&relative)).is_some()
            {
                // A symbolic link or a submodule is where a version's folder should be.
                subfolders.push(Subfolder::Bundle(Bundle::unreadable(folder.join(relative), problem)));
            }
        }
        let package_files = parse_package_files(name, package_files, &parsed);
        subfolders.par_extend(
            versions.into_par_iter().map(|(version, files)| Subfolder::of_files(folder.join(version), files, &parsed)),
        );
        Self::of_subfolders(folder, profile, subfolders, package_files)
    }

    fn of_subfolders(
        folder: PathBuf,
        profile: &'static HubProfile,
        subfolders: Vec<Subfolder>,
        files: Vec<BundleFile>,
    ) -> Self {
        let mut bundles = Vec::new();
        let mut other_layouts = Vec::new();
        for subfolder in subfolders {
            match subfolder {
                Subfolder::Bundle(bundle) => bundles.push(bundle),
                Subfolder::OtherLayout(folder) => other_layouts.push(folder),
                Subfolder::Unrelated => {}
            }
        }
        let mut package = Self::new(folder, profile, bundles, files);
        package.other_layouts = other_layouts;
        package
    }
}
