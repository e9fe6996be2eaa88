#include "lang/template/lookup.h"

#include "lang/template/formats.h"
#include "lang/template/library.h"

#include <ctype.h>
#include <string.h>

enum {
    QUERIES_MAX = 2000,
    STEPS_PER_LOOKUP = 30
};

static const struct datum_type absent_string_map = {"map[string]string", .zero = &datum_empty_text,
                                                    .is_absent = true};

static const struct datum *shape_strings(struct render *r, const struct datum *json, bool sorted)
{
    struct datum *list = datum_new(r->arena, DATUM_LIST, &datum_strings);
    for (size_t i = 0; i < lookup_count(json) && render_spend(r, 1); i++)
        if (json->items[i]->kind == DATUM_STRING)
            datum_append(r->arena, list, json->items[i]);
    if (sorted)
        library_sort(r, list);
    return list;
}

/* A key that the map lacks gives an empty record. */
static const struct datum_type *record_map_type(struct render *r, const struct shape *field, bool is_absent)
{
    struct datum_type *type = ARENA_NEW(r->arena, struct datum_type);
    *type = (struct datum_type){.zero = shape_record(r, field->fields, &datum_nil), .is_absent = is_absent};
    return type;
}

static const struct datum *shape_map(struct render *r, const struct shape *field, const struct datum *json)
{
    if (json->kind != DATUM_MAP)
        return datum_new(r->arena, DATUM_MAP,
                         field->fields ? record_map_type(r, field, true) : &absent_string_map);
    struct datum *map = datum_copy(r->arena, json);
    map->type = field->fields ? record_map_type(r, field, false) : &datum_string_map;
    for (size_t i = 0; field->fields && i < map->len; i++)
        map->members[i].value = shape_record(r, field->fields, map->members[i].value);
    render_spend(r, map->len);
    return map;
}

static const struct datum *shape_list(struct render *r, const struct shape *field, const struct datum *json)
{
    struct datum *list = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; i < lookup_count(json) && !r->failed; i++)
        datum_append(r->arena, list, shape_record(r, field->fields, json->items[i]));
    return list;
}

static const struct datum *shape_field(struct render *r, const struct shape *field, const struct datum *json)
{
    nanos time = 0;
    switch (field->kind) {
    case SHAPE_TEXT:
        return json->kind == DATUM_STRING ? json : &datum_empty_text;
    case SHAPE_INT:
        return datum_is_integer(json) ? json : datum_int(r->arena, 0, NULL);
    case SHAPE_BOOL:
        return datum_bool(datum_is_true(json));
    case SHAPE_TIME:
        time_parse(json->kind == DATUM_STRING ? json->text : "", &time);
        return datum_int(r->arena, time, &datum_time);
    case SHAPE_NANO_TIME:
        return datum_int(r->arena, library_loose_int(json), &datum_nano_time);
    case SHAPE_STRINGS:
    case SHAPE_SORTED_STRINGS:
        return shape_strings(r, json, field->kind == SHAPE_SORTED_STRINGS);
    case SHAPE_STRING_MAP:
    case SHAPE_RECORD_MAP:
        return shape_map(r, field, json);
    case SHAPE_RECORD:
        return shape_record(r, field->fields, json);
    case SHAPE_RECORD_LIST:
        return shape_list(r, field, json);
    case SHAPE_AS_IT_IS:
        return json;
    }
    abort();
}

struct datum *shape_record(struct render *r, const struct shape *fields, const struct datum *json)
{
    struct datum *record = datum_new(r->arena, DATUM_RECORD, NULL);
    for (const struct shape *field = fields; field->name; field++) {
        const struct datum *holder = field->within ? datum_get(json, field->within) : json;
        const struct datum *value = holder ? datum_get(holder, text_or(field->from, field->name)) : NULL;
        datum_add(r->arena, record, field->name, shape_field(r, field, value ? value : &datum_nil));
    }
    render_spend(r, (size_t)record->len * 3);
    return record;
}

void shape_set(struct datum *record, const char *name, const struct datum *value)
{
    for (size_t i = 0; i < record->len; i++)
        if (strcmp(record->members[i].key, name) == 0)
            record->members[i].value = value;
}

static int by_fields(const void *left, const void *right, void *names)
{
    int order = 0;
    for (const char *const *name = names; *name && order == 0; name++)
        order = strcmp(datum_get_text(*(const struct datum *const *)left, *name),
                       datum_get_text(*(const struct datum *const *)right, *name));
    return order;
}

void shape_sort(struct datum *records, const char *first, const char *second)
{
    const char *names[] = {first, second, NULL};
    if (records->len > 1)
        qsort_r(records->items, records->len, sizeof(void *), by_fields, names);
}

const char *lookup_label(struct render *r, const char *kind, const char *argument)
{
    AUTO(free_text) char *label = text_format("%s(%s)", kind, argument);
    return arena_text(r->arena, label, strlen(label));
}

void lookup_await(struct render *r, const char *label)
{
    if (!r->failed && r->result->missing.len < QUERIES_MAX) {
        AUTO(free_text) char *shortened = text_format("%.300s", label);
        strlist_add(&r->result->missing, shortened);
    }
}

static const struct datum *ask_host(struct render *r, const struct template_query *query)
{
    struct template_answer answer = r->host->look_up(r->host->context, query);
    if (answer.status == ANSWER_PENDING)
        lookup_await(r, query->label);
    if (answer.status == ANSWER_REFUSED)
        return render_fail(r, "%.*s", (int)answer.len, answer.body);
    if (answer.status != ANSWER_FOUND)
        return answer.status == ANSWER_PENDING ? &datum_nothing : &datum_nil;
    if (query->source == QUERY_FILE)
        return render_string(r, &(struct buf){(char *)answer.body, answer.len});
    struct error err = {0};
    const struct datum *json = format_read_json(r, answer.body, answer.len, true, &err);
    return json ? json : render_fail(r, "the answer to %s: %s", query->label, err.message);
}

const struct datum *lookup_ask(struct render *r, struct template_query query)
{
    if (!r->host->look_up)
        return render_fail(r, "is available only in a task's template");
    AUTO(free_text)
    char *key = text_format("%d %s %s", query.source, text_or_empty(query.namespace), query.subject);
    const struct datum *answer = dict_get(&r->answers, key);
    if (!render_spend(r, STEPS_PER_LOOKUP + strlen(key)))
        return NULL;
    if (answer)
        return answer;
    if (r->answers.len >= QUERIES_MAX) {
        strlist_clear(&r->result->missing); /* No answer would cure it. */
        return render_fail(r, "the template makes more than the limit of %d different look-ups", QUERIES_MAX);
    }
    answer = ask_host(r, &query);
    if (answer)
        dict_put(&r->answers, key, (void *)answer);
    return answer;
}

char *lookup_cut(char *text, char mark)
{
    char *found = strchr(text, mark);
    if (found)
        *found++ = 0;
    return found;
}

const char *lookup_service_name(struct render *r, char *text, const char **tag)
{
    char *dot = strrchr(text, '.');
    const char *name = dot ? dot + 1 : text;
    *tag = dot ? text : NULL;
    if (dot)
        *dot = 0;
    size_t len = 0;
    while (isalnum((uint8_t)name[len]) || name[len] == '-' || name[len] == '_')
        len++;
    return len > 0 && !name[len]
               ? name
               : render_fail(r, "a service's name has only letters, digits, \"-\" and \"_\"");
}
