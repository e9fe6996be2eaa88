#include "node/drivers/docker/container.h"

#include <string.h>

#define RETRY_DELAY (250 * MILLISECOND)
#define REMOVAL_WAIT (50 * MILLISECOND)
/* How long a start waits for an engine that is away. A container that has run waits for ever. */
#define START_PATIENCE (10 * SECOND)

enum {
    /* Looks that a start may repeat because a reply was lost or its name was still taken. */
    MAX_SETBACKS = 100
};

#define AT(member) offsetof(struct container_state, member)
static const struct field container_state_fields[] = {
    {"Status", NULL, &type_string, AT(status)},
    {"Error", NULL, &type_string, AT(error)},
    {"StartedAt", NULL, &type_string, AT(started_at)},
    {"FinishedAt", NULL, &type_string, AT(finished_at)},
    {"Running", NULL, &type_bool, AT(running)},
    {"OOMKilled", NULL, &type_bool, AT(out_of_memory)},
    {"Pid", NULL, &type_int, AT(pid)},
    {"ExitCode", NULL, &type_int, AT(exit_code)},
    {0},
};
#undef AT
static const struct type type_container_state = STRUCT_TYPE(struct container_state, container_state_fields);

#define AT(member) offsetof(struct container_settings, member)
static const struct field container_settings_fields[] = {
    {"Labels", NULL, &type_strmap, AT(labels)},
    {"StopSignal", NULL, &type_string, AT(stop_signal)},
    {"Tty", NULL, &type_bool, AT(tty)},
    {0},
};
#undef AT
static const struct type type_container_settings =
    STRUCT_TYPE(struct container_settings, container_settings_fields);

#define AT(member) offsetof(struct container_endpoint, member)
static const struct field container_endpoint_fields[] = {
    {"IPAddress", NULL, &type_string, AT(address)},
    {"GlobalIPv6Address", NULL, &type_string, AT(ipv6_address)},
    {0},
};
#undef AT
static const struct type type_container_endpoint =
    STRUCT_TYPE(struct container_endpoint, container_endpoint_fields);

#define AT(member) offsetof(struct container_networks, member)
static const struct field container_networks_fields[] = {
    {"SandboxKey", NULL, &type_string, AT(namespace_path)},
    {"Networks", NULL, MAP_TO(&type_container_endpoint), AT(networks)},
    {0},
};
#undef AT
static const struct type type_container_networks =
    STRUCT_TYPE(struct container_networks, container_networks_fields);

#define AT(member) offsetof(struct container_info, member)
static const struct field container_info_fields[] = {
    {"Id", NULL, &type_string, AT(id)},
    {"Image", NULL, &type_string, AT(image)},
    {"State", NULL, &type_container_state, AT(state)},
    {"Config", NULL, &type_container_settings, AT(config)},
    {"NetworkSettings", NULL, &type_container_networks, AT(network)},
    {0},
};
#undef AT
static const struct type type_container_info = STRUCT_TYPE(struct container_info, container_info_fields);

DEFINE_CLEAR(clear_container_info, struct container_info, type_container_info)

static void look(struct container *container);
static void create(struct container *container);

static void stop_work(struct container *container)
{
    http_call_cancel(TAKE(container->call));
    image_request_cancel(&container->image_request);
    link_remove(&container->waiter.link);
    timer_stop(&container->timer);
}

static bool is_starting(const struct container *container)
{
    return container->spec && !container->has_run;
}

/* Whatever Docker objects to may be different next time, so no failure here is final. */
static void fail(struct container *container, struct error *err)
{
    stop_work(container);
    err->kind = ERROR_FAILED;
    container->handler->failed(container, err);
}

static void on_look_due(struct timer *timer)
{
    look(CONTAINER_OF(timer, struct container, timer));
}

static void look_again(struct container *container, nanos delay, struct error *reason)
{
    if (is_starting(container) && ++container->setbacks > MAX_SETBACKS)
        fail(container, reason);
    else
        timer_set_after(&container->timer, delay, on_look_due);
}

static void on_fetch_progress(struct image_request *request, const char *message)
{
    struct container *container = CONTAINER_OF(request, struct container, image_request);
    if (container->handler->progress)
        container->handler->progress(container, message);
}

static void on_fetched(struct image_request *request, const struct error *err)
{
    struct container *container = CONTAINER_OF(request, struct container, image_request);
    if (err) {
        struct error copy = *err;
        fail(container, &copy);
        return;
    }
    container->fetched = true;
    create(container);
}

static void fetch_image(struct container *container)
{
    container->image_request.progress = on_fetch_progress;
    container->image_request.done = on_fetched;
    image_request_start(&container->image_request, &container->image);
    on_fetch_progress(&container->image_request,
                      container->image.archive ? "Loading image" : "Downloading image");
}

static void on_started(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct container *container = context;
    container->call = NULL;
    struct error err;
    if (engine_check(response, failure, &err) == 0) {
        look(container);
        return;
    }
    error_wrap(&err, "Failed to start container %s", container->name);
    if (failure)
        look_again(container, RETRY_DELAY, &err);
    else
        fail(container, &err);
}

static void start(struct container *container)
{
    container->call = engine_callf(on_started, container, "POST", "/containers/%s/start", container->id);
}

static void on_created(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct container *container = context;
    container->call = NULL;
    AUTO(clear_container_info) struct container_info created = {0};
    struct error err;
    if (engine_decode(response, failure, &type_container_info, &created, &err) == 0) {
        text_set(&container->id, text_or_empty(created.id));
        container->created = true;
        (container->killed ? look : start)(container);
        return;
    }
    error_wrap(&err, "Failed to create container %s", container->name);
    if (err.kind == ERROR_NOT_FOUND && !container->fetched && !container->killed)
        fetch_image(container);
    else if (err.kind == ERROR_CONFLICT || err.kind == ERROR_UNAVAILABLE)
        look_again(container, RETRY_DELAY, &err);
    else
        fail(container, &err);
}

/* The engine says when it lacks the image, which spares asking first. */
static void create(struct container *container)
{
    AUTO(free_text) char *target = text_format("/containers/create?name=%s", container->name);
    struct http_call_options options = {
        .method = "POST", .target = target, .body = container->spec, .body_len = strlen(container->spec)};
    container->call = engine_call(&options, on_created, container);
}

static void on_removed(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct container *container = context;
    container->call = NULL;
    struct error err = {.message = "it keeps coming back"};
    bool removed = engine_check(response, failure, &err) == 0;
    error_wrap(&err, "Failed to remove the previous container %s", container->name);
    look_again(container, removed ? 0 : err.kind == ERROR_CONFLICT ? REMOVAL_WAIT : RETRY_DELAY, &err);
}

static void on_waited(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct container *container = context;
    container->call = NULL;
    struct error err;
    look_again(container, engine_check(response, failure, &err) == 0 ? 0 : RETRY_DELAY, &err);
}

static void send_kill(const struct container *container)
{
    engine_callf(NULL, NULL, "POST", "/containers/%s/kill", container->id);
}

static void found_running(struct container *container, const struct container_info *info)
{
    container->has_run = true;
    free(TAKE(container->spec));
    type_clear(&type_docker_auth, &container->image.auth);
    AUTO(free_text) char *target = text_format("/containers/%s/wait", container->id);
    struct http_call_options options = {
        .method = "POST", .target = target, .timeout = NANOS_NEVER, .long_lived = true};
    container->call = engine_call(&options, on_waited, container);
    if (container->killed)
        send_kill(container);
    container->handler->running(container, info);
}

/* It is missing, or exists and has never been started. */
static void found_unstarted(struct container *container, const struct container_info *info)
{
    struct error err;
    if (!is_starting(container)) {
        container->handler->ended(container, NULL);
    } else if (container->killed) {
        error_set(&err, "the start was abandoned");
        fail(container, &err);
    } else if (info) {
        start(container);
    } else if (container->image.always_fetch && !container->fetched) {
        fetch_image(container);
    } else {
        create(container);
    }
}

static void found(struct container *container, const struct container_info *info)
{
    const char *key = strmap_get(&info->config.labels, LABEL_RUN);
    bool is_this_run = text_equal(key, container->key);
    bool is_unstarted = text_equal(info->state.status, "created");
    bool is_in_the_way =
        !is_this_run || (container->replace_if_ended && !container->created && !info->state.running);
    if (is_in_the_way && is_starting(container) && !container->killed) {
        struct error err;
        error_set(&err, "a container named %s exists, and muster did not make it", container->name);
        if (key)
            container->call =
                engine_callf(on_removed, container, "DELETE", "/containers/%s?force=1&v=1", info->id);
        else
            fail(container, &err);
        return;
    }
    if (is_this_run)
        text_set(&container->id, text_or_empty(info->id));
    if (!is_this_run || is_unstarted)
        found_unstarted(container, is_this_run ? info : NULL);
    else if (info->state.running)
        found_running(container, info);
    else
        container->handler->ended(container, info);
}

static void on_inspected(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct container *container = context;
    container->call = NULL;
    AUTO(clear_container_info) struct container_info info = {0};
    struct error err;
    if (engine_decode(response, failure, &type_container_info, &info, &err) == 0)
        found(container, &info);
    else if (err.kind == ERROR_NOT_FOUND)
        found_unstarted(container, NULL);
    else
        look_again(container, RETRY_DELAY, &err);
}

static void on_engine_ready(struct engine_waiter *waiter)
{
    look(CONTAINER_OF(waiter, struct container, waiter));
}

static void on_patience_over(struct timer *timer)
{
    struct error err;
    error_set(&err, "%s", engine_problem());
    fail(CONTAINER_OF(timer, struct container, timer), &err);
}

static void look(struct container *container)
{
    stop_work(container);
    if (engine_is_up()) {
        /* By ID once it has run, since anyone can rename a container. */
        container->call = engine_callf(on_inspected, container, "GET", "/containers/%s/json",
                                       container->has_run ? container->id : container->name);
        return;
    }
    engine_wait(&container->waiter, on_engine_ready);
    if (is_starting(container))
        timer_set_after(&container->timer, START_PATIENCE, on_patience_over);
}

void container_begin(struct container *container)
{
    look(container);
}

void container_kill(struct container *container)
{
    container->killed = true;
    /* A call to create or start it is left to finish; the look that follows finds what there is to kill. */
    if (container->image_request.fetch)
        look(container);
    else if (container->has_run && engine_is_up())
        send_kill(container);
}

void container_clear(struct container *container)
{
    stop_work(container);
    type_clear(&type_image_source, &container->image);
    free(TAKE(container->name));
    free(TAKE(container->key));
    free(TAKE(container->spec));
    free(TAKE(container->id));
}
