#include "model/variable.h"

#include "model/job.h"

#include <string.h>

#define AT(member) offsetof(struct variable, member)
static const struct field variable_fields[] = {
    {"Namespace", "namespace", &type_string, AT(namespace)},
    {"Path", "path", &type_string, AT(path)},
    {"CreateIndex", "create_index", &type_uint, AT(record.create_index), .flags = FIELD_NOT_COMPARED},
    {"ModifyIndex", "modify_index", &type_uint, AT(record.modify_index), .flags = FIELD_NOT_COMPARED},
    {"CreateTime", "create_time", &type_int, AT(create_time)},
    {"ModifyTime", "modify_time", &type_int, AT(modify_time)},
    {"Items", "items", &type_strmap, AT(items), .flags = FIELD_OMIT_EMPTY},
    {"Sealed", NULL, &type_bytes, AT(sealed), .flags = FIELD_INTERNAL},
    {0},
};
#undef AT
const struct type type_variable = STRUCT_TYPE(struct variable, variable_fields);

#define AT(member) offsetof(struct variables_query, member)
static const struct field query_fields[] = {
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"Group", NULL, &type_string, AT(group)},
    {"Task", NULL, &type_string, AT(task)},
    {"Index", NULL, &type_uint, AT(index)},
    {"Wait", NULL, &type_duration, AT(wait)},
    {0},
};
#undef AT
const struct type type_variables_query = STRUCT_TYPE(struct variables_query, query_fields);

static const struct field answer_fields[] = {
    {"Index", NULL, &type_uint, offsetof(struct job_variables, index)},
    {"Variables", NULL, LIST_OF(SHARED(&type_variable)), offsetof(struct job_variables, variables)},
    {"Granted", NULL, LIST_OF(SHARED(&type_variable)), offsetof(struct job_variables, granted)},
    {0},
};
const struct type type_job_variables = STRUCT_TYPE(struct job_variables, answer_fields);

int variable_check_path(const char *path, struct error *err)
{
    size_t len =
        strspn(text_or_empty(path), "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_~/");
    if (len == 0 || path[len] || len > VARIABLE_PATH_MAX)
        return error_of_kind(err, ERROR_INVALID,
                             "invalid path \"%s\": use 1 to %d letters, digits and - _ ~ /",
                             text_or_empty(path), VARIABLE_PATH_MAX);
    if (path_is_within(path, "nomad") && !path_is_within(path, "nomad/jobs") &&
        !text_starts_with(path, "nomad/job-templates/"))
        return error_of_kind(
            err, ERROR_INVALID,
            "invalid path \"%s\": under \"nomad\" there are only \"nomad/jobs\" and \"nomad/job-templates/\"",
            path);
    return 0;
}

int variable_check_items(const struct strmap *items, struct error *err)
{
    size_t bytes = 0;
    vec_each (item, items)
        bytes += strlen(item->key) + strlen(text_or_empty(item->value));
    if (items->len == 0)
        return error_of_kind(err, ERROR_INVALID, "variable missing required Items object");
    if (bytes > VARIABLE_MAX_BYTES)
        return error_of_kind(err, ERROR_TOO_LARGE, "the variable takes %zu bytes, and the limit is 512 KiB",
                             bytes);
    return 0;
}

const char *variable_owner(const struct job *job)
{
    return text_or(job->parent_id, job->id);
}

bool variable_is_for_task(const char *path, const struct job *job, const char *group, const char *task)
{
    return variable_is_named_after(path, variable_owner(job), group, task);
}

bool variable_is_named_after(const char *path, const char *owner, const char *group, const char *task)
{
    const char *const parts[] = {"nomad/jobs", owner, group, task};
    for (size_t i = 0; i < ARRAY_LEN(parts) && path_is_within(path, parts[i]); i++) {
        path += strlen(parts[i]);
        if (!*path++)
            return true;
    }
    return false;
}
