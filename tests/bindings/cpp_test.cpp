// The C++ wrapper: that each method reaches its C function with the right arguments, and that
// references, exceptions and ranges behave. It includes nothing from the checkout.
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <criterion/criterion.h>
#include <cstdlib>
#include <ranges>
#include <tare/models.hpp>
#include <tare/plugin.h>
#include <unistd.h>

#define FIXTURES TARE_SOURCE_DIR "/tests/models/"

namespace {

using Floats = std::vector<float>;
using Ids = std::vector<tare_token>;

static_assert(std::ranges::input_range<tare::Sequence::Reply>);
static_assert(std::is_nothrow_move_constructible_v<tare::Session>);
static_assert(sizeof(tare::Model) == sizeof(void *));
static_assert(!std::is_convertible_v<tare_model *, tare::Model>);

const char *const LLAMA = FIXTURES "fixtures/llama.gguf";
constexpr tare_reply_options SIX = {.flags = TARE_REPLY_IGNORE_END, .max_tokens = 6};

std::atomic<int64_t> live_bytes;
const tare_allocator counting = {
    nullptr,
    [](void *, uint64_t bytes, uint64_t alignment) {
        live_bytes += static_cast<int64_t>(bytes);
        return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
    },
    [](void *, void *memory, uint64_t bytes) {
        live_bytes -= static_cast<int64_t>(bytes);
        std::free(memory);
    }};

tare::Runtime runtime() {
    return tare::Runtime({.allocator = &counting, .devices = "cpu", .cache_folder = ""});
}

void check(bool condition, const char *text, int line) {
    cr_assert(condition, "line %d: %s", line, text);
}
#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

template <class Action> bool throws(tare_status status, std::string_view words, Action action) {
    try {
        action();
    } catch (const tare::Error &error) {
        return error.status() == status &&
               std::string_view(error.what()).find(words) != std::string_view::npos;
    }
    return false;
}
#define REFUSED(call, status, words) CHECK(throws(status, words, [&] { call; }))

bool near(std::span<const float> a, std::span<const float> b) {
    return std::ranges::equal(a, b, [](float x, float y) { return std::abs(x - y) < 1e-4F; });
}

Ids tokens_of(auto &&reply) {
    Ids tokens;
    for (const tare_piece &piece : reply)
        tokens.push_back(piece.token);
    return tokens;
}

void check_all_is_freed() {
    CHECK(live_bytes == 0);
}

} // namespace

TestSuite(cpp, .fini = check_all_is_freed);

Test(cpp, a_session_outlives_what_it_was_made_from) {
    tare_tensor x, y;
    std::optional<tare::Session> session;
    {
        tare::Runtime own = runtime();
        tare::Graph graph(own);
        x = graph.input("x", TARE_TYPE_F32, {graph.symbol("rows", 1, 3), 2});
        y = graph.output("y", graph.matmul(x, graph.constant("w", {1, 2}, Floats{10, 1})));
        tare::Plan plan(graph);
        tare::Program program(plan);
        CHECK(plan.describe().fits && plan.node_count(0) + plan.node_count(1) > 0);
        CHECK(plan.ledgers().size() == own.pools().size() && !own.devices().empty());
        CHECK(program.plan().ledgers().at(0).total == own.reserved_bytes());
        CHECK(std::ranges::any_of(plan.residents(), [](auto &it) { return *it.name == 'w'; }));
        session.emplace(program);
    }
    tare::Session copy = *session, moved = std::move(*session);
    CHECK(!session->get() && copy.get() == moved.get());
    *session = copy;

    CHECK(copy.values<float>(x).size() == 6);
    std::ranges::copy(Floats{1, 2, 3, 4}, copy.values<float>(x).begin());
    moved.run({2});
    CHECK(near(session->values<float>(y).first(2), Floats{12, 34}));
    REFUSED(copy.run({4}), TARE_ERROR_BOUNDS, "rows");
    REFUSED(copy.values<int32_t>(x), TARE_ERROR_ARGUMENT, "type");
    REFUSED(copy.view(0), TARE_ERROR_ARGUMENT, "neither");
    copy.cancel();
    REFUSED(copy.run({2}), TARE_ERROR_CANCELLED, "");
}

Test(cpp, operators_take_their_arguments_in_order) {
    tare::Runtime own = runtime();
    tare::Graph graph(own);
    const Floats stored = {0, 1, 2, 3, 4};
    tare::Source source(own, std::as_bytes(std::span(stored)));
    tare_tensor x = graph.input("x", TARE_TYPE_F32, {2, 2});
    tare_tensor order = graph.input("order", TARE_TYPE_I32, {2});
    tare_tensor w = graph.weight("w", TARE_TYPE_F32, {2, 2}, source, sizeof(float));
    tare_tensor taps = graph.reshape(w, {1, 2, 2}), heads = graph.reshape(x, {2, 1, 2});
    tare_tensor state = graph.state("state", TARE_TYPE_F32, {2, 2});
    tare_tensor turn = graph.constant("turn", {1}, Floats{std::acos(0.0F)});
    tare_tensor zeros = graph.constant("zeros", {8, 2}, Floats(16));
    tare_tensor gates = graph.constant("gates", {1, 8}, Floats(8));
    const tare_custom last = {
        .struct_size = sizeof last,
        .name = "test.fill",
        .shape = [](void *, const tare_custom_call *call, tare_error *) -> tare_status {
            *call->result = *call->inputs[call->input_count - 1];
            return TARE_OK;
        },
        .run = [](void *, const tare_custom_call *call, tare_error *) -> tare_status {
            std::fill_n(static_cast<float *>(call->result->data), 4,
                        *static_cast<const float *>(call->parameters));
            return TARE_OK;
        }};

    // x is {5, 6, 7, 8}, w is {1, 2, 3, 4}, and the order is {1, 0}.
    std::vector<std::pair<tare_tensor, Floats>> cases = {
        {graph.permute(x, {1, 0}), {5, 7, 6, 8}},
        {graph.slice(x, 0, 1, 1), {7, 8}},
        {graph.concat(x, w, 1), {5, 6, 1, 2, 7, 8, 3, 4}},
        {graph.gather(x, order), {7, 8, 5, 6}},
        {graph.cast(graph.write(state, order, x), TARE_TYPE_F32), {7, 8, 5, 6}},
        {graph.binary(TARE_OP_SUBTRACT, x, w), {4, 4, 4, 4}},
        {graph.name("sums", graph.unary(TARE_OP_SUM, x)), {11, 15}},
        {graph.norm(TARE_OP_LAYER_NORM, x, 0, graph.constant("bias", {2}, Floats{1, 2}), 0.75F),
         {0.5, 2.5, 0.5, 2.5}},
        {graph.attention(heads, heads, graph.reshape(w, {2, 1, 2}), {.scale = -9}), {1, 2, 1, 2}},
        {graph.rotate(heads, graph.rotary_table(order, turn, 2), TARE_PAIRING_ADJACENT),
         {-12, 10, 14, 16}},
        {graph.convolve(x, taps, {.stride = 2}), {70}},
        {graph.convolve_transposed(x, taps), {17, 62}},
        {graph.pick_steps(x, 0, order), {7, 8, 5, 6}},
        {graph.lstm(gates, zeros, w), {std::tanh(1.5F) / 2, std::tanh(2.0F) / 2, 1.5, 2}},
        {graph.custom(&last, {order, x}, std::as_bytes(std::span(stored).last(1))), {4, 4, 4, 4}}};
    for (auto &[tensor, expected] : cases)
        tensor = graph.output(std::to_string(tensor), tensor);
    CHECK(graph.type(order) == TARE_TYPE_I32 && graph.rank(taps) == 3 && graph.dim(taps, 0) == 1);

    tare::Session session{tare::Program(tare::Plan(graph))};
    std::ranges::copy(Floats{5, 6, 7, 8}, session.values<float>(x).begin());
    std::ranges::copy(Ids{1, 0}, session.values<int32_t>(order).begin());
    session.run();
    for (size_t i = 0; i < cases.size(); i++)
        cr_expect(near(session.values<float>(cases[i].first), cases[i].second), "case %zu", i);
}

Test(cpp, mistakes_are_thrown_where_they_are_made) {
    tare::Graph graph(runtime());
    tare_tensor x = graph.input("x", TARE_TYPE_F32, {2, 3});
    REFUSED(graph.constant("w", {2, 2}, Floats(3)), TARE_ERROR_ARGUMENT, "size of its shape");
    REFUSED(graph.permute(x, {0}), TARE_ERROR_ARGUMENT, "each axis");
    REFUSED(graph.reshape(x, {7}), TARE_ERROR_ARGUMENT, "reshape");
    REFUSED(tare::Model(runtime(), "absent.gguf"), TARE_ERROR_FILE, "absent.gguf");

    const tare_budget little = {"host", 1};
    tare::Model model(tare::Runtime({.budget_count = 1, .budgets = &little}), LLAMA);
    CHECK(!model.plan().describe().fits && model.min_budget() > 1 && model.max_context() == 0);
    REFUSED(model.load(), TARE_ERROR_BUDGET, "host");
}

Test(cpp, files_give_tokens_and_tensors) {
    tare::Tokenizer tokenizer(runtime(), LLAMA);
    std::string joined;
    for (tare_token token : tokenizer.encode(std::string_view("déjà vu!").substr(0, 9)))
        joined += tokenizer.bytes(token);
    CHECK(joined == "déjà vu" && tokenizer.encode({}).empty());
    CHECK(tokenizer.is_control(tokenizer.describe().start_token));
    REFUSED(tokenizer.bytes(-1), TARE_ERROR_ARGUMENT, "token");
    CHECK(tokenizer.decode(tokenizer.encode(joined)) == joined && tokenizer.decode({}).empty());
    REFUSED(tokenizer.decode(std::vector{-1}), TARE_ERROR_BOUNDS, "token -1");

    tare::Checkpoint file(runtime(), LLAMA);
    tare::Graph graph(file.runtime());
    const tare_tensor_info first = file.tensors().at(0);
    CHECK(graph.dim(file.weight(first.name, graph), 0) == first.shape[0]);
    CHECK(tare_value_integer(file.metadata("llama.block_count"), 0) == 2);
}

Test(cpp, a_reply_is_what_sampling_each_token_gives) {
    tare::Model model(runtime(), LLAMA, {.context_tokens = 64, .logit_rows = 8});
    tare::Sequence sequence(model);
    const Ids prompt = model.tokenizer()->encode("Once", TARE_ENCODE_ADD_SPECIAL);
    sequence.set_sampling({.temperature = 1, .seed = 3});
    const Ids reply = tokens_of(sequence.prompt("Once", SIX));
    CHECK(reply.size() == 6 && sequence.room() == 64 - sequence.tokens().size());

    sequence.rewind();
    sequence.set_sampling({.temperature = 1, .seed = 3});
    sequence.evaluate(prompt);
    std::span<const float> logits = sequence.logits();
    CHECK(logits.size() == model.describe().logit_count && sequence.logits(1).empty());
    const tare_choice best = sequence.top(2).at(0);
    CHECK(std::ranges::max_element(logits) - logits.begin() == best.token);
    for (tare_token token : reply) {
        CHECK(sequence.sample() == token);
        sequence.evaluate({&token, 1});
    }

    Ids scored = prompt;
    scored.push_back(best.token);
    sequence.rewind();
    CHECK(std::abs(sequence.score(scored).at(prompt.size() - 1) - best.log_probability) < 1e-2);

    char path[] = "/tmp/tare-cpp-XXXXXX";
    close(mkstemp(path));
    const Ids saved(sequence.tokens().begin(), sequence.tokens().end());
    sequence.save(path);
    sequence.rewind();
    sequence.restore(path);
    unlink(path);
    CHECK(std::ranges::equal(sequence.tokens(), saved));

    auto cancelled = sequence.prompt(prompt);
    sequence.cancel();
    CHECK(cancelled.next()->stop == TARE_STOP_CANCELLED && !cancelled.next());
}

Test(cpp, sequences_of_one_context_reply_as_they_do_alone) {
    tare::Model model(runtime(), LLAMA,
                      {.cache_type = TARE_TYPE_F32, .session_count = 3, .sequence_count = 3});
    const std::array<Ids, 2> prompts = {Ids{1, 2, 3}, Ids{9, 8}};
    tare::Context context(model);
    std::array sequences = {tare::Sequence(context), tare::Sequence(context)};
    context.evaluate(
        std::array{sequences[0].evaluation(prompts[0]), sequences[1].evaluation(prompts[1])});
    tare::Sequence twin = sequences[1].copy();
    CHECK(twin.get() != sequences[1].get() && std::ranges::equal(twin.tokens(), prompts[1]));
    CHECK(twin.context().get() == context.get() && twin.model().get() == model.get());

    std::array replies = {sequences[0].prompt("", SIX), sequences[1].prompt("", SIX)};
    std::array<Ids, 2> together;
    for (int turn = 0; const tare_piece *piece = replies[turn % 2].next(); turn++)
        together[turn % 2].push_back(piece->token);
    // A reply keeps its sequence alive.
    for (int i = 0; i < 2; i++) {
        tare::Sequence::Reply alone = tare::Sequence(model).prompt(prompts[i], SIX);
        CHECK(together[i].size() == 6 && tokens_of(alone) == together[i]);
    }
}

Test(cpp, a_chat_keeps_its_messages) {
    tare::Model model(runtime(), LLAMA, {.context_tokens = 256});
    tare::Sequence sequence(model);
    const tare::ChatFormat format(
        *model.tokenizer(),
        {.template_text = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
                          "{% if add_generation_prompt %}assistant: {% endif %}"});
    tare::Chat chat(sequence, format);
    chat.add(tare::message(TARE_ROLE_SYSTEM, "Be brief."));
    std::string reply;
    for (const tare_piece &piece : chat.prompt("Hello", SIX))
        reply += tare::text(piece);
    const auto messages = chat.messages();
    CHECK(messages.size() == 3 && messages[1].role == TARE_ROLE_USER);
    CHECK(tare::text(messages[1]) == "Hello" && tare::text(messages[2]) == reply);

    const Ids asked = format.encode(std::span(messages).first(2), TARE_FORMAT_BEGIN_REPLY);
    CHECK(asked == model.tokenizer()->encode("system: Be brief.\nuser: Hello\nassistant: "));
    CHECK(std::ranges::equal(asked, sequence.tokens().first(asked.size())));
    chat.rewind(2);
    CHECK(tokens_of(chat.prompt(SIX)).size() == 6 && tare::text(chat.messages().at(2)) == reply);
}

Test(cpp, an_embedding_is_the_mean_of_its_states) {
    tare::Embedder embedder(tare::Model(runtime(), FIXTURES "embed/fixtures/bert"),
                            {.pooling = TARE_POOLING_MEAN, .scaling = TARE_SCALING_NONE});
    const size_t width = embedder.describe().width;
    const Floats vectors = embedder.embed({"", "a cat"});
    CHECK(vectors == embedder.embed(std::vector<std::string>{"", "a cat"}));

    const Ids tokens = embedder.tokenize("a cat");
    const Floats states = embedder.states(tokens);
    Floats mean(width);
    for (size_t i = 0; i < states.size(); i++)
        mean[i % width] += states[i] / static_cast<float>(tokens.size());
    CHECK(vectors.size() == 2 * width && near(std::span(vectors).last(width), mean));
    embedder.cancel();
    REFUSED(embedder.embed({"a"}), TARE_ERROR_CANCELLED, "");
}

Test(cpp, speech_keeps_its_own_copy_of_the_text) {
    tare::Model model(runtime(), FIXTURES "bark/fixtures/tiny");
    tare::Speaker speaker(model);
    CHECK(model.sample_rate() > 0);
    speaker.set_voice(model.voices().at(0));
    std::array<Floats, 2> sounds;
    for (Floats &sound : sounds) {
        std::string text = "Hello";
        auto speech = speaker.say(text, {.seed = 1});
        if (&sound == &sounds[1]) {
            text.assign(text.size(), '?');
            REFUSED(speaker.say("\xFF"), TARE_ERROR_ARGUMENT, "UTF-8");
        }
        for (const tare_audio &audio : speech)
            std::ranges::copy(tare::samples(audio), std::back_inserter(sound));
    }
    CHECK(!sounds[0].empty() && sounds[0] == sounds[1]);
    speaker.forget_voice();
    speaker.cancel();
    REFUSED(speaker.say("Hello").next(), TARE_ERROR_CANCELLED, "");
}
