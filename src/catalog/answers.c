#include "catalog/answers.h"

#include "model/rights.h"

#include <string.h>

/* For answers that nobody is waiting on. */
#define KEPT_MAX_BYTES ((size_t)4 * 1024 * 1024)
/* Roughly what an answer takes beyond its text. */
#define ANSWER_OVERHEAD ((size_t)512)
#define USUAL_BODY_BYTES ((size_t)32 * 1024)

struct answers {
    struct dict by_key;
    struct list idle; /* Least recently used first. */
    size_t idle_bytes;
};

struct content {
    int status;
    const char *type;
    struct http_pairs headers;
    struct buf body;
};

struct answer {
    struct catalog *catalog;
    const struct dialect *dialect;
    char *key;
    struct content content;
    uint64_t changed_at;  /* The index at which the content was first seen to be so. */
    uint64_t topic_index; /* That of its topics, which may have moved on without changing it. */
    struct waiter waiter; /* While this watches, the content is current. */
    struct list blocked;
    struct link idle;
    size_t idle_bytes;
};

struct blocked_request {
    struct link link;
    struct answer *answer;
    struct http_request *request;
    uint64_t seen;
    struct timer timeout;
};

void question_depends_on(struct question *question, enum catalog_topic topic, const char *name)
{
    uint64_t index = replica_watch(question->catalog->replica, question->waiter, topic, name);
    question->index = MAX(question->index, index);
}

bool question_shows(const struct question *question, const struct catalog_entry *entry)
{
    const struct rights *rights = question->request->identity;
    return entry &&
           (rights_are_a_tasks(rights) ||
            rights_allow(rights, RULE_NAMESPACE, text_or(entry->namespace, "default"), CAN_READ_JOB));
}

/* Equal for callers who are shown the same. */
static uint64_t audience_of(const struct http_request *request)
{
    const struct rights *rights = request->identity;
    return rights_manage(rights) ? 0 : rights->fingerprint;
}

static void content_clear(struct content *content)
{
    http_pairs_clear(&content->headers);
    buf_clear(&content->body);
}

static void leave_idle(struct answer *answer)
{
    answer->catalog->answers->idle_bytes -= answer->idle_bytes;
    answer->idle_bytes = 0;
    link_remove(&answer->idle);
}

static void answer_free(struct answer *answer)
{
    leave_idle(answer);
    dict_remove(&answer->catalog->answers->by_key, answer->key);
    waiter_cancel(&answer->waiter);
    content_clear(&answer->content);
    free(answer->key);
    free(answer);
}

/* Call it last: it may free the answer. */
static void rest_if_unused(struct answer *answer)
{
    if (list_first(&answer->blocked))
        return;
    struct answers *answers = answer->catalog->answers;
    size_t bytes = answer->content.body.capacity + 2 * strlen(answer->key) + ANSWER_OVERHEAD;
    if (bytes > KEPT_MAX_BYTES) {
        answer_free(answer);
        return;
    }
    answer->idle_bytes = bytes;
    answers->idle_bytes += bytes;
    list_append(&answers->idle, &answer->idle);
    list_each (oldest, &answers->idle, struct answer, idle) {
        if (answers->idle_bytes <= KEPT_MAX_BYTES)
            break;
        answer_free(oldest);
    }
}

struct answers *answers_new(void)
{
    return NEW(struct answers);
}

void answers_free(struct answers *answers)
{
    if (!answers)
        return;
    list_each (answer, &answers->idle, struct answer, idle)
        answer_free(answer);
    dict_clear(&answers->by_key);
    free(answers);
}

static void reply(const struct answer *answer, struct http_request *request, uint64_t seen)
{
    const struct content *content = &answer->content;
    /* A caller may have a later index than `changed_at`, from another agent. It must not see it fall. */
    answer->dialect->set_index(request, answer->catalog,
                               seen > answer->changed_at ? answer->topic_index : answer->changed_at);
    vec_each (header, &content->headers)
        http_set_header(request, header->name, header->value);
    http_reply(request, content->status, content->type, content->body.data, content->body.len);
}

static bool has_news(const struct answer *answer, const struct http_request *request, uint64_t seen)
{
    const char *hash = http_query(request, "hash");
    if (!text_is_empty(hash))
        return !text_equal(hash, http_headers_get(&answer->content.headers, CONTENT_HASH_HEADER));
    return seen != answer->changed_at && seen < answer->topic_index;
}

static struct content take_content(struct question *question)
{
    struct content content = {question->status, question->content_type, question->headers};
    const struct buf *body = question->json->out;
    if (!content.type && body->len > 0)
        content.type = "application/json";
    if (!question->content_type && body->len > 0 && http_query_flag(question->request, "pretty")) {
        json_indent(body->data, body->len, &content.body);
        buf_add_char(&content.body, '\n');
    } else {
        buf_add(&content.body, body->data, body->len);
    }
    question->headers = (struct http_pairs){0};
    return content;
}

static bool same_content(const struct content *a, const struct content *b)
{
    if (a->status != b->status || a->headers.len != b->headers.len || !buf_equal(&a->body, &b->body))
        return false;
    vec_each (header, &a->headers)
        if (!text_equal(header->value, http_headers_get(&b->headers, header->name)))
            return false;
    return true;
}

/* Returns 0, or the status to fail with. */
static int ask_reader(struct question *question, const struct dialect *dialect, struct error *err)
{
    const struct catalog_reader *reader = question->request->route->data;
    const char *expression = http_query(question->request, "filter");
    AUTO(free_filter) struct filter *filter = NULL;
    if (reader->filtered && !text_is_empty(expression)) {
        filter = filter_compile(expression, reader->filtered, err);
        if (!filter) {
            error_wrap(err, "%s", dialect->bad_filter_prefix);
            return dialect->bad_filter_status;
        }
    }
    question->filter = filter;
    int status = reader->read(question, err) < 0 ? http_status_of_error(err->kind) : 0;
    question->filter = NULL;
    return status;
}

static void on_change(struct waiter *waiter, bool timed_out);

/* Works the answer out again, and returns whether it has changed. After a failure it has the error's text. */
static bool refresh(struct answer *answer, const struct http_request *request)
{
    AUTO(buf_clear) struct buf body = {0};
    buf_reserve(&body, USUAL_BODY_BYTES);
    struct question question = {
        .request = request,
        .catalog = answer->catalog,
        .state = replica_state(answer->catalog->replica),
        .json = &(struct json_writer){.out = &body},
        .status = 200,
        .index = 1,
        .waiter = &answer->waiter,
    };
    waiter_cancel(&answer->waiter);
    struct error err;
    int failure = ask_reader(&question, answer->dialect, &err);
    if (failure) {
        buf_truncate(&body, 0);
        buf_add_text(&body, err.message);
        http_pairs_add(&question.headers, "X-Content-Type-Options", "nosniff");
        question.status = failure;
        question.content_type = "text/plain; charset=utf-8";
        waiter_cancel(&answer->waiter);
    } else {
        waiter_park(&answer->waiter, NANOS_NEVER, on_change);
    }

    AUTO(content_clear) struct content content = take_content(&question);
    bool changed = !same_content(&content, &answer->content);
    answer->topic_index = question.index;
    if (changed || question.index < answer->changed_at)
        answer->changed_at = question.index;
    if (changed) {
        content_clear(&answer->content);
        answer->content = content;
        content = (struct content){0};
    }
    return changed;
}

static bool is_current(const struct answer *answer)
{
    return answer->waiter.subscriptions != NULL;
}

static void unblock(struct blocked_request *blocked)
{
    link_remove(&blocked->link);
    timer_stop(&blocked->timeout);
    free(blocked);
}

/* Rights may have changed during the wait. With other rights, another answer is the caller's. */
static void release(struct blocked_request *blocked)
{
    const struct answer *answer = blocked->answer;
    struct http_request *request = blocked->request;
    uint64_t seen = blocked->seen, audience = audience_of(request);
    unblock(blocked);
    if (!http_judge_again(request))
        return;
    if (audience_of(request) == audience)
        reply(answer, request, seen);
    else
        http_proceed(request);
}

/* Brings the answer up to date, and releases those who wait if that changed it. */
static void make_current(struct answer *answer, const struct http_request *request)
{
    if (is_current(answer) || !refresh(answer, request))
        return;
    list_each (blocked, &answer->blocked, struct blocked_request, link)
        release(blocked);
}

static void on_change(struct waiter *waiter, UNUSED bool timed_out)
{
    struct answer *answer = CONTAINER_OF(waiter, struct answer, waiter);
    const struct blocked_request *first = list_head(&answer->blocked, struct blocked_request, link);
    if (!first)
        return;
    make_current(answer, first->request);
    rest_if_unused(answer);
}

static void on_hang_up(void *context)
{
    struct blocked_request *blocked = context;
    struct answer *answer = blocked->answer;
    unblock(blocked);
    rest_if_unused(answer);
}

static void on_timeout(struct timer *timer)
{
    struct blocked_request *blocked = CONTAINER_OF(timer, struct blocked_request, timeout);
    struct answer *answer = blocked->answer;
    release(blocked);
    rest_if_unused(answer);
}

static void block(struct answer *answer, struct http_request *request, uint64_t seen, nanos wait)
{
    struct blocked_request *blocked = NEW(struct blocked_request);
    *blocked = (struct blocked_request){.answer = answer, .request = request, .seen = seen};
    list_append(&answer->blocked, &blocked->link);
    timer_set_after(&blocked->timeout, wait, on_timeout);
    http_hold(request, on_hang_up, blocked);
}

static bool shapes_the_answer(const char *parameter)
{
    static const char *const others[] = {"index", "wait", "hash", "stale", "consistent", "cached", "token"};
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        if (strcmp(parameter, others[i]) == 0)
            return false;
    return true;
}

static void add_to_key(struct buf *key, const char *text)
{
    buf_add_uint(key, strlen(text));
    buf_add_char(key, ':');
    buf_add_text(key, text);
}

static struct answer *find_answer(struct catalog *catalog, const struct http_request *request,
                                  const struct dialect *dialect)
{
    AUTO(buf_clear) struct buf key = {0};
    buf_add_uint(&key, (uintptr_t)request->route);
    buf_add_char(&key, ':');
    buf_add_uint(&key, audience_of(request));
    buf_add_char(&key, ':');
    add_to_key(&key, request->path);
    vec_each (parameter, &request->query) {
        if (shapes_the_answer(parameter->name)) {
            add_to_key(&key, parameter->name);
            add_to_key(&key, parameter->value);
        }
    }
    struct answer *answer = dict_get(&catalog->answers->by_key, key.data);
    if (!answer) {
        answer = NEW(struct answer);
        *answer = (struct answer){.catalog = catalog, .dialect = dialect, .key = buf_take(&key)};
        dict_put(&catalog->answers->by_key, answer->key, answer);
    }
    leave_idle(answer);
    return answer;
}

void catalog_answer(struct catalog *catalog, struct http_request *request, const struct dialect *dialect)
{
    uint64_t seen = 0;
    nanos wait = 0;
    struct error err;
    if (http_query_blocking(request, &seen, &wait, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    if (!replica_is_ready(catalog->replica)) {
        http_reply_text(request, 500, "No cluster leader: this agent has not yet heard from a server");
        return;
    }
    struct answer *answer = find_answer(catalog, request, dialect);
    make_current(answer, request);
    if (!is_current(answer) || has_news(answer, request, seen))
        reply(answer, request, seen);
    else
        block(answer, request, seen, wait);
    rest_if_unused(answer);
}
