// As decode.c, through C++.
#include <chrono>
#include <iostream>
#include <string>
#include <tare/models.hpp>

int main(int count, char **words) try {
    if (count != 3)
        return 2;
    using clock = std::chrono::steady_clock;
    tare::Sequence sequence{tare::Model(words[1])};
    auto reply = sequence.prompt(
        "Once", {.flags = TARE_REPLY_IGNORE_END, .max_tokens = std::stoul(words[2])});
    auto started = clock::now();
    for ([[maybe_unused]] const tare_piece &piece : reply) {
        std::cout << std::chrono::duration<double>(clock::now() - started).count() << '\n';
        started = clock::now();
    }
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
