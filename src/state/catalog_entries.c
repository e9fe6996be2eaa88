#include "state/catalog_entries.h"

#include "model/allocation.h"
#include "model/registration_mark.h"

#define AT(member) offsetof(struct catalog_entry, member)
static const struct field entry_fields[] = {
    {"NodeID", NULL, &type_string, AT(node_id)},
    {"FoldedName", NULL, &type_string, AT(folded_name)},
    {"Service", NULL, &type_registration, AT(service)},
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"IsNomadProvider", NULL, &type_bool, AT(is_nomad_provider)},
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

const struct table catalog_entries_table = {
    "catalog-entries", &type_catalog_entry, 1, {by_id, by_name, by_allocation}};

static void put_one(struct batch *batch, const struct allocation *allocation, const struct registration *sent)
{
    AUTO(unref_record) struct catalog_entry *entry = record_new(&type_catalog_entry);
    struct registration alone = *sent;
    alone.sidecar = NULL;
    type_copy(&type_registration, &entry->service, &alone);
    entry->node_id = text_dup(allocation->node_id);
    entry->folded_name = text_lower(text_dup(text_or_empty(sent->name)));
    entry->allocation_id = text_dup(allocation->id);
    entry->namespace = text_dup(allocation->namespace);
    entry->job_id = text_dup(allocation->job_id);
    entry->is_nomad_provider = text_equal(strmap_get(&sent->meta, REGISTRATION_PROVIDER_KEY), "nomad");

    const struct catalog_entry *before = batch_get(batch, &catalog_entries_table, by_id(entry));
    if (before)
        vec_each (check, &before->service.checks)
            if (!registration_owns_check(sent->id, check->id) && !registration_find_check(sent, check->id))
                type_copy(&type_health_check, vec_add(&entry->service.checks), check);
    if (!before || !type_equal(&type_catalog_entry, before, entry))
        batch_put(batch, &catalog_entries_table, TAKE(entry));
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
