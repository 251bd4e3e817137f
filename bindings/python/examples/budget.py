"""Shows what a model will take within a budget, and reads no weight."""

import sys

import tare

runtime = tare.Runtime(budgets={"host": 2 << 30}, devices="cpu")
model = tare.Model(sys.argv[1], runtime, context_tokens=tare.CONTEXT_MAX, weight_type="q8_0")
print(model.info.context_tokens, model.plan.ledgers["host"].total, model.plan.nodes)
