#include "model/job_group.h"

#include "model/job_tables.h"

#define AT(member) offsetof(struct ephemeral_disk, member)
static const struct field ephemeral_disk_fields[] = {
    {"Sticky", "sticky", &type_bool, AT(sticky), .flags = FIELD_OPTIONAL},
    {"Migrate", "migrate", &type_bool, AT(migrate), .flags = FIELD_OPTIONAL},
    {"SizeMB", "size", &type_int, AT(size_mb), .flags = FIELD_OPTIONAL, .fallback = "300"},
    {0},
};
#undef AT
const struct type type_ephemeral_disk = STRUCT_TYPE_WITH_UNSET(struct ephemeral_disk, ephemeral_disk_fields);

#define AT(member) offsetof(struct mount_options, member)
static const struct field mount_options_fields[] = {
    {"FSType", "fs_type", &type_string, AT(fs_type)},
    {"MountFlags", "mount_flags", &type_strlist, AT(mount_flags), .flags = NULLABLE},
    {0},
};
#undef AT
const struct type type_mount_options = STRUCT_TYPE(struct mount_options, mount_options_fields);

#define AT(member) offsetof(struct volume_request, member)
static const struct field volume_request_fields[] = {
    {"Name", NULL, &type_string, AT(name), .flags = FIELD_LABEL},
    {"Type", "type", &type_string, AT(type)},
    {"Source", "source", &type_string, AT(source), .flags = FIELD_INTERPOLATED},
    {"ReadOnly", "read_only", &type_bool, AT(read_only)},
    {"AccessMode", "access_mode", &type_string, AT(access_mode)},
    {"AttachmentMode", "attachment_mode", &type_string, AT(attachment_mode)},
    {"MountOptions", "mount_options", POINTER_TO(&type_mount_options), AT(mount_options),
     .flags = FIELD_BLOCK},
    {"PerAlloc", "per_alloc", &type_bool, AT(per_alloc)},
    {0},
};
#undef AT
const struct type type_volume_request = STRUCT_TYPE(struct volume_request, volume_request_fields);

#define AT(member) offsetof(struct group_consul, member)
static const struct field group_consul_fields[] = {
    {"Namespace", "namespace", &type_string, AT(namespace), .flags = FIELD_DESTRUCTIVE},
    {0},
};
#undef AT
const struct type type_group_consul = STRUCT_TYPE(struct group_consul, group_consul_fields);

#define AT(member) offsetof(struct task_group, member)
static const struct field task_group_fields[] = {
    {"Name", NULL, &type_string, AT(name), .flags = FIELD_LABEL},
    {"Count", "count", &type_int, AT(count), .flags = FIELD_OPTIONAL, .fallback = "1"},
    {"Constraints", "constraint", LIST_OF(&type_constraint), AT(constraints), .flags = BLOCKS},
    {"Affinities", "affinity", LIST_OF(&type_affinity), AT(affinities), .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"Tasks", "task", LIST_OF(&type_task), AT(tasks), .flags = BLOCKS},
    {"Spreads", "spread", LIST_OF(&type_spread), AT(spreads), .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"Volumes", "volume", MAP_TO(&type_volume_request), AT(volumes), .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"RestartPolicy", "restart", POINTER_TO(&type_restart_policy), AT(restart), .flags = FIELD_BLOCK},
    {"ReschedulePolicy", "reschedule", POINTER_TO(&type_reschedule_policy), AT(reschedule),
     .flags = FIELD_BLOCK},
    {"EphemeralDisk", "ephemeral_disk", POINTER_TO(&type_ephemeral_disk), AT(ephemeral_disk),
     .flags = FIELD_BLOCK | FIELD_DESTRUCTIVE},
    {"Update", "update", POINTER_TO(&type_update_strategy), AT(update), .flags = FIELD_BLOCK},
    {"Migrate", "migrate", POINTER_TO(&type_migrate_strategy), AT(migrate), .flags = FIELD_BLOCK},
    {"Networks", "network", LIST_OF(&type_network), AT(networks), .flags = BLOCKS},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"Services", "service", LIST_OF(&type_service), AT(services), .flags = BLOCKS},
    {"ShutdownDelay", "shutdown_delay", &type_duration, AT(shutdown_delay), .flags = FIELD_OPTIONAL},
    {"StopAfterClientDisconnect", "stop_after_client_disconnect", &type_duration,
     AT(stop_after_client_disconnect), .flags = NULLABLE},
    {"MaxClientDisconnect", "max_client_disconnect", &type_duration, AT(max_client_disconnect),
     .flags = NULLABLE},
    {"Scaling", "scaling", POINTER_TO(&type_scaling_policy), AT(scaling), .flags = FIELD_BLOCK},
    {"Consul", "consul", POINTER_TO(&type_group_consul), AT(consul), .flags = FIELD_BLOCK},
    {"Disconnect", "disconnect", POINTER_TO(&type_disconnect_strategy), AT(disconnect),
     .flags = FIELD_BLOCK | FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
const struct type type_task_group = STRUCT_TYPE_WITH_UNSET(struct task_group, task_group_fields);

const struct task *group_find_task(const struct task_group *group, const char *name)
{
    vec_each (task, &group->tasks)
        if (text_equal(task->name, name))
            return task;
    return NULL;
}

enum network_mode group_network_mode(const struct task_group *group)
{
    return group->networks.len ? network_mode_of(group->networks.items[0].mode) : NETWORK_HOST;
}

static void needs_add(struct group_needs *sum, const struct group_needs *more)
{
    sum->cpu += more->cpu;
    sum->cores += more->cores;
    sum->memory_mb += more->memory_mb;
    sum->memory_max_mb += more->memory_max_mb;
}

static void needs_raise(struct group_needs *peak, const struct group_needs *other)
{
    peak->cpu = MAX(peak->cpu, other->cpu);
    peak->cores = MAX(peak->cores, other->cores);
    peak->memory_mb = MAX(peak->memory_mb, other->memory_mb);
    peak->memory_max_mb = MAX(peak->memory_max_mb, other->memory_max_mb);
}

struct group_needs group_needs(const struct task_group *group)
{
    struct group_needs sidecars = {0}, before = {0}, during = {0}, after = {0};
    vec_each (task, &group->tasks) {
        const struct resources *asked = task->resources;
        struct group_needs *phase = &during;
        if (task_hook(task) == HOOK_PRESTART)
            phase = task_is_sidecar(task) ? &sidecars : &before;
        else if (task_hook(task) == HOOK_POSTSTOP)
            phase = &after;
        needs_add(phase, &(struct group_needs){asked->cpu, asked->cores, asked->memory_mb,
                                               MAX(asked->memory_max_mb, asked->memory_mb)});
    }
    needs_raise(&during, &before);
    needs_raise(&during, &after);
    needs_add(&during, &sidecars);
    during.disk_mb = group->ephemeral_disk->size_mb;
    return during;
}

static void list_ports(const struct networks *networks, const struct task *task, struct group_ports *out)
{
    vec_each (network, networks) {
        vec_each (port, &network->reserved_ports)
            vec_push(out, (struct group_port){port, task});
        vec_each (port, &network->dynamic_ports)
            vec_push(out, (struct group_port){port, task});
    }
}

void group_list_ports(const struct task_group *group, struct group_ports *out)
{
    list_ports(&group->networks, NULL, out);
    vec_each (task, &group->tasks)
        list_ports(&task->resources->networks, task, out);
}
