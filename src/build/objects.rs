//! The second level of the cache: from source units to machine code.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::try_join_all;
use tempfile::TempDir;

use super::cache::Product;
use super::cc::{Cc, SHARED_PREFIX};
use super::key::Key;
use super::trace::{Phase, Trace};
use super::{Builder, failed};
use crate::compile::Generated;
use crate::error::Result;
use crate::run::{Artifact, Kind, rts};

/// Assembly that gives an executable the file `image`, followed by a zero byte.
const EMBED_IMAGE: &str = "\
.section .rodata
.balign 16
.globl kenaz_device_image, kenaz_device_image_end
kenaz_device_image:
.incbin \"image\"
kenaz_device_image_end:
.byte 0
.section .note.GNU-stack, \"\", %progbits
";

/// A program's machine code. Its files last as long as this does.
pub struct Built {
    host: Arc<Product>,
    pub device: Option<Arc<Product>>,
}

impl Built {
    pub fn artifact(&self, kind: Kind) -> Artifact {
        let key = Key::artifact(self.host.key, self.device.as_ref().map(|image| image.key)).to_string();
        let device_image = self.device.as_ref().map(|image| image.path.to_path_buf());
        Artifact { kind, key, object: self.host.path.to_path_buf(), device_image, cache_file: None }
    }
}

impl Builder {
    /// Builds a program for runners. `architecture` is the device's, if there is one.
    pub async fn loadable(&self, generated: &Generated, architecture: Option<u32>, trace: &Trace) -> Result<Built> {
        let (flags, host) = (self.cc().await?.shared_flags(), [SHARED_PREFIX, &generated.host].concat());
        self.units(&flags, &host, generated, architecture, trace).await
    }

    /// Builds an executable that needs no Kenaz. `main` is [`rts::SERVER`] or [`rts::EXECUTABLE`].
    pub async fn executable(
        &self,
        generated: &Generated,
        main: &[&str],
        architecture: Option<u32>,
        trace: &Trace,
    ) -> Result<Vec<u8>> {
        let cc = self.cc().await?;
        let (flags, units) = ([cc.program_flags(), vec!["-c"]].concat(), [rts::LIBRARY, rts::STARTUP, main].concat());
        let program = self.units(&flags, &generated.host, generated, architecture, trace);
        let (program, runtime) = tokio::try_join!(program, self.runtime_objects(cc, &units))?;

        let folder = self.workshop.folder()?;
        let (image, executable) = (folder.path().join("image"), folder.path().join("executable"));
        fs::write(image, self.embedded_image(generated, architecture, trace).await?)
            .map_err(failed("write the device image"))?;
        let mut arguments = link_arguments([&program.host].into_iter().chain(&runtime));
        arguments.extend(["-xassembler", "-"].map(PathBuf::from));
        cc.make(&self.workshop, folder.path(), &arguments, EMBED_IMAGE, &executable).await?;
        fs::read(executable).map_err(failed("read the executable"))
    }

    /// The shared library that runners load.
    pub async fn runtime(&self) -> Result<Arc<Product>> {
        let cc = self.cc().await?;
        let units = rts::LIBRARY.iter().flat_map(|unit| rts::unit_flags(unit)).collect::<Vec<_>>();
        let key = runtime_key(cc, &[&["-shared"], &units[..], rts::LINK_FLAGS].concat());
        self.product(key, |output| async move {
            let objects = self.runtime_objects(cc, rts::LIBRARY).await?;
            let arguments = [link_arguments(&objects), vec!["-shared".into()]].concat();
            cc.make(&self.workshop, self.workshop.scratch(), &arguments, "", &output).await
        })
        .await
    }

    /// Builds the host unit and the device unit at the same time.
    async fn units(
        &self,
        flags: &[&str],
        host: &str,
        generated: &Generated,
        architecture: Option<u32>,
        trace: &Trace,
    ) -> Result<Built> {
        let cc = self.cc().await?;
        let host = self.product(Key::object(cc.key, flags, &[host]), |output| async move {
            trace.time(Phase::Cc, cc.make(&self.workshop, self.workshop.scratch(), flags, host, &output)).await
        });
        let device = self.device_image(generated, architecture, trace);
        let (device, host) = tokio::try_join!(device, host)?;
        Ok(Built { host, device })
    }

    async fn runtime_objects(&self, cc: &Cc, units: &[&str]) -> Result<Vec<Arc<Product>>> {
        let sources = &tokio::sync::OnceCell::new();
        let objects = units.iter().map(|unit| {
            let arguments = rts::unit_flags(unit);
            self.product(runtime_key(cc, &arguments), move |output| async move {
                let folder = sources.get_or_try_init(|| async { self.runtime_sources() }).await?;
                cc.make(&self.workshop, folder.path(), &arguments, "", &output).await
            })
        });
        try_join_all(objects.collect::<Vec<_>>()).await
    }

    fn runtime_sources(&self) -> Result<TempDir> {
        let folder = self.workshop.folder()?;
        for file in rts::FILES {
            let path = folder.path().join(file.name);
            let written = fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, file.text));
            written.map_err(failed("write the runtime's source"))?;
        }
        Ok(folder)
    }

    /// Finds a product in memory or on disk, or else has `make` write it to the path that it is given.
    pub(super) async fn product<F>(&self, key: Key, make: impl FnOnce(PathBuf) -> F) -> Result<Arc<Product>>
    where
        F: Future<Output = Result<()>>,
    {
        let product = async {
            // Names never repeat, since a loader takes a path that it has seen for the same library.
            let file = tempfile::Builder::new().prefix(&key.to_string()).tempfile_in(self.workshop.scratch());
            let path = file.map_err(failed("create a working file"))?.into_temp_path();
            match self.workshop.disk.get(key) {
                Some(bytes) => fs::write(&path, bytes).map_err(failed("write a working file"))?,
                None => {
                    make(path.to_path_buf()).await?;
                    self.workshop.disk.put(key, &fs::read(&path).map_err(failed("read what was built"))?);
                }
            }
            Ok(Product { key, path })
        };
        self.products.get(key, product).await
    }
}

/// Any of the runtime's files may be included by any unit, so each key covers them all.
fn runtime_key(cc: &Cc, arguments: &[&str]) -> Key {
    let sources: Vec<&str> = rts::FILES.iter().flat_map(|file| [file.name, file.text]).collect();
    Key::object(cc.key, arguments, &sources)
}

fn link_arguments<'a>(objects: impl IntoIterator<Item = &'a Arc<Product>>) -> Vec<PathBuf> {
    let objects = objects.into_iter().map(|object| &*object.path);
    objects.chain(rts::LINK_FLAGS.iter().map(Path::new)).map(Path::to_owned).collect()
}
