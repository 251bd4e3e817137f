//! Sequences of tokens, and the contexts that own them.

use crate::error::{c_string, called_back, check, count, produce};
use crate::handle::{Owned, slice};
use crate::{
    Canceller, Choice, Error, Model, ReplyOptions, Result, SamplingOptions, Stop, Token, sys,
};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::{collections::HashMap, ffi::c_void, path::Path};

counted!(tare_context, tare_context_retain, tare_context_release, Send);
counted!(tare_sequence, tare_sequence_retain, tare_sequence_release, Send);

type Filter = Mutex<Box<dyn FnMut(&[Token], &mut [f32]) + Send>>;
type Progress = Box<dyn FnMut(u64, u64) -> bool + Send>;

/// A sequence, and the closures that the library points to.
struct Slot {
    handle: Owned<sys::tare_sequence>,
    filter: Option<Arc<Filter>>,
    progress: Option<Arc<Mutex<Progress>>>,
}

/// Names a sequence of one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SequenceId(u64);

/// A cache for the model's `sequence_count` sequences, which are computed together.
pub struct Context {
    handle: Owned<sys::tare_context>,
    slots: HashMap<SequenceId, Slot>,
}

impl Context {
    pub fn new(model: &Model) -> Result<Self> {
        let made =
            produce(|made, error| unsafe { sys::tare_context_open(model.0.0, made, error) })?;
        Ok(Self { handle: Owned(made), slots: HashMap::new() })
    }

    fn insert(
        &mut self,
        made: *mut sys::tare_sequence,
        filter: Option<Arc<Filter>>,
    ) -> Result<Sequence<'_>> {
        // One count for all contexts, so that none takes another's name for one of its own.
        static ADDED: AtomicU64 = AtomicU64::new(1);
        let id = SequenceId(ADDED.fetch_add(1, Ordering::Relaxed));
        self.slots.insert(id, Slot { handle: Owned(made), filter, progress: None });
        self.get(id)
    }

    /// An empty sequence, which stays until it is removed.
    pub fn add(&mut self) -> Result<Sequence<'_>> {
        let made = produce(|made, error| unsafe {
            sys::tare_context_add_sequence(self.handle.0, made, error)
        })?;
        self.insert(made, None)
    }

    /// Another sequence with the same tokens and sampling.
    pub fn copy(&mut self, id: SequenceId) -> Result<Sequence<'_>> {
        let from = self.get(id)?;
        let made =
            produce(|made, error| unsafe { sys::tare_sequence_copy(from.raw(), made, error) })?;
        let filter = from.slot.filter.clone();
        self.insert(made, filter)
    }

    pub fn get(&mut self, id: SequenceId) -> Result<Sequence<'_>> {
        let slot = self.slots.get_mut(&id);
        slot.map(|slot| Sequence { slot, id })
            .ok_or_else(|| Error::argument(format!("the context has no {id:?}")))
    }

    pub fn remove(&mut self, id: SequenceId) -> Result<()> {
        // A canceller may keep it in the context, and it must then compute no more.
        self.get(id)?.rewind(0)?;
        self.slots.remove(&id);
        Ok(())
    }

    /// [`Sequence::evaluate`] for each, in one batch.
    pub fn evaluate(&mut self, tokens: &[(SequenceId, &[Token])], logit_rows: u32) -> Result<()> {
        let items = tokens.iter().map(|&(id, tokens)| {
            Ok(sys::tare_evaluation {
                sequence: self.get(id)?.raw(),
                tokens: tokens.as_ptr(),
                token_count: tokens.len() as u64,
                logit_rows,
            })
        });
        let items = items.collect::<Result<Vec<_>>>()?;
        let count = count(items.len())?;
        check(|error| unsafe {
            sys::tare_context_evaluate(self.handle.0, items.as_ptr(), count, error)
        })
    }
}

/// Tokens and their cache. It borrows the whole context, whose logits any sequence may write over.
pub struct Sequence<'c> {
    slot: &'c mut Slot,
    id: SequenceId,
}

impl Sequence<'_> {
    pub(crate) fn raw(&self) -> *mut sys::tare_sequence {
        self.slot.handle.0
    }

    pub(crate) fn reborrow(&mut self) -> Sequence<'_> {
        Sequence { slot: self.slot, id: self.id }
    }

    pub fn id(&self) -> SequenceId {
        self.id
    }

    pub fn tokens(&self) -> &[Token] {
        unsafe {
            slice(sys::tare_sequence_tokens(self.raw()), sys::tare_sequence_length(self.raw()))
        }
    }

    /// How many more tokens it can take.
    pub fn room(&self) -> u32 {
        unsafe { sys::tare_sequence_room(self.raw()) }
    }

    pub fn rewind(&mut self, length: u32) -> Result<()> {
        check(|error| unsafe { sys::tare_sequence_rewind(self.raw(), length, error) })
    }

    pub fn canceller(&self) -> Canceller {
        Canceller::new(&self.slot.handle, sys::tare_sequence_cancel)
    }

    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = c_string(path.as_ref())?;
        check(|error| unsafe { sys::tare_sequence_save(self.raw(), path.as_ptr(), error) })
    }

    pub fn restore(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = c_string(path.as_ref())?;
        check(|error| unsafe { sys::tare_sequence_restore(self.raw(), path.as_ptr(), error) })
    }

    /// `progress` gets the tokens done and their total, and returns whether to go on.
    pub fn set_progress(&mut self, progress: impl FnMut(u64, u64) -> bool + Send + 'static) {
        unsafe extern "C" fn relay(progress: *mut c_void, done: u64, total: u64) -> i32 {
            let progress = unsafe { &*progress.cast::<Mutex<Progress>>() };
            called_back(|| progress.lock().is_ok_and(|mut progress| progress(done, total)))
        }
        let kept = self.slot.progress.insert(Arc::new(Mutex::new(Box::new(progress))));
        let context = Arc::as_ptr(kept).cast_mut().cast();
        unsafe { sys::tare_sequence_set_progress(self.raw(), Some(relay), context) }
    }

    pub fn set_sampling(&mut self, options: &SamplingOptions) -> Result<()> {
        check(|error| unsafe { sys::tare_sequence_set_sampling(self.raw(), &options.raw, error) })
    }

    /// Before each draw, `filter` gets the tokens so far and changes the logits after them.
    pub fn set_sampling_with(
        &mut self,
        options: &SamplingOptions,
        filter: impl FnMut(&[Token], &mut [f32]) + Send + 'static,
    ) -> Result<()> {
        unsafe extern "C" fn relay(
            filter: *mut c_void,
            tokens: *const Token,
            token_count: u32,
            logits: *mut f32,
            logit_count: u32,
        ) -> i32 {
            let (filter, tokens) =
                unsafe { (&*filter.cast::<Filter>(), slice(tokens, token_count)) };
            let logits = unsafe { std::slice::from_raw_parts_mut(logits, logit_count as usize) };
            called_back(|| filter.lock().map(|mut filter| filter(tokens, logits)).is_ok())
        }
        let filter: Arc<Filter> = Arc::new(Mutex::new(Box::new(filter)));
        let filter_context = Arc::as_ptr(&filter).cast_mut().cast();
        let raw = sys::tare_sampling_options { filter: Some(relay), filter_context, ..options.raw };
        check(|error| unsafe { sys::tare_sequence_set_sampling(self.raw(), &raw, error) })?;
        self.slot.filter = Some(filter);
        Ok(())
    }

    /// Appends tokens, and keeps the logits after each of the last `logit_rows`.
    pub fn evaluate(&mut self, tokens: &[Token], logit_rows: u32) -> Result<()> {
        let count = tokens.len() as u64;
        check(|error| unsafe {
            sys::tare_sequence_evaluate(self.raw(), tokens.as_ptr(), count, logit_rows, error)
        })
    }

    pub fn logits(&self, row: u32) -> Option<&[f32]> {
        let found = unsafe { sys::tare_sequence_logits(self.raw(), row) };
        let model = unsafe { &*sys::tare_model_describe(sys::tare_sequence_model(self.raw())) };
        (!found.is_null()).then(|| unsafe { slice(found, model.logit_count) })
    }

    /// The likeliest tokens of a row.
    pub fn top(&mut self, row: u32, count: u32) -> Result<Vec<Choice>> {
        let mut choices = vec![Choice::default(); count as usize];
        check(|error| unsafe {
            sys::tare_sequence_top(self.raw(), row, choices.as_mut_ptr(), count, error)
        })?;
        Ok(choices)
    }

    pub fn sample(&mut self, row: u32) -> Result<Token> {
        produce(|token, error| unsafe { sys::tare_sequence_sample(self.raw(), row, token, error) })
    }

    /// Appends tokens, and returns the log-probability of each after the first.
    pub fn score(&mut self, tokens: &[Token]) -> Result<Vec<f32>> {
        let mut scores = vec![0.0; tokens.len().saturating_sub(1)];
        let count = tokens.len() as u64;
        check(|error| unsafe {
            sys::tare_sequence_score(self.raw(), tokens.as_ptr(), count, scores.as_mut_ptr(), error)
        })?;
        Ok(scores)
    }

    /// Appends a text, and begins a reply to it.
    pub fn prompt(&mut self, text: &str, options: &ReplyOptions) -> Result<Reply<'_>> {
        let (data, bytes) = (text.as_ptr().cast(), text.len() as u64);
        options.with(|raw| {
            check(|error| unsafe { sys::tare_sequence_prompt(self.raw(), data, bytes, raw, error) })
        })?;
        Ok(self.reply())
    }

    pub fn prompt_tokens(&mut self, tokens: &[Token], options: &ReplyOptions) -> Result<Reply<'_>> {
        let count = tokens.len() as u64;
        options.with(|raw| {
            check(|error| unsafe {
                sys::tare_sequence_prompt_tokens(self.raw(), tokens.as_ptr(), count, raw, error)
            })
        })?;
        Ok(self.reply())
    }

    /// The rest of the reply that was begun. Those of a context share a batch if read in turn.
    pub fn reply(&mut self) -> Reply<'_> {
        Reply::new(self.raw(), sys::tare_sequence_next)
    }
}

/// A token of a reply, and its text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Piece {
    pub token: Option<Token>,
    pub text: String,
    /// Why this is the last, if it is.
    pub stop: Option<Stop>,
    pub dropped_tokens: u32,
    /// With `choice_count`: of the token, and the likeliest ones.
    pub log_probability: f32,
    pub choices: Vec<Choice>,
}

type Next<T> = unsafe extern "C" fn(
    *mut T,
    *mut *const sys::tare_piece,
    *mut sys::tare_error,
) -> crate::Status;

/// The pieces of a reply, each computed when it is asked for. It ends after an error.
pub struct Reply<'s>(Option<Box<dyn FnMut() -> Result<*const sys::tare_piece> + 's>>);

impl<'s> Reply<'s> {
    /// The caller ties `'s` to an exclusive borrow of the handle.
    pub(crate) fn new<T: 's>(handle: *mut T, next: Next<T>) -> Self {
        Self(Some(Box::new(move || produce(|piece, error| unsafe { next(handle, piece, error) }))))
    }

    /// All that is left of it.
    pub fn text(self) -> Result<String> {
        self.map(|piece| Ok(piece?.text)).collect()
    }
}

impl Iterator for Reply<'_> {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        let found = self.0.as_mut()?().inspect_err(|_| self.0 = None);
        let piece = found.map(|piece| unsafe { piece.as_ref() }).transpose()?;
        Some(piece.map(|piece| {
            Piece {
                token: (piece.token != sys::TARE_NO_TOKEN).then_some(piece.token),
                text: String::from_utf8_lossy(unsafe {
                    slice(piece.text.cast(), piece.text_bytes)
                })
                .into(),
                stop: (piece.stop != Stop::NONE).then_some(piece.stop),
                dropped_tokens: piece.dropped_tokens,
                log_probability: piece.log_probability,
                choices: unsafe { slice(piece.choices, piece.choice_count) }.to_vec(),
            }
        }))
    }
}
