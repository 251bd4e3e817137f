"""Chats, embeds and speaks. The arguments are a model for each."""

import sys

import tare

chat_model, embedding_model, bark_model = sys.argv[1:]

chat = tare.Chat(tare.Model(chat_model))
print("".join(piece.text for piece in chat.prompt("Hello!", max_tokens=40)))

vectors = tare.Embedder(tare.Model(embedding_model)).embed(["a crate", "a box"])
print(vectors[0] @ vectors[1])

speaker = tare.Speaker(tare.Model(bark_model))
samples = speaker.say("Hello.", seed=1)
print(len(samples) / speaker.sample_rate)
