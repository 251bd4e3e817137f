//! Builders for the structs of options. Each method sets the field or the flag of its name.

use crate::error::{c_string, count};
use crate::{LogLevel, Pooling, Result, Scaling, Task, Tensor, Token, Type, sys};
use std::ffi::{CString, OsStr, OsString, c_char, c_void};

/// The strings of one call.
#[derive(Default)]
pub(crate) struct Strings(Vec<CString>);

impl Strings {
    pub fn add(&mut self, text: impl AsRef<OsStr>) -> Result<*const c_char> {
        self.0.push(c_string(text)?);
        Ok(self.0[self.0.len() - 1].as_ptr())
    }

    fn optional(&mut self, text: &Option<OsString>) -> Result<*const c_char> {
        text.as_ref().map_or(Ok(std::ptr::null()), |text| self.add(text))
    }

    fn pins(&mut self, pins: &[(String, String)]) -> Result<Vec<sys::tare_pin>> {
        let pins = pins.iter().map(|(pattern, device)| {
            Ok(sys::tare_pin { pattern: self.add(pattern)?, device: self.add(device)? })
        });
        pins.chain([Ok(Default::default())]).collect()
    }
}

/// `raw` points to no data: such pointers are set in a copy, for the length of a call.
macro_rules! options {
    ($name:ident($raw:ident) {
        numbers { $($number:ident: $kind:ty),* }
        flags { $($flag:ident = $bit:ident),* }
        texts { $($text:ident),* }
        $($other:ident: $other_kind:ty),*
    }) => {
        #[doc = concat!("The fields of `", stringify!($raw), "`. What is not set has its default.")]
        #[derive(Clone)]
        #[must_use]
        pub struct $name {
            pub(crate) raw: sys::$raw,
            $($text: Option<OsString>,)*
            $($other: $other_kind,)*
        }

        unsafe impl Send for $name {}
        unsafe impl Sync for $name {}

        impl Default for $name {
            fn default() -> Self {
                let struct_size = size_of::<sys::$raw>() as u32;
                let raw = sys::$raw { struct_size, ..Default::default() };
                Self { raw, $($text: None,)* $($other: Default::default(),)* }
            }
        }

        impl $name {
            pub fn new() -> Self {
                Self::default()
            }
            $(pub fn $number(mut self, value: $kind) -> Self {
                self.raw.$number = value.into();
                self
            })*
            $(pub fn $flag(mut self, is_on: bool) -> Self {
                self.raw.flags = self.raw.flags & !sys::$bit | if is_on { sys::$bit } else { 0 };
                self
            })*
            $(pub fn $text(mut self, value: impl Into<OsString>) -> Self {
                self.$text = Some(value.into());
                self
            })*
        }
    };
}

options!(RuntimeOptions(tare_runtime_options) {
    numbers { thread_count: u32, process_bytes: u64 }
    flags {
        ignore_environment = TARE_RUNTIME_IGNORE_ENVIRONMENT,
        no_mmap = TARE_RUNTIME_NO_MMAP,
        all_devices = TARE_RUNTIME_ALL_DEVICES
    }
    texts { devices, plugin_path, plugins, cache_folder }
    budgets: Vec<(String, u64)>
});
options!(PlanOptions(tare_plan_options) {
    numbers { session_count: u32, caller_bytes: u64 }
    flags { plain = TARE_PLAN_PLAIN }
    texts {}
    pins: Vec<(String, String)>
});
options!(AttentionOptions(tare_attention_options) {
    numbers { scale: f32 } flags {} texts {} spans: Tensor, bias: Tensor
});
options!(ConvolutionOptions(tare_convolution_options) {
    numbers { stride: u32, dilation: u32, lookahead: u32 }
    flags {}
    texts {}
    bias: Tensor, past: Tensor
});

/// Fields that become numbers only in their graph.
macro_rules! tensors {
    ($name:ident($raw:ident): $($field:ident),+) => {
        impl $name {
            $(pub fn $field(mut self, tensor: Tensor) -> Self {
                self.$field = tensor;
                self
            })+

            pub(crate) fn with(&self, number: impl Fn(Tensor) -> sys::tare_tensor) -> sys::$raw {
                sys::$raw { $($field: number(self.$field),)+ ..self.raw }
            }
        }
    };
}

tensors!(AttentionOptions(tare_attention_options): spans, bias);
tensors!(ConvolutionOptions(tare_convolution_options): bias, past);

options!(ModelOptions(tare_model_options) {
    numbers {
        context_tokens: u32, batch_tokens: u32, logit_rows: u32, cache_type: Type,
        session_count: u32, task: Task, weight_type: Type, sequence_count: u32
    }
    flags { chat = TARE_MODEL_CHAT }
    texts {}
    pins: Vec<(String, String)>
});
options!(SamplingOptions(tare_sampling_options) {
    numbers {
        temperature: f32, top_k: u32, top_p: f32, min_p: f32, repetition_penalty: f32,
        repetition_tokens: u32, seed: u64
    }
    flags {}
    texts {}
});
options!(ReplyOptions(tare_reply_options) {
    numbers { max_tokens: u64, keep_tokens: u32, choice_count: u32 }
    flags {
        ignore_end = TARE_REPLY_IGNORE_END,
        shift = TARE_REPLY_SHIFT,
        parse_control = TARE_REPLY_PARSE_CONTROL,
        draft = TARE_REPLY_DRAFT
    }
    texts {}
    stop_tokens: Vec<Token>,
    stop_strings: Vec<String>
});
options!(ChatFormatOptions(tare_chat_format_options) {
    numbers { time_seconds: i64 } flags {} texts { template_text, variables }
});
options!(EmbedderOptions(tare_embedder_options) {
    numbers { pooling: Pooling, scaling: Scaling }
    flags { truncate = TARE_EMBED_TRUNCATE, parse_control = TARE_EMBED_PARSE_CONTROL }
    texts {}
});
options!(SpeechOptions(tare_speech_options) {
    numbers {
        seed: u64, semantic_temperature: f32, coarse_temperature: f32, fine_temperature: f32,
        end_probability: f32
    }
    flags { greedy = TARE_SPEECH_GREEDY }
    texts {}
});

impl RuntimeOptions {
    pub fn budget(mut self, pool: &str, bytes: u64) -> Self {
        self.budgets.push((pool.into(), bytes));
        self
    }

    /// A panic in the function aborts the process.
    pub fn log(mut self, function: fn(LogLevel, &str)) -> Self {
        unsafe extern "C" fn relay(context: *mut c_void, level: LogLevel, message: *const c_char) {
            let function: fn(LogLevel, &str) = unsafe { std::mem::transmute(context) };
            function(level, &unsafe { crate::handle::text(message) })
        }
        self.raw.log = Some(relay);
        self.raw.log_context = function as *mut c_void;
        self
    }

    pub(crate) fn with<T>(
        &self,
        call: impl FnOnce(&sys::tare_runtime_options) -> Result<T>,
    ) -> Result<T> {
        let mut strings = Strings::default();
        let budgets = self
            .budgets
            .iter()
            .map(|(pool, bytes)| Ok(sys::tare_budget { pool: strings.add(pool)?, bytes: *bytes }));
        let budgets = budgets.collect::<Result<Vec<_>>>()?;
        call(&sys::tare_runtime_options {
            budget_count: count(budgets.len())?,
            budgets: budgets.as_ptr(),
            devices: strings.optional(&self.devices)?,
            plugin_path: strings.optional(&self.plugin_path)?,
            plugins: strings.optional(&self.plugins)?,
            cache_folder: strings.optional(&self.cache_folder)?,
            ..self.raw
        })
    }
}

macro_rules! pinning {
    ($($name:ident($raw:ident)),+) => {$(
        impl $name {
            /// Keeps the weights and state whose names match on a device.
            pub fn pin(mut self, pattern: &str, device: &str) -> Self {
                self.pins.push((pattern.into(), device.into()));
                self
            }

            pub(crate) fn with<T>(&self, call: impl FnOnce(&sys::$raw) -> Result<T>) -> Result<T> {
                let mut strings = Strings::default();
                let pins = strings.pins(&self.pins)?;
                call(&sys::$raw { pins: pins.as_ptr(), ..self.raw })
            }
        }
    )+};
}
pinning!(PlanOptions(tare_plan_options), ModelOptions(tare_model_options));

impl ModelOptions {
    /// As `context_tokens`: the longest that fits.
    pub const CONTEXT_MAX: u32 = u32::MAX;
}

impl ReplyOptions {
    pub fn stop_token(mut self, token: Token) -> Self {
        self.stop_tokens.push(token);
        self
    }

    pub fn stop_string(mut self, text: &str) -> Self {
        self.stop_strings.push(text.into());
        self
    }

    pub(crate) fn with<T>(
        &self,
        call: impl FnOnce(&sys::tare_reply_options) -> Result<T>,
    ) -> Result<T> {
        let mut strings = Strings::default();
        let stops = self.stop_strings.iter().map(|text| strings.add(text));
        let stops = stops.chain([Ok(std::ptr::null())]).collect::<Result<Vec<_>>>()?;
        call(&sys::tare_reply_options {
            stop_token_count: count(self.stop_tokens.len())?,
            stop_tokens: self.stop_tokens.as_ptr(),
            stop_strings: stops.as_ptr(),
            ..self.raw
        })
    }
}

impl ChatFormatOptions {
    pub(crate) fn with<T>(
        &self,
        call: impl FnOnce(&sys::tare_chat_format_options) -> Result<T>,
    ) -> Result<T> {
        let mut strings = Strings::default();
        call(&sys::tare_chat_format_options {
            template_text: strings.optional(&self.template_text)?,
            variables: strings.optional(&self.variables)?,
            ..self.raw
        })
    }
}
