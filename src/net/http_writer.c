#include "net/http_writer.h"

#include <ctype.h>
#include <string.h>

static bool has_control(const char *text, bool tab_allowed)
{
    for (text = text_or_empty(text); *text; text++)
        if (iscntrl((unsigned char)*text) && !(tab_allowed && *text == '\t'))
            return true;
    return false;
}

static int add_headers(struct buf *out, const struct http_pairs *headers, const struct http_pairs *overriding,
                       struct error *err)
{
    if (!headers)
        return 0;
    vec_each (header, headers) {
        if (!http_is_token(header->name))
            return error_of_kind(err, ERROR_INVALID, "\"%s\" is not a valid header name", header->name);
        if (has_control(header->value, true))
            return error_of_kind(err, ERROR_INVALID,
                                 "header \"%s\" holds a line end or another control character", header->name);
        if (http_header_is_end_to_end(header->name) && !http_headers_get(overriding, header->name))
            http_add_header(out, header->name, header->value);
    }
    return 0;
}

static void add_unless_given(struct buf *out, const struct http_origin *origin,
                             const struct http_call_options *options, const char *name, const char *value)
{
    if (!http_headers_get(options->headers, name) && !http_headers_get(origin->headers, name))
        http_add_header(out, name, value);
}

static void add_framing(struct buf *out, const struct http_origin *origin,
                        const struct http_call_options *options, const char *method)
{
    if (options->upgrade) {
        http_add_header(out, "Upgrade", options->upgrade);
        http_add_header(out, "Connection", "Upgrade");
    } else if (origin->close) {
        http_add_header(out, "Connection", "close");
    }
    if (options->body_len > 0 || text_equal(method, "PUT") || text_equal(method, "POST"))
        buf_printf(out, "Content-Length: %zu\r\n", options->body_len);
    buf_add_text(out, "\r\n");
}

int http_write_request(const struct http_origin *origin, const struct http_call_options *options,
                       struct buf *out, struct error *err)
{
    const char *method = text_or(options->method, "GET"), *target = text_or(options->target, "/");
    if (!http_is_token(method))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is not a valid HTTP method", method);
    if (*target != '/' || strchr(target, ' ') || has_control(target, false))
        return error_of_kind(err, ERROR_INVALID,
                             "a path must start with \"/\", and hold no space or control character");

    buf_reserve(out, 250 + options->body_len);
    buf_printf(out, "%s %s%s HTTP/1.1\r\n", method, text_or_empty(origin->prefix), target);
    add_unless_given(out, origin, options, "Host", origin->host);
    add_unless_given(out, origin, options, "User-Agent", "muster/" MUSTER_VERSION);
    const char *content_type = options->content_type ? options->content_type : "application/json";
    if (options->body_len > 0 && *content_type)
        add_unless_given(out, origin, options, "Content-Type", content_type);
    if (add_headers(out, options->headers, NULL, err) < 0 ||
        add_headers(out, origin->headers, options->headers, err) < 0)
        return -1;
    add_framing(out, origin, options, method);
    buf_add(out, options->body, options->body_len);
    return 0;
}
