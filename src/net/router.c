#include "net/http_connection.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/record.h"

#include <string.h>

/* The path's segments, decoded. The request has been checked for broken escapes. */
static void split_path(const char *target, struct strlist *segments)
{
    for (size_t len; *target == '/'; target += len) {
        len = strcspn(++target, "/?");
        struct buf segment = {0};
        url_unescape(target, len, false, &segment);
        vec_push(segments, buf_take(&segment));
    }
}

/* Each of these takes a pattern from one of its slashes on. */
static const char *next_segment(const char *pattern)
{
    return strchrnul(pattern + 1, '/');
}

static size_t count_segments(const char *pattern)
{
    size_t count = 0;
    for (; *pattern; pattern = next_segment(pattern))
        count++;
    return count;
}

enum specificity {
    PATTERN_ENDED,
    PATTERN_WILDCARD,
    PATTERN_PARAMETER,
    PATTERN_LITERAL,
};

static enum specificity specificity_of(const char *pattern)
{
    if (!*pattern)
        return PATTERN_ENDED;
    return pattern[1] == '*' ? PATTERN_WILDCARD : pattern[1] == ':' ? PATTERN_PARAMETER : PATTERN_LITERAL;
}

/* Positive if `a` is the more specific. */
static int compare_patterns(const char *a, const char *b)
{
    for (;; a = next_segment(a), b = next_segment(b)) {
        enum specificity kind = specificity_of(a);
        int order = COMPARE(kind, specificity_of(b));
        if (order == 0 && kind == PATTERN_WILDCARD)
            order = COMPARE(count_segments(a), count_segments(b));
        if (order != 0 || kind == PATTERN_ENDED)
            return order;
    }
}

/* How many of the `left` segments the start of the pattern takes: 0 if it does not match them. */
static size_t match_segment(const char *pattern, char *const *segments, size_t left)
{
    enum specificity kind = specificity_of(pattern);
    const char *end = next_segment(pattern);
    if (kind == PATTERN_LITERAL) {
        size_t len = (size_t)(end - pattern - 1);
        return strncmp(*segments, pattern + 1, len) == 0 && (*segments)[len] == '\0';
    }
    if (kind == PATTERN_PARAMETER)
        return **segments != '\0';

    size_t after = count_segments(end);
    bool captures_nothing = left <= after || (after > 0 && left == after + 1 && **segments == '\0');
    return captures_nothing ? 0 : left - after;
}

/* `params` may be NULL. */
static bool match(const char *pattern, const struct strlist *path, struct http_pairs *params)
{
    size_t at = 0;
    for (; *pattern && at < path->len; pattern = next_segment(pattern)) {
        struct strlist taken = {path->items + at, match_segment(pattern, path->items + at, path->len - at)};
        if (taken.len == 0)
            return false;
        if (params && specificity_of(pattern) != PATTERN_LITERAL) {
            char *name = mem_dup(pattern + 2, (size_t)(next_segment(pattern) - pattern - 2));
            vec_push(params, (struct http_pair){name, strlist_join(&taken, "/")});
        }
        at += taken.len;
    }
    return !*pattern && at == path->len;
}

struct choice {
    const char *pattern; /* The most specific that matches. */
    unsigned methods;    /* That its routes take. */
    const struct route *route;
    struct mount mount;
};

static void consider(struct choice *choice, const struct mount *mount, const struct route *route,
                     enum http_verb method)
{
    int order = choice->pattern ? compare_patterns(route->pattern, choice->pattern) : 1;
    if (order < 0)
        return;
    if (order > 0)
        *choice = (struct choice){.pattern = route->pattern};
    choice->methods |= route->methods;
    if (!choice->route && route->methods & method) {
        choice->route = route;
        choice->mount = *mount;
    }
}

static void refuse_method(struct http_request *request, unsigned methods)
{
    static const char *const names[] = {"GET, HEAD", "PUT", "POST", "DELETE"};
    AUTO(strlist_clear) struct strlist allowed = {0};
    for (size_t bit = 0; bit < ARRAY_LEN(names); bit++)
        if (methods & 1U << bit)
            strlist_add(&allowed, names[bit]);
    AUTO(free_text) char *list = strlist_join(&allowed, ", ");
    http_set_header(request, "Allow", list);
    http_reply_text(request, 405, "method %s not allowed: %s takes %s", request->method_name, request->path,
                    list);
}

static void require_answer(struct exchange *exchange)
{
    if (exchange->state != EXCHANGE_HANDLING)
        return;
    log_error("http", "the handler of %s gave no reply", exchange->request.route->pattern);
    http_reply_text(&exchange->request, 500, "internal error: the handler gave no reply");
}

void http_proceed(struct http_request *request)
{
    struct exchange *exchange = exchange_of(request);
    exchange->state = EXCHANGE_HANDLING;
    request->route->handler(request, exchange->route_context);
    require_answer(exchange);
}

void route_exchange(struct exchange *exchange)
{
    struct http_request *request = &exchange->request;
    AUTO(strlist_clear) struct strlist path = {0};
    split_path(request->target, &path);

    struct choice choice = {0};
    vec_each (mount, &exchange->connection->server->mounts)
        routes_each (route, mount->routes)
            if (match(route->pattern, &path, NULL))
                consider(&choice, mount, route, request->method);

    if (!choice.pattern) {
        http_reply_text(request, 404, "unknown route: muster does not serve %s", request->path);
    } else if (!choice.route) {
        refuse_method(request, choice.methods);
    } else {
        request->route = choice.route;
        exchange->route_context = choice.mount.context;
        match(choice.route->pattern, &path, &request->params);
        const struct http_server *server = exchange->connection->server;
        if ((!choice.mount.is_gated || !server->gate || server->gate(request, server->gate_context)) &&
            (!choice.mount.before || choice.mount.before(request, choice.mount.before_context)))
            http_proceed(request);
        require_answer(exchange);
    }
}

void http_route_again(struct http_request *request)
{
    struct exchange *exchange = exchange_of(request);
    exchange->state = EXCHANGE_HANDLING;
    exchange->cancelled = NULL;
    http_pairs_clear(&exchange->reply_headers);
    http_pairs_clear(&request->params);
    unref_record(&request->identity);
    unref_record(&request->admission);
    request->judge = NULL;
    request->is_movable = false;
    route_exchange(exchange);
}

void http_server_move_requests(struct http_server *server)
{
    list_each (connection, &server->connections, struct http_connection, link) {
        struct exchange *exchange = connection->exchange;
        if (!exchange || !exchange->request.is_movable || exchange->state == EXCHANGE_ENDED)
            continue;
        bool has_begun = exchange->state == EXCHANGE_STREAMING;
        if (exchange->cancelled)
            exchange->cancelled(exchange->context);
        (has_begun ? http_stream_abort : http_route_again)(&exchange->request);
    }
}

void http_server_set_gate(struct http_server *server,
                          bool (*gate)(struct http_request *request, void *context), void *context)
{
    server->gate = gate;
    server->gate_context = context;
}

void http_server_mount(struct http_server *server, const struct mount *mount)
{
    vec_push(&server->mounts, *mount);
}
