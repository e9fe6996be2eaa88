#include "net/http.h"

#include "base/encoding.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

void http_pairs_add(struct http_pairs *pairs, const char *name, const char *value)
{
    vec_push(pairs, (struct http_pair){text_dup(text_or_empty(name)), text_dup(text_or_empty(value))});
}

void http_pairs_add_all(struct http_pairs *pairs, const struct http_pairs *more)
{
    if (!more)
        return;
    vec_each (pair, more)
        http_pairs_add(pairs, pair->name, pair->value);
}

void http_pairs_add_credentials(struct http_pairs *headers, const char *credentials)
{
    AUTO(free_text) char *pair = text_format("%s%s", credentials, strchr(credentials, ':') ? "" : ":");
    AUTO(buf_clear) struct buf value = {0};
    buf_add_text(&value, "Basic ");
    buf_add_base64(&value, pair, strlen(pair));
    http_pairs_add(headers, "Authorization", buf_text(&value));
}

void http_pairs_clear(struct http_pairs *pairs)
{
    vec_each (pair, pairs) {
        free(pair->name);
        free(pair->value);
    }
    vec_clear(pairs);
}

const char *http_headers_get(const struct http_pairs *headers, const char *name)
{
    if (!headers)
        return NULL;
    vec_each (header, headers)
        if (text_equal_nocase(header->name, name))
            return header->value;
    return NULL;
}

void http_headers_remove(struct http_pairs *headers, const char *name)
{
    for (size_t at = headers->len; at-- > 0;) {
        if (!text_equal_nocase(headers->items[at].name, name))
            continue;
        free(headers->items[at].name);
        free(headers->items[at].value);
        vec_remove(headers, at);
    }
}

static bool value_lists(const char *value, const char *token)
{
    size_t token_len = strlen(token);
    for (size_t len; *(value += strspn(value, ", \t")); value += len) {
        len = strcspn(value, ", \t");
        if (len == token_len && strncasecmp(value, token, len) == 0)
            return true;
    }
    return false;
}

bool http_headers_list(const struct http_pairs *headers, const char *name, const char *token)
{
    vec_each (header, headers)
        if (text_equal_nocase(header->name, name) && value_lists(header->value, token))
            return true;
    return false;
}

bool http_header_is_end_to_end(const char *name)
{
    static const char *const hop_by_hop[] = {
        "Connection", "Content-Length", "Expect",  "Keep-Alive",        "Proxy-Connection",
        "TE",         "Trailer",        "Upgrade", "Transfer-Encoding",
    };
    for (size_t i = 0; i < ARRAY_LEN(hop_by_hop); i++)
        if (text_equal_nocase(name, hop_by_hop[i]))
            return false;
    return true;
}

bool http_is_token(const char *text)
{
    for (const char *at = text_or_empty(text); *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return !text_is_empty(text);
}

void http_add_header(struct buf *out, const char *name, const char *value)
{
    buf_add_text(out, name);
    buf_add_text(out, ": ");
    size_t start = out->len;
    buf_add_text(out, value);
    for (char *at = out->data + start; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    buf_add_text(out, "\r\n");
}

void http_add_query(struct buf *target, const char *name, const char *value)
{
    buf_add_char(target, strchr(buf_text(target), '?') ? '&' : '?');
    buf_add_url_escaped(target, name);
    if (!value)
        return;
    buf_add_char(target, '=');
    buf_add_url_escaped(target, value);
}

void http_add_path(struct buf *target, const char *path)
{
    AUTO(strlist_clear) struct strlist segments = {0};
    strlist_split(&segments, path, '/');
    vec_each (segment, &segments) {
        if (segment != segments.items)
            buf_add_char(target, '/');
        buf_add_url_escaped(target, *segment);
    }
}

static const int error_statuses[] = {
    [ERROR_FAILED] = 500, [ERROR_INVALID] = 400,   [ERROR_NOT_FOUND] = 404,   [ERROR_CONFLICT] = 409,
    [ERROR_DENIED] = 403, [ERROR_TOO_LARGE] = 413, [ERROR_UNAVAILABLE] = 503,
};

int http_status_of_error(enum error_kind kind)
{
    return error_statuses[kind];
}

enum error_kind http_error_of_status(int status)
{
    for (size_t kind = 0; kind < ARRAY_LEN(error_statuses); kind++)
        if (error_statuses[kind] == status)
            return (enum error_kind)kind;
    if (status == 429 || status == 502 || status == 504)
        return ERROR_UNAVAILABLE;
    return status == 401 ? ERROR_DENIED : ERROR_FAILED;
}
