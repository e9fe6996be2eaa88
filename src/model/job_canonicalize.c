/* Defaults that the field tables cannot state: those that depend on the job's type, or on a parent. */
#include "model/job.h"
#include "model/job_sidecar.h"
#include "model/job_tables.h"

#include <string.h>

/* Names are copied into many places before anything has checked their length. One that this cuts short is
 * too long for job_validate anyway. */
enum {
    COPIED_NAME_MAX = JOB_NAME_MAX + 1
};

static const struct restart_policy service_restart = {
    .interval = 30 * MINUTE, .attempts = 2, .delay = 15 * SECOND, .mode = RESTART_MODE_FAIL};
static const struct restart_policy batch_restart = {
    .interval = 24 * HOUR, .attempts = 3, .delay = 15 * SECOND, .mode = RESTART_MODE_FAIL};
static const struct reschedule_policy service_reschedule = {
    .delay = 30 * SECOND, .delay_function = DELAY_EXPONENTIAL, .max_delay = HOUR, .unlimited = true};
static const struct reschedule_policy batch_reschedule = {
    .attempts = 1, .interval = 24 * HOUR, .delay = 5 * SECOND, .delay_function = DELAY_CONSTANT};

/* Makes the block that `holder` points to, with nothing given, unless it exists. */
static void *ensure_block(const struct type *type, void *holder)
{
    if (!pointer_target(holder))
        fields_mark_unset(type, pointer_create(POINTER_TO(type), holder));
    return pointer_target(holder);
}

static void inherit_block(const struct type *type, void *holder, const void *parent)
{
    if (parent)
        fields_inherit(type, ensure_block(type, holder), parent);
}

static void copy_name(char **holder, const char *name)
{
    text_replace(holder, name ? text_format("%.*s", COPIED_NAME_MAX, name) : NULL);
}

static void replace_all(char **text, const char *placeholder, const char *value)
{
    struct buf out = {0};
    const char *rest = *text;
    for (const char *found; (found = strstr(rest, placeholder)) && out.len <= JOB_NAME_MAX;
         rest = found + strlen(placeholder)) {
        buf_add(&out, rest, (size_t)(found - rest));
        buf_printf(&out, "%.*s", COPIED_NAME_MAX, text_or_empty(value));
    }
    buf_add_text(&out, rest);
    text_replace(text, buf_take(&out));
}

static void name_service(struct service *service, const struct job *job, const struct task_group *group,
                         const struct task *task)
{
    if (text_is_empty(service->name))
        text_set(&service->name, task ? "${BASE}" : "${JOB}-${TASKGROUP}");
    replace_all(&service->name, "${BASE}",
                task ? "${JOB}-${TASKGROUP}-${TASK}" : "${JOB}-${TASKGROUP}-group");
    replace_all(&service->name, "${JOB}", job->name);
    replace_all(&service->name, "${TASKGROUP}", group->name);
    replace_all(&service->name, "${TASK}", task ? task->name : "group");
}

static void inherit_check_restart(struct service_check *check, const struct check_restart *from_service)
{
    if (!from_service)
        return;
    inherit_block(&type_check_restart, &check->check_restart, from_service);
    if (check->check_restart->limit == 0)
        check->check_restart->limit = from_service->limit;
    check->check_restart->ignore_warnings |= from_service->ignore_warnings;
}

bool check_name_is_default(const char *name)
{
    return text_starts_with(name, "service: \"") && text_ends_with(name, "\" check");
}

static void canonicalize_check(struct service_check *check, const struct service *service)
{
    if (text_is_empty(check->name))
        text_replace(&check->name, text_format("service: \"%.*s\" check", COPIED_NAME_MAX, service->name));
    if (text_is_empty(check->task_name))
        copy_name(&check->task_name, service->task_name);
    if (field_is_unset(&type_service_check, check, &check->on_update))
        check->on_update = service->on_update;
    inherit_check_restart(check, service->check_restart);
    check->success_before_passing = MAX(check->success_before_passing, 0);
    check->failures_before_critical = MAX(check->failures_before_critical, 0);
}

static void canonicalize_service(struct service *service, const struct job *job,
                                 const struct task_group *group, const struct task *task)
{
    name_service(service, job, group, task);
    if (task && text_is_empty(service->task_name))
        copy_name(&service->task_name, task->name);
    copy_name(&service->namespace, service->provider == PROVIDER_NOMAD ? job->namespace : "default");
    vec_each (check, &service->checks)
        canonicalize_check(check, service);
    type_free(&type_check_restart, TAKE(service->check_restart));

    struct sidecar_task *sidecar_task = service->connect ? service->connect->sidecar_task : NULL;
    if (sidecar_task) {
        ensure_block(&type_resources, &sidecar_task->resources);
        ensure_block(&type_log_config, &sidecar_task->logs);
    }
    type_apply_defaults(&type_service, service);
}

static void canonicalize_artifact(struct task_artifact *artifact)
{
    if (!text_is_empty(artifact->destination))
        return;
    const char *source = text_or_empty(artifact->source);
    const char *slash = strrchr(source, '/');
    const char *file = artifact->mode != ARTIFACT_FILE ? "" : slash ? slash + 1 : source;
    text_replace(&artifact->destination, text_format("local/%s", file));
}

static void canonicalize_template(struct task_template *template)
{
    if (template->change_signal)
        text_upper(template->change_signal);
    else if (template->change_mode == CHANGE_SIGNAL)
        template->change_signal = text_dup("SIGHUP");
}

static void canonicalize_task(struct task *task, const struct job *job, const struct task_group *group)
{
    struct resources *resources = ensure_block(&type_resources, &task->resources);
    if (resources->cores != 0)
        field_mark_given(&type_resources, resources, &resources->cpu);
    ensure_block(&type_log_config, &task->logs);
    inherit_block(&type_restart_policy, &task->restart, group->restart);
    if (task->lifecycle && task->lifecycle->hook == HOOK_NONE)
        free(TAKE(task->lifecycle));
    if (task->config.kind == VALUE_OBJECT && task->config.object.len == 0)
        value_clear(&task->config);
    if (task->vault && task->vault->change_signal)
        text_upper(task->vault->change_signal);
    vec_each (service, &task->services)
        canonicalize_service(service, job, group, task);
    vec_each (artifact, &task->artifacts)
        canonicalize_artifact(artifact);
    vec_each (template, &task->templates)
        canonicalize_template(template);
}

static void canonicalize_scaling(struct task_group *group, const struct job *job)
{
    struct scaling_policy *scaling = group->scaling;
    bool has_min = !field_is_unset(&type_scaling_policy, scaling, &scaling->min);
    if (field_is_unset(&type_task_group, group, &group->count)) {
        group->count = has_min ? scaling->min : 1;
        field_mark_given(&type_task_group, group, &group->count);
    }
    if (!has_min)
        scaling->min = group->count;
    if (field_is_unset(&type_scaling_policy, scaling, &scaling->max))
        scaling->max = -1; /* Which job_validate refuses. */
    if (text_is_empty(scaling->type))
        text_set(&scaling->type, "horizontal");
    copy_name(map_put(&scaling->target, "Namespace"), job->namespace);
    copy_name(map_put(&scaling->target, "Job"), text_or_empty(job->id));
    copy_name(map_put(&scaling->target, "Group"), text_or_empty(group->name));
}

/* A job's `update` that was read back from a server has only stagger and max_parallel. */
static bool update_is_inheritable(const struct update_strategy *update)
{
    return update && (update->health_check != HEALTH_FROM_NOTHING ||
                      field_is_unset(&type_update_strategy, update, &update->health_check));
}

static void inherit_policies(struct task_group *group, const struct job *job)
{
    if (update_is_inheritable(job->update))
        inherit_block(&type_update_strategy, &group->update, job->update);
    inherit_block(&type_migrate_strategy, &group->migrate, job->migrate);
    if (job->type == JOB_SERVICE) {
        ensure_block(&type_update_strategy, &group->update);
        ensure_block(&type_migrate_strategy, &group->migrate);
    }
    inherit_block(&type_reschedule_policy, &group->reschedule, job->reschedule);
    if (!job_is_system(job))
        inherit_block(&type_reschedule_policy, &group->reschedule,
                      job_is_batch(job) ? &batch_reschedule : &service_reschedule);
    inherit_block(&type_restart_policy, &group->restart,
                  job_is_batch(job) ? &batch_restart : &service_restart);
}

static void canonicalize_group(struct task_group *group, const struct job *job)
{
    inherit_policies(group, job);
    ensure_block(&type_ephemeral_disk, &group->ephemeral_disk);
    if (!group->consul)
        group->consul = NEW(struct group_consul);
    if (text_is_empty(group->consul->namespace))
        copy_name(&group->consul->namespace, job->consul_namespace);
    vec_each (entry, &group->volumes)
        text_set(&entry->value.name, entry->key);
    if (group->scaling)
        canonicalize_scaling(group, job);
    if (group->disconnect && group->max_client_disconnect == 0)
        group->max_client_disconnect = group->disconnect->lost_after;
    if (group->disconnect && group->stop_after_client_disconnect == 0)
        group->stop_after_client_disconnect = group->disconnect->stop_on_client_after;
    vec_each (service, &group->services)
        canonicalize_service(service, job, group, NULL);
    group_add_sidecars(group);
    vec_each (task, &group->tasks)
        canonicalize_task(task, job, group);
}

/* Once the groups have what they inherit, the job keeps what Nomad's does. */
static void reduce_job_update(struct job *job)
{
    if (!job->update && job->type != JOB_SERVICE)
        job->update = NEW(struct update_strategy);
    struct update_strategy *update = ensure_block(&type_update_strategy, &job->update);
    type_apply_defaults(&type_update_strategy, update);
    *update = (struct update_strategy){.stagger = update->stagger, .max_parallel = update->max_parallel};
}

void job_canonicalize(struct job *job)
{
    if (text_is_empty(job->name))
        text_set(&job->name, job->id);
    if (text_is_empty(job->namespace))
        text_set(&job->namespace, "default");
    vec_each (group, &job->groups)
        canonicalize_group(group, job);
    reduce_job_update(job);
    type_free(&type_reschedule_policy, TAKE(job->reschedule));
    type_free(&type_migrate_strategy, TAKE(job->migrate));
    text_set(&job->consul_token, NULL);
    text_set(&job->vault_token, NULL);
    type_apply_defaults(&type_job, job);
}
