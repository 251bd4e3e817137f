/* The post-processor of a tokenizer.json, as the tokens that go before and after a text. */
#include "models/tokenizer/folder.h"

static tare_status add_listed(struct folder *folder, struct token_list *list,
                              const struct value *number, tare_error *error) {
    tare_token token = tokenizer_token(folder->tokenizer, value_natural(number));
    if (token == TARE_NO_TOKEN)
        return fail(error, TARE_ERROR_FORMAT, "its post_processor adds a token that it lacks");
    return token_list_add(list, token, error);
}

static tare_status read_template(struct folder *folder, const struct value *processor,
                                 tare_error *error) {
    const struct value *items = value_member(processor, "single");
    const struct value *tokens = value_member(processor, "special_tokens");
    struct token_list *list = &folder->tokenizer->before;
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && value_item(items, i); i++) {
        if (value_member(&items->items[i], "Sequence")) {
            list = &folder->tokenizer->after;
            continue;
        }
        const char *name = text_of_value(value_find(&items->items[i], "SpecialToken.id")).start;
        const struct value *numbers = value_member(value_member(tokens, name), "ids");
        for (uint32_t j = 0; !status && (j == 0 || value_item(numbers, j)); j++)
            status = add_listed(folder, list, value_item(numbers, j), error);
    }
    return status;
}

tare_status folder_read_processor(struct folder *folder, const struct value *processor,
                                  tare_error *error) {
    const struct value *type = value_member(processor, "type");
    tare_status status = TARE_OK;
    if (!processor || value_equals(type, "ByteLevel"))
        return TARE_OK;
    if (value_equals(type, "Sequence")) {
        const struct value *list = value_member(processor, "processors");
        for (uint32_t i = 0; !status && value_item(list, i); i++)
            status = folder_read_processor(folder, &list->items[i], error);
        return status;
    }
    if (folder->tokenizer->before.count + folder->tokenizer->after.count > 0)
        return fail(error, TARE_ERROR_UNSUPPORTED, "has two post-processors that add tokens");
    if (value_equals(type, "TemplateProcessing"))
        return read_template(folder, processor, error);
    if (!value_equals(type, "RobertaProcessing") && !value_equals(type, "BertProcessing"))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "has the post-processor '%s', which tare does not support",
                    text_of_value(type).start);
    status = add_listed(folder, &folder->tokenizer->before,
                        value_item(value_member(processor, "cls"), 1), error);
    return status ? status
                  : add_listed(folder, &folder->tokenizer->after,
                               value_item(value_member(processor, "sep"), 1), error);
}
