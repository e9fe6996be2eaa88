/* The rules for a task. */
#include "base/dict.h"
#include "base/signals.h"
#include "lang/template/template.h"
#include "model/artifact_source.h"
#include "model/driver_config.h"
#include "model/job_validator.h"

#include <inttypes.h>
#include <string.h>

enum {
    MEMORY_MIN_MB = 10
};

/* The name becomes a directory beside "alloc", and the start of its log files' names. */
static void validate_task_name(const struct validator *v, const struct task *task)
{
    require_name(v, &task->name, "the task's name");
    if (strpbrk(text_or_empty(task->name), "/\\") || text_equal(task->name, ".") ||
        text_equal(task->name, ".."))
        validator_refuse(v, &task->name,
                         "a task's name is the name of its directory, so it cannot be \".\" or "
                         "\"..\", or hold a slash");
    else if (text_equal(task->name, "alloc"))
        validator_refuse(v, &task->name,
                         "\"alloc\" is the directory that a group's tasks share: rename the task");
}

/* Paths start in the task's directory, one level below the allocation's. */
static void require_inside_allocation(const struct validator *v, char *const *member, const char *name)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    strlist_split(&parts, *member, '/');
    int64_t depth = 1;
    for (size_t i = 0; i < parts.len && depth >= 0; i++) {
        if (text_equal(parts.items[i], ".."))
            depth--;
        else if (!text_is_empty(parts.items[i]) && !text_equal(parts.items[i], "."))
            depth++;
    }
    if (depth < 0)
        validator_refuse(v, member, "%s leads out of the allocation's directory", name);
}

static void require_signal(const struct validator *v, char *const *member)
{
    if (!text_is_empty(*member) && signal_number(*member) == 0)
        validator_refuse(v, member, "\"%s\" is not the name of a signal, as \"SIGHUP\" is", *member);
}

static void validate_resources(const struct validator *v, const struct resources *resources)
{
    if (resources->cores > 0 && resources->cpu > 0)
        validator_refuse(v, &resources->cores, "resources takes cpu or cores, not both");
    require_range(v, &resources->cpu, "cpu", resources->cores ? 0 : 1, INT32_MAX);
    require_range(v, &resources->cores, "cores", 0, UINT16_MAX);
    require_range(v, &resources->memory_mb, "memory", MEMORY_MIN_MB, INT32_MAX);
    if (resources->memory_max_mb != 0)
        require_range(v, &resources->memory_max_mb, "memory_max", resources->memory_mb, INT32_MAX);
    if (resources->disk_mb > 0)
        validator_warn(v, &resources->disk_mb,
                       "disk has no effect in a task: set size in the group's ephemeral_disk");
    if (resources->iops != 0)
        validator_warn(v, &resources->iops, "iops has no effect");
}

static void validate_logs(const struct validator *v, const struct log_config *logs)
{
    size_t errors_before = v->diagnostics->errors;
    require_range(v, &logs->max_files, "max_files", 1, INT32_MAX);
    require_range(v, &logs->max_file_size_mb, "max_file_size", 1, INT32_MAX);
    if (!logs->enabled)
        validator_warn(v, &logs->enabled, "enabled has no effect on logs: use disabled = true");
    int64_t disk_mb = v->group->ephemeral_disk->size_mb;
    if (v->diagnostics->errors == errors_before && logs->max_files * logs->max_file_size_mb >= disk_mb)
        validator_refuse(v, logs,
                         "its logs can take %" PRId64
                         " MB, which must be less than the group's ephemeral_disk of %" PRId64 " MB",
                         logs->max_files * logs->max_file_size_mb, disk_mb);
}

static void validate_stopping(const struct validator *v, const struct task *task)
{
    const struct update_strategy *update = v->group->update;
    require_signal(v, &task->kill_signal);
    require_duration(v, &task->kill_timeout, "kill_timeout", 0);
    require_duration(v, &task->shutdown_delay, "shutdown_delay", 0);
    if (v->job->type == JOB_SERVICE && update->max_parallel > 0 && update->progress_deadline > 0 &&
        task->kill_timeout > update->progress_deadline)
        validator_refuse(
            v, &task->kill_timeout,
            "kill_timeout (%s) is longer than progress_deadline (%s), so a deployment could fail "
            "while the old task is still stopping",
            duration_text(task->kill_timeout).text, duration_text(update->progress_deadline).text);
}

static void validate_template_text(const struct validator *v, const struct task_template *template)
{
    static const char *const unsupported[][2] = {
        {"plugin", "the template function plugin"},
        {"writeToFile", "the template function writeToFile"},
    };
    struct error err;
    struct template_syntax syntax = {TEMPLATE_FOR_TASKS, template->left_delimiter, template->right_delimiter};
    AUTO(free_template)
    struct template *parsed = template_parse(template->data, strlen(template->data), &syntax, &err);
    if (!parsed)
        validator_refuse(v, &template->data, "in the template's data, at its %s", err.message);
    for (size_t i = 0; parsed && i < ARRAY_LEN(unsupported); i++)
        if (template_mentions(parsed, unsupported[i][0]))
            validator_refuse(v, &template->data, "muster does not support %s", unsupported[i][1]);
}

static void validate_artifact(const struct validator *v, const struct task_artifact *artifact)
{
    require_text(v, &artifact->source, "an artifact's source");
    require_inside_allocation(v, &artifact->destination, "an artifact's destination");
    bool is_known = !text_is_empty(artifact->source) && !has_interpolation(artifact->source);
    vec_each (option, &artifact->options)
        is_known &= !has_interpolation(option->value);
    struct error err;
    AUTO(artifact_source_clear) struct artifact_source source = {0};
    if (is_known && artifact_source_parse(artifact, &source, &err) < 0)
        validator_refuse(v, &artifact->source, "%s", err.message);
}

static void validate_template(const struct validator *v, const struct task_template *template)
{
    if (text_is_empty(template->source) && text_is_empty(template->data))
        validator_refuse(v, template, "a template needs data or a source");
    if (!text_is_empty(template->data))
        validate_template_text(v, template);
    require_text(v, &template->destination, "a template's destination");
    require_inside_allocation(v, &template->destination, "a template's destination");
    require_duration(v, &template->splay, "splay", 0);
    require_range(v, &template->uid, "uid", -1, UINT32_MAX);
    require_range(v, &template->gid, "gid", -1, UINT32_MAX);
    const char *perms = text_or_empty(template->perms);
    if (perms[strspn(perms, "01234567")] || strtoul(perms, NULL, 8) > 07777)
        validator_refuse(v, &template->perms, "perms must be an octal mode such as \"644\", not \"%s\"",
                         perms);
    if (template->change_mode == CHANGE_SIGNAL) {
        require_text(v, &template->change_signal, "change_signal");
        require_signal(v, &template->change_signal);
    }
    if (template->change_mode == CHANGE_SIGNAL && template->env)
        validator_refuse(v, &template->change_mode,
                         "a signal cannot change a task's environment: with env = true, "
                         "use change_mode = \"restart\"");
    if (template->change_mode == CHANGE_SCRIPT &&
        (!template->change_script || text_is_empty(template->change_script->command)))
        validator_refuse(v, &template->change_mode,
                         "change_mode = \"script\" needs a change_script with a command");
    if (template->wait)
        require_duration(v, &template->wait->min, "wait min", 0);
    if (template->wait && template->wait->max != 0)
        require_duration(v, &template->wait->max, "wait max", MAX(template->wait->min, 0));
    if (template->vault_grace != 0)
        validator_warn(v, &template->vault_grace, "vault_grace has no effect");
}

static void validate_files(const struct validator *v, const struct task *task)
{
    AUTO(dict_clear) struct dict destinations = {0};
    vec_each (template, &task->templates) {
        validate_template(v, template);
        if (!text_is_empty(template->destination) && dict_put(&destinations, template->destination, template))
            validator_refuse(v, &template->destination, "two templates have the destination \"%s\"",
                             template->destination);
    }
    vec_each (artifact, &task->artifacts)
        validate_artifact(v, artifact);
    if (task->dispatch_payload)
        require_inside_allocation(v, &task->dispatch_payload->file, "the payload's file");
}

static void validate_vault(const struct validator *v, const struct vault *vault)
{
    if (strlist_has(&vault->policies, "root"))
        validator_refuse(v, &vault->policies, "a task cannot have Vault's \"root\" policy");
    vec_each (policy, &vault->policies) /* Vault may read a list of blanks as "all of the server's". */
        if (!text_or_empty(*policy)[strspn(text_or_empty(*policy), " \t\r\n")])
            validator_refuse(v, &vault->policies, "a Vault policy's name cannot be blank");
    if (vault->change_mode == CHANGE_SCRIPT)
        validator_refuse(v, &vault->change_mode,
                         "vault's change_mode is \"restart\", \"signal\" or \"noop\"");
    if (vault->change_mode == CHANGE_SIGNAL) {
        require_text(v, &vault->change_signal, "change_signal");
        require_signal(v, &vault->change_signal);
    }
}

static void validate_mount(const struct validator *v, const struct volume_mount *mount)
{
    require_text(v, &mount->destination, "a volume_mount's destination");
    require_choice(v, &mount->propagation_mode, "propagation_mode",
                   CHOICES("private", "host-to-task", "bidirectional"));
    struct suggestion suggestion = {.word = text_or_empty(mount->volume)};
    if (map_find(&v->group->volumes, suggestion.word))
        return;
    vec_each (entry, &v->group->volumes)
        suggestion_offer(&suggestion, entry->key);
    validator_refuse(v, &mount->volume, "the group has no volume \"%s\"%s", suggestion.word,
                     hint_for(suggestion.best).text);
}

static void validate_kind(const struct validator *v, const struct task *task)
{
    const char *name = text_after(task->kind, CONNECT_PROXY_KIND);
    bool has_service = false;
    vec_each (service, &v->group->services)
        has_service |= name && service_sidecar(service) && text_equal(service->name, name);
    if (!has_service && (name || text_equal(task->driver, CONNECT_PROXY_DRIVER)))
        validator_refuse(v, task, "it is the Connect proxy of no service in its group");
    if (name && task->leader)
        validator_refuse(v, &task->leader, "a Connect proxy cannot be the leader");
}

static void refuse_config(void *context, const char *key, const char *message)
{
    const struct validator *v = context;
    const struct value *member = key ? value_get(&v->task->config, key) : NULL;
    validator_refuse(v, member ? member : &v->task->config, "%s", message);
}

void validate_task(const struct validator *v)
{
    const struct task *task = v->task;
    validate_task_name(v, task);
    require_text(v, &task->driver, "driver");
    if (!text_is_empty(task->driver))
        driver_config_check(task->driver, &task->config, refuse_config, (void *)v);
    validate_placement(v, &task->constraints, &task->affinities, &(struct spreads){0});
    validate_resources(v, task->resources);
    validate_logs(v, task->logs);
    if (!type_equal(&type_restart_policy, task->restart, v->group->restart))
        validate_restart(v, task->restart);
    validate_stopping(v, task);
    validate_files(v, task);
    if (task->vault)
        validate_vault(v, task->vault);
    vec_each (mount, &task->volume_mounts)
        validate_mount(v, mount);
    validate_kind(v, task);
}
