//! Which folders and files a kustomization names.

use std::path::{Path, PathBuf};

use crate::files;
use crate::yaml::Document;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The lists whose entries may be other kustomizations.
const FOLDER_LISTS: [&str; 6] = ["resources", "bases", "components", "generators", "transformers", "validators"];

pub struct Kustomization {
    pub folder: PathBuf,
    pub document: Document,
}

impl Kustomization {
    pub fn is_in(folder: &Path) -> bool {
        FILE_NAMES.iter().any(|name| folder.join(name).is_file())
    }

    /// None also when it is broken: kustomize says why.
    pub fn read(folder: &Path) -> Option<Self> {
        let document = FILE_NAMES.iter().find_map(|name| Document::read(&folder.join(name)).ok())?;
        Some(Self { folder: folder.to_owned(), document })
    }

    /// The one in `folder`, and all local ones that it builds on.
    pub fn reached_from(folder: &Path) -> Vec<Self> {
        let (mut found, mut pending) = (Vec::<Self>::new(), vec![files::normalized(folder)]);
        let mut seen = std::collections::HashSet::new();
        while let Some(folder) = pending.pop() {
            if seen.insert(dunce::canonicalize(&folder).ok())
                && let Some(kustomization) = Self::read(&folder)
            {
                let root = kustomization.document.root();
                let named = FOLDER_LISTS.into_iter().flat_map(|list| root.get(list).texts());
                pending.extend(named.map(|name| files::normalized(&folder.join(name))).filter(|path| path.is_dir()));
                found.push(kustomization);
            }
        }
        found
    }

    /// The files that it lists as resources.
    pub fn resources(&self) -> Vec<PathBuf> {
        let named =
            self.document.root().get("resources").texts().map(|name| files::normalized(&self.folder.join(name)));
        named.filter(|path| path.is_file()).collect()
    }

    /// Its own file, and each that it names as a resource, a patch or a generator's input.
    pub fn files(&self) -> Vec<PathBuf> {
        let texts = self.document.root().descendants().map(|node| node.text()).filter(|text| !text.contains('\n'));
        // A generator's file may be given as `key=path`.
        let named = texts.map(|text| self.folder.join(text.rsplit('=').next().unwrap_or(text)));
        named.filter(|path| path.is_file()).chain([self.document.path().to_owned()]).collect()
    }
}
