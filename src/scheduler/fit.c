#include "scheduler/fit.h"

#include "scheduler/feasibility.h"

#include <inttypes.h>

enum {
    RANDOM_PORT_TRIES = 20,
    /* Past this many, the placement is better off blocked until some of them have ended. */
    AWAITED_MAX = 32,
};

struct amounts node_capacity(const struct node *node)
{
    return (struct amounts){
        .cpu = node->resources.cpu.shares - node->reserved.cpu.shares,
        .memory_mb = node->resources.memory.mb - node->reserved.memory.mb,
        .disk_mb = node->resources.disk.mb - node->reserved.disk.mb,
    };
}

static int64_t shares_of_cores(const struct node *node, int64_t cores)
{
    const struct node_cpu *cpu = &node->resources.cpu;
    return cpu->total_cores > 0 ? cpu->shares / cpu->total_cores * MIN(cores, cpu->total_cores) : 0;
}

struct amounts amounts_needed(const struct group_needs *needs, const struct node *node)
{
    return (struct amounts){needs->cpu + shares_of_cores(node, needs->cores), needs->memory_mb,
                            needs->disk_mb};
}

const char *exhausted_dimension(struct amounts wanted, struct amounts capacity)
{
    return wanted.cpu > capacity.cpu               ? "cpu"
           : wanted.memory_mb > capacity.memory_mb ? "memory"
           : wanted.disk_mb > capacity.disk_mb     ? "disk"
                                                   : NULL;
}

static const char *host_network_name(const struct node *node, const struct port *port)
{
    return target_value(node, text_or(port->host_network, "default"));
}

const struct node_address *port_address(const struct node *node, const struct port *port)
{
    const char *alias = host_network_name(node, port);
    vec_each (network, &node->resources.networks)
        vec_each (address, &network->addresses)
            if (alias && text_equal(text_or(address->alias, "default"), alias))
                return address;
    return NULL;
}

struct fitting {
    const struct fit_request *request;
    struct allocated_resources *resources;
    struct strlist *waits_for;
    struct buf *exhausted;
};

static void await(struct fitting *fitting, const struct allocation *leaver)
{
    if (!strlist_has(fitting->waits_for, leaver->id))
        strlist_add(fitting->waits_for, leaver->id);
}

static bool claim_is_free(const struct fitting *fitting, claim wanted)
{
    return usage_count_claims(fitting->request->usage, wanted) == 0 &&
           !resources_have_claim(fitting->resources, wanted);
}

/* Succeeds if only leavers hold the claim, and then waits for them. */
static bool inherit_claim(struct fitting *fitting, claim wanted)
{
    const struct usage *usage = fitting->request->usage;
    if (resources_have_claim(fitting->resources, wanted))
        return false;
    size_t holders = usage_count_claims(usage, wanted);
    AUTO(free_vec) VEC(const struct allocation *) leaving = {0};
    for (size_t at = usage->leavers.len; at-- > 0 && leaving.len < holders;)
        if (resources_have_claim(&usage->leavers.items[at]->resources, wanted))
            vec_push(&leaving, usage->leavers.items[at]);
    if (leaving.len < holders)
        return false;
    vec_each (leaver, &leaving)
        await(fitting, *leaver);
    return true;
}

static bool is_reserved(const struct port_ranges *reserved, int64_t port)
{
    vec_each (range, reserved)
        if (port >= range->first && port <= range->last)
            return true;
    return false;
}

/* 0 when there is none. */
static int64_t pick_dynamic_port(struct fitting *fitting, const char *address,
                                 const struct port_ranges *reserved)
{
    const struct node_resources *resources = &fitting->request->node->resources;
    uint64_t span = (uint64_t)(resources->max_dynamic_port - resources->min_dynamic_port + 1);
    uint64_t offset = 0;
    for (uint64_t try = 0; try < RANDOM_PORT_TRIES + 2 * span; try++) {
        /* At random while that works; then every one in turn; then every one again, with waiting. */
        offset = try < RANDOM_PORT_TRIES ? random_below(fitting->request->random, span) : (offset + 1) % span;
        int64_t port = resources->min_dynamic_port + (int64_t)offset;
        bool may_wait = try >= RANDOM_PORT_TRIES + span;
        if (is_reserved(reserved, port))
            continue;
        claim wanted = claim_of_port(address, port);
        if (may_wait ? inherit_claim(fitting, wanted) : claim_is_free(fitting, wanted))
            return port;
    }
    return 0;
}

static bool assign_port(struct fitting *fitting, const struct group_port *wanted)
{
    const struct node *node = fitting->request->node;
    const struct port *port = wanted->port;
    const struct node_address *address = port_address(node, port);
    AUTO(free_vec) struct port_ranges reserved = {0};
    port_ranges_parse(node->reserved.networks.host_ports, &reserved);
    port_ranges_parse(address->reserved_ports, &reserved);

    int64_t value = port->value ? port->value : pick_dynamic_port(fitting, address->address, &reserved);
    if (!value) {
        buf_add_text(fitting->exhausted, "network: dynamic port selection failed");
        return false;
    }
    if (port->value &&
        (is_reserved(&reserved, value) || !inherit_claim(fitting, claim_of_port(address->address, value)))) {
        buf_printf(fitting->exhausted, "network: reserved port collision %s=%" PRId64, port->label, value);
        return false;
    }
    const char *host_network = host_network_name(node, port);
    *vec_add(&fitting->resources->shared.ports) = (struct allocated_port){
        .label = text_dup(port->label),
        .value = value,
        .to = port->to,
        .host_ip = text_dup(address->address),
        .host_network = text_equal(host_network, "default") ? NULL : text_dup(host_network),
        .task = wanted->task ? text_dup(wanted->task->name) : NULL,
        .is_static = port->value != 0,
    };
    return true;
}

static bool assign_ports(struct fitting *fitting)
{
    AUTO(free_vec) struct group_ports ports = {0};
    group_list_ports(fitting->request->group, &ports);
    /* Static ones first, so that no dynamic one takes their number. */
    vec_each (port, &ports)
        if (port->port->value && !assign_port(fitting, port))
            return false;
    vec_each (port, &ports)
        if (!port->port->value && !assign_port(fitting, port))
            return false;
    return true;
}

static bool node_keeps_core(const struct node *node, int64_t core)
{
    vec_each (kept, &node->reserved.cpu.cores)
        if (*kept == core)
            return true;
    return false;
}

static bool assign_cores(struct fitting *fitting, int64_t count, struct core_ids *cores)
{
    const struct node *node = fitting->request->node;
    for (int may_wait = 0; may_wait <= 1; may_wait++) {
        vec_each (core, &node->resources.cpu.reservable_cores) {
            if ((int64_t)cores->len == count)
                return true;
            claim wanted = claim_of_core(*core);
            if (!node_keeps_core(node, *core) &&
                (may_wait ? inherit_claim(fitting, wanted) : claim_is_free(fitting, wanted)))
                vec_push(cores, *core);
        }
    }
    return (int64_t)cores->len == count;
}

static bool assign_tasks(struct fitting *fitting)
{
    vec_each (task, &fitting->request->group->tasks) {
        const struct resources *wanted = task->resources;
        struct allocated_task *given = map_put(&fitting->resources->tasks, task->name);
        given->cpu.shares = wanted->cpu + shares_of_cores(fitting->request->node, wanted->cores);
        given->memory = (struct allocated_memory){
            wanted->memory_mb, fitting->request->oversubscribes_memory ? wanted->memory_max_mb : 0};
        if (!assign_cores(fitting, wanted->cores, &given->cpu.cores)) {
            buf_add_text(fitting->exhausted, "cores");
            return false;
        }
    }
    fitting->resources->shared.disk_mb = fitting->request->group->ephemeral_disk->size_mb;
    return true;
}

/* Waits for enough leavers that the node is never asked for more than it has. */
static bool await_room(struct fitting *fitting)
{
    const struct fit_request *request = fitting->request;
    struct amounts needed = amounts_of(fitting->resources);
    const struct allocation *replaced = request->replaced;
    if (replaced && text_equal(replaced->node_id, request->node->id) &&
        amounts_within(needed, amounts_of(&replaced->resources)))
        return true; /* It takes its predecessor's room, and waits for that anyway. */

    struct amounts capacity = node_capacity(request->node);
    struct amounts peak =
        amounts_plus(amounts_plus(request->usage->live, request->usage->leaving, 1), needed, 1);
    for (size_t at = request->usage->leavers.len; at-- > 0 && !amounts_within(peak, capacity);) {
        if (fitting->waits_for->len >= AWAITED_MAX) {
            buf_add_text(fitting->exhausted, exhausted_dimension(peak, capacity));
            return false;
        }
        const struct allocation *leaver = request->usage->leavers.items[at];
        await(fitting, leaver);
        peak = amounts_plus(peak, amounts_of(&leaver->resources), -1);
    }
    return true;
}

bool fit_assign(const struct fit_request *request, struct allocation *allocation, struct buf *exhausted)
{
    struct fitting fitting = {request, &allocation->resources, &allocation->waits_for, exhausted};
    if (assign_tasks(&fitting) && assign_ports(&fitting) && await_room(&fitting))
        return true;
    type_clear(&type_allocated_resources, &allocation->resources);
    strlist_clear(&allocation->waits_for);
    return false;
}
