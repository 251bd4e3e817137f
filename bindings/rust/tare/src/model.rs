use crate::error::{c_string, check, produce};
use crate::handle::Owned;
use crate::plan::load_options;
use crate::{
    Context, Info, ModelOptions, Plan, ReplyOptions, Result, Runtime, RuntimeOptions, Tokenizer,
    Value, sys,
};
use std::path::Path;

counted!(tare_model, tare_model_retain, tare_model_release, Send, Sync);

/// A GGUF file or a Hugging Face folder. Opening plans; the weights load when they are needed.
///
/// Its files must not shrink while it lives, unless the runtime has `no_mmap`.
#[derive(Clone)]
pub struct Model(pub(crate) Owned<sys::tare_model>, Runtime);

impl Model {
    /// With every default.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(&Runtime::new(&RuntimeOptions::new())?, path, &ModelOptions::new())
    }

    pub fn open_with(
        runtime: &Runtime,
        path: impl AsRef<Path>,
        options: &ModelOptions,
    ) -> Result<Self> {
        let path = c_string(path.as_ref())?;
        options
            .with(|raw| {
                produce(|made, error| unsafe {
                    sys::tare_model_open(runtime.0.0, path.as_ptr(), raw, made, error)
                })
            })
            .map(|made| Self(Owned(made), runtime.clone()))
    }

    pub fn info(&self) -> Info<'_, sys::tare_model_info> {
        unsafe { Info::new(sys::tare_model_describe(self.0.0)) }.expect("the handle is valid")
    }

    pub fn plan(&self) -> Plan<'static> {
        Plan::new(unsafe { Owned::share(sys::tare_model_plan(self.0.0)) }, &self.1, 0)
    }

    pub fn tokenizer(&self) -> Option<Tokenizer> {
        let found = unsafe { sys::tare_model_tokenizer(self.0.0) };
        (!found.is_null()).then(|| Tokenizer(unsafe { Owned::share(found) }))
    }

    pub fn metadata(&self, key: &str) -> Option<Value<'_>> {
        unsafe { Value::new(sys::tare_model_metadata(self.0.0, c_string(key).ok()?.as_ptr())) }
    }

    /// The longest that fits the budgets.
    pub fn max_context(&self) -> Result<u32> {
        produce(|tokens, error| unsafe { sys::tare_model_max_context(self.0.0, tokens, error) })
    }

    /// Pool 0 is the host.
    pub fn min_budget(&self, pool: u32) -> Result<u64> {
        produce(|bytes, error| unsafe { sys::tare_model_min_budget(self.0.0, pool, bytes, error) })
    }

    /// Loads the weights now. `progress` is as for [`Plan::load_with`].
    pub fn load_with(&self, mut progress: impl FnMut(u64, u64) -> bool) -> Result<()> {
        let options = load_options(&mut progress);
        check(|error| unsafe { sys::tare_model_load(self.0.0, &options, error) })
    }

    /// The likeliest text after `prompt`, from a context of its own.
    pub fn generate(&self, prompt: &str, options: &ReplyOptions) -> Result<String> {
        Context::new(self)?.add()?.prompt(prompt, options)?.text()
    }
}
