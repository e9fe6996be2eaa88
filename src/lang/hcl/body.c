#include "lang/hcl/body.h"

#include "base/text.h"

#include <string.h>

void hcl_body_clear(struct hcl_body *body)
{
    vec_each (attribute, &body->attributes) {
        free(attribute->name);
        value_clear(&attribute->value);
    }
    vec_each (block, &body->blocks) {
        free(block->type);
        vec_each (label, &block->labels)
            free(label->text);
        vec_clear(&block->labels);
        hcl_body_clear(&block->body);
    }
    vec_clear(&body->attributes);
    vec_clear(&body->blocks);
    *body = (struct hcl_body){0};
}

const struct hcl_attribute *hcl_body_attribute(const struct hcl_body *body, const char *name)
{
    for (size_t i = body ? body->attributes.len : 0; i > 0; i--)
        if (text_equal(body->attributes.items[i - 1].name, name))
            return &body->attributes.items[i - 1];
    return NULL;
}

const struct hcl_block *hcl_body_block(const struct hcl_body *body, const char *type)
{
    for (size_t i = 0; body && i < body->blocks.len; i++)
        if (text_equal(body->blocks.items[i].type, type))
            return &body->blocks.items[i];
    return NULL;
}

static int compare_attributes(const void *a, const void *b)
{
    const struct hcl_attribute *first = *(const struct hcl_attribute *const *)a;
    const struct hcl_attribute *second = *(const struct hcl_attribute *const *)b;
    int order = strcmp(first->name, second->name);
    return order != 0 ? order : COMPARE(first, second);
}

struct hcl_attribute_order hcl_body_sorted_attributes(const struct hcl_body *body)
{
    struct hcl_attribute_order order = {0};
    vec_each (attribute, &body->attributes)
        vec_push(&order, attribute);
    vec_sort(&order, compare_attributes);
    return order;
}

struct unfolding {
    const struct hcl_block *outer;
    size_t wanted;
    struct hcl_instances *out;
    struct diagnostics *diagnostics;
};

static int report_label_count(const struct unfolding *unfolding, struct span where)
{
    const char *type = unfolding->outer->type;
    if (unfolding->wanted == 0)
        return diagnostics_error(unfolding->diagnostics, where, "a \"%s\" block takes no label", type);
    return diagnostics_error(unfolding->diagnostics, where, "a \"%s\" block takes %s, as in %s %s {", type,
                             unfolding->wanted == 1 ? "one label" : "two labels", type,
                             unfolding->wanted == 1 ? "\"name\"" : "\"kind\" \"name\"");
}

static int unfold(const struct unfolding *unfolding, const struct hcl_block *block,
                  struct hcl_instance instance, size_t found)
{
    vec_each (label, &block->labels) {
        if (found == unfolding->wanted)
            return report_label_count(unfolding, label->span);
        instance.labels[found++] = *label;
    }
    const struct hcl_body *body = &block->body;
    if (found == unfolding->wanted) {
        instance.body = body;
        vec_push(unfolding->out, instance);
        return 0;
    }
    if (!hcl_body_is_loose(body) || body->attributes.len > 0 || body->blocks.len == 0)
        return report_label_count(unfolding, body->span);
    int result = 0;
    vec_each (inner, &body->blocks) {
        instance.labels[found] = (struct hcl_label){inner->type, inner->type_span};
        if (unfold(unfolding, inner, instance, found + 1) < 0)
            result = -1;
    }
    return result;
}

int hcl_block_unfold(const struct hcl_block *block, size_t label_count, struct hcl_instances *out,
                     struct diagnostics *diagnostics)
{
    struct unfolding unfolding = {block, MIN(label_count, HCL_LABELS_MAX), out, diagnostics};
    return unfold(&unfolding, block, (struct hcl_instance){.type = block->type}, 0);
}

/* An attribute or a block, on its way into an object. */
struct entry {
    const char *name;
    size_t position;
    const struct hcl_attribute *attribute;
    const struct hcl_block *block;
};

static int compare_entries(const void *a, const void *b)
{
    const struct entry *first = a;
    const struct entry *second = b;
    int order = strcmp(first->name, second->name);
    return order != 0 ? order : COMPARE(first->position, second->position);
}

static struct value list_of_one(struct value item)
{
    struct value list = {0};
    value_append(&list, item);
    return list;
}

static struct value body_value(const struct hcl_body *body, bool outermost);

static struct value block_value(const struct hcl_block *block)
{
    struct value value = body_value(&block->body, false);
    for (size_t i = block->labels.len; i > 0; i--) {
        struct value outer = {0};
        value_set(&outer, block->labels.items[i - 1].text, list_of_one(value));
        value = outer;
    }
    return value;
}

/* HCL1 joins the lists of a repeated name. Of anything else the last wins. */
static void add_attribute(struct value *object, struct value *known, const struct hcl_attribute *attribute)
{
    if (known && known->kind == VALUE_LIST && attribute->value.kind == VALUE_LIST) {
        vec_each (item, &attribute->value.list)
            value_append(known, value_copy(item));
        return;
    }
    struct value copy = value_copy(&attribute->value);
    value_set(object, attribute->name, attribute->is_object_literal ? list_of_one(copy) : copy);
}

static struct value body_value(const struct hcl_body *body, bool outermost)
{
    /* Sorted first, so that each key goes on the end of the object. */
    AUTO(free_vec) VEC(struct entry) entries = {0};
    vec_each (attribute, &body->attributes)
        if (!outermost || attribute->value.kind != VALUE_NULL)
            vec_push(&entries, (struct entry){attribute->name, entries.len, .attribute = attribute});
    vec_each (block, &body->blocks)
        vec_push(&entries, (struct entry){block->type, entries.len, .block = block});
    vec_sort(&entries, compare_entries);

    bool objects_stay = body->from_json && body->version == HCL_2;
    struct value object = {.kind = VALUE_OBJECT, .object = {0}};
    vec_each (entry, &entries) {
        bool repeats_block =
            entry > entries.items && entry[-1].block && text_equal(entry[-1].name, entry->name);
        struct value *known = map_find(&object.object, entry->name);
        if (entry->attribute)
            add_attribute(&object, known, entry->attribute);
        else if (objects_stay && !entry->block->in_list)
            value_set(&object, entry->name, block_value(entry->block));
        else if (repeats_block && known->kind == VALUE_LIST)
            value_append(known, block_value(entry->block));
        else
            value_set(&object, entry->name, list_of_one(block_value(entry->block)));
    }
    return object;
}

struct value hcl_body_to_value(const struct hcl_body *body)
{
    return body_value(body, true);
}
