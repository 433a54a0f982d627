//! The C runtime, as Rust types. Lifetimes keep its rule that values and modules end before their context, and raw
//! pointers keep each context on one thread.

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{io, ptr, slice};

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::abi::{self, Functions, Handle, Slot};
use super::linux::{Library, open_library};
use super::wire::Layout;
use super::{Artifact, Device, Event, Failure, Kind, Report};
use crate::error::{Code, Error, Result};
use crate::ir::{Prim, ValueType};

pub struct Runtime {
    functions: Functions,
}

impl Runtime {
    /// The library stays loaded, since its threads last as long as the process.
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: the runtime has no initialisers.
        let library = unsafe { open_library(path, true) }.map_err(|error| cannot_open(path, &error))?;
        let functions = Functions::find(&library).map_err(|error| cannot_open(path, &error))?;
        library.into_raw();
        Ok(Self { functions })
    }

    pub fn with_big_stack(&self, body: &mut (dyn FnMut() -> io::Result<()> + Send)) -> io::Result<()> {
        unsafe extern "C" fn enter(errand: *mut c_void) {
            unsafe { (*errand.cast::<&mut dyn FnMut()>())() }
        }
        let mut result = Ok(());
        let mut errand: &mut dyn FnMut() = &mut || result = body();
        // SAFETY: the thread ends before the function returns.
        match unsafe { (self.functions.with_big_stack)(enter, (&raw mut errand).cast()) } {
            0 => result,
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }
}

/// Lasts as long as the process.
pub struct Context<'a> {
    kz: &'a Functions,
    handle: Handle,
}

impl<'a> Context<'a> {
    pub fn new(runtime: &'a Runtime, kind: Kind) -> Option<Self> {
        // The strings must last as long as the context.
        let choice = |variable| {
            let value = std::env::var_os(variable).filter(|_| kind == Kind::Opencl);
            value.and_then(c_string).map_or(ptr::null(), |value| value.into_raw().cast_const())
        };
        let (device, platform) = (choice("KENAZ_OPENCL_DEVICE"), choice("KENAZ_OPENCL_PLATFORM"));
        let config = abi::Config { api: kind as c_int, device, platform, ..Default::default() };
        let handle = unsafe { (runtime.functions.context_new)(&config) };
        (!handle.is_null()).then_some(Self { kz: &runtime.functions, handle })
    }

    pub fn device(&self) -> Result<Device> {
        // SAFETY: its fields are integers.
        let mut info: abi::DeviceInfo = unsafe { std::mem::zeroed() };
        self.check(unsafe { (self.kz.describe_device)(self.handle, &mut info) }).map_err(|failure| failure.error)?;
        Ok(Device {
            name: unsafe { text(info.name.as_ptr()) },
            platform: unsafe { text(info.platform.as_ptr()) },
            is_gpu: info.is_gpu != 0,
            architecture: info.architecture as u32,
            memory_bytes: info.memory_bytes as u64,
            driver_version: info.driver_version as u32,
        })
    }

    /// If this fails, the first load tries again, and reports why.
    pub fn prepare(&self) {
        unsafe { (self.kz.context_start)(self.handle) };
    }

    pub fn clear_caches(&self) {
        unsafe { (self.kz.clear_caches)(self.handle) }
    }

    pub fn upload(&self, layout: &Layout, bytes: &[u8]) -> Result<Held<'_>, Failure> {
        if layout.shape.is_empty() {
            let mut bits = [0; 8];
            bits[..bytes.len()].copy_from_slice(bytes);
            return Ok(Held { context: self, elem: layout.elem, slots: vec![Slot::from_le_bytes(bits)] });
        }
        let length = bytes.len() as i64;
        let memory = unsafe { (self.kz.memory_new)(self.handle, length) };
        self.check(memory.is_null().into())?;
        let held = Held { context: self, elem: layout.elem, slots: [&[memory as Slot], &layout.shape[..]].concat() };
        self.check(unsafe { (self.kz.memory_write)(self.handle, memory, 0, bytes.as_ptr(), length) })?;
        Ok(held)
    }

    /// Starts a new report.
    pub fn record(&self, profile: bool) -> Recording<'_> {
        unsafe {
            (self.kz.reset_report)(self.handle);
            (self.kz.set_profiling)(self.handle, profile.into());
        }
        Recording { context: self, before: self.usage() }
    }

    fn usage(&self) -> Vec<abi::Usage> {
        let mut spaces = vec![abi::Usage { space: ptr::null(), current: 0, peak: 0 }; 2];
        let count = unsafe { (self.kz.memory_usage)(self.handle, spaces.as_mut_ptr()) };
        spaces.truncate(count as usize);
        spaces
    }

    fn check(&self, status: c_int) -> Result<(), Failure> {
        if status == 0 {
            return Ok(());
        }
        let error = unsafe { &*(self.kz.last_error)(self.handle) };
        let (code, message) = unsafe { (text(error.code), text(error.message.as_ptr())) };
        Err(Failure {
            error: Error::new(code.parse().unwrap_or(Code::Internal), message),
            site: error.site.try_into().ok(),
        })
    }
}

pub struct Recording<'a> {
    context: &'a Context<'a>,
    /// The constants of loaded programs are no part of this call.
    before: Vec<abi::Usage>,
}

impl Recording<'_> {
    pub fn finish(self) -> Report {
        let Context { kz, handle } = *self.context;
        let spaces = self.context.usage().into_iter().zip(self.before);
        let memory = spaces.map(|(now, before)| (unsafe { text(now.space) }, (now.peak - before.current) as u64));
        let mut count = 0;
        let first = unsafe { (kz.events)(handle, &mut count) };
        let events = unsafe { items(first, count as usize) }.iter().map(|event| Event {
            name: unsafe { text(event.name) },
            site: event.site.try_into().ok(),
            microseconds: event.microseconds,
            count: event.count as u64,
        });
        Report { memory: memory.collect(), events: events.collect() }
    }
}

/// A scalar, or an array with a hold on its memory.
pub struct Held<'a> {
    context: &'a Context<'a>,
    elem: Prim,
    slots: Vec<Slot>,
}

impl Held<'_> {
    pub fn layout(&self) -> Layout {
        Layout { elem: self.elem, shape: self.slots[1..].to_vec() }
    }

    /// `bytes` must be as long as the layout says.
    pub fn download(&self, bytes: &mut [u8]) -> Result<(), Failure> {
        let Context { kz, handle } = *self.context;
        let Some(memory) = self.memory() else {
            bytes.copy_from_slice(&self.slots[0].to_le_bytes()[..self.elem.bytes()]);
            return Ok(());
        };
        self.context.check(unsafe { (kz.memory_read)(handle, bytes.as_mut_ptr(), memory, 0, bytes.len() as i64) })
    }

    fn memory(&self) -> Option<*mut c_void> {
        (self.slots.len() > 1).then_some(self.slots[0] as *mut c_void)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if let Some(memory) = self.memory() {
            unsafe { (self.context.kz.memory_drop)(self.context.handle, memory) }
        }
    }
}

pub struct Module<'a> {
    pub path: PathBuf,
    context: &'a Context<'a>,
    handle: Handle,
    /// Lives in `_library`.
    table: *const abi::Program,
    _library: Library,
}

impl<'a> Module<'a> {
    pub fn load(context: &'a Context, program: &Artifact) -> Result<Self, Failure> {
        let path = program.object.clone();
        let read = |path: &Path| std::fs::read(path).map_err(|error| cannot_load(path, error));
        let image = program.device_image.as_deref().map(read).transpose()?.unwrap_or_default();
        // SAFETY: running generated code is what this process is for.
        let library = unsafe { open_library(&path, false) }.map_err(|error| cannot_open(&path, &error))?;
        let table = *unsafe { library.get("kenaz_program") }.map_err(|error| cannot_open(&path, &error))?;
        let cache_file = program.cache_file.clone().and_then(c_string);
        // SAFETY: only a load reads the cache file's name, and each sets it first.
        let handle = unsafe {
            (context.kz.set_cache_file)(context.handle, cache_file.as_deref().map_or(ptr::null(), CStr::as_ptr));
            (context.kz.load)(context.handle, table, image.as_ptr(), image.len() as i64)
        };
        context.check(handle.is_null().into())?;
        Ok(Self { path, context, handle, table, _library: library })
    }

    /// Sets these tunables, and gives all others their defaults.
    pub fn tune(&self, settings: &[(String, i64)]) -> Result<()> {
        let names = unsafe { items((*self.table).tunables, (*self.table).tunable_count as usize) };
        let names = names.iter().map(|&name| unsafe { CStr::from_ptr(name) }.to_string_lossy()).collect_vec();
        if let Some((unknown, _)) = settings.iter().find(|(set, _)| !names.iter().any(|name| name == set)) {
            return Err(Error::new(Code::BadRequest, format!("the program has no tuning parameter {unknown:?}")));
        }
        for (index, name) in names.iter().enumerate() {
            let value = settings.iter().rfind(|(set, _)| set == name).map(|(_, value)| value);
            unsafe { (self.context.kz.set_tunable)(self.handle, index as c_int, value) }
        }
        Ok(())
    }

    pub fn entry(&self, index: usize) -> Result<Entry<'_>> {
        let entries = unsafe { items((*self.table).entries, (*self.table).entry_count as usize) };
        let entry = entries
            .get(index)
            .ok_or_else(|| Error::new(Code::UnknownEntry, format!("there is no entry point {index}")))?;
        let (params, results) =
            unsafe { (components(entry.params, entry.param_count), components(entry.results, entry.result_count)) };
        Ok(Entry { module: self, index, params, results })
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        unsafe { (self.context.kz.unload)(self.handle) }
    }
}

/// An entry point, with the types of its components.
pub struct Entry<'a> {
    module: &'a Module<'a>,
    index: usize,
    pub params: Vec<ValueType>,
    results: Vec<ValueType>,
}

impl<'a> Entry<'a> {
    /// # Safety
    ///
    /// The arguments must have the types of `params`.
    pub unsafe fn run(&self, arguments: &[Held]) -> Result<Vec<Held<'a>>, Failure> {
        let Module { context, handle, .. } = *self.module;
        let width = |ty: &ValueType| 1 + usize::from(ty.rank);
        let arguments = arguments.iter().flat_map(|argument| &argument.slots).copied().collect_vec();
        let mut slots = vec![0; self.results.iter().map(width).sum()];
        context
            .check(unsafe { (context.kz.run)(handle, self.index as c_int, slots.as_mut_ptr(), arguments.as_ptr()) })?;
        let mut slots = slots.into_iter();
        let hold = |ty: &ValueType| Held { context, elem: ty.elem, slots: slots.by_ref().take(width(ty)).collect() };
        Ok(self.results.iter().map(hold).collect())
    }
}

unsafe fn components(ports: *const abi::Port, count: c_int) -> Vec<ValueType> {
    let ports = unsafe { items(ports, count as usize) };
    let components = ports.iter().flat_map(|port| unsafe { items(port.components, port.component_count as usize) });
    let ty = |component: &abi::Component| ValueType {
        elem: Prim::iter().nth(component.elem as usize).expect("kz_prim has the cases of Prim"),
        rank: component.rank as u8,
    };
    components.map(ty).collect()
}

/// An empty table may be null.
unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first, count) } }
}

unsafe fn text(string: *const c_char) -> String {
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}

fn c_string(text: impl Into<OsString>) -> Option<CString> {
    CString::new(text.into().into_encoded_bytes()).ok()
}

/// The loader's own words are the error's source.
fn cannot_open(path: &Path, error: &dyn std::error::Error) -> Error {
    cannot_load(path, error.source().unwrap_or(error))
}

fn cannot_load(path: &Path, reason: impl Display) -> Error {
    Error::new(Code::Internal, format!("cannot load {}: {reason}", path.display()))
}
