//! Conversations, in the format of the model's own template.

use crate::error::{check, count, produce};
use crate::handle::{Owned, slice};
use crate::{
    ChatFormatOptions, Info, Reply, ReplyOptions, Result, Role, Sequence, Token, Tokenizer, sys,
};
use std::borrow::Cow;

counted!(tare_chat_format, tare_chat_format_retain, tare_chat_format_release, Send, Sync);
counted!(tare_chat, tare_chat_retain, tare_chat_release, Send);

fn message(role: Role, text: &str) -> sys::tare_message {
    sys::tare_message { role, text: text.as_ptr().cast(), text_bytes: text.len() as u64 }
}

#[derive(Clone)]
pub struct ChatFormat(Owned<sys::tare_chat_format>, Tokenizer);

impl ChatFormat {
    pub fn new(tokenizer: &Tokenizer, options: &ChatFormatOptions) -> Result<Self> {
        options
            .with(|raw| {
                produce(|made, error| unsafe {
                    sys::tare_chat_format_create(tokenizer.0.0, raw, made, error)
                })
            })
            .map(|made| Self(Owned(made), tokenizer.clone()))
    }

    pub fn encode(&self, messages: &[(Role, &str)], begin_reply: bool) -> Result<Vec<Token>> {
        let raw: Vec<_> = messages.iter().map(|&(role, text)| message(role, text)).collect();
        let (length, flags) =
            (count(raw.len())?, if begin_reply { sys::TARE_FORMAT_BEGIN_REPLY } else { 0 });
        self.1.collect(|tokens, count, error| unsafe {
            sys::tare_chat_format_encode(
                self.0.0,
                raw.as_ptr(),
                length,
                flags,
                tokens,
                count,
                error,
            )
        })
    }
}

/// Messages, and the sequence that follows them.
pub struct Chat<'c>(Owned<sys::tare_chat>, Sequence<'c>);

impl<'c> Chat<'c> {
    /// Sampling and cancelling are those of the sequence. With no format it has the model's own.
    pub fn new(sequence: Sequence<'c>, format: Option<&ChatFormat>) -> Result<Self> {
        let format = format.map_or(std::ptr::null_mut(), |format| format.0.0);
        produce(|made, error| unsafe { sys::tare_chat_open(sequence.raw(), format, made, error) })
            .map(|made| Self(Owned(made), sequence))
    }

    pub fn sequence(&self) -> &Sequence<'c> {
        &self.1
    }

    /// To change its sampling between replies, or to save it.
    pub fn sequence_mut(&mut self) -> Sequence<'_> {
        self.1.reborrow()
    }

    pub fn messages(&self) -> impl Iterator<Item = (Role, Cow<'_, str>)> {
        unsafe { Info::list(|index| sys::tare_chat_message(self.0.0, index)) }.map(|each| {
            (
                each.role,
                String::from_utf8_lossy(unsafe { slice(each.text.cast(), each.text_bytes) }),
            )
        })
    }

    /// Appends a message, such as the system's, and computes nothing.
    pub fn add(&mut self, role: Role, text: &str) -> Result<()> {
        check(|error| unsafe { sys::tare_chat_add(self.0.0, &message(role, text), error) })
    }

    pub fn rewind(&mut self, message_count: u32) -> Result<()> {
        check(|error| unsafe { sys::tare_chat_rewind(self.0.0, message_count, error) })
    }

    /// Appends the user's message, and begins a reply to it.
    pub fn prompt(&mut self, text: &str, options: &ReplyOptions) -> Result<Reply<'_>> {
        let message = message(Role::USER, text);
        options.with(|raw| {
            check(|error| unsafe { sys::tare_chat_prompt(self.0.0, &message, raw, error) })
        })?;
        Ok(Reply::new(self.0.0, sys::tare_chat_next))
    }
}
