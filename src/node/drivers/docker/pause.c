/* A pause container runs `muster-keeper pause` from an empty image, with the host's libraries bound in.
 * So it needs no registry, and suits any architecture. */
#include "node/drivers/docker/pause.h"

#include "base/dict.h"
#include "base/helper_program.h"
#include "node/drivers/docker/container.h"
#include "node/drivers/docker/container_spec.h"
#include "node/drivers/docker/image_name.h"
#include "node/drivers/docker/removal.h"

#include <unistd.h>

#define PAUSE_IMAGE "muster-pause:1"
#define PAUSE_PROGRAM "/muster-keeper"

struct pause_request {
    struct container container;
    struct error refusal;
    void (*done)(void *context, const struct pause_container *pause, const struct error *err);
    void *context;
    struct link link;
};

static struct list requests;
static struct dict claimed; /* A set of names, which are also the run keys. */

static char *pause_name(const char *alloc_id)
{
    return text_format("muster_init_%s", alloc_id);
}

void driver_pause_cancel(struct pause_request *request)
{
    if (request->container.call && !request->container.id)
        removal_search_soon();
    link_remove(&request->link);
    container_clear(&request->container);
    free(request);
}

static void finish(struct container *container, const struct pause_container *pause, const struct error *err)
{
    struct pause_request *request = CONTAINER_OF(container, struct pause_request, container);
    struct pause_request finished = *request;
    struct error copy = err ? *err : (struct error){0};
    error_wrap(&copy, "pause container");
    driver_pause_cancel(request);
    finished.done(finished.context, pause, err ? &copy : NULL);
}

static void on_running(struct container *container, const struct container_info *info)
{
    finish(container, &(struct pause_container){info->id, info->network.namespace_path, container->created},
           NULL);
}

static void on_failed(struct container *container, const struct error *err)
{
    finish(container, NULL, err);
}

static void on_ended(struct container *container, const struct container_info *info)
{
    struct error err;
    error_set(
        &err,
        "it exited at once, with code %lld (infra_image in the plugin block names another image for it)",
        info ? (long long)info->state.exit_code : -1);
    finish(container, NULL, &err);
}

static void on_refusal_due(struct timer *timer)
{
    struct pause_request *request = CONTAINER_OF(timer, struct pause_request, container.timer);
    finish(&request->container, NULL, &request->refusal);
}

static void add_own_program(struct json_writer *json, const char *keeper)
{
    static const char *const libraries[] = {"/lib", "/lib64", "/usr/lib", "/usr/lib64"};
    AUTO(strlist_clear) struct strlist binds = {0};
    vec_push(&binds, text_format("%s:" PAUSE_PROGRAM ":ro", keeper));
    for (size_t i = 0; i < ARRAY_LEN(libraries); i++)
        if (access(libraries[i], F_OK) == 0)
            vec_push(&binds, text_format("%s:%s:ro", libraries[i], libraries[i]));
    spec_add_list(json, "Binds", &binds);
}

/* `keeper` is NULL for an image that has its own program. */
static char *pause_spec(const struct container *container, const char *alloc_id, const char *hostname,
                        const char *keeper)
{
    AUTO(strmap_clear) struct strmap labels = {0};
    strmap_set(&labels, "com.hashicorp.nomad.alloc_id", alloc_id);
    strmap_set(&labels, LABEL_NODE, driver_host.node_id);
    strmap_set(&labels, LABEL_RUN, container->key);
    AUTO(strlist_clear) struct strlist command = {0};
    AUTO(strlist_clear) struct strlist dropped = {0};
    strlist_split(&command, keeper ? PAUSE_PROGRAM " pause" : "", ' ');
    strlist_add(&dropped, "ALL");

    struct buf body = {0};
    struct json_writer *json = &(struct json_writer){.out = &body};
    json_begin_object(json);
    spec_add_text(json, "Image", container->image.reference);
    spec_add_text(json, "Hostname", hostname);
    spec_add_list(json, "Cmd", &command);
    spec_add_map(json, "Labels", &labels);
    json_begin_object(json_key(json, "HostConfig"));
    spec_add_text(json, "NetworkMode", "none");
    spec_add_list(json, "CapDrop", &dropped);
    if (keeper)
        add_own_program(json, keeper);
    json_end_object(json);
    json_end_object(json);
    return buf_take(&body);
}

struct pause_request *driver_pause_ensure(const char *alloc_id, const char *hostname,
                                          void (*done)(void *context, const struct pause_container *pause,
                                                       const struct error *err),
                                          void *context)
{
    static const struct container_handler handler = {NULL, on_running, on_ended, on_failed};
    const struct docker_plugin *plugin = &driver_host.plugins.docker;
    struct pause_request *request = NEW(struct pause_request);
    *request = (struct pause_request){.done = done, .context = context};
    list_append(&requests, &request->link);
    struct container *container = &request->container;
    *container = (struct container){
        .handler = &handler,
        .name = pause_name(alloc_id),
        .key = pause_name(alloc_id),
        .image = {.reference = text_dup(image_reference(text_or(plugin->infra_image, PAUSE_IMAGE))),
                  .timeout = plugin->infra_image_pull_timeout,
                  .is_empty = text_is_empty(plugin->infra_image)},
        .replace_if_ended = true,
    };
    dict_put(&claimed, container->key, &claimed);

    AUTO(free_text)
    char *keeper = container->image.is_empty ? helper_program_path("muster-keeper", &request->refusal) : NULL;
    if (container->image.is_empty && !keeper) {
        timer_set(&container->timer, 0, on_refusal_due);
        return request;
    }
    container->spec = pause_spec(container, alloc_id, hostname, keeper);
    container_begin(container);
    return request;
}

void driver_pause_remove(const char *alloc_id)
{
    AUTO(free_text) char *name = pause_name(alloc_id);
    dict_remove(&claimed, name);
    /* An engine that comes up later is searched for strays. */
    if (engine_is_up())
        removal_begin(name, false);
}

bool pause_is_claimed(const char *run_key)
{
    return dict_get(&claimed, run_key) != NULL;
}

void pauses_close(void)
{
    list_each (request, &requests, struct pause_request, link)
        driver_pause_cancel(request);
    dict_clear(&claimed);
}
