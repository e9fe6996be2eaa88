#include "cli/allocation_choice.h"

#include "cli/lookup.h"

int choose_allocation(struct client *client, struct value *allocation)
{
    const char *prefix = operand(client->invocation, 0);
    if (!flag_is_on(client->invocation, "job"))
        return find_one(client, &any_allocation, prefix, allocation);

    AUTO(value_clear) struct value job = {0};
    AUTO(value_clear) struct value all = {0};
    if (find_one(client, &any_job, prefix, &job) < 0 ||
        client_get(client, &all, "/v1/job/%s/allocations?task_states=false", text_at(&job, "ID")) < 0)
        return -1;
    if (items_at(&all, "")->len == 0)
        return error_set(&client->err, "job \"%s\" has no allocations", text_at(&job, "ID"));
    sort_newest_first(&all);
    const struct value *running = item_with(&all, "ClientStatus", "running");
    return client_get(client, allocation, "/v1/allocation/%s",
                      text_at(running->kind == VALUE_NULL ? all.list.items : running, "ID"));
}

const char *choose_task(struct client *client, const struct value *allocation, const char *name)
{
    const struct value *group =
        item_with(value_at(allocation, "Job.TaskGroups"), "Name", text_at(allocation, "TaskGroup"));
    const struct value_items *tasks = items_at(group, "Tasks");
    AUTO(strlist_clear) struct strlist names = {0};
    vec_each (task, tasks)
        strlist_add(&names, text_at(task, "Name"));
    if (name ? strlist_has(&names, name) : tasks->len == 1)
        return name ? name : text_at(tasks->items, "Name");

    AUTO(free_text) char *listed = strlist_join(&names, ", ");
    if (name)
        error_set(&client->err, "the allocation has no task \"%s\". Its tasks are: %s", name, listed);
    else
        error_set(&client->err, "the allocation has several tasks. Choose one with -task: %s", listed);
    return NULL;
}
