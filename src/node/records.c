#include "node/records.h"

#include "model/job_stand_in.h"

enum {
    BY_JOB = 1
};

#define AT(member) offsetof(struct group_network, member)
static const struct field network_fields[] = {
    {"NamespacePath", NULL, &type_string, AT(namespace_path)},
    {"PauseContainer", NULL, &type_string, AT(pause_container)},
    {"Configuration", NULL, &type_string, AT(configuration)},
    {"Result", NULL, &type_string, AT(result)},
    {0},
};
#undef AT
const struct type type_group_network = STRUCT_TYPE(struct group_network, network_fields);

#define AT(member) offsetof(struct template_mark, member)
static const struct field mark_fields[] = {
    {"Written", NULL, &type_uint, AT(written)},
    {"Inputs", NULL, &type_uint, AT(inputs)},
    {"Applied", NULL, &type_uint, AT(applied)},
    {0},
};
#undef AT
static const struct type type_template_mark = STRUCT_TYPE(struct template_mark, mark_fields);

#define AT(member) offsetof(struct task_preparation, member)
static const struct field preparation_fields[] = {
    {"ArtifactsFetched", NULL, &type_uint, AT(artifacts_fetched)},
    {"Templates", NULL, LIST_OF(&type_template_mark), AT(templates)},
    {"Token", NULL, &type_string, AT(token)},
    {"VaultToken", NULL, &type_string, AT(vault_token)},
    {0},
};
#undef AT
static const struct type type_task_preparation = STRUCT_TYPE(struct task_preparation, preparation_fields);

#define AT(member) offsetof(struct allocation_record, member)
static const struct field record_fields[] = {
    {"Allocation", NULL, SHARED(&type_allocation), AT(allocation)},
    {"JobSubmitTime", NULL, &type_int, AT(job_submit_time)},
    {"BootID", NULL, &type_string, AT(boot_id)},
    {"Machine", NULL, &type_allocation_machine, AT(machine)},
    {"Readiness", NULL, &type_readiness, AT(readiness)},
    {"Report", NULL, &type_allocation_report, AT(report)},
    {"DriverNetworks", NULL, MAP_TO(&type_driver_network), AT(driver_networks)},
    {"Preparations", NULL, MAP_TO(&type_task_preparation), AT(preparations)},
    {"MayHoldSlot", NULL, &type_bool, AT(may_hold_slot)},
    {"SlotReadiness", NULL, &type_readiness, AT(slot_readiness)},
    {"Network", NULL, &type_group_network, AT(network)},
    {"LastReason", NULL, &type_uint, AT(last_reason)},
    {"Abandoned", NULL, &type_bool, AT(is_abandoned)},
    {"DirectoryRemoved", NULL, &type_bool, AT(directory_removed)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_allocation_record = STRUCT_TYPE(struct allocation_record, record_fields);

/* Not by its index, which servers that have lost their data or been restored give out a second time. */
static struct key version_key(const char *job_id, nanos submit_time)
{
    return NUMBERED_KEY((uint64_t)submit_time, job_id);
}

static struct key job_key(const void *record)
{
    const struct job *job = record;
    return version_key(job->id, job->submit_time);
}

static struct key allocation_key(const void *record)
{
    return KEY(((const struct allocation_record *)record)->report.id);
}

static struct key allocation_job_key(const void *record)
{
    const struct allocation_record *held = record;
    return version_key(held->allocation->job_id, held->job_submit_time);
}

int records_check_job(const struct allocation_record *record, const struct job *job, struct error *err)
{
    const struct task_group *group = job_find_group(job, record->allocation->task_group);
    if (!group)
        return error_set(err, "its job has no group \"%s\"", text_or_empty(record->allocation->task_group));
    vec_each (task, &record->machine.tasks)
        if (!group_find_task(group, task->name))
            return error_set(err, "its job has no task \"%s\"", text_or_empty(task->name));
    return 0;
}

static int link_job(const struct state *state, void *loaded, struct error *err)
{
    const struct allocation_record *record = loaded;
    struct allocation *allocation = (struct allocation *)record->allocation; /* Not shared yet. */
    if (!allocation)
        return error_set(err, "it has no allocation");
    record_assign(&allocation->job, state_get(state, &node_jobs_table, allocation_job_key(record)));
    if (!allocation->job)
        allocation->job =
            job_stand_in(allocation->namespace, allocation->job_id, allocation->job_index, NULL, allocation);
    return records_check_job(record, allocation->job, err);
}

const struct table node_jobs_table = {"jobs", &type_job, 1, {job_key}};
const struct table node_allocations_table = {
    "allocations", &type_allocation_record, 1, {allocation_key, allocation_job_key},
    link_job,      .is_packed = true};

static void delete_if_unused(struct store *store, const struct job *job)
{
    const struct state *state = store_pending(store);
    struct cursor users = state_find(state, &node_allocations_table, BY_JOB, KEY(job->id));
    cursor_seek(&users, job_key(job));
    const struct allocation_record *user = cursor_next(&users);
    if (user && user->job_submit_time == job->submit_time)
        return;
    AUTO(batch_clear) struct batch batch = batch_start(state);
    batch_delete(&batch, &node_jobs_table, job);
    store_commit(store, &batch, NULL, NULL, NULL);
}

static const struct job *stored_job_of(const struct store *store, const char *allocation_id)
{
    const struct allocation_record *stored =
        state_get(store_pending(store), &node_allocations_table, KEY(allocation_id));
    return stored ? record_ref(stored->allocation->job) : NULL;
}

uint64_t records_save(struct store *store, const struct allocation_record *record, store_done_fn *done,
                      void *context, struct error *err)
{
    const struct job *job = record->allocation->job;
    AUTO(unref_record) const struct job *former_job = stored_job_of(store, record->report.id);

    AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
    if (!batch_get(&batch, &node_jobs_table, job_key(job)))
        batch_put(&batch, &node_jobs_table, (void *)record_ref(job));
    struct allocation_record *copy = record_edit(record);
    copy->job_submit_time = job->submit_time;
    batch_put(&batch, &node_allocations_table, copy);
    uint64_t index = batch.index;
    if (store_commit(store, &batch, done, context, err) < 0)
        return 0;
    if (former_job && former_job != job)
        delete_if_unused(store, former_job);
    return index;
}

void records_delete(struct store *store, const char *allocation_id)
{
    AUTO(unref_record) const struct job *job = stored_job_of(store, allocation_id);
    if (!job)
        return;
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
    batch_delete(&batch, &node_allocations_table,
                 batch_get(&batch, &node_allocations_table, KEY(allocation_id)));
    store_commit(store, &batch, NULL, NULL, NULL);
    delete_if_unused(store, job);
}

void records_sweep(struct store *store, const struct dict *kept)
{
    AUTO(strlist_clear) struct strlist strays = {0};
    cursor_each (record, struct allocation_record, state_all(store_pending(store), &node_allocations_table))
        if (!dict_get(kept, record->report.id) && !records_lack_job(record))
            strlist_add(&strays, record->report.id);
    vec_each (id, &strays)
        records_delete(store, *id);

    AUTO(free_vec) VEC(const struct job *) jobs = {0};
    cursor_each (job, struct job, state_all(store_pending(store), &node_jobs_table))
        vec_push(&jobs, job);
    vec_each (job, &jobs)
        delete_if_unused(store, *job);
}

bool records_lack_job(const struct allocation_record *record)
{
    return record->allocation->job->is_stand_in &&
           record->job_submit_time != record->allocation->job->submit_time;
}

bool records_were_damaged(const struct store *store, const char *allocation_id)
{
    const struct allocation_record *stored =
        state_get(store_pending(store), &node_allocations_table, KEY(allocation_id));
    if (stored && records_lack_job(stored))
        return true;
    AUTO(buf_clear) struct buf key = {0};
    table_key_text(&node_allocations_table, KEY(allocation_id), &key);
    return strlist_has(store_damaged(store), key.data);
}
