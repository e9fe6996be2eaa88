/* Errors that gain context on the way up.
 *
 * A function that can fail takes a `struct error *` last and returns -1 (or NULL). Each caller adds
 * what only it knows, and whoever handles the error logs it, once. An error owns no memory. */
#pragma once

#include "base/mem.h"

/* What a caller can do about it; the API turns this into a status code. */
enum error_kind {
    ERROR_FAILED,
    ERROR_INVALID,
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,
    ERROR_DENIED,
    ERROR_TOO_LARGE,
    ERROR_UNAVAILABLE, /* Trying again later may work. */
};

struct error {
    enum error_kind kind;
    int system_code; /* The errno behind it, or 0. */
    char message[1024];
};

/* All return -1, and accept a NULL `err`. */
int error_set(struct error *err, const char *format, ...) PRINTF(2, 3);
int error_of_kind(struct error *err, enum error_kind kind, const char *format, ...) PRINTF(3, 4);
/* "<format>: <what errno means>" */
int error_errno(struct error *err, const char *format, ...) PRINTF(2, 3);
/* "<format>: <the message so far>" */
int error_wrap(struct error *err, const char *format, ...) PRINTF(2, 3);
