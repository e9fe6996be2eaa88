/* Services and checks that are registered from outside, not by a job. */
#include "catalog/decide.h"

#include "catalog/members.h"
#include "model/registration_mark.h"

enum {
    SIDECAR_FIRST_PORT = 21000,
    SIDECAR_LAST_PORT = 21255
};

static const struct catalog_node *get_node(const struct batch *batch, const char *id)
{
    return batch_get(batch, &catalog_nodes_table, KEY(id));
}

static const struct catalog_entry *get_entry(const struct batch *batch, const char *node_id, const char *id)
{
    return batch_get(batch, &catalog_entries_table, KEY(node_id, id));
}

static int require_node(const struct batch *batch, const char *id, struct error *err)
{
    if (get_node(batch, id))
        return 0;
    return error_of_kind(err, ERROR_UNAVAILABLE, "this agent has not joined the cluster yet");
}

/* Its node would not notice, and would go on running the checks of an entry that is gone. */
static int require_outside(const struct catalog_entry *entry, struct error *err)
{
    if (!entry || text_is_empty(entry->allocation_id))
        return 0;
    return error_of_kind(
        err, ERROR_CONFLICT,
        "service \"%s\" belongs to job \"%s\": change or stop the job, or use maintenance mode",
        entry->service.id, entry->job_id);
}

static int require_changeable(struct found_check found, const char *id, struct error *err)
{
    if (text_equal(id, CATALOG_ALIVE_CHECK))
        return error_of_kind(err, ERROR_CONFLICT, "check \"%s\" is muster's own", id);
    return check_is_maintenance(id) ? 0 : require_outside(found.entry, err);
}

/* Sets a check of the service or, with no `service_id`, of the node. A NULL `check` removes the one with
 * `id`. */
static void change_check(struct batch *batch, const char *node_id, const char *service_id, const char *id,
                         const struct health_check *check)
{
    struct catalog_node *node = text_is_empty(service_id) ? record_edit(get_node(batch, node_id)) : NULL;
    struct catalog_entry *entry = node ? NULL : record_edit(get_entry(batch, node_id, service_id));
    struct health_checks *checks = node ? &node->checks : &entry->service.checks;
    if (check)
        health_checks_set(checks, check);
    else
        health_checks_remove(checks, id);
    if (node)
        catalog_nodes_store(batch, node);
    else
        catalog_entries_store(batch, entry);
}

static const char *owner_of(struct found_check found)
{
    return found.entry ? found.entry->service.id : NULL;
}

/* A check that exists moves here from wherever it is. With `keeps_result`, so do its status and output. */
static int place_check(struct batch *batch, const char *node_id, const char *service_id,
                       const struct health_check *given, bool keeps_result, struct error *err)
{
    if (text_is_empty(given->id))
        return error_of_kind(err, ERROR_INVALID, "Missing check ID");
    if (given->definition.kind == HEALTH_KIND_SCRIPT)
        return error_of_kind(err, ERROR_INVALID, "only a job can have a script check");
    struct found_check old = catalog_find_check(batch->base, node_id, given->id);
    if (require_changeable(old, given->id, err) < 0)
        return -1;
    if (old.check && !text_equal(owner_of(old), service_id))
        change_check(batch, node_id, owner_of(old), given->id, NULL);
    struct health_check check = *given;
    if (old.check && keeps_result) {
        check.status = old.check->status;
        check.output = old.check->output;
    }
    change_check(batch, node_id, service_id, check.id, &check);
    return 0;
}

/* Stores all but its checks, and keeps those that it had unless the write replaces them. */
static int put_service(struct batch *batch, const struct catalog_write *write, const char *node_id,
                       const struct registration *service, struct error *err)
{
    if (text_is_empty(service->id) || text_is_empty(service->name))
        return error_of_kind(err, ERROR_INVALID, "Missing service name");
    if (text_equal(service->id, CATALOG_SERVER_SERVICE))
        return error_of_kind(err, ERROR_CONFLICT, "the service ID \"%s\" is muster's own", service->id);
    const struct catalog_entry *before = get_entry(batch, node_id, service->id);
    if (require_outside(before, err) < 0)
        return -1;
    struct registration bare = *service;
    bare.sidecar = NULL;
    bare.checks = before ? before->service.checks : (struct health_checks){0};
    struct catalog_entry *entry = record_new(&type_catalog_entry);
    entry->node_id = text_dup(node_id);
    entry->is_direct = write->operation == CATALOG_REGISTER_ON_NODE;
    type_copy(&type_registration, &entry->service, &bare);
    vec_each (check, &bare.checks)
        if (write->replaces_checks && !registration_find_check(service, check->id))
            health_checks_remove(&entry->service.checks, check->id);
    catalog_entries_store(batch, entry);
    return 0;
}

static int put_with_checks(struct batch *batch, const struct catalog_write *write,
                           const struct registration *service, struct error *err)
{
    if (put_service(batch, write, write->node_id, service, err) < 0)
        return -1;
    vec_each (check, &service->checks)
        if (place_check(batch, write->node_id, service->id, check, true, err) < 0)
            return -1;
    return 0;
}

/* The one that it has, or else the lowest that is free. 0 if none is. */
static int64_t choose_sidecar_port(const struct state *state, const char *node_id, const char *sidecar_id)
{
    bool taken[SIDECAR_LAST_PORT - SIDECAR_FIRST_PORT + 1] = {0};
    cursor_each (entry, struct catalog_entry,
                 state_find(state, &catalog_entries_table, BY_KEY, KEY(node_id))) {
        int64_t port = entry->service.port;
        if (text_equal(entry->service.id, sidecar_id))
            return port;
        if (port >= SIDECAR_FIRST_PORT && port <= SIDECAR_LAST_PORT)
            taken[port - SIDECAR_FIRST_PORT] = true;
    }
    for (size_t i = 0; i < ARRAY_LEN(taken); i++)
        if (!taken[i])
            return SIDECAR_FIRST_PORT + (int64_t)i;
    return 0;
}

int decide_register_service(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    struct batch *batch = &decision->batch;
    if (require_node(batch, write->node_id, err) < 0 ||
        put_with_checks(batch, write, &write->service, err) < 0)
        return -1;
    if (!write->service.sidecar)
        return 0;

    AUTO(registration_clear) struct registration sidecar = {0};
    type_copy(&type_registration, &sidecar, write->service.sidecar);
    if (sidecar.port == 0)
        sidecar.port = choose_sidecar_port(batch->base, write->node_id, sidecar.id);
    if (sidecar.port == 0)
        return error_of_kind(err, ERROR_INVALID, "no port from %d to %d is left for the sidecar: give it one",
                             SIDECAR_FIRST_PORT, SIDECAR_LAST_PORT);
    vec_each (check, &sidecar.checks)
        if (check->definition.kind == HEALTH_KIND_TCP && check->definition.port == 0)
            check->definition.port = sidecar.port;
    return put_with_checks(batch, write, &sidecar, err);
}

static int remove_service(struct batch *batch, const char *node_id, const char *id, struct error *err)
{
    const struct catalog_entry *entry = get_entry(batch, node_id, id);
    if (require_outside(entry, err) < 0)
        return -1;
    if (entry && !text_equal(id, CATALOG_SERVER_SERVICE))
        batch_delete(batch, &catalog_entries_table, entry);
    return 0;
}

int decide_deregister_service(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    struct batch *batch = &decision->batch;
    AUTO(free_text)
    char *sidecar_id = text_format("%s" REGISTRATION_SIDECAR_SUFFIX, text_or_empty(write->id));
    const struct catalog_entry *sidecar = get_entry(batch, write->node_id, sidecar_id);
    if (remove_service(batch, write->node_id, write->id, err) < 0)
        return -1;
    bool goes_too = sidecar && sidecar->service.proxy &&
                    text_equal(sidecar->service.proxy->destination_service_id, write->id);
    return goes_too ? remove_service(batch, write->node_id, sidecar_id, err) : 0;
}

int decide_register_check(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    struct batch *batch = &decision->batch;
    if (require_node(batch, write->node_id, err) < 0)
        return -1;
    bool is_maintenance = check_is_maintenance(write->check.id);
    const struct catalog_entry *entry = get_entry(batch, write->node_id, write->id);
    if (!text_is_empty(write->id) && !entry)
        return error_set(err, "ServiceID \"%s\" does not exist", write->id);
    if (!is_maintenance && require_outside(entry, err) < 0)
        return -1;
    if (is_maintenance && catalog_find_check(batch->base, write->node_id, write->check.id).check)
        return 0; /* The first reason stands. */
    return place_check(batch, write->node_id, write->id, &write->check, true, err);
}

static int remove_check(struct batch *batch, const char *node_id, const char *id, struct error *err)
{
    struct found_check found = catalog_find_check(batch->base, node_id, id);
    if (!found.check)
        return 0;
    if (require_changeable(found, id, err) < 0)
        return -1;
    change_check(batch, node_id, owner_of(found), id, NULL);
    return 0;
}

int decide_deregister_check(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    return remove_check(&decision->batch, write->node_id, write->id, err);
}

int decide_report_check(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    const char *id = text_or_empty(write->check.id);
    struct found_check found = catalog_find_check(decision->batch.base, write->node_id, id);
    if (!found.check)
        return error_set(err, "Unknown check \"%s\"", id);
    if (require_changeable(found, id, err) < 0)
        return -1;
    struct health_check check = *found.check;
    check.status = write->check.status;
    check.output = write->check.output;
    change_check(&decision->batch, write->node_id, owner_of(found), id, &check);
    return 0;
}

/* Returns the node's ID. An agent's own description is never changed from outside. */
static char *put_node(struct batch *batch, const struct catalog_write *write)
{
    const struct catalog_node *given = &write->node;
    const struct catalog_node *listed = catalog_nodes_find(batch->base, given->name);
    if (listed && (listed->is_agent || write->keeps_node))
        return text_dup(listed->id);
    struct catalog_node *node = listed ? record_edit(listed) : record_new(&type_catalog_node);
    if (!listed)
        node->id = text_lower(text_format("external:%s", given->name));
    text_set(&node->shown_id, given->shown_id);
    text_set(&node->name, given->name);
    text_set(&node->address, given->address);
    text_set(&node->datacenter, given->datacenter);
    type_copy(&type_strmap, &node->tagged_addresses, &given->tagged_addresses);
    type_copy(&type_strmap, &node->meta, &given->meta);
    char *id = text_dup(node->id);
    catalog_nodes_store(batch, node);
    return id;
}

/* False unless it is a job's service that lets others set its tags. */
static bool override_tags(struct batch *batch, const char *node_id, const struct registration *service)
{
    const struct catalog_entry *listed = get_entry(batch, node_id, service->id);
    if (!listed || text_is_empty(listed->allocation_id) || !listed->service.enable_tag_override)
        return false;
    struct catalog_entry *entry = record_edit(listed);
    type_copy(&type_strlist, &entry->service.tags, &service->tags);
    entry->has_foreign_tags = true;
    catalog_entries_store(batch, entry);
    return true;
}

int decide_register_on_node(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    struct batch *batch = &decision->batch;
    if (text_is_empty(write->node.name))
        return error_set(err, "Must provide node");
    if (text_is_empty(write->node.address) && !write->keeps_node)
        return error_set(err, "Must provide address if SkipNodeUpdate is not set");
    AUTO(free_text) char *node_id = put_node(batch, write);
    if (!text_is_empty(write->service.id) && !override_tags(batch, node_id, &write->service) &&
        put_service(batch, write, node_id, &write->service, err) < 0)
        return -1;
    vec_each (placed, &write->checks) {
        const struct catalog_entry *entry = get_entry(batch, node_id, placed->service_id);
        if (!text_is_empty(placed->service_id) && !entry)
            return error_set(err, "failed inserting check: Missing service registration on node \"%s\"",
                             write->node.name);
        struct health_check check = placed->check;
        check.definition = (struct health_definition){0}; /* No agent can make another one probe. */
        if (require_outside(entry, err) < 0 ||
            place_check(batch, node_id, placed->service_id, &check, false, err) < 0)
            return -1;
    }
    return 0;
}

int decide_deregister_on_node(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    struct batch *batch = &decision->batch;
    if (text_is_empty(write->node.name))
        return error_set(err, "Must provide node");
    const struct catalog_node *node = catalog_nodes_find(batch->base, write->node.name);
    if (!node)
        return 0;
    if (!text_is_empty(write->id))
        return remove_service(batch, node->id, write->id, err);
    if (!text_is_empty(write->check.id))
        return remove_check(batch, node->id, write->check.id, err);
    if (node->is_agent)
        return error_of_kind(err, ERROR_CONFLICT,
                             "node \"%s\" is a muster agent, and is listed until the servers collect it",
                             node->name);
    decision->is_partial = !catalog_remove_node(batch, node->id);
    return 0;
}
