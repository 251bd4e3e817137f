//! What a model's files hold: tensors, metadata and the tokenizer.

use crate::error::{c_string, produce};
use crate::handle::{Owned, slice, text};
use crate::{Info, Result, Runtime, Status, Token, sys};
use std::{borrow::Cow, marker::PhantomData, path::Path};

counted!(tare_checkpoint, tare_checkpoint_retain, tare_checkpoint_release, Send, Sync);
counted!(tare_tokenizer, tare_tokenizer_retain, tare_tokenizer_release, Send, Sync);

/// A value in a file's metadata. Each method gives nothing for a value of another kind.
#[derive(Clone, Copy)]
pub struct Value<'a>(*const sys::tare_value, PhantomData<&'a sys::tare_value>);

impl<'a> Value<'a> {
    /// The pointer is null, or lives for `'a`.
    pub(crate) unsafe fn new(pointer: *const sys::tare_value) -> Option<Self> {
        (!pointer.is_null()).then_some(Self(pointer, PhantomData))
    }

    /// A boolean is 0 or 1.
    pub fn integer(self) -> Option<i64> {
        let [low, high] =
            [0, 1].map(|otherwise| unsafe { sys::tare_value_integer(self.0, otherwise) });
        (low == high).then_some(low)
    }

    pub fn real(self) -> Option<f64> {
        Some(unsafe { sys::tare_value_real(self.0, f64::NAN) }).filter(|real| !real.is_nan())
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        let found = unsafe { sys::tare_value_string(self.0, std::ptr::null()) };
        (!found.is_null()).then(|| unsafe { text(found) })
    }

    /// Of an object's member.
    pub fn name(self) -> Cow<'a, str> {
        unsafe { text(sys::tare_value_name(self.0)) }
    }

    /// Of an array or an object.
    pub fn items(self) -> impl Iterator<Item = Self> {
        (0..).map_while(move |index| unsafe { Self::new(sys::tare_value_item(self.0, index)) })
    }
}

/// The tensors and metadata of a GGUF file or a Hugging Face folder, for graphs of your own.
#[derive(Clone)]
pub struct Checkpoint(pub(crate) Owned<sys::tare_checkpoint>);

impl Checkpoint {
    pub fn open(runtime: &Runtime, path: impl AsRef<Path>) -> Result<Self> {
        let path = c_string(path.as_ref())?;
        produce(|made, error| unsafe {
            sys::tare_checkpoint_open(runtime.0.0, path.as_ptr(), made, error)
        })
        .map(|made| Self(Owned(made)))
    }

    pub fn tensors(&self) -> impl Iterator<Item = Info<'_, sys::tare_tensor_info>> {
        unsafe { Info::list(|index| sys::tare_checkpoint_tensor(self.0.0, index)) }
    }

    pub fn metadata(&self, key: &str) -> Option<Value<'_>> {
        unsafe { Value::new(sys::tare_checkpoint_metadata(self.0.0, c_string(key).ok()?.as_ptr())) }
    }
}

#[derive(Clone)]
pub struct Tokenizer(pub(crate) Owned<sys::tare_tokenizer>);

impl Tokenizer {
    pub fn open(runtime: &Runtime, path: impl AsRef<Path>) -> Result<Self> {
        let path = c_string(path.as_ref())?;
        produce(|made, error| unsafe {
            sys::tare_tokenizer_open(runtime.0.0, path.as_ptr(), made, error)
        })
        .map(|made| Self(Owned(made)))
    }

    pub fn info(&self) -> &sys::tare_tokenizer_info {
        unsafe { &*sys::tare_tokenizer_describe(self.0.0) }
    }

    /// Each of them ends a reply.
    pub fn end_tokens(&self) -> &[Token] {
        unsafe { slice(self.info().end_tokens, self.info().end_token_count) }
    }

    /// Empty if it has none.
    pub fn chat_template(&self) -> Cow<'_, str> {
        unsafe { text(sys::tare_tokenizer_chat_template(self.0.0)) }
    }

    /// `flags` is 0, or has [`sys::TARE_ENCODE_ADD_SPECIAL`] and [`sys::TARE_ENCODE_PARSE_CONTROL`].
    pub fn encode(&self, text: &str, flags: u32) -> Result<Vec<Token>> {
        let (data, bytes) = (text.as_ptr().cast(), text.len() as u64);
        self.collect(|tokens, count, error| unsafe {
            sys::tare_tokenizer_encode(self.0.0, data, bytes, flags, tokens, count, error)
        })
    }

    /// `flags` is 0 or [`sys::TARE_DECODE_KEEP_CONTROL`].
    pub fn decode(&self, tokens: &[Token], flags: u32) -> Result<String> {
        let (data, count, mut bytes) = (tokens.as_ptr(), tokens.len() as u64, 0);
        let made = produce(|made, error| unsafe {
            sys::tare_tokenizer_decode(self.0.0, data, count, flags, made, &mut bytes, error)
        })?;
        let copy = String::from_utf8_lossy(unsafe { slice(made.cast(), bytes) }).into_owned();
        unsafe { sys::tare_tokenizer_free_text(self.0.0, made) };
        Ok(copy)
    }

    /// What a token stands for, which may be part of a character.
    pub fn bytes(&self, token: Token) -> Option<&[u8]> {
        let mut count = 0;
        let data = unsafe { sys::tare_tokenizer_bytes(self.0.0, token, &mut count) };
        (!data.is_null()).then(|| unsafe { slice(data.cast(), count) })
    }

    pub(crate) fn collect(
        &self,
        call: impl FnOnce(*mut *mut Token, *mut u64, *mut sys::tare_error) -> Status,
    ) -> Result<Vec<Token>> {
        let mut count = 0;
        let tokens = produce(|tokens, error| call(tokens, &mut count, error))?;
        let copy = unsafe { slice(tokens, count) }.to_vec();
        unsafe { sys::tare_tokenizer_free_tokens(self.0.0, tokens) };
        Ok(copy)
    }
}
