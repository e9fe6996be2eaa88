#include "model/allocation.h"

#include "model/job.h"

#include <string.h>

const struct type type_desired_status = ENUM_TYPE("run", "stop", "evict");
const struct type type_client_status =
    ENUM_TYPE("pending", "running", "complete", "failed", "lost", "unknown");
static const struct type type_task_status = ENUM_TYPE("pending", "running", "dead");
const struct type type_core_ids = {.kind = TYPE_LIST, .size = sizeof(struct core_ids), .element = &type_int};

#define AT(member) offsetof(struct task_event, member)
static const struct field event_fields[] = {
    {"Type", NULL, &type_string, AT(type)},
    {"Time", NULL, &type_int, AT(time)},
    {"DisplayMessage", NULL, &type_string, AT(display_message)},
    {"Details", NULL, &type_strmap, AT(details)},
    {"ExitCode", NULL, &type_int, AT(exit_code)},
    {"Signal", NULL, &type_int, AT(signal)},
    {"FailsTask", NULL, &type_bool, AT(fails_task)},
    {0},
};
#undef AT
const struct type type_task_event = STRUCT_TYPE(struct task_event, event_fields);

#define AT(member) offsetof(struct task_state, member)
static const struct field state_fields[] = {
    {"State", NULL, &type_task_status, AT(state)},
    {"Failed", NULL, &type_bool, AT(failed)},
    {"Restarts", NULL, &type_int, AT(restarts)},
    {"LastRestart", NULL, &type_time, AT(last_restart), .flags = FIELD_NULL_IF_EMPTY},
    {"StartedAt", NULL, &type_time, AT(started_at), .flags = FIELD_NULL_IF_EMPTY},
    {"FinishedAt", NULL, &type_time, AT(finished_at), .flags = FIELD_NULL_IF_EMPTY},
    {"Events", NULL, LIST_OF(&type_task_event), AT(events)},
    {0},
};
#undef AT
const struct type type_task_state = STRUCT_TYPE(struct task_state, state_fields);
const struct type type_task_states = {
    .kind = TYPE_MAP, .size = sizeof(struct task_states), .element = &type_task_state};

#define AT(member) offsetof(struct allocated_port, member)
static const struct field port_fields[] = {
    {"Label", NULL, &type_string, AT(label)},
    {"Value", NULL, &type_int, AT(value)},
    {"To", NULL, &type_int, AT(to)},
    {"HostIP", NULL, &type_string, AT(host_ip)},
    {"HostNetwork", NULL, &type_string, AT(host_network), .flags = FIELD_INTERNAL},
    {"Task", NULL, &type_string, AT(task), .flags = FIELD_INTERNAL},
    {"Static", NULL, &type_bool, AT(is_static), .flags = FIELD_INTERNAL},
    {0},
};
#undef AT
const struct type type_allocated_port = STRUCT_TYPE(struct allocated_port, port_fields);

#define AT(member) offsetof(struct allocated_cpu, member)
static const struct field cpu_fields[] = {
    {"CpuShares", NULL, &type_int, AT(shares)},
    {"ReservedCores", NULL, &type_core_ids, AT(cores), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
static const struct type type_allocated_cpu = STRUCT_TYPE(struct allocated_cpu, cpu_fields);

#define AT(member) offsetof(struct allocated_memory, member)
static const struct field memory_fields[] = {
    {"MemoryMB", NULL, &type_int, AT(mb)},
    {"MemoryMaxMB", NULL, &type_int, AT(max_mb)},
    {0},
};
#undef AT
static const struct type type_allocated_memory = STRUCT_TYPE(struct allocated_memory, memory_fields);

#define AT(member) offsetof(struct allocated_task, member)
static const struct field task_fields[] = {
    {"Cpu", NULL, &type_allocated_cpu, AT(cpu)},
    {"Memory", NULL, &type_allocated_memory, AT(memory)},
    {0},
};
#undef AT
const struct type type_allocated_task = STRUCT_TYPE(struct allocated_task, task_fields);

#define AT(member) offsetof(struct allocated_shared, member)
static const struct field shared_fields[] = {
    {"DiskMB", NULL, &type_int, AT(disk_mb)},
    {"Ports", NULL, LIST_OF(&type_allocated_port), AT(ports), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
static const struct type type_allocated_shared = STRUCT_TYPE(struct allocated_shared, shared_fields);

#define AT(member) offsetof(struct allocated_resources, member)
static const struct field resources_fields[] = {
    {"Tasks", NULL, MAP_TO(&type_allocated_task), AT(tasks)},
    {"Shared", NULL, &type_allocated_shared, AT(shared)},
    {0},
};
#undef AT
const struct type type_allocated_resources = STRUCT_TYPE(struct allocated_resources, resources_fields);

#define AT(member) offsetof(struct allocation_deployment, member)
static const struct field deployment_fields[] = {
    {"Healthy", NULL, POINTER_TO(&type_bool), AT(healthy)},
    {"Canary", NULL, &type_bool, AT(canary)},
    {"Timestamp", NULL, &type_time, AT(timestamp), .flags = FIELD_NULL_IF_EMPTY},
    {"ModifyIndex", NULL, &type_uint, AT(modify_index)},
    {"Reason", NULL, &type_string, AT(reason), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
const struct type type_allocation_deployment = STRUCT_TYPE(struct allocation_deployment, deployment_fields);

#define AT(member) offsetof(struct reschedule_event, member)
static const struct field reschedule_event_fields[] = {
    {"RescheduleTime", NULL, &type_int, AT(time)},
    {"PrevAllocID", NULL, &type_string, AT(previous_allocation)},
    {"PrevNodeID", NULL, &type_string, AT(previous_node)},
    {"Delay", NULL, &type_duration, AT(delay)},
    {0},
};
#undef AT
static const struct type type_reschedule_event =
    STRUCT_TYPE(struct reschedule_event, reschedule_event_fields);

static const struct field tracker_fields[] = {
    {"Events", NULL, LIST_OF(&type_reschedule_event), offsetof(struct reschedule_tracker, events)},
    {0},
};
const struct type type_reschedule_tracker = STRUCT_TYPE(struct reschedule_tracker, tracker_fields);

#define AT(member) offsetof(struct desired_transition, member)
static const struct field transition_fields[] = {
    {"Migrate", NULL, &type_bool, AT(migrate), .flags = FIELD_NULL_IF_EMPTY},
    {"NoShutdownDelay", NULL, &type_bool, AT(no_shutdown_delay), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
static const struct type type_desired_transition = STRUCT_TYPE(struct desired_transition, transition_fields);

#define AT(member) offsetof(struct network_status, member)
static const struct field network_status_fields[] = {
    {"InterfaceName", NULL, &type_string, AT(interface_name)},
    {"Address", NULL, &type_string, AT(address)},
    {0},
};
#undef AT
const struct type type_network_status = STRUCT_TYPE(struct network_status, network_status_fields);

#define AT(member) offsetof(struct allocation, member)
static const struct field allocation_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"TaskGroup", NULL, &type_string, AT(task_group)},
    {"Name", NULL, &type_string, AT(name)},
    {"NodeID", NULL, &type_string, AT(node_id)},
    {"NodeName", NULL, &type_string, AT(node_name)},
    {"EvalID", NULL, &type_string, AT(eval_id)},
    {"Job", NULL, SHARED(&type_job), AT(job), .flags = FIELD_NOT_STORED | FIELD_NOT_COMPARED},
    {"JobIndex", NULL, &type_uint, AT(job_index), .flags = FIELD_INTERNAL},
    {"AllocatedResources", NULL, &type_allocated_resources, AT(resources)},
    {"Placement", NULL, &type_placement_note, AT(placement), .flags = FIELD_INTERNAL},
    {"DesiredStatus", NULL, &type_desired_status, AT(desired_status)},
    {"DesiredDescription", NULL, &type_string, AT(desired_description)},
    {"DesiredTransition", NULL, &type_desired_transition, AT(desired_transition)},
    {"WaitsFor", NULL, &type_strlist, AT(waits_for), .flags = FIELD_OMIT_EMPTY},
    {"AllocModifyIndex", NULL, &type_uint, AT(alloc_modify_index)},
    {"ClientStatus", NULL, &type_client_status, AT(client_status)},
    {"ClientDescription", NULL, &type_string, AT(client_description)},
    {"MayStillRun", NULL, &type_bool, AT(may_still_run), .flags = FIELD_INTERNAL},
    {"LostAt", NULL, &type_int, AT(lost_at), .flags = FIELD_INTERNAL},
    {"TaskStates", NULL, &type_task_states, AT(task_states), .flags = FIELD_NULL_IF_EMPTY},
    {"NetworkStatus", NULL, POINTER_TO(&type_network_status), AT(network_status)},
    {"DeploymentID", NULL, &type_string, AT(deployment_id)},
    {"DeploymentStatus", NULL, POINTER_TO(&type_allocation_deployment), AT(deployment_status)},
    {"WasServing", NULL, &type_bool, AT(was_serving), .flags = FIELD_INTERNAL},
    {"AwaitsVerdict", NULL, &type_bool, AT(awaits_verdict), .flags = FIELD_INTERNAL},
    {"HandsOver", NULL, &type_bool, AT(hands_over), .flags = FIELD_INTERNAL},
    {"PreviousAllocation", NULL, &type_string, AT(previous_allocation)},
    {"NextAllocation", NULL, &type_string, AT(next_allocation)},
    {"FollowupEvalID", NULL, &type_string, AT(followup_eval_id)},
    {"RescheduleTracker", NULL, POINTER_TO(&type_reschedule_tracker), AT(reschedule_tracker)},
    {"RestartSlotUntil", NULL, &type_int, AT(restart_slot_until), .flags = FIELD_INTERNAL},
    {"UpdatedAt", NULL, &type_int, AT(updated_at), .flags = FIELD_INTERNAL},
    {"StoppedAt", NULL, &type_int, AT(stopped_at), .flags = FIELD_INTERNAL},
    {"CreateTime", NULL, &type_int, AT(create_time)},
    {"ModifyTime", NULL, &type_int, AT(modify_time), .flags = FIELD_NOT_COMPARED},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_allocation = STRUCT_TYPE(struct allocation, allocation_fields);

bool client_status_has_ended(enum client_status status)
{
    return status == CLIENT_COMPLETE || status == CLIENT_FAILED || status == CLIENT_LOST;
}

bool allocation_has_ended(const struct allocation *allocation)
{
    return client_status_has_ended(allocation->client_status);
}

bool allocation_is_terminal(const struct allocation *allocation)
{
    return allocation->desired_status != DESIRED_RUN || allocation_has_ended(allocation);
}

bool allocation_is_superseded(const struct allocation *allocation)
{
    return !allocation_is_terminal(allocation) && !text_is_empty(allocation->next_allocation);
}

bool allocation_holds_resources(const struct allocation *allocation)
{
    return !allocation_has_ended(allocation) || allocation->may_still_run;
}

bool allocation_is_held_back(const struct allocation *allocation)
{
    return allocation->waits_for.len > 0;
}

bool allocation_must_wait(const struct allocation *waiter, const struct allocation *awaited)
{
    if (!awaited)
        return false;
    /* A lost node may never answer, so only its own allocations wait for its word. */
    return text_equal(waiter->node_id, awaited->node_id) ? allocation_holds_resources(awaited)
                                                         : !allocation_has_ended(awaited);
}

bool allocation_is_serving(const struct allocation *allocation, nanos now)
{
    if (allocation->desired_status != DESIRED_RUN || allocation->client_status != CLIENT_RUNNING ||
        allocation->restart_slot_until > now)
        return false;
    if (allocation_verdict(allocation) != VERDICT_NONE)
        return allocation_verdict(allocation) == VERDICT_HEALTHY;
    return allocation->was_serving ||
           (text_is_empty(allocation->deployment_id) && !allocation->awaits_verdict);
}

const struct task_group *allocation_group(const struct allocation *allocation)
{
    return job_find_group(allocation->job, allocation->task_group);
}

int64_t allocation_index(const struct allocation *allocation)
{
    const char *bracket = strrchr(text_or_empty(allocation->name), '[');
    return bracket ? strtoll(bracket + 1, NULL, 10) : 0;
}

const struct allocated_port *allocation_port(const struct allocation *allocation, const char *label)
{
    vec_each (port, &allocation->resources.shared.ports)
        if (text_equal(port->label, label))
            return port;
    return NULL;
}

bool allocation_is_canary(const struct allocation *allocation)
{
    return allocation->deployment_status && allocation->deployment_status->canary;
}

enum health_verdict allocation_verdict(const struct allocation *allocation)
{
    if (!allocation->deployment_status || !allocation->deployment_status->healthy)
        return VERDICT_NONE;
    return *allocation->deployment_status->healthy ? VERDICT_HEALTHY : VERDICT_UNHEALTHY;
}

void allocation_set_verdict(struct allocation *allocation, enum health_verdict verdict, const char *reason,
                            nanos now)
{
    if (!allocation->deployment_status)
        allocation->deployment_status = NEW(struct allocation_deployment);
    struct allocation_deployment *status = allocation->deployment_status;
    bool healthy = verdict == VERDICT_HEALTHY;
    free(status->healthy);
    status->healthy = verdict == VERDICT_NONE ? NULL : type_dup(&type_bool, &healthy);
    status->timestamp = verdict == VERDICT_NONE ? 0 : now;
    text_set(&status->reason, reason);
}

struct task_event *task_state_add_event(struct task_state *state, const char *type, nanos time,
                                        const char *display_message)
{
    while (state->events.len >= TASK_EVENTS_MAX) {
        type_clear(&type_task_event, &state->events.items[0]);
        vec_remove(&state->events, 0);
    }
    struct task_event *event = vec_add(&state->events);
    *event = (struct task_event){
        .type = text_dup(type), .time = time, .display_message = text_dup(display_message)};
    return event;
}
