#include "tests/cli/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char TEMPLATE[] =
    "{% for m in messages %}{% if m.role == 'system' and m.content == 'no' %}"
    "{{ raise_exception('Not that.') }}{% endif %}<|start|>{{ m.content }}<|end|>{% endfor %}";

static void enter(void) {
    sandbox_enter();
    file_write("chat.jinja", TEMPLATE, strlen(TEMPLATE));
}

TestSuite(chat, .init = enter, .fini = sandbox_leave);

/* A message of N digits takes N + 2 tokens. */
#define CHAT "chat", FIXTURE("llama"), "--template", "chat.jinja", "--seed", "1", "--ignore-eos"

static const char *input(const char *text) {
    return file_write("input", text, strlen(text));
}

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

Test(chat, lines_as_people_save_them_give_the_same_replies) {
    struct outcome clean = SPAWN(WORDS(CHAT, "-n", "3", "--json"), .input = input("1\\\n23\n45\n"));
    cr_assert_eq(clean.status, 0, "%s", clean.messages);
    json_t *first = json_loads(clean.output, JSON_DISABLE_EOF_CHECK, NULL);
    cr_expect(integer_at(first, "context_tokens") == 6 + 3 &&
              !strcmp(string_at(first, "stop"), "length"));
    json_decref(first);
    cr_expect_eq(count_of(clean.output, "\n"), 3, "two replies, and the plan");
    struct outcome saved =
        SPAWN(WORDS(CHAT, "-n", "3", "--json"), .input = input("\xEF\xBB\xBF"
                                                               "1\\\r\n23\r\n \r\n\r\n45"));
    cr_expect(strncmp(saved.output, clean.output,
                      strstr(clean.output, "\"context\"") - clean.output) == 0,
              "%s", saved.output);
}

Test(chat, replies_cannot_drive_a_terminal_even_through_a_pipe) {
    struct outcome outcome =
        SPAWN(WORDS(CHAT, "-n", "900", "--temp", "99", "--top-k", "0", "--top-p", "1"),
              .input = input("1\n"));
    cr_assert(outcome.status == 0 && strstr(outcome.output, "\\x1b"));
    for (size_t i = 0; i < outcome.output_bytes; i++)
        cr_assert((uint8_t)outcome.output[i] >= ' ' || outcome.output[i] == '\n' ||
                  outcome.output[i] == '\t');
}

Test(chat, a_full_context_is_explained_and_a_shift_goes_on) {
    struct outcome full = SPAWN(WORDS(CHAT, "--ctx", "16"), .input = input("1\n2\n"));
    cr_expect_eq(full.status, 4);
    cr_expect(strstr(full.messages, "context of 16 tokens is full; --shift goes on") &&
                  strstr(full.messages, "--shift drops the oldest turns"),
              "%s", full.messages);
    struct outcome shifted = SPAWN(WORDS(CHAT, "--ctx", "16", "--shift", "-n", "20", "--json"),
                                   .input = input("1\n2\n"));
    cr_expect(shifted.status == 0 && count_of(shifted.output, "\"length\"") == 2, "%s",
              shifted.messages);
}

Test(chat, what_cannot_be_done_is_refused_by_name) {
    check_failure(TARE("chat", FIXTURE("llama")), 1,
                  "no chat template, and tare guesses none; --template");
    check_failure(TARE("chat", FIXTURE("llama"), "--template", "chatml"), 1,
                  "chatml: No such file");
    check_failure(TARE(CHAT, "--system", "no"), 2,
                  "--system: the chat template refuses these messages: Not that.");
    check_failure(TARE(CHAT, "--variables", "a"), 2, "variables: expected =");
    check_failure(TARE(CHAT, "--keep", "1"), 2, "no option --keep");
    check_failure(TARE(CHAT, "-n", "0"), 2, "at least 1");
    check_failure(SPAWN(WORDS(CHAT), .input = input("caf\xE9\n")), 1, "line 1 is not UTF-8");
    check_failure(SPAWN(WORDS(CHAT, "--ctx", "8"), .input = input(text_of("%0300d", 1))), 4,
                  "longer than the limit");
    check_failure(SPAWN(WORDS(CHAT, "--ctx", "8"), .input = input("\n1234567\n")), 4,
                  "line 2: the conversation has 9 tokens, but the context holds 8");
}

Test(chat, a_script_goes_on_through_shifts) {
    FILE *script = fopen("input", "we");
    for (int turn = 0; turn < 100; turn++)
        fprintf(script, "%0*d\n", 1 + turn % 17, turn);
    fclose(script);
    struct outcome outcome =
        SPAWN(WORDS(CHAT, "--system", "Be brief.", "--ctx", "64", "-n", "4", "--shift", "--json"),
              .input = "input");
    cr_assert_eq(outcome.status, 0, "%s", outcome.messages);
    cr_expect_eq(count_of(outcome.output, "\"stop\": \"length\""), 100);
    cr_expect_geq(count_of(outcome.messages, "dropped"), 20);
}

/* ---- On a terminal ---- */

static int terminal;

static void type(const char *text) {
    cr_assert_eq(write(terminal, text, strlen(text)), (ssize_t)strlen(text));
}

static const char *await(const char *path, const char *part, int count) {
    const char *text;
    for (int tries = 0; count_of(text = file_read(path, NULL), part) < count; tries++) {
        cr_assert_lt(tries, 10000, "no '%s' in: %s", part, text);
        usleep(10000);
    }
    return text;
}

Test(chat, a_terminal_keeps_its_conversation_through_interrupts_and_mistakes) {
    terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    struct child child = child_start(
        (struct launch){WORDS(CHAT, "--shift", "--ctx", "32", "--system", "0", "--json"),
                        .input = ptsname(terminal)});
    await(child.messages_path, "> ", 1);
    kill(child.id, SIGINT);
    await(child.messages_path, "> ", 2);
    type("\xFF\n");
    await(child.messages_path, "> ", 3);
    /* Pasted lines are one message, here one that is too long. */
    type("1234567890123456\n12345678901");
    usleep(100000);
    type("\n");
    cr_expect(strstr(await(child.messages_path, "> ", 4), "has 33 tokens"));

    for (int turn = 1; turn <= 2; turn++) {
        int shifts = count_of(file_read(child.messages_path, NULL), "dropped");
        type("1\n");
        await(child.messages_path, "dropped", shifts + 2);
        kill(child.id, SIGINT);
        await(child.output_path, "\"cancelled\"", turn);
        await(child.messages_path, "> ", 4 + turn);
    }
    type("/clear\n");
    await(child.messages_path, "> ", 7);
    type("\4");
    struct outcome outcome = child_finish(child);
    cr_expect(outcome.status == 0 && strstr(outcome.messages, "not UTF-8"), "%s", outcome.messages);
    cr_expect_eq(count_of(outcome.output, "\"stop\""), 2);
    close(terminal);
}
