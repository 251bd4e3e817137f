#include "cli/arguments/options.h"

#include "support/numbers.h"

#define FIELD(name) offsetof(struct arguments, name)
#define MAX_TOKENS INT32_MAX
/* Every reader of JSON keeps whole numbers up to here exact. */
#define MAX_SEED 0x1p53

const struct option_row options[] = {
    {GROUP_TEXT, 'p', "prompt", "TEXT", KIND_STRING, FIELD(prompt), .help = "The text"},
    {GROUP_TEXT, 'f', "file", "FILE", KIND_STRING, FIELD(file),
     .help = "Read the text from a file; - is standard input"},
    {GROUP_TEXT, 0, "literal", NULL, KIND_FLAG, FIELD(literal),
     .help = "Text that spells a control token, such as <|endoftext|>, stays text"},
    {GROUP_TEXT, 0, "exact", NULL, KIND_FLAG, FIELD(exact),
     .help = "Keep the file's byte-order mark, CRLF line ends and zero bytes"},

    {GROUP_CHAT, 0, "system", "TEXT", KIND_STRING, FIELD(system),
     .help = "The system message (default: the template's own, if it has one)"},
    {GROUP_CHAT, 0, "template", "FILE", KIND_STRING, FIELD(template),
     .help = "A Jinja chat template to use instead of the model's"},
    {GROUP_CHAT, 0, "variables", "LIST", KIND_STRING, FIELD(variables),
     .help = "Variables for the template, as in 'enable_thinking=false'"},

    {GROUP_REPLY, 'n', "max-tokens", "N", KIND_COUNT, FIELD(max_tokens),
     .help = "Most tokens to write (default: until the text or the context ends)",
     .max = MAX_TOKENS},
    {GROUP_REPLY, 0, "stop", "TEXT", KIND_STRINGS, FIELD(stops),
     .help = "Stop before this text; may be repeated", .min = 1, .max = TARE_MAX_STOP_BYTES},
    {GROUP_REPLY, 0, "ignore-eos", NULL, KIND_FLAG, FIELD(ignore_end),
     .help = "Go on past the model's end tokens"},
    {GROUP_REPLY, 0, "shift", NULL, KIND_FLAG, FIELD(shift),
     .help = "At a full context, drop the older half, or a chat's oldest turns"},
    {GROUP_KEEP, 0, "keep", "N", KIND_COUNT, FIELD(keep),
     .help = "Tokens from the start that a shift keeps too", .max = MAX_TOKENS, .preset = "0"},

    {GROUP_SPEECH, 'o', "output", "FILE", KIND_STRING, FIELD(output),
     .help = "The WAV file to write; - is standard output"},
    {GROUP_SPEECH, 0, "voice", "V", KIND_STRING, FIELD(voice),
     .help = "One of the model's voices, or an .npz file (default: one is made up and kept)"},
    {GROUP_SPEECH, 0, "voices", NULL, KIND_FLAG, FIELD(lists_voices),
     .help = "List the model's voices instead of speaking"},
    {GROUP_SPEECH, 0, "end-probability", "P", KIND_REAL, FIELD(end_probability),
     .help = "End a passage as soon as its end is likelier than P; 0 is off", .max = 1,
     .preset = "0"},

    {GROUP_CHANCE, 0, "temp", "T", KIND_REAL, FIELD(temperature),
     .help = "Temperature; 0 takes the likeliest token (default: 0.8, or for speech the model's)",
     .max = 1000},
    {GROUP_CHANCE, 0, "seed", "S", KIND_COUNT, FIELD(seed),
     .help = "Seed of the random numbers (default: a new one, which is reported)", .max = MAX_SEED},
    {GROUP_SAMPLING, 0, "top-k", "K", KIND_COUNT, FIELD(top_k),
     .help = "Draw from the K likeliest tokens; 0 is off", .max = MAX_TOKENS, .preset = "40"},
    {GROUP_SAMPLING, 0, "top-p", "P", KIND_REAL, FIELD(top_p),
     .help = "Draw from the likeliest tokens that add up to P; 1 is off", .max = 1,
     .preset = "0.95"},
    {GROUP_SAMPLING, 0, "min-p", "P", KIND_REAL, FIELD(min_p),
     .help = "Leave out tokens less than P times as likely as the best; 0 is off", .max = 1,
     .preset = "0.05"},
    {GROUP_SAMPLING, 0, "repeat-penalty", "R", KIND_REAL, FIELD(repeat_penalty),
     .help = "Above 1, makes tokens that are in the context less likely", .min = 0.01, .max = 100,
     .preset = "1"},

    /* The names are in the order of tare_pooling and tare_scaling. */
    {GROUP_EMBED, 0, "pooling", "mean|first|last", KIND_CHOICE, FIELD(pooling),
     .help = "Which tokens' states make the vector (default: the model's own)"},
    {GROUP_EMBED, 0, "scaling", "unit|none", KIND_CHOICE, FIELD(scaling),
     .help = "Whether vectors get a length of 1 (default: the model's own, or else unit)"},
    {GROUP_EMBED, 0, "truncate", NULL, KIND_FLAG, FIELD(truncate),
     .help = "Embed the beginning of a line that is too long, and say how many were"},

    {GROUP_BENCH, 0, "prefill", "N", KIND_COUNT, FIELD(prefill),
     .help = "Tokens to compute in batches; 0 skips this", .max = MAX_TOKENS / 2, .preset = "512"},
    {GROUP_BENCH, 0, "decode", "N", KIND_COUNT, FIELD(decode),
     .help = "Tokens to compute one by one; 0 skips this", .max = MAX_TOKENS / 2, .preset = "128"},
    {GROUP_BENCH, 0, "depth", "N", KIND_COUNT, FIELD(depth),
     .help = "Tokens already in the context", .max = MAX_TOKENS / 2, .preset = "0"},
    {GROUP_BENCH, 0, "repeat", "N", KIND_COUNT, FIELD(repeat),
     .help = "Timings to take the median of", .min = 1, .max = MAX_TIMINGS, .preset = "5"},

    {GROUP_SAVED, 0, "restore", "FILE", KIND_STRING, FIELD(restore),
     .help = "Begin with the tokens and cache of this file; the text follows them"},
    {GROUP_SAVED, 0, "save", "FILE", KIND_STRING, FIELD(save),
     .help = "Write the tokens and cache to this file at the end"},

    {GROUP_PAGE, 0, "html", "FILE", KIND_STRING, FIELD(html),
     .help = "Also draw the plan, as one self-contained page"},
    {GROUP_TRACE, 0, "trace", "FILE", KIND_STRING, FIELD(trace),
     .help = "Write each step's measured and predicted time, for Perfetto; the run is slower"},

    {GROUP_PLANNING, 0, "ctx", "N|max", KIND_CONTEXT, FIELD(context),
     .help = "Longest context; max is the longest that fits (default: the model's own, at most "
             "8192, lowered if it must be)",
     .min = 1, .max = MAX_TOKENS},
    {GROUP_PLANNING, 0, "batch", "N", KIND_COUNT, FIELD(batch),
     .help = "Most tokens computed at once (default: the planner's choice)", .min = 1,
     .max = MAX_TOKENS},
    {GROUP_PLANNING, 0, "cache", "TYPE", KIND_CACHE, FIELD(cache),
     .help = "Type of the KV cache: f16, f32 or q8_0", .preset = "f16"},
    {GROUP_PLANNING, 0, "quantize", "TYPE", KIND_WEIGHTS, FIELD(quantize),
     .help =
         "Quantise float weights while loading: q8_0, q6_k, q5_k, q5_1, q5_0, q4_k, q4_1 or q4_0"},
    {GROUP_PLANNING, 0, "no-mmap", NULL, KIND_FLAG, FIELD(no_mmap),
     .help = "Read the weights into memory instead of mapping them"},
    {GROUP_PLANNING, 0, "pin", "GLOB=DEVICE", KIND_PIN, FIELD(pins),
     .help = "Keep the weights and caches whose names match on a device, as in 'blk.*.ffn_*=cpu'; "
             "may be repeated, and the first match counts"},
    {GROUP_DRAFT, 0, "draft", NULL, KIND_FLAG, FIELD(draft),
     .help = "Write faster where the reply repeats earlier text, by checking guesses in a batch"},
    {GROUP_SEQUENCES, 0, "sequences", "N", KIND_COUNT, FIELD(sequences),
     .help = "Sequences that share the context and are computed together", .min = 1,
     .max = TARE_MAX_SEQUENCES, .preset = "1"},

    {GROUP_CHECK, 0, "only", "PREFIX", KIND_STRING, FIELD(only),
     .help = "Run only the cases whose names begin so, as in product/"},

    {GROUP_CALIBRATION, 0, "missing", NULL, KIND_FLAG, FIELD(missing),
     .help = "Measure only the devices that never have been"},

    {GROUP_DEVICES, 0, "budget", "POOL=SIZE", KIND_BUDGET, FIELD(budgets),
     .help = "Hard limit on memory, such as host=2GiB; may be repeated (default: what is "
             "available now)"},
    {GROUP_DEVICES, 0, "device", "NAME", KIND_STRINGS, FIELD(devices),
     .help = "A device to use; repeat it in order of preference. The CPU takes what they leave "
             "(default: TARE_DEVICES)",
     .min = 1, .max = MAX_NAME_BYTES - 1},
    {GROUP_DEVICES, 0, "exclude", "NAME", KIND_STRINGS, FIELD(exclusions),
     .help = "A device to leave idle; may be repeated", .min = 1, .max = MAX_NAME_BYTES - 1},
    {GROUP_DEVICES, 't', "threads", "N", KIND_COUNT, FIELD(threads),
     .help = "Threads (default: from CPU affinity and the cgroup quota)", .min = 1, .max = 1024},
    {GROUP_COSTS, 0, "costs", "FILE", KIND_STRING, FIELD(costs),
     .help = "Take the speed of devices from a file like that of 'tare calibrate --json'"},

    {GROUP_GENERAL, 0, "json", NULL, KIND_FLAG, FIELD(json),
     .help = "Print the result, or the error, as one JSON object"},
    {GROUP_GENERAL, 'v', "verbose", NULL, KIND_FLAG, FIELD(verbose),
     .help = "Print the runtime's whole log"},
    {GROUP_GENERAL, 'h', "help", NULL, KIND_FLAG, FIELD(help), .help = "Print this help"},
    {GROUP_GENERAL, 0, "version", NULL, KIND_FLAG, FIELD(version), .help = "Print the version"},
};

const int option_count = COUNT_OF(options);
_Static_assert(COUNT_OF(options) <= MAX_OPTIONS, "there is room for each row");
