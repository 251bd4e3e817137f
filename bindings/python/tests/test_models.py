import itertools
import logging
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tare
from fixtures import BARK, BERT, LLAMA, expected

EXPECTED = expected()
TOKENS = EXPECTED.tokens


def llama(**options):
    return tare.Model(LLAMA, cache_type="f32", **options)


def check_logits(sequence):
    wanted = EXPECTED.logits[len(sequence.tokens) - 1]
    np.testing.assert_allclose(sequence.logits(), wanted, atol=2e-4)


def test_scores_and_logits_are_those_of_transformers():
    sequence = tare.Sequence(llama(logit_rows=16))
    np.testing.assert_allclose(sequence.score(TOKENS[:7]), EXPECTED.scores[:6], atol=2e-4)
    sequence.evaluate(TOKENS[7:8].tolist())
    check_logits(sequence)
    best = np.argsort(-EXPECTED.logits[7])[:3].tolist()
    assert [choice.token for choice in sequence.top(3)] == best
    assert sequence.sample() == best[0]


def test_generating_streams_the_same_text():
    model = llama()
    options = {"max_tokens": 20, "ignore_end": True}
    whole = model.generate("in the", temperature=1, seed=3, **options)
    sequence = tare.Sequence(model)
    sequence.set_sampling(temperature=1, seed=3)
    pieces = list(sequence.prompt("in the", choice_count=2, **options))
    assert "".join(piece.text for piece in pieces) == whole != ""
    assert pieces[-1].stop == tare.Stop.LENGTH and len(pieces[0].choices) == 2
    prompt = model.tokenizer.encode("in the", add_special=True).tolist()
    assert sequence.tokens.tolist() == prompt + [piece.token for piece in pieces]

    sequence.rewind()
    sequence.set_sampling(temperature=1, seed=3)
    assert len(list(sequence.prompt(prompt, stop_tokens=[pieces[0].token], **options))) == 1


def test_tokens_decode_to_their_text():
    tokenizer, text = tare.Tokenizer(LLAMA), "déjà\0vu"
    start = tokenizer.info.start_token
    tokens = [start, *tokenizer.encode(text)]
    assert tokenizer.decode(tokens) == text and tokenizer.decode([]) == ""
    spelled = tokenizer.token_bytes(start).decode()
    assert tokenizer.decode(tokens, keep_control=True) == spelled + text != text
    with pytest.raises(tare.Error, match="token -1, at index 1"):
        tokenizer.decode([start, -1])


def test_sequences_share_a_context_and_a_file(tmp_path):
    context = tare.Context(llama(sequence_count=2))
    a, b = tare.Sequence(context), tare.Sequence(context)
    context.evaluate({a: TOKENS[:8], b: TOKENS[:101]})
    check_logits(a)
    check_logits(b)
    with pytest.raises(tare.BudgetError, match="planned for 2"):
        a.copy()
    b.rewind(100)
    b.save(tmp_path / "état")
    del b
    c = a.copy()
    c.restore(tmp_path / "état")
    c.evaluate(TOKENS[100:101])
    check_logits(c)


def test_callbacks_steer_and_raise():
    sequence = tare.Sequence(llama(batch_tokens=10))
    reports = []
    sequence.set_progress(lambda *report: reports.append(report))
    sequence.set_sampling(lambda tokens, logits: logits.put(tokens[-1] + 1, 1000))
    assert [piece.token for piece in sequence.prompt(range(15), max_tokens=2)] == [15, 16]
    assert reports == [(10, 15), (15, 15)]
    sequence.set_sampling(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        next(sequence.prompt())
    sequence.set_sampling(lambda *_: sequence.rewind())
    with pytest.raises(tare.Error, match="a callback cannot"):
        next(sequence.prompt())


def test_a_budget_is_kept_and_explained(caplog):
    least = llama().min_budget()
    with caplog.at_level(logging.WARNING, "tare"):
        model = llama(runtime=tare.Runtime(budgets={"host": least}))
    assert "to fit the budget" in caplog.text and model.plan.ledgers["host"].total <= least
    with pytest.raises(tare.BudgetError, match="smallest budget"):
        llama(runtime=tare.Runtime(budgets={"host": least - 1})).load()
    with pytest.raises(tare.ContextError, match="9 tokens"):
        tare.Sequence(llama(context_tokens=8)).evaluate(TOKENS[:9])
    with pytest.raises(ValueError, match="32 bits"):
        tare.Sequence(model).evaluate([1 << 32])


def endless():
    """A prompt of minutes. It is one batch, so no Python runs on this thread until it ends."""
    count = 100_000
    sequence = tare.Sequence(llama(context_tokens=count, batch_tokens=count))
    return sequence, np.zeros(count, np.int32)


def test_other_threads_run_meanwhile_and_can_cancel():
    sequence, tokens = endless()
    threading.Timer(0.1, sequence.cancel).start()
    with pytest.raises(tare.CancelledError):
        sequence.evaluate(tokens)


def press_ctrl_c_in(seconds):
    """The wait starts only at the end, since an interrupt inside Thread.start breaks its locks."""
    gate = threading.Lock()

    def press():
        with gate:
            time.sleep(seconds)
            os.kill(os.getpid(), signal.SIGINT)

    with gate:
        threading.Thread(target=press).start()


def test_ctrl_c_ends_a_call_and_leaves_the_sequence_usable():
    sequence, tokens = endless()
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_in(0.1)
        sequence.evaluate(tokens)
    assert len(sequence.tokens) == 0
    sequence.evaluate(TOKENS[:8])
    check_logits(sequence)


def test_threads_take_turns_on_a_context():
    context = tare.Context(llama(sequence_count=4))

    def work(_):
        sequence = tare.Sequence(context)
        for token in TOKENS[:101]:
            sequence.evaluate([token])
        return sequence.top(1)[0].token

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [EXPECTED.logits[100].argmax()] * 4


def test_a_chat_follows_its_format():
    model = llama()
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "
    chat_format = tare.ChatFormat(model.tokenizer, template_text=template)
    wanted = model.tokenizer.encode("system: be\nuser: hé\nassistant: ").tolist()
    assert chat_format.encode([("system", "be"), ("user", "hé")]).tolist() == wanted
    chat = tare.Chat(model, chat_format)
    chat.add("system", "be")
    reply = "".join(piece.text for piece in chat.prompt("hé", max_tokens=5))
    assert chat.sequence.tokens[: len(wanted)].tolist() == wanted
    assert chat.messages[1:] == [
        tare.Message(tare.Role.USER, "hé"),
        tare.Message(tare.Role.ASSISTANT, reply),
    ]


def test_vectors_are_those_of_sentence_transformers():
    texts = (BERT.parent / "texts.txt").read_text().splitlines()
    embedder = tare.Embedder(tare.Model(BERT), pooling="mean", scaling="none")
    states = [embedder.states(embedder.tokenize(text)) for text in texts]
    words = np.fromfile(BERT.parent / "expected/bert.bin", np.float32)
    first = 2 + len(texts) + sum(map(len, states))
    got = np.concatenate(states).ravel()
    np.testing.assert_allclose(got, words[first : first + got.size], atol=2e-5)
    means = [each.mean(0) for each in states]
    np.testing.assert_allclose(embedder.embed(texts), means, atol=2e-5)
    np.testing.assert_allclose(embedder.embed(texts[1]), means[1], atol=2e-5)


def test_speech_is_that_of_transformers():
    runtime = tare.Runtime()
    reference = tare.Checkpoint(BARK.parent / "voiced.safetensors", runtime)
    info = reference.tensors["samples"]
    wanted = np.fromfile(
        BARK.parent / "voiced.safetensors", np.float32, info.value_count, "", info.offset
    )
    speaker = tare.Speaker(tare.Model(BARK, runtime, cache_type="f32"))
    speaker.set_voice(speaker.voices[0])
    np.testing.assert_allclose(
        speaker.say(reference.metadata("__metadata__.text"), greedy=True), wanted, atol=1e-3
    )


def test_generating_again_after_a_failure_whose_traceback_lives():
    model = llama(context_tokens=16)
    with pytest.raises(tare.ContextError) as raised:
        model.generate("in the " * 20)
    assert model.generate("in", max_tokens=2, ignore_end=True) and raised.traceback


def interrupted(work, moment):
    """Presses Ctrl-C at that call or return, as those are where Python looks for signals."""
    moments = itertools.count()

    def watch(_, event, __):
        if event in ("call", "c_return") and next(moments) == moment:
            signal.raise_signal(signal.SIGINT)

    try:
        sys.setprofile(watch)
        work()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(moments) > moment


def test_ctrl_c_at_any_moment_leaves_everything_usable():
    model = llama(context_tokens=8)
    for moment in itertools.count():
        if not interrupted(lambda: tare.Sequence(model), moment):
            break
    sequence = tare.Sequence(model)
    for moment in itertools.count():
        if not interrupted(lambda: sequence.evaluate(TOKENS[:1]), moment):
            break
        sequence.rewind()
        sequence.evaluate(TOKENS[:8])
        check_logits(sequence)
        sequence.rewind()
    assert moment > 10


def test_ctrl_c_in_a_call_within_a_callback_cancels_nothing_later():
    outer, inner = (tare.Sequence(llama(batch_tokens=4)) for _ in range(2))
    inner.set_progress(lambda *_: signal.raise_signal(signal.SIGINT))
    outer.set_progress(lambda *_: inner.evaluate(TOKENS[:8]))
    with pytest.raises(KeyboardInterrupt):
        outer.evaluate(TOKENS[:8])
    for sequence in outer, inner:
        sequence.set_progress(None)
        sequence.evaluate(TOKENS[4:8])
        check_logits(sequence)


def test_ctrl_c_in_a_step_of_speech_does_not_cancel_the_next_text():
    speaker = tare.Speaker(tare.Model(BARK))
    speaker.set_voice(speaker.voices[0])
    wanted = speaker.say("hello", greedy=True)
    for _ in range(10):  # most land in a step
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c_in(0.005)
            for _ in range(1000):
                speaker.say("hello")
        np.testing.assert_array_equal(speaker.say("hello", greedy=True), wanted)
