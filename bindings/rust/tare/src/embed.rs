use crate::error::{check, count, produce};
use crate::handle::Owned;
use crate::{Canceller, EmbedderOptions, Model, Result, Token, sys};

counted!(tare_embedder, tare_embedder_retain, tare_embedder_release, Send);

/// Vectors for texts. A model that generates must be opened with `Task::EMBED`.
pub struct Embedder(Owned<sys::tare_embedder>);

impl Embedder {
    pub fn new(model: &Model, options: &EmbedderOptions) -> Result<Self> {
        produce(|made, error| unsafe {
            sys::tare_embedder_open(model.0.0, &options.raw, made, error)
        })
        .map(|made| Self(Owned(made)))
    }

    pub fn info(&self) -> &sys::tare_embedder_info {
        unsafe { &*sys::tare_embedder_describe(self.0.0) }
    }

    pub fn canceller(&self) -> Canceller {
        Canceller::new(&self.0, sys::tare_embedder_cancel)
    }

    /// `width` values for each text, one after the other. Many at once are faster.
    pub fn embed(&mut self, texts: &[impl AsRef<str>]) -> Result<Vec<f32>> {
        let parts =
            texts.iter().map(AsRef::as_ref).map(|text| (text.as_ptr().cast(), text.len() as u64));
        let (data, bytes): (Vec<*const std::ffi::c_char>, Vec<_>) = parts.unzip();
        let mut vectors = vec![0.0; texts.len() * self.info().width as usize];
        check(|error| unsafe {
            sys::tare_embedder_embed(
                self.0.0,
                data.as_ptr(),
                bytes.as_ptr(),
                texts.len() as u64,
                vectors.as_mut_ptr(),
                error,
            )
        })?;
        Ok(vectors)
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<Token>> {
        let mut tokens = vec![0; self.info().max_tokens as usize];
        let (data, bytes) = (text.as_ptr().cast(), text.len() as u64);
        let count = produce(|count, error| unsafe {
            sys::tare_embedder_tokenize(
                self.0.0,
                data,
                bytes,
                tokens.as_mut_ptr(),
                count,
                std::ptr::null_mut(),
                error,
            )
        })?;
        tokens.truncate(count as usize);
        Ok(tokens)
    }

    /// The last hidden state of each token of one text.
    pub fn states(&mut self, tokens: &[Token]) -> Result<Vec<f32>> {
        let count = count(tokens.len())?;
        let mut states = vec![0.0; tokens.len() * self.info().width as usize];
        check(|error| unsafe {
            sys::tare_embedder_states(
                self.0.0,
                tokens.as_ptr(),
                &count,
                1,
                states.as_mut_ptr(),
                error,
            )
        })?;
        Ok(states)
    }
}
