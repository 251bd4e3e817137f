// models.h, chat.h, embed.h and speech.h for C++20, in the manner of tare.hpp.
#ifndef TARE_MODELS_HPP
#define TARE_MODELS_HPP

#include <memory>
#include <optional>
#include <string_view>
#include <tare/chat.h>
#include <tare/embed.h>
#include <tare/speech.h>
#include <tare/tare.hpp>

namespace tare {

using Tokens = std::span<const tare_token>;

namespace detail {

// An empty view may have no address, which the C functions would take for a missing text.
inline const char *characters(std::string_view text) {
    return text.empty() ? "" : text.data();
}

} // namespace detail

// It refers to `text`, and does not copy it.
inline tare_message message(tare_role role, std::string_view text) {
    return {role, detail::characters(text), text.size()};
}

// Of a tare_piece or a tare_message.
template <class Item>
requires std::same_as<Item, tare_piece> || std::same_as<Item, tare_message> std::string_view
text(const Item &item) {
    return item.text_bytes == TARE_WHOLE_STRING ? std::string_view(item.text)
                                                : std::string_view(item.text, item.text_bytes);
}

inline std::span<const float> samples(const tare_audio &audio) {
    return {audio.samples, audio.sample_count};
}

struct Checkpoint : Handle<tare_checkpoint, tare_checkpoint_retain, tare_checkpoint_release> {
    using Handle::Handle;
    explicit Checkpoint(const std::string &path) : Checkpoint(Runtime(nullptr), path) {
    }
    Checkpoint(const Runtime &runtime, const std::string &path)
        : Handle(std::in_place, tare_checkpoint_open, runtime.get(), path.c_str()) {
    }

    Runtime runtime() const {
        return Runtime(tare_checkpoint_runtime(get()));
    }
    auto tensors() const {
        return detail::list(tare_checkpoint_tensor, get());
    }
    const tare_value *metadata(const std::string &key) const {
        return tare_checkpoint_metadata(get(), key.c_str());
    }
    tare_tensor weight(const std::string &name, Graph &graph) const {
        return call_for<tare_tensor>(tare_checkpoint_weight, get(), name.c_str(), graph.get());
    }
};

class Tokenizer : public Handle<tare_tokenizer, tare_tokenizer_retain, tare_tokenizer_release> {
    friend class ChatFormat;

    template <class Function, class... Arguments>
    std::vector<tare_token> collect(Function function, Arguments... arguments) const {
        tare_token *tokens = nullptr;
        auto count = call_for<uint64_t>(function, arguments..., &tokens);
        auto give_back = [this](tare_token *list) { tare_tokenizer_free_tokens(get(), list); };
        std::unique_ptr<tare_token, decltype(give_back)> owner(tokens, give_back);
        return {tokens, tokens + count};
    }

  public:
    using Handle::Handle;
    explicit Tokenizer(const std::string &path) : Tokenizer(Runtime(nullptr), path) {
    }
    Tokenizer(const Runtime &runtime, const std::string &path)
        : Handle(std::in_place, tare_tokenizer_open, runtime.get(), path.c_str()) {
    }

    tare_tokenizer_info describe() const {
        return *tare_tokenizer_describe(get());
    }
    std::vector<tare_token> encode(std::string_view text, uint32_t flags = 0) const {
        return collect(tare_tokenizer_encode, get(), detail::characters(text), text.size(), flags);
    }
    std::string decode(Tokens tokens, uint32_t flags = 0) const {
        char *text = nullptr;
        auto count = call_for<uint64_t>(tare_tokenizer_decode, get(), tokens.data(), tokens.size(),
                                        flags, &text);
        auto give_back = [this](char *made) { tare_tokenizer_free_text(get(), made); };
        std::unique_ptr<char, decltype(give_back)> owner(text, give_back);
        return {text, count};
    }
    std::string_view bytes(tare_token token) const {
        uint32_t count = 0;
        const char *found = tare_tokenizer_bytes(get(), token, &count);
        detail::require(found, "there is no such token");
        return {found, count};
    }
    bool is_control(tare_token token) const {
        return tare_tokenizer_is_control(get(), token);
    }
};

struct Model : Handle<tare_model, tare_model_retain, tare_model_release> {
    using Handle::Handle;
    explicit Model(const std::string &path, tare_model_options options = {})
        : Model(Runtime(nullptr), path, options) {
    }
    Model(const Runtime &runtime, const std::string &path, tare_model_options options = {})
        : Handle(std::in_place, tare_model_open, runtime.get(), path.c_str(),
                 detail::sized(options)) {
    }

    tare_model_info describe() const {
        return *tare_model_describe(get());
    }
    Runtime runtime() const {
        return Runtime(tare_model_runtime(get()));
    }
    Plan plan() const {
        return Plan(tare_model_plan(get()));
    }
    std::optional<Tokenizer> tokenizer() const {
        tare_tokenizer *found = tare_model_tokenizer(get());
        return found ? std::optional(Tokenizer(found)) : std::nullopt;
    }
    const tare_value *metadata(const std::string &key) const {
        return tare_model_metadata(get(), key.c_str());
    }
    uint32_t max_context() const {
        return call_for<uint32_t>(tare_model_max_context, get());
    }
    uint64_t min_budget(uint32_t pool = 0) const {
        return call_for<uint64_t>(tare_model_min_budget, get(), pool);
    }
    void load(tare_load_options options = {}) {
        call(tare_model_load, get(), detail::sized(options));
    }

    uint32_t sample_rate() const {
        return tare_speech_sample_rate(get());
    }
    std::vector<std::string> voices() const {
        std::vector<std::string> names;
        for (uint32_t index = 0; const char *name = tare_speech_voice(get(), index); index++)
            names.emplace_back(name);
        return names;
    }
};

struct Context : Handle<tare_context, tare_context_retain, tare_context_release> {
    using Handle::Handle;
    explicit Context(const Model &model) : Handle(std::in_place, tare_context_open, model.get()) {
    }

    // See Sequence::evaluation.
    void evaluate(std::span<const tare_evaluation> evaluations) {
        call(tare_context_evaluate, get(), evaluations.data(), detail::count(evaluations));
    }
};

struct Sequence : Handle<tare_sequence, tare_sequence_retain, tare_sequence_release> {
    using Reply = Stream<Handle, tare_piece, tare_sequence_next>;

    using Handle::Handle;
    // In a context of its own.
    explicit Sequence(const Model &model) : Handle(std::in_place, tare_sequence_open, model.get()) {
    }
    explicit Sequence(const Context &context)
        : Handle(std::in_place, tare_context_add_sequence, context.get()) {
    }
    // Another sequence, where the copy constructor gives another reference to this one.
    Sequence copy() {
        return {std::in_place, tare_sequence_copy, get()};
    }

    Context context() const {
        return Context(tare_sequence_context(get()));
    }
    Model model() const {
        return Model(tare_sequence_model(get()));
    }
    Tokens tokens() const {
        return {tare_sequence_tokens(get()), tare_sequence_length(get())};
    }
    uint32_t room() const {
        return tare_sequence_room(get());
    }
    void rewind(uint32_t length = 0) {
        call(tare_sequence_rewind, get(), length);
    }
    void cancel() const noexcept {
        tare_sequence_cancel(get());
    }
    void save(const std::string &path) {
        call(tare_sequence_save, get(), path.c_str());
    }
    void restore(const std::string &path) {
        call(tare_sequence_restore, get(), path.c_str());
    }

    void evaluate(Tokens tokens, uint32_t logit_rows = 1) {
        call(tare_sequence_evaluate, get(), tokens.data(), tokens.size(), logit_rows);
    }
    // The same, for Context::evaluate to do together with others. It refers to the tokens.
    tare_evaluation evaluation(Tokens tokens, uint32_t logit_rows = 1) {
        return {get(), tokens.data(), tokens.size(), logit_rows};
    }
    // Empty past the last row.
    std::span<const float> logits(uint32_t row = 0) const {
        const float *values = tare_sequence_logits(get(), row);
        return {values, values ? tare_model_describe(tare_sequence_model(get()))->logit_count : 0};
    }
    std::vector<tare_choice> top(uint32_t count, uint32_t row = 0) {
        std::vector<tare_choice> choices(count);
        call(tare_sequence_top, get(), row, choices.data(), count);
        return choices;
    }
    std::vector<float> score(Tokens tokens) {
        std::vector<float> scores(tokens.empty() ? 0 : tokens.size() - 1);
        call(tare_sequence_score, get(), tokens.data(), tokens.size(), scores.data());
        return scores;
    }
    void set_sampling(tare_sampling_options options) {
        call(tare_sequence_set_sampling, get(), detail::sized(options));
    }
    tare_token sample(uint32_t row = 0) {
        return call_for<tare_token>(tare_sequence_sample, get(), row);
    }

    Reply prompt(std::string_view text, tare_reply_options options = {}) {
        call(tare_sequence_prompt, get(), detail::characters(text), text.size(),
             detail::sized(options));
        return Reply(*this);
    }
    Reply prompt(Tokens tokens, tare_reply_options options = {}) {
        call(tare_sequence_prompt_tokens, get(), tokens.data(), tokens.size(),
             detail::sized(options));
        return Reply(*this);
    }
};

class ChatFormat
    : public Handle<tare_chat_format, tare_chat_format_retain, tare_chat_format_release> {
    Tokenizer tokenizer_; // the lists of tokens are its to free

  public:
    explicit ChatFormat(const Tokenizer &tokenizer, tare_chat_format_options options = {})
        : Handle(std::in_place, tare_chat_format_create, tokenizer.get(), detail::sized(options)),
          tokenizer_(tokenizer) {
    }

    tare_token end_token() const {
        return tare_chat_format_end_token(get());
    }
    std::vector<tare_token> encode(std::span<const tare_message> messages,
                                   uint32_t flags = 0) const {
        return tokenizer_.collect(tare_chat_format_encode, get(), messages.data(),
                                  detail::count(messages), flags);
    }
};

struct Chat : Handle<tare_chat, tare_chat_retain, tare_chat_release> {
    using Reply = Stream<Handle, tare_piece, tare_chat_next>;

    using Handle::Handle;
    explicit Chat(const Sequence &sequence)
        : Handle(std::in_place, tare_chat_open, sequence.get(), nullptr) {
    }
    Chat(const Sequence &sequence, const ChatFormat &format)
        : Handle(std::in_place, tare_chat_open, sequence.get(), format.get()) {
    }

    // Their texts are valid until the chat changes.
    auto messages() const {
        return detail::list(tare_chat_message, get());
    }
    void add(const tare_message &message) {
        call(tare_chat_add, get(), &message);
    }
    void rewind(uint32_t message_count) {
        call(tare_chat_rewind, get(), message_count);
    }

    // Replies to the messages that it has.
    Reply prompt(tare_reply_options options = {}) {
        call(tare_chat_prompt, get(), nullptr, detail::sized(options));
        return Reply(*this);
    }
    // Replies to a new message of the user's.
    Reply prompt(std::string_view text, tare_reply_options options = {}) {
        const tare_message added = message(TARE_ROLE_USER, text);
        call(tare_chat_prompt, get(), &added, detail::sized(options));
        return Reply(*this);
    }
};

class Embedder : public Handle<tare_embedder, tare_embedder_retain, tare_embedder_release> {
  public:
    using Handle::Handle;
    explicit Embedder(const Model &model, tare_embedder_options options = {})
        : Handle(std::in_place, tare_embedder_open, model.get(), detail::sized(options)) {
    }

    tare_embedder_info describe() const {
        return *tare_embedder_describe(get());
    }
    void cancel() const noexcept {
        tare_embedder_cancel(get());
    }

    // [texts, width]
    std::vector<float> embed(std::span<const std::string_view> texts) {
        std::vector<const char *> starts;
        std::vector<uint64_t> lengths;
        for (std::string_view text : texts) {
            starts.push_back(detail::characters(text));
            lengths.push_back(text.size());
        }
        std::vector<float> vectors(texts.size() * describe().width);
        call(tare_embedder_embed, get(), starts.data(), lengths.data(), texts.size(),
             vectors.data());
        return vectors;
    }
    std::vector<float> embed(std::span<const std::string> texts) {
        return embed(std::vector<std::string_view>(texts.begin(), texts.end()));
    }
    std::vector<float> embed(std::initializer_list<std::string_view> texts) {
        return embed(std::span(texts));
    }

    std::vector<tare_token> tokenize(std::string_view text) const {
        std::vector<tare_token> tokens(describe().max_tokens);
        uint32_t count = 0;
        call(tare_embedder_tokenize, get(), detail::characters(text), text.size(), tokens.data(),
             &count, nullptr);
        tokens.resize(count);
        return tokens;
    }
    // [tokens, width]
    std::vector<float> states(Tokens tokens) {
        const uint32_t count = detail::count(tokens);
        std::vector<float> values(tokens.size() * describe().width);
        call(tare_embedder_states, get(), tokens.data(), &count, 1U, values.data());
        return values;
    }
};

class Speaker : public Handle<tare_speaker, tare_speaker_retain, tare_speaker_release> {
    // The C speaker reads the text where it lies, so every reference to it keeps the latest one.
    std::shared_ptr<std::vector<char>> text_ = std::make_shared<std::vector<char>>();

  public:
    using Speech = Stream<Speaker, tare_audio, tare_speaker_next>;

    explicit Speaker(const Model &model) : Handle(std::in_place, tare_speaker_open, model.get()) {
    }

    void set_voice(const std::string &voice) {
        call(tare_speaker_set_voice, get(), voice.c_str());
    }
    void forget_voice() {
        call(tare_speaker_set_voice, get(), nullptr);
    }
    void cancel() const noexcept {
        tare_speaker_cancel(get());
    }

    Speech say(std::string_view text, tare_speech_options options = {}) {
        std::vector<char> kept(text.begin(), text.end());
        call(tare_speaker_say, get(), detail::characters({kept.data(), kept.size()}), kept.size(),
             detail::sized(options));
        text_->swap(kept);
        return Speech(*this);
    }
};

} // namespace tare
#endif
