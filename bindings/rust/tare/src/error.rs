//! Statuses as results, and panics that cross the library.

use crate::{Status, sys};
use std::any::Any;
use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Why a call failed.
#[derive(Clone, Debug)]
pub struct Error {
    pub status: Status,
    /// One line that names the cause.
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self { status: Status::ARGUMENT, message: message.into() }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

thread_local! {
    static PANIC: Cell<Option<Box<dyn Any + Send>>> = const { Cell::new(None) };
}

/// Runs a callback, which returns whether to go on. A panic cancels the call, and resumes after it.
pub(crate) fn called_back(function: impl FnOnce() -> bool) -> i32 {
    let outcome = catch_unwind(AssertUnwindSafe(function));
    i32::from(!outcome.map_err(|panic| PANIC.set(Some(panic))).unwrap_or(false))
}

pub(crate) fn check(call: impl FnOnce(*mut sys::tare_error) -> Status) -> Result<()> {
    let mut error = MaybeUninit::<sys::tare_error>::uninit();
    let status = call(error.as_mut_ptr());
    if let Ok(Some(panic)) = PANIC.try_with(Cell::take) {
        resume_unwind(panic);
    }
    if status == Status::OK {
        return Ok(());
    }
    // SAFETY: a failure writes a message that ends in a zero.
    let message = unsafe { CStr::from_ptr((&raw const (*error.as_ptr()).message).cast()) };
    Err(Error { status, message: message.to_string_lossy().into() })
}

/// For a call that writes one value.
pub(crate) fn produce<T>(call: impl FnOnce(*mut T, *mut sys::tare_error) -> Status) -> Result<T> {
    let mut value = MaybeUninit::uninit();
    check(|error| call(value.as_mut_ptr(), error))?;
    // SAFETY: the call has succeeded.
    Ok(unsafe { value.assume_init() })
}

pub(crate) fn c_string(text: impl AsRef<std::ffi::OsStr>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text.as_bytes()).map_err(|_| Error::argument(format!("{text:?} has a zero byte")))
}

pub(crate) fn count(items: usize) -> Result<u32> {
    items.try_into().map_err(|_| Error::argument(format!("{items} items are too many")))
}
