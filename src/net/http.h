/* What HTTP's two sides share: methods, headers and query strings. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/text.h"

#define HTTP_MAX_HEADER_BYTES ((size_t)64 * 1024)
#define HTTP_MAX_BODY_BYTES ((size_t)4 * 1024 * 1024)

/* Bits, so that a route can name several. */
enum http_verb {
    METHOD_GET = 1 << 0, /* A HEAD request counts as this, and the server drops the body. */
    METHOD_PUT = 1 << 1,
    METHOD_POST = 1 << 2,
    METHOD_DELETE = 1 << 3,
    METHOD_OTHER = 1 << 4,
};
#define METHOD_WRITE (METHOD_PUT | METHOD_POST)
#define METHOD_ANY (METHOD_GET | METHOD_WRITE | METHOD_DELETE | METHOD_OTHER)

struct http_pair {
    char *name, *value;
};

/* Headers or query parameters, in order and with repeats. Zeroed, it is empty. It owns its text. */
struct http_pairs {
    VEC_OF(struct http_pair);
};

void http_pairs_add(struct http_pairs *pairs, const char *name, const char *value);
/* Accepts NULL `more`. */
void http_pairs_add_all(struct http_pairs *pairs, const struct http_pairs *more);
/* Basic authentication, from "user:password" or a user alone. */
void http_pairs_add_credentials(struct http_pairs *headers, const char *credentials);
void http_pairs_clear(struct http_pairs *pairs);
/* The first value of a header, whatever the case of its name, or NULL. Accepts NULL `headers`. */
const char *http_headers_get(const struct http_pairs *headers, const char *name);
void http_headers_remove(struct http_pairs *headers, const char *name);
/* Whether a comma-separated header, such as Connection, lists `token` in any case. */
bool http_headers_list(const struct http_pairs *headers, const char *name, const char *token);
/* False for a header that belongs to one connection or frames its body, which a proxy must not pass on. */
bool http_header_is_end_to_end(const char *name);
/* Whether the text can be a method, or a header's name. */
bool http_is_token(const char *text);
/* Adds a header's line, with spaces for the control characters in `value`. */
void http_add_header(struct buf *out, const char *name, const char *value);

/* Adds "?name=value" or "&name=value" to a path, escaped. A NULL value makes a bare flag. */
void http_add_query(struct buf *target, const char *name, const char *value);
/* Adds `path` escaped, but for its slashes. */
void http_add_path(struct buf *target, const char *path);

/* "Not Found" */
const char *http_status_text(int status);
int http_status_of_error(enum error_kind kind);
enum error_kind http_error_of_status(int status);
