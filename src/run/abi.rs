//! The declarations of `rts/program.h` and `rts/runtime.h` that runners use.

use std::ffi::{c_char, c_int, c_void};

use super::linux::Library;

/// `kz_slot`. A scalar has the low bytes.
pub type Slot = u64;

/// A `kz_context` or `kz_module`.
pub type Handle = *mut c_void;

#[repr(C)]
pub struct Component {
    pub elem: c_int,
    pub rank: c_int,
}

#[repr(C)]
pub struct Port {
    name: *const c_char,
    opaque: c_int,
    unique: c_int,
    pub component_count: c_int,
    pub components: *const Component,
    form: *const c_void,
}

#[repr(C)]
pub struct Entry {
    name: *const c_char,
    run: *const c_void,
    pub param_count: c_int,
    pub result_count: c_int,
    pub params: *const Port,
    pub results: *const Port,
    tunables: *const c_int,
}

/// The first fields of `kz_program`.
#[repr(C)]
pub struct Program {
    target: *const c_char,
    pub entry_count: c_int,
    kernel_count: c_int,
    pub tunable_count: c_int,
    constant_count: c_int,
    pub entries: *const Entry,
    kernels: *const c_void,
    pub tunables: *const *const c_char,
}

#[repr(C)]
#[derive(Default)]
pub struct Config {
    pub api: c_int,
    pub threads: c_int,
    pub logging: c_int,
    pub debugging: c_int,
    pub log: *mut c_void,
    pub device: *const c_char,
    pub platform: *const c_char,
    pub queue: *mut c_void,
    pub build_options: *const *const c_char,
    pub build_option_count: c_int,
    pub files: [*const c_char; 5],
    pub default_sizes: [i64; 5],
}

#[repr(C)]
pub struct Error {
    pub code: *const c_char,
    pub site: c_int,
    pub message: [c_char; 4096],
}

#[repr(C)]
pub struct DeviceInfo {
    pub name: [c_char; 256],
    pub platform: [c_char; 256],
    pub is_gpu: c_int,
    pub architecture: c_int,
    pub driver_version: c_int,
    pub memory_bytes: i64,
}

#[repr(C)]
pub struct Event {
    pub name: *const c_char,
    place: *const c_char,
    pub site: c_int,
    pub count: i64,
    pub microseconds: f64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Usage {
    pub space: *const c_char,
    pub current: i64,
    pub peak: i64,
}

macro_rules! functions {
    ($($name:ident: fn($($param:ty),*) $(-> $result:ty)?;)*) => {
        /// Each field is the function of that name after `kz_`.
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl Functions {
            pub fn find(library: &Library) -> Result<Self, libloading::Error> {
                Ok(Self {
                    // SAFETY: the types are those of the header that the library was built with.
                    $($name: unsafe { *library.get(concat!("kz_", stringify!($name)))? },)*
                })
            }
        }
    };
}

functions! {
    with_big_stack: fn(unsafe extern "C" fn(*mut c_void), *mut c_void) -> c_int;
    context_new: fn(*const Config) -> Handle;
    context_start: fn(Handle) -> c_int;
    last_error: fn(Handle) -> *const Error;
    describe_device: fn(Handle, *mut DeviceInfo) -> c_int;
    set_cache_file: fn(Handle, *const c_char);
    clear_caches: fn(Handle);
    load: fn(Handle, *const Program, *const u8, i64) -> Handle;
    unload: fn(Handle);
    set_tunable: fn(Handle, c_int, Option<&i64>);
    run: fn(Handle, c_int, *mut Slot, *const Slot) -> c_int;
    memory_new: fn(Handle, i64) -> *mut c_void;
    memory_write: fn(Handle, *mut c_void, i64, *const u8, i64) -> c_int;
    memory_read: fn(Handle, *mut u8, *const c_void, i64, i64) -> c_int;
    memory_drop: fn(Handle, *mut c_void);
    set_profiling: fn(Handle, c_int);
    events: fn(Handle, *mut i64) -> *const Event;
    memory_usage: fn(Handle, *mut Usage) -> c_int;
    reset_report: fn(Handle);
}
