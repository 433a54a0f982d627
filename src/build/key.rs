//! Cache keys. Every ingredient of every key is named in this file.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Entries;
use crate::compile::Options;
use crate::front::Source;

/// Changes when the layout or meaning of stored entries does.
const FORMAT: &str = "kenaz cache 1";

/// SHA-256 over length-prefixed fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key([u8; 32]);

/// Tells one build of a program or library from another without running it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileIdentity {
    pub path: PathBuf,
    pub bytes: u64,
    pub modified: (i64, i64),
}

impl FileIdentity {
    pub fn of(path: &Path) -> std::io::Result<Self> {
        let metadata = path.metadata()?;
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Ok(Self { path: path.canonicalize()?, bytes: metadata.len(), modified })
    }
}

impl Key {
    /// What is remembered of a C compiler on one kind of CPU.
    pub fn probe(compiler: &FileIdentity, words: &[String], cpu: &str) -> Self {
        Fields::new("probe").file(compiler).list(words).bytes(cpu).key()
    }

    /// A C compiler. Its predefined macros hold its version and the CPU features that it resolved.
    pub fn compiler(probe: Key, macros: &str) -> Self {
        Fields::new("compiler").bytes(probe.0).bytes(macros).key()
    }

    /// What a C compiler makes of some sources.
    pub fn object(compiler: Key, flags: &[&str], sources: &[&str]) -> Self {
        Fields::new("object").bytes(compiler.0).list(flags).list(sources).key()
    }

    /// What NVRTC or nvcc makes of a source.
    pub fn image(compiler: &FileIdentity, flags: &[&str], job: &super::nvrtc::Job) -> Self {
        Fields::new("image").file(compiler).list(flags).json(&job.architecture).json(&job.form).bytes(&job.source).key()
    }

    /// What Clang makes of OpenCL C.
    pub fn spir(clang: &FileIdentity, flags: &[&str], source: &str) -> Self {
        Fields::new("spir").file(clang).list(flags).bytes(source).key()
    }

    /// OpenCL C, which is its own image.
    pub fn source_image(source: &str) -> Self {
        Fields::new("source image").bytes(source).key()
    }

    /// A host object together with its device image.
    pub fn artifact(object: Key, image: Option<Key>) -> Self {
        Fields::new("artifact").bytes(object.0).json(&image).key()
    }

    /// What Futhark makes of some files, given as name and text.
    pub fn translation(futhark: &FileIdentity, flags: &[String], files: &[(String, String)]) -> Self {
        let fields = Fields::new("translation").file(futhark).list(flags);
        files.iter().fold(fields, |fields, (name, text)| fields.bytes(name).bytes(text)).key()
    }

    /// A program as it was sent, with the flags for its front end.
    pub fn input(source: &Source, flags: &[String]) -> Self {
        Fields::new("input").json(&source.language).bytes(&source.name).bytes(&source.text).list(flags).key()
    }

    /// What a build of Kenaz generates from an input or a translation.
    pub fn generated(kenaz: &FileIdentity, input: Key, options: &Options, entries: Entries) -> Self {
        Fields::new("generated").file(kenaz).bytes(input.0).json(options).json(&entries).key()
    }

    /// Ties a stored entry to its key, so that damage and misplacement both show.
    pub fn seal(self, payload: &[u8]) -> [u8; 32] {
        Fields::new("seal").bytes(self.0).bytes(payload).key().0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

struct Fields(Sha256);

impl Fields {
    fn new(kind: &str) -> Self {
        Self(Sha256::new()).bytes(FORMAT).bytes(kind)
    }

    fn bytes(mut self, field: impl AsRef<[u8]>) -> Self {
        self.0.update((field.as_ref().len() as u64).to_le_bytes());
        self.0.update(field);
        self
    }

    fn list(self, items: &[impl AsRef<[u8]>]) -> Self {
        items.iter().fold(self.json(&items.len()), Self::bytes)
    }

    fn json(self, field: &impl Serialize) -> Self {
        self.bytes(serde_json::to_vec(field).expect("plain data serialises"))
    }

    fn file(self, file: &FileIdentity) -> Self {
        self.bytes(file.path.as_os_str().as_encoded_bytes()).json(&(file.bytes, file.modified))
    }

    fn key(self) -> Key {
        Key(self.0.finalize().into())
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::build::nvrtc::{Form, Job};
    use crate::front::Language;
    use crate::target::{Capabilities, Target};

    fn file() -> FileIdentity {
        FileIdentity { path: "/bin/tool".into(), bytes: 1, modified: (2, 3) }
    }

    fn other_files() -> [FileIdentity; 4] {
        [
            FileIdentity { path: "/bin/other".into(), ..file() },
            FileIdentity { bytes: 9, ..file() },
            FileIdentity { modified: (9, 3), ..file() },
            FileIdentity { modified: (2, 9), ..file() },
        ]
    }

    fn two_keys() -> (Key, Key) {
        (Key([1; 32]), Key([2; 32]))
    }

    #[track_caller]
    fn assert_distinct(keys: impl IntoIterator<Item = Key>) {
        let keys = keys.into_iter().collect_vec();
        assert!(keys.iter().all_unique(), "{:#?}", keys.iter().map(Key::to_string).collect_vec());
    }

    #[test]
    fn a_compiler_is_its_file_words_cpu_and_macros() {
        let probes =
            [Key::probe(&file(), &[], "a"), Key::probe(&file(), &["-g".into()], "a"), Key::probe(&file(), &[], "b")];
        assert_distinct(probes.into_iter().chain(other_files().map(|file| Key::probe(&file, &[], "a"))));
        let (a, b) = two_keys();
        assert_distinct([Key::compiler(a, "x"), Key::compiler(b, "x"), Key::compiler(a, "y")]);
    }

    #[test]
    fn an_object_is_its_compiler_flags_and_sources() {
        let (a, b) = two_keys();
        assert_distinct([
            Key::object(a, &["-O", "2"], &["x"]),
            Key::object(b, &["-O", "2"], &["x"]),
            Key::object(a, &["-O", "3"], &["x"]),
            Key::object(a, &["-O", "2"], &["y"]),
            Key::object(a, &["-", "O2"], &["x"]),
            Key::object(a, &["-O"], &["2", "x"]),
        ]);
        assert_distinct([(a, None), (b, None), (a, Some(a)), (a, Some(b))].map(|(o, i)| Key::artifact(o, i)));
    }

    #[test]
    fn an_image_is_its_nvrtc_flags_architecture_form_and_source() {
        let job = || Job { source: "x".into(), architecture: Some(90), form: Form::Cubin };
        let jobs = [
            job(),
            Job { source: "y".into(), ..job() },
            Job { architecture: Some(80), ..job() },
            Job { form: Form::Ptx, ..job() },
        ];
        let by_job = jobs.map(|job| Key::image(&file(), &[], &job));
        let by_file = other_files().map(|file| Key::image(&file, &[], &job()));
        assert_distinct(by_job.into_iter().chain(by_file).chain([Key::image(&file(), &["-w"], &job())]));
    }

    #[test]
    fn spir_is_its_clang_flags_and_source() {
        let keys = [(&[][..], "x"), (&[], "y"), (&["-w"], "x")].map(|(flags, text)| Key::spir(&file(), flags, text));
        let by_file = other_files().map(|file| Key::spir(&file, &[], "x"));
        assert_distinct(keys.into_iter().chain(by_file).chain(["x", "y"].map(Key::source_image)));
    }

    #[test]
    fn a_translation_is_its_futhark_flags_and_files() {
        let files = |name: &str, text: &str| [("a.fut".into(), "x".into()), (name.into(), text.into())];
        let keys = [
            Key::translation(&file(), &[], &files("b.fut", "y")),
            Key::translation(&file(), &["--safe".into()], &files("b.fut", "y")),
            Key::translation(&file(), &[], &files("c.fut", "y")),
            Key::translation(&file(), &[], &files("b.fut", "z")),
        ];
        let by_file = other_files().map(|file| Key::translation(&file, &[], &files("b.fut", "y")));
        assert_distinct(keys.into_iter().chain(by_file));
    }

    #[test]
    fn an_input_is_its_language_name_text_and_flags() {
        let source = || Source { language: Language::Kenaz, name: "a".into(), text: "x".into() };
        assert_distinct([
            Key::input(&source(), &[]),
            Key::input(&source(), &["--safe".into()]),
            Key::input(&Source { language: Language::Json, ..source() }, &[]),
            Key::input(&Source { name: "b".into(), ..source() }, &[]),
            Key::input(&Source { text: "y".into(), ..source() }, &[]),
        ]);
    }

    #[test]
    fn generated_source_is_its_kenaz_input_and_options() {
        let (a, b) = two_keys();
        let plain = Capabilities::default;
        let options = || Options { target: Target::C, capabilities: plain(), entry: None, standalone: false };
        let variants = [
            options(),
            Options { target: Target::Multicore, ..options() },
            Options { entry: Some("main".into()), ..options() },
            Options { standalone: true, ..options() },
            Options { capabilities: Capabilities { vector_bytes: 64, ..plain() }, ..options() },
            Options { capabilities: Capabilities { vector_math: vec!["exp".into()], ..plain() }, ..options() },
            Options { capabilities: Capabilities { warp_width: 64, ..plain() }, ..options() },
        ];
        let by_options = variants.map(|options| Key::generated(&file(), a, &options, Entries::One));
        let by_build = other_files().map(|file| Key::generated(&file, a, &options(), Entries::One));
        let rest = [(b, Entries::One), (a, Entries::AsGiven)];
        let rest = rest.map(|(input, entries)| Key::generated(&file(), input, &options(), entries));
        assert_distinct(by_options.into_iter().chain(by_build).chain(rest));
    }
}
