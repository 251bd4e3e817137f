//! References to the library's objects, and to what they return.
//!
//! The `unsafe` blocks of this crate rest on three rules of the headers: a handle is valid while it
//! is owned, what it returns lives as long as it does, and every argument's value is checked.

use crate::sys;
use std::borrow::Cow;
use std::ffi::{CStr, c_char};

pub(crate) trait Counted {
    const RETAIN: unsafe extern "C" fn(*mut Self);
    const RELEASE: unsafe extern "C" fn(*mut Self);
}

/// One reference. The type that holds it says how it may cross threads.
pub(crate) struct Owned<T: Counted>(pub *mut T);

impl<T: Counted> Owned<T> {
    /// The handle must be valid.
    pub unsafe fn share(handle: *mut T) -> Self {
        unsafe { T::RETAIN(handle) };
        Self(handle)
    }
}

impl<T: Counted> Clone for Owned<T> {
    fn clone(&self) -> Self {
        unsafe { Self::share(self.0) }
    }
}

impl<T: Counted> Drop for Owned<T> {
    fn drop(&mut self) {
        unsafe { T::RELEASE(self.0) }
    }
}

/// Says how a handle is counted, and that it is `Send`, or `Send` and `Sync`.
macro_rules! counted {
    ($kind:ident, $retain:ident, $release:ident, $($marker:ident),*) => {
        impl crate::handle::Counted for sys::$kind {
            const RETAIN: unsafe extern "C" fn(*mut Self) = sys::$retain;
            const RELEASE: unsafe extern "C" fn(*mut Self) = sys::$release;
        }
        $(unsafe impl $marker for crate::handle::Owned<sys::$kind> {})*
    };
}

/// Ends a computation from any thread. It keeps its target's memory until it is dropped.
pub struct Canceller(Box<dyn Fn() + Send + Sync>);

impl Canceller {
    pub(crate) fn new<T: Counted + 'static>(
        of: &Owned<T>,
        cancel: unsafe extern "C" fn(*mut T),
    ) -> Self {
        struct Target<T: Counted>(Owned<T>);
        // SAFETY: it is only cancelled and released, which any thread may do.
        unsafe impl<T: Counted> Send for Target<T> {}
        unsafe impl<T: Counted> Sync for Target<T> {}
        let target = Target(of.clone());
        Self(Box::new(move || {
            let whole = &target;
            unsafe { cancel(whole.0.0) }
        }))
    }

    /// Ends the computation in progress, or else the next one.
    pub fn cancel(&self) {
        self.0()
    }
}

/// A struct that the library has filled in. Its numbers are fields, and its texts are methods.
pub struct Info<'a, T>(&'a T);

impl<'a, T> Info<'a, T> {
    /// The pointer is null, or lives for `'a` with all that it points to.
    pub(crate) unsafe fn new(pointer: *const T) -> Option<Self> {
        unsafe { pointer.as_ref() }.map(Self)
    }

    /// What a function gives for each index, up to the first null. The same holds for each.
    pub(crate) unsafe fn list(at: impl Fn(u32) -> *const T) -> impl Iterator<Item = Self>
    where
        T: 'a,
    {
        (0..).map_while(move |index| unsafe { Self::new(at(index)) })
    }
}

impl<T> std::ops::Deref for Info<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0
    }
}

/// Null is empty.
pub(crate) unsafe fn text<'a>(pointer: *const c_char) -> Cow<'a, str> {
    if pointer.is_null() { "".into() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy() }
}

/// The pointer may be null if the count is 0.
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, count: impl Into<u64>) -> &'a [T] {
    match count.into() as usize {
        0 => &[],
        count => unsafe { std::slice::from_raw_parts(pointer, count) },
    }
}

macro_rules! texts {
    ($($kind:ident: $($field:ident),+;)+) => {$(
        impl<'a> Info<'a, sys::$kind> {$(
            pub fn $field(&self) -> Cow<'a, str> {
                unsafe { text(self.0.$field) }
            }
        )+}
    )+};
}

texts! {
    tare_plugin_info: name, path, reason;
    tare_device_info: name, description, plugin, pool, exclusion;
    tare_pool_info: name, budget_source;
    tare_ledger: pool, pipeline_method;
    tare_resident: name, memory;
    tare_tensor_info: name, type_name;
    tare_model_info: family;
}
