//! The cache on disk, and the layer in memory in front of it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::key::Key;

/// Entries are files named by their key. Each starts with a seal over the key and the rest of the file.
#[derive(Clone, Debug)]
pub struct Disk {
    folder: PathBuf,
}

impl Disk {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.join("entries") }
    }

    /// An entry that is absent, unreadable or damaged is a miss.
    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let bytes = fs::read(self.folder.join(key.to_string())).ok()?;
        let (seal, payload) = bytes.split_first_chunk()?;
        (*seal == key.seal(payload)).then(|| payload.to_vec())
    }

    /// A full or read-only disk costs only the entry, and one warning in all.
    pub fn put(&self, key: Key, payload: &[u8]) {
        if let Err(error) = self.publish(key, payload) {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| tracing::warn!("cannot write to the cache in {}: {error}", self.folder.display()));
        }
    }

    pub fn get_json<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        serde_json::from_slice(&self.get(key)?).ok()
    }

    pub fn put_json(&self, key: Key, value: &impl Serialize) {
        self.put(key, &serde_json::to_vec(value).expect("plain data serialises"));
    }

    /// Other processes see the whole entry or none. There is no sync, since the seal catches a torn write.
    fn publish(&self, key: Key, payload: &[u8]) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&key.seal(payload), payload].concat())?;
        file.persist(self.folder.join(key.to_string()))?;
        Ok(())
    }
}

/// Creates a folder and any missing parents, for their owner only.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Recent results. Callers that want one key at the same time share one computation, and errors are not kept.
pub struct Memory<T>(moka::future::Cache<Key, Arc<T>>);

impl<T: Send + Sync + 'static> Memory<T> {
    /// Keeps up to `capacity` in all, as `weigh` counts it.
    pub fn new(capacity: u64, weigh: fn(&T) -> usize) -> Self {
        // By frequency, a full cache would turn away the program that is being edited.
        let cache = moka::future::Cache::builder().eviction_policy(moka::policy::EvictionPolicy::lru());
        let weigher = move |_: &Key, value: &Arc<T>| weigh(value).try_into().unwrap_or(u32::MAX);
        Self(cache.max_capacity(capacity).weigher(weigher).build())
    }

    /// If the caller that computes goes away, one that waits takes over.
    pub async fn get<E>(&self, key: Key, compute: impl Future<Output = Result<T, E>>) -> Result<Arc<T>, E>
    where
        E: Clone + Send + Sync + 'static,
    {
        self.0.try_get_with(key, Box::pin(async { compute.await.map(Arc::new) })).await.map_err(Arc::unwrap_or_clone)
    }
}

/// A private folder for one process's working files, which goes when this is dropped.
pub struct Scratch {
    folder: TempDir,
    /// Cleaners of temporary files leave a locked folder alone.
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("kenaz-").permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A verified copy of an entry in the scratch folder. Runners and linkers read these, so that nothing that happens to
/// the cache afterwards can reach them.
#[derive(Debug)]
pub struct Product {
    pub key: Key,
    pub path: TempPath,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_entry_under_its_own_key_is_a_hit() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path());
        let [key, other] =
            ["a", "b"].map(|cpu| Key::compiler(serde_json::from_value(vec![0; 32].into()).unwrap(), cpu));
        disk.put(key, b"payload");
        assert_eq!(disk.get(key).unwrap(), b"payload");

        let path = disk.folder.join(key.to_string());
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
        assert_eq!(disk.folder.metadata().unwrap().permissions().mode() & 0o077, 0);
        fs::copy(&path, disk.folder.join(other.to_string())).unwrap();
        assert_eq!(disk.get(other), None);

        let intact = fs::read(&path).unwrap();
        for place in 0..intact.len() {
            fs::write(&path, &intact[..place]).unwrap();
            assert_eq!(disk.get(key), None);
            let mut flipped = intact.clone();
            flipped[place] ^= 1;
            fs::write(&path, flipped).unwrap();
            assert_eq!(disk.get(key), None);
        }
    }
}
