/* The checks that open every public constructor. */
#ifndef TARE_ARGUMENTS_H
#define TARE_ARGUMENTS_H

#include "support/error.h"

#include <stddef.h>

/* Clears the result of a constructor, and returns from it if that or `parent` is null. */
#define BEGIN_CONSTRUCTOR(parent, result, error)                                                   \
    do {                                                                                           \
        if (result)                                                                                \
            *(result) = NULL;                                                                      \
        if (!(parent) || !(result))                                                                \
            return fail(error, TARE_ERROR_ARGUMENT, "%s: %s is null", __func__,                    \
                        (parent) ? #result : #parent);                                             \
    } while (0)

#endif
