/* Lists in one string, such as "blas,cpu". Empty items and spaces around items do not count. */
#ifndef TARE_DEVICES_LISTS_H
#define TARE_DEVICES_LISTS_H

#include <stdbool.h>
#include <string.h>

struct list_item {
    const char *text; /* not ended by a zero */
    int length;
};

/* Takes the next item from `*list`, which may be null. */
static inline bool list_next(const char **list, char separator, struct list_item *item) {
    const char *start = *list;
    while (start && (*start == separator || *start == ' '))
        start++;
    if (!start || !*start)
        return false;
    const char *end = *list = strchrnul(start, separator);
    while (end[-1] == ' ')
        end--;
    *item = (struct list_item){start, (int)(end - start)};
    return true;
}

static inline bool list_item_is(struct list_item item, const char *text) {
    return strncmp(text, item.text, item.length) == 0 && !text[item.length];
}

/* For lists with commas. */
static inline bool list_has(const char *list, const char *text) {
    for (struct list_item item; list_next(&list, ',', &item);)
        if (list_item_is(item, text))
            return true;
    return false;
}

#endif
