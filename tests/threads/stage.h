/* What the programs of this folder share: a runtime, a model for each task, and pieces of work
 * whose results are summed up in a digest. Every helper ends the program if it fails. */
#ifndef TARE_TESTS_THREADS_STAGE_H
#define TARE_TESTS_THREADS_STAGE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <tare/chat.h>
#include <tare/embed.h>
#include <tare/speech.h>

#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

extern _Thread_local tare_error error;
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define OK(call) REQUIRE((call) == TARE_OK)
_Noreturn void give_up(const char *file, int line, const char *condition);

pthread_t start_thread(void *(*function)(void *), void *argument);
uint64_t digest_of(uint64_t digest, const void *data, size_t bytes);

/* Calls to the runtimes' allocator, and the bytes that it has given and not got back. */
uint64_t allocation_count(void);
uint64_t live_bytes(void);

enum { SEATS = 4, CONTEXT_TOKENS = 96, SEQUENCES = 3, NETWORK_ROWS = 48 };

/* The models are planned for SEATS sessions, and are not loaded yet. */
struct stage {
    tare_runtime *runtime;
    tare_model *writer, *reader;
    tare_model *voice; /* null on Vulkan, where its many pipelines would take long to compile */
    tare_chat_format *format;
    tare_program *network;
    tare_tensor input, output;
};

/* Takes main's arguments, which name a plugin. */
struct stage stage_open(int count, char **words);
void stage_retain(const struct stage *stage);
void stage_release(const struct stage *stage);

const char *writer_path(void);
extern const char *const prompts[SEQUENCES];
/* Draws at random, and the same for the same seed. */
void set_seed(tare_sequence *sequence, uint64_t seed);

/* These may be cancelled, and leave the digest of their result if they are not. */
tare_status run_network(const struct stage *stage, tare_session *session, uint64_t *digest);
tare_status embed_texts(tare_embedder *embedder, uint64_t *digest);
tare_status speak_text(tare_speaker *speaker, uint64_t *digest);

#endif
