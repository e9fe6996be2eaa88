/* /v1/kv */
#include "api/consul/access.h"

#include "base/utf8.h"

#include <string.h>

static int read_key(struct question *question, struct error *err)
{
    const char *key = consul_named(question->request, "key name", err);
    if (!key)
        return -1;
    question_depends_on(question, TOPIC_KV_KEY, key);
    const struct kv_pair *pair = state_get(question->state, &kv_table, KEY(key));
    if (!pair) {
        question->status = 404;
        return 0;
    }
    question->index = pair->record.modify_index; /* Scripts pass it on as ?cas=. */
    if (http_query(question->request, "raw")) {
        /* Whatever is stored must never run as a page of this origin. */
        question->content_type = "text/plain";
        http_pairs_add(&question->headers, "X-Content-Type-Options", "nosniff");
        http_pairs_add(&question->headers, "Content-Security-Policy", "sandbox");
        buf_add(question->json->out, pair->value.data, pair->value.len);
        return 0;
    }
    json_begin_array(question->json);
    json_write(question->json, &type_kv_pair, pair);
    json_end_array(question->json);
    return 0;
}

/* Each key up to the first separator after the prefix, once. */
static void write_keys(const struct question *question, struct cursor pairs, const char *prefix,
                       const char *separator)
{
    AUTO(free_text) char *folder = NULL;
    cursor_each (pair, struct kv_pair, pairs) {
        if ((folder && text_starts_with(pair->key, folder)) ||
            !question_shows_key(question, pair->key, false))
            continue;
        const char *cut = text_is_empty(separator) ? NULL : strstr(pair->key + strlen(prefix), separator);
        text_replace(&folder, cut ? mem_dup(pair->key, (size_t)(cut - pair->key) + strlen(separator)) : NULL);
        json_string(question->json, cut ? folder : pair->key);
    }
}

static bool shows_any(const struct question *question, struct cursor pairs, bool with_values)
{
    cursor_each (pair, struct kv_pair, pairs)
        if (question_shows_key(question, pair->key, with_values))
            return true;
    return false;
}

static int read_kv(struct question *question, struct error *err)
{
    const struct http_request *request = question->request;
    bool only_keys = http_query(request, "keys") != NULL;
    if (!only_keys && !http_query(request, "recurse"))
        return read_key(question, err);

    const char *prefix = http_param(request, "name");
    const char *last_slash = strrchr(prefix, '/');
    AUTO(free_text) char *folder = mem_dup(prefix, last_slash ? (size_t)(last_slash + 1 - prefix) : 0);
    question_depends_on(question, TOPIC_KV_FOLDER, folder);
    struct cursor pairs = state_find_prefix(question->state, &kv_table, BY_KEY, KEY(prefix));
    if (!shows_any(question, pairs, !only_keys) && !(only_keys && !*prefix)) {
        question->status = 404;
        return 0;
    }
    json_begin_array(question->json);
    if (only_keys) /* Old clients misspell it, and Consul still understands them. */
        write_keys(question, pairs, prefix,
                   text_or(http_query(request, "separator"), http_query(request, "seperator")));
    else
        cursor_each (pair, struct kv_pair, pairs)
            if (question_shows_key(question, pair->key, true))
                json_write(question->json, &type_kv_pair, pair);
    json_end_array(question->json);
    return 0;
}

static int read_number(const struct http_request *request, const char *name, uint64_t *number,
                       struct error *err)
{
    const char *text = http_query(request, name);
    if (text && !text_to_uint(text, number))
        return error_set(err, "?%s= must be a whole number that is not negative, not \"%s\"", name, text);
    return 0;
}

static int refuse_conflict(const struct http_request *request, struct error *err)
{
    static const char *const exclusive[] = {"cas", "acquire", "release", "recurse"};
    const char *first = NULL;
    for (size_t i = 0; i < ARRAY_LEN(exclusive); i++) {
        if (first && http_query(request, exclusive[i]))
            return error_of_kind(err, ERROR_INVALID, "Conflicting flags: %s and %s", first, exclusive[i]);
        if (http_query(request, exclusive[i]))
            first = exclusive[i];
    }
    return 0;
}

/* It could not be listed, or stored, as JSON. */
static int refuse_bytes(const char *key, struct error *err)
{
    if (utf8_valid_length(key, strlen(key)) == strlen(key))
        return 0;
    return error_of_kind(err, ERROR_INVALID, "a key must be UTF-8");
}

static void put_key(struct http_request *request, void *context)
{
    struct catalog_write write = {CATALOG_SET_KEY, .pair.value = request->body};
    uint64_t cas = 0;
    struct error err;
    write.pair.key = (char *)consul_named(request, "key name", &err);
    if (!write.pair.key || refuse_bytes(write.pair.key, &err) < 0 || refuse_conflict(request, &err) < 0 ||
        read_number(request, "flags", &write.pair.flags, &err) < 0 ||
        read_number(request, "cas", &cas, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    if (request->body.len > KV_VALUE_MAX_BYTES) {
        http_reply_text(request, 413, "Value exceeds %d byte limit", KV_VALUE_MAX_BYTES);
        return;
    }
    const char *acquire = http_query(request, "acquire"), *release = http_query(request, "release");
    if (acquire || release) {
        write.operation = acquire ? CATALOG_ACQUIRE_KEY : CATALOG_RELEASE_KEY;
        write.pair.session = (char *)(acquire ? acquire : release);
    }
    write.cas = http_query(request, "cas") ? &cas : NULL;
    consul_write(request, context, &write, consul_reply_accepted);
}

static void delete_key(struct http_request *request, void *context)
{
    bool recurse = http_query(request, "recurse") != NULL;
    uint64_t cas = 0;
    struct error err;
    if ((!recurse && !consul_named(request, "key name", &err)) || refuse_conflict(request, &err) < 0 ||
        read_number(request, "cas", &cas, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    struct catalog_write write = {
        recurse ? CATALOG_DELETE_KEYS : CATALOG_DELETE_KEY,
        .id = http_param(request, "name"),
        .cas = http_query(request, "cas") ? &cas : NULL,
    };
    consul_write(request, context, &write, consul_reply_accepted);
}

const struct route consul_kv_routes[] = {
    {METHOD_GET, "/v1/kv/*name", CONSUL_READ_KV, CONSUL_READ(read_kv, NULL)},
    {METHOD_PUT, "/v1/kv/*name", CONSUL_WRITE_KV, put_key},
    {METHOD_DELETE, "/v1/kv/*name", CONSUL_WRITE_KV, delete_key},
    {0},
};
