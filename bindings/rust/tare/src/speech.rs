use crate::error::{c_string, check, produce};
use crate::handle::{Owned, slice, text};
use crate::{Canceller, Model, Result, SpeechOptions, SpeechStage, sys};
use std::{borrow::Cow, ffi::OsStr};

counted!(tare_speaker, tare_speaker_retain, tare_speaker_release, Send);

/// Text to speech.
pub struct Speaker(Owned<sys::tare_speaker>, Model);

impl Speaker {
    pub fn new(model: &Model) -> Result<Self> {
        produce(|made, error| unsafe { sys::tare_speaker_open(model.0.0, made, error) })
            .map(|made| Self(Owned(made), model.clone()))
    }

    pub fn sample_rate(&self) -> u32 {
        unsafe { sys::tare_speech_sample_rate(self.1.0.0) }
    }

    pub fn voices(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let names = (0..).map(|index| unsafe { sys::tare_speech_voice(self.1.0.0, index) });
        names.take_while(|name| !name.is_null()).map(|name| unsafe { text(name) })
    }

    /// One of the voices, or the path of an .npz file.
    pub fn set_voice(&mut self, voice: impl AsRef<OsStr>) -> Result<()> {
        let voice = c_string(voice)?;
        check(|error| unsafe { sys::tare_speaker_set_voice(self.0.0, voice.as_ptr(), error) })
    }

    pub fn canceller(&self) -> Canceller {
        Canceller::new(&self.0, sys::tare_speaker_cancel)
    }

    pub fn say<'a>(&'a mut self, text: &'a str, options: &SpeechOptions) -> Result<Speech<'a>> {
        let (data, bytes) = (text.as_ptr().cast(), text.len() as u64);
        check(|error| unsafe {
            sys::tare_speaker_say(self.0.0, data, bytes, &options.raw, error)
        })?;
        Ok(Speech(Some(self), text))
    }
}

/// What one step gave. Only steps of the codec have samples; the others tell of progress.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Audio<'a> {
    pub stage: SpeechStage,
    pub samples: Vec<f32>,
    pub done: u32,
    pub total: u32,
    pub passage: &'a str,
    /// Bits such as [`sys::TARE_AUDIO_CUT`]: the passage's audio may lack some of its text.
    pub warnings: u32,
}

/// The steps of speaking a text, each computed when it is asked for. It ends after an error.
pub struct Speech<'a>(Option<&'a mut Speaker>, &'a str);

impl<'a> Iterator for Speech<'a> {
    type Item = Result<Audio<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let speaker = self.0.as_ref()?.0.0;
        let found =
            produce(|audio, error| unsafe { sys::tare_speaker_next(speaker, audio, error) });
        let audio = found
            .inspect_err(|_| self.0 = None)
            .map(|audio| unsafe { audio.as_ref() })
            .transpose()?;
        Some(audio.map(|audio| Audio {
            stage: audio.stage,
            samples: unsafe { slice(audio.samples, audio.sample_count) }.to_vec(),
            done: audio.done,
            total: audio.total,
            passage: &self.1[audio.text_offset as usize..][..audio.text_bytes as usize],
            warnings: audio.warnings,
        }))
    }
}
