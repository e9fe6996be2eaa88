#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Goes through a copy, since `cause` and the arguments may point into the message. */
PRINTF(3, 0) static void compose(struct error *err, const char *cause, const char *format, va_list args)
{
    char message[sizeof err->message];
    int len = vsnprintf(message, sizeof message, format, args);
    if (cause && len >= 0 && (size_t)len < sizeof message)
        snprintf(message + len, sizeof message - (size_t)len, ": %s", cause);
    memcpy(err->message, message, sizeof message);
}

#define COMPOSE(err, cause, format)        \
    do {                                   \
        va_list args;                      \
        va_start(args, format);            \
        compose(err, cause, format, args); \
        va_end(args);                      \
    } while (0)

int error_set(struct error *err, const char *format, ...)
{
    if (err) {
        COMPOSE(err, NULL, format);
        err->kind = ERROR_FAILED;
        err->system_code = 0;
    }
    return -1;
}

int error_of_kind(struct error *err, enum error_kind kind, const char *format, ...)
{
    if (err) {
        COMPOSE(err, NULL, format);
        err->kind = kind;
        err->system_code = 0;
    }
    return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
    int code = errno;
    if (err) {
        COMPOSE(err, strerror(code), format);
        err->kind = code == ENOENT ? ERROR_NOT_FOUND : ERROR_FAILED;
        err->system_code = code;
    }
    return -1;
}

int error_wrap(struct error *err, const char *format, ...)
{
    if (err)
        COMPOSE(err, err->message, format);
    return -1;
}
