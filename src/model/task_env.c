#include "model/task_env.h"

#include "base/address.h"
#include "lang/hcl/hcl.h"
#include "model/job.h"
#include "model/node.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Shells drop variables with other characters in their names. */
static char *clean_name(char *name)
{
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '.' && (unsigned char)*at < 0x80)
            *at = '_';
    return name;
}

static void set_text(struct strmap *variables, const char *prefix, const char *label, const char *value)
{
    AUTO(free_text) char *name = clean_name(text_format("%s%s", prefix, label));
    strmap_set(variables, name, text_or_empty(value));
}

static void set_number(struct strmap *variables, const char *prefix, const char *label, int64_t value)
{
    AUTO(free_text) char *text = text_format("%" PRId64, value);
    set_text(variables, prefix, label, text);
}

static void set_if_given(struct strmap *variables, const char *name, const char *value)
{
    if (!text_is_empty(value))
        strmap_set(variables, name, value);
}

static void add_names(struct strmap *variables, const struct task_env_input *input)
{
    const struct allocation *allocation = input->allocation;
    set_if_given(variables, "NOMAD_ALLOC_ID", allocation->id);
    strmap_setf(variables, "NOMAD_SHORT_ALLOC_ID", "%.8s", text_or_empty(allocation->id));
    set_if_given(variables, "NOMAD_ALLOC_NAME", allocation->name);
    set_number(variables, "NOMAD_ALLOC_INDEX", "", allocation_index(allocation));
    set_if_given(variables, "NOMAD_GROUP_NAME", allocation->task_group);
    set_if_given(variables, "NOMAD_TASK_NAME", input->task ? input->task->name : NULL);
    set_if_given(variables, "NOMAD_JOB_ID", allocation->job->id);
    set_if_given(variables, "NOMAD_JOB_NAME", allocation->job->name);
    set_if_given(variables, "NOMAD_JOB_PARENT_ID", allocation->job->parent_id);
    set_if_given(variables, "NOMAD_NAMESPACE", allocation->job->namespace);
    set_if_given(variables, "NOMAD_REGION", allocation->job->region);
    set_if_given(variables, "NOMAD_DC", input->node ? input->node->datacenter : NULL);
    set_if_given(variables, "NOMAD_ALLOC_DIR", input->alloc_dir);
    set_if_given(variables, "NOMAD_TASK_DIR", input->task_dir);
    set_if_given(variables, "NOMAD_SECRETS_DIR", input->secrets_dir);
}

static void add_limits(struct strmap *variables, const struct allocated_task *given)
{
    set_number(variables, "NOMAD_CPU_LIMIT", "", given->cpu.shares);
    set_number(variables, "NOMAD_MEMORY_LIMIT", "", given->memory.mb);
    if (given->memory.max_mb > 0)
        set_number(variables, "NOMAD_MEMORY_MAX_LIMIT", "", given->memory.max_mb);

    AUTO(buf_clear) struct buf cores = {0};
    vec_each (core, &given->cpu.cores)
        buf_printf(&cores, "%s%" PRId64, cores.len ? "," : "", *core);
    set_if_given(variables, "NOMAD_CPU_CORES", cores.data);
}

static void add_port(struct strmap *variables, const struct allocated_port *port, const struct task *task)
{
    /* A port of another task's own network goes by that task's name too. */
    bool is_foreign = !text_is_empty(port->task) && !(task && text_equal(port->task, task->name));
    AUTO(free_text)
    char *label = is_foreign ? text_format("%s_%s", port->task, port->label) : text_dup(port->label);
    AUTO(free_text) char *address = host_port_join(text_or_empty(port->host_ip), port->value);
    int64_t inside = port->to > 0 ? port->to : port->value;

    set_text(variables, "NOMAD_IP_", label, port->host_ip);
    set_text(variables, "NOMAD_ADDR_", label, address);
    set_number(variables, "NOMAD_PORT_", label, inside);
    if (is_foreign)
        return;
    set_number(variables, "NOMAD_HOST_PORT_", label, port->value);
    if (!text_is_empty(port->task))
        return;
    set_text(variables, "NOMAD_HOST_IP_", label, port->host_ip);
    set_text(variables, "NOMAD_HOST_ADDR_", label, address);
    set_number(variables, "NOMAD_ALLOC_PORT_", label, inside);
}

static void add_upstreams(struct strmap *variables, const struct service *service)
{
    const struct sidecar_service *sidecar = service_sidecar(service);
    if (!sidecar || !sidecar->proxy)
        return;
    vec_each (upstream, &sidecar->proxy->upstreams) {
        const char *name = text_or_empty(upstream->destination_name);
        const char *ip = text_or(upstream->local_bind_address, "127.0.0.1");
        AUTO(free_text) char *address = host_port_join(ip, upstream->local_bind_port);
        set_text(variables, "NOMAD_UPSTREAM_IP_", name, ip);
        set_number(variables, "NOMAD_UPSTREAM_PORT_", name, upstream->local_bind_port);
        set_text(variables, "NOMAD_UPSTREAM_ADDR_", name, address);
    }
}

/* Each value sees what was there before any of them, so their order cannot matter. */
static void add_expanded(struct task_env *env, const char *prefix, const struct strmap *pairs)
{
    AUTO(strmap_clear) struct strmap expanded = {0};
    vec_each (pair, pairs) {
        AUTO(free_text) char *key = task_env_expand(env, pair->key);
        AUTO(free_text) char *value = task_env_expand(env, pair->value);
        set_text(&expanded, prefix, key, value);
        if (*prefix)
            set_text(&expanded, prefix, text_upper(key), value);
    }
    strmap_set_all(&env->variables, &expanded);
}

static void add_meta(struct task_env *env, const struct job *job, const struct task_group *group,
                     const struct task *task)
{
    AUTO(strmap_clear) struct strmap meta = {0};
    job_merged_meta(job, group, task, &meta);
    if (job->parameterized && job->dispatched)
        vec_each (key, &job->parameterized->meta_optional)
            if (!strmap_get(&meta, *key))
                strmap_set(&meta, *key, "");
    add_expanded(env, "NOMAD_META_", &meta);
}

struct task_env task_env_build(const struct task_env_input *input)
{
    const struct allocation *allocation = input->allocation;
    const struct task_group *group = job_find_group(allocation->job, allocation->task_group);
    const struct task *task = input->task;
    struct task_env env = {.node = input->node};

    if (input->host_variables)
        strmap_set_all(&env.variables, input->host_variables);
    add_names(&env.variables, input);
    const struct allocated_task *given = task ? map_find(&allocation->resources.tasks, task->name) : NULL;
    if (given)
        add_limits(&env.variables, given);
    vec_each (port, &allocation->resources.shared.ports)
        add_port(&env.variables, port, task);
    vec_each (service, &group->services)
        add_upstreams(&env.variables, service);
    if (task && input->alloc_dir && text_starts_with(task->kind, CONNECT_NATIVE_KIND) &&
        group_network_mode(group) != NETWORK_HOST)
        strmap_setf(&env.variables, "CONSUL_HTTP_ADDR", "unix://%s/tmp/" CONNECT_NATIVE_SOCKET,
                    input->alloc_dir);

    if (!text_is_empty(input->token))
        strmap_set(&env.variables, "NOMAD_TOKEN", input->token);

    add_meta(&env, allocation->job, group, task);
    if (task)
        add_expanded(&env, "", &task->env);
    if (input->extra_variables)
        strmap_set_all(&env.variables, input->extra_variables);
    return env;
}

void task_env_clear(struct task_env *env)
{
    strmap_clear(&env->variables);
}

const char *task_env_get(const struct task_env *env, const char *name)
{
    const char *value = strmap_get(&env->variables, name);
    if (!value && env->node)
        value = node_property(env->node, name);
    if (!value && text_equal(name, "node.region"))
        value = strmap_get(&env->variables, "NOMAD_REGION");
    if (value)
        return value;
    AUTO(free_text) char *cleaned = clean_name(text_dup(name));
    return strmap_get(&env->variables, cleaned);
}

/* `text` is what stands between the braces. */
static const char *look_up(const struct task_env *env, const char *text, size_t len)
{
    AUTO(free_text) char *copy = mem_dup(text, len);
    char *name = text_trim(copy);
    if (text_starts_with(name, "env[\"") && text_ends_with(name + strlen("env[\""), "\"]")) {
        name[strlen(name) - strlen("\"]")] = '\0';
        name += strlen("env[\"");
    }
    return task_env_get(env, name);
}

char *task_env_expand(const struct task_env *env, const char *text)
{
    struct buf out = {0};
    const char *rest = text_or_empty(text);
    for (const char *start; (start = strstr(rest, "${"));) {
        const char *name = start + 2;
        size_t len = strcspn(name, "${}");
        const char *value = name[len] == '}' ? look_up(env, name, len) : NULL;
        buf_add(&out, rest, (size_t)(start - rest));
        buf_add_text(&out, value ? value : "${");
        rest = value ? name + len + 1 : name;
    }
    buf_add_text(&out, rest);
    return buf_take(&out);
}

static void expand_in_place(char **text, void *env)
{
    if (*text && strstr(*text, "${"))
        text_replace(text, task_env_expand(env, *text));
}

void task_env_expand_fields(const struct task_env *env, const struct type *type, void *value)
{
    type_visit_strings(type, value, FIELD_INTERPOLATED, expand_in_place, (void *)env);
}

static void find_reference(char **text, void *found)
{
    *(bool *)found |= *text && strstr(*text, "${");
}

bool task_env_is_needed(const struct type *type, const void *value)
{
    bool found = false;
    type_visit_strings(type, (void *)value, FIELD_INTERPOLATED, find_reference, &found);
    return found;
}

static const char *look_up_for_hcl(const char *name, void *env)
{
    return task_env_get(env, name);
}

static int expand_template(const struct task_env *env, char **text, struct error *err)
{
    if (!*text || !strchr(*text, '{'))
        return 0;
    AUTO(buf_clear) struct buf out = {0};
    if (hcl_expand(*text, look_up_for_hcl, (void *)env, &out, err) < 0)
        return -1;
    text_replace(text, buf_take(&out));
    return 0;
}

/* A new object is built, since new keys sort differently. */
static int expand_object(const struct task_env *env, struct value *object, struct error *err)
{
    AUTO(value_clear) struct value old = *object;
    *object = (struct value){.kind = VALUE_OBJECT};
    vec_each (member, &old.object) {
        if (expand_template(env, &member->key, err) < 0 ||
            task_env_expand_value(env, &member->value, err) < 0)
            return error_wrap(err, "%s", member->key);
        value_set(object, member->key, member->value);
        member->value = (struct value){0};
    }
    return 0;
}

int task_env_expand_value(const struct task_env *env, struct value *value, struct error *err)
{
    if (value->kind == VALUE_STRING)
        return expand_template(env, &value->string, err);
    if (value->kind == VALUE_OBJECT)
        return expand_object(env, value, err);
    if (value->kind == VALUE_LIST)
        vec_each (item, &value->list)
            if (task_env_expand_value(env, item, err) < 0)
                return -1;
    return 0;
}
