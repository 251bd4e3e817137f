use crate::error::{check, produce};
use crate::handle::Owned;
use crate::{Info, Result, RuntimeOptions, sys};

counted!(tare_runtime, tare_runtime_retain, tare_runtime_release, Send, Sync);

/// The plugins, threads and budgets that graphs and models share.
#[derive(Clone)]
pub struct Runtime(pub(crate) Owned<sys::tare_runtime>);

impl Runtime {
    pub fn new(options: &RuntimeOptions) -> Result<Self> {
        options
            .with(|raw| {
                produce(|made, error| unsafe { sys::tare_runtime_create(raw, made, error) })
            })
            .map(|made| Self(Owned(made)))
    }

    /// Also times the devices that have not been timed, which takes up to two seconds.
    pub fn calibrated(options: &RuntimeOptions) -> Result<Self> {
        let runtime = Self::new(options)?;
        check(|error| unsafe { sys::tare_runtime_calibrate(runtime.0.0, 0, error) })?;
        Ok(runtime)
    }

    pub fn plugins(&self) -> impl Iterator<Item = Info<'_, sys::tare_plugin_info>> {
        unsafe { Info::list(|index| sys::tare_runtime_plugin(self.0.0, index)) }
    }

    pub fn devices(&self) -> impl Iterator<Item = Info<'_, sys::tare_device_info>> {
        unsafe { Info::list(|index| sys::tare_runtime_device(self.0.0, index)) }
    }

    /// The host comes first.
    pub fn pools(&self) -> impl Iterator<Item = Info<'_, sys::tare_pool_info>> {
        unsafe { Info::list(|index| sys::tare_runtime_pool(self.0.0, index)) }
    }
}
