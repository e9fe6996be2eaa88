/* Whether a change can be made in place. Each version of a group is reduced to a sorted list of what its
 * FIELD_DESTRUCTIVE rows hold, such as `Tasks"web".Driver="docker"`, and the lists are compared. So the
 * order of tasks and ports does not matter, and neither does adding a block that has no such row. */
#include "base/json.h"
#include "model/job.h"

static void gather(const struct type *type, const void *value, struct buf *path, struct strlist *facts);

static void gather_member(const struct field *field, const void *object, struct buf *path,
                          struct strlist *facts)
{
    const void *member = field_in(object, field);
    if (type_is_empty(field->type, member))
        return;
    size_t parent_len = path->len;
    buf_printf(path, ".%s", field->json_name);
    if (field->flags & FIELD_DESTRUCTIVE) {
        buf_add_char(path, '=');
        json_encode(field->type, member, JSON_INTERNAL, path);
        strlist_add(facts, buf_text(path));
    } else {
        gather(field->type, member, path, facts);
    }
    buf_truncate(path, parent_len);
}

static void gather(const struct type *type, const void *value, struct buf *path, struct strlist *facts)
{
    if (type->kind == TYPE_POINTER) {
        gather(type->element, pointer_target(value), path, facts);
    } else if (type->kind == TYPE_LIST) {
        for (size_t i = 0; i < collection_len(value); i++)
            gather(type->element, collection_item(type, value, i), path, facts);
    } else if (type->kind == TYPE_STRUCT) {
        size_t parent_len = path->len;
        if (type->fields->flags & FIELD_LABEL)
            json_encode(&type_string, field_in(value, type->fields), 0, path);
        fields_each (field, type)
            gather_member(field, value, path, facts);
        buf_truncate(path, parent_len);
    }
}

static void gather_group(const struct job *job, const struct task_group *group, struct strlist *facts)
{
    AUTO(buf_clear) struct buf path = {0};
    fields_each (field, &type_job)
        if (field->flags & FIELD_DESTRUCTIVE)
            gather_member(field, job, &path, facts);
    gather(&type_task_group, group, &path, facts);
    strlist_sort(facts);
}

/* A task sees meta in its environment, and only the merged result. */
static bool meta_differs(const struct job *before, const struct task_group *old_group,
                         const struct job *after, const struct task_group *new_group)
{
    vec_each (task, &old_group->tasks) {
        AUTO(strmap_clear) struct strmap old_meta = {0};
        AUTO(strmap_clear) struct strmap new_meta = {0};
        job_merged_meta(before, old_group, task, &old_meta);
        job_merged_meta(after, new_group, group_find_task(new_group, task->name), &new_meta);
        if (!type_equal(&type_strmap, &old_meta, &new_meta))
            return true;
    }
    return false;
}

bool job_change_is_destructive(const struct job *before, const struct job *after, const char *group)
{
    const struct task_group *old_group = job_find_group(before, group);
    const struct task_group *new_group = job_find_group(after, group);
    if (!old_group || !new_group)
        return true;
    if (old_group == new_group)
        return false;

    AUTO(strlist_clear) struct strlist old_facts = {0};
    AUTO(strlist_clear) struct strlist new_facts = {0};
    gather_group(before, old_group, &old_facts);
    gather_group(after, new_group, &new_facts);
    return !strlist_equal(&old_facts, &new_facts) || meta_differs(before, old_group, after, new_group);
}
