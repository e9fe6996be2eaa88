#include "state/catalog_entries.h"

#include "model/allocation.h"
#include "model/registration_mark.h"

#define AT(member) offsetof(struct catalog_entry, member)
static const struct field entry_fields[] = {
    {"NodeID", NULL, &type_string, AT(node_id)},
    {"FoldedName", NULL, &type_string, AT(folded_name)},
    {"Service", NULL, &type_registration, AT(service)},
    {"FoldedDestination", NULL, &type_string, AT(folded_destination)},
    {"ServiceIndex", NULL, &type_uint, AT(service_index), .flags = FIELD_NOT_COMPARED},
    {"CheckStamps", NULL, &type_check_stamps, AT(stamps), .flags = FIELD_NOT_COMPARED},
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"IsNomadProvider", NULL, &type_bool, AT(is_nomad_provider)},
    {"IsDirect", NULL, &type_bool, AT(is_direct)},
    {"HasForeignTags", NULL, &type_bool, AT(has_foreign_tags)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_catalog_entry = STRUCT_TYPE(struct catalog_entry, entry_fields);

static struct key by_id(const void *record)
{
    const struct catalog_entry *entry = record;
    return KEY(entry->node_id, entry->service.id);
}

static struct key by_name(const void *record)
{
    return KEY(((const struct catalog_entry *)record)->folded_name);
}

static struct key by_allocation(const void *record)
{
    const struct catalog_entry *entry = record;
    return text_is_empty(entry->allocation_id) ? NO_KEY : KEY(entry->allocation_id);
}

static struct key by_destination(const void *record)
{
    const struct catalog_entry *entry = record;
    return text_is_empty(entry->folded_destination) ? NO_KEY : KEY(entry->folded_destination);
}

static struct key by_address(const void *record)
{
    const struct catalog_entry *entry = record;
    return text_is_empty(entry->service.address) ? NO_KEY : KEY(entry->service.address);
}

static struct key if_from_outside(const void *record)
{
    const struct catalog_entry *entry = record;
    return text_is_empty(entry->allocation_id) ? KEY(entry->node_id) : NO_KEY;
}

const struct table catalog_entries_table = {
    "catalog-entries",
    &type_catalog_entry,
    1,
    {by_id, by_name, by_allocation, by_destination, by_address, if_from_outside},
    .is_packed = true};

static const char *destination_of(const struct registration *service)
{
    if (text_equal(service->kind, REGISTRATION_KIND_PROXY) && service->proxy)
        return service->proxy->destination_service_name;
    return service->connect && service->connect->native ? service->name : NULL;
}

static bool same_but_for_checks(const struct registration *a, const struct registration *b)
{
    struct registration with_checks_of_a = *b;
    with_checks_of_a.checks = a->checks;
    return type_equal(&type_registration, a, &with_checks_of_a);
}

void catalog_entries_store(struct batch *batch, struct catalog_entry *entry)
{
    static const struct catalog_entry none;
    const struct catalog_entry *before = batch_get(batch, &catalog_entries_table, by_id(entry));
    if (!before)
        before = &none;
    const char *destination = destination_of(&entry->service);
    text_replace(&entry->folded_name, text_lower(text_dup(text_or_empty(entry->service.name))));
    text_replace(&entry->folded_destination, destination ? text_lower(text_dup(destination)) : NULL);
    entry->service_index =
        same_but_for_checks(&before->service, &entry->service) ? before->service_index : batch->index;
    check_stamps_renew(&entry->service.checks, &entry->stamps, &before->service.checks, &before->stamps,
                       batch->index);
    if (type_equal(&type_catalog_entry, before, entry))
        record_unref(entry);
    else
        batch_put(batch, &catalog_entries_table, entry);
}

static void put_one(struct batch *batch, const struct allocation *allocation, const struct registration *sent)
{
    struct catalog_entry *entry = record_new(&type_catalog_entry);
    struct registration alone = *sent;
    alone.sidecar = NULL;
    type_copy(&type_registration, &entry->service, &alone);
    entry->node_id = text_dup(allocation->node_id);
    entry->allocation_id = text_dup(allocation->id);
    entry->namespace = text_dup(allocation->namespace);
    entry->job_id = text_dup(allocation->job_id);
    entry->is_nomad_provider = text_equal(strmap_get(&sent->meta, REGISTRATION_PROVIDER_KEY), "nomad");

    const struct catalog_entry *before = batch_get(batch, &catalog_entries_table, by_id(entry));
    entry->has_foreign_tags = before && before->has_foreign_tags && sent->enable_tag_override;
    if (entry->has_foreign_tags)
        type_copy(&type_strlist, &entry->service.tags, &before->service.tags);
    if (before)
        vec_each (check, &before->service.checks)
            if (!registration_owns_check(sent->id, check->id) && !registration_find_check(sent, check->id))
                type_copy(&type_health_check, vec_add(&entry->service.checks), check);
    catalog_entries_store(batch, entry);
}

void catalog_entries_put(struct batch *batch, const struct allocation *allocation,
                         const struct registration *sent)
{
    put_one(batch, allocation, sent);
    if (sent->sidecar)
        put_one(batch, allocation, sent->sidecar);
}

void catalog_entries_remove(struct batch *batch, const char *node_id, const char *service_id)
{
    const struct catalog_entry *entry = batch_get(batch, &catalog_entries_table, KEY(node_id, service_id));
    if (entry && !text_is_empty(entry->allocation_id))
        batch_delete(batch, &catalog_entries_table, entry);
}

void catalog_entries_remove_allocation(struct batch *batch, const char *allocation_id)
{
    cursor_each (entry, struct catalog_entry,
                 state_find(batch->base, &catalog_entries_table, ENTRIES_BY_ALLOCATION, KEY(allocation_id)))
        batch_delete(batch, &catalog_entries_table, entry);
}

void catalog_entries_list(const struct state *state, const char *node_id, struct registration_list *out)
{
    cursor_each (entry, struct catalog_entry, state_find(state, &catalog_entries_table, BY_KEY, KEY(node_id)))
        if (!text_is_empty(entry->allocation_id))
            type_copy(&type_registration, vec_add(out), &entry->service);
}
