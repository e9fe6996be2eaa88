#include "node/registry/consul_watch.h"

#include "base/backoff.h"
#include "base/dict.h"
#include "net/http_client.h"
#include "net/loop.h"
#include "node/blocking_query.h"

#define WAIT MINUTE
#define WAIT_MARGIN (15 * SECOND)
#define SHORTEST_GAP (50 * MILLISECOND) /* Against a server that does not block. */
#define FIRST_RETRY (100 * MILLISECOND)
#define LONGEST_RETRY (2 * SECOND)

struct watched_target {
    char *key, *path;
    struct http_client *client;
    struct list watches;

    bool has_answer;
    struct buf answer;
    uint64_t index;
    char *problem;
    unsigned failures;

    struct http_call *call;
    nanos asked_at;
    struct timer timer;
};

static struct dict targets;

static void ask(struct timer *timer);

static bool take_answer(struct watched_target *target, struct http_response *response)
{
    uint64_t index = 0;
    blocking_query_index(response, CONSUL_INDEX_HEADER, &index);
    target->index = index < target->index ? 0 : index; /* It falls when Consul starts afresh. */
    target->failures = 0;
    text_set(&target->problem, NULL);
    timer_set(&target->timer, target->asked_at + (index ? SHORTEST_GAP : LONGEST_RETRY), ask);
    if (target->has_answer && buf_equal(&target->answer, &response->body))
        return false;
    target->has_answer = true;
    buf_clear(&target->answer);
    buf_add(&target->answer, response->body.data, response->body.len);
    return true;
}

static bool take_failure(struct watched_target *target, const char *problem, bool timed_out)
{
    /* Some routes ignore `wait`, and a query may have spent its time waiting for a connection. */
    bool is_fault = !timed_out || target->index == 0;
    bool is_news = is_fault && !text_equal(target->problem, problem);
    if (is_news)
        text_set(&target->problem, problem);
    target->index = 0;
    timer_set_after(&target->timer, backoff(FIRST_RETRY, target->failures, LONGEST_RETRY), ask);
    target->failures++;
    return is_news;
}

static void on_reply(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct watched_target *target = context;
    target->call = NULL;
    struct error err;
    bool is_news = failure ? take_failure(target, failure->error.message, failure->timed_out)
                   : http_response_check(response, &err) < 0 ? take_failure(target, err.message, false)
                                                             : take_answer(target, response);
    if (is_news)
        list_each (watch, &target->watches, struct consul_watch, link)
            watch->changed(watch);
}

static void ask(struct timer *timer)
{
    struct watched_target *target = CONTAINER_OF(timer, struct watched_target, timer);
    AUTO(buf_clear) struct buf path = {0};
    buf_add_text(&path, target->path);
    if (target->index)
        blocking_query_hold(&path, target->index, WAIT);
    struct http_call_options options = {.target = buf_text(&path),
                                        .timeout = (target->index ? WAIT : 0) + WAIT_MARGIN,
                                        .long_lived = target->index != 0};
    target->asked_at = clock_monotonic();
    target->call = http_call_start(target->client, &options, on_reply, target);
}

void consul_watch_start(struct consul_watch *watch, struct http_client *client, const char *path,
                        void (*changed)(struct consul_watch *watch))
{
    AUTO(free_text) char *key = text_format("%p %s", (void *)client, path);
    struct watched_target *target = dict_get(&targets, key);
    if (!target) {
        target = NEW(struct watched_target);
        *target = (struct watched_target){TAKE(key), text_dup(path), client};
        dict_put(&targets, target->key, target);
        timer_set_after(&target->timer, 0, ask);
    }
    *watch = (struct consul_watch){target, changed};
    list_append(&target->watches, &watch->link);
}

void consul_watch_stop(struct consul_watch *watch)
{
    struct watched_target *target = TAKE(watch->target);
    link_remove(&watch->link);
    if (!target || list_first(&target->watches))
        return;
    dict_remove(&targets, target->key);
    if (targets.len == 0)
        dict_clear(&targets);
    http_call_cancel(target->call);
    timer_stop(&target->timer);
    buf_clear(&target->answer);
    free(target->problem);
    free(target->path);
    free(target->key);
    free(target);
}

const struct buf *consul_watch_answer(const struct consul_watch *watch)
{
    return watch->target && watch->target->has_answer ? &watch->target->answer : NULL;
}

const char *consul_watch_problem(const struct consul_watch *watch)
{
    return watch->target ? watch->target->problem : NULL;
}
