#include "model/hcl_decode.h"

#include <string.h>

/* A body on its way into a struct. */
struct target {
    struct hcl_decoder *decoder;
    const struct hcl_body *body;
    const struct type *type;
    void *object;
    const struct hcl_rules *rules;
    VEC(const void *) given; /* The members that this body has set. */
};

/* A row, and the struct that has it: the target, or one that is inline in it. */
struct slot {
    const struct field *field;
    const struct type *owner_type;
    void *owner;
    void *member;
};

struct slots {
    VEC_OF(struct slot);
};

static const struct hcl_rules *rules_for(const struct hcl_rules *rules, const struct type *type)
{
    static const struct hcl_rules none;
    for (; rules && rules->type; rules++)
        if (rules->type == type)
            return rules;
    return &none;
}

static const struct type *behind_pointer(const struct type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_SHARED ? type->element : type;
}

static void list_slots(const struct type *type, void *object, struct slots *out)
{
    fields_each (field, type) {
        if (field->flags & FIELD_INLINE && !(field->flags & FIELD_BLOCK))
            list_slots(field->type, field_in(object, field), out);
        else if (field->hcl_name)
            vec_push(out, (struct slot){field, type, object, field_in(object, field)});
    }
}

static const struct slot *find_slot(const struct slots *slots, const char *name)
{
    vec_each (slot, slots)
        if (strcmp(slot->field->hcl_name, name) == 0)
            return slot;
    return NULL;
}

static const struct hcl_special *find_special(const struct target *target, const char *name)
{
    for (const struct hcl_special *special = target->rules->specials; special && special->name; special++)
        if (strcmp(special->name, name) == 0)
            return special;
    return NULL;
}

static bool was_given(const struct target *target, const void *member)
{
    vec_each (given, &target->given)
        if (*given == member)
            return true;
    return false;
}

/* Returns whether the member had been given before. */
static bool mark_given(struct target *target, const struct slot *slot)
{
    field_mark_given(slot->owner_type, slot->owner, slot->member);
    if (was_given(target, slot->member))
        return true;
    vec_push(&target->given, slot->member);
    return false;
}

static void report_unknown(struct target *target, const struct slots *slots, const char *what,
                           const char *name, struct span where)
{
    struct hcl_decoder *decoder = target->decoder;
    if (target->rules->unknown && target->rules->unknown(decoder, name, where, target->object))
        return;
    struct suggestion suggestion = {name};
    if (decoder->diagnostics->errors < DIAGNOSTICS_MAX) {
        vec_each (slot, slots)
            suggestion_offer(&suggestion, slot->field->hcl_name);
        for (const struct hcl_special *special = target->rules->specials; special && special->name; special++)
            suggestion_offer(&suggestion, special->name);
    }
    if (suggestion.best)
        diagnostics_error(decoder->diagnostics, where, "unknown %s \"%s\"; did you mean \"%s\"?", what, name,
                          suggestion.best);
    else
        diagnostics_error(decoder->diagnostics, where, "unknown %s \"%s\"", what, name);
}

/* The struct of a row that is a struct, or a list or map of them; otherwise NULL. */
static const struct type *struct_type_of(const struct type *type)
{
    type = behind_pointer(type);
    if (type->kind == TYPE_LIST || type->kind == TYPE_MAP)
        type = behind_pointer(type->element);
    return type->kind == TYPE_STRUCT ? type : NULL;
}

static void report_needs_block(struct target *target, const struct hcl_attribute *attribute)
{
    bool is_empty_list = attribute->value.kind == VALUE_LIST && attribute->value.list.len == 0;
    if (!is_empty_list || !hcl_body_is_loose(target->body))
        diagnostics_error(target->decoder->diagnostics, attribute->name_span,
                          "\"%s\" is a block: write %s { ... }, without \"=\"", attribute->name,
                          attribute->name);
}

static void report_needs_attribute(struct target *target, const struct hcl_block *block)
{
    diagnostics_error(target->decoder->diagnostics, block->type_span,
                      block->assigned ? "\"%s\" does not take an object"
                                      : "\"%s\" is not a block: give it a value with \"=\"",
                      block->type);
}

/* HCL1 joins the lists of a repeated name. */
static void append_items(struct target *target, const struct slot *slot,
                         const struct hcl_attribute *attribute)
{
    const struct type *type = slot->field->type;
    struct any_vec more = {0};
    hcl_decode_attribute(target->decoder, attribute, type, &more);
    for (size_t i = 0; i < more.len; i++)
        type_copy(type->element, collection_add(type, slot->member, NULL), collection_item(type, &more, i));
    type_clear(type, &more);
}

static void decode_attribute(struct target *target, const struct slots *slots,
                             const struct hcl_attribute *attribute)
{
    const struct hcl_special *special = find_special(target, attribute->name);
    const struct slot *slot = find_slot(slots, attribute->name);
    if (!special && !slot) {
        report_unknown(target, slots, "attribute", attribute->name, attribute->name_span);
        return;
    }
    if (attribute->value.kind == VALUE_NULL && !attribute->failed)
        return;
    bool repeated = slot && mark_given(target, slot);
    if (attribute->failed)
        return;
    if (special && special->attribute)
        special->attribute(target->decoder, attribute, target->object);
    else if (special || (slot->field->flags & FIELD_BLOCK && struct_type_of(slot->field->type)))
        report_needs_block(target, attribute);
    else if (repeated && target->body->version == HCL_2)
        diagnostics_error(target->decoder->diagnostics, attribute->name_span, "\"%s\" is set twice%s",
                          attribute->name, target->body->from_json ? "" : ", under two names");
    else if (repeated && slot->field->type->kind == TYPE_LIST)
        append_items(target, slot, attribute);
    else
        hcl_decode_attribute(target->decoder, attribute, slot->field->type, slot->member);
}

static size_t count_labels(const struct type *type)
{
    size_t count = 0;
    fields_each (field, type)
        count += (field->flags & (FIELD_LABEL | FIELD_ALIAS)) == FIELD_LABEL;
    return count;
}

static bool labels_match(const struct type *type, const void *object, const struct hcl_instance *block)
{
    size_t matched = 0;
    fields_each (field, type)
        if ((field->flags & (FIELD_LABEL | FIELD_ALIAS)) == FIELD_LABEL &&
            !text_equal(*(char **)field_in(object, field), block->labels[matched++].text))
            return false;
    return matched > 0;
}

/* Follows a pointer, and makes its target if there is none. */
static void *reach(const struct type *type, void *value, bool *is_new)
{
    if (type == behind_pointer(type))
        return value;
    *is_new = !pointer_target(value);
    return *is_new ? pointer_create(type, value) : pointer_target(value);
}

static void *item_for(const struct hcl_decoder *decoder, const struct type *type, void *collection,
                      const struct hcl_instance *block, bool *is_new)
{
    size_t len = collection_len(collection);
    bool by_labels =
        decoder->merge && type->kind == TYPE_LIST && count_labels(behind_pointer(type->element)) > 0;
    for (size_t i = 0; by_labels && i < len; i++) {
        void *item = reach(type->element, collection_item(type, collection, i), is_new);
        if (labels_match(behind_pointer(type->element), item, block))
            return item;
    }
    void *item = collection_add(type, collection, block->labels[0].text);
    *is_new = collection_len(collection) > len;
    return reach(type->element, item, is_new);
}

static void report_repeat(struct target *target, const struct hcl_instance *block, const char *label)
{
    diagnostics_error(target->decoder->diagnostics, block->body->span,
                      "only one \"%s\" block%s%s%s is allowed here", block->type, label ? " named \"" : "",
                      text_or_empty(label), label ? "\"" : "");
}

static void decode_struct_block(struct target *target, const struct slot *slot,
                                const struct hcl_instance *block)
{
    struct hcl_decoder *decoder = target->decoder;
    const struct type *type = behind_pointer(slot->field->type);
    bool repeated = mark_given(target, slot);
    bool is_new = false;
    void *object = reach(slot->field->type, slot->member, &is_new);
    if (type->kind != TYPE_STRUCT) {
        is_new = false;
        object = item_for(decoder, type, object, block, &is_new);
        repeated = !is_new;
    }
    if (repeated && !decoder->merge) {
        report_repeat(target, block, type->kind == TYPE_MAP ? block->labels[0].text : NULL);
        return;
    }
    if (is_new && decoder->merge)
        fields_mark_unset(struct_type_of(type), object);
    hcl_decode_block(decoder, block, struct_type_of(type), object);
}

static void decode_map_body(struct hcl_decoder *decoder, const struct hcl_body *body, const struct type *type,
                            void *map)
{
    AUTO(free_vec) struct hcl_attribute_order order = hcl_body_sorted_attributes(body);
    vec_each (each, &order)
        if ((*each)->value.kind != VALUE_NULL)
            hcl_decode_attribute(decoder, *each, type->element, collection_add(type, map, (*each)->name));
    vec_each (block, &body->blocks) {
        if (type->element->kind == TYPE_VALUE && block->labels.len == 0) {
            value_append(collection_add(type, map, block->type), hcl_body_to_value(&block->body));
        } else if (type->element->kind == TYPE_MAP && block->labels.len == 0) {
            decode_map_body(decoder, &block->body, type->element, collection_add(type, map, block->type));
        } else {
            diagnostics_error(decoder->diagnostics, block->type_span,
                              "\"%s\" must be a plain value here, not a block or an object", block->type);
        }
    }
}

/* A later block adds keys, and replaces those that it repeats. */
static void merge_value(struct value *into, struct value more)
{
    if (into->kind != VALUE_OBJECT) {
        value_clear(into);
        *into = more;
        return;
    }
    vec_each (member, &more.object) {
        value_set(into, member->key, member->value);
        member->value = (struct value){0};
    }
    value_clear(&more);
}

/* A block of keys that the user chooses. */
static void decode_open_block(struct target *target, const struct slot *slot,
                              const struct hcl_instance *block)
{
    if (mark_given(target, slot) && !target->decoder->merge && target->body->version == HCL_2)
        report_repeat(target, block, NULL);
    else if (slot->field->type->kind == TYPE_VALUE)
        merge_value(slot->member, hcl_body_to_value(block->body));
    else
        decode_map_body(target->decoder, block->body, slot->field->type, slot->member);
}

static void decode_block(struct target *target, const struct slots *slots, const struct hcl_block *block)
{
    const struct hcl_special *special = find_special(target, block->type);
    const struct slot *slot = find_slot(slots, block->type);
    if (!special && !slot) {
        report_unknown(target, slots, block->assigned ? "key" : "block", block->type, block->type_span);
        return;
    }
    const struct type *type = special ? NULL : slot->field->type;
    const struct type *structure = type ? struct_type_of(type) : NULL;
    if (special ? !special->block : !structure && type->kind != TYPE_MAP && type->kind != TYPE_VALUE) {
        report_needs_attribute(target, block);
        return;
    }
    size_t label_count = special ? special->label_count : structure ? count_labels(structure) : 0;
    if (structure && type->kind == TYPE_MAP)
        label_count = MAX(label_count, 1);
    AUTO(free_vec) struct hcl_instances instances = {0};
    bool malformed = hcl_block_unfold(block, label_count, &instances, target->decoder->diagnostics) < 0;
    vec_each (instance, &instances) {
        if (special)
            special->block(target->decoder, instance, target->object);
        else if (structure)
            decode_struct_block(target, slot, instance);
        else
            decode_open_block(target, slot, instance);
    }
    if (slot && (special || malformed))
        mark_given(target, slot);
}

static void report_missing(const struct target *target, const struct slots *slots)
{
    vec_each (slot, slots) {
        const struct field *field = slot->field;
        if (!(field->flags & FIELD_REQUIRED) || field->flags & (FIELD_ALIAS | FIELD_LABEL) ||
            was_given(target, slot->member) || !type_is_empty(field->type, slot->member))
            continue;
        diagnostics_error(target->decoder->diagnostics, target->body->span, "the %s \"%s\" is required here",
                          field->flags & FIELD_BLOCK ? "block" : "attribute", field->hcl_name);
    }
}

static int decode(struct hcl_decoder *decoder, const struct hcl_body *body, const struct hcl_label *labels,
                  const struct type *type, void *object)
{
    size_t errors = decoder->diagnostics->errors;
    struct target target = {decoder, body, type, object, rules_for(decoder->rules, type)};
    if (!decoder->merge)
        fields_mark_unset(type, object);
    size_t used = 0;
    fields_each (field, type) {
        if (!labels || (field->flags & (FIELD_LABEL | FIELD_ALIAS)) != FIELD_LABEL ||
            used == HCL_LABELS_MAX || !labels[used].text)
            continue;
        text_set(field_in(object, field), labels[used++].text);
        field_mark_given(type, object, field_in(object, field));
    }

    AUTO(free_vec) struct slots slots = {0};
    list_slots(type, object, &slots);
    vec_each (attribute, &body->attributes)
        decode_attribute(&target, &slots, attribute);
    vec_each (block, &body->blocks)
        decode_block(&target, &slots, block);
    if (!body->incomplete)
        report_missing(&target, &slots);
    vec_clear(&target.given);
    if (target.rules->finish)
        target.rules->finish(decoder, body, object);
    return decoder->diagnostics->errors > errors ? -1 : 0;
}

int hcl_decode(struct hcl_decoder *decoder, const struct hcl_body *body, const struct type *type,
               void *object)
{
    return decode(decoder, body, NULL, type, object);
}

int hcl_decode_block(struct hcl_decoder *decoder, const struct hcl_instance *block, const struct type *type,
                     void *object)
{
    return decode(decoder, block->body, block->labels, type, object);
}
