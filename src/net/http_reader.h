/* Reads one HTTP/1.x message from bytes as they come. */
#pragma once

#include "net/http.h"
#include "net/stream.h"

enum http_reader_kind {
    HTTP_READ_REQUEST,
    HTTP_READ_REPLY, /* Skips interim replies, other than 101. */
    HTTP_READ_REPLY_TO_HEAD,
};

enum http_progress {
    HTTP_NEEDS_MORE, /* All was used. */
    HTTP_GOT_HEAD,
    HTTP_GOT_END,
    HTTP_GOT_ERROR,
};

/* The caller may take `line`, `headers` and `body`, and may empty `body` as it grows. */
struct http_reader {
    size_t max_body_bytes; /* Of what is in `body`. It may be changed upon HTTP_GOT_HEAD. */

    bool started; /* A byte has come. */
    bool has_head;
    /* These are valid once it has the head. */
    const char *method;
    int status;
    struct buf line; /* A request's target, or a reply's reason. */
    struct http_pairs headers;
    bool is_http_1_1, keep_alive;
    bool has_body; /* Of a request. */

    struct buf body;
};

struct http_reader *http_reader_new(enum http_reader_kind kind, size_t max_body_bytes);
/* Accepts NULL. */
void http_reader_free(struct http_reader *reader);

/* Stops after the head, and at the end: call it again with what it has not `used`. An error is
 * ERROR_TOO_LARGE, naming the limit, or ERROR_INVALID. Feed it nothing after the end or an error. */
enum http_progress http_reader_feed(struct http_reader *reader, const char *data, size_t len, size_t *used,
                                    struct error *err);
/* Feeds it a stream's input, and consumes what it used. */
enum http_progress http_reader_take(struct http_reader *reader, struct stream *stream, struct error *err);
/* The peer has closed. Fails unless that is how this message ends. */
int http_reader_close(struct http_reader *reader, struct error *err);
