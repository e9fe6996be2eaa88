#include "scheduler/plan.h"

#include "scheduler/evaluate.h"
#include "scheduler/plan_catalog.h"

#define AT(member) offsetof(struct group_updates, member)
static const struct field updates_fields[] = {
    {"Ignore", NULL, &type_int, AT(ignore)},
    {"Place", NULL, &type_int, AT(place)},
    {"Migrate", NULL, &type_int, AT(migrate)},
    {"Stop", NULL, &type_int, AT(stop)},
    {"InPlaceUpdate", NULL, &type_int, AT(in_place)},
    {"DestructiveUpdate", NULL, &type_int, AT(destructive)},
    {"Canary", NULL, &type_int, AT(canary)},
    {"Preemptions", NULL, &type_int, AT(preemptions)},
    {0},
};
#undef AT
static const struct type type_group_updates = STRUCT_TYPE(struct group_updates, updates_fields);

static const struct field annotations_fields[] = {
    {"DesiredTGUpdates", NULL, MAP_TO(&type_group_updates), offsetof(struct plan_annotations, groups)},
    {0},
};
static const struct type type_plan_annotations = STRUCT_TYPE(struct plan_annotations, annotations_fields);

#define AT(member) offsetof(struct catalog_effect, member)
static const struct field effect_fields[] = {
    {"Added", NULL, &type_int, AT(added)},          {"Updated", NULL, &type_int, AT(updated)},
    {"Removed", NULL, &type_int, AT(removed)},      {"Unchanged", NULL, &type_int, AT(unchanged)},
    {"Replaced", NULL, &type_int, AT(replaced)},    {"AtATime", NULL, &type_int, AT(at_a_time)},
    {"InService", NULL, &type_int, AT(in_service)}, {"Canaries", NULL, &type_int, AT(canaries)},
    {"Summary", NULL, &type_string, AT(summary)},   {0},
};
#undef AT
static const struct type type_catalog_effect = STRUCT_TYPE(struct catalog_effect, effect_fields);

#define AT(member) offsetof(struct job_plan, member)
static const struct field plan_fields[] = {
    {"JobModifyIndex", NULL, &type_uint, AT(job_modify_index)},
    {"Diff", NULL, POINTER_TO(&type_job_diff), AT(diff)},
    {"Annotations", NULL, &type_plan_annotations, AT(annotations)},
    {"FailedTGAllocs", NULL, &type_placement_failures, AT(failures), .flags = FIELD_NULL_IF_EMPTY},
    {"Catalog", NULL, MAP_TO(&type_catalog_effect), AT(catalog)},
    {"CatalogWarnings", NULL, &type_strlist, AT(catalog_warnings)},
    {"Warnings", NULL, &type_string, AT(warnings)},
    {0},
};
#undef AT
const struct type type_job_plan = STRUCT_TYPE(struct job_plan, plan_fields);

static void add_counts(struct group_diff *group, const struct group_updates *updates)
{
    const struct {
        const char *name;
        int64_t count;
    } counts[] = {
        {"ignore", updates->ignore},
        {"create", updates->place},
        {"migrate", updates->migrate},
        {"destroy", updates->stop},
        {"canary", updates->canary},
        {"in-place update", updates->in_place},
        {"create/destroy update", updates->destructive},
    };
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        if (counts[i].count > 0)
            *map_put(&group->updates, counts[i].name) = (uint64_t)counts[i].count;
}

static void add_diff(struct job_plan *plan, const struct job *before, const struct job *after)
{
    plan->diff = NEW(struct job_diff);
    job_diff(before, after, true, plan->diff);
    job_diff_annotate(plan->diff);
    vec_each (group, &plan->diff->groups) {
        const struct group_updates *updates = map_find(&plan->annotations.groups, group->name);
        if (updates)
            add_counts(group, updates);
    }
}

int job_plan(struct transaction *tx, const struct ledger *ledger, const struct job *job, bool with_diff,
             struct job_plan *plan, struct error *err)
{
    const struct listing *before = state_listing(tx->state, job->namespace, job->id);
    struct outcome outcome = {0};
    if (job_register(tx, &(struct job_registration){.job = job}, &outcome, err) < 0)
        return -1;
    plan->job_modify_index = before ? before->job_index : 0;

    /* A parent is planned as the job that it launches would be. */
    const struct job *registered = transaction_listing(tx, job->namespace, job->id)->job;
    AUTO(run_clear) struct run run;
    run_start(&run, tx, ledger, transaction_add_evaluation(tx, registered, TRIGGER_JOB_REGISTER));
    run.is_dry = true;
    run.job = registered->stop ? NULL : registered;
    evaluate_job(&run);

    type_copy(&type_plan_annotations, &plan->annotations, &run.updates);
    type_copy(&type_placement_failures, &plan->failures, &run.failures);
    plan_catalog(&run, plan);
    if (with_diff)
        add_diff(plan, before ? before->job : NULL, registered);
    return 0;
}
