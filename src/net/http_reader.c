/* The only file that knows libhttp-parser. */
#include "net/http_reader.h"

#include <http_parser.h>
#include <limits.h>

struct parsing {
    struct http_reader reader;
    http_parser parser;
    enum http_reader_kind kind;
    enum http_progress progress;
    size_t head_bytes;
    struct buf name, value; /* The header being read. */
    bool in_value;
    bool bad_name;
};

const char *http_status_text(int status)
{
    const char *text = http_status_str((enum http_status)status);
    return *text == '<' ? "Unknown" : text;
}

static void end_header(struct parsing *parsing)
{
    if (!parsing->in_value)
        return;
    /* The library lets spaces into names, and a proxy before us may read such a header another way. */
    parsing->bad_name |= !http_is_token(buf_text(&parsing->name));
    http_pairs_add(&parsing->reader.headers, parsing->name.data, text_trim(parsing->value.data));
    buf_truncate(&parsing->name, 0);
    buf_truncate(&parsing->value, 0);
    parsing->in_value = false;
}

static int on_line(http_parser *parser, const char *data, size_t len)
{
    struct parsing *parsing = parser->data;
    buf_add(&parsing->reader.line, data, len);
    return 0;
}

static int on_name(http_parser *parser, const char *data, size_t len)
{
    struct parsing *parsing = parser->data;
    end_header(parsing);
    if (!parsing->reader.has_head) /* Trailers are dropped. */
        buf_add(&parsing->name, data, len);
    return 0;
}

static int on_value(http_parser *parser, const char *data, size_t len)
{
    struct parsing *parsing = parser->data;
    parsing->in_value = !parsing->reader.has_head;
    if (parsing->in_value)
        buf_add(&parsing->value, data, len);
    return 0;
}

static bool is_interim(const http_parser *parser)
{
    return parser->type == HTTP_RESPONSE && parser->status_code / 100 == 1 && parser->status_code != 101;
}

static bool is_bodiless_reply(const struct parsing *parsing)
{
    unsigned status = parsing->parser.status_code;
    return parsing->kind == HTTP_READ_REPLY_TO_HEAD ||
           (parsing->kind == HTTP_READ_REPLY && (status / 100 == 1 || status == 204 || status == 304));
}

static uint64_t declared_bytes_left(const struct parsing *parsing)
{
    uint64_t left = parsing->parser.content_length;
    return left == ULLONG_MAX || is_bodiless_reply(parsing) ? 0 : left;
}

static void stop_at(struct parsing *parsing, enum http_progress progress)
{
    parsing->progress = progress;
    http_parser_pause(&parsing->parser, 1);
}

static int on_head(http_parser *parser)
{
    struct parsing *parsing = parser->data;
    struct http_reader *reader = &parsing->reader;
    end_header(parsing);
    if (is_interim(parser)) {
        http_pairs_clear(&reader->headers);
        buf_truncate(&reader->line, 0);
        return 1;
    }
    reader->has_head = true;
    reader->method = http_method_str((enum http_method)parser->method);
    reader->status = (int)parser->status_code;
    reader->is_http_1_1 = parser->http_major == 1 && parser->http_minor >= 1;
    reader->has_body = parser->flags & F_CHUNKED || declared_bytes_left(parsing) > 0;
    stop_at(parsing, HTTP_GOT_HEAD);
    return is_bodiless_reply(parsing); /* 1 tells the library to expect no body. */
}

static int on_body(http_parser *parser, const char *data, size_t len)
{
    struct parsing *parsing = parser->data;
    buf_add(&parsing->reader.body, data, len);
    return 0;
}

static int on_end(http_parser *parser)
{
    struct parsing *parsing = parser->data;
    if (parsing->reader.has_head) {
        parsing->reader.keep_alive = http_should_keep_alive(parser);
        stop_at(parsing, HTTP_GOT_END);
    }
    return 0;
}

static const http_parser_settings settings = {
    .on_url = on_line,
    .on_status = on_line,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_end,
};

struct http_reader *http_reader_new(enum http_reader_kind kind, size_t max_body_bytes)
{
    struct parsing *parsing = NEW(struct parsing);
    parsing->kind = kind;
    parsing->reader.max_body_bytes = max_body_bytes;
    http_parser_init(&parsing->parser, kind == HTTP_READ_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
    parsing->parser.data = parsing;
    return &parsing->reader;
}

void http_reader_free(struct http_reader *reader)
{
    if (!reader)
        return;
    struct parsing *parsing = CONTAINER_OF(reader, struct parsing, reader);
    buf_clear(&parsing->name);
    buf_clear(&parsing->value);
    buf_clear(&reader->line);
    buf_clear(&reader->body);
    http_pairs_clear(&reader->headers);
    free(parsing);
}

static int check_body_size(const struct parsing *parsing, struct error *err)
{
    size_t limit = parsing->reader.max_body_bytes, len = parsing->reader.body.len;
    /* A reply's limit depends on its head, which the caller has yet to see. */
    bool limit_known = parsing->kind == HTTP_READ_REQUEST || parsing->progress != HTTP_GOT_HEAD;
    uint64_t to_come = parsing->reader.has_head && limit_known ? declared_bytes_left(parsing) : 0;
    if (limit == SIZE_MAX || (len <= limit && to_come <= limit - len))
        return 0;
    size_t mebibyte = (size_t)1024 * 1024;
    bool round = limit % mebibyte == 0;
    return error_of_kind(err, ERROR_TOO_LARGE, "the body is larger than the limit of %zu %s",
                         round ? limit / mebibyte : limit, round ? "MiB" : "bytes");
}

static int check(const struct parsing *parsing, struct error *err)
{
    enum http_errno code = HTTP_PARSER_ERRNO(&parsing->parser);
    if (code != HPE_OK && code != HPE_PAUSED)
        return error_of_kind(err, ERROR_INVALID, "malformed HTTP: %s", http_errno_description(code));
    if (parsing->bad_name)
        return error_of_kind(err, ERROR_INVALID, "malformed HTTP: invalid header name");
    if (!parsing->reader.has_head && parsing->head_bytes >= HTTP_MAX_HEADER_BYTES)
        return error_of_kind(err, ERROR_TOO_LARGE, "the headers are larger than the limit of %zu KiB",
                             HTTP_MAX_HEADER_BYTES / 1024);
    return check_body_size(parsing, err);
}

static size_t execute(struct parsing *parsing, const char *data, size_t len)
{
    parsing->progress = HTTP_NEEDS_MORE;
    http_parser_pause(&parsing->parser, 0);
    return http_parser_execute(&parsing->parser, &settings, data, len);
}

enum http_progress http_reader_feed(struct http_reader *reader, const char *data, size_t len, size_t *used,
                                    struct error *err)
{
    struct parsing *parsing = CONTAINER_OF(reader, struct parsing, reader);
    *used = 0;
    if (len == 0) /* To the library, no bytes means the end of input. */
        return HTTP_NEEDS_MORE;
    reader->started = true;
    bool in_head = !reader->has_head;
    *used = execute(parsing, data, in_head ? MIN(len, HTTP_MAX_HEADER_BYTES - parsing->head_bytes) : len);
    if (in_head)
        parsing->head_bytes += *used;
    return check(parsing, err) < 0 ? HTTP_GOT_ERROR : parsing->progress;
}

enum http_progress http_reader_take(struct http_reader *reader, struct stream *stream, struct error *err)
{
    size_t len, used;
    const char *data = stream_input(stream, &len);
    enum http_progress progress = http_reader_feed(reader, data, len, &used, err);
    stream_consume(stream, used);
    return progress;
}

int http_reader_close(struct http_reader *reader, struct error *err)
{
    struct parsing *parsing = CONTAINER_OF(reader, struct parsing, reader);
    execute(parsing, "", 0);
    reader->keep_alive = false;
    if (parsing->progress == HTTP_GOT_END)
        return 0;
    return error_set(err, "the connection closed %s",
                     reader->started ? "in the middle of it" : "before it came");
}
