// The C++ wrapper, a part at a time:  example-tour CHAT_MODEL EMBEDDING_MODEL SPEECH_MODEL
#include <algorithm>
#include <array>
#include <iostream>
#include <numeric>
#include <tare/models.hpp>

static void compute() {
    tare::Graph graph{tare::Runtime()};
    tare_tensor x = graph.input("x", TARE_TYPE_F32, {graph.symbol("rows", 1, 64), 2});
    tare_tensor weight = graph.constant("weight", {1, 2}, std::array{10.0F, 1.0F});
    tare_tensor y = graph.output("y", graph.matmul(x, weight));

    tare::Plan plan(graph);
    for (const tare_ledger &ledger : plan.ledgers())
        std::cout << ledger.pool << ": " << ledger.total << " bytes\n";

    tare::Session session{tare::Program(plan)};
    std::ranges::copy(std::array{4.0F, 2.0F}, session.values<float>(x).begin());
    session.run({1});
    std::cout << session.values<float>(y)[0] << '\n'; // 42
}

static void stream(const std::string &path) {
    tare::Sequence sequence{tare::Model(path)};
    for (const tare_piece &piece : sequence.prompt("Once upon a time", {.max_tokens = 100}))
        std::cout << tare::text(piece) << std::flush;
}

static void reply_together(const std::string &path) {
    tare::Context context(tare::Model(path, {.sequence_count = 2}));
    std::array replies = {tare::Sequence(context).prompt("Roses are", {.max_tokens = 20}),
                          tare::Sequence(context).prompt("Violets are", {.max_tokens = 20})};
    std::array<std::string, 2> texts;
    for (int round = 0; round < 20; round++)
        for (size_t i = 0; i < replies.size(); i++)
            if (const tare_piece *piece = replies[i].next())
                texts[i] += tare::text(*piece);
    std::cout << '\n' << texts[0] << '\n' << texts[1] << '\n';
}

static void converse(const std::string &path) {
    tare::Chat chat{tare::Sequence(tare::Model(path))};
    chat.add(tare::message(TARE_ROLE_SYSTEM, "Be brief."));
    for (const tare_piece &piece : chat.prompt("What is a tare?", {.max_tokens = 50}))
        std::cout << tare::text(piece);
}

static void compare(const std::string &path) {
    tare::Embedder embedder(tare::Model(path, {.task = TARE_TASK_EMBED}));
    std::vector<float> vectors = embedder.embed({"an empty crate", "a bare box"});
    auto second = vectors.begin() + embedder.describe().width;
    std::cout << std::inner_product(vectors.begin(), second, second, 0.0F) << '\n';
}

static void speak(const std::string &path) {
    tare::Speaker speaker{tare::Model(path)};
    std::vector<float> sound;
    for (const tare_audio &audio : speaker.say("Hello.", {.seed = 1}))
        std::ranges::copy(tare::samples(audio), std::back_inserter(sound));
    std::cout << sound.size() << " samples\n";
}

int main(int argc, char **argv) {
    if (argc != 4) {
        std::cerr << "usage: example-tour CHAT_MODEL EMBEDDING_MODEL SPEECH_MODEL\n";
        return 2;
    }
    try {
        compute();
        stream(argv[1]);
        reply_together(argv[1]);
        converse(argv[1]);
        compare(argv[2]);
        speak(argv[3]);
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
