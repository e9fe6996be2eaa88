#include "node/own_services.h"

#include "model/node.h"
#include "model/registration_own.h"
#include "model/registration_wanted.h"
#include "node/registry/services.h"

static void on_changed(void *owner)
{
    struct node_context *node = owner;
    node->runner_moved_on(node);
}

/* It has been logged, and there is no task to give it to. */
static void on_event(UNUSED void *owner, UNUSED const char *task, UNUSED const char *type,
                     UNUSED const char *message)
{
}

void own_services_show(struct node_context *node)
{
    static const struct services_hooks hooks = {.changed = on_changed, .event = on_event};
    AUTO(wanted_entries_clear) struct wanted_entries wanted = {0};
    vec_each (service, node->options.own_services) {
        struct wanted_entry *entry = vec_add(&wanted.entries);
        entry->provider = PROVIDER_CONSUL;
        type_copy(&type_registration, &entry->registration, service);
        registration_make_own(&entry->registration, node->self->id);
        for (size_t i = 0; i < service->checks.len; i++)
            *vec_add(&entry->roles) = (struct check_role){.run = clock_monotonic(), .run_is_whole = true};
    }
    if (wanted.entries.len == 0)
        return;
    node->own_services = services_add(node->services, REGISTRATION_OF_AGENT, &hooks, node);
    services_want(node->own_services, &wanted);
}

void own_services_withdraw(struct node_context *node)
{
    if (node->own_services)
        services_want(node->own_services, &(struct wanted_entries){0});
}

bool own_services_are_withdrawn(const struct node_context *node)
{
    return !node->own_services || services_withdrawn(node->own_services);
}
