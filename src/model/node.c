#include "model/node.h"

enum {
    NODE_EVENTS_MAX = 10
};

const struct type type_node_status = ENUM_TYPE("initializing", "ready", "down", "disconnected");
const struct type type_node_eligibility = ENUM_TYPE("eligible", "ineligible");

#define AT(member) offsetof(struct node_address, member)
static const struct field address_fields[] = {
    {"Family", NULL, &type_string, AT(family)},
    {"Alias", NULL, &type_string, AT(alias)},
    {"Address", NULL, &type_string, AT(address)},
    {"ReservedPorts", NULL, &type_string, AT(reserved_ports)},
    {0},
};
#undef AT
static const struct type type_node_address = STRUCT_TYPE(struct node_address, address_fields);

#define AT(member) offsetof(struct node_network, member)
static const struct field network_fields[] = {
    {"Mode", NULL, &type_string, AT(mode)},
    {"Device", NULL, &type_string, AT(device)},
    {"MacAddress", NULL, &type_string, AT(mac_address)},
    {"Speed", NULL, &type_int, AT(speed)},
    {"Addresses", NULL, LIST_OF(&type_node_address), AT(addresses), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
static const struct type type_node_network = STRUCT_TYPE(struct node_network, network_fields);

static const struct field memory_fields[] = {{"MemoryMB", NULL, &type_int, 0}, {0}};
static const struct type type_node_memory = STRUCT_TYPE(struct megabytes, memory_fields);
static const struct field disk_fields[] = {{"DiskMB", NULL, &type_int, 0}, {0}};
static const struct type type_node_disk = STRUCT_TYPE(struct megabytes, disk_fields);

#define AT(member) offsetof(struct node_cpu, member)
static const struct field cpu_fields[] = {
    {"CpuShares", NULL, &type_int, AT(shares)},
    {"TotalCpuCores", NULL, &type_int, AT(total_cores)},
    {"ReservableCpuCores", NULL, &type_core_ids, AT(reservable_cores), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
static const struct type type_node_cpu = STRUCT_TYPE(struct node_cpu, cpu_fields);

#define AT(member) offsetof(struct node_resources, member)
static const struct field resources_fields[] = {
    {"Cpu", NULL, &type_node_cpu, AT(cpu)},
    {"Memory", NULL, &type_node_memory, AT(memory)},
    {"Disk", NULL, &type_node_disk, AT(disk)},
    {"NodeNetworks", NULL, LIST_OF(&type_node_network), AT(networks)},
    {"MinDynamicPort", NULL, &type_int, AT(min_dynamic_port)},
    {"MaxDynamicPort", NULL, &type_int, AT(max_dynamic_port)},
    {0},
};
#undef AT
static const struct type type_node_resources = STRUCT_TYPE(struct node_resources, resources_fields);

#define AT(member) offsetof(struct allocated_cpu, member)
static const struct field reserved_cpu_fields[] = {
    {"CpuShares", NULL, &type_int, AT(shares)},
    {"ReservedCpuCores", NULL, &type_core_ids, AT(cores), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
static const struct type type_reserved_cpu = STRUCT_TYPE(struct allocated_cpu, reserved_cpu_fields);

static const struct field reserved_network_fields[] = {{"ReservedHostPorts", NULL, &type_string, 0}, {0}};
static const struct type type_reserved_networks =
    STRUCT_TYPE(struct node_reserved_networks, reserved_network_fields);

#define AT(member) offsetof(struct node_reserved, member)
static const struct field reserved_fields[] = {
    {"Cpu", NULL, &type_reserved_cpu, AT(cpu)},
    {"Memory", NULL, &type_node_memory, AT(memory)},
    {"Disk", NULL, &type_node_disk, AT(disk)},
    {"Networks", NULL, &type_reserved_networks, AT(networks)},
    {0},
};
#undef AT
static const struct type type_node_reserved = STRUCT_TYPE(struct node_reserved, reserved_fields);

#define AT(member) offsetof(struct node_driver, member)
static const struct field driver_fields[] = {
    {"Detected", NULL, &type_bool, AT(detected)},
    {"Healthy", NULL, &type_bool, AT(healthy)},
    {"HealthDescription", NULL, &type_string, AT(health_description)},
    {"Attributes", NULL, &type_strmap, AT(attributes)},
    {"UpdateTime", NULL, &type_time, AT(update_time), .flags = FIELD_NOT_COMPARED},
    {0},
};
#undef AT
static const struct type type_node_driver = STRUCT_TYPE(struct node_driver, driver_fields);

#define AT(member) offsetof(struct node_host_volume, member)
static const struct field host_volume_fields[] = {
    {"Name", NULL, &type_string, AT(name)},
    {"Path", NULL, &type_string, AT(path)},
    {"ReadOnly", NULL, &type_bool, AT(read_only)},
    {0},
};
#undef AT
static const struct type type_node_host_volume = STRUCT_TYPE(struct node_host_volume, host_volume_fields);

#define AT(member) offsetof(struct node_host_network, member)
static const struct field host_network_fields[] = {
    {"Name", NULL, &type_string, AT(name)},
    {"CIDR", NULL, &type_string, AT(cidr)},
    {"Interface", NULL, &type_string, AT(interface)},
    {"ReservedPorts", NULL, &type_string, AT(reserved_ports)},
    {0},
};
#undef AT
static const struct type type_node_host_network = STRUCT_TYPE(struct node_host_network, host_network_fields);

#define AT(member) offsetof(struct node_event, member)
static const struct field event_fields[] = {
    {"Message", NULL, &type_string, AT(message)},
    {"Subsystem", NULL, &type_string, AT(subsystem)},
    {"Details", NULL, &type_strmap, AT(details), .flags = FIELD_NULL_IF_EMPTY},
    {"Timestamp", NULL, &type_time, AT(timestamp)},
    {"CreateIndex", NULL, &type_uint, AT(create_index)},
    {0},
};
#undef AT
const struct type type_node_event = STRUCT_TYPE(struct node_event, event_fields);

#define AT(member) offsetof(struct drain_spec, member)
static const struct field drain_spec_fields[] = {
    {"Deadline", NULL, &type_duration, AT(deadline)},
    {"IgnoreSystemJobs", NULL, &type_bool, AT(ignore_system_jobs)},
    {0},
};
#undef AT
const struct type type_drain_spec = STRUCT_TYPE(struct drain_spec, drain_spec_fields);

static const struct type type_drain_stage = ENUM_TYPE("begun", "moving", "forced");

#define AT(member) offsetof(struct node_drain, member)
static const struct field drain_fields[] = {
    {"DrainSpec", NULL, &type_drain_spec, AT(spec), .flags = FIELD_INLINE},
    {"ForceDeadline", NULL, &type_time, AT(force_deadline)},
    {"StartedAt", NULL, &type_time, AT(started_at)},
    {"Stage", NULL, &type_drain_stage, AT(stage), .flags = FIELD_INTERNAL},
    {0},
};
#undef AT
const struct type type_node_drain = STRUCT_TYPE(struct node_drain, drain_fields);

static const struct type type_drain_status = ENUM_TYPE("draining", "complete", "canceled");

#define AT(member) offsetof(struct drain_history, member)
static const struct field drain_history_fields[] = {
    {"StartedAt", NULL, &type_time, AT(started_at)},
    {"UpdatedAt", NULL, &type_time, AT(updated_at)},
    {"Status", NULL, &type_drain_status, AT(status)},
    {"AccessorID", NULL, &type_string, AT(accessor_id)},
    {"Meta", NULL, &type_strmap, AT(meta), .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
const struct type type_drain_history = STRUCT_TYPE(struct drain_history, drain_history_fields);

#define AT(member) offsetof(struct node, member)
static const struct field node_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"Datacenter", NULL, &type_string, AT(datacenter)},
    {"NodeClass", NULL, &type_string, AT(node_class)},
    {"NodePool", NULL, &type_string, AT(node_pool)},
    {"HTTPAddr", NULL, &type_string, AT(http_address)},
    {"TLSEnabled", NULL, &type_bool, AT(tls_enabled)},
    {"Attributes", NULL, &type_strmap, AT(attributes)},
    {"Meta", NULL, &type_strmap, AT(meta)},
    {"NodeResources", NULL, &type_node_resources, AT(resources)},
    {"ReservedResources", NULL, &type_node_reserved, AT(reserved)},
    {"Drivers", NULL, MAP_TO(&type_node_driver), AT(drivers)},
    {"HostVolumes", NULL, MAP_TO(&type_node_host_volume), AT(host_volumes), .flags = FIELD_NULL_IF_EMPTY},
    {"HostNetworks", NULL, MAP_TO(&type_node_host_network), AT(host_networks), .flags = FIELD_NULL_IF_EMPTY},
    {"MustRegister", NULL, &type_bool, AT(must_register), .flags = FIELD_INTERNAL},
    {"SecretHash", NULL, &type_string, AT(secret_hash), .flags = FIELD_INTERNAL},
    {"Status", NULL, &type_node_status, AT(status)},
    {"StatusDescription", NULL, &type_string, AT(status_description)},
    {"StatusUpdatedAt", NULL, &type_int, AT(status_updated_at)},
    {"SchedulingEligibility", NULL, &type_node_eligibility, AT(eligibility)},
    {"Events", NULL, LIST_OF(&type_node_event), AT(events)},
    {"DrainStrategy", NULL, POINTER_TO(&type_node_drain), AT(drain)},
    {"LastDrain", NULL, POINTER_TO(&type_drain_history), AT(last_drain)},
    {"NextLossAt", NULL, &type_int, AT(next_loss_at), .flags = FIELD_INTERNAL},
    {"Purged", NULL, &type_bool, AT(is_purged), .flags = FIELD_INTERNAL},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_node = STRUCT_TYPE(struct node, node_fields);

double node_mhz_per_core(const struct node *node)
{
    return (double)node->resources.cpu.shares / (double)MAX(node->resources.cpu.total_cores, 1);
}

bool node_takes_work(const struct node *node)
{
    return node->status == NODE_READY && node->eligibility == NODE_ELIGIBLE;
}

bool node_needs_tending(const struct node *node)
{
    return node->drain || node->next_loss_at || node->is_purged;
}

nanos node_next_due(const struct node *node)
{
    const struct node_drain *drain = node->drain;
    bool has_deadline = drain && drain->force_deadline && drain->stage != DRAIN_FORCED;
    return MIN(has_deadline ? drain->force_deadline : NANOS_NEVER,
               node->next_loss_at ? node->next_loss_at : NANOS_NEVER);
}

void node_add_event(struct node *node, const char *subsystem, const char *message, nanos now, uint64_t index)
{
    if (node->events.len >= NODE_EVENTS_MAX) {
        type_clear(&type_node_event, &node->events.items[0]);
        vec_remove(&node->events, 0);
    }
    *vec_add(&node->events) = (struct node_event){.message = text_dup(message),
                                                  .subsystem = text_dup(subsystem),
                                                  .timestamp = now,
                                                  .create_index = index};
}

const char *node_property(const struct node *node, const char *name)
{
    const char *key;
    if ((key = text_after(name, "attr.")))
        return strmap_get(&node->attributes, key);
    if ((key = text_after(name, "meta.")))
        return strmap_get(&node->meta, key);
    if (text_equal(name, "node.unique.id"))
        return text_or_empty(node->id);
    if (text_equal(name, "node.unique.name"))
        return text_or_empty(node->name);
    if (text_equal(name, "node.datacenter"))
        return text_or_empty(node->datacenter);
    if (text_equal(name, "node.class"))
        return text_or_empty(node->node_class);
    if (text_equal(name, "node.pool"))
        return text_or_empty(node->node_pool);
    return NULL;
}

static bool parse_port_range(const char *text, struct port_range *out)
{
    AUTO(strlist_clear) struct strlist ends = {0};
    strlist_split(&ends, text, '-');
    return (ends.len == 1 || ends.len == 2) && text_to_int(text_trim(ends.items[0]), &out->first) &&
           text_to_int(text_trim(ends.items[ends.len - 1]), &out->last) && out->first > 0 &&
           out->first <= out->last && out->last <= PORT_MAX;
}

bool port_ranges_parse(const char *text, struct port_ranges *out)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    strlist_split(&parts, text, ',');
    vec_each (part, &parts) {
        struct port_range range;
        if (!parse_port_range(*part, &range))
            return false;
        vec_push(out, range);
    }
    return true;
}
