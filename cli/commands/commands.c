#include "cli/commands/commands.h"

#include "cli/arguments/options.h"

const struct command commands[] = {
    {"run", command_run,
     GROUP_TEXT | GROUP_REPLY | GROUP_KEEP | GROUP_CHANCE | GROUP_SAMPLING | GROUP_SAVED |
         GROUP_TRACE | GROUP_DRAFT | GROUPS_PLANNING,
     .takes_model = true, .task = TARE_TASK_GENERATE, .summary = "Continue a text",
     .details = "The new text is printed as it is written, and Ctrl-C ends it. Without a text, the "
                "model begins from its start token.",
     .example = "hf:openai-community/gpt2 -p 'Once upon a time' -n 64"},
    {"chat", command_chat,
     GROUP_CHAT | GROUP_REPLY | GROUP_CHANCE | GROUP_SAMPLING | GROUP_DRAFT | GROUPS_PLANNING,
     .takes_model = true, .task = TARE_TASK_GENERATE, .model_flags = TARE_MODEL_CHAT,
     .summary = "Converse with a model, in the format of its chat template",
     .details =
         "Each line of standard input is a message, and a backslash at its end continues it. "
         "Ctrl-C stops a reply and keeps the conversation. --shift drops the oldest whole "
         "turns. With --json, each reply is an object on a line of its own.",
     .example = "hf:HuggingFaceTB/SmolLM2-135M-Instruct --system 'Be brief.' --shift"},
    {"plan", command_plan,
     GROUP_TEXT | GROUP_PAGE | GROUP_DRAFT | GROUP_SEQUENCES | GROUPS_PLANNING, .takes_model = true,
     .summary = "Show the memory that a model will take, without loading it",
     .details = "The figures are those of 'tare run' with the same options. Only headers are read "
                "or downloaded, and a budget may be more than this machine has. A text matters "
                "only if it is long enough to need memory of its own.",
     .example = "hf:openai-community/gpt2 --budget host=600MiB --html plan.html"},
    {"score", command_score, GROUP_TEXT | GROUPS_PLANNING, .takes_model = true,
     .task = TARE_TASK_GENERATE, .needs_text = true,
     .summary = "Print the log-probability of each token of a text",
     .details = "Logarithms are natural. The first token has none; it is the start token if the "
                "model expects one. The perplexity comes last.",
     .example = "hf:openai-community/gpt2 -f essay.txt --cache f32"},
    {"embed", command_embed, GROUP_TEXT | GROUP_EMBED | GROUPS_PLANNING, .takes_model = true,
     .task = TARE_TASK_EMBED, .needs_text = true, .reads_lines = true,
     .summary = "Print a vector for each line of a text",
     .details = "The vectors come in the order of the lines, one on each line, as soon as they are "
                "computed. A line that is longer than the context ends the run, unless --truncate "
                "is given.",
     .example = "hf:sentence-transformers/all-MiniLM-L6-v2 -f sentences.txt"},
    {"speak", command_speak, GROUP_TEXT | GROUP_SPEECH | GROUP_CHANCE | GROUPS_PLANNING,
     .takes_model = true, .task = TARE_TASK_SPEAK, .summary = "Speak a text, with a Bark model",
     .details = "A text of any length is spoken a few sentences at a time, in one voice. The audio "
                "is written as it is made, and Ctrl-C ends it. A pipe gets the AU format.",
     .example = "hf:suno/bark-small -f article.txt -o article.wav --voice v2/en_speaker_6"},
    {"tokenize", command_tokenize, GROUP_TEXT, .takes_model = true, .needs_text = true,
     .summary = "Print the token ids of a text",
     .details = "No special token is added. A GGUF file that holds only a vocabulary will do.",
     .example = "hf:openai-community/gpt2 -p 'Hello, world'"},
    {"bench", command_bench, GROUP_BENCH | GROUP_SEQUENCES | GROUPS_PLANNING, .takes_model = true,
     .task = TARE_TASK_GENERATE, .summary = "Measure tokens a second",
     .details = "After a warm-up, each part is timed on seeded random tokens, starting from "
                "--depth tokens of context. Without --ctx, the context is just long enough.",
     .example = "model.gguf --prefill 512 --decode 64 --depth 4096"},
    {"devices", command_devices, GROUP_DEVICES | GROUP_COSTS, .lists_devices = true,
     .summary = "List the devices, pools of memory and plugins",
     .details = "Whatever was passed over is listed with the reason, and each device with the "
                "source of its costs.",
     .example = "--json"},
    {"calibrate", command_calibrate, GROUP_CALIBRATION | GROUP_DEVICES,
     .summary = "Measure the speed of the devices again",
     .details = "It takes two seconds, and is best done on an idle machine. Later plans with as "
                "many threads use the figures. With --json it prints what --costs reads.",
     .example = "--json > costs.json"},
    {"check", command_check, GROUP_CHECK, .takes_plugin = true,
     .summary = "Test a plugin's devices against the reference",
     .details = "PLUGIN is a name that 'tare devices' lists, or the path of a library. Each case "
                "runs many small graphs, and checks their results and which bytes they write. A "
                "graph with a node that the device declines counts as skipped.",
     .example = "vulkan --only attention/"},
    {0},
};

bool command_takes(const struct command *command, unsigned group) {
    return (command->groups | GROUP_GENERAL) & group;
}
