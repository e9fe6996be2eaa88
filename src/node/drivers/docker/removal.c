#include "node/drivers/docker/removal.h"

#include "base/log.h"
#include "node/drivers/backend.h"
#include "node/drivers/docker/container.h"

enum {
    /* Refusals by an engine that is up. After these, the periodic search takes over. */
    MAX_REFUSALS = 5
};
#define RETRY_DELAY SECOND
#define SOON (5 * SECOND)

struct removal {
    const char *method;
    char *target;
    int refusals;
    struct http_call *call;
    struct engine_waiter waiter;
    struct timer retry;
    struct link link;
};

struct listed_container {
    char *id, *state;
    int64_t created; /* In seconds. */
    struct strmap labels;
};

struct listed_containers {
    VEC_OF(struct listed_container);
};

#define AT(member) offsetof(struct listed_container, member)
static const struct field listed_container_fields[] = {
    {"Id", NULL, &type_string, AT(id)},
    {"State", NULL, &type_string, AT(state)},
    {"Created", NULL, &type_int, AT(created)},
    {"Labels", NULL, &type_strmap, AT(labels)},
    {0},
};
#undef AT
static const struct type type_listed_container =
    STRUCT_TYPE(struct listed_container, listed_container_fields);

static const struct type *const type_listed_containers = LIST_OF(&type_listed_container);

static struct {
    struct list removals;
    bool (*is_claimed)(const char *run_key); /* NULL until restore is over. */
    struct http_call *search;
    bool is_routine; /* The periodic search, which the plugin's settings govern. */
    struct timer next_search;
} reaper;

static void attempt(struct removal *removal);

static void free_removal(struct removal *removal)
{
    http_call_cancel(removal->call);
    link_remove(&removal->waiter.link);
    timer_stop(&removal->retry);
    link_remove(&removal->link);
    free(removal->target);
    free(removal);
}

static void on_retry(struct timer *timer)
{
    attempt(CONTAINER_OF(timer, struct removal, retry));
}

static void on_engine_ready(struct engine_waiter *waiter)
{
    attempt(CONTAINER_OF(waiter, struct removal, waiter));
}

static void on_answer(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct removal *removal = context;
    removal->call = NULL;
    struct error err;
    /* A conflict means that it is being removed already, or is not running. */
    bool done = engine_check(response, failure, &err) == 0 || err.kind == ERROR_NOT_FOUND ||
                err.kind == ERROR_CONFLICT;
    if (!done && (failure || ++removal->refusals < MAX_REFUSALS)) {
        timer_set_after(&removal->retry, RETRY_DELAY, on_retry);
        return;
    }
    if (!done)
        log_warn("drivers", "%s %s: %s", removal->method, removal->target, err.message);
    free_removal(removal);
}

static void attempt(struct removal *removal)
{
    if (engine_is_up())
        removal->call = engine_callf(on_answer, removal, removal->method, "%s", removal->target);
    else
        engine_wait(&removal->waiter, on_engine_ready);
}

void removal_begin(const char *container, bool only_stop)
{
    struct removal *removal = NEW(struct removal);
    removal->method = only_stop ? "POST" : "DELETE";
    removal->target = text_format("/containers/%s%s", container, only_stop ? "/kill" : "?force=1&v=1");
    list_append(&reaper.removals, &removal->link);
    attempt(removal);
}

static void consider(const struct listed_container *container)
{
    const struct docker_plugin_gc *gc = &driver_host.plugins.docker.gc;
    const char *key = strmap_get(&container->labels, LABEL_RUN);
    bool is_young =
        clock_wall() / SECOND - container->created < gc->dangling_containers.creation_grace / SECOND;
    if (!key || !container->id || reaper.is_claimed(key) || (reaper.is_routine && is_young) ||
        (!gc->container && !text_equal(container->state, "running")))
        return;
    bool is_dry_run = reaper.is_routine && gc->dangling_containers.dry_run;
    log_info("drivers", "container %.12s belongs to no task%s", container->id,
             is_dry_run ? "; dry_run leaves it alone" : ", and is being ended");
    if (!is_dry_run)
        removal_begin(container->id, !gc->container);
}

static void search(bool is_routine);

static void on_routine_due(UNUSED struct timer *timer)
{
    search(true);
}

static void on_listed(struct http_response *response, const struct net_failure *failure, UNUSED void *context)
{
    reaper.search = NULL;
    struct listed_containers containers = {0};
    struct error err;
    if (engine_decode(response, failure, type_listed_containers, &containers, &err) < 0 && !failure)
        log_warn("drivers", "list containers: %s", err.message);
    vec_each (container, &containers)
        consider(container);
    type_clear(type_listed_containers, &containers);

    const struct docker_plugin_dangling *settings = &driver_host.plugins.docker.gc.dangling_containers;
    if (settings->enabled && !timer_is_set(&reaper.next_search))
        timer_set_after(&reaper.next_search, settings->period, on_routine_due);
}

static void search(bool is_routine)
{
    if (!reaper.is_claimed || !engine_is_up())
        return;
    AUTO(free_text) char *filters = text_format("{\"label\":[\"" LABEL_NODE "=%s\"]}", driver_host.node_id);
    AUTO(buf_clear) struct buf target = {0};
    buf_add_text(&target, "/containers/json?all=1");
    http_add_query(&target, "filters", filters);
    http_call_cancel(reaper.search);
    reaper.is_routine = is_routine;
    reaper.search = engine_callf(on_listed, NULL, "GET", "%s", target.data);
}

void removal_watch_for_strays(bool (*is_claimed)(const char *run_key))
{
    reaper.is_claimed = is_claimed;
    search(false);
}

static void on_search_due(UNUSED struct timer *timer)
{
    search(false);
}

void removal_search_soon(void)
{
    timer_set_after(&reaper.next_search, SOON, on_search_due);
}

void removal_on_engine_up(void)
{
    search(false);
}

void removal_close(void)
{
    /* A development agent has no later life in which to finish these. */
    list_each (removal, &reaper.removals, struct removal, link) {
        engine_call_at_exit(removal->method, removal->target);
        free_removal(removal);
    }
    http_call_cancel(TAKE(reaper.search));
    timer_stop(&reaper.next_search);
    reaper.is_claimed = NULL;
}
