"""Text to speech."""

import warnings
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from ._calls import Turn, Worker, call, listed
from ._convert import Floats, Options, Path, array, string
from ._declared import Audio, SpeechOptions, text
from ._native import ffi, lib
from .model import Model


class Speaker(Worker):
    _kind = "speaker"

    def __init__(self, model: Model) -> None:
        model.load()
        self._turn = Turn()
        self._open(lib.tare_speaker_open, model._handle)
        self.sample_rate: int = lib.tare_speech_sample_rate(model._handle)
        self.voices = [text(name) for name in listed(lib.tare_speech_voice, model._handle)]

    def _take_cancellation(self, function: Any, *arguments: Any) -> None:
        # The text may have ended, and only a step of one takes it.
        lib.tare_speaker_say(self._handle, b"a", 1, ffi.NULL, ffi.NULL)
        function(*arguments, ffi.NULL)

    def set_voice(self, voice: Path | None) -> None:
        """One of `voices`, an .npz file, or None for one that the model makes up."""
        with self._turn():
            call(
                lib.tare_speaker_set_voice,
                self._handle,
                string(voice, is_path=True) if voice else ffi.NULL,
            )

    def stream(self, text: str, **options: Unpack[SpeechOptions]) -> Iterator[tuple[Audio, Floats]]:
        """Each step's progress and warnings, with its samples; most steps have none."""
        raw, given = text.encode(), Options("tare_speech_options", options)
        with self._turn():
            call(lib.tare_speaker_say, self._handle, raw, len(raw), given.c)
            self._text = raw  # the speaker does not copy it
        return self._steps()

    def _steps(self) -> Iterator[tuple[Audio, Floats]]:
        found = ffi.new("tare_audio **")
        while True:
            with self._turn():
                self._compute(lib.tare_speaker_next, self._handle, found)
                if not (audio := found[0]):
                    return
                step = (
                    Audio.read(audio),
                    array(audio.samples, 4 * audio.sample_count, np.float32, None).copy(),
                )
            yield step

    def say(self, text: str, **options: Unpack[SpeechOptions]) -> Floats:
        """All the samples. It warns of a passage whose audio may lack some of its text."""
        parts = [np.empty(0, np.float32)]
        for audio, samples in self.stream(text, **options):
            parts.append(samples)
            if audio.warnings:
                passage = text.encode()[audio.text_offset :][: audio.text_bytes].decode()
                warnings.warn(f"some of this may not have been spoken: {passage!r}", stacklevel=2)
        return np.concatenate(parts)
