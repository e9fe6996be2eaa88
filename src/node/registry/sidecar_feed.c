#include "node/registry/sidecar_feed.h"

#include "base/encoding.h"
#include "base/json.h"
#include "model/job_task.h"
#include "net/http_client.h"
#include "net/loop.h"
#include "node/registry/consul_watch.h"
#include "node/registry/mesh_answers.h"
#include "node/registry/task_socket.h"

#define DEFAULT_RETRY SECOND
#define DEFAULT_REFRESH MINUTE

enum {
    WATCH_ROOTS,
    WATCH_LEAF,
    WATCH_INTENTIONS,
    WATCH_FIRST_UPSTREAM
};

struct feed_source {
    struct consul_watch watch;
    struct sidecar_feed *feed;
    char *what;
};

struct sidecar_feed {
    void (*troubled)(void *context, const char *message);
    void *context;
    char *trouble;

    struct http_client *client;
    struct mesh_settings declared; /* Without what comes from the sources. */
    VEC(struct feed_source *) sources;
    bool knows_default, default_allows;
    struct http_call *default_call;
    struct timer default_timer;

    struct task_socket *socket;
    struct stream *proxy;
    struct buf sent;
    struct deferred update;
};

static void on_update(struct deferred *update);

static void complain(struct sidecar_feed *feed, const char *what, const char *problem)
{
    AUTO(free_text)
    char *message =
        text_format("The sidecar of \"%s\" cannot get %s: %s", feed->declared.service, what, problem);
    if (text_equal(message, feed->trouble))
        return;
    text_replace(&feed->trouble, TAKE(message));
    feed->troubled(feed->context, feed->trouble);
}

static const struct buf *answer_of(const struct sidecar_feed *feed, size_t source)
{
    return consul_watch_answer(&feed->sources.items[source]->watch);
}

/* ---- The default of the intentions, which Consul tells only by applying it to a stranger ---- */

static void ask_default(struct timer *timer);

static void on_default(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct sidecar_feed *feed = context;
    feed->default_call = NULL;
    struct error err;
    if (!failure && http_response_check(response, &err) < 0)
        complain(feed, "the default of its intentions", err.message);
    bool is_answer = !failure && mesh_read_verdict(&response->body, &feed->default_allows);
    feed->knows_default |= is_answer;
    timer_set_after(&feed->default_timer, is_answer ? DEFAULT_REFRESH : DEFAULT_RETRY, ask_default);
    if (is_answer)
        defer(&feed->update, on_update);
}

static void ask_default(struct timer *timer)
{
    struct sidecar_feed *feed = CONTAINER_OF(timer, struct sidecar_feed, default_timer);
    AUTO(buf_clear) struct buf target = {0};
    buf_add_text(&target, "/v1/connect/intentions/check");
    http_add_query(&target, "source", "muster--no-such-service");
    http_add_query(&target, "destination", feed->declared.service);
    struct http_call_options options = {.target = buf_text(&target)};
    feed->default_call = http_call_start(feed->client, &options, on_default, feed);
}

static void forget_default(struct sidecar_feed *feed)
{
    http_call_cancel(TAKE(feed->default_call));
    timer_stop(&feed->default_timer);
    feed->knows_default = false;
}

static void gather_intentions(struct sidecar_feed *feed, struct mesh_intentions *out)
{
    if (!mesh_read_intentions(answer_of(feed, WATCH_INTENTIONS), feed->declared.service, out) ||
        out->are_known) {
        forget_default(feed);
        return;
    }
    out->are_known = feed->knows_default;
    out->allow_others = feed->default_allows;
    if (!feed->default_call && !timer_is_set(&feed->default_timer))
        timer_set_after(&feed->default_timer, 0, ask_default);
}

/* ---- Telling the proxy ---- */

static void on_update(struct deferred *update)
{
    struct sidecar_feed *feed = CONTAINER_OF(update, struct sidecar_feed, update);
    AUTO(mesh_settings_clear) struct mesh_settings settings = {0};
    type_copy(&type_mesh_settings, &settings, &feed->declared);
    mesh_read_identity(answer_of(feed, WATCH_ROOTS), answer_of(feed, WATCH_LEAF), &settings.identity);
    gather_intentions(feed, &settings.intentions);
    for (size_t i = 0; i < settings.upstreams.len; i++)
        mesh_read_instances(answer_of(feed, WATCH_FIRST_UPSTREAM + i),
                            &settings.upstreams.items[i].instances);

    /* One that has stopped reading gets the latest when it goes on, and nothing piles up. */
    if (!feed->proxy || stream_unsent(feed->proxy) > 0)
        return;
    AUTO(buf_clear) struct buf line = {0};
    json_encode(&type_mesh_settings, &settings, JSON_INTERNAL, &line);
    buf_add_char(&line, '\n');
    if (buf_equal(&line, &feed->sent))
        return;
    stream_write(feed->proxy, line.data, line.len);
    buf_truncate(&feed->sent, 0);
    buf_add(&feed->sent, line.data, line.len);
}

static void on_drained(UNUSED struct stream *stream, void *context)
{
    defer(&((struct sidecar_feed *)context)->update, on_update);
}

static void on_closed(UNUSED struct stream *stream, UNUSED const struct net_failure *failure, void *context)
{
    stream_free(TAKE(((struct sidecar_feed *)context)->proxy));
}

static void on_proxy(int fd, UNUSED const struct ip *peer, void *context)
{
    static const struct stream_handler handler = {.drained = on_drained, .closed = on_closed};
    struct sidecar_feed *feed = context;
    stream_free(feed->proxy);
    feed->proxy = stream_adopt(fd, NULL, &handler, feed);
    stream_limit_input(feed->proxy, 1);
    buf_clear(&feed->sent);
    defer(&feed->update, on_update);
}

static void on_socket_failed(void *context, const struct error *err)
{
    complain(context, "its socket", err->message);
}

/* ---- Sources ---- */

static void on_source(struct consul_watch *watch)
{
    const struct feed_source *source = CONTAINER_OF(watch, struct feed_source, watch);
    /* With an earlier answer the proxy carries on, and an outage is told of elsewhere. */
    if (!consul_watch_answer(watch))
        complain(source->feed, source->what, consul_watch_problem(watch));
    else
        defer(&source->feed->update, on_update);
}

/* `route` is followed by the escaped `name`. Takes `what`. */
static void add_source(struct sidecar_feed *feed, const char *route, const char *name, const char *datacenter,
                       char *what)
{
    AUTO(buf_clear) struct buf path = {0};
    buf_add_text(&path, route);
    buf_add_url_escaped(&path, text_or_empty(name));
    if (!text_is_empty(datacenter))
        http_add_query(&path, "dc", datacenter);
    struct feed_source *source = NEW(struct feed_source);
    *source = (struct feed_source){.feed = feed, .what = what};
    consul_watch_start(&source->watch, feed->client, buf_text(&path), on_source);
    vec_push(&feed->sources, source);
}

static void drop_sources(struct sidecar_feed *feed)
{
    forget_default(feed);
    vec_each (source, &feed->sources) {
        consul_watch_stop(&(*source)->watch);
        free((*source)->what);
        free(*source);
    }
    vec_clear(&feed->sources);
}

void sidecar_feed_configure(struct sidecar_feed *feed, struct http_client *client,
                            const struct registration_proxy *proxy)
{
    AUTO(mesh_settings_clear) struct mesh_settings declared = {0};
    mesh_settings_from(proxy, &declared);
    if (client == feed->client && type_equal(&type_mesh_settings, &declared, &feed->declared))
        return;
    type_copy(&type_mesh_settings, &feed->declared, &declared);
    feed->client = client;

    drop_sources(feed);
    const char *service = declared.service;
    add_source(feed, "/v1/agent/connect/ca/roots", NULL, NULL, text_dup("the mesh's roots"));
    add_source(feed, "/v1/agent/connect/ca/leaf/", service, NULL, text_dup("its certificate"));
    add_source(feed, "/v1/connect/intentions/match?by=destination&name=", service, NULL,
               text_dup("its intentions"));
    vec_each (upstream, &declared.upstreams)
        add_source(feed, "/v1/health/connect/", upstream->service, upstream->datacenter,
                   text_format("the instances of \"%s\"", upstream->service));
    defer(&feed->update, on_update);
}

struct sidecar_feed *sidecar_feed_new(const char *directory, const struct task *task,
                                      void (*troubled)(void *context, const char *message), void *context)
{
    struct sidecar_feed *feed = NEW(struct sidecar_feed);
    *feed = (struct sidecar_feed){troubled, context};
    AUTO(free_text) char *name = mesh_feed_socket_name(task->name);
    feed->socket = task_socket_open(&(struct task_socket_options){
        directory, name, task->user, .accepted = on_proxy, .failed = on_socket_failed, .context = feed});
    return feed;
}

void sidecar_feed_free(struct sidecar_feed *feed)
{
    drop_sources(feed);
    task_socket_close(feed->socket);
    stream_free(feed->proxy);
    defer_cancel(&feed->update);
    mesh_settings_clear(&feed->declared);
    buf_clear(&feed->sent);
    free(feed->trouble);
    free(feed);
}
