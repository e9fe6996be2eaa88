#include "state/node_services.h"

#include <string.h>

static bool could_become(const char *declared, const char *name)
{
    AUTO(buf_clear) struct buf pattern = {0};
    for (const char *at = text_or_empty(declared); *at; at++) {
        const char *end = text_starts_with(at, "${") ? strchr(at, '}') : NULL;
        buf_add_char(&pattern, (char)(end ? '*' : *at));
        at = end ? end : at;
    }
    return wildcard_matches(buf_text(&pattern), text_or_empty(name));
}

static bool has_service(const struct services *services, const char *name)
{
    vec_each (service, services)
        if (could_become(service->name, name))
            return true;
    return false;
}

static bool group_has_service(const struct task_group *group, const char *name)
{
    vec_each (task, &group->tasks)
        if (has_service(&task->services, name))
            return true;
    return has_service(&group->services, name);
}

bool node_runs_service(const struct state *state, const char *node_id, const char *name)
{
    cursor_each (allocation, struct allocation,
                 state_find(state, &allocations_table, ALLOCATIONS_BY_NODE, KEY(node_id))) {
        const struct task_group *group = job_find_group(allocation->job, allocation->task_group);
        if (group && !allocation_has_ended(allocation) && group_has_service(group, name))
            return true;
    }
    return false;
}
