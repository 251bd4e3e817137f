#include "models/families/settings.h"

#include "support/error.h"

#include <stdio.h>

struct key {
    char text[128];
};

bool settings_are_gguf(const struct settings *settings) {
    return checkpoint_format(settings->checkpoint) == CHECKPOINT_GGUF;
}

/* False if there is nothing to look up. */
static bool spell(const struct settings *settings, const char *gguf, const char *json,
                  struct key *key) {
    const char *name = settings_are_gguf(settings) ? gguf : json;
    const char *prefix =
        settings_are_gguf(settings) ? settings->gguf_prefix : settings->json_prefix;
    if (!name || settings->status)
        return false;
    snprintf(key->text, sizeof key->text, "%s%s%s", prefix ? prefix : "", prefix ? "." : "", name);
    return true;
}

const struct value *settings_find(const struct settings *settings, const char *gguf,
                                  const char *json) {
    struct key key;
    return spell(settings, gguf, json, &key) ? checkpoint_setting(settings->checkpoint, key.text)
                                             : NULL;
}

bool settings_is_null(const struct settings *settings, const char *json) {
    return checkpoint_setting_is_null(settings->checkpoint, json);
}

uint32_t settings_size(struct settings *settings, const char *gguf, const char *json, uint32_t min,
                       uint32_t max, uint32_t fallback) {
    struct key key;
    int64_t value = fallback;
    enum setting_need need = fallback == REQUIRED_SIZE ? SETTING_REQUIRED : SETTING_OPTIONAL;
    if (spell(settings, gguf, json, &key))
        settings->status = checkpoint_integer(settings->checkpoint, key.text, need, min, max,
                                              &value, settings->error);
    return settings->status ? 1 : (uint32_t)value;
}

double settings_real(struct settings *settings, const char *gguf, const char *json,
                     double fallback) {
    struct key key;
    double value = fallback;
    if (!spell(settings, gguf, json, &key))
        return fallback;
    settings->status =
        checkpoint_real(settings->checkpoint, key.text, SETTING_OPTIONAL, &value, settings->error);
    if (value <= 0 && value != fallback)
        settings_fail(settings, TARE_ERROR_FORMAT, "the setting %s must be above zero", key.text);
    return settings->status ? fallback : value;
}

bool settings_flag(struct settings *settings, const char *gguf, const char *json, bool fallback) {
    struct key key;
    if (spell(settings, gguf, json, &key))
        settings->status = checkpoint_boolean(settings->checkpoint, key.text, SETTING_OPTIONAL,
                                              &fallback, settings->error);
    return fallback;
}

const char *settings_text(struct settings *settings, const char *gguf, const char *json,
                          const char *fallback) {
    struct key key;
    if (spell(settings, gguf, json, &key))
        settings->status = checkpoint_string(settings->checkpoint, key.text, SETTING_OPTIONAL,
                                             &fallback, settings->error);
    return fallback;
}

void settings_expect(struct settings *settings, const char *gguf, const char *json,
                     double neutral) {
    struct key key;
    double value = neutral;
    if (spell(settings, gguf, json, &key) &&
        (checkpoint_real(settings->checkpoint, key.text, SETTING_OPTIONAL, &value, NULL) ||
         value != neutral))
        settings_fail(settings, TARE_ERROR_UNSUPPORTED, "tare cannot run a model with this %s",
                      key.text);
}

void settings_fail(struct settings *settings, tare_status status, const char *format, ...) {
    if (settings->status)
        return;
    settings->status = status;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(settings->error, status, format, arguments);
    va_end(arguments);
    error_prefix(settings->error, "%s", checkpoint_path(settings->checkpoint));
}
