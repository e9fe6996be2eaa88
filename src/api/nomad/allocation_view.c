#include "api/nomad/allocation_view.h"

/* Members of an event that older programs read, and the details that they repeat. */
static const struct {
    const char *member, *detail;
    bool is_duration;
} event_members[] = {
    {"Message", "exit_message"},
    {"RestartReason", "restart_reason"},
    {"SetupError", "setup_error"},
    {"DriverError", "driver_error"},
    {"DriverMessage", "driver_message"},
    {"KillError", "kill_error"},
    {"KillReason", "kill_reason"},
    {"KillTimeout", "kill_timeout", true},
    {"StartDelay", "start_delay", true},
    {"DownloadError", "download_error"},
    {"ValidationError", "validation_error"},
    {"FailedSibling", "failed_sibling"},
    {"VaultError", "vault_renewal_error"},
    {"TaskSignal", "task_signal"},
    {"TaskSignalReason", "task_signal_reason"},
};

static void write_event(struct json_writer *json, const struct task_event *event)
{
    json_begin_object(json);
    json_write_members(json, &type_task_event, event);
    for (size_t i = 0; i < ARRAY_LEN(event_members); i++) {
        const char *detail = strmap_get(&event->details, event_members[i].detail);
        json_key(json, event_members[i].member);
        nanos duration = 0;
        if (!event_members[i].is_duration)
            json_string(json, detail);
        else
            json_int(json,
                     text_to_int(detail, &duration) || duration_parse(detail, &duration) ? duration : 0);
    }
    json_end_object(json);
}

static void write_task_states(struct json_writer *json, const struct task_states *states)
{
    json_key(json, "TaskStates");
    if (states->len == 0) {
        json_null(json);
        return;
    }
    json_begin_object(json);
    vec_each (state, states) {
        json_begin_object(json_key(json, state->key));
        json_write_except(json, &type_task_state, &state->value, "Events");
        json_begin_array(json_key(json, "Events"));
        vec_each (event, &state->value.events)
            write_event(json, event);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_object(json);
}

/* The networks that were asked for, with the address and the ports that were given. */
static void fill_networks(struct networks *networks, const struct allocation *allocation, const char *task)
{
    vec_each (network, networks) {
        struct ports *lists[] = {&network->reserved_ports, &network->dynamic_ports};
        for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
            vec_each (port, lists[i]) {
                vec_each (given, &allocation->resources.shared.ports) {
                    if (text_equal(given->label, port->label) && text_equal(given->task, task)) {
                        port->value = given->value;
                        text_set(&network->ip, given->host_ip);
                    }
                }
            }
        }
    }
}

DEFINE_CLEAR(resources_clear, struct resources, type_resources)

static struct resources shared_resources(const struct allocation *allocation, const struct task_group *group)
{
    struct resources shared = {.disk_mb = allocation->resources.shared.disk_mb};
    if (group)
        type_copy(LIST_OF(&type_network), &shared.networks, &group->networks);
    fill_networks(&shared.networks, allocation, NULL);
    return shared;
}

static struct resources task_resources(const struct allocation *allocation, const struct task_group *group,
                                       const char *name, const struct allocated_task *given)
{
    struct resources resources = {
        .cpu = given->cpu.shares,
        .cores = (int64_t)given->cpu.cores.len,
        .memory_mb = given->memory.mb,
        .memory_max_mb = given->memory.max_mb,
    };
    const struct task *task = group ? group_find_task(group, name) : NULL;
    if (task)
        type_copy(LIST_OF(&type_network), &resources.networks, &task->resources->networks);
    fill_networks(&resources.networks, allocation, name);
    return resources;
}

static void write_allocated_resources(struct json_writer *json, const struct allocation *allocation)
{
    const struct task_group *group = job_find_group(allocation->job, allocation->task_group);
    json_begin_object(json_key(json, "AllocatedResources"));
    json_begin_object(json_key(json, "Tasks"));
    vec_each (task, &allocation->resources.tasks) {
        AUTO(resources_clear)
        struct resources resources = task_resources(allocation, group, task->key, &task->value);
        json_begin_object(json_key(json, task->key));
        json_write_members(json, &type_allocated_task, &task->value);
        json_write_only(json, &type_resources, &resources, "Networks");
        json_end_object(json);
    }
    json_end_object(json);

    AUTO(resources_clear) struct resources shared = shared_resources(allocation, group);
    json_begin_object(json_key(json, "Shared"));
    json_write_only(json, &type_resources, &shared, "DiskMB", "Networks");
    json_begin_array(json_key(json, "Ports"));
    vec_each (port, &allocation->resources.shared.ports)
        if (!port->task)
            json_write(json, &type_allocated_port, port);
    json_end_array(json);
    json_end_object(json);
    json_end_object(json);
}

static void write_older_resources(struct json_writer *json, const struct allocation *allocation)
{
    const struct task_group *group = job_find_group(allocation->job, allocation->task_group);
    AUTO(resources_clear) struct resources total = shared_resources(allocation, group);
    json_write(json_key(json, "SharedResources"), &type_resources, &total);
    json_begin_object(json_key(json, "TaskResources"));
    vec_each (task, &allocation->resources.tasks) {
        AUTO(resources_clear)
        struct resources resources = task_resources(allocation, group, task->key, &task->value);
        json_write(json_key(json, task->key), &type_resources, &resources);
        total.cpu += resources.cpu;
        total.memory_mb += resources.memory_mb;
        total.memory_max_mb += MAX(resources.memory_max_mb, resources.memory_mb);
        vec_each (network, &resources.networks)
            type_copy(&type_network, vec_add(&total.networks), network);
    }
    json_end_object(json);
    json_write(json_key(json, "Resources"), &type_resources, &total);
}

static void write_all_but_job(struct json_writer *json, const struct allocation *allocation)
{
    json_write_except(json, &type_allocation, allocation, "Job", "AllocatedResources", "Metrics",
                      "TaskStates");
    struct placement_metrics metrics = placement_note_expand(&allocation->placement, allocation->node_id);
    json_write(json_key(json, "Metrics"), &type_placement_metrics, &metrics);
    type_clear(&type_placement_metrics, &metrics);
    write_allocated_resources(json, allocation);
    write_older_resources(json, allocation);
    write_task_states(json, &allocation->task_states);
}

void write_allocation(struct json_writer *json, const struct allocation *allocation)
{
    json_begin_object(json);
    json_write_only(json, &type_allocation, allocation, "Job");
    write_all_but_job(json, allocation);
    json_end_object(json);
}

void write_allocation_without_job(struct json_writer *json, const struct allocation *allocation)
{
    json_begin_object(json);
    write_all_but_job(json, allocation);
    json_end_object(json);
}

void write_allocation_stub(struct reading *reading, const void *record)
{
    const struct allocation *allocation = record;
    struct json_writer *json = reading->json;
    json_begin_object(json);
    json_write_except(json, &type_allocation, allocation, "Job", "AllocatedResources", "Metrics",
                      "NetworkStatus", "TaskStates");
    json_write(json_key(json, "JobType"), &type_job_type, &allocation->job->type);
    json_uint(json_key(json, "JobVersion"), allocation->job->version);
    if (http_query_flag(reading->request, "resources"))
        write_allocated_resources(json, allocation);
    bool without_states =
        http_query(reading->request, "task_states") && !http_query_flag(reading->request, "task_states");
    write_task_states(json, without_states ? &(struct task_states){0} : &allocation->task_states);
    json_end_object(json);
}

const struct list_kind allocation_list = {&allocations_table, offsetof(struct allocation, namespace),
                                          write_allocation_stub, .by_creation = true};
