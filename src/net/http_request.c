/* What a handler can ask of a request. */
#include "net/http_connection.h"

#include "base/encoding.h"
#include "base/record.h"
#include "net/url.h"

#include <string.h>

static enum http_verb verb_of(const char *method)
{
    if (text_equal(method, "GET") || text_equal(method, "HEAD"))
        return METHOD_GET;
    if (text_equal(method, "PUT"))
        return METHOD_PUT;
    if (text_equal(method, "POST"))
        return METHOD_POST;
    return text_equal(method, "DELETE") ? METHOD_DELETE : METHOD_OTHER;
}

/* A whole URL as the target overrides the Host header. */
static int take_url_as_target(struct http_request *request, struct error *err)
{
    AUTO(url_clear) struct url url = {0};
    if (url_parse(request->target, &url, NULL) < 0)
        return error_of_kind(err, ERROR_INVALID, "the request's target is not a path");
    text_replace(&request->target, TAKE(url.target));
    http_headers_remove(&request->headers, "Host");
    http_pairs_add(&request->headers, "Host", url.authority);
    return 0;
}

int request_fill(struct http_request *request, struct http_reader *reader, struct error *err)
{
    request->method = verb_of(reader->method);
    request->method_name = reader->method;
    request->target = buf_take(&reader->line);
    request->headers = reader->headers;
    request->body = reader->body;
    reader->headers = (struct http_pairs){0};
    reader->body = (struct buf){0};
    if (*request->target != '/' && take_url_as_target(request, err) < 0)
        return -1;

    const char *query = strchrnul(request->target, '?');
    AUTO(buf_clear) struct buf path = {0};
    if (!url_unescape(request->target, (size_t)(query - request->target), false, &path))
        return error_of_kind(err, ERROR_INVALID, "the path has a broken %% escape, or %%00");
    request->path = buf_take(&path);
    if (*query && !query_parse(query + 1, &request->query))
        return error_of_kind(err, ERROR_INVALID, "the query has a broken %% escape, or %%00");
    return 0;
}

void request_clear(struct http_request *request)
{
    free(request->target);
    free(request->path);
    http_pairs_clear(&request->query);
    http_pairs_clear(&request->headers);
    http_pairs_clear(&request->params);
    buf_clear(&request->body);
    record_unref(request->identity);
    record_unref(request->admission);
}

static const char *first_value(const struct http_pairs *pairs, const char *name)
{
    vec_each (pair, pairs)
        if (strcmp(pair->name, name) == 0)
            return pair->value;
    return NULL;
}

const char *http_param(const struct http_request *request, const char *name)
{
    return first_value(&request->params, name);
}

const char *http_query(const struct http_request *request, const char *name)
{
    return first_value(&request->query, name);
}

const char *http_header(const struct http_request *request, const char *name)
{
    return http_headers_get(&request->headers, name);
}

void http_query_all(const struct http_request *request, const char *name, struct strlist *values)
{
    vec_each (pair, &request->query)
        if (strcmp(pair->name, name) == 0)
            strlist_add(values, pair->value);
}

bool http_query_flag(const struct http_request *request, const char *name)
{
    const char *value = http_query(request, name);
    bool flag = value != NULL;
    text_to_bool(text_or_empty(value), &flag);
    return flag;
}

int http_query_as(const struct http_request *request, const char *name, const struct type *type, void *value,
                  struct error *err)
{
    const char *text = http_query(request, name);
    if (text_is_empty(text) || type_parse_text(type, text, value))
        return 0;
    AUTO(buf_clear) struct buf wanted = {0};
    type_describe(type, &wanted);
    return error_of_kind(err, ERROR_INVALID, "query parameter \"%s\" must be %s, not \"%s\"", name,
                         buf_text(&wanted), text);
}

const struct stream *http_request_stream(const struct http_request *request)
{
    return exchange_of(request)->connection->stream;
}

bool http_decode_body(struct http_request *request, const struct type *type, unsigned json_flags, void *value)
{
    struct error err;
    if (json_decode(type, buf_text(&request->body), request->body.len, json_flags, value, &err) == 0)
        return true;
    http_reply_text(request, 400, "request body: %s", err.message);
    return false;
}

int http_query_blocking(const struct http_request *request, uint64_t *seen, nanos *wait, struct error *err)
{
    nanos asked = 0;
    *seen = 0;
    if (http_query_as(request, "index", &type_uint, seen, err) < 0 ||
        http_query_as(request, "wait", &type_duration, &asked, err) < 0)
        return -1;
    *wait = asked > 0 ? MIN(asked, 10 * MINUTE) : 5 * MINUTE;
    return 0;
}
