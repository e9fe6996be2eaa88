/* A diff's JSON, and the notes that a plan adds to it. */
#include "model/job_diff.h"
#include "model/job_tables.h"

static const struct type type_diff_type = ENUM_TYPE("None", "Added", "Deleted", "Edited");

#define AT(member) offsetof(struct field_diff, member)
static const struct field field_diff_fields[] = {
    {"Type", NULL, &type_diff_type, AT(type)},
    {"Name", NULL, &type_string, AT(name)},
    {"Old", NULL, &type_string, AT(before)},
    {"New", NULL, &type_string, AT(after)},
    {"Annotations", NULL, &type_strlist, AT(annotations), .flags = NULLABLE},
    {0},
};
#undef AT
static const struct type type_field_diff = STRUCT_TYPE(struct field_diff, field_diff_fields);

#define AT(member) offsetof(struct object_diff, member)
static const struct field object_diff_fields[] = {
    {"Type", NULL, &type_diff_type, AT(type)},
    {"Name", NULL, &type_string, AT(name)},
    {"Fields", NULL, LIST_OF(&type_field_diff), AT(fields), .flags = NULLABLE},
    {"Objects", NULL, LIST_OF(&type_object_diff), AT(objects), .flags = NULLABLE},
    {0},
};
#undef AT
const struct type type_object_diff = STRUCT_TYPE(struct object_diff, object_diff_fields);

#define AT(member) offsetof(struct task_diff, member)
static const struct field task_diff_fields[] = {
    {"Type", NULL, &type_diff_type, AT(type)},
    {"Name", NULL, &type_string, AT(name)},
    {"Fields", NULL, LIST_OF(&type_field_diff), AT(fields), .flags = NULLABLE},
    {"Objects", NULL, LIST_OF(&type_object_diff), AT(objects), .flags = NULLABLE},
    {"Annotations", NULL, &type_strlist, AT(annotations), .flags = NULLABLE},
    {0},
};
#undef AT
static const struct type type_task_diff = STRUCT_TYPE(struct task_diff, task_diff_fields);

#define AT(member) offsetof(struct group_diff, member)
static const struct field group_diff_fields[] = {
    {"Type", NULL, &type_diff_type, AT(type)},
    {"Name", NULL, &type_string, AT(name)},
    {"Fields", NULL, LIST_OF(&type_field_diff), AT(fields), .flags = NULLABLE},
    {"Objects", NULL, LIST_OF(&type_object_diff), AT(objects), .flags = NULLABLE},
    {"Tasks", NULL, LIST_OF(&type_task_diff), AT(tasks), .flags = NULLABLE},
    {"Updates", NULL, MAP_TO(&type_uint), AT(updates), .flags = NULLABLE},
    {0},
};
#undef AT
static const struct type type_group_diff = STRUCT_TYPE(struct group_diff, group_diff_fields);

#define AT(member) offsetof(struct job_diff, member)
static const struct field job_diff_fields[] = {
    {"Type", NULL, &type_diff_type, AT(type)},
    {"ID", NULL, &type_string, AT(id)},
    {"Fields", NULL, LIST_OF(&type_field_diff), AT(fields), .flags = NULLABLE},
    {"Objects", NULL, LIST_OF(&type_object_diff), AT(objects), .flags = NULLABLE},
    {"TaskGroups", NULL, LIST_OF(&type_group_diff), AT(groups), .flags = NULLABLE},
    {0},
};
#undef AT
const struct type type_job_diff = STRUCT_TYPE(struct job_diff, job_diff_fields);

static void annotate_count(struct field_diff *count)
{
    int64_t before = 0, after = 0;
    text_to_int(text_or_empty(count->before), &before);
    text_to_int(text_or_empty(count->after), &after);
    if (before != after)
        strlist_add(&count->annotations, before < after ? "forces create" : "forces destroy");
}

/* Nomad's guess from the diff alone. What will really happen is job_change_is_destructive's to say. */
static bool task_looks_in_place(const struct task_diff *task)
{
    vec_each (field, &task->fields)
        if (!text_equal(field->name, "KillTimeout"))
            return false;
    vec_each (object, &task->objects)
        if (!text_equal(object->name, "Service") && !text_equal(object->name, "Constraint"))
            return false;
    return true;
}

static const char *task_annotation(const struct group_diff *group, const struct task_diff *task)
{
    if (group->type == DIFF_ADDED)
        return "forces create";
    if (group->type == DIFF_DELETED)
        return "forces destroy";
    return task_looks_in_place(task) ? "forces in-place update" : "forces create/destroy update";
}

void job_diff_annotate(struct job_diff *diff)
{
    vec_each (group, &diff->groups) {
        vec_each (field, &group->fields)
            if (text_equal(field->name, "Count"))
                annotate_count(field);
        vec_each (task, &group->tasks)
            if (task->type != DIFF_NONE)
                strlist_add(&task->annotations, task_annotation(group, task));
    }
}
