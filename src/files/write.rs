use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{FileSet, list, read_bytes, stays_inside};
use crate::diagnostic::Problem;

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The files of a folder; none when it does not exist.
pub fn read_folder(folder: &Path) -> Result<FileSet> {
    let names = if folder.is_dir() { list(folder)? } else { Vec::new() };
    names.into_iter().map(|name| Ok((name.clone(), read_bytes(&folder.join(name))?))).collect()
}

/// Makes `folder` hold exactly what `fill` writes. Until that has succeeded, the old folder is untouched.
pub fn replace_folder(folder: &Path, files: &FileSet, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if let Some(link) = [folder, parent_of(folder)].into_iter().find(|path| path.is_symlink()) {
        bail!(Problem::input(format!(
            "{} is a symbolic link, and olmship writes only into its own folders",
            link.display()
        )));
    }
    if let Some(name) = files.keys().find(|name| !stays_inside(name)) {
        bail!(Problem::input(format!("`{name}` cannot be the name of a file in {}", folder.display())));
    }
    let write = || {
        fs::create_dir_all(parent_of(folder))?;
        // Two runs at once take turns, where the system can lock a folder.
        let _turn = fs::File::open(parent_of(folder)).inspect(|parent| _ = parent.lock());
        let staging = tempfile::Builder::new().prefix(".olmship-").tempdir_in(parent_of(folder))?;
        let (new, old) = (staging.path().join("new"), staging.path().join("old"));
        fs::create_dir(&new)?;
        for (name, bytes) in files {
            let path = new.join(name);
            fs::create_dir_all(parent_of(&path))?;
            fs::write(path, bytes)?;
        }
        fill(&new)?;
        if folder.exists() {
            fs::rename(folder, &old)?;
        }
        fs::rename(&new, folder).inspect_err(|_| _ = fs::rename(&old, folder))?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", folder.display()))
}

/// Writes every file or none: all are staged beside their targets before any is moved into place.
pub fn write_together(files: &[(PathBuf, Vec<u8>)]) -> Result<()> {
    let stage = |(path, bytes): &(PathBuf, Vec<u8>)| {
        // Replacing a link would cut it.
        let path = path.canonicalize().unwrap_or_else(|_| path.clone());
        fs::create_dir_all(parent_of(&path))?;
        let mut staged = tempfile::Builder::new()
            .prefix(".olmship-")
            .make_in(parent_of(&path), |path| fs::File::create_new(path))?;
        staged.write_all(bytes)?;
        if let Ok(existing) = fs::metadata(&path) {
            staged.as_file().set_permissions(existing.permissions())?;
        }
        anyhow::Ok((staged.into_temp_path(), path))
    };
    let staged: Vec<_> = files
        .iter()
        .map(|file| stage(file).with_context(|| format!("cannot write {}", file.0.display())))
        .collect::<Result<_>>()?;
    for (file, path) in staged {
        file.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
