#include "model/job_diff.h"

#include "model/job_diff_layout.h"
#include "model/job_tables.h"

#include <string.h>

/* One thing in both versions. Either side may be NULL. */
struct pair {
    const void *before, *after;
};
struct pairs {
    VEC_OF(struct pair);
};

static const struct field *field_named(const struct type *type, const char *name)
{
    fields_each (field, type)
        if (text_equal(field->json_name, name))
            return field;
    abort(); /* The layout names a member that the table lacks. */
}

static struct pair members_of(struct pair objects, const struct field *field)
{
    return (struct pair){objects.before ? field_in(objects.before, field) : NULL,
                         objects.after ? field_in(objects.after, field) : NULL};
}

static enum diff_type change_between(bool was, bool is)
{
    return was == is ? DIFF_EDITED : is ? DIFF_ADDED : DIFF_DELETED;
}

/* ---- Fields ---- */

static void flatten(const struct type *type, const void *value, const char *name, struct strmap *out);

static void flatten_items(const struct type *type, const void *collection, const char *name,
                          struct strmap *out)
{
    for (size_t i = 0; i < collection_len(collection); i++) {
        const char *key = collection_key(type, collection, i);
        AUTO(free_text)
        char *item = !key    ? text_format("%s[%zu]", name, i)
                     : *name ? text_format("%s[%s]", name, key)
                             : text_dup(key);
        flatten(type->element, collection_item(type, collection, i), item, out);
    }
}

static void flatten_value(const struct value *value, const char *name, struct strmap *out)
{
    switch (value->kind) {
    case VALUE_NULL:
        if (*name)
            strmap_set(out, name, "nil");
        break;
    case VALUE_BOOL:
        flatten(&type_bool, &value->boolean, name, out);
        break;
    case VALUE_INT:
        flatten(&type_int, &value->integer, name, out);
        break;
    case VALUE_FLOAT:
        flatten(&type_float, &value->number, name, out);
        break;
    case VALUE_STRING:
        flatten(&type_string, &value->string, name, out);
        break;
    case VALUE_LIST:
        flatten_items(LIST_OF(&type_value), &value->list, name, out);
        break;
    case VALUE_OBJECT:
        flatten_items(MAP_TO(&type_value), &value->object, name, out);
        break;
    }
}

static void flatten(const struct type *type, const void *value, const char *name, struct strmap *out)
{
    if (type->kind == TYPE_LIST || type->kind == TYPE_MAP) {
        flatten_items(type, value, name, out);
    } else if (type->kind == TYPE_VALUE) {
        flatten_value(value, name, out);
    } else {
        AUTO(buf_clear) struct buf text = {0};
        type_format_text(type->kind == TYPE_DURATION ? &type_int : type, value, &text);
        strmap_set(out, name, buf_text(&text));
    }
}

/* What Nomad keeps as a null pointer and muster as a number. It leaves out a group's durations, too, when
 * the whole group comes or goes. */
static bool is_absent(const struct type *owner, const struct field *field, const void *member, bool is_alone)
{
    if (field->type == &type_strlist)
        return collection_len(member) == 0;
    if (field->type->kind != TYPE_INT && field->type->kind != TYPE_DURATION)
        return false;
    int64_t number = *(const int64_t *)member;
    if (owner == &type_task_template)
        return number == -1;
    if (owner == &type_port)
        return number == 0 && text_equal(field->json_name, "Value");
    return owner == &type_task_group && field->type->kind == TYPE_DURATION && (number == 0 || is_alone);
}

static void flatten_struct(const struct type *type, const void *object, bool is_alone, struct strmap *out)
{
    const struct diff_layout *layout = diff_layout_of(type);
    if (!object)
        return;
    fields_each (field, type) {
        const void *member = field_in(object, field);
        AUTO(free_text) char *word = text_format(" %s ", field->json_name);
        if (strstr(text_or_empty(layout->hidden), word) || is_absent(type, field, member, is_alone))
            continue;
        if (field->type == &type_strlist && layout->flags & LAYOUT_JOINS_LISTS)
            text_replace(map_put(out, field->json_name), strlist_join(member, ","));
        else if (field->type == &type_strmap ||
                 (!field->type->element && field->type != &type_value && field->type != &type_bytes))
            flatten(field->type, member, field->json_name, out);
    }
}

static void add_field(struct field_diffs *fields, enum diff_type type, const char *name, const char *before,
                      const char *after)
{
    vec_push(fields, (struct field_diff){type, text_dup(name), text_dup(before), text_dup(after)});
}

/* Returns whether any differs. Frees the maps. */
static bool diff_fields(struct strmap *before, struct strmap *after, bool contextual, struct field_diffs *out)
{
    bool changed = false;
    for (size_t i = 0, j = 0; i < before->len || j < after->len;) {
        int order = i == before->len  ? 1
                    : j == after->len ? -1
                                      : strcmp(before->items[i].key, after->items[j].key);
        const char *name = order <= 0 ? before->items[i].key : after->items[j].key;
        const char *was = order <= 0 ? before->items[i++].value : NULL;
        const char *is = order >= 0 ? after->items[j++].value : NULL;
        bool same = text_equal(was, is);
        changed |= !same;
        if (!same || contextual)
            add_field(out, same ? DIFF_NONE : change_between(!text_is_empty(was), !text_is_empty(is)), name,
                      was, is);
    }
    strmap_clear(before);
    strmap_clear(after);
    return changed;
}

/* ---- Pairing the items of two lists ---- */

static void list_items(const struct type *type, const void *collection, bool is_before, struct pairs *out)
{
    for (size_t i = 0; collection && i < collection_len(collection); i++) {
        const void *item = collection_item(type, collection, i);
        vec_push(out, is_before ? (struct pair){.before = item} : (struct pair){.after = item});
    }
}

/* Without a key, the items must be equal throughout. */
static bool items_match(const struct type *type, struct pair items, const char *key, const char *other_key)
{
    if (!key)
        return type_equal(type, items.before, items.after);
    const struct field *field = field_named(type, key);
    struct pair keys = members_of(items, field);
    return type_equal(field->type, keys.before, keys.after) &&
           (!other_key || items_match(type, items, other_key, NULL));
}

static void take_partner(struct pair *pair, struct pairs *added, size_t at)
{
    pair->after = added->items[at].after;
    vec_remove(added, at);
}

static void find_partner(const struct type *type, struct pair *pair, struct pairs *added, const char *key,
                         const char *other_key)
{
    for (size_t i = 0; !pair->after && i < added->len; i++)
        if (items_match(type, (struct pair){pair->before, added->items[i].after}, key, other_key))
            take_partner(pair, added, i);
}

static void pair_items(const struct diff_part *part, const struct type *type, struct pair lists,
                       struct pairs *out)
{
    AUTO(free_vec) struct pairs added = {0};
    list_items(type, lists.before, true, out);
    list_items(type, lists.after, false, &added);
    const char *const *keys = part->keys;
    if (part->kind == PART_SIMILAR && out->len == 1 && added.len == 1)
        take_partner(out->items, &added, 0);
    vec_each (pair, out) {
        find_partner(type->element, pair, &added, NULL, NULL);
        if (keys[1])
            find_partner(type->element, pair, &added, keys[0], keys[1]);
        for (size_t i = 0; i < 2 && keys[i]; i++)
            find_partner(type->element, pair, &added, keys[i], NULL);
    }
    vec_each (pair, &added)
        vec_push(out, *pair);
}

/* ---- Objects ---- */

static int rank(enum diff_type type)
{
    static const int ranks[] = {[DIFF_EDITED] = 0, [DIFF_ADDED] = 1, [DIFF_DELETED] = 2, [DIFF_NONE] = 3};
    return ranks[type];
}

static int compare_fields(const void *left, const void *right)
{
    const struct field_diff *a = left;
    const struct field_diff *b = right;
    int order = text_compare(a->name, b->name);
    if (order == 0)
        order = text_compare(a->before, b->before);
    return order ? order : text_compare(a->after, b->after);
}

static int compare_objects(const void *left, const void *right)
{
    const struct object_diff *a = left;
    const struct object_diff *b = right;
    int order =
        a->type != b->type ? COMPARE(rank(a->type), rank(b->type)) : COMPARE(a->fields.len, b->fields.len);
    for (size_t i = 0; order == 0 && i < a->fields.len; i++)
        order = compare_fields(&a->fields.items[i], &b->fields.items[i]);
    return order;
}

/* Added or deleted when that is all that happened to the fields. */
static enum diff_type type_of_fields(const struct field_diffs *fields)
{
    enum diff_type type = DIFF_NONE;
    vec_each (field, fields)
        if (field->type != DIFF_NONE)
            type = type == DIFF_NONE || type == field->type ? field->type : DIFF_EDITED;
    return type;
}

static void keep_object(struct object_diffs *out, struct object_diff object, const char *name, bool wanted)
{
    object.name = text_dup(name);
    if (wanted)
        vec_push(out, object);
    else
        type_clear(&type_object_diff, &object);
}

static void diff_strings(const struct diff_part *part, struct pair lists, bool contextual,
                         struct object_diffs *out)
{
    AUTO(strmap_clear) struct strmap sides = {0}; /* "-", "+" or "=" for each string. */
    const struct strlist *before = lists.before;
    const struct strlist *after = lists.after;
    for (size_t i = 0; before && i < before->len; i++)
        strmap_set(&sides, text_or_empty(before->items[i]), "-");
    for (size_t i = 0; after && i < after->len; i++) {
        const char *text = text_or_empty(after->items[i]);
        strmap_set(&sides, text, *text_or(strmap_get(&sides, text), "+") == '+' ? "+" : "=");
    }

    struct object_diff object = {0};
    vec_each (entry, &sides) {
        bool was = *entry->value != '+', is = *entry->value != '-';
        enum diff_type type = was == is ? DIFF_NONE : change_between(was, is);

        if (type != DIFF_NONE || contextual)
            add_field(&object.fields, type, part->name, was ? entry->key : NULL, is ? entry->key : NULL);
    }
    vec_sort(&object.fields, compare_fields);
    object.type = type_of_fields(&object.fields);
    keep_object(out, object, part->name,
                object.type != DIFF_NONE || (object.fields.len && part->kind == PART_STRINGS));
}

static void diff_flattened(const struct type *type, const char *name, struct pair values, bool contextual,
                           struct object_diffs *out)
{
    struct strmap before = {0}, after = {0};
    if (values.before)
        flatten(type, values.before, "", &before);
    if (values.after)
        flatten(type, values.after, "", &after);
    struct object_diff object = {change_between(before.len, after.len)};
    bool changed = diff_fields(&before, &after, contextual, &object.fields);
    keep_object(out, object, name, changed);
}

static struct object_diff diff_struct(const struct type *type, struct pair objects, bool contextual);

static void diff_block(const struct type *type, const char *name, struct pair objects, bool contextual,
                       struct object_diffs *out)
{
    struct object_diff object = diff_struct(type, objects, contextual);
    keep_object(out, object, name, object.type != DIFF_NONE);
}

static void diff_part(const struct diff_part *part, const struct type *type, struct pair members,
                      bool contextual, struct object_diffs *out)
{
    AUTO(free_vec) struct pairs pairs = {0};
    size_t first = out->len;
    switch (part->kind) {
    case PART_BLOCK:
        diff_block(type->element, part->name,
                   (struct pair){members.before ? pointer_target(members.before) : NULL,
                                 members.after ? pointer_target(members.after) : NULL},
                   contextual, out);
        break;
    case PART_SET:
    case PART_KEYED:
    case PART_SIMILAR:
        pair_items(part, type, members, &pairs);
        vec_each (pair, &pairs)
            diff_block(type->element, part->name, *pair, contextual, out);
        if (out->len > first)
            qsort(out->items + first, out->len - first, sizeof *out->items, compare_objects);
        break;
    case PART_STRINGS:
    case PART_CHANGED_STRINGS:
        diff_strings(part, members, contextual, out);
        break;
    case PART_FLATTENED:
        diff_flattened(type, part->name, members, contextual, out);
        break;
    }
}

static struct object_diff diff_struct(const struct type *type, struct pair objects, bool contextual)
{
    struct object_diff diff = {0};
    /* A job's `stop` is no part of its specification, but it is shown. */
    if (type != &type_job && type_equal(type, objects.before, objects.after))
        return diff;

    const struct diff_layout *layout = diff_layout_of(type);
    struct strmap before = {0}, after = {0};
    flatten_struct(type, objects.before, !objects.after, &before);
    flatten_struct(type, objects.after, !objects.before, &after);
    bool changed =
        diff_fields(&before, &after, contextual && !(layout->flags & LAYOUT_NO_CONTEXT), &diff.fields);
    for (const struct diff_part *part = layout->parts; part && part->member; part++) {
        const struct field *field = field_named(type, part->member);
        diff_part(part, field->type, members_of(objects, field), contextual, &diff.objects);
    }
    vec_each (object, &diff.objects)
        changed |= object->type != DIFF_NONE;
    if (layout->flags & LAYOUT_TYPED_BY_FIELDS)
        diff.type = type_of_fields(&diff.fields);
    else if (changed || layout->flags & LAYOUT_SHOWS_HIDDEN)
        diff.type = change_between(objects.before, objects.after);
    return diff;
}

/* ---- Tasks, groups and the job ---- */

static void pair_by_name(const struct type *type, const char *member, struct pair objects, struct pairs *out)
{
    const struct field *field = field_named(type, member);
    pair_items(&(struct diff_part){.kind = PART_KEYED, .keys = {"Name"}}, field->type,
               members_of(objects, field), out);
}

static int compare_tasks(const void *a, const void *b)
{
    return text_compare(((const struct task_diff *)a)->name, ((const struct task_diff *)b)->name);
}

static int compare_groups(const void *a, const void *b)
{
    return text_compare(((const struct group_diff *)a)->name, ((const struct group_diff *)b)->name);
}

static struct group_diff diff_group(struct pair groups, bool contextual)
{
    const struct task_group *group = groups.after ? groups.after : groups.before;
    struct object_diff own = diff_struct(&type_task_group, groups, contextual);
    struct group_diff diff = {own.type, text_dup(group->name), own.fields, own.objects};
    AUTO(free_vec) struct pairs tasks = {0};
    pair_by_name(&type_task_group, "Tasks", groups, &tasks);
    vec_each (pair, &tasks) {
        const struct task *task = pair->after ? pair->after : pair->before;
        own = diff_struct(&type_task, *pair, contextual);
        vec_push(&diff.tasks, (struct task_diff){own.type, text_dup(task->name), own.fields, own.objects});
    }
    vec_sort(&diff.tasks, compare_tasks);
    return diff;
}

void job_diff(const struct job *before, const struct job *after, bool contextual, struct job_diff *out)
{
    if (!before && !after)
        return;
    struct pair jobs = {before, after};
    struct object_diff own = diff_struct(&type_job, jobs, contextual);
    *out = (struct job_diff){own.type, text_dup(after ? after->id : before->id), own.fields, own.objects};

    AUTO(free_vec) struct pairs groups = {0};
    pair_by_name(&type_job, "TaskGroups", jobs, &groups);
    vec_each (pair, &groups)
        vec_push(&out->groups, diff_group(*pair, contextual));
    vec_sort(&out->groups, compare_groups);
    vec_each (group, &out->groups)
        if (group->type != DIFF_NONE && out->type == DIFF_NONE)
            out->type = DIFF_EDITED;
}
