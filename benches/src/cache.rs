//! The folder outside the clone that holds traces, downloads and build output.
//!
//! It is `$CORRFLOW_CACHE`, else `$XDG_CACHE_HOME/corrflow`, else `~/.cache/corrflow`. Anything in
//! it may be deleted between runs.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// The cache folder, which exists.
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// Opens the cache that the environment names.
    pub fn from_env() -> Result<Self> {
        let var = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let root = var("CORRFLOW_CACHE")
            .or_else(|| Some(var("XDG_CACHE_HOME")?.join("corrflow")))
            .or_else(|| Some(env::home_dir()?.join(".cache/corrflow")))
            .context("there is no home folder for the cache; set CORRFLOW_CACHE")?;
        fs::create_dir_all(&root).with_context(|| format!("cannot create the cache folder {}", root.display()))?;
        Ok(Self { root: path::absolute(root)? })
    }

    /// The place of an entry that its user keeps up to date.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The folder `name`, made by `fill` if it is missing. An interrupted `fill` leaves no entry.
    pub fn entry(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let entry = self.path(name);
        if !entry.exists() {
            let draft = self.scratch()?;
            fill(draft.path())?;
            fs::rename(draft.path(), &entry).with_context(|| format!("cannot create {}", entry.display()))?;
        }
        Ok(entry)
    }

    /// An empty folder that is removed when dropped. Both engines write their output to one.
    pub fn scratch(&self) -> Result<TempDir> {
        TempDir::with_prefix_in("scratch-", &self.root)
            .with_context(|| format!("cannot create a folder in {}", self.root.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_filled_until_that_succeeds() {
        let root = TempDir::new().unwrap();
        let cache = Cache { root: root.path().to_owned() };

        assert!(cache.entry("a", |_| anyhow::bail!("disk full")).is_err());
        assert_eq!(fs::read_dir(&root).unwrap().count(), 0);

        cache.entry("a", |dir| Ok(fs::write(dir.join("file"), "text")?)).unwrap();
        let entry = cache.entry("a", |_| panic!("filled twice")).unwrap();
        assert_eq!(fs::read_to_string(entry.join("file")).unwrap(), "text");
    }
}
