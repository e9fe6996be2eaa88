/* What a job may say and muster cannot do. Nothing is ignored silently: each is refused, or warned of, by
 * name. Building a feature ends with deleting its row. */
#include "model/job_tables.h"
#include "model/job_validator.h"

#include <fnmatch.h>

enum verdict {
    NOT_PLANNED,
    NO_EFFECT, /* Harmless, so only a warning. */
};

/* A job uses the feature when the member is not empty and, if there is a `value`, has it. A "*" ends a
 * prefix, and a "!" starts the one value that does not count. */
static const struct feature {
    const char *name;
    enum verdict verdict;
    const struct type *owner;
    const char *member; /* Its JSON name. */
    const char *value;
} missing[] = {
    {"CSI volumes", NOT_PLANNED, &type_volume_request, "Type", "csi"},
    {"CSI plugins", NOT_PLANNED, &type_task, "CSIPluginConfig"},
    {"devices", NOT_PLANNED, &type_resources, "Devices"},
    {"Connect gateways", NOT_PLANNED, &type_connect, "Gateway"},
    {"Consul Enterprise namespaces", NOT_PLANNED, &type_group_consul, "Namespace", "!default"},
    {"upstreams in a Consul Enterprise namespace", NOT_PLANNED, &type_upstream, "DestinationNamespace",
     "!default"},
    {"upstreams in a peered cluster", NOT_PLANNED, &type_upstream, "DestinationPeer"},
    {"upstreams that are prepared queries", NOT_PLANNED, &type_upstream, "DestinationType", "!service"},
    {"upstreams on a unix socket", NOT_PLANNED, &type_upstream, "LocalBindSocketPath"},
    {"multiregion jobs", NOT_PLANNED, &type_job, "Multiregion"},
    {"several Vault clusters", NOT_PLANNED, &type_vault, "Cluster", "!default"},

    {"a task's scaling block", NO_EFFECT, &type_task, "ScalingPolicies"},
};

static const char *const drivers[] = {"docker", "raw_exec", "exec", CONNECT_PROXY_DRIVER};

static bool is_used(const struct feature *feature, const struct type *type, const void *member)
{
    if (type_is_empty(type, member))
        return false;
    if (!feature->value)
        return true;
    AUTO(buf_clear) struct buf text = {0};
    type_format_text(type, member, &text);
    if (feature->value[0] == '!')
        return !text_equal(text.data, feature->value + 1);
    return fnmatch(feature->value, text.data, 0) == 0;
}

static void judge_member(const struct validator *v, const struct type *owner, const struct field *field,
                         const void *member)
{
    for (const struct feature *feature = missing; feature < missing + ARRAY_LEN(missing); feature++) {
        if (feature->owner != owner || !text_equal(feature->member, field->json_name) ||
            !is_used(feature, field->type, member))
            continue;
        const void *part = field->type->kind == TYPE_LIST ? collection_item(field->type, member, 0) : member;
        if (feature->verdict == NO_EFFECT)
            validator_warn(v, part, "%s is stored, but muster does not act on it", feature->name);
        else
            validator_refuse(v, part, "muster does not support %s", feature->name);
    }
}

static void judge_driver(const struct validator *v)
{
    struct suggestion suggestion = {.word = v->task->driver};
    if (text_is_empty(suggestion.word))
        return;
    for (size_t i = 0; i < ARRAY_LEN(drivers); i++) {
        if (text_equal(drivers[i], suggestion.word))
            return;
        suggestion_offer(&suggestion, drivers[i]);
    }
    validator_refuse(v, &v->task->driver, "muster does not support the %s driver%s", suggestion.word,
                     hint_for(suggestion.best).text);
}

static void judge(struct validator v, const struct type *type, const void *value)
{
    if (type == &type_task_group) {
        v.group = value;
    } else if (type == &type_service) {
        v.service = value;
    } else if (type == &type_task) {
        v.task = value;
        judge_driver(&v);
    }

    if (type->kind == TYPE_POINTER && pointer_target(value)) {
        judge(v, type->element, pointer_target(value));
    } else if (type->kind == TYPE_LIST || type->kind == TYPE_MAP) {
        for (size_t i = 0; i < collection_len(value); i++)
            judge(v, type->element, collection_item(type, value, i));
    } else if (type->kind == TYPE_STRUCT) {
        fields_each (field, type) {
            judge_member(&v, type, field, field_in(value, field));
            judge(v, field->type, field_in(value, field));
        }
    }
}

void validate_support(const struct validator *v)
{
    judge(*v, &type_job, v->job);
}
