/* Services with `provider = "nomad"`, and variables. */
#include "base/hash.h"
#include "lang/template/library.h"
#include "lang/template/lookup.h"

#include <string.h>

static const struct shape instance_shape[] = {
    {"ID"},
    {"Name", .from = "ServiceName"},
    {"Node", .from = "NodeID"},
    {"Address"},
    {"Port", SHAPE_INT},
    {"Datacenter"},
    {"Tags", SHAPE_SORTED_STRINGS},
    {"JobID"},
    {"AllocID"},
    {0},
};

static const struct shape summary_shape[] = {
    {"Name", .from = "ServiceName"}, {"Tags", SHAPE_SORTED_STRINGS}, {0}};

static const struct shape metadata_shape[] = {
    {"Namespace"},
    {"Path"},
    {"CreateIndex", SHAPE_INT},
    {"ModifyIndex", SHAPE_INT},
    {"CreateTime", SHAPE_NANO_TIME},
    {"ModifyTime", SHAPE_NANO_TIME},
    {0},
};

/* Failing instances too, since the members of a clustered program find each other before they are healthy. */
#define ALL_OF_NOMADS "?all=true&filter=Provider%3D%3Dnomad"

static int by_weight(const void *left, const void *right, void *key)
{
    uint64_t seed = hash_add_text(0, key);
    uint64_t a = hash_add_text(seed, datum_get_text(*(const struct datum *const *)left, "ID"));
    uint64_t b = hash_add_text(seed, datum_get_text(*(const struct datum *const *)right, "ID"));
    return COMPARE(b, a);
}

/* Rendezvous hashing: an instance that comes or goes changes the choice of few askers. */
static void choose(struct render *r, struct datum *instances, size_t count, const struct datum *key)
{
    if (instances->len > count && render_spend(r, (size_t)instances->len * (100 + key->len))) {
        qsort_r(instances->items, instances->len, sizeof(void *), by_weight, (void *)key->text);
        instances->len = (uint32_t)count;
    }
}

static bool has_tag(const struct datum *instance, const char *tag)
{
    const struct datum *tags = datum_get(instance, "Tags");
    for (size_t i = 0; i < tags->len; i++)
        if (text_equal(tags->items[i]->text, tag))
            return true;
    return false;
}

static const struct datum *run_service(struct render *r, struct args args)
{
    const struct datum *query = args.at[args.count - 1];
    bool chooses = args.count == 3 && datum_is_integer(args.at[0]) && args.at[1]->kind == DATUM_STRING;
    if (query->kind != DATUM_STRING || (args.count > 1 && !chooses))
        return render_fail(r, "takes a name, or a count, a key and a name");
    char *text = arena_text(r->arena, query->text, query->len);
    lookup_cut(text, '@');
    const char *tag;
    const char *name = lookup_service_name(r, text, &tag);
    if (!name)
        return NULL;
    AUTO(free_text) char *target = text_format("/v1/service/%s%s", name, ALL_OF_NOMADS);
    const struct datum *answer =
        lookup_ask(r, (struct template_query){QUERY_SERVICES, target,
                                              .label = lookup_label(r, "nomad.service", query->text)});
    struct datum *instances = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; i < lookup_count(answer) && render_spend(r, 20); i++) {
        const struct datum *instance = shape_record(r, instance_shape, answer->items[i]);
        if (!tag || has_tag(instance, tag))
            datum_append(r->arena, instances, instance);
    }
    if (chooses)
        choose(r, instances, args.at[0]->natural, args.at[1]);
    shape_sort(instances, "ID", NULL);
    return instances;
}

static const struct datum *run_services(struct render *r, UNUSED struct args args)
{
    const struct datum *answer = lookup_ask(
        r, (struct template_query){QUERY_SERVICES, "/v1/services" ALL_OF_NOMADS, .label = "nomad.services"});
    const struct datum *listed = lookup_count(answer) > 0 ? datum_get(answer->items[0], "Services") : NULL;
    struct datum *services = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; i < lookup_count(listed) && render_spend(r, 20); i++)
        datum_append(r->arena, services, shape_record(r, summary_shape, listed->items[i]));
    shape_sort(services, "Name", NULL);
    return services;
}

/* ---- Variables. An item's owner is its key, whose owner is the items, whose owner is the metadata. ---- */

static void describe_path(const struct datum *variable, struct buf *out)
{
    buf_add_text(out, datum_get_text(variable, "Path"));
}

static const struct datum *run_owner(UNUSED struct render *r, struct args args)
{
    return args.at[0]->owner;
}

static const struct datum *run_parent(struct render *r, struct args args)
{
    static const struct template_function methods[] = {{"Metadata", "a", run_owner}, {0}};
    static const struct datum_type type = {"variable", methods};
    const struct datum *items = args.at[0];
    struct datum *parent = datum_copy(r->arena, items->owner);
    parent->type = &type;
    parent->owner = items->owner;
    datum_add(r->arena, parent, "Items", items);
    return parent;
}

enum view {
    KEYS,
    VALUES,
    TUPLES
};

static const struct datum *run_view(struct render *r, struct args args)
{
    const struct datum *items = args.at[0];
    struct datum *list = datum_new(r->arena, DATUM_LIST, args.variant == TUPLES ? NULL : &datum_strings);
    for (size_t i = 0; i < items->len && render_spend(r, 4); i++) {
        struct datum *tuple = datum_new(r->arena, DATUM_RECORD, NULL);
        datum_add(r->arena, tuple, "K", datum_text(r->arena, items->members[i].key));
        datum_add(r->arena, tuple, "V", items->members[i].value);
        datum_append(r->arena, list, args.variant == TUPLES ? tuple : tuple->members[args.variant].value);
    }
    return list;
}

static const struct datum *run_item_text(struct render *r, struct args args)
{
    struct datum *plain = datum_copy(r->arena, args.at[0]);
    plain->type = NULL;
    return plain;
}

static const struct datum *run_item_key(UNUSED struct render *r, struct args args)
{
    return args.at[0]->owner ? args.at[0]->owner : &datum_empty_text;
}

/* The variant says whether it gives the parent, or the metadata. */
static const struct datum *run_item_variable(struct render *r, struct args args)
{
    if (!args.at[0]->owner)
        return &datum_nothing;
    const struct datum *items = args.at[0]->owner->owner;
    return args.variant ? run_parent(r, (struct args){&items, 1}) : items->owner;
}

static const struct template_function item_methods[] = {
    {"Key", "a", run_item_key},
    {"Value", "a", run_item_text},
    {"String", "a", run_item_text},
    {"Metadata", "a", run_item_variable, false},
    {"Parent", "a", run_item_variable, true},
    {0},
};

static const struct template_function items_methods[] = {
    {"Keys", "a", run_view, KEYS}, {"Values", "a", run_view, VALUES}, {"Tuples", "a", run_view, TUPLES},
    {"Metadata", "a", run_owner},  {"Parent", "a", run_parent},       {0},
};

/* In Nomad an item is a struct, so even an empty one is true. */
static const struct datum_type item_type = {"string", item_methods, .is_always_true = true};
static const struct datum no_item = {DATUM_STRING, .type = &item_type, .text = ""};
static const struct datum_type items_type = {"map[string]string", items_methods, .zero = &no_item,
                                             .is_always_true = true};
static const struct datum_type metadata_type = {"metadata", .describe = describe_path};

static const struct datum *metadata_of(struct render *r, const struct datum *json)
{
    struct datum *metadata = shape_record(r, metadata_shape, json);
    metadata->type = &metadata_type;
    return metadata;
}

static const struct datum *items_of(struct render *r, const struct datum *json)
{
    const struct datum *given = datum_get(json, "Items");
    struct datum *items = datum_new(r->arena, DATUM_MAP, &items_type);
    items->owner = metadata_of(r, json);
    for (size_t i = 0; given && given->kind == DATUM_MAP && i < given->len && render_spend(r, 4); i++) {
        if (given->members[i].value->kind != DATUM_STRING)
            continue;
        struct datum *key = datum_text(r->arena, given->members[i].key);
        struct datum *item = datum_copy(r->arena, given->members[i].value);
        key->owner = items;
        item->owner = key;
        item->type = &item_type;
        datum_add(r->arena, items, key->text, item);
    }
    return items;
}

/* From "<path>@<namespace>.<region>". */
static struct template_query read_query(struct render *r, enum query_source source, const char *kind,
                                        struct args args)
{
    const char *text = args.count > 0 ? args.at[0]->text : "";
    char *path = arena_text(r->arena, text, strlen(text));
    char *namespace = lookup_cut(path, '@');
    if (namespace)
        lookup_cut(namespace, '.');
    path = text_trim(path);
    path += strspn(path, "/");
    for (size_t len = strlen(path); source == QUERY_VARIABLE && len > 0 && path[len - 1] == '/';)
        path[--len] = 0;
    return (struct template_query){source, path, text_or(namespace, NULL), lookup_label(r, kind, text)};
}

static const struct datum *run_variable(struct render *r, struct args args)
{
    if (args.at[0]->len == 0)
        return &datum_nothing;
    struct template_query query = read_query(r, QUERY_VARIABLE, "nomad.var.block", args);
    const struct datum *answer = lookup_ask(r, query);
    if (answer && answer->kind == DATUM_MAP)
        return items_of(r, answer);
    lookup_await(r, query.label);
    return &datum_nothing;
}

static const struct datum *run_variable_exists(struct render *r, struct args args)
{
    const struct datum *answer = lookup_ask(r, read_query(r, QUERY_VARIABLE, "nomad.var.get", args));
    return datum_bool(answer && answer->kind == DATUM_MAP);
}

/* The variant says whether it waits for there to be one. */
static const struct datum *run_variable_list(struct render *r, struct args args)
{
    struct template_query query = read_query(r, QUERY_VARIABLES, "nomad.var.list", args);
    const struct datum *answer = lookup_ask(r, query);
    struct datum *list = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; i < lookup_count(answer) && !r->failed; i++)
        datum_append(r->arena, list, metadata_of(r, answer->items[i]));
    if (list->len == 0 && args.variant)
        lookup_await(r, query.label);
    return list;
}

const struct template_function template_nomad_functions[] = {
    {"nomadService", "a?aa", run_service},
    {"nomadServices", "?s", run_services},
    {"nomadVar", "s", run_variable},
    {"nomadVarExists", "s", run_variable_exists},
    {"nomadVarList", "?s", run_variable_list, false},
    {"nomadVarListSafe", "?s", run_variable_list, true},
    {0},
};
