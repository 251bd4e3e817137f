"""Builds a layer from a NumPy array, and runs it."""

import numpy as np
import tare

graph = tare.Graph()
x = graph.input("x", [graph.symbol("rows", 1, 64), 32])
weight = graph.weight("weight", np.ones((8, 32), np.float32))
y = graph.output("y", (x.matmul(weight) + 1).apply("relu"))

session = graph.plan().load().open()
session[x][:2] = 0.5
session.run(2)
print(session[y][:2])
