/* An allocation's part in the Connect mesh: a feed for each sidecar, and a way to Consul for native tasks. */
#include "base/log.h"
#include "model/job.h"
#include "node/registry/native_door.h"
#include "node/registry/services_private.h"
#include "node/registry/sidecar_feed.h"

static void on_troubled(void *context, const char *message)
{
    struct allocation_services *handle = context;
    log_warn("connect", "allocation %s: %s", handle->allocation_id, message);
    handle_add_event(handle, NULL, message);
}

static void follow_sidecar(struct allocation_services *handle, const struct allocation_view *view,
                           const struct task *task)
{
    const struct node_services *services = handle->services;
    AUTO(wanted_entries_clear) struct wanted_entries wanted = {0};
    if (!registration_derive_for_sidecar(view, task, &wanted))
        return;
    struct sidecar_feed **feed = map_put(&handle->feeds, task->name);
    if (!*feed)
        *feed = sidecar_feed_new(view->directory, task, on_troubled, handle);
    sidecar_feed_configure(
        *feed, services->choice == CHOICE_CONSUL ? services->options.consul : services->options.catalog,
        wanted.entries.items[0].registration.sidecar->proxy);
}

static void open_native_door(struct allocation_services *handle, const struct allocation_view *view)
{
    const struct services_options *options = &handle->services->options;
    struct consul_config builtin = {.address = (char *)options->catalog_address};
    bool uses_consul = handle->services->choice == CHOICE_CONSUL;
    if (uses_consul || !text_is_empty(builtin.address))
        handle->native_door = native_door_open(
            view->directory, uses_consul ? options->consul_config : &builtin, on_troubled, handle);
}

void mesh_follow(struct allocation_services *handle, const struct allocation_view *view)
{
    if (!view->network_ready || handle->services->choice == CHOICE_UNKNOWN)
        return;
    vec_each (task, &view->tasks) {
        if (text_starts_with(task->task->kind, CONNECT_PROXY_KIND))
            follow_sidecar(handle, view, task->task);
        else if (text_starts_with(task->task->kind, CONNECT_NATIVE_KIND) && !text_is_empty(view->address) &&
                 !handle->native_door)
            open_native_door(handle, view);
    }
}

void mesh_leave(struct allocation_services *handle)
{
    vec_each (feed, &handle->feeds)
        sidecar_feed_free(feed->value);
    map_clear(&handle->feeds);
    native_door_close(TAKE(handle->native_door));
}
