//! The library is inside the binary, and an editor can open only files. So a file of the library that is needed is
//! copied to the user's cache.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kl_vm::tooling::ide::{LIBRARY_FOLDER, identity, library_texts};

use crate::output_files::replace;

/// Each version of the library has a folder of its own.
static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    let mut hasher = DefaultHasher::new();
    for text in library_texts() {
        text.hash(&mut hasher);
    }
    Some(identity(&cache).join(format!("kl/library-{:016x}", hasher.finish())))
});

/// Returns the path of a read-only copy, or `None` if the file is not one of the library.
pub(super) fn copy(original: &Path, text: &str) -> Option<io::Result<PathBuf>> {
    let name = original.strip_prefix(LIBRARY_FOLDER).ok()?;
    let folder = FOLDER.as_ref().ok_or_else(|| io::Error::other("there is no home folder"));
    Some(folder.and_then(|folder| write_once(folder.join(name), text)))
}

/// Returns the compiler's path for a copy.
pub(super) fn original(copy: &Path) -> Option<PathBuf> {
    Some(Path::new(LIBRARY_FOLDER).join(identity(copy).strip_prefix(FOLDER.as_ref()?).ok()?))
}

fn write_once(path: PathBuf, text: &str) -> io::Result<PathBuf> {
    if fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
        return Ok(path);
    }
    fs::create_dir_all(path.parent().expect("the path is in the library's folder"))?;
    replace(&path, text.as_bytes(), 0o444, |_| Ok(()))?;
    Ok(path)
}
