import gc
import itertools

import numpy as np
import pytest
import tare
from fixtures import LLAMA


def random(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def computed(graph, tensor):
    output = graph.output("result", tensor)
    session = graph.plan().load().open()
    session.run()
    return session[output]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def test_operators_match_numpy():
    graph = tare.Graph()
    a, w = random(5, 32), random(8, 32)
    x = graph.weight("a", a).norm("rms_norm", epsilon=0).matmul(graph.weight("w", w)) / 4
    x = x.concat(2 * x - 1, 1).slice(1, 4, 8).gather(graph.weight("rows", np.int32([4, 0, 2])))
    assert (x.shape, x.type) == ((3, 8), tare.Type.F32)
    x = x.reshape(3, 2, 4)
    got = computed(graph, x.attention(x, x, scale=1.0).permute(1, 0, 2).apply("tanh"))

    y = a / np.sqrt((a * a).mean(1, keepdims=True)) @ w.T / 4
    y = np.concatenate([y, 2 * y - 1], 1)[[4, 0, 2], 4:12].reshape(3, 2, 4).transpose(1, 0, 2)
    np.testing.assert_allclose(got, np.tanh(softmax(y @ y.transpose(0, 2, 1)) @ y), atol=1e-5)


def test_options_take_tensors():
    graph = tare.Graph()
    x, w, b = random(9, 1), random(1, 3, 1), random(1)
    y = graph.weight("x", x).convolve(graph.weight("w", w), bias=graph.weight("b", b), lookahead=1)
    wanted = np.correlate(x[:, 0], w[0, :, 0], "same") + b
    np.testing.assert_allclose(computed(graph, y)[:, 0], wanted, atol=1e-5)


def layer():
    graph = tare.Graph(tare.Runtime(devices="cpu"))
    x = graph.input("x", [graph.symbol("rows", 1, 4), 32])
    weight = random(300, 32)
    y = graph.output("y", x.matmul(graph.weight("w", weight)))
    plan = graph.plan()
    program = plan.load()
    return weight, x, y, [graph.runtime, graph, plan, program, program.open()]


def test_arrays_go_in_and_out_in_place():
    weight, x, y, (*_, plan, _, session) = layer()
    inputs, outputs = session[x], session[y]
    assert np.shares_memory(inputs, session[x]) and outputs.shape == (4, 300)
    inputs[:3] = random(3, 32)
    weight *= 2  # which shows only if the graph has no copy
    session.run(3)
    np.testing.assert_allclose(outputs[:3], random(3, 32) @ weight.T, atol=1e-4)
    ledger = plan.ledgers["host"]
    assert plan.info.fits and plan.nodes["cpu"] >= 1 and ledger.total > ledger.activations > 0


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::4])
def test_objects_can_be_dropped_in_any_order(order):
    weight, x, y, objects = layer()
    session = objects.pop()
    inputs, outputs, wanted = session[x], session[y], weight.sum(1)
    del weight, x, y
    for index in order:
        objects[index] = None
        gc.collect()
    inputs[:] = 1
    session.run(1)
    del session, inputs
    gc.collect()
    np.testing.assert_allclose(outputs[0], wanted, atol=1e-4)


def test_a_checkpoint_gives_weights_and_metadata():
    graph = tare.Graph()
    checkpoint = tare.Checkpoint(LLAMA, graph.runtime)
    info = checkpoint.tensors["model.norm.weight"]
    assert info.shape == (checkpoint.metadata()["hidden_size"],) and info.type == tare.Type.BF16
    halves = np.fromfile(LLAMA / "model.safetensors", np.uint16, info.value_count, "", info.offset)
    got = computed(graph, graph.weight(info.name, checkpoint).cast("f32"))
    np.testing.assert_array_equal(got, (halves.astype(np.uint32) << 16).view(np.float32))


def test_mistakes_raise():
    _, x, _, (*_, session) = layer()
    other = tare.Graph()
    z = other.input("z", [2, 3])
    with pytest.raises(tare.Error, match="rows is 5") as raised:
        session.run(5)
    assert raised.value.status == tare.Status.ERROR_BOUNDS
    with pytest.raises(KeyError):
        session[z]
    with pytest.raises(ValueError, match="another graph"):
        z + x
    with pytest.raises(ValueError, match="'sine' is not one of"):
        z.apply("sine")
    with pytest.raises(TypeError, match="float64"):
        other.weight("w", np.zeros(3))
    with pytest.raises(TypeError, match="unknown option 'threads'"):
        tare.Runtime(threads=2)
    with pytest.raises(tare.Error, match="matmul"):
        z.matmul(other.input("w", [4, 5]))
