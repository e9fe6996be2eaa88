#include "api/nomad/access.h"
#include "api/nomad/allocation_view.h"
#include "api/nomad/requests.h"
#include "api/nomad/stubs.h"
#include "api/nomad/writing.h"

void write_node_stub(struct reading *reading, const void *record)
{
    const struct node *node = record;
    struct json_writer *json = reading->json;
    AUTO(free_text) char *host = NULL;
    host_port_split(node->http_address, &host, &(uint16_t){0});

    json_begin_object(json);
    json_write_only(json, &type_node, node, "ID", "Name", "Datacenter", "NodeClass", "NodePool", "Status",
                    "StatusDescription", "SchedulingEligibility", "Drivers", "HostVolumes", "LastDrain",
                    "CreateIndex", "ModifyIndex");
    json_string(json_key(json, "Address"), host);
    json_string(json_key(json, "Version"), strmap_get(&node->attributes, "nomad.version"));
    json_bool(json_key(json, "Drain"), node->drain != NULL);
    if (http_query_flag(reading->request, "resources"))
        json_write_only(json, &type_node, node, "NodeResources", "ReservedResources");
    if (http_query_flag(reading->request, "os")) {
        json_begin_object(json_key(json, "Attributes"));
        json_string(json_key(json, "os.name"), strmap_get(&node->attributes, "os.name"));
        json_end_object(json);
    }
    json_end_object(json);
}

static int list_nodes(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&nodes_table, 0, write_node_stub};
    return reading_list(reading, &kind, err);
}

void write_node(struct json_writer *json, const struct node *node)
{
    const struct node_resources *all = &node->resources;
    const struct node_reserved *kept = &node->reserved;
    json_begin_object(json);
    json_write_members(json, &type_node, node);
    json_write(
        json_key(json, "Resources"), &type_resources,
        &(struct resources){.cpu = all->cpu.shares, .memory_mb = all->memory.mb, .disk_mb = all->disk.mb});
    json_write(
        json_key(json, "Reserved"), &type_resources,
        &(struct resources){.cpu = kept->cpu.shares, .memory_mb = kept->memory.mb, .disk_mb = kept->disk.mb});
    json_bool(json_key(json, "Drain"), node->drain != NULL);
    json_end_object(json);
}

static int read_node(struct reading *reading, struct error *err)
{
    const struct node *node = reading_get_by_id(reading, &nodes_table, "node", err);
    if (!node)
        return -1;
    write_node(reading->json, node);
    return 0;
}

static int list_its_allocations(struct reading *reading, UNUSED struct error *err)
{
    struct key node = KEY(http_param(reading->request, "id"));
    json_begin_array(reading->json);
    cursor_each (allocation, struct allocation,
                 reading_find(reading, &allocations_table, ALLOCATIONS_BY_NODE, node))
        if (request_may_see(reading->request, &allocations_table, allocation))
            write_allocation(reading->json, allocation);
    json_end_array(reading->json);
    return 0;
}

static int set_eligibility(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct eligibility_request *body = writing->body;
    enum node_eligibility eligibility;
    if (writing_check_id(writing, body->node_id, err) < 0)
        return -1;
    if (!type_parse_text(&type_node_eligibility, body->eligibility, &eligibility))
        return error_of_kind(err, ERROR_INVALID, "Eligibility must be \"eligible\" or \"ineligible\"");
    return node_set_eligibility(tx, writing->id, eligibility, err);
}

static void answer(const struct writing *writing, struct json_writer *json)
{
    json_uint(json_key(json, "NodeModifyIndex"), writing->index);
}

const struct route node_routes[] = {
    {METHOD_GET, "/v1/nodes", MAY_READ_NODE, READ(list_nodes)},
    {METHOD_GET, "/v1/node/:id", MAY_READ_NODE, READ(read_node)},
    {METHOD_GET, "/v1/node/:id/allocations", MAY_READ_NODE, READ(list_its_allocations)},
    {METHOD_WRITE, "/v1/node/:id/eligibility", MAY_WRITE_NODE,
     WRITE(&type_eligibility_request, set_eligibility, answer)},
    {0},
};
