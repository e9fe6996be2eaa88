#include "model/namespace.h"

#include "model/job.h"

#include <string.h>

enum {
    NAME_MAX_BYTES = 128,
    DESCRIPTION_MAX_BYTES = 256
};

#define AT(member) offsetof(struct namespace_capabilities, member)
static const struct field capability_fields[] = {
    {"EnabledTaskDrivers", "enabled_task_drivers", &type_strlist, AT(enabled_drivers),
     .flags = FIELD_NULL_IF_EMPTY},
    {"DisabledTaskDrivers", "disabled_task_drivers", &type_strlist, AT(disabled_drivers),
     .flags = FIELD_NULL_IF_EMPTY},
    {0},
};
#undef AT
static const struct type type_capabilities = STRUCT_TYPE(struct namespace_capabilities, capability_fields);

#define AT(member) offsetof(struct namespace, member)
static const struct field namespace_fields[] = {
    {"Name", "name", &type_string, AT(name), .flags = FIELD_REQUIRED},
    {"Description", "description", &type_string, AT(description)},
    {"Quota", "quota", &type_string, AT(quota)},
    {"Capabilities", "capabilities", POINTER_TO(&type_capabilities), AT(capabilities), .flags = FIELD_BLOCK},
    {"NodePoolConfiguration", "node_pool_config", &type_value, AT(node_pool_configuration),
     .flags = FIELD_BLOCK},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = FIELD_NULL_IF_EMPTY},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_namespace = STRUCT_TYPE(struct namespace, namespace_fields);

int namespace_check(const struct namespace *namespace, struct error *err)
{
    const char *name = text_or_empty(namespace->name);
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-");
    if (len == 0 || name[len] || len > NAME_MAX_BYTES)
        return error_of_kind(err, ERROR_INVALID,
                             "Invalid namespace \"%s\": use 1 to %d letters, digits and dashes", name,
                             NAME_MAX_BYTES);
    if (strlen(text_or_empty(namespace->description)) > DESCRIPTION_MAX_BYTES)
        return error_of_kind(err, ERROR_INVALID, "the description is longer than the limit of %d bytes",
                             DESCRIPTION_MAX_BYTES);
    if (!text_is_empty(namespace->quota))
        return error_of_kind(err, ERROR_INVALID, "muster does not support quotas");
    if (namespace->node_pool_configuration.kind != VALUE_NULL)
        return error_of_kind(err, ERROR_INVALID, "muster does not support a namespace's node_pool_config");
    return 0;
}

int namespace_admit(const struct namespace *namespace, const struct job *job, struct error *err)
{
    const struct namespace_capabilities *rules = namespace->capabilities;
    if (!rules)
        return 0;
    vec_each (group, &job->groups) {
        vec_each (task, &group->tasks) {
            bool enabled = rules->enabled_drivers.len == 0 ||
                           strlist_has(&rules->enabled_drivers, task->driver) ||
                           text_equal(task->driver, CONNECT_PROXY_DRIVER);
            if (!enabled || strlist_has(&rules->disabled_drivers, task->driver))
                return error_of_kind(err, ERROR_INVALID,
                                     "used task driver \"%s\" is not allowed in namespace \"%s\"",
                                     task->driver, namespace->name);
        }
    }
    return 0;
}
