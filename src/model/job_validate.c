/* The rules for a job and its groups. The other job_validate_*.c files have those for their parts. */
#include "base/dict.h"
#include "base/json.h"
#include "lang/cron.h"
#include "model/job_validator.h"

#include <inttypes.h>
#include <string.h>

enum {
    PRIORITY_MAX = 100,
    DISK_MIN_MB = 10,
    SLUG_MAX = 128,
};

static void validate_volume(const struct validator *v, const struct volume_request *volume)
{
    require_text(v, &volume->type, "a volume's type");
    require_choice(v, &volume->type, "a volume's type", CHOICES("host", "csi"));
    require_text(v, &volume->source, "a volume's source");
    if (text_equal(volume->type, "host") &&
        (!text_is_empty(volume->access_mode) || !text_is_empty(volume->attachment_mode) ||
         volume->mount_options))
        validator_refuse(v, volume, "a host volume has no access_mode, attachment_mode or mount_options");
    if (volume->per_alloc && job_is_system(v->job))
        validator_refuse(v, &volume->per_alloc, "a volume of a system job cannot be per_alloc");
    if (volume->per_alloc && v->group->update && v->group->update->canary > 0)
        validator_refuse(v, &volume->per_alloc, "a volume cannot be per_alloc in a group with canaries");
}

/* A gateway is a group's whole work. */
static bool has_gateway(const struct task_group *group)
{
    vec_each (service, &group->services)
        if (service->connect && service->connect->gateway)
            return true;
    return false;
}

static void validate_tasks(const struct validator *v)
{
    AUTO(dict_clear) struct dict names = {0};
    const struct task *leader = NULL;
    if (v->group->tasks.len == 0 && !has_gateway(v->group))
        validator_refuse(v, v->group, "a group needs at least one task");
    vec_each (task, &v->group->tasks) {
        if (dict_put(&names, text_or_empty(task->name), task))
            validator_refuse(v, task, "there are two tasks named \"%s\"", text_or_empty(task->name));
        if (task->leader && leader)
            validator_refuse(v, &task->leader, "only one task can be the leader, and \"%s\" is already",
                             text_or_empty(leader->name));
        else if (task->leader)
            leader = task;
        struct validator inner = *v;
        inner.task = task;
        validate_task(&inner);
    }
}

static void validate_group(const struct validator *v)
{
    const struct task_group *group = v->group;
    require_name(v, &group->name, "the group's name");
    if (text_equal(group->name, "..") || strstr(text_or_empty(group->name), "../") ||
        text_ends_with(group->name, "/.."))
        validator_refuse(v, &group->name, "a group's name cannot lead out of a directory");
    require_range(v, &group->count, "count", 0, JOB_MAX_ALLOCATIONS);
    if (v->job->type == JOB_SYSTEM && group->count > 1)
        validator_refuse(v, &group->count, "a system job runs once on each node, so count cannot exceed 1");
    require_duration(v, &group->shutdown_delay, "shutdown_delay", 0);
    require_range(v, &group->ephemeral_disk->size_mb, "ephemeral_disk size", DISK_MIN_MB, INT32_MAX);
    validate_placement(v, &group->constraints, &group->affinities, &group->spreads);
    validate_group_policies(v);
    validate_networks(v);
    validate_services(v);
    vec_each (entry, &group->volumes)
        validate_volume(v, &entry->value);
    validate_tasks(v);
}

static void validate_groups(const struct validator *v)
{
    AUTO(dict_clear) struct dict names = {0};
    int64_t allocations = 0;
    if (v->job->groups.len == 0)
        validator_refuse(v, v->job, "a job needs at least one group");
    vec_each (group, &v->job->groups) {
        if (dict_put(&names, text_or_empty(group->name), group))
            validator_refuse(v, group, "there are two groups named \"%s\"", text_or_empty(group->name));
        if (group->count > 0 && group->count <= JOB_MAX_ALLOCATIONS)
            allocations += group->count;
        struct validator inner = *v;
        inner.group = group;
        validate_group(&inner);
    }
    if (allocations > JOB_MAX_ALLOCATIONS)
        validator_refuse(v, v->job, "the groups' counts add up to %" PRId64 ", and the limit for a job is %d",
                         allocations, JOB_MAX_ALLOCATIONS);
}

static void require_slug(const struct validator *v, char *const *member, const char *name)
{
    size_t len = strlen(*member);
    if (len > SLUG_MAX ||
        strspn(*member, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") < len)
        validator_refuse(v, member, "%s takes at most %d letters, digits, dashes and underscores", name,
                         SLUG_MAX);
}

static void validate_cron(const struct validator *v, char *const *spec)
{
    struct error err;
    if (cron_parse(*spec, &(struct cron){0}, &err) < 0)
        validator_refuse(v, spec, "the cron expression \"%s\" is wrong: %s", text_or_empty(*spec),
                         err.message);
}

static void validate_periodic(const struct validator *v, const struct periodic *periodic)
{
    if (!periodic->enabled)
        return;
    if (!job_is_batch(v->job))
        validator_refuse(v, periodic, "only a batch or sysbatch job can be periodic");
    if (text_is_empty(periodic->spec) == (periodic->specs.len == 0))
        validator_refuse(v, periodic, "periodic takes either cron or crons");
    if (!text_is_empty(periodic->spec))
        validate_cron(v, &periodic->spec);
    vec_each (spec, &periodic->specs)
        validate_cron(v, spec);
    require_choice(v, &periodic->spec_type, "a periodic job's SpecType", CHOICES("cron"));
}

static void validate_parameterized(const struct validator *v, const struct parameterized *parameterized)
{
    if (!job_is_batch(v->job))
        validator_refuse(v, parameterized, "only a batch or sysbatch job can be parameterized");
    vec_each (key, &parameterized->meta_optional)
        if (strlist_has(&parameterized->meta_required, *key))
            validator_refuse(v, key, "\"%s\" is in both meta_required and meta_optional",
                             text_or_empty(*key));
}

static void validate_size(const struct validator *v)
{
    AUTO(buf_clear) struct buf encoded = {0};
    json_encode(&type_job, v->job, JSON_INTERNAL, &encoded);
    if (encoded.len > JOB_MAX_BYTES)
        validator_refuse(v, v->job, "with its defaults the job takes %zu bytes, and the limit is 1 MiB",
                         encoded.len);
}

int job_validate(const struct job *job, const struct job_origin *origin, struct diagnostics *diagnostics)
{
    const struct validator *v = &(struct validator){job, origin, diagnostics};
    size_t errors_before = diagnostics->errors;
    require_name(v, &job->id, "the job's ID");
    if (strchr(text_or_empty(job->id), ' '))
        validator_refuse(v, &job->id, "the job's ID cannot hold a space");
    if (!text_equal(job->name, job->id))
        require_name(v, &job->name, "the job's name");
    require_slug(v, &job->namespace, "namespace");
    require_slug(v, &job->node_pool, "node_pool");
    require_range(v, &job->priority, "priority", 1, PRIORITY_MAX);
    vec_each (datacenter, &job->datacenters)
        require_text(v, datacenter, "the name of a datacenter");
    validate_placement(v, &job->constraints, &job->affinities, &job->spreads);
    if (job->periodic)
        validate_periodic(v, job->periodic);
    if (job->parameterized)
        validate_parameterized(v, job->parameterized);
    validate_groups(v);
    validate_support(v);
    validate_size(v);
    return diagnostics->errors == errors_before ? 0 : -1;
}
